import csv
import warnings
from contextlib import nullcontext

import pyarrow as pa
import pytest
from capped import with_spare_memory
from hypothesis import given
from hypothesis import strategies as st

from weaklabel import limits
from weaklabel.errors import WeaklabelError, WeaklabelWarning
from weaklabel.tables import values
from weaklabel.tables.columns import find_column
from weaklabel.tables.files import read_chunks, read_table, write_table
from weaklabel.tables.schema import check_numbers

CLEAN = 'id,text,gold\n007,"hello, you",ham\n008,NA,\n009,"say ""hi""; 1.50",spam\n'
COLUMNS = {"id": ["007", "008", "009"], "text": ["hello, you", "NA", 'say "hi"; 1.50'], "gold": ["ham", "", "spam"]}


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table([path], **options).to_pydict()

    return read


SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no final line end": CLEAN.rstrip(),
    "blank lines around": "\n\n" + CLEAN + "\n\n",
    "bare separators below": CLEAN + ",,\n,,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header only": CLEAN.replace("\n", ",\n", 1),
    "semicolons": 'id;text;gold\n007;hello, you;ham\n008;NA;\n009;"say ""hi""; 1.50";spam\n',
    "tabs": 'id\ttext\tgold\n007\thello, you\tham\n008\tNA\t\n009\t"say ""hi""; 1.50"\tspam\n',
    "pipes": 'id|text|gold\n007|hello, you|ham\n008|NA|\n009|say "hi"; 1.50|spam\n',
    "spaces after separators": 'id, text, gold\n007, "hello, you", ham\n008, NA, \n009, "say ""hi""; 1.50", spam\n',
}
SAME_WITH_A_WARNING = {
    "title": ("Monthly report\n\n" + CLEAN, "line 3 was taken as the header"),
    "title of one word": ("Report\n\n" + CLEAN, "'Report'"),
    "padded title": ("Report,,\n,,\n" + CLEAN, "'Report'"),
    "adjoining title": ("Monthly report\n" + CLEAN, "line 2 was taken as the header"),
    "export details": ("Exported,2024-01-01\nBy,script\n\n" + CLEAN, "line 4 was taken as the header"),
    "title with a comma": ("Export, March 2024\n" + CLEAN, "'Export, March 2024'"),
    "title as wide as the table": ("Export, March 3, 2024\n\n" + CLEAN, "line 3 was taken as the header"),
    "titles wider than the table": ("a, b, c, d\nBy us, today\n" + CLEAN, "line 3 was taken as the header"),
    "a row without its last cell": (CLEAN.replace("NA,", "NA"), r"got empty ones \(1, the first on line 3\)"),
    "code fence": ("```csv\n" + CLEAN + "```\n", "'```csv'"),
    "separator line": ("sep=,\n" + CLEAN, "'sep='"),
    "empty rows": (CLEAN.replace("008", "\n  \n,,\n008"), r"empty rows were left out \(3\)"),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_ways_of_saving_give_the_clean_result(read, content):
    with warnings.catch_warnings(action="error"):
        assert read(content) == COLUMNS


@pytest.mark.parametrize(("content", "note"), SAME_WITH_A_WARNING.values(), ids=SAME_WITH_A_WARNING)
def test_lines_that_are_left_out_are_reported(read, content, note):
    with pytest.warns(WeaklabelWarning, match=note):
        assert read(content) == COLUMNS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,text\n1,a\n2,b,c\n3,d\n", "line 3: the number of cells is 3, but the header on line 1 has 2"),
        ("id,text\n1,a\n2,b,c\n3,d,e\n4,f,g\n", "line 3: the number of cells is 3"),
        ("id,text\n1,a,b\n2,c,d\n", "line 2: the number of cells is 3"),
        ("text\na, b\nc, d\n", "line 2: the number of cells is 2"),
        ('id,text\n1,"a\nb"\n2,c,d\n', "line 4: the number of cells is 3"),
        ("id,text\n" + "1,a\n" * 500 + "2,b,c\n", "line 502"),
        ('id,text\n1,"open\n2,b\n3,c\n', "line 2: a cell opens with a double quote"),
        ('id,text\n1,"open\n2,b\n3,"c"\n', "line 2: a cell opens with a double quote"),
        ('id\ttext\n1\t"two\nlines"\n2\t"open\n', "line 4: a cell opens with a double quote"),
        ("", "is empty"),
        ("id,text\n", "no rows of data"),
    ],
)
def test_a_file_that_cannot_be_read_whole_is_refused(read, content, message):
    with pytest.raises(WeaklabelError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("text\nx y\na|b\nc|d\ne|f\n", {"text": ["x y", "a|b", "c|d", "e|f"]}),
        ("text\na; b\nc; d\n", {"text": ["a; b", "c; d"]}),
        ('text\n"a, b"\n""\nc\n', {"text": ["a, b", "", "c"]}),
        ("id,text\n#1,'a'\n2,\\n\n", {"id": ["#1", "2"], "text": ["'a'", "\\n"]}),
        (",text\n0,a\n1,b\n", {"": ["0", "1"], "text": ["a", "b"]}),
        ("id,,text\n0,x,a\n", {"id": ["0"], "column_2": ["x"], "text": ["a"]}),
        ("id,,,text\n0,x,y,a\n", {"id": ["0"], "column_2": ["x"], "column_3": ["y"], "text": ["a"]}),
        ("id,text\n1, a \n", {"id": ["1"], "text": [" a "]}),
        ("id, text\nab,cd\nef,gh\n", {"id": ["ab", "ef"], "text": ["cd", "gh"]}),
        ("the text, gold\na,ham\nb,ham\n", {"the text": ["a", "b"], "gold": ["ham", "ham"]}),
        ("id,text,Approve,Reject\n1,a\n", {"id": ["1"], "text": ["a"], "Approve": [""], "Reject": [""]}),
        ('id,text\n1,"Hi\nBest, me"\n', {"id": ["1"], "text": ["Hi\nBest, me"]}),
        ('id,text,gold\n1,"a,b"\n', {"id": ["1"], "text": ["a,b"], "gold": [""]}),
        ('id\ttext\n1\t"a\tb\nc"\n', {"id": ["1"], "text": ["a\tb\nc"]}),
        ('id,text\n1,"free\n2,song\n3,12"\n', {"id": ["1"], "text": ["free\n2,song\n3,12"]}),
        ('text\n"a\nb"\nc\n', {"text": ["a\nb", "c"]}),
        ('"id"\t"text"\n1\t"a"\n', {"id": ["1"], "text": ["a"]}),
        ('id\ta\tb\n1\t"x\ty"\n', {"id": ["1"], "a": ['"x'], "b": ['y"']}),
        ("id,text\n,a\n", {"id": [""], "text": ["a"]}),
        ('id\ttext\n1\t"a" b\n2\t"c\n3\td\n', {"id": ["1", "2", "3"], "text": ['"a" b', '"c', "d"]}),
    ],
)
def test_data_is_never_taken_for_layout(read, content, columns):
    with warnings.catch_warnings(action="error"):
        assert read(content) == columns


