"""Keys for the vote cache: a digest of everything that a vote depends on.

A function's identity is its bytecode and, in turn, every value it can reach. That can be derived only while all of
it is data, the user's own code, or a library known to compute without looking outside. Anything else, such as a
file, the clock or a network client, is opaque, and then the user's ``version`` has to stand for it.

Our own classes enter a key by their tags and fields in the file format, so renaming or moving one voids no vote.
"""

import builtins
import dis
import re
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache, cached_property
from hashlib import blake2b
from inspect import ismodule
from itertools import chain, pairwise
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pyarrow as pa

from weaklabel.errors import WeaklabelError, listing
from weaklabel.sources.base import Source
from weaklabel.sources.rows import Rows, once_per_batch
from weaklabel.storage.fields import inherited_tag
from weaklabel.storage.migrations.cache_keys import lasting_attributes, lasting_name
from weaklabel.storage.migrations.wrong_votes import misread_function
from weaklabel.votes.classes import Classes

_SELF_CONTAINED = frozenset(
    {"_abc", "_collections", "_functools", "_operator", "_sre", "_struct", "abc", "array", "base64", "bisect"}
    | {"builtins", "cmath", "collections", "copy", "copyreg", "dataclasses", "datetime", "decimal", "difflib", "enum"}
    | {"fractions", "functools", "heapq", "html", "itertools", "json", "math", "numbers", "operator", "re", "reprlib"}
    | {"statistics", "string", "textwrap", "types", "typing", "unicodedata"}
    | {"numpy", "pandas", "regex", "scipy", "sklearn", "weaklabel"}
)
# Names by which those libraries do look outside, or reach code that cannot be followed.
_OUTWARD = re.compile(
    r"now|utcnow|today|rand(om|n|int)?|default_rng|rvs|load(_\w+|txt|mat)?|genfromtxt|fromfile|memmap|"
    r"read(_\w+|lines?)?|fetch_\w+|Excel\w+|HDFStore|TextEncoder|ImageEncoder|CNNModel"
)
_OUTWARD_BUILTINS = ("open", "input", "eval", "exec", "globals", "__import__", "hash", "id")
_GLOBAL_READS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_CLOSURE_READS = ("LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF")
_WRITE_ONLY = ("append", "extend", "add")
_SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes, range, type(...)})
# Attributes that differ from one process to the next and decide nothing.
_INCIDENTAL = frozenset(
    {"__dict__", "__doc__", "__firstlineno__", "__module__", "__slotnames__", "__weakref__", "__annotations__"}
    | {"__dataclass_fields__", "__dataclass_params__", "_abc_impl", "_stop_words_id"}
)


def source_key(source: Source, classes: Classes) -> bytes:
    """A digest of everything but the row that decides a source's votes."""
    digest = _Digest()
    try:
        digest.add((source.definition(), source.version, classes))
    except RecursionError:
        raise WeaklabelError(f"Source {source.name!r} is nested too deeply for the vote cache to inspect.") from None
    if digest.opaque and source.version is None:
        raise WeaklabelError(
            f"The vote cache cannot tell when the source {source.name!r} changes, because it uses "
            f'{listing(sorted(digest.opaque), most=4)}. Give it version="1", and change that whenever its votes would.'
        )
    key = digest.hash.digest()
    return key + b"!" if misread_function(source, digest.row_attributes) else key


@once_per_batch
def row_keys(rows: Rows, columns: tuple[str, ...] | None) -> list[bytes]:
    """A digest of each row's cells in these columns, or in all."""
    names = sorted(rows.names if columns is None else columns)
    cells = [
        [repr(cell) if type(cell) in _SCALARS else _cell_key(cell, name) for cell in rows.values(name)]
        for name in names
    ]
    heading = ascii(names)
    lines = ("\n".join(row) for row in zip([heading] * len(rows), *cells, strict=True))
    return [blake2b(line.encode(), digest_size=16).digest() for line in lines]


def _cell_key(cell: Any, column: str) -> str:
    digest = _Digest(any_library=True)
    digest.add(cell)
    if digest.opaque:
        raise WeaklabelError(
            f"The vote cache cannot compare the cells of the column {column!r}, which hold {listing(digest.opaque)}. "
            "Leave it out with the source's columns=."
        )
    return f"<{digest.hash.hexdigest()}>"


def _library(module: str | None) -> str | None:
    """The installed package that a module belongs to, or None for the user's own code."""
    package = (module or "").partition(".")[0]
    loaded = sys.modules.get(package)
    if loaded is None or package == "__main__":
        return None
    file = getattr(loaded, "__file__", None) or next(iter(getattr(loaded, "__path__", ())), None)
    installed = package in sys.builtin_module_names if file is None else _is_installed(file)
    return package if installed or package in _SELF_CONTAINED else None


