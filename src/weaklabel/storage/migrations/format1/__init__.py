"""From format 1, which kept each object's attributes and worked its answers out from them on loading, to format 2.

Release 0.1's formulas and constants live on only in this folder. Each area has ``MIGRATIONS``: by tag, a function from
a record of format 1 to one of format 2, whose tag may differ. It sees the records inside its own already migrated. A
record whose class is gone is left for the one that holds it.
"""

from weaklabel.storage.fields import Record
from weaklabel.storage.migrations.format1 import classifiers, features, label_models
from weaklabel.storage.migrations.old_names import with_field_names

_MIGRATIONS = label_models.MIGRATIONS | features.MIGRATIONS | classifiers.MIGRATIONS


def migrate(record: Record) -> Record:
    if record.tag in _MIGRATIONS:
        record = _MIGRATIONS[record.tag](record)
    return with_field_names(record)
