import pandas as pd
import pytest

import weaklabel as wl

CLASSES = ["no", "causes"]
SPANS = wl.Spans("drug", "effect")


def row(text, drug, effect):
    offsets = {"drug_start": text.index(drug), "effect_start": text.index(effect)}
    ends = {"drug_end": offsets["drug_start"] + len(drug), "effect_end": offsets["effect_start"] + len(effect)}
    return {"text": text, "drug_id": drug.lower(), "effect_id": effect} | offsets | ends


TABLE = pd.DataFrame(
    [
        row("Aspirin-induced asthma is rare", "Aspirin", "asthma"),
        row("We saw no Liver  damage caused by codeine here", "codeine", "Liver  damage"),
        row("Induced labour aside, aspirin given to adults never eased pain at all", "aspirin", "pain"),
    ]
)


def votes(source, table=TABLE, **options):
    return wl.SourceSet([source], CLASSES).apply(table, **options).to_array()[:, 0].tolist()


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ({"column": "between", "keywords": ["induced", "caused by"]}, [1, 1, -1]),
        ({"column": "between", "keywords": ["caused"], "unless": {"column": "before", "keywords": ["no"]}}, [-1] * 3),
        ({"column": "distance", "above": 2}, [-1, -1, 1]),
        ({"column": "in_order", "equals": False}, [-1, 1, -1]),
        ({"column": "masked", "regex": "<1> -induced <2>"}, [1, -1, -1]),
        ({"column": "span1", "regex": "^A"}, [1, -1, -1]),
        ({"column": "span2", "keywords": ["damage"]}, [-1, 1, -1]),
        ({"column": "before2", "keywords": ["never"], "window": 2}, [-1, -1, 1]),
        ({"column": "before2", "keywords": ["never"], "window": 1}, [-1, -1, -1]),
        ({"column": "before1", "regex": "by$"}, [-1, 1, -1]),
        ({"column": "after1", "regex": "^given"}, [-1, -1, 1]),
        ({"column": "after2", "regex": "^caused"}, [-1, 1, -1]),
        (
            {"column": "after", "keywords": ["here", "rare"], "also": {"column": "drug_id", "equals": "codeine"}},
            [-1, 1, -1],
        ),
    ],
)
def test_a_span_rule_tests_each_part_of_a_candidate(condition, expected):
    rule = wl.SpanRule("rule", "causes", SPANS, **condition)
    assert votes(rule) == expected
    assert votes(rule, TABLE.astype(str).rename(columns=str.upper)) == expected


def test_a_python_source_gets_the_candidate_of_its_row():
    candidate = wl.preprocessor(SPANS)
    assert votes(wl.source(lambda row: "no" if candidate(row).distance > 2 else None, name="far")) == [-1, -1, 0]


@pytest.mark.parametrize("entities", [SPANS, ("drug_id", "effect_id")])
def test_known_pairs_vote_whatever_their_case_and_spacing(entities):
    pairs = pd.DataFrame([("ASPIRIN", "asthma "), ("codeine", "liver damage"), ("codeine", "pain"), (None, None)])
    assert votes(wl.PairLookup("kb", "causes", entities, pairs=pairs)) == [1, 1, -1]
    assert votes(wl.PairLookup("kb", "causes", entities, pairs=pairs, otherwise="no")) == [1, 1, 0]
    assert votes(wl.PairLookup("kb", "causes", entities, pairs=pairs[:1], otherwise="no")) == [1, -1, -1]


def test_a_pair_has_a_direction_unless_it_is_symmetric():
    pairs = [("asthma", "aspirin")]
    assert votes(wl.PairLookup("kb", "causes", SPANS, pairs=pairs)) == [-1, -1, -1]
    assert votes(wl.PairLookup("kb", "causes", SPANS, pairs=pairs, symmetric=True)) == [1, -1, -1]


def test_span_sources_save_without_code_and_an_edit_is_never_served_from_the_cache(tmp_path):
    for window, effect, expected in [
        (1, "pain", [[-1, -1], [-1, -1], [-1, 1]]),
        (2, "asthma", [[-1, 1], [-1, -1], [0, -1]]),
    ]:
        rule = wl.SpanRule("rule", "no", SPANS, column="before2", keywords=["never"], window=window)
        lookup = wl.PairLookup("kb", "causes", SPANS, pairs=[("aspirin", effect)])
        wl.SourceSet([rule, lookup], CLASSES).save(tmp_path / "sources")
        assert wl.load(tmp_path / "sources").apply(TABLE, cache=tmp_path / "cache").to_array().tolist() == expected


def test_a_bad_offset_names_the_source_and_its_row():
    with pytest.raises(wl.WeaklabelError, match=r"'far'.*row 2.*drug_end = 999"):
        votes(wl.SpanRule("far", "no", SPANS, column="distance", above=2), TABLE.assign(drug_end=[7, 41, 999]))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: wl.SpanRule("r", "no", wl.Spans("drug"), column="between", regex="a"), "needs two spans"),
        (lambda: wl.SpanRule("r", "no", "drug", regex="a"), "needs a Spans"),
        (lambda: wl.SpanRule("r", "cause", SPANS, regex="a"), "Did you mean 'causes'"),
        (lambda: wl.SpanRule("r", "no", SPANS, column="betwen", regex="a"), "no column 'betwen'"),
        (lambda: wl.SpanRule("r", "no", SPANS, column="before", regex="a", window=-1), "window must be"),
        (lambda: wl.PairLookup("r", "no", wl.Spans("drug"), pairs=[("a", "b")]), "two spans or two columns"),
        (lambda: wl.PairLookup("r", "no", SPANS, pairs=["ab"]), "pair 0 must be two entities"),
        (lambda: wl.PairLookup("r", "no", SPANS, pairs="pairs.csv"), "Read a file with pandas"),
        (lambda: wl.PairLookup("r", "no", SPANS, pairs=[]), "no pairs"),
        (lambda: wl.PairLookup("r", "no", SPANS, pairs=[("a", "b")], otherwise="nope"), "not a class"),
    ],
)
def test_a_mistake_names_its_cause(make, message):
    with pytest.raises(wl.WeaklabelError, match=message):
        votes(make())
