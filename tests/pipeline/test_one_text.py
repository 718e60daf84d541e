"""A few texts are cut and passed on by a shorter way than many, which must not show in the answers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import weaklabel as wl

EXAMPLES = Path(__file__).parents[2] / "examples"
COMMENTS = pd.read_csv(EXAMPLES / "comments.csv")[:300]
WORDS = st.sampled_from(["Check", "OUT", "song", "\uff53ong", " ", "\u00a0", "\x1f", "\x85", "\n", "İ", "Σ", "好", "!"])
TEXTS = st.none() | st.lists(WORDS | st.text(max_size=3), max_size=12).map("".join)


@pytest.fixture(scope="module")
def pipeline():
    return wl.Pipeline(wl.load_rules(EXAMPLES / "rules.toml"), feature_columns=["text"]).fit(COMMENTS)


@pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning")
@settings(max_examples=40, deadline=None, derandomize=True)
@given(TEXTS | st.sampled_from(COMMENTS["text"].tolist()))
def test_one_text_gets_exactly_the_answer_that_it_gets_in_a_batch(pipeline, text):
    batch = pd.DataFrame({"text": [*COMMENTS["text"][:30], text]})
    expected = pipeline.classifier_.predict_proba(batch)[-1:]
    for model in (pipeline, pipeline.classifier_):
        for one in ([text], batch[-1:], [{"text": text}]):
            np.testing.assert_array_equal(model.predict_proba(one), expected)
