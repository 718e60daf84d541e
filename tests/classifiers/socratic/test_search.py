"""Planted subsets are found, described and used, and none is invented."""

import numpy as np
import pandas as pd
import pytest
from planted_subsets import MARKS, accuracy, as_texts, planted
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB

import weaklabel as wl
from weaklabel.classifiers.socratic.paper import is_better
from weaklabel.classifiers.socratic.search import Round

pytestmark = pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning", "error::RuntimeWarning")

VARIANTS = {
    "default": {},
    "plain": {"refine": False},
    "paper": {"refine": False, "label_model": wl.DataProgramming()},
    "paper, refined": {"label_model": wl.DataProgramming()},
    "scikit-learn": {"end_model": BernoulliNB()},
}


def some_gold(gold, rows):
    return np.where(np.arange(len(gold)) < rows, gold, -1)


def two_domains(rows=2400):
    """Each of two judges is right on 92% of its own domain, and guesses in the other. Words tell only the domain."""
    rng = np.random.default_rng(0)
    gold, domain = rng.integers(2, size=(2, rows))
    words = [[f"{topic}{letter}" for letter in "abcdefghijklmnopqrst"] for topic in ("film", "hotel")]
    texts = [" ".join(rng.choice(words[each], 6)) for each in domain]
    is_right = rng.random((rows, 2)) < np.where(domain[:, None] == [0, 1], 0.92, 0.5)
    return np.array(texts, object), np.where(is_right, gold[:, None], 1 - gold[:, None]), gold, domain


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("variant", VARIANTS)
def test_planted_subsets_are_found_and_improve_the_labels(variant, classes):
    x, votes, gold = planted(3000, classes, signal=0.3 if classes == 4 else 0.2, inside=0.5 / classes)
    model = wl.SocraticClassifier(max_subsets=4, **VARIANTS[variant]).fit(x, votes)
    without = wl.SocraticClassifier(max_subsets=0, **VARIANTS[variant]).fit(x, votes)
    changing = [subset.feature for subset in model.subsets_ if subset.changes_labels]
    assert set(MARKS) <= set(changing)
    assert accuracy(model.label_proba_, gold) > accuracy(without.label_proba_, gold) + 0.01
    assert model.history_.query("chosen")["subsets"].tolist() == [len(changing)]
    assert without.subsets_ == []


def test_a_source_that_only_guesses_in_a_subset_makes_it_a_place_to_check():
    x, votes, _ = planted(3000, inside=0.5)
    model, without = (wl.SocraticClassifier(max_subsets=most).fit(x, votes) for most in (10, 0))
    assert set(MARKS) <= {subset.feature for subset in model.subsets_}
    assert not any(subset.changes_labels for subset in model.subsets_)
    np.testing.assert_array_equal(model.label_proba_, without.label_proba_)


def test_a_subset_states_its_rows_and_each_sources_change():
    x, votes, _ = planted(3000)
    subset = next(s for s in wl.SocraticClassifier().fit(as_texts(x), votes).subsets_ if s.feature == "w50")
    inside = x[:, [50]].toarray()[:, 0] > 0
    assert (subset.description, subset.rows) == ("containing 'w50'", inside.sum())
    assert inside[subset.examples].all()
    assert subset.votes_inside.tolist() == (votes[inside] >= 0).sum(axis=0).tolist()
    np.testing.assert_allclose(subset.accuracy_inside[[0, 1, 4]], [0.25, 0.25, 0.75], atol=0.1)
    np.testing.assert_allclose(subset.accuracy_outside[[0, 1, 4]], [0.88, 0.85, 0.75], atol=0.05)


@pytest.mark.parametrize("gold_rows", [0, 200])
@pytest.mark.parametrize("seed", range(3))
def test_no_subsets_are_invented(seed, gold_rows):
    x, votes, gold = planted(2000, inside=None, seed=seed)
    assert wl.SocraticClassifier().fit(x, votes, some_gold(gold, gold_rows)).subsets_ == []


def test_a_small_crowd_gives_no_subsets_by_overfitting():
    rng, (x, _, gold) = np.random.default_rng(0), planted(250)
    votes = np.where(rng.random((250, 15)) < 0.75, gold[:, None], 1 - gold[:, None])
    assert wl.SocraticClassifier().fit(x, np.where(rng.random(votes.shape) < 0.25, votes, -1)).subsets_ == []


def test_gold_finds_the_domains_and_each_ones_expert(tmp_path):
    texts, votes, gold, domain = two_domains()
    old, new, y = slice(1600), slice(1600, None), some_gold(gold[:1600], 200)
    model, without = (wl.SocraticClassifier(max_subsets=most).fit(texts[old], votes[old], y) for most in (10, 0))
    assert accuracy(without.label_proba_[200:], gold[200:1600]) < 0.76
    assert accuracy(model.label_proba_[200:], gold[200:1600]) > 0.89

    first, marks = model.subsets_[0], model.subset_marks(texts[new])[:, 0]
    assert len(set(domain[new][marks])) == 1
    assert first.description.startswith("in cluster 1 of 2 (typical words: ")
    assert {word[:-1] for word in first.words} == {texts[first.examples[0]].split()[0][:-1]}

    model.save(tmp_path / "model")
    assert accuracy(wl.load(tmp_path / "model").label_proba(texts[new], votes[new]), gold[new]) > 0.89


