"""Sections on how the sources bear on each other: overlap, dependence and conflict, and how few would do."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from weaklabel.analysis.binomial import ratio
from weaklabel.analysis.data import AnalysisData
from weaklabel.analysis.display.formatting import (
    count_column,
    counted,
    fraction_column,
    names_column,
    percent_column,
    shortened,
    with_list,
)
from weaklabel.analysis.display.sections import Heatmap, Paragraph, Section, Table
from weaklabel.analysis.influence import co_votes, dependency_table
from weaklabel.analysis.panels import redundancy_table, smaller_panel_table
from weaklabel.analysis.sources import source_table

_PLOTTED_SOURCES = 24
_PANEL_COVERAGE = 0.5
_MOST_PAIRS, _CONFLICT_EXAMPLES = 500, 4


def overlap(data: AnalysisData) -> Iterator[Section]:
    """Of the sources that depend on each other most, and then of the busiest."""
    votes = source_table(data)["votes"]
    if not data.task.exclusive or np.count_nonzero(votes) < 2:
        return
    dependent = dependency_table(data)[["first", "second"]].to_numpy().ravel()
    busiest = votes[votes > 0].sort_values(ascending=False, kind="stable").index
    chosen = np.sort(votes.index.get_indexer(list(dict.fromkeys([*dependent, *busiest]))[:_PLOTTED_SOURCES]))
    both, _ = co_votes(data.packed_votes, chosen)
    shares = ratio(both, both.diagonal()[:, None])
    np.fill_diagonal(shares, np.nan)
    if np.nanmin(shares, initial=1) > 0.99:  # a panel in which all vote on every row
        return
    names = votes.index[chosen].tolist()
    texts = [[f"{100 * share:.0f}" if share >= 0.005 else "" for share in line] for line in shares]
    note = "Of the rows on which the source at the left votes, the percentage on which the one above votes too."
    if len(chosen) < len(votes):
        note += f" These are {len(chosen)} of {len(votes):,} sources: the dependent ones, then the busiest."
    grid = Heatmap("Source", "Other source", names, names, shares, texts)
    yield Section("Overlap", figure=grid, note=note, is_half=len(names) <= 12)


def dependencies(data: AnalysisData) -> Iterator[Section]:
    if not data.task.exclusive or len(data.source_index) < 2 or dependency_table(data).empty:
        return
    table, text = dependency_table(data), list[Paragraph]()
    for names, alike in redundancy_table(data).itertuples(index=False):
        least = f". Any two vote alike on at least {np.floor(100 * alike + 1e-9):.0f}% of their rows."
        text.append(with_list("These repeat each other: ", [*map(repr, names)], least))
    columns = [
        names_column("Source", table["first"]),
        names_column("Other source", table["second"]),
        names_column("Kind", table["kind"]),
        count_column("Shared rows", table["shared_rows"]),
        percent_column("Agreement", table["agreement"], "The share of their shared rows on which they vote alike"),
    ]
    note = "These pairs agree more, or less, than the class explains."
    yield Section("Dependent sources", text, Table(columns, "pair"), note=note, is_half=True)


def fewer_sources(data: AnalysisData) -> Iterator[Section]:
    """Sources that mostly vote on different rows, as rules and crowds do, cannot stand in for each other."""
    if not data.task.exclusive or not source_table(data).query("votes > 0")["coverage"].mean() >= _PANEL_COVERAGE:
        return
    table = smaller_panel_table(data)
    if "fewest" not in table.index:
        return
    whole, fewest = table.loc["all"], table.loc["fewest"]
    dropped = [name for name in whole["keep"] if name not in fewest["keep"]]
    verb, names = ("Drop", dropped) if len(dropped) < len(fewest["keep"]) else ("Keep", fewest["keep"])
    outcome = (
        f"Refitted on {len(fewest['keep'])} of the {len(whole['keep'])} sources, the label model changes "
        f"{counted(fewest['changed'], 'label')} ({fewest['changed'] / data.has_votes.sum():.1%})."
    )
    if fewest["gold_rows"]:
        outcome += (
            f" Of {counted(fewest['gold_rows'], 'held-out gold row')} it then gets {fewest['gold_right']:,.0f} right, "
            f"against {whole['gold_right']:,.0f} with all."
        )
    note = "This is the smallest set found that the model expects to cost under a point of accuracy. It can cost more."
    yield Section("Fewer sources", [outcome, with_list(f"{verb} ", [*map(repr, names)])], note=note, is_half=True)


def conflicts(data: AnalysisData) -> Iterator[Section]:
    """With one class a row, the overlap and the dependencies tell more."""
    if data.task.exclusive:
        return
    every = data.claims.conflict_table(data.source_index)
    if every.empty:
        return
    table = every.head(_MOST_PAIRS)
    columns = [
        names_column("Source", table["first"]),
        names_column("Other source", table["second"]),
        count_column("Conflicts", table["conflicts"]),
    ]
    note = f"These are the {len(table)} pairs with the most, of {len(every):,}. " if len(table) < len(every) else ""
    if data.known.any():
        columns.append(fraction_column("Source right", table["first_right"], table["gold_conflicts"]))
        columns.append(fraction_column("Other right", table["second_right"], table["gold_conflicts"]))
        note += "The last two columns count the conflicts that gold can settle."
    parts = list(_conflict_examples(data, table.head(_CONFLICT_EXAMPLES)))
    yield Section("Conflicts", table=Table(columns, "pair"), parts=parts, note=note)


def _conflict_examples(data: AnalysisData, pairs: pd.DataFrame) -> Iterator[Section]:
    """One for each pair, on different rows if there are such."""
    used: list[int] = []
    for names in pairs[["first", "second"]].to_numpy():
        sides = data.claims.clashing(*data.source_index.get_indexer(names))
        at = int(sides[0]["row"].isin(used).argmin())
        claims = [side.iloc[[at]] for side in sides]
        used.append(int(claims[0]["row"].item()))
        text = "; ".join(f"{name!r} {_says(data, claim)}" for name, claim in zip(names, claims, strict=True))
        focus = data.focus_on(claims[0])._replace(tags={})
        yield Section(text=[f"{text}."], examples=data.quoter.examples(used[-1:], focus, 160))


def _says(data: AnalysisData, claim: pd.DataFrame) -> str:
    label = data.task.classes[claim["label"].item()]
    if data.task.has_spans:
        return f"marks {shortened(data.phrases(claim)[0], 60)!r} as {label!r}"
    return f"votes {'for' if claim['present'].item() else 'against'} {label!r}"
