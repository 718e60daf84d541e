import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planted_subsets import accuracy, as_texts, planted
from scipy.special import softmax
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.naive_bayes import BernoulliNB
from sklearn.tree import DecisionTreeClassifier

import weaklabel as wl
from weaklabel.classifiers.estimator import label_parts
from weaklabel.votes.shares import scaled
from weaklabel.votes.tallies import in_rows, leanings

pytestmark = pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning", "error::RuntimeWarning")

VARIANTS = {
    "default": {},
    "plain": {"refine": False},
    "paper": {"refine": False, "label_model": wl.DataProgramming()},
    "paper, refined": {"label_model": wl.DataProgramming()},
    "majority": {"label_model": wl.MajorityVote()},
    "scikit-learn": {"end_model": BernoulliNB()},
}
variants = pytest.mark.parametrize("options", VARIANTS.values(), ids=VARIANTS)


def some_gold(gold, rows):
    return np.where(np.arange(len(gold)) < rows, gold, -1)


def test_dense_features_allow_a_curved_boundary():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1200, 2)) * [1, 1000]
    gold = (x[:, 0] * x[:, 1] > 0).astype(int)
    votes = np.where(rng.random((1200, 3)) < 0.75, gold[:, None], 1 - gold[:, None])
    model = wl.SocraticClassifier(max_subsets=1).fit(x[:600], votes[:600])
    assert model.score(x[600:], gold[600:]) > 0.88


def test_unseen_forms_of_a_word_are_recognised():
    model = wl.SocraticClassifier().fit(["subscribe now", "lovely song"] * 10, [[1], [0]] * 10)
    assert model.predict(["subscribers", "songs"]).tolist() == [1, 0]


@pytest.mark.parametrize("gold_rows", [0, 100])
@variants
def test_new_rows_are_labelled_as_well_and_the_parts_add_up(options, gold_rows):
    x, votes, gold = planted(2400, 3, abstain=0.6)
    old, new = slice(1200), slice(1200, None)
    model = wl.SocraticClassifier(max_subsets=2, **options).fit(x[old], votes[old], some_gold(gold[old], gold_rows))
    labels, silent = model.label_proba(x[new], votes[new]), (votes < 0).all(axis=1)
    assert abs(accuracy(labels, gold[new]) - accuracy(model.label_proba_[100:], gold[100:1200])) < 0.06
    cast = wl.Votes.from_array(votes[new])
    parts = label_parts(model, cast, model.subset_marks(x[new]), np.log(labels))
    in_subsets = in_rows(cast, scaled(leanings(cast), parts.subsets.sum(axis=1))).toarray()
    total = parts.evidence.scores(cast) + in_subsets + parts.end_model
    np.testing.assert_allclose(softmax(total, axis=1), labels, atol=1e-6)
    if not model.refine:  # then the features have no say on a row with votes, so the other parts must be complete
        np.testing.assert_allclose(np.ptp(parts.end_model[cast.has_votes], axis=1), 0, atol=1e-6)
    final = np.vstack([model.label_proba_, labels])[100:][silent[100:]]
    np.testing.assert_allclose(final, model.predict_proba(x[100:][silent[100:]]), atol=1e-6)


@pytest.mark.parametrize("as_valid", [False, True])
@pytest.mark.parametrize("end_model", [None, BernoulliNB()])
def test_gold_corrects_sources_that_confuse_two_classes(as_valid, end_model):
    x, votes, gold = planted(2000, 3, inside=None, signal=0.2)
    votes = np.array([1, 0, 2, -1])[votes]
    model = wl.SocraticClassifier(end_model=end_model, max_subsets=0)
    if as_valid:
        model.fit(x[90:1500], votes[90:1500], X_valid=x[:90], y_valid=gold[:90], votes_valid=votes[:90])
    else:
        model.fit(x[:1500], votes[:1500], some_gold(gold[:1500], 90))
    gold_only = wl.LogisticModel().fit(x[:90], np.eye(3)[gold[:90]])
    peer = accuracy(gold_only.predict_proba(x[1500:]), gold[1500:])
    assert accuracy(model.predict_proba(x[1500:]), gold[1500:]) > peer + 0.02


