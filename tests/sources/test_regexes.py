"""Rules' regexes against Python's ``re``."""

import random
import re
import sys

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import weaklabel as wl
from weaklabel.text.regexes import Regex, Texts

# Among them: dotless and dotted i, the Kelvin sign, long s, final sigma, a combining accent, and unusual spaces.
LETTERS = "aabAiIkKsw_1 \n\n.-éÉß\u0131\u0130\u212a\u017f\u03c2\u03a3я免٣²\u0301\xa0\x1c\x0b\x85\r\0😀"
CHARACTERS = [
    *map(re.escape, LETTERS),
    *[
        r".",
        r"\w",
        r"\W",
        r"\d",
        r"\D",
        r"\s",
        r"\S",
        r"\n",
        r"\u00e9",
        r"\x41",
        r"\012",
        r"[^a]",
        r"[a-z]",
        r"[^\W\d]",
        r"[\s.]",
    ],
]
CHARACTERS += ["[\u0430-\u044f]", "[]a]", "[^]k]", r"[\b]", "{", "{}", r"\N{DIGIT ONE}"]
POSITIONS = [r"\b", r"\b", r"\B", "^", "$", "$", r"\A", r"\Z"]
REPEATS = ["", "", "", "", "*", "+", "?", "*?", "{2}", "{,2}", "{1,}", "{01,2}", "{,}", "{0}"]


def found(pattern, texts):
    return Regex(pattern).found_in(Texts(pa.array(texts, pa.large_string()))).tolist()


def random_pattern(rng, depth=2):
    def part():
        if rng.random() < 0.3:
            return rng.choice(POSITIONS)
        if depth and rng.random() < 0.25:
            opening = rng.choice(["(", "(?:", "(?i:", "(?-i:", "(?s:"])
            return f"{opening}{random_pattern(rng, depth - 1)}){rng.choice(REPEATS)}"
        return rng.choice(CHARACTERS) + rng.choice(REPEATS)

    return "|".join("".join(part() for _ in range(rng.randint(1, 3))) for _ in range(rng.choice([1, 1, 2])))


def differences(seed, patterns):
    rng = random.Random(seed)
    for _ in range(patterns):
        pattern = rng.choice(["", "", "(?i)", "(?m)", "(?s)", "(?a)", "(?im)", "(?x) # note\n "]) + random_pattern(rng)
        letters = rng.choice([LETTERS, LETTERS[:16], rng.sample(LETTERS, 4)])
        texts = ["".join(rng.choices(letters, k=rng.randint(0, 5))) for _ in range(60)]
        try:
            expected = [bool(re.search(pattern, text)) for text in texts]
        except re.error:
            continue
        yield from ((pattern, t) for t, a, b in zip(texts, found(pattern, texts), expected, strict=True) if a != b)


def test_random_patterns_match_what_python_matches():
    assert list(differences(0, 600)) == []


@pytest.mark.parametrize("pattern", [r"\w", r"\d", r"\s", r"(?i)[a-z]", r"\b", r"(?a)\W"])
def test_every_character_is_classed_as_python_classes_it(pattern):
    points = [*range(0xD800), *range(0xE000, sys.maxunicode, 97)]
    assert found(pattern, list(map(chr, points))) == [bool(re.search(pattern, chr(point))) for point in points]


@pytest.mark.parametrize(
    ("regex", "texts"),
    [
        (r"\b(café|thé)\b", ["un thé!", "théâtre"]),
        ("\\b[\u0430-\u044f]+\\b", ["ну да", "д1"]),
        (r"\bcaf\b", ["caf!", "café"]),
        (r"check\s+out", ["check\xa0out", "checkout"]),
        (r"(?m:a$)|b$", ["b\n", "b\nc\n"]),
        (r"^[\pL\s]+\b!", ["é\xa0é!", "é\xa0!"]),
    ],
)
def test_a_rule_votes_on_the_first_text_only(regex, texts):
    votes = wl.SourceSet([wl.Rule("r", 1, regex=regex)], [0, 1]).apply([*texts, None])
    assert votes.has_votes.tolist() == [True, False, False]


@pytest.mark.parametrize(
    "pattern",
    [
        r"\pL\PL",
        r"\p{Cyrillic}",
        r"(?i)\p{Lu}",
        r"[[:alpha:]]+1",
        r"[^[:^digit:]a]",
        r"a\z",
        r"\Q.-\E+",
        r"\x{e9}",
        r"a(?i)k|b",
        r"(?U)a+",
        r"[\pN-]",
        r"^*a",
    ],
)
def test_what_only_re2_can_say_keeps_its_meaning(pattern):
    rng = random.Random(0)
    texts = ["".join(rng.choices(LETTERS, k=4)) for _ in range(2000)]
    assert found(pattern, texts) == pc.match_substring_regex(pa.array(texts), pattern).to_pylist()


@pytest.mark.parametrize("pattern", [r"\b(\w+\s?)+$", r"(é+)+\b$", r"(.*\w){20}b\b"])
def test_no_pattern_backtracks_on_any_script(pattern):
    assert found(pattern, ["é" * 100_000 + "!\n"]) == [False]


def test_a_long_repeat_of_a_wide_class_fits():
    text = "".join(map(chr, range(0x80, 0x3000))) + "é" * 1000
    assert found(r"\w{1000}\b", [text, text[:-1000]]) == [True, False]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        *[(pattern, "look-around or back-ref") for pattern in ("a(?=b)", "(?<!a)b", r"(a)\1", "(?P<x>a)(?P=x)")],
        *[(pattern, "not a valid pattern") for pattern in ("(a", "a)", "[a", "*a", "a\\", r"\q", "[z-a]", "(?z)a")],
        ("a*+", "possessive"),
        ("a{1001}", "up to 1,000"),
    ],
)
def test_a_pattern_that_cannot_run_is_refused(pattern, message):
    with pytest.raises(wl.WeaklabelError, match=message):
        Regex(pattern)
