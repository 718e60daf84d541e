import datetime as dt
import errno
import gzip
import json
import zipfile
from contextlib import nullcontext
from decimal import Decimal
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from weaklabel import limits
from weaklabel.errors import WeaklabelError, WeaklabelWarning
from weaklabel.tables import files, values
from weaklabel.tables.files import check_output, read_chunks, read_records, read_table, write_table
from weaklabel.tables.paths import find_files

FORMATS = ["csv", "tsv", "jsonl", "json", "parquet", "xlsx"]
TEXTS = ["007", "NA", "null", "1.50", "1e5", "TRUE", "12345678901234567890123", "2024-01-02", " padded ", "=1+1"]
TEXTS += ["#N/A", 'a "b", c', "two\nlines", "cr\r\nlf", "tab\t.", "\x1b[1m\0", "_x0041_ _x000D_", "語 👩‍🔧"]
TYPED = pa.table(
    {
        "big": pa.array([2**63 - 1, None], pa.int64()),
        "small": pa.array([7, -1], pa.int8()),
        "real": [0.1 + 0.2, 2.0],
        "money": pa.array([Decimal("1.50"), None], pa.decimal128(10, 2)),
        "flag": [True, None],
        "day": [dt.date(2024, 1, 2), None],
        "when": pa.array([dt.datetime(2024, 1, 2, 3, tzinfo=dt.UTC), None], pa.timestamp("ns", "UTC")),
        "kind": pa.array(["a", None]).dictionary_encode(),
        "nested": [{"n": 1, "tags": ["é"]}, None],
        "raw": [b"\xff\x00", None],
    }
)


def convert(source, target):
    write_table(read_chunks(source), target)
    return target


def workbook(path, rows, **other_sheets):
    book = openpyxl.Workbook()
    for page, content in [(book.active, rows), *((book.create_sheet(name), r) for name, r in other_sheets.items())]:
        for row in content:
            page.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("target", FORMATS)
@pytest.mark.parametrize("source", FORMATS)
def test_text_is_unchanged_from_every_format_to_every_format(tmp_path, source, target):
    columns = {"id": [f"{number:03}" for number in range(len(TEXTS))], "=Text ": TEXTS}
    write_table([pa.table(columns)], tmp_path / f"in.{source}")
    assert read_table([convert(tmp_path / f"in.{source}", tmp_path / f"out.{target}")]).to_pydict() == columns


def test_parquet_keeps_its_types(tmp_path):
    pq.write_table(TYPED, tmp_path / "in.parquet")
    out = convert(tmp_path / "in.parquet", tmp_path / "out.parquet")
    assert pq.read_table(out).equals(pq.read_table(tmp_path / "in.parquet"), check_metadata=True)


def test_typed_values_are_spelt_in_full_in_csv(tmp_path):
    write_table([TYPED], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8").splitlines()[1:] == [
        "9223372036854775807,7,0.30000000000000004,1.50,true,2024-01-02,2024-01-02 03:00:00+00:00,a,"
        '"{""n"": 1, ""tags"": [""é""]}",/wA=',
        ",-1,2.0,,,,,,,",
    ]


def test_typed_values_keep_their_json_types(tmp_path):
    write_table([TYPED.append_column("odd", [[float("nan"), float("inf")]])], tmp_path / "out.jsonl")
    first, second = (tmp_path / "out.jsonl").read_text("utf-8").splitlines()
    assert first == (
        '{"big": 9223372036854775807, "small": 7, "real": 0.30000000000000004, "money": 1.50, "flag": true, '
        '"day": "2024-01-02", "when": "2024-01-02 03:00:00+00:00", "kind": "a", "nested": {"n": 1, "tags": ["é"]}, '
        '"raw": "/wA=", "odd": null}'
    )
    assert json.loads(second) == dict.fromkeys(TYPED.column_names) | {"small": -1, "real": 2.0, "odd": "inf"}


def test_a_workbook_gets_text_where_excel_would_lose_something(tmp_path):
    write_table([TYPED], tmp_path / "out.xlsx")
    assert list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)[1] == (
        *("9223372036854775807", 7, 0.1 + 0.2, 1.5, True, dt.datetime(2024, 1, 2), "2024-01-02 03:00:00+00:00"),
        *("a", '{"n": 1, "tags": ["é"]}', "/wA="),
    )


