"""Frozen Hugging Face encoders as features. Each distinct row goes through the network once."""

import hashlib
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from weaklabel.errors import WeaklabelError, require
from weaklabel.features.inputs import as_image, as_texts, image_rows
from weaklabel.hub import HubModel
from weaklabel.storage.atomic import PathLike
from weaklabel.storage.cache import open_cache
from weaklabel.storage.fields import stored
from weaklabel.storage.model_files import Saveable


class _Encoder(HubModel, Saveable, TransformerMixin, BaseEstimator):
    def __init__(
        self,
        model: PathLike,
        *,
        revision: str | None = None,
        batch_size: int = 32,
        device: str | None = None,
        cache: PathLike | None = None,
    ) -> None:
        self.model = _plain(model)
        self.revision = revision
        self.batch_size = batch_size
        self.device = device
        self.cache = _plain(cache)

    @abstractmethod
    def _batches(self, X: Any) -> Iterator[tuple[np.ndarray, list[Any]]]:
        """Row positions and their items, a batch at a time."""

    @abstractmethod
    def _content(self, item: Any) -> bytes:
        """Everything about an item that its vector depends on."""

    @abstractmethod
    def _embed(self, items: list[Any]) -> Any:
        """A tensor of shape (items, width)."""

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Pin the model's weights as they are now. The network itself is frozen, so nothing is learned.

        Parameters
        ----------
        X, y : ignored
            Present for scikit-learn's pipelines.

        Returns
        -------
        TextEncoder or ImageEncoder
            This object.

        Examples
        --------
        >>> import weaklabel as wl
        >>> wl.TextEncoder("sentence-transformers/all-MiniLM-L6-v2").fit().save("encoder.wl")
        """
        if "_loaded" not in vars(self):
            self.__dict__.pop("_pinned", None)
        self._pin()
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Compute a vector for each text or image.

        Parameters
        ----------
        X : list, column or one-column table
            The texts or images.

        Returns
        -------
        array of shape (rows, width)
            Vectors of unit length.

        Examples
        --------
        >>> import weaklabel as wl
        >>> wl.TextEncoder("sentence-transformers/all-MiniLM-L6-v2").transform(["A cat.", "A dog."]).shape
        (2, 384)
        """
        torch = require("torch", "neural")
        if self.batch_size < 1:
            raise WeaklabelError(f"batch_size must be 1 or more; got {self.batch_size}.")
        self._pin()
        identity = f"{type(self).__name__} {self._fingerprint()} ".encode()
        key_of_row, known = dict[int, bytes](), dict[bytes, bytes]()
        with open_cache(self.cache, vectors=True) as cache, torch.inference_mode():
            for rows, items in self._batches(X):
                keys = [hashlib.sha256(identity + self._content(item)).digest() for item in items]
                key_of_row.update(zip(rows.tolist(), keys, strict=True))
                known |= cache.get(keys)
                new = {key: item for key, item in zip(keys, items, strict=True) if key not in known}
                if new:
                    vectors = torch.nn.functional.normalize(self._embed(list(new.values()))).cpu().numpy()
                    known.update(zip(new, map(bytes, vectors.astype("<f4")), strict=True))
                    cache.put({key: known[key] for key in new})
        if not key_of_row:
            raise WeaklabelError("There are no rows to encode.")
        return np.stack([np.frombuffer(known[key_of_row[row]], "<f4") for row in range(len(key_of_row))])

    def set_params(self, **params: Any) -> Self:
        """Change some of the constructor's arguments. A new ``model`` or ``revision`` is pinned anew.

        Parameters
        ----------
        **params
            The arguments, by name.

        Returns
        -------
        TextEncoder or ImageEncoder
            This object.

        Examples
        --------
        >>> import weaklabel as wl
        >>> wl.TextEncoder("my-model").set_params(batch_size=8)
        TextEncoder(batch_size=8, model='my-model')
        """
        self.__dict__.pop("_loaded", None)
        if params.keys() & {"model", "revision"}:
            self.__dict__.pop("_pinned", None)
        return super().set_params(**{name: _plain(value) for name, value in params.items()})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


