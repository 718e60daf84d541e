"""Prompts in each command and in ``Pipeline``, with and without a cap on calls."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from chat_server import KEY, by_keywords, chat_server, completion, error  # noqa: F401
from commands import LABEL, column, command_in_example_folder, read_rows, write_rows  # noqa: F401

import weaklabel as wl
from weaklabel.votes.tallies import vote_labels

PROMPT = '\n[[prompt]]\nname = "judge"\nmodel = "small"\ntemplate = "{text}"\nretries = 1\n'
CLASSES = ("ham", "spam")


@pytest.fixture(autouse=True)
def rules_with_a_prompt(weaklabel, server):
    Path("rules.toml").write_text(Path("rules.toml").read_text("utf-8") + PROMPT, "utf-8")
    write_rows("comments.csv", read_rows("comments.csv")[:80])


def test_label_tells_what_it_spent_and_later_commands_spend_nothing(weaklabel, server):
    distinct = len(set(column("comments.csv", "text")))
    first = weaklabel(f"{LABEL} --out a.csv --model m --report r.html --n-jobs 2")
    assert f"Prompts: {distinct} calls, {10 * distinct} tokens in and {2 * distinct} out." in first.err
    assert "Prompts: 0 calls" in weaklabel("analyze comments.csv --model m --trust-code").err
    weaklabel("predict comments.csv --model m --out b.csv --use-sources --trust-code")
    assert len(server.requests) == distinct
    assert not any(KEY.encode() in file.read_bytes() for file in Path().iterdir())


def test_a_saved_prompt_waits_for_trust_but_the_classifier_does_not(weaklabel, server):
    weaklabel(f"{LABEL} --out a.csv --model m --max-calls 5")
    Path("new.jsonl").write_text('{"text": "never seen"}\n')
    weaklabel("predict new.jsonl --model m --out b.csv")
    for line in "predict new.jsonl --use-sources --out c.csv", "analyze new.jsonl", "stream new.jsonl --state s":
        result = weaklabel.run(f"{line} --model m")
        assert (result.status, "--trust-code" in result.err) == (1, True)
    assert len(server.requests) == 5


def test_a_cap_is_spent_on_rows_without_votes_and_is_saved_with_the_model(weaklabel, server):
    texts = np.array(column("comments.csv", "text"))
    assert "cap of 0 calls" in weaklabel(f"{LABEL} --out free.csv --max-calls 0").err
    silent = set(texts[~pd.read_csv("free.csv")["has_votes"]])
    result = weaklabel(f"{LABEL} --out a.csv --model m --max-calls 6")
    assert len(silent) > len(set(server.asked) & silent) == len(server.requests) == 6
    assert f"not asked about {(~np.isin(texts, server.asked)).sum()} rows" in result.err
    assert pd.read_csv("a.csv")["has_votes"][np.isin(texts, server.asked)].all()
    weaklabel("analyze comments.csv --model m --trust-code")
    weaklabel("explain comments.csv --model m --trust-code --row 3")
    assert len(server.requests) == 6
    weaklabel("predict comments.csv --model m --out b.csv --use-sources --trust-code")
    weaklabel("predict comments.csv --model m --out b.csv --use-sources --trust-code --max-calls 2")
    assert len(set(server.asked)) == len(server.requests) == 14


def test_gold_has_no_say_in_which_rows_are_asked(weaklabel, server, monkeypatch):
    weaklabel(f"{LABEL} --out a.csv --max-calls 30 --features text")
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("other cache").absolute()))
    weaklabel(f"{LABEL} --out b.csv --max-calls 30 --features text --gold gold")
    assert any(column("comments.csv", "gold"))
    assert sorted(server.asked[:30]) == sorted(server.asked[30:])


def test_a_failing_row_under_a_cap_is_named_by_its_place(weaklabel, server):
    server.answer = lambda text: error(400, "too long")
    message = weaklabel.error(f"{LABEL} --out a.csv --max-calls 9")
    assert f"row {column('comments.csv', 'text').index(*set(server.asked))}: " in message


def test_a_stream_keeps_to_its_cap(weaklabel, server):
    Path("in.jsonl").write_text("".join(json.dumps({"text": f"win {n % 40}"}) + "\n" for n in range(100)))
    result = weaklabel("stream in.jsonl --rules rules.toml --state s --out out.jsonl --max-calls 35")
    assert len(set(server.asked)) == len(server.requests) == 35
    assert (result.err.count("cap on calls is reached"), result.err.count("not asked about 10 rows")) == (1, 1)
    assert len(Path("out.jsonl").read_text().splitlines()) == 100


def test_a_cluster_is_refused_before_anything_is_read(weaklabel, server):
    assert "cannot run on a cluster" in weaklabel.error(f"{LABEL} --out parts.parquet --scheduler {server.url}")
    assert not server.requests


@pytest.mark.parametrize("columns", [None, []])
def test_prompts_alone_share_a_cap_and_the_classifier_carries_their_answers(server, columns):
    table = pd.DataFrame({"text": [f"{('nice song', 'free gift')[n % 2]} {n}" for n in range(200)]})
    prompts = wl.SourceSet([wl.PromptSource(name, "small", name + " {text}") for name in "ab"], CLASSES)
    with pytest.warns(wl.WeaklabelWarning, match="."):
        labels = wl.Pipeline(prompts, feature_columns=columns, max_calls=48).fit_label(table)
    assert sorted(text[0] for text in server.asked) == ["a"] * 24 + ["b"] * 24
    right = labels["weak_label"] == list(CLASSES) * 100
    assert right[labels["has_votes"] | (columns is None)].all()


def test_soft_answers_stay_soft_under_a_cap(server):
    def unsure(text):
        return completion("spam", [("spam", {"spam": float(text), "ham": 1 - float(text)})])

    server.answer, sources = unsure, wl.SourceSet([wl.PromptSource("judge", "small", "{text}")], CLASSES)
    votes = sources.apply(["0.6", "0.9"])
    assert list(vote_labels(votes)) == ["spam (60%)", "spam (90%)"]
    labels = wl.Pipeline(sources, feature_columns=[], max_calls=1).fit_label(["0.6", "0.9", "0.7"])
    assert labels["p_spam"][0] < labels["p_spam"][2] < labels["p_spam"][1]


def test_a_run_without_one_readable_answer_shows_them(weaklabel, server):
    server.answer = lambda text: "Junk"
    Path("rules.toml").write_text('classes = ["ham", "spam"]' + PROMPT)
    assert "'Junk' (80)" in weaklabel.error(f"{LABEL} --out a.csv")
    Path("rules.toml").write_text('classes = ["ham", "spam"]' + PROMPT + 'mapping = { junk = "spam" }')
    assert "Prompts: 0 calls" in weaklabel(f"{LABEL} --out a.csv --features=").err


@pytest.mark.parametrize("task", ["classification", "multilabel", "tagging"])
def test_every_task_spends_its_cap_on_random_rows_and_constrains_the_server(server, task):
    replies = {"classification": {"answer": "ham"}, "multilabel": {"labels": ["ham"]}}
    reply = replies.get(task, {"mentions": [{"mention": "row", "label": "ham"}]})
    server.answer = lambda text: json.dumps(reply)
    sources = wl.SourceSet([wl.PromptSource("judge", "small", "{text}")], CLASSES, task=task)
    with pytest.warns(wl.WeaklabelWarning, match="."):
        labels = wl.Pipeline(sources, max_calls=20).fit_label([f"row {n}" for n in range(200)])
    asked = sorted(int(text.split()[1]) for text in server.asked)
    assert np.flatnonzero(labels["has_votes"]).tolist() == asked
    assert len(asked) == 20
    assert 4 < np.searchsorted(asked, 100) < 16
    assert {request["response_format"]["json_schema"]["name"] for request in server.requests} == set(reply)


def test_a_stream_loses_no_row_to_an_outage(weaklabel, server):
    def add(rows):
        with Path("in.jsonl").open("a") as file:
            file.writelines(json.dumps({"text": f"win {n}"}) + "\n" for n in rows)

    line = "stream in.jsonl --rules rules.toml --state s --out out.jsonl"
    add(range(10))
    weaklabel(line)
    add(range(10, 13))
    server.answer = lambda text: error(500, "down")
    assert "seems to be down" in weaklabel.run(line).err
    server.answer = by_keywords
    weaklabel(line)
    assert len(Path("out.jsonl").read_text().splitlines()) == 13
