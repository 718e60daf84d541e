"""``weaklabel workbench``"""

from pathlib import Path
from typing import Annotated

from typer import Option

from weaklabel.cli import options
from weaklabel.cli.options import OnError, split_names
from weaklabel.errors import WeaklabelError, require


def workbench(
    data: options.Data,
    rules: Annotated[
        Path, Option(metavar="FILE", help="The rules file to work on. If a TOML file is missing, the page creates it.")
    ],
    gold: options.Gold = None,
    score: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="A column with the true answer for a random sample of the rows. It keeps the score, and is never "
            "trained on or shown.",
        ),
    ] = None,
    features: Annotated[
        str | None,
        Option(metavar="COLUMNS", help="The columns that the classifier learns from. Give '' for no classifier."),
    ] = None,
    embed: Annotated[
        bool,
        Option(
            "--embed",
            help="Add a pretrained English model's sentence embeddings to the features. Until the rules have a "
            "source, the names of the classes then vote.",
        ),
    ] = False,
    embed_model: Annotated[
        str | None, Option(metavar="NAME", help="Do as --embed does, with this Hugging Face model or folder.")
    ] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Print the address, and do not open a browser.")] = False,
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="The port to listen on. With 0, any free port is taken.")
    ] = 0,
    cache: options.Cache = None,
    on_error: options.SourceErrors = OnError.RAISE,
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
    quotes: options.Quotes = None,
) -> None:
    """Edit rules, label rows and refit, in a web page on this machine.

    You can start from a rules file, from some rows' gold alone, or from the names of the classes with --embed. The
    labels that you give and the files that you export are kept in a folder beside the rules file.
    """
    for module in ("flask", "tomlkit", "waitress"):
        require(module, "workbench")
    from weaklabel.workbench.data import WorkbenchSettings
    from weaklabel.workbench.server import serve

    if (embed or embed_model) and features == "":
        raise WeaklabelError("--embed adds to the features, so it cannot go with --features ''.")

    def tell(address: str) -> None:
        print(f"The workbench is at {address}\nEvery change is saved at once. Press Ctrl+C to stop.", flush=True)

    settings = WorkbenchSettings(
        data,
        rules,
        gold=gold,
        score=score,
        features=split_names(features),
        embed=embed_model or embed,
        cache=cache,
        on_error=on_error.value,
        encoding=encoding,
        sheet=sheet,
        quotes=None if quotes is None else quotes.value,
    )
    serve(settings, port, not no_browser, tell)
