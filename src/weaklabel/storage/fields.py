"""Which classes a model file may hold, and under which tag and field names.

Tags and fields are the file format; class, module and attribute names are not, and may change freely.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, TypeVar

import numpy as np

from weaklabel.errors import WeaklabelError

Class = TypeVar("Class", bound=type)

CLASS_OF_TAG: dict[str, type] = {}
TAG_OF_CLASS: dict[type, str] = {}
FIELDS: dict[str, dict[str, str]] = {}  # for each tag of a ``@stored`` class, the attribute that each field fills


@dataclass
class Record:
    """A stored object before it is given its class."""

    tag: str
    fields: dict[str, Any]

    def __getitem__(self, field: str) -> Any:
        return self.fields[field]

    def __contains__(self, field: str) -> bool:
        return field in self.fields

    def with_fields(self, **fields: Any) -> "Record":
        """A copy in which these fields are added or replaced."""
        return Record(self.tag, self.fields | fields)

    def without(self, *names: str) -> "Record":
        """A copy that lacks these fields."""
        return Record(self.tag, {name: value for name, value in self.fields.items() if name not in names})

    def renamed(self, **new_names: str) -> "Record":
        """A copy with other names for some fields, given as ``old="new"``."""
        return Record(self.tag, {new_names.get(name, name): value for name, value in self.fields.items()})


def stored(tag: str, /, *same_named: str, **renamed: str) -> Callable[[Class], Class]:
    """Allow a class in saved files. Fields are named as in ``"a b", c="_c"``: ``c`` fills the attribute ``_c``.

    Loading does not call ``__init__``. An unfitted estimator lacks its fitted fields. Values cached with
    ``functools.cached_property`` are left out, and an attribute that a user added is kept under its own name.
    """

    def register(cls: Class) -> Class:
        pickled(tag)(cls)
        FIELDS[tag] = {name: name for name in " ".join(same_named).split()} | renamed
        return cls

    return register


def pickled(tag: str, /) -> Callable[[Class], Class]:
    """Name a class whose objects hold a user's code, and so are saved only inside pickles.

    A pickle then holds the tag in place of the class's module and name. The attributes' names are the fields.
    """

    def register(cls: Class) -> Class:
        # Compared by name, since reloading a module makes its classes anew.
        if repr(CLASS_OF_TAG.get(tag, cls)) != repr(cls):
            raise TypeError(f"The tag {tag!r} already belongs to {CLASS_OF_TAG[tag]}.")
        CLASS_OF_TAG[tag], TAG_OF_CLASS[cls] = cls, tag
        return cls

    return register


def is_stored(cls: type) -> bool:
    """Whether this very class, and not only a base of it, is ``@stored``."""
    return TAG_OF_CLASS.get(cls) in FIELDS


def inherited_tag(cls: type) -> str | None:
    """The tag of a class, or else of its nearest base that has one."""
    return next((TAG_OF_CLASS[base] for base in cls.__mro__ if base in TAG_OF_CLASS), None)


def _attribute_names(instance: object) -> dict[str, str]:
    return FIELDS.get(inherited_tag(type(instance)) or "", {})


def fields_of(instance: object) -> dict[str, Any]:
    """What is saved of an object, by field."""
    field_names = {attribute: field for field, attribute in _attribute_names(instance).items()}
    return {
        field_names.get(attribute, attribute): value
        for attribute, value in vars(instance).items()
        if not isinstance(getattr(type(instance), attribute, None), cached_property)
    }


def fill(instance: Any, fields: dict[str, Any]) -> Any:
    """Set an object's attributes from its saved fields, and return it."""
    attribute_names = _attribute_names(instance)
    vars(instance).update({attribute_names.get(field, field): value for field, value in fields.items()})
    return instance


def _registering_imports() -> Iterator[object]:
    """Import more and more of the package. The first step is enough for most files, and the others are slow."""
    yield import_module("weaklabel.pipeline.estimator")
    tasks = import_module("weaklabel.tasks")
    yield from map(tasks.task_named, tasks.TASKS)
    yield import_module("weaklabel._public")
    yield import_module("weaklabel.compat.snorkel")
    yield import_module("weaklabel.storage.migrations.format2").migration_modules()


def is_known(tag: str) -> bool:
    """Whether some class has this tag. A class is registered when its module is imported."""
    return tag in CLASS_OF_TAG or any(tag in CLASS_OF_TAG for _ in _registering_imports())


def tagged_class(tag: str) -> type:
    if not is_known(tag):
        raise WeaklabelError(f"The file holds a {tag!r}, which this version does not know. Upgrade weaklabel.")
    return CLASS_OF_TAG[tag]


def blank(tag: str) -> Any:
    """An object of the tag's class, with no attributes yet."""
    return object.__new__(tagged_class(tag))


def map_items(value: Any, change: Callable[[Any], Any]) -> Any:
    """A plain list, tuple, dict or array of objects with each item changed.

    Anything else is returned as it is, and so is a container in which nothing changes, since others may share it.
    """
    if type(value) in (list, tuple):
        items = value
    elif type(value) is dict:
        items = value.values()
    elif type(value) is np.ndarray and value.dtype == object:
        items = value.ravel()
    else:
        return value
    changed = [change(item) for item in items]
    if all(map(operator.is_, changed, items)):
        return value
    if type(value) is dict:
        return dict(zip(value, changed, strict=True))
    if type(value) is np.ndarray:
        return np.fromiter(changed, object, value.size).reshape(value.shape)
    return type(value)(changed)


def built(value: Any, trusted: bool = False) -> Any:
    """``value`` with each record in it as an object of its class.

    A class whose objects can reach outside, as a prompt does, has a method ``_distrust`` that stops them.
    """
    if not isinstance(value, Record):
        return map_items(value, lambda item: built(item, trusted))
    instance = fill(blank(value.tag), built(value.fields, trusted))
    if not is_stored(type(instance)) and not trusted:
        raise TypeError(f"a {value.tag!r} belongs in a pickle")
    distrust = getattr(type(instance), "_distrust", None)
    if distrust and not trusted:
        distrust(instance)
    return instance
