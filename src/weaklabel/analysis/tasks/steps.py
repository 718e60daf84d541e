"""What to do next. Rows without votes are no fault here, as most rows may have no label or span."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from weaklabel.analysis.origin import Origin
from weaklabel.analysis.steps import Step, gold_steps, listing_step, missing_classes, silent_sources
from weaklabel.analysis.suggestions import precision_bound
from weaklabel.analysis.tasks.case import TaskCase
from weaklabel.analysis.tasks.readings import MARK, among
from weaklabel.analysis.tasks.tables import added
from weaklabel.analysis.wording import counted, shortened

_LEAST_MARKS = 5
_MISSED_SHARE = 0.1  # of a label's gold, from which it needs more sources
_MOST_PHRASES, _PHRASE_LENGTH = 50, 40


def next_steps(case: TaskCase, sources: pd.DataFrame, origin: Origin) -> list[Step]:
    unvoted = np.bincount(case.voted["code"], minlength=case.reading.shape[1]) == 0
    errors = [*_poor_sources(case, sources), *_wrong_phrases(case)]
    is_silent = (sources["votes"] + sources["against"] == 0) & (case.reading.read.sum(axis=0) == 0)
    return [
        *missing_classes(case.reading.classes, ~unvoted, "label"),
        *(errors or _overruled(case)),
        *_missed(case, unvoted),
        *_additions(case),
        *gold_steps(int(case.known.sum()), len(case.known), origin),
        *silent_sources(sources.index[is_silent]),
    ]


def _showing(case: TaskCase, step: Step, marks: pd.DataFrame, source: str | None = None) -> Step:
    rows, focus = case.examples(marks, source)
    return step._replace(examples=rows, focus=focus)


def _is_mostly_wrong(right: pd.Series, judged: pd.Series) -> pd.Series:
    return precision_bound(judged - right, judged) > 0.5


def _poor_sources(case: TaskCase, sources: pd.DataFrame) -> Iterator[Step]:
    """Where all are mostly wrong, as readers are on the exact edges of long spans, only the worse ones stand out."""
    right, judged = sources["gold_right"], sources["gold_votes"]
    is_poor = _is_mostly_wrong(right, judged) & (right * judged.sum() <= judged * right.sum())
    if len(poor := (judged - right)[is_poor].sort_values(ascending=False, kind="stable").index):
        named = [f"{name!r} ({right[name]:,} of {judged[name]:,} right)" for name in poor]
        text = f"On gold, most of the {case.reading.noun}s of these sources are wrong: {{}}. Narrow or mend them."
        wrong = case.votes.query("present and judged and not right")
        step = listing_step("Check poor sources", f"{text} These are errors of {poor[0]!r}.", named)
        yield _showing(case, step, wrong[wrong["source"] == sources.index.get_loc(poor[0])], poor[0])


def _phrased(case: TaskCase, marks: pd.DataFrame) -> pd.DataFrame:
    return marks.assign(phrase=case.phrases(marks))


def _phrase_name(case: TaskCase, phrase: str, code: int) -> str:
    return f"{shortened(phrase, _PHRASE_LENGTH)!r} as {case.reading.classes[code]!r}"


def _wrong_phrases(case: TaskCase) -> Iterator[Step]:
    if not case.has_spans:
        return
    marks = _phrased(case, case.voted[case.voted["judged"]])
    counts = marks.groupby(["phrase", "code"])["right"].agg(["sum", "size"])
    counts = counts[_is_mostly_wrong(counts["sum"], counts["size"])].nlargest(_MOST_PHRASES, "size")
    if len(counts):
        wrong = counts.reset_index().merge(marks[~marks["right"]])
        givers = wrong.merge(case.votes[[*MARK, "source"]]).groupby(["phrase", "code"])["source"]
        names = givers.agg(lambda sources: case.reading.sources[sources.mode().iloc[0]])
        named = [
            f"{_phrase_name(case, *key)} (from {names[key]!r}; {right:,} of {size:,} right)"
            for key, right, size in counts.itertuples()
        ]
        text = "Gold mostly rejects these, for their edges, their label or as a whole: {}."
        yield _showing(case, listing_step("Mend or drop some phrases", text, named), wrong)


def _overruled(case: TaskCase) -> Iterator[Step]:
    """The source with the most votes that the output leaves out, where gold shows nothing more definite."""
    votes = case.votes[case.votes["present"]]
    votes = votes[~among(votes, case.final) & ~votes["right"]]
    counts = np.bincount(votes["source"], minlength=1)
    if counts.max() >= _LEAST_MARKS:
        name = case.reading.sources[counts.argmax()]
        text = (
            f"{name!r} is overruled most: the output leaves out {counts.max():,} of its {case.reading.noun}s. "
            "Look for what they have in common."
        )
        yield _showing(case, Step("Read a source's errors", text), votes[votes["source"] == counts.argmax()], name)


def _missed(case: TaskCase, unvoted: np.ndarray) -> Iterator[Step]:
    missed = case.gold[~among(case.gold, case.voted)]
    count, due = (np.bincount(marks["code"], minlength=len(unvoted)) for marks in (missed, case.gold))
    codes = np.flatnonzero((precision_bound(count, due) > _MISSED_SHARE) & ~unvoted & (count >= _LEAST_MARKS))
    if len(codes := codes[np.argsort(-count[codes], kind="stable")]):
        named = [f"{case.reading.classes[code]!r} ({count[code]:,} of {due[code]:,})" for code in codes]
        what = "spans that no source marks exactly" if case.has_spans else "labels that no source votes for"
        text = f"Gold has {what}: {{}}. Add sources for rows like these, which miss {case.reading.classes[codes[0]]!r}."
        yield _showing(case, listing_step("Find what is missed", text, named), missed[missed["code"] == codes[0]])


def _additions(case: TaskCase) -> Iterator[Step]:
    marks, reading = added(case).sort_values("probability", ascending=False, kind="stable"), case.reading
    if not case.models.columns or len(marks) < _LEAST_MARKS:
        return
    title = f"Read what the {reading.learner} adds"
    text = f"It adds {counted(len(marks), reading.noun)} that no source gives"
    if case.has_spans:
        counts = (marks := _phrased(case, marks)).value_counts(["phrase", "code"]).head(_MOST_PHRASES)
        named = [f"{_phrase_name(case, *key)} ({count:,})" for key, count in counts.items()]
        step = listing_step(title, f"{text}, most often {{}}. Many may be wrong: put the right ones in a rule.", named)
        yield _showing(case, step, counts.reset_index().merge(marks))
    else:
        counts = marks["code"].value_counts()
        named = [f"{reading.classes[code]!r} ({count:,})" for code, count in counts.items()]
        label = reading.classes[counts.index[0]]
        advice = f"Where it is right, the rows show words for a rule. These are its surest for {label!r}."
        yield _showing(
            case, listing_step(title, f"{text}: {{}}. {advice}", named), marks[marks.code == counts.index[0]]
        )
