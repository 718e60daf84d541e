import pandas as pd
import pytest

from benchmarks.gop import rotations


@pytest.mark.slow
def test_the_example_rebuilds_the_papers_sources(shared):
    pytest.importorskip("textblob")
    from examples.debate import build_sources

    reviews, airline, debate = (
        pd.read_parquet(shared / name / "data.parquet") for name in ("data/imdb", "corpora/airline", "data/gop")
    )
    votes = build_sources(reviews[:4_000], airline).apply(debate[:500]).to_array()
    assert ((votes == debate.filter(regex="^lf_")[:500]).mean() > [0.65, 0.9, 0.95]).all()


def test_the_fifth_rotation_is_the_papers():
    assert rotations(10)[4].tolist() == [8, 9, 0, 1, 2, 3, 4, 5]
