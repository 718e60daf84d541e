"""Ordered classes: errors by distance, ordinal agreement, and harsh or lenient judges."""

import numpy as np
import pandas as pd
import pytest
from reviewed import first, quietly, words_of

import weaklabel as wl
from weaklabel.analysis.agreement import krippendorff_alpha

# The worked example of Krippendorff (2011), "Computing Krippendorff's alpha-reliability": 4 observers, 12 units.
PUBLISHED = [
    [1, 2, 3, 3, 2, 1, 4, 1, 2, 0, 0, 0],
    [1, 2, 3, 3, 2, 2, 4, 1, 2, 5, 0, 3],
    [0, 3, 3, 3, 2, 3, 4, 2, 2, 5, 1, 0],
    [1, 2, 3, 3, 2, 4, 4, 1, 2, 5, 1, 0],
]


def test_alpha_equals_the_published_example():
    votes = wl.Votes.from_array(np.transpose(PUBLISHED) - 1, range(5))
    assert krippendorff_alpha(votes) == pytest.approx(0.743, abs=5e-4)
    assert krippendorff_alpha(votes, is_ordered=True) == pytest.approx(0.815, abs=5e-4)


@pytest.fixture(scope="module")
def ratings():
    """On a scale of 10 to 50, the first judge is a step too harsh on half the rows, and the last too lenient."""
    rng = np.random.default_rng(0)
    steps = rng.integers(5, size=600)
    lean = (rng.random((600, 4)) < 0.5) * [-1, 0, 0, 1] + rng.choice([-1, 0, 1], (600, 4), p=[0.1, 0.8, 0.1])
    votes, gold = 10 + 10 * np.clip(steps[:, None] + lean, 0, 4), 10 + 10 * steps
    model = quietly(wl.LabelModel([10, 20, 30, 40, 50], ordered=True).fit, pd.DataFrame(votes))
    return votes, gold, model, wl.Analysis(model, votes=pd.DataFrame(votes), y=first(gold, 300))


def test_leniency_and_errors_equal_their_definitions(ratings):
    votes, gold, model, analysis = ratings
    table, errors = analysis.sources(), (votes - gold[:, None])[:300]
    others = (votes.sum(axis=1, keepdims=True) - votes) / 3
    assert table["bias"].to_numpy() == pytest.approx((votes - others).mean(axis=0))
    assert table["gold_bias"].to_numpy() == pytest.approx(errors.mean(axis=0))
    assert table["gold_mae"].to_numpy() == pytest.approx(np.abs(errors).mean(axis=0))
    assert analysis.evaluation().loc["label model", "mae"] == pytest.approx(
        np.abs(model.predict(pd.DataFrame(votes)) - gold)[:300].mean()
    )


def test_the_summary_names_the_harshest_and_the_most_lenient(ratings):
    votes, gold, _, analysis = ratings
    text = words_of(analysis)
    assert text.index("'0' rates lowest") < text.index("'3' highest")
    assert f"ordinal alpha is {analysis.krippendorff_alpha():.2f}" in text
    assert f"constant rating has an error of {np.abs(gold[:300] - np.median(gold[:300])).mean():.2f}" in text
    unordered = wl.Analysis(wl.MajorityVote([10, 20, 30, 40, 50]).fit(pd.DataFrame(votes)), votes=pd.DataFrame(votes))
    assert unordered.krippendorff_alpha() < analysis.krippendorff_alpha()
    assert "bias" not in unordered.sources()
