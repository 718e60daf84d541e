"""Sentence embeddings: find a model's files, pin them, and compute each text's vector once.

Nothing is imported or downloaded until a model is asked for.
"""

import hashlib
import multiprocessing
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from rich import progress as bars
from rich.console import Console

from weaklabel.errors import WeaklabelError, listing, require
from weaklabel.hub.onnx_network import SETTINGS_FILES, OnnxNetwork, has_gpu_runtime, read_json
from weaklabel.storage.atomic import PathLike
from weaklabel.storage.cache import open_cache
from weaklabel.storage.fields import stored

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_USUAL_FILES = ("onnx/model.onnx", "model.onnx")
_QUANTISED_FILE = "onnx/model_quantized.onnx"  # of the default model: twice as fast on a CPU, and about as accurate
_APPLIED_MODULES = ("Transformer", "Pooling", "Normalize")
_STEP = 256  # texts between two commits to the cache and two moves of the bar
_REMEMBERED = 100_000  # vectors kept in memory, since a fit and several rules read the same texts
_REMEDY = "Name a model on the Hugging Face hub, or a folder, that has tokenizer.json and onnx/model.onnx."

_loading = threading.Lock()
_displays: list[bars.Progress] = []


@stored("sentence_model", "name revision digest width file")
@dataclass(frozen=True)
class SentenceModel:
    """Names a model and pins what it computes. The weights are neither saved nor pickled; a process loads them once.

    ``name`` is a hub model, whose commit is ``revision``, or else an absolute folder. ``digest`` covers the weights,
    the tokeniser and the settings. ``file`` is the network within the model's folder, if it is not the usual one.
    """

    name: str
    revision: str | None
    digest: str
    width: int
    file: str | None = None

    @classmethod
    def find(cls, name: PathLike) -> Self:
        """The model that is in this folder now, or the hub's latest of this name."""
        name, revision, file = os.fspath(name), None, None
        if not name.strip():
            raise WeaklabelError(f"The sentence model's name is blank. {_REMEDY}")
        if os.path.isdir(os.path.expanduser(name)):
            folder = Path(name).expanduser().absolute()
            name = str(folder)
        else:
            if name == DEFAULT_MODEL and not has_gpu_runtime():  # a GPU has no kernels for the quantised network
                file = _QUANTISED_FILE
            folder = _download(name, None, file)
            revision = folder.name
        network = _embedder(folder, file, name).network
        if not network.pools_itself:
            _check_modules(folder, name)
        return cls(name, revision, network.digest, network.width, file)

    def embed(self, texts: Sequence[str], cache: PathLike | None = None) -> np.ndarray:
        """A vector of unit length for each text, and of zeros for a blank one: shape (texts, width)."""
        keys = [hashlib.sha256(f"{self.digest} {text}".encode(errors="replace")).digest() for text in texts]
        wanted = {key: text for key, text in zip(keys, texts, strict=True) if text.strip()}
        vectors, blank = self._embedder.vectors(wanted, cache), bytes(4 * self.width)
        joined = bytearray().join(vectors.get(key, blank) for key in keys)
        return np.frombuffer(joined, "<f4").reshape(len(keys), self.width)

    @cached_property
    def _embedder(self) -> "_Embedder":
        if self.revision is not None:
            with suppress(OSError, ValueError):  # a commit that was fetched in full needs no network
                fetched = require("huggingface_hub", "embed").hf_hub_download
                tokeniser = fetched(self.name, "tokenizer.json", revision=self.revision, local_files_only=True)
                embedder = _embedder(Path(tokeniser).parent, self.file, self.name)
                if embedder.network.digest == self.digest:
                    return embedder
        folder = Path(self.name) if self.revision is None else _download(self.name, self.revision, self.file)
        embedder = _embedder(folder, self.file, self.name)
        if embedder.network.digest != self.digest:
            raise WeaklabelError(
                f"The sentence model {self.name!r} has changed since it was fitted on, so its vectors would mean "
                "something else. Put the old files back, or fit again."
            )
        return embedder

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_embedder"}


class _Embedder:
    """A network, and the vectors that it gave lately."""

    def __init__(self, network: OnnxNetwork) -> None:
        self.network = network
        self._recent: OrderedDict[bytes, bytes] = OrderedDict()
        self._busy = threading.Lock()

    def vectors(self, texts: dict[bytes, str], cache: PathLike | None) -> dict[bytes, bytes]:
        """Each as the bytes of single-precision numbers, by key: from the cache, from memory, or else computed."""
        with self._busy, open_cache(cache, vectors=True) as kept:
            found = kept.get(texts)
            recent = {key: self._recent[key] for key in texts if key not in found and key in self._recent}
            kept.put(recent)
            found |= recent
            # Texts of like length fill the batches.
            new = sorted((key for key in texts if key not in found), key=lambda key: len(texts[key]), reverse=True)
            with _bar(len(new)) as advance:
                for start in range(0, len(new), _STEP):
                    keys = new[start : start + _STEP]
                    computed = self.network.embed([texts[key] for key in keys]).astype("<f4")
                    vectors = dict(zip(keys, map(bytes, computed), strict=True))
                    kept.put(vectors)
                    found |= vectors
                    advance(len(keys))
            self._recent.update(found)
            while len(self._recent) > _REMEMBERED:
                self._recent.popitem(last=False)
        return found


