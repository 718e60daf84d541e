"""What votes say and add up to, whether they are hard, soft or sets."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.votes.container import (
    Votes,
    is_hard,
    named_classes,
    vote_codes,
    vote_count,
    vote_layers,
    vote_rows,
    vote_shares,
    vote_sources,
)
from weaklabel.votes.packing import count_cells
from weaklabel.votes.shares import evenly, scaled


def confidences(votes: Votes) -> np.ndarray:
    """How sure each vote is of what it names: 0 would be a guess, and a hard vote or a set has 1."""
    return np.ones(vote_count(votes)) if is_hard(votes) else vote_layers(votes).confidence


def leanings(votes: Votes) -> sparse.csr_array:
    """``named_classes`` times ``confidences``: where a weight for the vote goes."""
    return vote_shares(votes) if is_hard(votes) else scaled(vote_layers(votes).named, vote_layers(votes).confidence)


def vote_kinds(votes: Votes) -> np.ndarray:
    """A number for each vote, which it shares with the votes that name the same classes."""
    named = named_classes(votes)
    return pd.factorize(np.add.reduceat(pd.util.hash_array(named.indices + 1), named.indptr[:-1]))[0]


def has_sets(votes: Votes) -> bool:
    return not is_hard(votes) and vote_layers(votes).named.nnz > vote_count(votes)


def chance_right(votes: Votes, proba: np.ndarray) -> np.ndarray:
    """For each vote, the probability under these labels of the classes that it names."""
    if not has_sets(votes):
        return proba[vote_rows(votes), vote_codes(votes)]
    named = named_classes(votes).tocoo()
    return np.minimum(np.bincount(named.row, proba[vote_rows(votes)[named.row], named.col]), 1)


def names_class(votes: Votes, codes: np.ndarray) -> np.ndarray:
    """Whether each vote names the class that ``codes`` gives its row."""
    if not has_sets(votes):
        return codes[vote_rows(votes)] == vote_codes(votes)
    named = named_classes(votes).tocoo()
    return np.bincount(named.row, codes[vote_rows(votes)[named.row]] == named.col) > 0


def vote_labels(votes: Votes) -> list[Any]:
    """Each vote for a reader: its class, or text such as "cat or dog" and "spam (80%)"."""
    named, shares, labels = named_classes(votes), vote_shares(votes), []
    for at in range(vote_count(votes)):
        names = [votes.classes[code] for code in sorted(named.indices[named.indptr[at] : named.indptr[at + 1]])]
        own = shares.data[shares.indptr[at] : shares.indptr[at + 1]]
        chance = f" ({own.max() * len(names):.0%})" if len(own) > len(names) else ""
        labels.append(names[0] if len(own) == 1 else " or ".join(map(str, names)) + chance)
    return labels


def source_totals(votes: Votes) -> np.ndarray:
    """The number of votes of each source."""
    m, k = len(votes.sources), len(votes.classes)
    return count_cells(votes.cells, m * k).reshape(m, k).sum(axis=1)


def in_cells(votes: Votes, by_class: sparse.csr_array) -> sparse.csr_array:
    """A (votes, classes) matrix with each line moved to its source's columns, shape (votes, sources * classes)."""
    k = len(votes.classes)
    columns = by_class.indices + np.repeat(vote_sources(votes) * k, np.diff(by_class.indptr))
    return sparse.csr_array((by_class.data, columns, by_class.indptr), (vote_count(votes), len(votes.sources) * k))


def in_rows(votes: Votes, by_vote: sparse.csr_array) -> sparse.csr_array:
    """The sum of the lines of each row's votes."""
    parts = by_vote.data, by_vote.indices, by_vote.indptr[votes.indptr]
    return sparse.csr_array(parts, (len(votes), by_vote.shape[1]))


def naming_counts(votes: Votes) -> np.ndarray:
    """How many of each source's votes name each class, shape (sources, classes)."""
    if not has_sets(votes):
        return cell_counts(votes)
    return in_cells(votes, named_classes(votes)).sum(axis=0).astype(int).reshape(-1, len(votes.classes))


def unipolar_sources(votes: Votes) -> np.ndarray:
    """Whether each source votes, and always names the same class or the same set."""
    counts = naming_counts(votes)
    return counts.any(axis=1) & (counts == (counts > 0) * source_totals(votes)[:, None]).all(axis=1)


def cell_counts(votes: Votes) -> np.ndarray:
    """How often each source voted for each class, shape (sources, classes). A set's members share its vote."""
    shape = len(votes.sources), len(votes.classes)
    if has_sets(votes):
        return indicators(votes).sum(axis=0).reshape(shape)
    return count_cells(votes.cells, shape[0] * shape[1]).reshape(shape)


def indicators(votes: Votes) -> sparse.csr_array:
    """1 in the column of a vote's source and class, shape (rows, sources * classes). A set's members share it."""
    if has_sets(votes):
        return in_rows(votes, in_cells(votes, evenly(named_classes(votes))))
    shape = len(votes), len(votes.sources) * len(votes.classes)
    return sparse.csr_array((np.ones(len(votes.cells)), votes.cells, votes.indptr), shape=shape)