def test_without_gold_domains_change_no_label():
    texts, votes, _, _ = two_domains(1200)
    model, without = (wl.SocraticClassifier(max_subsets=most).fit(texts, votes) for most in (10, 0))
    np.testing.assert_array_equal(model.label_proba_, without.label_proba_)


@pytest.mark.parametrize("kind", ["category", "number", "named"])
def test_regions_need_not_be_features(kind):
    _, votes, gold, domain = two_domains()
    columns = {"category": np.array(["Web ", "app"])[domain], "number": domain, "named": domain == 1}
    regions = pd.DataFrame({"weekday": np.arange(2400) % 7, "channel": columns[kind]}, np.arange(2400)[::-1])
    noise, y = np.random.default_rng(1).normal(size=(2400, 3)), some_gold(gold, 300)
    model = wl.SocraticClassifier().fit(noise, votes, y, regions=regions)
    assert accuracy(model.label_proba_[300:], gold[300:]) > 0.86
    assert all("channel" in subset.description for subset in model.subsets_)

    # The same values, as another file would spell them.
    retyped = {"category": np.array(["web", "APP"])[domain], "number": domain.astype(float), "named": domain == 1}
    again = model.label_proba(noise, votes, regions=pd.DataFrame({"channel": retyped[kind]}))
    np.testing.assert_array_equal(again, model.label_proba(noise, votes, regions=regions))
    with pytest.raises(wl.WeaklabelError, match="'channel' of regions"):
        model.label_proba(noise, votes)


def test_valid_rows_are_in_no_region():
    texts, votes, gold, domain = two_domains(700)
    regions = pd.DataFrame({"hotels": domain[:600] == 1, "channel": domain[:600]})
    valid = {"X_valid": texts[600:], "y_valid": gold[600:], "votes_valid": votes[600:]}
    model = wl.SocraticClassifier().fit(texts[:600], votes[:600], regions=regions, **valid)
    assert [subset.rows for subset in model.subsets_ if subset.name == "'hotels'"] == [domain[:600].sum()]


def test_subsets_take_their_names_from_frames_and_transformers():
    x, votes, _ = planted()
    frame = pd.DataFrame(x.toarray()).add_prefix("w")
    for rows, features in ((frame, None), (frame.astype(str), None), (as_texts(x), CountVectorizer())):
        found = wl.SocraticClassifier(features=features).fit(rows, votes).subsets_
        assert {"w50", "w70"} <= {subset.feature for subset in found}


def test_separate_dense_features_mark_subsets_that_their_words_explain():
    x, votes, _ = planted(3000)
    embedding = np.random.default_rng(0).normal(size=(3000, 8))
    embedding[:, 3] += 8 * x[:, [50]].toarray()[:, 0]
    model = wl.SocraticClassifier().fit(as_texts(x), votes, difference_features=embedding)
    first = model.subsets_[0]
    assert (first.feature, first.words[0], first.examples[0]) == (3, "w50", embedding[:, 3].argmax())
    with pytest.raises(wl.WeaklabelError, match="pass those for these rows too"):
        model.label_proba(as_texts(x), votes)
    assert model.label_proba(as_texts(x), votes, difference_features=embedding).shape == (3000, 2)


@pytest.mark.parametrize("filler", ["the", "!", "t", "https", "of the"])
def test_filler_marks_no_subset_even_where_it_would_explain_one(filler):
    x, votes, _ = planted(2000)
    texts = [f"{text.replace('w50', '')} {filler if 'w50' in text else ''}" for text in as_texts(x)]
    features = [subset.feature for subset in wl.SocraticClassifier().fit(texts, votes).subsets_]
    assert "w70" in features
    assert not {filler, *filler.split()} & set(features)


def test_a_subset_has_enough_votes():
    x, votes, gold = planted(1000, inside=None, signal=0.6)
    votes[:25] = 1 - gold[:25, None]
    x = sparse.hstack([x, (np.arange(1000) < 25)[:, None]], "csr")
    for refine in (True, False):
        subsets = wl.SocraticClassifier(refine=refine).fit(x, votes).subsets_
        assert all(subset.votes_inside.sum() >= 30 and subset.feature != 80 for subset in subsets)


@pytest.mark.parametrize("patience", [1, 3])
def test_the_papers_algorithm_keeps_the_best_round_and_not_the_last(patience):
    x, votes, _ = planted(1500)
    history = wl.SocraticClassifier(refine=False, patience=patience).fit(x, votes).history_
    best = history["agreement"].idxmax()
    assert history["chosen"].tolist() == (history.index == best).tolist()
    assert len(history) == min(best + patience, 10) + 1


def test_in_the_papers_rule_gold_overrules_agreement():
    assert not is_better(Round(1, 0.9, 0.6), Round(0, 0.5, 0.8))
