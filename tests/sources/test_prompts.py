"""Prompt sources against a mock server: what is sent, what is paid for, and how faults end."""

import os
import pickle
import subprocess
import sys
import threading
import time
import traceback
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from chat_server import KEY, by_keywords, chat_server, completion, error  # noqa: F401

import weaklabel as wl
from weaklabel.sources.base import SourceError
from weaklabel.sources.llm.calls import spending
from weaklabel.sources.llm.prompts import PromptSource
from weaklabel.sources.rows import as_rows
from weaklabel.storage.cache import open_cache

CLASSES = ("ham", "spam")
TEXTS = [f"free gift {n}" if n % 2 else f"nice song {n}" for n in range(20)]
RIGHT = [n % 2 for n in range(20)]
pytestmark = pytest.mark.usefixtures("server")


def judge(template="{text}", **options):
    return wl.SourceSet([PromptSource("judge", "small", template, **options)], CLASSES)


def codes(sources, table=TEXTS, **options):
    return sources.apply(table, **options).to_array()[:, 0].tolist()


def test_cells_are_inserted_as_text(server):
    table = {"text": ["{title} {{0}} \\1 %s {x.__class__}", "\ud83d"], "title": ["{text}", None]}
    judge('{title}|{ text }|{{text}}|{"label": "x"}').apply(table)
    assert server.asked == [
        '{text}|{title} {{0}} \\1 %s {x.__class__}|{text}|{"label": "x"}',
        '|?|{text}|{"label": "x"}',
    ]


def test_the_request_holds_the_system_text_examples_and_options(server):
    judge("Spam? {text}", system="Be brief.", examples=[("win", "spam")], options={"max_tokens": 3}).apply(["hi"])
    (request,) = server.requests
    assert [tuple(message.values()) for message in request["messages"]] == [
        ("system", "Be brief."),
        ("user", "Spam? win"),
        ("assistant", "spam"),
        ("user", "Spam? hi"),
    ]
    assert (request["model"], request["max_tokens"], request["temperature"]) == ("small", 3, 0)
    assert request["key"] == f"Bearer {KEY}"


def test_a_yes_or_no_question_votes_for_one_class(server, recwarn):
    server.answer = lambda text: text
    replies = ["Yes.", "**No**", "spam"]
    assert codes(judge(mapping={"yes": "spam", "no": None}), replies) == [1, -1, 1]
    assert not [note for note in recwarn if note.category is wl.WeaklabelWarning]


def test_unreadable_answers_and_refusals_abstain_and_are_shown_once(server):
    replies = {
        "a": "Perhaps\x1b[2J",
        "b": completion(None, refusal="No spam."),
        "c": completion(None, finish="length"),
        "d": error(400, code="content_filter"),
        "e": "spam",
    }
    server.answer = replies.get
    with pytest.warns(wl.WeaklabelWarning) as notes:
        assert codes(judge(), list("abcde") * 40) == [-1, -1, -1, -1, 1] * 40
    (message,) = [str(note.message) for note in notes if note.category is wl.WeaklabelWarning]
    assert all(part in message for part in ("160 rows", "a refusal (80)", r"'Perhaps\x1b[2J' (40)", "an empty reply"))
    assert len(server.requests) == 5


def test_log_probabilities_make_the_vote_soft(server):
    server.answer = lambda text: completion("Yes", [("Yes", {"Yes": 0.6, "yes": 0.2, "No": 0.2})])
    three = PromptSource("three", "small", "{text}", mapping={"yes": "c", "no": None})
    assert three.vote(as_rows(["x"]), ("a", "b", "c")) == pytest.approx(np.array([[0.1, 0.1, 0.8]]))


@pytest.mark.parametrize(
    ("parameter", "refusal"),
    [
        ("logprobs", error(403, "You are not allowed to request logprobs from this model")),
        ("logprobs", (400, [{"error": {"message": 'Invalid JSON payload. Unknown name "logprobs"'}}], {})),
        ("temperature", error(400, "Unsupported value: 'temperature'")),
        ("response_format", error(400, "This response_format type is unavailable now")),
        ("response_format", error(500, "invalid JSON schema in format")),
        ("response_format", error(422, "Bad request")),
    ],
)
def test_a_parameter_that_the_model_refuses_is_left_out(server, parameter, refusal):
    server.answer = lambda text: refusal if parameter in server.requests[-1] else by_keywords(text)
    assert codes(judge()) == RIGHT
    assert len(server.requests) == 21


def test_calls_are_concurrent_and_bounded(server):
    three = threading.Barrier(3, timeout=20)
    server.answer = lambda text: (len(server.requests) > 1 and three.wait(), "ham")[1]
    judge(concurrency=3).apply(TEXTS[:19], n_jobs=2)
    assert server.most_busy == 3


def test_retry_after_is_honoured(server):
    server.answer = lambda text: error(429, wait=0.7) if len(server.requests) == 1 else by_keywords(text)
    assert codes(judge()) == RIGHT
    assert server.requests[1]["time"] - server.requests[0]["time"] >= 0.7
    assert len(server.requests) == 21


