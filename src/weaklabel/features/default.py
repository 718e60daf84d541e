"""Features for texts and for tables of text, numbers and categories."""

import warnings
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from weaklabel.errors import WeaklabelError, WeaklabelWarning, listing
from weaklabel.features.columns import Encoder, NumberColumn, learn_encoder
from weaklabel.features.inputs import Matrix, Samples, as_matrix, as_samples, as_texts, is_numeric
from weaklabel.features.text import TextColumn
from weaklabel.hub.sentences import DEFAULT_MODEL, SentenceModel
from weaklabel.storage.atomic import PathLike
from weaklabel.storage.fields import stored
from weaklabel.storage.model_files import Saveable

Name = str | int | None

_IMAGE_SIDE = 16


@stored("default_features", "embed encoders_ n_features_in_ image_side_ sentence_model_")
class DefaultFeatures(Saveable, TransformerMixin, BaseEstimator):
    """TF-IDF for text, standardised numbers, and one mark per category. A matrix of numbers passes through.

    Each text column has unit length, and the other columns share one unit between them.

    ``embed=True`` adds a pretrained English model's embedding of each text column, after all other features. It also
    takes another model's name on the Hugging Face hub, or its folder. With a ``cache`` folder, the embeddings are
    kept between runs.
    """

    def __init__(self, *, embed: bool | PathLike = False, cache: PathLike | None = None) -> None:
        self.embed = str(embed) if isinstance(embed, Path) else embed  # a saved file holds text without a pickle
        self.cache = cache

    @cached_property
    def cache(self) -> PathLike | None:
        """Left out of a saved file, which should not write to this machine's folders elsewhere."""
        return None

    def fit(self, X: Any, y: Any = None) -> Self:
        self.image_side_ = _IMAGE_SIDE
        rows = _thinned(as_samples(X), self.image_side_)
        self.encoders_: dict[Name, Encoder] = {}
        self.n_features_in_ = int(np.prod(rows.shape[1:]))
        if not (sparse.issparse(rows) or (is_numeric(rows) and (rows.ndim > 2 or np.isfinite(rows).all()))):
            self.encoders_ = {name: learn_encoder(name, values) for name, values in _columns(rows).items()}
        if not self.n_features_in_:
            raise WeaklabelError("X has no columns, so there is nothing for a classifier to learn from.")
        self.sentence_model_ = self._find_sentence_model()
        return self

    def _find_sentence_model(self) -> SentenceModel | None:
        if not isinstance(self.embed, bool | np.bool_ | str | Path | None) or self.embed == "":
            raise WeaklabelError(f"embed must be True, False, or a model's name or folder; got {self.embed!r}.")
        if not self.embed:
            return None
        if not self._text_columns:
            warnings.warn("None of the feature columns holds text, so nothing is embedded.", WeaklabelWarning, 3)
            return None
        return SentenceModel.find(self.embed if isinstance(self.embed, str | Path) else DEFAULT_MODEL)

    @property
    def _text_columns(self) -> list[Name]:
        return [name for name, encoder in self.encoders_.items() if isinstance(encoder, TextColumn)]

    @property
    def blocks_(self) -> list[tuple[Name, Encoder, slice]]:
        """Each input column's name and encoder, and where its features lie in the result of ``transform``."""
        check_is_fitted(self)
        ends = accumulate(encoder.width for encoder in self.encoders_.values())
        pairs = zip(self.encoders_.items(), ends, strict=True)
        return [(name, encoder, slice(end - encoder.width, end)) for (name, encoder), end in pairs]

    @property
    def embedding_columns_(self) -> slice:
        """Where the embeddings lie in the result of ``transform``: at its end. Empty if there are none."""
        check_is_fitted(self)
        start = sum(encoder.width for encoder in self.encoders_.values()) if self.encoders_ else self.n_features_in_
        width = self.sentence_model_.width if self.sentence_model_ else 0
        return slice(start, start + width * len(self._text_columns))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """A name for each column of ``transform``'s result, such as ``text: new york``, ``age`` or ``city=paris``."""
        check_is_fitted(self)
        if not self.encoders_:
            plain = (f"x{index}" for index in range(self.n_features_in_))
            return np.array(list(plain if input_features is None else input_features), object)
        shown = {name: f"x{name}" if isinstance(name, int) else name or "text" for name in self.encoders_}
        names = [name for column, encoder in self.encoders_.items() for name in encoder.names(shown[column])]
        width = self.sentence_model_.width if self.sentence_model_ else 0
        names += [f"{shown[column]} embedding {index}" for column in self._text_columns for index in range(width)]
        return np.array(names, object)

    def transform(self, X: Any) -> Matrix:
        """A matrix with a row per item: dense if every column holds numbers, otherwise sparse."""
        check_is_fitted(self, "encoders_")
        rows = _thinned(as_samples(X), self.image_side_)
        if not self.encoders_:
            matrix = as_matrix(rows)
            if matrix.shape[1] != self.n_features_in_:
                raise WeaklabelError(f"X has {matrix.shape[1]:,} columns; the model has {self.n_features_in_:,}.")
            return matrix
        columns, share = self._inputs(rows), np.float32(self.share_)
        blocks = [
            encoder.encode(columns[name]) if isinstance(encoder, TextColumn) else encoder.encode(columns[name]) * share
            for name, encoder in self.encoders_.items()
        ]
        if self.sentence_model_:
            blocks += [self.sentence_model_.embed(as_texts(columns[name]), self.cache) for name in self._text_columns]
        if all(isinstance(encoder, NumberColumn) for encoder in self.encoders_.values()):
            return np.hstack(blocks)
        return blocks[0] if len(blocks) == 1 else sparse.hstack(list(map(sparse.csr_array, blocks)), format="csr")

    def input_columns(self, X: Any) -> dict[Name, pd.Series]:
        """The columns of a table under their names in training. Names decide, unless either side has none."""
        rows = as_samples(X)
        if sparse.issparse(rows):
            raise WeaklabelError("The model was fitted on texts or a table, but X is a sparse matrix.")
        columns = _columns(rows)
        if all(name in columns for name in self.encoders_):
            return {name: columns[name] for name in self.encoders_}
        if None in self.encoders_ and "text" in columns:
            return {None: columns["text"]}
        named = all(any(isinstance(name, str) for name in names) for names in (columns, self.encoders_))
        if not named and len(columns) == len(self.encoders_):
            return dict(zip(self.encoders_, columns.values(), strict=True))
        missing = ["text" if name is None else name for name in self.encoders_ if name not in columns]
        raise WeaklabelError(f"X lacks the columns {listing(missing)}, which the model was fitted on.")

    def _inputs(self, rows: Any) -> dict[Name, Any]:
        """``input_columns``, but bare texts stay an array: for one text, pandas would take longer than the rest."""
        if rows.ndim == 1 and rows.dtype == object and len(self.encoders_) == len(self._text_columns) == 1:
            return dict.fromkeys(self.encoders_, rows)
        return self.input_columns(rows)

    @property
    def main_column_(self) -> Name:
        """The text column with the most terms."""
        return max(self._text_columns, key=lambda name: self.encoders_[name].width)

    def main_text(self, X: Any) -> Any:
        """The values of the main column, or None if no column has terms."""
        has_terms = any(self.encoders_[name].width for name in self._text_columns)
        return self._inputs(as_samples(X))[self.main_column_] if has_terms else None

    @property
    def share_(self) -> float:
        """What each column that is no text is multiplied by."""
        sharing = sum(not isinstance(other, TextColumn) and other.width > 0 for other in self.encoders_.values())
        return max(1, sharing) ** -0.5


def _thinned(rows: Any, side: int) -> Samples:
    """Images keep a coarse grid of their pixels."""
    if rows.ndim <= 2:
        return rows
    return rows[:, :: -(-rows.shape[1] // side), :: -(-rows.shape[2] // side)]


def _columns(rows: Any) -> dict[Name, pd.Series]:
    if rows.ndim == 1 and not is_numeric(rows):
        return {None: pd.Series(rows, dtype=object)}
    frame = pd.DataFrame(rows)
    if frame.columns.has_duplicates:
        raise WeaklabelError(f"X has more than one column named {listing(frame.columns[frame.columns.duplicated()])}.")
    return {name if isinstance(name, int) else str(name): values for name, values in frame.items()}
