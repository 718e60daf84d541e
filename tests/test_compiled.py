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
