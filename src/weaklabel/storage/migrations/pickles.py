"""Read the pickles of formats 1 and 2, which name our modules of that time, and migrate our objects inside them.

Users' objects point to ours, so ours are loaded with their old attributes and then changed in place.
"""

from contextlib import suppress
from typing import Any

from weaklabel.storage.fields import (
    TAG_OF_CLASS,
    Record,
    blank,
    fill,
    is_known,
    is_stored,
    map_items,
    tagged_class,
)
from weaklabel.storage.migrations import migrated, old_names, steps_from
from weaklabel.storage.pickles import Unpickler


class _Retired:
    """Stands for an object whose class is gone, until the object that holds it has been migrated."""


def load_old_pickle(data: bytes, saved_format: int) -> Any:
    unpickler = _OldUnpickler(data, saved_format)
    value = unpickler.load()
    stored_objects = []
    for instance in unpickler.our_objects():
        if unpickler.old_tag(instance) in old_names.PICKLED_CLASSES.values():
            _migrate_holder_of_code(instance, unpickler.old_tag(instance), saved_format)
        else:
            stored_objects.append(instance)
    old_records = [unpickler.record(instance) for instance in stored_objects]
    _write_back(stored_objects, migrated(old_records, saved_format))
    return value


class _OldUnpickler(Unpickler):
    def __init__(self, data: bytes, saved_format: int) -> None:
        super().__init__(data)
        self._saved_format = saved_format
        self._tag_of_class: dict[type, str] = {}  # the old tags of the classes that the pickle names
        self._tag_of_object: dict[int, str] = {}  # format 2 kept stored objects by their tag and fields
        self._fields_of_object: dict[int, dict[str, Any]] = {}
        self._records: dict[int, Record] = {}

    def find_class(self, module: str, name: str) -> Any:
        if not module.startswith("weaklabel."):
            return super().find_class(module, name)
        path = f"{module.removeprefix('weaklabel.')}.{name}"
        if path in ("io.fields.blank", "io.fields.fill"):
            return self._blank if name == "blank" else self._fill
        if path in old_names.STORED_CLASSES:
            return self._class_for(old_names.STORED_CLASSES[path])
        if path in old_names.PICKLED_CLASSES:
            return tagged_class(old_names.PICKLED_CLASSES[path])
        if name == "MissingColumnError":
            return super().find_class("weaklabel.tables.columns", name)
        if path.startswith("label_models.core."):
            return _Retired  # a cached value, which nothing reads
        if name in old_names.PUBLIC_NAMES and not path.startswith("compat."):
            return super().find_class("weaklabel", old_names.PUBLIC_NAMES[name])
        return super().find_class(module, name)

    def _class_for(self, tag: str) -> type:
        """The class that the pickle names. A merged one gets a stand-in, which tells users' subclasses of it apart."""
        cls = _present_class(tag)
        if not is_known(tag):
            cls = type(tag, (cls,), {"__module__": "__main__"})
        self._tag_of_class[cls] = tag
        return cls

    def _blank(self, tag: str) -> object:
        instance: object = object.__new__(_present_class(tag))
        self._tag_of_object[id(instance)] = tag
        return instance

    def _fill(self, instance: object, fields: dict[str, Any]) -> None:
        self._fields_of_object[id(instance)] = fields
        fill(instance, fields)  # for a user's ``__setstate__`` that looks at it before it is migrated

    def old_tag(self, instance: object) -> str:
        """The tag of the object's class or of its nearest base, when it was saved. Empty if it is not ours."""
        if id(instance) in self._tag_of_object:
            return self._tag_of_object[id(instance)]
        tags = (self._tag_of_class.get(cls) or TAG_OF_CLASS.get(cls) for cls in type(instance).__mro__)
        return next(filter(None, tags), "")

    def our_objects(self) -> list[object]:
        loaded = {id(item): item for item in self.memo.copy().values()}
        return [item for item in loaded.values() if self.old_tag(item)]

    def record(self, instance: object) -> Record:
        """An object's record in the saved format, with records for the stored objects that it holds."""
        if id(instance) not in self._records:
            fields = self._fields_of_object.get(id(instance), vars(instance))
            record = Record(self.old_tag(instance), dict(self._as_records(fields)))
            # Format 2 pickled a user's subclass with its attributes, as format 1 did every object.
            has_attributes = self._saved_format == 2 and id(instance) not in self._fields_of_object
            self._records[id(instance)] = old_names.with_field_names(record) if has_attributes else record
        return self._records[id(instance)]

    def _as_records(self, value: Any) -> Any:
        """A user's subclass inside one of our objects stays an object, and is migrated on its own."""
        is_ours = id(value) in self._tag_of_object or type(value) in self._tag_of_class
        return self.record(value) if is_ours else map_items(value, self._as_records)


def _present_class(tag: str) -> type:
    present_tag = tag if is_known(tag) else old_names.SUCCESSORS.get(tag, tag)
    return tagged_class(present_tag) if is_known(present_tag) else _Retired


def _migrate_holder_of_code(instance: object, tag: str, saved_format: int) -> None:
    """Its attributes are the user's data, which is left exactly as it is."""
    record = Record(tag, dict(vars(instance)))
    for step in steps_from(saved_format):
        record = step(record)
    vars(instance).clear()
    vars(instance).update(record.fields)


def _write_back(instances: list[object], records: list[Record]) -> None:
    """Give each object the class and the fields of its migrated record."""
    lasting = [pair for pair in zip(instances, records, strict=True) if _takes_class(*pair)]
    instance_of_record = {id(record): instance for instance, record in lasting}

    def as_objects(value: Any) -> Any:
        if not isinstance(value, Record):
            return map_items(value, as_objects)
        if not is_known(value.tag):
            return value  # its holder is retired too, and nothing points to that any more
        if id(value) not in instance_of_record:
            instance_of_record[id(value)] = fill(blank(value.tag), as_objects(value.fields))
        return instance_of_record[id(value)]

    for instance, record in lasting:
        fields = as_objects(record.fields)
        vars(instance).clear()
        fill(instance, fields)


def _takes_class(instance: object, record: Record) -> bool:
    """Change the object's class to the record's if need be. Where Python refuses, its holder gets a new object."""
    if not is_known(record.tag):
        return False
    if not (isinstance(instance, _Retired) or is_stored(type(instance))):
        return True  # a user's subclass
    with suppress(TypeError):
        object.__setattr__(instance, "__class__", tagged_class(record.tag))
    return type(instance) is tagged_class(record.tag)
