import operator
import pickle
from datetime import date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import weaklabel as wl

CLASSES = ["ham", "spam"]


def holds(table, **condition):
    return wl.SourceSet([wl.Rule("r", "spam", **condition)], CLASSES).apply(table).has_votes.astype(int).tolist()


@pytest.mark.parametrize("cells", [[1, 5, 9, None], [1.0, 5.0, 9.0, float("nan")], [" 1", "5.0", "9e0", "N/A"]])
@pytest.mark.parametrize("form", [dict, pd.DataFrame])
@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ({"above": 5}, [0, 0, 1, 0]),
        ({"at_least": 5}, [0, 1, 1, 0]),
        ({"below": 5}, [1, 0, 0, 0]),
        ({"at_most": 5}, [1, 1, 0, 0]),
        ({"above": 1, "below": 9}, [0, 1, 0, 0]),
        ({"above": 0}, [1, 1, 1, 0]),
        ({"equals": [1, 9.0]}, [1, 0, 1, 0]),
    ],
)
def test_comparisons_read_numbers_and_their_text_alike(cells, form, condition, expected):
    assert holds(form({"n": cells}), column="n", **condition) == expected


@pytest.mark.parametrize(
    ("cells", "condition", "expected"),
    [
        ([" UK", "uk", "ukraine", None], {"equals": "Uk"}, [1, 1, 0, 0]),
        (["KIRMIZI", "kirmizi"], {"equals": "k\u0131rm\u0131z\u0131"}, [1, 0]),
        (["9999-12-31", "0001-01-01", "2024-06-01T10:00+02:00", ""], {"above": date(2024, 3, 1)}, [1, 0, 1, 0]),
        ([date.max, date(2024, 1, 1)], {"below": date.max}, [0, 1]),
        (["2024-01-01"], {"below": date.max}, [1]),
        (["007", "7"], {"equals": "007"}, [1, 0]),
        ([2**60, 2**60 + 1], {"equals": 2**60}, [1, 0]),
        ([True, False, None], {"equals": False}, [0, 1, 0]),
        (["TRUE", "yes", "0", "", "sNaN"], {"equals": [True, 5]}, [1, 1, 0, 0, 0]),
        (["a", " ", None], {"missing": True}, [0, 1, 1]),
        (["a", " ", None], {"missing": False}, [1, 0, 0]),
        ([" a  b ", "a b c", "", None], {"measure": "words", "below": 3}, [1, 0, 0, 0]),
        (["éé", "abc", ""], {"measure": "characters", "at_most": 2}, [1, 0, 0]),
        (["2024-01-01", "2024-06-01T10:00:00Z", ""], {"above": date(2024, 3, 1)}, [0, 1, 0]),
        ([datetime(2024, 1, 1), datetime(2024, 6, 1), None], {"below": date(2024, 3, 1)}, [1, 0, 0]),
        ([12345, "a", None, 1.5], {"regex": "^123"}, [1, 0, 0, 0]),
    ],
)
def test_conditions(cells, condition, expected):
    assert holds({"text": cells}, **condition) == expected


BOUNDS = {"above": operator.gt, "at_least": operator.ge, "below": operator.lt, "at_most": operator.le}


@pytest.mark.parametrize("form", [lambda frame: frame, pa.Table.from_pandas, lambda frame: {"n": list(frame.n.array)}])
@pytest.mark.parametrize(
    ("cells", "dtype", "bound"),
    [
        *[([0.1, 0.7, 0.9], dtype, bound) for dtype in ("float32", "Float32", "float16") for bound in (0.1, 0.7)],
        ([123456792, 1], "float32", 123456792),
        ([2**60 - 1, 2**60, 2**60 + 1], "int64", 2**60),
    ],
)
def test_numbers_compare_as_in_pandas(form, cells, dtype, bound):
    frame = pd.DataFrame({"n": pd.Series(cells, dtype=dtype)})
    plain = pd.Series(np.array(cells, dtype.lower()))
    for key, compare in {**BOUNDS, "equals": operator.eq}.items():
        assert holds(form(frame), column="n", **{key: bound}) == compare(plain, bound).tolist(), key


@pytest.mark.parametrize("form", [lambda frame: frame, pa.Table.from_pandas])
@pytest.mark.parametrize("frequency", ["D", "W", "M", "Q", "Y"])
def test_a_period_reads_as_pandas_shows_it_and_is_dated_by_its_start(form, frequency):
    frame = pd.DataFrame({"p": pd.PeriodIndex(["2020-01-15", "2024-06-15", None], freq=frequency)})
    assert holds(form(frame), column="p", equals=str(frame.p[0])) == [1, 0, 0]
    assert holds(form(frame), column="p", at_least=frame.p[1].start_time.date()) == [0, 1, 0]


