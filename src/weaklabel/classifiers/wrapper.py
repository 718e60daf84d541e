"""Let any scikit-learn classifier learn from soft labels."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import RegressorMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from weaklabel.classifiers.end_models import NoiseAwareModel, check_soft_labels
from weaklabel.errors import WeaklabelError
from weaklabel.features.inputs import as_samples, take
from weaklabel.storage.fields import stored

_NEGLIGIBLE = 0.02  # a row is not repeated for a class with less of its probability
_MOST_DENSE_COLUMNS = 1_000


@stored("wrapped_classifier", "estimator n_classes_ seen_ columns_ estimator_")
class WrappedClassifier(NoiseAwareModel):
    """Each row appears once per class, weighted by that class's probability, which gives the expected loss exactly.

    A classifier without ``sample_weight`` gets rows drawn in proportion to those weights. One without ``predict_proba``
    gives the softmax of its margins, or else its answers. One that needs dense input gets the fullest sparse columns.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    @property
    def takes_raw_input(self) -> bool:  # type: ignore[override]
        """Whether this is a pipeline that starts by making its own features."""
        from sklearn.compose import ColumnTransformer  # slow to load, and the default classifier does without them
        from sklearn.pipeline import FeatureUnion, Pipeline
        from sklearn.preprocessing import FunctionTransformer

        first = _steps(self.estimator)[0][1]
        if not isinstance(self.estimator, Pipeline):
            return False
        return (
            isinstance(first, ColumnTransformer | FeatureUnion | FunctionTransformer)
            or not type(first).__module__.startswith("sklearn.")
            or get_tags(first).input_tags.string
            or get_tags(first).input_tags.categorical
        )

    def fit(self, X: Any, soft_labels: Any, sample_weight: Any = None) -> Self:
        rows = as_samples(X)
        labels, weights = check_soft_labels(soft_labels, sample_weight, rows.shape[0])
        shares = weights[:, None] * np.where(labels >= _NEGLIGIBLE * labels.max(axis=1, keepdims=True), labels, 0)
        row, code = np.nonzero(shares)
        self.n_classes_, self.seen_, self.columns_ = labels.shape[1], np.unique(code), self._dense_columns(rows)
        path, last = _steps(self.estimator)[-1]
        options = {f"{path}sample_weight": shares[row, code]} if has_fit_parameter(last, "sample_weight") else {}
        if not options:
            drawn = _systematic_sample(shares[row, code], int(np.count_nonzero(weights)))
            row, code, self.seen_ = row[drawn], code[drawn], np.unique(code[drawn])
        self.estimator_ = None
        if len(self.seen_) > 1:
            codes = np.searchsorted(self.seen_, code)
            self.estimator_ = clone(self.estimator).fit(self._input(take(rows, row)), codes, **options)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        rows, model = self._input(as_samples(X)), self.estimator_
        proba = np.zeros((rows.shape[0], self.n_classes_))
        if model is None or not len(proba):
            proba[:, self.seen_] = 1
        elif hasattr(model, "predict_proba"):
            proba[:, self.seen_] = model.predict_proba(rows)
        elif hasattr(model, "decision_function"):
            margins = model.decision_function(rows)
            proba[:, self.seen_] = softmax(
                np.column_stack([-margins, margins]) if margins.ndim == 1 else 2 * margins, axis=1
            )
        else:
            proba[np.arange(len(proba)), self.seen_[np.ravel(model.predict(rows))]] = 1
        return proba

    def _dense_columns(self, rows: Any) -> np.ndarray | None:
        steps = [step for _, step in _steps(self.estimator) if hasattr(step, "__sklearn_tags__")]
        if not sparse.issparse(rows) or all(get_tags(step).input_tags.sparse for step in steps):
            return None
        filled = np.bincount(rows.indices, minlength=rows.shape[1])
        return np.sort(np.argsort(-filled, kind="stable")[:_MOST_DENSE_COLUMNS])

    def _input(self, rows: Any) -> Any:
        if not sparse.issparse(rows):
            return rows
        if self.columns_ is not None:
            return rows[:, self.columns_].toarray()
        # Several of scikit-learn's estimators take 32-bit indices only.
        return sparse.csr_matrix((rows.data, rows.indices, rows.indptr), shape=rows.shape)


def as_end_model(model: Any) -> NoiseAwareModel:
    """An unfitted copy, wrapped if it does not take soft labels itself."""
    if isinstance(model, NoiseAwareModel):
        return clone(model)
    complete = all(hasattr(model, name) for name in ("fit", "predict", "get_params"))
    if isinstance(model, type | RegressorMixin) or not complete:
        raise WeaklabelError(f"end_model must be a scikit-learn classifier, such as LinearSVC(); got {model!r}.")
    return WrappedClassifier(clone(model))


def _steps(estimator: Any, path: str = "") -> list[tuple[str, Any]]:
    """The estimators inside nested pipelines, each with the prefix that routes a parameter to it."""
    from sklearn.pipeline import Pipeline

    if not isinstance(estimator, Pipeline):
        return [(path, estimator)]
    steps = [(name, step) for name, step in estimator.steps if step not in (None, "passthrough")]
    return [leaf for name, step in steps for leaf in _steps(step, f"{path}{name}__")]


def _systematic_sample(weights: np.ndarray, size: int) -> np.ndarray:
    """Positions drawn in proportion to ``weights``, each within one draw of its expected count."""
    order = np.random.default_rng(0).permutation(len(weights))
    edges = np.cumsum(weights[order])
    return np.sort(order[np.searchsorted(edges, (np.arange(size) + 0.5) * edges[-1] / size)])
