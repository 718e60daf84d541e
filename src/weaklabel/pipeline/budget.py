"""Spend a cap on calls: on the rows without votes first, and otherwise at random.

The choice never sees gold, so gold rows stay a fair sample of the labels, as scores and class shares need.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from math import ceil

import numpy as np

from weaklabel.pipeline.source_set import SourceSet, apply_sources
from weaklabel.sources.base import SourceError
from weaklabel.sources.llm.calls import Account, spending
from weaklabel.sources.llm.prompts import PromptSource
from weaklabel.sources.rows import Rows, as_rows, cells_of
from weaklabel.tables.partitions import Partitions, Table, as_table

_LEAST_BLOCK = 10_000  # rows read at a time; each block costs one pass over the table


def capped_prompts(sources: SourceSet | None, rows: int) -> list[str]:
    """The names of the prompts, if the current run has calls left but perhaps too few for all the rows."""
    names = [source.name for source in sources or () if isinstance(source, PromptSource)]
    with spending() as account:
        return names if account.left and account.left < rows * len(names) else []


def spend_cap(
    prompts: SourceSet, partitions: Partitions, has_votes: np.ndarray, on_error: str, random_state: int | None
) -> None:
    """Buy the replies that the cap allows. They go to the cache, where applying the prompts then finds them.

    ``has_votes`` says of each row whether another source votes on it. The prompts share the calls evenly.
    """
    order = np.lexsort([np.random.default_rng(random_state).random(len(has_votes)), has_votes])
    partitions.progress.start("Asking")
    # A row that fails does so again, with no new call, when the prompts are applied. There it has its right number.
    with spending() as account, suppress(SourceError):
        while account.left and len(order):
            size = max(_LEAST_BLOCK, 2 * account.left)
            _ask_evenly(prompts, rows_at(partitions, order[:size], prompts.columns), account, on_error)
            order = order[size:]


def _ask_evenly(prompts: SourceSet, rows: Rows, account: Account, on_error: str) -> None:
    """Ask about the rows in their order. The share that one prompt does not need goes to the others."""
    hungry = list(prompts.names)
    while hungry and account.left:
        share = ceil(account.left / len(hungry))
        for name in list(hungry):
            with account.limited_to(share):
                apply_sources(prompts.only([name]), rows, on_error=on_error)
                if account.left:
                    hungry.remove(name)


def rows_at(partitions: Partitions, positions: np.ndarray, columns: Sequence[str]) -> Rows:
    """The cells of these rows as text, in the order of ``positions``."""
    task = partial(_cells_in, np.sort(positions), columns)
    parts = list(partitions.workers.gather(task, partitions.tables, partitions.starts))
    in_table_order = as_rows({name: [cell for part in parts for cell in part[name]] for name in columns})
    return in_table_order.take(np.argsort(np.argsort(positions)).tolist())


def _cells_in(positions: np.ndarray, columns: Sequence[str], table: Table, start: int) -> dict[str, list[str]]:
    own = positions[(positions >= start) & (positions < start + len(table))] - start
    rows = as_rows(as_table(table))
    return {name: np.array(cells_of(rows, name), object)[own].tolist() for name in columns}
