"""What a fitted model may remember of its training rows.

A model file is shared more widely than the data was, so it keeps only what several different rows have in common.
"""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

ROWS_FOR_A_VALUE = 10  # for a category, or a word with a digit in it, as those often are one person's own
_SHARE_OF_A_TABLE = 0.1  # what fills so much of a table is kept too, or a tiny table would leave nothing to learn from
_SMALL_TABLE = 250  # with fewer texts, asking for a third one costs a point of accuracy
_DIGIT = re.compile(r"\d")


def may_keep(different_rows: ArrayLike, needed: ArrayLike, rows: ArrayLike, all_rows: int) -> np.ndarray:
    """Whether each value is common enough, given how many different rows have it, and how many with their copies."""
    return np.greater_equal(different_rows, needed) | np.greater_equal(rows, max(1, _SHARE_OF_A_TABLE * all_rows))


def texts_for_a_term(all_texts: int) -> int:
    """In how many different texts a word or a pair of words must occur. Copies of one text count once."""
    return 2 if all_texts < _SMALL_TABLE else 3


def texts_needed(words: Sequence[str], all_texts: int) -> np.ndarray:
    """In how many different texts each of these words, or pieces of words, must occur."""
    has_digit = np.fromiter((_DIGIT.search(word) is not None for word in words), bool, len(words))
    return np.where(has_digit, ROWS_FOR_A_VALUE, texts_for_a_term(all_texts))
