import hashlib
import io

import pandas as pd
import pyarrow as pa
import pytest

from weaklabel.tables.row_identity import counters, identifying_columns, row_keys


def test_the_keys_in_users_files_never_change():
    table = pd.DataFrame({"text": [" Free  PHONE\r\nnow"], "Stars": ["007"]})
    expected = hashlib.blake2b(b"7\0free phone now", digest_size=8).hexdigest()
    assert f"{row_keys(table, ['text', 'Stars'])[0]:016x}" == expected


def test_a_row_has_one_key_however_its_table_was_read():
    text = "text,size,count,flag\nfree,1.50,3,TRUE\n'=1+1,,,false\ncaf\u00e9,-0.1e1,-04,true\n"
    typed, as_text = pd.read_csv(io.StringIO(text)), pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
    typed["text"] = ["free", "=1+1", "cafe\u0301"]
    names = list(typed.columns)
    keys = row_keys(typed, names).tolist()
    assert keys == row_keys(as_text, names[::-1]).tolist() == row_keys(pa.table(as_text), names).tolist()
    assert len(set(keys)) == 3


def test_rows_that_differ_have_different_keys():
    table = pd.DataFrame(
        {"a": ["ab", "a", "-1", "1", "12345678901234567", "12345678901234568"], "b": ["", "b", *"xxxx"]}
    )
    assert len(set(row_keys(table, ["a", "b"]))) == len(table)


def test_ids_that_look_like_huge_numbers_stay_apart():
    assert len(set(row_keys(pd.DataFrame({"id": ["12e456", "98e765", "0" * 100_000 + "x"]}), ["id"]))) == 3


def test_counters_are_told_by_their_values_or_an_indexs_name():
    rows = range(50)
    table = pd.DataFrame(
        {
            "": [row % 5 for row in rows],
            "no": [50 - row for row in rows],
            "ticket": [f"T-{row:04}" for row in rows],
            "stars": [row % 5 for row in rows],
            "salary": [1000 * row for row in rows],
            "text": [f"text {row}" for row in rows],
        }
    )
    assert counters(table, list(table), 50) == ["", "no", "ticket"]


@pytest.mark.parametrize(
    ("read", "expected"), [(["text", "no"], ["text"]), (["vote"], ["vote", "item_id"]), ([], ["item_id"])]
)
def test_a_model_knows_rows_by_their_content_and_by_ids_only_where_that_says_little(read, expected):
    rows = range(20)
    table = pd.DataFrame({"item_id": rows, "no": rows, "text": [f"text {row}" for row in rows], "vote": "spam"})
    assert identifying_columns(table, read) == expected
