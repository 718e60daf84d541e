"""The reports of an analysis and of a stream."""

from weaklabel.analysis.data import AnalysisData
from weaklabel.analysis.display.formatting import percent, plural
from weaklabel.analysis.facade import Analysis
from weaklabel.analysis.overview.origin import Origin
from weaklabel.analysis.overview.outline import report_sections
from weaklabel.errors import WeaklabelError
from weaklabel.label_models.online import IncrementalLabelModel
from weaklabel.report.html import as_html, save_page
from weaklabel.report.stream import stream_page
from weaklabel.storage.atomic import PathLike

_MOST_NAMED = 5


def write_report(subject: Analysis | IncrementalLabelModel, path: PathLike) -> None:
    """Write a report as one HTML page, which needs no network. It quotes rows, so share it as you would the data.

    Parameters
    ----------
    subject : Analysis or IncrementalLabelModel
        An analysis gives the scores, the advice, the sources, the subsets and the closest calls. A fitted
        `IncrementalLabelModel` gives its accuracies, coverage and class balance over time, with its alerts.
    path : str or Path
        The file to write.

    Examples
    --------
    >>> from pathlib import Path
    >>> import weaklabel as wl
    >>> votes = [[1, 1, 0], [0, 0, 0], [1, 0, 1], [0, -1, 0]]
    >>> wl.write_report(wl.Analysis(wl.MajorityVote().fit(votes), votes=votes), "report.html")
    >>> "What to do next" in Path("report.html").read_text()
    True
    """
    if isinstance(subject, Analysis):
        page = analysis_page(subject._data, Origin())
    elif isinstance(subject, IncrementalLabelModel) and hasattr(subject, "classes_"):
        page = stream_page(subject, subject.rows_seen_, 0, Origin())
    else:
        raise WeaklabelError(
            f"A report is about an Analysis or a fitted IncrementalLabelModel; got {subject!r:.60}. "
            "For another model, pass Analysis(model, table)."
        )
    save_page(page, path)


def analysis_page(data: AnalysisData, origin: Origin) -> str:
    classes, nouns = data.task.classes, plural(data.class_noun)
    facts = {
        "Rows": f"{data.all_rows:,}",
        "With a vote": percent(data.has_votes.mean()),
        "Sources": f"{len(data.source_index):,}",
        nouns.title(): f"{len(classes):,}",
        "Gold rows": f"{data.known.sum():,}",
    }
    if not data.task.exclusive:
        facts[f"{plural(data.task.noun).title()} a row"] = f"{len(data.labels) / len(data):.2f}"
    named = f"{len(classes)} {nouns}" if len(classes) > _MOST_NAMED else ", ".join(map(str, classes))
    return as_html(report_sections(data, origin), kind="Labelling report", subject=origin.name or named, facts=facts)
