"""The Snorkel layer, side by side with the installed Snorkel."""

import ast
import inspect
import re
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import weaklabel as wl
from weaklabel.compat import snorkel as ours

PATHS = ("analysis", "labeling", "labeling.model", "map", "preprocess", "utils")
PATHS_WITH_EXTRAS = ("labeling.apply.dask", "labeling.lf.nlp", "preprocess.nlp")
FRAME = pd.DataFrame(
    {"text": ["Check out my page", "great song", "SUBSCRIBE now", "hm"], "likes": [0, 50, np.nan, 3]}, [9, 2, 7, 4]
)


def names_under(package):
    modules = [import_module(f"{package}.{path}") for path in PATHS + PATHS_WITH_EXTRAS]
    return {name: getattr(module, name) for module in modules for name in ours.__all__ if hasattr(module, name)}


@pytest.fixture(scope="module")
def theirs():
    for package in ("snorkel", "spacy", "distributed"):
        pytest.importorskip(package)
    return SimpleNamespace(**names_under("snorkel"))


@pytest.fixture(params=["ours", "theirs"])
def either(request):
    return ours if request.param == "ours" else request.getfixturevalue("theirs")


def functions(api):
    @api.preprocessor(memoize=True)
    def lowered(x):
        x.text = x.text.lower()
        return x

    @api.preprocessor(pre=[lowered])
    def split(x):
        x.words = x.text.split()
        return x

    @api.labeling_function(pre=[split], resources={"word": "subscribe"})
    def keyword(x, word):
        return 1 if word in x.words else -1

    @api.labeling_function(name="capital")
    def untouched(x):
        return 1 if x.text[0].isupper() else -1

    return [keyword, untouched, api.LabelingFunction("liked", f=lambda x: 0 if x.likes > 10 else -1)]


def planted(rows=3000, k=2):
    random = np.random.default_rng(0)
    gold = random.integers(k, size=rows)
    right = random.random((rows, 6)) < [0.9, 0.85, 0.8, 0.7, 0.65, 0.6]
    votes = np.where(right, gold[:, None], (gold[:, None] + random.integers(1, k, size=(rows, 6))) % k)
    return np.where(random.random((rows, 6)) < 0.5, votes, -1), gold


def test_snorkels_import_paths_work_with_a_prefix():
    assert names_under("weaklabel.compat.snorkel") == {name: getattr(ours, name) for name in ours.__all__}


def defined_in(file):
    """The public classes and functions of one of Snorkel's files, read without importing what it needs."""
    nodes = ast.parse(file.read_text("utf-8")).body
    return {node.name for node in nodes if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name[0] != "_"}


def test_the_page_lists_exactly_what_is_left_out():
    root, missing = Path(pytest.importorskip("snorkel").__file__).parent, set()
    for file in root.rglob("*.py"):
        steps = file.relative_to(root).with_suffix("").parts
        for path in (".".join(steps[:end]) for end in range(1, len(steps) + 1)) if file.stem != "__init__" else ():
            try:
                module = import_module(f"{ours.__name__}.{path}")
            except ModuleNotFoundError:
                missing.add(f"snorkel.{path}")
                break
        else:
            missing |= {name for name in defined_in(file) if not hasattr(module, name)}
    page = (Path(__file__).parents[2] / "docs/snorkel.md").read_text("utf-8")
    section = page.partition("## What is left out")[2].partition("\n## ")[0]
    assert set(re.findall("`(.+?)`", section)) == missing


@pytest.mark.parametrize("name", ours.__all__)
def test_signatures_match(theirs, name):
    def shape(function):
        return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]

    mine, peer = getattr(ours, name), getattr(theirs, name)
    assert shape(mine) == shape(peer)
    for method, function in inspect.getmembers(peer, inspect.isfunction) if inspect.isclass(mine) else ():
        if function.__module__.startswith("snorkel") and not method.startswith("_"):
            assert shape(getattr(mine, method)) == shape(function), method


