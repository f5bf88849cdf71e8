"""Draws charts with matplotlib. Files are made without pyplot, and nothing here chooses a backend."""

import hashlib
import io
import math
import textwrap
import warnings
from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal

import matplotlib.style
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from beambench.common.errors import BeambenchError, unknown
from beambench.report import charts, text
from beambench.report.charts import Axis, Chart, Line
from beambench.results.board import boards
from beambench.results.record import Record
from beambench.results.row import Row

_COLOURS = (
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#7f7f7f", "#bcbd22"),
    *("#17becf", "#000000", "#e6b000", "#0b5d3b", "#1b2a8f", "#c2008a", "#7fb2ff", "#57d48f", "#5b1370"),
)
_MARKERS = "osD^v<>pP*Xd"
_SALT = 399096  # chosen so that no two built-in algorithms of a task share a colour
_DASHES = ("-", "--", ":", "-.")
_DECADES = 7  # the most that a logarithmic axis shows
_LOOK = {
    "pdf.fonttype": 42,  # publishers refuse Type 3
    **dict.fromkeys(["font.size", "axes.titlesize"], 8),
    **dict.fromkeys(["legend.fontsize", "xtick.labelsize", "ytick.labelsize"], 7),
}


def plot(records: Iterable[Record], metric: str | None = None, ax: Axes | None = None) -> Axes:
    """One board's `metric` (by default its headline), with a line for each algorithm.

    A score is drawn against the conditions, a trace along its own axis, and a cost against the headline.
    """
    found = boards(records)
    if not found:
        raise BeambenchError("There are no records to plot.")
    board, *others = found
    if others:
        reason = text.contrast(board, others[0]) if board.nearest(others[:1]) else "their tasks differ"
        raise BeambenchError(f"These records are of different boards: {reason}. Plot one board at a time.")
    metric = metric or board.headline
    if metric in board.scores:
        chart = charts.against(board, metric, board.varying[0])
    elif metric in board.costs:
        chart = charts.quality_against(board, metric)
    elif metric in board.traces:
        chart = charts.trace(board, metric)
    else:
        raise unknown("recorded metric", metric, [*board.scores, *board.costs, *board.traces])
    if not chart.lines:
        raise BeambenchError(f"The metric '{metric}' is n/a for every algorithm here. Plot another.")
    if ax is None:
        from matplotlib import pyplot  # so that a notebook shows it

        ax = pyplot.subplots(layout="constrained")[1]
    _draw(chart, ax, titled=True)
    return ax


def render(chart: Chart, format: Literal["png", "pdf"]) -> bytes:
    """A PNG for a page, or a PDF one column wide, whose title is left to its caption."""
    file = io.BytesIO()
    with matplotlib.style.context(["default", _LOOK]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((5.2, 3.3) if format == "png" else (3.5, 2.5))
        ax = figure.add_axes((0.15, 0.15, 0.83, 0.8))
        if format == "pdf":
            longest = max(len(_label(line)) for line in chart.lines)
            below = {"loc": "upper center", "bbox_to_anchor": (0.44, -0.26), "columnspacing": 1}
            _draw(chart, ax, titled=False, ncols=max(1, min(3, 60 // (longest + 5))), **below)
            figure.savefig(file, format="pdf", bbox_inches="tight", pad_inches=0.02, metadata={"CreationDate": None})
            return file.getvalue()
        _draw(chart, ax, titled=True, loc="center left", bbox_to_anchor=(1.01, 0.5))
        figure.savefig(file, format="png", dpi=140, bbox_inches="tight", pil_kwargs={"compress_level": 0})
    return _with_palette(Image.open(file))


def _with_palette(image: Image.Image) -> bytes:
    """A PNG in a quarter of the space."""
    file, small = io.BytesIO(), image.convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
    small.putpalette([255 if level > 250 else level for level in small.getpalette() or ()])  # white stays white
    small.save(file, "png", compress_level=9)
    return file.getvalue()


def style(row: Row) -> dict[str, Any]:
    """From the name and settings alone, so the same everywhere. With changed settings the marker is hollow."""
    number = int.from_bytes(hashlib.sha256(f"{_SALT}{row.label}".encode()).digest()[:8])
    marker, colour = divmod(number, len(_COLOURS))
    face = "white" if row.header.algo.changed else _COLOURS[colour]
    return {"color": _COLOURS[colour], "marker": _MARKERS[marker % len(_MARKERS)], "markerfacecolor": face}


def _draw(chart: Chart, ax: Axes, titled: bool, **legend_options: Any) -> None:
    drawn: dict[int, Line2D] = {}
    taken = Counter[str]()
    for line in sorted(chart.lines, key=lambda line: (bool(line.row.header.algo.changed), line.row.label)):
        look, points = style(line.row), np.size(line.x)
        dashes = _DASHES[taken[look["color"]] % len(_DASHES)]  # where colours repeat
        dashes = dashes if chart.joined and points > 1 else "none"
        taken[look["color"]] += 1
        every = math.ceil(points / 8) if line.error is None else 1
        look |= {"linestyle": dashes, "markevery": (len(drawn) % every, every), "markersize": 4.5 if points > 1 else 6}
        [drawn[id(line)]] = ax.plot(line.x, line.y, linewidth=1.1, label=_label(line), **look)
        if line.error is not None:
            ax.errorbar(line.x, line.y, line.error, fmt="none", ecolor=look["color"], elinewidth=0.7, capsize=1.5)
    _scale(ax, "x", chart.x, np.concatenate([np.asarray(line.x) for line in chart.lines]))
    _scale(ax, "y", chart.y, np.concatenate([np.asarray(line.y) for line in chart.lines]))
    ax.grid(linewidth=0.4, alpha=0.5)
    handles = [drawn[id(line)] for line in chart.lines]
    legend = ax.legend(handles, list(map(_label, chart.lines)), frameon=False, **legend_options)
    title = ax.set_title(f"{chart.title}\n{textwrap.fill(chart.subject, 80)}" if titled else "")
    for label in (title, ax.set_xlabel(chart.x.label), ax.set_ylabel(chart.y.label), *legend.get_texts()):
        label.set_parse_math(False)
        label.set_usetex(False)


def _scale(ax: Axes, name: str, axis: Axis, values: np.ndarray[Any, Any]) -> None:
    ruler, positive = getattr(ax, f"{name}axis"), values[values > 0]
    if axis.logarithmic and len(positive) and (axis.ticks or positive.max() > 10 * positive.min()):
        ax.set(**{f"{name}scale": "log"})
        if name == "y":  # or one tiny value, or an interval that reaches 0, would flatten the rest
            ax.set_ylim(max(positive.min() / 2, positive.max() / 10**_DECADES), 2 * positive.max())
    elif axis.logarithmic and len(positive):  # within a decade: from 0, so that noise does not look like a gap
        ax.set(**{f"{name}lim": (0, 1.15 * positive.max())})
    elif (values == values.round()).all() and np.ptp(values) > 0:
        ruler.set_major_locator(ticker.MaxNLocator(7, integer=True, steps=[1, 2, 3, 5, 10]))
    if axis.ticks:
        ruler.set_ticks(list(axis.ticks), list(map(ticker.Formatter.fix_minus, axis.ticks.values())))
        ruler.set_minor_locator(ticker.NullLocator())


def _label(line: Line) -> str:
    return textwrap.fill(line.name or line.row.label, 44)
