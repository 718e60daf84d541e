"""Votes by similarity: ``python -m benchmarks.similarity DATA [--cache FOLDER]``.

Each class is given by its name, by one description (benchmarks/rules), or by a few of its own rows as examples. The
prototypes and the classifiers learn from four fifths of the rows, without their gold, and all are scored on the rest.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import weaklabel as wl
from benchmarks.datasets import Dataset, load
from weaklabel.sources.models import SimilaritySource, source_from_class_names

SETS = ("agnews", "trec", "wider/banking77")
ROWS, EXAMPLES, DRAWS = 2000, 5, 3


def measure(dataset: Dataset, cache: Path | None) -> dict[str, float]:
    rows = np.random.default_rng(0).permutation(np.flatnonzero(dataset.gold >= 0))[:ROWS]
    texts, gold = dataset.table["text"].to_numpy(object)[rows], dataset.gold[rows]
    test, train = np.split(np.arange(len(rows)), [len(rows) // 5])
    features, classes = wl.DefaultFeatures(embed=True, cache=cache), dataset.class_names
    features.fit_transform(texts)  # the sources then find the vectors in memory

    def right(labels: np.ndarray) -> float:
        return 100 * float(np.mean(labels == np.array(classes)[gold[test]]))

    def votes_right(sources: wl.SourceSet) -> float:
        return right(sources.apply(texts[test]).to_frame().iloc[:, 0].to_numpy(object))

    def examples(draw: int) -> wl.SourceSet:
        order = np.random.default_rng(draw).permutation(train)
        to = {name: list(texts[order[gold[order] == code][:EXAMPLES]]) for code, name in enumerate(classes)}
        return wl.SourceSet([SimilaritySource("examples", to)], classes)

    def classifier_right(votes: object) -> float:
        return right(wl.SocraticClassifier(classes, features=features).fit(texts[train], votes).predict(texts[test]))

    described = wl.load_rules(Path(__file__).parent / "rules" / f"{dataset.name}_similar.toml")
    names = wl.SourceSet([SimilaritySource("names", {name: name.replace("_", " ") for name in classes})], classes)
    prototypes = wl.SourceSet([source_from_class_names(tuple(classes), list(texts[train]))], classes)
    return {
        "largest class": 100 * np.bincount(gold[test]).max() / len(test),
        "bare names": votes_right(names),
        "prototypes from names": votes_right(prototypes),
        "prototypes' classifier": classifier_right(prototypes.apply(texts[train])),
        "descriptions": votes_right(described),
        "descriptions' classifier": classifier_right(described.apply(texts[train])),
        f"{EXAMPLES} examples": float(np.mean([votes_right(examples(draw)) for draw in range(DRAWS)])),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    results = {Path(name).name: measure(load(options.data / name), options.cache) for name in SETS}
    print(pd.DataFrame(results).T.round(1).to_string())
