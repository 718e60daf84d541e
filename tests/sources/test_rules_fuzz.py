"""Whatever a rules file holds, reading and applying it gives votes or a clear error."""

import random
import re

import pytest

import weaklabel as wl
from weaklabel.hub.sentences import SentenceModel

RULES = r"""classes = ["ham", "spam"]
[[rule]]
name = "link"
label = "spam"
regex = 'https?://|www\.'
unless = [{ keywords = ["song", 7] }, { column = "n", missing = true }]
[[rule]]
name = "listed"
label = "ham"
dictionary = "words.csv"
measure = "words"
below = 5
also = { column = "n", at_least = 0.5, equals = [1, "2", true] }
[[rule]]
name = "late"
label = "ham"
column = "day"
above = 2024-01-31
[[votes]]
column = "judge"
name = "judged"
mapping = { yes = "spam", no = "" }
"""
SIMILAR = """[[similar]]
name = "near"
column = "text"
model = "a/model"
to = { ham = "a song", spam = ["buy", "win"] }
"""
TABLE = {"text": ["www.a song", "word", None], "n": [1, None, 3], "day": ["2024-02-01", "", None], "judge": ["yes"] * 3}
VALUES = [
    *(
        '""',
        '" "',
        '"ham"',
        '"text"',
        '"n"',
        '"."',
        '"/"',
        '"~"',
        r'"\u0000"',
        r'"\u001b[2J"',
        '"İß"',
        f'"{"x" * 300}"',
    ),
    *(
        "'('",
        r"'\'",
        "'a{99999}'",
        "'(?i'",
        "'[[:a:]]'",
        "'*'",
        "0",
        "-1",
        "7",
        "0.5",
        "nan",
        "-inf",
        "9" * 400,
        "9" * 5000,
    ),
    *(
        "true",
        "0001-01-01",
        "9999-12-31T23:59:59-23:59",
        "12:30:00",
        "[]",
        "[[]]",
        '[""]',
        "[1, 2]",
        "[nan]",
        "[{}]",
        "{}",
    ),
    *(
        '{ "" = "" }',
        "{ yes = [] }",
        "{ yes = {} }",
        '{ column = "n" }',
        "{ also = [] }",
        "[true, 1]",
        "[2024-01-01, 1]",
    ),
]
KEYS = [*sorted(set(re.findall(r"(\w+) =", RULES + SIMILAR))), "rule", "votes", "similar", "at_most", '""', "a.b"]


def mutated(text, rng):
    lines = text.split("\n")
    at = rng.randrange(len(lines))
    match rng.randrange(7):
        case 0:
            del lines[at]
        case 1:
            lines.insert(rng.randrange(len(lines)), lines[at])
        case 2:
            lines.insert(at, f"{rng.choice(KEYS)} = {rng.choice(VALUES)}")
        case 3:
            cut = rng.randrange(len(lines[at]) + 1)
            lines[at] = lines[at][:cut] + rng.choice("\"'[]{}=,#\\\0\r\t\ufeff\u201c\u2028é") + lines[at][cut + 1 :]
        case 4:
            lines[at] = f"{lines[at].partition('=')[0]}= {rng.choice(VALUES)}"
        case _:
            start, stop = rng.choice([*re.finditer(r"\"[^\"\n]*\"|(?<== )[\w.-]+", text)]).span()
            return text[:start] + rng.choice(VALUES) + text[stop:]
    return "\n".join(lines)


@pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning")
@pytest.mark.slow
def test_a_damaged_rules_file_gives_votes_or_an_error_that_names_it(tmp_path, monkeypatch):
    monkeypatch.setattr(SentenceModel, "find", lambda name: SentenceModel(str(name), None, "", 1))  # no downloads
    rng, path, opened = random.Random(0), tmp_path / "r.toml", 0
    (tmp_path / "words.csv").write_text("word\n")
    for _ in range(1500):
        text = RULES + SIMILAR
        for _ in range(rng.randint(1, 2)):
            text = mutated(text, rng)
        path.write_bytes(text.encode())
        sources, message = attempt(wl.load_rules, path)
        if message:
            assert str(path) in message, text
            continue
        plain = wl.SourceSet([source for source in sources if not hasattr(source, "to")], sources.classes)
        votes, message = attempt(plain.apply, TABLE)
        assert "It raised" not in message, text
        opened += votes is not None
    assert opened > 75


def attempt(function, argument):
    try:
        return function(argument), ""
    except wl.WeaklabelError as error:
        return None, str(error)
