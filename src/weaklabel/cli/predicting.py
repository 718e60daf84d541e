"""The steps of ``weaklabel predict``."""

from collections.abc import Sequence
from pathlib import Path

from weaklabel.cli.runs import Outcome, Run
from weaklabel.errors import WeaklabelError
from weaklabel.pipeline.estimator import Pipeline
from weaklabel.pipeline.output import check_new_columns, write_labels
from weaklabel.tables.columns import find_name


def load_pipeline(path: Path, trust_code: bool) -> Pipeline:
    from weaklabel import load

    pipeline = load(path, trust_code=trust_code)
    if not isinstance(pipeline, Pipeline) or not hasattr(pipeline, "feature_columns_"):
        raise WeaklabelError(
            f"{path} holds a {type(pipeline).__name__}, not a fitted pipeline. Save one with weaklabel label --model."
        )
    return pipeline


def predict_files(run: Run, pipeline: Pipeline, use_sources: bool, triples: Sequence[str] | None) -> Outcome:
    classes = tuple(pipeline.classes_.tolist())
    with_votes = use_sources or triples is not None or pipeline.classifier_ is None
    with run.opened(triples, classes, None) as opened:
        partitions, progress = opened.partitions, opened.progress
        check_new_columns(partitions.columns, classes, run.prefix, with_votes)
        for name in pipeline.feature_columns_:
            find_name(name, partitions.columns, "The classifier needs a column that the table lacks:")
        voted = pipeline._vote(partitions, None, opened.votes, run.source_options, progress) if with_votes else None
        nothing = [None] * len(partitions.tables)
        ballots = voted.ballots if voted else nothing
        counts = write_labels(pipeline._labeller, partitions, ballots, nothing, run.out, run.prefix, progress)
    return Outcome(pipeline, opened, counts, voted.covered if voted else None, [run.out])
