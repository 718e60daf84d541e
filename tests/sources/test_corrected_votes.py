"""A vote cache of 0.1 is read, except where the votes in it may be wrong."""

import numpy as np
import pandas as pd
import pytest

import weaklabel as wl
from weaklabel.compat.snorkel import LabelingFunction, preprocessor
from weaklabel.sources.identity import _Digest, row_keys
from weaklabel.sources.rows import as_rows
from weaklabel.storage.cache import open_cache

CLASSES = (0, 1, 2)
TEXTS = pd.DataFrame({"text": ["A é"], "drug_start": [0], "drug_end": [1], "score": np.float32([0.7])})


def reads_old_vote(source, table, path):
    """Whether a vote for class 2, stored under the key that 0.1 gives the source, comes back."""
    sources, digest = wl.SourceSet([source], CLASSES), _Digest()
    (source,) = sources
    definition = source.definition()[:4] if isinstance(source, wl.SpanRule) else source.definition()
    digest.add((definition, source.version, CLASSES))
    with open_cache(path) as cache:
        cache.put(dict.fromkeys(row_keys(as_rows(table), source.columns), 2), digest.hash.digest())
    return sources.apply(table, cache=path).to_array().tolist() == [[2]]


@pytest.mark.parametrize(
    ("condition", "read"),
    [
        ({"keywords": ["is"]}, True),
        ({"regex": "é+"}, True),
        ({"regex": r"\w"}, False),
        ({"regex": "é", "unless": {"regex": "a$"}}, False),
        ({"keywords": ["\u0131"]}, False),
        ({"column": "score", "at_least": 0.7}, False),
    ],
)
def test_span_rules(condition, read, tmp_path):
    rule = wl.SpanRule("r", 1, wl.Spans("drug"), **{"column": "after"} | condition)
    assert reads_old_vote(rule, TEXTS, tmp_path / "cache") == read


def by_attribute(x):
    x.text = x.text.replace("A", "a")
    return x


def by_loc(x):
    x.loc["text"] = "a"
    return x


@pytest.mark.parametrize(
    ("step", "table", "read"),
    [
        (by_attribute, TEXTS, True),
        (by_loc, TEXTS, False),
        (by_attribute, TEXTS.assign(v=[np.ones(2)]), False),
        (lambda x: x, pd.DataFrame({"a": [True]}), False),
    ],
)
def test_labelling_functions(step, table, read, tmp_path):
    function = LabelingFunction("f", lambda x: 0, pre=[preprocessor()(step)])
    assert reads_old_vote(function, table, tmp_path / "cache") == read
