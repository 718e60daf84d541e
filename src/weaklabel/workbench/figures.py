"""What the page shows of the whole: the sources' figures, the score of each round, and the advice."""

from typing import Any

import numpy as np

from weaklabel.sources.llm.prompts import PromptSource
from weaklabel.workbench.bench import Bench, View
from weaklabel.workbench.editing import can_accept
from weaklabel.workbench.marks import Gold, judged
from weaklabel.workbench.rules_text import with_unless
from weaklabel.workbench.score import scored
from weaklabel.workbench.voting import Voting

_OPENING = 16  # characters; a warning that begins as a piece of advice does says the same


def overview(bench: Bench) -> dict[str, Any]:
    view = bench.current()
    voting, gold, task = view.voting, bench.split(view), view.voting.task
    return {
        "task": task.name,
        "metric": task.metric,
        "classes": list(map(str, task.classes)),
        "covered": int(voting.covered.sum()),
        "conflicting": int(voting.conflicting.sum()),
        "training": int(gold.training.known.sum()),
        "scoring": int(gold.scoring.known.sum()),
        "final": view.is_final,
        "sources": _sources(view, gold.training),
        "rounds": _rounds(view, gold.scoring),
        "tips": _tips(bench, view),
        "warnings": _warnings(bench, view),
    }


def _sources(view: View, gold: Gold) -> list[dict[str, Any]]:
    voting, count = view.voting, len(view.voting.parts)
    checked = judged(voting.marks, gold)
    seen, right = (np.bincount(checked["source"], checked[name], count) for name in ("weight", "right"))
    accuracy = view.fit.accuracy if view.fit else np.full(count, np.nan)
    return [
        figures
        | {"judged": round(seen[at]), "right": round(right[at])}
        | {"accuracy": float(accuracy[at]) if figures["rows"] and np.isfinite(accuracy[at]) else None}
        for at, figures in enumerate(_counts(voting))
    ]


def _counts(voting: Voting) -> list[dict[str, Any]]:
    """A source's marks stand together, in the order of their rows."""
    rows, codes, present, conflict = (voting.marks[name].to_numpy() for name in ("row", "code", "present", "conflict"))
    found, start = [], 0
    for source, part in zip(voting.sources or (), voting.parts.values(), strict=True):
        own = slice(start, start := start + len(part.marks))
        found.append(
            {
                "name": source.name,
                "codes": np.flatnonzero(np.bincount(codes[own][present[own]])).tolist(),
                "against": np.flatnonzero(np.bincount(codes[own][~present[own]])).tolist(),
                "rows": _distinct(rows[own]),
                "conflicts": _distinct(rows[own][conflict[own]]),
                "unasked": part.unasked if isinstance(source, PromptSource) else None,
            }
        )
    return found


def _distinct(ascending: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(ascending, prepend=-1)))


def _rounds(view: View, gold: Gold) -> list[dict[str, Any]]:
    found = []
    for at, each in enumerate(view.rounds):
        earlier = {"step": view.rounds[at - 1].labels} if at else {}
        is_last = at == len(view.rounds) - 1
        if is_last and at > 1:
            earlier["total"] = view.rounds[0].labels
        alone = scored(each.predicted, gold, {}) if is_last and each.predicted is not None else None
        score = scored(each.labels, gold, earlier)
        found.append({"change": each.change, "score": score, "classifier": alone})
    return found


def _tips(bench: Bench, view: View) -> list[dict[str, Any]]:
    return [
        {
            "key": (view.rounds[-1].number, at),
            "kind": tip.kind,
            "title": tip.title,
            "text": tip.text,
            "rows": len(tip.rows),
            "source": tip.source,
            "toml": tip.toml.strip() or (with_unless("[[rule]]", tip.unless).partition("\n")[2] if tip.unless else ""),
            "acceptable": can_accept(bench, tip),
        }
        for at, tip in enumerate(view.advised.tips if view.advised else ())
    ]


def _warnings(bench: Bench, view: View) -> list[str]:
    notes = [part.failure for part in view.voting.parts.values() if part.failure]
    for file in (bench.gold.training, bench.gold.scoring):
        if file.lost:
            notes.append(f"{file.lost:,} lines of {file.path} match no row of this data. They are kept, and not used.")
    advised = {tip.text[:_OPENING] for tip in view.advised.tips} if view.advised else set()
    return [*notes, *(note for note in (view.fit.warnings if view.fit else ()) if note[:_OPENING] not in advised)]