def test_appliers_match_on_functions_from_either_package(theirs, either):
    expected = theirs.PandasLFApplier(functions(theirs)).apply(FRAME, progress_bar=False)
    points = [SimpleNamespace(**record) for record in FRAME.to_dict("records")]
    for votes in (
        ours.PandasLFApplier(functions(either)).apply(FRAME),
        ours.LFApplier(functions(either)).apply(points),
    ):
        np.testing.assert_array_equal(votes, expected, strict=True)
    assert [[lf(point) for lf in functions(either)] for point in points] == expected.tolist()
    assert vars(points[0]) == FRAME.iloc[0].to_dict()


def test_rows_of_an_array_and_methods_of_a_pandas_row(either):
    by_position = either.LabelingFunction("f", lambda x: int(x[1] > 1))
    assert either.LFApplier([by_position]).apply(np.array([[5, 0], [0, 5]]), False).tolist() == [[0], [1]]
    by_method = either.LabelingFunction("f", lambda x: int(x.get("no", 0) + x[["likes"]].isna().sum() + ("no" in x)))
    assert either.PandasLFApplier([by_method]).apply(FRAME, False).tolist() == [[0], [0], [1], [0]]


def test_faults_are_counted(either):
    failing = either.LabelingFunction("f", lambda x: int(x.likes) % 2)
    votes, meta = either.PandasLFApplier([failing]).apply(FRAME, False, fault_tolerant=True, return_meta=True)
    assert (votes.ravel().tolist(), dict(meta.faults)) == ([0, 0, -1, 1], {"f": 1})


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_labelling_functions_are_sources(either, n_jobs, tmp_path):
    wl.SourceSet(functions(either), ["ham", "spam"]).save(tmp_path / "sources")
    sources = wl.load(tmp_path / "sources", trust_code=True)
    for _ in range(2):
        votes = sources.apply(FRAME, n_jobs=n_jobs, cache=tmp_path / "cache")
        assert votes.sources == ("keyword", "capital", "liked")
        assert votes.to_array().tolist() == [[-1, 1, -1], [-1, -1, 0], [1, 1, -1], [-1, -1, -1]]


def test_the_source_decorator_gives_options_to_a_labelling_function(either):
    source = wl.source(functions(either)[0], version="2", columns="text")
    assert (source.name, source.version) == ("keyword", "2")
    assert wl.SourceSet([source], [0, 1]).apply(FRAME).has_votes.tolist() == [False, False, True, False]


def test_a_preprocessor_runs_once_per_row_and_rows_with_one_key_keep_their_fields(either):
    runs = []

    @either.preprocessor(memoize=True, memoize_key=lambda x: x.name)
    def counted(x):
        runs.append(x.size)
        return x

    lfs = [either.LabelingFunction(str(n), lambda x: x.size, pre=[counted]) for n in range(5)]
    votes = ours.PandasLFApplier(lfs).apply(pd.DataFrame({"name": ["a", "a"], "size": [0, 1]}))
    assert (votes.tolist(), runs) == ([[0] * 5, [1] * 5], [0, 1])


@pytest.mark.parametrize("answer", [0.9, False])
def test_an_answer_that_is_no_class_is_an_error(answer):
    with pytest.raises(wl.WeaklabelError, match=f"'f', row 0: .*{answer} is not a class"):
        ours.PandasLFApplier([ours.LabelingFunction("f", lambda x: answer)]).apply(FRAME)


@pytest.mark.filterwarnings("ignore")
@given(arrays(np.int64, (9, 3), elements=st.integers(-1, 2), fill=st.nothing()), st.permutations([0, 1, 2] * 3))
def test_analysis_matches(theirs, votes, gold):
    gold, weights = np.array(gold), np.array([0.1, 0.2, 0.3])
    for lfs in (None, functions(ours)):
        mine, peer = ours.LFAnalysis(votes, lfs), theirs.LFAnalysis(votes, lfs)
        for arguments in ((), (gold, weights)):
            pd.testing.assert_frame_equal(mine.lf_summary(*arguments), peer.lf_summary(*arguments))
    calls = {"label_coverage": (), "label_overlap": (), "label_conflict": (), "lf_overlaps": (True,)}
    calls |= {"lf_conflicts": (True,), "lf_empirical_accuracies": (gold,), "lf_empirical_probs": (gold, 3)}
    for method, arguments in calls.items():
        np.testing.assert_allclose(getattr(mine, method)(*arguments), getattr(peer, method)(*arguments))


