"""Sections on how good the labels are. Every score in them is on held-out gold."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from weaklabel.analysis import internals
from weaklabel.analysis.binomial import ratio
from weaklabel.analysis.data import AnalysisData
from weaklabel.analysis.decisions.scoring import row_scores, score_interval
from weaklabel.analysis.display.formatting import (
    count_column,
    counted,
    decimal_column,
    fraction_column,
    names_column,
    number,
    percent,
    percent_column,
    plural,
)
from weaklabel.analysis.display.sections import Column, Heatmap, Interval, LinePlot, Section, Table
from weaklabel.analysis.held_out import LABEL_MODEL, MAJORITY
from weaklabel.analysis.scores import (
    class_scores,
    confusion_matrix,
    constant_answer,
    evaluation_table,
    majority_table,
    method_scores,
)
from weaklabel.analysis.shares import NOT_RANDOM, share_table
from weaklabel.classifiers.acceptance import JudgedRows
from weaklabel.errors import listing
from weaklabel.votes.annotations import on_rows

_QUICK_REFIT = 2_000  # rows
_MOST_CONFUSED = 25  # classes in the confusion matrix
_LEAST_PLOTTED = 10  # gold rows behind a point of the curve of precision


def quality(data: AnalysisData, *, is_quick: bool = False) -> Iterator[Section]:
    """How good the output is, overall and for each class. A quick look refits only a small classifier."""
    held_out, title = data.held_out, "How good the labels are"
    if not held_out.rows.any():
        if data.known.any():
            yield Section(title, ["There are no scores.", *_left_out(data)])
        return
    by_votes_alone = is_quick and held_out.is_output_costly and len(data) > _QUICK_REFIT and len(data.source_index) > 0
    method = LABEL_MODEL if by_votes_alone else held_out.output_method
    text = [" ".join([_headline(data, method), *_baselines(data, method)])]
    if method == LABEL_MODEL and data.models.classifier is not None:
        text.append(f"These scores are for the votes alone. analyze also scores what the {data.task.learner} adds.")
    text += _left_out(data)
    columns, warnings = _class_columns(data, method), []
    if data.task.exclusive:
        columns += _share_columns(data)
        warnings = [NOT_RANDOM] if share_table(data)["low"].isna().any() else []
    table = Table(_in_order(columns, _worst_last(data, method)), data.class_noun, keeps_end=True)
    yield Section(title, text, table, warnings=warnings, note=_quality_note(data))


def _headline(data: AnalysisData, method: str) -> str:
    held_out, scores = data.held_out, method_scores(data, method)
    predictions = held_out.predictions(method)
    on_gold = f"On {counted(held_out.rows.sum(), 'held-out gold row')}"
    if not data.task.exclusive:
        low, high = score_interval(row_scores(predictions, held_out.gold))
        return f"{on_gold}, F1 is {percent(scores['f1'])} (95% interval: {low:.0%} to {high:.0%})."
    if not scores["gold_covered"]:
        return f"{on_gold}, no source votes."
    covered = held_out.gold.without(~data.has_votes) if method == LABEL_MODEL else held_out.gold
    low, high = score_interval(row_scores(predictions.drop_duplicates("row"), covered))
    low, high = min(low, scores["accuracy"]), max(high, scores["accuracy"])
    sentence = (
        f"{on_gold}, accuracy is {scores['accuracy']:.1%}{_where(scores)} (95% interval: {low:.0%} to {high:.0%})"
    )
    return f"{sentence}, and the mean absolute error {scores['mae']:.2f}." if "mae" in scores else f"{sentence}."


def _where(scores: pd.Series) -> str:
    return "" if scores["gold_covered"] == scores["gold_rows"] else f" on the {scores['gold_covered']:,.0f} with a vote"


def _baselines(data: AnalysisData, method: str) -> Iterator[str]:
    if len(data.source_index):
        scores = method_scores(data, MAJORITY)
        if not data.task.exclusive:
            yield f"Majority vote scores {percent(scores['f1'])}."
        elif scores["gold_covered"]:
            error = f", with an error of {scores['mae']:.2f}" if "mae" in scores else ""
            sentence = f"Majority vote scores {scores['accuracy']:.1%}{_where(scores)}{error}"
            if _where(scores) and method != LABEL_MODEL:  # the rows with a vote are easier than the rest
                ours = on_rows(data.held_out.predictions(method), data.has_votes)
                sentence += f", where the labels score {np.average(ours['right'], weights=ours['weight']):.1%}"
            yield f"{sentence}."
    constant = constant_answer(data)
    if constant is not None:
        yield f"Always answering {listing(constant.classes, 3)} scores {constant.score:.1%}."
        if internals.is_ordered(data.models):
            yield f"The best constant rating has an error of {constant.mae:.2f}."


def _left_out(data: AnalysisData) -> Iterator[str]:
    if data.held_out.withheld:
        yield f"The model learned from {counted(data.held_out.withheld, 'gold row')} here, which cannot score it."
    if data.held_out.crossed.any() and not data.seen.is_known:
        yield "The model cannot tell which gold it learned from, so these scores are for refits on these rows."
    chosen = int(data.known.sum() - data.sample.random_gold.sum())
    if chosen:
        yield f"Gold that was not drawn at random is left out: {counted(chosen, 'row')}."


def _class_columns(data: AnalysisData, method: str) -> list[Column]:
    scores, constant = class_scores(data, method), constant_answer(data)
    columns = [
        names_column(data.class_noun.title(), scores.index),
        count_column("In gold", scores["gold"]),
        percent_column("Precision", scores["precision"], "The share of those given that are right"),
        percent_column("Recall", scores["recall"], "The share of those in gold that are given"),
        percent_column("F1", scores["f1"]),
    ]
    if len(data.source_index):
        columns.append(percent_column("Majority's F1", class_scores(data, MAJORITY)["f1"], "Of majority vote"))
    if constant is not None:
        columns.append(percent_column("Constant's F1", constant.class_f1, "Of giving it to every row"))
    return columns


def _share_columns(data: AnalysisData) -> list[Column]:
    shares = share_table(data)
    columns = [percent_column("Estimated share", shares["share"], "Of all rows, from the labels and the gold")]
    if shares["low"].notna().all() and data.known.sum() < data.all_rows:
        intervals = [Interval(*line) for line in shares.to_numpy()]
        columns.append(Column("95% interval", intervals, shares["low"].tolist()))
    return columns


def _worst_last(data: AnalysisData, method: str) -> np.ndarray:
    """A few classes keep their own order. Of many, a terminal shows both ends, so those must be the best and worst."""
    scores = class_scores(data, method)
    if len(scores) <= Table.brief_lines + 1:
        return np.arange(len(scores))
    scored = np.flatnonzero(scores["gold"] > 0)
    by_f1 = scored[np.argsort(-scores["f1"].to_numpy()[scored], kind="stable")]
    # Classes that gold lacks have no score, and go in the middle.
    return np.insert(by_f1, len(by_f1) // 2, np.flatnonzero(scores["gold"] == 0))


def _in_order(columns: list[Column], order: np.ndarray) -> list[Column]:
    def picked(column: Column) -> Column:
        values = None if column.values is None else [column.values[line] for line in order]
        return Column(column.heading, [column.cells[line] for line in order], values, column.meaning)

    return [picked(column) for column in columns]


def _quality_note(data: AnalysisData) -> str:
    notes = []
    if data.held_out.crossed.any():
        notes.append("The model was fitted with gold, so each such row is scored by a fit that did not have its gold.")
    if data.task.exclusive and not data.has_votes.all():
        notes.append("A row without votes counts against the recall of majority vote.")
    if data.task.has_spans:
        notes.append("A span is right only if its edges and its label all are.")
    else:
        notes.append(f"Constant's F1 is that of giving the {data.class_noun} to every row.")
    return " ".join([*notes, "The figures hold only if the gold rows were drawn at random."])


def methods(data: AnalysisData) -> Iterator[Section]:
    if not data.held_out.rows.any():
        return
    table = evaluation_table(data)
    columns = [names_column("Method", table.index)]
    if data.task.exclusive:
        columns += [
            percent_column("Coverage", table["coverage"], "The share of all rows that it labels"),
            fraction_column("Gold rows covered", table["gold_covered"], table["gold_rows"]),
            percent_column("Accuracy there", table["accuracy"]),
            percent_column("Macro F1 there", table["macro_f1"]),
            percent_column("Accuracy on all", table["accuracy_all"], "A row without a label counts as wrong"),
        ]
    else:
        rates = {"f1": "F1", "precision": "Precision", "recall": "Recall", "macro_f1": "Macro F1"}
        columns += [percent_column(heading, table[name]) for name, heading in rates.items()]
        counts = {"right": "Right", "found": "Given", "gold": "In gold"}
        columns += [count_column(heading, table[name]) for name, heading in counts.items()]
    if "mae" in table:
        columns.append(decimal_column("Mean absolute error", table["mae"]))
    note = "" if data.models.classifier is None else f"The {data.task.learner} is what plain predict uses."
    yield Section("Scores on gold", table=Table(columns, "method"), note=note)


def confusion(data: AnalysisData) -> Iterator[Section]:
    if not data.task.exclusive or not data.held_out.rows.any():
        return
    whole = confusion_matrix(data, data.held_out.output_method)
    counts = whole.to_numpy()
    errors = counts.sum(axis=1) + counts[:, :-1].sum(axis=0) - 2 * counts.diagonal()
    classes = np.sort(np.argsort(-errors, kind="stable")[:_MOST_CONFUSED])
    labels = np.append(classes, len(counts)) if counts[:, -1].any() else classes
    shown = counts[np.ix_(classes, labels)]
    shades = ratio(shown, counts.sum(axis=1, keepdims=True)[classes]) * np.where(classes[:, None] == labels, 1, -1)
    texts = [[number(count) if count else "" for count in line] for line in shown]
    names = [str(name) for name in whole.columns]
    grid = Heatmap("Gold", "Label", [names[at] for at in classes], [names[at] for at in labels], shades, texts)
    note = "Held-out gold rows, by their gold and their label. Errors are orange, and darker for more of the class."
    if len(classes) < len(counts):
        note += f" These are the {len(classes)} classes with the most errors, of {len(counts):,}."
    yield Section("Confusion matrix", figure=grid, note=note, is_half=len(labels) <= 6)


def precision_against_coverage(data: AnalysisData) -> Iterator[Section]:
    """The confidence of a gold row is that of its held-out answer, as its own output may be its gold."""
    held_out = data.held_out
    if held_out.rows.sum() < 2 * _LEAST_PLOTTED:
        return
    confidence = np.array(data.task.confidence(data.models, data.own_scores, len(data)), float)
    right = np.zeros(len(data), bool)
    for models, rows, scores in held_out.scores(held_out.output_method):
        confidence[rows] = data.task.confidence(models, scores, len(rows))
        predictions = models.predictions(scores)
        right[rows] = held_out.gold.rows_right(predictions.assign(row=rows[predictions["row"]]))[rows]
    curve = JudgedRows(confidence, held_out.rows, right).curve().query("judged >= @_LEAST_PLOTTED")
    lines = curve.set_index("coverage")[["precision", "lower"]].set_axis(["On gold", "At least, at 90%"], axis=1)
    plot = LinePlot(lines, "Share of the rows accepted, surest first", "Precision", "{x:.0%}", least_range=0.2)
    note = (
        "If only the surest rows are accepted: the share whose whole answer is right on held-out gold. Each bound "
        "holds for its own point, and not for the best of them. For a promise, pass --precision to label."
    )
    yield Section("Precision against coverage", figure=plot, note=note, is_half=True)


def against_majority(data: AnalysisData) -> Iterator[Section]:
    if not len(data.source_index):
        return
    table = majority_table(data)
    table = table[table["rows"] > 0]
    columns = [
        names_column("Outcome", table.index),
        count_column("Rows", table["rows"]),
        percent_column("Share", table["rows"] / len(data)),
    ]
    note = ""
    if data.held_out.rows.any():
        columns.append(fraction_column("Model right", table["model_right"], table["gold_rows"]))
        columns.append(fraction_column("Majority right", table["majority_right"], table["gold_rows"]))
        note = "The last two columns count held-out gold rows. "
        note += (
            "Tied classes share the credit." if data.task.exclusive else f"All {plural(data.task.noun)} must be right."
        )
    yield Section("Against majority vote", table=Table(columns, "outcome"), note=note, is_half=True)
