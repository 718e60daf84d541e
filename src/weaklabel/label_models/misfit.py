"""Test the likelihood without gold: does the class explain how each two sources' votes go together?"""

import numpy as np
from scipy.special import chdtri

from weaklabel.label_models.dependencies.pairs import Pairs

_FALSE_ALARMS = 1e-4  # the share of true models that fail by chance


class PairTest:
    """Chi-squared sums over the pairs of votes of sources that are taken to be independent.

    Two sources are compared on the rows where both have an outcome: a multipolar source where it votes, and a
    unipolar one everywhere. Arrays have a line and a column for each vote that a source ever casts.
    """

    def __init__(self, pairs: Pairs, unipolar: np.ndarray) -> None:
        together, unipolar = pairs.outcomes, unipolar[pairs.kept]
        cast = np.einsum("icic->ic", together)
        source, vote = np.nonzero(cast)
        self._cells = pairs.kept[source], vote
        met, by_source = together[source, vote], np.ix_(source, source)
        total = np.where(unipolar, pairs.rows, cast.sum(axis=1))
        shared = np.where(unipolar[:, None] | unipolar, np.outer(total, total) / pairs.rows, together.sum((1, 3)))
        self._rows = shared[by_source] + 1e-9
        share = np.where(unipolar, cast[source, vote, None], met.sum(axis=2))[:, source] / self._rows
        self._met, self._by_chance = met[:, source, vote], self._rows * share * share.T
        self._spread = (1 - share) * (1 - share.T)

        is_first = pairs.original == np.arange(len(cast))
        independent = np.triu((pairs.repeats == 0) & np.outer(is_first, is_first), 1)[by_source]
        self._tested = independent & ((self._met + self._by_chance) / 2 * self._spread >= 1)
        # A multipolar source's votes add up to its rows, which takes a degree of freedom.
        freedom = np.where(unipolar, 1, 1 - 1 / np.maximum(np.count_nonzero(cast, axis=1), 2))[source]
        self._freedom = np.outer(freedom, freedom)[self._tested]
        parameters = (cast.shape[1] - 1) * freedom @ (self._tested | self._tested.T).any(axis=1)
        self.spare = self._freedom.sum() - parameters
        is_learned = np.triu((pairs.repeats > 0) & np.outer(is_first, is_first), 1) & (not pairs.declared)
        self.excused = np.outer(freedom, freedom)[is_learned[by_source]].sum()  # statistics that edges take away
        self.rows_per_parameter = total.sum() / (cast.shape[1] * freedom.sum())
        self._unipolar_share = np.average(unipolar, weights=cast.sum(axis=1))

    @property
    def power(self) -> float:
        """1 with statistics to spare beyond the parameters. Three sources fit any votes, which proves nothing."""
        return float(np.clip(self.spare - 1, 0, 1))

    def misfit(self, chances: np.ndarray, balance: np.ndarray) -> float:
        """The share of the association beyond chance that P(vote | class) and the class balance fail to explain.

        Multipolar sources get the benefit of the doubt. Unipolar ones, whose wrong fits are much
        more wrong, do not.
        """
        by_class = chances[self._cells]
        mean = by_class @ balance
        modelled = self._by_chance + self._rows * ((by_class * balance) @ by_class.T - np.outer(mean, mean))
        variance = ((self._met + self._by_chance + np.maximum(modelled, 0)) / 3 * self._spread)[self._tested]
        shown, missed = (
            self._freedom @ ((self._met - expected)[self._tested] ** 2 / variance)
            for expected in (self._by_chance, modelled)
        )
        noise = self.spare + (1 - self._unipolar_share) * (chdtri(self.spare, _FALSE_ALARMS) - self.spare)
        signal = shown - self._freedom.sum()
        return float(np.clip((missed - noise) / signal, 0, 1)) if signal > np.sqrt(2 * self._freedom.sum()) else np.nan
