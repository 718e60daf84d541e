from itertools import pairwise

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

import weaklabel as wl
from weaklabel.pipeline.driver import task_of
from weaklabel.pipeline.voting import SourceOptions, Voters, gather_votes
from weaklabel.tables.partitions import Partitions, Workers
from weaklabel.votes.partitioned import draw_sample

SOURCES = wl.SourceSet([wl.Rule("high", "b", column="n", at_least=30)], ["a", "b"])


def sample_of(gold_rows, cuts, size, rows=60):
    table = pd.DataFrame({"n": range(rows), "gold": ["a" if row in gold_rows else None for row in range(rows)]})
    tables = [table[start:stop] for start, stop in pairwise([0, *sorted(cuts), rows])]
    partitions = Partitions(Workers(), tables, list(map(len, tables)), ["n", "gold"])
    return draw_sample(gather_votes(task_of(SOURCES), Voters(SOURCES), partitions, "gold", SourceOptions()), size, 0)


@given(st.sets(st.integers(0, 59)), st.lists(st.integers(0, 60), max_size=4), st.integers(1, 70))
def test_a_sample_is_aligned_keeps_scarce_gold_and_ignores_the_partitioning(gold_rows, cuts, size):
    sample = sample_of(gold_rows, cuts, size)
    rows = sample.table.n.tolist()
    assert rows == sample.table.index.tolist() == sorted(set(rows)) == sample_of(gold_rows, [], size).table.n.tolist()
    assert len(rows) == min(size, 60)
    assert sample.votes.has_votes.tolist() == [row >= 30 for row in rows]
    known = [] if sample.gold is None else np.array(rows)[sample.gold >= 0]
    assert set(known) == gold_rows & set(rows)
    assert len(known) >= min(len(gold_rows), size // 2)


def test_a_sample_spreads_over_the_whole_table():
    rows = sample_of(set(), [100], 2_000, rows=20_000).table.n
    assert np.abs(np.bincount(rows // 2_000) - 200).max() < 50