def test_text_is_never_a_formula_or_an_error_in_a_workbook(tmp_path):
    write_table([pa.table({"=A1": ["=1+1", "+1", "@x", "#N/A"]})], tmp_path / "out.xlsx")
    assert {cell.data_type for (cell,) in openpyxl.load_workbook(tmp_path / "out.xlsx").active.rows} == {"s"}


@pytest.mark.parametrize("text", ["a" * 32_768, "\0" * 5_000], ids=["plain", "once escaped"])
def test_a_text_too_long_for_a_cell_is_refused_not_cut(tmp_path, text):
    with pytest.raises(WeaklabelError, match="at most 32,767 characters"):
        write_table([pa.table({"text": [text]})], tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


def test_too_many_rows_for_a_workbook_are_refused(tmp_path):
    with pytest.raises(WeaklabelError, match="at most 1,048,576 rows"):
        write_table([pa.table({"a": pa.nulls(1_048_576)})], tmp_path / "out.xlsx")
    check_output(TYPED.schema, 1_048_575, tmp_path / "out.xlsx")
    with pytest.raises(WeaklabelError, match="at most 1,048,576 rows"):
        check_output(TYPED.schema, 1_048_576, tmp_path / "out.xlsx")


TWO_TEXTS = {
    "a.csv": 'text\n"é, ""a"""\nb\n',
    "a.jsonl": '{"text": "é, \\"a\\""}\n{"text": "b"}\n',
    "lines.json": '{"text": "é, \\"a\\""}\n{"text": "b"}\n',
    "a.json": json.dumps([{"text": 'é, "a"'}, {"text": "b"}], indent=2),
    "a.txt": '\ufeffé, "a"\r\nb',
}


@pytest.mark.parametrize("name", TWO_TEXTS)
def test_text_formats_are_read_plain_or_compressed(tmp_path, name):
    (plain := tmp_path / name).write_bytes(TWO_TEXTS[name].encode())
    (packed := tmp_path / f"v1.2.{name}.GZ").write_bytes(gzip.compress(plain.read_bytes()))
    assert read_table(find_files([plain, packed])).to_pydict() == {"text": ['é, "a"', "b"] * 2}
    for damaged in packed.read_bytes()[:-9], plain.read_bytes():
        packed.write_bytes(damaged)
        with pytest.raises(WeaklabelError, match="is damaged"):
            read_table([packed])


@pytest.mark.parametrize(("content", "note"), [("a\n\nb\n", r"left out \(1\)"), ("id\ttext\n1\ta\n", r"\.tsv")])
def test_a_text_file_that_may_be_something_else_gets_a_note(tmp_path, content, note):
    (tmp_path / "a.txt").write_text(content)
    with pytest.warns(WeaklabelWarning, match=note):
        assert len(read_table([tmp_path / "a.txt"])) == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"rows": [{"a": 1}]}', "a single object, with the keys 'rows'"),
        ('[{"a": 1},\n 7]', "entry 2 is not an object"),
        ('[{"a": 1}\n{"a": 2}]', "line 2.*Expecting ','"),
        ('[{"a": 1}] [{"a": 2}]', "Extra data"),
        ("[]", "no rows"),
    ],
)
def test_json_that_is_no_array_of_objects_is_refused(tmp_path, content, message):
    (tmp_path / "in.json").write_text(content)
    with pytest.raises(WeaklabelError, match=message):
        read_table([tmp_path / "in.json"])


@pytest.mark.parametrize("name", ["in.json", "in.json.gz"])
def test_json_over_the_limit_is_refused_before_it_is_read(tmp_path, monkeypatch, name):
    monkeypatch.setattr("weaklabel.limits.MAX_JSON_BYTES", 1000)
    unreadable = b"\xff" * 1001
    (tmp_path / name).write_bytes(gzip.compress(unreadable) if name.endswith(".gz") else unreadable)
    with pytest.raises(WeaklabelError, match="over the limit"):
        read_table([tmp_path / name])


def test_half_an_emoji_is_read_and_comes_back_as_it_was(tmp_path):
    record = {"text": "a\ud83d", "\ud83d": [{"\udc00": "\ud83d"}], "mixed": ["\ud83d", 1]}
    (path := tmp_path / "in.jsonl").write_text(json.dumps(record))
    assert read_table([path]).to_pylist() == [{"text": "a?", "?": [{"?": "?"}], "mixed": '["?", 1]'}]
    assert list(read_records(convert(path, tmp_path / "out.json"))) == [record]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx"])
