"""Scores against gold. A span is right if its row, start, end and label all are. Rows without gold are left out."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from weaklabel.tasks.tagging.chain import within
from weaklabel.tasks.tagging.inputs import SPAN_COLUMNS, Gold, SeenBy, Texts, checked, gold_frame, span_frame
from weaklabel.tasks.tagging.tokens import tokenize_all
from weaklabel.votes.classes import ClassName, class_array, match_key


def score_spans(spans: pd.DataFrame, gold: Gold) -> dict[str, float]:
    """Score predicted spans against gold. A span is right if its row, start, end and label all are.

    Parameters
    ----------
    spans : DataFrame
        The columns ``row``, ``start``, ``end`` and ``label``, as a tagger's ``predict`` gives them.
    gold : list
        For each row, its spans as ``(start, end, label)``, or None to leave the row out.

    Returns
    -------
    dict
        The counts ``found``, ``gold`` and ``right``, and ``precision``, ``recall`` and ``f1``.

    Examples
    --------
    >>> import pandas as pd
    >>> import weaklabel as wl
    >>> spans = pd.DataFrame({"row": [0], "start": [0], "end": [4], "label": ["place"]})
    >>> scores = wl.score_spans(spans, [[(0, 4, "place"), (8, 14, "place")]])
    >>> scores["precision"], scores["recall"]
    (1.0, 0.5)
    """
    found, golden = _judged(spans, gold, [])
    counts = pd.DataFrame([{"found": len(found), "gold": len(golden), "right": found["right"].sum()}])
    return with_rates(counts).to_dict("records")[0]


def score_labels(spans: pd.DataFrame, gold: Gold) -> pd.DataFrame:
    """``score_spans`` for each label."""
    found, golden = _judged(spans, gold, [])
    names = pd.concat([found, golden]).drop_duplicates("key").set_index("key")["label"]
    counts = {"found": found.groupby("key").size(), "gold": golden.groupby("key").size()}
    table = pd.DataFrame({**counts, "right": found.groupby("key")["right"].sum()}).fillna(0).astype(int)
    return with_rates(table.set_axis(pd.Index(names[table.index], name="label")))


def score_sources(votes: pd.DataFrame, gold: Gold, seen_by: SeenBy | None = None) -> pd.DataFrame:
    """``score_spans`` for each source. One that ``seen_by`` names answers only for the rows that it read or marked."""
    found, golden = _judged(votes, gold, ["source"])
    table = found.groupby("source", observed=False)["right"].agg(found="size", right="sum").rename(index=str)
    readers = pd.Series([] if seen_by is None else list(seen_by), dtype=object).explode().dropna().astype(str)
    marked = found["source"].astype(str).set_axis(found["row"])
    read = pd.concat([readers, marked[marked.isin(readers)]]).rename("source").rename_axis("row").reset_index()
    due = read.drop_duplicates().merge(golden, on="row")["source"].value_counts()
    table = table.reindex(table.index.union(readers.unique(), sort=False), fill_value=0).rename_axis("source")
    table.insert(1, "gold", np.where(table.index.isin(readers), due.reindex(table.index, fill_value=0), len(golden)))
    return with_rates(table.astype(int))


def majority_vote(
    texts: Texts, votes: pd.DataFrame, seen_by: SeenBy | None = None, classes: Iterable[ClassName] | None = None
) -> pd.DataFrame:
    """The usual baseline: each token's commonest type, with runs of one type as spans.

    A silent reader votes for no type. A tie goes to a type, and then to the first of ``classes``.
    """
    marked = checked(texts, votes, seen_by, None, classes)
    tokens, k = tokenize_all(marked.texts, marked.votes), len(marked.classes)
    vote, token = within(*tokens.covering(marked.votes))
    voted, place = np.unique(token, return_inverse=True)
    (row, _, _, label, source), sources = marked.votes[vote].T, len(marked.sources)
    counts = np.zeros((len(voted), k + 1), np.int64)
    np.add.at(counts, (place, label), 1)
    counts[place, k] = marked.read.sum(axis=1)[row]
    is_read = np.isin(row * sources + source, np.ravel_multi_index(marked.read.nonzero(), marked.read.shape))
    counts[:, k] -= np.bincount(np.unique((place * sources + source)[is_read]) // sources, minlength=len(voted))
    types = np.full(len(tokens), k)
    types[voted] = counts.argmax(axis=1)
    edges = np.union1d(np.flatnonzero(np.diff(types)) + 1, tokens.edges)
    first, stop = (side[types[edges[:-1]] < k] for side in (edges[:-1], edges[1:]))
    return span_frame(np.column_stack([tokens.offsets(first, stop), types[first]]), class_array(marked.classes))


def with_rates(counts: pd.DataFrame) -> pd.DataFrame:
    """Adds precision, recall and F1 to the counts. They are NaN where there is nothing to divide by."""
    found, gold, right = (counts[name].astype(float) for name in ("found", "gold", "right"))
    return counts.assign(precision=right / found, recall=right / gold, f1=2 * right / (found + gold))


def _judged(spans: pd.DataFrame, gold: Gold, by: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The distinct spans on rows with gold, with a column ``right``; and the gold."""
    (golden, known), keys = gold_frame(gold), [*SPAN_COLUMNS[:3], "key"]

    def keyed(frame: pd.DataFrame, by: list[str]) -> pd.DataFrame:
        frame = frame[[*SPAN_COLUMNS, *by]].astype(dict.fromkeys(keys[:3], np.int64) | {"label": object})
        return frame.assign(key=frame["label"].map(match_key)).drop_duplicates([*keys, *by])

    found, golden = keyed(spans[spans["row"].isin(np.flatnonzero(known))], by), keyed(golden, [])
    is_right = pd.MultiIndex.from_frame(found[keys]).isin(list(golden[keys].itertuples(index=False, name=None)))
    return found.assign(right=is_right), golden
