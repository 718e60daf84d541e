from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import weaklabel as wl
from weaklabel.analysis.subsets import findings
from weaklabel.classifiers.socratic.subset import describe
from weaklabel.features.conditions import Cuts, condition_of

ROWS = np.arange(400)
INSIDE = ROWS < 60


def found(terms, *, witnesses=2, inside=INSIDE):
    """What is said of these terms, where the first source is wrong ``inside`` and some others vote against it there."""
    table = pd.DataFrame({"text": np.where(inside, "radio station on the air !", "plain words only here")})
    codes = np.column_stack([np.ones(400, int), *[np.where(inside, 0, -1)] * witnesses])
    features = wl.DefaultFeatures()
    matrix = features.fit_transform(table)
    cuts = Cuts.learn(matrix, features)
    names = [condition_of(cuts, at, matrix, features, table).value for at in range(len(cuts))]
    labels = np.where(inside[:, None], [0.9, 0.1], [0.05, 0.95])
    chosen = cuts[np.array([names.index(term) for term in terms])]
    subsets = describe(chosen, matrix, features, table, wl.Votes.from_array(codes), labels)
    label_model = SimpleNamespace(coverage_=(codes >= 0).mean(axis=0))
    accuracy = np.full(1 + witnesses, 0.75)
    return findings(
        SimpleNamespace(subsets_=subsets, label_model_=label_model, label_proba_=labels, accuracy_=accuracy)
    )


def test_a_subsets_two_accuracies_average_to_the_sources_one():
    (finding,) = found(["radio"])
    inside, outside = finding.accuracies
    assert 0.15 * inside + 0.85 * outside == pytest.approx(0.75)
    assert finding.text == (
        f"'source_0' is right {inside:.0%} of the time on the 60 rows containing 'radio' (60 votes), "
        f"{outside:.0%} on the others."
    )


def test_alike_subsets_are_shown_once():
    assert [finding.is_shown for finding in found(["radio", "station", "radio station"])] == [True, False, False]


@pytest.mark.parametrize("term", ["the", "on the", "!", "air !"])
def test_stop_words_and_signs_are_not_shown(term):
    assert not found([term])[0].is_shown


def test_a_few_votes_are_no_finding():
    assert not found(["radio"], inside=ROWS < 10)[0].is_shown


def test_one_sources_word_gives_no_accuracy():
    (finding,) = found(["radio"], witnesses=1)
    assert "overruled by 'source_1'" in finding.text
    assert "%" not in finding.text
