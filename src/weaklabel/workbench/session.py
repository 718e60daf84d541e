"""The state of a workbench, and how it follows the files: votes and quick labels first, then the full fit."""

import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from weaklabel.errors import WeaklabelError
from weaklabel.features.default import DefaultFeatures
from weaklabel.pipeline.planning import names_source
from weaklabel.pipeline.source_set import SourceSet, with_sources
from weaklabel.sources.base import Source
from weaklabel.storage.shared_files import stamp
from weaklabel.tables.partitions import in_memory
from weaklabel.workbench.background import FitProcess, Repeater, Stale
from weaklabel.workbench.data import OpenTable, WorkbenchSettings
from weaklabel.workbench.fitting import FitJob, PageFit, full_fit, quick_fit
from weaklabel.workbench.gold import GoldKeeper, SessionGold
from weaklabel.workbench.rules.file import EditableRules
from weaklabel.workbench.voting import VoteKeeper, Voting

LEAST_GOLD_ALONE = 10  # rows to train on, before a fit is tried without votes
_ROUNDS_KEPT = 20


class FitRound(NamedTuple):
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
    fit: PageFit | None = None  # of these votes, if there is one yet
    is_final: bool = False
    advised: PageFit | None = None  # the last full fit, which may be of earlier rules
    rounds: tuple[FitRound, ...] = ()
    revision: int = 0


