"""A small generated job for each task, in which the rules find just the truth."""

import json
from typing import NamedTuple

import numpy as np
import pandas as pd
import task_tables

from weaklabel.pipeline.driver import task_of
from weaklabel.pipeline.rules_file import rules_from_text
from weaklabel.tasks import TASKS

ROWS = 90
RULES = {"classification": task_tables.RULES["multilabel"].replace('task = "multilabel"\n', ""), **task_tables.RULES}
assert list(RULES) == list(TASKS), "a new task needs a job here, so that the contract covers it"


class Job(NamedTuple):
    toml: str
    rules: object
    task: object
    table: pd.DataFrame  # id and text
    truth: list  # for each row, as gold is passed

    def answers(self, labelled):
        """A labelled table's answers, in the form of the truth."""
        cells = labelled[self.task.output].tolist()
        return cells if self.task.exclusive else task_tables.plain(cells)

    def gold_cells(self, every):
        """A column of gold for some rows, as a file would hold it."""
        cells = [answer if isinstance(answer, str) else json.dumps(answer) for answer in self.truth]
        return [cell if row % every == 0 else "" for row, cell in enumerate(cells)]


def make_job(name, rows=ROWS):
    table = _one_topic_a_row(rows) if name == "classification" else task_tables.make_table(name, rows)
    rules = rules_from_text(RULES[name], "rules.toml")
    return Job(RULES[name], rules, task_of(rules), table[["id", "text"]], table["truth"].tolist())


def _one_topic_a_row(rows):
    rng = np.random.default_rng(0)
    truth = rng.choice(list(task_tables.TOPICS), rows).tolist()
    texts = [f"Hello, about case {row}: my {rng.choice(task_tables.TOPICS[topic])}" for row, topic in enumerate(truth)]
    return pd.DataFrame({"id": [f"r{row}" for row in range(rows)], "text": texts, "truth": truth})