@pytest.mark.parametrize(
    ("fault", "calls", "cause"),
    [
        (error(400, "too long"), 1, "400: too long"),
        (error(503, "busy"), 2, "503: busy"),
        ((200, {"choices": []}, {}), 1, "no chat completion"),
        ((200, b"<html>", {"Content-Type": "text/html"}), 1, "no chat completion"),
        ((200, b'{"choi', {"Retry-After": "0"}), 2, "not valid JSON"),
        ((200, *error(503, "provider down", code=503)[1:]), 2, "503: provider down"),
        ((200, {"error": "overloaded"}, {"Retry-After": "0"}), 2, "overloaded"),
        ((200, *error(400, "too long", code="context_length_exceeded")[1:]), 1, "400: too long"),
        ((200, completion("spam", finish="error")[1], {"Retry-After": "0"}), 2, "finish_reason: error"),
        ((200, completion("spam", finish="abort")[1], {"Retry-After": "0"}), 2, "finish_reason: abort"),
        ((200, completion("", finish=None)[1], {"Retry-After": "0"}), 2, "finish_reason: None"),
    ],
)
def test_a_failing_row_costs_no_other_calls_and_is_asked_again_next_time(server, fault, calls, cause):
    server.answer = lambda text: fault if text == TEXTS[7] else by_keywords(text)
    with pytest.warns(wl.WeaklabelWarning, match=f"failed on 1 of 20 rows.*row 7.*{cause}"):
        assert codes(judge(retries=1), on_error="abstain") == [*RIGHT[:7], -1, *RIGHT[8:]]
    assert len(server.requests) == 19 + calls
    with pytest.raises(SourceError, match=f"'judge', row 7.*{cause}"):
        judge(retries=1).apply(TEXTS)
    server.answer = by_keywords
    server.requests.clear()
    assert codes(judge()) == RIGHT
    assert server.asked == [TEXTS[7]]


def test_a_slow_reply_is_asked_for_once_more(server):
    server.answer = lambda text: time.sleep(0.5) or "ham"
    with pytest.raises(SourceError, match=r"timeout of 0\.05 seconds"):
        judge(timeout=0.05).apply(TEXTS)
    assert len(server.requests) <= 2


@pytest.mark.parametrize(
    ("fault", "calls", "cause"),
    [
        (error(401, f"Incorrect key {KEY}"), 1, "rejects the key in OPENAI_API_KEY"),
        (error(403, f"{KEY} may not"), 1, r"403: \[key\] may not"),
        (error(404, "not found"), 1, "model 'small'"),
        (error(400, "Invalid model name"), 1, "model 'small'"),
        (error(400, "Please pass a valid API key"), 1, "rejects the key"),
        (error(403, "Your account was flagged"), 1, "refuses to go on"),
        (error(429, "slow down"), 3, "slow down"),
        (error(429, "slow down", wait=3600), 1, "slow down"),
        (error(429, "no credit", code="insufficient_quota"), 1, "no credit"),
        ((200, *error(429, "no credit", code="insufficient_quota")[1:]), 1, "no credit"),
        ((200, *error(401, code=401)[1:]), 1, "rejects the key"),
        ((307, {}, {"Location": "/v2"}), 1, "redirects to /v2"),
        (error(400, "always"), 20, "10 rows in a row.*always"),
        (completion("", finish="length"), 5, "reached the server's limit"),
        (completion("<think>It may be spam", finish="length"), 5, "reached the server's limit"),
    ],
)
def test_a_fault_that_is_no_rows_stops_at_once(server, fault, calls, cause):
    server.answer = lambda text: fault
    with pytest.raises(wl.WeaklabelError, match=cause) as raised:
        judge(retries=2).apply(TEXTS, on_error="abstain")
    assert len(server.requests) == calls
    assert KEY not in "".join(traceback.format_exception(raised.value))


def test_a_server_that_hangs_up_stops_the_run(server):
    server.answer = lambda text: 1 / 0
    with pytest.raises(wl.WeaklabelError, match="cannot be reached"):
        judge(retries=0).apply(TEXTS, on_error="abstain")


