"""Other tools' files, from the command's input to its output. The contents are generated."""

import json
from pathlib import Path

import pandas as pd
import pytest
from commands import column

TOKENS = [["Ana", "left", "New", "York", "."], ["Prices", "rose"]] * 6
TAGS = [["B-PER", "O", "B-LOC", "I-LOC", "O"], ["O", "O"]] * 6
WORDS = [["Ana", "New York"], []] * 6
QUICK = "--features= --out out.csv"


def marked_words():
    return [[span["text"] for span in json.loads(cell)] for cell in column("out.csv", "weak_spans")]


@pytest.mark.parametrize("name", ["in.jsonl", "in.csv", "in.parquet"])
def test_lists_of_tokens_and_tags_are_votes_and_gold(weaklabel, name):
    frame = pd.DataFrame({"tokens": TOKENS, "a": TAGS, "ner_tags": [TAGS[0], *[None] * 11]})
    writers = {"in.jsonl": lambda path: frame.to_json(path, orient="records", lines=True), "in.csv": frame.to_csv}
    writers.get(name, frame.to_parquet)(name)
    weaklabel(f"label {name} --task tagging --votes a --gold ner_tags {QUICK}")
    assert marked_words() == WORDS


def test_tags_that_cannot_be_read_name_their_cause(weaklabel):
    pd.DataFrame({"tokens": TOKENS, "ner_tags": [[1, 0, 3, 4, 0], [0, 0]] * 6}).to_parquet("in.parquet")
    assert "numbered tags" in weaklabel.error(f"label in.parquet --task tagging --votes ner_tags {QUICK}")


@pytest.mark.parametrize("votes", ["weak_labels", "weak_labels.*"])
def test_wrench_is_read_for_classes_and_for_spans(weaklabel, votes):
    rows = {at: {"data": {"text": f"t{at}"}, "label": at % 2, "weak_labels": [at % 2, -1, at % 2]} for at in range(12)}
    Path("train.json").write_text(json.dumps(rows))
    weaklabel(f"label train.json --votes {votes} {QUICK}")
    assert column("out.csv", "weak_label") == ["0", "1"] * 6
    for at, (tokens, tags) in enumerate(zip(TOKENS, TAGS, strict=True)):
        rows[at] = {"data": {"text": tokens}, "label": tags, "weak_labels": [[tag, tag] for tag in tags]}
    Path("train.json").write_text(json.dumps(rows))
    weaklabel(f"label train.json --task tagging --votes {votes} {QUICK}")
    assert marked_words() == WORDS


def test_label_studios_ground_truth_is_never_outvoted(weaklabel):
    def annotation(user, label, **flags):
        return {"completed_by": user, "result": [{"from_name": "q", "value": {"choices": [label]}}], **flags}

    tasks = [
        {"id": at, "data": {"text": f"t{at}"}, "annotations": [annotation(user, "xy"[at % 2]) for user in (1, 2, 3)]}
        for at in range(12)
    ]
    tasks[0]["annotations"].append(annotation(4, "y", ground_truth=True))
    Path("export.json").write_text(json.dumps(tasks))
    weaklabel(f"label export.json --from label-studio {QUICK}")
    assert column("out.csv", "weak_label") == ["y", "y", *["x", "y"] * 5]


def test_the_option_for_quotes_reaches_the_reader(weaklabel):
    Path("in.tsv").write_text('text\ta\n"so"\tx\nit\ty\nis\tx\n')
    assert "--quotes" in weaklabel.error(f"label in.tsv --votes a {QUICK}")
    for quotes, first in (("none", '"so"'), ("standard", "so")):
        weaklabel(f"label in.tsv --votes a --quotes {quotes} {QUICK}")
        assert column("out.csv", "text")[0] == first


def test_two_runs_of_the_command_are_compared(weaklabel):
    line = "label comments.csv --rules rules.toml --features="
    weaklabel(f"{line} --out old.csv")
    weaklabel(f"{line} --gold gold --out new.parquet")
    assert "no gold that can judge" in weaklabel("compare old.csv new.parquet --gold gold --out changed.csv").out
    old, new = pd.read_csv("old.csv", dtype=str), pd.read_parquet("new.parquet")
    assert column("changed.csv", "id") == old.id[old.weak_label != new.weak_label].tolist()
