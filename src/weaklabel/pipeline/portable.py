"""A pipeline's classifier as scikit-learn's own classes, for machines without weaklabel.

Log scores are a weighted sum of features and of other models' log probabilities, with the calibration in its weights.
So for one class a row, the last step is logistic regression with those coefficients.
"""

import copy
import inspect
import io
import pickle
import sys
from collections.abc import Callable
from functools import partial
from operator import itemgetter, methodcaller
from types import FunctionType
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import normalize

from weaklabel.classifiers.end_models import Blend, LogisticModel
from weaklabel.classifiers.estimator import label_decision
from weaklabel.classifiers.reader import Reader
from weaklabel.classifiers.wrapper import WrappedClassifier
from weaklabel.errors import WeaklabelError
from weaklabel.features.columns import Landmarks
from weaklabel.features.default import DefaultFeatures
from weaklabel.features.portable import AS_TEXTS, chain, landmark_features, table_features, text_features
from weaklabel.features.text import Fragments, TextColumn
from weaklabel.label_models.decisions import DecisionRule
from weaklabel.pipeline.driver import models_of
from weaklabel.storage.fields import fields_of
from weaklabel.tasks.models import Model

if TYPE_CHECKING:
    from weaklabel.pipeline.estimator import Pipeline as WeaklabelPipeline

Classifier = TypeVar("Classifier", LogisticRegression, MLPClassifier)

_PACKAGES = {"sklearn", "numpy", "scipy", "pandas", "joblib", *sys.stdlib_module_names} - {"__main__"}
_FLOOR = 1e-3  # as in NoiseAwareModel._log_scores


def to_sklearn(pipeline: "WeaklabelPipeline") -> Pipeline:
    """The steps are ``input``, ``features`` and ``classifier``. The models are read by their stored fields."""
    models = models_of(pipeline)
    model, task = models.classifier, models.task
    if model is None:
        raise _refusal("it has no classifier, only sources and a label model", "Fit it with feature columns")
    if task.has_spans:
        raise _refusal(f"its {type(model).__name__} marks spans, and no class of scikit-learn does")
    if type(model) not in task.model_types:
        raise _refusal(f"its classifier is a {type(model).__name__}, which may answer in its own way")
    fields, names = fields_of(model), model.classes_
    front = _FrontSteps(fields["reader"], models.columns, models.plain_column)
    order = np.argsort(names.astype(str) if names.dtype == object else names)  # scikit-learn's classes are sorted
    if not task.exclusive:
        return front.ending_in(_each_label(model, order))
    parts, coefficients, intercepts = _linear_form(fields["blend"], front)
    last = _logistic(coefficients[:, order], intercepts[order], names[order])
    rule = label_decision(model, from_votes=False)
    if rule.ordered or rule.shift is not None:
        last = _deciding_by(last, itemgetter((slice(None), np.argsort(order))), *_label_steps(rule, names))
    return front.ending_in(last, parts)


def _refusal(cause: str, remedy: str = "") -> WeaklabelError:
    advice = (f"{remedy}, or deploy" if remedy else "Deploy") + " it with save and weaklabel.load"
    return WeaklabelError(f"This pipeline cannot be expressed in scikit-learn's classes: {cause}. {advice}.")


class _FrontSteps:
    """The steps from what the user passes to the rows, and from those to their features."""

    def __init__(self, reader: Reader, columns: list[str], is_plain: bool) -> None:
        self.reader, self.columns, self.is_plain = reader, list(columns), is_plain
        encoders = list(reader.features.encoders_.values()) if isinstance(reader.features, DefaultFeatures) else []
        self.text = encoders[0] if len(encoders) == 1 and isinstance(encoders[0], TextColumn) else None
        self.fragments = reader.extension if isinstance(reader.extension, Fragments) else None

    def ending_in(self, classifier: Any, others: list[Pipeline] | None = None) -> Pipeline:
        """``others`` are read in place of the features alone."""
        first = self._table()
        if others:
            features = FeatureUnion([(f"model_{at}", part) for at, part in enumerate(others)])
        elif self.text is None:
            features = self.features()
        else:  # without its first step, the result then needs no pandas
            self._check()
            first += [itemgetter(self.columns[0]), *AS_TEXTS]
            features = text_features(self.text, self.fragments)
        return Pipeline([("input", chain(*first)), ("features", features), ("classifier", classifier)])

    def _table(self) -> list[Any]:
        """To a data frame of the feature columns, however their names are cased."""
        steps: list[Any] = [pd.DataFrame]
        if len(self.columns) == 1:
            steps.append(methodcaller("rename", columns={0: self.columns[0]}))  # a bare list becomes the column 0
        steps.append(methodcaller("rename", columns=str))
        keys = [name.strip().casefold() for name in self.columns]
        if len(set(keys)) < len(keys):
            return [*steps, itemgetter(self.columns)]
        steps += [methodcaller("rename", columns=change) for change in (str.strip, str.casefold)]
        return [*steps, itemgetter(keys), methodcaller("set_axis", self.columns, axis=1)]

    def rows(self) -> list[Any]:
        """From that frame to the rows as the classifier was given them."""
        return [itemgetter(self.columns[0]), np.asarray] if self.is_plain else []

    def features(self) -> Pipeline:
        self._check()
        features, extension = self.reader.features, self.reader.extension
        if type(features) is not DefaultFeatures:
            steps = [*self.rows(), _copied(features, "features")]
        elif features.encoders_:
            steps = [table_features(features, self.columns, self.fragments)]
        else:  # one plain column of finite numbers
            steps = [methodcaller("to_numpy", float)]
        return chain(*steps, *([landmark_features(extension)] if isinstance(extension, Landmarks) else []))

    def _check(self) -> None:
        features = self.reader.features
        if isinstance(features, DefaultFeatures):
            if features.sentence_model_:
                raise _refusal("its features hold sentence embeddings, from a neural model", "Fit it without embed")
            if not features.embedding_columns_.start:
                raise _refusal("its feature columns gave no features", "Fit it on texts, numbers or categories")
            if type(features) is not DefaultFeatures:
                raise _refusal(f"its features are a {type(features).__name__}, which is no part of scikit-learn")


