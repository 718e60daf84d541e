"""Sentences that come as tokens and tags: CoNLL, lists in a table, WRENCH and Hugging Face data sets."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from weaklabel.errors import WeaklabelError
from weaklabel.interchange.conll import write_conll
from weaklabel.tables import values
from weaklabel.tables.datasets import from_dataset, is_dataset
from weaklabel.tables.files import read_chunks, read_table, write_table
from weaklabel.tables.schema import common_schema, conform

TOKENS, TAGS = ["Ana", "O'Dell", "#1", "in", "U.S."], ["B-PER", "I-PER", "O", "O", "B-LOC"]
TEXT = " ".join(TOKENS)
SPANS = [{"start": 0, "end": 10, "label": "PER"}, {"start": 17, "end": 21, "label": "LOC"}]
LAYOUTS = {
    "plain": ("", "{token} {tag}"),
    "more fields": ("-DOCSTART- -X- O\n\n", "{token} NN B-NP {tag}"),
    "comments": ("# sent_id = 1\n# text = Vitamin O\n#id 7\tdomain=en\n", "{token}\t{tag}"),
    "numbered": ("", "{number}\t{token}\t{tag}\t"),
    "twice numbered": ("", "7 {number} {token} {tag}"),
}


def conll(head, line):
    lines = [line.format(number=n, token=token, tag=TAGS[n - 1]) for n, token in enumerate(TOKENS, 1)]
    return (head + "\n".join(lines) + "\n\n") * 2


def through(path, out):
    """Read a file and write it again, as a run does."""
    chunks = list(read_chunks(path))
    schema = common_schema((path, chunk.schema) for chunk in chunks)
    write_table([conform(chunk, schema) for chunk in chunks], out)
    return out


@pytest.mark.parametrize(("head", "line"), LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_of_conll_gives_the_same_sentences(tmp_path, head, line):
    (tmp_path / "in.conll").write_text(conll(head, line))
    assert read_table([tmp_path / "in.conll"]).to_pylist() == [{"text": TEXT, "tokens": TOKENS, "spans": SPANS}] * 2


@pytest.mark.parametrize("content", [conll("", "{token} {tag}"), "# O\nđến O\nHà Nội\tB-LOC\n1990 O\n\n"])
def test_conll_is_written_with_the_tokens_that_it_came_with(tmp_path, monkeypatch, content):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "in.conll").write_text(content, "utf-8")
    table = read_table([tmp_path / "in.conll"])
    write_conll([(table, table["text"].to_pylist(), table["spans"].to_pylist())], tmp_path / "out.conll")
    assert (tmp_path / "out.conll").read_text("utf-8") == content


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "csv", "numpy.csv"])
def test_lists_of_tags_are_spans_and_are_written_back_as_tags(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(values, "CHUNK_ROWS", 1)
    frame = pd.DataFrame({"tokens": [TOKENS] * 3, "ner_tags": [None, TAGS, TAGS[:2]]})
    path = tmp_path / f"in.{suffix}"
    if suffix.endswith("csv"):
        (pa.table(frame).to_pandas() if "numpy" in suffix else frame).to_csv(path, index=False)
    else:
        write_table([pa.table(frame)], path)
    table = read_table([path])
    blank, spans, short = table["ner_tags"].to_pylist()
    assert (table["text"][0].as_py(), not blank, json.loads(spans), short) == (TEXT, True, SPANS, "2 tags for 5 tokens")
    out = pq.read_table(through(path, tmp_path / "out.parquet"))
    expected = pd.read_csv(path)["ner_tags"][1] if suffix.endswith("csv") else TAGS
    assert (out.column_names, out["ner_tags"][1].as_py()) == (["tokens", "text", "ner_tags"], expected)


def test_tags_are_placed_in_the_tables_own_text(tmp_path):
    row = {"Text": "Hi,  Ana!", "tokens": ["Hi", ",", "Ana", "!"], "tags": ["O", "O", "S-PER", "O"]}
    (tmp_path / "in.json").write_text(json.dumps([row]))
    assert json.loads(read_table([tmp_path / "in.json"])["tags"][0].as_py()) == [{"start": 5, "end": 8, "label": "PER"}]


def test_numbered_tags_are_not_taken_for_offsets(tmp_path):
    (tmp_path / "in.json").write_text(json.dumps([{"tokens": ["a", "b", "c"], "ner_tags": [0, 3, 0]}]))
    assert "numbered tags" in read_table([tmp_path / "in.json"])["ner_tags"][0].as_py()


def test_wrench_has_a_column_for_each_source(tmp_path):
    path = tmp_path / "train.json"
    path.write_text(json.dumps({"7": {"data": {"text": "free"}, "label": 0, "weak_labels": [-1, 1]}}))
    row = {"id": "7", "text": "free"}
    assert read_table([path]).to_pylist() == [row | {"label": 0, "weak_labels.0": -1, "weak_labels.1": 1}]
    (tmp_path / "label.json").write_text('{"0": "spam", "1": "ham"}')
    assert read_table([path]).to_pylist() == [row | {"label": "spam", "weak_labels.0": None, "weak_labels.1": "ham"}]
    sentence = {"data": {"text": TOKENS}, "label": TAGS, "weak_labels": [["O", tag] for tag in TAGS]}
    path.write_text(json.dumps({"0": sentence}))
    (read,) = read_table([path]).to_pylist()
    assert [json.loads(read[name]) for name in ("label", "weak_labels.0", "weak_labels.1")] == [SPANS, [], SPANS]


def test_a_class_label_in_parquet_is_read_by_name_and_written_as_it_was(tmp_path):
    features = {"label": {"names": ["spam", "ham"], "_type": "ClassLabel"}}
    table = pa.table({"label": [1, -1, 0]}, metadata={"huggingface": json.dumps({"info": {"features": features}})})
    pq.write_table(table, tmp_path / "in.parquet")
    assert read_table([tmp_path / "in.parquet"])["label"].to_pylist() == ["ham", None, "spam"]
    assert pq.read_table(through(tmp_path / "in.parquet", tmp_path / "out.parquet")).equals(table, check_metadata=True)


def test_a_dataset_keeps_its_order_and_its_names():
    datasets = pytest.importorskip("datasets")
    names = ["O", "B-PER", "I-PER", "B-LOC"]
    data = datasets.Dataset.from_dict({"tokens": [["No"], TOKENS], "tags": [[0], [1, 2, 0, 0, 3]], "label": [0, 1]})
    data = data.cast_column("tags", datasets.Sequence(datasets.ClassLabel(names=names)))
    data = data.cast_column("label", datasets.ClassLabel(names=["spam", "ham"])).select([1, 0])
    assert (is_dataset(data), is_dataset(pd.DataFrame())) == (True, False)
    table = from_dataset(data)
    assert (table["label"].to_pylist(), json.loads(table["tags"][0].as_py())) == (["ham", "spam"], SPANS)
    with pytest.raises(WeaklabelError, match="'train'"):
        from_dataset(datasets.DatasetDict(train=data))
