"""What the rest of the package relies on in every task."""

import numpy as np
import pandas as pd
import pytest
from three_tasks import RULES, make_job

from weaklabel.pipeline.source_set import apply_sources
from weaklabel.tasks import task_of_model
from weaklabel.tasks.models import Models
from weaklabel.votes.annotations import KEY, among, annotations_of, f1_score
from weaklabel.votes.partitioned import Sample, has_gold


@pytest.fixture(scope="module", params=list(RULES))
def job(request):
    return make_job(request.param)


@pytest.fixture(scope="module")
def votes(job):
    return apply_sources(job.rules, job.table)[0]


@pytest.fixture(scope="module")
def gold(job):
    return job.task.read_y(job.truth, job.table)


@pytest.fixture(scope="module")
def models(job, votes):
    return Models(job.task, None, ["text"]).fitted(Sample(job.table, votes))


def lines(annotations, *more):
    return sorted(annotations[[*KEY, *more]].itertuples(index=False, name=None))


def test_a_cell_reads_back_as_the_answer_that_it_was_written_from(job, gold):
    texts = job.task.texts(job.table)
    cells = [job.task.format_cell(answer) for answer in gold]
    assert job.task.read_cells(cells, texts, str).tolist() == gold.tolist()
    assert job.task.read_cell("", texts[0]) is None
    assert not has_gold(job.task.no_gold(3)).any()
    assert set(job.task.with_classes_in([job.task.tally(cells)]).classes) == set(job.task.classes)


def test_a_bad_cell_is_an_error_with_its_place_or_is_collected(job):
    arguments = ["", "nonsense"], ["a text"] * 2, lambda at: f"Place {at}"
    with pytest.raises(ValueError, match="Place 1"):
        job.task.read_cells(*arguments)
    failures = []
    assert not has_gold(job.task.read_cells(*arguments, failures=failures)).any()
    assert len(failures) == 1


def test_answers_and_annotations_say_the_same(job, gold):
    annotations = job.task.gold_annotations(gold, job.table).annotations
    for row in range(len(gold)):
        own = annotations.loc[annotations["row"] == row, ["start", "end", "label"]]
        assert job.task.answer_of(list(own.itertuples(index=False, name=None))) == gold[row]


def test_right_votes_and_their_majority_are_confirmed_by_the_gold(job, votes, gold):
    truth, annotations = job.task.gold_annotations(gold, job.table), job.task.vote_annotations(votes)
    assert truth.confirms(annotations).all()
    assert not job.task.contradicted(annotations).any()
    assert f1_score(job.task.majority(votes, annotations, job.table), truth) == 1


def test_joining_each_sources_votes_gives_those_of_the_set(job, votes):
    joined = job.task.join([apply_sources(job.rules.only([name]), job.table)[0] for name in job.rules.names])
    assert joined.sources == votes.sources
    assert lines(job.task.vote_annotations(joined), "source") == lines(job.task.vote_annotations(votes), "source")


def test_a_source_that_gives_other_rows_answers_is_contradicted(job, gold):
    rows = np.arange(len(gold))
    sources = pd.Categorical(["right"] * len(gold) + ["shifted"] * len(gold))
    both = job.task.votes_of([*rows, *rows], sources, [*gold, *np.roll(gold, 1)], len(gold))
    annotations = job.task.vote_annotations(both)
    distinct = annotations.drop_duplicates([*KEY, "present"]).sort_values(KEY, ignore_index=True)
    first, second = job.task.conflicts(distinct)
    right = job.task.gold_annotations(gold, job.table).confirms(distinct)
    assert len(first)
    assert not (right[first] & right[second]).any()
    assert set(distinct["row"][first]) == set(annotations["row"][job.task.contradicted(annotations)])


def test_predictions_are_the_kept_candidates_and_gold_is_kept(job, votes, gold, models):
    scores = models.scores(job.table, votes)
    candidates = job.task.candidates(models, job.table, votes, scores)
    assert lines(candidates[candidates["kept"]]) == lines(models.predictions(scores))
    assert ((confidence := job.task.confidence(models, scores, len(gold))) > 0).all()
    assert (confidence <= 1).all()
    wrong = job.task.no_gold(len(gold))
    wrong[0] = job.task.answer_of([(0, 4, 1) if job.task.has_spans else (0, 0, 1)])
    kept = models.predictions(models.scores(job.table, votes, wrong))
    assert lines(kept[kept["row"] == 0]) == lines(job.task.gold_annotations(wrong, job.table).annotations)


def test_a_fitted_model_leads_back_to_its_task(job, models):
    assert task_of_model(models.model) is task_of_model(models.label_model) is type(job.task)


def test_f1_counts_only_what_the_gold_judges():
    job = make_job("multilabel", rows=3)
    gold = job.task.gold_annotations(job.task.read_y([["billing", "login"], {"login": False}, None], job.table), None)
    predicted = annotations_of([0, 0, 1, 1, 2], [0, 1, 0, 2, 0])  # right, wrong, unjudged, wrong, unjudged
    assert f1_score(predicted, gold) == pytest.approx(2 * 1 / (3 + 2))
    assert among(predicted, gold.annotations).tolist() == [True, False, False, False, False]
    assert gold.rows_right(annotations_of([0, 0, 1], [0, 2, 0])).tolist() == [True, True, False]