def test_a_period_in_parquet_is_no_whole_number(tmp_path, suffix):
    pd.DataFrame({"id": ["a", "b"], "month": pd.PeriodIndex(["2020-01", None], freq="M")}).to_parquet(
        tmp_path / "in.pq"
    )
    assert values.as_python(read_table([tmp_path / "in.pq"])["month"]) == [pd.Period("2020-01"), None]
    assert read_table([convert(tmp_path / "in.pq", tmp_path / f"out.{suffix}")])["month"][0].as_py() == "2020-01"


def test_dates_of_any_year_compare():
    moments = values.as_moments(["9999-12-31", None, "0001-01-01T02:00+01:00", "2024-01-02"])
    assert (moments > values.as_moments(["2024-01-01"])[0]).tolist() == [True, False, False, True]
    assert moments[2].hour == 1
    assert (values.as_moments(["2024-01-01"]) < moments[0]).all()
    with pytest.raises(ValueError, match="soon"):
        values.as_moments(["9999-12-31", "soon"])


@pytest.mark.parametrize("place", ["hive", "hive/*/*/*.parquet"])
def test_partition_columns_come_from_the_names_of_folders(tmp_path, place):
    table = pa.table({"text": ["a", "b", "c"], "year": [2023, 2024, 2024], "lang": ["en", "pt/BR é", None]})
    pq.write_to_dataset(table, tmp_path / "hive", ["year", "lang"])
    assert read_table(find_files([tmp_path / place])).sort_by("text").equals(table)


@pytest.mark.parametrize(
    "form",
    [lambda texts: texts, pa.Array.dictionary_encode, lambda texts: pa.StructArray.from_arrays([texts], ["inner"])],
    ids=["plain", "categories", "nested"],
)
def test_repeated_long_texts_in_parquet_come_in_chunks_of_the_usual_size(tmp_path, monkeypatch, form):
    monkeypatch.setattr(values, "CHUNK_BYTES", 200_000)
    texts = ["short"] * 500 + [letter * 2_000 for letter in "abcde"] * 400
    pq.write_table(table := pa.table({"text": form(pa.array(texts))}), tmp_path / "in.parquet", row_group_size=1_500)
    chunks = list(read_chunks(tmp_path / "in.parquet"))
    assert max(values.as_text(chunk["text"]).nbytes for chunk in chunks) < 2 * values.CHUNK_BYTES
    assert len(chunks) < 30
    assert pa.concat_tables(chunks).to_pylist() == table.to_pylist()


IRREGULAR = [
    '{"id": 123456789012345678901234567890, "x": 1.10, "meta": {"a": [1, "b"]}}',
    '{"x": 2, "id": "007", "meta": {}, "late": null}',
    "{}",
]


def test_json_lines_come_back_exactly_with_new_keys_after(tmp_path):
    (tmp_path / "in.jsonl").write_text("\ufeff" + "\r\n\r\n".join(IRREGULAR), "utf-8")
    (chunk,) = read_chunks(tmp_path / "in.jsonl")
    write_table([chunk.append_column("new", [[1, 2, 3]])], tmp_path / "out.jsonl")
    expected = [IRREGULAR[0][:-1] + ', "new": 1}', IRREGULAR[1][:-1] + ', "new": 2}', '{"new": 3}']
    assert (tmp_path / "out.jsonl").read_text().splitlines() == expected


def test_a_column_of_no_one_type_becomes_text_with_a_warning(tmp_path):
    (tmp_path / "in.jsonl").write_text("\n".join(IRREGULAR))
    with pytest.warns(WeaklabelWarning, match="'id', 'meta'"):
        check_output(read_table([tmp_path / "in.jsonl"]).schema, 3, tmp_path / "out.parquet")
    out = convert(tmp_path / "in.jsonl", tmp_path / "out.parquet")
    assert pq.read_table(out).to_pydict() == {
        "id": ["123456789012345678901234567890", "007", None],
        "x": [1.1, 2, None],
        "meta": ['{"a": [1, "b"]}', "{}", None],
        "late": [None] * 3,
    }


