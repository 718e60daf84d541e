"""What the page shows of the whole: the figures of sources and subsets, the score of each round, and the advice."""

from typing import Any

import numpy as np
import pandas as pd

from weaklabel.analysis.decisions.scoring import is_beyond_noise, row_scores, score_interval
from weaklabel.analysis.display.formatting import counted
from weaklabel.classifiers.acceptance import JudgedRows
from weaklabel.sources.llm.prompts import PromptSource
from weaklabel.sources.models.similarity import PrototypeSource
from weaklabel.tables.partitions import select
from weaklabel.tasks import TASKS, task_named
from weaklabel.tasks.base import Task
from weaklabel.votes.annotations import GoldAnnotations
from weaklabel.workbench.browsing import subset_rows
from weaklabel.workbench.editing import added_lines, can_accept
from weaklabel.workbench.gold import SessionGold
from weaklabel.workbench.rules.text import blocks
from weaklabel.workbench.session import LEAST_GOLD_ALONE, Session, View

_OPENING = 16  # characters; a warning that begins as a piece of advice does says the same
_MOST_LOST_SHOWN = 50
_LONGEST_LOST = 200  # characters


def overview(session: Session) -> dict[str, Any]:
    view = session.current()
    voting, gold = view.voting, session.gold(view)
    return {
        "task": _traits(type(voting.task)),
        "classes": list(map(str, voting.task.classes)),
        "descriptions": _descriptions(session, view),
        "covered": int(voting.covered.sum()),
        "conflicting": int(voting.conflicting.sum()),
        "training": int(gold.training.known.sum()),
        "scoring": int(gold.scoring.known.sum()),
        "can_fit": bool(session.can_fit(view)),
        "least_gold": LEAST_GOLD_ALONE,
        "final": view.is_final,
        "sources": _sources(view, gold.training),
        "subsets": _subsets(view),
        "rounds": _rounds(view, gold.scoring),
        "curve": _curve(view, gold),
        "suggestions": _suggestions(session, view),
        "unused": _unused_gold(session, gold),
        "warnings": _warnings(view),
    }


def _traits(task: type[Task]) -> dict[str, Any]:
    """All that the page needs to know of a task."""
    names = ("name", "exclusive", "has_spans", "metric", "learner")
    return {name: getattr(task, name) for name in names} | {"has_subsets": "subsets" in task.options}


def _descriptions(session: Session, view: View) -> dict[str, list[str]] | None:
    """None if the page cannot describe the classes, as that would load a model."""
    described = view.voting.sources.descriptions
    if not described and not (session.settings.embed and "descriptions" in view.voting.task.options):
        return None
    return {str(name): texts for name, texts in (described or {}).items()}


def starting_choices(session: Session) -> list[dict[str, Any]]:
    """The tasks to start a rules file with, each with the classes that it finds in the data's own gold."""
    data, choices = session.data, []
    columns = [select(data.whole, [name])[name] for name in (data.gold, data.score) if name]
    for kind in map(task_named, TASKS):
        try:
            classes = kind().with_classes_in([kind().tally(cells) for cells in columns]).classes if columns else ()
        except ValueError:
            classes = ()
        choices.append(_traits(kind) | {"classes": list(map(str, classes))})
    return choices


def edits(session: Session) -> list[dict[str, Any]]:
    """The edits that can be undone, the oldest first. Advice counts as accepted only while its rule is in the file."""
    made = list(session.rules.edits.items())
    present = blocks(session.rules.read().text) if any(edit.suggestion for _, edit in made) else {}
    return [
        {"key": key, "description": edit.description, "suggestion": edit.suggestion if edit.new in present else None}
        for key, edit in made
    ]


def _sources(view: View, gold: GoldAnnotations) -> list[dict[str, Any]]:
    voting, found, start = view.voting, [], 0
    contradicted = voting.annotations["contradicted"].to_numpy()
    for source, own in zip(voting.sources, voting.by_source.values(), strict=True):
        votes, end = own.annotations, start + len(own.annotations)
        rows, labels, present = (votes[name].to_numpy() for name in ("row", "label", "present"))
        judged = votes[gold.judges(votes)]
        found.append(
            {
                "name": source.name,
                "from_names": isinstance(source, PrototypeSource),
                "labels": _class_names(voting.task, labels[present]),
                "against": _class_names(voting.task, labels[~present]),
                "rows": _distinct(rows),
                "conflicts": _distinct(rows[contradicted[start:end]]),
                "unasked": own.unasked if isinstance(source, PromptSource) else None,
                "judged": round(judged["weight"].sum()),
                "right": int(gold.confirms(judged).sum()),
                "accuracy": _finite(view.fit.accuracy.get(source.name)) if view.fit and len(rows) else None,
            }
        )
        start = end
    return found


