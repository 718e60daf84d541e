"""Features for texts and for tables of text, numbers and categories."""

import math
import warnings
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from weaklabel.errors import WeaklabelError, WeaklabelWarning, listing
from weaklabel.features.columns import ColumnEncoder, NumberColumn, encoder_class
from weaklabel.features.inputs import Matrix, Samples, as_matrix, as_samples, as_texts, is_numeric
from weaklabel.features.text import TextColumn
from weaklabel.hub.sentences import DEFAULT_MODEL, SentenceModel
from weaklabel.storage.atomic import PathLike
from weaklabel.storage.fields import stored
from weaklabel.storage.model_files import Saveable

Name = str | int | None  # a column's name, its position in a table without names, or None for bare texts

_IMAGE_SIDE = 16


@stored("default_features", "embed encoders_ n_features_in_ image_side_ sentence_model_")
class DefaultFeatures(Saveable, TransformerMixin, BaseEstimator):
    """Turn texts, or a table of text, numbers and categories, into a matrix.

    Text gives TF-IDF of words, signs and pairs of them. Numbers are standardised, and each category gets a column of
    0 or 1. A column is judged by its content, not its type, and every column is read, so leave out ids and gold. Each
    text column has unit length, and the other columns share one unit between them. A matrix of numbers passes through.

    The fitted features keep only what rows have in common: a word of three different texts (two, in a table of under
    250 rows), and a category, or a word with a digit in it, of ten. What occurs in a tenth of the rows is kept too.

    Parameters
    ----------
    embed : bool, str or path, default=False
        If True, add a pretrained English model's embedding of each text column, after all other features. A name on
        the Hugging Face hub, or a folder, chooses another model. This needs the ``embed`` extra.
    cache : str or path, optional
        A folder in which the embeddings are kept between runs.

    Attributes
    ----------
    n_features_in_ : int
        The number of columns seen in ``fit``.
    embedding_columns_ : slice
        Where the embeddings lie in the result of ``transform``. It is empty if there are none.

    Examples
    --------
    >>> import pandas as pd
    >>> import weaklabel as wl
    >>> table = pd.DataFrame({"text": ["free money", "free lunch"], "age": [20, 40]})
    >>> features = wl.DefaultFeatures().fit(table)
    >>> features.get_feature_names_out().tolist()
    ['text: free', 'text: lunch', 'text: money', 'text: free lunch', 'text: free money', 'age']
    >>> features.transform(table).shape
    (2, 6)
    """

    def __init__(self, *, embed: bool | PathLike = False, cache: PathLike | None = None) -> None:
        self.embed = str(embed) if isinstance(embed, Path) else embed  # a saved file holds text without a pickle
        self.cache = cache

    @cached_property
    def cache(self) -> PathLike | None:
        """The folder of cached embeddings. A saved file leaves it out, as it may be opened on another machine."""
        return None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's vocabulary, scale or categories.

        Parameters
        ----------
        X : list of texts, data frame, array or sparse matrix
            The training rows.
        y : ignored
            Present for scikit-learn's pipelines.

        Returns
        -------
        DefaultFeatures
            This object, fitted.

        Examples
        --------
        >>> import weaklabel as wl
        >>> wl.DefaultFeatures().fit(["free money", "free lunch"]).n_features_in_
        1
        """
        self._learn(as_samples(X))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Matrix:
        """Fit on some rows and return their features, reading each text only once.

        Parameters
        ----------
        X : list of texts, data frame, array or sparse matrix
            The training rows.
        y : ignored
            Present for scikit-learn's pipelines.

        Returns
        -------
        array or sparse matrix of shape (rows, features)
            The same as ``fit(X).transform(X)``.

        Examples
        --------
        >>> import weaklabel as wl
        >>> wl.DefaultFeatures().fit_transform(["free money", "free lunch"]).shape
        (2, 5)
        """
        rows = as_samples(X)
        return self._matrix(rows, self._learn(rows))

    def transform(self, X: Any) -> Matrix:
        """Compute the features of some rows.

        Parameters
        ----------
        X : list of texts, data frame, array or sparse matrix
            Rows with the columns seen in ``fit``. Other columns are ignored.

        Returns
        -------
        array or sparse matrix of shape (rows, features)
            Dense if every column holds numbers, and otherwise sparse.

        Examples
        --------
        >>> import weaklabel as wl
        >>> features = wl.DefaultFeatures().fit(["free money", "free lunch"])
        >>> features.transform(["a lunch"]).toarray().tolist()
        [[0.0, 1.0, 0.0, 0.0, 0.0]]
        """
        check_is_fitted(self, "encoders_")
        return self._matrix(as_samples(X), {})

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name each column of the result of ``transform``.

        Parameters
        ----------
        input_features : list of str, optional
            Names for the columns of a matrix that passes through.

        Returns
        -------
        array of str
            Names such as ``text: new york``, ``age`` or ``city=paris``.

        Examples
        --------
        >>> import pandas as pd
        >>> import weaklabel as wl
        >>> table = pd.DataFrame({"city": ["Paris", "Rome", "paris", "Rome"]})
        >>> wl.DefaultFeatures().fit(table).get_feature_names_out().tolist()
        ['city=paris', 'city=rome']
        """
        check_is_fitted(self)
        if not self.encoders_:
            numbered = (f"x{index}" for index in range(self.n_features_in_))
            return np.array(list(numbered if input_features is None else input_features), object)
        shown = {name: f"x{name}" if isinstance(name, int) else name or "text" for name in self.encoders_}
        names = [name for column, encoder in self.encoders_.items() for name in encoder.names(shown[column])]
        width = self.sentence_model_.width if self.sentence_model_ else 0
        names += [f"{shown[column]} embedding {index}" for column in _text_columns(self) for index in range(width)]
        return np.array(names, object)

    @property
    def embedding_columns_(self) -> slice:
        """Where the embeddings lie in the result of ``transform``: at its end. Empty if there are none."""
        check_is_fitted(self)
        start = sum(encoder.width for encoder in self.encoders_.values()) if self.encoders_ else self.n_features_in_
        width = self.sentence_model_.width if self.sentence_model_ else 0
        return slice(start, start + width * len(_text_columns(self)))

    def _learn(self, rows: Samples) -> dict[Name, Matrix]:
        """Fit, and return the text columns' matrices, which come with it."""
        self.image_side_ = _IMAGE_SIDE
        rows = _thinned(rows, self.image_side_)
        self.encoders_: dict[Name, ColumnEncoder] = {}
        self.n_features_in_ = int(np.prod(rows.shape[1:]))
        if not self.n_features_in_:
            raise WeaklabelError("X has no columns, so there is nothing for a classifier to learn from.")
        encoded: dict[Name, Matrix] = {}
        passes_through = sparse.issparse(rows) or (is_numeric(rows) and (rows.ndim > 2 or np.isfinite(rows).all()))
        columns = {} if passes_through else _columns(rows)
        for name, values in columns.items():
            kind = encoder_class(name, values)
            if kind is None:
                self.encoders_[name] = NumberColumn.unused()
            elif kind is TextColumn:
                self.encoders_[name], encoded[name] = TextColumn.learn_and_encode(values)
            else:
                self.encoders_[name] = kind.learn(values)
        self.sentence_model_ = self._find_sentence_model()
        return encoded

    def _find_sentence_model(self) -> SentenceModel | None:
        if not isinstance(self.embed, bool | np.bool_ | str | Path | None) or self.embed == "":
            raise WeaklabelError(f"embed must be True, False, or a model's name or folder; got {self.embed!r}.")
        if not self.embed:
            return None
        if not _text_columns(self):
            warnings.warn("None of the feature columns holds text, so nothing is embedded.", WeaklabelWarning, 4)
            return None
        return SentenceModel.find(self.embed if isinstance(self.embed, str | Path) else DEFAULT_MODEL)

    def _matrix(self, rows: Samples, encoded: dict[Name, Matrix]) -> Matrix:
        """``encoded`` has the matrices of any columns that are done already."""
        rows = _thinned(rows, self.image_side_)
        if not self.encoders_:
            matrix = as_matrix(rows)
            if matrix.shape[1] != self.n_features_in_:
                raise WeaklabelError(f"X has {matrix.shape[1]:,} columns; the model has {self.n_features_in_:,}.")
            return matrix
        columns, scale = _inputs(self, rows), np.float32(non_text_scale(self))
        blocks = []
        for name, encoder in self.encoders_.items():
            block = encoded[name] if name in encoded else encoder.encode(columns[name])
            blocks.append(block if isinstance(encoder, TextColumn) else block * scale)
        if self.sentence_model_:
            blocks += [self.sentence_model_.embed(as_texts(columns[name]), self.cache) for name in _text_columns(self)]
        if all(isinstance(encoder, NumberColumn) for encoder in self.encoders_.values()):
            return np.hstack(blocks)
        return blocks[0] if len(blocks) == 1 else sparse.hstack(list(map(sparse.csr_array, blocks)), format="csr")


