import warnings

import numpy as np
import pandas as pd
import pytest
from commands import EXAMPLES
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring, get_scorer, log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import weaklabel as wl

RULES = wl.load_rules(EXAMPLES / "rules.toml")
UNSORTED = wl.SourceSet(list(RULES), ["spam", "ham"])
COMMENTS = pd.read_csv(EXAMPLES / "comments.csv", dtype=str)
TABLE, Y = COMMENTS.dropna(subset="gold")[["text"]], COMMENTS.gold.dropna()


def quick(sources):
    return wl.Pipeline(sources, classifier=wl.SocraticClassifier(max_subsets=0, refine=False))


@pytest.fixture(params=[False, True])
def routing(request):
    with config_context(enable_metadata_routing=request.param):
        yield request.param


def test_gold_is_the_same_as_y_and_as_a_column():
    table = COMMENTS[:200]
    by_name = quick(RULES).fit_label(table, gold="gold")
    pd.testing.assert_frame_equal(quick(RULES).fit_label(table[["text"]], table.gold), by_name)
    assert not by_name.equals(quick(RULES).fit_label(table[["text"]]))


def test_the_score_is_the_accuracy_on_the_rows_with_gold():
    pipeline = quick(RULES).fit(COMMENTS[:200])
    right = pipeline.predict(TABLE) == Y
    assert pipeline.score(COMMENTS, COMMENTS.gold) == pytest.approx(right.mean())
    assert pipeline.score(COMMENTS, COMMENTS.gold, COMMENTS.gold == "ham") == pytest.approx(right[Y == "ham"].mean())
    with pytest.raises(wl.WeaklabelError, match="no gold"):
        pipeline.score(TABLE, [None] * len(TABLE))


def test_cross_validation_scores_what_a_loop_by_hand_does(routing):
    by_hand = [
        roc_auc_score(
            Y.iloc[test], quick(RULES).fit(TABLE.iloc[train], Y.iloc[train]).predict_proba(TABLE.iloc[test])[:, 1]
        )
        for train, test in StratifiedKFold(2).split(TABLE, Y)
    ]
    # With routing on, scikit-learn 1.6 fails for any estimator unless params is given.
    np.testing.assert_allclose(cross_val_score(quick(RULES), TABLE, Y, cv=2, scoring="roc_auc", params={}), by_hand)
    assert min(by_hand) > 0.7


def test_votes_are_split_with_their_rows(routing):
    pipeline = quick(None).set_params(classifier__classes=RULES.classes)
    pipeline = pipeline.set_fit_request(votes=True) if routing else pipeline
    passed = cross_val_score(pipeline, TABLE, Y, cv=2, params={"votes": RULES.apply(TABLE)}, error_score="raise")
    np.testing.assert_allclose(passed, cross_val_score(quick(RULES), TABLE, Y, cv=2, params={}))


@pytest.mark.slow
def test_a_search_reaches_the_default_classifiers_parameters(routing):
    grid = {"classifier__max_subsets": [0, 1], "classifier__refine": [False]}
    search = GridSearchCV(wl.Pipeline(RULES), grid, cv=2, error_score="raise").fit(TABLE.text.tolist(), Y)
    assert search.best_estimator_.classifier_.refine is False
    assert is_classifier(search)
    assert search.score(TABLE, Y) > 0.7


def own_log_loss(model, X, y):
    return log_loss(y, model.predict_proba(X))


def fitted_on_unsorted_classes(kind):
    votes = UNSORTED.apply(TABLE)
    if kind == "pipeline":
        return quick(UNSORTED).fit(TABLE), TABLE
    if kind == "classifier":
        return wl.SocraticClassifier(max_subsets=0, refine=False).fit(TABLE, votes), TABLE
    return getattr(wl, kind)().fit(votes), votes


@pytest.mark.parametrize("kind", ["pipeline", "classifier", "LabelModel", "MajorityVote", "IncrementalLabelModel"])
def test_unsorted_classes_keep_their_order_and_stop_only_where_it_misleads(kind):
    model, X = fitted_on_unsorted_classes(kind)
    with pytest.raises(wl.WeaklabelError, match=r"Give the classes as \['ham', 'spam'\]"):
        # Older versions of scikit-learn keep their own scorers for classifiers.
        check_scoring(model, {"loss": "neg_log_loss" if is_classifier(model) else own_log_loss})(model, X, Y)
    with warnings.catch_warnings(action="error", category=wl.WeaklabelWarning):
        assert roc_auc_score(Y == "spam", model.predict_proba(X)[:, 0]) > 0.7
        assert get_scorer("accuracy")(model, X, Y) > 0.6
        np.testing.assert_array_equal(make_pipeline(model).predict_proba(X), model.predict_proba(X))


def test_unsorted_classes_stop_a_cross_validation_of_probabilities():
    with pytest.raises(ValueError, match="takes them to be sorted"):
        cross_val_score(quick(UNSORTED), TABLE, Y, cv=2, scoring="roc_auc")
    with pytest.raises(ValueError, match="takes them to be sorted"):
        cross_val_predict(quick(UNSORTED), TABLE, Y, cv=2, method="predict_proba")


# The other checks fit on matrices of random numbers, which have no votes and no columns for sources to read.
@pytest.mark.parametrize(
    "check",
    [
        "estimator_cloneable",
        "estimator_repr",
        "estimator_tags_renamed",
        "valid_tag_types",
        "mixin_order",
        "no_attributes_set_in_init",
        "do_not_raise_errors_in_init_or_set_params",
        "parameters_default_constructible",
        "get_params_invariance",
        "set_params",
        "estimators_unfitted",
    ],
)
@pytest.mark.parametrize("estimator", [wl.Pipeline(), wl.SocraticClassifier(), wl.LabelModel()], ids=repr)
def test_the_estimator_checks_pass(estimator, check):
    getattr(estimator_checks, f"check_{check}")(type(estimator).__name__, estimator)
