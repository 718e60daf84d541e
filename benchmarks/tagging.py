"""Tagging: the label model, how its constants carry over to other sets, and the tagger.

python -m benchmarks.tagging DATA [--parts labels constants tagger] [--sets SET ...]

A set is a folder with ``meta.json`` (task, classes) and ``data.parquet`` (text, gold, votes, and perhaps seen_by).
Scores are micro F1 on exact spans. The calibration error is that of the returned spans' probabilities, in ten bins.
"""

import argparse
import json
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import weaklabel as wl
from benchmarks.labels import markdown
from weaklabel.tasks.tagging.candidates import find_candidates
from weaklabel.tasks.tagging.estimation import SpanConstants, fit_weights
from weaklabel.tasks.tagging.inputs import VOTE_COLUMNS, checked
from weaklabel.tasks.tagging.scoring import majority_vote

GRID = {"edge_accuracy": (0.8, 0.9, 0.97), "partial": (0.25, 0.5, 0.75), "unread_odds": (1, 2, 4, 8)}
THRESHOLDS = 0.25, 0.35, 0.5
GOLD_SPANS, DRAWS = 200, 3
TAGGER_CHARACTERS = 700_000


@dataclass(frozen=True)
class Corpus:
    classes: list[str]
    texts: list[str]
    votes: pd.DataFrame
    seen_by: list[list[str]] | None
    gold: list[list[tuple[int, int, str]]]

    @property
    def given(self) -> tuple[Any, ...]:
        return self.texts, self.votes, self.seen_by

    def __getitem__(self, rows: np.ndarray) -> "Corpus":
        position = pd.Index(rows).get_indexer(self.votes["row"])
        texts, seen_by, gold = (column and [column[row] for row in rows] for column in (*self.given[::2], self.gold))
        return Corpus(self.classes, texts, self.votes.assign(row=position)[position >= 0], seen_by, gold)


def corpora(data: Path, only: Sequence[str] = ()) -> Iterator[tuple[str, Corpus]]:
    for file in sorted(data.rglob("meta.json")):
        meta = json.loads(file.read_text("utf-8"))
        if meta.get("task") == "tagging" and (not only or file.parent.name in only):
            table = pd.read_parquet(file.with_name("data.parquet"))
            votes = pd.DataFrame([{"row": row, **span} for row, spans in enumerate(table["votes"]) for span in spans])
            seen_by = [list(names) for names in table["seen_by"]] if "seen_by" in table else None
            gold = [[(span["start"], span["end"], span["label"]) for span in spans] for spans in table["gold"]]
            yield file.parent.name, Corpus(meta["classes"], table["text"].tolist(), votes, seen_by, gold)


def f1(spans: pd.DataFrame, gold: Any) -> float:
    return 100 * wl.score_spans(spans, gold)["f1"]