def test_a_little_gold_does_no_harm_and_stays_as_given():
    x, votes, gold = planted(2500, inside=None)
    scores = []
    for rows in (0, 3, 12):
        model = wl.SocraticClassifier().fit(x[:1000], votes[:1000], some_gold(gold[:1000], rows))
        np.testing.assert_array_equal(model.label_proba_[:rows], np.eye(2)[gold[:rows]])
        assert any("too little gold" in note for note in model.warnings_) == (rows == 3)
        scores.append(accuracy(model.predict_proba(x[1000:]), gold[1000:]))
    assert min(scores) > scores[0] - 0.02


@pytest.mark.parametrize("gold_rows", [0, 300])
def test_skewed_classes_are_tuned_for_f1(gold_rows):
    x, votes, gold = planted(6000, inside=None, balance=[0.88, 0.12], signal=0.11, abstain=0.1)
    f1 = {}
    for metric in ("auto", "accuracy"):
        model = wl.SocraticClassifier(metric=metric).fit(x[:3000], votes[:3000], some_gold(gold[:3000], gold_rows))
        f1[model.metric_] = f1_score(gold[3000:], model.predict(x[3000:]))
    assert f1["f1"] > f1["accuracy"] + 0.05


@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize("label", [0, 1])
def test_rules_for_one_class_alone_give_a_classifier_of_both(label, refine):
    x, _, gold = planted(3000, balance=np.roll([0.25, 0.75], label))
    fires = np.random.default_rng(1).random((3000, 5)) < np.where(gold == label, 0.35, 0.02)[:, None]
    model = wl.SocraticClassifier([0, 1], refine=refine).fit(x, np.where(fires, label, -1))
    assert f1_score(gold, model.predict(x), pos_label=label) > (0.8 if refine else 0.65)


def test_a_given_class_balance_is_held():
    x, votes, _ = planted(1500, inside=None, signal=0.1, abstain=0.8)
    model = wl.SocraticClassifier(label_model=wl.LabelModel(class_balance=[7, 3]), metric="accuracy").fit(x, votes)
    assert model.label_proba_[:, 0].mean() == pytest.approx(0.7, abs=0.02)


def test_the_plain_algorithm_without_subsets_is_a_label_model_then_an_end_model():
    x, votes, gold = planted(800, abstain=0.6)
    valid = {"X_valid": x[600:], "y_valid": gold[600:]}
    model = wl.SocraticClassifier(label_model=wl.DataProgramming(), refine=False, max_subsets=0)
    model.fit(x[:600], votes[:600], **valid)
    labels = wl.DataProgramming().fit(votes[:600]).predict_proba(votes[:600])
    expected = wl.LogisticModel().fit(x[:600], labels, (votes[:600] >= 0).any(axis=1))
    np.testing.assert_allclose(model.predict_proba(x), expected.predict_proba(x), atol=0.02)
    assert model.history_["score"].tolist() == [model.score(x[600:], gold[600:])]


@pytest.mark.parametrize("gold_rows", [0, 50])
def test_a_costly_model_is_fitted_once(gold_rows):
    fits = []

    class Slow(wl.LogisticModel):
        costly = True

        def fit(self, X, soft_labels, sample_weight=None):
            fits.append(X.shape[0])
            return super().fit(X, soft_labels, sample_weight)

    x, votes, gold = planted(1000)
    model = wl.SocraticClassifier(end_model=Slow()).fit(x, votes, some_gold(gold, gold_rows))
    assert fits == [1000]
    assert accuracy(model.predict_proba(x), gold) > 0.8


def test_a_label_model_that_is_fitted_already_is_kept():
    x, votes, _ = planted(600)
    fitted = wl.LabelModel().fit(votes)
    assert wl.SocraticClassifier(label_model=fitted).fit(x[:300], votes[:300]).label_model_ is fitted


