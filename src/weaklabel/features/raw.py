"""Raw texts and images, as neural models take them."""

from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from weaklabel.errors import WeaklabelError, listing, require
from weaklabel.votes.classes import as_series
from weaklabel.votes.container import as_pandas, is_table


def _one_column(X: Any, what: str) -> Any:
    if isinstance(X, str | PathLike):
        raise WeaklabelError(f"Expected a list of {what}; got a single one. Put it in a list.")
    if not is_table(X):
        return X
    frame = as_pandas(X)
    if frame.shape[1] != 1:
        raise WeaklabelError(f"Expected one column of {what}; got {listing(frame.columns)}. Pass that column alone.")
    return frame.iloc[:, 0]


def as_texts(X: Any) -> list[str]:
    """Texts from a list, a column or a one-column table. A missing text is empty."""
    return ["" if pd.isna(text) else str(text) for text in as_series(_one_column(X, "texts")).tolist()]


def image_rows(X: Any) -> Any:
    """Images that can be indexed by position, from an array, a list, a column or a one-column table."""
    X = _one_column(X, "images")
    return X if isinstance(X, np.ndarray) else list(X.to_pylist() if hasattr(X, "to_pylist") else X)


def as_image(value: Any, row: int) -> Any:
    """An RGB Pillow image from a path, a Pillow image, or pixels: 0 to 255 as integers, or 0 to 1 as floats."""
    pillow = require("PIL.Image", "neural")
    if isinstance(value, pillow.Image):
        return value.convert("RGB")
    if not isinstance(value, str | PathLike):
        return pillow.fromarray(_bytes(np.asarray(value), row)).convert("RGB")
    try:
        with pillow.open(value) as image:
            # Cameras store a photo's rotation apart from its pixels.
            return require("PIL.ImageOps", "neural").exif_transpose(image).convert("RGB")
    except (OSError, pillow.DecompressionBombError) as error:
        raise WeaklabelError(f"Row {row}: cannot read the image {str(value)!r}: {error}") from error


def _bytes(pixels: np.ndarray, row: int) -> np.ndarray:
    if pixels.shape[2:] not in ((), (1,), (3,), (4,)) or pixels.ndim < 2 or pixels.dtype.kind not in "buif":
        raise WeaklabelError(
            f"Row {row}: an image is a path, a Pillow image, or an array of shape (height, width) or "
            f"(height, width, channels). Got {pixels.dtype} values of shape {pixels.shape}."
        )
    top = 255 if pixels.dtype.kind in "ui" else 1
    if not (pixels.size and pixels.min() >= 0 and pixels.max() <= top):
        raise WeaklabelError(f"Row {row}: pixels must be 0 to 255 as integers, or 0 to 1 as floats.")
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    return np.rint(pixels * (255 / top)).astype(np.uint8)