def test_regular_nested_json_stays_nested_in_parquet(tmp_path):
    rows = [{"meta": {"tags": ["a"], "n": 2**62}}, {"meta": {"tags": [], "n": None}}]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert pq.read_table(convert(tmp_path / "in.jsonl", tmp_path / "out.parquet")).to_pylist() == rows


def test_keys_and_types_that_arrive_in_a_later_chunk_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(values, "CHUNK_ROWS", 1)
    (tmp_path / "in.jsonl").write_text('{"id": 1, "a": null}\n{"id": "x", "a": 2, "late": [true]}\n')
    assert read_table([tmp_path / "in.jsonl"]).to_pydict() == {"id": ["1", "x"], "a": [None, 2], "late": [None, [True]]}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"a": 1,}', "line 2 is not JSON"),
        ("[" * 100_000, "line 2 is not JSON"),
        ('[{"a": 1}]', "line 2 is not an object"),
        ("\n".join(json.dumps({key: 1}) for key in range(8_000)), "8,001 different keys"),
    ],
    ids=["syntax", "depth", "array", "keys"],
)
def test_a_bad_json_line_is_refused(tmp_path, line, message):
    (tmp_path / "in.jsonl").write_text('{"a": "b"}\n' + line)
    with pytest.raises(WeaklabelError, match=message):
        read_table([tmp_path / "in.jsonl"])


def test_a_workbook_as_people_lay_it_out(tmp_path):
    rows = [["Report"], [], ["id", "text", "n"], [7, "=) nice", 0], [], [8, "b"]]
    book = openpyxl.load_workbook(workbook(tmp_path / "in.xlsx", rows))
    book.active["A4"].number_format = book.active["A6"].number_format = "000"
    book.active["F20"].number_format = "0.0"
    book.save(tmp_path / "in.xlsx")
    with pytest.warns(WeaklabelWarning, match="left out"):
        table = read_table([tmp_path / "in.xlsx"])
    assert table.to_pydict() == {"id": ["007", "008"], "text": ["=) nice", "b"], "n": [0, None]}


def test_a_formula_is_read_as_its_saved_result(tmp_path):
    plain = workbook(tmp_path / "plain.xlsx", [["a", "b"], [1, "=A2+1"]])
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(tmp_path / "in.xlsx", "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"<v />", b"<v></v>").replace(b"<v></v>", b"<v>2</v>"))
    assert read_table([tmp_path / "in.xlsx"]).to_pydict() == {"a": [1], "b": [2]}


def test_other_sheets_are_mentioned_and_can_be_chosen(tmp_path):
    path = workbook(tmp_path / "in.xlsx", [["a"], [1]], Second=[["b"], [2]])
    with pytest.warns(WeaklabelWarning, match="--sheet picks from 'Second'"):
        assert read_table([path]).to_pydict() == {"a": [1]}
    assert read_table([path], sheet="second").to_pydict() == {"b": [2]}
    with pytest.raises(WeaklabelError, match=r"no sheet 'Secnod'\. Did you mean 'Second'"):
        read_table([path], sheet="Secnod")


def test_a_workbook_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    path = workbook(tmp_path / "in.xlsx", [["a"], [1]])
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(WeaklabelError, match="the limit is"):
        read_table([path])


@pytest.mark.parametrize("kept", [0, 0.3, 0.9])
@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_a_truncated_file_is_called_damaged(tmp_path, suffix, kept):
    path = tmp_path / f"in.{suffix}"
    write_table([TYPED], path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(WeaklabelError, match="is damaged"):
        read_table([path])


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs the device that is always full")
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("suffix", FORMATS)
def test_a_full_disk_is_reported_as_that(monkeypatch, suffix):
    monkeypatch.setattr(files, "atomic_path", lambda _: nullcontext(Path("/dev/full")))
    with pytest.raises(OSError, match="No space") as caught:
        write_table([pa.table({"a": range(5_000)})], Path(f"out.{suffix}"))
    assert caught.value.errno == errno.ENOSPC


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
@pytest.mark.parametrize("suffix", FORMATS)
def test_a_failed_write_leaves_the_older_file_and_nothing_else(tmp_path, suffix, failure):
    def chunks():
        yield pa.table({"a": [1]})
        raise failure

    path = tmp_path / f"out.{suffix}"
    path.write_text("older")
    with pytest.raises(failure):
        write_table(chunks(), path)
    assert path.read_text() == "older"
    assert list(tmp_path.iterdir()) == [path]
