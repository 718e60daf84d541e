"""The state of a workbench, and how it follows the files: votes and quick labels first, then the full fit."""

import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from weaklabel.errors import WeaklabelError
from weaklabel.workbench.background import Repeater, Stale, Worker
from weaklabel.workbench.data import Data, Settings
from weaklabel.workbench.disk import stamp
from weaklabel.workbench.gold import GoldStore, Split
from weaklabel.workbench.marks import Gold
from weaklabel.workbench.rules_file import RulesFile
from weaklabel.workbench.tasks.base import Fit, Job
from weaklabel.workbench.voting import Voter, Voting

_ROUNDS_KEPT = 20


class Round(NamedTuple):
    """A full fit's labels, kept so that every round is scored on the same rows, also those labelled since."""

    number: int
    change: str
    labels: pd.DataFrame
    predicted: pd.DataFrame | None
    gold: int  # rows that it was trained on
    has_new_rules: bool


@dataclass(frozen=True, eq=False)
class View:
    """What the page shows. It is replaced whole, so a request never sees half of a change."""

    voting: Voting
    fit: Fit | None = None  # of these votes; None if there are none
    is_final: bool = False
    advised: Fit | None = None  # the last full fit, which may be of earlier rules
    rounds: tuple[Round, ...] = ()
    revision: int = 0


class Bench:
    def __init__(self, settings: Settings, worker: Any = None) -> None:
        self.settings, self.data, self.rules = settings, Data(settings), RulesFile(settings.rules)
        if not settings.rules.parent.is_dir() or settings.rules.is_dir():
            raise WeaklabelError(f"--rules {settings.rules} must name a file in a folder that exists.")
        if self.rules.is_python and not settings.rules.exists():
            raise WeaklabelError(f"There is no file {settings.rules}. To start from nothing, name a .toml file.")
        self.gold, self.voter = GoldStore(settings.folder, self.data), Voter(self.data, settings)
        self.view: View | None = None
        self._worker, self._lock = worker or Worker(), threading.Lock()
        self._watched: dict[Path, Any] = {}
        self._asked_with: Gold | None = None
        self._trained: tuple[Voting, Gold] | None = None
        self.labelling, self.training = Repeater(self._label), Repeater(self._train)
        self.follow()

    def follow(self) -> None:
        """Start whatever work the files on disk call for."""
        with self._lock:
            stamps = {path: stamp(path) for path in (self.settings.rules, *self._watched)}
            if stamps != self._watched:
                self._watched = stamps
                self.labelling.ask()
        if self.view is not None and (training := self.split(self.view).training) is not self._asked_with:
            self._asked_with = training
            self.training.ask()

    def wait(self) -> None:
        self.labelling.wait()
        self.training.wait()

    def close(self) -> None:
        self.labelling.close()
        self.training.close()
        self._worker.close()

    def current(self) -> View:
        if self.view is None:
            raise WeaklabelError("The rules have not been read yet.")
        return self.view

    def split(self, view: View) -> Split:
        return self.gold.read(view.voting.task)

    def _label(self) -> None:
        is_starting = self.view is None and not self.rules.is_python
        if is_starting and self.data.main:
            self.labelling.start("Reading the texts")
            self.voter.warm_up(self.data.main)
        if (version := self.rules.read()).is_blank and is_starting:
            return
        loaded, files = self.rules.load(version)
        with self._lock:
            self._watched = {path: self._watched.get(path) or stamp(path) for path in (self.settings.rules, *files)}
            code = repr(self._watched) if self.rules.is_python else None
        voting = self.voter.vote(loaded, code, self.labelling.start)
        if self.view is not None and not voting.changes_from(self.view.voting):
            return
        self.labelling.start("Fitting the label model")
        fit = None
        with suppress(WeaklabelError):  # the votes are still worth showing, and the full fit will say what is wrong
            fit = voting.task.fit_labels(self._job(voting)) if voting.covered.any() else None
        with self._lock:
            old = self.view if self.view and self.view.voting.task == voting.task else View(voting)
            self.view = View(voting, fit, False, old.advised, old.rounds, self.view.revision + 1 if self.view else 1)
        self.training.ask()

    def _train(self) -> None:
        voting = self.current().voting
        if not voting.covered.any():
            return
        job = self._job(voting)
        if self._trained and self._trained[0] is voting and self._trained[1].is_like(job.gold):
            return
        self.training.start("Starting the fit")
        fit = self._worker.run(partial(voting.task.fit, job), self.training, lambda: self.current().voting is voting)
        with self._lock:
            if (view := self.current()).voting is not voting:
                raise Stale
            changes = voting.changes_from(self._trained[0]) if self._trained else []
            rounds = _with_round(view.rounds, fit, changes, int(job.gold.known.sum()))
            self.view = replace(view, fit=fit, is_final=True, advised=fit, rounds=rounds, revision=view.revision + 1)
            self._trained = voting, job.gold

    def _job(self, voting: Voting) -> Job:
        gold, data = self.gold.read(voting.task).training, self.data
        return Job(data.table, voting.sources, voting.votes, gold, data.gold, data.features)


def _with_round(rounds: tuple[Round, ...], fit: Fit, changes: list[str], gold: int) -> tuple[Round, ...]:
    """Labelling refits again and again, so a run of fits with the same rules is one round."""
    if not rounds:
        return (Round(1, "the first fit", fit.labels, fit.predicted, gold, True),)
    kept = rounds if changes or rounds[-1].has_new_rules else rounds[:-1]
    words = changes + [f"{gold - kept[-1].gold:+,} gold"] * (gold != kept[-1].gold) or ["changed gold"]
    new = Round(rounds[-1].number + 1, ", ".join(words), fit.labels, fit.predicted, gold, bool(changes))
    return (kept[0], *kept[1:][-_ROUNDS_KEPT:], new)
