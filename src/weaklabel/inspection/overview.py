"""What the terminal and the report both show: what to do next, and the tables. Then all of it as plain text."""

import textwrap
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from weaklabel.errors import listing, printable
from weaklabel.inspection import wording
from weaklabel.inspection.case import Case
from weaklabel.inspection.subsets import findings, subset_table
from weaklabel.inspection.suggestions import Advice, advise, precision_bound
from weaklabel.inspection.tables import (
    dependency_table,
    evaluation_table,
    gold_caveat,
    influence_table,
    majority_table,
    precision_recall,
    source_table,
)
from weaklabel.inspection.wording import counted, shortened, text_table
from weaklabel.votes.container import chance_right, naming_counts

_SUGGESTIONS = 3
_LOW_COVERAGE = 0.9
_ENOUGH_GOLD = 500
_MOST_NAMED = 5
_LEAST_OVERRULED = 5
_MOST_LINES, _WIDTH = 30, 110


class Step(NamedTuple):
    title: str
    text: str
    code: str = ""  # to paste into a rules file or a shell
    examples: Sequence[int] = ()


class Overview:
    """``numbers`` holds each row's position among ``all_rows``, of which the case may be a sample."""

    def __init__(self, case: Case, numbers: Any, all_rows: int) -> None:
        self.case, self.numbers, self.all_rows = case, np.asarray(numbers), all_rows
        self.has_gold = bool(case.known.any())

    @cached_property
    def sources(self) -> pd.DataFrame:
        return source_table(self.case).join(influence_table(self.case))

    @cached_property
    def steps(self) -> list[Step]:
        return next_steps(self.case, self.sources, advise(self.case, _SUGGESTIONS))

    @cached_property
    def dependencies(self) -> pd.DataFrame:
        return dependency_table(self.case)

    @cached_property
    def subsets(self) -> pd.DataFrame:
        """Those that are worth reading."""
        table, classifier = subset_table(self.case), self.case.labels.classifier
        if classifier is None:
            return table
        found = zip(classifier.subsets_, findings(classifier), strict=True)
        return table[table.index.isin([subset.description for subset, finding in found if finding.is_shown])]

    @cached_property
    def shown(self) -> dict[str, pd.DataFrame]:
        """The plain tables, with their figures written out. Without gold, those that need it are empty."""
        case = self.case
        return {
            "classes": wording.classes_shown(precision_recall(case)),
            "dependencies": wording.dependencies_shown(self.dependencies),
            "majority": wording.majority_shown(majority_table(case), self.has_gold),
            "evaluation": wording.evaluation_shown(evaluation_table(case)) if self.has_gold else pd.DataFrame(),
        }

    @property
    def gold_caveat(self) -> str:
        return gold_caveat(self.case) if self.has_gold else ""

    @property
    def sample_note(self) -> str:
        if len(self.numbers) == self.all_rows:
            return ""
        return f"The counts are for a sample of {counted(len(self.numbers), 'row')} out of {self.all_rows:,}."

    @property
    def diagnosis(self) -> str:
        """How well the label model fits, if it is of a kind that can tell."""
        return f"Label model: {self.case.model.diagnosis_}" if hasattr(self.case.model, "diagnosis_") else ""

    @property
    def warnings(self) -> list[str]:
        return list((self.case.labels.classifier or self.case.model).warnings_)

    def examples(self, rows: Sequence[int]) -> list[tuple[int, str]]:
        """The number and text of each row."""
        return list(zip(self.numbers[list(rows)].tolist(), self.case.texts(list(rows)), strict=True))


def next_steps(case: Case, sources: pd.DataFrame, advice: Advice) -> list[Step]:
    edits, rules = (advice.suggestions[advice.suggestions["kind"] == kind] for kind in ("unless", "rule"))
    poor = list(_poor_sources(case, sources))
    return [
        *_missing_classes(case),
        *(poor or ([] if len(edits) or advice.disputes else _costliest_source(case, sources))),
        *(Step("Add an exception", *_details(edit)) for _, edit in edits.iterrows()),
        *(Step("Settle a dispute", dispute.text, examples=dispute.rows) for dispute in advice.disputes),
        *(Step("Cover more rows", *_details(rule)) for _, rule in rules.iterrows()),
        *([] if len(rules) else _coverage(case)),
        *_gold(case),
        *_idle_sources(case, sources),
    ]


