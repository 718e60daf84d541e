"""Sections on the output itself: what it gives, how sure it is, and its closest calls."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from weaklabel.analysis.data import AnalysisData
from weaklabel.analysis.display.formatting import (
    count_column,
    counted,
    names_column,
    percent_column,
    plural,
    shortened,
)
from weaklabel.analysis.display.sections import Column, Example, Excerpt, Histogram, Section, Table, VoteList
from weaklabel.analysis.scores import label_table
from weaklabel.analysis.sources import rows_read
from weaklabel.votes.annotations import KEY, among, on_rows
from weaklabel.votes.container import vote_sources
from weaklabel.votes.tallies import names_class, vote_labels

_CLOSEST_CALLS = 200
_MOST_VOTES, _FEWEST_CALLS = 10_000, 20  # every vote of a call is listed, so calls with many votes are fewer
_MOST_ALIKE = 3  # close calls on one phrase, which would otherwise fill the list
_DRAWN_ROWS, _PHRASE_LENGTH, _BINS = 8, 40, 20


def labels(data: AnalysisData) -> Iterator[Section]:
    noun = data.task.noun
    given = np.bincount(data.labels["label"], minlength=len(data.task.classes))
    columns = [
        names_column(data.class_noun.title(), data.task.classes),
        count_column(f"{plural(noun).title()} given" if data.task.has_spans else "Rows", given),
    ]
    if not data.task.has_spans:
        columns.append(percent_column("Share", given / len(data)))
    note = "Rows with gold keep it." if data.pinned.any() else ""
    if not data.task.exclusive:
        table = label_table(data)
        headings = {"sources": "Sources", "voted": "Voted for", "disputed": "Disputed", "added": "Added"}
        columns += [count_column(heading, table[name]) for name, heading in headings.items()]
        note = f"Disputed: voted for, and opposed by another source. Added: given without a vote for it. {note}"
    examples = [] if data.task.exclusive else _random_rows(data)
    table_shown = Table(columns, data.class_noun)
    yield Section("Labels given", table=table_shown, examples=examples, note=note, is_half=data.task.exclusive)


def _random_rows(data: AnalysisData) -> list[Example]:
    rows = np.sort(np.random.default_rng(0).permutation(data.labels["row"].unique())[:_DRAWN_ROWS])
    return data.quoter.examples(rows.tolist(), data.focus_on(data.labels[data.labels["row"].isin(rows)]), 160)


def confidence(data: AnalysisData) -> Iterator[Section]:
    own = on_rows(data.labels, ~data.pinned)
    if own.empty:
        return
    probability = own["probability"].to_numpy(float)
    is_voted = data.has_votes[own["row"]] if data.task.exclusive else among(own, data.claims.voted_for)
    edges = np.linspace(np.floor(10 * min(probability.min(), 0.5)) / 10, 1, _BINS + 1)
    groups = {"With votes": is_voted, "Without votes": ~is_voted}
    counts = {
        name: np.histogram(probability[mask].clip(max=1), edges)[0] for name, mask in groups.items() if mask.any()
    }
    what = "Rows" if data.task.exclusive else f"{plural(data.task.noun).title()} given"
    note = "Rows that keep their gold are left out." if data.pinned.any() else ""
    plot = Histogram(edges, counts, f"Probability of the {data.task.noun}", what)
    yield Section("Confidence", figure=plot, note=note, is_half=True)


def closest_calls(data: AnalysisData) -> Iterator[Section]:
    calls = _closest_classes(data) if data.task.exclusive else _closest_annotations(data)
    if calls.empty:
        return
    rows = calls["row"].to_numpy()
    votes = _class_votes(data, calls) if data.task.exclusive else _annotation_votes(data, calls)
    sizes = np.cumsum([len(each.votes) for each in votes])
    count = max(_FEWEST_CALLS, int(np.searchsorted(sizes, _MOST_VOTES, "right")))
    calls, rows, votes = calls[:count], rows[:count].tolist(), votes[:count]

    excerpts = _excerpts(data, calls)
    columns = [
        Column("Row", [data.quoter.name(row) for row in rows]),
        Column("Content", excerpts),
        names_column("Label" if data.task.exclusive else "Closest call", _in_words(data, calls)),
        percent_column("Probability", calls["probability"]),
        Column("Votes", votes),
    ]
    if not any(excerpt.pieces or excerpt.tags for excerpt in excerpts):
        del columns[1]
    note = f"The {counted(len(rows), 'closest call')} without gold. Votes against are orange. "
    if data.task.has_spans:
        note += "A dashed span was marked, and is not kept. "
    note += "Rows are numbered from 0, as the explain command takes them."
    yield Section("Uncertain rows", table=Table(columns, "row"), note=note)


def _closest_classes(data: AnalysisData) -> pd.DataFrame:
    return data.labels.iloc[data.without_gold(np.argsort(-data.doubt, kind="stable"), _CLOSEST_CALLS)]


def _closest_annotations(data: AnalysisData) -> pd.DataFrame:
    """For each row, the annotation without gold whose probability is nearest to a half."""
    calls = data.candidates[~data.gold.judges(data.candidates)]
    calls = calls.iloc[np.argsort((calls["probability"] - 0.5).abs(), kind="stable")]
    calls = calls.drop_duplicates("row").head(50 * _CLOSEST_CALLS)
    if data.task.has_spans:
        calls = calls[calls.assign(phrase=data.phrases(calls)).groupby(["phrase", "label"]).cumcount() < _MOST_ALIKE]
    return calls.head(_CLOSEST_CALLS)


def _class_votes(data: AnalysisData, calls: pd.DataFrame) -> list[VoteList]:
    """From the packed votes, which also know how sure a soft vote is."""
    lists = []
    for row, label in zip(calls["row"], calls["label"], strict=True):
        votes = data.packed_votes[row : row + 1]
        cast = zip(vote_sources(votes), vote_labels(votes), names_class(votes, np.array([label])), strict=True)
        lists.append(VoteList([(f"{votes.sources[source]}: {vote}", is_for) for source, vote, is_for in cast]))
    return lists


def _beside_calls(data: AnalysisData, annotations: pd.DataFrame, calls: pd.DataFrame) -> pd.DataFrame:
    """The annotations on the calls' rows. Each ``is_call`` itself, or at least ``touches`` its place or its label."""
    joined = annotations.merge(calls[KEY], on="row", suffixes=("", "_called"))
    same = {name: joined[name] == joined[f"{name}_called"] for name in KEY[1:]}
    overlaps = (joined["start"] < joined["end_called"]) & (joined["end"] > joined["start_called"])
    touches = overlaps if data.task.has_spans else same["label"]
    return joined.assign(is_call=same["start"] & same["end"] & same["label"], touches=touches)


