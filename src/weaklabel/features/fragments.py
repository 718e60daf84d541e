"""Pieces of words, which link inflections, misspellings and numbers when there is too little text to learn each."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from weaklabel.features.text import MOST_TERMS, tokenise
from weaklabel.io.fields import stored

_WEIGHT = 0.7  # beside whole words


def _counts(texts: Any, pieces: list[str] | None) -> tuple[sparse.csr_array, CountVectorizer]:
    """Each distinct word is cut up once."""
    rows, tokens = tokenise(texts)
    cutter = CountVectorizer(analyzer="char_wb", ngram_range=(3, 4), vocabulary=pieces, dtype=np.float32)
    per_word = cutter.fit_transform([*tokens.dictionary.to_pylist(), "."])  # it refuses an empty vocabulary
    words = sparse.csr_array(
        (np.ones(len(rows), np.float32), (rows, tokens.indices.to_numpy())), (len(texts), per_word.shape[0])
    )
    return sparse.csr_array(words @ per_word), cutter


@stored("fragments", "pieces idf")
@dataclass(frozen=True, eq=False)
class Fragments:
    """TF-IDF over runs of three and four characters within words."""

    pieces: list[str]
    idf: np.ndarray

    @classmethod
    def learn(cls, texts: Any) -> Self:
        counts, cutter = _counts(texts, None)
        seen = np.bincount(counts.indices, minlength=counts.shape[1])
        kept = np.sort(np.argsort(-seen, kind="stable")[: np.clip(np.count_nonzero(seen > 1), 1, MOST_TERMS)])
        idf = 1 + np.log((1 + len(texts)) / (1 + seen[kept]))
        return cls(cutter.get_feature_names_out()[kept].tolist(), idf.astype(np.float32))

    def encode(self, texts: Any) -> sparse.csr_array:
        matrix = _counts(texts, self.pieces)[0]
        matrix.sort_indices()  # so that a row's sum rounds the same way in any batch
        matrix.data = (1 + np.log(matrix.data)) * self.idf[matrix.indices]
        return normalize(matrix, copy=False) * np.float32(_WEIGHT) if matrix.nnz else matrix
