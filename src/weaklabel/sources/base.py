"""What every source is, and how its answers and failures become votes."""

import signal
import traceback
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from numbers import Real
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from weaklabel.errors import WeaklabelError, printable
from weaklabel.sources.rows import Rows
from weaklabel.votes.classes import ABSTAIN, ClassCoder, Classes
from weaklabel.votes.shares import checked_shares, is_soft, read_shares

FAILED = -2  # beside ABSTAIN and the class positions, in the codes that a source gives
# The codes, and the cause of the first FAILED among them. A soft vote or a set is the bytes of its shares, in an array
# of objects, and the vote cache keeps it in that form.
Answers = tuple[np.ndarray, Exception | None]
SHARE = np.dtype("<f8")


class SourceError(WeaklabelError):
    """A source failed on one row, or gave something that is no class."""

    source: str
    row: int


class Source(ABC):
    """The base class of everything that votes. Subclass it for a kind of source of your own.

    A subclass sets ``name`` and implements `vote`. It is then applied, cached and used in a `Pipeline` like any other
    source. It is saved as a pickle, so it loads with ``trust_code=True``. A row's vote must not depend on the other
    rows of its batch: batches vary, and one that raises is halved until the failing row stands alone.

    Attributes
    ----------
    name : str
        What reports call the source.
    columns : tuple of str, optional
        The only columns that it reads, which are all that the vote cache compares. None means any.
    version : str or int, optional
        Stands for what the vote cache cannot inspect, such as a file or a remote model.
    batch_size : int, optional
        The most rows in one call of `vote`.
    concurrency : int, default=1
        How many calls run at once, in threads.
    exhaustive : bool, default=False
        For multi-label and tagging: whether what an answer leaves out is thereby said to be absent.
    accuracy : float, optional
        The share of its votes that you expect to be right. Enough gold overrules it.

    Examples
    --------
    >>> import weaklabel as wl
    >>> class Shouting(wl.Source):
    ...     name, columns = "shouting", ("text",)
    ...
    ...     def vote(self, rows, classes):
    ...         return ["spam" if text.isupper() else None for text in rows.texts("text")]
    >>> wl.SourceSet([Shouting()], ["ham", "spam"]).apply(["BUY NOW", "nice song"]).to_array().tolist()
    [[1], [-1]]
    """

    name: str
    columns: tuple[str, ...] | None = None
    version: str | int | None = None
    batch_size: int | None = None
    concurrency: int = 1
    exhaustive: bool = False
    accuracy: float | None = None

    # Members with an underscore are for this package alone. The underscore keeps them clear of a subclass's own names.
    # Rules release the interpreter lock, Python functions need processes, and models bring threads of their own.
    # A prompt makes its own concurrent calls to a server, and keeps its own replies.
    _runs_on: ClassVar[Literal["threads", "processes", "caller", "server"]] = "caller"

    @abstractmethod
    def vote(self, rows: Rows, classes: Classes) -> Any:
        """Vote on a batch of rows. A `SourceSet` calls this; to get votes yourself, use `SourceSet.apply`.

        Parameters
        ----------
        rows : Rows
            The batch. It has a length, and the methods ``values(column)``, ``texts(column)`` and ``frame(columns)``.
        classes : tuple
            The names of the classes.

        Returns
        -------
        list or ndarray
            For each row a class, None to abstain, a set of classes, or a dict from class to probability. An array of
            integers holds positions among the classes, with -1 to abstain. An array of floats with the shape
            (rows, classes) holds probabilities, with NaN to abstain.

        Examples
        --------
        >>> import weaklabel as wl
        >>> class Length(wl.Source):
        ...     name = "length"
        ...
        ...     def vote(self, rows, classes):
        ...         return [classes[len(text) > 10] for text in rows.texts("text")]
        >>> wl.SourceSet([Length()], ["short", "long"]).apply(["Nice"]).to_array().tolist()
        [[0]]
        """

    def check(self, classes: Classes) -> None:  # noqa: B027
        """Raise `WeaklabelError` if the source cannot work with these classes. By default it always can.

        Parameters
        ----------
        classes : tuple
            The names of the classes of the set that the source is about to join.

        Examples
        --------
        >>> import weaklabel as wl
        >>> wl.Rule("offer", "spam", keywords=["free"]).check(("ham", "eggs"))
        Traceback (most recent call last):
        weaklabel.errors.WeaklabelError: The label of the rule 'offer': 'spam' is not a class. ...
        """

    def definition(self) -> Any:
        """Give everything, apart from the row, that decides a vote. The vote cache is keyed on it.

        Override this to leave out what may change without changing a vote, such as a client or a counter.

        Returns
        -------
        object
            Any data or functions. By default it is the source itself.

        Examples
        --------
        >>> import weaklabel as wl
        >>> stars = wl.VoteColumn("stars")
        >>> stars.definition() is stars
        True
        """
        return self

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"

    def _repr_html_(self) -> str:
        lines = {name: printable(value) for name, value in self._summary().items() if value is not None}
        return pd.Series(lines, name=printable(self.name)).to_frame().to_html(border=0)

    def _summary(self) -> dict[str, Any]:
        """What a notebook shows of the source."""
        reads = "any column" if self.columns is None else ", ".join(self.columns)
        return {"kind": type(self).__name__, "reads": reads, "stated accuracy": self.accuracy}

    def _state_accuracy(self, accuracy: float | None) -> None:
        """The attribute is set only if there is one, since a source's attributes may be its key in the vote cache."""
        if accuracy is not None:
            self.accuracy = check_accuracy(accuracy, self.name)

    def _load_model(self) -> None:  # noqa: B027
        """A model that will not load is no row's fault, and must not be tried for each."""

    def _share(self, rows: Rows) -> None:  # noqa: B027
        """Build what the calls on these rows have in common, before threads race to."""

    def _outcome(self, rows: Rows, classes: Classes, keep_going: bool) -> Answers:
        """The votes. A batch that raises is halved until the failing row stands alone."""
        self._load_model()
        try:
            answers = self.vote(rows, classes)
        except (Exception, SystemExit) as error:
            failure = as_failure(error)
            if len(rows) == 1:
                return np.array([FAILED], np.int16), failure
        else:
            return self._read(answers, len(rows), classes)
        middle = len(rows) // 2
        codes, cause = self._outcome(rows.take(range(middle)), classes, keep_going)
        if cause is not None and not keep_going:
            return codes, cause
        more, later_cause = self._outcome(rows.take(range(middle, len(rows))), classes, keep_going)
        return np.concatenate([codes, more]), cause or later_cause

    def _read(self, answers: Any, rows: int, classes: Classes) -> Answers:
        check_one_a_row(answers, rows, self.name)
        if isinstance(answers, np.ndarray) and answers.dtype.kind == "i" and answers.ndim == 1:
            valid = (answers >= -1) & (answers < len(classes))
            if valid.all():
                return answers, None
            return np.where(valid, answers, FAILED), coder(*classes).rejection(answers[~valid][0], "Its answer")
        if is_probabilities(answers) and answers.shape[1] == len(classes):
            with suppress(WeaklabelError):  # found again below, with its row
                return _packed(checked_shares(np.asarray(answers, float), str)), None
        return read_answers(answers.tolist() if hasattr(answers, "tolist") else list(answers), classes)


