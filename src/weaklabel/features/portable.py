"""Fitted features as scikit-learn's transformers, which call only the standard library, NumPy and pandas.

Plain pickle keeps a function by its name, so each step is a function of those packages with its arguments bound.
"""

import re
import unicodedata
from functools import partial
from operator import attrgetter, itemgetter, methodcaller
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from weaklabel.features.columns import CategoryColumn, Landmarks, NumberColumn
from weaklabel.features.default import DefaultFeatures, column_blocks, main_column, non_text_scale
from weaklabel.features.text import FRAGMENT_WEIGHT, Fragments, TextColumn
from weaklabel.text.tokens import word_characters

AS_TEXTS = methodcaller("astype", "string"), methodcaller("fillna", ""), methodcaller("tolist")
# Python's lower case gives the first two characters, and the second another form at the end of a word.
_LOWER_ALONE = str.maketrans("\N{LATIN CAPITAL LETTER I WITH DOT ABOVE}Σ", "i\N{GREEK SMALL LETTER SIGMA}")


def chain(*steps: Any) -> Pipeline:
    """A pipeline of transformers and plain functions."""
    return make_pipeline(*(step if isinstance(step, BaseEstimator) else FunctionTransformer(step) for step in steps))


def text_features(column: TextColumn, fragments: Fragments | None) -> Pipeline:
    """From a list of texts to the features of ``column``, and then those of ``fragments``."""
    cutting = (
        partial(unicodedata.normalize, "NFKC"),
        methodcaller("translate", _LOWER_ALONE),
        re.compile(rf"[{word_characters()}]+|\S").findall,
        " ".join,
    )
    terms = list(map(column.term, range(column.width)))
    parts = [("words", _tfidf(terms, column.idf, token_pattern=r"\S+", ngram_range=(1, 2)))]
    if fragments:
        parts.append(("fragments", _tfidf(fragments.pieces, fragments.idf, analyzer="char_wb", ngram_range=(3, 4))))
    union = FeatureUnion(parts, transformer_weights={"fragments": FRAGMENT_WEIGHT} if fragments else None)
    return chain(*(partial(map, step) for step in cutting), list, union)


def _tfidf(terms: list[str], idf: np.ndarray, **options: Any) -> TfidfVectorizer:
    vectoriser = TfidfVectorizer(vocabulary=list(terms), sublinear_tf=True, **options).fit([""])
    vectoriser.idf_ = idf.astype(float)
    return vectoriser


def table_features(features: DefaultFeatures, columns: list[str], fragments: Fragments | None) -> Pipeline:
    """From a data frame to the same matrix as ours. ``columns`` has its name for each of the encoders."""
    parts, places, numbers = [], [], {}  # ``places`` says where in our matrix each column of the parts lies
    scaled = methodcaller("__mul__", non_text_scale(features))
    for column, (name, encoder, block) in zip(columns, column_blocks(features), strict=True):
        if isinstance(encoder, TextColumn) and encoder.width:
            own = fragments if name == main_column(features) else None
            parts.append(chain(itemgetter(column), *AS_TEXTS, text_features(encoder, own)))
            end = features.embedding_columns_.stop
            places += [*range(block.start, block.stop), *range(end, end + len(own.pieces if own else ()))]
        elif isinstance(encoder, CategoryColumn) and encoder.width:
            parts.append(chain(itemgetter(column), *_categories(encoder), scaled))
            places += range(block.start, block.stop)
        elif isinstance(encoder, NumberColumn) and encoder.width:
            numbers[column] = encoder, block.start
    if numbers:
        encoders = [encoder for encoder, _ in numbers.values()]
        parts.append(chain(itemgetter(list(numbers)), *_numbers(encoders), scaled))
        places += [at + mark for mark in (0, 1) for encoder, at in numbers.values() if mark < encoder.width]
    union = FeatureUnion([(f"part_{at}", part) for at, part in enumerate(parts)])
    return chain(union, itemgetter((slice(None), np.argsort(places))))


def _categories(encoder: CategoryColumn) -> list[Any]:
    marks = OneHotEncoder(categories=[list(encoder.categories)], handle_unknown="ignore")
    tidy = [attrgetter("str"), methodcaller("strip"), attrgetter("str"), methodcaller("lower")]
    as_column = methodcaller("to_numpy", object), methodcaller("reshape", -1, 1)
    return [*AS_TEXTS[:2], *tidy, *as_column, marks.fit(np.array(encoder.categories, object)[:, None])]


def _numbers(encoders: list[NumberColumn]) -> list[Any]:
    """All the numbers, and then the marks for missing ones."""
    mean, spread, farthest, width = np.array([(one.mean, one.spread, one.farthest, one.width) for one in encoders]).T
    imputer = SimpleImputer(strategy="constant", fill_value=0, add_indicator=True)
    return [
        methodcaller("apply", pd.to_numeric, errors="coerce"),
        methodcaller("astype", float),
        partial(np.nan_to_num, nan=np.nan, posinf=np.nan, neginf=np.nan),
        _scaler(mean, spread),
        methodcaller("clip", -farthest, farthest),
        imputer.fit([mean, np.where(width > 1, np.nan, 0)]),
    ]


def _scaler(mean: np.ndarray, spread: np.ndarray) -> StandardScaler:
    scaler = StandardScaler().fit([mean])
    scaler.scale_, scaler.var_ = spread, np.square(spread)
    return scaler


def landmark_features(landmarks: Landmarks) -> FeatureUnion:
    """The columns that it is given, and then one per landmark."""
    kernel = Nystroem(gamma=1, n_components=1).fit(landmarks.points[:1])
    kernel.n_components, kernel.components_ = len(landmarks.points), landmarks.points.astype(float)
    kernel.normalization_ = landmarks.mixing.T.astype(float)
    scaler = _scaler(landmarks.centre.astype(float), 1 / landmarks.scale.astype(float))
    return FeatureUnion([("given", FunctionTransformer()), ("landmarks", chain(scaler, kernel))])
