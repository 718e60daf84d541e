"""The ``weaklabel`` command.

Modules that declare commands import only Typer at the top, and the rest when they run, so ``--help`` is instant.
"""

from weaklabel.cli.app import main

__all__ = ["main"]