@pytest.mark.parametrize("classes", [2, 5])
def test_gold_alone_is_no_worse_than_logistic_regression(classes):
    x, _, gold = planted(2500, classes)
    model = wl.SocraticClassifier().fit(x[:1000], None, some_gold(gold[:1000], 100))
    peer = LogisticRegression().fit(x[:100], gold[:100])
    assert model.score(x[1000:], gold[1000:]) >= peer.score(x[1000:], gold[1000:])
    assert model.subsets_ == []


@pytest.mark.parametrize("gold_rows", [0, 300])
@pytest.mark.parametrize("metric", ["f1", "macro_f1", "balanced_accuracy"])
def test_a_metric_moves_the_threshold_and_no_probability(metric, gold_rows):
    x, votes, gold = planted(1500, inside=None, balance=[0.9, 0.1], signal=0.1)
    plain, tuned = (
        wl.SocraticClassifier(metric=name).fit(x, votes, some_gold(gold, gold_rows)) for name in ("accuracy", metric)
    )
    np.testing.assert_array_equal(tuned.label_proba_, plain.label_proba_)
    np.testing.assert_array_equal(tuned.predict_proba(x), plain.predict_proba(x))
    assert tuned.predict(x).sum() > plain.predict(x).sum()


def test_ordered_classes_get_the_median():
    x, votes, _ = planted(900, 5, inside=None, signal=0.1)
    model = wl.SocraticClassifier(ordered=True).fit(x, votes)
    np.testing.assert_array_equal(model.predict(x), (model.predict_proba(x).cumsum(axis=1) < 0.5).sum(axis=1))


@pytest.mark.parametrize("gold_rows", [0, 60])
@variants
def test_save_and_load_are_exact_and_only_your_own_estimator_is_code(options, gold_rows, tmp_path):
    x, votes, gold = planted(600)
    frame = pd.DataFrame({"text": as_texts(x), "size": x.sum(axis=1), "kind": np.array(["a", "b"])[gold]})
    model = clone(wl.SocraticClassifier(["no", "yes"], **options)).fit(frame, votes, some_gold(gold, gold_rows))
    model.save(tmp_path / "model")
    loaded = wl.load(tmp_path / "model", trust_code="end_model" in options)
    np.testing.assert_array_equal(loaded.predict_proba(frame), model.predict_proba(frame))
    np.testing.assert_array_equal(loaded.label_proba(frame, votes), model.label_proba(frame, votes))
    assert (repr(loaded.subsets_), set(loaded.predict(frame))) == (repr(model.subsets_), {"no", "yes"})
    pd.testing.assert_frame_equal(loaded.history_, model.history_)


@pytest.mark.parametrize("gold_rows", [0, 60])
def test_reordering_rows_and_renaming_classes_change_nothing_else(gold_rows):
    x, votes, gold = planted(700, 3)
    texts, y = np.array(as_texts(x)), some_gold(gold, gold_rows)
    order = np.random.default_rng(0).permutation(700)
    first = wl.SocraticClassifier([0, 1, 2]).fit(texts, votes, y)
    second = wl.SocraticClassifier(["c", "a", "b"]).fit(texts[order], votes[order], y[order])
    np.testing.assert_allclose(second.label_proba_, first.label_proba_[order], atol=1e-3)


