"""Choose a torch device, and load Hugging Face models. Nothing here imports torch until it is called."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from weaklabel.errors import WeaklabelError, require

_UNSTATED_LENGTH = 10**9  # a tokenizer that states no limit reports about 1e30
_MODEL_SUFFIXES = (".bin", ".json", ".model", ".safetensors", ".txt")


def pick_device(device: str | None) -> Any:
    """The named torch device, or else a GPU when there is one."""
    torch = require("torch", "neural")
    if device is None:
        device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.zeros(1, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:  # torch asserts when it was built without CUDA
        raise WeaklabelError(f"Cannot use device={device!r}. Leave it out to get a GPU if there is one.") from error


@contextmanager
def _loading(model: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise WeaklabelError(
            f"Cannot load the model {model!r}: {cause} "
            "Give the name of a model on the Hugging Face hub, or a folder written by save_pretrained."
        ) from error


class Loaded(NamedTuple):
    preprocessor: Any  # a tokenizer or an image processor
    network: Any
    fingerprint: str

    def tokenize(self, texts: list[str], pairs: list[str] | None = None) -> Any:
        """A padded batch on the network's device. A text that is too long loses its end; its pair stays whole."""
        options = {"padding": True, "truncation": "only_first", "max_length": self._length(), "return_tensors": "pt"}
        return self.preprocessor(texts, pairs, **options).to(self.network.device)

    def windows(self, texts: list[str]) -> Any:
        """A padded batch with offsets, in which a text that is too long takes several rows that overlap."""
        length = self._length()
        options = {"padding": True, "truncation": True, "max_length": length, "return_tensors": "pt"}
        return self.preprocessor(
            texts, stride=length // 4, return_overflowing_tokens=True, return_offsets_mapping=True, **options
        )

    def _length(self) -> int:
        """The most tokens that the network takes. Also makes sure that the tokenizer can pad."""
        tokenizer, config = self.preprocessor, self.network.config
        if tokenizer.pad_token is None:  # GPT-2 and its kin have none
            tokenizer.pad_token = tokenizer.eos_token
            config.pad_token_id = tokenizer.pad_token_id
        length = tokenizer.model_max_length
        if length >= _UNSTATED_LENGTH:
            length = getattr(config, "max_position_embeddings", 514) - 2  # RoBERTa reserves two positions
        return length


class HubModel(ABC):
    """Holds a model's name or folder. Its weights load on first use, and are neither saved nor pickled."""

    model: str
    revision: str | None
    device: str | None
    _pinned: str | None = None  # a hub model's commit, or a digest of a folder's files, once ``_pin`` has run

    @abstractmethod
    def _load(self) -> tuple[Any, Any]:
        """The preprocessor and the network."""

    @cached_property
    def _loaded(self) -> Loaded:
        fingerprint, (preprocessor, network) = self._fingerprint(), self._load()
        # Recent versions of transformers load in the precision of the file, which a CPU may lack.
        return Loaded(preprocessor, network.float().to(pick_device(self.device)).eval(), fingerprint)

    def _part(self, auto_class: str, **options: Any) -> Any:
        """The config, tokenizer, image processor or network, by the name of its ``Auto`` class."""
        require("torch", "neural")  # transformers imports without it, and fails later
        loader = getattr(require("transformers", "neural"), auto_class)
        # A saved file can name any model, so code that comes with one must never run.
        load = partial(loader.from_pretrained, self.model, revision=self._revision, trust_remote_code=False, **options)
        with _loading(self.model):
            if auto_class != "AutoTokenizer":
                return load()
            # Without its files, a tokenizer is a TypeError in transformers 4, and has no words in transformers 5.
            with suppress(TypeError):
                tokenizer = load()
                if len(tokenizer.get_vocab().keys() - set(tokenizer.all_special_tokens)) > 1:
                    return tokenizer
        raise WeaklabelError(
            f"The model {self.model!r} has no tokenizer files. Save them beside it, with tokenizer.save_pretrained."
        )

    def _fingerprint(self) -> str:
        """Names the weights in use, for a cache: their commit on the hub, or a folder's sizes and times."""
        if "_loaded" in vars(self):  # the files may have changed since
            return self._loaded.fingerprint
        if Path(self.model).is_dir():
            return repr([(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in self._files()])
        return f"{self.model}@{self._commit()}"

    def _pin(self) -> None:
        """Tie this object to the weights as they are now. If it is tied already, make sure that they are the same."""
        if self._pinned is not None and "_loaded" in vars(self):
            return
        if not Path(self.model).is_dir():
            self._pinned = self._pinned or self._commit()
            return
        files = (file for file in self._files() if file.suffix in _MODEL_SUFFIXES)
        digest = _digest_of_files(tuple((file, file.stat().st_mtime_ns, file.stat().st_ctime_ns) for file in files))
        if self._pinned not in (None, digest):
            raise WeaklabelError(
                f"The model {self.model!r} has changed since it was fitted on, so its answers would mean something "
                "else. Put the old files back, or fit again."
            )
        self._pinned = digest

    @property
    def _revision(self) -> str | None:
        return self.revision if Path(self.model).is_dir() else self._pinned or self.revision

    def _commit(self) -> str:
        download = require("huggingface_hub", "neural").hf_hub_download
        with _loading(self.model):
            return Path(download(self.model, "config.json", revision=self._revision)).parent.name

    def _files(self) -> list[Path]:
        return sorted(file for file in Path(self.model).resolve().iterdir() if file.is_file())

    def __getstate__(self) -> dict[str, Any]:
        cached = {name for name in vars(self) if isinstance(getattr(type(self), name, None), cached_property)}
        return {name: value for name, value in vars(self).items() if name not in cached}


@lru_cache(maxsize=16)
def _digest_of_files(stamped_files: tuple[tuple[Path, int, int], ...]) -> str:
    """Of their content alone, so a copy on another machine has the same. The times only tell when to read again."""
    whole = hashlib.sha256()
    for path, *_ in stamped_files:
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()
