"""The difference model: which binary features explain where the label model and the end model disagree."""

import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin

from weaklabel.features.conditions import Cuts
from weaklabel.features.default import DefaultFeatures, column_blocks
from weaklabel.features.inputs import Matrix
from weaklabel.features.text import TextColumn

_TINY = 1e-9
LEAST_VOTED_ROWS = 30  # subsets with fewer were often not real, by gold
_FILLER = {
    "http",
    "https",
    "www",
    "com",
    "org",
    "html",
    "amp",
    "quot",
    "don",
    "didn",
    "doesn",
    "isn",
}


def candidate_cuts(matrix: Matrix, features: TransformerMixin, voted: np.ndarray, is_text: bool) -> Cuts:
    """The binary features that a person could act on: with enough ``voted`` rows on each side, and no mere filler.

    ``features`` made the matrix; ``is_text`` says that it read bare texts, so that its names are terms.
    """
    cuts = Cuts.learn(matrix, features)
    inside = cuts.apply(matrix).T @ voted.astype(int)
    cuts = cuts[np.minimum(inside, voted.sum() - inside) >= LEAST_VOTED_ROWS]
    terms = _terms(cuts.columns, features, is_text)
    return cuts[np.array([column not in terms or is_telling(terms[column]) for column in cuts.columns], bool)]


def is_telling(term: str) -> bool:
    """Whether a term is made of words, of which one is no stop word, scrap of an address, or pair of letters."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS  # slow to load, and predicting does without it

    words = term.lower().split()
    # Bytes are counted, as a single character is a whole word in Chinese.
    return all(any(map(str.isalnum, word)) for word in words) and any(
        len(word.encode()) > 2 and word not in _FILLER and word not in ENGLISH_STOP_WORDS for word in words
    )


def _terms(columns: np.ndarray, features: TransformerMixin, is_text: bool) -> dict[int, str]:
    """The term behind each of these columns that has one."""
    if isinstance(features, DefaultFeatures):
        texts = [(encoder, block) for _, encoder, block in column_blocks(features) if isinstance(encoder, TextColumn)]
        return {
            at: text.term(at - block.start) for text, block in texts for at in columns if block.start <= at < block.stop
        }
    try:
        names = features.get_feature_names_out() if is_text or hasattr(features, "vocabulary_") else None
    except AttributeError:  # a pipeline has the method even when one of its steps lacks it
        names = None
    return {} if names is None else {at: str(names[at]).rpartition("__")[2] for at in columns}


def disagreement(label_proba: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """From -1 to 1, given the end model's class codes. For two classes this is the paper's ``-Y_G Y_D``."""
    return 1 - 2 * label_proba[np.arange(len(predicted)), predicted]


def lasso_path(features: sparse.sparray | np.ndarray, target: np.ndarray, count: int) -> list[int]:
    """The first ``count`` columns to enter the LASSO path of Eq. 3, in order; fewer if the path ends.

    Least-angle regression follows the path exactly, a column at a time, for two sparse products a step. The intercept,
    which the paper lacks, comes from centring the products and not the matrix. A copy of a chosen column never enters.
    """
    matrix = sparse.csc_array(features, dtype=float)
    if not min(*matrix.shape, count):
        return []
    correlations = matrix.T @ (target - target.mean())
    first, level = int(np.abs(correlations).argmax()), np.abs(correlations).max()
    if level < _TINY:
        return []
    entered, active, coefficients, floor = [first], [first], np.zeros(1), level * _TINY
    for _ in range(8 * count):  # columns can leave and return
        if len(entered) == count:
            break
        columns = matrix[:, active]
        totals = columns.sum(axis=0)
        gram = (columns.T @ columns).toarray() - np.outer(totals, totals) / len(target)
        direction = np.linalg.lstsq(gram, np.sign(correlations[active]), rcond=None)[0]
        fitted = columns @ direction
        slopes = matrix.T @ (fitted - fitted.mean())
        joining = _joining_times(correlations, slopes, level)
        joining[active] = np.inf
        leaving = np.divide(
            -coefficients, direction, out=np.full(len(active), np.inf), where=coefficients * direction < 0
        )
        time = min(joining.min(), leaving.min())
        if level - time < floor:
            break
        correlations, coefficients, level = correlations - time * slopes, coefficients + time * direction, level - time
        if leaving.min() <= joining.min():
            del active[leaving.argmin()]
            coefficients = np.delete(coefficients, leaving.argmin())
        else:
            active, coefficients = [*active, int(joining.argmin())], np.append(coefficients, 0)
            entered = list(dict.fromkeys([*entered, active[-1]]))
    return entered


def _joining_times(correlations: np.ndarray, slopes: np.ndarray, level: float) -> np.ndarray:
    """How far the penalty falls before each column is as correlated with the residual as the active ones."""
    times = np.full(len(slopes), np.inf)
    for sign in (1, -1):
        closing = 1 - sign * slopes
        gap = np.maximum(level - sign * correlations, 0)
        np.minimum(times, np.divide(gap, closing, out=np.full(len(gap), np.inf), where=closing > 1e-7), out=times)
    return times
