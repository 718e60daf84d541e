"""What to do next. Each step rests on a count, on gold or on other sources, and never on the labels alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from weaklabel.analysis.advice.edits import find_edits
from weaklabel.analysis.advice.evidence import Suggestion
from weaklabel.analysis.binomial import wilson_lower_bound, wilson_upper_bound
from weaklabel.analysis.data import EXAMPLES, AnalysisData
from weaklabel.analysis.display.excerpts import Focus
from weaklabel.analysis.display.formatting import counted, plural, shortened, with_list
from weaklabel.analysis.display.sections import Paragraph
from weaklabel.analysis.sources import rows_read, source_table, vote_counts
from weaklabel.votes.annotations import KEY, among
from weaklabel.votes.classes import ClassCoder
from weaklabel.votes.tallies import naming_counts

_SUGGESTIONS = 3
_LOW_COVERAGE = 0.9
_ENOUGH_GOLD = 500
_LEAST_ERRORS = 5  # on gold, to be worth reading
_LEAST_VOTES = 20  # for a source to be called poor on the model's estimate alone
_MISSED_SHARE = 0.1  # of a label's gold, from which it needs more sources
_MOST_PHRASES, _PHRASE_LENGTH = 50, 40


@dataclass(frozen=True)
class Step:
    """One piece of advice. Its words name no command, as each interface has its own way to act on it."""

    kind: str  # "exception", "rule", "dispute", "gold" or "check"
    title: str
    paragraph: Paragraph
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # all that it is about
    examples: Sequence[int] = ()
    focus: Focus | None = None
    source: str | None = None
    toml: str = ""  # a new rule, or the rule with its exception
    unless: dict[str, Any] | None = None  # the exception's condition

    @property
    def text(self) -> str:
        return self.paragraph if isinstance(self.paragraph, str) else self.paragraph.short


def next_steps(data: AnalysisData, *, with_search: bool = True) -> list[Step]:
    """The most pressing first. ``with_search`` adds the edits to rules, which take a search of the rows' content."""
    edits = find_edits(data, _SUGGESTIONS if with_search else 0)
    mending = [*_poor_sources(data), *_wrong_phrases(data), *map(_exception, edits.exceptions)]
    disputes = [
        Step("dispute", "Settle a dispute", text, np.array(rows, int), rows, Focus.of_condition(condition))
        for text, rows, condition in edits.disputes
    ]
    return [
        *_unvoted_classes(data),
        *(mending or _most_errors(data)),
        *disputes,
        *(list(map(_new_rule, edits.rules)) or _low_coverage(data)),
        *_missed(data),
        *_more_gold(data),
        *_silent_sources(data),
        *_copies(data),
    ]


def _exception(edit: Suggestion) -> Step:
    toml = f"# Replaces the rule {edit.source!r}.\n{edit.toml}" if edit.toml else ""
    return replace(_new_rule(edit), kind="exception", title="Add an exception", toml=toml, unless=edit.condition)


def _new_rule(edit: Suggestion) -> Step:
    focus = Focus.of_rule(edit.condition)
    return Step("rule", "Cover more rows", edit.text, edit.rows, edit.examples, focus, edit.source, edit.toml)


def _showing(data: AnalysisData, step: Step, annotations: pd.DataFrame, source: str | None = None) -> Step:
    """With the rows of these annotations. The first few show theirs, and the words that set ``source`` off."""
    first = annotations.drop_duplicates("row").head(20 * EXAMPLES)
    if data.task.has_spans:  # different phrases first
        first = first.iloc[np.argsort(pd.Series(data.phrases(first)).duplicated(), kind="stable")]
    first = first.head(EXAMPLES)
    whose = "" if data.task.has_spans else "voted" if "source" in first else "gold:"
    focus, rule = data.focus_on(first, whose), None if source is None else data.rule_named(source)
    if rule is not None and not data.task.has_spans:
        focus = Focus.of_rule(rule.condition)._replace(tags=focus.tags)
    return replace(step, rows=annotations["row"].unique(), examples=first["row"].tolist(), focus=focus, source=source)