def honesty(spans: pd.DataFrame, gold: Any) -> dict[str, float]:
    places, probability = spans[["row", "start", "end", "label"]], spans["probability"]
    is_right = np.array([(start, end, label) in gold[row] for row, start, end, label in places.to_numpy()])
    error = (probability - is_right).groupby(np.minimum(probability // 0.1, 9)).sum().abs().sum() / len(spans)
    return {
        "mean probability": 100 * probability.mean(),
        "precision": 100 * is_right.mean(),
        "calibration error": 100 * error,
    }


def labels(corpus: Corpus) -> dict[str, float]:
    """Without gold, on all rows; and with random rows of gold that hold ``GOLD_SPANS`` spans, on the other rows."""
    spans = wl.TaggingLabelModel(corpus.classes).fit(*corpus.given).predict_proba(*corpus.given)
    plain = {"majority": f1(majority_vote(*corpus.given, corpus.classes), corpus.gold), "ours": f1(spans, corpus.gold)}
    draws = []
    for seed in range(DRAWS):
        order = np.random.default_rng(seed).permutation(len(corpus.texts))
        count = np.searchsorted(np.cumsum([len(corpus.gold[row]) for row in order]), GOLD_SPANS) + 1
        shuffled, rest = corpus[order], corpus[order[count:]]
        model = wl.TaggingLabelModel(corpus.classes)
        found = model.fit(*shuffled.given, shuffled.gold[:count] + [None] * len(rest.gold)).predict_proba(*rest.given)
        draws.append((f1(found, rest.gold), honesty(found, rest.gold)["calibration error"]))
    with_gold = dict(zip(("with gold", "its calibration error"), np.mean(draws, axis=0), strict=True))
    return plain | honesty(spans, corpus.gold) | with_gold


def trials(corpus: Corpus) -> pd.DataFrame:
    """F1, and the Brier score of all candidates, for each setting of the constants."""
    candidates = find_candidates(checked(*corpus.given, None, corpus.classes))
    gold = {(row, *span[:2]): corpus.classes.index(span[2]) for row, spans in enumerate(corpus.gold) for span in spans}
    truth, lines = np.array([gold.get(tuple(span), -1) for span in candidates.offsets.tolist()]), []
    for values in product(*GRID.values()):
        constants = SpanConstants(**dict(zip(GRID, values, strict=True)))
        found = fit_weights(candidates, constants).likely(candidates)
        judged = found._replace(label=found.label == truth)
        for threshold in THRESHOLDS:
            is_right, brier = judged.disjoint(threshold).label, np.mean((found.probability - judged.label) ** 2)
            score = 200 * is_right.sum() / (len(is_right) + len(gold))
            lines.append(asdict(replace(constants, threshold=threshold)) | {"F1": score, "Brier": 100 * brier})
    return pd.DataFrame(lines)


def chosen(tables: Sequence[pd.DataFrame]) -> int:
    """The line with the best mean Brier score and, among its thresholds, the best mean F1."""
    return (sum(tables) / len(tables)).sort_values(["Brier", "F1"], ascending=[True, False]).index[0]


def left_out(tables: dict[str, pd.DataFrame]) -> dict[str, pd.Series]:
    """Each set's line under the constants that the other sets choose."""
    return {name: tables[name].loc[chosen([tables[other] for other in tables if other != name])] for name in tables}


def with_dictionary(train: Corpus, test: Corpus) -> tuple[Corpus, Corpus]:
    """Generated sources of low recall: for each type, a list of up to a fifth of the names in the training gold."""
    mentions = [
        (text[a:b], label) for text, spans in zip(train.texts, train.gold, strict=True) for a, b, label in spans
    ]
    counts = pd.Series(mentions).value_counts(sort=False)
    label = dict(list(counts.sample(frac=0.2, replace=True, weights=np.sqrt(counts), random_state=0).index))
    names = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, sorted(label, key=len, reverse=True)))})(?!\w)")

    def matched(corpus: Corpus) -> Corpus:
        found = ((row, match) for row, text in enumerate(corpus.texts) for match in names.finditer(text))
        votes = [(row, label[match[0]], *match.span(), label[match[0]]) for row, match in found]
        return replace(corpus, votes=pd.DataFrame(votes, columns=VOTE_COLUMNS), seen_by=None)

    return matched(train), matched(test)


def tagger(train: Corpus, test: Corpus) -> dict[str, float]:
    """The tagger sees only the test's texts. ``Tagger.label``, "both", sees its votes too."""
    model = wl.Tagger(train.classes).fit(*train.given)
    spans, both = model.predict_proba(test.texts), model.label(*test.given)
    found = {
        "majority": majority_vote(*test.given, test.classes),
        "label model": model.label_model_.predict(*test.given),
    }
    scores = {name: f1(each, test.gold) for name, each in (found | {"both": both, "tagger": spans}).items()}
    return scores | honesty(spans, test.gold)


def taggers(sets: dict[str, Corpus]) -> Iterator[dict[str, dict[str, float]]]:
    """With the sets' own sources, and with generated ones. A random 30% of the rows is the test."""
    splits = {}
    for name, corpus in sets.items():
        if len(set(" ".join(corpus.texts).split())) > 1:  # or else its words are masked
            order = np.random.default_rng(0).permutation(len(corpus.texts))
            order = order[np.cumsum([len(corpus.texts[row]) for row in order]) < TAGGER_CHARACTERS]
            splits[name] = tuple(corpus[rows] for rows in np.split(order, [len(order) * 7 // 10]))
    yield {name: tagger(*pair) for name, pair in splits.items()}
    yield {
        f"{name}, dictionary": tagger(*with_dictionary(*pair)) for name, pair in splits.items() if not pair[0].seen_by
    }


def show(lines: dict[str, Any], digits: int = 1) -> None:
    table = pd.DataFrame(lines).T
    print(markdown(pd.concat([table, table.mean().to_frame("mean").T]), digits), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=(parts := ["labels", "constants", "tagger"]), default=parts)
    parser.add_argument("--sets", nargs="+", default=())
    options = parser.parse_args()
    warnings.simplefilter("ignore", wl.WeaklabelWarning)
    if not (sets := dict(corpora(options.data, options.sets))):
        parser.error(f"no tagging sets under {options.data}")
    if "labels" in options.parts:
        show({name: labels(corpus) for name, corpus in sets.items()})
    if "constants" in options.parts and len(sets) > 1:
        tables = {name: trials(corpus) for name, corpus in sets.items()}
        show(left_out(tables), digits=2)
        best = next(iter(tables.values())).loc[chosen(list(tables.values()))]
        print(f"All sets together choose {best.drop(['F1', 'Brier']).to_dict()}.\n")
    for lines in taggers(sets) if "tagger" in options.parts else ():
        if lines:
            show(lines)


if __name__ == "__main__":
    main()
