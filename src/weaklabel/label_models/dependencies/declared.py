"""The ``dependencies=`` argument of the label models."""

from collections.abc import Iterable, Sequence
from itertools import combinations

from weaklabel.errors import WeaklabelError
from weaklabel.label_models.dependencies.graph import structure_of
from weaklabel.votes.container import Votes
from weaklabel.votes.knowledge import source_position

Dependencies = str | Sequence[Sequence[str | int]] | None


def dependent_pairs(dependencies: Dependencies, votes: Votes) -> list[tuple[int, int]]:
    """Pairs of source positions, the most dependent first, for "learn", None or declared groups."""
    if isinstance(dependencies, str) and dependencies == "learn":
        found = structure_of(votes)
        return [*(pair for members in found.copies for pair in combinations(members, 2)), *found.edges]
    return declared_pairs(dependencies, votes.sources)


def declared_pairs(dependencies: Dependencies, sources: tuple[str, ...]) -> list[tuple[int, int]]:
    """Every pair within each group of source names or positions."""
    pairs: list[tuple[int, int]] = []
    for group in _items([] if dependencies is None else dependencies):
        pairs += combinations(sorted({source_position(source, sources, "dependencies") for source in _items(group)}), 2)
    return list(dict.fromkeys(pairs))


def _items(value: object) -> Iterable[object]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        raise WeaklabelError(f"dependencies is 'learn', None, or groups of sources like [('a', 'b')]; got {value!r}.")
    return value
