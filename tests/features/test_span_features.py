import numpy as np
import pandas as pd
import pytest

import weaklabel as wl

SPANS = wl.Spans("a", "b")


def pairs(*texts):
    return pd.DataFrame(
        {"text": text, "a_start": text.index("X"), "a_end": text.index("X") + 1}
        | {"b_start": text.index("Y"), "b_end": text.index("Y") + 1}
        for text in texts
    )


def active(features, table):
    return set(features.get_feature_names_out()[features.transform(table).indices])


def test_features_name_the_order_distance_words_between_and_windows():
    table = pairs("rare Y induced by X today")
    names = active(wl.SpanFeatures(SPANS, window=1).fit(pd.concat([table, table])), table)
    expected = {"order: span 2 first", "distance <= 2", "between: induced by", "pattern: <2> induced by <1>"}
    assert expected | {"before span 2: rare", "after span 1: today", "span 1 shape: A"} <= names
    assert not {"distance <= 1", "before span 1: induced"} & names


def test_one_span_has_no_pair_features_and_a_feature_of_one_row_is_dropped():
    table = pairs("the X Y", "the X Y", "odd X Y")
    names = set(wl.SpanFeatures(wl.Spans("a")).fit(table).get_feature_names_out())
    assert "just before span: the" in names
    assert not [name for name in names if "odd" in name or name.startswith(("order", "between", "distance"))]


def test_direction_is_learned_where_a_bag_of_words_could_not(tmp_path):
    table = pairs(*["X causes Y", "Y causes X"] * 5)
    features = wl.SpanFeatures(SPANS).fit(table)
    model = wl.LogisticModel().fit(features.transform(table), np.tile(np.eye(2), (5, 1)))
    features.save(tmp_path / "features")
    unseen = wl.load(tmp_path / "features").transform(pairs("so Y often causes X", "so X often causes Y"))
    assert model.predict(unseen).tolist() == [1, 0]


def test_too_few_rows_are_refused():
    with pytest.raises(wl.WeaklabelError, match="more rows"):
        wl.SpanFeatures(SPANS).fit(pairs("X Y"))