class ColumnBlock(NamedTuple):
    """An input column, and where its features lie in the result of ``transform``."""

    name: Name
    encoder: ColumnEncoder
    features: slice


def column_blocks(features: DefaultFeatures) -> list[ColumnBlock]:
    ends = accumulate(encoder.width for encoder in features.encoders_.values())
    return [
        ColumnBlock(name, encoder, slice(end - encoder.width, end))
        for (name, encoder), end in zip(features.encoders_.items(), ends, strict=True)
    ]


def input_columns(features: DefaultFeatures, X: Any) -> dict[Name, pd.Series]:
    """The columns of a table under their names in training. Names decide, unless either side has none."""
    rows, fitted_names = as_samples(X), features.encoders_.keys()
    if sparse.issparse(rows):
        raise WeaklabelError("The model was fitted on texts or a table, but X is a sparse matrix.")
    columns = _columns(rows)
    if all(name in columns for name in fitted_names):
        return {name: columns[name] for name in fitted_names}
    if None in fitted_names and "text" in columns:
        return {None: columns["text"]}
    both_named = all(any(isinstance(name, str) for name in names) for names in (columns, fitted_names))
    if not both_named and len(columns) == len(fitted_names):
        return dict(zip(fitted_names, columns.values(), strict=True))
    missing = ["text" if name is None else name for name in fitted_names if name not in columns]
    raise WeaklabelError(f"X lacks the columns {listing(missing)}, which the model was fitted on.")


