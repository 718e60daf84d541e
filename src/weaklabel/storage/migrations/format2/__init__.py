"""From format 2, which release 0.2 wrote, to format 3.

Each module of this folder has ``MIGRATIONS``: by tag, a function from a record of format 2 to a new record of format
3, whose tag may differ. The modules are applied in the order of their names, and most tags need no function.

A function sees the records inside its own already migrated. One whose class is gone is left for the record that holds
it. An unfitted estimator lacks its fitted fields, and a field may hold a user's own object in place of a record.
"""

import pkgutil
from functools import cache
from importlib import import_module
from types import ModuleType

from weaklabel.storage.fields import Record


@cache
def migration_modules() -> list[ModuleType]:
    """Imported on first use, since they may define scorers for old models, which draw on the rest of the package."""
    names = sorted(module.name for module in pkgutil.iter_modules(__path__))
    return [import_module(f"{__name__}.{name}") for name in names]


def migrate(record: Record) -> Record:
    for module in migration_modules():
        if record.tag in module.MIGRATIONS:
            record = module.MIGRATIONS[record.tag](record)
    return record
