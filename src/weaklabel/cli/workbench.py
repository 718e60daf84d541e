"""``weaklabel workbench``"""

from pathlib import Path
from typing import Annotated

from typer import Option

from weaklabel.cli import options
from weaklabel.cli.options import OnError, split_names
from weaklabel.errors import require


def workbench(
    data: options.Data,
    rules: Annotated[Path, Option(metavar="FILE", help="The rules to work on. A missing TOML file is created.")],
    gold: options.Gold = None,
    score: Annotated[
        str | None, Option(metavar="COLUMN", help="A column of gold that keeps the score, and is never trained on.")
    ] = None,
    features: Annotated[
        str | None, Option(metavar="COLUMNS", help="What the classifier learns from; '' for no classifier.")
    ] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="The port; 0 for any that is free.")] = 0,
    cache: options.Cache = None,
    on_error: options.SourceErrors = OnError.RAISE,
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
) -> None:
    """Edit rules, label rows and refit, in a web page on this machine."""
    for module in ("flask", "tomlkit", "waitress"):
        require(module, "workbench")
    from weaklabel.workbench.data import Settings
    from weaklabel.workbench.server import serve

    def tell(address: str) -> None:
        print(f"The workbench is at {address}\nEvery change is saved at once. Press Ctrl+C to stop.", flush=True)

    settings = Settings(data, rules, gold, score, split_names(features), cache, on_error.value, encoding, sheet)
    serve(settings, port, not no_browser, tell)
