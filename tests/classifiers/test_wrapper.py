import numpy as np
import pytest
from planted_subsets import accuracy, as_texts, planted
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import weaklabel as wl
from weaklabel.classifiers.wrapper import as_end_model


@pytest.mark.parametrize(
    "estimator",
    [
        LinearSVC(),
        KNeighborsClassifier(15),
        GaussianNB(),
        HistGradientBoostingClassifier(max_iter=15),
        OutputCodeClassifier(BernoulliNB(), code_size=6, random_state=0),
        make_pipeline(StandardScaler(), make_pipeline(MaxAbsScaler(), LogisticRegression())),
    ],
    ids=["no probabilities", "no weights", "dense", "boosting", "answers only", "nested pipeline"],
)
def test_any_classifier_learns_from_soft_labels(estimator):
    x, _, gold = planted(600, 3, signal=0.5)
    proba = as_end_model(estimator).fit(x[:400], 0.85 * np.eye(3)[gold[:400]] + 0.05).predict_proba(x[400:])
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    assert accuracy(proba, gold[400:]) > 0.8


def test_the_expected_loss_is_minimised():
    labels = np.array([[0.9, 0.1], [0.5, 0.5], [0.2, 0.8]])
    model = as_end_model(DecisionTreeClassifier()).fit([[0], [0], [1]], labels, [3, 1, 1])
    np.testing.assert_allclose(model.predict_proba([[0], [1]]), [[0.8, 0.2], [0.2, 0.8]])


def test_rows_are_drawn_in_proportion_where_weights_are_not_taken():
    model = as_end_model(KNeighborsClassifier(400)).fit(np.zeros((400, 1)), np.tile([0.8, 0.2], (400, 1)))
    np.testing.assert_allclose(model.predict_proba([[0]]), [[0.8, 0.2]], atol=0.04)


@pytest.mark.parametrize("present", [[1], [0, 2]])
def test_absent_classes_keep_their_columns(present):
    codes = np.resize(present, 10)
    model = as_end_model(LogisticRegression(C=100)).fit(codes[:, None], np.eye(3)[codes])
    assert model.predict_proba(codes[:, None]).shape == (10, 3)
    assert model.predict(codes[:, None]).tolist() == codes.tolist()


@pytest.mark.parametrize("first", [CountVectorizer(), MaxAbsScaler(), "passthrough"])
def test_a_pipeline_gets_texts_or_their_features_as_its_first_step_needs(first):
    x, votes, gold = planted(400, inside=None, signal=0.5)
    model = wl.SocraticClassifier(end_model=make_pipeline(first, BernoulliNB()), max_subsets=1).fit(as_texts(x), votes)
    assert model.end_model_.takes_raw_input == isinstance(first, CountVectorizer)
    assert accuracy(model.predict_proba(as_texts(x)), gold) > 0.9


@pytest.mark.parametrize("wrong", ["svm", LinearSVC, StandardScaler(), LinearRegression()])
def test_what_is_no_classifier_is_refused(wrong):
    with pytest.raises(wl.WeaklabelError, match="end_model must be"):
        as_end_model(wrong)
