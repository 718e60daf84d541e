"""Label models from before the user could state a source's accuracy or an order of the classes."""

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


MIGRATIONS = {"label_model": _label_model, "incremental_label_model": _label_model}
