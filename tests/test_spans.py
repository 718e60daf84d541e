import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import weaklabel as wl
from weaklabel.text.spans import Candidate, tokens

TEXT = "In rats, severe Pain was not induced by low-dose Aspirin at all."
ROW = {"text": TEXT, "drug_start": 49, "drug_end": 56, "effect_start": 16, "effect_end": 20}
PAIR = wl.Spans("drug", "effect")


def test_a_pair_knows_its_words_distance_order_and_windows():
    pair = PAIR(ROW)
    assert pair.mentions == ("Aspirin", "Pain")
    assert pair.between == ("was", "not", "induced", "by", "low", "-", "dose")
    assert (pair.distance, pair.in_order) == (7, False)
    assert (pair.before(2), pair.after(2)) == ((",", "severe"), ("at", "all"))
    assert (pair.before(1, span=0), pair.after(1, span=1)) == (("dose",), ("was",))
    assert (pair.before(0), pair.before(99)) == ((), ("in", "rats", ",", "severe"))


def test_marking_masks_and_cuts_to_a_window():
    pair = PAIR(ROW)
    assert pair.marked() == "In rats, severe <2> Pain </2> was not induced by low-dose <1> Aspirin </1> at all."
    assert pair.marked(window=1, mask=True) == "severe <2> was … dose <1> at"


def test_nested_spans_have_nothing_between_them():
    pair = Candidate("acute lithium toxicity here", ((6, 13), (0, 22)))
    assert (pair.between, pair.after(5)) == ((), ("here",))
    assert pair.marked() == "<2> acute <1> lithium </1> toxicity </2> here"


def test_a_marker_in_the_users_text_stays_text():
    assert tokens(Candidate("see <1> x", ((8, 9),)).marked()).count("<1>") == 1


@given(st.lists(st.sampled_from(["a", "Bc", "é", ",", "7"]), min_size=1, max_size=12), st.data())
def test_the_parts_of_a_candidate_add_up_to_its_text(words, data):
    starts = [len(" ".join([*words[:at], ""])) for at in range(len(words))]
    picked = data.draw(st.lists(st.integers(0, len(words) - 1), min_size=1, max_size=2, unique=True))
    candidate = Candidate(" ".join(words), tuple((starts[at], starts[at] + len(words[at])) for at in picked))
    assert candidate.distance == max(0, max(picked) - min(picked) - 1)
    assert len(candidate.before(99)) + len(picked) + candidate.distance + len(candidate.after(99)) == len(words)
    assert tuple(word for word in tokens(candidate.marked()) if word[0] != "<") == tokens(candidate.text)


@pytest.mark.parametrize("convert", [str, float, lambda number: f" {number}.0"])
def test_offsets_read_from_a_file_give_the_same_candidates(convert):
    row = {name: value if name == "text" else convert(value) for name, value in ROW.items()}
    assert PAIR.candidates(pd.DataFrame([row], index=[7])) == [PAIR(ROW)]


def test_polars_tables_and_named_offset_columns_work():
    table = pytest.importorskip("polars").DataFrame({"body": ["a flu"], "from": [2], "to": [5]})
    assert wl.Spans(("from", "to"), column="body").marked(table) == ["a <1> flu </1>"]


@pytest.mark.parametrize("end", [49, 3, 999, None, "x", 55.5, -1])
def test_a_bad_offset_names_its_row_and_columns(end):
    with pytest.raises(wl.WeaklabelError, match=r"Row 1: drug_start = 49 and drug_end"):
        PAIR.candidates(pd.DataFrame([ROW, ROW | {"drug_end": end}]))


def test_a_missing_column_gets_the_nearest_name():
    with pytest.raises(wl.WeaklabelError, match=r"'drugs_start'\. Did you mean 'drug_start'"):
        wl.Spans("drugs").candidates(pd.DataFrame([ROW]))


@pytest.mark.parametrize("spans", [(), ("a", "b", "c"), (("start",),)])
def test_only_one_or_two_spans_are_accepted(spans):
    with pytest.raises(wl.WeaklabelError, match="one or two spans"):
        wl.Spans(*spans)
