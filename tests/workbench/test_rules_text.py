"""Edits to the text of a rules file change what they are about, and keep every comment."""

import random
import re
import tomllib

import pytest

import weaklabel as wl
from weaklabel.workbench.rules.classes import with_added, with_descriptions, with_renamed
from weaklabel.workbench.rules.forms import with_fields, with_unless
from weaklabel.workbench.rules.text import BlockKey, blocks, replaced, restored

COMMENTED = """[[rule]]
name = "r"
label = "x"
keywords = [  # gifts
    "free",  # the commonest
    # from the spring
    "win", 'prize #1',
    "cash"  # last
]  # more to come
unless = { keywords = ["song"] }"""


def test_sources_are_found_past_strings_that_look_like_headers_or_comments():
    prompt = "[[prompt]]\nname = 'p'\ntemplate = '''\n[[rule]]\nname = 'no'\n# {text}'''"
    rule = "[[ Rule ]]\nName = 'r'\n[Rule.unless]\nkeywords = ['a']"
    found = blocks(f"classes = [\n[['a']]\n]\n{prompt}\n# after\n\n{rule}")
    assert {key.name: block.text for key, block in found.items()} == {"p": prompt, "r": rule}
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


def test_a_keyword_joins_a_list_with_comments_on_a_line_of_its_own():
    expected = COMMENTED.replace('"cash"  # last', '"cash",  # last\n    "gift",')
    assert with_fields(COMMENTED, {"keywords": "free, win, prize #1, cash, gift"}) == expected


@pytest.mark.parametrize(
    "text",
    [
        COMMENTED,
        "[[rule]]\nkeywords = ['free', # a\n  'win', 'prize #1', 'cash']",
        "[[rule]]\nkeywords = [\n'free'\n,'win' # a\n,]",
    ],
)
def test_any_edit_of_a_list_keeps_its_comments(text):
    rng = random.Random(0)
    for _ in range(100):
        words = rng.sample(["free", "win", "prize #1", "cash", "gift", "a]b", "new"], rng.randint(1, 6))
        edited = with_fields(text, {"keywords": ", ".join(words)})
        assert tomllib.loads(edited)["rule"][0]["keywords"] == words
        assert re.findall("# .*", edited) == re.findall("# .*", text)


def test_a_table_of_settings_below_a_rule_is_no_part_of_it():
    rule, settings = "[[rule]]\nname = 'r'", "# shares\n[class_balance]\na = 0.5\n\n[descriptions]\na = 'An a'\n"
    text = f"classes = ['a']\n\n{rule}\n\n{settings}"
    (block,) = blocks(text).values()
    assert (block.text, replaced(text, block, "")) == (rule, f"classes = ['a']\n\n{settings}")


def test_a_restored_rule_takes_no_key_from_the_rule_above_it():
    first, second = "[[rule]]\nname = 'a'\n", "# about b\n[[rule]]\nname = 'b'\n"
    text = restored(f"{first}# about b\nregex = 'new'\n", first + second, BlockKey("b"))
    assert tomllib.loads(text)["rule"] == [{"name": "a", "regex": "new"}, {"name": "b"}]


def test_a_class_is_renamed_wherever_it_is_a_class_and_nowhere_else():
    text = """classes = [OLD, "label"]  # spam
catch_all = OLD
class_balance = { KEY = 0.5, label = 0.5 }
[descriptions]
KEY = "spam"
[[rule]]
name = "spam"
label = [OLD]
keywords = ["spam"]
unless = [{ equals = "spam" }]
[[votes]]
column = "spam"
mapping = { spam = OLD, other = ["label", OLD] }
"""
    old, new = text.replace("OLD", "'Spam'").replace("KEY", "spam"), re.sub("OLD|KEY", '"junk mail"', text)
    assert with_renamed(old, {"spam": "junk mail"}) == new
    swapped = tomllib.loads(with_renamed(old, {"spam": "label", "label": "spam"}))
    assert (swapped["classes"], swapped["rule"][0]["label"]) == (["label", "spam"], ["label"])


@pytest.mark.parametrize("classes", ['["a]", "b"]  # two', "[\r\n  'a]',  # first\r\n  'b',\r\n]"])
def test_a_class_is_added_at_the_end(classes):
    text = with_added(f"# classes = []\r\nClasses = {classes}\r\n", ["c", "d"])
    assert tomllib.loads(text)["Classes"] == ["a]", "b", "c", "d"]
    assert (text.count("#"), text.count("\n")) == (2, text.count("\r\n"))


@pytest.mark.parametrize(
    "present", ["", "descriptions = { A = 'old', b = 'old' }\n", "[descriptions]\nb = 'old'  # why\n"]
)
def test_descriptions_are_set_and_taken_out(present):
    text = with_descriptions(f"classes = ['a', 'b']\n{present}[[rule]]\nname = 'r'\n", {"a": "new", "b": " "})
    tables = tomllib.loads(text)
    assert (list(tables["descriptions"].values()), tables["rule"]) == (["new"], [{"name": "r"}])
