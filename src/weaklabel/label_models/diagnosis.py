"""What a fit of the default label model tells its user, in words."""

from collections.abc import Sequence

import numpy as np

from weaklabel.errors import listing
from weaklabel.label_models.dependencies.pairs import Pairs
from weaklabel.label_models.estimation import Estimate
from weaklabel.votes.container import Votes


def named_dependencies(pairs: Pairs, sources: Sequence[str]) -> tuple[list[tuple[str, str]], list[tuple[str, ...]]]:
    """The dependent pairs and the groups of exact copies, by name."""
    names = [sources[source] for source in pairs.kept]
    edges = [(names[a], names[b]) for a, b in np.argwhere(np.triu(pairs.dependence))]
    copied = np.flatnonzero(np.bincount(pairs.original) > 1)
    return edges, [tuple(names[member] for member in np.flatnonzero(pairs.original == first)) for first in copied]


def diagnosis(found: Estimate, distinct_sources: int, has_balance: bool) -> str:
    """A sentence on why the likelihood fit is trusted, or is not."""
    if found.trust == 1:
        return "The class explains how the sources agree, so each is weighed by its fitted accuracy."
    if distinct_sources <= 3:
        cause = "Three sources or fewer cannot test the model"
    elif found.is_refuted:
        subject = "The class, with the given balance," if has_balance else "The class"
        cause = f"{subject} does not explain {found.misfit:.1%} of how the sources agree"
    elif not found.converged:
        cause = "The votes barely constrain the model, and its fit did not converge"
    elif np.isnan(found.misfit):
        cause = "The votes show too little agreement between independent sources to test the model"
    else:
        cause = "The sources share too few rows, for so many sources and classes, to test the model"
    cautious = max(1 - found.trust, 0.01)  # never shown as 0%
    return f"{cause}, so {cautious:.0%} of the weights come from a cautious fit that starts from the vote."


def fit_warnings(
    cast: np.ndarray,
    like: Votes,
    needs_no_votes: set[int | None],
    copies: list[tuple[str, ...]],
    swapped: dict[int, int],
    too_few: bool,
) -> dict[str, str]:
    """Only what the user can put right, by kind. ``cast`` counts the votes, shape (sources, classes)."""
    notes = {}
    if too_few:
        notes["few"] = "Accuracies cannot be learned from fewer than three sources. Add a source, or some gold."
    if swapped:
        calls = (f"gold {like.classes[gold]!r} is voted {like.classes[voted]!r}" for gold, voted in swapped.items())
        notes["swapped"] = (
            f"The gold contradicts nearly every source: {', and '.join(calls)}. "
            "The labels follow the gold, so check that its classes are not swapped."
        )
    if copies:
        names = listing(map(" = ".join, copies))
        notes["copies"] = f"These sources are exact copies and count once: {names}. Keep one of each."
    mute = [like.sources[source] for source in np.flatnonzero(~cast.any(axis=1))]
    if mute:
        notes["mute"] = f"No votes from {listing(mute)}; such a source has no effect. Mend or remove it."
    unvoted = [like.classes[code] for code in np.flatnonzero(~cast.any(axis=0)) if code not in needs_no_votes]
    if unvoted:
        notes["unvoted"] = f"No source ever votes for {listing(unvoted)}. Add one that does."
    return notes


def overruled_warning(names: Sequence[object], stated: np.ndarray, revised: np.ndarray, what: str) -> str | None:
    """Names the statements that gold has moved by much: by five points, and by a third of the room that they had."""
    moved = np.abs(revised - stated) > np.maximum(0.05, np.minimum(stated, 1 - stated) / 3)
    if not moved.any():
        return None
    statements = ", ".join(f"{names[at]!r} ({stated[at]:.0%})" for at in np.flatnonzero(moved)[:5])
    return f"Gold contradicts the stated {what} of {statements}. The fit follows the gold; correct the statement."
