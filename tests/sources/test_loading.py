import subprocess
import sys

import pytest

import weaklabel as wl
from weaklabel import limits
from weaklabel.pipeline.rules_file import load_rules_and_files

RULES = """classes = ["ham", "spam"]

[[rule]]
name = "link"
label = "spam"
regex = 'https?://'

[[rule]]
name = "artist"
label = "ham"
dictionary = "artists.txt"
unless = { keywords = ["subscribe"] }

[[votes]]
column = "judge"
mapping = { yes = "spam", unsure = "" }
"""
ARTISTS = "Beyoncé\nEarth, Wind\n"
TABLE = {
    "text": ["http://a", "BEYONCÉ!", "earth, wind: subscribe", "Earth, Wind"],
    "judge": ["yes", "unsure", "", "ham"],
}
EXPECTED = [[1, -1, 1], [-1, 0, -1], [-1, -1, -1], [-1, 0, 0]]


@pytest.fixture
def load(tmp_path):
    def load(rules=RULES, artists=ARTISTS, name="artists.txt", encoding="utf-8"):
        (tmp_path / "rules.toml").write_bytes(rules.replace("artists.txt", name).encode(encoding))
        (tmp_path / name).write_bytes(artists if isinstance(artists, bytes) else artists.encode())
        return wl.load_rules(tmp_path / "rules.toml")

    return load


@pytest.mark.parametrize(
    "rules",
    [
        RULES,
        "\ufeff" + RULES,
        RULES.replace("\n", "\r\n"),
        RULES.replace("\n", "\r"),
        RULES.replace("\n", "  \n\n\t"),
        RULES.replace('label = "spam"', 'Label = " Spam "').replace("[[rule]]", "[[Rule]]"),
        RULES.replace('"ham", "spam"', '" ham", "spam "').replace('"link"', '"link "'),
        RULES.replace('column = "judge"', 'column = " Judge"\nname = "judge"'),
        RULES.replace('unless = { keywords = ["subscribe"] }', '[rule.unless]\nkeywords = ["subscribe", ""]'),
    ],
)
def test_a_rules_file_as_people_save_it(load, rules):
    votes = load(rules).apply(TABLE)
    assert (votes.sources, votes.classes) == (("link", "artist", "judge"), ("ham", "spam"))
    assert votes.to_array().tolist() == EXPECTED


@pytest.mark.parametrize(
    ("name", "artists"),
    [
        ("a.txt", "\ufeffBeyoncé\r\nEarth, Wind"),
        ("a.txt", "\n  BEYONCE\u0301\t\r\rearth,  wind\xa0\n\nbeyoncé\n"),
        ("a.csv", 'Beyoncé;;\n;;\n"Earth, Wind";;\n'),
    ],
)
def test_a_dictionary_as_people_save_it(load, name, artists):
    assert load(artists=artists, name=name).apply(TABLE).to_array().tolist() == EXPECTED


@pytest.mark.parametrize(
    ("name", "artists", "message"),
    [
        ("a.txt", "\n \n", "is empty"),
        ("a.txt", "a\nBeyoncé".encode("cp1252"), r"not UTF-8 text \(line 2\)"),
        ("a.txt", "abba".encode("utf-16-le"), "not UTF-8"),
        ("a.csv", "abba\nqueen,1970\n", "line 2 has more than one cell"),
        ("a.txt", "abba\t1972\n", "line 1 has more than one cell"),
    ],
)
def test_a_bad_dictionary_is_named_with_its_rule(load, name, artists, message):
    with pytest.raises(wl.WeaklabelError, match=f"line 11 .'artist'.*{message}"):
        load(artists=artists, name=name)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("regex", "regx", "line 6 .*Did you mean 'regex'"),
        ("keywords", "keyword", "line 12 .*Did you mean 'keywords'"),
        ("classes", "clases", "line 1:.*Did you mean 'classes'"),
        ("[[votes]]", "[[vote]]", "line 14:.*Did you mean 'votes'"),
        ('label = "ham"', 'label = "hamm"', "line 10.*Did you mean 'ham'"),
        ('label = "ham"', 'label = ""', "line 10.*needs one of the classes"),
        ('yes = "spam"', 'yes = "spma"', "line 16.*Did you mean 'spam'"),
        ('"judge"', '"jugde"', "line 15.*Did you mean 'judge'"),
        ("{ keywords", '{ column = "txet", keywords', "line 12.*Did you mean 'text'"),
        ('"artists.txt"', '"artist.txt"', "line 11.*Did you mean 'artists.txt'"),
        ('"artists.txt"', '"."', "line 11.*no file"),
        ('label = "spam"\n', "", "line 3.*'label' is missing"),
        ('classes = ["ham", "spam"]', "", "'classes' is missing"),
        ('["ham", "spam"]', '["ham"]', "line 1.*at least two"),
        ('"artist"', '"link"', "line 9.*same name"),
        ("regex = 'https?://'", "", "line 3.*nothing to test"),
        ("'https?://'", "'(?<=a)b'", "line 6.*look-around"),
        ("'https?://'", "'((a{999}){999}){999}'", "line 6.*regex"),
        ("'https?://'", r'"\bwin"', "line 6.*backspace"),
        ("'https?://'", r'"\d+"', "line 6.*single quotes"),
        ('= "link"', '=\xa0"link"', "line 4.*non-breaking"),
        ('"link"', "\u201clink\u201d", "line 4.*curly quotes"),
        ('["subscribe"]', '"subscribe"', "line 12.*expected a list"),
        ('{ keywords = ["subscribe"] }', '["subscribe"]', "line 12.*expected a table"),
        ("regex = 'https?://'", 'above = "5"', "line 6.*without quotes"),
        ("regex = 'https?://'", 'measure = "wrds"\nabove = 5', "line 6.*'words'"),
        ("regex = 'https?://'", "regex = " + "[" * 5000, "nested too deeply"),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_gets_its_line_and_a_remedy(load, old, new, message):
    with pytest.raises(wl.WeaklabelError, match=f"rules.toml.*{message}"):
        load(RULES.replace(old, new)).apply(TABLE)