def check_one_a_row(answers: Any, rows: int, name: str) -> None:
    if isinstance(answers, str | dict) or not hasattr(answers, "__len__") or len(answers) != rows:
        got = f"{len(answers)} votes" if isinstance(answers, list | np.ndarray) else f"a {type(answers).__name__}"
        raise WeaklabelError(f"Source {name!r} returned {got} for {rows} rows. Return a list, one vote a row.")


def as_failure(error: Exception | SystemExit) -> Exception:
    """What the user's code raised, as an error. Its ``sys.exit`` must not end the run, but a signal handler's must."""
    if isinstance(error, Exception):
        return error
    handlers = {getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals()}
    if any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__)):
        raise error
    failure = WeaklabelError(f"It called sys.exit({error.code!r}). Return None to abstain, or raise an exception.")
    failure.__cause__ = error
    return failure


@lru_cache(maxsize=64, typed=True)  # typed, or the classes (0, 1) would be taken for (False, True)
def coder(*classes: Any) -> ClassCoder:
    return ClassCoder(classes)


def read_answers(answers: Sequence[Any], classes: Classes) -> Answers:
    """Codes for what a source returned. An exception in place of an answer marks a row on which it raised."""
    reader = coder(*classes)

    def code(answer: Any) -> int:
        found = None if isinstance(answer, Exception) else reader.code(answer)
        return FAILED if found is None else found

    # Only for these types does equality imply the same vote: False equals 0, and is no class.
    if set(map(type, answers)) <= {str, int, type(None)}:
        codes = np.fromiter(map({a: code(a) for a in set(answers)}.__getitem__, answers), np.int16, len(answers))
    else:
        codes = np.fromiter(map(code, answers), np.int16, len(answers))
    if codes.min(initial=0) != FAILED:
        return codes, None
    return _with_soft_answers(codes, answers, reader)


