"""The kinds of labels that a row can get. Nothing outside this folder depends on which one is at work.

Each task is a folder whose ``task.py`` holds a subclass of ``base.Task``. It is imported only when a run needs it.
"""

import re
from importlib import import_module
from typing import TYPE_CHECKING

from weaklabel.errors import WeaklabelError, suggestion

if TYPE_CHECKING:
    from weaklabel.tasks.base import Task

TASKS = {"classification": "Classification", "multilabel": "MultiLabel", "tagging": "Tagging"}  # folder: class
DEFAULT_TASK = "classification"


def task_spelled(value: object) -> str | None:
    """The name of the task that a value spells, as "Multi-label" does, if any."""
    name = re.sub(r"[\s_-]", "", value.lower()) if isinstance(value, str) else None
    return name if name in TASKS else None


def task_named(value: object) -> "type[Task]":
    """The task with this name."""
    name = task_spelled(value)
    if name is None:
        raise WeaklabelError(f"{value!r} is not a task. {suggestion(value, TASKS)}")
    return getattr(import_module(f"{__name__}.{name}.task"), TASKS[name])


def task_of_model(model: object) -> "type[Task] | None":
    """The task that a label model or classifier serves, if any."""
    return next((task for task in map(task_named, TASKS) if isinstance(model, task.model_types)), None)
