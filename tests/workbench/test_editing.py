import os
import tomllib
from pathlib import Path

import pytest
from benches import RULES, TEXTS

import weaklabel as wl
from weaklabel.workbench import disk, voting
from weaklabel.workbench.rules_text import blocks, with_fields, with_unless


def test_a_preview_counts_what_the_rule_would_do_and_saves_nothing(site):
    site = site()
    site.label(0, 1), site.label(4, 0), site.label(1, 0)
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


def test_sources_are_found_past_strings_that_look_like_headers_or_comments():
    prompt = "[[prompt]]\nname = 'p'\ntemplate = '''\n[[rule]]\nname = 'no'\n# {text}'''"
    rule = "[[ Rule ]]\nName = 'r'\n[Rule.unless]\nkeywords = ['a']"
    found = blocks(f"classes = [\n[['a']]\n]\n{prompt}\n# after\n\n{rule}")
    assert {name: block.text for name, block in found.items()} == {"p": prompt, "r": rule}
    assert tomllib.loads(with_fields(rule, {"name": "s", "unless": "b"})) == {
        "Rule": [{"Name": "s", "unless": {"keywords": ["b"]}}]
    }


@pytest.mark.parametrize(
    "unless",
    [
        "",
        'unless = { keywords = ["b"] }  # why',
        "unless = { regex = 'b', also = { regex = 'a' } }",
        "unless = [{ regex = 'b' }]",
        "[rule.unless]\nregex = 'b'",
        "[[rule.unless]]\nregex = 'b'",
    ],
)
def test_an_exception_joins_whatever_the_rule_had(tmp_path, unless):
    rule = f"[[rule]]\nname = 'r'  # kept\nlabel = 'x'\nkeywords = ['a']\n{unless}".strip()
    text = with_unless(rule, {"column": "text", "keywords": ["c"]})
    (tmp_path / "r.toml").write_text(f"classes = ['x', 'y']\n{text}")
    votes = wl.load_rules(tmp_path / "r.toml").apply(["a", "a b", "a c"])
    assert votes.has_votes.tolist() == [True, not unless, False]
    assert text.count("#") == rule.count("#")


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
    with pytest.raises(disk.Conflict):
        disk.replace(path, b"old", lambda scratch: (scratch.write_text("ours"), path.write_text("theirs")))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["theirs"]


def test_the_file_and_its_folder_are_synced_before_an_edit_is_confirmed(site, monkeypatch):
    site, synced, sync = site(), [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda handle: (synced.append(os.fstat(handle).st_ino), sync(handle)))
    site.call("PUT", "source", site.draft("free", keywords="gift"))
    assert synced[-2:] == [site.path.stat().st_ino, Path().stat().st_ino]
    site.label(0, 1)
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
    before = site.bench.view.voting
    Path("words.txt").write_text("free\nnothing\n")
    assert [source["rows"] for source in site.overview()["sources"]] == [20, 15]
    assert site.bench.view.voting.changes_from(before) == ["changed free"]
    site.path.write_text(site.path.read_text() + "# only a comment\n")
    site.settled()
    assert len({id(job.votes) for job in site.worker.jobs}) == 2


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
@pytest.mark.parametrize("rules", [None, "\n"])
def test_starting_from_nothing(site, task, rules):
    site = site(rules, {"body": [f"{text}, and so on and so on" for text in TEXTS]})
    assert site.settled()["blank"]
    site.call("PUT", "start", {"task": task, "classes": "a, a", "column": "body"}, 400)
    site.call("PUT", "start", {"task": task, "classes": 'a, "b, c"', "column": "body"})
    assert (site.overview()["classes"], site.rows()["total"]) == (["a", "b, c"], len(TEXTS))
    site.call("PUT", "source", site.draft(None, label='"b, c"', keywords="free", column="body" * (task != "tagging")))
    assert site.overview()["covered"] == 15
    assert wl.load_rules(site.path).task == task
