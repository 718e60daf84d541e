import numpy as np
import pytest
from reviewed import MARKUP, comments, comments_pipeline, label_models, panel, quietly
from scipy.special import softmax

import weaklabel as wl


def assert_parts_add_up(analysis, proba, rows):
    for row in rows:
        explanation = analysis.explain(row)
        assert softmax(explanation.parts.filter(like="score_").sum()) == pytest.approx(proba[row], abs=1e-6)
        assert explanation.proba.to_numpy() == pytest.approx(proba[row], abs=1e-6)


@pytest.mark.parametrize("model", label_models(3), ids=repr)
def test_a_label_models_parts_add_up(model):
    votes, gold = panel(coverage=0.3)
    votes[:, 1] = votes[:, 0]
    analysis = wl.Analysis(quietly(model.fit, votes, np.where(np.arange(400) > 350, gold, -1)), votes=votes)
    assert_parts_add_up(analysis, model.predict_proba(votes), range(25))
    busiest = (votes >= 0).sum(axis=1).argmax()
    cast = analysis.explain(busiest).parts.query("part == 'vote'")
    assert list(zip(cast["source"], cast["vote"], strict=True)) == [
        (f"source_{at}", code) for at, code in enumerate(votes[busiest]) if code >= 0
    ]
    assert "No source voted" in str(analysis.explain((votes >= 0).sum(axis=1).argmin()))


def test_the_augmented_models_subsets_are_parts():
    votes, _ = panel(coverage=0.9)
    marks = np.random.default_rng(0).random((400, 2)) < 0.5
    model = quietly(wl.AugmentedDataProgramming().fit, votes, subset_marks=marks)
    analysis = wl.Analysis(model, votes=votes, subset_marks=marks)
    assert_parts_add_up(analysis, model.predict_proba(votes, subset_marks=marks), range(12))
    assert analysis.explain(marks.all(axis=1).argmax()).parts["subset"].count() == 2
    with pytest.raises(wl.WeaklabelError, match="fitted with subset_marks"):
        wl.Analysis(model, votes=votes)


def test_a_classifiers_parts_add_up_on_training_rows_and_on_others():
    pipeline, table = comments_pipeline(), comments()
    trained = wl.Analysis(pipeline, table)
    assert_parts_add_up(trained, pipeline.classifier_.label_proba_, range(40))
    assert trained.explain(table["gold"].first_valid_index()).parts["part"].iloc[-1] == "gold"
    shuffled = table.sample(frac=1, random_state=0)
    assert_parts_add_up(
        wl.Analysis(pipeline, shuffled), pipeline.label(shuffled).filter(like="p_").to_numpy(), range(40)
    )


@pytest.mark.parametrize(
    "options", [{}, {"refine": False, "label_model": wl.DataProgramming()}], ids=["ours", "paper's"]
)
def test_the_subset_that_changed_a_weight_is_named(options):
    rng = np.random.default_rng(0)
    gold, inside = rng.integers(2, size=3_000), rng.random(3_000) < 0.3
    accuracy = np.where(inside[:, None], [0.1, 0.8, 0.8, 0.8, 0.7], [0.95, 0.7, 0.7, 0.7, 0.7])
    votes = np.where(rng.random(accuracy.shape) < accuracy, gold[:, None], 1 - gold[:, None])
    X, marks = rng.normal(size=(3_000, 3)) + gold[:, None], inside[:, None].astype(int)
    y = None if options else np.where(np.arange(3_000) >= 2_700, gold, -1)  # ours weighs a subset by its gold
    classifier = quietly(wl.SocraticClassifier(**options).fit, X, votes, y, difference_features=marks)
    analysis = wl.Analysis(classifier, X, votes=votes, difference_features=marks)
    assert_parts_add_up(analysis, classifier.label_proba_, range(10))
    explanation = analysis.explain(inside.argmax())
    vote, change = explanation.parts.query("source == 'source_0'").itertuples()
    assert change.subset == classifier.subsets_[0].description
    assert vote.push * change.push < 0
    line = analysis.subsets().iloc[0]
    assert (line["source"], line["rows"]) == ("source_0", inside.sum())
    assert inside[line["examples"]].all()
    outside, within = line["accuracy_outside"], line["accuracy_inside"]
    assert f"{within:.0%} of the time there, and {outside:.0%} elsewhere" in line["text"]
    assert within * inside.mean() + outside * (1 - inside.mean()) == pytest.approx(classifier.accuracy_[0])


def test_users_text_is_neither_markup_nor_a_terminal_command():
    votes = wl.Votes.from_array([[0, 1], [1, 1]], [MARKUP, "b\x1b[2J"], [MARKUP, "x\x1b[31m"])
    model = wl.MajorityVote().fit(votes)
    analysis = wl.Analysis(model, [MARKUP, "two\x1b]0;\nlines"], votes=votes, y=[0, 1])
    assert "\x1b" not in f"{analysis}{analysis.explain(1)}"
    for shown in (model, analysis, analysis.explain(0)):
        assert "&lt;img" in shown._repr_html_()
        assert "<img" not in shown._repr_html_()


def test_fitted_models_display_their_sources_in_a_notebook():
    pipeline = comments_pipeline()
    for model in (pipeline, pipeline.classifier_, pipeline.label_model_):
        page = model._repr_mimebundle_()["text/html"]
        assert "check_out" in page
        assert f"{getattr(model, 'classifier_', model).accuracy_[0]:.1%}" in page
    for model in (wl.Pipeline(), wl.SocraticClassifier(), *label_models(2)):
        assert model._repr_mimebundle_() == {"text/plain": repr(model)}
