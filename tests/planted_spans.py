"""Generated texts whose mentions are known, and sources that mark them with known errors."""

import re

import numpy as np
import pandas as pd

CLASSES = ["drug", "place"]
COLUMNS = ["row", "source", "start", "end", "label"]
_FRAMES = {"drug": ("took {} daily", "zol"), "place": ("flew to {} today", "burg")}
_FILLERS = "the weather was mild", "nobody took notes", "we spoke about rent", "it rained today", "prices rose daily"


def planted(rng, rows, names=60):
    """Texts, and their gold. A name's type shows in its ending and in its neighbours."""
    stems = ["".join(rng.choice(list("abdegiklmnorstu"), 5)) for _ in range(names)]
    texts, gold = [], []
    for _ in range(rows):
        text, spans = "", []
        for label in rng.permutation(CLASSES)[: rng.integers(3)].tolist():
            (frame, ending), first = _FRAMES[label], "new " * (rng.random() < 0.3)
            text += rng.choice(_FILLERS) + " and they "
            name, start = first + rng.choice(stems) + ending, len(text) + frame.index("{")
            spans.append((start, start + len(name), label))
            text += frame.format(name) + " , "
        texts.append(text + rng.choice(_FILLERS))
        gold.append(spans)
    return texts, gold


def noisy(rng, texts, gold, errors, recall=0.8):
    """Source ``s<i>`` gives a wrong end, a wrong type and a false span, each with chance ``errors[i]``."""
    votes = []
    for row, (text, spans) in enumerate(zip(texts, gold, strict=True)):
        for source, error in enumerate(errors):
            for start, end, label in spans:
                found, too_long, mistyped = rng.random(3) < [recall, error, error]
                if found:
                    end = text.index(" ", end + 1) if too_long else end
                    votes.append((row, f"s{source}", start, end, CLASSES[CLASSES.index(label) - int(mistyped)]))
            if rng.random() < error:
                votes.append((row, f"s{source}", text.rindex(" ") + 1, len(text), str(rng.choice(CLASSES))))
    return pd.DataFrame(votes, columns=COLUMNS)


def dictionaries(texts, initials="abdegik"):
    """One source for each type, which knows the names that have these initials."""
    votes = [
        (row, label, *match.span(), label)
        for label, (_, ending) in _FRAMES.items()
        for row, text in enumerate(texts)
        for match in re.finditer(rf"\b(new )?[{initials}]\w+{ending}\b", text)
    ]
    return pd.DataFrame(votes, columns=COLUMNS)


def lines(spans):
    return list(spans[["row", "start", "end", "label"]].itertuples(index=False, name=None))


def is_right(spans, gold):
    return np.array([span[1:] in gold[span[0]] for span in lines(spans)])
