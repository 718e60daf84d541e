"""``--votes 'p_{class}'`` reads a source's probabilities from one column a class."""

import pandas as pd
from commands import command_in_example_folder  # noqa: F401


def test_probability_columns_are_one_source_and_no_feature(weaklabel):
    chance = pd.Series([0.1, 0.3, 0.7, 0.9] * 10)
    pd.DataFrame({"m_ham": 1 - chance, "m_spam": chance}).to_csv("soft.csv", index=False)
    assert "--classes" in weaklabel.error("label soft.csv --votes m_{class} --out a.csv")
    assert "Classifier: none" in weaklabel("label soft.csv --votes m_{class} --classes ham,spam --out a.csv").out
    labels = pd.read_csv("a.csv")[:4]
    assert labels["weak_label"].tolist() == ["ham", "ham", "spam", "spam"]
    assert labels["p_spam"].diff()[1:].gt(0).all()
