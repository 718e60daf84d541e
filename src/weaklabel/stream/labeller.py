"""From a batch of records to their labels, for any task."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from weaklabel.errors import WeaklabelError, suggestion, warn
from weaklabel.label_models.online import IncrementalLabelModel
from weaklabel.pipeline.driver import task_of
from weaklabel.pipeline.source_set import SourceSet, apply_sources
from weaklabel.sources.applying import Failures
from weaklabel.stream.learning import updated_proba
from weaklabel.stream.records import DECIMALS, Parsed, field_names, field_values, has_field
from weaklabel.stream.settings import Settings
from weaklabel.tables.values import typed_table
from weaklabel.tasks.models import Models, Output
from weaklabel.votes.long import TaskVotes
from weaklabel.votes.matching import with_sources


class LabelledBatch(NamedTuple):
    columns: dict[str, pa.Array]  # the fields that the records gain
    votes: TaskVotes
    gold: np.ndarray


class RecordLabeller:
    """Labels with the ``saved`` models that a stream started from, with its ``online`` label model, or with both."""

    def __init__(
        self, settings: Settings, sources: SourceSet, saved: Models | None, online: IncrementalLabelModel | None
    ) -> None:
        self.sources, self._settings, self._saved, self._online = sources, settings, saved, online
        self._models = saved or Models(task_of(sources), online)
        self._task = self._models.task
        self._model_fields = list(dict.fromkeys([*self._models.columns, *filter(None, [self._task.column])]))
        self._region_fields = self._models.regions.columns_read if self._models.regions else []
        self._reads_any_field = any(source.columns is None for source in sources)
        wanted = [*sources.columns, *self._model_fields, *filter(None, [settings.gold])]
        self.unseen_fields = list(dict.fromkeys(wanted))  # that no record has had
        self._latest_fields: list[str] = []
        self._failed_sources: set[str] = set()

    @property
    def added_fields(self) -> list[str]:
        return self._models.output_columns(with_votes=True)

    @property
    def missing_input(self) -> str | None:
        """A field that the sources read, if no record has had any of those."""
        read = self.sources.columns or self._model_fields
        return read[0] if read and set(read) <= set(self.unseen_fields) and not self._reads_any_field else None

    def describe_unseen(self, field: str) -> str:
        hint = suggestion(field, self._latest_fields) if self._latest_fields else ""
        return f"No line so far has the field {field!r}. {hint}".strip()

    def label(self, parsed: Parsed, first_line: int) -> LabelledBatch | None:
        """Label the records, after those with bad gold or a failing source are moved to the rejects."""
        fields = field_names(parsed.records)
        self._latest_fields = fields or self._latest_fields
        self.unseen_fields = [name for name in self.unseen_fields if not has_field(parsed.records, name, fields)]
        gold = self._read_gold(parsed, fields)
        if not parsed.records:
            return None
        votes, failures = self._votes(self.sources, parsed.records, fields)
        reasons = self._reasons_to_reject(failures, parsed, first_line)
        if reasons:
            kept = parsed.reject(reasons)
            votes, gold = votes[kept], gold[kept]
        if not parsed.records:
            return None
        return LabelledBatch(self._output(self._table(parsed.records, fields), votes, gold).columns, votes, gold)

    def _output(self, table: pa.Table, votes: Any, gold: np.ndarray) -> Output:
        if self._saved is None:
            return self._models.output(table, votes, gold, self._models.scores(table, votes).round(DECIMALS))
        saved = self._saved
        if self._online is None:
            votes = self._task.join([votes, self._task.no_votes(len(votes))])  # some of its sources may be absent
            return saved.output(table, votes, gold)

        known_votes = with_sources(votes, saved.label_model.sources_)
        saved_proba = np.asarray(saved.scores(table, known_votes), float)
        proba = updated_proba(
            saved_proba, saved.label_model.predict_proba(known_votes), self._online.predict_proba(votes)
        )
        if saved.classifier is not None:
            proba[~votes.has_votes] = saved_proba[~votes.has_votes]
        output = saved.output(table, votes, gold, proba.round(DECIMALS))
        if saved.promise is None:
            return output
        # The promise was tested on the saved model's labels, so it covers a row only if the stream gives it the same.
        tested = saved.output(table, known_votes, gold, saved_proba)
        is_same = output.predictions["label"].to_numpy() == tested.predictions["label"].to_numpy()
        return replace(output, columns=output.columns | {"accepted": pa.array(tested.accepted & is_same)})

    def _table(self, records: list[dict[str, Any]], fields: list[str]) -> pa.Table:
        """What the models read. It has some column even if that is nothing, so that it has the records' length."""
        names = dict.fromkeys([*self._model_fields, *self._region_fields])
        columns = {name: field_values(records, name, fields) for name in names}
        return typed_table(columns) if columns else pa.table({"text": pa.nulls(len(records))})

    def _votes(
        self, sources: SourceSet, records: list[dict[str, Any]], fields: list[str]
    ) -> tuple[TaskVotes, dict[str, Failures]]:
        names = dict.fromkeys([*self.sources.columns, *self._model_fields])
        table = {name: field_values(records, name, fields) for name in names}
        if self._reads_any_field:
            table = {name: [record.get(name) for record in records] for name in fields} | table
        table = table or {"text": [None] * len(records)}
        return apply_sources(sources, table, cache=self._settings.cache, on_error="abstain")

    def _read_gold(self, parsed: Parsed, fields: list[str]) -> np.ndarray:
        """The gold of the records that remain once those with a bad value are rejected."""
        field = self._settings.gold
        if field is None or not parsed.records:
            return self._task.no_gold(len(parsed.records))
        bad_records: list[int] = []
        reasons: list[str] = []

        def note_bad_record(at: int) -> str:
            bad_records.append(at)
            return f"The field {field!r}"

        cells = pd.Series(field_values(parsed.records, field, fields), dtype=object)
        texts = self._task.texts(self._table(parsed.records, fields))
        gold = self._task.read_cells(cells, texts, note_bad_record, failures=reasons)
        return gold[parsed.reject(dict(zip(bad_records, reasons, strict=True)))]

    def _reasons_to_reject(self, failures: dict[str, Failures], parsed: Parsed, first_line: int) -> dict[int, str]:
        """For each record on which a source failed, unless ``on_error`` says to stop or to abstain."""
        for name, failed in sorted(failures.items(), key=lambda item: item[1].rows[0]):
            message = f"Source {name!r}, line {first_line + parsed.positions[failed.rows[0]]}: {failed.first}"
            if self._settings.on_error == "raise":
                raise WeaklabelError(message)
            if self._settings.on_error == "abstain" and name not in self._failed_sources:
                self._failed_sources.add(name)
                warn(f"{message} It abstains wherever it fails.")
        if self._settings.on_error != "reject":
            return {}
        reasons: dict[int, str] = {}
        for name, failed in sorted(failures.items()):  # by name, so that a reason does not depend on the batch
            for at in failed.rows:
                if at not in reasons:
                    cause = failed.first if at == failed.rows[0] else self._cause(name, parsed.records[at])
                    reasons[at] = f"Source {name!r} failed. {cause}"
        return reasons

    def _cause(self, name: str, record: dict[str, Any]) -> str:
        """A batch tells only its first failure, so a later one is repeated alone."""
        _, failures = self._votes(self.sources.only([name]), [record], self._latest_fields)
        return failures[name].first if failures else "It did not fail when tried again."
