import os
import signal
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from commands import LABEL, read_rows, snapshot, write_rows
from forked import Forked

import weaklabel as wl
from weaklabel.tables import partitions

EARLIER_LABELS = "text,weak_label,p_ham\nhello,ham,1\n"
MISTAKES = {
    "label none.csv --rules rules.toml --out o.csv": "no file none.csv",
    "label comments.csv --rules none.toml --out o.csv": "none.toml",
    "label comments.csv --out o.csv": "Say where the labels come from",
    "label rules.toml --rules rules.toml --out o.csv": "no known format",
    f"{LABEL} --out o.txt": "no known format",
    f"{LABEL} --out none/o.csv": "does not exist",
    f"{LABEL} --out comments.csv": "is also an input",
    f"{LABEL} --out o.csv --model rules.toml": "is also an input",
    f"{LABEL} --out o.csv --report comments.csv": "is also an input",
    f"{LABEL} --out o.csv --cache o.csv": "is also --out",
    f"{LABEL} --out o.csv --model .": "is a folder",
    f"{LABEL} --out o.csv --gold glod": "Did you mean 'gold'?",
    f"{LABEL} --out o.csv --gold id": "Column 'id', row 0: '0001' is not a class",
    f"{LABEL} --out o.csv --gold gold --features text,gold": "cannot be a feature",
    f"{LABEL} --out o.csv --gold gold --votes gold": "cannot also be among --votes",
    f"{LABEL} --out o.csv --features txt": "Did you mean 'text'?",
    f"{LABEL} --out o.csv --metric acuracy": "Did you mean 'accuracy'?",
    f"{LABEL} --out o.csv --n-jobs 0": "n_jobs",
    f"{LABEL} --out o.csv --classes a,b": "leave out --classes",
    f"{LABEL} --out o.csv --repeats last": "needs --triples",
    f"{LABEL} --out o.csv --abstain ham": "cannot also abstain",
    f"{LABEL} --out o.csv --embed --features=": "cannot go with",
    f"{LABEL} --out o.csv --from labelstudio": "Did you mean 'label-studio'?",
    f"{LABEL} --out o.csv --from doccano --triples a,b,c": "leave out --triples",
    f"{LABEL} --out o.csv --accuracy links=0.9": "Did you mean 'link'?",
    f"{LABEL} --out o.csv --accuracy link=95": "at most 1",
    f"{LABEL} --out o.csv --accuracy link": "as in judge=0.95",
    f"{LABEL} --out o.csv --class-balance ham=0.9": "each of the classes",
    f"{LABEL} --out o.csv --catch-all other": "'other' is not a class",
    "label comments.csv --votes lf_* --out o.csv": "no column 'lf_*'",
    "label crowd.csv --triples item,worker --out o.csv": "three columns",
    "label crowd.csv --triples item,wroker,answer --out o.csv": "Did you mean 'worker'?",
    "label crowd.csv --triples item,worker,answer --classes ham,spma --out o.csv": "'spam' is not a class",
}


@pytest.mark.parametrize(("line", "message"), MISTAKES.items())
def test_a_mistake_gets_one_message_and_changes_no_file(weaklabel, line, message):
    Path("o.csv").write_text(EARLIER_LABELS)
    assert message in weaklabel.error(line)


@pytest.mark.parametrize(
    ("content", "message"),
    [("body\nhello\n", "no column 'text'"), ("text\nhello\n", "no votes at all"), ("text\n", "no rows")],
)
def test_a_table_that_the_rules_cannot_label_says_why(weaklabel, content, message):
    Path("table.csv").write_text(content)
    assert message in weaklabel.error("label table.csv --rules rules.toml --out o.csv")


def test_wrong_usage_has_its_own_status(weaklabel):
    result = weaklabel.run(f"{LABEL} --out o.csv --glod gold")
    assert result.status == 2
    assert "--gold" in result.err
    twice = weaklabel.run(f"{LABEL} --out o.csv --gold id --gold gold")
    assert (twice.status, "given 2 times" in twice.err) == (2, True)


def test_no_output_is_replaced_unless_all_are(weaklabel):
    write_rows("long.csv", [*read_rows("comments.csv")[:30], {"id": "1", "text": "long " * 9000, "gold": ""}])
    wl.SourceSet([], ["a", "b"]).save("model")
    assert "32,767" in weaklabel.error("label long.csv --rules rules.toml --out o.xlsx --model model --report r.html")