def _download(name: str, revision: str | None, file: str | None) -> Path:
    """The folder of one commit, by default the latest."""
    require("onnxruntime", "embed")  # before the wait, not after it
    hub = require("huggingface_hub", "embed")
    weights = [f"{network}*" for network in ([file] if file else _USUAL_FILES)]  # with their data files
    patterns = [*SETTINGS_FILES, "modules.json", "tokenizer.json", *weights]
    try:
        with nullcontext() if _may_draw() and not _displays else _no_download_bars():
            return Path(hub.snapshot_download(name, revision=revision, allow_patterns=patterns))
    except Exception as error:  # which ones the hub's client raises depends on its HTTP library
        cause = str(error).strip().partition("\n")[0]
        raise WeaklabelError(
            f"{name!r} is not a folder, and cannot be downloaded ({cause}). Check the name and the network. {_REMEDY}"
        ) from error


def _check_modules(folder: Path, name: str) -> None:
    """Refuse a model with a step after the pooling, such as a Dense layer, that its ONNX file leaves out."""
    with _explaining_failures(name):
        modules = [module["type"].rpartition(".")[2] for module in read_json(folder / "modules.json")]
    skipped = [module for module in modules if module not in _APPLIED_MODULES]
    if skipped:
        raise WeaklabelError(
            f"The model {name!r} has the module {listing(skipped)}, which its ONNX file leaves out. "
            "`optimum-cli export onnx --library-name sentence_transformers --model NAME FOLDER` writes one that has it."
        )


def _network_file(folder: Path, file: str | None) -> Path | None:
    named = [folder / name for name in ([file] if file else _USUAL_FILES) if (folder / name).is_file()]
    if named:
        return named[0]
    others = [*folder.glob("*.onnx"), *folder.glob("onnx/*.onnx")]
    return others[0] if len(others) == 1 and file is None else None


def _embedder(folder: Path, file: str | None, name: str) -> _Embedder:
    """The model as its files are now."""
    if not folder.is_dir():
        raise WeaklabelError(f"The sentence model's folder {name} is not on this machine. Copy it there.")
    network = _network_file(folder, file)
    if network is None or not (folder / "tokenizer.json").is_file():
        missing = (file or _USUAL_FILES[0]) if network is None else "tokenizer.json"
        raise WeaklabelError(
            f"The model {name!r} has no {missing}. {_REMEDY} "
            "`optimum-cli export onnx --model NAME FOLDER` writes such a folder."
        )
    weights = tuple(sorted(path for path in network.parent.iterdir() if path.name.startswith(network.name)))
    settings = [folder / path for path in ("tokenizer.json", *SETTINGS_FILES) if (folder / path).is_file()]
    statuses = [path.stat() for path in (*weights, *settings)]
    stamps = tuple((status.st_size, status.st_mtime_ns, status.st_ctime_ns) for status in statuses)
    with _explaining_failures(name), _loading:
        return _load(folder, weights, stamps)


@lru_cache(maxsize=4)
def _load(folder: Path, weights: tuple[Path, ...], stamps: object) -> _Embedder:
    """``stamps`` only makes the model load again once its files have changed."""
    return _Embedder(OnnxNetwork(folder, weights))


@contextmanager
def _explaining_failures(name: str) -> Iterator[None]:
    try:
        yield
    except WeaklabelError:
        raise
    except Exception as error:  # ONNX Runtime and tokenizers raise classes with no narrower base
        raise WeaklabelError(f"Cannot use the model {name!r}: {str(error).strip()} {_REMEDY}") from error


@contextmanager
def _no_download_bars() -> Iterator[None]:
    utils = require("huggingface_hub.utils", "embed")
    were_off = utils.are_progress_bars_disabled()
    utils.disable_progress_bars()
    try:
        yield
    finally:
        if not were_off:
            utils.enable_progress_bars()


@contextmanager
def bars_in(display: bars.Progress) -> Iterator[None]:
    """Within the block, the progress of embedding goes to this display, which may be a disabled one."""
    _displays.append(display)
    try:
        yield
    finally:
        _displays.remove(display)


def _may_draw() -> bool:
    return Console(stderr=True).is_terminal and multiprocessing.parent_process() is None


@contextmanager
def _bar(texts: int) -> Iterator[Callable[[int], None]]:
    if texts <= _STEP or not (_displays or _may_draw()):
        yield lambda _: None
        return
    own = bars.Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    with nullcontext(_displays[-1]) if _displays else own as display:
        task = display.add_task("Embedding texts", total=texts)
        try:
            yield lambda done: display.advance(task, done)
        finally:
            display.remove_task(task)
