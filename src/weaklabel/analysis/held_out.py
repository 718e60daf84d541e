"""Predictions for the rows with gold, none of which comes from a model that learned from the row's own gold.

A model's score on gold that it was trained on is too high, so such a row is handled in one of three ways:

1. A classifier keeps, for its training rows, the labels that it would give without each row's gold. Those are used.
2. Where the rows at hand are those that the model was fitted on, it is cross-fitted: the gold is split into folds, and
   each fold is predicted by a refit that had only the others.
3. Elsewhere a refit would be another model, so the row is left out of every score.
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from weaklabel.analysis import internals
from weaklabel.errors import WeaklabelError, WeaklabelWarning
from weaklabel.tasks.models import Models, Scores
from weaklabel.votes.annotations import GoldAnnotations, annotations_of, on_rows
from weaklabel.votes.partitioned import Sample

MAJORITY, LABEL_MODEL, FINAL = "majority vote", "label model", "final labels"
_FOLDS, _COSTLY_FOLDS = 5, 2


class SeenGold(NamedTuple):
    """What a model knows of the rows at hand."""

    rows: np.ndarray  # whether it may have learned from each row's gold
    can_refit: bool = False  # a refit on these rows stands for the model
    was_just_fitted: bool = False  # by the run whose output is analysed, which keeps the gold
    is_known: bool = True  # False if the model cannot tell, so that every row counts as seen


class HeldOut:
    """The predictions of each method for the ``rows`` that can be scored fairly."""

    def __init__(self, models: Models, sample: Sample, seen: SeenGold) -> None:
        self._models, self._sample, self._task = models, sample, models.task
        self._seen, self._can_refit = seen.rows & sample.known, seen.can_refit
        self._by_method: dict[str, pd.DataFrame] = {}

    @property
    def methods(self) -> list[str]:
        """Those that can be scored. Asking may take the refits."""
        methods = [MAJORITY] if self._has_sources else []
        if self._has_sources and not (self.crossed.any() and self._label_model_refits is None):
            methods.append(LABEL_MODEL)
        if self.output_method == FINAL:
            methods.append(FINAL)
            needs_refits = self.crossed.any() and self._task.learner not in self._stored
            if not needs_refits or self._classifier_refits is not None:
                methods.append(self._task.learner)
        return methods

    @property
    def output_method(self) -> str:
        """The method that gives the labels which the user gets, unless it cannot be refitted on so few rows."""
        if self._models.classifier is None or (self.is_output_costly and self._classifier_refits is None):
            return LABEL_MODEL
        return FINAL

    @property
    def is_output_costly(self) -> bool:
        """Whether scoring the final labels takes refits of the classifier."""
        return self._models.classifier is not None and bool(self.crossed.any()) and FINAL not in self._stored

    @property
    def _has_sources(self) -> bool:
        return bool(self._sample.votes.sources)

    @cached_property
    def crossed(self) -> np.ndarray:
        """The rows that are scored although the model learned from their gold."""
        wanted = self._seen & self._sample.random_gold
        if not wanted.any() or FINAL in self._stored:
            return wanted
        if self._can_refit and (self._label_model_refits if self._has_sources else self._classifier_refits):
            return wanted
        return np.zeros_like(wanted)

    @cached_property
    def rows(self) -> np.ndarray:
        """Gold that was not drawn at random would bias a score, so it is left out too."""
        return (self._sample.random_gold & ~self._seen) | self.crossed

    @property
    def withheld(self) -> int:
        """The number of random gold rows that cannot be scored, as the model learned from them."""
        return int((self._sample.random_gold & ~self.rows).sum())

    @cached_property
    def gold(self) -> GoldAnnotations:
        answers = self._sample.without_gold(~self.rows).gold
        answers = self._task.no_gold(len(self._sample)) if answers is None else answers
        return self._task.gold_annotations(answers, self._sample.table)

    def predictions(self, method: str) -> pd.DataFrame:
        """A method's annotations that the gold judges, each with whether it is ``right``. Ties share their weight."""
        if method not in self._by_method:
            found = pd.concat([part for part in self._parts(method) if len(part)] or [_nothing()], ignore_index=True)
            if self._task.exclusive and method == LABEL_MODEL:  # without votes, it has only the class balance
                found = on_rows(found, self._sample.votes.has_votes)
            found = found[self.gold.judges(found)]
            self._by_method[method] = found.assign(right=self.gold.confirms(found))
        return self._by_method[method]

    def _parts(self, method: str) -> Iterator[pd.DataFrame]:
        if method == MAJORITY:
            rows = np.flatnonzero(self.rows)
            part = self._sample[rows]
            votes = self._task.weighed_votes(self._models, part.table, part.votes)
            yield _renumbered(self._task.majority(part.votes, votes, part.table), rows)
        else:
            for models, rows, scores in self.scores(method):
                yield _renumbered(_sharing_ties(models, scores), rows)

    def scores(self, method: str) -> Iterator[tuple[Models, np.ndarray, Scores]]:
        """The rows in parts, each with the models that may score it and their scores. Not for majority vote."""
        models = self._models.without_classifier if method == LABEL_MODEL else self._models
        uses_votes = method in (LABEL_MODEL, FINAL)

        def as_used(fit: Models) -> Models:
            return fit if uses_votes else fit.without_votes

        parts, crossed = [(models, np.flatnonzero(self.rows & ~self.crossed))], np.flatnonzero(self.crossed)
        if len(crossed) and method in self._stored:
            yield as_used(models), crossed, self._stored[method][crossed]
        elif len(crossed):
            refits = self._label_model_refits if method == LABEL_MODEL else self._classifier_refits
            parts += [(refit, fold[self.crossed[fold]]) for refit, fold in refits or ()]
        for fit, rows in parts:
            if len(rows):
                part = self._sample[rows]
                yield as_used(fit), rows, fit.scores(part.table, part.votes if uses_votes else None)

    @cached_property
    def _stored(self) -> dict[str, np.ndarray]:
        """By method, the held-out probabilities that a classifier kept, if these are its training rows."""
        stored = internals.training_scores(self._models, self._sample)
        kept = {} if stored is None else {FINAL: stored.held_out, self._task.learner: stored.out_of_fold}
        return {method: proba for method, proba in kept.items() if proba is not None}

    @cached_property
    def _label_model_refits(self) -> list[tuple[Models, np.ndarray]] | None:
        return self._refits(self._models.without_classifier, _FOLDS if self._task.exclusive else _COSTLY_FOLDS)

    @cached_property
    def _classifier_refits(self) -> list[tuple[Models, np.ndarray]] | None:
        return self._refits(self._models, _COSTLY_FOLDS)

    def _refits(self, models: Models, count: int) -> list[tuple[Models, np.ndarray]] | None:
        """Each refit with the rows of its fold, or None if the rows are too few. The seen gold is spread evenly."""
        folds = np.argsort(np.argsort(~self._seen, kind="stable")) % count
        refits = []
        for fold in np.unique(folds):
            try:
                refit = refitted(models, self._sample.without_gold(~self._seen | (folds == fold)))
            except WeaklabelError:
                return None
            refits.append((refit, np.flatnonzero(folds == fold)))
        return refits

    def probabilities(self) -> np.ndarray:
        """For every row with one class: made alike for rows with gold and without, and never from a row's own gold."""
        table, votes = self._sample.table, self._sample.votes
        if FINAL in self._stored and self._task.learner in self._stored:
            return np.where(votes.has_votes[:, None], self._stored[FINAL], self._stored[self._task.learner])
        if not self._seen.any() and not self._has_sources:
            return np.asarray(self._models.scores(table, votes))
        if not self._seen.any():
            return np.asarray(self._models.without_classifier.scores(table, votes))
        proba = np.full((len(votes), len(self._task.classes)), 1 / len(self._task.classes))
        for refit, rows in self._label_model_refits or ():
            proba[rows] = refit.scores(table.iloc[rows], votes[rows])
        return proba


def refitted(models: Models, sample: Sample) -> Models:
    """Models with the same settings, fitted afresh. Their warnings would be about a fit that the user never made."""
    options = models.task.options_of(models.model)
    if options.classifier is not None:  # a clone drops a label model that was given already fitted
        options = replace(options, classifier=clone(options.classifier))
    with warnings.catch_warnings(action="ignore", category=WeaklabelWarning):
        refit = replace(models, options=options).fitted(sample)
    return replace(refit, by_row={}) if isinstance(refit, internals.BareModels) else refit


def _sharing_ties(models: Models, scores: Scores) -> pd.DataFrame:
    """Where a row has one class and several are equally likely, the choice among them should not earn a score."""
    given = models.predictions(scores)
    if not models.task.exclusive:
        return given
    probability = given["probability"].to_numpy()
    is_tied = np.abs(scores - probability[:, None]) < 1e-12
    rows, labels = np.nonzero(is_tied)
    return annotations_of(rows, labels, weight=1 / is_tied.sum(axis=1)[rows], probability=probability[rows])


def _renumbered(annotations: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    return annotations.assign(row=rows[annotations["row"]])


def _nothing() -> pd.DataFrame:
    return annotations_of(np.empty(0, int), 0, probability=1.0)
