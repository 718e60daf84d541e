"""Kills, signals, pipes, full disks, and files that are not what the state remembers."""

import os
import random
import shutil
import signal
import time
import zipfile
from itertools import pairwise
from pathlib import Path

import pytest

from weaklabel.stream.settings import CHECKPOINT
from weaklabel.stream.state import read_state


@pytest.mark.slow
def test_the_command_killed_at_random_moments_gives_the_same_files(job, uninterrupted):
    lines, chance = job.lines(15_000, bad_every=997), random.Random(0)
    expected = uninterrupted(lines, "--gold", "truth", "--batch-size", 150)
    job.add(lines)
    for share in sorted(chance.uniform(0, 0.9) for _ in range(5)):
        process = job.start("--gold", "truth", "--batch-size", 150)
        job.wait_until(lambda share=share: job.out.exists() and job.out.stat().st_size > share * len(expected[0]))
        time.sleep(chance.uniform(0, 0.02))
        process.kill()
        assert expected[0].startswith(job.written())
    assert job.start("--gold", "truth", "--batch-size", 150).wait() == 0
    assert job.outputs() == expected


class Crash(BaseException):
    pass


@pytest.mark.slow
def test_a_crash_at_every_write_in_turn_gives_the_same_files(job, uninterrupted, monkeypatch):
    lines = job.lines(300, bad_every=90)
    expected, calls, crashes = uninterrupted(lines), [0], 0
    job.add(lines)

    def crashing(function):
        def call(target, *rest):
            calls[0] -= 1
            if calls[0] == 0 and rest and isinstance(rest[0], memoryview):
                function(target, rest[0][: len(rest[0]) // 2])
            if calls[0] == 0:
                raise Crash
            return function(target, *rest)

        return call

    monkeypatch.setattr("weaklabel.stream.run._CHECKPOINT_SECONDS", 0)
    for name in ("write", "replace"):
        monkeypatch.setattr(os, name, crashing(getattr(os, name)))
    while True:
        crashes = calls[0] = crashes + 1
        shutil.rmtree(job.state, ignore_errors=True)
        job.out.unlink(missing_ok=True)
        try:
            job.run()
            break
        except Crash:
            calls[0] = 0
        assert (job.run(), job.outputs()) == (0, expected)
        assert (read_state(job.state).labelled, read_state(job.state).rejected) == (296, 4)
        calls[0] = 0
    assert crashes > 15


def test_a_file_that_grows_between_runs_even_within_a_line(job, uninterrupted):
    lines = job.lines(900, bad_every=200)
    content, ends = b"".join(lines), [len(b"".join(lines[:count])) for count in (1, 6, 300, 500)]
    cuts = [0, 9, ends[0], ends[1] - 1, ends[2] - 1, ends[2] + 20, ends[2] + 20, ends[3], len(content)]
    for start, stop in pairwise(cuts):
        job.add([content[start:stop]]).run()
    assert job.outputs() == uninterrupted(lines)


@pytest.mark.slow
def test_following_flushes_part_batches_and_gives_the_same_files(job, uninterrupted, capsys):
    lines = job.lines(900)
    process = job.add([]).start("--follow", "--flush-after", 0.02)
    for start, stop in [(0, 1), (1, 50), (50, 450)]:
        job.add([lines[start][10:] if start else lines[0], *lines[start + 1 : stop], lines[stop][:10]])
        job.wait_until(lambda stop=stop: job.written().count(b"\n") == stop)
    assert job.run() == 1
    assert "Another process" in capsys.readouterr().err
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 0
    assert read_state(job.state).labelled == 450

    process = job.add([lines[450][10:], *lines[451:]]).start("--follow", "--flush-after", 0)
    job.wait_until(lambda: read_state(job.state).labelled == 900)
    job.input.write_bytes(b"".join(job.lines(2_000, seed=1)))
    assert process.wait() == 1
    assert b"no longer matches" in process.stderr.read()
    assert job.outputs() == uninterrupted(lines)


@pytest.mark.slow
def test_sigterm_in_a_finite_file_stops_with_a_status_and_resumes(job, uninterrupted):
    lines = job.lines(6_000)
    process = job.add(lines).start("--batch-size", 50)
    job.wait_until(job.written)
    process.send_signal(signal.SIGTERM)
    assert (process.wait(), b"Traceback" in process.stderr.read()) == (128 + signal.SIGTERM, False)
    assert read_state(job.state).labelled == len(job.rows())
    assert (job.run("--batch-size", 50), job.outputs()) == (0, uninterrupted(lines, "--batch-size", 50))


@pytest.mark.slow
def test_pipes_at_both_ends_and_a_signal_that_loses_nothing_read(job, uninterrupted):
    lines = job.lines(260)
    process = job.start("--out", "-", "--flush-after", 0.02, input="-")
    process.stdin.write(lines[0])
    first = process.stdout.readline()
    process.stdin.write(b"".join(lines[1:200]))
    process.stdin.close()
    rest = process.stdout.read()
    assert process.wait() == 0

    process = job.start("--out", "-", "--flush-after", 600, input="-")
    process.stdin.write(b"".join(lines[200:]))
    completes_a_batch = b"".join(process.stdout.readline() for _ in range(56))
    process.send_signal(signal.SIGINT)
    assert first + rest + completes_a_batch + process.stdout.read() == uninterrupted(lines)[0]
    assert process.wait() == 0


@pytest.mark.slow
def test_a_killed_pipe_keeps_the_whole_lines_that_it_wrote(job):
    lines = job.lines(64)
    process = job.start(input="-")
    process.stdin.write(b"".join(lines))
    job.wait_until(lambda: job.written().count(b"\n") == 64)
    process.kill()
    job.out.write_bytes(job.written() + b'{"id": 64, "te')
    assert job.add(lines[:3]).run() == 0
    assert [row["id"] for row in job.rows()] == [*range(64), 0, 1, 2]


@pytest.mark.slow
def test_a_closed_pipe_ends_quietly_and_the_rest_follows(job, uninterrupted):
    lines = job.lines(5_000)
    process = job.add(lines).start("--out", "-")
    process.stdout.readline()
    process.stdout.close()
    assert (process.wait(), process.stderr.read()) == (128 + signal.SIGPIPE, b"")
    done = read_state(job.state).labelled
    assert job.run() == 0
    assert job.written().splitlines() == uninterrupted(lines)[0].splitlines()[done:]


@pytest.mark.slow
def test_a_full_disk_leaves_whole_lines_and_resumes(job, uninterrupted):
    lines = job.lines(5_000)
    expected = uninterrupted(lines)
    process = job.add(lines).start(file_bytes=400_000)
    message = process.stderr.read()
    assert (process.wait(), message.count(b"\n"), message[:6]) == (1, 1, b"Error:")
    assert 0 < len(job.rows()) < 5_000
    assert (job.run(), job.outputs()) == (0, expected)


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("input", lambda old: old[:100]),
        ("input", lambda old: old.replace(b'"id": 250,', b'"id": 251,') + old),
        ("out", lambda old: old[:100]),
        ("out", lambda old: old + b"my notes\n"),
    ],
)
def test_a_file_that_no_longer_matches_is_refused_and_left_alone(job, capsys, name, edit):
    job.add(job.lines(500)).run()
    path = getattr(job, name)
    path.write_bytes(edit(path.read_bytes()))
    before = job.outputs(), (job.state / CHECKPOINT).read_bytes()
    assert job.run() == 1
    assert "--new-files" in capsys.readouterr().err
    assert (job.outputs(), (job.state / CHECKPOINT).read_bytes()) == before


