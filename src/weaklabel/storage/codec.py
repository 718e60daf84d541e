"""Turn a model into JSON plus plain arrays, and back, without running code from the file.

A ``@stored`` object is kept as its tag and its fields. Any other is pickled, and reading it needs the caller's trust.
"""

import io
import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle
import numpy as np
from scipy import sparse

from weaklabel.errors import WeaklabelError
from weaklabel.storage.fields import TAG_OF_CLASS, Record, blank, built, fields_of, fill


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
    if kind in TAG_OF_CLASS:
        fields = fields_of(value)
        return {"object": TAG_OF_CLASS[kind], "state": dict(zip(fields, each(fields.values()), strict=True))}
    return _pickled(value, arrays, code)


class _Pickler(cloudpickle.Pickler):
    """Our own objects are kept by tag and field inside other people's too."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) in TAG_OF_CLASS:
            return blank, (TAG_OF_CLASS[type(value)],), fields_of(value), None, None, fill
        return super().reducer_override(value)


def _pickled(value: Any, arrays: list[np.ndarray], code: list[str]) -> dict[str, int]:
    name, pickled = getattr(value, "__name__", type(value).__name__), io.BytesIO()
    try:
        _Pickler(pickled).dump(value)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise WeaklabelError(f"Cannot save {name}: {error}.") from error
    arrays.append(np.frombuffer(pickled.getvalue(), np.uint8))
    code.append(name)
    return {"pickle": len(arrays) - 1}


def decode(node: Any, array: Callable[[int], np.ndarray], unpickle: Callable[[bytes], Any] | None) -> Any:
    """The inverse of ``encode``, but with records for stored objects. ``array`` fetches an array by its number."""

    def each(nodes: Any) -> list[Any]:
        return [decode(item, array, unpickle) for item in nodes]

    match node:
        case list():
            return each(node)
        case {"tuple": items}:
            return tuple(each(items))
        case {"keys": keys, "values": values}:
            return dict(zip(each(keys), each(values), strict=True))
        case {"objects": items, "shape": shape}:
            return np.fromiter(built(each(items)), object, len(items)).reshape(shape)
        case {"array": number}:
            return array(number)
        case {"scalar": item}:
            return decode(item, array, unpickle)[()]
        case {"csr": parts, "shape": shape}:
            matrix = sparse.csr_array(tuple(each(parts)), shape=tuple(shape))
            matrix.check_format()
            return matrix
        case {"object": str(tag), "state": state}:
            return Record(tag, dict(zip(state, each(state.values()), strict=True)))
        case {"pickle": number} if unpickle:
            return unpickle(array(number).tobytes())
        case dict():
            raise KeyError(f"unexpected entry {sorted(node)}")
    return node
