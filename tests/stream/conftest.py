import json
import time

import numpy as np
import pytest
from forked import Forked

from weaklabel.cli import main

WORDS = {"spam": ["free", "win", "click"], "ham": ["song", "love", "voice"]}
RULES = 'classes = ["ham", "spam"]\n' + "".join(
    f'[[rule]]\nname = "{word}"\nlabel = "{label}"\nkeywords = ["{word}"]\n' for label in WORDS for word in WORDS[label]
)


class Job:
    """A folder with rules and an input, and the command that labels it."""

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder, self.rules, self.state = folder, folder / "rules.toml", folder / "state"
        self.input, self.out, self.rejects = folder / "in.jsonl", folder / "out.jsonl", self.state / "rejects.jsonl"
        self.rules.write_text(RULES)
        self.started = []

    @staticmethod
    def lines(count, seed=0, bad_every=0, silent=()):
        """Generated comments in which each keyword leans to its class."""
        rng = np.random.default_rng(seed)
        words, truth = np.array([*WORDS["ham"], *WORDS["spam"]]), rng.choice(2, count)
        used = rng.random((count, 6)) < np.where(truth[:, None] == np.arange(6) // 3, 0.55, 0.05)
        used &= ~np.isin(words, silent)
        rows = ({"id": i, "text": " ".join(["a", *words[used[i]]]), "truth": int(truth[i])} for i in range(count))
        return [
            b"{oops\n" if bad_every and row["id"] % bad_every == 5 else json.dumps(row).encode() + b"\n" for row in rows
        ]

    def add(self, lines):
        with self.input.open("ab") as file:
            file.writelines(lines)
        return self

    def arguments(self, *more, input=None):
        usual = {"--rules": self.rules, "--state": self.state, "--out": self.out, "--batch-size": 200}
        options = [part for flag, value in usual.items() if flag not in more for part in (flag, value)]
        return ["stream", *map(str, [input or self.input, *options, *more])]

    def run(self, *more, input=None):
        with pytest.raises(SystemExit) as ended:
            main(self.arguments(*more, input=input))
        return ended.value.code

    def start(self, *more, input=None, **limits):
        self.started.append(Forked(self.arguments(*more, input=input), **limits))
        return self.started[-1]

    def wait_until(self, condition):
        deadline = time.monotonic() + 120
        while True:
            has_ended = self.started[-1].poll() is not None
            if condition():
                return
            assert not has_ended, self.started[-1].stderr.read().decode()
            assert time.monotonic() < deadline
            time.sleep(0.005)

    def written(self):
        return self.out.read_bytes() if self.out.exists() else b""

    def rows(self, path=None):
        return [json.loads(line) for line in (path or self.out).read_bytes().splitlines()]

    def outputs(self):
        return self.written(), self.rejects.read_bytes()


@pytest.fixture
def job(tmp_path):
    job = Job(tmp_path / "job")
    yield job
    for process in job.started:
        process.close()


@pytest.fixture
def uninterrupted(tmp_path):
    """The output and rejects of one plain run over some lines."""

    def run(lines, *more):
        other = Job(tmp_path / "uninterrupted").add(lines)
        assert other.run(*more) == 0
        return other.outputs()

    return run
