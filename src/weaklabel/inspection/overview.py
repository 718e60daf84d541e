"""What the terminal and the report both show: what to do next, and the tables. Then all of it as plain text."""

import sys
import textwrap
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from weaklabel.errors import listing, printable
from weaklabel.inspection import wording
from weaklabel.inspection.case import Case
from weaklabel.inspection.panels import krippendorff_alpha, ranked, ranking_table, redundancy_table, smaller_panel_table
from weaklabel.inspection.shares import case_shares, shares_note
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
from weaklabel.votes.tallies import chance_right, naming_counts

_SUGGESTIONS = 3
_LOW_COVERAGE = 0.9
_ENOUGH_GOLD = 500
_MOST_NAMED = 5
_LEAST_OVERRULED = 5
_MOST_LINES, _MOST_LISTED, _WIDTH = 30, 12, 110
_FEW_PAIRS = 8
_PANEL_COVERAGE = 0.5
_SEE_ALL = "analyze --all lists them, as do the report and the methods of Analysis."
_SOURCE_LEGEND = (
    "Accuracy is estimated. Could rank: the places that the evidence allows. "
    "Changed: labels that the label model would lose or change without the source."
)
_PANEL_LEGEND = (
    "Each line is the label model refitted on those sources, and no gold row is scored by a fit that had its gold. "
    "Fewest: the smallest set found that the model expects to cost under a point of accuracy. It can cost more."
)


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
        table, ranking = source_table(self.case).join(influence_table(self.case)), self.ranking
        ranges = pd.Series(map(wording.rank_range, ranking["best_rank"], ranking["worst_rank"]), ranking.index, object)
        return table.assign(could_rank=ranges.reindex(table.index, fill_value="-"))

    @cached_property
    def ranking(self) -> pd.DataFrame:
        return ranking_table(self.case)

    @cached_property
    def groups(self) -> pd.DataFrame:
        return redundancy_table(self.case, self.dependencies)

    @cached_property
    def smaller_panels(self) -> pd.DataFrame:
        return smaller_panel_table(self.case, self.groups)

    @cached_property
    def shares(self) -> pd.DataFrame:
        return case_shares(self.case, self.all_rows)

    @property
    def has_smaller_panels(self) -> bool:
        """Sources that mostly vote on different rows, as rules and crowds do, cannot stand in for each other."""
        is_panel = self.sources.query("votes > 0")["coverage"].mean() >= _PANEL_COVERAGE
        return (is_panel or len(self.groups) > 0) and len(self.smaller_panels) > 1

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
            "shares": wording.shares_shown(self.shares) if self.has_gold else pd.DataFrame(),
            "panels": (
                wording.panels_shown(self.smaller_panels, case.votes.has_votes.sum())
                if self.has_smaller_panels
                else pd.DataFrame()
            ),
        }

    def ranking_note(self, most: int) -> str:
        """Which sources could be the best. This and the next two name at most ``most`` in a list."""
        unbeaten = self.ranking[self.ranking["best_rank"] == 1]
        if len(self.ranking) < 2 or unbeaten.empty:
            return ""
        if len(unbeaten) == len(self.ranking):
            return "No two sources can be told apart with confidence. That takes gold on more rows."
        if len(unbeaten) > 1:
            return f"The best could be any of these, which cannot be told apart: {listing(unbeaten.index, most)}."
        is_sure = unbeaten["worst_rank"].item() == 1
        return f"{unbeaten.index[0]!r} is {'clearly the most accurate' if is_sure else 'the only unbeaten source'}."

    def group_notes(self, most: int) -> list[str]:
        return [
            f"{listing(names, most)}: any two vote alike on at least {np.floor(100 * alike + 1e-9):.0f}% of their rows."
            for names, alike in self.groups.itertuples(index=False)
        ]

    def panel_notes(self, most: int) -> list[str]:
        voting, notes = self.smaller_panels["keep"].iloc[0], []
        for choice, keep in self.smaller_panels["keep"].iloc[1:].items():
            drop = [name for name in voting if name not in keep]
            verb, names = ("drop", drop) if len(drop) < len(keep) else ("keep", keep)
            notes.append(f"{str(choice).capitalize()}: {verb} {listing(names, most)}.")
        return [*notes, _PANEL_LEGEND]

    @property
    def agreement(self) -> str:
        alpha = krippendorff_alpha(self.case.votes)
        return "" if np.isnan(alpha) else f"Agreement: Krippendorff's alpha is {alpha:.2f} (1 is perfect, 0 is chance)."

    @property
    def shares_note(self) -> str:
        return shares_note(self.shares, self.case, self.all_rows)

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
    naming, judged = naming_counts(case.votes), sources["gold_votes"]
    chance = naming @ case.model.class_balance_ / case.counts.cast.sum(axis=1).clip(1)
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


