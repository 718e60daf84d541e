"""Figure 3's simulation: how often the difference model finds the 3 relevant features among 100."""

import numpy as np

from weaklabel.classifiers.socratic.difference import lasso_path

FEATURES, RELEVANT = 100, 3
CORRELATIONS = (0.2, 0.4, 0.6)
SIZES = (10, 20, 35, 50, 75, 100, 150, 200, 300, 500, 750, 1000)
TRIALS = 200


def recovery_rate(correlation: float, rows: int, trials: int = TRIALS) -> float:
    """The share of trials in which the relevant features, with E[X Y] = ``correlation``, enter the path first."""
    rng, found = np.random.default_rng(rows), 0
    for _ in range(trials):
        disagrees, relevant = rng.random(rows) < 0.5, rng.choice(FEATURES, RELEVANT, replace=False)
        matches = np.full(FEATURES, 0.5)
        matches[relevant] = (1 + correlation) / 2
        features = (rng.random((rows, FEATURES)) < matches) == disagrees[:, None]
        found += set(lasso_path(features, 2.0 * disagrees - 1, RELEVANT)) == set(relevant)
    return found / trials


def recovery_rates() -> dict[str, list[float]]:
    return {str(correlation): [recovery_rate(correlation, rows) for rows in SIZES] for correlation in CORRELATIONS}
