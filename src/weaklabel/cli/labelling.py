"""The steps of ``weaklabel label``."""

from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, cast

from weaklabel.cli.reviewing import Review
from weaklabel.cli.runs import Opened, Outcome, Run
from weaklabel.errors import WeaklabelError
from weaklabel.pipeline.estimator import Pipeline
from weaklabel.pipeline.exports import classes_in, expand_names, warn_of_lookalikes
from weaklabel.pipeline.output import check_new_columns, write_labels
from weaklabel.pipeline.workers import Partitions
from weaklabel.socratic.classifier import SocraticClassifier
from weaklabel.socratic.metrics import check_metric
from weaklabel.sources.loading import load_rules
from weaklabel.sources.rules import VoteColumn
from weaklabel.sources.source_set import SourceSet
from weaklabel.storage.atomic import atomic_path
from weaklabel.tables.columns import matching
from weaklabel.votes.classes import Classes, check_classes
from weaklabel.votes.container import Votes


class Voters(NamedTuple):
    rules: Path | None
    votes: list[str] | None
    triples: list[str] | None
    classes: list[str] | None
    gold: str | None


class Models(NamedTuple):
    features: list[str] | None
    metric: str
    sample_size: int
    model: Path | None


def label_files(run: Run, voters: Voters, models: Models, review: Review) -> Outcome:
    _check_choice(voters)
    check_metric(models.metric)
    outputs = {"--model": models.model, **review.outputs}
    run.check(outputs, [voters.rules, *review.gold_files])
    review.check()
    rules = None if voters.rules is None else load_rules(voters.rules)
    classes = None if voters.classes is None else check_classes(voters.classes)
    with run.opened(voters.triples, classes, voters.gold) as opened, ExitStack() as staged:
        partitions, progress = opened.partitions, opened.progress
        sources = _with_vote_columns(rules, voters, classes, partitions) if voters.votes else rules
        pipeline = _pipeline(sources, opened, models)
        voted_for = cast(SourceSet | Votes, sources or opened.votes).classes
        if rules is None and classes is None:
            warn_of_lookalikes(voted_for)
        check_new_columns(partitions.columns, voted_for, run.prefix, with_votes=True)
        voted = review.with_gold(pipeline._vote(partitions, voters.gold, opened.votes, run.source_options, progress))
        fit = pipeline._fit(voted, voters.gold, progress)
        # The other outputs take their places only once the labels have, so a failure leaves all as they were.
        if models.model:
            pipeline.save(staged.enter_context(atomic_path(models.model)))
        progress.start("Analysing the sources")
        review.write(pipeline, fit.sample, partitions.rows, staged)
        counts = write_labels(pipeline._labeller, partitions, voted.ballots, fit.proba, run.out, run.prefix, progress)
    return Outcome(pipeline, opened, counts, voted.covered, [run.out, *filter(None, outputs.values())], fit.sample)


def _pipeline(sources: SourceSet | None, opened: Opened, models: Models) -> Pipeline:
    return Pipeline(
        sources,
        feature_columns=models.features and expand_names(models.features, opened.partitions.columns),
        classifier=SocraticClassifier(metric=models.metric),
        sample_size=models.sample_size,
    )


def _check_choice(voters: Voters) -> None:
    if voters.triples is not None and (voters.rules or voters.votes):
        raise WeaklabelError("--triples takes all the votes from DATA, so leave out --rules and --votes.")
    if voters.triples is None and not (voters.rules or voters.votes):
        raise WeaklabelError(
            "Say where the votes come from: --rules FILE, --votes COLUMNS, or --triples ITEM,SOURCE,LABEL."
        )
    if voters.rules and voters.classes is not None:
        raise WeaklabelError(f"{voters.rules} names the classes, so leave out --classes.")


def _with_vote_columns(
    rules: SourceSet | None, voters: Voters, classes: Classes | None, partitions: Partitions
) -> SourceSet:
    columns = expand_names(voters.votes or (), partitions.columns)
    if voters.gold and matching(voters.gold, columns):
        raise WeaklabelError(f"The gold column {voters.gold!r} cannot also be among --votes.")
    classes = rules.classes if rules else classes or classes_in(partitions, columns)
    return SourceSet([*(rules or ()), *map(VoteColumn, columns)], classes)
