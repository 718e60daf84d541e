import html
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import LABEL, read_rows
from reviewed import drifting_batches, panel

import weaklabel as wl

QUICK = f"{LABEL} --out out.csv --features="
CROWD = "crowd.csv --triples item,worker,answer"


def test_analyze_prints_every_table_and_writes_the_report(weaklabel):
    weaklabel(f"{LABEL} --out out.csv --model m.model --report first.html")
    out = weaklabel("analyze comments.csv --model m.model --gold gold --report second.html").out
    for title in ("What to do next", "Sources", "Precision and recall", "Against majority vote", "Scores on gold"):
        assert f"\n{title}" in out
    assert "too high" not in out
    assert "Scores on gold" not in Path("first.html").read_text()
    assert "Scores on gold" in Path("second.html").read_text()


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
    assert re.match(f"Row {at}: .*{re.escape(rows[at]['text'])}", out)
    assert f"spam {float(rows[at]['p_spam']):.1%}" in out
    assert re.findall(r"[\d.]+%", out)[-1] == f"{float(rows[at]['p_' + rows[at]['weak_label']]):.1%}"
    assert "There is no row 300" in weaklabel.error(f"explain {data} --model m.model --row 300")


@pytest.mark.parametrize("size", [200, 300])
def test_the_report_shows_the_probabilities_that_label_wrote(weaklabel, size):
    weaklabel(f"{LABEL} --out out.csv --report report.html --sample-size {size}")
    table = Path("report.html").read_text().partition('id="row-table"')[2]
    shown = np.array(re.findall(r'data-value="(.+?)"', table), float).reshape(-1, 2)
    written = pd.read_csv("out.csv").filter(like="p_").max(axis=1)
    assert shown[:, 1] == pytest.approx(written[shown[:, 0].astype(int)].to_numpy(), abs=1e-5)


def test_a_report_never_replaces_an_input(weaklabel):
    weaklabel(f"{QUICK} --model m.model")
    for name in ("comments.csv", "m.model"):
        assert "an input" in weaklabel.error(f"analyze comments.csv --model m.model --report {name}")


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


def test_each_source_has_one_accuracy_wherever_it_is_shown(weaklabel):
    summary = weaklabel(f"{LABEL} --out out.csv --model m.model --report report.html").out
    analysed, pipeline = weaklabel("analyze comments.csv --model m.model").out, wl.load("m.model")
    analysis, page = wl.Analysis(pipeline, pd.read_csv("comments.csv")), Path("report.html").read_text()
    assert analysis.sources()["accuracy"].tolist() == pipeline.classifier_.accuracy_.tolist()
    for name, accuracy in analysis.sources()["accuracy"].items():
        for text in (summary, analysed, page):
            assert re.search(rf"(?m)(^|<bdi>){name}\b.*[ >]{accuracy:.1%}", text)
        assert f"{accuracy:.1%}" in analysis._repr_html_()
    assert all(
        f"Label model: {pipeline.label_model_.diagnosis_}" in html.unescape(text) for text in (summary, analysed, page)
    )
    share = (pd.read_csv("out.csv")["weak_label"] == "ham").mean()
    assert f"Labels given: ham {share:.1%}" in summary


@pytest.mark.parametrize("more", ["", "--features=", "--sample-size 300"])
def test_the_summary_gives_class_shares_whenever_there_is_gold(weaklabel, more):
    out = weaklabel(f"{LABEL} --out out.csv --gold gold {more}").out
    share, low, high = map(float, re.search(r"(?m)^spam +([\d.]+)% +([\d.]+)%-([\d.]+)%", out).groups())
    gold = pd.read_csv("comments.csv")["gold"].dropna()
    assert low < share < high
    assert abs(share / 100 - (gold == "spam").mean()) < 0.1
    assert f"{len(gold)} gold rows" in out


def test_all_prints_every_source(weaklabel):
    pd.DataFrame(panel(200, 40)[0]).add_prefix("judge_").to_csv("panel.csv", index=False)
    assert "Estimated share" not in weaklabel("label panel.csv --votes judge_* --out out.csv --model m.model").out
    for flag, count in (("", 30), ("--all", 40)):
        out = weaklabel(f"analyze panel.csv --model m.model {flag}").out
        assert len(set(re.findall(r"(?m)^judge_\d+(?= +\d)", out))) == count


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
