"""Small generated tables, with rules and gold, for both tasks."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

TOPICS = {"billing": ["refund", "invoice"], "delivery": ["parcel", "courier"], "login": ["password", "account"]}
NAMES = {"drug": ["aspirin", "codeine", "folic acid", "insulin"], "place": ["Oslo", "New York", "Lima"]}
RULES = {
    "multilabel": 'task = "multilabel"\nclasses = ["billing", "delivery", "login"]\n'
    + "".join(
        f'[[rule]]\nname = "{word}"\nlabel = "{label}"\nkeywords = ["{word}"]\n'
        for label, words in TOPICS.items()
        for word in words
    ),
    "tagging": 'task = "tagging"\nclasses = ["drug", "place"]\n'
    + "".join(
        f'[[rule]]\nname = "{label}s"\nlabel = "{label}"\nkeywords = {json.dumps(words)}\n'
        for label, words in NAMES.items()
    ),
}
OUTPUT = {"multilabel": "weak_labels", "tagging": "weak_spans"}


def make_table(task, rows=60):
    """The columns id, text and truth. The rules find just the truth."""
    rng = np.random.default_rng(0)
    lines = [(_ticket if task == "multilabel" else _note)(rng, row) for row in range(rows)]
    return pd.DataFrame([(f"r{row}", *line) for row, line in enumerate(lines)], columns=["id", "text", "truth"])


def _ticket(rng, row):
    labels = [label for label in TOPICS if rng.random() < 0.35]
    return f"Hello there, I write about case {row} " + " ".join(rng.choice(TOPICS[x]) for x in labels), labels


def _note(rng, row):
    text, spans = f"Note {row} 😀 says that we", []
    for label, lead in (("drug", " took "), ("place", " stayed in ")):
        if rng.random() < 0.7:
            word = str(rng.choice(NAMES[label]))
            spans.append({"start": len(text + lead), "end": len(text + lead + word), "label": label})
            text += lead + word
    return text + ".", spans


def write_task(task, rows=60):
    """Write rules.toml and data.csv, which lacks the truth, and return the whole table."""
    table = make_table(task, rows)
    Path("rules.toml").write_text(RULES[task], "utf-8")
    table[["id", "text"]].to_csv("data.csv", index=False)
    return table


def plain(cells):
    """Labels as they are, and spans without their text and probability."""
    cells = [json.loads(cell) if isinstance(cell, str) else cell for cell in cells]
    return [
        [{key: item[key] for key in ("start", "end", "label")} if isinstance(item, dict) else item for item in cell]
        for cell in cells
    ]
