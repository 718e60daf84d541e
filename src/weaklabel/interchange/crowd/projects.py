"""Pool the answers of Label Studio projects. Each numbers its tasks, and each server its users, in its own way."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd

from weaklabel.errors import WeaklabelError
from weaklabel.interchange.crowd.answers import Answers
from weaklabel.interchange.crowd.label_studio import AnnotatedItem, Response, read_tasks
from weaklabel.interchange.crowd.triples import file_names
from weaklabel.tables.columns import matching
from weaklabel.tables.files import InputFiles, no_rows
from weaklabel.tables.values import as_json, typed_table
from weaklabel.tasks.base import Task
from weaklabel.votes.classes import match_key


def read_projects(
    files: InputFiles, question: str | None, task: Task, gold: str | None, abstain: Sequence[str]
) -> Answers:
    """Tasks that nobody has answered are items too. Answers that are marked as ground truth give a column of gold."""
    tasks = read_tasks(files.files, task, files.encoding, question)
    if not tasks:
        raise no_rows(files.files)
    names, are_separate = file_names(files.files), _are_separate_servers(tasks)
    copies = defaultdict[int, list[AnnotatedItem]](list)
    lines = []
    for row, item in zip(_rows(tasks, are_separate), tasks, strict=True):
        copies[row].append(item)
        server = names[item.file] if are_separate else None
        lines += [(row, _source(response, server), response.label) for response in item.annotations]
    fields = list(dict.fromkeys(name for item in tasks for name in item.data))
    data = [{name: value for item in reversed(same) for name, value in item.data.items()} for same in copies.values()]
    id_column = _unused("id", fields)
    columns = {id_column: _ids([same[0] for same in copies.values()], names)}
    columns |= {name: [row.get(name) for row in data] for name in fields}
    truths = [_ground_truth(same) for same in copies.values()]
    gold_column = _unused("ground_truth", fields) if any(truth is not None for truth in truths) else None
    if gold_column:
        columns[gold_column] = truths
    frame = pd.DataFrame(lines, columns=["row", "source", "label"], dtype=object).astype({"row": int})
    return Answers(typed_table(columns), id_column, frame, gold_column)


def _unused(name: str, fields: list[str]) -> str:
    while matching(name, fields):
        name = f"task_{name}"
    return name


def _ids(items: list[AnnotatedItem], file_names: list[str]) -> list[Any]:
    """Where two items have one id, each id gets the name of its file before it."""
    ids = [number if item.id is None else item.id for number, item in enumerate(items, 1)]
    if len(set(map(match_key, ids))) == len(ids):
        return ids
    return [f"{file_names[item.file]}:{number}" for item, number in zip(items, ids, strict=True)]


def _rows(tasks: list[AnnotatedItem], are_separate: bool) -> list[int]:
    """Each task's item. Tasks of different projects are one item if they show the same, and within a project never."""
    fields = _identifying_fields(tasks)
    row_of_content: dict[tuple[str, int], int] = {}
    content_of_task: dict[tuple[object, str], str] = {}
    row_of_task: dict[tuple[object, str], int] = {}
    copies, rows = defaultdict[tuple[object, str], set[object]](set), []
    for number, item in enumerate(tasks):
        content = as_json([item.data.get(name) for name in fields])
        server = item.file if are_separate or item.id is None else None
        project = item.file if item.project is None else (server, item.project)
        task_id = server, match_key(item.id) or f"#{number}"
        if content_of_task.setdefault(task_id, content) != content:
            raise WeaklabelError(f"Two tasks have the id {item.id} but different data. Give each project its own file.")
        copies[project, content].add(task_id)
        if task_id not in row_of_task:  # a later export of the same project lists it again
            nth_copy = content, len(copies[project, content])
            row_of_task[task_id] = row_of_content.setdefault(nth_copy, len(row_of_content))
        rows.append(row_of_task[task_id])
    return rows


def _identifying_fields(tasks: list[AnnotatedItem]) -> list[str]:
    """The fields that all tasks have. Beside a text, only other prose counts, and not a project's own bookkeeping."""
    shared = [name for name in tasks[0].data if all(name in item.data for item in tasks)]
    if not matching("text", shared):
        return shared or sorted({name for item in tasks for name in item.data})
    return [
        name
        for name in shared
        if matching("text", [name]) or any(len(str(item.data[name]).split()) > 2 for item in tasks)
    ]


def _are_separate_servers(tasks: list[AnnotatedItem]) -> bool:
    """Whether the files come from several installations, on each of which user 1 is somebody else."""
    fields = _identifying_fields(tasks)
    files_of_stamp, files_of_answer = defaultdict[object, set[int]](set), defaultdict[object, set[int]](set)
    shown_by_id, users = defaultdict[str, dict[int, str]](dict), set()
    for item in tasks:
        if item.id is not None:
            shown_by_id[match_key(item.id)][item.file] = as_json([item.data.get(name) for name in fields])
        for response in item.annotations:
            users.add(response.user)
            files_of_answer[item.id, response.user].add(item.file)
            if response.stamp:
                files_of_stamp[item.id, response.stamp].add(item.file)
    if any(len(set(shown.values())) > 1 for shown in shown_by_id.values()):
        return True
    if len({item.file for item in tasks}) == 1 or any(len(files) > 1 for files in files_of_stamp.values()):
        return False  # one project, perhaps exported twice
    return len(users) == 1 or any(len(files) > 1 for files in files_of_answer.values())


def _source(response: Response, server: str | None) -> str:
    if isinstance(response.user, str):
        return response.user
    name = "annotator" if response.user is None else f"annotator_{response.user}"
    return name if server is None else f"{server}:{name}"


def _ground_truth(copies: list[AnnotatedItem]) -> Any:
    """The cell of gold, if the answers that are marked as ground truth agree."""
    responses = (response for item in copies for response in item.annotations)
    marked = [response.label for response in responses if response.ground_truth and response.label is not None]
    if not marked or any(label != marked[0] for label in marked):
        return None
    return as_json(marked[0]) if isinstance(marked[0], list) else marked[0]
