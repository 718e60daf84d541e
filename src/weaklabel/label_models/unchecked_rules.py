"""Keep the assumed precision of a rule that no other source can check, however rare its class is.

Beside sources that choose among classes, a fit learns the class balance, and a rare class's prior would outweigh a
plain vote for it. Those sources also seem to vote against a class that none of them ever names, though they do not
know it. Neither is evidence against the rule, so its weight is raised until it overcomes both on its usual rows.
"""

from dataclasses import replace

import numpy as np

from weaklabel.label_models.statistics import Block, Data
from weaklabel.label_models.weights import Weights
from weaklabel.votes.container import vote_cells, vote_rows

_FEW_COVOTES = 0.5  # on average, on the rows of a rule that is mostly alone
_LEAST_LEAD = np.log(3)  # of a plain vote between two classes


def with_unchecked_rules_heard(
    weights: Weights, data: Data, cast: np.ndarray, unipolar: np.ndarray, covotes: np.ndarray | None
) -> Weights:
    """``cast`` counts the votes, shape (sources, classes). ``covotes`` is None if silence has checked every rule."""
    chosen = cast[~unipolar].any(axis=0)
    is_rule = np.count_nonzero(cast, axis=1) == 1
    is_alone = np.zeros(len(cast), bool) if covotes is None else covotes < _FEW_COVOTES
    is_unchecked = ((cast > 0) & is_rule[:, None] & (is_alone[:, None] | ~chosen)).ravel()
    if not chosen.any() or not is_unchecked.any():
        return weights
    is_chooser = np.repeat(~unipolar, data.k)[:, None]
    # What such a source seems to say of a class that only rules name is noise, so it gets the average class's score.
    neutral = weights.table[:, chosen].mean(axis=1, keepdims=True)
    table = np.where(is_chooser & cast.any(axis=0) & ~chosen, neutral, weights.table)
    without_rules = replace(weights, table=table * is_chooser)

    def lead_moments(block: Block) -> np.ndarray:
        """For each cell: its votes, and the sums of the leads that they give their class and of those squared."""
        kept = is_unchecked[vote_cells(block.votes)]
        rows, cells = vote_rows(block.votes)[kept], vote_cells(block.votes)[kept]
        scores = without_rules.scores(block.sums(weights.overlap), as_named=True)[rows] + weights.table[cells]
        is_own = np.arange(data.k) == (cells % data.k)[:, None]
        leads = scores[is_own] - np.where(is_own, -np.inf, scores).max(axis=1)
        return np.array([np.bincount(cells, block.multiplicity[rows] * leads**power, cast.size) for power in range(3)])

    count, total, squares = data.total(lead_moments)
    cells = np.flatnonzero(count)
    mean = total[cells] / count[cells]
    spread = np.sqrt(np.maximum(squares[cells] / count[cells] - mean**2, 0))
    table[cells, cells % data.k] += np.maximum(_LEAST_LEAD - (mean - spread), 0)
    return replace(weights, table=table)
