"""What a labelling function or a preprocessor may do with its row, beside the installed Snorkel."""

import pickle
import threading
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import weaklabel as wl
from weaklabel.compat import snorkel as ours

MIXED = pd.DataFrame({"text": ["free stuff", "a song"], "n": [0, 3], "score": [np.nan, 0.5]})
FLAGS = pd.DataFrame({"a": [True, False], "b": [True, True]})
NUMBERS = pd.DataFrame({"a": [1, 0], "b": [0, 2]})


@pytest.fixture(params=["ours", "theirs"])
def labeling(request):
    return ours if request.param == "ours" else pytest.importorskip("snorkel.labeling")


def votes(labeling, frame, function, *steps):
    preprocessor = (ours if labeling is ours else pytest.importorskip("snorkel.preprocess")).preprocessor
    pre = [preprocessor()(lambda x, step=step: (step(x), x)[1]) for step in steps]
    lfs = [labeling.LabelingFunction("f", lambda x: int(function(x)), pre=pre)]
    return labeling.PandasLFApplier(lfs).apply(frame, progress_bar=False).ravel().tolist()


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize(
    ("frame", "expression", "expected"),
    [
        (MIXED, "len(x)", [3, 3]),
        (MIXED, "sum(isinstance(cell, str) for cell in x)", [1, 1]),
        (MIXED, "dict(x)['n']", [0, 3]),
        (MIXED, "x.loc['n'] + x.iloc[1] + x.at['n'] + x.iat[1]", [0, 12]),
        (MIXED, "x['n':].isna().sum()", [1, 0]),
        (MIXED, "len(x[x.notna()])", [2, 3]),
        (MIXED, "x.get('n') + x.get('none', 1)", [1, 4]),
        (MIXED, "len(x.index) + len(x.keys()) + len(x.values)", [9, 9]),
        (FLAGS, "~x.a", [0, 1]),
        (FLAGS, "~x['a'] & x.b", [0, 1]),
        (FLAGS, "x.a + x.b", [1, 1]),
        (FLAGS, "(~x).sum()", [0, 1]),
        (NUMBERS, "~(x.a > 0)", [0, 1]),
        (NUMBERS, "x.a / x.b > 9", [1, 0]),
        (NUMBERS, "(x == 0).sum() + (1 + x * 2).max()", [4, 6]),
        (NUMBERS, "np.sum(x) + np.argmax(np.asarray(x))", [1, 3]),
        (NUMBERS.astype({"a": float}), "~(x.b > 0)", [1, 0]),
        (pd.DataFrame([[1, 2], [3, 4]]), "x[1]", [2, 4]),
    ],
)
def test_reading_a_row(labeling, frame, expression, expected):
    assert votes(labeling, frame, eval(f"lambda x: {expression}")) == expected


@pytest.mark.parametrize(
    ("edit", "expression", "expected"),
    [
        *[(f"{target} = 7", "x.n", [7, 7]) for target in ("x.n", "x['n']", "x.loc['n']", "x.at['n']", "x.iloc[1]")],
        ("x.loc['new'] = x.n", "x.new + len(x)", [4, 7]),
        ("x.new = x.n", "x.new + len(x) + len(x.to_dict())", [6, 9]),
        ("x[['n', 'score']] = 1, 2", "x.n + x.score", [3, 3]),
        ("x.update({'text': 'abc'})", "len(x.text) + [5, 6, 7, 8][x.n]", [8, 11]),
        ("x.fillna(2, inplace=True)", "x.score * 2", [4, 1]),
        ("x.pop('n')", "'n' in x", [0, 0]),
        ("del x['n']", "len(x)", [2, 2]),
        ("y = x.copy(); y['n'] = 9", "x.n", [0, 3]),
        ("try: x['none']\nexcept KeyError: x.n = 1", "x.n", [1, 1]),
        ("try: x.loc['none']\nexcept KeyError: x.n = 1", "x.n", [1, 1]),
        ("try: x.none\nexcept AttributeError: x.n = 1", "x.n", [1, 1]),
    ],
)
def test_editing_a_row(labeling, edit, expression, expected):
    frame = MIXED.copy()
    assert votes(labeling, frame, eval(f"lambda x: {expression}"), lambda x: exec(edit, {"x": x})) == expected
    pd.testing.assert_frame_equal(frame, MIXED)


@pytest.mark.parametrize(
    ("make", "edit"),
    [
        (lambda: np.array([1.0, 3.0]), "x.v /= x.v.sum()"),
        (lambda: ([1], 2), "x.v[0].append(5)"),
        (lambda: SimpleNamespace(n=1), "x.v.n += 1"),
        (lambda: bytearray(b"a"), "x.v[0] = 98"),
    ],
)
def test_a_preprocessor_changes_neither_the_users_cells_nor_another_functions(make, edit):
    step = ours.preprocessor()(lambda x: (exec(edit, {"x": x}), x)[1])
    lfs = [
        ours.LabelingFunction(str(len(pre)), lambda x: int(repr(x.v) == repr(make())), pre=pre) for pre in ([step], [])
    ]
    frame = pd.DataFrame({"text": ["a"], "v": pd.Series([make()], dtype=object)})
    assert ours.PandasLFApplier(lfs).apply(frame).tolist() == [[0, 1]]
    assert ours.LFApplier(lfs).apply([frame.iloc[0], SimpleNamespace(v=frame.v[0])]).tolist() == [[0, 1]] * 2
    step(frame.iloc[0])
    assert repr(frame.v[0]) == repr(make())


def test_a_cell_that_cannot_be_copied_is_shared_and_a_row_pickles():
    assert votes(ours, MIXED.assign(lock=threading.Lock()), lambda x: x.lock.locked(), lambda x: None) == [0, 0]
    assert votes(ours, MIXED, lambda x: len(pickle.loads(pickle.dumps(x))), lambda x: setattr(x, "new", 1)) == [3, 3]


def test_long_ids_keep_their_digits_beside_floats():
    assert votes(ours, pd.DataFrame({"id": [2**60 + 1], "p": [0.5]}), lambda x: x.id % 2) == [1]


def test_a_missing_field_is_named():
    with pytest.raises(wl.WeaklabelError, match=r"row 0: There is no column 'txet'\. Did you mean 'text'"):
        votes(ours, MIXED, lambda x: x["txet"])
