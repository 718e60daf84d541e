"""Whatever happens to the data, every label ends on a copy of its own text, or is reported as lost."""

import io
import random
from collections import Counter
from contextlib import nullcontext

import pandas as pd
import pytest

from weaklabel.errors import WeaklabelError, WeaklabelWarning
from weaklabel.interchange.gold.labels import read_gold_files
from weaklabel.interchange.gold.sheets import write_sheet
from weaklabel.interchange.gold.store import GoldStore, Role
from weaklabel.tables.files import read_table
from weaklabel.tables.partitions import Partitions, Workers, in_memory
from weaklabel.tasks import task_named

LABELS = 12
TASK = task_named("classification")(tuple(f"label {number}" for number in range(LABELS)))
NUMBERINGS = ["none", "index", "no", "id", "ticket", "kept id"]


def new_rows(rng, count):
    """Texts repeat, differ by a single word, and may look like formulas."""
    texts = [f"{rng.choice(['', '=', '- '])}we have a question about order {rng.randrange(45)}" for _ in range(count)]
    return [{"key": f"{rng.getrandbits(48):x}", "text": text} for text in texts]


def saved(rows, numbering, path):
    """The rows as a table that was saved with a fresh counter, and read back."""
    frame = pd.DataFrame({"text": [row["text"] for row in rows]})
    counters = {"no": range(1, len(rows) + 1), "id": range(len(rows)), "ticket": [f"T-{at}" for at in range(len(rows))]}
    if numbering in counters:
        frame.insert(0, numbering, counters[numbering])
    if numbering == "kept id":
        frame.insert(0, "id", [row["key"] for row in rows])
    frame.to_csv(path, index=numbering == "index")
    return read_table([path])


def edited(rows, rng):
    rows = list(rows)
    for edit in rng.sample(["shuffle", "append", "prepend", "delete"], rng.randint(1, 3)):
        if edit == "shuffle":
            rng.shuffle(rows)
        elif edit == "delete":
            rows = [row for row in rows if rng.random() > 0.15]
        else:
            rows = rows + new_rows(rng, 7) if edit == "append" else new_rows(rng, 7) + rows
    return rows


def check_labels(labels, given, rows, numbering):
    """``given`` has each label's row and whether it is for scoring. Returns how many labels are lost."""
    assert len(set(labels.rows)) == len(set(labels.answers)) == len(labels.rows)
    for row, label, for_scoring in zip(labels.rows, labels.answers, labels.for_scoring, strict=True):
        own, was_for_scoring = given[label]
        assert (rows[row]["text"], for_scoring) == (own["text"], was_for_scoring)
        assert numbering != "kept id" or own not in rows or rows[row] == own
    lost = [own for label, (own, _) in given.items() if label not in labels.answers]
    if numbering != "kept id":  # a label is lost only if no copy is left for it
        copies, placed = Counter(row["text"] for row in rows), Counter(rows[row]["text"] for row in labels.rows)
        assert all(copies[own["text"]] == placed[own["text"]] for own in lost)
    else:
        assert not any(own in rows for own in lost)
    return len(lost)


@pytest.mark.parametrize("numbering", NUMBERINGS)
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 5))])
def test_stored_labels_follow_their_texts_from_one_start_to_the_next(tmp_path, numbering, seed):
    rng, given = random.Random(seed), {}
    rows = new_rows(rng, 60)
    for start in range(4):
        table = saved(rows, numbering, tmp_path / "data.csv")
        store = GoldStore(tmp_path / "rules.workbench", table, table.column_names)
        stored = store.read(TASK)
        assert check_labels(stored.labels, given, rows, numbering) == len(stored.lost)
        free = [row for row in range(len(rows)) if row not in stored.roles]
        for label, row in zip(range(4 * start, LABELS), rng.sample(free, 4), strict=False):
            given[label] = rows[row], rng.random() < 0.5
            store.write(TASK, row, TASK.format_cell(label), Role(given[label][1], True), lambda _: None)
        rows = edited(rows, rng)


