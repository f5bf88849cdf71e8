"""Tables and figures from quantities, and the page that shows them."""

from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from string import Template

from beambench.common.statistics import Estimate
from beambench.papers import claims
from beambench.papers.experiments import Experiments
from beambench.papers.quantities import Quantity, estimate
from beambench.report import charts, gallery, markdown, text
from beambench.report.charts import Axis, Chart, Line
from beambench.report.tables import Column, Table
from beambench.results.row import Row

Cell = Quantity | Estimate | str
Exhibits = dict[str, Table | Chart | str]  # by their places in page.md


def table(corner: str, headings: Iterable[object], lines: Mapping[str, Iterable[Cell]]) -> Table:
    """With a line for each name."""
    typed = ([cell.estimate if isinstance(cell, Quantity) else cell for cell in line] for line in lines.values())
    cells = zip(*typed, strict=True)
    columns = [Column(str(heading), column) for heading, column in zip(headings, cells, strict=True)]
    return Table("", [Column(corner, list(lines), left=True), *columns])


def line(row: Row, x: Sequence[float], y: Iterable[Quantity | Estimate], name: str = "") -> Line:
    return charts.with_errors(row, x, list(map(estimate, y)))._replace(name=name)


def chart(title: str, x: Axis, y: Axis, lines: Iterable[Line], joined: bool = True) -> Chart:
    lines = list(lines)
    return Chart("", "", title, f"on {lines[0].row.header.dataset.title}", x, y, lines, joined)


def setting(label: str, values: Iterable[float]) -> Axis:
    """Logarithmic if they span a decade."""
    return charts.setting_axis(text.labelled(label), {value: f"{value:g}" for value in values}, span=10)


def categories(names: Iterable[str]) -> Axis:
    """At 0, 1, 2 and so on."""
    return Axis("", ticks={float(place): name for place, name in enumerate(names)})


def page(paper: str, experiments: Experiments, overrides: Sequence[str]) -> tuple[str, dict[str, Chart], Table]:
    """Its markdown, its figures by their paths, and its claims. `overrides` are the user's."""
    package = f"{__package__}.{paper}"
    verdicts = claims.table(list(import_module(f"{package}.claims").claims(experiments)))
    exhibits: Exhibits = import_module(f"{package}.exhibits").exhibits(experiments) | {"claims": verdicts}
    figures, filled = {}, {}
    for place, exhibit in exhibits.items():
        if isinstance(exhibit, Chart):
            path = f"{gallery.FIGURES}/{paper}-{place}.png"
            figures[path], filled[place] = exhibit, markdown.image(exhibit.title, path)
        else:
            filled[place] = markdown.escape(exhibit) if isinstance(exhibit, str) else markdown.body(exhibit)
    template = Template((Path(__file__).parent / paper / "page.md").read_text("utf-8"))
    content = markdown.unbroken(template.substitute(filled))
    if overrides:
        caveat = markdown.escape(f"Run with {' '.join(overrides)}. The text gives the default seeds and episodes.")
        content = f"**{caveat}**\n\n{content}"
    return content, figures, verdicts
