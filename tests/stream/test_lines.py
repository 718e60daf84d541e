"""What the command makes of each kind of line, option and rules file."""

import json
import sys

import numpy as np
import pandas as pd
import pytest

import weaklabel as wl
from weaklabel.cli import main
from weaklabel.stream.learning import examined_model
from weaklabel.stream.state import read_state


def truths(rows):
    return np.array(["ham", "spam"])[[row["truth"] for row in rows]]


def accuracy(rows):
    return np.mean(truths(rows) == [row["weak_label"] for row in rows], where=[row["has_votes"] for row in rows])


def test_every_row_is_labelled_in_order(job):
    assert job.add(job.lines(3_000)).run() == 0
    rows = job.rows()
    assert [row["id"] for row in rows] == list(range(3_000))
    assert list(rows[0]) == ["id", "text", "truth", "weak_label", "p_ham", "p_spam", "has_votes"]
    assert min(accuracy(rows), accuracy(rows[:100])) > 0.9
    assert all(row["has_votes"] == (row["text"] != "a") for row in rows)
    np.testing.assert_allclose([row["p_ham"] + row["p_spam"] for row in rows], 1)


def test_input_fields_come_back_byte_for_byte(job):
    lines = [
        '{"id":"007", "n":1.10, "big":123456789012345678901234567890, "e":1E2,"text":"free 100%s \\u00e9 歌 \u2028"}',
        '{"text": "half \\ud83d win", "nested": {"a": [1, {"weak_label": null}]} }',
        '{"text": 5}',
        '{"text": ["win"]}',
        '{"text": null}',
        '{"other": 1}',
        "{}",
    ]
    assert job.add(line.encode() + b"\n" for line in lines).run() == 0
    for line, labelled in zip(lines, job.written().split(b"\n")[:-1], strict=True):
        assert labelled.decode().startswith(line[:-1])
        assert json.loads(labelled)["weak_label"] in ("ham", "spam")
    assert [row["has_votes"] for row in job.rows()[:2]] == [True, True]


def test_a_file_as_people_save_it_gives_the_clean_result(job, uninterrupted):
    lines = job.lines(700)
    messy = [b" " + line.replace(b"\n", b"\r\n") + b" \t\r\n" * (number % 7 == 0) for number, line in enumerate(lines)]
    assert job.add([b"\xef\xbb\xbf", *messy[:-1], lines[-1].rstrip()]).run() == 0
    assert job.outputs() == uninterrupted(lines)


def test_a_field_may_change_its_letter_case_from_line_to_line(job, uninterrupted):
    lines = job.lines(300)
    job.add(line.replace(b'"text"', b'"Text "') if number % 3 else line for number, line in enumerate(lines)).run()
    assert job.written().replace(b'"Text "', b'"text"') == uninterrupted(lines)[0]


def nested(line, number):
    """The same record with its text and gold inside objects and lists, spelt in two ways."""
    row = json.loads(line)
    post = {"Body" if number % 2 else "body": [{"text": row["text"]}]}
    return json.dumps({"post": post, "meta": {"gold": row["truth"]} if number % 9 == 0 else None}).encode() + b"\n"


def test_nested_fields_are_read_as_flat_ones_are(job, uninterrupted, capsys):
    lines = job.lines(300)
    flat = [line.replace(b'"truth"', b'"gold"') if number % 9 == 0 else line for number, line in enumerate(lines)]
    expected = [json.loads(line)["p_spam"] for line in uninterrupted(flat, "--gold", "gold")[0].splitlines()]
    rules = job.rules.read_text()
    job.rules.write_text(rules.replace("keywords", 'column = "post.body.0.txet"\nkeywords'))
    assert job.add(map(nested, lines, range(300))).run() == 1
    assert "field 'post.body.0.txet'" in capsys.readouterr().err
    job.rules.write_text(rules.replace("keywords", 'column = "post.body.0.text"\nkeywords'))
    assert job.run("--gold", "meta.gold") == 0
    assert [row["p_spam"] for row in job.rows()] == expected
    assert "No line so far" not in capsys.readouterr().err


