"""Classifiers of format 1."""

from collections.abc import Callable

from weaklabel.storage.fields import Record


def _classifier(old: Record) -> Record:
    """It kept no held-out predictions, and its label model's accuracies were the only ones."""
    fields = {"blend" if name == "_end_model" else name: value for name, value in old.fields.items()}
    absent = dict.fromkeys(["accuracy", "out_of_fold_proba_", "held_out_labels_"] if "_labeller" in fields else [])
    return Record(old.tag, fields | absent)


def _labeller(old: Record) -> Record:
    """Its features added a ``view`` to the votes' log scores, as gold's correction does now."""
    return Record(old.tag, old.fields | {"witness": None, "independence": 0.0, "floor": 0.0, "label_model": None})


MIGRATIONS: dict[str, Callable[[Record], Record]] = {"socratic_classifier": _classifier, "labeller": _labeller}
