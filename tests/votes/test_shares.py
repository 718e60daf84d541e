"""Soft and set-valued votes in the container, checked against the dense array that they came from."""

import numpy as np
import pandas as pd
import pytest

import weaklabel as wl
from weaklabel.votes import combining, tallies
from weaklabel.votes.matching import as_votes, with_sources
from weaklabel.votes.sums import fingerprints

CLASSES, SOURCES = ("cat", "dog", "eel"), ("a", "b", "c", "d")
KINDS = np.array([[1, 0, 0], [0, 0, 1], [0.5, 0.5, 0], [0, 0.5, 0.5], [0.2, 0.7, 0.1], [0.4, 0.2, 0.4], [np.nan] * 3])
PROBA = KINDS[np.random.default_rng(0).integers(len(KINDS), size=(60, 4))]
VOTES = wl.Votes.from_proba(PROBA, CLASSES, SOURCES)


def assert_holds(votes, proba):
    np.testing.assert_allclose(votes.to_proba(), proba)
    np.testing.assert_array_equal(votes.to_array(), wl.Votes.from_proba(proba).to_array())


def test_rows_sources_and_classes_can_be_rearranged():
    assert_holds(VOTES, PROBA)
    for rows in (slice(7, 30), slice(0, 0), slice(None, None, -2), [5, 5, 0], PROBA[:, 0, 0] > 0):
        assert_holds(VOTES[rows], PROBA[rows])
    hard = wl.Votes.from_array(np.zeros((2, 4), int), CLASSES, SOURCES)
    assert_holds(combining.concatenate([VOTES[:9], hard, VOTES[9:]]), np.insert(PROBA, [9, 9], KINDS[0], axis=0))
    first, second = with_sources(VOTES, ("d", "b")), with_sources(VOTES, ("a",))
    assert_holds(combining.side_by_side(first, second), PROBA[:, [3, 1, 0]])
    assert_holds(as_votes(VOTES, ["eel", "cat", "dog"]), PROBA[:, :, [2, 0, 1]])


def test_certain_votes_are_hard_votes():
    codes = np.random.default_rng(1).integers(-1, 3, (20, 4))
    votes = wl.Votes.from_proba(np.where(codes[..., None] < 0, np.nan, np.eye(3)[codes]))
    assert votes.shares is None
    np.testing.assert_array_equal(votes.to_array(), codes)


def test_a_set_is_no_vote_for_any_one_member():
    votes = wl.Votes.from_proba([[[1, 1, 0], [0.2, 0.7, 0.1], [0, 0, 1], [0.4, 0.2, 0.4]]], CLASSES)
    assert votes.to_array().tolist() == [[-1, 1, 2, -1]]
    assert tallies.vote_labels(votes) == ["cat or dog", "dog (70%)", "eel", "cat or eel (80%)"]
    assert tallies.chance_right(votes, np.array([[0.5, 0.3, 0.2]])) == pytest.approx([0.8, 0.3, 0.2, 0.7])
    assert tallies.names_class(votes, np.array([1])).tolist() == [True, True, False, False]
    assert tallies.cell_counts(votes)[0].tolist() == [0.5, 0.5, 0]


@pytest.mark.parametrize("nothing", [[np.nan] * 3, [0, 0, 0], [1, 1, 1], [1 / 3] * 3])
def test_a_vote_that_favours_no_class_abstains(nothing):
    assert not wl.Votes.from_proba([[nothing]]).has_votes.any()


def test_only_equal_rows_share_a_fingerprint():
    same = np.array([[np.array_equal(a, b, equal_nan=True) for b in PROBA[:, :2]] for a in PROBA[:, :2]])
    keys = fingerprints(with_sources(VOTES, ("a", "b")))
    np.testing.assert_array_equal(keys[:, None] == keys, same)


def test_a_frame_may_hold_sets_and_probabilities():
    cells = ["cat", {"cat", "DOG"}, {"eel": 0.8}, [0.1, 0.6, 0.3], {"cat": 0.7, None: 0.3}, {"cat": 0.2, None: 0.8}, {}]
    expected = [[1, 0, 0], [0.5, 0.5, 0], [0.1, 0.1, 0.8], [0.1, 0.6, 0.3], [0.8, 0.1, 0.1], *[[np.nan] * 3] * 2]
    assert_holds(wl.Votes.from_frame(pd.DataFrame({"a": cells}), CLASSES), np.array(expected)[:, None])


@pytest.mark.parametrize(
    ("proba", "message"),
    [
        ([[0.2, 0.8]], "rows, sources, classes"),
        ([[[0.2, 0.8]]], "2 values for 3 classes"),
        ([[[1, 0, 0]], [[2.5, -1, 0]]], "'source_0', row 1: 2.5 is not a probability"),
        ([[[np.inf, 0, 0]]], "inf is not a probability"),
        ([[[1, 0, 0], [0.5, np.nan, 0.5]]], "'source_1', row 0: some classes have a probability and others none"),
        ([[["high", 0, 0]]], "array of numbers"),
    ],
)
def test_bad_probabilities_are_named(proba, message):
    with pytest.raises(wl.WeaklabelError, match=message):
        wl.Votes.from_proba(proba, CLASSES)
