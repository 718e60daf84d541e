import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from weaklabel.analysis.display.formatting import count_column, names_column, short_names
from weaklabel.analysis.display.sections import Section, Table
from weaklabel.analysis.display.text import as_text
from weaklabel.report.html import as_html


@given(st.lists(st.text("ab", max_size=3), unique=True, max_size=6), st.integers(0, 60), st.integers(0, 60))
def test_long_names_stay_distinct_wherever_they_differ(middles, before, after):
    names = ["x" * before + middle + "y" * after for middle in middles]
    assert len(set(short_names(names, 20))) == len(names)


def test_names_that_differ_at_the_end_stay_short():
    assert max(map(len, short_names([f"{'long_' * 20}{number}" for number in range(30)], 20))) <= 20


@given(st.integers(1, 40), st.booleans())
def test_a_brief_table_counts_exactly_the_lines_that_it_hides(count, keeps_end):
    columns = [names_column("Name", [f"n{at}" for at in range(count)]), count_column("Size", np.arange(count))]
    section = Section("Sizes", table=Table(columns, "name", keeps_end=keeps_end))
    lines = as_text([section]).splitlines()[3:]
    shown = [line for line in lines if line.startswith("n")]
    assert len(shown) + sum(int(line.split()[1]) for line in lines if line.startswith("...")) == count
    assert (f"n{count - 1} " in shown[-1]) == (keeps_end or len(shown) == count)
    assert len(as_text([section], in_full=True).splitlines()) == count + 3


def test_the_terminal_and_the_page_show_the_same_cells():
    table = Table([names_column("Name", ["a<b", "c"]), count_column("Size", [1_234.5, 7])])
    sections = [Section("Sizes", ["Some words."], table, note="A note.")]
    text, page = as_text(sections, in_full=True), as_html(sections, kind="Test", subject="x", facts={})
    assert all(words in text and words in page for words in ("Sizes", "Some words.", "1,234.5", "A note."))
    assert "a&lt;b" in page
