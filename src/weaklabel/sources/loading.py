"""Read a rules file: TOML, which is plain data, or Python, which is run."""

import os
import re
import runpy
import sys
import tomllib
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial
from importlib import invalidate_caches
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from weaklabel.errors import WeaklabelError
from weaklabel.sources.base import Source, as_failure
from weaklabel.sources.cells import check_labels
from weaklabel.sources.conditions import parts
from weaklabel.sources.functions import is_labeling_function
from weaklabel.sources.llm.prompts import PromptSource
from weaklabel.sources.models import HuggingFaceSource, SimilaritySource, ZeroShotSource
from weaklabel.sources.rules import ProbabilityColumns, Rule, VoteColumn, read_text
from weaklabel.sources.schema import (
    DefinitionError,
    HuggingFaceTable,
    KeyPath,
    PairLookupTable,
    RulesFile,
    RuleTable,
    SimilarTable,
    SpanRuleTable,
    VotesTable,
    ZeroShotTable,
    parse,
    task_named,
)
from weaklabel.sources.source_set import Sources, SourceSet
from weaklabel.sources.spans import PairLookup, SpanRule
from weaklabel.sources.task_sets import MultiLabelSources, TaggingSources
from weaklabel.storage.atomic import PathLike
from weaklabel.tasks.multilabel.sources import for_multilabel
from weaklabel.tasks.tagging.sources import JUDGES_ROWS, for_tagging, text_column
from weaklabel.votes.classes import Classes, check_classes

AnySources = SourceSet | MultiLabelSources | TaggingSources
Locate = Callable[[KeyPath], str]

# The kinds of table, each with the key that names its classes.
_KINDS = {
    "rule": "label",
    "votes": "mapping",
    "similar": "to",
    "huggingface": "mapping",
    "zero_shot": "statements",
    "span_rule": "label",
    "pair_lookup": "label",
    "prompt": "mapping",
}
_MARKING = ("rule", "votes", "huggingface", "prompt")
_HEADERS = "|".join(_KINDS)
_MODELS: dict[str, tuple[Any, Callable[..., Source]]] = {
    "similar": (SimilarTable, SimilaritySource),
    "huggingface": (HuggingFaceTable, HuggingFaceSource),
    "zero_shot": (ZeroShotTable, ZeroShotSource),
}
_WITH_FILES: dict[str, Any] = {"rule": Rule, "span_rule": SpanRule, "pair_lookup": PairLookup}
_NAMING_FILES: dict[str, Any] = {"rule": RuleTable, "span_rule": SpanRuleTable, "pair_lookup": PairLookupTable}
_NAMING_FILES |= {kind: schema for kind, (schema, _) in _MODELS.items()}

_opened: ContextVar[dict[str, None] | None] = ContextVar("opened", default=None)


def load_rules(path: PathLike) -> AnySources:
    """The sources and classes of a rules file. A name that ends in ``.py`` is run as Python; any other is TOML."""
    path = Path(path)
    text = read_text(path)
    return _load_python(path) if path.suffix.lower() == ".py" else rules_from_text(text, path)


def load_rules_and_files(path: PathLike) -> tuple[AnySources, list[Path]]:
    """``load_rules``, and every file that it read, so that no output overwrites one.

    Those are the rules file, its dictionaries, pairs and model folders, and whatever a Python file opens or imports.
    """
    if Path(path).suffix.lower() != ".py":
        text = read_text(Path(path))
        sources, files = rules_from_text(text, path), [file for file in files_named(text, path) if file.is_file()]
        return sources, list(dict.fromkeys([Path(path), *files, *_model_files(sources)]))
    with files_opened() as files:
        sources = load_rules(path)
    return sources, [*files, *_model_files(sources)]


def _model_files(sources: Sources) -> list[Path]:
    models = {source.model for source in sources if isinstance(source, SimilaritySource)}
    folders = [model.name for model in models if model.revision is None]
    folders += [source.model for source in sources if isinstance(source, HuggingFaceSource | ZeroShotSource)]
    return [file for folder in folders for file in Path(folder).rglob("*")]


@contextmanager
def files_opened() -> Iterator[list[Path]]:
    """A list that, once the block ends, holds the files which this thread opened in it for reading."""
    _watch_opening()
    files, names = list[Path](), dict[str, None]()
    token = _opened.set(names)
    try:
        yield files
    finally:
        _opened.reset(token)
        files += map(Path, filter(os.path.isfile, names))


@cache
def _watch_opening() -> None:
    """Only an audit hook sees what the user's own code opens. A hook cannot be removed, so it is added once."""

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (opened := _opened.get()) is not None:
            file, _, flags = arguments
            if not isinstance(file, int) and not flags & os.O_WRONLY:
                name = os.path.abspath(os.fsdecode(file))
                with suppress(ValueError):
                    name = source_from_cache(name)
                opened[name] = None

    sys.addaudithook(note)


