"""Which classes a model file may hold, and under which tag and field names.

Tags and fields are the file format; class, module and attribute names are not, and may change freely.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, TypeVar

from weaklabel.errors import WeaklabelError

Class = TypeVar("Class", bound=type)

CLASS_OF_TAG: dict[str, type] = {}
TAG_OF_CLASS: dict[type, str] = {}
FIELDS: dict[str, dict[str, str]] = {}  # by tag, the attribute that each field fills


@dataclass
class Record:
    """A stored object before it is given its class."""

    tag: str
    fields: dict[str, Any]

    def __getitem__(self, field: str) -> Any:
        return self.fields[field]


def stored(tag: str, /, *same_named: str, **renamed: str) -> Callable[[Class], Class]:
    """Allow a class in saved files. Fields are named as in ``"a b", c="_c"``: ``c`` fills the attribute ``_c``.

    Loading does not call ``__init__``. An unfitted estimator lacks its fitted fields. Values cached with
    ``functools.cached_property`` are left out, and an attribute that a user added is kept under its own name.
    """

    def register(cls: Class) -> Class:
        # Compared by name, since reloading a module makes its classes anew.
        if repr(CLASS_OF_TAG.get(tag, cls)) != repr(cls):
            raise TypeError(f"The tag {tag!r} already belongs to {CLASS_OF_TAG[tag]}.")
        CLASS_OF_TAG[tag], TAG_OF_CLASS[cls] = cls, tag
        FIELDS[tag] = {name: name for name in " ".join(same_named).split()} | renamed
        return cls

    return register


def fields_of(instance: Any) -> dict[str, Any]:
    cls = type(instance)
    field = {attribute: name for name, attribute in FIELDS[TAG_OF_CLASS[cls]].items()}
    kept = (item for item in vars(instance).items() if not isinstance(getattr(cls, item[0], None), cached_property))
    return {field.get(attribute, attribute): value for attribute, value in kept}


def is_known(tag: str) -> bool:
    """A class is registered when its module is imported. The public names reach them all, but load slowly."""
    for module in ("weaklabel.pipeline.tasks.estimator", "weaklabel._public"):
        if tag not in CLASS_OF_TAG:
            import_module(module)
    return tag in CLASS_OF_TAG


def blank(tag: str) -> Any:
    if not is_known(tag):
        raise WeaklabelError(f"The file holds a {tag!r}, which this version does not know. Upgrade weaklabel.")
    return object.__new__(CLASS_OF_TAG[tag])


def fill(instance: Any, fields: dict[str, Any]) -> Any:
    tag = next(TAG_OF_CLASS[cls] for cls in type(instance).__mro__ if cls in TAG_OF_CLASS)
    vars(instance).update({FIELDS[tag].get(name, name): value for name, value in fields.items()})
    return instance


def within(value: Any, change: Callable[[Any], Any]) -> Any:
    """A plain list, tuple or dict with each item changed. Anything else is returned as it is."""
    if type(value) in (list, tuple):
        return type(value)(map(change, value))
    return {key: change(item) for key, item in value.items()} if type(value) is dict else value


def built(value: Any, trusted: bool = False) -> Any:
    """``value`` with each record in it as an object of its class.

    A class whose objects can reach outside, as a prompt does, has a method ``distrust`` that stops them.
    """
    if not isinstance(value, Record):
        return within(value, lambda item: built(item, trusted))
    instance = fill(blank(value.tag), built(value.fields, trusted))
    if not trusted and (distrust := getattr(type(instance), "distrust", None)):
        distrust(instance)
    return instance
