import warnings
from itertools import permutations

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from weaklabel.errors import WeaklabelError, WeaklabelWarning
from weaklabel.votes.classes import (
    ClassCoder,
    check_balance,
    check_classes,
    class_array,
    encode_gold,
    infer_classes,
    tally,
)
from weaklabel.votes.matching import as_votes
from weaklabel.votes.output import label_frame


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        ("ab", "list of names"),
        ({"a", "b"}, "list of names"),
        (2, "list of names"),
        (["a"], "at least two"),
        (["a", " a"], "twice"),
        ([1, "1"], "twice"),
        (["1", "1.0"], "twice"),
        ([1, True], "twice"),
        (["-1.0", -1], "twice"),
        (["", "a"], "abstention"),
        ([0.5, 1], "whole number"),
        ([None, 1], "whole number"),
        (range(10**12), "limit"),
    ],
)
def test_bad_classes_are_refused(classes, message):
    with pytest.raises(WeaklabelError, match=message):
        check_classes(classes)


@pytest.mark.parametrize(
    ("classes", "values", "codes"),
    [
        (("ham", "spam"), ["spam", " HAM ", 1, 0.0, "1", "1.0", np.int8(0)], [1, 0, 1, 0, 1, 1, 0]),
        (("ham", "spam"), [None, np.nan, np.float32("nan"), pd.NA, pd.NaT, "", " ", -1, "-1", -1.0], [-1] * 10),
        (("ham", "spam"), [False, True, 0.9, 2, -2, "eggs", [0, 1]], [None] * 7),
        (("ham", "spam"), ["NA", " n/a", "NaN", "NULL", "None", "#N/A", "<NA>", r"\N", [], "[]", ["NA"]], [-1] * 11),
        (("ham", "spam"), [["spam"], ("ham",), np.array(["Spam"]), "['ham']", '["spam"]', "[1]"], [1, 0, 1, 0, 1, 1]),
        (("é", "['a']"), [r'["\u00e9"]', "['a']", "none", '["é", "é"]'], [0, 1, None, None]),
        (("EU", "NA"), ["NA", "na", "N/A"], [1, 1, -1]),
        ((-1, 0, 1), [-1, "-1.0", 0, None, "NA"], [0, 0, 1, -1, -1]),
        ((1, 0), [True, "FALSE", "1"], [0, 1, 0]),
        ((1, 2, 5), [1, "2", 5.0, 0], [0, 1, 2, None]),
        ((-2, 2), [-2, 0], [0, None]),
        ((-3, -2), [-2, 0], [1, None]),
        (("us", "US"), ["us", "US ", "Us"], [0, 1, None]),
        ((" us", "US"), [" us", "US"], [0, 1]),
        ((False, True), [True, "FALSE", np.True_, 0], [1, 0, 1, 0]),
        (("None", "nan"), ["none", None, "nan", np.nan], [0, -1, 1, -1]),
    ],
)
def test_how_a_value_becomes_a_code(classes, values, codes):
    assert [ClassCoder(classes).code(value) for value in values] == codes


@pytest.mark.parametrize(
    "column",
    [
        ["spam", None, "ham"],
        np.array([1, -1, 0]),
        np.array([1, np.nan, 0]),
        pd.Series([1, None, 0], [5, 3, 4], "Int64"),
        pd.Series(["spam", None, "ham"], dtype="category"),
        pa.chunked_array([["spam", None], ["ham"]]),
        ("spam", np.nan, 0),
    ],
)
def test_gold_in_any_form(column):
    assert encode_gold(column, ("ham", "spam"), 3).tolist() == [1, -1, 0]


@pytest.mark.parametrize(
    ("gold", "message"),
    [
        ([0, False, 1], "y, row 1: False"),
        (["ham", "ham", "spma"], "row 2: 'spma'.*Did you mean 'spam'"),
        ([0, 1], "2 values for 3 rows"),
        (np.zeros((3, 2)), "one value per row"),
    ],
)
def test_bad_gold_is_named(gold, message):
    with pytest.raises(WeaklabelError, match=message):
        encode_gold(gold, ("ham", "spam"), 3)