def _details(suggestion: pd.Series) -> tuple[str, str, list[int]]:
    replaces = (
        " The TOML replaces the rule of that name." if suggestion["kind"] == "unless" and suggestion["toml"] else ""
    )
    return suggestion["text"] + replaces, suggestion["toml"], suggestion["examples"]


def _missing_classes(case: Case) -> Iterator[Step]:
    cast = naming_counts(case.votes).sum(axis=0)
    if unvoted := [name for name, count in zip(case.votes.classes, cast, strict=True) if not count]:
        yield Step("Cover every class", f"No source votes for {listing(unvoted)}. Add one that does.")


def _poor_sources(case: Case, sources: pd.DataFrame) -> Iterator[Step]:
    """Those that are right no more often than the same votes would be on random rows."""
    named, judged = naming_counts(case.votes), sources["gold_votes"]
    chance = named @ case.model.class_balance_ / case.counts.cast.sum(axis=1).clip(1)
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
    rows, own = case.votes_of(source)
    overruled = rows[chance_right(own, case.best_guess) == 0]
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
            f"{f'With {known:,} gold rows' if known else 'Without gold'}, the accuracies are rough. Run the command "
            "again with --to-label next.csv, fill in that file's gold column, and pass it to label as --gold-file "
            "next.csv. In Python, use rows_to_label().",
        )


def _idle_sources(case: Case, sources: pd.DataFrame) -> Iterator[Step]:
    if len(mute := sources.index[sources["votes"] == 0]):
        yield Step("Check silent sources", f"No votes from {listing(mute)}. Look for a slip, or remove.")
    if copies := getattr(case.model, "copies_", ()):
        yield Step("Remove copies", f"These vote alike on every row: {listing(map(' = '.join, copies))}.")


def as_text(overview: Overview) -> str:
    sections = (f"{title}\n{'-' * len(title)}\n{body}" for title, body in _sections(overview) if body)
    return printable("\n\n".join(sections), lines=True)


def _sections(overview: Overview) -> Iterator[tuple[str, str]]:
    case, gold, sources = overview.case, overview.has_gold, overview.sources
    rows, known = counted(len(case.votes), "row"), case.known.sum()
    facts = f"{rows}, {case.votes.has_votes.mean():.1%} with a vote and {known:,} with gold. {overview.sample_note}"
    yield "Rows", facts.strip()
    yield "What to do next", "\n\n".join(_steps(overview))
    if len(sources) > _MOST_LINES:
        sources = sources.sort_values("votes", ascending=False, kind="stable")
    legend = "Accuracy is estimated. Changed: labels that the label model would lose or change without the source."
    yield "Sources", f"{_table(wording.sources_shown(sources, gold))}\n{legend}\n{overview.diagnosis}".strip()
    yield "Precision and recall on gold", _table(overview.shown["classes"])
    yield "Dependent sources", _table(overview.shown["dependencies"]) or "None found."
    subsets = (line for _, line in overview.subsets.iterrows())
    yield (
        "Subsets",
        "\n".join(
            "\n".join([shortened(line["text"], 2_000), *_examples(overview, line["examples"])]) for line in subsets
        ),
    )
    yield "Against majority vote", f"{_table(overview.shown['majority'])}\n{overview.gold_caveat}".strip()
    if gold:
        yield "Scores on gold", f"{_table(overview.shown['evaluation'])}\n{overview.gold_caveat}".strip()
    yield "Warnings from the fit", "\n".join(textwrap.fill(note, _WIDTH) for note in overview.warnings)


def _steps(overview: Overview) -> Iterator[str]:
    for number, step in enumerate(overview.steps, 1):
        text = textwrap.fill(shortened(f"{number}. {step.title}. {step.text}", 2_000), _WIDTH, subsequent_indent="   ")
        code = ["", *(f"   {line}" for line in step.code.strip().split("\n"))] if step.code else []
        yield "\n".join([text, *_examples(overview, step.examples), *code])


def _examples(overview: Overview, rows: Sequence[int]) -> list[str]:
    return [f"     row {number}: {shortened(text, 90)}".rstrip(": ") for number, text in overview.examples(rows)]


def _table(shown: pd.DataFrame) -> str:
    more = f"\nand {counted(len(shown) - _MOST_LINES, 'more line')}" * (len(shown) > _MOST_LINES)
    return text_table(shown.head(_MOST_LINES)) + more if len(shown) else ""
