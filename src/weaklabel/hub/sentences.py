"""Sentence embeddings through ONNX Runtime. Nothing is imported or downloaded until a model is asked for."""

import hashlib
import json
import mmap
import multiprocessing
import os
import threading
from collections import OrderedDict, defaultdict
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
from weaklabel.storage.atomic import PathLike
from weaklabel.storage.cache import open_cache
from weaklabel.storage.fields import stored

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_NETWORKS = ("onnx/model.onnx", "model.onnx")
_SETTINGS = (
    "1_Pooling/config.json",
    "config.json",
    "config_sentence_transformers.json",
    "sentence_bert_config.json",
    "tokenizer_config.json",
)
# Each takes the tokens' states, (texts, tokens, width). Scale does not matter, as vectors get unit length.
_POOLING: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "cls": lambda states: states[:, 0],
    "max": lambda states: states.max(axis=1),
    "mean": lambda states: states.mean(axis=1),
    "weightedmean": lambda states: np.arange(1, states.shape[1] + 1, dtype=np.float32) @ states,
    "lasttoken": lambda states: states[:, -1],
}
_BATCH_TOKENS = 1024
_STEP = 256  # texts between two commits to the cache and two moves of the bar
_REMEMBERED = 100_000  # vectors kept in memory, since a fit and several rules read the same texts
_REMEDY = "Name a model on the Hugging Face hub, or a folder, that has tokenizer.json and onnx/model.onnx."

_loading = threading.Lock()
_displays: list[bars.Progress] = []


@stored("sentence_model", "name revision digest width")
@dataclass(frozen=True)
class SentenceModel:
    """Names a model and pins what it computes. The weights are neither saved nor pickled; a process loads them once.

    ``name`` is a hub model, whose commit is ``revision``, or else an absolute folder. ``digest`` covers the weights,
    the tokeniser and the settings.
    """

    name: str
    revision: str | None
    digest: str
    width: int

    @classmethod
    def find(cls, name: PathLike) -> Self:
        """The model that is in this folder now, or the hub's latest of this name."""
        if not os.fspath(name).strip():
            raise WeaklabelError(f"The sentence model's name is blank. {_REMEDY}")
        if local := os.path.isdir(os.path.expanduser(name)):
            name = folder = Path(name).expanduser().absolute()
        else:
            folder = _download(os.fspath(name), None)
        network = _network(folder, os.fspath(name))
        return cls(os.fspath(name), None if local else folder.name, network.digest, network.width)

    def embed(self, texts: Sequence[str], cache: PathLike | None = None) -> np.ndarray:
        """A vector of unit length for each text, and of zeros for a blank one: shape (texts, width)."""
        keys = [hashlib.sha256(f"{self.digest} {text}".encode(errors="replace")).digest() for text in texts]
        wanted = {key: text for key, text in zip(keys, texts, strict=True) if text.strip()}
        vectors, blank = self._network.vectors(wanted, cache), bytes(4 * self.width)
        joined = bytearray().join(vectors.get(key, blank) for key in keys)
        return np.frombuffer(joined, "<f4").reshape(len(keys), self.width)

    @cached_property
    def _network(self) -> "_Network":
        if self.revision is not None:
            with suppress(OSError, ValueError):  # a commit that was fetched in full needs no network
                fetched = require("huggingface_hub", "embed").hf_hub_download
                file = fetched(self.name, "tokenizer.json", revision=self.revision, local_files_only=True)
                if (network := _network(Path(file).parent, self.name)).digest == self.digest:
                    return network
        folder = Path(self.name) if self.revision is None else _download(self.name, self.revision)
        network = _network(folder, self.name)
        if network.digest != self.digest:
            raise WeaklabelError(
                f"The sentence model {self.name!r} has changed since it was fitted on, so its vectors would mean "
                "something else. Put the old files back, or fit again."
            )
        return network

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_network"}


def _download(name: str, revision: str | None) -> Path:
    """The folder of one commit, by default the latest."""
    require("onnxruntime", "embed")  # before the wait, not after it
    hub = require("huggingface_hub", "embed")
    files = [*_SETTINGS, "tokenizer.json", *(f"{network}*" for network in _NETWORKS)]
    try:
        with nullcontext() if _may_draw() and not _displays else _no_download_bars():
            return Path(hub.snapshot_download(name, revision=revision, allow_patterns=files))
    except Exception as error:  # which ones the hub's client raises depends on its HTTP library
        cause = str(error).strip().partition("\n")[0]
        raise WeaklabelError(
            f"{name!r} is not a folder, and cannot be downloaded ({cause}). Check the name and the network. {_REMEDY}"
        ) from error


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


def _network_file(folder: Path) -> Path | None:
    usual = [folder / name for name in _NETWORKS if (folder / name).is_file()]
    others = [*folder.glob("*.onnx"), *folder.glob("onnx/*.onnx")]
    return usual[0] if usual else others[0] if len(others) == 1 else None


def _network(folder: Path, name: str) -> "_Network":
    """The network as its files are now."""
    if not folder.is_dir():
        raise WeaklabelError(f"The sentence model's folder {name} is not on this machine. Copy it there.")
    file = _network_file(folder)
    if file is None or not (folder / "tokenizer.json").is_file():
        raise WeaklabelError(
            f"The model {name!r} has no {'onnx/model.onnx' if file is None else 'tokenizer.json'}. {_REMEDY} "
            "`optimum-cli export onnx --model NAME FOLDER` writes such a folder."
        )
    weights = sorted(path for path in file.parent.iterdir() if path.name.startswith(file.name))  # with its data files
    files = (*weights, folder / "tokenizer.json")
    settings = [folder / path for path in _SETTINGS if (folder / path).is_file()]
    stamps = tuple((path.stat().st_size, path.stat().st_ctime_ns) for path in (*files, *settings))
    try:
        with _loading:
            return _read_network(folder, files, stamps)
    except WeaklabelError:
        raise
    except Exception as error:  # ONNX Runtime and tokenizers raise classes with no narrower base
        raise WeaklabelError(f"Cannot use the model {name!r}: {str(error).strip()} {_REMEDY}") from error


