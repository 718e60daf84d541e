"""Label Studio's JSON tasks, as https://labelstud.io/guide/task_format describes it.

It is a list of tasks. Each has its ``data`` and its ``annotations``, and an annotation's ``result`` lists the answers
to the project's questions, which are named by ``from_name``. A span's offsets count code points, as Python's do: the
editor converts them from JavaScript's, in ``utils/selection-tools.js``.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.sax.saxutils import quoteattr

from weaklabel.errors import WeaklabelError, listing, suggestion
from weaklabel.tables.files import read_records
from weaklabel.votes.classes import ClassCoder, Classes

ROW_TEXT = "row_text"


class Annotation(NamedTuple):
    annotator: str
    label: Any  # None if the task was skipped or the question left open; a list if several classes were chosen
    ground_truth: bool


class AnnotatedTask(NamedTuple):
    id: Any
    data: dict[str, Any]
    annotations: list[Annotation]


def read_tasks(
    paths: Sequence[Path],
    encoding: str = "utf-8",
    classes: Classes | None = None,
    question: str | None = None,
    kind: str = "classification",
) -> list[AnnotatedTask]:
    """The tasks of some exports, with the answers to one question. Predictions and drafts are nobody's answers.

    Of several questions, the one named is read, or else the only one that is answered with ``classes``.
    For the ``kind`` "multilabel" or "tagging" a label is a list of choices or spans, and is empty if there are none.
    """
    tasks = [task for path in paths for task in _read_file(path, encoding, kind)]
    question = _chosen_question(tasks, classes, question)
    if question is None and kind != "classification" and any(task.annotations for task in tasks):
        what = "a span with a label" if kind == "tagging" else "a choice for its whole task"
        raise WeaklabelError(f"No annotation in {listing(map(str, paths))} holds {what}, as {kind} needs.")

    def answered(given: Annotation) -> Annotation:
        silence = None if kind == "classification" else list[Any]()
        return given._replace(label=None if given.label is None else given.label.get(question, silence))

    return [task._replace(annotations=list(map(answered, task.annotations))) for task in tasks]


def _read_file(path: Path, encoding: str, kind: str) -> list[AnnotatedTask]:
    """Each annotation's label is still a dict, by question."""
    tasks = list(read_records(path, encoding))
    try:
        return [_task(task, kind) for task in tasks]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise WeaklabelError(
            f"{path} is not Label Studio's JSON export: a list of tasks, each with data and annotations. "
            "Export as JSON, not as JSON-MIN or CSV."
        ) from error


def _task(task: dict[str, Any], kind: str) -> AnnotatedTask:
    read = _spans if kind == "tagging" else partial(_answers, as_lists=kind == "multilabel")
    annotations = [
        Annotation(
            _annotator(annotation.get("completed_by")),
            None if annotation.get("was_cancelled") else dict(read(annotation.get("result") or ())),
            bool(annotation.get("ground_truth")),
        )
        for annotation in task.get("annotations") or ()
    ]
    return AnnotatedTask(task.get("id"), dict(task["data"]), annotations)


def _annotator(user: Any) -> str:
    """A user is a number, or in a snapshot an object."""
    name = (user.get("email") or user.get("id")) if isinstance(user, dict) else user
    return name if isinstance(name, str) else "annotator" if name is None else f"annotator_{name}"


def _spans(results: Sequence[dict[str, Any]]) -> Iterator[tuple[str, Any]]:
    found = defaultdict[str, list[Any]](list)
    for result in results:
        if "start" in (value := result.get("value") or {}) and value.get("labels"):
            found[str(result.get("from_name"))].append(value)
    return iter(found.items())


def _answers(results: Sequence[dict[str, Any]], as_lists: bool) -> Iterator[tuple[str, Any]]:
    for result in results:
        value = result.get("value") or {}  # a relation has none
        if "start" in value or "x" in value:  # about a span or a region, not about the task
            continue
        if "rating" in value and not as_lists:
            yield str(result.get("from_name")), value["rating"]
        elif chosen := value.get("choices") or value.get("taxonomy"):
            # A nested choice is its path from the top.
            labels = [choice[-1] if isinstance(choice, list) else choice for choice in chosen]
            yield str(result.get("from_name")), labels[0] if len(labels) == 1 and not as_lists else labels


def _first(answer: Any) -> Any:
    """The first label of some choices or spans."""
    first = answer[0] if isinstance(answer, list) else answer
    return first["labels"][0] if isinstance(first, dict) else first


def _chosen_question(tasks: Sequence[AnnotatedTask], classes: Classes | None, named: str | None) -> str | None:
    answers = [answer for task in tasks for given in task.annotations for answer in (given.label or {}).items()]
    questions = list(dict.fromkeys(question for question, _ in answers))
    if named is not None and questions and named not in questions:
        raise WeaklabelError(f"The export has no answers to a question {named!r}. {suggestion(named, questions)}")
    if named is not None or len(questions) < 2:
        return named or next(iter(questions), None)
    if classes is not None:
        coder = ClassCoder(classes, positions=False)
        fitting = {question for question, label in answers if coder.code(_first(label)) not in (None, -1)}
        if len(fitting) == 1:
            return fitting.pop()
    raise WeaklabelError(
        f"The export answers several questions: {listing(questions)}. Name one: --from label-studio:{questions[0]}"
    )


def shown_field(columns: Sequence[str]) -> str:
    """A labelling configuration cannot name every column, so another field may have to hold them."""
    return "text" if list(columns) == ["text"] else ROW_TEXT


def predicted(data: dict[str, Any], results: list[dict[str, Any]], score: float | None) -> dict[str, Any]:
    """A task to import, for the project that ``configuration`` describes."""
    results = [{"from_name": "label", "to_name": "text", **result} for result in results]
    scored = {} if score is None else {"score": round(score, 4)}
    return {"data": data, "predictions": [{"model_version": "weaklabel", **scored, "result": results}]}


def configuration(field: str, classes: Classes, kind: str = "classification") -> str:
    """What the user must do, and the labelling configuration for tasks that show this field."""
    item = "Label" if kind == "tagging" else "Choice"
    choice = {"classification": ' choice="single"', "multilabel": ' choice="multiple"'}.get(kind, "")
    values = (
        "".join(char if char.isprintable() else f"&#{ord(char)};" for char in quoteattr(str(name))) for name in classes
    )
    return "\n".join(
        [
            "In Label Studio, import the tasks into a project with this labelling configuration. Then export it as "
            "JSON, and pass that file to --gold-file.\n",
            "<View>",
            f'  <Text name="text" value="${field}"/>',
            f'  <{item}s name="label" toName="text"{choice}>',
            *(f"    <{item} value={value}/>" for value in values),
            f"  </{item}s>",
            "</View>",
        ]
    )