def files_named(text: str, path: PathLike) -> list[Path]:
    """The dictionaries, pairs and model folders that ``rules_from_text`` would read. None of them is opened."""
    folder, files = Path(path).parent, list[Path]()
    file, locate = _checked(text, Path(path))
    for kind, schema in _NAMING_FILES.items():
        for number, table in enumerate(getattr(file, kind)):
            with _located(locate, (kind, number), table.get("name")):
                given = parse(schema, table).model_dump(exclude_none=True)
            names = [part["dictionary"] for part, _, _ in parts(given) if "dictionary" in part]
            files += [folder / name.strip() for name in names if isinstance(name, str)]
            if isinstance(given.get("pairs"), str):
                files.append(folder / given["pairs"])
            if model := given.get("model"):  # a name that is no folder here is still tried as a path
                files += filter(os.path.exists, [folder / model if os.path.isdir(folder / model) else Path(model)])
    return list(dict.fromkeys(files))


def rules_from_text(text: str, path: PathLike) -> AnySources:
    """The sources that a TOML file at ``path`` would have if it held this text."""
    path = Path(path)
    file, locate = _checked(text, path)
    with _located(locate, ("classes",)):
        check = check_classes if file.task == SourceSet.task else check_labels
        classes = check(name.strip() if isinstance(name, str) else name for name in file.classes)
    sources: dict[str, Source] = {}
    origins: dict[tuple[str, str], KeyPath] = {}
    for kind in _KINDS:
        for number, table in enumerate(getattr(file, kind)):
            with _located(locate, (kind, number), table.get("name")):
                if file.task == TaggingSources.task and kind not in _MARKING:  # before any model is fetched
                    raise DefinitionError(f'[[{kind}]] does not fit task = "tagging": {JUDGES_ROWS}')
                source = _table_source(kind, table, path.parent, file.column)
                if sources.setdefault(source.name, source) is not source:
                    raise DefinitionError("another source has the same name.", ("name",))
            for _, column, place in parts(source.condition if isinstance(source, Rule) else table):
                origins.setdefault((source.name, column), (kind, number, *place, "column"))
            with _located(locate, (kind, number), table.get("name")):
                _check(
                    source, _classes_key(kind, table), file.task, classes, file.column or text_column(sources.values())
                )
    if not sources:
        raise WeaklabelError(
            f"{path} has no sources. Add a [[rule]], a [[prompt]], a [[similar]] or a [[votes]] table."
        )
    with _located(locate, ()):
        loaded = _as_set(file.task, sources.values(), classes, file.column)
    loaded.origins.update({key: partial(locate, place) for key, place in origins.items()})
    return loaded


def _checked(text: str, path: Path) -> tuple[RulesFile, Locate]:
    locate = partial(_location, path, text.split("\n"))
    tables = _parse_toml(path, text)
    with _located(locate, ()):
        file = parse(RulesFile, tables)
        if file.column is not None and file.task != TaggingSources.task:
            raise DefinitionError('here, column names the text of task = "tagging". Put it in each rule.', ("column",))
    return file, locate


def _as_set(task: str, sources: Iterable[Any], classes: Iterable[Any], column: str | None) -> AnySources:
    if task == TaggingSources.task:
        return TaggingSources(sources, classes, column)
    return (MultiLabelSources if task == MultiLabelSources.task else SourceSet)(sources, classes)


def _parse_toml(path: Path, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise WeaklabelError(f"{path} is nested too deeply to be a rules file.") from None
    except ValueError as error:  # also Python's own, for a number of thousands of digits
        found = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(found[1]) - 1] if found else ""
        hint = ""
        if "\\" in line:
            hint = r" Put a regex or a path with backslashes in single quotes, as in '\d+'."
        elif re.search("[\u2018\u2019\u201c\u201d]", line):
            hint = " Replace the curly quotes with straight ones."
        elif "\xa0" in line:
            hint = " The line holds a non-breaking space. Type a plain one."
        elif re.match(rf"\s*\[\s*({_HEADERS})\s*\]", line):
            hint = " Each source starts with double brackets, as in [[rule]]."
        raise WeaklabelError(f"{path} is not valid TOML: {error}.{hint}") from None


def _table_source(kind: str, table: dict[str, Any], folder: Path, column: str | None) -> Source:
    if kind in _WITH_FILES:
        source = _WITH_FILES[kind].from_table(table, folder)
        return source.on_column(column) if column and kind == "rule" else source
    if kind == "prompt":
        return PromptSource.from_table(table)
    if kind == "votes":
        given = parse(VotesTable, table).model_dump(exclude_none=True)
        if "probabilities" in given:
            return ProbabilityColumns(given["name"], given["probabilities"])
        return VoteColumn(**given)
    given = ({"column": column} if column else {}) | parse(_MODELS[kind][0], table).model_dump(exclude_none=True)
    if given.get("model") and os.path.isdir(folder / given["model"]):
        given["model"] = folder / given["model"]
    return _MODELS[kind][1](**given)


