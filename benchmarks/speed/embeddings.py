"""The default embeddings against the same model in torch: ``python -m benchmarks.speed.embeddings DATA [SET ...]``.

The peer does what sentence-transformers does: it sorts texts by length, pads batches of 32, and averages the states.
Accuracy is that of logistic regression on each side's vectors, cross-validated on the gold.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_score
from transformers import AutoModel, AutoTokenizer

from benchmarks.datasets import load
from weaklabel.hub.sentences import DEFAULT_MODEL, SentenceModel

ROWS = 1_500
PEER_MODEL, PEER_BATCH, MOST_TOKENS = "sentence-transformers/all-MiniLM-L6-v2", 32, 128

Embed = Callable[[list[str]], np.ndarray]


def torch_embedder() -> Embed:
    tokenizer, network = AutoTokenizer.from_pretrained(PEER_MODEL), AutoModel.from_pretrained(PEER_MODEL).eval()

    @torch.inference_mode()
    def embed(texts: list[str]) -> np.ndarray:
        order = np.argsort([-len(text) for text in texts])
        vectors = np.empty((len(texts), network.config.hidden_size), np.float32)
        for start in range(0, len(texts), PEER_BATCH):
            rows = order[start : start + PEER_BATCH]
            batch = tokenizer(
                [texts[row] for row in rows], padding=True, truncation=True, max_length=MOST_TOKENS, return_tensors="pt"
            )
            states = network(**batch).last_hidden_state * batch["attention_mask"].unsqueeze(-1)
            vectors[rows] = torch.nn.functional.normalize(states.sum(1)).numpy()
        return vectors

    return embed


def measure(embed: Embed, texts: list[str], gold: np.ndarray) -> pd.Series:
    embed([f"warm up {number}" for number in range(PEER_BATCH)])
    start, cpu_start = time.perf_counter(), time.process_time()
    vectors = embed(texts)
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    accuracy = cross_val_score(LogisticRegression(C=10, max_iter=500), vectors, gold, cv=KFold(5)).mean()
    return pd.Series({"seconds": seconds, "CPU seconds": cpu_seconds, "accuracy": 100 * accuracy})


if __name__ == "__main__":
    ours, peer = SentenceModel.find(DEFAULT_MODEL).embed, torch_embedder()
    for name in sys.argv[2:] or ("trec", "agnews", "wider/banking77", "youtube"):
        dataset = load(Path(sys.argv[1]) / name)
        table = pd.DataFrame({"text": dataset.table["text"], "gold": dataset.gold}).query("gold >= 0")
        table = table.drop_duplicates("text").sample(frac=1, random_state=0).head(ROWS)
        texts, gold = table["text"].tolist(), table["gold"].to_numpy()
        results = pd.DataFrame({"ours": measure(ours, texts, gold), "torch": measure(peer, texts, gold)})
        results["ratio"] = (results["torch"] / results["ours"]).drop("accuracy")
        print(name, results.round(2).to_string(na_rep=""), sep="\n")
