"""Label Studio's JSON export, as https://labelstud.io/guide/task_format describes it.

It is a list of tasks. Each has its ``data`` and its ``annotations``, and an annotation's ``result`` lists the answers
to the project's questions, which are named by ``from_name``.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from weaklabel.errors import WeaklabelError, listing, suggestion
from weaklabel.io.tables.files import read_records
from weaklabel.votes.classes import ClassCoder, Classes


class Annotation(NamedTuple):
    annotator: str
    label: Any  # None if the task was skipped or the question left open; a list if several classes were chosen
    ground_truth: bool


class AnnotatedTask(NamedTuple):
    id: Any
    data: dict[str, Any]
    annotations: list[Annotation]


def read_tasks(
    paths: Sequence[Path], encoding: str = "utf-8", classes: Classes | None = None, question: str | None = None
) -> list[AnnotatedTask]:
    """The tasks of some exports, with the answers to one question. Predictions and drafts are nobody's answers.

    Of several questions, the one named is read, or else the only one that is answered with ``classes``.
    """
    tasks = [task for path in paths for task in _read_file(path, encoding)]
    question = _chosen_question(tasks, classes, question)
    return [
        task._replace(annotations=[given._replace(label=given.label.get(question)) for given in task.annotations])
        for task in tasks
    ]


def _read_file(path: Path, encoding: str) -> list[AnnotatedTask]:
    """Each annotation's label is still a dict, by question."""
    tasks = list(read_records(path, encoding))
    try:
        return list(map(_task, tasks))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise WeaklabelError(
            f"{path} is not Label Studio's JSON export: a list of tasks, each with data and annotations. "
            "Export as JSON, not as JSON-MIN or CSV."
        ) from error


def _task(task: dict[str, Any]) -> AnnotatedTask:
    annotations = [
        Annotation(
            _annotator(annotation.get("completed_by")),
            {} if annotation.get("was_cancelled") else dict(_answers(annotation.get("result") or ())),
            bool(annotation.get("ground_truth")),
        )
        for annotation in task.get("annotations") or ()
    ]
    return AnnotatedTask(task.get("id"), dict(task["data"]), annotations)


def _annotator(user: Any) -> str:
    """A user is a number, or in a snapshot an object."""
    name = (user.get("email") or user.get("id")) if isinstance(user, dict) else user
    return name if isinstance(name, str) else "annotator" if name is None else f"annotator_{name}"


def _answers(results: Sequence[dict[str, Any]]) -> Iterator[tuple[str, Any]]:
    for result in results:
        value = result.get("value") or {}  # a relation has none
        if "start" in value or "x" in value:  # about a span or a region, not about the task
            continue
        if "rating" in value:
            yield str(result.get("from_name")), value["rating"]
        elif chosen := value.get("choices") or value.get("taxonomy"):
            # A nested choice is its path from the top.
            labels = [choice[-1] if isinstance(choice, list) else choice for choice in chosen]
            yield str(result.get("from_name")), labels[0] if len(labels) == 1 else labels


def _chosen_question(tasks: Sequence[AnnotatedTask], classes: Classes | None, named: str | None) -> str | None:
    answers = [answer for task in tasks for given in task.annotations for answer in given.label.items()]
    questions = list(dict.fromkeys(question for question, _ in answers))
    if named is not None and questions and named not in questions:
        raise WeaklabelError(f"The export has no answers to a question {named!r}. {suggestion(named, questions)}")
    if named is not None or len(questions) < 2:
        return named or next(iter(questions), None)
    if classes is not None:
        coder = ClassCoder(classes, positions=False)
        fitting = {question for question, label in answers if coder.code(label) not in (None, -1)}
        if len(fitting) == 1:
            return fitting.pop()
    raise WeaklabelError(
        f"The export answers several questions: {listing(questions)}. Name one: --from label-studio:{questions[0]}"
    )
