"""Reports as files. What a reader sees and does in them is tested in a browser, in test_pages."""

import numpy as np
import pytest
from reviewed import label_models, panel, quietly

import weaklabel as wl


@pytest.mark.slow
def test_a_million_rows_give_a_small_page(tmp_path):
    votes, gold = panel(1_000_000, 5, 2, 0.3)
    wl.write_report(wl.Analysis(wl.MajorityVote().fit(votes), votes=votes, y=gold * 2 - 1), tmp_path / "large.html")
    assert "1,000,000" in (tmp_path / "large.html").read_text()
    assert (tmp_path / "large.html").stat().st_size < 300_000


@pytest.mark.slow
@pytest.mark.parametrize("model", label_models(2), ids=repr)
def test_every_label_model_gives_a_report_of_the_least_input(model, tmp_path):
    quietly(model.fit, np.array([[1, -1], [0, -1], [1, -1]]))
    wl.write_report(wl.Analysis(model, [None], votes=[[-1, -1]], y=[1]), tmp_path / "least.html")
    page = (tmp_path / "least.html").read_text()
    assert "No votes from &#39;source_0&#39;, &#39;source_1&#39;" in page
    assert "nan%" not in page


def test_a_stream_that_has_seen_nothing_gives_a_report(tmp_path):
    wl.write_report(wl.IncrementalLabelModel([0, 1]).partial_fit(np.empty((0, 3), int)), tmp_path / "empty.html")
    assert "No row has been examined" in (tmp_path / "empty.html").read_text()


def test_only_an_analysis_or_a_stream_has_a_report(tmp_path):
    with pytest.raises(wl.WeaklabelError, match=r"pass Analysis\(model"):
        wl.write_report(wl.MajorityVote(), tmp_path / "none.html")