def test_rotated_files_go_on_with_the_same_model(job, uninterrupted):
    lines = job.lines(900)
    job.add([*lines[:500], b"oops\n"]).run()
    first = job.written()
    for path in (job.input, job.out, job.rejects):
        path.unlink()
    job.add(lines[500:])
    assert [job.run("--new-files"), job.run("--new-files")] == [0, 0]
    assert first + job.written() == uninterrupted(lines)[0]


def test_nothing_is_written_over(job, capsys):
    job.add(job.lines(50))
    (other := job.folder / "other.jsonl").write_text("precious\n")
    (link := job.folder / "link.jsonl").symlink_to(job.input)
    taken = [job.input, link, job.rules, job.state / CHECKPOINT]
    attempts = [*((flag, path) for flag in ("--out", "--rejects") for path in taken), ("--rejects", job.out)]
    attempts += [("--out", other), ("--out", job.folder), ("--out", job.folder / "out.csv"), ("--state", other)]
    before = {path: path.read_bytes() for path in (job.input, job.rules, other)}
    for attempt in attempts:
        assert job.run(*attempt) == 1
        assert capsys.readouterr().err.startswith("Error:")
    assert {path: path.read_bytes() for path in before} == before


def test_a_damaged_or_newer_state_is_refused(job, capsys):
    job.add(job.lines(50)).run()
    path, written = job.state / CHECKPOINT, job.written()
    whole = path.read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], whole[:100] + bytes(20) + whole[120:]):
        path.write_bytes(damaged)
        assert job.run() == 1
        assert "damaged" in capsys.readouterr().err
    for manifest, cause in [('{"format": 99}', "newer"), ('{"format": 1, "code": [], "root": 5}', "not a stream's")]:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("weaklabel.json", manifest)
        assert job.run() == 1
        assert cause in capsys.readouterr().err
    assert job.written() == written


