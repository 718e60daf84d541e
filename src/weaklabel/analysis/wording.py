"""Figures, names and tables as people read them, for the terminal and the report."""

import re
from collections.abc import Sequence

import pandas as pd
from rich.cells import cell_len

from weaklabel.errors import printable

_WIDEST_CELL = 48


def shortened(text: str, length: int) -> str:
    """One line, with control characters spelt out, as a terminal would obey them."""
    line = printable(re.sub(r"[ \t\r\n]+", " ", text[: 4 * length]).strip()).encode(errors="replace").decode()
    return line if len(line) <= length else line[: length - 3] + "..."


def percent(value: float, missing: str = "-") -> str:
    return missing if value != value else f"{value:.1%}"


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def text_table(frame: pd.DataFrame) -> str:
    """The columns side by side, without the index: words to the left, figures to the right."""
    columns = [
        _aligned(str(name), [shortened(printable(cell), _WIDEST_CELL) for cell in frame[name]]) for name in frame
    ]
    return "\n".join("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))


def _aligned(heading: str, cells: Sequence[str]) -> list[str]:
    width, is_figures = max(map(cell_len, [heading, *cells])), any(cell[:1] in tuple("+-0123456789") for cell in cells)
    padded = ((cell, " " * (width - cell_len(cell))) for cell in [heading, *cells])
    return [gap + cell if is_figures else cell + gap for cell, gap in padded]


def whole(column: pd.Series) -> pd.Series:
    """Counts; tied classes share the credit, so some are fractions."""
    return column.map(lambda count: f"{count:,.1f}".removesuffix(".0"))


def out_of(part: pd.Series, total: pd.Series) -> list[str]:
    return [f"{some} of {all_}" if all_ != "0" else "-" for some, all_ in zip(whole(part), whole(total), strict=True)]


def estimate(accuracy: float, coverage: float) -> str:
    return percent(accuracy, "no estimate" if coverage else "no votes")


def interval(low: float, high: float) -> str:
    return "" if low != low else f"{low:.0%}-{high:.0%}"


def sources_shown(table: pd.DataFrame, has_gold: bool) -> pd.DataFrame:
    shown = pd.DataFrame({"Source": table.index, "Could rank": table["could_rank"]}, table.index)
    for name in ("coverage", "overlap", "conflict"):
        shown[name.title()] = table[name].map(percent)
    shown["Accuracy"] = list(map(estimate, table["accuracy"], table["coverage"]))
    if table["accuracy_low"].notna().any():
        shown["95% interval"] = list(map(interval, table["accuracy_low"], table["accuracy_high"]))
    if has_gold:
        shown["Right on gold"] = out_of(table["gold_right"], table["gold_votes"])
    return shown.assign(**{"Changed": whole(table["changed"]), "Only vote": whole(table["only_vote"])})


def rank_range(best: int, worst: int) -> str:
    return str(best) if best == worst else f"{best}-{worst}"


def shares_shown(table: pd.DataFrame) -> pd.DataFrame:
    shown = pd.DataFrame({"Class": table.index.astype(str), "Estimated share": table["share"].map(percent)})
    if table["low"].notna().all():
        shown["95% interval"] = table["low"].map(percent) + "-" + table["high"].map(percent)
    return shown


def panels_shown(table: pd.DataFrame, voted_rows: int) -> pd.DataFrame:
    shown = pd.DataFrame({"Keep": table.index, "Sources": whole(table["keep"].map(len))})
    shown["Labels changed"] = [f"{count:,} ({count / voted_rows:.1%})" for count in table["changed"]]
    shown["Left without votes"] = whole(table["uncovered"])
    if table["gold_rows"].any():
        shown["Right on gold"] = out_of(table["gold_right"], table["gold_rows"])
    return shown


def classes_shown(table: pd.DataFrame) -> pd.DataFrame:
    table = table[table["gold_votes"] > 0].reset_index()
    names = {"Source": table["source"], "Class": table["class"].astype(str)}
    scores = {name.title(): table[name].map(percent) for name in ("precision", "recall")}
    return pd.DataFrame({**names, "Right on gold": out_of(table["gold_right"], table["gold_votes"]), **scores})


def dependencies_shown(table: pd.DataFrame) -> pd.DataFrame:
    names = {"Source": table["first"], "Other source": table["second"], "Kind": table["kind"]}
    shares = {name.title(): table[name].map(percent) for name in ("overlap", "agreement")}
    return pd.DataFrame({**names, "Shared rows": whole(table["shared_rows"]), **shares})


def majority_shown(table: pd.DataFrame, has_gold: bool) -> pd.DataFrame:
    shown = pd.DataFrame({"Outcome": table.index, "Rows": whole(table["rows"])})
    shown["Share"] = (table["rows"] / table["rows"].sum()).map(percent)
    if has_gold:
        shown["Model right"] = out_of(table["model_right"], table["gold_rows"])
        shown["Majority right"] = out_of(table["majority_right"], table["gold_rows"])
    return shown


def evaluation_shown(table: pd.DataFrame) -> pd.DataFrame:
    shown = pd.DataFrame({"Method": table.index, "Coverage": table["coverage"].map(percent)})
    shown["Gold rows covered"] = out_of(table["gold_covered"], table["gold_rows"])
    headings = {"accuracy": "Accuracy there", "macro_f1": "Macro F1 there", "accuracy_all": "Accuracy on all"}
    return shown.assign(**{heading: table[name].map(percent) for name, heading in headings.items()})
