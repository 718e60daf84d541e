import numpy as np
import pytest

from benchmarks.drift import CHANGE_AT, CHANGES, RULES, SEVEN, THREE, alerts_on, changed_stream, judge
from weaklabel import Votes, load
from weaklabel.label_models.drift import DriftMonitor, batch_counts
from weaklabel.storage.model_files import save

NAMES = list("abcdefg")


def feed(monitor, codes, names=NAMES, gold=None):
    votes = Votes.from_array(codes, [0, 1], names)
    return monitor.update(votes, np.tile([0.7, 0.3], (len(votes), 1)), gold)


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.slow
def test_the_first_alert_names_what_changed(change):
    before, after, culprits = CHANGES[change]
    runs = [alerts_on(changed_stream(before, after, seed)) for seed in range(5)]
    assert sum(bool(run) and run[0].name in culprits and run[0].row > CHANGE_AT for run in runs) >= 4
    assert sum(any(alert.name not in culprits for alert in run) for run in runs) <= 1


@pytest.mark.parametrize("world", [SEVEN, THREE, RULES])
def test_a_steady_stream_raises_nothing(world):
    assert alerts_on(world.sample(np.random.default_rng(0), 100_000)) == []


@pytest.mark.parametrize("batch", [1, 37, 10_000])
def test_any_batch_size_finds_the_source(batch):
    codes = changed_stream(SEVEN, SEVEN.with_source(0, judge(0.55)), 0)
    (alert,) = alerts_on(codes[8_000:11_000] if batch == 1 else codes, batch)
    assert (alert.name, alert.kind, alert.rose) == ("source_0", "accuracy", False)
    assert "accuracy of source 'source_0' fell" in str(alert)


def test_a_source_that_joins_is_no_drift_and_one_that_leaves_is_named():
    rng, monitor = np.random.default_rng(0), DriftMonitor((0, 1))
    for columns in (slice(1, 7), slice(0, 7), slice(None, None, -1)):
        for _ in range(10):
            assert feed(monitor, SEVEN.sample(rng, 2_000)[:, columns], NAMES[columns]) == []
    for _ in range(10):
        feed(monitor, SEVEN.sample(rng, 2_000)[:, 1:], NAMES[1:])
    assert [(a.name, a.kind, round(a.before, 1), a.after) for a in monitor.alerts] == [("a", "coverage", 0.8, 0)]
    coverage = monitor.history().query("name == 'a' and kind == 'coverage'")["value"].to_numpy()
    np.testing.assert_allclose(coverage[[0, 15, -1]], [np.nan, 0.8, 0], atol=0.03)


def test_gold_shows_a_change_in_a_lone_source():
    rng, monitor = np.random.default_rng(0), DriftMonitor((0, 1))
    for accuracy in [0.9] * 10 + [0.6] * 3:
        gold = rng.choice(2, 200)
        feed(monitor, np.where(rng.random(200) < accuracy, gold, 1 - gold)[:, None], ["a"], gold)
    assert [(alert.name, alert.kind) for alert in monitor.alerts] == [("a", "accuracy")]


def test_workers_who_come_and_go_for_ever_are_forgotten():
    rng, monitor = np.random.default_rng(0), DriftMonitor((0, 1))
    for step in range(150):
        feed(monitor, SEVEN.sample(rng, 100), ["steady", *(f"{name}{step}" for name in NAMES[1:])])
    assert len(monitor.sources) < 220
    assert {"steady", "b148", "b149"} <= set(monitor.sources)
    assert monitor.history().query("name == 'steady' and kind == 'coverage'")["value"].between(0.65, 0.95).all()


def test_counts_add_up():
    rng = np.random.default_rng(0)
    codes, proba = SEVEN.sample(rng, 500), rng.dirichlet([1, 1], 500)
    votes = Votes.from_array(codes)
    whole = batch_counts(votes, proba)
    np.testing.assert_allclose(batch_counts(votes[:99], proba[:99]) + batch_counts(votes[99:], proba[99:]), whole)
    np.testing.assert_allclose(whole[3::2, 3], (np.take_along_axis(proba, codes, 1) * (codes >= 0)).sum(axis=0))


@pytest.mark.slow
def test_the_state_stays_small_and_survives_a_file(tmp_path):
    rng, monitor, sizes = np.random.default_rng(0), DriftMonitor((0, 1)), []
    for step in range(1, 2_001):
        feed(monitor, (SEVEN if step < 50 else SEVEN.with_source(1, judge(0.5))).sample(rng, 200))
        if step % 250 == 0:
            save(monitor, tmp_path / "monitor")
            sizes.append((tmp_path / "monitor").stat().st_size)
    assert max(sizes) < 1.3 * sizes[0]
    history, copy = monitor.history(), load(tmp_path / "monitor")
    assert (history["row"].nunique() <= 128, history["row"].max()) == (True, 400_000)
    assert copy.history().equals(history)
    assert copy.alerts == monitor.alerts != []
