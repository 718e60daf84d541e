"""The pickles inside a model file, which hold users' own objects and functions.

They name nothing of ours by the module that defines it, so our modules can move. A tagged class is written as its
tag, and any other public name as ``weaklabel.X``. The three functions that do so, ``tagged_class``, ``blank`` and
``fill`` of ``weaklabel.storage.fields``, are therefore part of the format.
"""

import io
import pickle
from importlib import import_module
from pkgutil import resolve_name
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from weaklabel.storage.fields import TAG_OF_CLASS, blank, fields_of, fill, is_stored, tagged_class

_SNORKEL = "weaklabel.compat.snorkel"
_PICKLING_HOOKS = {"__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__slots__", "__new__"}


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and value in TAG_OF_CLASS:
            return tagged_class, (TAG_OF_CLASS[value],)
        if isinstance(value, type | FunctionType):
            public_name = _public_name(value)
            return (resolve_name, (public_name,)) if public_name else super().reducer_override(value)
        if is_stored(type(value)):
            return blank, (TAG_OF_CLASS[type(value)],), fields_of(value), None, None, fill
        if _is_plain_subclass(type(value)):
            return object.__new__, (type(value),), fields_of(value), None, None, fill
        return super().reducer_override(value)


def _public_name(value: type | FunctionType) -> str | None:
    """The name under which users import a class or function of ours, as in ``weaklabel:Source``."""
    module = value.__module__ or ""
    if not module.startswith("weaklabel."):
        return None
    package = import_module(_SNORKEL if module.startswith(_SNORKEL) else "weaklabel")
    is_public = value.__name__ in package.__all__ and getattr(package, value.__name__) is value
    return f"{package.__name__}:{value.__name__}" if is_public else None


def _is_plain_subclass(cls: type) -> bool:
    """Whether a user's class extends a stored one, and has no say of its own in how it is pickled."""
    for base in cls.__mro__:
        if is_stored(base):
            return True
        if _PICKLING_HOOKS & vars(base).keys():
            return False
    return False


def dumps(value: object) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer).dump(value)
    return buffer.getvalue()


def loads(data: bytes) -> Any:
    return Unpickler(data).load()


class Unpickler(pickle.Unpickler):
    """Reads a pickle even if it imports a module of ours that is gone."""

    def __init__(self, data: bytes) -> None:
        super().__init__(io.BytesIO(data))

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("cloudpickle") and name == "subimport":
            return _import_if_present
        return super().find_class(module, name)


def _import_if_present(name: str) -> ModuleType:
    """With a function, cloudpickle saves each submodule that is named like an attribute in it, as in ``row.spans``.

    The function does not use those, so one of ours that is gone is not missed.
    """
    try:
        return import_module(name)
    except ModuleNotFoundError:
        if not name.startswith("weaklabel."):
            raise
        return import_module("weaklabel")