def test_only_a_named_key_is_required_of_a_named_server(server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    assert codes(judge(base_url=server.url)) == RIGHT
    with pytest.raises(wl.WeaklabelError, match="Set the environment variable OTHER_KEY"):
        judge(api_key_env="OTHER_KEY").apply(["new"])


def test_no_answer_is_bought_twice(server, tmp_path):
    table = {"text": [*TEXTS * 10, " ", None], "id": list(range(202))}
    assert codes(judge(), table) == [*RIGHT * 10, -1, -1]
    renamed = PromptSource("other", "small", "{text}", mapping={"ham": "good", "spam": "bad"}, concurrency=1)
    assert codes(wl.SourceSet([renamed], ["good", "bad"]), cache=tmp_path / "cache") == RIGHT
    assert sorted(server.asked) == sorted(TEXTS)
    judge("Well? {text}").apply(TEXTS)
    assert len(server.requests) == 40


def test_both_a_named_cache_and_the_users_own_hold_the_answers(server, tmp_path, monkeypatch):
    judge().apply(TEXTS, cache=tmp_path / "cache")
    assert codes(judge()) == RIGHT
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache" / "no folder"))
    assert codes(judge(), cache=tmp_path / "cache") == RIGHT
    assert (len(server.requests), os.listdir(tmp_path)) == (20, ["cache"])


def test_nothing_is_bought_that_cannot_be_kept(server, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with pytest.raises(wl.WeaklabelError, match="--cache"):
        judge().apply(TEXTS)
    assert not server.requests


def test_runs_at_the_same_time_share_the_answers(server):
    server.answer = lambda text: time.sleep(0.01) or by_keywords(text)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(codes, [judge(), judge(), judge()])) == [RIGHT] * 3
    assert sorted(server.asked) == sorted(TEXTS)


@pytest.mark.slow
def test_a_kill_loses_only_the_call_in_flight(server):
    program = "import pickle, sys; pickle.load(sys.stdin.buffer).apply(sys.argv[1:])"
    with subprocess.Popen([sys.executable, "-c", program, *TEXTS], stdin=subprocess.PIPE) as run:
        server.answer = lambda text: (len(server.requests) == 8 and run.kill()) or by_keywords(text)
        run.communicate(pickle.dumps(judge(concurrency=1)))
    assert codes(judge()) == RIGHT
    assert sorted(server.asked) == sorted([*TEXTS, TEXTS[7]])


@pytest.mark.parametrize("cap", [0, 1, 9])
def test_the_cap_counts_retries_and_every_prompt(server, cap):
    server.answer = lambda text: error(500) if server.asked.count(text) == 1 else by_keywords(text)
    both = wl.SourceSet([PromptSource(name, "small", name + "{text}") for name in "ab"], CLASSES)
    with pytest.warns(wl.WeaklabelWarning, match=f"cap of {cap} calls"), spending(cap) as account:
        votes = both.apply(TEXTS)
    answered = int(votes.has_votes.sum())
    assert len(server.requests) == account.calls == cap
    assert (account.input_tokens, account.output_tokens) == (10 * answered, 2 * answered)
    assert account.unasked.total() == 40 - answered


def test_a_cap_that_failures_used_up_says_so(server):
    server.answer = lambda text: error(503)
    with pytest.warns(wl.WeaklabelWarning, match="3 brought no reply"), spending(3):
        judge().apply(TEXTS)


def test_the_key_is_not_stored_even_if_the_server_repeats_it(server, tmp_path):
    server.answer = lambda text: completion(f"Hello {KEY}", [(f"Hello {KEY}", {f"Hello {KEY}": 1})])
    sources = judge()
    with pytest.warns(wl.WeaklabelWarning, match=r"'Hello \[key\]'"), spending(cache=tmp_path / "cache") as account:
        sources.apply(["x"])
    sources.save(tmp_path / "model")
    (used,) = account.servers.values()
    with open_cache(tmp_path / "cache") as cache:
        (kept,) = cache.get([used.key_of(server.requests[0]["messages"])], b"reply").values()
    manifest = zipfile.ZipFile(tmp_path / "model").read("weaklabel.json")
    assert KEY.encode() not in zlib.decompress(kept) + manifest + pickle.dumps(sources)


def test_a_loaded_source_sends_nothing_until_it_is_trusted(server, tmp_path):
    judge(examples=[("win", "spam")]).save(tmp_path / "model")
    wl.load(tmp_path / "model", trust_code=True).save(tmp_path / "again")
    loaded = wl.load(tmp_path / "again")
    for sources in loaded, pickle.loads(pickle.dumps(loaded)):
        with pytest.raises(wl.WeaklabelError, match="--trust-code"):
            sources.apply(TEXTS, on_error="abstain")
    assert not server.requests
    assert codes(wl.load(tmp_path / "again", trust_code=True)) == RIGHT


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ('template = "Spam?"', "line 5.*no column"),
        (f'template = "{{text}}"\napi_key = "{KEY}"', "line 6.*api_key_env"),
        (f'template = "{{text}}"\napi_key_env = "{KEY}"', "not the key itself"),
        (f'template = "{{text}}"\nbase_url = "http://me:{KEY}@127.0.0.1/v1"', "no password"),
        ('template = "{text}"\nbase_url = "127.0.0.1:11434"', "expected an address"),
        ('template = "{text}"\nmapping = { yes = "spma" }', "line 6.*spma"),
        ('template = "{text}"\nconcurrency = 0', "concurrency"),
        ('template = "{text} {title}"\nexamples = [["win", "spam"]]', "table of 'text', 'title'"),
        ('template = "{text}"\noptions = { stream = true }', "'stream' cannot"),
        ('template = "{txet}"', "txet"),
    ],
)
def test_faults_in_a_rules_file_are_named_before_any_call(server, tmp_path, lines, cause):
    path = tmp_path / "rules.toml"
    path.write_text(f'classes = ["ham", "spam"]\n[[prompt]]\nname = "judge"\nmodel = "small"\n{lines}\n')
    with pytest.raises(wl.WeaklabelError, match=cause) as raised:
        wl.load_rules(path).apply(TEXTS)
    assert KEY not in str(raised.value)
    assert not server.requests
