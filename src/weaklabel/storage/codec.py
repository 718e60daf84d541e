"""Turn a model into JSON plus plain arrays, and back, without running code from the file.

A class marked ``@stored("tag")`` is kept as its tag and its attributes, so both are part of the file format.
Any other object is pickled, and reading it back needs the caller's trust.
"""

import pickle
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import cloudpickle
import numpy as np
from scipy import sparse

from weaklabel.errors import WeaklabelError

Class = TypeVar("Class", bound=type)

_CLASS_OF_TAG: dict[str, type] = {}
_TAG_OF_CLASS: dict[type, str] = {}


def stored(tag: str) -> Callable[[Class], Class]:
    """Allow a class in saved files. Loading sets its attributes and does not call ``__init__``.

    Values cached with ``functools.cached_property`` are left out.
    """

    def register(cls: Class) -> Class:
        # Compared by name, since reloading a module makes its classes anew.
        if repr(_CLASS_OF_TAG.get(tag, cls)) != repr(cls):
            raise TypeError(f"The tag {tag!r} already belongs to {_CLASS_OF_TAG[tag]}.")
        _CLASS_OF_TAG[tag], _TAG_OF_CLASS[cls] = cls, tag
        return cls

    return register


def encode(value: Any, arrays: list[np.ndarray], code: list[str]) -> Any:
    """The JSON form of ``value``. Appends its arrays to ``arrays``, and the names of what it pickles to ``code``."""

    def each(values: Any) -> list[Any]:
        return [encode(item, arrays, code) for item in values]

    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if isinstance(value, np.generic):
        if value.dtype.kind in "biuU" or kind in (np.float16, np.float32, np.float64):
            return value.item()
        return {"scalar": encode(np.asarray(value), arrays, code)}
    if kind is list:
        return each(value)
    if kind in (tuple, range):
        return {"tuple": each(value)}
    if kind is dict:
        return {"keys": each(value), "values": each(value.values())}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"objects": each(value.ravel()), "shape": value.shape}
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if sparse.issparse(value):
        value = value.tocsr()
        return {"csr": each([value.data, value.indices, value.indptr]), "shape": value.shape}
    if kind in _TAG_OF_CLASS:
        state = {name: item for name, item in vars(value).items() if not _is_cached(kind, name)}
        return {"object": _TAG_OF_CLASS[kind], "state": dict(zip(state, each(state.values()), strict=True))}
    return _pickled(value, arrays, code)


def _is_cached(cls: type, name: str) -> bool:
    return isinstance(getattr(cls, name, None), cached_property)


def _pickled(value: Any, arrays: list[np.ndarray], code: list[str]) -> dict[str, int]:
    name = getattr(value, "__name__", type(value).__name__)
    try:
        arrays.append(np.frombuffer(cloudpickle.dumps(value), np.uint8))
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise WeaklabelError(f"Cannot save {name}: {error}.") from error
    code.append(name)
    return {"pickle": len(arrays) - 1}


def decode(node: Any, array: Callable[[int], np.ndarray], trust_code: bool) -> Any:
    """The inverse of ``encode``; ``array`` fetches an array by its number."""

    def each(nodes: Any) -> list[Any]:
        return [decode(item, array, trust_code) for item in nodes]

    match node:
        case list():
            return each(node)
        case {"tuple": items}:
            return tuple(each(items))
        case {"keys": keys, "values": values}:
            return dict(zip(each(keys), each(values), strict=True))
        case {"objects": items, "shape": shape}:
            return np.fromiter(each(items), object, len(items)).reshape(shape)
        case {"array": number}:
            return array(number)
        case {"scalar": item}:
            return decode(item, array, trust_code)[()]
        case {"csr": parts, "shape": shape}:
            matrix = sparse.csr_array(tuple(each(parts)), shape=tuple(shape))
            matrix.check_format()
            return matrix
        case {"object": str(tag)} if tag not in _CLASS_OF_TAG:
            raise WeaklabelError(f"The file holds a {tag!r}, which this version does not know. Upgrade weaklabel.")
        case {"object": tag, "state": state}:
            instance: Any = object.__new__(_CLASS_OF_TAG[tag])
            vars(instance).update(zip(state, each(state.values()), strict=True))
            return instance
        case {"pickle": number} if trust_code:
            return pickle.loads(array(number).tobytes())
        case dict():
            raise KeyError(f"unexpected entry {sorted(node)}")
    return node
