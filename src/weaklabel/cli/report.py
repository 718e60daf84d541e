"""``weaklabel report``"""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from weaklabel.cli.typed import typed_words
from weaklabel.errors import WeaklabelError


def report(
    context: Context,
    state: Annotated[Path, Option(metavar="DIR", help="The state folder of a stream, which may be running.")],
    out: Annotated[Path, Option(metavar="FILE", help="The HTML page to write.")],
) -> None:
    """Write a stream's report, with its alerts and each source's accuracy and coverage over time."""
    from weaklabel.analysis.overview.origin import Origin
    from weaklabel.interchange.outputs import check_replaceable
    from weaklabel.report.html import save_page
    from weaklabel.report.stream import stream_page
    from weaklabel.stream.learning import examined_model
    from weaklabel.stream.state import read_state

    if out.suffix.lower() not in (".html", ".htm"):  # which also keeps it from replacing one of the stream's files
        raise WeaklabelError(f"--out {out} is a web page, so its name must end in .html.")
    check_replaceable("--out", out, "report")
    stream = read_state(state)
    origin = Origin([state], typed_words(context))
    save_page(stream_page(examined_model(stream), stream.labelled, stream.rejected, origin), out)
    print(f"Wrote {out}.")
