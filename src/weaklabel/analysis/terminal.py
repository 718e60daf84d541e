"""The overview as plain text."""

import textwrap
from collections.abc import Iterator, Sequence

import pandas as pd

from weaklabel.analysis import displays
from weaklabel.analysis.case import shortened
from weaklabel.analysis.layout import counted, text_table
from weaklabel.analysis.overview import Overview

_MOST_LINES, _WIDTH = 30, 110


def as_text(overview: Overview) -> str:
    return "\n\n".join(f"{title}\n{'-' * len(title)}\n{body}" for title, body in _sections(overview) if body)


def _sections(overview: Overview) -> Iterator[tuple[str, str]]:
    case, gold, sources = overview.case, overview.has_gold, overview.sources
    rows, known = counted(len(case.votes), "row"), case.known.sum()
    facts = f"{rows}, {case.votes.has_votes.mean():.1%} with a vote and {known:,} with gold. {overview.sample_note}"
    yield "Rows", facts.strip()
    yield "What to do next", "\n\n".join(_steps(overview))
    if len(sources) > _MOST_LINES:
        sources = sources.sort_values("votes", ascending=False, kind="stable")
    legend = "Accuracy is estimated. Changed: labels that the label model would lose or change without the source."
    yield "Sources", f"{_table(displays.sources_shown(sources, gold))}\n{legend}"
    yield "Precision and recall on gold", _table(overview.shown["classes"])
    yield "Dependent sources", _table(overview.shown["dependencies"]) or "None found."
    subsets = (line for _, line in overview.subsets.iterrows())
    yield (
        "Subsets",
        "\n".join(
            "\n".join([shortened(line["text"], 2_000), *_examples(overview, line["examples"])]) for line in subsets
        ),
    )
    yield "Against majority vote", _table(overview.shown["majority"])
    if gold:
        yield "Scores on gold", f"{_table(overview.shown['evaluation'])}\n{overview.gold_caveat}".strip()
    yield "Warnings from the fit", "\n".join(textwrap.fill(note, _WIDTH) for note in overview.warnings)


def _steps(overview: Overview) -> Iterator[str]:
    for number, step in enumerate(overview.steps, 1):
        text = textwrap.fill(shortened(f"{number}. {step.title}. {step.text}", 2_000), _WIDTH, subsequent_indent="   ")
        code = ["", *(f"   {line}" for line in step.code.strip().split("\n"))] if step.code else []
        yield "\n".join([text, *_examples(overview, step.examples), *code])


def _examples(overview: Overview, rows: Sequence[int]) -> list[str]:
    return [f"     row {number}: {shortened(text, 90)}".rstrip(": ") for number, text in overview.examples(rows)]


def _table(shown: pd.DataFrame) -> str:
    more = f"\nand {counted(len(shown) - _MOST_LINES, 'more line')}" * (len(shown) > _MOST_LINES)
    return text_table(shown.head(_MOST_LINES)) + more if len(shown) else ""
