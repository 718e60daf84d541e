"""Scores, baselines, mappers, spaCy and the parallel appliers, beside the installed Snorkel."""

import pickle
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import weaklabel as wl
from weaklabel.compat import snorkel as ours

RANDOM = np.random.default_rng(0)
GOLDS, PREDS = RANDOM.integers(-1, 2, (2, 200))
PROBS = RANDOM.dirichlet([1, 1], 200)
METRICS = ["accuracy", "coverage", "precision", "recall", "f1", "f1_micro", "f1_macro", "matthews_corrcoef", "roc_auc"]
FRAME = pd.DataFrame({"text": ["Ada sings", "free stuff here", "hm", "Ada"], "n": [3, 0, 2, 1]}, [9, 2, 7, 2])


def theirs(path):
    return pytest.importorskip(f"snorkel.{path}")


@pytest.fixture(params=["weaklabel.compat.snorkel", "snorkel"])
def under(request):
    pytest.importorskip(request.param)
    return lambda path: import_module(f"{request.param}.{path}")


def test_scores_match():
    custom = {"one": lambda golds, preds, probs: len(golds), "two": lambda *_: {"a": 1.0, "b": 2.0}}
    mine, peer = (api.Scorer(METRICS, custom) for api in (ours, theirs("analysis")))
    assert mine.score(GOLDS, PREDS, PROBS) == pytest.approx(peer.score(GOLDS, PREDS, PROBS))
    slices = np.rec.fromarrays(RANDOM.integers(2, size=(2, 200)), names="short,long")
    pd.testing.assert_frame_equal(*(it.score_slices(slices, GOLDS, PREDS, PROBS, True) for it in (mine, peer)))
    for options in ({}, {"filter_dict": {"golds": [-1, 0]}}, {"metric": "fbeta", "beta": 2, "average": "macro"}):
        expected = theirs("analysis").metric_score(GOLDS, PREDS[:, None], **options)
        assert ours.metric_score(GOLDS, PREDS[:, None], **options) == pytest.approx(expected)


def test_buckets_and_conversions_match():
    labels = GOLDS, PREDS[:, None] * 1.0, PROBS[:, 1] > 0.5
    mine, peer = (api.get_label_buckets(*labels) for api in (ours, theirs("analysis")))
    assert [(key, list(rows)) for key, rows in mine.items()] == [(key, list(rows)) for key, rows in peer.items()]
    calls = [
        ("analysis", "get_label_instances", ((1, -1), PROBS, GOLDS, PREDS)),
        ("utils", "preds_to_probs", (GOLDS + 1, 4)),
        ("utils", "to_int_label_array", (np.ones((3, 1)),)),
        ("utils", "to_int_label_array", (np.ones((3, 2)), False)),
        ("utils", "filter_labels", ({"a": GOLDS, "b": PREDS, "c": PROBS, "d": None}, {"a": [-1], "b": [0, 1]})),
    ]
    for path, name, arguments in calls:
        np.testing.assert_equal(getattr(ours, name)(*arguments), getattr(theirs(path), name)(*arguments))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ours.metric_score(GOLDS, PREDS, metric="acuracy"), "Did you mean 'accuracy'"),
        (lambda: ours.metric_score(GOLDS, PREDS, metric="roc_auc"), "Pass probs="),
        (lambda: ours.metric_score(GOLDS, PROBS[:, 1]), "non-integer"),
        (lambda: ours.metric_score(["ham"], ["ham"]), "non-integer"),
        (lambda: ours.metric_score(GOLDS, PREDS[1:]), r"\[199, 200\]"),
        (lambda: ours.Scorer(["accuracy"]).score(np.array([-1]), np.array([1])), "No row is left"),
        (lambda: ours.get_label_buckets(GOLDS, PREDS[1:]), r"\[200, 199\]"),
        (lambda: ours.preds_to_probs(PREDS, 2), "convert -1"),
        (lambda: ours.MajorityClassVoter(3).fit([0.5, 0.5]), "each of the 3 classes"),
        (lambda: ours.MajorityClassVoter().predict(np.zeros((1, 1), int)), "not fitted"),
        (lambda: ours.DaskLFApplier([ours.LabelingFunction("f", len)]).apply(FRAME), "Dask data frame"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(wl.WeaklabelError, match=message):
        call()


def test_baselines_ignore_the_votes(under, tmp_path):
    models, votes = under("labeling.model"), np.array([[0, 7], [-1, -1]])
    voter, loaded = models.MajorityClassVoter(3), models.MajorityClassVoter()
    voter.fit(np.array([0.2, 0.4, 0.4]))
    assert voter.predict_proba(votes).tolist() == [[0, 0.5, 0.5]] * 2
    voter.fit(np.array([0.2, 0.5, 0.3]))
    voter.save(tmp_path / "voter")
    loaded.load(tmp_path / "voter")
    assert loaded.predict(votes).tolist() == [1, 1]
    np.random.seed(0)
    assert models.RandomVoter(3).predict(votes).tolist() == [1, 2]


def test_mappers_rename_nest_remember_and_leave_their_input(under):
    api, runs = under("map"), []

    @api.lambda_mapper(memoize=True)
    def lowered(x):
        runs.append(x.text)
        x.lower = x.text.lower()
        return x

    class Split(api.Mapper):
        def run(self, words):
            return {"parts": words.split(), "unused": 0} if words else None

    split = Split("split", {"words": "lower"}, {"parts": "tokens"}, pre=[lowered])
    point = SimpleNamespace(text="A b")
    assert vars(split(point)) == vars(split(point)) == {"text": "A b", "lower": "a b", "tokens": ["a", "b"]}
    assert (runs, vars(point)) == (["A b"], {"text": "A b"})
    lowered.reset_cache()
    assert (Split("plain")(SimpleNamespace(words="c")).parts, split(SimpleNamespace(text=""))) == (["c"], None)
    assert (split(point).tokens, runs) == (["a", "b"], ["A b", "", "A b"])
    lowered.reset_cache()
    assert split(FRAME.iloc[0]).tokens == ["ada", "sings"]


def test_remembered_rows_are_told_apart_by_content_and_never_pickled():
    mapper = ours.LambdaMapper("same", _same, memoize=True)
    rows = [FRAME.iloc[0], FRAME.iloc[0]]
    rows[0].added, rows[1].added = "first", "second"
    assert [mapper(row).added for row in rows] == ["first", "second"]
    assert b"Ada" not in pickle.dumps(mapper)
    by_key = ours.LambdaMapper("same", _same, memoize=True, memoize_key=lambda x: x.text)
    assert [by_key(row).added for row in rows] == ["first", "first"]


def test_get_hashable_is_equal_where_contents_are(under):
    points = [SimpleNamespace(a={"b": [n, np.arange(2)]}, c=pd.Series([1], name=at)) for at, n in enumerate([1, 1, 2])]
    assert len(set(map(under("map.core").get_hashable, points))) == 2


def _same(x):
    return x


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    nlp = pytest.importorskip("spacy").blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "PERSON", "pattern": "Ada"}])
    nlp.to_disk(folder := tmp_path_factory.mktemp("spacy"))
    return str(folder)