@cache
def _is_installed(file: str) -> bool:
    path = Path(file)
    return bool({"site-packages", "dist-packages"} & set(path.parts)) or path.is_relative_to(
        sysconfig.get_path("stdlib")
    )


def _codes(code: CodeType) -> Iterator[CodeType]:
    """A function's code, and that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


class _Digest:
    """Hashes a value and all that it reaches. ``opaque`` collects the names of what it could not look into."""

    def __init__(self, any_library: bool = False) -> None:
        self.hash = blake2b(digest_size=16)
        self.opaque: set[str] = set()
        self.row_attributes: set[str] = set()  # what the user's functions read from their first argument
        self._any_library = any_library  # a cell is data, whichever library its type comes from
        self._inside: list[int] = []  # the ids of the values being read, outermost first
        self._names: tuple[str, ...] = ()  # the attributes that the function being read mentions

    def add(self, value: Any) -> None:
        if type(value) in _SCALARS:
            self._write(repr(value))
        elif isinstance(value, ModuleType):  # never a cycle: each function reads its own names from it
            self._add_module(value)
        elif id(value) in self._inside:
            self._write(f"cycle {self._inside.index(id(value))}")
        else:
            self._inside.append(id(value))
            self._add_compound(value)
            self._inside.pop()

    def _write(self, text: str) -> None:
        self.hash.update(text.encode(errors="backslashreplace") + b"\n")

    def _add_compound(self, value: Any) -> None:
        kind = type(value)
        if kind in (list, tuple, dict):
            self._write(f"{kind.__name__} {len(value)}")
            for item in chain.from_iterable(value.items()) if kind is dict else value:
                self.add(item)
        elif kind in (set, frozenset):
            self.add((kind.__name__, sorted(map(self._key_of, value))))
        elif kind is np.ndarray and not value.dtype.names:
            self.add((value.dtype.str, value.shape))
            if value.dtype.kind in "OT":  # the array holds pointers
                self.add(value.tolist())
            else:
                self.hash.update(value.tobytes())
        elif kind is np.ndarray:  # padding between fields holds arbitrary bytes
            self.add({name: value[name] for name in value.dtype.names})
        elif isinstance(value, pa.Array | pa.ChunkedArray):  # how pandas holds text
            self.add(value.to_pylist())
        elif isinstance(value, re.Pattern):
            self.add(("regex", value.pattern, value.flags))
        elif isinstance(value, CodeType):
            self._write(f"code {sys.implementation.cache_tag} {value.co_argcount} {value.co_kwonlyargcount}")
            self.add((value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable))
        elif isinstance(value, FunctionType | type):
            self._add_definition(value)
        else:
            self._add_object(value)

    def _key_of(self, item: Any) -> str:
        """A separate digest of a set's item, by which the items can be sorted."""
        if type(item) in _SCALARS:
            return repr(item)
        outer, self.hash = self.hash, blake2b(digest_size=16)
        self.add(item)
        key, self.hash = self.hash.hexdigest(), outer
        return key

    def _add_library(self, library: str, name: str) -> bool:
        """Note something from a library by name. Returns whether that name says all there is to say."""
        outward = name in _OUTWARD_BUILTINS or _OUTWARD.fullmatch(name.rpartition(".")[2])
        trusted = self._any_library or (library in _SELF_CONTAINED and not outward)
        # Our own releases keep the meaning of a vote, and must not throw away votes that were paid for.
        release = getattr(sys.modules.get(library), "__version__", "") if trusted and library != "weaklabel" else ""
        self._write(f"{library} {release} {name}")
        if not trusted:
            self.opaque.add(name if library in ("builtins", name) else f"{library}.{name}")
        return trusted

    def _add_module(self, module: ModuleType) -> None:
        library = _library(module.__name__)
        if module.__name__ == "urllib" and not {"request", "robotparser"} & set(self._names):
            self._write("urllib.parse")
        elif library:
            self._add_library(library, module.__name__)
        else:
            # Data counts even if unnamed here, since the module may be handed on to a helper.
            used = {
                name: value
                for name, value in vars(module).items()
                if name in self._names or not (name.startswith("__") or callable(value) or ismodule(value))
            }
            self.add(used)
            if "getattr" in self._names or not used.keys() & self._names:
                self.opaque.add(module.__name__)

    def _add_definition(self, value: FunctionType | type) -> None:
        # A decorator's wrapper claims the module of what it wraps, so a function is placed by its globals.
        home = value.__globals__.get("__name__") if isinstance(value, FunctionType) else value.__module__
        library = _library(home)
        if home == "urllib.parse":
            self._write(f"urllib.parse {value.__qualname__}")
        elif library:
            self._add_library(library, lasting_name(value) if isinstance(value, type) else value.__qualname__)
            if isinstance(value, FunctionType) and "<locals>" in value.__code__.co_qualname:
                self.add(list(_closure(value).values()))
        elif isinstance(value, type):
            self.add((value.__qualname__, value.__bases__, _attributes(vars(value), object)))
        else:
            self._add_function(value)

    def _add_function(self, function: FunctionType) -> None:
        codes = list(_codes(function.__code__))
        outer, self._names = self._names, tuple(sorted({name for code in codes for name in code.co_names}))
        scope, closure = {**vars(builtins), **function.__globals__}, _closure(function)
        read = {}  # the globals, free variables and modules that the code reads
        for step, following in (pair for code in codes for pair in pairwise(dis.get_instructions(code))):
            name = step.argval
            if _reads_first_argument(function.__code__, step, following):
                self.row_attributes.add(following.argval)
            known = scope if step.opname in _GLOBAL_READS else closure if step.opname in _CLOSURE_READS else None
            if step.opname == "IMPORT_NAME":
                package = name.partition(".")[0]
                read[f"import {name}"] = __import__(package) if package in _SELF_CONTAINED else _Unknown(name)
            elif known and name in known and not _only_added_to(known[name], following):
                read[f"{step.opname} {name}"] = known[name]
        self.add((function.__code__, function.__defaults__, function.__kwdefaults__, read, vars(function)))
        self.opaque.update(filter(_OUTWARD.fullmatch, self._names))
        self._names = outer

    def _add_object(self, value: Any) -> None:
        kind = type(value)
        if kind is _Unknown:
            self.opaque.add(value.name)
        elif isinstance(value, MethodType):
            self.add((value.__func__, value.__self__))
        elif isinstance(value, BuiltinFunctionType):
            self._add_library((value.__module__ or "builtins").partition(".")[0], value.__name__)
            self.add(None if isinstance(value.__self__, ModuleType) else value.__self__)
            self.add(value.__self__.__name__ if isinstance(value.__self__, ModuleType) else None)
        elif isinstance(value, property):
            self.add(value.fget)
        elif isinstance(value, cached_property):
            self.add(value.func)
        elif isinstance(value, staticmethod | classmethod) or kind.__name__ == "_lru_cache_wrapper":
            self.add(value.__wrapped__)
        elif kind.__name__ in ("member_descriptor", "getset_descriptor"):
            self._write(value.__name__)
        elif hasattr(value, "_generate_mapped_data_point"):  # a Snorkel preprocessor, without its memo
            self.add({name: item for name, item in vars(value).items() if name not in ("_cache", "_memoize_key")})
            self.add(None if kind.__name__ == "LambdaMapper" else kind)
        else:
            library = _library(kind.__module__)
            if library is None or self._add_library(library, lasting_name(kind)):
                self._add_state(value)
            elif isinstance(value, Path):
                self._write(str(value))

    def _add_state(self, value: Any) -> None:
        """An object as pickle sees it: how to make one, and what to put in it."""
        try:
            recipe: Any = value.__reduce_ex__(4)
        except Exception:
            self.opaque.add(type(value).__qualname__)
            return
        if isinstance(recipe, str):
            self.add((recipe, getattr(value, "__name__", None)))
            return
        make, arguments, state, items, pairs = [*recipe, None, None, None][:5]
        state = _attributes(state, type(value)) if isinstance(state, dict) else state
        self.add((type(value), make, arguments, state, list(items or ()), list(pairs or ())))


