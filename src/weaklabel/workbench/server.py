"""The web application: each route reads a request, calls one thing, and answers in JSON."""

import logging
import socket
import warnings
import webbrowser
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from threading import Thread
from typing import Any, Literal

import waitress
from flask import Blueprint, Flask, current_app, render_template, request, send_file
from pydantic import BaseModel, NonNegativeInt, PositiveInt, ValidationError
from werkzeug.exceptions import HTTPException, NotFound

from weaklabel import limits
from weaklabel.errors import WeaklabelError, WeaklabelWarning
from weaklabel.workbench import browsing, editing, figures
from weaklabel.workbench.asking import Asker
from weaklabel.workbench.background import described
from weaklabel.workbench.bench import Bench
from weaklabel.workbench.data import Settings
from weaklabel.workbench.disk import Conflict, stamp
from weaklabel.workbench.exporting import Exporter
from weaklabel.workbench.guards import Gate
from weaklabel.workbench.rules_text import new_file, split_list

_LOOPBACK = "127.0.0.1"
_THREADS = 8
Marks = list[tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt]] | None
api = Blueprint("api", __name__)


class Workbench:
    """A bench, the jobs that the user starts on it, and the application that serves them."""

    def __init__(self, bench: Bench, host: str) -> None:
        self.bench, self.asker, self.exporter, self.gate = bench, Asker(bench), Exporter(bench), Gate(host)
        token = self.gate.token
        app = self.app = Flask(__name__, static_url_path=f"/{token}/static", template_folder="static")
        app.config["MAX_CONTENT_LENGTH"], app.extensions["workbench"] = 2 * limits.MAX_RULES_BYTES, self
        self.gate.guard(app)
        app.register_error_handler(Exception, _refusal)
        app.register_blueprint(api, url_prefix=f"/{token}/api")
        app.add_url_rule("/", "page", lambda: render_template("page.html", token=token))

    def close(self) -> None:
        self.asker.stop()
        self.asker.asking.close()
        self.exporter.close()
        self.bench.close()


