import html
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import EXAMPLES, LABEL, read_rows, write_rows
from reviewed import drifting_batches, panel, quietly

import weaklabel as wl

QUICK = f"{LABEL} --out out.csv --features="
CROWD = "crowd.csv --triples item,worker,answer"


def test_label_and_analyze_print_a_screen_and_the_rest_with_all(weaklabel):
    labelled = weaklabel(f"{LABEL} --out out.csv --model m.model --report first.html").out
    brief = weaklabel("analyze comments.csv --model m.model --gold gold --report second.html").out
    full = weaklabel("analyze comments.csv --model m.model --gold gold --all").out
    assert max(len(labelled.splitlines()), len(brief.splitlines())) <= 50
    for title in ("How good the labels are", "Sources", "What to do next"):
        assert f"\n{title}" in brief
    for title in ("Confusion matrix", "Against majority vote", "Scores on gold"):
        assert (title in full, title in brief) == (True, False)
        assert (title in Path("second.html").read_text()) >= (title in Path("first.html").read_text())
    assert "Scores on gold" not in Path("first.html").read_text()


@pytest.mark.parametrize("name", ["comments", "tickets", "news"])
def test_label_and_analyze_give_the_same_scores_and_sources(weaklabel, name):
    write_rows("data.csv", read_rows(EXAMPLES / f"{name}.csv")[:250])
    rules = EXAMPLES / ("rules.toml" if name == "comments" else f"{name}.toml")
    labelled = weaklabel("label data.csv --gold gold --out out.csv --model m.wl --rules", rules).out
    analysed = weaklabel("analyze data.csv --gold gold --model m.wl").out
    assert "held-out gold rows" in labelled
    assert labelled.split("\n\n")[1:3] == analysed.split("\n\n")[1:3]


def test_gold_that_settles_a_dispute_comes_back_marked_and_moves_no_share(weaklabel):
    kinds = [
        ("great tune band", 200),
        ("url offer", 200),
        ("win url prize", 100),
        ("tune", 100),
        ("great url tune", 60),
    ]
    texts = [f"{text} n{row}" for text, rows in kinds for row in range(rows)]
    rules = {"link": ("spam", "url"), "praise": ("ham", "great"), "win": ("spam", "win")}
    sources = wl.SourceSet(
        [wl.Rule(name, label, keywords=[word]) for name, (label, word) in rules.items()], ["ham", "spam"]
    )
    table = pd.DataFrame({"text": texts, "known": [None] * 660})
    table.loc[np.random.default_rng(0).choice(600, 80, replace=False), "known"] = "ham"
    table.loc[table["known"].notna() & table["text"].str.contains("url"), "known"] = "spam"
    table.to_csv("data.csv", index=False)
    quietly(wl.Pipeline(sources, feature_columns=[], accuracy={"link": 0.99, "praise": 0.7}).fit, table[["text"]]).save(
        "m.wl"
    )
    analyze = "analyze data.csv --model m.wl --gold known"
    before = weaklabel(f"{analyze} --to-settle disputes.csv").out
    rows = read_rows("disputes.csv")
    assert len(rows) == 8
    assert all("great url" in row["text"] for row in rows)
    write_rows("disputes.csv", [row | {"gold": "ham"} for row in rows])
    after = weaklabel(f"{analyze} --gold-file disputes.csv").out
    assert ("Settle a dispute" in before, "Settle a dispute" in after) == (True, False)
    assert re.findall(r"(?m)^(?:ham|spam) .*", after) == re.findall(r"(?m)^(?:ham|spam) .*", before) != []


@pytest.mark.parametrize(
    ("data", "more"),
    [
        ("comments.csv", "--rules rules.toml"),
        ("comments.csv", "--rules rules.toml --sample-size 200"),
        ("comments.csv", "--rules rules.toml --features="),
        (CROWD, ""),
        (CROWD, "--features="),
    ],
)
def test_explain_gives_the_probability_that_label_wrote(weaklabel, data, more):
    weaklabel(f"label {data} {more} --out out.csv --model m.model")
    rows = read_rows("out.csv")
    at = min(range(1, len(rows)), key=lambda at: abs(float(rows[at]["p_spam"]) - 0.7))
    out = weaklabel(f"explain {data} --model m.model --row {at}").out
    assert re.match(f"Row {at}: .*{re.escape(rows[at]['text'])}", " ".join(out.split()))
    assert f"spam {float(rows[at]['p_spam']):.1%}" in out
    assert re.findall(r"[\d.]+%", out)[-1] == f"{float(rows[at]['p_' + rows[at]['weak_label']]):.1%}"
    assert "There is no row 300" in weaklabel.error(f"explain {data} --model m.model --row 300")


@pytest.mark.slow
@pytest.mark.parametrize("size", [200, 300])
def test_the_report_shows_the_probabilities_that_label_wrote(weaklabel, size):
    weaklabel(f"{LABEL} --out out.csv --report report.html --sample-size {size}")
    table = Path("report.html").read_text().partition('id="uncertain-rows-table"')[2]
    shown = np.array(re.findall(r'data-value="(.+?)"', table), float).reshape(-1, 2)
    written = pd.read_csv("out.csv").filter(like="p_").max(axis=1)
    assert shown[:, 1] == pytest.approx(written[shown[:, 0].astype(int)].to_numpy(), abs=1e-5)


