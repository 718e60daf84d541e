"""Accept rows in any supported form, and pick or join them without caring which; and read raw texts and images."""

from collections.abc import Iterable
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.errors import WeaklabelError, listing, require
from weaklabel.votes.classes import as_series
from weaklabel.votes.container import as_pandas, is_table

Matrix: TypeAlias = np.ndarray | sparse.csr_array
Samples: TypeAlias = Matrix | pd.DataFrame


def as_samples(X: Any, argument: str = "X") -> Samples:
    """A pandas frame, a CSR matrix or an array. Texts and other objects become a one-dimensional object array."""
    if sparse.issparse(X):
        return sparse.csr_array(X)
    if is_table(X):
        return as_pandas(X)
    if isinstance(X, str | bytes | dict) or not isinstance(X, Iterable):
        raise WeaklabelError(
            f"{argument} must be a list of texts, a data frame, an array or a sparse matrix; got {type(X).__name__}."
        )
    if hasattr(X, "__array__"):
        array = np.asarray(X)
        return array.astype(object) if array.dtype.kind in "UT" else array
    items = list(X)
    if items and all(isinstance(item, dict) for item in items):
        return pd.DataFrame(items)
    shapes = {np.shape(item) if isinstance(item, list | tuple | np.ndarray) else None for item in items}
    if len(shapes) == 1 and None not in shapes:  # rows of one shape
        array = np.asarray(items)
        if array.dtype.kind in "biuf":
            return array
        if all(isinstance(item, list | tuple) for item in items):
            return np.array(items, dtype=object)
    return np.fromiter(items, object, len(items))


def is_numeric(rows: Samples) -> bool:
    return not isinstance(rows, pd.DataFrame) and rows.dtype.kind in "biuf"


def take(rows: Any, picked: np.ndarray) -> Any:
    return rows.iloc[picked] if isinstance(rows, pd.DataFrame) else rows[picked]


def stack(train: Any, valid: Any) -> Samples:
    """The rows of ``X`` and then those of ``X_valid``."""
    if isinstance(train, pd.DataFrame) and isinstance(valid, pd.DataFrame):
        missing = [name for name in train.columns if name not in valid.columns]
        if missing:
            raise WeaklabelError(f"X_valid lacks the columns {listing(missing)}.")
        return pd.concat([train, valid[train.columns]], ignore_index=True)
    if train.shape[1:] != valid.shape[1:] or is_numeric(train) != is_numeric(valid):
        raise WeaklabelError(f"X_valid must have the same form as X; their shapes are {valid.shape} and {train.shape}.")
    if isinstance(train, pd.DataFrame):
        return stack(train, pd.DataFrame(valid, columns=train.columns))
    if sparse.issparse(train):
        return sparse.vstack([train, sparse.csr_array(valid)], format="csr")
    return np.concatenate([train, valid.toarray() if sparse.issparse(valid) else valid])


def as_matrix(X: Any) -> Matrix:
    """Finite single-precision numbers, one row per item. Further axes, as of images, are flattened."""
    try:
        if type(X) is sparse.csr_array and X.dtype == np.float32:
            matrix = X
        elif sparse.issparse(X):
            matrix = sparse.csr_array(X, dtype=np.float32)
        else:
            array = np.asarray(X, dtype=np.float32)
            matrix = np.ascontiguousarray(array.reshape(len(array), int(np.prod(array.shape[1:]))))
    except (TypeError, ValueError) as error:
        raise WeaklabelError(f"Expected a matrix of numbers ({error}). DefaultFeatures turns text into one.") from error
    if not np.isfinite(matrix.data if sparse.issparse(matrix) else matrix).all():
        raise WeaklabelError("The features hold NaN or infinite values. Fill them in, or pass a data frame.")
    return matrix


def dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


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