def main_column(features: DefaultFeatures) -> Name:
    """The text column with the most terms."""
    return max(_text_columns(features), key=lambda name: features.encoders_[name].width)


def main_text(features: DefaultFeatures, X: Any) -> pd.Series | np.ndarray | None:
    """The values of the main column, or None if no column has terms."""
    has_terms = any(features.encoders_[name].width for name in _text_columns(features))
    return _inputs(features, as_samples(X))[main_column(features)] if has_terms else None


def non_text_scale(features: DefaultFeatures) -> float:
    """The factor by which the columns of numbers and categories come to share one unit of length."""
    sharing = sum(not isinstance(encoder, TextColumn) and encoder.width > 0 for encoder in features.encoders_.values())
    return max(1, sharing) ** -0.5


def _text_columns(features: DefaultFeatures) -> list[Name]:
    return [name for name, encoder in features.encoders_.items() if isinstance(encoder, TextColumn)]


def _inputs(features: DefaultFeatures, rows: Any) -> dict[Name, Any]:
    """``input_columns``, but bare texts stay an array: for one text, pandas would take longer than the rest."""
    if rows.ndim == 1 and rows.dtype == object and len(features.encoders_) == len(_text_columns(features)) == 1:
        return dict.fromkeys(features.encoders_, rows)
    return input_columns(features, rows)


def _thinned(rows: Any, side: int) -> Samples:
    """Images keep a coarse grid of their pixels."""
    if rows.ndim <= 2:
        return rows
    row_step, column_step = (math.ceil(length / side) for length in rows.shape[1:3])
    return rows[:, ::row_step, ::column_step]


def _columns(rows: Any) -> dict[Name, pd.Series]:
    if rows.ndim == 1 and not is_numeric(rows):
        return {None: pd.Series(rows, dtype=object)}
    frame = pd.DataFrame(rows)
    if frame.columns.has_duplicates:
        raise WeaklabelError(f"X has more than one column named {listing(frame.columns[frame.columns.duplicated()])}.")
    return {name if isinstance(name, int) else str(name): values for name, values in frame.items()}
