"""A rules file that is Python: run it, and find the sources and classes among its variables."""

import runpy
import sys
import traceback
from importlib import invalidate_caches
from pathlib import Path
from typing import Any

from weaklabel.errors import WeaklabelError
from weaklabel.pipeline.source_set import SourceSet
from weaklabel.sources.base import Source, as_failure
from weaklabel.sources.functions import is_labeling_function
from weaklabel.tasks import DEFAULT_TASK, task_named, task_spelled


def load_python_rules(path: Path) -> SourceSet:
    """The file's variable ``sources`` if that is a ``SourceSet``, and otherwise a set of every source that it makes."""
    variables = _run(path)

    def variable(name: str) -> Any:
        return variables.get(name, variables.get(name.upper()))

    sources, classes = variable("sources"), variable("classes")
    if isinstance(sources, SourceSet):
        return sources
    if classes is None:
        raise WeaklabelError(f'{path} does not name its classes. Add a line such as: classes = ["ham", "spam"]')
    if sources is None:
        sources = _sources_among(variables)
        if not sources:
            raise WeaklabelError(f"{path} has no sources. Decorate its functions with @weaklabel.source.")
    # Values that do not fit are left alone: a file may have variables of these names for its own ends.
    task = task_named(task_spelled(variable("task")) or DEFAULT_TASK)
    column = variable("column") if isinstance(variable("column"), str) and "column" in task.options else None
    try:
        return SourceSet(sources, classes, task=task.name, column=column)
    except WeaklabelError as error:
        raise WeaklabelError(f"{path}: {error}") from None


def _sources_among(variables: dict[str, Any]) -> list[Source]:
    """Each once, whether it has a variable of its own or is in a list."""
    items = (item for value in variables.values() for item in (value if isinstance(value, list | tuple) else [value]))
    return list({id(item): item for item in items if isinstance(item, Source) or is_labeling_function(item)}.values())


def _run(path: Path) -> dict[str, Any]:
    """The file's variables. Neither it nor the modules beside it stay importable, so they are pickled by value."""
    folder, before = path.resolve().parent, set(sys.modules)
    sys.path.insert(0, str(folder))
    invalidate_caches()
    try:
        return runpy.run_path(str(path), run_name="weaklabel_rules")
    except (Exception, SystemExit) as raised:
        error = as_failure(raised)
        lines = [frame.lineno for frame in traceback.extract_tb(raised.__traceback__) if frame.filename == str(path)]
        line = f", line {lines[-1]}" if lines else ""
        kind = "" if isinstance(error, WeaklabelError) else f"{type(error).__name__}: "
        raise WeaklabelError(f"{path}{line}: {kind}{error}") from raised
    finally:
        sys.path.remove(str(folder))
        for name in set(sys.modules) - before:
            top, file = name.partition(".")[0], Path(getattr(sys.modules[name], "__file__", None) or "")
            if top not in before and (file == folder / f"{top}.py" or file.is_relative_to(folder / top)):
                del sys.modules[name]
