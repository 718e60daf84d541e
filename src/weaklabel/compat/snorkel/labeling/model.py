"""Our label models behind Snorkel's methods."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from weaklabel.compat.snorkel.analysis import Scorer
from weaklabel.compat.snorkel.labeling.analysis import conditional_table
from weaklabel.compat.snorkel.utils import probs_to_preds
from weaklabel.errors import WeaklabelError, WeaklabelWarning, suggestion
from weaklabel.label_models import default
from weaklabel.label_models.base import decision_rule
from weaklabel.label_models.majority import majority_proba
from weaklabel.storage import model_files
from weaklabel.storage.atomic import PathLike
from weaklabel.votes.classes import ABSTAIN, encode_gold
from weaklabel.votes.container import Votes

__all__ = ["LabelModel", "MajorityClassVoter", "MajorityLabelVoter", "RandomVoter"]

_IGNORED_OPTIONS = (
    *("verbose", "device", "seed", "log_freq", "n_epochs", "lr", "l2", "prec_init", "mu_eps"),
    *("optimizer", "optimizer_config", "lr_scheduler", "lr_scheduler_config"),
)
_BINARY_METRICS = ("precision", "recall", "f1", "fbeta", "roc_auc")


def _check_names(names: Iterable[str], valid: Sequence[str], kind: str) -> None:
    for name in names:
        if name not in valid:
            raise WeaklabelError(f"{name!r} is not {kind}. {suggestion(name, valid)}")


class _Labeler(ABC):
    _needs_votes = True

    def __init__(self, cardinality: int = 2, **kwargs: Any) -> None:
        _check_names(kwargs, _IGNORED_OPTIONS, "an option")
        self.cardinality = cardinality

    @abstractmethod
    def _proba(self, votes: Votes) -> np.ndarray: ...

    def predict_proba(self, L: np.ndarray) -> np.ndarray:
        """Class probabilities, shape (rows, classes)."""
        return self._proba(self._votes(L))

    def predict(self, L: np.ndarray, return_probs: bool = False, tie_break_policy: str = "abstain") -> Any:
        """Class numbers. Under the policy "abstain", a model of the votes gives -1 for a row without any."""
        votes = self._votes(L)
        probs = self._proba(votes)
        preds = probs_to_preds(self._for_decisions(probs), tie_break_policy)
        if tie_break_policy == "abstain" and self._needs_votes:
            preds[~votes.has_votes] = ABSTAIN
        return (preds, probs) if return_probs else preds

    def score(
        self,
        L: np.ndarray,
        Y: np.ndarray,
        metrics: Sequence[str] | None = ["accuracy"],
        tie_break_policy: str = "abstain",
    ) -> dict[str, float]:
        """Scores on the rows that have both gold and a prediction. If that leaves rows out, the coverage is stated."""
        metrics = metrics or ["accuracy"]
        scorer = Scorer(metrics)
        binary = [name for name in metrics if name in _BINARY_METRICS]
        if self.cardinality > 2 and binary:
            raise WeaklabelError(f"{binary[0]!r} is for two classes. Use 'accuracy', 'f1_micro' or 'f1_macro'.")
        preds, probs = self.predict(L, True, tie_break_policy)
        gold = encode_gold(np.ravel(Y), tuple(range(self.cardinality)), len(preds), "Y")
        scored, coverage = (gold != ABSTAIN) & (preds != ABSTAIN), float(np.mean(preds != ABSTAIN))
        if not scored.any():
            raise WeaklabelError("No row has both gold and a prediction, so there is nothing to score.")
        if coverage < 1 and "coverage" not in metrics:
            message = f"These scores leave out the rows without a prediction: coverage is {coverage:.1%}."
            warnings.warn(message, WeaklabelWarning, stacklevel=2)
        return scorer.score(gold, preds, probs)

    def save(self, destination: PathLike) -> None:
        """Write the model as plain data. A failure leaves an older file intact."""
        model_files.save({"snorkel": type(self).__name__, "state": vars(self)}, destination)

    def load(self, source: PathLike) -> None:
        """Become the model that ``save`` wrote."""
        saved = model_files.load(source)
        if not isinstance(saved, dict) or saved.get("snorkel") != type(self).__name__:
            raise WeaklabelError(f"{source} was not saved by weaklabel.compat.snorkel's {type(self).__name__}.")
        vars(self).clear()
        vars(self).update(saved["state"])

    def _for_decisions(self, probs: np.ndarray) -> np.ndarray:
        """The scores whose largest gives a row's label."""
        return probs

    def _votes(self, L: np.ndarray) -> Votes:
        return Votes.from_array(L if self._needs_votes else np.full((len(L), 1), ABSTAIN), range(self.cardinality))


