import os
from pathlib import Path

import pytest
from sentence_models import tiny_model
from workbench_sites import RULES, TEXTS, exported_labels

import weaklabel as wl
from weaklabel.storage import shared_files
from weaklabel.workbench import editing, voting
from weaklabel.workbench.fitting import PageSuggestion


def test_a_preview_counts_what_the_rule_would_do_and_saves_nothing(site):
    site = site()
    site.label(0, "spam"), site.label(4, "ham"), site.label(1, "ham")
    page = site.rows(draft=site.draft(None, label="ham", regex="(?i)win|nothing"))
    assert page["preview"] == {"matched": 15, "new": 5, "conflict": 10, "judged": 2, "right": 1}
    assert page["rows"][2]["cells"] == [{"column": "text", "text": TEXTS[4], "matches": [[0, 3]]}]
    # An edited rule takes its own place, so it neither covers nor contradicts itself.
    assert site.rows(draft=site.draft("free", label="ham"))["preview"] | {"judged": 0, "right": 0} == {
        "matched": 15, "new": 10, "conflict": 0, "judged": 0, "right": 0
    }  # fmt: skip
    assert site.path.read_text() == RULES


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"regex": "(a"}, "In regex, it is not a valid pattern"),
        ({"regex": r"(a+)\1"}, "needs backtracking"),
        ({"keywords": "a", "label": "spom"}, "Did you mean 'spam'"),
        ({"keywords": "a", "column": "txet"}, "Did you mean 'text'"),
        ({}, "nothing to test"),
    ],
)
def test_a_bad_rule_gets_its_cause_and_is_not_saved(site, fields, cause):
    site = site()
    draft = site.draft(None, **{"label": "ham"} | fields)
    assert cause in site.call("POST", "rows", {"draft": draft}, 400)["error"]
    assert cause in site.call("PUT", "source", draft, 400)["error"]
    assert site.path.read_text() == RULES


def test_a_regex_that_would_backtrack_for_ever_is_previewed_and_highlighted(site, monkeypatch):
    site = site(data={"text": ["a" * 200 + "!", "aaa"]})
    page = site.rows(draft=site.draft(None, label="ham", regex="^(a+)+$"))
    assert [(row["row"], row["cells"][0]["matches"]) for row in page["rows"]] == [(1, [[0, 3]])]
    monkeypatch.setattr(voting, "_MOST_SECONDS", -1)
    assert "Simplify it" in site.call("PUT", "source", site.draft(None, label="ham", regex="b"), 400)["error"]


def test_a_rule_that_is_slow_on_a_few_rows_is_not_tried_on_all(site, monkeypatch):
    site, sizes, vote = site(data={"text": TEXTS * 100}), [], wl.Rule.vote
    monkeypatch.setattr(voting.time, "thread_time", lambda: sum(sizes) / 100)
    monkeypatch.setattr(wl.Rule, "vote", lambda rule, rows, *more: sizes.append(len(rows)) or vote(rule, rows, *more))
    assert "Simplify it" in site.call("PUT", "source", site.draft(None, label="ham", regex="b"), 400)["error"]
    assert sizes == [16, 16]