def _votes_by_class(data: AnalysisData) -> np.ndarray:
    """Shape (sources, classes). A vote for a set counts for each of its classes."""
    return naming_counts(data.packed_votes) if data.task.exclusive else vote_counts(data)["votes"]


def _unvoted_classes(data: AnalysisData) -> Iterator[Step]:
    is_unvoted = _votes_by_class(data).sum(axis=0) == 0
    catch_all = data.models.options.catch_all
    if catch_all is not None:  # it needs no source
        is_unvoted[ClassCoder(data.task.classes).code(catch_all)] = False
    unvoted = [repr(name) for name, has_none in zip(data.task.classes, is_unvoted, strict=True) if has_none]
    if unvoted and len(data.source_index):
        text = with_list("No source votes for ", unvoted, ". Add one that does.")
        yield Step("check", f"Cover every {data.class_noun}", text)


def _poor_sources(data: AnalysisData) -> Iterator[Step]:
    """The worst first, each with its counts."""
    table = source_table(data)
    estimate, right, judged = table[data.measure], table["gold_right"], table["gold_votes"]
    if data.task.exclusive:
        # What the same votes would get right on random rows.
        chance = _votes_by_class(data) @ _class_shares(data) / table["votes"].clip(1)
        is_doubted = (estimate < chance + 0.05 * (1 - chance)) & (table["votes"] >= _LEAST_VOTES)
        is_doubted |= (estimate < chance) & (judged - right >= _LEAST_ERRORS - 1)
        is_poor = (wilson_upper_bound(right, judged) < chance) | is_doubted
        opening = "These are hardly better than chance, or worse: "
    else:
        # Where all are mostly wrong, as readers are on the exact edges of long spans, only the worse ones stand out.
        is_poor = (wilson_upper_bound(right, judged) < 0.5) & (right * judged.sum() <= judged * right.sum())
        opening = f"On gold, most {plural(data.task.noun)} of these sources are wrong: "
    poor = table[is_poor].sort_values([data.measure, "votes"], ascending=[True, False], kind="stable")
    if len(poor):
        text = with_list(opening, [_record(data, name) for name in poor.index], ". Mend or remove them.")
        yield _showing(data, Step("check", "Check poor sources", text), _errors(data, poor.index[0]), poor.index[0])


def _class_shares(data: AnalysisData) -> np.ndarray:
    """From the random gold, and the model's class balance counted as 20 more rows."""
    gold = data.answers[data.sample.random_gold]
    counts = np.bincount(gold, minlength=len(data.task.classes)) + 20 * data.models.label_model.class_balance_
    return counts / counts.sum()


def _record(data: AnalysisData, name: str) -> str:
    line = source_table(data).loc[name]
    figures = f"an estimated {line[data.measure]:.0%} of {counted(line['votes'], 'vote')} right"
    if line["gold_votes"]:
        figures += f"; {line['gold_right']:,.0f} of {line['gold_votes']:,.0f} on gold"
    return f"{name!r} ({figures})"


def _errors(data: AnalysisData, name: str) -> pd.DataFrame:
    """A source's votes that gold shows to be wrong."""
    votes = data.judged_votes[data.judged_votes["source"] == data.source_index.get_loc(name)]
    # A vote for a set is right if any of its classes is.
    is_right = votes["right"] | ((votes["weight"] < 1) & votes["row"].isin(votes["row"][votes["right"]]))
    return votes[~is_right]


def _most_errors(data: AnalysisData) -> Iterator[Step]:
    """The source that gold most often shows to be wrong, where nothing more definite is known."""
    table = source_table(data)
    errors = table["gold_votes"] - table["gold_right"]
    if len(errors) and errors.max() >= _LEAST_ERRORS:
        name = errors.idxmax()
        text = f"{_record(data, name)} makes the most errors on gold. Look for what they have in common."
        yield _showing(data, Step("check", "Read a source's errors", text), _errors(data, name), name)