@lru_cache(maxsize=4)
def _read_network(folder: Path, files: tuple[Path, ...], stamps: object) -> "_Network":
    return _Network(folder, files)


class _Network:
    """A tokeniser, an ONNX session and the pooling, as the files of sentence-transformers describe them."""

    def __init__(self, folder: Path, files: Sequence[Path]) -> None:
        pooling, config, prompts, sentence, tokeniser = (_json(folder / path) for path in _SETTINGS)
        self._tokeniser = require("tokenizers", "embed").Tokenizer.from_file(str(files[-1]))
        length = sentence.get("max_seq_length") or _length(self._tokeniser.truncation or {}, tokeniser, config)
        self._tokeniser.no_padding()
        self._tokeniser.enable_truncation(length)
        self._pooling = _pooling_modes(pooling)
        self._prompt = (prompts.get("prompts") or {}).get(prompts.get("default_prompt_name"), "")
        self._lower = bool(sentence.get("do_lower_case"))
        self._session = _session(files[0])
        self.digest = _digest(files, [length, self._pooling, self._prompt, self._lower])
        self._recent: OrderedDict[bytes, bytes] = OrderedDict()
        self._busy = threading.Lock()
        self._batch_tokens = 1 if _scales_whole_batches(files[0]) else _BATCH_TOKENS
        self.width = self._run(self._ids(["a"])).shape[1]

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
                    computed = self._embed([texts[key] for key in keys]).astype("<f4")
                    vectors = dict(zip(keys, map(bytes, computed), strict=True))
                    kept.put(vectors)
                    found |= vectors
                    advance(len(keys))
            self._recent.update(found)
            while len(self._recent) > _REMEMBERED:
                self._recent.popitem(last=False)
        return found

    def _ids(self, texts: list[str]) -> list[list[int]]:
        texts = [(self._prompt + text.strip()).encode(errors="replace").decode() for text in texts]
        return [self._tokeniser.encode(text.lower() if self._lower else text).ids for text in texts]

    def _embed(self, texts: list[str]) -> np.ndarray:
        """Only texts with as many tokens share a batch: none is padded, so none depends on the others."""
        ids, by_length = self._ids(texts), defaultdict(list)
        for row, tokens in enumerate(ids):
            if tokens:
                by_length[len(tokens)].append(row)
        vectors = np.zeros((len(texts), self.width), np.float32)
        for length, rows in by_length.items():
            size = max(1, self._batch_tokens // length)
            for start in range(0, len(rows), size):
                vectors[rows[start : start + size]] = self._run([ids[row] for row in rows[start : start + size]])
        return vectors

    def _run(self, tokens: list[list[int]]) -> np.ndarray:
        ids = np.array(tokens, np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.zeros_like(ids) + np.arange(ids.shape[1]),
        }
        inputs = {given.name: known[given.name] for given in self._session.get_inputs() if given.name in known}
        outputs = [output.name for output in self._session.get_outputs()]
        name = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        if name == "logits":
            raise ValueError("it is a classifier or a language model, and gives no embeddings.")
        vectors = self._session.run([name], inputs)[0].astype(np.float32)
        if vectors.ndim == 3:
            vectors = np.hstack([_POOLING[mode](vectors) for mode in self._pooling])
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def _json(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _length(truncation: dict[str, Any], tokeniser: dict[str, Any], config: dict[str, Any]) -> int:
    """The lowest limit on tokens that any file states."""
    positions = config.get("max_position_embeddings", 512) - 2 * ("roberta" in config.get("model_type", ""))
    return int(min(filter(None, [truncation.get("max_length"), tokeniser.get("model_max_length"), positions])))


def _pooling_modes(config: dict[str, Any]) -> list[str]:
    """Older files have a flag for each mode, such as ``pooling_mode_cls_token``; newer ones name the modes."""
    flags = [key.removeprefix("pooling_mode_") for key, on in config.items() if key.startswith("pooling_mode_") and on]
    named = config.get("pooling_mode") or flags or "mean"
    modes = [mode.partition("_")[0] for mode in ([named] if isinstance(named, str) else named)]
    if unknown := set(modes) - set(_POOLING):
        raise ValueError(f"its pooling, {listing(unknown)}, is not one of {listing(_POOLING)}.")
    return modes


def _session(file: Path) -> Any:
    runtime = require("onnxruntime", "embed")
    options = runtime.SessionOptions()
    options.log_severity_level = 4  # its errors arrive as exceptions too
    # joblib and Dask limit their workers through this variable, which ONNX Runtime does not read.
    threads = os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return runtime.InferenceSession(str(file), options, providers=["CPUExecutionProvider"])


def _scales_whole_batches(file: Path) -> bool:
    """Dynamic quantisation does, so such a network must read each text alone. A file spells out its operators."""
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(b"DynamicQuantize") >= 0


def _digest(files: Sequence[Path], settings: list[Any]) -> str:
    whole = hashlib.sha256(json.dumps(settings).encode())
    for path in files:
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()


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
