"""The report's plots. Each is an SVG image in a data address, so users' names in it never become part of the page."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any, Concatenate, NamedTuple, ParamSpec

import numpy as np
import pandas as pd

from weaklabel.analysis.wording import shortened

Arguments = ParamSpec("Arguments")
Size = tuple[float, float]  # in inches

COLOURS = ["#2563eb", "#d97706", "#059669", "#db2777", "#7c3aed", "#0891b2", "#65a30d", "#78350f"]
_RED, _GREY, _INK = "#dc2626", "#cbd5e1", "#475569"
_NAME_LENGTH, _GREY_LINES = 22, 30
_PHONE, _NAMES_ON_PHONE = 3.4, 12
_LEAST_RANGE = 0.4
_STYLE = {
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "weaklabel",  # the same page from the same input
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans"],
    "text.color": _INK,
    "axes.labelcolor": _INK,
    "axes.edgecolor": _GREY,
    "xtick.color": _INK,
    "ytick.color": _INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@contextmanager
def _styled() -> Iterator[None]:
    from matplotlib import style

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield


class Image(NamedTuple):
    wide: str
    narrow: str  # drawn again for a phone, since shrinking the wide one would shrink its words


def plot(
    wide: Size, narrow: Size
) -> Callable[[Callable[Concatenate[Any, Arguments], None]], Callable[Arguments, Image]]:
    """Turn a function that draws on its first argument into one that returns the image."""

    def decorate(draw: Callable[Concatenate[Any, Arguments], None]) -> Callable[Arguments, Image]:
        @wraps(draw)
        def image(*arguments: Arguments.args, **options: Arguments.kwargs) -> Image:
            return Image(*(_drawn(size, lambda axes: draw(axes, *arguments, **options)) for size in (wide, narrow)))

        return image

    return decorate


def _drawn(size: Size, draw: Callable[[Any], None]) -> str:
    from matplotlib.figure import Figure

    with _styled():
        figure, file = Figure(size, layout="constrained"), io.BytesIO()
        draw(figure.subplots())
        figure.savefig(file, format="svg", transparent=True, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"


def _is_narrow(axes: Any) -> bool:
    return bool(axes.figure.get_figwidth() <= _PHONE)


def _names(names: Sequence[Any]) -> list[str]:
    return [shortened(str(name), _NAME_LENGTH) for name in names]


def overlap_plot(names: Sequence[str], both: np.ndarray, edges: Sequence[tuple[int, int]]) -> Image:
    """Many names do not fit a phone at any readable size, so there the page scrolls the wide plot."""
    draw = partial(_overlap, names=names, both=both, edges=edges)
    wide = _drawn((5.6, 5.0), draw)
    return Image(wide, _drawn((_PHONE, 3.4), draw) if len(names) <= _NAMES_ON_PHONE else "")


def _overlap(axes: Any, names: Sequence[str], both: np.ndarray, edges: Sequence[tuple[int, int]]) -> None:
    """``both`` counts the rows on which each pair votes; ``edges`` are the dependent pairs."""
    shares = both / np.maximum(both.diagonal(), 1)[:, None]
    np.fill_diagonal(shares, np.nan)
    top = np.nan_to_num(shares).max().clip(0.1)
    cells = axes.imshow(shares, cmap="Blues", vmin=0, vmax=top, interpolation="none")
    size = 9 if len(names) <= 15 and not _is_narrow(axes) else 7.5
    axes.set_xticks(range(len(names)), _names(names), rotation=55, ha="right", rotation_mode="anchor", size=size)
    axes.set_yticks(range(len(names)), _names(names), size=size)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    if edges:
        first, second = np.transpose(edges)
        area = min(90, 15_000 / len(names) ** 2)
        axes.scatter([*first, *second], [*second, *first], area, _RED, edgecolors="white", linewidths=0.6)
    bar = axes.figure.colorbar(cells, shrink=0.6)
    bar.ax.yaxis.set_major_formatter("{x:.0%}")
    bar.outline.set_visible(False)


@plot((5.6, 3.0), (_PHONE, 2.6))
def rounds_plot(axes: Any, history: pd.DataFrame, metric: str) -> None:
    curves = {"agreement": "Agreement of labels and classifier", "score": f"Score on gold ({metric})"}
    chosen = history[history["chosen"]]
    for (name, label), colour in zip(curves.items(), COLOURS, strict=False):
        if history[name].notna().any():
            axes.plot(history["subsets"], history[name], "o-", color=colour, label=label, markersize=4)
    axes.axvline(chosen["subsets"].iloc[0], color=_INK, linestyle=":", label="Chosen")
    low, high = axes.get_ylim()
    axes.set(xlabel="Number of subsets, K", ylim=(low - 0.01, high + 0.01))
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    axes.yaxis.set_major_formatter("{x:.2f}")
    axes.figure.legend(loc="outside upper left", ncols=1 if _is_narrow(axes) else 3, fontsize=8)


@plot((5.6, 3.0), (_PHONE, 2.6))
def confidence_plot(axes: Any, confidence: np.ndarray, voted: np.ndarray, least: float, what: str = "Rows") -> None:
    edges, below = np.linspace(least, 1, 21), np.zeros(20)
    for rows, label, colour in ((voted, "With votes", COLOURS[0]), (~voted, "Without votes", COLOURS[1])):
        if rows.any():
            counts = np.histogram(confidence[rows].clip(edges[0], 1), edges)[0]
            axes.bar(edges[:-1], counts, 0.9 * np.diff(edges), below, align="edge", color=colour, label=label)
            below = below + counts
    axes.set(xlabel="Probability of the label", ylabel=what)
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.yaxis.get_major_locator().set_params(integer=True)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    if len(confidence):
        axes.figure.legend(loc="outside upper left", ncols=2, fontsize=8)


@plot((11.0, 3.0), (_PHONE, 3.4))
def history_plot(axes: Any, values: pd.DataFrame, alerts: Sequence[Any]) -> None:
    """``values`` has a column per name, the most important first, and a line per stretch of rows."""
    named, others = values.iloc[:, : len(COLOURS)], values.iloc[:, len(COLOURS) : len(COLOURS) + _GREY_LINES]
    marker = "o" if len(values) < 3 else ""
    for _, column in others.items():
        axes.plot(column, color=_GREY, linewidth=0.6, marker=marker)
    alerted, lines = {alert.name for alert in alerts}, []
    for (name, column), colour in zip(named.items(), COLOURS, strict=False):
        lines += axes.plot(column, color=colour, linewidth=2.2 if name in alerted else 1.1, marker=marker)
        for alert in (alert for alert in alerts if alert.name == name):
            axes.axvline(alert.row, color=colour, linestyle=":", linewidth=1.2)
    low, high = axes.get_ylim()
    margin = max(0, _LEAST_RANGE - high + low) / 2  # a tighter scale would make noise look like change
    axes.set(xlabel="Rows seen", xlim=(0, None), ylim=(max(low - margin, -0.01), min(high + margin, 1.01)))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter("{x:.0%}")
    # Labels are given apart from the lines, or one that starts with an underscore would be dropped.
    labels = [f" {name}" for name in _names(named.columns)]
    if _is_narrow(axes):
        axes.xaxis.get_major_locator().set_params(nbins=3)
        axes.figure.legend(lines, labels, loc="outside lower left", ncols=2, fontsize=8, handlelength=1)
    else:
        axes.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1))
