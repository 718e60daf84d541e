"""Format 2 had a pipeline for classification and another for the other tasks, and a source set for each task."""

from functools import partial

import numpy as np

from weaklabel.storage.fields import Record

_NEW_PARAMETERS = dict.fromkeys(["task", "classes", "vote_lists", "features", "classifier", "metric", "max_calls"])
_NEW_PARAMETERS |= dict.fromkeys(["class_balance", "ordered", "accuracy", "catch_all", "precision"])
# Without rule_names, plain predict asks the classifier alone, as it did then.
_NEW_FITTED = dict.fromkeys(["text_column_", "training_rows_", "regions", "rule_names", "gold_record", "promise_"])
_NEW_SETTINGS = {"column": None, "class_balance": None, "ordered": False, "catch_all": None, "subsets": ()}
_NEW_SETTINGS |= {"descriptions": None}


def _pipeline(old: Record) -> Record:
    fitted = _NEW_FITTED if "feature_columns_" in old else {}
    return Record("pipeline", _NEW_PARAMETERS | fitted | old.fields)


def _task_pipeline(old: Record) -> Record:
    new = _pipeline(old).without("task_", "gold_rows_").with_fields(vote_lists=old["vote_lists"] or None)
    if "gold_rows_" in old and not old["gold_rows_"]:
        return new.with_fields(gold_record=Record("gold_record", {"columns": [], "checksums": np.empty(0, np.uint64)}))
    return new


def _source_set(task: str, old: Record) -> Record:
    return Record("source_set", _NEW_SETTINGS | old.fields | {"task": task})


MIGRATIONS = {
    "pipeline": _pipeline,
    "task_pipeline": _task_pipeline,
    "source_set": partial(_source_set, "classification"),
    "multilabel_sources": partial(_source_set, "multilabel"),
    "tagging_sources": partial(_source_set, "tagging"),
}
