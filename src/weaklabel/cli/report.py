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
    """Write a stream's report: accuracy over time, and alerts."""
    from weaklabel.analysis.origin import Origin
    from weaklabel.report.pages import save_page, stream_page
    from weaklabel.stream.state import read_state

    if out.suffix.lower() not in (".html", ".htm"):  # which also keeps it from replacing one of the stream's files
        raise WeaklabelError(f"--out {out} is a web page, so its name must end in .html.")
    stream = read_state(state)
    save_page(stream_page(stream.model, stream.labelled, stream.rejected, Origin([state], typed_words(context))), out)
    print(f"Wrote {out}.")
