import importlib
import sys

import pytest
from numba.core import caching

from weaklabel.compiled import kernel


def test_a_kernel_runs_where_no_cache_can_be_written(monkeypatch):
    def refuse(self):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    assert kernel(lambda number: number + 1)(1) == 2


@kernel
def _doubled(number):
    return 2 * number


@kernel
def _quadrupled(number):
    return _doubled(_doubled(number))


def test_one_kernel_calls_another_that_has_not_run_yet():
    assert _quadrupled(3) == 12


CALLER = """
from helpers import FACTOR, shifted
from weaklabel.compiled import kernel

@kernel
def result(number):
    return FACTOR * shifted(number)
"""
HELPERS = """
from weaklabel.compiled import kernel

FACTOR = {factor}

@kernel
def shifted(number):
    return number + {shift}
"""


@pytest.fixture
def fresh_kernel(tmp_path, monkeypatch):
    """Imports a kernel anew, as a new process would, after rewriting the other file that it draws on."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "caller.py").write_text(CALLER)

    def fresh_kernel(factor, shift):
        (tmp_path / "helpers.py").write_text(HELPERS.format(factor=factor, shift=shift))
        for name in ("caller", "helpers"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        return importlib.import_module("caller").result

    return fresh_kernel


def test_a_kernel_is_compiled_afresh_only_when_what_it_draws_on_changes(fresh_kernel):
    assert fresh_kernel(1, 1)(1) == 2
    unchanged = fresh_kernel(1, 1)
    assert unchanged(1) == 2
    assert unchanged._compiled.stats.cache_hits
    assert fresh_kernel(1, 20)(1) == 21
    assert fresh_kernel(100, 20)(1) == 2100


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_cache_is_replaced(fresh_kernel, pattern, tmp_path):
    fresh_kernel(1, 1)(1)
    for file in tmp_path.rglob(pattern):
        file.write_bytes(b"")
    assert fresh_kernel(1, 1)(1) == 2
    mended = fresh_kernel(1, 1)
    assert mended(1) == 2
    assert mended._compiled.stats.cache_hits
