"""What the report of a multi-label or tagging fit shows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from weaklabel.analysis.tasks.case import TaskCase
from weaklabel.analysis.tasks.overview import TaskOverview
from weaklabel.analysis.tasks.readings import MARK, among
from weaklabel.analysis.wording import percent, shortened
from weaklabel.report.plots import confidence_plot
from weaklabel.report.rendering import UNCERTAIN_ROWS, rows_that_fit

_DRAWN_ROWS, _PHRASE_LENGTH = 8, 40
_MOST_ALIKE = 3  # close calls on one phrase, which would otherwise fill the list


def task_context(overview: TaskOverview) -> dict[str, Any]:
    case = overview.case
    final, marks = case.final, f"{case.reading.noun.title()}s"
    facts = {
        "Rows": f"{overview.all_rows:,}",
        "With a vote": percent(case.sample.votes.has_votes.mean()),
        "Sources": f"{len(overview.sources):,}",
        "Labels": f"{len(case.reading.classes):,}",
        f"{marks} a row": f"{len(final) / len(case.known):.2f}",
        "Gold rows": f"{case.known.sum():,}",
    }
    chances = case.inferred["probability"].to_numpy(float)
    least = np.floor(10 * chances.min(initial=0.5)) / 10
    return {
        "overview": overview,
        "facts": facts,
        "classes": case.reading.classes,
        "steps": overview.steps,
        "warnings": overview.warnings,
        "sources": overview.sources,
        "confidence": confidence_plot(chances, among(case.inferred, case.voted), least, f"{marks} given"),
        "drawn": list(_drawn(overview)),
        "uncertain": list(_uncertain(overview)),
    }


def _drawn(overview: TaskOverview) -> Iterator[dict[str, Any]]:
    case, final = overview.case, overview.case.final
    for row in np.sort(np.random.default_rng(0).permutation(final["row"].unique())[:_DRAWN_ROWS]):
        marks = final[final["row"] == row]
        yield {"row": overview.examples([row], case.focus(marks))[0], "given": case.tags(marks)}


def _closest_calls(case: TaskCase) -> pd.DataFrame:
    """For each row, the mark without gold whose probability is nearest to a half."""
    marks = case.weighed[~case.judged(case.weighed)]
    marks = marks.iloc[np.argsort((marks["probability"] - 0.5).abs(), kind="stable")].drop_duplicates("row")
    marks = marks.head(50 * UNCERTAIN_ROWS)
    if case.has_spans:
        marks = marks[marks.assign(phrase=case.phrases(marks)).groupby(["phrase", "code"]).cumcount() < _MOST_ALIKE]
    return marks.head(UNCERTAIN_ROWS)


def _touching(marks: pd.DataFrame, call: Any, has_spans: bool) -> pd.Series:
    return (marks["start"] < call.end) & (marks["end"] > call.start) if has_spans else marks["code"] == call.code


def _uncertain(overview: TaskOverview) -> Iterator[dict[str, Any]]:
    case, calls = overview.case, _closest_calls(overview.case)
    votes, final = (marks[marks["row"].isin(calls["row"])] for marks in (case.votes, case.final))
    cast = [_cast(case, call, votes[votes["row"] == call.row]) for call in calls.itertuples()]
    for at, call in enumerate(calls.head(rows_that_fit(np.array([len(each) for each in cast]))).itertuples()):
        kept, own = final[final["row"] == call.row], calls.iloc[[at]]
        touches = _touching(kept, call, case.has_spans)
        focus = case.focus(pd.concat([kept[touches] if touches.any() else own, kept[~touches]]))
        yield {
            "row": overview.examples([call.row], focus)[0],
            "given": case.tags(kept),
            "label": _named(case, own)[0],
            "chance": call.probability,
            "votes": cast[at],
        }


def _named(case: TaskCase, marks: pd.DataFrame) -> list[str]:
    pairs = zip(case.phrases(marks), marks["code"], strict=True)
    return [
        f"{shortened(words, _PHRASE_LENGTH)}{': ' * bool(words)}{case.reading.classes[code]}" for words, code in pairs
    ]


def _cast(case: TaskCase, call: Any, votes: pd.DataFrame) -> list[tuple[str, bool]]:
    """The votes on a call, each with whether it is for it. A reader that marks nothing there is against."""
    votes, names = votes[_touching(votes, call, case.has_spans)], case.reading.sources
    is_for = (votes[MARK].to_numpy() == [getattr(call, name) for name in MARK]).all(axis=1) & votes["present"]
    if not case.has_spans:
        return [
            (f"{names[at]}: {'for' if side else 'against'}", side)
            for at, side in zip(votes.source, is_for, strict=True)
        ]
    said = np.where(is_for, str(case.reading.classes[call.code]), np.array(_named(case, votes), object))
    silent = np.setdiff1d(case.reading.read[[call.row]].nonzero()[1], votes["source"])
    cast = [(f"{names[at]}: {words}", side) for at, words, side in zip(votes["source"], said, is_for, strict=True)]
    return cast + [(f"{names[at]}: nothing", False) for at in silent]
