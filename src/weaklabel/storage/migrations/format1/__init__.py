"""Open files of format 1, which kept each object's attributes and worked its answers out from them on loading.

Release 0.1's formulas and constants live on only in this folder. Each area has ``MIGRATIONS``: by tag, a function from
a record of format 1 to one of the present format, whose tag may differ. It sees the old attribute names, and records
inside it that have been migrated already. A record whose class is gone is left for the one that holds it. Afterwards,
an attribute ``_name`` is the field ``name`` where the class has such a field, so most tags need no function.
"""

from typing import Any

from weaklabel.storage.fields import FIELDS, Record, built, fill, is_known, within
from weaklabel.storage.migrations.format1 import classifiers, features, label_models
from weaklabel.storage.migrations.format1.pickles import unpickled

_MIGRATIONS = label_models.MIGRATIONS | features.MIGRATIONS | classifiers.MIGRATIONS
# Looking for these classes would load every module.
_GONE = {"anchor", "fit_plan", "fit_solution", "model_memory", "vote_weights", "weight_correction"}


def migrated(value: Any) -> Any:
    if not isinstance(value, Record):
        return within(value, migrated)
    record = Record(value.tag, migrated(value.fields))
    if record.tag in _MIGRATIONS:
        record = _MIGRATIONS[record.tag](record)
    if record.tag in _GONE or not is_known(record.tag):
        return record
    field = {f"_{name}": name for name in FIELDS[record.tag]}
    return Record(record.tag, {field.get(name, name): item for name, item in record.fields.items()})


def unpickle(data: bytes) -> Any:
    """Other people's objects may hold ours, so those are changed in place."""
    value, ours = unpickled(data)
    for instance, old in ours:
        new = migrated(old)
        if new.tag == old.tag:
            vars(instance).clear()
            fill(instance, built(new.fields))
    return value
