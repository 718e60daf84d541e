"""A stream's report gives each figure with its rows, and the figure is true of those rows."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from planted_votes import noisy_votes
from reviewed import quietly

import weaklabel as wl
from weaklabel.analysis.overview.origin import Origin
from weaklabel.report.stream import stream_page

LEVEL = re.compile(r"([\d.]+)% on rows ([\d,]+) to ([\d,]+)")


def report_on(coverages, tmp_path):
    """The votes, and the page's advice as text. The source "moved" has each coverage for 6,000 rows."""
    rng, model, batches = np.random.default_rng(0), wl.IncrementalLabelModel([0, 1]), []
    for coverage in np.repeat(coverages, 12):
        votes = noisy_votes(rng, rng.integers(2, size=500), np.full(4, 0.85), 1.0)
        votes[rng.random(votes.shape) > [coverage, 0.7, 0.7, 0.7]] = -1
        batches.append(pd.DataFrame(votes, columns=["moved", "b", "c", "d"]))
        quietly(model.partial_fit, batches[-1])
    wl.write_report(model, tmp_path / "stream.html")
    page = html.unescape(re.sub(r"</?small>", "", (tmp_path / "stream.html").read_text()))
    return pd.concat(batches)["moved"].to_numpy(), page[page.index("<main>") :]


def test_a_report_says_what_it_cannot_see_and_has_not_examined():
    votes = noisy_votes(np.random.default_rng(0), np.arange(300) % 2, np.full(4, 0.85), 0.3)
    model = quietly(wl.IncrementalLabelModel([0, 1]).partial_fit, votes)
    page = stream_page(model, 1_276, 0, Origin())
    assert "no gold" in page
    assert "976 labelled rows" in page
    assert "labelled row" not in stream_page(model, 300, 0, Origin())
    assert "fixed model" in stream_page(None, 300, 0, Origin())


@pytest.mark.slow
@pytest.mark.parametrize("coverages", [(0.14, 0.37), (0.8, 0.3), (0.2, 0.5, 0.8), (0.7, 0.2, 0.7)])
def test_coverage_is_that_of_the_rows_named_and_a_recovered_source_needs_no_check(coverages, tmp_path):
    votes, page = report_on(coverages, tmp_path)
    (sentence,) = re.findall(r"The coverage of source 'moved'[^<]+", page)
    levels = [[float(part.replace(",", "")) for part in level] for level in LEVEL.findall(sentence)]
    for percent, first, last in levels:
        assert percent == pytest.approx(100 * np.mean(votes[int(first) - 1 : int(last)] >= 0), abs=0.06)
    assert (levels[0][0], levels[-1][0]) == pytest.approx((100 * coverages[0], 100 * coverages[-1]), abs=4)
    is_back = coverages[0] == coverages[-1]
    assert ("is back" in sentence, "Check a source's input" in page) == (is_back, not is_back)
