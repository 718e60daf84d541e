"""What to do next, the most pressing first."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from weaklabel.analysis.case import Case
from weaklabel.analysis.layout import counted
from weaklabel.analysis.suggestions import precision_bound
from weaklabel.errors import listing

_LOW_COVERAGE = 0.9
_ENOUGH_GOLD = 500
_MOST_NAMED = 5
_LEAST_OVERRULED = 5


class Step(NamedTuple):
    title: str
    text: str
    code: str = ""  # to paste into a rules file or a shell
    examples: Sequence[int] = ()


def next_steps(case: Case, sources: pd.DataFrame, suggestions: pd.DataFrame) -> list[Step]:
    edits, rules = (suggestions[suggestions["kind"] == kind] for kind in ("unless", "rule"))
    poor = list(_poor_sources(case, sources))
    return [
        *_missing_classes(case),
        *(poor or ([] if len(edits) else _costliest_source(case, sources))),
        *(Step("Add an exception", *_details(edit)) for _, edit in edits.iterrows()),
        *(Step("Cover more rows", *_details(rule)) for _, rule in rules.iterrows()),
        *([] if len(rules) else _coverage(case)),
        *_gold(case),
        *_idle_sources(case, sources),
    ]


def _details(suggestion: pd.Series) -> tuple[str, str, list[int]]:
    return suggestion["text"], suggestion["toml"], suggestion["examples"]


def _missing_classes(case: Case) -> Iterator[Step]:
    cast = case.counts.cast.sum(axis=0)
    if unvoted := [name for name, count in zip(case.votes.classes, cast, strict=True) if not count]:
        yield Step("Cover every class", f"No source votes for {listing(unvoted)}. Add one that does.")


def _poor_sources(case: Case, sources: pd.DataFrame) -> Iterator[Step]:
    """Those that are right no more often than the same votes would be on random rows."""
    cast, judged = case.counts.cast, sources["gold_votes"]
    chance = cast @ case.model.class_balance_ / cast.sum(axis=1).clip(1)
    refuted = 1 - precision_bound(judged - sources["gold_right"], judged) < chance
    cleared = (judged > 0) & (precision_bound(sources["gold_right"], judged) > chance)
    doubted = (sources["accuracy"] < chance + 0.05 * (1 - chance)) & (sources["votes"] >= 20) & ~cleared
    if len(poor := sources[refuted | doubted].sort_values("votes", ascending=False, kind="stable")):
        named = ", ".join(_accuracy_of(name, line) for name, line in poor.head(_MOST_NAMED).iterrows())
        more = f" and {len(poor) - _MOST_NAMED:,} more" * (len(poor) > _MOST_NAMED)
        yield Step("Check poor sources", f"Hardly better than chance, or worse: {named}{more}. Mend or remove.")


def _accuracy_of(name: object, line: pd.Series) -> str:
    on_gold = f"; {line['gold_right']:,.0f} of {line['gold_votes']:,.0f} on gold" if line["gold_votes"] else ""
    return f"{name!r} (estimated {line['accuracy']:.0%} right{on_gold})"


def _costliest_source(case: Case, sources: pd.DataFrame) -> Iterator[Step]:
    """The source with the most wrong votes, where nothing more definite is known."""
    source = int((sources["votes"] * (1 - sources["accuracy"])).fillna(0).argmax())
    rows, codes = case.votes_of(source)
    overruled = rows[case.best_guess[rows, codes] == 0]
    if len(overruled) >= _LEAST_OVERRULED:
        text = (
            f"{_accuracy_of(sources.index[source], sources.iloc[source])} seems to cast the most wrong votes, "
            f"and is overruled on {counted(len(overruled), 'row')}. Look for what they have in common."
        )
        yield Step("Read a source's errors", text, examples=case.distinct(overruled, 3))


def _coverage(case: Case) -> Iterator[Step]:
    silent = (~case.votes.has_votes).nonzero()[0]
    if len(silent) > (1 - _LOW_COVERAGE) * len(case.votes):
        text = f"No source votes on {counted(len(silent), 'row')}, {len(silent) / len(case.votes):.0%} of all."
        yield Step("Cover more rows", f"{text} Add sources for rows like them.", examples=case.distinct(silent, 3))


def _gold(case: Case) -> Iterator[Step]:
    known = int(case.known.sum())
    if known < min(_ENOUGH_GOLD, len(case.votes)):
        yield Step(
            "Label some rows",
            f"{f'With {known:,} gold rows' if known else 'Without gold'}, the accuracies are rough. Write out the rows "
            "most worth labelling, fill in their gold column, and feed the file back. In Python, use rows_to_label().",
            "weaklabel label ... --to-label next.csv\nweaklabel label ... --gold-file next.csv",
        )


def _idle_sources(case: Case, sources: pd.DataFrame) -> Iterator[Step]:
    if len(mute := sources.index[sources["votes"] == 0]):
        yield Step("Check silent sources", f"No votes from {listing(mute)}. Look for a slip, or remove.")
    if copies := getattr(case.model, "copies_", ()):
        yield Step("Remove copies", f"These vote alike on every row: {listing(map(' = '.join, copies))}.")
