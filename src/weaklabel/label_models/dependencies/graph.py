"""The dependency graph: merge copies, let robust PCA propose edges, and test them."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from weaklabel.compiled import one_blas_thread
from weaklabel.label_models.dependencies.moments import (
    FEWEST_PER_OUTCOME,
    Correlations,
    busiest_sources,
    correlate,
    outcome_moments,
)
from weaklabel.label_models.dependencies.residuals import Residuals, residuals
from weaklabel.label_models.dependencies.robust_pca import edge_weights, sparse_and_low_rank
from weaklabel.votes.classes import ClassName
from weaklabel.votes.container import Votes
from weaklabel.votes.matching import VotesLike, as_votes, with_sources
from weaklabel.votes.pairs import as_outcomes, count_pairs
from weaklabel.votes.tallies import cell_counts

MOST_FEATURES = 256  # one per source and class that it uses; the work is cubic in them
_THRESHOLD = 0.1  # the paper's T, on the scale of a partial correlation
_NEAR_COPY = 0.6
_FALSE_EDGE_RISK = 0.01
_FEWEST_ANSWERS = 50  # workers who share a page of tasks often agree on all of it


@dataclass(frozen=True)
class Structure:
    """Sources by position. An edge names only the first source of a group of copies."""

    copies: list[tuple[int, ...]]
    edges: list[tuple[int, int]]  # strongest first
    strengths: list[float]  # of each edge: the correlation given the class, 0 to 1

    def pairs(self) -> list[tuple[int, int]]:
        """Every dependent pair, copies included, in order."""
        group = {members[0]: members for members in self.copies}
        pairs = [pair for members in self.copies for pair in combinations(members, 2)]
        pairs += [(a, b) for i, j in self.edges for a in group.get(i, (i,)) for b in group.get(j, (j,))]
        return sorted((min(pair), max(pair)) for pair in pairs)

    def renumbered(self, positions: np.ndarray) -> "Structure":
        """The same graph, where source ``i`` is called ``positions[i]``."""
        at = positions.tolist()
        copies = [tuple(at[i] for i in members) for members in self.copies]
        return Structure(copies, [(at[i], at[j]) for i, j in self.edges], self.strengths)


def learn_dependencies(votes: VotesLike, classes: Iterable[ClassName] | None = None) -> list[tuple[str, str]]:
    """Find the pairs of sources that agree more, or less, than the class explains. It needs no gold.

    Parameters
    ----------
    votes : Votes, data frame or array of shape (n_rows, n_sources)
        The sources' votes. A few hundred rows show only strong dependence, and three sources show none.
    classes : list, optional
        The names of the classes. By default, those of the votes.

    Returns
    -------
    list of pairs of str
        The dependent sources, exact copies included. A label model takes this as ``dependencies``.

    Examples
    --------
    >>> import numpy as np
    >>> import weaklabel as wl
    >>> rng = np.random.default_rng(0)
    >>> truth = rng.integers(2, size=(3000, 1))
    >>> votes = np.where(rng.random((3000, 6)) < 0.75, truth, 1 - truth)
    >>> votes[:2000, 5] = votes[:2000, 4]
    >>> wl.learn_dependencies(votes)
    [('source_4', 'source_5')]
    """
    votes = as_votes(votes, classes)
    return [(votes.sources[i], votes.sources[j]) for i, j in structure_of(votes).pairs()]


def structure_of(votes: Votes) -> Structure:
    """``find_structure`` for votes in memory, on the busiest sources where there are very many."""
    kept = busiest_sources(cell_counts(votes))
    gram = count_pairs(with_sources(votes, tuple(votes.sources[j] for j in kept)))
    return find_structure(gram, len(votes), len(votes.classes)).renumbered(kept)


def find_structure(gram: np.ndarray, rows: float, k: int) -> Structure:
    """Copies and edges from ``gram = indicators.T @ indicators`` over ``rows`` rows and ``k`` classes.

    Counts may be fractional, as under forgetting.
    """
    as_cast = np.asarray(gram, float)
    gram = as_outcomes(as_cast, k)
    counts = gram.diagonal().reshape(-1, k)
    cast = counts.sum(axis=1)
    chooses = counts.max(axis=1) < 0.99 * cast
    is_panel = 2 * chooses.sum() > (cast > 0).sum()
    eligible = cast >= np.where(chooses | is_panel, _FEWEST_ANSWERS, FEWEST_PER_OUTCOME)
    copies = _copies(as_cast, k, eligible)
    eligible[[j for members in copies for j in members[1:]]] = False

    outcomes = np.column_stack([counts, rows - cast]) >= FEWEST_PER_OUTCOME
    # Who answers which task says nothing about dependence, so a source with a choice is also judged on answers alone.
    answers = outcomes & ~np.outer(chooses, np.arange(k + 1) == k)
    tested = _within_budget(counts, outcomes.sum(axis=1) - 1, eligible & (answers.sum(axis=1) > 1))
    if len(tested) < 3:
        return Structure(copies, [], [])
    cells = (tested[:, None] * k + np.arange(k)).ravel()
    joint = outcome_moments(gram[np.ix_(cells, cells)], rows, k)
    masks = [outcomes[tested]] if np.array_equal(outcomes, answers) else [outcomes[tested], answers[tested]]
    with one_blas_thread():
        strength = np.triu(_edge_strengths([correlate(joint, mask) for mask in masks], rows, k - 1))
    first, second = np.nonzero(strength)
    order = np.argsort(-strength[first, second], kind="stable")
    edges = list(zip(tested[first[order]].tolist(), tested[second[order]].tolist(), strict=True))
    return Structure(copies, edges, strength[first, second][order].tolist())


def _copies(gram: np.ndarray, k: int, eligible: np.ndarray) -> list[tuple[int, ...]]:
    m = len(eligible)
    agree = np.einsum("icjc->ij", gram.reshape(m, k, m, k))
    same = (agree >= (1 - 1e-9) * np.maximum.outer(agree.diagonal(), agree.diagonal())) & np.outer(eligible, eligible)
    return sorted({tuple(np.flatnonzero(row).tolist()) for row in same[same.sum(axis=1) > 1]})


def _within_budget(counts: np.ndarray, sizes: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    order = np.lexsort((-(counts**2).sum(axis=1), -counts.sum(axis=1)))
    order = order[eligible[order]]
    return np.sort(order[np.cumsum(sizes[order]) <= MOST_FEATURES])


def _edge_strengths(views: list[Correlations], rows: float, rank: int) -> np.ndarray:
    """The strength of each confirmed edge, else 0. ``views[0]`` counts silence as an outcome, as the paper does."""
    whole, sources = views[0], len(views[0].sizes)
    if not all(_beyond_chance(residuals(view, rank), 1, _THRESHOLD / 2).any() for view in views):
        return np.zeros((sources, sources))
    proposed = edge_weights(whole, sparse_and_low_rank(whole, rows)[0]) > _THRESHOLD
    # Several near copies look like a class of their own to robust PCA, which then puts them in the low-rank part.
    alike = whole.block_squares(whole.matrix) > _NEAR_COPY**2 * np.minimum.outer(whole.sizes, whole.sizes)
    tests = np.where(proposed, proposed.sum(), sources * (sources - 1)) / 2
    standing = ~np.eye(sources, dtype=bool)
    for view in views:
        found = residuals(view, rank, suspects=proposed | alike)
        standing &= _beyond_chance(found, tests, _THRESHOLD)
        tests = np.maximum(standing.sum() / 2, 1)
    return found.strength * standing


def _beyond_chance(found: Residuals, tests: np.ndarray | float, least: float) -> np.ndarray:
    return (found.p_value * tests < _FALSE_EDGE_RISK) & (found.strength > least)
