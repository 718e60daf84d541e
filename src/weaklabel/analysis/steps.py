"""What to do next."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from weaklabel.analysis.case import Case
from weaklabel.analysis.origin import Origin, unused_name
from weaklabel.analysis.quoting import Focus
from weaklabel.analysis.suggestions import Advice, precision_bound
from weaklabel.analysis.wording import counted
from weaklabel.sources.rules import Rule
from weaklabel.votes.tallies import chance_right, naming_counts

_LOW_COVERAGE = 0.9
_ENOUGH_GOLD = 500
_MOST_NAMED = 5
_LEAST_OVERRULED = 5


class Step(NamedTuple):
    title: str
    text: str
    code: str = ""  # to paste into a rules file or a shell
    examples: Sequence[int] = ()
    focus: Focus | None = None
    more: Sequence[str] = ()  # the items that the text only counts


def listing_step(title: str, text: str, items: Sequence[str]) -> Step:
    """A step whose text has ``{}`` for a list, of which it names the first few."""
    more = items[_MOST_NAMED:]
    named = ", ".join(items[:_MOST_NAMED]) + f" and {len(more):,} more" * bool(more)
    return Step(title, text.replace("{}", named, 1), more=more)


def next_steps(case: Case, sources: pd.DataFrame, advice: Advice, origin: Origin) -> list[Step]:
    edits, rules = (advice.suggestions[advice.suggestions["kind"] == kind] for kind in ("unless", "rule"))
    poor = list(_poor_sources(case, sources))
    return [
        *missing_classes(case.votes.classes, naming_counts(case.votes).sum(axis=0)),
        *(poor or ([] if len(edits) or advice.disputes else _costliest_source(case, sources))),
        *(_suggested("Add an exception", edit) for _, edit in edits.iterrows()),
        *(Step("Settle a dispute", text, "", rows, Focus.of_condition(where)) for text, rows, where in advice.disputes),
        *(_suggested("Cover more rows", rule) for _, rule in rules.iterrows()),
        *([] if len(rules) else _coverage(case)),
        *gold_steps(int(case.known.sum()), len(case.votes), origin),
        *silent_sources(sources.index[sources["votes"] == 0]),
        *_copies(case),
    ]


def _suggested(title: str, suggestion: pd.Series) -> Step:
    text, code = suggestion["text"], suggestion["toml"]
    if suggestion["kind"] == "unless" and code:
        text += " The TOML replaces the rule of that name."
        code = f"# Replaces the rule {suggestion['source']!r}.\n{code}"
    return Step(title, text, code, suggestion["examples"], Focus.of_test(suggestion["condition"]))


def missing_classes(classes: Sequence[object], cast: np.ndarray, noun: str = "class") -> Iterator[Step]:
    if unvoted := [repr(name) for name, count in zip(classes, cast, strict=True) if not count]:
        yield listing_step(f"Cover every {noun}", "No source votes for {}. Add one that does.", unvoted)


def _poor_sources(case: Case, sources: pd.DataFrame) -> Iterator[Step]:
    """Those that are right no more often than the same votes would be on random rows."""
    naming, judged = naming_counts(case.votes), sources["gold_votes"]
    chance = naming @ case.model.class_balance_ / case.counts.cast.sum(axis=1).clip(1)
    refuted = 1 - precision_bound(judged - sources["gold_right"], judged) < chance
    cleared = (judged > 0) & (precision_bound(sources["gold_right"], judged) > chance)
    doubted = (sources["accuracy"] < chance + 0.05 * (1 - chance)) & (sources["votes"] >= 20) & ~cleared
    if len(poor := sources[refuted | doubted].sort_values("votes", ascending=False, kind="stable")):
        named = [_accuracy_of(name, line) for name, line in poor.iterrows()]
        yield listing_step("Check poor sources", "Hardly better than chance, or worse: {}. Mend or remove.", named)


def _accuracy_of(name: object, line: pd.Series) -> str:
    on_gold = f"; {line['gold_right']:,.0f} of {line['gold_votes']:,.0f} on gold" if line["gold_votes"] else ""
    return f"{name!r} (estimated {line['accuracy']:.0%} right{on_gold})"


def _costliest_source(case: Case, sources: pd.DataFrame) -> Iterator[Step]:
    """The source with the most wrong votes, where nothing more definite is known."""
    source = int((sources["votes"] * (1 - sources["accuracy"])).fillna(0).argmax())
    (rows, own), name = case.votes_of(source), sources.index[source]
    overruled = rows[chance_right(own, case.best_guess) == 0]
    if len(overruled) >= _LEAST_OVERRULED:
        text = (
            f"{_accuracy_of(name, sources.iloc[source])} seems to cast the most wrong votes, "
            f"and is overruled on {counted(len(overruled), 'row')}. Look for what they have in common."
        )
        rule = next((each for each in case.sources or () if each.name == name and type(each) is Rule), None)
        focus = None if rule is None else Focus.of_test(rule.condition)
        yield Step("Read a source's errors", text, "", case.distinct(overruled, 3), focus)


def _coverage(case: Case) -> Iterator[Step]:
    silent = (~case.votes.has_votes).nonzero()[0]
    if len(silent) > (1 - _LOW_COVERAGE) * len(case.votes):
        text = f"No source votes on {counted(len(silent), 'row')}, {len(silent) / len(case.votes):.0%} of all."
        yield Step("Cover more rows", f"{text} Add sources for rows like them.", examples=case.distinct(silent, 3))


def gold_steps(known: int, rows: int, origin: Origin) -> Iterator[Step]:
    if known >= min(_ENOUGH_GOLD, rows):
        return
    why = (f"With {counted(known, 'gold row')}" if known else "Without gold") + ", the figures are rough."
    name = origin.value("--to-label") or unused_name("next", ".csv")
    if origin.value("--to-label"):
        yield Step("Label some rows", f"{why} Give the rows in {name} their gold, and pass it to label as --gold-file.")
    elif origin.command:
        how = f"This command draws rows into {name}. Fill in its gold column, and pass it to label as --gold-file."
        yield Step("Label some rows", f"{why} {how}", origin.line("--to-label", name))
    else:
        how = "Draw some with rows_to_label(), or with the commands' --to-label, and give them their gold."
        yield Step("Label some rows", f"{why} {how}")


def silent_sources(names: Sequence[object]) -> Iterator[Step]:
    if len(names):
        yield listing_step("Check silent sources", "No votes from {}. Look for a slip, or remove.", [*map(repr, names)])


def _copies(case: Case) -> Iterator[Step]:
    if copies := [repr(" = ".join(group)) for group in getattr(case.model, "copies_", ())]:
        yield listing_step("Remove copies", "These vote alike on every row: {}.", copies)
