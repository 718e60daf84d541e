"""The model file: a zip archive of one JSON manifest and NumPy arrays."""

import json
import math
import pickle
import zipfile
import zlib
from typing import Any

import numpy as np
from numpy.lib import format as npy

from weaklabel import limits
from weaklabel.errors import WeaklabelError, listing
from weaklabel.storage import format1
from weaklabel.storage.atomic import PathLike, atomic_path
from weaklabel.storage.codec import decode, encode
from weaklabel.storage.fields import built

FORMAT = 2
_MANIFEST = "weaklabel.json"
_UNREADABLE = (zipfile.BadZipFile, zlib.error, pickle.UnpicklingError, EOFError, OSError)
_INCONSISTENT = (LookupError, ValueError, TypeError, AttributeError, OverflowError, RuntimeError)


class Saveable:
    """Gives a ``@stored`` class its ``save`` method."""

    def save(self, path: PathLike) -> None:
        """Write everything to one file, which ``weaklabel.load`` reads. A failure leaves an older file intact."""
        save(self, path)


def save(value: Any, path: PathLike) -> None:
    arrays: list[np.ndarray] = []
    code: list[str] = []
    root = encode(value, arrays, code)
    manifest = json.dumps({"format": FORMAT, "code": list(dict.fromkeys(code)), "root": root})
    with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), manifest, zipfile.ZIP_DEFLATED, compresslevel=1)
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, array, allow_pickle=False)
        _check_size(archive, path)


def load(path: PathLike, *, trust_code: bool = False) -> Any:
    """Read a saved model.

    The built-in models are plain data. A file that holds your own estimator or Python sources holds pickled code,
    which can do anything, so it opens only with ``trust_code=True``.
    """
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                manifest = _read_manifest(archive, path, trust_code)
                # Each array is handed out once, or naming it again and again would get round the size limit.
                unread = {info.filename: info for info in archive.infolist()}
                is_old = manifest["format"] == 1
                unpickle = (format1.unpickle if is_old else pickle.loads) if trust_code else None
                root = decode(manifest["root"], lambda at: _read_array(archive, unread.pop(f"{at}.npy")), unpickle)
                return built(format1.migrated(root) if is_old else root)
        except WeaklabelError:
            raise
        except ImportError as error:
            raise WeaklabelError(f"{path} holds code that needs a missing module: {error}.") from error
        except (*_UNREADABLE, *_INCONSISTENT) as error:
            raise WeaklabelError(f"{path} is damaged or is not a weaklabel file ({error}).") from error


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
    for part, size, limit in (
        ("manifest", archive.getinfo(_MANIFEST).file_size, limits.MAX_MANIFEST_BYTES),
        ("", sum(member.file_size for member in archive.infolist()), limits.MAX_UNPACKED_BYTES),
    ):
        if size > limit:
            what = f"The {part} of {path}" if part else str(path)
            raise WeaklabelError(f"{what} unpacks to {size // 2**20:,} MiB; the limit is {limit // 2**20:,} MiB.")