def test_a_saved_classifier_reads_nested_features(job):
    job.rules.write_text(job.rules.read_text().replace("keywords", 'column = "post.body.0.text"\nkeywords'))
    lines = list(map(nested, job.lines(200), range(200)))
    records = list(map(json.loads, lines))
    pipeline = wl.Pipeline(wl.load_rules(job.rules)).fit(records)
    pipeline.save(saved := job.folder / "model.wl")
    assert (pipeline.feature_columns_, job.add(lines).run("--model", saved)) == (["post.body.0.text"], 0)
    rows = pd.DataFrame(job.rows())
    assert 0 < rows.has_votes.sum() < 200
    np.testing.assert_allclose(
        rows.p_ham[~rows.has_votes], pipeline.predict_proba(records)[~rows.has_votes, 0], atol=1e-6
    )


def test_another_encoding_is_an_option(job, capsys):
    job.add(['{"text": "caf\u00e9 win"}\n'.encode("cp1252")])
    for wrong, remedy in [("utf-8", "--encoding cp1252"), ("utf-16", "iconv"), ("klingon", "no encoding")]:
        assert job.run("--encoding", wrong) == 1
        assert remedy in capsys.readouterr().err
    assert job.run("--encoding", "cp1252") == 0
    assert (job.rows()[0]["text"], job.rows(job.rejects)) == ("caf\u00e9 win", [])


def test_bad_lines_go_to_the_rejects_and_change_nothing_else(job, uninterrupted, monkeypatch, capsys):
    monkeypatch.setattr("weaklabel.limits.MAX_LINE_BYTES", 2**20)
    bad = {
        b"{oops": "not JSON",
        b"[1, 2]": "not a JSON object",
        b'{"text": "\xff"}': "not utf-8",
        b"[" * 100_000: "too deep",
        b'{"text": "win", "p_spam": 1}': "--prefix",
        b'{"text": "' + b"x" * 2**21 + b'"}': "longer than the limit",
    }
    lines = job.lines(500)
    assert job.add([*lines[:250], b"\n", *(line + b"\n" for line in bad), *lines[250:]]).run() == 0
    assert "Lines rejected: 6" in capsys.readouterr().err
    rejects = job.rows(job.rejects)
    assert [entry["line"] for entry in rejects] == list(range(252, 258))
    assert all(reason in entry["reason"] for reason, entry in zip(bad.values(), rejects, strict=True))
    assert (rejects[0]["text"], job.written()) == ("{oops", uninterrupted(lines)[0])
    assert job.add(lines[:1]).run() == 0
    assert len(job.rows()) == 501


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="limits memory the Linux way")
def test_an_endless_line_is_rejected_in_little_memory(job):
    job.add(job.lines(5)).run()
    with job.input.open("r+b") as file:
        file.seek(600 * 2**20)
        file.write(b"\n" + job.lines(1)[0])
    assert job.start(spare_mib=400).wait() == 0
    assert (len(job.rows()), job.rows(job.rejects)[0]["line"]) == (6, 6)


def test_a_wrong_start_consumes_nothing(job, capsys):
    job.add([b'{"body": "win", "weak_label": "old"}\n'] * 50)
    assert job.run() == 1
    assert "--prefix" in capsys.readouterr().err
    assert job.run("--prefix", "new_") == 1
    assert "field 'text'" in capsys.readouterr().err
    job.rules.write_text('classes = [0, 1]\n[[rule]]\nname = "w"\nlabel = 1\ncolumn = "body"\nkeywords = ["win"]')
    assert job.run("--prefix", "new_") == 0
    assert [(row["weak_label"], row["new_weak_label"]) for row in job.rows()] == [("old", 1)] * 50
    assert job.rows(job.rejects) == []


