"""Spend a limited number of calls on the rows where an answer is worth most.

Rows that no source votes on go first. Otherwise the first round is random: the rows that look uncertain before any
answer are no fair sample, and asking only there did worse than chance on some data. Each later round refits the labels,
and takes the rows whose two likeliest classes are closest, so what the classifier has learned is not asked again.

The choice never sees gold. Gold rows then stay a fair sample of the labels, as scores and class shares need.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from weaklabel.errors import WeaklabelWarning
from weaklabel.pipeline.voting import Ballot, Sample, SourceOptions, Voted, draw_sample, gather_votes
from weaklabel.sources.llm.calls import Account, spending
from weaklabel.sources.llm.prompts import PromptSource, cells_of
from weaklabel.sources.rows import Rows, as_rows
from weaklabel.sources.source_set import SourceSet
from weaklabel.tables.partitions import Partitions, Table, as_table
from weaklabel.votes.combining import side_by_side
from weaklabel.votes.container import Votes
from weaklabel.votes.matching import with_sources

_ROUNDS = 3
_CANDIDATES, _CANDIDATES_PER_CALL = 10_000, 5  # whichever gives more


def ask_in_rounds(
    votes: Votes,
    calls_left: Callable[[], int],
    labels: Callable[[Votes], np.ndarray],
    ask: Callable[[np.ndarray, int], Votes],
    rng: np.random.Generator,
) -> Votes:
    """``ask(order, calls)`` spends that many calls on rows in that order, and gives the votes as they then are."""
    for rounds_left in range(_ROUNDS, 0, -1):
        if not calls_left():
            break
        lead = np.zeros(len(votes))
        if rounds_left < _ROUNDS and votes.has_votes.any():
            second, first = np.sort(labels(votes), axis=1)[:, -2:].T
            lead = first - second
        order = np.lexsort([rng.random(len(votes)), lead, votes.has_votes])
        votes = ask(order, -(-calls_left() // rounds_left))
    return votes


def gather_within_cap(
    sources: SourceSet | None,
    given: Votes | None,
    partitions: Partitions,
    gold: str | None,
    options: SourceOptions,
    y: Any,
    labels: Callable[[Sample], np.ndarray],
    random_state: int | None,
) -> Voted:
    """``gather_votes``, choosing the rows if ``options.max_calls`` may not cover all. ``labels`` fits a sample."""
    prompts = [item for item in sources if isinstance(item, PromptSource)] if isinstance(sources, SourceSet) else []
    with spending(options.max_calls, options.cache) as account:
        if sources is None or not account.left or account.left >= partitions.rows * len(prompts):
            return gather_votes(sources, given, partitions, gold, options, y)
        paid, size = SourceSet(prompts, sources.classes), max(_CANDIDATES, _CANDIDATES_PER_CALL * account.left)
        with account.instalment(0):  # answers from earlier runs are free
            voted = gather_votes(sources, given, partitions, gold, options, y)
        sample = draw_sample(_without_gold(voted), size, random_state)
        rows = _cells(voted.partitions, sample.table.index.to_numpy(), paid.columns)

        def quiet_labels(votes: Votes) -> np.ndarray:
            partitions.progress.start("Choosing the rows to ask about")
            with warnings.catch_warnings(action="ignore", category=WeaklabelWarning):
                return labels(replace(sample, votes=votes))

        def ask(order: np.ndarray, calls: int) -> Votes:
            partitions.progress.start("Asking")
            answers = _answers(prompts, paid, rows, order, calls, account, options.on_error == "abstain")
            return _replaced(sample.votes, answers)

        ask_in_rounds(sample.votes, lambda: account.left or 0, quiet_labels, ask, np.random.default_rng(random_state))
        return _with_answers(voted, gather_votes(paid, None, voted.partitions, None, options))


def _without_gold(voted: Voted) -> Voted:
    ballots = voted.partitions.workers.keep(partial(replace, gold=None), voted.ballots)
    return replace(voted, ballots=ballots, gold_sizes=[0] * len(ballots))


def _answers(
    prompts: Sequence[PromptSource],
    paid: SourceSet,
    rows: Rows,
    order: np.ndarray,
    calls: int,
    account: Account,
    keep_going: bool,
) -> Votes:
    """The prompts share the calls evenly. A row that fails is reported with the final votes, where it has a number."""
    end = account.calls + calls
    for done, prompt in enumerate(prompts):
        with account.instalment(-((account.calls - end) // (len(prompts) - done))):
            prompt.ask(rows.take(order.tolist()), paid.classes, keep_going)
    with account.instalment(0):
        return paid.votes_and_failures(rows, on_error="abstain")[0]


def _cells(partitions: Partitions, positions: np.ndarray, columns: Sequence[str]) -> Rows:
    """From the partitions themselves: a sample's pandas values may be spelt differently, and so be bought again."""
    ranks, ordered = np.argsort(np.argsort(positions)), np.sort(positions)
    parts = list(partitions.workers.gather(partial(_cells_in, ordered, columns), partitions.tables, partitions.starts))
    return as_rows({name: [cell for part in parts for cell in part[name]] for name in columns}).take(ranks.tolist())


def _cells_in(positions: np.ndarray, columns: Sequence[str], table: Table, start: int) -> dict[str, list[str]]:
    rows, own = as_rows(as_table(table)), positions[(positions >= start) & (positions < start + len(table))] - start
    return {name: np.array(cells_of(rows, name), object)[own].tolist() for name in columns}


def _replaced(votes: Votes, answers: Votes) -> Votes:
    others = tuple(name for name in votes.sources if name not in answers.sources)
    joined = side_by_side(with_sources(votes, others), answers) if others else answers
    return replace(with_sources(joined, votes.sources), row_ids=votes.row_ids, lists_silent=votes.lists_silent)


def _with_answers(voted: Voted, answered: Voted) -> Voted:
    def joined(ballot: Ballot, answers: Ballot) -> Ballot:
        return replace(ballot, votes=_replaced(ballot.votes, answers.votes))

    voted = replace(voted, ballots=voted.partitions.workers.keep(joined, voted.ballots, answered.ballots))
    return replace(voted, covered=sum(voted.map(lambda votes, _: int(votes.has_votes.sum()))))