def _with_soft_answers(codes: np.ndarray, answers: Sequence[Any], reader: ClassCoder) -> Answers:
    """Read again the answers that are no one class."""
    cause: Exception | None = None
    soft = {}
    for row in np.flatnonzero(codes == FAILED).tolist():
        answer = answers[row]
        if is_soft(answer):
            try:
                soft[row] = read_shares(answer, reader, "Its answer")
            except WeaklabelError as error:
                cause = cause or error
        elif cause is None:
            cause = answer if isinstance(answer, Exception) else reader.rejection(answer, "Its answer")
    if soft:
        codes = codes.astype(object)
        codes[list(soft)] = _packed(np.array(list(soft.values())))
    return codes, cause


def _packed(shares: np.ndarray) -> np.ndarray:
    count = np.count_nonzero(shares, axis=1)
    codes = np.where(count, shares.argmax(axis=1), ABSTAIN).astype(object)
    lines = np.ascontiguousarray(shares[count > 1], SHARE)
    codes[count > 1] = lines.view(f"V{SHARE.itemsize * shares.shape[1]}")[:, 0].astype(object)
    return codes


def unpacked(codes: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray, sparse.csr_array]:
    """The hard votes' codes, the rows of the other votes, and their shares."""
    rows = np.flatnonzero([isinstance(code, bytes) for code in codes])
    shares, hard = np.frombuffer(b"".join(codes[rows]), SHARE).reshape(-1, k), codes.copy()
    hard[rows] = ABSTAIN
    return hard.astype(np.int16), rows, sparse.csr_array(shares.astype(float))


def as_codes(values: list[Any]) -> np.ndarray:
    return np.array(values, object if bytes in set(map(type, values)) else np.int16)


def is_probabilities(answers: Any) -> bool:
    return isinstance(answers, np.ndarray) and answers.dtype.kind == "f" and answers.ndim == 2


def class_codes(label: Any, classes: Classes, where: str) -> list[int]:
    """The positions of a class, or of a list that means "one of these", that a source's definition names."""
    if not isinstance(label, list | tuple | set | frozenset) or len(label) < 2:
        return [class_code(label, classes, where)]
    codes = sorted({class_code(name, classes, where) for name in label})
    if ABSTAIN in codes or len(codes) == len(classes):
        raise WeaklabelError(f"{where} is a list, so it must name some of the classes but not all; got {label!r}.")
    return codes


def class_code(name: Any, classes: Classes, where: str) -> int:
    """The position of a class that a source's definition names, or -1 for None."""
    code = coder(*classes).code(name)
    if code is None:
        raise coder(*classes).rejection(name, where)
    return code


def check_name(name: Any) -> str:
    if not isinstance(name, str) or not name.strip():
        raise WeaklabelError(f"A source needs a name, as text; got {name!r}.")
    return name.strip()


def check_accuracy(accuracy: Any, name: str) -> float | None:
    """A source's stated accuracy, if it has one."""
    if accuracy is None:
        return None
    if isinstance(accuracy, bool) or not isinstance(accuracy, Real) or not 0 < float(accuracy) <= 1:
        raise WeaklabelError(f"The accuracy of {name!r} is a share above 0 and up to 1, as in 0.95; got {accuracy!r}.")
    return float(accuracy)


def check_count(value: Any, argument: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
        raise WeaklabelError(f"{argument} must be a whole number of 1 or more; got {value!r}.")
    return int(value)