def _class_names(task: Task, positions: np.ndarray) -> list[str]:
    return [str(task.classes[position]) for position in np.flatnonzero(np.bincount(positions))]


def _distinct(ascending: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(ascending, prepend=-1)))


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and np.isfinite(value) else None


def _subsets(view: View) -> list[dict[str, Any]]:
    """A named subset is listed at once, and gets its figures with the full fit."""
    fitted = {subset.name: subset for subset in (view.advised.subsets if view.advised else ())}
    found = []
    for name, mask in subset_rows(view).items():
        subset = fitted.get(name) if view.is_final else None
        found.append(
            {
                "name": name,
                "named": name in view.voting.subsets,
                "rows": int(mask.sum()),
                "changes_labels": subset and subset.changes_labels,
                "sources": [accuracy._asdict() for accuracy in subset.sources] if subset else [],
            }
        )
    return found


def _rounds(view: View, gold: GoldAnnotations) -> list[dict[str, Any]]:
    found = []
    for at, each in enumerate(view.rounds):
        earlier = {"step": view.rounds[at - 1].labels} if at else {}
        is_last = at == len(view.rounds) - 1
        if is_last and at > 1:
            earlier["total"] = view.rounds[0].labels
        alone = _score(each.predicted, gold, {}) if is_last and each.predicted is not None else None
        found.append({"change": each.change, "score": _score(each.labels, gold, earlier), "classifier": alone})
    return found


def _score(labels: pd.DataFrame, gold: GoldAnnotations, earlier: dict[str, pd.DataFrame]) -> dict[str, Any] | None:
    """With the change from each of the ``earlier`` labels. None if there is nothing to score yet."""
    if gold.annotations.empty:
        return None
    scores = row_scores(labels, gold)
    low, high = score_interval(scores)
    found: dict[str, Any] = {"value": scores.score, "low": low, "high": high}
    for name, other in earlier.items():
        before = row_scores(other, gold)
        found[name] = {"by": scores.score - before.score, "clear": is_beyond_noise(before, scores)}
    return found


def _curve(view: View, gold: SessionGold) -> list[dict[Any, Any]]:
    """Precision against coverage on the gold for scoring, among the rows that were not trained on."""
    if view.advised is None or not gold.scoring.known.any():
        return []
    confidence = np.where(view.advised.trained_on, np.nan, view.advised.confidence)
    curve = JudgedRows(confidence, gold.scoring.known, gold.scoring.rows_right(view.advised.labels)).curve()
    return curve[curve["judged"] > 0].to_dict("records")


def _suggestions(session: Session, view: View) -> list[dict[str, Any]]:
    return [
        {
            "key": (view.rounds[-1].number, at),
            "kind": suggestion.kind,
            "title": suggestion.title,
            "text": _more_gold(session.gold(view)) if suggestion.kind == "gold" else suggestion.text,
            "rows": len(suggestion.rows),
            "source": suggestion.source,
            "toml": added_lines(suggestion),
            "acceptable": can_accept(session, suggestion),
        }
        for at, suggestion in enumerate(view.advised.suggestions if view.advised else ())
    ]


def _more_gold(gold: SessionGold) -> str:
    """The analysis is not shown the gold for scoring, so its own words would overlook that."""
    training, scoring = int((gold.training.known & gold.is_random).sum()), int(gold.scoring.known.sum())
    return (
        f"There is random gold on {counted(training, 'row')} for training, and on {scoring:,} for scoring. "
        "More would make the estimates and the score firmer."
    )


def _unused_gold(session: Session, gold: SessionGold) -> dict[str, Any]:
    """The labels whose rows are gone, and those that the classes do not allow."""
    lost, main = gold.stored.lost, gold.task.column or session.data.main
    shown = [
        {"gold": label.gold, "text": (label.cells.get(main or "") or ", ".join(label.cells.values()))[:_LONGEST_LOST]}
        for label in lost[:_MOST_LOST_SHOWN]
    ]
    return {
        "lost": len(lost),
        "lost_labels": shown,
        "unreadable": len(gold.failures),
        "cause": next(iter(gold.failures), ""),
        "former_classes": session.gold_keeper.former_classes(gold.task) if gold.stored.failures else {},
        "folder": str(session.settings.folder),
    }


def _warnings(view: View) -> list[str]:
    failures = [own.failure for own in view.voting.by_source.values() if own.failure]
    advised = {suggestion.text[:_OPENING] for suggestion in (view.advised.suggestions if view.advised else ())}
    return [*failures, *(note for note in (view.fit.warnings if view.fit else ()) if note[:_OPENING] not in advised)]
