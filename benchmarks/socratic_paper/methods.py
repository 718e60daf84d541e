"""The methods compared, and one run of one of them."""

import time
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone

import weaklabel as wl
from benchmarks.datasets import score
from benchmarks.socratic_paper.tasks import Experiment
from weaklabel.classifiers.estimator import label_decision

TRAINING_SHARE = 0.9
CURVE_SUBSETS = 10
_PLAIN = {"refine": False, "max_subsets": 0}
_CURVE = {"max_subsets": CURVE_SUBSETS, "patience": CURVE_SUBSETS}


@dataclass(frozen=True)
class Method:
    label_model: str = "default"
    options: dict[str, Any] = field(default_factory=dict)
    uses_valid: bool = False


METHODS = {
    "majority": Method("majority", _PLAIN),
    # The valid gold chooses nothing here. Its rows are given so that this is exactly Algorithm 1's round K = 0.
    "single_parameter": Method("paper", _PLAIN, uses_valid=True),
    "algorithm_1": Method("paper", {"refine": False, "patience": 1}, uses_valid=True),
    "supervised": Method("gold", _PLAIN),
    "no_gold_no_subsets": Method(options={"max_subsets": 0}),
    "no_gold": Method(),
    "valid_no_subsets": Method(options={"max_subsets": 0}, uses_valid=True),
    "valid": Method(uses_valid=True),
}
CURVES = {
    "algorithm_1_curve": Method("paper", {"refine": False} | _CURVE, uses_valid=True),
    "valid_curve": Method(options=_CURVE, uses_valid=True),
}


def training_rows(task: Experiment, seed: int) -> np.ndarray:
    """The seed's share of the training split, the same for every method."""
    rows = task.rows("train")
    count = int(TRAINING_SHARE * len(rows))
    return np.sort(np.random.default_rng(seed).choice(rows, count, replace=False))


def _label_model(name: str, classes: list[int]) -> wl.BaseLabelModel | None:
    if name == "paper":
        return wl.DataProgramming(classes)
    return None if name == "default" else wl.MajorityVote(classes)


def _fit(task: Experiment, method: Method, seed: int, train: np.ndarray) -> wl.SocraticClassifier:
    classifier = wl.SocraticClassifier(
        task.classes,
        end_model=None if task.end_model is None else clone(task.end_model).set_params(random_state=seed),
        label_model=_label_model(method.label_model, task.classes),
        metric=task.metric,
        random_state=seed,
        **method.options,
    )
    given, valid = {}, task.rows("valid")
    if method.uses_valid:
        given = {"X_valid": task.X[valid], "y_valid": task.gold[valid], "votes_valid": task.votes[valid]}
    if task.difference_features is not None and classifier.max_subsets:
        given["difference_features"] = task.difference_features[train]
    votes = task.gold[train, None] if method.label_model == "gold" else task.votes[train]
    with warnings.catch_warnings(action="ignore", category=wl.WeaklabelWarning):
        return classifier.fit(task.X[train], votes, **given)


def _name(subset: Any, task: Experiment) -> str:
    is_a_column = task.names is not None and isinstance(subset.feature, int | np.integer)
    return str(task.names[subset.feature] if is_a_column else subset.feature)


def run(task: Experiment, method: Method, seed: int) -> dict[str, Any]:
    """The end model's test score, the score of the training labels that have votes, the subsets and the history."""
    start, train, test = time.process_time(), training_rows(task, seed), task.rows("test")
    classifier = _fit(task, method, seed, train)
    voted = (task.votes[train] >= 0).any(axis=1)
    labels = label_decision(classifier, from_votes=True).codes(classifier.label_proba_)
    return {
        "test": score(np.eye(len(task.classes))[classifier.predict(task.X[test])], task.gold[test], task.metric),
        "labels": score(np.eye(len(task.classes))[labels[voted]], task.gold[train][voted], task.metric),
        "subsets": [_name(subset, task) for subset in classifier.subsets_ if subset.changes_labels],
        "history": classifier.history_[["subsets", "score", "agreement"]].to_dict("list"),
        "seconds": time.process_time() - start,
    }