def test_a_header_record_does_not_stop_a_stream_of_single_rows(job):
    assert job.add([b'{"version": 2}\n', *job.lines(9)]).run("--batch-size", 1) == 0
    assert len(job.rows()) == 10


def test_a_few_rows_are_no_ground_for_a_warning(job, capsys):
    assert job.add(job.lines(1)).run("--quiet") == 0
    assert capsys.readouterr().err == ""


def test_an_empty_input_is_no_error(job):
    assert (job.add([]).run(), job.outputs()) == (0, (b"", b""))


def test_gold_is_kept_and_learned_from(job, capsys):
    job.rules.write_text('classes = ["ham", "spam"]\n[[votes]]\ncolumn = "guess"')
    truth = np.random.default_rng(0).choice(["ham", "spam"], 2_000)
    rows = [{"guess": name, "Gold": name.upper() if i % 4 == 0 else None} for i, name in enumerate(truth)]
    rows[1]["Gold"], rows[2] = "spma", {"guess": "ham", "Gold": "spam"}
    assert job.add(json.dumps(row).encode() + b"\n" for row in rows).run("--gold", "gold") == 0
    assert (job.rows()[1]["weak_label"], job.rows()[1]["p_spam"]) == ("spam", 1)
    assert "Did you mean 'spam'" in job.rows(job.rejects)[0]["reason"]
    assert read_state(job.state).model.accuracy_[0] > 0.93
    job.add([b'{"guess": "ham", "Gold": "ham"}\n']).run("--gold", "glod")
    assert "No line so far has the field 'glod'. Did you mean 'Gold'?" in capsys.readouterr().err


@pytest.mark.parametrize(("on_error", "status", "labelled"), [("reject", 0, 97), ("abstain", 0, 100), ("raise", 1, 32)])
def test_a_failing_source(job, capfd, on_error, status, labelled):
    job.rules = job.folder / "rules.py"
    job.rules.write_text(
        "import weaklabel as wl\nclasses = ['ham', 'spam']\n@wl.source\ndef brittle(row):\n"
        "    print('debugging')\n    assert row.id not in (40, 41, 90), row.id\n    return row.truth\n"
    )
    assert job.add(job.lines(100)).run("--on-error", on_error, "--out", "-") == status
    printed = capfd.readouterr()
    assert len([json.loads(line) for line in printed.out.splitlines()]) == labelled
    assert all(part in printed.err.lower() for part in ("'brittle'", "line 41", "assertionerror: 40"))
    reasons = [entry["reason"][-2:] for entry in job.rows(job.rejects)]
    assert reasons == (["40", "41", "90"] if on_error == "reject" else [])


def test_an_alert_names_the_rule_that_changed(job, capsys):
    assert job.add(job.lines(3_000)).add(job.lines(1_000, 1, silent=["click"])).run("--quiet") == 0
    alerts = [line for line in capsys.readouterr().err.splitlines() if line.startswith("Alert")]
    assert len(alerts) == 1
    assert "coverage of source 'click' fell" in alerts[0]


def test_rules_join_and_leave_between_runs(job, capsys):
    whole = job.rules.read_text()
    for seed, rules in enumerate([whole.rpartition("[[rule]]")[0], whole, whole.replace('name = "win"', 'name = "w"')]):
        job.rules.write_text(rules)
        assert job.add(job.lines(1_111, seed)).run() == 0
        assert accuracy(job.rows()[-1_111:]) > 0.9
    assert {"voice", "w"} <= set(read_state(job.state).model.sources_)
    job.rules.write_text(whole.replace('["ham", "spam"]', '["ham", "spam", "eggs"]'))
    assert job.run() == 1
    assert "'eggs'" in capsys.readouterr().err


