"""The model file: a zip archive of one JSON manifest and NumPy arrays.

A ``@stored`` object is kept as its tag and its fields. Any other is pickled, and reading it needs the caller's trust.
"""

import json
import math
import pickle
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from weaklabel import limits
from weaklabel.errors import WeaklabelError, listing
from weaklabel.storage import pickles
from weaklabel.storage.atomic import PathLike, atomic_path
from weaklabel.storage.fields import TAG_OF_CLASS, Record, built, fields_of, is_stored
from weaklabel.storage.migrations import migrated
from weaklabel.storage.migrations.pickles import load_old_pickle

FORMAT = 3
_MANIFEST = "weaklabel.json"
_UNREADABLE = (zipfile.BadZipFile, zlib.error, pickle.UnpicklingError, EOFError, OSError)
_INCONSISTENT = (LookupError, ValueError, TypeError, AttributeError, OverflowError, RuntimeError)


class Saveable:
    """Gives a ``@stored`` class its ``save`` method."""

    def save(self, path: PathLike) -> None:
        """Write this object to one file, which `weaklabel.load` reads in this and every later release.

        Parameters
        ----------
        path : str or path
            The file to write. If writing fails, an older file of that name is left intact.

        Examples
        --------
        >>> import weaklabel as wl
        >>> wl.MajorityVote(["ham", "spam"]).fit([[0, 0], [1, -1]]).save("model.wl")
        >>> wl.load("model.wl").classes_.tolist()
        ['ham', 'spam']
        """
        save(self, path)


def save(value: Any, path: PathLike, *, private: bool = False) -> None:
    arrays: list[np.ndarray] = []
    code: list[str] = []
    root = encode(value, arrays, code)
    manifest = json.dumps({"format": FORMAT, "code": list(dict.fromkeys(code)), "root": root})
    with atomic_path(path, private=private) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), manifest, zipfile.ZIP_DEFLATED, compresslevel=1)
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, array, allow_pickle=False)
        _check_size(archive, path)


def load(path: PathLike, *, trust_code: bool = False) -> Any:
    """Read a model, a pipeline or a set of sources that this or an earlier release saved.

    The built-in models are plain data, so a stranger's file is safe to open. Your own estimators and Python sources
    are saved as pickled code, which can do anything when it is loaded.

    Parameters
    ----------
    path : str or path
        A file that a ``save`` method, or ``weaklabel label --model``, wrote.
    trust_code : bool, default=False
        Whether to load pickled code, and to let a prompt in the file call its server. Without it, a file that holds
        code is refused, and a prompt answers only from cached replies.

    Returns
    -------
    object
        What was saved. It gives the answers that it gave then.

    Examples
    --------
    >>> import weaklabel as wl
    >>> wl.MajorityVote(["ham", "spam"]).fit([[0, 0], [1, -1]]).save("model.wl")
    >>> wl.load("model.wl").predict([[1, 1]]).tolist()
    ['spam']
    """
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read_archive(archive, path, trust_code)
        except WeaklabelError:
            raise
        except ImportError as error:
            raise WeaklabelError(f"{path} holds code that needs a missing module: {error}.") from error
        except (*_UNREADABLE, *_INCONSISTENT) as error:
            raise WeaklabelError(f"{path} is damaged or is not a weaklabel file ({error}).") from error


def _read_archive(archive: zipfile.ZipFile, path: PathLike, trust_code: bool) -> Any:
    manifest = _read_manifest(archive, path, trust_code)
    saved_format = manifest["format"]
    # Each array is handed out once, or naming it again and again would get round the size limit.
    unread = {info.filename: info for info in archive.infolist()}

    def array(number: int) -> np.ndarray:
        return _read_array(archive, unread.pop(f"{number}.npy"))

    unpickle = pickles.loads if saved_format == FORMAT else partial(load_old_pickle, saved_format=saved_format)
    root = decode(manifest["root"], array, unpickle if trust_code else None)
    return built(migrated(root, saved_format), trust_code)


def _read_manifest(archive: zipfile.ZipFile, path: PathLike, trust_code: bool) -> dict[str, Any]:
    _check_size(archive, path)
    with archive.open(_MANIFEST) as member:
        manifest = json.loads(member.read(archive.getinfo(_MANIFEST).file_size))
    if manifest["format"] > FORMAT:
        raise WeaklabelError(
            f"{path} has format {manifest['format']}, newer than this version reads ({FORMAT}). Upgrade weaklabel."
        )
    if manifest["code"] and not trust_code:
        raise WeaklabelError(
            f"{path} holds Python code ({listing(manifest['code'])}), which loading would run. "
            "If you trust the file, pass trust_code=True, or --trust-code to the command."
        )
    return manifest


def _read_array(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> np.ndarray:
    with archive.open(info) as member:
        npy.read_magic(member)
        shape, _, dtype = npy.read_array_header_1_0(member)
        # NumPy allocates whatever the header claims before it reads a byte.
        if math.prod(shape) * dtype.itemsize != info.file_size - member.tell():
            raise ValueError("an array's header does not match its size")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)


def _check_size(archive: zipfile.ZipFile, path: PathLike) -> None:
    for what, size, limit in (
        (f"The manifest of {path}", archive.getinfo(_MANIFEST).file_size, limits.MAX_MANIFEST_BYTES),
        (path, sum(member.file_size for member in archive.infolist()), limits.MAX_UNPACKED_BYTES),
    ):
        if size > limit:
            raise WeaklabelError(f"{what} unpacks to {size // 2**20:,} MiB; the limit is {limit // 2**20:,} MiB.")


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
    if is_stored(kind):
        fields = fields_of(value)
        return {"object": TAG_OF_CLASS[kind], "state": dict(zip(fields, each(fields.values()), strict=True))}
    return _pickled(value, arrays, code)


def _pickled(value: Any, arrays: list[np.ndarray], code: list[str]) -> dict[str, int]:
    name = getattr(value, "__name__", type(value).__name__)
    try:
        pickled = pickles.dumps(value)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise WeaklabelError(f"Cannot save {name}: {error}.") from error
    arrays.append(np.frombuffer(pickled, np.uint8))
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
            return np.fromiter(each(items), object, len(items)).reshape(shape)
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
