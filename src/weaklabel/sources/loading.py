"""Read a rules file: TOML, which is plain data, or Python, which is run."""

import os
import re
import runpy
import sys
import tomllib
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial
from importlib import invalidate_caches
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from weaklabel.errors import WeaklabelError
from weaklabel.io.atomic import PathLike
from weaklabel.sources.base import Source, as_failure
from weaklabel.sources.conditions import parts
from weaklabel.sources.functions import is_labeling_function
from weaklabel.sources.models import HuggingFaceSource, SimilaritySource, ZeroShotSource
from weaklabel.sources.prompts import PromptSource
from weaklabel.sources.rules import ProbabilityColumns, Rule, VoteColumn, read_text
from weaklabel.sources.schema import (
    DefinitionError,
    HuggingFaceTable,
    KeyPath,
    PairLookupTable,
    RulesFile,
    SimilarTable,
    VotesTable,
    ZeroShotTable,
    parse,
)
from weaklabel.sources.source_set import SourceSet
from weaklabel.sources.spans import PairLookup, SpanRule
from weaklabel.votes.classes import Classes, check_classes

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
_HEADERS = "|".join(_KINDS)
_MODELS: dict[str, tuple[Any, Callable[..., Source]]] = {
    "similar": (SimilarTable, SimilaritySource),
    "huggingface": (HuggingFaceTable, HuggingFaceSource),
    "zero_shot": (ZeroShotTable, ZeroShotSource),
}
_WITH_FILES: dict[str, Any] = {"rule": Rule, "span_rule": SpanRule, "pair_lookup": PairLookup}

_opened: ContextVar[dict[str, None] | None] = ContextVar("opened", default=None)


def load_rules(path: PathLike) -> SourceSet:
    """The sources and classes of a rules file. A name that ends in ``.py`` is run as Python; any other is TOML."""
    path = Path(path)
    text = read_text(path)
    return _load_python(path) if path.suffix.lower() == ".py" else _load_toml(path, text)


def load_rules_and_files(path: PathLike) -> tuple[SourceSet, list[Path]]:
    """``load_rules``, and every file that it read, so that no output overwrites one.

    Those are the rules file, its dictionaries, pairs and model folders, and whatever a Python file opens or imports.
    """
    if Path(path).suffix.lower() != ".py":
        sources = load_rules(path)
        rules = [source.rule if isinstance(source, SpanRule) else source for source in sources]
        conditions = [part for rule in rules if isinstance(rule, Rule) for part, _, _ in parts(rule.condition)]
        names = [part["dictionary"]["file"] for part in conditions if "dictionary" in part]
        lookups = parse(RulesFile, tomllib.loads(read_text(Path(path)))).pair_lookup
        names += [pairs for table in lookups if isinstance(pairs := parse(PairLookupTable, table).pairs, str)]
        files = [Path(path).parent / name for name in names]
        return sources, list(dict.fromkeys([Path(path), *files, *_model_files(sources)]))
    with files_opened() as files:
        sources = load_rules(path)
    return sources, [*files, *_model_files(sources)]


def _model_files(sources: SourceSet) -> list[Path]:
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


def _load_toml(path: Path, text: str) -> SourceSet:
    locate = partial(_location, path, text.split("\n"))
    tables = _parse_toml(path, text)
    with _located(locate, ()):
        file = parse(RulesFile, tables)
    with _located(locate, ("classes",)):
        classes = check_classes(name.strip() if isinstance(name, str) else name for name in file.classes)
    sources: dict[str, Source] = {}
    origins: dict[tuple[str, str], KeyPath] = {}
    for kind in _KINDS:
        for number, table in enumerate(getattr(file, kind)):
            with _located(locate, (kind, number), table.get("name")):
                source = _table_source(kind, table, path.parent, classes)
                if sources.setdefault(source.name, source) is not source:
                    raise DefinitionError("another source has the same name.", ("name",))
            for _, column, place in parts(source.condition if isinstance(source, Rule) else table):
                origins.setdefault((source.name, column), (kind, number, *place, "column"))
    if not sources:
        raise WeaklabelError(
            f"{path} has no sources. Add a [[rule]], a [[prompt]], a [[similar]] or a [[votes]] table."
        )
    loaded = SourceSet(sources.values(), classes)
    loaded.origins.update({key: partial(locate, place) for key, place in origins.items()})
    return loaded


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


def _table_source(kind: str, table: dict[str, Any], folder: Path, classes: Classes) -> Source:
    source: Source
    key = _KINDS[kind]
    if kind in _WITH_FILES:
        source = _WITH_FILES[kind].from_table(table, folder)
    elif kind == "prompt":
        source = PromptSource.from_table(table)
    elif kind == "votes":
        given = parse(VotesTable, table).model_dump(exclude_none=True)
        if "probabilities" in given:
            source, key = ProbabilityColumns(given["name"], given["probabilities"]), "probabilities"
        else:
            source = VoteColumn(**given)
    else:
        given = parse(_MODELS[kind][0], table).model_dump(exclude_none=True)
        if given.get("model") and os.path.isdir(folder / given["model"]):
            given["model"] = folder / given["model"]
        source = _MODELS[kind][1](**given)
    try:
        source.check(classes)
    except WeaklabelError as error:
        raise DefinitionError(str(error), (key,)) from None
    return source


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


def _load_python(path: Path) -> SourceSet:
    names = _run(path)
    sources = names.get("sources", names.get("SOURCES"))
    if isinstance(sources, SourceSet):
        return sources
    classes = names.get("classes", names.get("CLASSES"))
    if classes is None:
        raise WeaklabelError(f'{path} does not name its classes. Add a line such as: classes = ["ham", "spam"]')
    if sources is None:
        items = (item for value in names.values() for item in (value if isinstance(value, list | tuple) else [value]))
        sources = {id(item): item for item in items if isinstance(item, Source) or is_labeling_function(item)}.values()
        if not sources:
            raise WeaklabelError(f"{path} has no sources. Decorate its functions with @weaklabel.source.")
    with _located(lambda _: str(path), ()):
        return SourceSet(sources, classes)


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