@pytest.mark.parametrize(
    ("values", "classes"),
    [
        (["spam", "Ham ", "HAM", None, ""], ("Ham", "spam")),
        (["spam", "SPAM", " SPAM", "ham"], ("ham", "SPAM")),
        (["1", 1, 0], (0, 1)),
        (["10", "2", "-1"], ("2", "10")),
        (["1", "0", "NA", "nan"], ("0", "1")),
        (["True", "1", "False", "0"], ("False", "True")),
        ([True, 1, False, 0], (False, True)),
        ([True, 1, 0], (0, 1)),
        (["thé", "thé", "the\u0301", "eau"], ("eau", "thé")),
        (["not_spam", "not_spam", "Not spam.", "\uff48am", "ham", "ham"], ("ham", "not_spam")),
        (["C", "C#", "C++"], ("C", "C#", "C++")),
        (["none", "mild"], ("mild", "none")),
        (["0.5", "1", "1.5"], ("0.5", "1", "1.5")),
        ([["a"], [], "b", "['B']", ["b"]], ("a", "b")),
        ([1.0, 0.0, np.nan], (0, 1)),
        ([2, -2, -3, 0], (-3, -2, 0, 2)),
    ],
)
def test_inferred_classes(values, classes):
    for order in permutations(values):
        assert infer_classes([tally(list(order))]) == classes


@pytest.mark.parametrize("numbers", [[1, 0], [1.0, np.nan], pd.array([1, 0], "Int64")])
def test_equal_values_of_different_types_are_one_class(numbers):
    for order in permutations([tally([True, False]), tally(numbers)]):
        assert repr(infer_classes(order)) == "(False, True)"


@pytest.mark.parametrize("values", [[0.0, 0.3, 1.0], ["0.0", "0.25"], ["ham", "spam", "1e-05"], ["0,7", "1"]])
def test_probabilities_are_not_taken_for_classes(values):
    with pytest.raises(WeaklabelError, match="look like probabilities"):
        infer_classes([tally(values)])


@pytest.mark.parametrize(
    ("values", "one_vote_a_row", "doubted"),
    [
        ([-1, -1, 0, 1, 2], True, "-1"),
        ([-1, -1, 0, 1, None], False, "-1"),
        ([-1, -1, 0, 1, 1], False, "-1"),
        (["NA", "NA", "EU", "APAC"], False, "NA"),
    ],
)
def test_abstentions_that_may_be_a_class_are_counted(values, one_vote_a_row, doubted):
    with pytest.warns(WeaklabelWarning, match=f"{doubted} was taken for no vote in 2 cells"):
        classes = infer_classes([tally(values)], one_vote_a_row=one_vote_a_row)
    with warnings.catch_warnings(action="error"):
        assert infer_classes([tally(values)], [doubted], one_vote_a_row=one_vote_a_row) == classes
        assert infer_classes([tally([-1, -1, -1, 0, 1])]) == (0, 1)


@pytest.mark.parametrize(
    ("values", "one_vote_a_row", "doubted"),
    [([-1, 0, 1], True, "-1"), ([-2, -1, 0], False, "-1"), (["None", "Mild", "Severe"], False, "None")],
)
def test_a_likely_class_never_abstains_unasked(values, one_vote_a_row, doubted):
    with pytest.raises(WeaklabelError, match=f"--classes={doubted}"):
        infer_classes([tally(values)], one_vote_a_row=one_vote_a_row)
    assert len(infer_classes([tally(values)], [doubted], one_vote_a_row=one_vote_a_row)) == 2


def test_positions_that_invert_true_and_false_are_pointed_out():
    with pytest.warns(WeaklabelWarning, match="list False first"):
        assert ClassCoder(("True", "False")).code("1") == 1


def test_minus_one_is_a_class_only_where_it_cannot_be_misread():
    frame = pd.DataFrame({"a": [-1, 1, None]})
    assert as_votes(frame, [-1, 1]).to_array().tolist() == [[0], [1], [-1]]
    with pytest.raises(WeaklabelError, match="Pass a data frame"):
        as_votes(frame.to_numpy(), [-1, 1])


@pytest.mark.parametrize(("values", "message"), [([None, -1], "no votes at all"), (["a", "A"], "Name them")])
def test_classes_that_cannot_be_inferred(values, message):
    with pytest.raises(WeaklabelError, match=message):
        infer_classes([tally(values)])


@pytest.mark.parametrize("balance", [[90, 10], (0.9, 0.1), {"spam": 1, "Ham": 9}, pd.Series({"spam": 1, "ham": 9})])
def test_a_balance_is_normalised(balance):
    np.testing.assert_allclose(check_balance(balance, ("ham", "spam")), [0.9, 0.1])


@pytest.mark.parametrize("balance", [[1], [1, 0], [1, -1], [1, np.inf], ["a", "b"], {"ham": 1, "eggs": 1}, 0.5])
def test_a_bad_balance_names_the_argument(balance):
    with pytest.raises(WeaklabelError, match="class_balance"):
        check_balance(balance, ("ham", "spam"))


def test_output_keeps_the_types_of_class_names():
    assert class_array((1, "a")).tolist() == [1, "a"]
    frame = label_frame(np.array([[0.2, 0.8]]), (3, 7), np.array([False]))
    assert frame.to_dict("records") == [{"weak_label": 7, "p_3": 0.2, "p_7": 0.8, "has_votes": False}]
