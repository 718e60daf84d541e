"""One classifier for all labels, taught by the multi-label model."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from weaklabel.classifiers.reader import Reader
from weaklabel.features.default import DefaultFeatures
from weaklabel.features.inputs import Matrix, as_samples
from weaklabel.features.seen import SeenInputs
from weaklabel.label_models.display import Displayed
from weaklabel.storage.fields import stored
from weaklabel.storage.model_files import Saveable
from weaklabel.tasks.multilabel.calibration import calibrate, silent_shifts
from weaklabel.tasks.multilabel.linear import cross_fitted
from weaklabel.tasks.multilabel.model import MultiLabelModel, label_log_odds, matched_label_votes, with_gold
from weaklabel.tasks.multilabel.votes import LabelGold, LabelVoteTable, read_gold
from weaklabel.votes.classes import ClassName
from weaklabel.votes.knowledge import StatedAccuracy, StatedBalance

_GOLD_WEIGHT = 3.0  # of a cell, beside one that the votes label


@stored(
    "multilabel_classifier",
    "classes features class_balance accuracy classes_ label_model_ coef_ intercept_ bounds_ thresholds_",
    reader="_reader",
    silent_shifts="_silent_shifts",
    seen_inputs="_seen_inputs",
)
class MultiLabelClassifier(Saveable, Displayed, BaseEstimator):
    """Learns every label from the same features, and so labels rows that no source has seen.

    Parameters
    ----------
    classes : list, optional
        The names of the labels. By default, those that the votes name.
    features : transformer, optional
        Turns ``X`` into a matrix. By default, ``DefaultFeatures()``.
    class_balance, accuracy
        As in ``MultiLabelModel``.

    Attributes
    ----------
    classes_ : ndarray of shape (n_labels,)
        The names of the labels.
    label_model_ : MultiLabelModel
        The model of the votes, which taught the classifier.
    thresholds_ : ndarray of shape (n_labels,)
        The probability from which ``predict`` gives each label. It is chosen for F1, and is usually below one half.
    coef_, intercept_, bounds_ : ndarray
        A label's log odds run between its two ``bounds_`` as ``expit(features @ coef_ + intercept_)`` runs from 0 to 1.

    Examples
    --------
    >>> import weaklabel as wl
    >>> topics = ["refund please", "parcel is late", "refund the late parcel", "thanks"]
    >>> texts = [f"{greeting} {topic}" for topic in topics for greeting in ("hi", "hello", "dear team", "well")] * 3
    >>> votes = [(row, word, word) for row, text in enumerate(texts) for word in ("refund", "late") if word in text]
    >>> classifier = wl.MultiLabelClassifier(["refund", "late"]).fit(texts, votes)
    >>> classifier.predict(["my parcel is late"])
       refund  late
    0   False  True
    """

    _seen_inputs: SeenInputs | None = None

    def __init__(
        self,
        classes: Iterable[ClassName] | None = None,
        *,
        features: TransformerMixin | None = None,
        class_balance: StatedBalance | None = None,
        accuracy: StatedAccuracy | None = None,
    ) -> None:
        self.classes = classes
        self.features = features
        self.class_balance = class_balance
        self.accuracy = accuracy

    def fit(self, X: Any, votes: LabelVoteTable, y: LabelGold | None = None) -> Self:
        """Combine the votes into labels, and learn those from the features.

        Parameters
        ----------
        X : texts, table or matrix
            The rows. The votes name them by position.
        votes, y
            As in ``MultiLabelModel.fit``.

        Returns
        -------
        self

        Examples
        --------
        >>> import weaklabel as wl
        >>> texts = ["refund please", "parcel is late", "refund the late parcel", "thanks"] * 10
        >>> votes = [(row, word, word) for row in range(40) for word in ("refund", "late") if word in texts[row]]
        >>> classifier = wl.MultiLabelClassifier(["refund", "late"]).fit(texts, votes)
        >>> classifier.classes_.tolist()
        ['refund', 'late']
        """
        rows = as_samples(X)
        model = MultiLabelModel(self.classes, class_balance=self.class_balance, accuracy=self.accuracy)
        model.fit(votes, y, rows=rows.shape[0])
        matched = matched_label_votes(model, votes, rows.shape[0])
        gold = np.full(matched.is_voted.shape, -1, np.int8) if y is None else read_gold(y, matched.classes)
        proba = with_gold(expit(label_log_odds(model, matched)), gold)

        self._reader = Reader(DefaultFeatures() if self.features is None else clone(self.features))
        matrix = self._reader.learn_matrix(rows)
        order = _shuffled(matrix, proba)
        self._reader.learn_extension(rows, matrix[order])
        self.label_model_, self.classes_ = model, model.classes_
        self._seen_inputs = SeenInputs.of(rows, gold.max(axis=1) >= 0)
        self._learn(self._reader.extended(rows, matrix)[order], proba[order], matched.is_voted[order], gold[order])
        return self

    def predict_proba(self, X: Any) -> pd.DataFrame:
        """Estimate the probability of each label from the features alone.

        Parameters
        ----------
        X : texts, table or matrix
            Rows like those of the fit.

        Returns
        -------
        DataFrame of shape (n_rows, n_labels)

        Examples
        --------
        >>> import weaklabel as wl
        >>> texts = ["refund please", "parcel is late", "refund the late parcel", "thanks"] * 10
        >>> votes = [(row, word, word) for row in range(40) for word in ("refund", "late") if word in texts[row]]
        >>> classifier = wl.MultiLabelClassifier(["refund", "late"]).fit(texts, votes)
        >>> classifier.predict_proba(["it is late"]).idxmax(axis=1).tolist()
        ['late']
        """
        check_is_fitted(self)
        scores = self._reader.inputs(as_samples(X)).matrix @ self.coef_ + self.intercept_
        low, high = self.bounds_
        return pd.DataFrame(expit(low + (high - low) * expit(scores)), columns=self.classes_)

    def predict(self, X: Any) -> pd.DataFrame:
        """Say which labels each row has, from the features alone.

        Parameters
        ----------
        X : texts, table or matrix
            Rows like those of the fit.

        Returns
        -------
        DataFrame of shape (n_rows, n_labels)
            True where a label's probability reaches its entry of ``thresholds_``.

        Examples
        --------
        >>> import weaklabel as wl
        >>> texts = ["refund please", "parcel is late", "refund the late parcel", "thanks"] * 10
        >>> votes = [(row, word, word) for row in range(40) for word in ("refund", "late") if word in texts[row]]
        >>> classifier = wl.MultiLabelClassifier(["refund", "late"]).fit(texts, votes)
        >>> classifier.predict(["refund please"])
           refund   late
        0    True  False
        """
        return self.predict_proba(X) >= self.thresholds_

    def label_proba(self, X: Any, votes: LabelVoteTable) -> pd.DataFrame:
        """Estimate the probability of each label from the votes and the features together.

        Where a label has votes on a row, they decide. Elsewhere the classifier does, so it adds to what rules find only
        where it takes the label to be likelier than not.

        Parameters
        ----------
        X : texts, table or matrix
            Rows like those of the fit.
        votes : DataFrame
            The votes on those rows.

        Returns
        -------
        DataFrame of shape (n_rows, n_labels)
            The thresholds for these are ``label_model_.thresholds_``.

        Examples
        --------
        >>> import weaklabel as wl
        >>> texts = ["refund please", "parcel is late", "refund the late parcel", "thanks"] * 10
        >>> votes = [(row, word, word) for row in range(40) for word in ("refund", "late") if word in texts[row]]
        >>> classifier = wl.MultiLabelClassifier(["refund", "late"]).fit(texts, votes)
        >>> classifier.label_proba(["thanks"], [(0, "late", "late")]) > 0.5
           refund  late
        0   False  True
        """
        alone = self.predict_proba(X).to_numpy()
        if self._silent_shifts.any():
            alone = expit(logit(alone) + self._silent_shifts[(alone >= self.thresholds_).astype(int)])
        matched = matched_label_votes(self.label_model_, votes, len(alone))
        by_votes = expit(label_log_odds(self.label_model_, matched))
        return pd.DataFrame(np.where(matched.is_voted, by_votes, alone), columns=self.classes_)

    def _learn(self, matrix: Matrix, proba: np.ndarray, is_voted: np.ndarray, gold: np.ndarray) -> None:
        """From rows in random order. Where a label has only judges, a cell that none judged teaches nothing."""
        model, has_gold = self.label_model_, gold >= 0
        weights = np.where(has_gold, _GOLD_WEIGHT, is_voted | model.has_rules_)
        tagged = proba >= model.thresholds_
        coefficients, intercepts, scores = cross_fitted(matrix, tagged, weights)
        curves, self.thresholds_ = [], np.empty(len(model.classes_))
        for label, prevalence in enumerate(model.prevalence_):
            at = weights[:, label] > 0, label
            curve, self.thresholds_[label] = calibrate(
                scores[at], proba[at], tagged[at], (is_voted | has_gold)[at], prevalence
            )
            curves.append(curve)
        slopes, shifts, low, high = np.array(curves).T
        self.coef_, self.intercept_ = coefficients * slopes.astype(np.float32), intercepts * slopes + shifts
        self.bounds_ = np.array([low, high])

        held_out = np.column_stack([curve.proba(own) for curve, own in zip(curves, scores.T, strict=True)])
        # Gold that never finds a label absent is a list of known cases, and says nothing of the other silent cells.
        is_checked = has_gold & ~is_voted & (gold == 0).any(axis=0)
        is_above = held_out >= self.thresholds_
        self._silent_shifts = silent_shifts(held_out[is_checked], is_above[is_checked], gold[is_checked])


def _shuffled(matrix: Matrix, proba: np.ndarray) -> np.ndarray:
    """A random order that follows each row's content, so that reordering the input changes no fold."""
    rng = np.random.default_rng(0)
    keys = [np.float32(part @ rng.standard_normal(part.shape[1])) for part in (proba.sum(axis=1)[:, None], matrix)]
    return np.lexsort(keys)[rng.permutation(len(proba))]
