"""Models of all three tasks from before the user could state a source's accuracy, and before thresholds."""

import numpy as np

from weaklabel.storage.fields import Record


def _label_model(old: Record) -> Record:
    """Its weights already hold any shift for a rare class, so it picks the most probable class, as it did."""
    new = old.with_fields(accuracy=None, ordered=None)
    if "fit" not in old:
        return new
    balance = old["fit"]["balance"]
    by_class = None if balance is None else dict(zip(old["classes_"].tolist(), balance.tolist(), strict=True))
    stated = Record("knowledge", {"accuracy": {}, "class_balance": by_class, "ordered": False})
    return new.with_fields(stated=stated, knowledge=stated, gold_rows_=old.fields.get("gold_rows_", 0))


def _multilabel_model(old: Record) -> Record:
    """Its probabilities pass one half where a label is given."""
    new = old.with_fields(accuracy=None, class_balance=None)
    return new.with_fields(thresholds_=np.full(len(old["classes_"]), 0.5)) if "classes_" in old else new


def _multilabel_classifier(old: Record) -> Record:
    new = _multilabel_model(old)
    return new.with_fields(silent_shifts=np.zeros(2)) if "classes_" in old else new


def _tagging_model(old: Record) -> Record:
    return old.with_fields(accuracy=None)


MIGRATIONS = {
    "label_model": _label_model,
    "incremental_label_model": _label_model,
    "multilabel_model": _multilabel_model,
    "multilabel_classifier": _multilabel_classifier,
    "tagging_label_model": _tagging_model,
    "tagger": _tagging_model,
}
