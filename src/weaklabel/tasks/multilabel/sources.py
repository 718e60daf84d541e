"""What each kind of source means in a multi-label task. A vote is a class's position, and 1 if present or else 0."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from weaklabel.errors import WeaklabelError
from weaklabel.sources.annotating import BoundPrompt, BoundRule, BoundSource, Lines, unfit
from weaklabel.sources.base import Source, class_code
from weaklabel.sources.cells import is_scalar, read_labels, read_truth
from weaklabel.sources.llm.lists import LabelReader
from weaklabel.sources.llm.prompts import PromptSource
from weaklabel.sources.models import (
    ClassifierSource,
    HuggingFaceSource,
    SimilaritySource,
    ZeroShotSource,
    mapped_codes,
    naming,
    on_written,
)
from weaklabel.sources.rows import Rows
from weaklabel.sources.rules import ProbabilityColumns, Rule, VoteColumn
from weaklabel.sources.spans import SpanRule
from weaklabel.votes.classes import ABSTAIN, Classes

TASK = "multilabel"


def for_multilabel(source: Source, classes: Classes) -> BoundSource:
    """Raises ``WeaklabelError`` if the source does not fit the task or the classes."""
    if isinstance(source, Rule | SpanRule):
        return _rule(source, classes)
    if isinstance(source, PromptSource):
        return BoundPrompt(source, LabelReader(source, classes), None)
    if isinstance(source, VoteColumn):
        return _column(source, classes)
    if isinstance(source, ProbabilityColumns):
        return _yes_or_no_columns(source, classes)
    if isinstance(source, ClassifierSource | HuggingFaceSource | ZeroShotSource):
        return _model(source, classes)
    source.check(classes)
    if isinstance(source, SimilaritySource):
        return BoundSource(source, _one_present)
    return BoundSource(source, lambda answer, _: _lines(read_labels(answer, classes, None, bool(source.exhaustive))))


def _lines(votes: dict[int, bool] | None) -> Lines:
    return None if votes is None else sorted(votes.items())


def _one_present(code: int, _: str) -> Lines:
    """A model that picks one class says nothing of the others."""
    return None if code == ABSTAIN else [(code, 1)]


def _rule(source: Rule | SpanRule, classes: Classes) -> BoundSource:
    rule = source.rule if isinstance(source, SpanRule) else source
    rule._refuse_tagging_keys()
    label, where = rule.label, f"The label of the rule {rule.name!r}"
    named = label.items() if isinstance(label, Mapping) else [(name, True) for name in _as_list(label)]
    votes = {(class_code(name, classes, where), vote) for name, vote in named if isinstance(vote, bool)}
    codes = {code for code, _ in votes}
    if not votes or ABSTAIN in codes or len(codes) < len(votes) or not all(isinstance(v, bool) for _, v in named):
        raise WeaklabelError(f"The rule {rule.name!r} needs classes to vote for or against; got {label!r}.")
    lines = np.array(sorted(votes), np.int64)

    def find(rows: Rows) -> np.ndarray:
        at = np.flatnonzero(source._holds(rows))
        return np.column_stack([np.repeat(at, len(lines)), np.tile(lines, (len(at), 1))])

    return BoundRule(source, find)


def _as_list(labels: Any) -> list[Any]:
    return list(labels) if isinstance(labels, list | tuple | set | frozenset) else [labels]


def _column(source: VoteColumn, classes: Classes) -> BoundSource:
    for label in (label for meant in source.mapping.values() for label in _as_list(meant)):
        class_code(label, classes, f"The mapping of {source.name!r}")

    def cells(rows: Rows) -> list[Any]:  # a list of names as a tuple, so that equal cells are read once
        values = rows.values(source.columns[0])
        return [cell if is_scalar(cell) else _hashable(cell) for cell in values]

    return BoundSource(source, lambda cell, _: _lines(read_labels(cell, classes, source.mapping)), ask=cells)


def _hashable(cell: Any) -> Any:
    return tuple(cell) if isinstance(cell, list | np.ndarray) and all(type(name) is str for name in cell) else cell


def _yes_or_no_columns(source: ProbabilityColumns, classes: Classes) -> BoundSource:
    source.check(classes)
    codes = source._codes(classes)

    def read(cells: Sequence[Any], _: str) -> Lines:
        votes = zip(codes, map(read_truth, cells), strict=True)
        return sorted((code, vote) for code, vote in votes if vote is not None) or None

    return BoundSource(source, read, ask=lambda rows: list(zip(*map(rows.values, source.columns), strict=True)))


def _model(source: ClassifierSource | HuggingFaceSource | ZeroShotSource, classes: Classes) -> BoundSource:
    if source.soft:
        raise unfit(source, TASK, "each vote is a yes or no. Leave out soft, and see min_confidence.", "soft")
    judging = _classifier(source, classes) if isinstance(source, ClassifierSource) else _hub_model(source, classes)
    if judging is None:
        return BoundSource(source, _one_present)
    codes, probabilities = judging
    known, least = np.unique(codes[codes != ABSTAIN]), source.min_confidence

    def read(proba: np.ndarray, _: str) -> Lines:
        """Of a model's labels that map to one class, the likeliest decides."""
        pooled = np.full(len(classes) + 1, -np.inf)
        np.maximum.at(pooled, codes, np.nan_to_num(proba, nan=0.5))
        sure = known[(np.maximum(pooled, 1 - pooled)[known] >= least) & (pooled[known] != 0.5)]
        return list(zip(sure.tolist(), (pooled[sure] > 0.5).tolist(), strict=True)) or None

    return BoundSource(source, read, ask=lambda rows: _rows_of(probabilities(rows), len(codes)), exhaustive=True)