@pytest.mark.slow
def test_the_state_does_not_grow_with_the_stream(job):
    sizes = []
    for seed in range(3):
        job.add(job.lines(25_000, seed)).run("--batch-size", 1_000)
        sizes.append(sum(path.stat().st_size for path in job.state.iterdir()))
    assert sizes[2] < 1.1 * sizes[1] + 10_000


@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_state_of_a_released_format_resumes(job, number):
    shutil.copytree(Path(__file__).parents[1] / f"fixtures/format{number}/stream", job.folder, dirs_exist_ok=True)
    before, accuracy = job.written(), read_state(job.state).model.accuracy_
    assert job.add(job.lines(300, seed=1)).run() == 0
    assert job.written().startswith(before)
    assert [row["id"] for row in job.rows()[before.count(b"\n") :]] == list(range(300))
    assert read_state(job.state).model.accuracy_ == pytest.approx(accuracy, abs=0.15)


@pytest.mark.skipif(os.name != "posix", reason="reads POSIX permissions")
@pytest.mark.parametrize("start", ["new", "in an existing folder", "left by an earlier release"])
def test_only_its_owner_can_read_the_state(job, start):
    if start == "in an existing folder":
        job.state.mkdir()
    if start == "left by an earlier release":
        shutil.copytree(Path(__file__).parents[1] / "fixtures/format2/stream", job.folder, dirs_exist_ok=True)
    assert job.add(job.lines(40, bad_every=10)).run() == 0
    assert [path.name for path in job.state.iterdir() if path.stat().st_size and path.stat().st_mode & 0o077] == []
    assert start != "new" or not job.state.stat().st_mode & 0o077


def test_it_needs_no_call_that_windows_lacks(job, uninterrupted, monkeypatch):
    lines = job.lines(300)
    expected = uninterrupted(lines)
    for missing in ("os.pread", "select.select", "signal.SIGPIPE"):
        monkeypatch.delattr(missing, raising=False)
    assert job.add(lines[:100]).run() == 0
    reading, writing = os.pipe()
    with open(writing, "wb") as pipe:
        pipe.writelines(lines[100:])
    monkeypatch.setattr(os, "dup", lambda _: reading)
    assert (job.run(input="-"), job.outputs()) == (0, expected)
