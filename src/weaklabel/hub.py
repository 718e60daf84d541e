"""Choose a torch device, and load Hugging Face models. Nothing here imports torch until it is called."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from weaklabel.errors import WeaklabelError, require

_UNSTATED_LENGTH = 10**9  # a tokenizer that states no limit reports about 1e30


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
        raise WeaklabelError(
            f"Cannot load the model {model!r}: {str(error).strip().splitlines()[0]} "
            "Give the name of a model on the Hugging Face hub, or a folder written by save_pretrained."
        ) from error


def load_part(auto_class: str, model: str, revision: str | None, **options: Any) -> Any:
    """A model's config, tokenizer, image processor or network, by the name of its ``Auto`` class."""
    require("torch", "neural")  # transformers imports without it, and fails later
    loader = getattr(require("transformers", "neural"), auto_class)
    with _loading(model):
        # A saved file can name any model, so code that comes with one must never run.
        return loader.from_pretrained(model, revision=revision, trust_remote_code=False, **options)


def frozen(network: Any, device: str | None) -> Any:
    """The network ready for inference, in 32 bits whatever it was saved in."""
    return network.float().to(pick_device(device)).eval()


def fingerprint(model: str, revision: str | None) -> str:
    """Text that changes whenever the model's files do: its commit on the hub, or a folder's sizes and times."""
    if Path(model).is_dir():
        files = sorted(file for file in Path(model).resolve().iterdir() if file.is_file())
        return repr([(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files])
    download = require("huggingface_hub", "neural").hf_hub_download
    with _loading(model):
        return f"{model}@{Path(download(model, 'config.json', revision=revision)).parent.name}"


def tokenize(tokenizer: Any, network: Any, texts: list[str], pairs: list[str] | None = None) -> Any:
    """A padded batch on the network's device. A text that is too long loses its end; its pair stays whole."""
    if tokenizer.pad_token is None:  # GPT-2 and its kin have none
        tokenizer.pad_token = tokenizer.eos_token
        network.config.pad_token_id = tokenizer.pad_token_id
    length = tokenizer.model_max_length
    if length >= _UNSTATED_LENGTH:
        length = getattr(network.config, "max_position_embeddings", 514) - 2  # RoBERTa reserves two positions
    batch = tokenizer(texts, pairs, padding=True, truncation="only_first", max_length=length, return_tensors="pt")
    return batch.to(network.device)


def by_length(texts: Sequence[str], batch_size: int) -> list[np.ndarray]:
    """Positions in batches of like length, so that little work goes into padding."""
    order = np.argsort([len(text) for text in texts], kind="stable")
    return [order[start : start + batch_size] for start in range(0, len(order), batch_size)]