class _Unknown:
    """A module that a function imports as it runs, and that is not known to be self-contained."""

    def __init__(self, name: str) -> None:
        self.name = name


def _only_added_to(value: Any, following: dis.Instruction) -> bool:
    """Whether this use of a value cannot reach a vote, as with a log of calls."""
    is_method = following.opname in ("LOAD_ATTR", "LOAD_METHOD")
    return type(value) in (list, set) and is_method and following.argval in _WRITE_ONLY


def _reads_first_argument(code: CodeType, step: dis.Instruction, following: dis.Instruction) -> bool:
    """Whether these two instructions read an attribute of a function's first argument."""
    if following.opname not in ("LOAD_ATTR", "LOAD_METHOD") or not re.search("LOAD_(FAST|DEREF)", step.opname):
        return False
    name = step.argval[-1] if isinstance(step.argval, tuple) else step.argval  # Python 3.13 loads two at once
    return name in code.co_varnames[: min(1, code.co_argcount)]


def _closure(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            values[name] = cell.cell_contents
        except ValueError:  # not assigned yet
            continue
    return values


def _attributes(state: Any, owner: type) -> dict[Any, Any]:
    """Those of an object or a class that may decide a vote, under names that no later release changes."""
    deciding = {
        name: value
        for name, value in state.items()
        if name not in _INCIDENTAL and not isinstance(getattr(owner, str(name), None), cached_property)
    }
    if issubclass(owner, Source) and inherited_tag(owner):
        deciding.pop("accuracy", None)  # it weighs the votes of our own kinds of source, and changes none
    return lasting_attributes(owner, deciding)
