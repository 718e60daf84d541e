import re
import tomllib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planted_votes import noisy_votes
from reviewed import comments, comments_pipeline, comments_pipeline_without_gold, first, panel, quietly, steps_of

import weaklabel as wl


def pasted(sources, suggestions):
    """The sources once each suggestion's TOML has replaced its rule, or joined the others."""
    rules = {source.name: source for source in sources}
    for toml in suggestions["toml"]:
        (table,) = tomllib.loads(toml)["rule"]
        rules[table["name"]] = wl.Rule(**table)
    return wl.SourceSet(rules.values(), sources.classes)


def planted(cells, classes=("ham", "spam"), name="eager", column="extra"):
    """The rule ``name`` is wrong on the 40 rows that hold ``cells[1]``. 30 rows with ``cells[2]`` have no votes.

    Ten of those have gold.
    """
    kinds = [("buy cash prize", 0, 150), ("buy tune band", 1, 40), ("tune band", 2, 150), ("hello", 2, 30)]
    table = pd.DataFrame([(text, cells[at]) for text, at, rows in kinds for _ in range(rows)], columns=["text", column])
    labels = {name: ("buy", 1), "cash": ("cash", 1), "tune": ("tune", 0), "band": ("band", 0)}
    rules = [wl.Rule(rule, classes[code], keywords=[word]) for rule, (word, code) in labels.items()]
    sources = wl.SourceSet(rules, classes)
    votes = sources.apply(table)
    y = [None] * 360 + [classes[0]] * 10
    return table, sources, wl.Analysis(wl.MajorityVote().fit(votes), table[[column]], votes=votes, sources=sources, y=y)


def test_the_examples_flaws_are_found_and_their_toml_mends_them():
    pipeline, table = comments_pipeline(), comments()
    suggestions = wl.Analysis(pipeline, table, gold="gold").suggestions()
    assert set(suggestions.query("kind == 'unless'")["source"]) == {"check_out", "please", "music"}
    before, after = (
        wl.Analysis(wl.MajorityVote().fit(each.apply(table)), table, gold="gold", sources=each).evaluation().iloc[0]
        for each in (pipeline.sources, pasted(pipeline.sources, suggestions))
    )
    assert after["accuracy"] > before["accuracy"] + 0.1
    assert after["coverage"] > before["coverage"] - 0.15


def test_a_suggestions_figures_and_examples_are_those_of_the_pasted_rule():
    pipeline, table = comments_pipeline(), comments()
    suggestions, before = (
        wl.Analysis(pipeline, table, gold="gold").suggestions(),
        pipeline.sources.apply(table).to_frame(),
    )
    uncovered = before.isna().all(axis=1)
    assert set(suggestions["kind"]) == {"unless", "rule"}
    for at, each in enumerate(suggestions.itertuples()):
        votes = pasted(pipeline.sources, suggestions[at : at + 1]).apply(table).to_frame()[each.source].notna()
        changed = votes & uncovered if each.kind == "rule" else before[each.source].notna() & ~votes
        uncovered &= ~changed
        assert changed.sum() == each.rows
        assert changed[each.examples].all()


@pytest.mark.parametrize(
    ("cells", "keys"),
    [
        (("shop", "Radio", "home"), {"equals"}),
        (("shop", None, "home"), {"missing"}),
        (("1.5", "90.25", "0.5"), {"above"}),
        (("快来 买 东西 吧", "好听的 歌曲 啊", "你好 世界 呀"), {"keywords"}),
    ],
)
def test_conditions_on_any_kind_of_column(cells, keys):
    table, sources, analysis = planted(cells)
    suggestions = analysis.suggestions()
    assert suggestions[["kind", "source", "rows"]].to_numpy().tolist()[0] == ["unless", "eager", 40]
    assert set(suggestions["condition"][0]) == {"column", *keys}
    votes = pasted(sources, suggestions).apply(table).to_frame()
    assert votes["eager"].count() == 150
    assert votes[340:].stack().dropna().eq("ham").all()


AWKWARD = st.text("\"'\\\n\t\x01\x7f#=[]{}é😀 a", min_size=1, max_size=6).map("x{}y".format)


@pytest.mark.slow
@settings(max_examples=4)
@given(AWKWARD)
def test_the_toml_is_valid_whatever_the_users_text(text):
    table, sources, analysis = planted(("a", text, f"z{text}"), (text, "spam"), name=text, column=f"c{text}")
    suggestions = analysis.suggestions()
    assert "rule" in suggestions["kind"].tolist()
    mended = pasted(sources, suggestions)
    assert mended.apply(table).has_votes.all()
    assert len(mended) == 5