def _classes_key(kind: str, table: dict[str, Any]) -> str:
    given = {key.strip().lower() for key in table}
    return next((key for key in (_KINDS[kind], "labels", "against", "probabilities") if key in given), _KINDS[kind])


def _check(source: Source, key: str, task: str, classes: Classes, column: str) -> None:
    """As the set will, but here a fault still has its line: by default, that of ``key``."""
    try:
        if task == SourceSet.task:
            source.check(classes)
        elif task == MultiLabelSources.task:
            for_multilabel(source, classes)
        else:
            for_tagging(source, classes, column)
    except DefinitionError:
        raise
    except WeaklabelError as error:
        raise DefinitionError(str(error), (key,)) from None


@contextmanager
def _located(locate: Locate, place: KeyPath, name: Any = None) -> Iterator[None]:
    try:
        yield
    except WeaklabelError as error:
        which = f" ({name!r})" if name and repr(name) not in str(error) else ""
        raise WeaklabelError(f"{locate((*place, *getattr(error, 'place', ())))}{which}: {error}") from None


def _location(path: Path, lines: list[str], place: KeyPath) -> str:
    """The file and line that a path of keys leads to. ``tomllib`` keeps no positions, so the keys are searched for."""
    first, stop, found = 0, len(lines), False
    if len(place) > 1 and isinstance(place[1], int):
        headers = [n for n, line in enumerate(lines) if re.match(rf"(?i)\s*\[\[?\s*({_HEADERS})\s*\]", line)]
        own = [n for n in headers if lines[n].lower().partition("]")[0].strip("[ \t") == place[0]]
        if place[1] >= len(own):
            return f"{path}, {place[0]} number {place[1] + 1}"
        first, found = own[place[1]], True
        stop, place = next((n for n in headers if n > first), stop), place[2:]
    for key in (key for key in place if isinstance(key, str)):
        name = rf"""["']?{re.escape(key)}["']?\s*[=.\]]"""
        # A key at the start of a line is preferred to the same key inside a nested table.
        for pattern in (rf"(?i)\s*\[*\s*{name}", rf"(?i)[^#]*?[{{,.]\s*{name}"):
            line = next((n for n in range(first, stop) if re.match(pattern, lines[n])), None)
            if line is not None:
                first, found = line, True
                break
    return f"{path}, line {first + 1}" if found else str(path)


def _load_python(path: Path) -> AnySources:
    names = _run(path)
    sources = names.get("sources", names.get("SOURCES"))
    if isinstance(sources, SourceSet | MultiLabelSources | TaggingSources):
        return sources
    classes = names.get("classes", names.get("CLASSES"))
    if classes is None:
        raise WeaklabelError(f'{path} does not name its classes. Add a line such as: classes = ["ham", "spam"]')
    if sources is None:
        items = (item for value in names.values() for item in (value if isinstance(value, list | tuple) else [value]))
        sources = {id(item): item for item in items if isinstance(item, Source) or is_labeling_function(item)}.values()
        if not sources:
            raise WeaklabelError(f"{path} has no sources. Decorate its functions with @weaklabel.source.")
    # Any other value is left alone: a file may have a variable of that name for its own ends.
    task = task_named(names.get("task", names.get("TASK"))) or SourceSet.task
    column = names.get("column", names.get("COLUMN"))
    with _located(lambda _: str(path), ()):
        return _as_set(task, sources, classes, column if isinstance(column, str) else None)


def _run(path: Path) -> dict[str, Any]:
    """The file's variables. Neither it nor the modules beside it stay importable, so they are pickled by value."""
    folder, before = path.resolve().parent, set(sys.modules)
    sys.path.insert(0, str(folder))
    invalidate_caches()
    try:
        return runpy.run_path(str(path), run_name="weaklabel_rules")
    except (Exception, SystemExit) as raised:
        error = as_failure(raised)
        lines = [frame.lineno for frame in traceback.extract_tb(raised.__traceback__) if frame.filename == str(path)]
        line = f", line {lines[-1]}" if lines else ""
        kind = "" if isinstance(error, WeaklabelError) else f"{type(error).__name__}: "
        raise WeaklabelError(f"{path}{line}: {kind}{error}") from raised
    finally:
        sys.path.remove(str(folder))
        for name in set(sys.modules) - before:
            top, file = name.partition(".")[0], Path(getattr(sys.modules[name], "__file__", None) or "")
            if top not in before and (file == folder / f"{top}.py" or file.is_relative_to(folder / top)):
                del sys.modules[name]