def test_unknown_gold_is_not_scored_and_nan_abstains():
    summary = ours.LFAnalysis(np.array([[1, np.nan]] * 4)).lf_summary(np.array([1, 1, -1, -1]))
    assert summary[["Coverage", "Correct", "Incorrect", "Emp. Acc."]].to_numpy().tolist() == [[1, 2, 0, 1], [0] * 4]


@pytest.mark.parametrize("policy", ["abstain", "random"])
@pytest.mark.filterwarnings("ignore")
def test_majority_vote_ties_and_scores_match(theirs, policy):
    for k, metrics in ((2, ["f1", "precision", "recall", "roc_auc"]), (4, ["f1_micro", "f1_macro"])):
        (votes, gold), metrics = planted(400, k), [*metrics, "accuracy", "coverage", "matthews_corrcoef"]
        mine, peer = ours.MajorityLabelVoter(k), theirs.MajorityLabelVoter(k)
        for got, expected in zip(mine.predict(votes, True, policy), peer.predict(votes, True, policy), strict=True):
            np.testing.assert_array_equal(got, expected, strict=True)
        assert mine.score(votes, gold, metrics, policy) == pytest.approx(peer.score(votes, gold, metrics, policy))


def test_true_random_picks_among_the_tied_classes():
    preds = ours.probs_to_preds(np.array([[0.4, 0.2, 0.4]] * 100 + [[0, 1, 0]]), "true-random")
    assert (set(preds[:-1]), preds[-1]) == ({0, 2}, 1)


def test_filter_unlabeled_dataframe_matches(theirs):
    arguments = FRAME, np.eye(4), np.array([[0, -1], [-1, -1], [-1, 1], [-1, -1]])
    mine, peer = ours.filter_unlabeled_dataframe(*arguments), theirs.filter_unlabeled_dataframe(*arguments)
    pd.testing.assert_frame_equal(mine[0], peer[0])
    np.testing.assert_array_equal(mine[1], peer[1])


@pytest.mark.slow
def test_the_label_model_has_snorkels_shapes_and_is_as_accurate(theirs):
    (votes, gold), models = planted(k=3), [api.LabelModel(cardinality=3, verbose=False) for api in (ours, theirs)]
    for model in models:
        assert model.fit(votes, Y_dev=gold[:300], n_epochs=200, seed=1, log_freq=50, progress_bar=False) is None
    mine, peer = models
    assert mine.predict_proba(votes).shape == peer.predict_proba(votes).shape
    np.testing.assert_allclose(mine.get_weights(), [0.9, 0.85, 0.8, 0.7, 0.65, 0.6], atol=0.06)
    np.testing.assert_allclose(mine.get_conditional_probs(), peer.get_conditional_probs(), atol=0.1)
    ours_score, their_score = (model.score(votes, gold, tie_break_policy="random")["accuracy"] for model in models)
    assert ours_score > their_score - 0.01


def test_optimiser_options_have_no_effect_and_a_saved_model_is_the_same(tmp_path):
    (votes, _), plain, tuned, loaded = planted(), ours.LabelModel(), ours.LabelModel(device="cpu"), ours.LabelModel(5)
    plain.fit(votes)
    tuned.fit(votes, n_epochs=1, lr=9.0, optimizer="adam")
    tuned.save(tmp_path / "model")
    loaded.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(votes), plain.predict_proba(votes))
    with pytest.raises(wl.WeaklabelError, match="Did you mean 'n_epochs'"):
        plain.fit(votes, epochs=5)


@pytest.mark.filterwarnings("ignore:The model fits")
def test_rows_without_votes_abstain_under_any_balance_and_the_score_says_so():
    (votes, gold), model = planted(), ours.LabelModel()
    model.fit(votes, class_balance=[90, 10])
    assert model.predict(np.full((1, 6), -1)).tolist() == [-1]
    with pytest.warns(wl.WeaklabelWarning, match="coverage is 9"):
        model.score(votes, gold)
    with pytest.raises(wl.WeaklabelError, match="7 is not a class"):
        model.predict(np.full((1, 6), 7))
