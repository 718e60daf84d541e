"""Fill in the templates. Jinja escapes every value, and the page's policy lets only its own script run."""

import base64
import hashlib
from importlib.resources import files
from typing import Any

from weaklabel.errors import WeaklabelError, printable
from weaklabel.inspection import wording
from weaklabel.inspection.facade import Analysis
from weaklabel.inspection.overview import Overview
from weaklabel.inspection.report.batch import batch_context
from weaklabel.inspection.report.stream import stream_context
from weaklabel.io.atomic import PathLike, atomic_path
from weaklabel.label_models.online import IncrementalLabelModel


def write_report(subject: Analysis | IncrementalLabelModel, path: PathLike) -> None:
    """Write one self-contained HTML page about an ``Analysis``, or about an ``IncrementalLabelModel``'s stream."""
    if isinstance(subject, Analysis):
        page = analysis_page(subject._overview)
    elif isinstance(subject, IncrementalLabelModel) and hasattr(subject, "classes_"):
        page = stream_page(subject, subject.rows_seen_, 0)
    else:
        raise WeaklabelError(
            f"A report is about an Analysis or a fitted IncrementalLabelModel; got {subject!r:.60}. "
            "For another model, pass Analysis(model, table)."
        )
    save_page(page, path)


def analysis_page(overview: Overview) -> str:
    return _render("batch.html", batch_context(overview))


def stream_page(model: IncrementalLabelModel, labelled: int, rejected: int) -> str:
    return _render("stream.html", stream_context(model, labelled, rejected))


def save_page(page: str, path: PathLike) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(page.encode(errors="replace"))


def _render(template: str, context: dict[str, Any]) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    jinja = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value, lines=True) if type(value) is str else value,
    )
    jinja.filters |= {"percent": wording.percent, "counted": wording.counted, "whole": "{:,.0f}".format}
    jinja.globals |= {"estimate": wording.estimate, "interval": wording.interval}
    script = (files(__package__) / "templates" / "page.js").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return jinja.get_template(template).render(context, script=script, script_digest=digest)