def _annotation_votes(data: AnalysisData, calls: pd.DataFrame) -> list[VoteList]:
    """A reader that marks nothing at a call is against it."""
    votes = _beside_calls(data, data.votes, calls).query("touches")
    is_for = (votes["is_call"] & votes["present"]).tolist()
    instead = _in_words(data, votes) if data.task.has_spans else ["against"] * len(votes)
    cast: dict[int, list[tuple[int, str, bool]]] = {row: [] for row in calls["row"]}
    for row, source, words, side in zip(votes["row"], votes["source"], instead, is_for, strict=True):
        cast[row].append((source, "for" if side else words, side))
    if data.task.has_spans:
        read_calls, readers = rows_read(data)[calls["row"].to_numpy()].nonzero()
        for row, reader in zip(calls["row"].to_numpy()[read_calls], readers, strict=True):
            if all(source != reader for source, _, _ in cast[row]):
                cast[row].append((reader, "nothing", False))
    names = data.source_index.tolist()
    return [VoteList([(f"{names[source]}: {words}", side) for source, words, side in own]) for own in cast.values()]


def _in_words(data: AnalysisData, annotations: pd.DataFrame) -> list[str]:
    labels = [str(data.task.classes[code]) for code in annotations["label"]]
    if not data.task.has_spans:
        return labels
    phrases = (shortened(phrase, _PHRASE_LENGTH) for phrase in data.phrases(annotations))
    return [f"{phrase}: {label}" for phrase, label in zip(phrases, labels, strict=True)]


def _excerpts(data: AnalysisData, calls: pd.DataFrame) -> list[Excerpt]:
    """Each row with the output's annotations, quoted around its call."""
    if data.task.exclusive:
        return [data.quoter.excerpt(row) for row in calls["row"]]
    given = (
        _beside_calls(data, data.labels, calls).assign(kept=True).sort_values("touches", ascending=False, kind="stable")
    )
    if data.task.has_spans:  # a call that is not kept shows too, unless a kept span has its place
        given = pd.concat([calls[~calls["row"].isin(given["row"][given["touches"]])], given])
    focus = data.focus_on(given)
    return [data.quoter.excerpt(row, focus) for row in calls["row"]]