@stored("pretrained_text", "model revision batch_size device cache", pinned="_pinned")
class TextEncoder(_Encoder):
    """Turn texts into vectors with a frozen Hugging Face model: the mean of its last layer over their tokens.

    A text past the model's length limit loses its end. The weights are not saved, but they are pinned on first use: a
    saved encoder loads the same commit from the hub, and refuses a folder whose files have changed. This needs the
    ``neural`` extra.

    Parameters
    ----------
    model : str or path
        A name on the Hugging Face hub, or a folder written by ``save_pretrained``.
    revision : str, optional
        A hub model's branch, tag or commit. By default it is the latest commit.
    batch_size : int, default=32
        How many texts go through the network at once.
    device : str, optional
        A torch device. By default it is a GPU if there is one.
    cache : str or path, optional
        A folder in which the vectors are kept between calls and runs.

    Examples
    --------
    >>> import weaklabel as wl
    >>> encoder = wl.TextEncoder("sentence-transformers/all-MiniLM-L6-v2")
    >>> cat, kitten, loan = encoder.transform(["a cat", "a kitten", "a bank loan"])
    >>> bool(cat @ kitten > cat @ loan)
    True
    """

    def _load(self) -> tuple[Any, Any]:
        network = self._part("AutoModel")
        return self._part("AutoTokenizer"), network.get_encoder() if network.config.is_encoder_decoder else network

    def _batches(self, X: Any) -> Iterator[tuple[np.ndarray, list[Any]]]:
        texts = as_texts(X)
        order = np.argsort([len(text) for text in texts], kind="stable")  # like lengths need little padding
        for start in range(0, len(texts), self.batch_size):
            rows = order[start : start + self.batch_size]
            yield rows, [texts[row] for row in rows]

    def _content(self, item: str) -> bytes:
        return item.encode()

    def _embed(self, items: list[str]) -> Any:
        batch, network = self._loaded.tokenize(items), self._loaded.network
        mask = batch["attention_mask"].unsqueeze(-1)
        return (network(**batch).last_hidden_state * mask).sum(1) / mask.sum(1).clamp(min=1)


@stored("pretrained_image", "model revision batch_size device cache", pinned="_pinned")
class ImageEncoder(_Encoder):
    """Turn images into vectors with a frozen Hugging Face model: the mean of its last layer.

    An image is a path, a Pillow image or an array of pixels. The weights are pinned as those of ``TextEncoder`` are.
    This needs the ``neural`` extra.

    Parameters
    ----------
    model : str or path
        A name on the Hugging Face hub, or a folder written by ``save_pretrained``.
    revision : str, optional
        A hub model's branch, tag or commit. By default it is the latest commit.
    batch_size : int, default=32
        How many images go through the network at once.
    device : str, optional
        A torch device. By default it is a GPU if there is one.
    cache : str or path, optional
        A folder in which the vectors are kept between calls and runs.

    Examples
    --------
    >>> import numpy as np
    >>> import weaklabel as wl
    >>> wl.ImageEncoder("microsoft/resnet-18").transform([np.zeros((32, 32, 3), np.uint8)]).shape
    (1, 512)
    """

    def _load(self) -> tuple[Any, Any]:
        return self._part("AutoImageProcessor"), self._part("AutoModel")

    def _batches(self, X: Any) -> Iterator[tuple[np.ndarray, list[Any]]]:
        images = image_rows(X)
        for start in range(0, len(images), self.batch_size):
            rows = np.arange(start, min(start + self.batch_size, len(images)))
            yield rows, [as_image(images[row], row) for row in rows.tolist()]

    def _content(self, item: Any) -> bytes:
        return f"{item.size}".encode() + item.tobytes()

    def _embed(self, items: list[Any]) -> Any:
        processor, network, _ = self._loaded
        pixels = processor(images=items, return_tensors="pt")["pixel_values"].to(network.device)
        if hasattr(network, "vision_model"):  # CLIP and its kin also hold a text model
            network = network.vision_model
        # Not pooler_output: a classifier's checkpoint, such as ViT's, lacks the pooler, which would then be random.
        hidden = network(pixel_values=pixels).last_hidden_state
        return hidden.mean((2, 3)) if hidden.ndim == 4 else hidden.mean(1)


def _plain(value: Any) -> Any:
    """A path as text, which a saved file can hold without a pickle."""
    return str(value) if isinstance(value, Path) else value