@pytest.mark.parametrize(("mark", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_edits_keep_every_other_byte_and_are_undone_in_turn(site, mark, end):
    def spelt(text):
        return (mark + text.replace("\n", end)).encode()

    site = site(spelt(RULES))
    keys = [site.call("PUT", "source", site.draft("free", keywords='free, "a, b"', unless="song"))["undo"]]
    expected = RULES.replace('["free"]', '["free", "a, b"]\nunless = { keywords = ["song"] }')
    assert site.path.read_bytes() == spelt(expected)
    keys.append(site.call("PUT", "source", site.draft(None, label="ham", regex=r"\d+"))["undo"])
    expected += '\n[[rule]]\nname = "new"\nlabel = "ham"\nregex = \'\\d+\'\n'
    assert site.path.read_bytes() == spelt(expected)
    keys.append(site.call("DELETE", "source", site.draft("music"))["undo"])
    assert site.path.read_bytes() == spelt(
        expected.replace('[[rule]]\nname = "music"\nlabel = "ham"\nkeywords = ["song"]\n', "")
    )
    file = site.call("GET", "file")
    keys.append(site.call("PUT", "file", file | {"text": RULES + "# more\n"})["undo"])
    assert site.path.read_bytes() == spelt(RULES + "# more\n")
    for key in reversed(keys):
        site.call("DELETE", f"edits/{key}")
    assert site.path.read_bytes() == spelt(RULES)


def test_an_edit_made_elsewhere_is_never_overwritten(site):
    site = site()
    free, music, file = (
        site.draft("free", keywords="gift"),
        site.draft("music", keywords="tune"),
        site.call("GET", "file"),
    )
    site.path.write_text(theirs := RULES.replace('["free"]', '["free", "win"]'))
    for method, path, body in [("PUT", "source", free), ("DELETE", "source", free), ("PUT", "file", file)]:
        assert "changed elsewhere" in site.call(method, path, body, 409)["error"]
    key = site.call("PUT", "source", music)["undo"]
    assert site.path.read_text() == theirs.replace("song", "tune")
    site.path.write_text(theirs := site.path.read_text().replace("tune", "air"))
    site.call("DELETE", f"edits/{key}", status=409)
    site.call("PUT", "start", {"task": "classification", "classes": "a, b"}, 409)
    assert site.path.read_text() == theirs


def test_an_edit_is_undone_out_of_turn_and_later_edits_stay(site):
    site = site()
    drafts = site.draft("free", name="prize"), site.draft(None, label="ham", regex="a")
    keys = [site.call("PUT", "source", draft)["undo"] for draft in drafts]
    site.call("PUT", "source", site.draft("music", keywords="tune"))
    for key in keys:
        site.call("DELETE", f"edits/{key}")
    assert site.path.read_text() == RULES.replace("song", "tune")


def test_an_editor_that_saves_during_a_write_wins(tmp_path):
    (path := tmp_path / "file").write_text("old")
    with pytest.raises(shared_files.Conflict):
        shared_files.replace(path, b"old", lambda scratch: (scratch.write_text("ours"), path.write_text("theirs")))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["theirs"]


def test_the_file_and_its_folder_are_synced_before_an_edit_is_confirmed(site, monkeypatch):
    site, synced, sync = site(), [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda handle: (synced.append(os.fstat(handle).st_ino), sync(handle)))
    site.call("PUT", "source", site.draft("free", keywords="gift"))
    assert synced[-2:] == [site.path.stat().st_ino, Path().stat().st_ino]
    site.label(0, "spam")
    assert synced[-2:] == [Path("rules.workbench/gold.csv").stat().st_ino, Path("rules.workbench").stat().st_ino]


def test_a_broken_file_is_shown_with_its_error_and_can_be_mended(site):
    site = site()
    draft = site.draft("free", keywords="gift")
    site.path.write_text(broken := RULES.replace('"music"', '"music'))
    assert "line 12" in site.settled()["problems"]["labelling"]
    site.call("PUT", "source", draft, 409)
    file = site.call("GET", "file")
    assert file["text"] == broken == site.path.read_text()
    assert len(site.overview()["sources"]) == 2
    site.call("PUT", "file", file | {"text": RULES})
    assert not any(site.settled()["problems"].values())


def test_a_file_that_is_not_utf8_is_left_alone(site):
    site = site(data := RULES.replace("Music", "Caf\xe9").encode("cp1252"))
    assert "not UTF-8" in site.settled()["problems"]["labelling"]
    site.call("PUT", "file", site.call("GET", "file"), 400)
    assert site.path.read_bytes() == data


def test_a_link_stays_a_link(site):
    Path("real.toml").write_text(RULES)
    Path("rules.toml").symlink_to("real.toml")
    site = site(None)
    site.call("PUT", "source", site.draft("free", keywords="gift"))
    assert site.path.is_symlink()
    assert "gift" in Path("real.toml").read_text()


def test_only_the_changed_source_is_applied_again_also_when_its_dictionary_changes(site):
    Path("words.txt").write_text("free\n")
    site = site(RULES.replace('keywords = ["free"]', 'dictionary = "words.txt"'))
    before = site.session.view.voting
    Path("words.txt").write_text("free\nnothing\n")
    assert [source["rows"] for source in site.overview()["sources"]] == [20, 15]
    assert site.session.view.voting.changes_from(before) == ["changed free"]
    site.path.write_text(site.path.read_text() + "# only a comment\n")
    site.settled()
    assert len({id(job.votes) for job in site.process.jobs}) == 2


def test_python_rules_are_followed_but_read_only(site):
    code = "import weaklabel as wl\nclasses = ['ham', 'spam']\n"
    code += "@wl.source\ndef f(row):\n    return 'spam' if 'free' in row.text else None\n"
    site = site(code, name="rules.py")
    file = site.call("GET", "file")
    assert file["text"] == code
    assert "read-only" in site.call("PUT", "file", file | {"text": "open('ran', 'w')"}, 400)["error"]
    assert "read-only" in site.call("POST", "rows", {"draft": site.draft(None, label="ham", regex="a")}, 400)["error"]
    site.path.write_text(code.replace("'free'", "'phone'"))
    assert site.overview()["sources"][0]["rows"] == 5
    assert not Path("ran").exists()


@pytest.mark.parametrize("task", ["classification", "multilabel", "tagging"])
@pytest.mark.parametrize("rules", [None, "\n", "# Our rules\n# will go here"])
def test_starting_from_nothing(site, task, rules):
    site = site(rules, {"body": [f"{text}, and so on and so on" for text in TEXTS]})
    assert site.settled()["blank"]
    site.call("PUT", "start", {"task": task, "classes": "a, a", "column": "body"}, 400)
    site.call("PUT", "start", {"task": task, "classes": 'a, "b, c"', "column": "body"})
    assert (site.overview()["classes"], site.rows()["total"]) == (["a", "b, c"], len(TEXTS))
    site.call("PUT", "source", site.draft(None, label='"b, c"', keywords="free", column="body" * (task != "tagging")))
    assert site.overview()["covered"] == 15
    assert wl.load_rules(site.path).task == task
    assert site.path.read_text().startswith(rules or "")


def test_the_start_proposes_the_classes_of_the_gold_and_fits_on_that_alone(site):
    truth = ["spam" if "free" in text else "ham" for text in TEXTS]
    site = site(None, {"text": TEXTS, "truth": truth[:18] + [None] * 12}, gold="truth")
    assert site.call("GET", "start")[0]["classes"] == ["ham", "spam"]
    site.call("PUT", "start", {"task": "classification", "classes": "ham, spam"})
    assert site.fit()["final"]
    assert [row["labels"][0]["label"] for row in site.rows()["rows"]] == truth[:25]
    assert site.call("GET", "rows/20")["parts"]["data"]
    assert exported_labels(site) == truth


@pytest.mark.slow
def test_the_names_of_the_classes_give_the_first_labels_until_they_are_described(site, tmp_path):
    model = str(tiny_model(tmp_path / "tiny"))
    site = site('classes = ["cat", "bank"]\n', {"text": ["the dog", "the loan", "dog", "loan"] * 5}, embed=model)
    assert site.fit()["sources"][0]["from_names"]
    assert [row["labels"][0]["label"] for row in site.rows()["rows"]] == ["cat", "bank"] * 10
    change = {"before": ["cat", "bank"], "after": ["a", "b"], "descriptions": {"a": "bank", "b": "cat"}}
    site.call("PUT", "classes", change)
    assert site.fit()["descriptions"] == {"a": ["bank"], "b": ["cat"]}
    assert [row["labels"][0]["label"] for row in site.rows()["rows"]] == exported_labels(site) == ["b", "a"] * 10


@pytest.mark.parametrize("name", ["free", "music"])
def test_a_deleted_rule_comes_back_in_its_place_after_an_editor_has_saved(site, name):
    site = site()
    site.call("DELETE", "source", site.draft(name))
    site.path.write_text(site.path.read_text().replace("two of them", "just two"))
    (edit,) = site.settled()["edits"]  # which a reloaded page gets too
    site.call("DELETE", f"edits/{edit['key']}")
    assert site.path.read_text().split() == RULES.replace("two of them", "just two").split()
    assert site.settled()["edits"] == []


def test_a_fault_in_another_rule_is_named_as_that_rules(site):
    site = site()
    draft = site.draft("free", keywords="gift")
    site.path.write_text(RULES.replace('keywords = ["song"]', "regex = '(song'"))
    assert "line 14 ('music')" in site.call("PUT", "source", draft, 400)["error"]


def test_advice_is_accepted_only_while_its_rule_is_in_the_file(site):
    site = site()
    advice = PageSuggestion("exception", "", "Why.", [], [], "free", {"keywords": ["song"]}, "")
    editing.accept(site.session, advice)
    assert site.overview()["sources"][0]["rows"] == 10
    assert site.settled()["edits"][0]["suggestion"]["text"] == "Why."
    site.call("DELETE", "source", site.draft("free"))
    assert site.settled()["edits"][0]["suggestion"] is None


def test_what_the_user_knows_survives_edits_and_starts_a_new_fit(site):
    known = 'class_balance = { "ham" = 0.7, spam = 0.3 }\nordered = true\ncatch_all = "ham"\n'
    rules = RULES.replace("# Prizes", f"{known}# Prizes").replace('["free"]', '["free"]\naccuracy = 0.9')
    site = site(rules)
    site.call("PUT", "source", site.draft("free", keywords="win"))
    site.call("PUT", "classes", {"before": ["ham", "spam"], "after": ["fine", "spam"]})
    assert site.path.read_text() == rules.replace('["free"]', '["win"]').replace("ham", "fine")
    site.settled()
    before = site.rows()["rows"][3]["labels"]
    site.path.write_text(site.path.read_text().replace("0.7", "0.1").replace("0.3", "0.9"))
    site.settled()
    assert site.rows()["rows"][3]["labels"] != before


def test_a_subset_is_previewed_saved_filtered_and_deleted_beside_a_rule_of_its_name(site):
    site = site(data={"text": TEXTS * 2, "channel": ["mail", "mail", "mail", "chat", "chat"] * 12})
    draft = {"subset": True, "text": "[[subset]]", "fields": {"name": "free", "column": "channel", "equals": "mail"}}
    assert site.rows(draft=draft)["preview"] == {"matched": 36, "new": 6, "conflict": 6, "gold": 0}
    site.call("PUT", "source", draft)
    subset = site.fit()["subsets"][0]
    assert (subset["name"], subset["rows"], site.rows(subset="free")["total"]) == ("free", 36, 36)
    assert {source["name"]: source["votes"] for source in subset["sources"]} == {"free": 18, "music": 18}
    text = site.call("GET", "source?name=free&subset=true")["text"]
    site.call("DELETE", "source", {"name": "free", "subset": True, "before": text, "text": text})
    assert site.path.read_text() == RULES
    assert not any(subset["named"] for subset in site.overview()["subsets"])
