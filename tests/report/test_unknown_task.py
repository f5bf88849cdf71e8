"""Every view works for a task that it has never heard of, and for a metric with settings in its name."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import pytest

from beambench.report import charts, publish, studies, terminal
from beambench.report.csv import COLUMNS
from beambench.results.board import boards
from beambench.results.record import Choice
from simulated import altered, score, simulated

OUTAGE = "outage threshold_db=3 at=[1,2]"


def surface(algo="a", dataset="d", key="range", label="Distance (m)", values=(1, 10, 100), **changed):
    blocks = np.arange(10.0 * len(values)).reshape(-1, 10) + len(algo)
    outage = score(1 / blocks, "lower").model_copy(update={"summary": True})
    changed = {key: list(values), **changed}
    task = Choice(name="surface", settings={"elements": 16, "snr_db": 5.0} | changed, changed=changed)
    record = altered(simulated(blocks, algo, dataset, others={OUTAGE: outage}), task=task)
    return record.model_copy(update={"conditions": [{key: float(value)} for value in values], "labels": {key: label}})


def test_pages_and_papers_name_conditions_by_their_labels(command, monkeypatch):
    monkeypatch.setattr(publish, "_drawn", lambda *_: b"a figure")
    simulated([1, 2]).save(Path("results"))
    assert command("leaderboard", "--paper", "paper").status == 0
    for dataset in "xy":
        surface(dataset=dataset).save(Path("results"))
    assert command("leaderboard", "--paper", "paper").status == 0  # though the CSV gains a column
    pages = "".join(page.read_text("utf-8") for page in Path("results").rglob("*.md"))
    assert "## Surface\n\n### Digital, over 2 datasets, distances 1, 10 and 100 m\n" in pages
    for view in (pages, Path("paper/beambench.tex").read_text("utf-8")):
        assert "rate by Distance (m)" in view
        assert "Rate against distance" in view
        assert "Rate by episode at distance 10 m" in view
    assert all(re.fullmatch(r"[\w-]+\.pdf", path.name) for path in Path("paper").glob("*.pdf"))
    assert "Distance (m)" in terminal.render(surface())


@pytest.mark.parametrize(("label", "logarithmic"), [("Distance (m)", True), ("Loss (dB)", False), ("dBs", True)])
def test_an_axis_has_the_tasks_label_and_only_its_unit_keeps_it_linear(label, logarithmic):
    _, outage, _ = charts.of_board(boards([surface(label=label)])[0])
    assert outage.x[:2] == (label, logarithmic)
    assert outage.y.label == "Outage with threshold_db=3 at=[1,2]"


def test_its_settings_make_studies():
    [study] = studies.of_boards(boards([surface(), surface(elements=64)]))
    assert (study.x.label, study.lines[0].x) == ("Elements", [16, 64])


@pytest.mark.parametrize(("key", "column"), [("range", "range"), ("n", "condition.n")])
def test_the_csv_keeps_its_conditions_after_the_released_columns(command, key, column):
    surface(key=key).save(Path("results"))
    simulated([1, 2]).save(Path("results"))
    table = list(csv.DictReader(io.StringIO(command("leaderboard", "--format", "csv").out)))
    assert list(table[0]) == [*COLUMNS, column]
    found = [(row["snr_db"], row[column], row["n"]) for row in table if row["metric"] == "rate"]
    assert found == [("0", "", "2"), ("", "1", "10"), ("", "10", "10"), ("", "100", "10")]


def test_weights_take_a_metric_with_settings(command):
    for algo in ("a", "bb"):
        surface(algo).save(Path("results"))
    printed = command("leaderboard", "--no-figures", "--weights", f"rate=1,{OUTAGE}=2").out
    assert re.findall(r"(\S+) \|$", printed, re.MULTILINE)[-2:] == ["1.000", "-2.000"]
