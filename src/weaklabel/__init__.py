"""Turn noisy sources into training labels and a classifier.

The names in ``__all__`` are the public surface. They load on first use, which keeps the command quick to start.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from weaklabel._public import *  # noqa: F403

__version__ = "0.3.0"


def __getattr__(name: str) -> Any:
    # "from weaklabel import limits" asks here first, and must not load everything else.
    if name == "__all__" or not (name.startswith("_") or find_spec(f"weaklabel.{name}")):
        public = import_module("weaklabel._public")
        if name == "__all__" or name in public.__all__:
            return getattr(public, name)
    raise AttributeError(f"module 'weaklabel' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__getattr__("__all__"))