@pytest.mark.parametrize("content", ["id,text\n1,a b\n2,c\n", "text,author\nnice song,a\n"])
def test_a_title_with_a_comma_is_no_header_for_two_columns(read, content):
    with pytest.warns(WeaklabelWarning, match="'Export, March 2024'"):
        assert read("Export, March 2024\n" + content) == read(content)


@pytest.mark.parametrize("name", ["table.tsv", "table.csv"])
@pytest.mark.parametrize(
    ("rows", "standard", "none"),
    [
        ('1\t"free\n2\tsong\n3\t12"\n', ["free\n2\tsong\n3\t12"], ['"free', "song", '12"']),
        ('1\tsong\n2\t"free"\n', ["song", "free"], ["song", '"free"']),
    ],
)
def test_tabbed_text_with_two_readings_needs_the_option(read, name, rows, standard, none):
    with pytest.raises(WeaklabelError, match="--quotes"):
        read("id\ttext\n" + rows, name)
    assert read("id\ttext\n" + rows, name, quotes="standard")["text"] == standard
    assert read("id\ttext\n" + rows, name, quotes="none")["text"] == none


def test_a_file_that_never_quotes_can_say_so(read):
    assert read('id,text\n1,"a\n2,"b" c\n', quotes="none")["text"] == ['"a', '"b" c']


@pytest.mark.parametrize("chunk_rows", [1, 100])
@pytest.mark.parametrize(
    ("prices", "weight", "is_doubtful"),
    [
        (["40", "1.500", "NA", "12.250"], "2", True),
        (["1.234.567"], "2,5", True),
        (["1.500", "2.5"], "2", False),
        (["1.500", "0.125"], "2", False),
        (["1.500"], "2.5", False),
    ],
)
def test_points_that_may_mark_thousands_are_refused_where_used(
    tmp_path, monkeypatch, chunk_rows, prices, weight, is_doubtful
):
    monkeypatch.setattr(values, "CHUNK_ROWS", chunk_rows)
    (tmp_path / "in.csv").write_text("weight;price\n" + "".join(f"{weight};{price}\n" for price in prices))
    table = read_table([tmp_path / "in.csv"])
    assert table["price"].to_pylist() == prices
    check_numbers(table.schema, ["weight"])
    with pytest.raises(WeaklabelError, match="thousands") if is_doubtful else nullcontext():
        check_numbers(table.schema, ["Price"])


