import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

from weaklabel import limits
from weaklabel.errors import WeaklabelError
from weaklabel.votes.combining import concatenate
from weaklabel.votes.container import Votes
from weaklabel.votes.matching import as_votes, match_sources, with_sources
from weaklabel.votes.tallies import cell_counts, indicators

CLASSES = ("a", "b", "c")
matrices = arrays(np.int64, array_shapes(min_dims=2, max_dims=2, max_side=6), elements=st.integers(-1, 2))


@given(matrices)
def test_every_form_holds_the_same_votes(codes):
    votes = Votes.from_array(codes, CLASSES)
    triples = [(row, f"s{source}", code) for (row, source), code in np.ndenumerate(codes)]
    forms = [
        votes,
        Votes.from_array(codes.tolist(), CLASSES),
        Votes.from_array(np.where(codes < 0, np.nan, codes), CLASSES),
        Votes.from_array(np.array([*CLASSES, None])[codes], CLASSES),
        Votes.from_frame(votes.to_frame(), CLASSES),
        Votes.from_frame(pa.Table.from_pandas(votes.to_frame()), CLASSES),
        Votes.from_triples(triples + triples[::-1], CLASSES),
    ]
    for form in forms:
        np.testing.assert_array_equal(form.to_array(), codes)


@given(matrices, st.data())
def test_selection_stacking_and_counts_agree_with_the_dense_array(codes, data):
    votes = Votes.from_array(codes, CLASSES)
    positions = data.draw(st.lists(st.integers(-len(codes), len(codes) - 1)))
    for rows in (positions, data.draw(st.slices(len(codes))), codes[:, 0] > 0):
        np.testing.assert_array_equal(votes[rows].to_array(), codes[rows])
    np.testing.assert_array_equal(concatenate([votes[:1], votes[:0], votes[1:]]).to_array(), codes)
    one_hot = codes[:, :, None] == np.arange(3)
    np.testing.assert_array_equal(cell_counts(votes), one_hot.sum(axis=0))
    np.testing.assert_array_equal(indicators(votes).toarray(), one_hot.reshape(len(codes), -1))
    np.testing.assert_array_equal(votes.has_votes, (codes >= 0).any(axis=1))


def test_a_matrix_of_several_blocks_is_packed_in_order():
    codes = np.random.default_rng(0).integers(-1, 3, (140_001, 3))
    np.testing.assert_array_equal(Votes.from_array(codes).to_array(), codes)
    codes[-1, 2] = 3
    with pytest.raises(WeaklabelError, match="'source_2', row 140000: 3 is not a class"):
        Votes.from_array(codes, CLASSES)


@pytest.mark.parametrize("shape", [(700, 7), (3, 2_500), (0, 4), (5_000, 1)])
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, lambda codes: codes[::-2]])
def test_any_shape_and_layout_is_packed(shape, layout):
    codes = layout(np.random.default_rng(0).integers(-1, 3, shape))
    np.testing.assert_array_equal(Votes.from_array(codes, CLASSES).to_array(), codes)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "float32", ">i4", object])
def test_any_numeric_array(dtype):
    assert Votes.from_array(np.array([[0, 2], [1, 0]], dtype)).to_array().tolist() == [[0, 2], [1, 0]]


@pytest.mark.parametrize("codes", [[[1, None], [1, 1]], [[1, np.nan], [1, 1]], [[1, -1], [1, 1]]])
def test_numbers_in_an_array_are_positions_however_abstention_is_written(codes):
    for classes in (None, [1, 2]):
        assert Votes.from_array(codes, classes).to_array().tolist() == [[1, -1], [1, 1]]


def test_a_masked_entry_abstains():
    assert Votes.from_array(np.ma.array([[0, 1]], mask=[[True, False]])).to_array().tolist() == [[-1, 1]]


def test_a_polars_frame():
    frame = pytest.importorskip("polars").DataFrame({"x": ["b", None], "y": [None, 0]})
    assert Votes.from_frame(frame, CLASSES).to_array().tolist() == [[1, -1], [-1, 0]]


def test_triples_keep_ids_and_order_of_first_appearance():
    votes = Votes.from_triples(
        pd.DataFrame({"item": ["007", "7", "007"], "by": ["z", "z", "y"], "is": ["b", "a", "A"]})
    )
    assert (votes.row_ids.tolist(), votes.sources, votes.classes) == (["007", "7"], ("z", "y"), ("a", "b"))
    assert votes[1].row_ids.tolist() == ["7"]
    assert votes.to_frame().loc["007"].tolist() == ["b", "a"]


