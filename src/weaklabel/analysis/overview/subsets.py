"""The section on subsets: the parts of the rows in which a source is more or less accurate."""

from collections.abc import Iterator

import numpy as np

from weaklabel.analysis.data import AnalysisData
from weaklabel.analysis.display.formatting import (
    counted,
    shortened,
)
from weaklabel.analysis.display.sections import Heatmap, Section
from weaklabel.analysis.internals import SubsetRows
from weaklabel.analysis.sources import source_table
from weaklabel.analysis.subsets import LEAST_VOTES, Finding, examples_of, findings, has_figures, subset_split

_PLOTTED_SOURCES = 24
_BRIEF_SUBSETS = 2
_FULL_SHADE = 0.4  # the change in accuracy that gets the darkest colour


def subsets(data: AnalysisData, *, in_full: bool) -> Iterator[Section]:
    shown = [finding for finding in findings(data) if finding.is_shown]
    shown.sort(key=lambda finding: (not finding.region.changes_labels, finding.inside - finding.outside))
    if not in_full:
        if shown:
            more = [f"... {counted(len(shown) - _BRIEF_SUBSETS, 'more subset')} ..."] if shown[_BRIEF_SUBSETS:] else []
            yield Section("Subsets", [*map(_subset_text, shown[:_BRIEF_SUBSETS]), *more])
        return
    if not data.regions:
        return
    parts = [
        Section(text=[_subset_text(each)], examples=data.quoter.examples(examples_of(data, each), each.focus, 160))
        for each in shown
    ]
    note = (
        "Each source's estimated accuracy inside each subset. Blue is better than on all rows, and orange worse. "
        f"A cell is blank where the source has fewer than {LEAST_VOTES} votes."
    )
    if not has_figures(data).all():
        note += " A place to check has no figure until it has some gold."
    yield Section("Subsets", [_subset_counts(data, len(shown))], figure=_subset_grid(data), parts=parts, note=note)


def _subset_text(finding: Finding) -> str:
    effect = "The labels take this subset into account." if finding.region.changes_labels else "This changes no label."
    return f"{finding.text} {effect}"


def _subset_counts(data: AnalysisData, described: int) -> str:
    used = sum(region.changes_labels for region in data.regions)
    sentences = [f"The labels weigh the sources differently in {counted(used, 'subset')}."] if used else []
    if used < len(data.regions):
        places = counted(len(data.regions) - used, "place")
        sentences.append(f"The search found {places} to check, where the evidence is too weak to change any label.")
    if described < len(data.regions):
        sentences.append(f"Of those {len(data.regions)}, {described} say something clear and new about one source.")
    return " ".join(sentences)


def _short_name(region: SubsetRows) -> str:
    name = shortened(region.description.partition(" (typical words")[0], 40)
    words = f": {', '.join(region.words[:2])}" if region.words else ""
    return f"{name}{words} ({region.mask.sum():,})"


def _subset_grid(data: AnalysisData) -> Heatmap:
    """Sources against subsets. It has the sources that change most, and each one's accuracy on all rows first."""
    split, overall = subset_split(data), source_table(data)[data.measure].to_numpy()
    inside = np.where(split.votes_inside >= LEAST_VOTES, split.inside, np.nan)
    change = np.clip((inside - overall) / _FULL_SHADE, -1, 1)
    largest = np.nan_to_num(np.abs(change), nan=-1).max(axis=0)
    chosen = np.sort(np.argsort(-largest, kind="stable")[: min(_PLOTTED_SOURCES, max((largest >= 0).sum(), 1))])
    names = ["All rows", *map(_short_name, data.regions)]
    texts = [["" if np.isnan(value) else f"{value:.0%}" for value in line] for line in np.vstack([overall, inside])]
    for subset, source in np.argwhere(~has_figures(data) & ~np.isnan(inside)):
        is_clear = abs(change[subset, source]) >= 0.25
        texts[1 + subset][source] = "same" if not is_clear else "better?" if change[subset, source] > 0 else "worse?"
    texts = [[line[source] for source in chosen] for line in texts]
    shades = np.vstack([np.zeros(len(overall)), change])[:, chosen]
    return Heatmap("Subset (rows)", "Source", names, data.source_index[chosen].tolist(), shades, texts)