def test_a_repeated_name_is_refused_only_where_it_is_read(tmp_path):
    (tmp_path / "in.csv").write_text(content := "note,text,note\na,b,c\n")
    table = read_table([tmp_path / "in.csv"])
    assert table.to_pydict() == {"note (1)": ["a"], "text": ["b"], "note (2)": ["c"]}
    with pytest.raises(WeaklabelError, match="more than one column named 'Note'"):
        find_column("Note", table.column_names)
    write_table([table], tmp_path / "out.xlsx")
    write_table([read_table([tmp_path / "out.xlsx"])], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == content


@pytest.mark.parametrize("chunk_rows", [1, 100])
@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["2", "1,500", "NA", "", "-1,5"], ["2", "1.500", "NA", "", "-1.5"]),
        (["0,125", "1,5E-3"], ["0.125", "1.5E-3"]),
        (["1,234", "7"], None),
        (["1,5", "1.234"], None),
        (["1,5", "1,2,3"], None),
    ],
)
def test_decimal_commas_are_read_where_sure_and_written_back(tmp_path, monkeypatch, chunk_rows, cells, numbers):
    monkeypatch.setattr(values, "CHUNK_ROWS", chunk_rows)
    (tmp_path / "in.csv").write_text("id;x\n" + "".join(f"a;{cell}\n" for cell in cells))
    table = read_table([tmp_path / "in.csv"])
    assert table["x"].to_pylist() == (numbers or cells)
    write_table([table], tmp_path / "out.parquet")
    assert read_table([tmp_path / "out.parquet"])["x"].to_pylist() == cells


def test_names_for_groups_of_columns_are_a_title(read):
    with pytest.warns(WeaklabelWarning, match="'Item'"):
        assert list(read("Item,,Votes,\nid,text,a,b\n1,x,ham,\n")) == ["id", "text", "a", "b"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-16-be"])
def test_another_encoding_is_an_option_that_the_error_names(read, encoding):
    content = "id,text\n1,café\n".encode(encoding)
    with pytest.raises(WeaklabelError, match="--encoding"):
        read(content)
    assert read(content, encoding=encoding) == {"id": ["1"], "text": ["café"]}


def test_an_unknown_encoding_is_named(read):
    with pytest.raises(WeaklabelError, match="no encoding named 'latin-99'"):
        read(CLEAN, encoding="latin-99")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["long.csv", "long.jsonl"])
def test_an_endless_line_is_refused_without_reading_it(tmp_path, name):
    path = tmp_path / name
    with path.open("wb") as file:
        file.write(b"text")
        file.truncate(100 * limits.MAX_LINE_BYTES)
    imports = "from pathlib import Path\nfrom weaklabel.tables.files import read_table"
    result = with_spare_memory(200, imports, f"read_table([Path({str(path)!r})])")
    assert "line 1 is longer than the limit of 16 MiB" in result.stderr


def test_a_long_text_within_the_limit_is_read(read):
    assert read("id,text\n1," + "a" * 1_000_000 + "\n")["text"] == ["a" * 1_000_000]


def test_chunks_are_bounded_in_rows_and_in_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(values, "CHUNK_ROWS", 4)
    monkeypatch.setattr(values, "CHUNK_BYTES", 1000)
    path = tmp_path / "table.csv"
    path.write_text("text\n" + "a\n" * 8 + ("b" * 600 + "\n") * 3)
    assert [len(chunk) for chunk in read_chunks(path)] == [4, 4, 2, 1]


cells = st.text(st.sampled_from("a7 ,;|\t\"'\r\n\\#=é語\0"), max_size=6)


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=8), st.sampled_from([",", "\t"]))
def test_any_text_survives_and_the_standard_reader_agrees(tmp_path_factory, texts, separator):
    path = tmp_path_factory.mktemp("round") / ("table.csv" if separator == "," else "table.tsv")
    rows = [{"id": str(number), "a": a, "b": b} for number, (a, b) in enumerate(texts)]
    write_table([pa.Table.from_pylist(rows)], path)
    with path.open(newline="", encoding="utf-8") as file:
        assert list(csv.DictReader(file, delimiter=separator)) == rows
    assert read_table([path], quotes="standard").to_pylist() == rows
