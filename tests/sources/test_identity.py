"""The vote cache must never return a stale vote: an edit changes the key, or the source needs a version."""

import sys

import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import weaklabel as wl
from weaklabel.sources.identity import source_key
from weaklabel.storage.fields import FIELDS, TAG_OF_CLASS


def key(text, **options):
    names = {"__name__": "notebook", "wl": wl}
    exec(text, names)
    return source_key(wl.source(names["f"], name="f", **options), ("ham", "spam"))


@pytest.mark.parametrize("version", [None, "1"])
@pytest.mark.parametrize(
    "template",
    [
        "def f(row): return row.n > VALUE",
        "def f(row): return row.columnVALUE",
        "def f(row, limit=VALUE): return limit",
        "def f(row, *, limit=VALUE): return limit",
        "WORDS = {'a', 'VALUE'}\ndef f(row): return any(w in row.text for w in WORDS)",
        "WORDS = {'a': [VALUE]}\ndef f(row): return WORDS[row.text]",
        "WORDS = [VALUE]\ndef f(row):\n WORDS.append(1)\n return WORDS[0]",
        "import re\nP = re.compile('VALUE').search\ndef f(row): return P(row.text)",
        "import numpy as np\nA = np.zeros(5000)\nA[2500] = VALUE\ndef f(row): return A.sum()",
        "import pandas as pd\nT = pd.DataFrame({'a': ['x', 'VALUE']})\ndef f(row): return T.a[row.n]",
        "def g(n): return n and g(n - VALUE)\ndef f(row): return g(row.n)",
        "def make(n):\n def f(row):\n  class A: m = n\n  return A.m\n return f\nf = make(VALUE)",
        "f = (lambda limit: lambda row: limit)(VALUE)",
        "import functools\nf = functools.partial(lambda n, row: n, VALUE)",
        "import functools\n@functools.cache\ndef g(): return VALUE\ndef f(row): return g()",
        "@wl.preprocessor\ndef g(row): return VALUE\ndef f(row): return g(row)",
        "class A:\n def m(self): return VALUE\nclass B(A): pass\nb = B()\ndef f(row): return b.m()",
        "class A:\n @property\n def p(self): return VALUE\n def __call__(self, row): return self.p\nf = A()",
        "class A:\n def m(self, row): return self.n\na = A()\na.n = VALUE\nf = a.m",
        "import enum\nclass C(enum.IntEnum):\n SPAM = VALUE\ndef f(row): return C.SPAM",
        "import dataclasses as d\nS = d.make_dataclass('S', ['n'])(VALUE)\ndef f(row): return S.n",
        "import collections\nS = collections.namedtuple('S', 'n')(VALUE)\ndef f(row): return S.n",
        "import types\nM = types.ModuleType('m')\nM.a, M.b = 0, VALUE\ng = lambda m: m.b\nf = lambda r: M.a + g(M)",
        "from urllib.parse import urlparse\ndef f(row): return urlparse(row.url).port == VALUE",
        "def f(row):\n import math\n return math.sqrt(VALUE)",
    ],
)
def test_whatever_a_function_reaches_is_in_its_key(template, version):
    one, again, two = (key(template.replace("VALUE", value), version=version) for value in "112")
    assert one == again != two


def test_comments_and_position_in_the_file_are_not():
    assert key("def f(row): return 1") == key("\n\nunused = 5\ndef f(row):\n  # why\n  return 1", concurrency=3)


@pytest.mark.parametrize(
    "text",
    [
        "def f(row): return open('words').read()",
        "from pathlib import Path\nP = Path('words')\ndef f(row): return P.exists()",
        "def f(row): return row.path.read_text()",
        "import os\ndef f(row): return os.environ['X']",
        "import time\ndef f(row): return time.time()",
        "from time import time\ndef f(row): return time()",
        "from datetime import datetime\ndef f(row): return datetime.now()",
        "from random import choice\ndef f(row): return choice([0, 1])",
        "import numpy as np\ndef f(row): return np.random.rand()",
        "from pandas import read_csv as g\ndef f(row): return g('words')",
        "import urllib.request\ndef f(row): return urllib.request.urlopen(row.url)",
        "def f(row):\n import subprocess\n return subprocess.call(row.text)",
        "import sqlite3\nclass A:\n def m(self): return sqlite3.connect('words')\na = A()\ndef f(row): return a.m()",
        "import threading\nL = threading.Lock()\ndef f(row): return L.locked()",
        "E = wl.TextEncoder('folder')\ndef f(row): return E.transform([row.text])",
        "def f(row): return globals()['X']",
    ],
)
def test_a_function_that_looks_outside_needs_a_version(text):
    with pytest.raises(wl.WeaklabelError, match=r"cannot tell when the source 'f' changes.*version="):
        key(text)
    assert key(text, version="1") == key(text, version="1") != key(text, version="2")


def test_an_edit_to_a_module_beside_the_rules_file_changes_the_key(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    text = "import weaklabel as wl, beside\nclasses = [0, 1]\nf = wl.source(lambda row: beside.g(), name='f')"
    (tmp_path / "rules.py").write_text(text)
    keys = []
    for value in (0, 0, 1):
        (tmp_path / "beside.py").write_text(f"def g(): return {value}")
        keys.append(source_key(wl.load_rules(tmp_path / "rules.py").sources[0], (0, 1)))
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize("model", [LogisticRegression(), RandomForestClassifier(3, random_state=0)])
def test_refitting_a_classifier_changes_its_key(model):
    sources = (wl.ClassifierSource("m", model.fit([[0], [1]], y), column=["a"]) for y in ([0, 1], [0, 1], [1, 0]))
    one, again, two = (source_key(source, (0, 1)) for source in sources)
    assert one == again != two


def test_renaming_our_classes_and_attributes_keeps_the_key(monkeypatch):
    spans = wl.Spans("drug")
    source = wl.source(lambda row: spans(row), name="f")
    before = source_key(source, (0, 1))
    spans.__class__ = type("Renamed", (), {"__module__": "weaklabel.elsewhere"})
    monkeypatch.setitem(TAG_OF_CLASS, type(spans), "spans")
    monkeypatch.setitem(FIELDS, "spans", {"spans": "spans", "column": "_text", "new_option": "new_option"})
    vars(spans).update(_text=vars(spans).pop("column"), new_option=None)
    assert source_key(source, (0, 1)) == before
    vars(spans).update(new_option=3)
    assert source_key(source, (0, 1)) != before
