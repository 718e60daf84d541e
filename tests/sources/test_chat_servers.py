"""Constraints, refusals, outages and keys, against a mock that acts as real chat servers do."""

import json
import os
import stat
import time
from functools import partial

import pytest
from chat_server import KEY, by_keywords, chat_server, completion, error  # noqa: F401

import weaklabel as wl
from weaklabel.sources.llm import server as server_module
from weaklabel.sources.llm.calls import spending
from weaklabel.sources.llm.lists import LabelReader, MentionReader
from weaklabel.sources.llm.readers import ClassReader
from weaklabel.sources.rows import as_rows
from weaklabel.storage.fields import Record
from weaklabel.storage.migrations.format2 import migrate

CLASSES = ("ham", "spam")
TEXTS = [f"free gift {n}" if n % 2 else f"nice song {n}" for n in range(12)]
RIGHT = [n % 2 for n in range(12)]
pytestmark = pytest.mark.usefixtures("server")


def prompt(template="{text}", **options):
    return wl.PromptSource("judge", "small", template, **options)


def codes(source, texts=TEXTS, classes=CLASSES, **options):
    return wl.SourceSet([source], classes).apply(texts, **options).to_array()[:, 0].tolist()


def schema_sent(server, source, reader=ClassReader, classes=CLASSES):
    with spending() as account:
        source._ask(as_rows(["free"]), reader(source, classes), keep_going=False, texts=["free"])
        account.unread.clear()
    return server.requests[-1].get("response_format", {}).get("json_schema", {}).get("schema", {}).get("properties")


@pytest.mark.parametrize(
    ("options", "answers"),
    [
        ({}, ["ham", "spam"]),
        ({"mapping": {"junk": "spam", "unsure": None}}, ["junk", "unsure", "ham", "spam"]),
        ({"mapping": {"yes": "spam"}}, ["yes", "no"]),
        ({"mapping": {"Yes": "spam", "No": None}, "template": "Spam? {text}"}, ["Yes", "No", "spam"]),
        ({"options": {"max_completion_tokens": 2000}}, ["ham", "spam"]),
        ({"options": {"max_tokens": 5}}, None),
        ({"options": {"stop": ["\n"]}}, None),
        ({"options": {"response_format": {"type": "text"}}}, None),
    ],
)
def test_the_server_is_held_to_the_answers_unless_the_options_shape_the_reply(server, options, answers):
    assert schema_sent(server, prompt(**options)) == (answers and {"answer": {"type": "string", "enum": answers}})


def test_lists_are_constrained_unless_the_prompt_judges_only_some_labels(server):
    assert schema_sent(server, prompt("a {text}"), LabelReader)["labels"]["items"]["enum"] == list(CLASSES)
    assert schema_sent(server, prompt("b {text}", mapping={"yes": "ham"}), LabelReader)["answer"]["enum"] == [
        "yes",
        "no",
    ]
    assert schema_sent(server, prompt("Say 'spam: yes' or 'spam: no'. {text}"), LabelReader) is None
    mention = schema_sent(server, prompt("c {text}"), MentionReader)["mentions"]["items"]
    assert (mention["required"], mention["properties"]["label"]["enum"]) == (["mention", "label"], list(CLASSES))


def test_a_constrained_reply_serves_another_mapping_but_not_a_class_that_it_could_not_give(server):
    def last_allowed(_):
        schema = server.requests[-1]["response_format"]["json_schema"]["schema"]
        return json.dumps({"answer": schema["properties"]["answer"]["enum"][-1]})

    server.answer = last_allowed
    assert codes(prompt(), ["x"]) == [1]
    assert codes(prompt(mapping={"spam": "bad", "ham": "good"}), ["x"], ["bad", "good"]) == [0]
    assert len(server.requests) == 1
    assert codes(prompt(), ["x"], [*CLASSES, "scam"]) == [2]
    assert codes(prompt(), ["x"], [*CLASSES, "scam"]) == [2]
    assert codes(prompt(), ["x"]) == [1]
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    "refusal",
    [
        (200, {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}, {}),
        (200, {"promptFeedback": {"blockReason": "OTHER"}}, {}),
        completion("spam", finish="content_filter"),
        completion([{"type": "refusal", "refusal": "spam"}]),
        error(400, "Flagged by policy.", code="invalid_prompt"),
        error(400, "The response was filtered", code="content_filter"),
        (403, {"error": {"code": 403, "message": "Input was flagged.", "metadata": {"reasons": ["hate"]}}}, {}),
        (200, {"error": {"code": 403, "message": "Input was flagged."}}, {}),
    ],
)
def test_refusals_abstain_however_many_come_in_a_row(server, refusal):
    server.answer = lambda text: "spam" if text == TEXTS[-1] else refusal
    with pytest.warns(wl.WeaklabelWarning, match=r"a refusal \(11\)"):
        assert codes(prompt()) == [-1] * 11 + [1]


def test_only_the_text_parts_of_a_reply_count(server):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "spam"}], "text": "spam"}
    server.answer = lambda text: completion([thinking, {"type": "text", "text": text}])
    with pytest.warns(wl.WeaklabelWarning, match="'Hard to say'"):
        assert codes(prompt(), ["ham", "Hard to say"]) == [0, -1]


def test_a_limit_that_leaves_no_room_for_the_answer_is_named_after_a_few_calls(server):
    server.answer = lambda text: completion("", finish="length")
    with pytest.raises(wl.WeaklabelError, match="max_tokens = 5"):
        codes(prompt(options={"max_tokens": 5}), on_error="abstain")
    assert len(server.requests) == 5