def serve(settings: Settings, port: int, open_browser: bool, tell: Callable[[str], None]) -> None:
    """Until interrupted. ``tell`` is given the address."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", category=WeaklabelWarning, module=f"{__package__}.tasks")  # the page shows them
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise WeaklabelError(f"Cannot listen on port {port}: {error.strerror}. Choose another --port.") from None
    with listener, closing(Workbench(Bench(settings), f"{_LOOPBACK}:{listener.getsockname()[1]}")) as workbench:
        server = waitress.create_server(workbench.app, sockets=[listener], threads=_THREADS)
        tell(workbench.gate.address)
        if open_browser:
            Thread(target=webbrowser.open, args=[workbench.gate.address_for_once()], daemon=True).start()
        server.run()


def _refusal(error: Exception) -> tuple[dict[str, str], int]:
    if isinstance(error, HTTPException):
        return {"error": error.description or error.name}, error.code or 500
    if isinstance(error, ValidationError):
        return {"error": f"The request is malformed: {error.errors()[0]['msg']}."}, 400
    status = 409 if isinstance(error, Conflict) else 400 if isinstance(error, WeaklabelError) else 500
    return {"error": described(error)}, status


def _workbench() -> Workbench:
    return current_app.extensions["workbench"]


def _bench() -> Bench:
    return _workbench().bench


@api.after_request
def _follow_edits(response: Any) -> Any:
    if request.method in ("PUT", "DELETE"):
        _gold_problem()
    return response


def _gold_problem() -> str:
    """Catch up with the files, and say if the gold cannot be read."""
    try:
        _bench().follow()
    except WeaklabelError as error:
        return str(error)
    return ""


@api.get("/state")
def state() -> dict[str, Any]:
    """Polled. The page asks for the rest when ``revision`` changes."""
    workbench, bench, problem = _workbench(), _bench(), _gold_problem()
    jobs = {
        "labelling": bench.labelling,
        "training": bench.training,
        "asking": workbench.asker.asking,
        "exporting": workbench.exporter.exporting,
    }
    stages = {name: job.stage for name, job in jobs.items() if job.is_busy}
    view, files = bench.view, (bench.rules.path, bench.gold.training.path, bench.gold.scoring.path)
    changed = "The data has changed on disk. Start the workbench again to see it." * bench.data.has_changed
    return {
        "data": ", ".join(place.name for place in bench.settings.data),
        "rules": bench.rules.path.name,
        "rows": len(bench.data),
        "columns": bench.data.columns,
        "main": bench.data.main,
        "blank": view is None and not bench.rules.is_python and bench.rules.read().is_blank,
        "python": bench.rules.is_python,
        "revision": view and repr((view.revision, *map(stamp, files))),
        "stages": stages,
        "problems": {name: job.problem for name, job in jobs.items()} | {"gold": problem, "data": changed},
    }


@api.get("/overview")
def overview() -> dict[str, Any]:
    return figures.overview(_bench())


@api.post("/rows")
def rows() -> dict[str, Any]:
    return browsing.page(_bench(), browsing.Query.model_validate_json(request.data))


@api.get("/rows/<int:row>")
def row_in_full(row: int) -> dict[str, Any]:
    return browsing.row_in_full(_bench(), row)


@api.post("/queue")
def queue() -> list[dict[str, Any]]:
    return browsing.to_label(_bench(), browsing.Turn.model_validate_json(request.data))


class _Gold(BaseModel):
    marks: Marks
    before: Marks
    drawn: bool = False


@api.put("/gold/<int:row>")
def put_gold(row: int) -> dict[str, Any]:
    bench, given = _bench(), _Gold.model_validate_json(request.data)
    task = bench.current().voting.task
    if any(code >= len(task.classes) for code, _, _ in given.marks or ()):
        raise Conflict("The classes have changed, so that label was not saved.")
    marks, before = (None if each is None else sorted(set(each)) for each in (given.marks, given.before))
    return {"scoring": bench.gold.write(task, browsing.checked_row(bench, row), marks, before, given.drawn)}


@api.get("/source")
def source() -> dict[str, Any]:
    return editing.source_text(_bench(), request.args["name"])


@api.post("/source")
def source_in_both_forms() -> dict[str, Any]:
    return editing.in_both_forms(editing.Draft.model_validate_json(request.data).toml)


@api.put("/source")
def put_source() -> dict[str, str]:
    return editing.save(_bench(), editing.Draft.model_validate_json(request.data))


@api.delete("/source")
def delete_source() -> dict[str, str]:
    draft = editing.Draft.model_validate_json(request.data)
    return {"undo": _bench().rules.save_source(draft.name or "", draft.before, "")}


@api.get("/file")
def file() -> dict[str, str]:
    version = _bench().rules.read()
    return {"text": version.text, "version": version.id}


class _File(BaseModel):
    text: str
    version: str


@api.put("/file")
def put_file() -> dict[str, str]:
    given = _File.model_validate_json(request.data)
    return {"undo": _bench().rules.save_file(given.text, given.version)}


class _Start(BaseModel):
    task: Literal["classification", "multilabel", "tagging"]
    classes: str
    column: str | None = None


@api.put("/start")
def start() -> dict[str, str]:
    given = _Start.model_validate_json(request.data)
    editing.create(_bench(), new_file(given.task, split_list(given.classes), given.column))
    return {}


@api.put("/tips/<int:number>/<int:position>")
def accept(number: int, position: int) -> dict[str, str]:
    return {"undo": editing.accept(_bench(), browsing.tip_of(_bench().current(), (number, position)))}


@api.delete("/edits/<key>")
def undo(key: str) -> dict[str, str]:
    _bench().rules.undo(key)
    return {}


@api.post("/retry")
def retry() -> dict[str, str]:
    _bench().labelling.ask()
    _bench().training.ask()
    return {}


class _Order(BaseModel):
    name: str
    calls: PositiveInt
    unasked: int


@api.post("/ask")
def ask() -> dict[str, str]:
    given = _Order.model_validate_json(request.data)
    _workbench().asker.start(given.name, given.calls, given.unasked)
    return {}


@api.delete("/ask")
def stop_asking() -> dict[str, str]:
    _workbench().asker.stop()
    return {}


@api.get("/export")
def export() -> dict[str, Any]:
    return _workbench().exporter.described()


@api.post("/export")
def start_export() -> dict[str, str]:
    _workbench().exporter.exporting.ask()
    return {}


@api.get("/export/<name>")
def download(name: str) -> Any:
    files: dict[str, Path] = {path.name: path for path in _workbench().exporter.files.values() if path.is_file()}
    if name not in files:
        raise NotFound
    return send_file(files[name].absolute(), as_attachment=True)
