"""What the report of an analysis shows."""

from typing import Any

import numpy as np

from weaklabel.inspection.case import Case
from weaklabel.inspection.labels import lead
from weaklabel.inspection.overview import Overview
from weaklabel.inspection.report.plots import confidence_plot, overlap_plot, rounds_plot
from weaklabel.inspection.tables import meetings
from weaklabel.inspection.wording import percent, shortened
from weaklabel.votes.container import vote_codes, vote_sources

_PLOTTED_SOURCES, _UNCERTAIN_ROWS, _VOTES_SHOWN = 30, 200, 6


def batch_context(overview: Overview) -> dict[str, Any]:
    case, classifier = overview.case, overview.case.labels.classifier
    voted = case.votes.has_votes
    facts = {
        "Rows": f"{overview.all_rows:,}",
        "With a vote": percent(voted.mean()),
        "Sources": f"{len(case.votes.sources):,}",
        "Classes": f"{len(case.votes.classes):,}",
        "Gold rows": f"{case.known.sum():,}",
    }
    return {
        "overview": overview,
        "facts": facts | ({} if classifier is None else {"Subsets": str(len(overview.subsets))}),
        "steps": overview.steps,
        "warnings": overview.warnings,
        "sources": overview.sources,
        "overlap": _overlap(overview),
        "rounds": None if classifier is None else rounds_plot(classifier.history_, classifier.metric_),
        "confidence": confidence_plot(case.labels.proba.max(axis=1), voted, len(case.votes.classes)),
        "uncertain": _uncertain(overview),
    }


def _overlap(overview: Overview) -> dict[str, Any]:
    """A plot of the sources that depend on each other most, and then of the busiest."""
    votes, edges = overview.sources["votes"], overview.dependencies[["first", "second"]].to_numpy()
    busiest = votes[votes > 0].sort_values(ascending=False, kind="stable").index
    chosen = list(dict.fromkeys([*edges.ravel(), *busiest]))[:_PLOTTED_SOURCES]
    positions = np.sort(votes.index.get_indexer(chosen))
    place = {name: at for at, name in enumerate(votes.index[positions])}
    pairs = [(place[first], place[second]) for first, second in edges if first in place and second in place]
    image = overlap_plot(list(place), meetings(overview.case.votes, positions)[0], pairs) if len(place) > 1 else None
    return {"image": image, "plotted": len(place)}


def _uncertain(overview: Overview) -> list[dict[str, Any]]:
    case = overview.case
    rows = case.without_gold(np.argsort(lead(case.labels.proba), kind="stable"), _UNCERTAIN_ROWS)
    return [
        {
            "number": number,
            "text": text,
            "label": case.votes.classes[case.labels.proba[row].argmax()],
            "confidence": case.labels.proba[row].max(),
            "votes": _votes_in_words(case, row),
        }
        for row, (number, text) in zip(rows, overview.examples(rows.tolist()), strict=True)
    ]


def _votes_in_words(case: Case, row: int) -> list[str]:
    votes = case.votes[row : row + 1]
    cast = zip(vote_sources(votes)[:_VOTES_SHOWN], vote_codes(votes), strict=False)
    words = [f"{shortened(votes.sources[at], 30)}: {shortened(str(votes.classes[code]), 30)}" for at, code in cast]
    return words + [f"{len(votes.cells) - len(words):,} more"] * (len(votes.cells) > len(words))