def test_other_encodings_and_huge_files_are_refused(load, monkeypatch):
    with pytest.raises(wl.WeaklabelError, match="Save it as UTF-8"):
        load(encoding="utf-16")
    monkeypatch.setattr(limits, "MAX_RULES_BYTES", 10)
    with pytest.raises(wl.WeaklabelError, match="larger than the limit"):
        load()


def test_saved_toml_rules_are_plain_data_with_their_dictionaries(load, tmp_path):
    sources = load()
    sources.apply(TABLE)
    sources.save(tmp_path / "saved")
    (tmp_path / "artists.txt").unlink()
    assert wl.load(tmp_path / "saved").apply(TABLE).to_array().tolist() == EXPECTED


PYTHON = """
import weaklabel as wl
import beside
from beside import shout

classes = ["ham", "spam"]
runs = []

@wl.preprocessor
def loud(row):
    runs.append(row.text)
    return shout(row.text)

@wl.source
def first(row):
    return "spam" if beside.WORD in loud(row) else None

@wl.source
def once(row):
    loud(row)
    return "ham" if runs.count(row.text) == 1 else "spam"

more = [wl.Rule(word, "ham", keywords=[word]) for word in ["song"]]
"""


@pytest.mark.slow
def test_saved_python_rules_need_trust_but_not_their_files(tmp_path):
    (tmp_path / "rules.py").write_text("\ufeff" + PYTHON, encoding="utf-8")
    for saved, module in [("a", tmp_path / "beside.py"), ("b", tmp_path / "beside" / "__init__.py")]:
        module.parent.mkdir(exist_ok=True)
        module.write_text("WORD = 'WIN'\ndef shout(text): return text.upper()")
        wl.load_rules(tmp_path / "rules.py").save(tmp_path / saved)
        module.unlink()
        with pytest.raises(wl.WeaklabelError, match="trust_code"):
            wl.load(tmp_path / saved)
    (tmp_path / "rules.py").unlink()
    script = (
        "import weaklabel as wl\n"
        "for saved in 'ab': print(wl.load(saved, trust_code=True).apply(['win', 'song']).to_array().tolist())"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output.splitlines() == ["[[1, 0, -1], [-1, 0, 0]]"] * 2


def test_a_sources_list_picks_from_a_python_file(tmp_path):
    text = "import weaklabel as wl\nCLASSES = [0, 1]\na, b = (wl.Rule(n, 1, regex=n) for n in 'ab')\nsources = [b]"
    (tmp_path / "rules.py").write_text(text)
    assert wl.load_rules(tmp_path / "rules.py").names == ("b",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1", "does not name its classes"),
        ("classes = [0, 1]\ndef f(row): pass", "@weaklabel.source"),
        ("classes = [0, 1]\n1 / 0", "line 2: ZeroDivisionError"),
        ("classes = [0, 1]\ndef f(:", "SyntaxError.*line 2"),
    ],
)
def test_a_bad_python_file_is_explained(tmp_path, text, message):
    (tmp_path / "rules.py").write_text(text)
    with pytest.raises(wl.WeaklabelError, match=message):
        wl.load_rules(tmp_path / "rules.py")


def test_every_file_that_a_toml_rules_file_reads_is_listed(tmp_path):
    for name in ("a.txt", "b.csv", "unread.txt"):
        (tmp_path / name).write_text("word\n")
    (tmp_path / "r.toml").write_text(
        'classes = ["ham", "spam"]\n[[rule]]\nname = "r"\nlabel = "ham"\n'
        'dictionary = "a.txt"\nunless = { also = { dictionary = "b.csv" } }\n'
    )
    assert load_rules_and_files(tmp_path / "r.toml")[1] == [tmp_path / name for name in ("r.toml", "a.txt", "b.csv")]


def test_a_python_rules_file_that_exits_is_an_error(tmp_path):
    (tmp_path / "r.py").write_text("import sys\nsys.exit(0)\n")
    with pytest.raises(wl.WeaklabelError, match=r"r\.py, line 2.*exit"):
        wl.load_rules(tmp_path / "r.py")
