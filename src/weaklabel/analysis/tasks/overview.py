"""What the terminal and the report both show of a multi-label or tagging fit. Then all of it as plain text."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from weaklabel.analysis import layout
from weaklabel.analysis.layout import filled
from weaklabel.analysis.quoting import Focus
from weaklabel.analysis.steps import Step
from weaklabel.analysis.tasks import tables
from weaklabel.analysis.tasks.case import TaskCase
from weaklabel.analysis.tasks.steps import next_steps
from weaklabel.analysis.wording import counted, estimate, out_of, percent, shortened, whole

_MOST_PAIRS = 500


class Conflict(NamedTuple):
    """An example: its row, what to highlight there, and what each of the two sources says."""

    row: int
    focus: Focus
    text: str


class TaskOverview(layout.Shown):
    case: TaskCase

    @cached_property
    def sources(self) -> pd.DataFrame:
        table = tables.source_table(self.case)
        return table.sort_values(["precision", "coverage"], ascending=False, kind="stable")

    @cached_property
    def steps(self) -> list[Step]:
        return next_steps(self.case, self.sources.loc[self.case.reading.sources], self.origin)

    @cached_property
    def conflicts(self) -> pd.DataFrame:
        return tables.conflict_table(self.case)

    @cached_property
    def shown(self) -> dict[str, pd.DataFrame]:
        """The tables, with their figures written out. Those that need gold, or would repeat another, may be empty."""
        shown = {"sources": self._sources(), "labels": self._labels(), "conflicts": self._conflicts()}
        if not self.has_gold:
            return shown | dict.fromkeys(["evaluation", "by label", "by source"], pd.DataFrame())
        labels, pairs = self._label_table.query("gold + found > 0"), tables.precision_recall(self.case)
        pairs = pairs.query("gold_votes + gold_due > 0").reset_index()
        names = {"Source": pairs["source"], "Label": pairs["label"].astype(str)}
        return shown | {
            "evaluation": _scores(tables.evaluation_table(self.case), "Method"),
            "by label": _scores(labels, "Label").assign(**{"Voted for": out_of(labels["gold_voted"], labels["gold"])}),
            "by source": pd.DataFrame({} if pairs["source"].is_unique else names | _on_gold(pairs)),
        }

    @cached_property
    def _label_table(self) -> pd.DataFrame:
        return tables.label_table(self.case)

    def _sources(self) -> pd.DataFrame:
        table = self.sources
        shown: dict[str, Any] = {"Source": table.index}
        shown["Estimated precision"] = list(map(estimate, table["precision"], table["coverage"]))
        shown |= _on_gold(table) if self.has_gold else {}
        shown |= {"Coverage": table["coverage"].map(percent)}
        shown |= {
            "Spans" if self.case.has_spans else "Votes for": whole(table["votes"]),
            "Alone": whole(table["alone"]),
        }
        if table["against"].any():
            shown["Votes against"] = whole(table["against"])
            if self.has_gold:
                shown["Against, right"] = out_of(table["gold_against_right"], table["gold_against"])
        return pd.DataFrame(shown | {"Conflict": table["conflict"].map(percent)})

    def _labels(self) -> pd.DataFrame:
        table, has_spans = self._label_table.sort_values("given", ascending=False, kind="stable"), self.case.has_spans
        shown = {"Label": table.index.astype(str), "Spans given" if has_spans else "Rows given": whole(table["given"])}
        if not has_spans:
            shown["Share"] = (table["given"] / len(self.numbers)).map(percent)
        headings = {"sources": "Sources", "voted": "Voted for", "disputed": "Disputed", "added": "Added"}
        return pd.DataFrame(shown | {heading: whole(table[name]) for name, heading in headings.items()})

    def _conflicts(self) -> pd.DataFrame:
        table = self.conflicts.head(_MOST_PAIRS)
        shown = {"Source": table["first"], "Other source": table["second"], "Conflicts": whole(table["conflicts"])}
        if self.has_gold:
            for name, heading in {"first_right": "Source right", "second_right": "Other right"}.items():
                shown[heading] = out_of(table[name], table["gold_conflicts"])
        return pd.DataFrame(shown)

    @property
    def notes(self) -> dict[str, str]:
        """What the figures of each table mean."""
        case, noun = self.case, self.case.reading.noun
        exact = "A span is right only if its edges and label all are." if case.has_spans else ""
        clash = "overlaps with other edges or another label" if case.has_spans else "opposes"
        scope = exact or "Each label of a row counts once, and only where gold says whether the row has it."
        return {
            "sources": (
                f"Precision: the share of the {noun}s that a source votes for that are right. {exact} "
                "Its estimate rests on agreement, and so is too high where sources err together. "
                + "Recall counts only the labels that it knows, and for a reader only the rows that it read. "
                * self.has_gold
                + f"Alone: {noun}s that no other source gives. Conflict: its votes that another source {clash}."
            ).replace("  ", " "),
            "labels": (
                f"Given: in the output{', which keeps the gold' * (case.fitted_on_gold and self.has_gold)}. "
                f"Voted for: by some source. Disputed: those that another source {clash}. "
                "Added: given by the model without a vote for it."
            ),
            "conflicts": f"The {_MOST_PAIRS} pairs with the most." * (len(self.conflicts) > _MOST_PAIRS),
            "evaluation": (
                f"On {counted(case.known.sum(), 'gold row')}. {scope} F1 pools all labels; macro F1 is the mean of "
                f"their own.{f' The {case.reading.learner} sees no votes.' * bool(case.models.columns)}"
            ),
            "by label": f"The output's scores. Voted for: the gold {noun}s that some source gives.",
        }

    @cached_property
    def conflict_examples(self) -> list[Conflict]:
        """One for each of the pairs that conflict most."""
        case, found = self.case, list[Conflict]()
        for pair in self.conflicts[["first", "second"]].head(5).to_numpy():
            sides = tables.clashing(case, *pair)
            at = int(sides[0]["row"].isin([each.row for each in found]).argmin())
            claims = [side.iloc[[at]] for side in sides]
            text = "; ".join(f"{name!r} {self._says(claim)}" for name, claim in zip(pair, claims, strict=True))
            found.append(Conflict(int(claims[0]["row"].item()), case.focus(claims[0]), f"{text}."))
        return found

    def _says(self, claim: pd.DataFrame) -> str:
        label = self.case.reading.classes[claim["code"].item()]
        if self.case.has_spans:
            return f"marks {shortened(self.case.phrases(claim)[0], 60)!r} as {label!r}"
        return f"votes {'for' if claim['present'].item() else 'against'} {label!r}"

    @property
    def warnings(self) -> list[str]:
        return list(self.case.reading.label_model.warnings_)


def _on_gold(table: pd.DataFrame) -> dict[str, Any]:
    return {
        "Right on gold": out_of(table["gold_right"], table["gold_votes"]),
        "Recall on gold": out_of(table["gold_right"], table["gold_due"]),
    }


def _scores(table: pd.DataFrame, name: str) -> pd.DataFrame:
    rates = {"f1": "F1", "precision": "Precision", "recall": "Recall", "macro_f1": "Macro F1"}
    shown = {heading: table[rate].map(percent) for rate, heading in rates.items() if rate in table}
    counts = {"Right": whole(table["right"]), "Given": whole(table["found"]), "In gold": whole(table["gold"])}
    return pd.DataFrame({name: table.index.astype(str), **shown, **counts})


def as_text(overview: TaskOverview, in_full: bool = False) -> str:
    return layout.sections(_sections(overview, layout.Limits.of(in_full)))


def _sections(overview: TaskOverview, most: layout.Limits) -> Iterator[tuple[str, list[str]]]:
    case = overview.case

    def table(name: str, limits: layout.Limits = most) -> list[str]:
        shown = limits.table(overview.shown[name])
        return [shown, *filled([overview.notes.get(name, "")])] if shown else []

    rows, voted = counted(len(case.known), "row"), case.sample.votes.has_votes.mean()
    facts = f"{rows}, {voted:.1%} with a vote and {case.known.sum():,} with gold. {overview.sample_note}"
    yield "Rows", [facts.strip()]
    yield "What to do next", [layout.steps(overview, most)]
    yield "Sources", table("sources")
    yield "Labels", table("labels")
    examples = (
        [*filled([text]), *layout.examples(overview, [row], focus)] for row, focus, text in overview.conflict_examples
    )
    conflicts = table("conflicts", most if most.in_full else most._replace(lines=10)) or ["None found."]
    yield "Conflicts", [*conflicts, *(line for lines in examples for line in lines)]
    yield "Scores on gold", [*table("evaluation"), case.gold_caveat * overview.has_gold]
    yield "Scores on gold, by label", table("by label")
    yield "Sources on gold, by label", table("by source")
    yield "Warnings from the fit", filled(overview.warnings)