def test_triples_are_never_dense():
    rows = np.arange(100_000)
    votes = Votes.from_triples(np.column_stack([rows, rows, rows % 2]))
    assert (votes.shape, votes.cells.nbytes) == ((100_000, 100_000), 400_000)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Votes.from_array([[0, 0.9]]), "'source_1', row 0: 0.9 is not a class"),
        (lambda: Votes.from_array([[0, False]], CLASSES), "False is not a class"),
        (lambda: Votes.from_array([[0, -2]]), "-2 is not a class"),
        (lambda: Votes.from_array([[0, np.inf]]), "inf is not a class"),
        (lambda: Votes.from_array([[0, 10**9]]), "1000000000 is not a class"),
        (lambda: Votes.from_array([0, 1]), "shape"),
        (lambda: Votes.from_array([[0, 1], [0]]), "shape"),
        (lambda: Votes.from_array(sparse.csr_array(np.eye(2))), "from_triples"),
        (lambda: Votes.from_array([[0, 1]], sources=["x"]), "1 source names for 2"),
        (lambda: Votes.from_array([[0, 1]], sources=["x", "x"]), "more than once"),
        (lambda: Votes.from_frame([[0, 1]]), "data frame"),
        (lambda: Votes.from_triples([]), "no votes at all"),
        (lambda: Votes.from_triples([(1, "x")]), "three columns"),
        (lambda: Votes.from_triples([(1, "x", "a"), (1, "x", "b")]), "two different classes on row 1"),
        (lambda: Votes.from_triples([(1, "x", "a"), (None, "x", "b")]), "number 2 names no row"),
        (lambda: Votes.from_triples([(1, "x", "a"), (2, " ", "b")]), "number 2 names no source"),
        (lambda: Votes.from_triples([(1, "x", "d")], CLASSES), "'x', row 1: 'd'"),
    ],
)
def test_bad_votes_are_explained(build, message):
    with pytest.raises(WeaklabelError, match=message):
        build()


def test_too_many_sources(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SOURCES", 2)
    with pytest.raises(WeaklabelError, match="the limit is 2"):
        Votes.from_array([[0, 1, 0]])


def test_classes_are_matched_by_name():
    votes = Votes.from_array([[0, 1]], CLASSES)
    assert as_votes(votes, ["B", "x", "a"]).to_array().tolist() == [[2, 0]]
    with pytest.raises(WeaklabelError, match="'b' is not a class"):
        as_votes(votes, ["a", "c"])


@given(matrices, st.randoms())
def test_sources_are_matched_by_name(codes, random):
    names = [f"s{n}" for n in range(codes.shape[1])]
    votes, order = Votes.from_array(codes, CLASSES, names), random.sample(range(len(names)), len(names))
    shuffled = tuple(names[n] for n in order)
    np.testing.assert_array_equal(match_sources(votes, shuffled, True).to_array(), codes[:, order])
    assert with_sources(votes, ("new", "s0")).to_array().tolist() == [[-1, code] for code in codes[:, 0]]


@pytest.mark.parametrize(
    ("known", "message"),
    [(("x", "z"), "new: 'y'; missing: 'z'"), (("x",), "new: 'y'"), (("x", "y", "z"), "missing: 'z'")],
)
def test_renamed_added_or_removed_sources_are_named(known, message):
    with pytest.raises(WeaklabelError, match=message):
        match_sources(Votes.from_array([[0, 1]], sources=["x", "y"]), known, True)


def test_triples_need_not_mention_a_silent_source_and_arrays_match_by_position():
    assert match_sources(Votes.from_triples([(0, "y", "b")], CLASSES), ("x", "y"), True).to_array().tolist() == [
        [-1, 1]
    ]
    assert match_sources(Votes.from_array([[0, 1]]), ("x", "y"), True).sources == ("x", "y")
    with pytest.raises(WeaklabelError, match="fitted on 3 sources, but got 2"):
        match_sources(Votes.from_array([[0, 1]]), ("x", "y", "z"), True)


def test_a_notebook_shows_the_first_votes_as_text():
    votes = Votes.from_proba([[[0.2, 0.8], [1, 0]]] * 30, ["<b>ham", "spam"], ["<i>", "other"])
    page = votes._repr_html_()
    assert page.count("spam (80%)") == 10
    assert "<b>ham" not in page
    assert "<i>" not in page
    assert "0 of 0 rows" in votes[:0]._repr_html_()
