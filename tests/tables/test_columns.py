import json
import unicodedata

import pandas as pd
import pyarrow as pa
import pytest

from weaklabel.errors import WeaklabelError
from weaklabel.tables.columns import Place, column_in, find_column, locate, unnested

CELLS = [{"Text": "a", "a.b": 1, "tags": [{"x": "p"}, {"x": "q"}]}, {"Text": "b", "a.b": 2, "tags": []}, None]
TABLES = {
    "pandas": pd.DataFrame({"data": CELLS}, index=[7, 7, 3]),
    "arrow": pa.table({"data": CELLS}),
    "arrow as pandas": pa.table({"data": CELLS}).to_pandas(),
    "json text": pa.table({"data": [json.dumps(cell) for cell in CELLS]}),
}


def listed(cells):
    return pa.array(cells, from_pandas=True).to_pylist() if isinstance(cells, pd.Series) else cells.to_pylist()


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("text", Place(" TEXT ")),
        (unicodedata.normalize("NFD", "café"), Place("café")),
        ("", Place("")),
        ("a.b", Place("a.b")),
        ("A.c.0", Place("a", "c.0")),
        ("a.b.c", Place("a.b", "c")),
    ],
)
def test_the_longest_name_that_starts_a_path_is_its_column(name, place):
    assert find_column(name, ["", " TEXT ", "café", "a", "a.b"]) == place


@pytest.mark.parametrize(
    ("name", "message"),
    [("txet", "Did you mean 'text'"), ("text.", "no column"), ("id", "could mean any of"), ("n", "could mean any of")],
)
def test_a_name_that_fits_no_column_or_several_is_refused(name, message):
    with pytest.raises(WeaklabelError, match=message):
        find_column(name, ["text", "Id", "ID", "n", "n"])


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_a_path_gives_the_same_cells_in_every_kind_of_table(table):
    assert listed(column_in(table, "data.text")) == ["a", "b", None]
    assert listed(column_in(table, "data.a.b")) == [1, 2, None]
    assert listed(column_in(table, "data.tags.0.x")) == ["p", None, None]
    assert listed(column_in(table, "data.tags.-1.x")) == ["q", None, None]


def test_a_path_leads_into_an_arrow_map():
    table = pa.table({"m": pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int8()))})
    assert column_in(table, "m.k").to_pylist() == [1, None]


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_a_path_that_no_row_has_is_a_problem(table):
    place, cells = locate(table, "data.txet")
    assert place.problem(cells) == "No row has the field 'data.txet'. Did you mean 'data.Text'?"
    assert Place("data", "tags.1").problem(cells) is None
    assert sorted(place.paths(cells)) == ["data.Text", "data.a.b", "data.tags.0.x", "data.tags.1.x"]


def test_named_fields_take_the_place_of_their_column():
    frame = unnested(TABLES["pandas"].assign(n=1), ["n", "data.text", "absent"])
    assert list(frame.columns) == ["n", "data.text"]
    assert frame["data.text"].tolist()[:2] == ["a", "b"]