@pytest.mark.parametrize("form", [list, pd.DataFrame, pa.Table.from_pylist])
def test_a_dotted_path_names_a_nested_field(form):
    table = form([{"data": {"tags": ["win"]}}, {"data": {"tags": []}}])
    assert holds(table, column="data.tags.0", keywords=["win"]) == [1, 0]
    with pytest.raises(wl.WeaklabelError, match=r"'r'.*Did you mean 'data\.tags\.0'"):
        holds(table, column="data.tag.0", keywords=["win"])


@pytest.mark.parametrize(("cell", "bound"), [("1,5", 1), ("many", 1), ("01/02/2024", date(2024, 1, 1))])
def test_a_cell_that_cannot_be_compared_is_named(cell, bound):
    with pytest.raises(wl.WeaklabelError, match=f"'r', row 3: .*{cell}.* is not a"):
        holds({"n": ["", "", "", cell, ""]}, column="n", above=bound)


def test_also_needs_all_and_unless_needs_one():
    table = {"text": ["win", "win song", "win", "win", "no"], "age": [1, 1, 9, 1, 1], "by": ["a", "a", "a", "me", "a"]}
    unless = [{"keywords": ["song"]}, {"column": "by", "equals": "me"}]
    assert holds(table, keywords=["win"], also={"column": "age", "below": 5}, unless=unless) == [1, 0, 0, 0, 0]


def test_unless_reads_the_column_of_its_rule():
    assert holds({"title": ["a b", "a"]}, column="title", keywords=["a"], unless={"regex": "b"}) == [0, 1]


def test_with_unless_leaves_the_first_rule_as_it_was():
    rule, texts = wl.Rule("r", "spam", keywords=["win"]), ["win", "win song"]
    before = wl.SourceSet([rule], CLASSES).apply(texts).has_votes
    assert wl.SourceSet([rule.with_unless({"keywords": ["song"]})], CLASSES).apply(texts).has_votes.tolist() == [1, 0]
    assert wl.SourceSet([rule], CLASSES).apply(texts).has_votes.tolist() == before.tolist() == [1, 1]


@pytest.mark.parametrize(
    "condition",
    [
        {"keywords": ['a "b"', "it's", "back\\slash", "😀", "del\x7f"]},
        {"regex": r"\d+'\s", "unless": [{"regex": r"\bx"}, {"column": "my col", "equals": [1, 2.5, True, "a"]}]},
        {"column": "day", "above": date(2024, 1, 2), "also": {"column": "n", "below": float("inf"), "missing": False}},
    ],
)
def test_to_toml_reads_back_as_the_same_rule(tmp_path, condition):
    rule = wl.Rule("r", "spam", **condition)
    (tmp_path / "r.toml").write_text(f'classes = ["ham", "spam"]\n{rule.to_toml()}', encoding="utf-8")
    assert wl.load_rules(tmp_path / "r.toml").sources[0].condition == rule.condition


@pytest.mark.parametrize("regex", ["(a+)+$", "(a|aa)*b", "(.*a){20}b"])
def test_a_regex_that_would_backtrack_for_ever_finishes(regex):
    assert holds(["a" * 100_000 + "!"], regex=regex) == [0]


@pytest.mark.parametrize(
    ("regex", "texts"),
    [
        ("b", ["abc", "B"]),  # searches, and minds case
        ("(?i)é", ["É", "e"]),
        ("^.$", ["é", "\n"]),  # characters, not bytes
        ("a$", ["b\na", "a\nb"]),
        ("(?m)a$", ["a\nb", "ab"]),
        (r"^\w$", ["é", "!"]),
        (r"(?a)^\w$", ["a", "é"]),
        (r"^\pL$", ["é", "1"]),
    ],
)
def test_regexes_behave_as_documented(regex, texts):
    assert holds(texts, regex=regex) == [1, 0]


@pytest.mark.parametrize("text", ["x'); DROP TABLE t; --", '" OR 1=1 --', "{0} %s $1", "__import__('os')"])
def test_query_syntax_in_a_rule_is_only_text(text):
    table = {text: [text, "other"]}
    assert holds(table, column=text, equals=text) == holds(table, column=text, keywords=[text]) == [1, 0]


def test_a_rule_that_has_run_still_pickles():
    sources = wl.SourceSet([wl.Rule("r", "spam", keywords=["a"], regex="b")], CLASSES)
    assert sources.apply(["a b"]).has_votes.all()
    assert pickle.loads(pickle.dumps(sources)).apply(["a b", "a"]).has_votes.tolist() == [1, 0]


def test_a_vote_column_takes_names_codes_and_a_mapping():
    column = wl.VoteColumn("judge", mapping={"Yes": "spam", "unsure": None})
    votes = wl.SourceSet([column], CLASSES).apply({"judge": [" yes", "HAM", "1", "", "Unsure", None, -1]})
    assert votes.to_array().ravel().tolist() == [1, 0, 1, -1, -1, -1, -1]
    with pytest.raises(wl.WeaklabelError, match=r"'judge', row 1.*'spma'.*Did you mean 'spam'"):
        wl.SourceSet([column], CLASSES).apply({"judge": ["ham", "spma"]})
