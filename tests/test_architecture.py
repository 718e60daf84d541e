"""Only tasks/ knows which tasks there are, and a class's name says which class it is."""

import ast
from collections import defaultdict
from functools import cache
from pathlib import Path

import weaklabel
from weaklabel.tasks import TASKS, task_named

PACKAGE = Path(weaklabel.__file__).parent
# Snorkel's names are Snorkel's, and old files hold the tasks under the names that they had.
EXEMPT = ("compat", "storage/migrations")


@cache
def tree_of(path):
    return ast.parse(path.read_text("utf-8"))


def modules(*left_out):
    for path in sorted(PACKAGE.rglob("*.py")):
        name = path.relative_to(PACKAGE).as_posix()
        if not name.startswith((*EXEMPT, *left_out)):
            yield name, tree_of(path)


def test_nothing_outside_tasks_branches_on_a_task():
    types = {*TASKS.values(), "LongTask", "LongVotes"}
    types |= {kind.__name__ for task in map(task_named, TASKS) if not task.exclusive for kind in task.model_types}
    found = []
    for name, tree in modules("tasks/", "votes/long.py"):
        for node in ast.walk(tree):
            names_task = isinstance(node, ast.Constant) and node.value in TASKS
            is_type_test = isinstance(node, ast.Call) and ast.unparse(node.func) in ("isinstance", "issubclass")
            tested = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)} if is_type_test else set()
            if names_task or tested & types:
                found.append(f"{name}:{node.lineno}")
    assert found == []


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for name, tree in modules():
        for node in tree.body:
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(name)
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}