@pytest.mark.filterwarnings("ignore::weaklabel.errors.WeaklabelWarning")
@pytest.mark.parametrize("numbering", NUMBERINGS)
def test_a_sheets_labels_follow_their_texts_in_partitioned_data(tmp_path, numbering):
    for seed in range(4):
        rng, path = random.Random(seed), tmp_path / "next.csv"
        rows = new_rows(rng, 60)
        drawn = rng.sample(range(60), 2 * LABELS)
        write_sheet(saved(rows, numbering, tmp_path / "data.csv").to_pandas().iloc[drawn], path)
        sheet = pd.read_csv(path, dtype=str)
        sheet.assign(gold=[*TASK.classes, *[""] * LABELS]).to_csv(path, index=False)
        given, rows = {label: (rows[row], False) for label, row in enumerate(drawn[:LABELS])}, edited(rows, rng)
        table = saved(rows, numbering, tmp_path / "data.csv")
        parts = Partitions(Workers(), [table[:25], table[25:]], [25, len(table) - 25], table.column_names)
        check_labels(read_gold_files([path], parts, TASK), given, rows, numbering)


def labels_after(tmp_path, before, after, rows):
    """Where the labels of some ``rows`` of one table end in another."""
    write_sheet(before.iloc[rows], tmp_path / "next.csv")
    sheet = pd.read_csv(tmp_path / "next.csv", dtype=str)
    sheet.assign(gold=TASK.classes[: len(rows)]).to_csv(tmp_path / "next.csv", index=False)
    labels = read_gold_files([tmp_path / "next.csv"], in_memory(after), TASK)
    return dict(zip(labels.answers.tolist(), labels.rows.tolist(), strict=True))


TEXTS = [f"we have a question about order {number}" for number in range(10)]


@pytest.mark.parametrize("ids", [range(10), [f"{number * 7919:x}-key" for number in range(10)]])
def test_an_id_carries_a_label_over_an_edit_but_not_over_a_new_text(tmp_path, ids):
    before = pd.DataFrame({"id": ids, "text": TEXTS})
    after = before.assign(text=[TEXTS[0], f"{TEXTS[1]}, thanks", "something else", *TEXTS[3:]])[::-1]
    with pytest.warns(WeaklabelWarning, match="1 of the 4 rows"):
        assert labels_after(tmp_path, before, after, [0, 1, 2, 3]) == {0: 9, 1: 8, 3: 6}


def test_a_counter_that_has_closed_a_gap_carries_no_label_to_the_next_row(tmp_path):
    before, after = (pd.DataFrame({"text": texts}).reset_index(names="id") for texts in (TEXTS, TEXTS[:3] + TEXTS[4:]))
    with pytest.warns(WeaklabelWarning, match="1 of the 4 rows"):
        assert labels_after(tmp_path, before, after, [0, 1, 2, 3]) == {0: 0, 1: 1, 2: 2}


def test_a_label_whose_row_has_left_goes_to_no_other_row_that_merely_looks_alike(tmp_path):
    before = pd.DataFrame({"user_id": [f"u{number * 7919}" for number in range(10)], "plan": "basic"})
    with pytest.warns(WeaklabelWarning, match="1 of the 3 rows"):
        assert labels_after(tmp_path, before, before[1:], [0, 1, 2]) == {1: 0, 2: 1}


def test_among_copies_a_label_goes_to_the_one_that_is_spelt_as_its_own(tmp_path):
    before = pd.DataFrame({"text": ["a", "b", "FREE  phone", "free phone"]})
    assert labels_after(tmp_path, before, before[::-1], [2]) == {0: 1}


@pytest.mark.parametrize(
    ("lines", "problem"), [("a,label 0\nA,label 0", None), ("a,label 0\nA,label 1", "two different")]
)
def test_lines_without_a_position_may_repeat_but_not_disagree(tmp_path, lines, problem):
    (tmp_path / "mine.csv").write_text(f"text,gold\n{lines}\n")
    with pytest.raises(WeaklabelError, match=problem) if problem else nullcontext():
        labels = read_gold_files([tmp_path / "mine.csv"], in_memory(pd.read_csv(io.StringIO("text\nb\na"))), TASK)
        assert labels.rows.tolist() == [1]
