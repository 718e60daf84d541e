"""The page's requests. Each route reads one, calls one thing, and answers in JSON."""

from typing import Any, TypeVar

from flask import Blueprint, Response, current_app, request, send_file
from pydantic import BaseModel, NonNegativeInt, PositiveInt
from werkzeug.exceptions import NotFound

from weaklabel.errors import WeaklabelError
from weaklabel.storage.shared_files import stamp
from weaklabel.workbench import browsing, editing, label_queue, overview
from weaklabel.workbench.asking import PromptAsker
from weaklabel.workbench.exporting import Exporter
from weaklabel.workbench.rules.text import BlockKey
from weaklabel.workbench.session import Session

Body = TypeVar("Body", bound=BaseModel)
Json = dict[str, Any]
Labels = list[tuple[str, NonNegativeInt, NonNegativeInt]] | None

api = Blueprint("api", __name__)


def _session() -> Session:
    return current_app.extensions["workbench"].session


def _asker() -> PromptAsker:
    return current_app.extensions["workbench"].asker


def _exporter() -> Exporter:
    return current_app.extensions["workbench"].exporter


def _body(kind: type[Body]) -> Body:
    return kind.model_validate_json(request.data)


def _edit(key: str) -> Json:
    return {"undo": key, "description": _session().rules.edits[key].description}


@api.after_request
def _follow_edits(response: Response) -> Response:
    if request.method in ("PUT", "DELETE"):
        _gold_problem()
    return response


def _gold_problem() -> str:
    """Catch up with the files, and say if the gold cannot be read."""
    try:
        _session().follow()
    except WeaklabelError as error:
        return str(error)
    return ""


@api.get("/state")
def state() -> Json:
    """Polled. The page asks for the rest when ``revision`` changes."""
    session, gold_problem = _session(), _gold_problem()
    jobs = {
        "labelling": session.labelling,
        "training": session.training,
        "asking": _asker().asking,
        "exporting": _exporter().exporting,
    }
    stages = {name: job.stage for name, job in jobs.items() if job.is_busy}
    view, rules, data = session.view, session.rules, session.data
    data_problem = "The data has changed on disk. Start the workbench again to see it." if data.has_changed else ""
    return {
        "data": ", ".join(place.name for place in session.settings.data),
        "rules": rules.path.name,
        "rows": len(data),
        "columns": data.columns,
        "main": data.main,
        "blank": view is None and not rules.is_python and rules.read().is_blank,
        "python": rules.is_python,
        "embed": bool(session.settings.embed),
        "revision": view and repr((view.revision, *map(stamp, [rules.path, *session.gold_keeper.store.paths]))),
        "stages": stages,
        "edits": overview.edits(session),
        "old_export": not gold_problem and bool(_exporter().changed_since()),
        "problems": {name: job.problem for name, job in jobs.items()} | {"gold": gold_problem, "data": data_problem},
    }


@api.get("/overview")
def get_overview() -> Json:
    return overview.overview(_session())


@api.post("/retry")
def retry() -> Json:
    _session().labelling.ask()
    _session().training.ask()
    return {}


# Rows and their gold


@api.post("/rows")
def rows() -> Json:
    return browsing.page(_session(), _body(browsing.RowQuery))


@api.get("/rows/<int:row>")
def row_in_full(row: int) -> Json:
    return browsing.row_in_full(_session(), row)


@api.post("/queue")
def queue() -> list[Json]:
    return label_queue.next_rows(_session(), _body(label_queue.QueueRequest))


@api.post("/gold")
def given_labels() -> Json:
    return browsing.given_labels(_session(), _body(browsing.GoldQuery))


class _GoldChange(BaseModel):
    labels: Labels
    before: Labels
    drawn: bool = False


@api.put("/gold/<int:row>")
def put_gold(row: int) -> Json:
    session, given = _session(), _body(_GoldChange)
    task, row = session.current().voting.task, session.data.checked_row(row)
    labels, before = (None if each is None else sorted(set(each)) for each in (given.labels, given.before))
    drawn = label_queue.drawn_role(session.data, row) if given.drawn else None
    return {"scoring": session.gold_keeper.write(task, row, labels, before, drawn).for_scoring}


class _Renames(BaseModel):
    renames: dict[str, str]


@api.put("/gold")
def carry_over() -> Json:
    editing.carry_over(_session(), _body(_Renames).renames)
    return {}


# The rules file


@api.get("/source")
def source() -> Json:
    return editing.block_text(_session(), BlockKey(request.args["name"], request.args.get("subset") == "true"))


@api.post("/source")
def source_in_both_forms() -> Json:
    return editing.in_both_forms(_body(editing.Draft).toml)


@api.put("/source")
def put_source() -> Json:
    return _edit(editing.save(_session(), _body(editing.Draft)))


@api.delete("/source")
def delete_source() -> Json:
    draft = _body(editing.Draft)
    return _edit(_session().rules.save_block(BlockKey(draft.name or "", draft.subset), draft.before, ""))


@api.get("/file")
def file() -> Json:
    version = _session().rules.read()
    return {"text": version.text, "version": version.id}


class _WholeFile(BaseModel):
    text: str
    version: str


@api.put("/file")
def put_file() -> Json:
    rules, given = _session().rules, _body(_WholeFile)
    return _edit(rules.save_file(given.text, given.version, f"Saved {rules.path.name}"))


@api.get("/start")
def starting_choices() -> list[Json]:
    return overview.starting_choices(_session())


class _NewFile(BaseModel):
    task: str
    classes: str
    column: str | None = None


@api.put("/start")
def start() -> Json:
    given = _body(_NewFile)
    editing.create(_session(), given.task, given.classes, given.column)
    return {}


class _ClassChange(BaseModel):
    before: list[str]
    after: list[str]
    descriptions: dict[str, str] = {}  # those that have changed, by the new names


@api.put("/classes")
def put_classes() -> Json:
    given = _body(_ClassChange)
    return _edit(editing.change_classes(_session(), given.before, given.after, given.descriptions))


@api.put("/suggestions/<int:number>/<int:position>")
def accept(number: int, position: int) -> Json:
    return _edit(editing.accept(_session(), browsing.suggestion_of(_session().current(), (number, position))))


@api.delete("/edits/<key>")
def undo(key: str) -> Json:
    _session().rules.undo(key)
    return {}


# Prompts and exports


class _CallOrder(BaseModel):
    name: str
    calls: PositiveInt
    unasked: int


@api.post("/ask")
def ask() -> Json:
    given = _body(_CallOrder)
    _asker().start(given.name, given.calls, given.unasked)
    return {}


@api.delete("/ask")
def stop_asking() -> Json:
    _asker().stop()
    return {}


@api.get("/export")
def export() -> Json:
    return _exporter().described()


@api.post("/export")
def start_export() -> Json:
    _exporter().exporting.ask()
    return {}


@api.get("/export/<name>")
def download(name: str) -> Response:
    files = {path.name: path for path in _exporter().files.values() if path.is_file()}
    if name not in files:
        raise NotFound
    return send_file(files[name].absolute(), as_attachment=True)
