"""How the cost of a multi-label fit grows with the labels: ``python -m benchmarks.speed.multilabel``.

Both jobs have the same texts. Each label has its own four rules, so 50 labels also bring 50 times the votes.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import weaklabel as wl
from benchmarks.speed.measure import Row, best_time, isolated, print_table

_ROWS, _LABELS, _RULES = 20_000, 50, 4
_SHARED_WORDS, _LABEL_WORDS, _WORDS_PER_TEXT, _PREVALENCE = 5_000, 12, 15, 0.05


def generated(labels: int) -> tuple[list[str], pd.DataFrame, np.ndarray]:
    """Texts, votes and gold. Each label of a row adds two of its words to the text, and a rule looks for one word."""
    rng = np.random.default_rng(0)
    gold = rng.random((_ROWS, _LABELS)) < _PREVALENCE
    row, label = (np.repeat(part, 2) for part in gold.nonzero())
    label = np.where(rng.random(len(row)) < 0.9, label, rng.integers(_LABELS, size=len(row)))
    word = label * _LABEL_WORDS + rng.integers(_LABEL_WORDS, size=len(row))
    vocabulary = ["".join(letters) for letters in rng.choice(list("abcdefghiklmnoprstu"), (2 * _SHARED_WORDS, 6))]
    words = (_SHARED_WORDS ** rng.random((_ROWS, _WORDS_PER_TEXT))).astype(int).tolist()
    for at, own in zip(row.tolist(), word.tolist(), strict=True):
        words[at].append(_SHARED_WORDS + own)
    votes = pd.DataFrame({"row": row, "source": word.astype(str), "label": label})
    votes = votes[(word % _LABEL_WORDS < _RULES) & (label < labels)]
    return [" ".join(vocabulary[at] for at in text) for text in words], votes, gold[:, :labels]


def timed(labels: int, with_classifier: bool) -> tuple[float, float]:
    """The seconds to fit and then label every row, and the F1 of those labels."""
    texts, votes, gold = generated(labels)

    def work() -> pd.DataFrame:
        if with_classifier:
            return wl.MultiLabelClassifier(range(labels)).fit(texts, votes).predict(texts)
        return wl.MultiLabelModel(range(labels)).fit(votes, rows=_ROWS).predict(votes, _ROWS)

    found = work().to_numpy()  # loads the compiled loops
    return best_time(work, 2 if with_classifier else 10), 200 * (found & gold).sum() / (found.sum() + gold.sum())


def rows() -> Iterator[Row]:
    for name, with_classifier in (("MultiLabelModel", False), ("MultiLabelClassifier", True)):
        ((one, _), _), ((many, f1), peak) = (isolated(timed, labels, with_classifier) for labels in (1, _LABELS))
        work = f"`{name}`, fit and predict: {_ROWS:,} rows, {_LABELS} labels, {_LABELS * _RULES} rules"
        yield Row(
            work, "at most 10 times one label", many, peak, note=f"{many / one:.1f} times {one:.3g} s; F1 {f1:.1f}"
        )


if __name__ == "__main__":
    print_table(rows())
