"""The last step of Snorkel's spam tutorial on four sets of labels, with its classifier and with another.

python -m benchmarks.snorkel_tutorial DATA    a Parquet file with the columns split, gold, text and lf_*
"""

import sys

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from snorkel.labeling import model as theirs

from weaklabel.compat import snorkel as ours

CLASSIFIERS = {
    "tutorial's": make_pipeline(CountVectorizer(ngram_range=(1, 5)), LogisticRegression(C=1e3, solver="liblinear")),
    "characters": make_pipeline(TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5)), LogisticRegression(C=10)),
}


def main(path):
    table = pd.read_parquet(path)
    train, test = table[table.split == "train"], table[table.split == "test"]
    votes = train.filter(like="lf_").to_numpy(int)
    covered = (votes >= 0).any(axis=1)
    models = {"weaklabel": ours.LabelModel(), "Snorkel": theirs.LabelModel(verbose=False)}
    for model in models.values():
        model.fit(votes, n_epochs=500, seed=123, progress_bar=False)
    models["majority vote"] = ours.MajorityLabelVoter()
    labels = {name: ours.probs_to_preds(model.predict_proba(votes[covered])) for name, model in models.items()}
    labels["gold"] = train.gold[covered].to_numpy()
    scores = {
        name: {"labels": np.mean(y == labels["gold"])}
        | {kind: it.fit(train.text[covered], y).score(test.text, test.gold) for kind, it in CLASSIFIERS.items()}
        for name, y in labels.items()
    }
    print((100 * pd.DataFrame(scores).T).round(1))


if __name__ == "__main__":
    main(sys.argv[1])
