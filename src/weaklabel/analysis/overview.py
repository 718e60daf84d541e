"""What the terminal and the report both show: what to do next, and the tables. Then all of it as plain text."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from weaklabel.analysis import layout, wording
from weaklabel.analysis.case import Case
from weaklabel.analysis.layout import filled
from weaklabel.analysis.panels import krippendorff_alpha, ranked, ranking_table, redundancy_table, smaller_panel_table
from weaklabel.analysis.quoting import Focus
from weaklabel.analysis.shares import case_shares, shares_note
from weaklabel.analysis.steps import Step, next_steps
from weaklabel.analysis.subsets import findings, subset_table
from weaklabel.analysis.suggestions import advise
from weaklabel.analysis.tables import (
    dependency_table,
    evaluation_table,
    gold_caveat,
    influence_table,
    majority_table,
    precision_recall,
    source_table,
)
from weaklabel.analysis.wording import counted, shortened
from weaklabel.errors import listing

_SUGGESTIONS = 3
_FEW_PAIRS = 8
_PANEL_COVERAGE = 0.5
_SOURCE_LEGEND = (
    "Accuracy is estimated. Could rank: the places that the evidence allows. "
    "Changed: labels that the label model would lose or change without the source."
)
_PANEL_LEGEND = (
    "Each line is the label model refitted on those sources, and no gold row is scored by a fit that had its gold. "
    "Fewest: the smallest set found that the model expects to cost under a point of accuracy. It can cost more."
)


class Overview(layout.Shown):
    case: Case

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
        return next_steps(self.case, self.sources, advise(self.case, _SUGGESTIONS), self.origin)

    @cached_property
    def dependencies(self) -> pd.DataFrame:
        return dependency_table(self.case)

    @cached_property
    def subsets(self) -> pd.DataFrame:
        """Those that are worth reading."""
        table, classifier = subset_table(self.case), self.case.labels.classifier
        if classifier is None:
            return table.assign(focus=None)
        focus = {subset.description: Focus.of_condition(subset.condition) for subset in classifier.subsets_}
        table["focus"] = pd.Series(focus, dtype=object)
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
    def diagnosis(self) -> str:
        """How well the label model fits, if it is of a kind that can tell."""
        return f"Label model: {self.case.model.diagnosis_}" if hasattr(self.case.model, "diagnosis_") else ""

    @property
    def warnings(self) -> list[str]:
        return list((self.case.labels.classifier or self.case.model).warnings_)


def as_text(overview: Overview, in_full: bool = False) -> str:
    return layout.sections(_sections(overview, layout.Limits.of(in_full)))


def _sections(overview: Overview, most: layout.Limits) -> Iterator[tuple[str, list[str]]]:
    case, gold = overview.case, overview.has_gold
    tables = {name: most.table(shown) for name, shown in overview.shown.items()}
    rows, known = counted(len(case.votes), "row"), case.known.sum()
    facts = f"{rows}, {case.votes.has_votes.mean():.1%} with a vote and {known:,} with gold. {overview.sample_note}"
    yield "Rows", [facts.strip(), overview.agreement]
    yield "What to do next", [layout.steps(overview, most)]
    sources = most.table(wording.sources_shown(ranked(overview.sources), gold))
    yield "Sources", [sources, *filled([overview.ranking_note(most.names), _SOURCE_LEGEND]), overview.diagnosis]
    yield "Precision and recall on gold", [tables["classes"]]
    groups = overview.group_notes(most.names)
    yield "Redundant sources", [*filled(groups[: most.lines] or ["None found."]), most.rest(len(groups))]
    if (pairs := len(overview.dependencies)) <= _FEW_PAIRS or most.in_full:
        yield "Dependent sources", [tables["dependencies"]]
    else:
        yield "Dependent sources", [f"{pairs:,} pairs agree more, or less, than the class explains. {layout.SEE_ALL}"]
    if overview.has_smaller_panels:
        yield "Fewer sources", [tables["panels"], *filled(overview.panel_notes(most.names))]
    subsets = (
        [shortened(text, 2_000), *layout.examples(overview, rows, focus)]
        for text, rows, focus in overview.subsets[["text", "examples", "focus"]].to_numpy()
    )
    yield "Subsets", [line for lines in subsets for line in lines]
    yield "Against majority vote", [tables["majority"], overview.gold_caveat]
    if gold:
        yield "Scores on gold", [tables["evaluation"], overview.gold_caveat]
        yield "Class shares", [tables["shares"], *filled([overview.shares_note])]
    yield "Warnings from the fit", filled(overview.warnings)
