"""Label tweets on a debate as a stream, with the incremental paper's three off-the-shelf sources.

    python examples/debate.py REVIEWS.parquet AIRLINE.parquet DEBATE.parquet

Each table has a ``text`` column. The film reviews have ``gold`` (0 negative, 1 positive), the airline tweets have
``label`` (a class name), and the debate's ``gold`` (a class position) is used only to score. Needs ``textblob``.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from textblob import TextBlob

import weaklabel as wl

CLASSES = ["negative", "neutral", "positive"]


def naive_bayes(texts: pd.Series, labels: pd.Series) -> object:
    return make_pipeline(TfidfVectorizer(), MultinomialNB()).fit(texts, labels)


def polarity(text: str) -> float:
    return TextBlob(text).sentiment.polarity


def build_sources(reviews: pd.DataFrame, airline: pd.DataFrame) -> wl.SourceSet:
    films = naive_bayes(reviews["text"], reviews["gold"])
    ranges = {"negative": (None, -0.33), "neutral": (-0.33, 0.33), "positive": (0.33, None)}
    sources = [
        wl.ClassifierSource("films", films, mapping={0: "negative", 1: "positive"}),
        wl.ClassifierSource("airline", naive_bayes(airline["text"], airline["label"])),
        wl.ScoreSource("textblob", polarity, thresholds=ranges),
    ]
    return wl.SourceSet(sources, CLASSES)


def main(reviews: pd.DataFrame, airline: pd.DataFrame, debate: pd.DataFrame) -> None:
    warnings.simplefilter("ignore", wl.WeaklabelWarning)  # the final ones are printed below
    sources, model, labels = build_sources(reviews, airline), wl.IncrementalLabelModel(CLASSES), []
    for start in range(0, len(debate), 200):
        votes = sources.apply(debate[start : start + 200])
        labels.extend(model.partial_fit(votes).predict(votes))
    print(f"Accuracy of the labels: {np.mean(np.array(CLASSES)[debate['gold']] == labels):.1%}")
    for name, accuracy in zip(model.sources_, model.accuracy_, strict=True):
        print(f"Estimated accuracy of {name}: {accuracy:.1%}")
    for note in (*model.warnings_, *model.alerts_):
        print(note)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*map(pd.read_parquet, sys.argv[1:]))
