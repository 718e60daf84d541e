"""Tag diseases in the NCBI disease corpus (Dogan, Leaman and Lu, 2014), from raw text and model-written rules.

python -m benchmarks.ncbi CORPUS [--split valid]

The tagger is fitted on the training split's texts and the votes of ``rules/ncbi_disease.toml``, without annotations.
Scores are on exact spans. The interval is a bootstrap over abstracts.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import weaklabel as wl
from benchmarks.labels import markdown
from benchmarks.socratic_paper.disease_candidates import FILES, read_abstracts
from benchmarks.tagging import Corpus, honesty

RULES = Path(__file__).parent / "rules" / "ncbi_disease.toml"


def read(file: Path) -> Corpus:
    abstracts = list(read_abstracts(file))
    texts, gold = [each.text for each in abstracts], [[(*at, "disease") for at in each.mentions] for each in abstracts]
    return Corpus(["disease"], texts, wl.load_rules(RULES).apply(pd.DataFrame({"text": texts})), None, gold)


def resampled_f1(spans: pd.DataFrame, gold: list) -> np.ndarray:
    """The same draws of rows for any spans."""
    found = [set() for _ in gold]
    for row, *span in spans[["row", "start", "end", "label"]].to_numpy():
        found[row].add(tuple(span))
    counts = np.array([(len(one & set(other)), len(one) + len(other)) for one, other in zip(found, gold, strict=True)])
    right, total = counts[np.random.default_rng(0).integers(len(gold), size=(2_000, len(gold)))].sum(axis=1).T
    return 200 * right / total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--split", choices=["valid", "test"], default="test")
    options = parser.parse_args()
    train, test = (read(options.corpus / FILES[split]) for split in ("train", options.split))
    tagger = wl.Tagger(train.classes).fit(*train.given)
    supervised = wl.Tagger(train.classes).fit(*train.given, train.gold)
    found = {
        "the rules, by the label model": tagger.label_model_.predict_proba(*test.given),
        "the tagger, from text alone": tagger.predict_proba(test.texts),
        "both, by `Tagger.label`": tagger.label(*test.given),
        "the tagger, taught all training gold": supervised.predict_proba(test.texts),
    }
    lines = {}
    for name, spans in found.items():
        scores = wl.score_spans(spans, test.gold)
        lines[name] = {"F1": 100 * scores["f1"], "recall": 100 * scores["recall"]} | honesty(spans, test.gold)
    print(markdown(pd.DataFrame(lines).T))
    rules, ours, *_ = (resampled_f1(spans, test.gold) for spans in found.values())
    print(
        "The tagger's lead over the rules is {:.1f} to {:.1f} (95%).".format(*np.percentile(ours - rules, [2.5, 97.5]))
    )
    print(f"The rules' own spans, overlaps and all, score {100 * wl.score_spans(test.votes, test.gold)['f1']:.1f}.")


if __name__ == "__main__":
    main()
