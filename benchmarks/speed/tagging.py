"""The tagging label model beside skweak's HMM, on generated spans; and the tagger."""

import contextlib
import io
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import weaklabel as wl
from benchmarks.speed.measure import Row, best_time, isolated, print_table

CLASSES = ["place", "person", "firm", "other"]
TOKENS, SOURCES = 100_000, 10
_WIDTH = 6  # of a word with its space
_SLOT = 10  # tokens, which hold one mention


def corpus(tokens: int, length: int = 200) -> tuple[list[str], pd.DataFrame, list[list[tuple[int, int, str]]]]:
    """Texts of ``length`` tokens, votes and gold. Sources find 20 to 70% of mentions, some with a wrong end or type."""
    rng, slots = np.random.default_rng(0), tokens // _SLOT
    first = np.arange(slots) * _SLOT + rng.integers(1, 4, slots)
    stop, label = first + rng.integers(1, 4, slots), rng.integers(len(CLASSES), size=slots)
    words = rng.integers(5_000, size=tokens)
    for step in range(3):
        words[(first + step)[first + step < stop]] += 5_000 * (1 + label[first + step < stop])
    texts = [
        " ".join(f"{'wPNFO'[word // 5_000]}{word % 5_000:04}" for word in row) for row in words.reshape(-1, length)
    ]

    def frame(stop: np.ndarray, label: np.ndarray) -> pd.DataFrame:
        places = {"row": first // length, "start": first % length * _WIDTH, "end": stop % length * _WIDTH - 1}
        return pd.DataFrame(places).assign(label=np.array(CLASSES)[label])

    votes = []
    for source, recall in enumerate(np.linspace(0.2, 0.7, SOURCES)):
        too_long, mistyped, found = rng.random((3, slots)) < np.array([[0.05], [0.15], [recall]])
        given = (label + mistyped * rng.integers(1, len(CLASSES), slots)) % len(CLASSES)
        votes.append(frame(stop + too_long, given)[found].assign(source=f"s{source}"))
    spans = list(frame(stop, label).drop(columns="row").itertuples(index=False, name=None))
    each = length // _SLOT
    return texts, pd.concat(votes, ignore_index=True), [spans[at : at + each] for at in range(0, slots, each)]


def ours(tokens: int, length: int = 200) -> tuple[float, float]:
    """Seconds from texts and votes to spans, and F1."""
    texts, votes, gold = corpus(tokens, length)

    def work() -> pd.DataFrame:
        return wl.TaggingLabelModel(CLASSES).fit(texts, votes).predict(texts, votes)

    f1 = wl.score_spans(work(), gold)["f1"]
    return best_time(work), 100 * f1


def skweak(tokens: int) -> tuple[float, float]:
    """The same at its defaults. Its documents are tokenised and marked before the clock starts."""
    import spacy
    from skweak.generative import HMM

    warnings.simplefilter("ignore")
    (texts, votes, gold), vocabulary, found = corpus(tokens), spacy.vocab.Vocab(), []
    docs = [spacy.tokens.Doc(vocabulary, text.split()) for text in texts]
    for (row, source), spans in votes.groupby(["row", "source"]):
        docs[row].spans[source] = [docs[row].char_span(*span) for span in spans[["start", "end", "label"]].to_numpy()]

    def work() -> None:
        model = HMM("hmm", CLASSES)
        model.fit(docs)
        for row, doc in enumerate(model.pipe(docs)):
            found.extend((row, span.start_char, span.end_char, span.label_) for span in doc.spans["hmm"])

    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        seconds = best_time(work, 1)
    return seconds, 100 * wl.score_spans(pd.DataFrame(found, columns=["row", "start", "end", "label"]), gold)["f1"]


def tagger(tokens: int) -> tuple[float, float]:
    """Seconds to fit, and to tag the same texts."""
    (texts, votes, _), model = corpus(tokens), wl.Tagger(CLASSES)
    return best_time(partial(model.fit, texts, votes), 1), best_time(partial(model.predict, texts), 2)


def rows() -> Iterator[Row]:
    (base, f1), peak = isolated(ours, TOKENS)
    (peer, peer_f1), peer_peak = isolated(skweak, TOKENS)
    work = f"`TaggingLabelModel` `fit` and `predict`, {TOKENS:,} tokens, {SOURCES} sources, {len(CLASSES)} types"
    note = f"F1 {f1:.1f} against {peer_f1:.1f}; skweak peaks at {peer_peak:,.0f} MiB"
    yield Row(work, "10x", base, peak, "skweak", peer, note)
    for what, length in (("ten times the tokens", 200), ("ten times the tokens, all in one text", 10 * TOKENS)):
        (seconds, _), peak = isolated(ours, 10 * TOKENS, length)
        yield Row(f"The same with {what}", "linear", seconds, peak, note=f"{seconds / base:.1f} times the time")
    (fit, predict), peak = isolated(tagger, TOKENS)
    yield Row(f"`Tagger.fit`, {TOKENS:,} tokens", "", fit, peak, note=f"tags {TOKENS / predict:,.0f} tokens a second")


if __name__ == "__main__":
    print_table(rows())
