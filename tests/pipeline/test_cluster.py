import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import EXAMPLES, column, read_rows, write_rows
from forked import dask_client
from sklearn.base import clone

import weaklabel as wl
from weaklabel.pipeline.cluster import DaskWorkers

distributed = pytest.importorskip("distributed")
dask_frames = pytest.importorskip("dask.dataframe")

pytestmark = pytest.mark.slow

RULES = wl.load_rules(EXAMPLES / "rules.toml")
TABLE = pd.read_csv(EXAMPLES / "comments.csv", dtype=str)


@pytest.fixture(scope="module")
def client():
    with dask_client(n_workers=2, threads_per_worker=1) as client:
        yield client


def assert_same_labels(got, expected):
    assert got.weak_label.tolist() == expected.weak_label.tolist()
    assert got.has_votes.tolist() == expected.has_votes.tolist()
    np.testing.assert_allclose(got.p_spam, expected.p_spam, atol=1e-5)


@pytest.mark.parametrize("size", [400, 1000])
def test_a_dask_frame_gets_the_single_machines_labels(client, size):
    table = TABLE.set_axis(TABLE.index // 2)  # a repeated index
    frame = dask_frames.from_pandas(table, npartitions=5)
    kept = frame[~frame.id.between("0150", "0450")]  # one partition is left empty
    table = table[~table.id.between("0150", "0450")]
    pipeline, alone = wl.Pipeline(RULES, sample_size=size), wl.Pipeline(RULES, sample_size=size)
    labelled = wl.label_dask(pipeline, kept, gold="gold").compute()
    assert_same_labels(labelled, alone.fit_label(table, gold="gold"))
    assert (labelled.id.tolist(), labelled.index.tolist()) == (table.id.tolist(), table.index.tolist())
    assert [s.description for s in pipeline.classifier_.subsets_] == [s.description for s in alone.classifier_.subsets_]


@pytest.mark.parametrize("size", [400, 1000])
def test_labels_stay_with_their_rows_when_a_partition_comes_back_in_another_order(client, tmp_path, size):
    def shuffled(part):
        return part.iloc[::-1].set_axis(part.index) if (tmp_path / "again").exists() else part

    frame = dask_frames.from_pandas(TABLE, npartitions=3).map_partitions(shuffled)
    labelled = wl.label_dask(wl.Pipeline(RULES, sample_size=size), frame, gold="gold")
    first = labelled.compute()
    (tmp_path / "again").touch()
    client.restart_workers(list(client.nthreads()))
    second = labelled.compute()
    assert second.id.tolist() != first.id.tolist()
    assert_same_labels(second.sort_values("id"), first)


def test_what_reaches_the_client_does_not_grow_with_the_rows(client, monkeypatch):
    def largest_result(copies):
        sizes = []

        def measured(self, *arguments):
            for result in gather(self, *arguments):
                sizes.append(len(distributed.protocol.pickle.dumps(result)))
                yield result

        monkeypatch.setattr(DaskWorkers, "gather", measured)
        frame = dask_frames.from_pandas(pd.concat([TABLE] * copies, ignore_index=True), npartitions=2)
        wl.label_dask(wl.Pipeline(RULES, sample_size=300), frame)
        return max(sizes)

    gather = DaskWorkers.gather
    assert largest_result(20) < 1.5 * largest_result(2)


def test_a_failing_source_names_its_row_in_the_whole_table(client):
    @wl.source
    def fragile(row):
        return 1 / 0 if row.id == "0901" else None

    pipeline = wl.Pipeline(wl.SourceSet([*RULES, fragile], RULES.classes), feature_columns=[])
    frame = dask_frames.from_pandas(TABLE, npartitions=3)
    with pytest.raises(wl.WeaklabelError, match="'fragile', row 900"):
        wl.label_dask(pipeline, frame)
    with pytest.warns(wl.WeaklabelWarning, match="failed on 1 of 1,000 rows"):
        wl.label_dask(pipeline, frame, on_error="abstain")


def test_the_command_writes_parts_and_replaces_only_its_own(client, weaklabel):
    Path("parts").mkdir()
    for number in range(3):
        write_rows(f"parts/{number}.csv", read_rows("comments.csv")[100 * number :][:100])
    line, cluster = "label parts --rules rules.toml --sample-size 200", f"--scheduler {client.scheduler.address}"
    weaklabel(f"{line} --out alone.parquet")
    weaklabel(f"{line} --out out.parquet --model model {cluster}")
    assert sorted(os.listdir("out.parquet")) == [f"part-00000{number}.parquet" for number in range(3)]
    assert_same_labels(pd.read_parquet("out.parquet"), pd.read_parquet("alone.parquet"))
    weaklabel(f"predict comments.csv --model model --out out.parquet {cluster}")
    assert pd.read_parquet("out.parquet").id.tolist() == column("comments.csv", "id")
    assert "also an input" in weaklabel.error(f"predict out.parquet --model model --out out.parquet {cluster}")
    Path("out.parquet/notes.txt").write_text("mine")
    assert "not parts of an earlier output" in weaklabel.error(f"{line} --out out.parquet {cluster}")


def test_a_worker_killed_mid_run_changes_nothing(client, weaklabel, monkeypatch):
    Path("parts").mkdir()
    for number in range(6):
        TABLE[170 * number :][:170].to_csv(f"parts/{number}.csv", index=False)
    line = "label parts --rules rules.toml --gold gold --sample-size 400"
    weaklabel(f"{line} --out alone.parquet")
    keep, stages, killed = DaskWorkers.keep, [], []

    def keep_and_kill(self, *arguments):
        stages.append(futures := keep(self, *arguments))
        if len(stages) == 5:  # the label model's first pass, while the votes exist only in the workers' memory
            holder = next(iter(client.who_has(stages[1]).values()))[0]
            killed.append(client.run(os.getpid, workers=[holder])[holder])
            os.kill(killed[0], signal.SIGKILL)
        return futures

    monkeypatch.setattr(DaskWorkers, "keep", keep_and_kill)
    weaklabel(f"{line} --out out.parquet --scheduler {client.scheduler.address}")
    assert killed[0] not in client.run(os.getpid).values()
    assert_same_labels(pd.read_parquet("out.parquet"), pd.read_parquet("alone.parquet"))


def test_a_bad_address_gets_a_message(weaklabel):
    assert "Cannot reach" in weaklabel.error("label comments.csv --rules rules.toml --out o.csv --scheduler nope://")


@pytest.mark.parametrize("size", [600, 900])
def test_regions_stated_accuracies_and_a_promise_hold_on_a_cluster(client, size):
    rng = np.random.default_rng(0)
    truth, by_mail, guesses = rng.integers(2, size=900), rng.random(900) < 0.5, rng.integers(2, size=(2, 900))
    table = pd.DataFrame({"text": [f"about case {row}" for row in range(900)], "channel": np.where(by_mail, "m", "c")})
    table["a"], table["b"] = np.where(by_mail, truth, guesses[0]), np.where(by_mail, guesses[1], truth)
    table["gold"] = np.where(np.arange(900) % 3, -1, truth)
    sources = wl.SourceSet([wl.VoteColumn("a", accuracy=0.75), wl.VoteColumn("b")], [0, 1])
    pipeline = wl.Pipeline(sources, precision=0.9, sample_size=size)
    labelled = wl.label_dask(pipeline, dask_frames.from_pandas(table, npartitions=3), gold="gold").compute()
    expected = clone(pipeline).fit_label(table, gold="gold")
    assert labelled[["weak_label", "accepted"]].equals(expected[["weak_label", "accepted"]])
    assert np.mean(labelled["weak_label"] == truth) > 0.95
    assert labelled["accepted"].mean() > 0.5
