"""Plots as SVG images in data addresses, so that users' names in them never become part of the page."""

import base64
import io
import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from weaklabel.analysis.display.formatting import short_names
from weaklabel.analysis.display.sections import Histogram, LinePlot

if TYPE_CHECKING:  # Matplotlib is slow to load, and most runs write no report
    from matplotlib.axes import Axes

_COLOURS = ["#2563eb", "#d97706", "#059669", "#db2777", "#7c3aed", "#0891b2", "#65a30d", "#78350f"]
_GREY, _INK = "#cbd5e1", "#475569"
_NAME_LENGTH, _GREY_LINES = 34, 30
_FULL, _HALF, _PHONE = (11.0, 3.0), (5.6, 3.0), (3.4, 3.2)  # sizes in inches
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


class Image(NamedTuple):
    wide: str
    narrow: str  # drawn again for a phone, since shrinking the wide one would shrink its words


def image_of(plot: LinePlot | Histogram, is_half: bool) -> Image:
    return Image(_drawn(plot, _HALF if is_half else _FULL), _drawn(plot, _PHONE))


def _drawn(plot: LinePlot | Histogram, size: tuple[float, float]) -> str:
    from matplotlib import style
    from matplotlib.figure import Figure

    file = io.BytesIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(size, layout="constrained")
        axes = figure.subplots()
        names = _draw_lines(axes, plot) if isinstance(plot, LinePlot) else _draw_histogram(axes, plot)
        axes.set(xlabel=plot.x_title, ylabel=plot.y_title)
        if size == _PHONE:
            axes.locator_params(axis="x", nbins=4)
        # The names are given apart from the lines, or one that starts with an underscore would be dropped.
        labels = [f" {name}" for name in short_names(names, _NAME_LENGTH)]
        handles = [*(bars[0] for bars in axes.containers), *axes.lines][: len(names)]
        if size == _FULL:
            figure.legend(handles, labels, loc="outside right upper")
        elif names:
            columns = 2 if size == _HALF or max(map(len, labels)) <= _NAME_LENGTH // 2 else 1
            figure.legend(handles, labels, loc="outside lower left", ncols=columns, fontsize=8.5, handlelength=1)
        figure.savefig(file, format="svg", transparent=True, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"


def _draw_lines(axes: "Axes", plot: LinePlot) -> list[str]:
    """Returns the names of the coloured lines, which are drawn first."""
    colours = dict(zip(plot.lines.columns, _COLOURS, strict=False))
    marked = {name for _, name in plot.markers}
    shape: dict[str, Any]
    shape = {"drawstyle": "steps-pre"} if plot.is_stepped else {"marker": "o" if len(plot.lines) <= 12 else ""}
    for name, line in plot.lines.iloc[:, : len(_COLOURS) + _GREY_LINES].items():
        if name in colours:
            axes.plot(line, color=colours[name], linewidth=2.2 if name in marked else 1.4, markersize=4, **shape)
        else:
            axes.plot(line, color=_GREY, linewidth=0.6, zorder=1, markersize=2, **shape)
    for place, name in plot.markers:
        axes.axvline(place, color=colours.get(name, _INK), linestyle=":", linewidth=1.2)
    low, high = axes.get_ylim()
    margin = max(0, plot.least_range - (high - low)) / 2
    if margin:
        axes.set_ylim(max(low - margin, -0.01), min(high + margin, 1.01))
    if plot.lines.index.dtype.kind == "i":
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    axes.xaxis.set_major_formatter(plot.x_format)
    axes.yaxis.set_major_formatter(plot.y_format)
    return [str(name) for name in colours]


def _draw_histogram(axes: "Axes", plot: Histogram) -> list[str]:
    below = np.zeros(len(plot.edges) - 1)
    for counts, colour in zip(plot.counts.values(), _COLOURS, strict=False):
        axes.bar(plot.edges[:-1], counts, 0.9 * np.diff(plot.edges), below, align="edge", color=colour)
        below = below + counts
    axes.locator_params(axis="y", integer=True)
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.yaxis.set_major_formatter("{x:,.0f}")
    return list(plot.counts)
