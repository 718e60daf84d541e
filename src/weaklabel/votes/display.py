"""How votes show themselves in a notebook."""

from html import escape

import numpy as np
import pandas as pd

from weaklabel.errors import listing, printable
from weaklabel.votes.container import Votes, vote_count, vote_rows, vote_sources
from weaklabel.votes.tallies import source_totals, vote_labels

_SHOWN_ROWS, _SHOWN_SOURCES = 10, 12


def votes_html(votes: Votes) -> str:
    """A line on the whole, and then the first rows, under the sources that have the most votes on those."""
    head = votes[:_SHOWN_ROWS]
    shown = np.sort(np.argsort(-source_totals(head), kind="stable")[:_SHOWN_SOURCES])
    cells = np.full(head.shape, "", object)
    cells[vote_rows(head), vote_sources(head)] = [printable(label) for label in vote_labels(head)]
    table = pd.DataFrame(cells[:, shown], head.row_ids, [printable(votes.sources[source]) for source in shown])
    summary = (
        f"{vote_count(votes):,} votes from {len(votes.sources):,} sources, on {votes.has_votes.sum():,} of "
        f"{len(votes):,} rows. The classes are {listing(votes.classes)}."
    )
    return f"<div><p><b>Votes</b>: {escape(printable(summary))}</p>{table.to_html(border=0)}</div>"
