"""The ``dependencies=`` argument of the label models."""

from collections.abc import Iterable
from itertools import combinations
from numbers import Integral
from typing import Any

from weaklabel.errors import WeaklabelError, suggestion
from weaklabel.label_models.dependencies.graph import structure_of
from weaklabel.votes.container import Votes


def dependent_pairs(dependencies: Any, votes: Votes) -> list[tuple[int, int]]:
    """Pairs of source positions, the most dependent first, for "learn", None or declared groups."""
    if isinstance(dependencies, str) and dependencies == "learn":
        found = structure_of(votes)
        return [*(pair for members in found.copies for pair in combinations(members, 2)), *found.edges]
    return declared_pairs(dependencies, votes.sources)


def declared_pairs(dependencies: Any, sources: tuple[str, ...]) -> list[tuple[int, int]]:
    """Every pair within each group of source names or positions."""
    pairs: list[tuple[int, int]] = []
    for group in _items([] if dependencies is None else dependencies):
        pairs += combinations(sorted({_position(source, sources) for source in _items(group)}), 2)
    return list(dict.fromkeys(pairs))


def _items(value: Any) -> Iterable[Any]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        raise WeaklabelError(f"dependencies is 'learn', None, or groups of sources like [('a', 'b')]; got {value!r}.")
    return value


def _position(source: Any, sources: tuple[str, ...]) -> int:
    if str(source) in sources:
        return sources.index(str(source))
    if isinstance(source, Integral) and 0 <= int(source) < len(sources):
        return int(source)
    raise WeaklabelError(f"dependencies names {source!r}, which is not a source. {suggestion(source, sources)}")
