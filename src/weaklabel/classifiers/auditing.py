"""Find the wrong ones among existing labels."""

import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin, clone

from weaklabel.classifiers.end_models import centred
from weaklabel.classifiers.labeller import log_scores
from weaklabel.classifiers.learners import weighted_sum
from weaklabel.classifiers.preparation import Prepared
from weaklabel.classifiers.reader import Reader
from weaklabel.classifiers.self_training import imitators_for, learners_for, targets_of_source
from weaklabel.classifiers.slips import count_slips
from weaklabel.classifiers.soft_labels import probabilities
from weaklabel.classifiers.training_set import GivenRows, no_votes
from weaklabel.errors import WeaklabelError, WeaklabelWarning, suggestion
from weaklabel.features.default import DefaultFeatures
from weaklabel.features.inputs import as_samples
from weaklabel.label_models.default import LabelModel
from weaklabel.votes.classes import ClassName, as_series, check_classes, class_array, infer_classes, tally
from weaklabel.votes.matching import VotesLike, as_votes


def audit(
    X: object,
    labels: ArrayLike | str,
    votes: VotesLike | None = None,
    classes: Iterable[ClassName] | None = None,
    *,
    features: TransformerMixin | None = None,
) -> pd.DataFrame:
    """Rank existing labels by how likely each is to be wrong, and suggest a class for it.

    Each row is scored by models that did not see it, and by any sources' votes. A label is doubted where those are
    sure of another class. Mistakes that the features would lead anyone to make leave no trace, so the sum of the
    doubts is a lower estimate of how many labels are wrong.

    Parameters
    ----------
    X : list of texts, data frame, array or sparse matrix
        The rows.
    labels : array-like of shape (n_rows,), or the name of a column of X
        Their labels, with None, NaN or -1 where a row has none. A column of X that holds them is not read.
    votes : Votes, data frame or array of shape (n_rows, n_sources), optional
        The votes of other sources.
    classes : list, optional
        The names of the classes. By default, those of the labels.
    features : transformer, optional
        By default ``DefaultFeatures()``.

    Returns
    -------
    DataFrame
        A line for each row, in order. ``doubt`` is the probability that its label is wrong, or NaN if it has none.
        ``suggested`` is the class that the features and votes favour, without regard to the label.

    Examples
    --------
    >>> import weaklabel as wl
    >>> texts = [f"{words} {number}" for number in "abcdefghijklmnopqrst" for words in ("free cash", "lovely song")]
    >>> labels = ["spam", "ham"] * 19 + ["spam", "spam"]
    >>> found = wl.audit(texts, labels)
    >>> int(found["doubt"].idxmax()), found["suggested"].iloc[-1]
    (39, 'ham')
    """
    if isinstance(X, pd.DataFrame):
        X, labels = _apart(X, labels)
    if classes is None:
        classes = getattr(votes, "classes", None) or infer_classes([tally(as_series(labels))])
    names = check_classes(classes)
    cast = no_votes(as_samples(X).shape[0], names) if votes is None else as_votes(votes, names)
    table = GivenRows.of(X, cast, labels)
    if len(np.unique(table.gold[table.gold >= 0])) < 2:
        raise WeaklabelError("An audit needs labels of at least two classes.")
    reader = Reader(DefaultFeatures() if features is None else clone(features, safe=False))
    rows = Prepared.of(reader, table, len(table.votes), None, True, None, None, random_state=0).rows

    given, has_label = rows.gold[:, None] == np.arange(len(names)), rows.gold >= 0
    targets = targets_of_source(given.astype(float))
    predictors = [learner.out_of_fold(targets) for learner in [*learners_for(rows), *imitators_for(rows)]]
    if rows.votes.has_votes.any():
        with warnings.catch_warnings(action="ignore", category=WeaklabelWarning):  # they concern the sources alone
            predictors.append(centred(log_scores(LabelModel(names).fit(rows.votes), rows.votes)))
    slips = count_slips(targets.labels[has_label], [scores[has_label] for scores in predictors])

    without_label = weighted_sum(predictors, slips.weights) + slips.bias
    doubt = (probabilities(without_label + slips.log_odds * given) * ~given).sum(axis=1)
    return pd.DataFrame(
        {
            "doubt": rows.restored(np.where(has_label, doubt, np.nan)),
            "suggested": class_array(names)[rows.restored(without_label.argmax(axis=1))],
        },
        X.index if isinstance(X, pd.Series | pd.DataFrame) else None,
    )


def _apart(table: pd.DataFrame, labels: ArrayLike | str) -> tuple[pd.DataFrame, pd.Series]:
    """The table without any column that repeats the labels, which would vouch for every one of them."""
    if isinstance(labels, str) and labels not in table:
        raise WeaklabelError(f"X has no column {labels!r}. {suggestion(labels, table.columns)}")
    given = as_series(table[labels] if isinstance(labels, str) else labels)
    cells = given.astype(str).tolist()
    copies = [name for name, column in table.items() if column.astype(str).tolist() == cells]
    return table.drop(columns=copies), given
