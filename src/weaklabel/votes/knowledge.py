"""What the user knows beforehand about the sources and the classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from weaklabel.errors import WeaklabelError, suggestion
from weaklabel.storage.fields import stored
from weaklabel.votes.classes import ClassCoder, Classes, ClassName, check_balance

StatedAccuracy: TypeAlias = Mapping[Any, float] | pd.Series
StatedBalance: TypeAlias = Mapping[Any, float] | Sequence[float] | np.ndarray | pd.Series


@stored("knowledge", "accuracy class_balance ordered catch_all")
@dataclass(frozen=True)
class Knowledge:
    """The user's statements. They go by name, so they survive any change in the order of sources or classes."""

    accuracy: Mapping[str, float] = field(default_factory=dict)  # the share of a source's votes that are right
    class_balance: Mapping[ClassName, float] | None = None  # shares that add up to 1
    ordered: bool = False  # whether the classes are the steps of a scale
    catch_all: ClassName | None = None  # the class of the rows that fit no other

    def updated(
        self,
        classes: Classes,
        sources: Sequence[str] | None,
        *,
        accuracy: StatedAccuracy | None = None,
        class_balance: StatedBalance | None = None,
        ordered: bool | None = None,
        catch_all: ClassName | None = None,
    ) -> Self:
        """With these statements checked and added. None leaves one as it is, and accuracies go source by source.

        ``sources`` is None where more may come, as on a stream.
        """
        if ordered not in (None, True, False):
            raise WeaklabelError(f"ordered is True or False, and the order is that of the classes; got {ordered!r}.")
        changes: dict[str, Any] = {}
        if accuracy is not None:
            changes["accuracy"] = {**self.accuracy, **check_accuracy(accuracy, sources)}
        if class_balance is not None:
            changes["class_balance"] = dict(zip(classes, check_balance(class_balance, classes).tolist(), strict=True))
        if ordered is not None:
            changes["ordered"] = bool(ordered)
        if catch_all is not None:
            changes["catch_all"] = classes[_catch_all_code(catch_all, classes)]
        return replace(self, **changes)

    def joined(self, other: "Knowledge") -> "Knowledge":
        """The statements of both. Where they differ, those of ``self`` hold."""
        balance = self.class_balance or other.class_balance
        catch_all = other.catch_all if self.catch_all is None else self.catch_all
        return Knowledge({**other.accuracy, **self.accuracy}, balance, self.ordered or other.ordered, catch_all)

    def accuracy_array(self, sources: Sequence[str]) -> np.ndarray:
        """The stated accuracy of each of these sources, or NaN."""
        return np.array([self.accuracy.get(name, np.nan) for name in sources], float)

    def balance_array(self, classes: Classes) -> np.ndarray | None:
        """The stated share of each of these classes, if there is a stated balance."""
        return None if self.class_balance is None else check_balance(self.class_balance, classes)

    def catch_all_code(self, classes: Classes) -> int | None:
        """The position of the catch-all class among these classes, if there is one."""
        return None if self.catch_all is None else _catch_all_code(self.catch_all, classes)


NOTHING_KNOWN = Knowledge()


def _catch_all_code(name: ClassName, classes: Classes) -> int:
    code = ClassCoder(classes).code(name)
    if code is None or code < 0:
        raise WeaklabelError(f"catch_all names {name!r}, which is not a class. {suggestion(name, classes)}")
    return code


def check_accuracy(accuracy: StatedAccuracy, sources: Sequence[str] | None) -> dict[str, float]:
    """Stated accuracies by the sources' names. A source may also be given by its position."""
    if not isinstance(accuracy, Mapping | pd.Series):
        raise WeaklabelError(f"accuracy maps sources to shares, as in {{'judge': 0.95}}; got {accuracy!r}.")
    checked = {}
    for source, share in accuracy.items():
        name = str(source) if sources is None else sources[source_position(source, sources, "accuracy")]
        if isinstance(share, bool) or not isinstance(share, Real) or not 0 < float(share) <= 1:
            raise WeaklabelError(
                f"The accuracy of {name!r} is the share of its votes that are right: above 0 and at most 1, "
                f"such as 0.95. Got {share!r}."
            )
        checked[name] = float(share)
    return checked


def accuracy_for(votes: object, accuracy: StatedAccuracy | None, sources: Sequence[str]) -> np.ndarray:
    """Each source's stated accuracy or NaN, for the tasks whose votes are a frame, which carries them in ``attrs``."""
    carried = Knowledge(getattr(votes, "attrs", {}).get("accuracy") or {})
    return carried.updated((), sources, accuracy=accuracy).accuracy_array(sources)


def source_position(source: object, sources: Sequence[str], argument: str) -> int:
    """The position of a source that ``argument`` gives by name or by position."""
    if str(source) in sources:
        return sources.index(str(source))
    if isinstance(source, Integral) and 0 <= int(source) < len(sources):
        return int(source)
    raise WeaklabelError(f"{argument} names {source!r}, which is not a source. {suggestion(source, sources)}")
