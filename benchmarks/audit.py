"""Find real mistakes, beside cleanlab.

    python -m benchmarks.audit DATA [--only NAME ...]

Each row's label is one of its votes: that of a crowd worker, or of a language model. Gold says which are wrong. The
score is the share of wrong labels among as many of the most doubted rows. Both tools get the text alone, and then the
other sources' votes too. cleanlab ranks by self-confidence, from a cross-validated logistic regression on TF-IDF and,
with votes, each class's share of them.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.count import num_label_issues
from cleanlab.rank import get_label_quality_scores
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict

import weaklabel as wl
from benchmarks.datasets import Dataset, load

SETS = ["sentiment_polarity", "gop", "cebab_llm", "sms_llm", "sdg", "css_emotion", "css_stance", "css_misinfo"]
ROWS = 4_000


def job(dataset: Dataset) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Texts, labels, the other votes, and gold. The label is from the busiest source that voted on the row."""
    rows = np.flatnonzero((dataset.gold >= 0) & (dataset.votes >= 0).any(axis=1))
    rows = np.random.default_rng(0).permutation(rows)[:ROWS]
    votes = dataset.votes[rows]
    labeller = np.argmax((votes >= 0) * (votes >= 0).sum(axis=0), axis=1)
    labels = votes[np.arange(len(rows)), labeller]
    votes[np.arange(len(rows)), labeller] = -1
    return dataset.table["text"].to_numpy(object)[rows], labels, votes[:, (votes >= 0).any(axis=0)], dataset.gold[rows]


def by_cleanlab(texts: np.ndarray, labels: np.ndarray, votes: np.ndarray | None) -> tuple[np.ndarray, float]:
    names, codes = np.unique(labels, return_inverse=True)
    features = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit_transform(texts)
    if votes is not None:
        counts = np.column_stack([(votes == name).sum(axis=1) for name in names])
        features = sparse.hstack([features, counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)], "csr")
    folds = KFold(5, shuffle=True, random_state=0)
    proba = cross_val_predict(LogisticRegression(C=3), features, codes, cv=folds, method="predict_proba")
    return -get_label_quality_scores(codes, proba), num_label_issues(codes, proba)


def by_weaklabel(
    texts: np.ndarray, labels: np.ndarray, votes: np.ndarray | None, classes: list
) -> tuple[np.ndarray, float]:
    doubt = wl.audit(texts, labels, votes=votes, classes=classes)["doubt"].to_numpy()
    return doubt, doubt.sum()


def measure(dataset: Dataset) -> list[dict]:
    texts, labels, votes, gold = job(dataset)
    wrong, lines = labels != gold, []
    for evidence, given in (("text", None), ("text and votes", votes)):
        line = {"evidence": evidence, "set": dataset.name, "wrong %": 100 * wrong.mean()}
        for tool, run, more in (("cleanlab", by_cleanlab, ()), ("ours", by_weaklabel, (dataset.classes,))):
            start = time.process_time()
            doubt, estimate = run(texts, labels, given, *more)
            line[f"{tool} found"] = 100 * wrong[np.argsort(-doubt, kind="stable")[: wrong.sum()]].mean()
            line[f"{tool} est. %"] = 100 * estimate / len(wrong)
            line[f"{tool} s"] = time.process_time() - start
        lines.append(line)
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", default=SETS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    folders = {meta.parent.name: meta.parent for meta in arguments.data.rglob("meta.json")}
    lines = [line for name in arguments.only for line in measure(load(folders[name]))]
    results = pd.DataFrame(lines).set_index(["evidence", "set"]).sort_index()
    print(results.round(1).to_string(), end="\n\n")
    print(results.groupby("evidence").mean().round(1).to_string())


if __name__ == "__main__":
    main()
