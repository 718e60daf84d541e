"""The loop: read, label, write, learn and, about once a second, checkpoint."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import cast

from weaklabel.errors import WeaklabelError
from weaklabel.label_models.drift import Alert
from weaklabel.pipeline.driver import models_of
from weaklabel.pipeline.source_set import apply_sources
from weaklabel.sources.llm.calls import spending
from weaklabel.storage.atomic import make_private
from weaklabel.stream.files import FileWriter, LineReader, Lines, PipeWriter, is_pipe
from weaklabel.stream.labeller import RecordLabeller
from weaklabel.stream.learning import BatchLearner, examined_model
from weaklabel.stream.records import LineFormat, Parsed
from weaklabel.stream.settings import REJECTS, Settings, check_overwrites, check_settings
from weaklabel.stream.startup import Startup, start_up
from weaklabel.stream.state import Written, keep_pipeline, locked, resume_files
from weaklabel.votes.container import Votes

_CHECKPOINT_SECONDS = 1.0
_REJECTS_SHOWN = 3
_ROWS_TO_JUDGE_SOURCES = 1_000  # before that, a source that has not voted yet may well be sound
_ROWS_TO_MEET_ANY_FIELD, _ROWS_TO_MEET_EVERY_FIELD = 20, 1_000


class Stream:
    """One run, as a context manager that holds the lock and the files. ``say`` gets each alert and warning."""

    def __init__(self, settings: Settings, say: Callable[[str], None]) -> None:
        self._settings, self._say = settings, say
        self.labelled = self.rejected = 0  # in this run

    def __enter__(self) -> "Stream":
        settings = self._settings
        check_settings(settings)
        with ExitStack() as stack:
            stack.enter_context(locked(settings.state))
            check_overwrites(settings)
            startup = start_up(settings)
            self.state = startup.state
            max_calls = None if startup.pipeline is None else startup.pipeline.max_calls
            stack.enter_context(spending(max_calls, settings.cache)).failures_are_final = True
            self._prepare_models(startup)
            self._open_files(stack)
            if settings.model and not self.state.labelled:
                keep_pipeline(settings.state, settings.model)
            self._checkpoint()
            self._held = stack.pop_all()
        self._line_breaks = 0 if self._reader.is_pipe else self.state.input_lines
        self._provisional = 0  # rejects that the next run will read again
        return self

    def _prepare_models(self, startup: Startup) -> None:
        settings, state = self._settings, self.state
        self._saved = None if startup.pipeline is None else models_of(startup.pipeline)
        self._labeller = RecordLabeller(settings, startup.sources, self._saved, state.model)
        self._format = LineFormat(self._labeller.added_fields, settings.prefix, settings.encoding)
        resume_files(settings, state)
        self._learner = None if state.model is None else BatchLearner(state, state.model, settings.batch_size)
        if self._learner:
            no_votes, _ = apply_sources(startup.sources, {"text": []})
            self._alert(self._learner.begin(cast(Votes, no_votes), startup.rules_edited))

    def _open_files(self, stack: ExitStack) -> None:
        settings, state = self._settings, self.state
        self._reader = stack.enter_context(closing(LineReader(settings.input, state.input, follow=settings.follow)))
        if settings.rejects == settings.state / REJECTS and not settings.rejects.exists():
            make_private(settings.rejects)
        self._out = stack.enter_context(closing(_writer(settings.out, state.output)))
        self._rejects = stack.enter_context(closing(_writer(settings.rejects, state.rejects)))

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def run(self, stopping: Callable[[], bool]) -> bool:
        """Go on until the input ends or ``stopping()`` holds. Returns whether an input that has an end reached it."""
        reader = self._reader
        try:
            while not reader.exhausted and (reader.is_pipe or not stopping()):
                room = self._learner.room if self._learner else self._settings.batch_size
                self._step(reader.take(room, self._settings.flush_after, stopping))
                if self._unsaved and time.monotonic() - self._saved_at >= _CHECKPOINT_SECONDS:
                    self._checkpoint()
        except (BrokenPipeError, WeaklabelError):
            self._checkpoint()  # a step changes the state only once its lines are written
            raise
        self._finish()
        return reader.exhausted or self._settings.follow

    def _step(self, batch: Lines) -> None:
        if not batch.lines:
            return
        first_line, parsed = self._line_breaks + 1, self._format.parse(batch.lines)
        result = self._labeller.label(parsed, first_line)
        self._check_fields(parsed)
        if parsed.rejected:
            self._rejects.write(self._format.rejects(parsed, batch.lines, first_line))
        if result:
            self._out.write(self._format.labelled(parsed, result.columns.values()))
        if result and self._learner:
            self._alert(self._learner.add(cast(Votes, result.votes), result.gold))
        for at in sorted(parsed.rejected)[: max(0, _REJECTS_SHOWN - self.rejected)]:
            self._say(f"Warning: Line {first_line + at:,} goes to {self._settings.rejects}. {parsed.rejected[at]}")
        self._line_breaks += len(batch.lines) - (not batch.finished)
        self.labelled += len(parsed.records)
        self.rejected += len(parsed.rejected)
        self._provisional += len(parsed.rejected)
        self.state.labelled += len(parsed.records)
        # A file's bad last line may still be being written, and a file with no good line is probably the wrong one.
        if self._reader.is_pipe or result or (batch.finished and self.state.labelled):
            self._advance(batch)

    def _advance(self, batch: Lines) -> None:
        state = self.state
        if not self._reader.is_pipe:
            state.input, state.input_lines = batch.mark, self._line_breaks
        state.output, state.rejects = _moved(state.output, self._out), _moved(state.rejects, self._rejects)
        state.rejected += self._provisional
        self._provisional, self._unsaved = 0, True

    def _check_fields(self, parsed: Parsed) -> None:
        """A misspelt field would otherwise abstain for ever in silence."""
        missing = self._labeller.missing_input
        is_telling = len(parsed.records) >= (1 if self._reader.exhausted else _ROWS_TO_MEET_ANY_FIELD)
        if missing and is_telling and not (self.state.labelled or self._reader.is_pipe):
            raise WeaklabelError(f"{self._settings.input}: {self._labeller.describe_unseen(missing)}")
        if self.labelled >= _ROWS_TO_MEET_EVERY_FIELD:
            self._warn_of_unseen_fields()

    def _warn_of_unseen_fields(self) -> None:
        for field in self._labeller.unseen_fields:
            self._say(f"Warning: {self._labeller.describe_unseen(field)}")
        self._labeller.unseen_fields = []

    def _alert(self, alerts: list[Alert]) -> None:
        for alert in alerts:
            self._say(f"Alert: {alert}")
        if alerts and self._saved and self._saved.promise:
            self._say("Warning: The promise behind 'accepted' holds only for rows like those that it was tested on.")

    def _checkpoint(self) -> None:
        # The lines reach the disk before the checkpoint that counts them.
        self._out.sync()
        self._rejects.sync()
        self.state.save(self._settings.state)
        self._saved_at, self._unsaved = time.monotonic(), False

    def _finish(self) -> None:
        state, reader = self.state, self._reader
        if reader.exhausted and not reader.problem:
            self._out.trim()
            self._rejects.trim()
        state.output = _closed(state.output, self._out)
        state.rejects = state.rejects if self._provisional else _closed(state.rejects, self._rejects)
        self._checkpoint()
        if self.labelled:
            self._warn_of_unseen_fields()
        if reader.problem:
            raise reader.problem
        if self._provisional and reader.exhausted and not state.labelled:
            raise WeaklabelError(f"No line of {self._settings.input} could be labelled. See {self._settings.rejects}.")
        if self.labelled:
            self._examine_last_rows()
        if self.rejected:
            self._say(f"Warning: Lines rejected: {self.rejected:,}. See {self._settings.rejects}.")

    def _examine_last_rows(self) -> None:
        """The part-filled batch may wait long for its other rows, so what it shows is told now, and then again."""
        model, examined = self.state.model, examined_model(self.state)
        if model is None or examined is None:
            return
        self._alert([alert for alert in examined.alerts_ if alert not in model.alerts_])
        if self.state.labelled >= _ROWS_TO_JUDGE_SOURCES:
            for note in examined.warnings_:
                self._say(f"Warning: {note}")


def _writer(path: Path, written: Written) -> PipeWriter:
    return PipeWriter(path) if is_pipe(path) else FileWriter(path, written.mark)


def _moved(written: Written, writer: PipeWriter) -> Written:
    return written if writer.mark is None else Written(written.name, *writer.mark, written.beyond)


def _closed(written: Written, writer: PipeWriter) -> Written:
    return written._replace(beyond="foreign") if writer.ends_at_mark() else written