@pytest.fixture
def interruptible():
    """A shell's background job, as the tests may be, starts with Ctrl-C ignored."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_writing_leaves_earlier_outputs(weaklabel, monkeypatch, number):
    monkeypatch.setattr(
        partitions.Progress, "advance", lambda *_: any(Path().glob(".o.*.csv")) and os.kill(os.getpid(), number)
    )
    Path("o.csv").write_text(EARLIER_LABELS)
    wl.SourceSet([], ["a", "b"]).save("model")
    before = snapshot()
    assert weaklabel.run(f"{LABEL} --out o.csv --model model --features", "").status == 128 + number
    assert snapshot() == before


@pytest.mark.slow
def test_running_out_of_space_leaves_earlier_outputs(weaklabel):
    weaklabel(f"{LABEL} --out o.csv --features", "")  # compiles, which writes files too
    before = snapshot()
    for suffix in ("csv", "jsonl", "xlsx"):
        with closing(Forked(f"{LABEL} --features= --out o.{suffix}".split(), file_bytes=20_000)) as process:
            message = process.stderr.read()
            assert (process.wait(), message.count(b"Error: "), b"Traceback" in message) == (1, 1, False), message
    assert snapshot() == before


def test_a_full_disk_is_called_that(weaklabel, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    assert "The disk is full" in weaklabel.error(f"{LABEL} --out o.parquet --features", "")


READERS = {
    "r.toml": 'classes = ["ham", "spam"]\n[[rule]]\nname = "w"\nlabel = "spam"\ndictionary = "words.jsonl"\n',
    "early.py": "WORDS = pathlib.Path('words.jsonl').read_text()\n@wl.source\ndef w(row): return 'spam'",
    "late.py": "@wl.source\ndef w(row): return 'spam' if pathlib.Path('words.jsonl').read_text() else None",
}


@pytest.mark.parametrize("rules", READERS)
@pytest.mark.parametrize("output", ["--out words.jsonl", "--out o.csv --model link", "--out o.csv --report link"])
def test_no_output_replaces_a_file_that_the_rules_read(weaklabel, rules, output):
    start = "import pathlib, weaklabel as wl\nclasses = ['ham', 'spam']\n" * rules.endswith(".py")
    Path(rules).write_text(start + READERS[rules])
    Path("words.jsonl").write_text("subscribe\n")
    os.link("words.jsonl", "link")
    assert "left as it is" in weaklabel.error(f"label comments.csv --rules {rules} {output}")


@pytest.mark.parametrize("output", ["--out words.jsonl --new-files", "--rejects words.jsonl", "--cache words.jsonl"])
def test_nor_does_a_stream_append_to_one(weaklabel, output):
    Path("r.toml").write_text(READERS["r.toml"])
    Path("words.jsonl").write_text("subscribe\n")
    Path("in.jsonl").write_text('{"text": "subscribe"}\n')
    assert "is also an input" in weaklabel.run(f"stream in.jsonl --rules r.toml --state state {output}").err
    assert Path("words.jsonl").read_text() == "subscribe\n"


def test_nor_is_the_embedding_model_replaced(weaklabel):
    Path("embedder").mkdir()
    Path("embedder/tokenizer.json").write_text("{}")
    assert "is also an input" in weaklabel.error(f"{LABEL} --embed-model embedder --out embedder/tokenizer.json")


@pytest.mark.slow
def test_a_table_too_long_for_a_workbook_is_refused_before_the_sources_run(weaklabel, monkeypatch):
    monkeypatch.delattr("weaklabel.pipeline.voting.apply_sources")
    pd.DataFrame({"text": ["a"] * 1_060_000}).to_parquet("long.parquet")
    assert "1,048,57" in weaklabel.error("label long.parquet --rules rules.toml --out o.xlsx")


def test_control_characters_are_printed_as_text(weaklabel):
    wiping = "\x1b[2J\x9b\u202e"
    crowd = pd.read_csv("crowd.csv")[["item", "worker", "answer"]]
    crowd.assign(worker=crowd.worker + wiping, answer=crowd.answer + wiping).to_csv("c.csv", index=False)
    line = "label c.csv --triples item,worker,answer --out o.csv"
    done = weaklabel(f"{line} --model model")
    printed = [
        done.out + done.err,
        weaklabel("analyze c.csv --triples item,worker,answer --model model").out,
        weaklabel("explain c.csv --triples item,worker,answer --model model --row 0").out,
        weaklabel.error(f"{line} --classes a,b"),
        weaklabel.error(f"label {wiping}.csv --votes a --out o.csv"),
    ]
    assert [text for text in printed if set("\x1b\x9b\u202e") & set(text)] == []
    assert r"\x1b[2J" in done.out
