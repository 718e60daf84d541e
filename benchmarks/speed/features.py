"""Our TF-IDF against scikit-learn's with the same terms: ``python -m benchmarks.speed.features DATA [SET ...]``."""

import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

import weaklabel as wl
from benchmarks.datasets import Dataset, load
from weaklabel.features.text import MOST_TERMS

ROWS = 10_000
PEER = TfidfVectorizer(
    ngram_range=(1, 2),
    min_df=2,
    max_features=MOST_TERMS,
    sublinear_tf=True,
    token_pattern=r"\w+|[^\w\s]",
    dtype=np.float32,
)


def cpu_seconds(work: Callable[..., Any], *arguments: Any) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def seconds(features: Any, dataset: Dataset) -> pd.Series:
    texts, votes = dataset.table["text"][:ROWS], dataset.votes[:ROWS]
    # Inside a pipeline both are opaque to the classifier, so it does the same work on each.
    classifier = wl.SocraticClassifier(dataset.classes, features=make_pipeline(features))
    classifier.fit(texts[:500], votes[:500]).predict(texts[:500])  # compiles
    return pd.Series(
        {
            "texts to features": cpu_seconds(features.fit_transform, texts),
            "fit the classifier": cpu_seconds(classifier.fit, texts, votes),
            "texts to predictions": cpu_seconds(classifier.predict, texts),
        }
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", wl.WeaklabelWarning)
    for name in sys.argv[2:] or ("agnews", "imdb"):
        dataset = load(Path(sys.argv[1]) / name)
        ours, peer = seconds(wl.DefaultFeatures(), dataset), seconds(PEER, dataset)
        print(name, pd.DataFrame({"ours": ours, "scikit-learn": peer, "ratio": peer / ours}).round(2), sep="\n")
