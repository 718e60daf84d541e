"""The forms that multi-label votes and gold may take, and what is said of bad ones."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

import weaklabel as wl
from weaklabel.tasks.multilabel.votes import read_gold, read_votes

LABELS = ("billing", "refund")
VOTES = [(0, "a", "billing", True), (0, "b", "refund", False), (2, "b", "refund", True)]
TABLE = pd.DataFrame(VOTES, columns=["row", "source", "label", "present"])


@pytest.mark.parametrize(
    "votes",
    [
        VOTES,
        TABLE.to_dict("records"),
        pa.Table.from_pandas(TABLE),
        TABLE.convert_dtypes(dtype_backend="pyarrow"),
        TABLE.astype(str).set_axis([7, 7, 1]),
        TABLE.assign(present=["Yes", " no", 1], label=[" Billing", "REFUND", "refund"], row=[0.0, 0.0, 2.0]),
        [*VOTES, VOTES[0], (1, "a", None, True), (1, "a", "refund", None)],
    ],
)
def test_votes_in_any_form_are_the_same(votes):
    read = read_votes(votes, LABELS)
    assert np.column_stack([read.row, read.source, read.label, read.present]).tolist() == [
        [0, 0, 0, 1],
        [0, 1, 1, 0],
        [2, 1, 1, 1],
    ]


@pytest.mark.parametrize(
    ("vote", "message"),
    [
        ((1, "c", "biling", True), "Source 'c', row 1: 'biling' is not a label. Did you mean 'billing'"),
        ((1, "c", ["refund", "other"], True), "Source 'c', row 1: 'other' is not a label"),
        ((1, "c", "refund", "maybe"), "Source 'c', row 1: 'maybe' is neither present nor absent"),
        ((0, "a", "billing", False), "Source 'a' votes both for and against 'billing' on row 0"),
        ((-1, "c", "refund", True), "Source 'c' votes on row -1"),
        ((3, "c", "refund", True), "Source 'c' votes on row 3.*there are 3 rows"),
        (("t7", "c", "refund", True), "Source 'c' votes on row 't7'"),
        ((1, None, "refund", True), "A vote on row 1 has no source"),
    ],
)
def test_a_bad_vote_is_named(vote, message):
    with pytest.raises(wl.WeaklabelError, match=message):
        wl.MultiLabelModel(LABELS).fit([*VOTES, vote], rows=3)


@pytest.mark.parametrize(
    ("votes", "message"),
    [
        ([], "no votes at all"),
        (TABLE.drop(columns="source"), "lack the columns 'source'"),
        (np.eye(2), "must be a table"),
    ],
)
def test_what_is_no_table_of_votes_is_refused(votes, message):
    with pytest.raises(wl.WeaklabelError, match=message):
        wl.MultiLabelModel(LABELS).fit(votes)


def test_a_new_source_and_an_unfitted_model_are_errors():
    with pytest.raises(wl.WeaklabelError, match="Source 'c', row 4: the model was fitted without it"):
        wl.MultiLabelModel(LABELS).fit(VOTES).predict([(4, "c", "refund")])
    with pytest.raises(NotFittedError):
        wl.MultiLabelModel().predict(VOTES)


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        ([["refund"], None, []], [[0, 1], [-1, -1], [0, 0]]),
        (pd.Series(["refund", np.nan, {"refund", "billing"}], [5, 4, 3]), [[0, 1], [-1, -1], [1, 1]]),
        (pd.DataFrame({"refund": [True, None, "no"]}), [[-1, 1], [-1, -1], [-1, 0]]),
        (np.array([[0, 1], [np.nan, 0], [1, 1]]), [[0, 1], [-1, 0], [1, 1]]),
        (sparse.csr_array([[0, 1], [0, 0], [1, 1]]), [[0, 1], [0, 0], [1, 1]]),
        ([{"refund": False}, None, ["billing"]], [[-1, 0], [-1, -1], [1, 0]]),
        (np.array([[0, 1], [-1, 0], [1, 1]]), [[0, 1], [-1, 0], [1, 1]]),
    ],
)
def test_gold_may_be_partial(y, expected):
    assert read_gold(y, LABELS, 3).tolist() == expected


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([None, ["other"], []], "y, row 1: 'other' is not a label"),
        (pd.DataFrame({"refund": [1, 0, 7]}), "y, row 2, label 'refund': 7 is neither"),
        (pd.DataFrame({"other": [1, 0, 1]}), "y's columns: 'other' is not a label"),
        (np.ones((3, 3)), "y has 3 columns for 2 labels"),
        ([None] * 4, "y has 4 values for 3 rows"),
    ],
)
def test_bad_gold_is_named(y, message):
    with pytest.raises(wl.WeaklabelError, match=message):
        wl.MultiLabelClassifier(LABELS).fit(["one", "two", "three"], VOTES, y)
