"""The web application, and the server that runs it on the loopback address."""

import logging
import socket
import warnings
import webbrowser
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from threading import Thread

import waitress
from flask import Flask, Response, render_template, send_from_directory
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException

from weaklabel import limits
from weaklabel.errors import WeaklabelError, WeaklabelWarning
from weaklabel.storage.shared_files import Conflict
from weaklabel.workbench.asking import PromptAsker
from weaklabel.workbench.background import described
from weaklabel.workbench.data import WorkbenchSettings
from weaklabel.workbench.exporting import Exporter
from weaklabel.workbench.guards import Gate
from weaklabel.workbench.routes import api
from weaklabel.workbench.session import Session

_LOOPBACK = "127.0.0.1"
_THREADS = 8
_STATIC = Path(__file__).with_name("static")
# Python would ask the system, and Windows may say that a script is plain text, which browsers refuse to run.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


class Workbench:
    """A session, the jobs that the user starts in it, and the application that serves them."""

    def __init__(self, session: Session, host: str) -> None:
        self.session, self.gate = session, Gate(host)
        self.asker, self.exporter = PromptAsker(session), Exporter(session)
        token = self.gate.token
        app = self.app = Flask(__name__, static_folder=None, template_folder=_STATIC)
        app.config["MAX_CONTENT_LENGTH"], app.extensions["workbench"] = 2 * limits.MAX_RULES_BYTES, self
        self.gate.guard(app)
        app.register_error_handler(Exception, _refusal)
        app.register_blueprint(api, url_prefix=f"/{token}/api")
        app.add_url_rule(f"/{token}/static/<filename>", "static", _static_file)
        app.add_url_rule("/", "page", lambda: render_template("page.html", token=token))

    def close(self) -> None:
        self.asker.stop()
        self.asker.asking.close()
        self.exporter.close()
        self.session.close()


def serve(settings: WorkbenchSettings, port: int, open_browser: bool, tell: Callable[[str], None]) -> None:
    """Until interrupted. ``tell`` is given the address."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise WeaklabelError(f"Cannot listen on port {port}: {error.strerror}. Choose another --port.") from None
    with listener, closing(Workbench(Session(settings), f"{_LOOPBACK}:{listener.getsockname()[1]}")) as workbench:
        warnings.filterwarnings("ignore", category=WeaklabelWarning)  # from here on, the page shows them
        server = waitress.create_server(workbench.app, sockets=[listener], threads=_THREADS)
        tell(workbench.gate.address)
        if open_browser:
            Thread(target=webbrowser.open, args=[workbench.gate.address_for_once()], daemon=True).start()
        server.run()


def _static_file(filename: str) -> Response:
    return send_from_directory(_STATIC, filename, mimetype=_TYPES.get(Path(filename).suffix, "text/plain"))


def _refusal(error: Exception) -> tuple[dict[str, str], int]:
    if isinstance(error, HTTPException):
        return {"error": error.description or error.name}, error.code or 500
    if isinstance(error, ValidationError):
        return {"error": f"The request is malformed: {error.errors()[0]['msg']}."}, 400
    status = 409 if isinstance(error, Conflict) else 400 if isinstance(error, WeaklabelError) else 500
    return {"error": described(error)}, status