def _wrong_phrases(data: AnalysisData) -> Iterator[Step]:
    if not data.task.has_spans:
        return
    votes = data.judged_votes.assign(phrase=data.phrases(data.judged_votes))
    counts = votes.drop_duplicates(KEY).groupby(["phrase", "label"])["right"].agg(["sum", "size"])
    counts = counts[wilson_upper_bound(counts["sum"], counts["size"]) < 0.5].nlargest(_MOST_PHRASES, "size")
    if not len(counts):
        return
    wrong = counts.reset_index().merge(votes[~votes["right"]])
    givers = wrong.groupby(["phrase", "label"])["source"].agg(lambda sources: sources.mode().iloc[0])
    named = [
        f"{shortened(phrase, _PHRASE_LENGTH)!r} as {data.task.classes[label]!r} "
        f"(from {data.source_index[givers[phrase, label]]!r}; {right:,} of {size:,} right)"
        for (phrase, label), right, size in counts.itertuples()
    ]
    text = with_list("Gold mostly rejects these, for their edges, their label or as a whole: ", named)
    yield _showing(data, Step("check", "Mend or drop some phrases", text), wrong)


def _low_coverage(data: AnalysisData) -> Iterator[Step]:
    """Only where every row has a label. Elsewhere, a row without votes may well have none, or be the catch-all's."""
    if data.models.options.catch_all is not None:
        return
    silent = np.flatnonzero(~data.has_votes)
    if data.task.exclusive and len(data.source_index) and len(silent) > (1 - _LOW_COVERAGE) * len(data):
        text = f"No source votes on {len(silent) / len(data):.0%} of the rows. Add sources for rows like those."
        yield Step("check", "Cover more rows", text, silent, data.distinct(silent))


def _missed(data: AnalysisData) -> Iterator[Step]:
    """Gold that no source votes for, by label."""
    gold, count = data.gold.annotations, len(data.task.classes)
    missed = gold[~among(gold, data.judged_votes)]
    missing, due = (np.bincount(each["label"], minlength=count) for each in (missed, gold))
    # With one class a row, missing a share like that of the other classes is only low coverage.
    usual = missing.sum() / max(due.sum(), 1) if data.task.exclusive else 0
    is_missed = (wilson_lower_bound(missing, due) > max(_MISSED_SHARE, usual)) & (missing >= _LEAST_ERRORS)
    codes = np.flatnonzero(is_missed & (_votes_by_class(data).sum(axis=0) > 0))
    if not len(codes):
        return
    codes = codes[np.argsort(-missing[codes], kind="stable")]
    named = [f"{data.task.classes[code]!r} ({missing[code]:,} of {due[code]:,})" for code in codes]
    what = "spans that no source marks exactly" if data.task.has_spans else "labels that no source votes for"
    text = with_list(f"Gold has {what}: ", named, ". Add sources for them.")
    yield _showing(data, Step("check", "Find what is missed", text), missed[missed["label"] == codes[0]])


def _more_gold(data: AnalysisData) -> Iterator[Step]:
    fair = int(data.sample.random_gold.sum())
    if fair < _ENOUGH_GOLD and not data.known.all():
        why = f"With {counted(fair, 'random gold row')}, the figures are rough."
        yield Step("gold", "Label some rows", why if fair else "Without gold, nothing shows how good the labels are.")


def _silent_sources(data: AnalysisData) -> Iterator[Step]:
    is_silent = source_table(data)["coverage"] == 0
    if is_silent.any() and not data.task.exclusive:  # to read rows and find nothing is no fault
        is_silent &= rows_read(data).sum(axis=0) == 0
    if is_silent.any():
        names = [repr(name) for name in data.source_index[is_silent]]
        yield Step("check", "Check silent sources", with_list("No votes from ", names, ". Look for a slip, or remove."))


def _copies(data: AnalysisData) -> Iterator[Step]:
    copies = [repr(" = ".join(group)) for group in getattr(data.models.label_model, "copies_", ())]
    if copies:
        yield Step("check", "Remove copies", with_list("These vote alike on every row: ", copies))