def _rows_of(proba: np.ndarray, labels: int) -> list[np.ndarray | None]:
    return list(proba) if proba.ndim == 2 and proba.shape[1] == labels else [None] * len(proba)


# For a model that judges each of its labels: their classes, and their probabilities on some rows.
_Judging = tuple[np.ndarray, Callable[[Rows], np.ndarray]] | None


def _hub_model(source: HuggingFaceSource | ZeroShotSource, classes: Classes) -> _Judging:
    source.check(classes)
    if isinstance(source, HuggingFaceSource):
        labels = source._model_labels
        if len(labels) > 1 and source._config.problem_type != "multi_label_classification":
            return None
        codes = mapped_codes(labels, classes, source.mapping)
        return codes, lambda rows: on_written(rows.texts(source.columns[0]), lambda some: expit(source._logits(some)))
    statements, either = source._statements(classes), [source._position("entail"), source._position("contra", "not")]

    def entailed(texts: list[str]) -> np.ndarray:
        logits = np.stack([source._logits(texts, sentence)[:, either] for _, sentence in statements], axis=1)
        return softmax(logits, axis=2)[:, :, 0]

    codes = np.array([class_code(label, classes, "statements") for label, _ in statements])
    return codes, lambda rows: on_written(rows.texts(source.columns[0]), entailed)


def _classifier(source: ClassifierSource, classes: Classes) -> _Judging:
    model = source.model
    last = model.steps[-1][1] if hasattr(model, "steps") else getattr(model, "best_estimator_", model)
    if hasattr(last, "steps"):
        last = last.steps[-1][1]
    by_output = not is_scalar(model.classes_[0])  # scikit-learn then lists the classes of each output
    is_mlp = getattr(last, "out_activation_", None) == "logistic" and last.n_outputs_ > 1
    if not (by_output or is_mlp or getattr(last, "multilabel_", False)):
        source.check(classes)
        return None
    labels = list(range(len(model.classes_))) if by_output else source._labels
    with naming(source.name):
        if labels == list(range(len(labels))) and len(labels) != len(classes) and len(source.mapping) < len(labels):
            raise WeaklabelError(f"It judges {len(labels)} labels. Give each position its class in mapping=, or None.")
        codes = mapped_codes(labels, classes, source.mapping)
    return codes, lambda rows: source._on_inputs(rows, lambda inputs: _label_probabilities(model, inputs))


def _label_probabilities(model: Any, inputs: Any) -> np.ndarray:
    proba = model.predict_proba(inputs) if hasattr(model, "predict_proba") else model.predict(inputs)
    if isinstance(proba, list):  # an array for each output, with a column for each value that it was seen to take
        proba = np.column_stack([p @ (np.asarray(seen) == 1) for p, seen in zip(proba, model.classes_, strict=True)])
    return np.asarray(proba.toarray() if sparse.issparse(proba) else proba, float)
