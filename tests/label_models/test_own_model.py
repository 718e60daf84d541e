"""A label model written against the documented protocol, with public names only."""

import numpy as np
import pandas as pd
import pytest
from commands import EXAMPLES

import weaklabel as wl


class FirstToVote(wl.BaseLabelModel):
    """Asks the sources in turn, the rarest first."""

    def learn(self, votes, gold):
        self.order_ = np.argsort((votes.to_array() >= 0).sum(axis=0), kind="stable")

    def probabilities(self, votes):
        codes, k = votes.to_array()[:, self.order_], len(votes.classes)
        first = codes[np.arange(len(codes)), (codes >= 0).argmax(axis=1)]
        return np.where(votes.has_votes[:, None], 0.8 * np.eye(k)[first] + 0.2 / k, 1 / k)


def test_it_gets_the_estimates_of_every_label_model():
    model = FirstToVote(["no", "yes"]).fit([[0, 0, 0]]).fit([[0, 1], [0, -1], [1, -1], [-1, -1]])
    assert model.predict([[0, 1], [0, -1]]).tolist() == ["yes", "no"]
    np.testing.assert_allclose(model.accuracy_, [1.9 / 3, 0.9])
    np.testing.assert_allclose(model.coverage_, [0.75, 0.25])


@pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning")
@pytest.mark.slow
def test_it_works_in_a_pipeline_and_its_file(tmp_path):
    table, rules = pd.read_csv(EXAMPLES / "comments.csv").head(300), wl.load_rules(EXAMPLES / "rules.toml")
    classifier = wl.SocraticClassifier(label_model=FirstToVote())
    pipeline = wl.Pipeline(rules, feature_columns=["text"], classifier=classifier).fit(table, gold="gold")
    pipeline.save(tmp_path / "model")
    loaded = wl.load(tmp_path / "model", trust_code=True)
    assert type(loaded.label_model_).__name__ == "FirstToVote"
    assert loaded.label(table).equals(pipeline.label(table))
    assert loaded.predict(pd.DataFrame({"text": ["Subscribe to my channel"]})).tolist() == ["spam"]


def test_a_missing_or_misshapen_method_is_named():
    class Flat(wl.BaseLabelModel):
        def probabilities(self, votes):
            return np.ones(len(votes))

    for kind in (wl.BaseLabelModel, Flat):
        with pytest.raises(wl.WeaklabelError, match="probabilities"):
            kind().fit([[0, 1]])
