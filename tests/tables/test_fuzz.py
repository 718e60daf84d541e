"""Seeded random files: each gives every row, or a clear error."""

import csv
import json
import random
from contextlib import suppress

import pytest

from weaklabel.errors import WeaklabelError
from weaklabel.tables import values
from weaklabel.tables.files import read_chunks, read_records, read_table, write_table

SEEDS = range(150)
WORDS = ["free", "song", "nice one", "12", "é語", "a, b", "NA", "x;y", "1,5"]
SCALARS = [None, 1, 2, 2.5, 1e-7, 2**53 + 1, 2**64, True, "", "a", "1", "\ud83d"]

pytestmark = pytest.mark.filterwarnings("ignore::weaklabel.errors.WeaklabelWarning")


def rows_with_stray_quotes(rng, separator):
    width, words = rng.randint(2, 4), [word for word in WORDS if separator not in word]
    rows = [rng.choices(words, k=width) for _ in range(rng.choice([2, 5, 30, 250]))]
    for _ in range(rng.randint(1, 4)):
        row, at = rng.choice(rows), rng.randrange(width)
        row[at] = rng.choice(['"{}', '{}"', '{}" wide', '"{}" said'] if rng.random() < 0.3 else ['"{}', '{}"']).format(
            row[at].replace('"', "")
        )
    return [[f"column {at}" for at in range(width)], *rows]


@pytest.mark.parametrize("name", ["a.tsv", "a.csv"])
def test_stray_quotes_in_tabbed_text_never_lose_a_row(tmp_path, name):
    for seed in SEEDS:
        header, *rows = lines = rows_with_stray_quotes(random.Random(seed), "\t")
        (tmp_path / name).write_text("".join("\t".join(line) + "\n" for line in lines), "utf-8")
        try:
            table = read_table([tmp_path / name])
        except WeaklabelError as error:
            if "--quotes" not in str(error):
                raise
            table = read_table([tmp_path / name], quotes="none")
        assert (table.column_names, [list(row.values()) for row in table.to_pylist()]) == (header, rows), seed


@pytest.mark.parametrize("separator", ",;\t|")
def test_well_quoted_texts_with_line_breaks_are_read_whole(tmp_path, separator):
    for seed in SEEDS[:100]:
        rng = random.Random(seed)
        pieces = ["free", " song", ", you", "\n", "\r\n", '"', "; so", " | "]
        rows = [[str(number), "".join(rng.choices(pieces, k=6))] for number in range(rng.choice([1, 5, 100]))]
        with (tmp_path / "a.csv").open("w", newline="") as file:
            csv.writer(file, delimiter=separator).writerows([["id", "text"], *rows])
        assert [list(row.values()) for row in read_table([tmp_path / "a.csv"]).to_pylist()] == rows, seed


def random_shape(rng, depth=0):
    """A function that draws values of mostly one shape."""
    kind, scalars = rng.choice("sssld" if depth < 3 else "s"), rng.sample(SCALARS, rng.randint(1, 3))
    if kind == "s":
        return lambda: rng.choice(scalars)
    inner = {key: random_shape(rng, depth + 1) for key in "ab"}
    if kind == "l":
        return lambda: [inner["a"]() for _ in range(rng.randrange(3))]
    return lambda: {key: inner[key]() for key in rng.sample("ab", rng.choice([2] * 12 + [1, 0]))}


def random_records(rng):
    shapes = {key: random_shape(rng) for key in "xXy"}
    return [{key: draw() for key, draw in shapes.items() if rng.random() < 0.8} for _ in range(rng.randint(1, 6))]


@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_json_has_the_same_types_however_it_is_chunked_and_comes_back_whole(tmp_path, monkeypatch, name):
    for seed in SEEDS:
        records = random_records(random.Random(seed))
        text = json.dumps(records, indent=1) if name == "a.json" else "\n".join(map(json.dumps, records))
        (path := tmp_path / name).write_text(text)
        tables = []
        for rows in 100, 1, 2:
            monkeypatch.setattr(values, "CHUNK_ROWS", rows)
            tables.append(read_table([path]))
        assert tables[0] == tables[1] == tables[2], seed
        if seed % 10 == 0:
            write_table(read_chunks(path), tmp_path / "out.jsonl")
            assert list(read_records(tmp_path / "out.jsonl")) == records, seed


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl", "a.json"])
def test_a_damaged_file_gives_a_clear_error_or_keeps_the_rows_that_were_spared(tmp_path, name):
    records = [{"id": f"row{number}", "text": f"{word} too", "n": number} for number, word in enumerate(WORDS)]
    (tmp_path / "clean.json").write_text(json.dumps(records))
    write_table([read_table([tmp_path / "clean.json"])], path := tmp_path / name)
    clean = path.read_bytes()
    for seed in SEEDS:
        rng, content = random.Random(seed), bytearray(clean)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(clean.index(b"\n") + 1, len(content))
            content[at : at + rng.randrange(2)] = rng.choices(b'",;\t\n\r\\{}[]\0\xff ', k=rng.randrange(3))
        path.write_bytes(content)
        with suppress(WeaklabelError):
            cells = [str(row) for row in read_table([path]).to_pylist()]
            spared = [record["id"] for record in records if f"\n{record['id']}".encode() in content]
            assert len(cells) >= (len(records) if "json" in name else len(spared)), seed