def test_spacy_parses_for_functions(pipeline, under):
    parser = under("preprocess.nlp").SpacyPreprocessor("text", "parsed", pipeline, disable=["entity_ruler"])
    labeling, nlp = under("labeling"), under("labeling.lf.nlp")
    lfs = [
        labeling.LabelingFunction("tokens", lambda x: len(x.parsed) + len(x.parsed.ents), pre=[parser]),
        nlp.nlp_labeling_function("person", language=pipeline)(lambda x: 0 if x.doc.ents else -1),
        nlp.NLPLabelingFunction("long", lambda x, most: int(len(x.doc) > most), {"most": 1}, language=pipeline),
    ]
    expected = [[2, 0, 1], [3, -1, 1], [1, -1, 0], [1, 0, 0]]
    assert labeling.PandasLFApplier(lfs).apply(FRAME, False).tolist() == expected
    assert ours.PandasLFApplier(lfs).apply(FRAME).tolist() == expected
    assert [lf(FRAME.iloc[0]) for lf in lfs] == expected[0]


def test_spacy_parses_a_row_once_and_a_later_step_edits_its_own_copy(pipeline):
    docs = []
    lfs = [ours.NLPLabelingFunction(name, lambda x: docs.append(x.doc), language=pipeline) for name in "ab"]
    ours.PandasLFApplier(lfs).apply(FRAME)
    assert (len(docs), len(set(map(id, docs)))) == (8, 4)
    parser = ours.SpacyPreprocessor("text", "doc", pipeline)
    erase = ours.preprocessor()(lambda x: (setattr(x.doc, "ents", []), x)[1])
    lfs = [
        ours.LabelingFunction(str(len(pre)), lambda x: len(x.doc.ents), pre=pre) for pre in ([parser, erase], [parser])
    ]
    assert ours.PandasLFApplier(lfs).apply(FRAME[:1]).tolist() == [[0, 1]]
    with pytest.raises(wl.WeaklabelError, match=r"cannot load.*spacy download"):
        ours.SpacyPreprocessor("text", "doc", f"{pipeline}/none")


def dividing(labeling):
    return [labeling.LabelingFunction("f", lambda x: 6 // x.n), labeling.LabelingFunction("g", lambda x: len(x.text))]


DIVIDED = [[2, 9], [-1, 15], [3, 2], [6, 3]]


def test_the_dask_applier_keeps_the_partitions_order(under):
    frame = pytest.importorskip("dask.dataframe").from_pandas(FRAME, npartitions=3, sort=False)
    applier = under("labeling.apply.dask").DaskLFApplier(dividing(under("labeling")))
    np.testing.assert_array_equal(applier.apply(frame, "sync", fault_tolerant=True), np.array(DIVIDED), strict=True)


@pytest.mark.parametrize(("scheduler", "place"), [("processes", "'f', row 1"), ("threads", "partition 1.*'f', row 0")])
def test_the_parallel_applier_keeps_the_order_of_a_shuffled_frame(scheduler, place):
    if scheduler != "processes":
        pytest.importorskip("dask")
    applier, workers = ours.PandasParallelLFApplier(dividing(ours)), 2 if scheduler == "processes" else 5
    assert applier.apply(FRAME, workers, scheduler, fault_tolerant=True).tolist() == DIVIDED
    with pytest.raises(wl.WeaklabelError, match=f"{place}.*ZeroDivisionError"):
        applier.apply(FRAME, workers, scheduler)
