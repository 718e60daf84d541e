"""Read a rules file: TOML, which is plain data, or Python, which is run."""

import os
import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from weaklabel.errors import WeaklabelError
from weaklabel.pipeline.python_rules import load_python_rules
from weaklabel.pipeline.source_set import SourceSet
from weaklabel.sources.base import Source
from weaklabel.sources.conditions import parts
from weaklabel.sources.llm.prompts import PromptSource
from weaklabel.sources.models import HuggingFaceSource, SimilaritySource, ZeroShotSource
from weaklabel.sources.regions import NamedSubset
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
    SubsetTable,
    VotesTable,
    ZeroShotTable,
    parse,
)
from weaklabel.sources.spans import PairLookup, SpanRule
from weaklabel.storage.atomic import PathLike
from weaklabel.tasks import DEFAULT_TASK, task_named
from weaklabel.tasks.base import Task

Locate = Callable[[KeyPath], str]

# The kinds of source, each with the key that names its classes.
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
_HEADERS = "|".join([*_KINDS, "subset"])
_SETTINGS = ("column", "class_balance", "ordered", "catch_all", "descriptions")
_MODELS: dict[str, tuple[Any, Callable[..., Source]]] = {
    "similar": (SimilarTable, SimilaritySource),
    "huggingface": (HuggingFaceTable, HuggingFaceSource),
    "zero_shot": (ZeroShotTable, ZeroShotSource),
}
_WITH_FILES: dict[str, Any] = {"rule": Rule, "span_rule": SpanRule, "pair_lookup": PairLookup}
_NAMING_FILES: dict[str, Any] = {
    "rule": RuleTable,
    "span_rule": SpanRuleTable,
    "pair_lookup": PairLookupTable,
    "subset": SubsetTable,
    **{kind: schema for kind, (schema, _) in _MODELS.items()},
}


def load_rules(path: PathLike) -> SourceSet:
    """Read the sources, classes and task of a rules file.

    Parameters
    ----------
    path : path
        A TOML file, or a Python file if the name ends in ``.py``. A Python file is run.

    Returns
    -------
    SourceSet

    Examples
    --------
    >>> import pathlib
    >>> import weaklabel as wl
    >>> _ = pathlib.Path("rules.toml").write_text('''
    ... classes = ["ham", "spam"]
    ...
    ... [[rule]]
    ... name = "offer"
    ... label = "spam"
    ... keywords = ["free", "gift card"]
    ... ''')
    >>> wl.load_rules("rules.toml").names
    ('offer',)
    """
    path = Path(path)
    text = read_text(path)
    return load_python_rules(path) if path.suffix.lower() == ".py" else rules_from_text(text, path)


def load_rules_and_files(path: PathLike) -> tuple[SourceSet, list[Path]]:
    """``load_rules``, with the rules file itself and the dictionaries, pairs and model folders that it names."""
    path, sources = Path(path), load_rules(path)
    named = [] if path.suffix.lower() == ".py" else files_named(read_text(path), path)
    return sources, list(dict.fromkeys([path, *filter(Path.is_file, named), *_model_files(sources)]))


def _model_files(sources: SourceSet) -> list[Path]:
    models = {source.model for source in sources if isinstance(source, SimilaritySource)}
    folders = [model.name for model in models if model.revision is None]
    folders += [source.model for source in sources if isinstance(source, HuggingFaceSource | ZeroShotSource)]
    return [file for folder in folders for file in Path(folder).rglob("*")]


def files_named(text: str, path: PathLike) -> list[Path]:
    """The dictionaries, pairs and model folders that ``rules_from_text`` would read. None of them is opened."""
    folder, files = Path(path).parent, list[Path]()
    file, locate = _parsed(text, Path(path))
    for kind, schema in _NAMING_FILES.items():
        for number, table in enumerate(getattr(file, kind)):
            with _located(locate, (kind, number), table.get("name")):
                given = parse(schema, table).model_dump(exclude_none=True)
            names = [part["dictionary"] for part, _, _ in parts(given) if "dictionary" in part]
            files += [folder / name.strip() for name in names if isinstance(name, str)]
            if isinstance(given.get("pairs"), str):
                files.append(folder / given["pairs"])
            model = given.get("model")
            if model:  # a name that is no folder here is still tried as a path
                files += filter(os.path.exists, [folder / model if os.path.isdir(folder / model) else Path(model)])
    return list(dict.fromkeys(files))


