from pathlib import Path

import pytest
from workbench_sites import RULES

from weaklabel.cli import main

PROMPT = '[[prompt]]\nname = "judge"\nmodel = "m"\ntemplate = "Spam or ham? {text}"\n'
TEXTS = [f"{word} number {n}" for n in range(5) for word in ("free", "song", "win", "other")]


@pytest.mark.slow
def test_a_prompt_is_called_only_when_asked_and_no_more_than_allowed(site, server):
    site = site(RULES + PROMPT, {"text": TEXTS})
    site.call("POST", "rows", {"draft": site.draft("judge") | {"fields": None}}, 400)
    site.call("PUT", "source", site.draft("judge") | {"text": PROMPT.replace("Spam or ham?", "Which?")})
    site.label(0, "spam"), site.rows(), site.settled(), site.call("GET", "rows/0")
    assert [source["unasked"] for source in site.overview()["sources"]] == [None, None, 20]
    site.call("POST", "ask", {"name": "judge", "calls": 6, "unasked": 19}, 409)
    assert server.requests == []

    site.call("POST", "ask", {"name": "judge", "calls": 6, "unasked": 20})
    judge = site.overview()["sources"][2]
    assert (judge["rows"], judge["unasked"]) == (6, 14)
    assert {text.split()[1] for text in server.asked} <= {"win", "other"}  # the rows without votes

    assert not any(site.settled()["problems"].values())
    with pytest.raises(SystemExit, match="0"):
        main([*site.workbench.exporter.arguments(), "--features", "", "--quiet"])
    assert Path("rules.workbench/labels.csv").read_text().count("true") == 16
    assert len(server.requests) == 6


def test_a_server_that_refuses_is_reported(site, server):
    server.answer = lambda text: (401, {"error": {"message": "no"}}, {})
    site = site(RULES + PROMPT, {"text": TEXTS})
    site.call("POST", "ask", {"name": "judge", "calls": 6, "unasked": 20})
    assert "rejects the key" in site.settled()["problems"]["asking"]