def test_gold_vetoes_an_exception():
    table, sources, _ = planted(("shop", "radio", "home"))
    gold = np.where(np.arange(len(table)) // 3 == 51, "spam", None)  # three of the forty rows
    votes = sources.apply(table)
    judged = wl.Analysis(wl.MajorityVote().fit(votes), table[["extra"]], votes=votes, y=gold)
    assert "unless" not in judged.suggestions()["kind"].tolist()


def test_words_that_mean_nothing_give_no_suggestions():
    votes, _ = panel(2_000, k=2, coverage=0.25)
    words = np.random.default_rng(0).integers(200, size=(2_000, 8))
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    assert wl.Analysis(quietly(wl.LabelModel().fit, votes), texts, votes=votes).suggestions().empty


def test_a_source_that_is_wrong_on_gold_is_the_first_thing_to_check():
    votes, gold = panel(k=2)
    votes[:, 3] = np.where(votes[:, 3] < 0, -1, 1 - gold)
    analysis = wl.Analysis(wl.MajorityVote().fit(votes), votes=votes, y=gold)
    (step,) = steps_of(analysis, "Check poor sources")
    assert step.source == "source_3"
    assert step.rows.tolist() == np.flatnonzero(votes[:, 3] >= 0).tolist()
    assert "1. Check poor sources" in str(analysis)


def test_the_worst_worker_is_named_first_and_with_counts_however_few_their_votes():
    rng = np.random.default_rng(0)
    gold = rng.integers(4, size=300)
    votes = noisy_votes(rng, gold, np.array([0.8, 0.8, 0.8, 0.6, 0.2, 0.8]), 1.0, 4)
    votes[:, 5] = first((gold + 1) % 4, 5)
    (step,) = steps_of(wl.Analysis(quietly(wl.LabelModel().fit, votes), votes=votes, y=gold), "Check poor sources")
    assert re.findall(r"source_\d", step.text) == ["source_5", "source_4"]
    assert "0 of 5 on gold" in step.text
    assert "300 votes" in step.text


def test_a_new_rule_needs_gold_that_vouches_for_it():
    """The labels on the rows with votes agree with 'home', so only gold can tell if it holds on the others."""
    table, sources, vouched = planted(("shop", "radio", "home"))
    assert vouched.suggestions()["kind"].tolist() == ["unless", "rule"]
    votes = sources.apply(table)
    model = wl.MajorityVote().fit(votes)
    against = (
        [None] * 300 + ["ham"] * 40 + [None] * 26 + ["spam"] * 4
    )  # right where there are votes, and wrong elsewhere
    for y in (None, [None] * 369 + ["ham"], against):
        assert "rule" not in wl.Analysis(model, table[["extra"]], votes=votes, y=y).suggestions()["kind"].tolist()


def test_without_gold_no_step_rests_on_the_labels_alone():
    analysis = wl.Analysis(comments_pipeline_without_gold(), comments().drop(columns="gold"))
    assert set(analysis.suggestions()["kind"]) == {"unless"}
    assert not steps_of(analysis, "Read a source's errors")


def test_no_exception_is_a_piece_of_a_contraction():
    texts = ["buy cash"] * 150 + ["buy we've"] * 40 + ["they've"] * 300
    fires = np.array(["buy" in text for text in texts])
    votes = np.column_stack([np.where(fires, 1, -1), *[np.where(np.arange(490) < 150, -1, 0)] * 2])
    assert wl.Analysis(wl.MajorityVote().fit(votes), texts, votes=votes).suggestions().empty


def test_rows_to_label_are_a_fair_draw_distinct_and_without_gold():
    votes, gold = panel(2_000)
    model, y = quietly(wl.LabelModel().fit, votes), np.where(np.arange(2_000) < 500, gold, -1)
    table = pd.DataFrame({"text": [f"about item {row // 2} here" for row in range(2_000)]}, np.arange(2_000) + 7)
    analysis, wrong = wl.Analysis(model, table, votes=votes, y=y), model.predict(votes) != gold
    chosen = analysis.rows_to_label(200)
    assert chosen["text"].nunique() == 200
    assert chosen.index.min() >= 507
    drawn = np.concatenate([analysis.rows_to_label(random_state=seed).index - 7 for seed in range(10)])
    assert wrong[drawn].mean() == pytest.approx(wrong[500:].mean(), abs=0.04)
    assert chosen[:50].equals(analysis.rows_to_label(50))
    assert len(analysis.rows_to_label(5_000)) == 1_500


def test_rows_to_label_go_by_their_ids_without_a_table():
    votes = wl.Votes.from_triples([("a", "w1", "x"), ("a", "w2", "x"), ("b", "w1", "x"), ("b", "w2", "y")])
    chosen = wl.Analysis(wl.MajorityVote().fit(votes), votes=votes).rows_to_label()
    assert chosen["p_x"].to_dict() == {"a": 1, "b": 0.5}


def rivals(backed):
    """'link' wins against 'praise' on 60 rows, and rightly so only if their other words are ``backed`` as spam."""
    kinds = [("great tune band", 200), ("url offer", 200), ("win cash prize", 100), ("tune band", 100)]
    kinds.append((f"great url {'cash prize' if backed else 'tune band'}", 60))
    table = pd.DataFrame({"text": [text for text, rows in kinds for _ in range(rows)]})
    rules = [wl.Rule("link", "spam", keywords=["url"]), wl.Rule("praise", "ham", keywords=["great"])]
    sources = wl.SourceSet([*rules, wl.Rule("win", "spam", keywords=["win"])], ["ham", "spam"])
    model = LinkWins().fit(sources.apply(table))
    return lambda **gold: wl.Analysis(model, table, sources=sources, **gold)


class LinkWins(wl.MajorityVote):
    def probabilities(self, votes):
        return np.where(votes.to_array()[:, :1] == 1, [0.1, 0.9], super().probabilities(votes))


def test_one_rules_word_against_anothers_is_a_dispute_until_gold_settles_it():
    analyse = rivals(backed=False)
    assert "unless" not in analyse().suggestions()["kind"].tolist()
    (dispute,) = steps_of(analyse(), "Settle a dispute")
    assert "On 60 rows containing 'url', 'link' votes against 'praise'" in dispute.text
    assert min(dispute.examples) >= 600
    for gold, exceptions in (("ham", 0), ("spam", 1)):
        settled = analyse(y=np.where(np.isin(range(660), dispute.examples), gold, None))
        assert not steps_of(settled, "Settle a dispute")
        assert len(offered := steps_of(settled, "Add an exception")) == exceptions
    assert "Gold agrees on 8 of 8 rows" in offered[0].text
    assert offered[0].toml.startswith("# Replaces the rule")


def test_no_dispute_is_raised_where_every_row_has_gold():
    evenly_split = np.where(np.arange(660) % 2, "ham", "spam")
    assert not steps_of(rivals(backed=False)(y=evenly_split), "Settle a dispute")


def test_the_rows_other_words_can_settle_a_dispute():
    analysis = rivals(backed=True)()
    assert analysis.suggestions().iloc[0][["kind", "source", "rows"]].tolist() == ["unless", "praise", 60]
    assert not steps_of(analysis, "Settle a dispute")


@pytest.mark.parametrize(
    "test", [{"keywords": ["buy", "sent"]}, {"keywords": ["buy", "sent it"]}, {"regex": "buy|sent"}, None]
)
def test_no_exception_is_the_sources_own_keyword(test):
    texts = ["buy cash"] * 150 + ["sent it tune band"] * 40 + ["tune band"] * 300
    rules = [
        wl.Rule("eager", 1, **(test or {"regex": "buy|sent"})),
        *(wl.Rule(w, 0, keywords=[w]) for w in ("tune", "band")),
    ]
    sources = wl.SourceSet(rules, [0, 1])
    votes = sources.apply(pd.DataFrame({"text": texts}))
    analysis = wl.Analysis(wl.MajorityVote().fit(votes), texts, votes=votes, sources=test and sources)
    (condition,) = analysis.suggestions().query("kind == 'unless'")["condition"]
    assert condition["keywords"] in (["tune"], ["band"], ["tune band"])


def test_a_sources_faults_make_one_exception_and_alike_words_count_once():
    texts = ["buy cash"] * 150 + ["buy radio station"] * 40 + ["buy album"] * 30 + ["radio station album"] * 300
    fires = np.array(["buy" in text for text in texts])
    votes = np.column_stack([np.where(fires, 1, -1), *[np.where(np.arange(520) < 150, -1, 0)] * 2])
    (edit,) = wl.Analysis(wl.MajorityVote().fit(votes), texts, votes=votes).suggestions().itertuples()
    assert (edit.rows, len(edit.condition["keywords"])) == (70, 2)
    assert " or " in edit.text


@pytest.mark.slow
def test_links_do_not_overrule_praise_in_real_tweets(shared):
    folder = shared / "corpora" / "airline"
    table = pd.read_parquet(folder / "data.parquet")[["text"]]
    pipeline = quietly(wl.Pipeline(wl.load_rules(folder / "rules.toml")).fit, table)
    for condition in wl.Analysis(pipeline, table).suggestions(10).query("kind == 'unless'")["condition"]:
        assert not re.search(r"http|\bco\b", " ".join(condition["keywords"]))


def test_each_weak_spot_that_a_subset_shows_gets_advice():
    analysis = wl.Analysis(comments_pipeline(), comments(), gold="gold")
    weak = analysis.subsets().query("accuracy_inside < accuracy_outside - 0.3")["source"]
    advice = " ".join(
        step.text for title in ("Add an exception", "Settle a dispute") for step in steps_of(analysis, title)
    )
    assert len(weak)
    assert all(repr(name) in advice for name in weak)