@pytest.mark.parametrize("rows_before", [1_100, 2_000])
def test_an_edited_rule_is_dated_to_the_row_of_the_edit(job, rows_before):
    job.add(job.lines(rows_before)).run("--batch-size", 1_000)
    job.rules.write_text(job.rules.read_text().replace('["click"]', '["a"]'))
    job.add(job.lines(2_000, 1)).run("--batch-size", 1_000)
    history = examined_model(read_state(job.state)).history_.query("kind == 'coverage' and name == 'click'")
    assert history.query("value < 1")["row"].max() == rows_before
    assert history.query("row <= @rows_before")["value"].max() < 0.5


def test_the_last_part_filled_batch_is_examined_without_changing_the_state(job, capsys):
    job.add(job.lines(1_024)).add(job.lines(900, 1, silent=["click"])).run("--batch-size", 1_000)
    assert "coverage of source 'click' fell" in capsys.readouterr().err
    state = read_state(job.state)
    assert (examined_model(state).rows_seen_, state.model.rows_seen_) == (1_924, 1_024)


def test_what_the_rules_file_states_is_used(job):
    job.rules.write_text(
        'classes = ["ham", "spam"]\n[[votes]]\ncolumn = "good"\naccuracy = 0.98\n'
        '[[votes]]\ncolumn = "poor"\naccuracy = 0.6\n'
    )
    rng = np.random.default_rng(0)
    rows = [{"good": int(vote), "poor": int(vote ^ (rng.random() < 0.4))} for vote in rng.choice(2, 600)]
    assert job.add(json.dumps(row).encode() + b"\n" for row in rows).run() == 0
    assert all(row["weak_label"] == ["ham", "spam"][row["good"]] for row in job.rows()[100:])


def judged(rng, count):
    """The best judge is mostly wrong on texts about a cover version."""
    truth, cover = rng.choice(2, count), rng.random(count) < 0.25
    right = rng.random((count, 5)) < np.where(cover[:, None] & (np.arange(5) == 0), 0.1, [0.95, 0.75, 0.7, 0.7, 0.7])
    hints = 2 * rng.choice(20, (count, 4)) + np.where(rng.random((count, 4)) < 0.75, truth[:, None], 1 - truth[:, None])
    return [
        {"text": " ".join(f"word{hint}" for hint in hints[i]) + " cover" * int(cover[i]), "truth": int(truth[i])}
        | {f"j{j}": int(truth[i] == right[i, j]) if i % 50 else None for j in range(5)}
        for i in range(count)
    ]


@pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning")
def test_a_saved_pipeline_starts_a_stream_with_its_subsets(job, capsys):
    rng = np.random.default_rng(0)
    job.rules.write_text('classes = ["ham", "spam"]\n' + "".join(f'[[votes]]\ncolumn = "j{j}"\n' for j in range(5)))
    pipeline = wl.Pipeline(wl.load_rules(job.rules), feature_columns=["text"]).fit(judged(rng, 4_000))
    pipeline.save(saved := job.folder / "model.wl")
    lines = [json.dumps(row).encode() + b"\n" for row in judged(rng, 6_000)]
    assert job.add(lines[:1_050]).run("--model", saved) == 0
    wl.MajorityVote().fit([[0, 1]]).save(saved)
    assert job.run("--model", saved) == 1
    assert "did not start from" in capsys.readouterr().err
    with pytest.raises(SystemExit, match="0"):
        main(["stream", str(job.add(lines[1_050:]).input), "--state", str(job.state), "--out", str(job.out)])
    covers, silent = [row for row in job.rows() if "cover" in row["text"]], job.rows()[::50]
    assert min(accuracy(covers[:200]), accuracy(covers[-200:])) > 0.75
    assert np.mean(pipeline.label_model_.predict(pipeline.sources.apply(covers)) == truths(covers)) < 0.7
    np.testing.assert_allclose([row["p_ham"] for row in silent], pipeline.predict_proba(silent)[:, 0], atol=1e-6)