class RandomVoter(_Labeler):
    """A baseline: probabilities drawn from NumPy's global generator, whatever the votes."""

    _needs_votes = False

    def _proba(self, votes: Votes) -> np.ndarray:
        draws = np.random.random((len(votes), self.cardinality))
        return draws / draws.sum(axis=1, keepdims=True)


class MajorityClassVoter(_Labeler):
    """A baseline: the commonest classes share the probability, whatever the votes."""

    _needs_votes = False

    def fit(self, balance: np.ndarray, *args: Any, **kwargs: Any) -> None:
        """Take each class's share of the rows."""
        if np.shape(balance) != (self.cardinality,) or not np.isfinite(balance).all():
            raise WeaklabelError(f"balance needs a share for each of the {self.cardinality} classes; got {balance!r}.")
        self.balance = np.asarray(balance, float)

    def _proba(self, votes: Votes) -> np.ndarray:
        if not hasattr(self, "balance"):
            raise WeaklabelError("This MajorityClassVoter is not fitted yet. Call fit first.")
        commonest = self.balance == self.balance.max()
        return np.tile(commonest / commonest.sum(), (len(votes), 1))


class MajorityLabelVoter(_Labeler):
    """The classes with the most votes share the probability. It needs no fitting."""

    def _proba(self, votes: Votes) -> np.ndarray:
        return majority_proba(votes)


class LabelModel(_Labeler):
    """``weaklabel.LabelModel``, which has no optimiser: the options for one are accepted and have no effect."""

    def fit(
        self,
        L_train: np.ndarray,
        Y_dev: np.ndarray | None = None,
        class_balance: Sequence[float] | None = None,
        progress_bar: bool = True,
        **kwargs: Any,
    ) -> None:
        """Learn from votes. ``Y_dev`` gives the class balance, unless ``class_balance`` does."""
        _check_names(kwargs, _IGNORED_OPTIONS, "an option")
        votes = self._votes(L_train)
        balance: Sequence[float] | np.ndarray | None = class_balance
        if balance is None and Y_dev is not None:
            gold = encode_gold(np.ravel(Y_dev), votes.classes, np.size(Y_dev), "Y_dev")
            # A class that a small sample lacks is rare, not impossible.
            balance = np.maximum(np.bincount(gold[gold != ABSTAIN], minlength=self.cardinality), 0.5)
        self._model = default.LabelModel(votes.classes, class_balance=balance).fit(votes)
        self._conditional = conditional_table(votes, self._model.predict_proba(votes))

    def get_weights(self) -> np.ndarray:
        """Each function's estimated accuracy; NaN for one that shares no row with another."""
        return self._fitted().accuracy_.copy()

    def get_conditional_probs(self) -> np.ndarray:
        """Entry ``[j, v + 1, y]`` is the estimated probability that function ``j`` gives ``v`` on class ``y``."""
        self._fitted()
        return self._conditional.copy()

    def _proba(self, votes: Votes) -> np.ndarray:
        return self._fitted().predict_proba(votes)

    def _for_decisions(self, probs: np.ndarray) -> np.ndarray:
        shift = decision_rule(self._fitted()).shift
        return probs if shift is None else probs * np.exp(shift)

    def _fitted(self) -> default.LabelModel:
        if not hasattr(self, "_model"):
            raise WeaklabelError("This LabelModel is not fitted yet. Call fit first.")
        return self._model
