"""Open the files that earlier releases stored.

The folder ``formatN`` turns a record of that format into one of the next, so the oldest files pass through them all.
"""

from collections.abc import Callable
from typing import Any

from weaklabel.storage.fields import Record, map_items
from weaklabel.storage.migrations import format1, format2

Step = Callable[[Record], Record]

_STEP_FROM_FORMAT: dict[int, Step] = {1: format1.migrate, 2: format2.migrate}


def steps_from(saved_format: int) -> list[Step]:
    """The steps that lead from a format to the present one."""
    return [step for number, step in _STEP_FROM_FORMAT.items() if number >= saved_format]


def migrated(value: Any, saved_format: int) -> Any:
    """``value``, read from a file of that format, with every record in it brought up to the present format."""
    for step in steps_from(saved_format):
        value = _after_step(value, step, {})
    return value


def _after_step(value: Any, step: Step, done: dict[int, Record]) -> Any:
    """Migrate the innermost records first. ``done`` has each result by the old record's id, so shared ones stay so."""
    if not isinstance(value, Record):
        return map_items(value, lambda item: _after_step(item, step, done))
    if id(value) not in done:
        done[id(value)] = step(Record(value.tag, _after_step(value.fields, step, done)))
    return done[id(value)]
