"""Classifiers of format 1."""

from collections.abc import Callable

from weaklabel.storage.fields import Record


def _classifier(old: Record) -> Record:
    """It kept no held-out predictions, and its label model's accuracies were the only ones."""
    if "_labeller" not in old:
        return old
    return old.with_fields(accuracy=None, out_of_fold_proba_=None, held_out_labels_=None)


def _labeller(old: Record) -> Record:
    """Its features added a ``view`` to the votes' log scores, as gold's correction does now."""
    return old.with_fields(witness=None, independence=0.0, floor=0.0, label_model=None)


MIGRATIONS: dict[str, Callable[[Record], Record]] = {"socratic_classifier": _classifier, "labeller": _labeller}
