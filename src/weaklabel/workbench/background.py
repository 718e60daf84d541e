"""Work that goes on while the page stays usable: a thread that repeats a job, and a process for the long fits."""

import multiprocessing
import os
import signal
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import TypeVar

import cloudpickle

from weaklabel.errors import WeaklabelError
from weaklabel.tables.partitions import Progress

Result = TypeVar("Result")

_RESTART_SECONDS = 3  # about what a new process takes to start, so a shorter job is left to finish


class Stale(Exception):
    """The job's result is no longer wanted."""


def described(error: Exception) -> str:
    """For the page. A bug also leaves its traceback in the terminal."""
    if isinstance(error, WeaklabelError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename or 'A file'}: {error.strerror or error}."
    traceback.print_exception(error)
    return f"This failed with {type(error).__name__}: {error}. The terminal has the details."


class Repeater(Progress):
    """Runs a job on its own thread after each ``ask``. All that ask during one run share the next."""

    def __init__(self, job: Callable[[], None]) -> None:
        self.stage = self.problem = ""
        self._job, self._asked, self._done, self._closed = job, 0, 0, False
        self._change = threading.Condition()
        self._thread = threading.Thread(target=self._repeat, daemon=True)
        self._thread.start()

    @property
    def is_busy(self) -> bool:
        return self._done < self._asked

    def ask(self) -> None:
        with self._change:
            self._asked += 1
            self._change.notify_all()

    def wait(self) -> None:
        if self._closed:
            return self._thread.join()
        with self._change:
            self._change.wait_for(lambda: not self.is_busy)

    def close(self) -> None:
        self._closed = True
        self.ask()

    def start(self, stage: str, rows: int | None = None) -> None:
        self.stage = stage

    def _repeat(self) -> None:
        while not self._closed:
            with self._change:
                self._change.wait_for(lambda: self.is_busy)
                asked = self._asked
            try:
                if not self._closed:
                    self._job()
                self.problem = ""
            except Stale:
                self.problem = ""
            except Exception as error:
                self.problem = "" if self._closed else described(error)
            with self._change:
                self._done, self.stage = asked, ""
                self._change.notify_all()


class FitProcess:
    """A process, because a fit on a thread would hold up every request and could not be stopped."""

    def __init__(self) -> None:
        self._process: BaseProcess | None = None
        self._pipe: Connection | None = None

    def run(self, work: Callable[[Progress], Result], progress: Progress, is_wanted: Callable[[], bool]) -> Result:
        """Raises ``Stale`` if the work was given up, because its result is no longer wanted."""
        pipe = self._started()
        try:
            pipe.send_bytes(cloudpickle.dumps(work))
            began = time.monotonic()
            while is_wanted() or time.monotonic() - began < _RESTART_SECONDS:
                if pipe.poll(0.1):
                    kind, value = cloudpickle.loads(pipe.recv_bytes())
                    if kind == "result":
                        return value
                    if kind == "error":
                        raise WeaklabelError(value)
                    progress.start(value)
        except (EOFError, ConnectionError):
            self.close()
            raise WeaklabelError("The fit was stopped from outside, perhaps for lack of memory.") from None
        self.close()
        raise Stale

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()

    def _started(self) -> Connection:
        if self._pipe is None or self._process is None or not self._process.is_alive():
            context = multiprocessing.get_context("spawn")
            self._pipe, theirs = context.Pipe()
            self._process = context.Process(target=_serve, args=[theirs], daemon=True)
            self._process.start()
            theirs.close()
        return self._pipe


class _Reporter(Progress):
    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe

    def start(self, stage: str, rows: int | None = None) -> None:
        self.send("stage", stage)

    def send(self, kind: str, value: object) -> None:
        self._pipe.send_bytes(cloudpickle.dumps((kind, value)))


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server ends this process
    if os.name == "posix":
        os.nice(5)  # where cores are few, the page's requests go first
    threading.Thread(target=_end_with_parent, daemon=True).start()
    warnings.simplefilter("ignore")  # a fit keeps its own, which the page shows
    reporter = _Reporter(pipe)
    while True:
        try:
            work = pipe.recv_bytes()
        except (EOFError, OSError):
            return
        try:
            reporter.send("result", cloudpickle.loads(work)(reporter))
        except Exception as error:
            reporter.send("error", described(error))


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    if parent is not None:
        parent.join()
        os._exit(1)
