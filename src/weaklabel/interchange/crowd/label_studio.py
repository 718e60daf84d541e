"""Read Label Studio's JSON export, as https://labelstud.io/guide/task_format describes it.

It is a list of tasks, which are items here. Each has its ``data`` and its ``annotations``, and an annotation's
``result`` lists the answers to the project's questions, which are named by ``from_name``.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from weaklabel.errors import WeaklabelError, listing, suggestion
from weaklabel.interchange.crowd.answers import characters_before
from weaklabel.tables.files import read_records
from weaklabel.tasks.base import Task
from weaklabel.votes.classes import ABSTAIN, ClassCoder, Classes

_PATH_JOINT = "/"


class Response(NamedTuple):
    """What Label Studio calls an annotation: all that one person said about one item."""

    user: str | int | None  # an email address, or a number that is unique only on its own server
    label: Any  # a cell as the task reads it, or None if the item was skipped or the question left open
    ground_truth: bool
    stamp: str | None  # the same in every export that holds this very response


class AnnotatedItem(NamedTuple):
    id: Any
    data: dict[str, Any]
    annotations: list[Response]
    file: int  # its position among the files that were read
    project: Any


def read_tasks(
    paths: Sequence[Path], task: Task, encoding: str = "utf-8", question: str | None = None
) -> list[AnnotatedItem]:
    """The items of some exports, with the answers to one question. Predictions and drafts are nobody's answers.

    Of several questions, the one named is read, or else the only one that is answered with the task's classes.
    """
    items = [item for file, path in enumerate(paths) for item in _read_file(path, file, encoding, task)]
    answers = [response.label for item in items for response in item.annotations if response.label is not None]
    question = _chosen_question(answers, task.classes, question)
    if question is None and answers:
        wanted = "a span with a label" if task.has_spans else "a choice or a rating for its whole task"
        remedy = "Check --task." if task.has_spans else "For spans, add --task tagging."
        raise WeaklabelError(f"No annotation in {listing(map(str, paths))} holds {wanted}. {remedy}")
    paths_chosen = {choice for answer in answers for choice in answer.get(question, ()) if isinstance(choice, tuple)}
    names = _names_of_paths(paths_chosen, task.classes)

    def cell_of(answer: dict[str, list[Any]] | None) -> Any:
        if answer is None:
            return None
        values = [names[value] if isinstance(value, tuple) else value for value in answer.get(str(question), ())]
        return values if not task.exclusive or len(values) > 1 else next(iter(values), None)

    return [
        item._replace(annotations=[response._replace(label=cell_of(response.label)) for response in item.annotations])
        for item in items
    ]


def _read_file(path: Path, file: int, encoding: str, task: Task) -> list[AnnotatedItem]:
    """Each response's label is still a dict, with a list of choices or spans for each question."""
    records = list(read_records(path, encoding))
    try:
        return [_item(record, file, task) for record in records]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise WeaklabelError(
            f"{path} is not Label Studio's JSON export: a list of tasks, each with data and annotations. "
            "Export as JSON, not as JSON-MIN or CSV."
        ) from error


def _item(record: dict[str, Any], file: int, task: Task) -> AnnotatedItem:
    data, responses = dict(record["data"]), []
    for annotation in record.get("annotations") or ():
        answers = defaultdict[str, list[Any]](list)
        for result in annotation.get("result") or ():
            value = result.get("value") or {}  # a relation has none
            for found in _spans(value, data) if task.has_spans else _choices(value, task.exclusive):
                answers[str(result.get("from_name"))].append(found)
        user = annotation.get("completed_by")
        user = (user.get("email") or user.get("id")) if isinstance(user, dict) else user
        stamp = annotation.get("unique_id") or annotation.get("created_at")
        label = None if annotation.get("was_cancelled") else dict(answers)
        responses.append(Response(user, label, bool(annotation.get("ground_truth")), stamp))
    return AnnotatedItem(record.get("id"), data, responses, file, record.get("project"))


def _spans(value: dict[str, Any], data: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Offsets count characters, but older versions counted UTF-16 units. The text that a span quotes tells which."""
    if "start" not in value or not value.get("labels"):
        return
    start, end, quoted = value["start"], value.get("end"), value.get("text")
    texts = [text for text in data.values() if isinstance(text, str)]
    if isinstance(start, int) and isinstance(end, int) and all(text[start:end] != quoted for text in texts):
        for text in texts:
            first, last = characters_before(text, start), characters_before(text, end)
            if text[first:last] == quoted:
                value = value | {"start": first, "end": last}
    yield value


def _choices(value: dict[str, Any], with_ratings: bool) -> Iterator[Any]:
    """A nested choice is its path from the top, as a tuple."""
    if "start" in value or "x" in value:  # about a span or a region, and not the whole item
        return
    if with_ratings and "rating" in value:
        yield value["rating"]
    for choice in value.get("choices") or value.get("taxonomy") or ():
        yield tuple(map(str, choice)) if isinstance(choice, list) else choice


def _names_of_paths(paths: set[tuple[str, ...]], classes: Classes) -> dict[tuple[str, ...], str]:
    """A path is named by its last step, unless another ends alike or the whole path is one of the classes."""
    endings, coder = Counter(path[-1] for path in paths), ClassCoder(classes, positions=False)
    whole = {path: _PATH_JOINT.join(path) for path in paths}
    return {
        path: name if endings[path[-1]] > 1 or coder.code(name) is not None else path[-1]
        for path, name in whole.items()
    }


def _chosen_question(answers: list[dict[str, list[Any]]], classes: Classes, named: str | None) -> str | None:
    questions = list(dict.fromkeys(question for answer in answers for question in answer))
    if named is not None and questions and named not in questions:
        raise WeaklabelError(f"The export has no answers to a question {named!r}. {suggestion(named, questions)}")
    if named is not None or len(questions) < 2:
        return named or next(iter(questions), None)
    coder = ClassCoder(classes, positions=False)
    fitting = {
        question
        for answer in answers
        for question, values in answer.items()
        if coder.code(_label_in(values[0])) not in (None, ABSTAIN)
    }
    if len(fitting) == 1:
        return fitting.pop()
    raise WeaklabelError(
        f"The export answers several questions: {listing(questions)}. Name one: --from label-studio:{questions[0]}"
    )


def _label_in(value: Any) -> Any:
    if isinstance(value, dict):
        return value["labels"][0]
    return value[-1] if isinstance(value, tuple) else value