def rules_from_text(text: str, path: PathLike) -> SourceSet:
    """The sources that a TOML file at ``path`` would have if it held this text."""
    folder = Path(path).parent
    file, locate = _parsed(text, Path(path))
    task = _task(file, locate)
    sources: dict[str, Source] = {}
    origins: dict[tuple[str, str], Callable[[], str]] = {}
    for kind in _KINDS:
        for number, table in enumerate(getattr(file, kind)):
            with _located(locate, (kind, number), table.get("name")):
                task.check_kind(kind)  # before any model is fetched
                source = _source(kind, table, folder, file.column)
                if sources.setdefault(source.name, source) is not source:
                    raise DefinitionError("another source has the same name.", ("name",))
                located = task if task.column else task.for_sources(list(sources.values()))[0]
                _check(located, source, _classes_key(kind, table))
            for _, column, place in parts(source.condition if isinstance(source, Rule) else table):
                origins.setdefault((source.name, column), partial(locate, (kind, number, *place, "column")))
    settings = {name: getattr(file, name) for name in _SETTINGS}
    subsets = _subsets(file, task, folder, locate)
    with _located(locate, ()):
        loaded = SourceSet(sources.values(), task.classes, task=task.name, subsets=subsets, **settings)
    loaded._origins.update(origins)
    return loaded


def _parsed(text: str, path: Path) -> tuple[RulesFile, Locate]:
    locate = partial(_location, path, text.split("\n"))
    tables = _parse_toml(path, text)
    with _located(locate, ()):
        return parse(RulesFile, tables), locate


def _task(file: RulesFile, locate: Locate) -> Task:
    """The task that the keys above the tables describe. Each is checked alone, so that a fault has its line."""
    with _located(locate, ("task",)):
        kind = task_named(DEFAULT_TASK if file.task is None else file.task)
    with _located(locate, ("classes",)):
        classes = kind.check_classes(name.strip() if isinstance(name, str) else name for name in file.classes)
    for name in _SETTINGS:
        with _located(locate, (name,)):
            SourceSet([], classes, task=kind.name, **{name: getattr(file, name)})
    return kind(classes, file.column)


def _subsets(file: RulesFile, task: Task, folder: Path, locate: Locate) -> list[NamedSubset]:
    subsets: dict[str, NamedSubset] = {}
    for number, table in enumerate(file.subset):
        with _located(locate, ("subset", number), table.get("name")):
            task.check_options({"subsets": True})
            subset = NamedSubset.from_table(table, folder)
            if subsets.setdefault(subset.name, subset) is not subset:
                raise DefinitionError("another subset has the same name.", ("name",))
    return list(subsets.values())


def _source(kind: str, table: dict[str, Any], folder: Path, column: str | None) -> Source:
    """Any kind of source may have an accuracy, so that is read here."""
    keys = [key for key in table if key.strip().lower() == "accuracy"]
    source = _source_of_kind(kind, {key: value for key, value in table.items() if key not in keys}, folder, column)
    try:
        source._state_accuracy(table[keys[0]] if keys else None)
    except WeaklabelError as error:
        raise DefinitionError(str(error), ("accuracy",)) from None
    return source


def _source_of_kind(kind: str, table: dict[str, Any], folder: Path, column: str | None) -> Source:
    if kind in _WITH_FILES:
        source = _WITH_FILES[kind]._from_table(table, folder)
        return source._on_column(column) if column and kind == "rule" else source
    if kind == "prompt":
        return PromptSource._from_table(table)
    if kind == "votes":
        given = parse(VotesTable, table).model_dump(exclude_none=True)
        if "probabilities" in given:
            return ProbabilityColumns(given["name"], given["probabilities"])
        return VoteColumn(**given)
    schema, make = _MODELS[kind]
    given = ({"column": column} if column else {}) | parse(schema, table).model_dump(exclude_none=True)
    if given.get("model") and os.path.isdir(folder / given["model"]):
        given["model"] = folder / given["model"]
    return make(**given)


def _classes_key(kind: str, table: dict[str, Any]) -> str:
    given = {key.strip().lower() for key in table}
    return next((key for key in (_KINDS[kind], "labels", "against", "probabilities") if key in given), _KINDS[kind])


def _check(task: Task, source: Source, key: str) -> None:
    """As the set will, but here a fault still has its line: by default, that of ``key``."""
    try:
        task.bind(source)
    except DefinitionError:
        raise
    except WeaklabelError as error:
        raise DefinitionError(str(error), (key,)) from None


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