def as_text(overview: Overview, in_full: bool = False) -> str:
    most_lines, most_listed = (sys.maxsize, sys.maxsize) if in_full else (_MOST_LINES, _MOST_LISTED)
    sections = _sections(overview, most_lines, most_listed)
    bodies = ((title, "\n".join(filter(None, parts))) for title, parts in sections)
    return printable("\n\n".join(f"{title}\n{'-' * len(title)}\n{body}" for title, body in bodies if body), lines=True)


def _sections(overview: Overview, most_lines: int, most_listed: int) -> Iterator[tuple[str, list[str]]]:
    case, gold = overview.case, overview.has_gold
    tables = {name: _table(shown, most_lines) for name, shown in overview.shown.items()}
    rows, known = counted(len(case.votes), "row"), case.known.sum()
    facts = f"{rows}, {case.votes.has_votes.mean():.1%} with a vote and {known:,} with gold. {overview.sample_note}"
    yield "Rows", [facts.strip(), overview.agreement]
    yield "What to do next", ["\n\n".join(_steps(overview))]
    sources = _table(wording.sources_shown(ranked(overview.sources), gold), most_lines)
    yield "Sources", [sources, *_filled([overview.ranking_note(most_listed), _SOURCE_LEGEND]), overview.diagnosis]
    yield "Precision and recall on gold", [tables["classes"]]
    groups = overview.group_notes(most_listed)
    yield "Redundant sources", [*_filled(groups[:most_lines] or ["None found."]), _more(len(groups), most_lines)]
    if (pairs := len(overview.dependencies)) <= (_FEW_PAIRS if most_lines == _MOST_LINES else pairs):
        yield "Dependent sources", [tables["dependencies"]]
    else:
        yield "Dependent sources", [f"{pairs:,} pairs agree more, or less, than the class explains. {_SEE_ALL}"]
    if overview.has_smaller_panels:
        yield "Fewer sources", [tables["panels"], *_filled(overview.panel_notes(most_listed))]
    subsets = (
        [shortened(text, 2_000), *_examples(overview, rows)]
        for text, rows in overview.subsets[["text", "examples"]].to_numpy()
    )
    yield "Subsets", [line for lines in subsets for line in lines]
    yield "Against majority vote", [tables["majority"], overview.gold_caveat]
    if gold:
        yield "Scores on gold", [tables["evaluation"], overview.gold_caveat]
        yield "Class shares", [tables["shares"], *_filled([overview.shares_note])]
    yield "Warnings from the fit", _filled(overview.warnings)


def _filled(notes: Sequence[str]) -> list[str]:
    return [textwrap.fill(note, _WIDTH, subsequent_indent="  ", break_on_hyphens=False) for note in notes]


def _steps(overview: Overview) -> Iterator[str]:
    for number, step in enumerate(overview.steps, 1):
        text = textwrap.fill(shortened(f"{number}. {step.title}. {step.text}", 2_000), _WIDTH, subsequent_indent="   ")
        code = ["", *(f"   {line}" for line in step.code.strip().split("\n"))] if step.code else []
        yield "\n".join([text, *_examples(overview, step.examples), *code])


def _examples(overview: Overview, rows: Sequence[int]) -> list[str]:
    return [f"     row {number}: {shortened(text, 90)}".rstrip(": ") for number, text in overview.examples(rows)]


def _table(shown: pd.DataFrame, most: int) -> str:
    return f"{text_table(shown.head(most))}\n{_more(len(shown), most)}".rstrip() if len(shown) else ""


def _more(lines: int, most: int) -> str:
    return f"and {counted(lines - most, 'more line')}. {_SEE_ALL}" if lines > most else ""
