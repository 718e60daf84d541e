"""Sections on each source by itself."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from weaklabel.analysis import internals
from weaklabel.analysis.agreement import krippendorff_alpha
from weaklabel.analysis.data import AnalysisData
from weaklabel.analysis.display.formatting import (
    count_column,
    decimal_column,
    fraction_column,
    names_column,
    percent,
    percent_column,
    plural,
    with_list,
)
from weaklabel.analysis.display.sections import Column, Interval, Paragraph, Section, Table
from weaklabel.analysis.influence import influence_table
from weaklabel.analysis.panels import ranking_table
from weaklabel.analysis.sources import precision_recall, ranked, source_table

_FEWEST_VOTES = 5


def sources(data: AnalysisData, *, in_full: bool) -> Iterator[Section]:
    """The best first. A terminal shows both ends of a long table."""
    if not len(data.source_index):
        return
    table, measure = ranked(data), data.measure
    if not in_full and len(table) > Table.brief_lines + 1:
        # A source with hardly any evidence would take the place of the best or the worst, so it goes in the middle.
        is_judged = (table[measure].notna() & (table["votes"] >= _FEWEST_VOTES)).to_numpy()
        order = np.flatnonzero(is_judged)
        table = table.iloc[np.insert(order, len(order) // 2, np.flatnonzero(~is_judged))]
    estimates = table[[measure, f"{measure}_low", f"{measure}_high"]].to_numpy()
    against = table.get("against", 0 * table["votes"])
    missing = np.select([table["votes"] > 0, against > 0], ["no estimate", "only against"], "no votes").tolist()
    columns = [
        names_column("Source", table.index),
        count_column(plural(data.task.noun).title() if data.task.has_spans else "Votes", table["votes"]),
        percent_column("Coverage", table["coverage"], "The share of the rows on which it votes"),
        Column(f"Estimated {measure}", list(map(percent, table[measure], missing)), table[measure].tolist()),
    ]
    if against.any():
        columns.insert(2, count_column("Against", against, "Its votes against a label"))
    if not np.isnan(estimates[:, 1]).all():
        columns.append(Column("95% interval", [Interval(*line) for line in estimates], estimates[:, 1].tolist()))
    if data.known.any():
        columns.append(fraction_column("Right on gold", table["gold_right"], table["gold_votes"]))
    if "bias" in table:
        columns += _rating_columns(table, in_full)
    if in_full:
        columns += _detail_columns(data, table)
    note = _sources_note(data) if in_full else ""
    yield Section(
        "Sources", table=Table(columns, "source", keeps_end=True), afterword=list(_remarks(data, in_full)), note=note
    )


def _rating_columns(table: pd.DataFrame, in_full: bool) -> list[Column]:
    meaning = "How much higher it rates a row than the other sources do"
    columns = [decimal_column("Leniency", table["bias"], "+.2f", meaning)]
    if table["gold_mae"].notna().any():
        columns.append(decimal_column("Error on gold", table["gold_mae"], meaning="Its mean absolute error"))
        if in_full:
            columns.append(decimal_column("Leniency on gold", table["gold_bias"], "+.2f"))
    return columns


def _detail_columns(data: AnalysisData, table: pd.DataFrame) -> list[Column]:
    columns = []
    if data.task.exclusive:
        influence = influence_table(data).loc[table.index]
        columns += [
            percent_column("Overlap", table["overlap"], "The share of the rows on which it and another source vote"),
            percent_column("Conflict", table["conflict"], "The share of the rows on which another votes against it"),
            count_column("Changed", influence["changed"], "Labels that would be lost or changed without it"),
            count_column("Only vote", influence["only_vote"], "Rows on which no other source votes"),
        ]
    else:
        if data.known.any():
            columns.append(fraction_column("Recall on gold", table["gold_right"], table["gold_due"]))
        columns.append(count_column("Alone", table["alone"], "Those that no other source gives"))
        if table["gold_against"].any():
            columns.append(fraction_column("Against, right", table["gold_against_right"], table["gold_against"]))
        columns.append(percent_column("Conflict", table["conflict"], "The share of its votes that another opposes"))
    ranks = ranking_table(data).reindex(table.index)[["best_rank", "worst_rank"]].to_numpy(float)
    if (ranks[:, 0] > 1).any():
        cells = ["-".join(f"{rank:.0f}" for rank in np.unique(pair)).replace("nan", "-") for pair in ranks]
        order = (ranks[:, 0] + ranks[:, 1] / (len(table) + 1)).tolist()
        columns.append(Column("Could rank", cells, order, "The places that the evidence allows"))
    return columns


def _remarks(data: AnalysisData, in_full: bool) -> Iterator[Paragraph]:
    table = source_table(data)
    if (table[data.measure].isna() & (table["votes"] > 0)).any():
        yield "No estimate: too few of that source's votes meet other sources or gold to tell how often it is right."
    if "bias" in table and table["bias"].count() > 1:
        harshest, most_lenient = table["bias"].idxmin(), table["bias"].idxmax()
        yield (
            f"Beside the others on the same rows, {harshest!r} rates lowest ({table['bias'].min():+.2f}), "
            f"and {most_lenient!r} highest ({table['bias'].max():+.2f})."
        )
    if data.task.exclusive and (in_full or "bias" in table):
        is_ordered = internals.is_ordered(data.models)
        alpha = krippendorff_alpha(data.packed_votes, is_ordered)
        if not np.isnan(alpha):
            form = "ordinal alpha" if is_ordered else "alpha"
            yield f"Agreement: Krippendorff's {form} is {alpha:.2f} (1 is perfect, 0 is chance)."
    if in_full:
        yield from _best_source(data)


def _best_source(data: AnalysisData) -> Iterator[Paragraph]:
    ranking = ranking_table(data)
    unbeaten = ranking[ranking["best_rank"] == 1]
    if len(ranking) < 2 or unbeaten.empty:
        return
    if len(unbeaten) == len(ranking):
        yield "No two sources can be told apart with confidence. That takes gold on more rows."
    elif len(unbeaten) > 1:
        yield with_list("The best could be any of these, which cannot be told apart: ", [*map(repr, unbeaten.index)])
    elif unbeaten["worst_rank"].item() == 1:
        yield f"{unbeaten.index[0]!r} is clearly the best."
    else:
        yield f"{unbeaten.index[0]!r} is the only source that no other clearly beats."


def _sources_note(data: AnalysisData) -> str:
    evidence = (
        "the model and all the gold" if data.known.any() else "agreement, and is too high where sources err alike"
    )
    notes = [f"The {data.measure} is the share of a source's votes for a label that are right. It rests on {evidence}."]
    if data.task.exclusive:
        notes.append("Changed counts the labels that the label model would lose or change without the source's votes.")
    elif data.known.any():
        notes.append("Recall counts only the labels that a source knows, and for a reader only the rows that it read.")
    return " ".join(notes)


def sources_by_class(data: AnalysisData) -> Iterator[Section]:
    """Left out where it would repeat the table of sources."""
    table = precision_recall(data).query("gold_votes + gold_due > 0").reset_index()
    if not len(table) or table["source"].is_unique:
        return
    columns = [
        names_column("Source", table["source"]),
        names_column(data.class_noun.title(), table[data.class_noun]),
        fraction_column("Right on gold", table["gold_right"], table["gold_votes"]),
        percent_column("Precision", table["precision"]),
        percent_column("Recall", table["recall"]),
    ]
    yield Section(f"Sources on gold, by {data.class_noun}", table=Table(columns, "line"))