def test_a_report_never_replaces_an_input(weaklabel):
    weaklabel(f"{QUICK} --model m.model")
    for name in ("comments.csv", "m.model"):
        assert "an input" in weaklabel.error(f"analyze comments.csv --model m.model --report {name}")


@pytest.mark.slow
def test_a_streams_state_gives_a_report(weaklabel):
    votes = pd.concat(drifting_batches())
    lines = [json.dumps(row) for row in votes.to_dict("records")]
    Path("in.jsonl").write_text("\n".join([*lines, "not json", ""]))
    Path("votes.toml").write_text("classes = [0, 1]\n" + "".join(f'[[votes]]\ncolumn = "{name}"\n' for name in votes))
    weaklabel("stream in.jsonl --rules votes.toml --state state --out out.jsonl --batch-size 500")
    weaklabel("report --state state --out stream.html")
    page = Path("stream.html").read_text()
    assert "The accuracy of source &#39;source_0&#39; fell" in page
    assert "1 line got no label" in page
    assert "holds no stream state" in weaklabel.error("report --state . --out other.html")
    for name in ("state/checkpoint.wl", "in.jsonl", "out.jsonl"):
        assert ".html" in weaklabel.error(f"report --state state --out {name}")


def test_a_streams_report_covers_its_last_rows_and_dates_an_edit_to_its_row(weaklabel):
    lines = [json.dumps({"text": row["text"]}) + "\n" for row in read_rows(EXAMPLES / "comments.csv")]
    stream = "stream in.jsonl --rules rules.toml --state state --out out.jsonl"
    Path("in.jsonl").write_text("".join(lines[:900]))
    weaklabel(stream)
    Path("rules.toml").write_text(
        Path("rules.toml").read_text().replace('["please"]', '["please", "the", "this", "i"]')
    )
    Path("in.jsonl").write_text("".join(lines[:900] + lines[:400]))
    weaklabel(stream)
    weaklabel("report --state state --out stream.html")
    page = html.unescape(Path("stream.html").read_text())
    assert re.search(r"source 'please' rose at about row 901: .* on rows 901 to 1,300", page)
    assert "labelled rows" not in page


def test_each_source_has_one_accuracy_wherever_it_is_shown(weaklabel):
    summary = weaklabel(f"{LABEL} --out out.csv --model m.model --report report.html").out
    analysed, pipeline = weaklabel("analyze comments.csv --model m.model").out, wl.load("m.model")
    analysis, page = wl.Analysis(pipeline, pd.read_csv("comments.csv")), Path("report.html").read_text()
    assert analysis.sources()["accuracy"].tolist() == pipeline.classifier_.accuracy_.tolist()
    for name, accuracy in analysis.sources()["accuracy"].items():
        for text in (summary, analysed, page):
            assert re.search(rf"(?m)(^|<bdi>){name}\b.*[ >]{accuracy:.1%}", text)
        assert f"{accuracy:.1%}" in analysis._repr_html_()
    share = (pd.read_csv("out.csv")["weak_label"] == "ham").mean()
    assert f"Labels given: ham {share:.1%}" in summary


@pytest.mark.parametrize("more", ["", "--features=", "--sample-size 300"])
def test_the_summary_gives_class_shares_whenever_there_is_gold(weaklabel, more):
    out = weaklabel(f"{LABEL} --out out.csv --gold gold {more}").out
    share, low, high = map(float, re.search(r"(?m)^spam .* ([\d.]+)% +(\d+)%-(\d+)%$", out).groups())
    gold = pd.read_csv("comments.csv")["gold"].dropna()
    assert low <= share <= high
    assert abs(share / 100 - (gold == "spam").mean()) < 0.1
    assert f"{len(gold)} held-out gold rows" in out


@pytest.mark.slow
def test_all_prints_every_source(weaklabel):
    pd.DataFrame(panel(200, 40)[0]).add_prefix("judge_").to_csv("panel.csv", index=False)
    assert "Estimated share" not in weaklabel("label panel.csv --votes judge_* --out out.csv --model m.model").out
    for flag, count in (("", 10), ("--all", 40)):
        out = weaklabel(f"analyze panel.csv --model m.model {flag}").out
        assert len(set(re.findall(r"(?m)^judge_\d+(?= +\d)", out))) == count


@pytest.mark.slow
def test_control_characters_in_names_are_shown_as_text(weaklabel):
    text = Path("crowd.csv").read_text().replace("worker_", "w\x1b[2J\x9b").replace(",spam,", ",s\x1b[31m,")
    Path("crowd.csv").write_text(text, "utf-8")
    texts = [
        weaklabel(f"label {CROWD} --out out.csv --model m.model --report report.html").out,
        weaklabel(f"analyze {CROWD} --model m.model").out,
        weaklabel(f"explain {CROWD} --model m.model --row 3").out,
        Path("report.html").read_text("utf-8"),
    ]
    for text in texts:
        assert not {"\x1b", "\x9b"} & set(text)
        assert r"w\x1b[2J\x9b" in text
