"""What a fit found out about the sources, by name and in plain words."""

from dataclasses import dataclass

import numpy as np

from weaklabel.errors import listing
from weaklabel.label_models.core.fit import Checks, Solution
from weaklabel.label_models.core.rows import cast_in
from weaklabel.votes.container import Votes

_ANCHORED = "so the labels stay close to a weighted vote and the estimated accuracies are rough"


@dataclass(frozen=True)
class Findings:
    dependencies: list[tuple[str, str]]
    copies: list[tuple[str, ...]]
    warnings: dict[str, str]  # by kind


def findings(solution: Solution, checks: Checks, like: Votes) -> Findings:
    pairs, cast = checks.pairs, cast_in(solution.counts)
    names = [like.sources[source] for source in pairs.kept]
    dependencies = [(names[a], names[b]) for a, b in np.argwhere(np.triu(pairs.dependence))]
    groups = (np.flatnonzero(pairs.original == first) for first in np.flatnonzero(np.bincount(pairs.original) > 1))
    copies = [tuple(names[member] for member in group) for group in groups]
    mute = [like.sources[source] for source in np.flatnonzero(cast.sum(axis=1) == 0)]
    unvoted = [like.classes[code] for code in np.flatnonzero(cast.sum(axis=0) == 0)]

    warnings = _doubts(solution, checks)
    if copies:
        warnings["copies"] = f"These sources are exact copies and count once: {listing(map(' = '.join, copies))}."
    if mute:
        warnings["mute"] = f"No votes from {listing(mute)}; such a source has no effect."
    if unvoted:
        warnings["unvoted"] = f"No source ever votes for {listing(unvoted)}. Add one that does."
    if not solution.converged:
        warnings["unsettled"] = "The fit has not converged: the votes barely constrain it. Add sources or gold."
    return Findings(dependencies, copies, warnings)


def _doubts(solution: Solution, checks: Checks) -> dict[str, str]:
    anchor, cast = solution.plan.anchor, cast_in(solution.counts)
    distinct = round(cast.any(axis=1) @ (1 / anchor.copies))
    if distinct < 3:
        count = "one source" if distinct == 1 else "two sources"
        return {"few": f"Accuracies cannot be learned from only {count}, {_ANCHORED}. Three are the fewest that do."}
    if solution.trust >= 0.5:
        return {}
    fit = checks.speech if checks.speech is not None and anchor.rule_share(cast) > 0.5 else checks.choice
    if fit.is_refuted or fit.misfit > 0.05:
        cause = f"The model fits badly: {min(fit.misfit, 1):.1%} of how the sources agree is not explained by the class"
        return {"misfit": f"{cause}, {_ANCHORED}. A little gold would correct both."}
    cause = "The votes cannot identify the model: independent sources meet too rarely"
    return {"vague": f"{cause}, {_ANCHORED}. More rows, more overlap or a little gold would help."}
