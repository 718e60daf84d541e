import json
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.socratic_paper import __main__ as command
from benchmarks.socratic_paper import disease_candidates, methods, recovery, tasks

DOCUMENT = (
    "1 |t| BRCA1 in breast cancer.\n"
    "1 |a| Patients with severe myotonic dystrophy (DM) were seen. Analysis followed.\n"
    "1\t9\t22\tbreast cancer\tSpecificDisease\tD1\n"
    "1\t45\t63\tmyotonic dystrophy\tSpecificDisease\tD2\n"
)


def test_candidates_take_their_gold_from_the_mentions_that_they_overlap(tmp_path):
    for name in disease_candidates.FILES.values():
        (tmp_path / name).write_text(DOCUMENT)
    table = disease_candidates.load(tmp_path).query("split == 'test'")
    found = [(row.text[row.mention_start : row.mention_end], row.gold) for row in table.itertuples()]
    assert found == [("BRCA1", 0), ("breast cancer", 1), ("severe myotonic dystrophy", 1), ("DM", 0)]


@pytest.mark.slow
def test_the_corpus_offsets_point_at_the_annotated_text(shared):
    path = shared / "corpora" / "ncbi_disease" / disease_candidates.FILES["valid"]
    annotated = [line.split("\t")[3] for line in path.read_text().splitlines() if "\t" in line]
    read = [one.text[start:end] for one in disease_candidates.read_abstracts(path) for start, end in one.mentions]
    assert read == annotated


@pytest.mark.parametrize("name", ["algorithm_1", "no_gold", "valid"])
def test_gold_that_a_method_may_not_see_changes_nothing_in_its_fit(name):
    task, method = tasks.simulation(1000), methods.METHODS[name]
    hidden = task.split != "valid" if method.uses_valid else True
    flipped = replace(task, gold=np.where(hidden, 1 - task.gold, task.gold))
    assert methods.run(task, method, 0)["test"] == pytest.approx(100 - methods.run(flipped, method, 0)["test"])


def test_seeds_draw_different_training_rows():
    task = tasks.simulation(1000)
    assert len({tuple(methods.training_rows(task, seed)) for seed in range(5)}) == 5


def test_recovery_rises_with_the_rows():
    assert recovery.recovery_rate(0.4, 20, trials=20) < 0.3
    assert recovery.recovery_rate(0.4, 500, trials=20) == 1


@pytest.mark.slow
def test_the_command_prints_its_tables_draws_its_figures_and_resumes(tmp_path, capsys, monkeypatch):
    (tmp_path / "recovery.json").write_text(json.dumps(dict.fromkeys("abc", [0.5] * len(recovery.SIZES))))
    arguments = [str(tmp_path), "--only", "simulation", "--seeds", "1", "--curves", "--results", str(tmp_path)]
    command.main(arguments)
    first = capsys.readouterr().out
    monkeypatch.delattr(command, "run")
    command.main(arguments)
    assert capsys.readouterr().out == first
    assert "| **simulation** | 8" in first
    assert len(list(tmp_path.glob("*.png"))) == 2