def _linear_form(blend: Blend, front: _FrontSteps) -> tuple[list[Pipeline], np.ndarray, np.ndarray]:
    """The transformers whose outputs the log scores are linear in, or none if that is the features; and the weights."""
    parts, blocks, intercepts, linear = [], [], blend.bias, []
    for member, weight in zip(blend.members, blend.weights, strict=True):
        if type(member) is LogisticModel:
            linear.append(weight * member.coef_.astype(float))
            intercepts = intercepts + weight * member.intercept_
        elif type(member) is WrappedClassifier:
            steps = _log_probabilities(member)
            parts.append(chain(*(front.rows() if member.takes_raw_input else [front.features()]), *steps))
            seen = np.eye(len(intercepts))[member.seen_]
            blocks.append(weight * seen)
            intercepts = intercepts + weight * np.log(_FLOOR) * (1 - seen.sum(axis=0))
        else:
            raise _refusal(
                f"its end model is a {type(member).__name__}, which is no part of scikit-learn",
                "Fit it with the default end model or one of scikit-learn's",
            )
    if linear:
        parts += [front.features()] if parts else []
        blocks.append(np.sum(linear, axis=0))
    return parts, np.vstack(blocks), intercepts


def _log_probabilities(member: WrappedClassifier) -> list[Any]:
    """From its input to the log scores of the classes that it saw."""
    if member.estimator_ is None:
        raise _refusal("its end model saw only one class, and so was never fitted")
    model = _copied(member.estimator_, "end model")
    steps = [] if member.columns_ is None else [itemgetter((slice(None), member.columns_)), methodcaller("toarray")]
    if hasattr(model, "predict_proba"):
        steps.append(model.predict_proba)
    elif hasattr(model, "decision_function"):
        spread = partial(np.outer, b=[-1, 1]) if len(member.seen_) == 2 else partial(np.multiply, 2)
        steps += [model.decision_function, spread, partial(softmax, axis=1)]
    else:
        steps += [model.predict, np.ravel, partial(np.take, np.eye(len(member.seen_)), axis=0)]
    return [*steps, partial(np.add, _FLOOR), np.log]


def _logistic(coefficients: np.ndarray, intercepts: np.ndarray, classes: np.ndarray) -> LogisticRegression:
    """For two classes, scikit-learn keeps only the second one's lead."""
    if len(classes) == 2:
        coefficients, intercepts = np.diff(coefficients), np.diff(intercepts)
    model = LogisticRegression()
    model.coef_, model.intercept_ = np.array(coefficients.T, float), np.array(intercepts, float)
    model.classes_, model.n_features_in_ = classes, len(coefficients)
    return model


def _label_steps(rule: DecisionRule, names: np.ndarray) -> list[Callable[[np.ndarray], Any]]:
    """``DecisionRule.codes`` in NumPy's own functions, and then the classes' names."""
    weigh = partial(np.multiply, 1.0 if rule.shift is None else np.exp(rule.shift))
    if not rule.ordered:
        return [weigh, partial(np.argmax, axis=1), partial(np.take, names)]
    running_share = [weigh, partial(normalize, norm="l1"), partial(np.cumsum, axis=1)]
    return [*running_share, partial(np.greater, 0.5), partial(np.sum, axis=1), partial(np.take, names)]


def _each_label(model: Model, order: np.ndarray) -> MLPClassifier:
    """A label's log odds run between two bounds, which is a network with one hidden unit per label."""
    count, (low, high) = len(order), model.bounds_[:, order]
    if count == 1:
        raise _refusal("it has one label, and scikit-learn's multi-label form needs two", "Fit a two-class Pipeline")
    network = MLPClassifier((count,), activation="logistic", random_state=0)
    network.partial_fit(np.zeros((count, 1)), np.eye(count, dtype=int), classes=np.arange(count))  # sets up its output
    network.coefs_ = [np.ascontiguousarray(model.coef_[:, order], float), np.diag(high - low)]
    network.intercepts_ = [model.intercept_[order], low]
    network.classes_, network.n_features_in_ = model.classes_[order], len(model.coef_)
    return _deciding_by(network, partial(np.less_equal, model.thresholds_[order]), methodcaller("astype", int))


def _deciding_by(classifier: Classifier, *steps: Callable[[np.ndarray], Any]) -> Classifier:
    """A copy whose ``predict`` applies these steps to its probabilities.

    No class of scikit-learn has a threshold for each class, and a subclass of ours could not be unpickled without us.
    """
    deciding = copy.copy(classifier)
    deciding.predict = chain(classifier.predict_proba, *steps).transform
    return deciding


class _Inspector(pickle.Pickler):
    """Refuses a class or function of any package that the other machine may lack."""

    part: str

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType):
            # Some of scikit-learn's compiled classes name their module without its package.
            module = getattr(inspect.getmodule(value), "__name__", str(value.__module__))
            if module.partition(".")[0] not in _PACKAGES:
                cause = f"{value.__name__} from {module}, in its {self.part}, is no part of scikit-learn"
                raise _refusal(cause, "Fit it without that")
        return NotImplemented


def _copied(estimator: Any, part: str) -> Any:
    """A copy of the user's own estimator."""
    pickled = io.BytesIO()
    inspector = _Inspector(pickled)
    inspector.part = part
    inspector.dump(estimator)
    return pickle.loads(pickled.getvalue())