@given(st.data(), st.sampled_from([*VARIANTS.values(), {"end_model": DecisionTreeClassifier()}]))
def test_tiny_and_degenerate_inputs_give_probabilities(data, options):
    rows, classes = data.draw(st.integers(1, 14)), data.draw(st.integers(2, 4))
    rng = np.random.default_rng(data.draw(st.integers(0, 1000)))
    votes = rng.integers(-1, classes, (rows, data.draw(st.integers(1, 3))))
    votes[0, 0] = 0
    texts = list(rng.choice(["", "a", "a b", "c!"], rows))
    X = data.draw(st.sampled_from([texts, [""] * rows, np.ones((rows, 2)), rng.normal(size=rows)]))
    y = data.draw(st.sampled_from([None, rng.integers(0, classes, rows), np.zeros(rows, int)]))
    metric = data.draw(st.sampled_from(["auto", "f1", "balanced_accuracy", "log_loss"]))
    model = wl.SocraticClassifier(range(classes), metric=metric, **options).fit(X, votes, y)
    for proba in (model.label_proba_, model.predict_proba(X), model.label_proba(X, votes)):
        assert proba.shape == (rows, classes)
        np.testing.assert_allclose(proba.sum(axis=1), 1)
    assert model.predict_proba(X[:0]).shape == (0, classes)


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"metric": "acuracy"}, {}, "Did you mean 'accuracy'"),
        ({"max_subsets": -1}, {}, "max_subsets must be"),
        ({"label_model": "snorkel"}, {}, "label_model must be"),
        ({"features": "tfidf"}, {}, "features must be"),
        ({}, {"X": ["a"]}, "X has 1 rows and votes has 2"),
        ({}, {"votes": [[-1], [-1]]}, "no votes at all"),
        ({}, {"votes": None}, "no votes at all"),
        ({"catch_all": "other"}, {}, "other"),
        ({}, {"regions": pd.DataFrame({"channel": ["web"]})}, "regions must be"),
        ({}, {"y": [0, "maybe"]}, "y, row 1"),
        ({}, {"X_valid": ["a"]}, "both X_valid and y_valid"),
        ({}, {"X_valid": ["a"], "y_valid": [0, 1]}, "y_valid has 2 values"),
        ({}, {"X_valid": np.ones((1, 3)), "y_valid": [0]}, "same form as X"),
        ({}, {"X_valid": ["a"], "y_valid": [0], "votes_valid": [[0, 1]]}, "fitted on 1 sources"),
        ({}, {"difference_features": np.ones((3, 2))}, "difference_features has 3 rows"),
    ],
)
def test_bad_input_is_named_and_leaves_no_half_fitted_model(options, arguments, message):
    model = wl.SocraticClassifier([0, 1], **options)
    with pytest.raises(wl.WeaklabelError, match=message):
        model.fit(**{"X": ["a", "b"], "votes": [[0], [1]], **arguments})
    with pytest.raises(NotFittedError):
        model.predict(["a"])


@pytest.mark.parametrize("is_fitted", [False, True])
def test_gold_that_the_label_model_saw_does_not_flatter_its_votes(is_fitted):
    rng, (x, _, gold) = np.random.default_rng(0), planted(1500, 15, signal=0.7)
    votes = np.where(rng.random((1500, 150)) < 0.6, gold[:, None], rng.integers(15, size=(1500, 150)))
    votes[rng.random(votes.shape) > 0.02] = -1
    without, y = wl.SocraticClassifier(max_subsets=0).fit(x, votes), some_gold(gold, 300)
    label_model = wl.LabelModel().fit(votes, y) if is_fitted else None
    given = wl.SocraticClassifier(max_subsets=0, label_model=label_model).fit(x, votes, y)
    assert accuracy(given.label_proba_[300:], gold[300:]) >= accuracy(without.label_proba_[300:], gold[300:])


def test_rows_without_features_are_warned_of_and_records_are_a_table():
    assert "no features" in wl.SocraticClassifier().fit([["a"], ["b", "c"]], [[0], [1]]).warnings_[-1]
    records = [{"text": "good"}, {"text": "bad"}] * 10
    assert wl.SocraticClassifier().fit(records, [[0], [1]] * 10).predict(["bad"]).tolist() == [1]


@pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning")
@pytest.mark.parametrize("metric", ["f1", "macro_f1", "balanced_accuracy"])
def test_with_gold_a_costly_model_gets_the_threshold_of_a_cheap_one(metric):
    class Costly(wl.LogisticModel):
        costly = True

    rng = np.random.default_rng(0)
    gold = (rng.random(3_000) < 0.2).astype(int)
    X = rng.normal(size=(3_000, 4)) + 0.5 * gold[:, None]
    votes = np.where(rng.random((3_000, 2)) < 0.62, gold[:, None], 1 - gold[:, None])
    some = np.where(np.arange(3_000) < 500, gold, -1)
    cheap, costly = (
        wl.SocraticClassifier([0, 1], end_model=model, metric=metric).fit(X, votes, some).predict(X).mean()
        for model in (wl.LogisticModel(), Costly())
    )
    assert costly == pytest.approx(cheap, abs=0.07)