@pytest.mark.parametrize(("details", "first_pause"), [([], 2), ([{"retryDelay": "41s"}], 41)])
def test_a_rate_limit_without_a_header_is_waited_out_for_over_a_minute(server, monkeypatch, details, first_pause):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds + 1e-6

    clock, times = Clock(), []
    monkeypatch.setattr(server_module, "time", clock)
    limited = 429, [{"error": {"code": 429, "message": "You exceeded your current quota", "details": details}}], {}
    server.answer = lambda text: times.append(clock.now) or limited
    with pytest.raises(wl.WeaklabelError, match="exceeded your current quota"):
        codes(prompt())
    assert times[1] >= first_pause
    assert times[-1] > 60


def test_retry_after_may_be_a_date(server):
    tomorrow = time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(time.time() + 86_400))
    server.answer = lambda text: error(429, "come back", wait=tomorrow)
    with pytest.raises(wl.WeaklabelError, match="come back"):
        codes(prompt())
    assert len(server.requests) == 1


def test_many_rows_that_are_too_long_do_not_stop_a_second_run(server):
    server.answer = lambda text: "ham" if text == "short" else error(400, "too long")
    for _ in range(2):
        with pytest.warns(wl.WeaklabelWarning, match="failed on 12 of 13 rows"):
            assert codes(prompt(), ["short", *TEXTS], on_error="abstain") == [0] + [-1] * 12


def final_codes(texts):
    with spending() as account:
        account.failures_are_final = True
        return codes(prompt(retries=1, concurrency=1), texts, on_error="abstain")


@pytest.mark.parametrize("answered", [0, 3])
def test_where_failures_are_final_an_outage_stops_the_run(server, answered):
    server.answer = lambda text: error(503, "down") if len(server.requests) > answered else by_keywords(text)
    with pytest.raises(wl.WeaklabelError, match="seems to be down"):
        final_codes(TEXTS[:5])


def test_and_a_short_outage_costs_no_row_while_a_row_that_always_fails_is_blamed(server):
    server.answer = lambda text: error(503) if 2 < len(server.requests) < 8 or text == "bad" else by_keywords(text)
    with pytest.warns(wl.WeaklabelWarning, match="failed on 1 of 13 rows"):
        assert final_codes([*TEXTS, "bad"]) == [*RIGHT, -1]


@pytest.fixture
def environment(monkeypatch):
    secrets = {"OPENAI_ORG_ID": "secret-org", "OPENAI_PROJECT_ID": "secret-project", "OTHER_KEY": "other-key"}
    for name, value in (secrets | {"OPENAI_CUSTOM_HEADERS": "X-Token: secret-token\nUser-Agent: secret"}).items():
        monkeypatch.setenv(name, value)


@pytest.mark.usefixtures("environment")
@pytest.mark.parametrize(("variable", "key"), [(None, "none"), ("OTHER_KEY", "other-key"), ("OPENAI_API_KEY", KEY)])
def test_another_server_gets_only_the_key_that_is_named_for_it(server, variable, key):
    codes(prompt(base_url=f"{server.url}/another", api_key_env=variable), ["x"])
    assert server.requests[0]["key"] == f"Bearer {key}"
    assert "secret" not in str(server.headers)


@pytest.mark.usefixtures("environment")
def test_the_default_server_gets_the_default_key_and_headers_even_when_it_is_named(server):
    codes(prompt(base_url=f"{server.url}/"), ["x"])
    assert all(part in str(server.headers) for part in (KEY, "secret-org", "secret-project"))


def test_a_server_that_wants_a_key_is_told_how_to_give_it_one(server):
    server.answer = lambda text: error(401)
    with pytest.raises(wl.WeaklabelError, match="api_key_env"):
        codes(prompt(base_url=f"{server.url}/another"))


def test_a_prompt_that_0_2_saved_names_no_key_unless_it_named_another():
    saved = [migrate(Record("prompt_source", {"api_key_env": name})) for name in ("OPENAI_API_KEY", "OTHER_KEY")]
    assert [record["api_key_env"] for record in saved] == [None, "OTHER_KEY"]


@pytest.mark.skipif(os.name != "posix", reason="permission bits")
def test_caches_are_private_unless_their_owner_shared_them(tmp_path):
    def mode_after_use(before=None):
        if before:
            cache.chmod(before)
        codes(prompt(), ["x"], cache=cache)
        return stat.S_IMODE(cache.stat().st_mode)

    cache = tmp_path / "cache"
    assert [mode_after_use(before) for before in (None, 0o644, 0o660)] == [0o600, 0o600, 0o660]
    assert not os.stat(os.path.join(os.environ["XDG_CACHE_HOME"], "weaklabel", "replies.sqlite")).st_mode & 0o077


@pytest.mark.parametrize(
    ("base_url", "key"),
    [(None, KEY), ("https://api.openai.com/v1", KEY), ("https://api.openai.com.invalid/v1", "none")],
)
def test_without_openai_base_url_the_default_key_is_openais(monkeypatch, base_url, key):
    openai, httpx = pytest.importorskip("openai"), pytest.importorskip("httpx2")
    sent = []
    transport = httpx.MockTransport(
        lambda request: sent.append(request) or httpx.Response(200, json=completion("ham")[1])
    )
    monkeypatch.setattr(openai, "DefaultHttpxClient", partial(httpx.Client, transport=transport, trust_env=False))
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert codes(prompt(base_url=base_url), ["x"]) == [0]
    assert [request.headers["Authorization"] for request in sent] == [f"Bearer {key}"]
