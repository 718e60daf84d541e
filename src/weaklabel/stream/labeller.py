"""From records to probabilities, and the schedule on which the model learns from them.

Rows are labelled by the model as it stood after the last whole batch, and batches end at fixed row counts. So a
label depends on the input alone: not on when rows arrive, when a part-filled batch is flushed, or when a run stops.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np

from weaklabel.errors import WeaklabelError, WeaklabelWarning, suggestion, warn
from weaklabel.label_models.drift import Alert
from weaklabel.sources.source_set import Failures, SourceSet
from weaklabel.stream.records import Parsed, field_names, field_values, has_field
from weaklabel.stream.state import Settings, State
from weaklabel.tables.values import typed_table
from weaklabel.votes.classes import ClassCoder
from weaklabel.votes.combining import concatenate
from weaklabel.votes.container import Votes

_FIRST_BATCH = 32  # batches double from here, so that a new model is of use early


class Seen(NamedTuple):
    """What the model will learn from some rows."""

    votes: Votes
    gold: np.ndarray


class RecordLabeller:
    def __init__(self, settings: Settings, state: State, sources: SourceSet, pipeline: Any) -> None:
        """``pipeline`` is the one that started the stream, or None."""
        self.settings, self.state, self.sources, self.pipeline = settings, state, sources, pipeline
        self._classifier: Any = None if pipeline is None else pipeline.classifier_
        self._features = [] if self._classifier is None else np.atleast_1d(pipeline.feature_columns_).tolist()
        self._wanted = list(dict.fromkeys([*self.sources.columns, *self._features]))
        self.unseen = [*self._wanted, *filter(None, [settings.gold])]  # fields that no record has had
        self._names: list[str] = []
        self._failed: set[str] = set()

    @property
    def room(self) -> int:
        """The rows that the batch still lacks."""
        size = self.settings.batch_size if self.state.from_pipeline else max(_FIRST_BATCH, self.state.learned)
        return min(size, self.settings.batch_size) - (len(self.state.waiting[0]) if self.state.waiting else 0)

    def meet_sources(self) -> list[Alert]:
        """Bring the model up to date with this run's sources and batch size."""
        waiting, model = self.state.waiting, self.state.model
        alerts = self._learn() if waiting and (waiting[0].sources != self.sources.names or self.room <= 0) else []
        if not hasattr(model, "classes_"):
            model.partial_fit(self.sources.apply({"text": []}))
        return alerts

    def label(self, parsed: Parsed, first_line: int) -> tuple[np.ndarray, Seen] | None:
        """Probabilities for the records, after those with bad gold or a failing source are moved to the rejects."""
        names = field_names(parsed.records)
        self._names = names or self._names
        self.unseen = [name for name in self.unseen if not has_field(parsed.records, name, names)]
        gold = self._gold(parsed, names)
        if not parsed.records:
            return None
        votes, failures = self._votes(self.sources, parsed.records, names)
        if reasons := self._reasons(failures, parsed, first_line):
            kept = parsed.reject(reasons)
            votes, gold = votes[kept], gold[kept]
        if not parsed.records:
            return None
        marks = X = None
        if self._classifier is not None:
            columns = {name: field_values(parsed.records, name, names) for name in self._features}
            X = self.pipeline.models.features(typed_table(columns))
            marks = self._classifier.subset_marks(X)
        proba = self.state.model.predict_proba(votes, subset_marks=marks)
        if X is not None and not votes.has_votes.all():
            proba[~votes.has_votes] = self._classifier.predict_proba(X[~votes.has_votes])
        proba[gold >= 0] = np.eye(proba.shape[1])[gold[gold >= 0]]
        return proba, Seen(votes, gold)

    def remember(self, seen: Seen) -> list[Alert]:
        """Add labelled rows to the batch, and learn from it once it is whole."""
        if self.state.waiting:
            votes, gold = self.state.waiting
            seen = Seen(concatenate([votes, seen.votes]), np.append(gold, seen.gold))
        self.state.waiting = list(seen)
        return self._learn() if self.room <= 0 else []

    def unseen_field(self, name: str) -> str:
        return f"No line so far has the field {name!r}. {suggestion(name, self._names) if self._names else ''}".strip()

    def _learn(self) -> list[Alert]:
        model, (votes, gold) = self.state.model, self.state.waiting
        known = set(model.alerts_)
        y = np.array([*model.classes_.tolist(), None], object)[gold] if (gold >= 0).any() else None
        # A young model has doubts that pass. Those that remain are shown when the run ends.
        with warnings.catch_warnings(action="ignore", category=WeaklabelWarning):
            model.partial_fit(votes, y)
        self.state.waiting, self.state.learned = [], self.state.learned + len(votes)
        return [alert for alert in model.alerts_ if alert not in known]

    def _votes(
        self, sources: SourceSet, records: list[dict[str, Any]], names: list[str]
    ) -> tuple[Votes, dict[str, Failures]]:
        table = {name: field_values(records, name, names) for name in self._wanted}
        if self.sources.reads_any_column:
            table = {name: [record.get(name) for record in records] for name in names} | table
        table = table or {"text": [None] * len(records)}
        return sources.votes_and_failures(table, cache=self.settings.cache, on_error="abstain")

    def _gold(self, parsed: Parsed, names: list[str]) -> np.ndarray:
        if (name := self.settings.gold) is None:
            return np.full(len(parsed.records), -1, np.int16)
        coder, values = ClassCoder(self.sources.classes), field_values(parsed.records, name, names)
        codes = [-1 if value is None else coder.code(value) for value in values]
        place = f"The field {name!r}"
        parsed.reject({at: str(coder.rejection(values[at], place)) for at, code in enumerate(codes) if code is None})
        return np.array([code for code in codes if code is not None], np.int16)

    def _reasons(self, failures: dict[str, Failures], parsed: Parsed, first_line: int) -> dict[int, str]:
        """Why to reject each record on which a source failed, unless ``on_error`` says to stop or to abstain."""
        reasons: dict[int, str] = {}
        for name, failed in sorted(failures.items(), key=lambda item: item[1].rows[0]):
            message = f"Source {name!r}, line {first_line + parsed.positions[failed.rows[0]]}: {failed.first}"
            if self.settings.on_error == "raise":
                raise WeaklabelError(message)
            if self.settings.on_error == "reject":
                for at in failed.rows:
                    cause = failed.first if at == failed.rows[0] else self._cause(name, parsed.records[at])
                    reasons[at] = min(reasons.get(at, "~"), f"Source {name!r} failed. {cause}")
            elif name not in self._failed:
                self._failed.add(name)
                warn(f"{message} It abstains wherever it fails.")
        return reasons

    def _cause(self, name: str, record: dict[str, Any]) -> str:
        """A batch tells only its first failure, so a later one is repeated alone."""
        alone = SourceSet([self.sources.sources[self.sources.names.index(name)]], self.sources.classes)
        failures = self._votes(alone, [record], self._names)[1]
        return failures[name].first if failures else "It did not fail when tried again."
