"""Accept votes in any supported form, and line them up with what a model knows."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from weaklabel.errors import WeaklabelError, listing
from weaklabel.votes.classes import ABSTAIN, ClassCoder, Classes, ClassName, check_classes, match_key
from weaklabel.votes.container import (
    Votes,
    is_hard,
    is_table,
    only_votes,
    regrouped,
    vote_codes,
    vote_rows,
    vote_shares,
    vote_sources,
    with_soft,
)

VotesLike: TypeAlias = Votes | pd.DataFrame | ArrayLike


def as_votes(votes: VotesLike, classes: Iterable[ClassName] | None = None) -> Votes:
    """A container, array or data frame of votes, as a container with these classes."""
    classes = None if classes is None else check_classes(classes)
    if isinstance(votes, Votes):
        return votes if classes is None else _with_classes(votes, classes)
    if is_table(votes):
        return Votes.from_frame(votes, classes)
    if str(ABSTAIN) in map(match_key, classes or ()):
        raise WeaklabelError("In an array -1 is an abstention, and here it is a class too. Pass a data frame of votes.")
    return Votes.from_array(votes, classes)


def _with_classes(votes: Votes, classes: Classes) -> Votes:
    if votes.classes == classes:
        return replace(votes, classes=classes)
    named = vote_codes(votes) if is_hard(votes) else vote_shares(votes).indices
    used = np.bincount(named, minlength=len(votes.classes)) > 0
    names = [name if is_used else None for name, is_used in zip(votes.classes, used, strict=True)]
    codes = ClassCoder(classes).encode(names, lambda _: "In the votes")
    steps = np.diff(codes[used])
    if votes.knowledge.ordered and (steps > 0).any() and (steps < 0).any():
        raise WeaklabelError(
            f"The votes' classes are ordered as {list(votes.classes)}. Give them in that order, not as {list(classes)}."
        )
    if not is_hard(votes):
        moves = sparse.csr_array((codes[:, None] == np.arange(len(classes))).astype(float))
        silent = replace(only_votes(votes, np.zeros(len(votes.cells), bool)), classes=classes)
        places = vote_rows(votes) * len(votes.sources) + vote_sources(votes)
        return with_soft(silent, places, (vote_shares(votes) @ moves).sorted_indices())
    cells = vote_sources(votes) * len(classes) + codes[vote_codes(votes)]
    return replace(votes, cells=cells.astype(np.int32), classes=classes)


def match_sources(votes: Votes, sources: tuple[str, ...], named: bool) -> Votes:
    """The votes in a fitted model's source order. Names decide, unless either side has none."""
    if not votes.named or (not named and votes.lists_silent):
        if len(votes.sources) != len(sources):
            raise WeaklabelError(f"The model was fitted on {len(sources)} sources, but got {len(votes.sources)}.")
        return replace(votes, sources=sources, named=named)
    known, given = set(sources), set(votes.sources)
    added = [name for name in votes.sources if name not in known]
    missing = [name for name in sources if name not in given] if votes.lists_silent else []
    if added or missing:
        changes = [f"{kind} {listing(names)}" for kind, names in (("new:", added), ("missing:", missing)) if names]
        raise WeaklabelError(f"The sources differ from those the model was fitted on ({'; '.join(changes)}). Refit it.")
    return with_sources(votes, sources)


def with_sources(votes: Votes, sources: tuple[str, ...]) -> Votes:
    """Exactly these sources, in this order: others are dropped, and ones the votes lack abstain."""
    if votes.sources == sources:
        return votes
    position = {name: index for index, name in enumerate(sources)}
    moved = np.array([position.get(name, -1) for name in votes.sources], np.int64)[vote_sources(votes)]
    kept, k = moved >= 0, len(votes.classes)
    width = max(1, len(sources)) * k
    keys = (vote_rows(votes) * width + moved * k + vote_codes(votes))[kept]
    if not is_hard(votes):
        votes = regrouped(votes, np.flatnonzero(kept)[np.argsort(keys)])
    keys.sort()
    indptr = np.searchsorted(keys, np.arange(len(votes) + 1) * width)
    return replace(votes, indptr=indptr, cells=(keys % width).astype(np.int32), sources=sources)
