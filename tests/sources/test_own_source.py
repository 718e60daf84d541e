"""A source written against the protocol in ``Source``'s docstring works wherever ours do."""

import pandas as pd
import pytest

import weaklabel as wl

CLASSES = ["ham", "spam"]
TABLE = pd.DataFrame({"text": ["win cash now", "lovely song"] * 20, "author": ["bot", "fan"] * 20})


@pytest.fixture
def blocked():
    class Blocked(wl.Source):  # local, so that it is saved by value, as a script's class is
        name, columns, batch_size = "blocked", ("author",), 8

        def __init__(self, authors):
            self.authors, self.batches = sorted(authors), []

        def vote(self, rows, classes):
            self.batches.append(len(rows))
            return ["spam" if author in self.authors else None for author in rows.texts("author")]

        def check(self, classes):
            if "spam" not in classes:
                raise wl.WeaklabelError("Blocked needs the class 'spam'.")

        def definition(self):
            return self.authors

    return Blocked


def test_it_is_checked_and_applied_in_batches(blocked):
    source = blocked(["bot"])
    assert wl.SourceSet([source], CLASSES).apply(TABLE).to_array().T.tolist() == [[1, -1] * 20]
    assert source.batches == [8] * 5
    with pytest.raises(wl.WeaklabelError, match="needs the class 'spam'"):
        wl.SourceSet([source], ["yes", "no"])


def test_its_votes_are_cached_by_its_definition_and_columns(blocked, tmp_path):
    first, same, edited = blocked(["bot"]), blocked(["bot"]), blocked(["fan"])
    for source, table in [(first, TABLE), (same, TABLE.assign(text="other")), (edited, TABLE)]:
        wl.SourceSet([source], CLASSES).apply(table, cache=tmp_path / "votes.cache")
    assert (first.batches, same.batches, edited.batches) == ([2], [], [2])


@pytest.mark.filterwarnings("ignore:Accuracies cannot be learned")
def test_a_pipeline_fits_saves_and_loads_with_it(blocked, tmp_path):
    sources = wl.SourceSet([blocked(["bot"]), wl.Rule("song", "ham", keywords=["song"])], CLASSES)
    wl.Pipeline(sources).fit(TABLE).save(tmp_path / "model.wl")
    with pytest.raises(wl.WeaklabelError, match="trust_code"):
        wl.load(tmp_path / "model.wl")
    loaded = wl.load(tmp_path / "model.wl", trust_code=True)
    assert loaded.predict(TABLE).tolist() == ["spam", "ham"] * 20
    assert loaded.sources.apply(TABLE).to_array()[:2].tolist() == [[1, -1], [-1, 0]]
