import os
import signal
import sys
from pathlib import Path

import pytest
from capped import with_file_limit
from commands import LABEL, read_rows, snapshot, write_rows

from weaklabel.pipeline import output

MISTAKES = {
    "label none.csv --rules rules.toml --out o.csv": "no file none.csv",
    "label comments.csv --rules none.toml --out o.csv": "none.toml",
    "label comments.csv --out o.csv": "Say where the votes come from",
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
    f"{LABEL} --out o.csv --triples a,b,c": "leave out --rules",
    "label comments.csv --votes lf_* --out o.csv": "no column 'lf_*'",
    "label crowd.csv --triples item,worker --out o.csv": "three columns",
    "label crowd.csv --triples item,wroker,answer --out o.csv": "Did you mean 'worker'?",
    "label crowd.csv --triples item,worker,answer --classes ham,spma --out o.csv": "'spam' is not a class",
}


@pytest.mark.parametrize(("line", "message"), MISTAKES.items())
def test_a_mistake_gets_one_message_and_changes_no_file(weaklabel, line, message):
    Path("o.csv").write_text("older")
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


def test_no_output_is_replaced_unless_all_are(weaklabel):
    write_rows("long.csv", [*read_rows("comments.csv")[:30], {"id": "1", "text": "long " * 9000, "gold": ""}])
    Path("model").write_text("older")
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
        output.Progress, "advance", lambda *_: any(Path().glob(".o.*.csv")) and os.kill(os.getpid(), number)
    )
    Path("o.csv").write_text("older")
    Path("model").write_text("older")
    before = snapshot()
    assert weaklabel.run(f"{LABEL} --out o.csv --model model --features", "").status == 128 + number
    assert snapshot() == before


def test_running_out_of_space_leaves_earlier_outputs(weaklabel):
    weaklabel(f"{LABEL} --out o.csv --features", "")  # compiles, which writes files too
    lines = [f"{LABEL} --features= --out o.{suffix}".split() for suffix in ("csv", "jsonl", "xlsx")]
    code = f"for line in {lines}:\n try: main(line)\n except SystemExit as ending: print(ending.code)"
    before = snapshot()
    result = with_file_limit(20_000, "from weaklabel.cli import main", code)
    assert result.stdout.split() == ["1"] * 3, result.stderr
    assert "Traceback" not in result.stderr
    assert result.stderr.count("Error: ") == 3
    assert snapshot() == before


def test_a_full_disk_is_called_that(weaklabel, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    assert "The disk is full" in weaklabel.error(f"{LABEL} --out o.parquet --features", "")