class Session:
    """One table with its rules and gold. Two threads keep the ``view`` up to date with the files."""

    def __init__(self, settings: WorkbenchSettings, process: FitProcess | None = None) -> None:
        self.settings, self.data = settings, OpenTable(settings)
        self.rules = EditableRules(settings.rules, settings.folder, "[descriptions]" if settings.embed else "")
        if not settings.rules.parent.is_dir() or settings.rules.is_dir():
            raise WeaklabelError(f"--rules {settings.rules} must name a file in a folder that exists.")
        if self.rules.is_python and not settings.rules.exists():
            raise WeaklabelError(f"There is no file {settings.rules}. To start from nothing, name a .toml file.")
        self.gold_keeper, self.vote_keeper = GoldKeeper(settings.folder, self.data), VoteKeeper(self.data, settings)
        self.view: View | None = None
        self._process, self._lock = process or FitProcess(), threading.Lock()
        self._watched: dict[Path, tuple[int, ...]] = {}
        self._names: tuple[object, Source] | None = None
        self._asked_with: SessionGold | None = None
        self._trained: tuple[Voting, SessionGold] | None = None
        self.labelling, self.training = Repeater(self._label), Repeater(self._train)
        self.follow()

    def follow(self) -> None:
        """Start whatever work the files on disk call for."""
        with self._lock:
            stamps = {path: stamp(path) for path in (self.settings.rules, *self._watched)}
            if stamps != self._watched:
                self._watched = stamps
                self.labelling.ask()
        gold = None if self.view is None else self.gold(self.view)
        if gold is not self._asked_with:
            self._asked_with = gold
            self.training.ask()

    def wait(self) -> None:
        self.labelling.wait()
        self.training.wait()

    def close(self) -> None:
        self.labelling.close()
        self.training.close()
        self._process.close()

    def current(self) -> View:
        if self.view is None:
            raise WeaklabelError("The rules have not been read yet.")
        return self.view

    def gold(self, view: View) -> SessionGold:
        return self.gold_keeper.read(view.voting.task)

    def can_fit(self, view: View) -> bool:
        """Whether there are votes, or else enough gold for a classifier, and of more than one kind."""
        if view.voting.covered.any():
            return True
        training, kinds = self.gold(view).training, min(len(view.voting.task.classes), 2)
        return training.known.sum() >= LEAST_GOLD_ALONE and training.annotations["label"].nunique() >= kinds

    def _label(self) -> None:
        is_starting = self.view is None and not self.rules.is_python
        if is_starting and self.data.main:
            self.labelling.start("Reading the texts")
            self.vote_keeper.warm_up(self.data.main)
        if is_starting and self.rules.read().is_blank:
            return
        sources, files = self.rules.load()
        with self._lock:
            self._watched = {path: self._watched.get(path) or stamp(path) for path in (self.settings.rules, *files)}
            code = repr(self._watched) if self.rules.is_python else None
        voting = self.vote_keeper.vote(self._with_names(sources), code, self.labelling.start)
        if self.view is not None and not voting.changes_from(self.view.voting):
            return
        self.labelling.start("Fitting the label model")
        fit = None
        with suppress(WeaklabelError):  # the votes are still worth showing, and the full fit will say what is wrong
            fit = quick_fit(self._job(voting, self.gold_keeper.read(voting.task))) if voting.covered.any() else None
        with self._lock:
            old = self.view if self.view and self.view.voting.task == voting.task else View(voting)
            self.view = View(voting, fit, False, old.advised, old.rounds, self.view.revision + 1 if self.view else 1)
        self.training.ask()

    def _with_names(self, sources: SourceSet) -> SourceSet:
        """As in ``weaklabel label``, the classes' descriptions vote, or with embeddings and no source their names."""
        if not sources.descriptions and (len(sources) or not self.settings.embed):
            return sources
        key = sources.task, sources.classes, sources.descriptions, sources.catch_all
        if self._names is None or self._names[0] != key:
            self.labelling.start("Comparing the texts with the classes")
            table, settings = in_memory(self.data.table), self.settings
            self._names = key, names_source(sources, table, self.data.features, settings.embed, self._cache())
        return with_sources(sources, [*sources, self._names[1]])

    def _cache(self) -> Path:
        """Embeddings always get one, or every refit would embed every row again."""
        self.settings.folder.mkdir(exist_ok=True)
        return self.settings.cache or self.settings.folder / "cache"

    def _train(self) -> None:
        view = self.current()
        voting, gold = view.voting, self.gold(view)
        if not self.can_fit(view) or (
            self._trained and self._trained[0] is voting and self._trained[1].trains_like(gold)
        ):
            return
        self.training.start("Starting the fit")
        work = partial(full_fit, self._job(voting, gold))
        fit = self._process.run(work, self.training, lambda: self.current().voting is voting)
        with self._lock:
            view = self.current()
            if view.voting is not voting:
                raise Stale
            changes = voting.changes_from(self._trained[0]) if self._trained else []
            rounds = _with_round(view.rounds, fit, changes, int(gold.training.known.sum()))
            self.view = replace(view, fit=fit, is_final=True, advised=fit, rounds=rounds, revision=view.revision + 1)
            self._trained = voting, gold

    def _job(self, voting: Voting, gold: SessionGold) -> FitJob:
        embed, known = self.settings.embed, gold.training.known
        features = DefaultFeatures(embed=embed, cache=f"{self._cache()}.embeddings") if embed else None
        return FitJob(
            self.data.table,
            voting.sources,
            voting.votes,
            voting.subsets,
            gold.training_answers if known.any() else None,
            known & ~gold.is_random,
            self.data.gold,
            self.data.features,
            features,
        )


def _with_round(rounds: tuple[FitRound, ...], fit: PageFit, changes: list[str], gold: int) -> tuple[FitRound, ...]:
    """Labelling refits again and again, so a run of fits with the same rules is one round."""
    if not rounds:
        return (FitRound(1, "the first fit", fit.labels, fit.predicted, gold, True),)
    kept = rounds if changes or rounds[-1].has_new_rules else rounds[:-1]
    words = [*changes, f"{gold - kept[-1].gold:+,} gold"] if gold != kept[-1].gold else changes or ["changed gold"]
    new = FitRound(rounds[-1].number + 1, ", ".join(words), fit.labels, fit.predicted, gold, bool(changes))
    return (kept[0], *kept[1:][-_ROUNDS_KEPT:], new)
