import math
import re
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import numpy as np
import pytest
import torch
from matplotlib.figure import Figure

import beambench
from beambench.channels import loader as loader
from beambench.common.errors import BeambenchError
from beambench.report import charts, figures, publish, studies
from beambench.results.board import boards
from beambench.results.row import Row
from beambench_metrics.traces import BeamPattern
from simulated import cost, simulated
from support import algorithms, quick_run

VALUES = np.arange(20.0).reshape(2, 10)


def plotted(records, metric=None):
    ax = figures.plot(records, metric, Figure().subplots())
    return {line.get_label(): line for line in ax.lines if not line.get_label().startswith("_")}


def shown(folder=Path("results")):
    """The files of the images on all pages."""
    pages = {page: page.read_text(encoding="utf-8") for page in folder.rglob("*.md")}
    return [page.parent / link for page in pages for link in re.findall(r"\]\((\S+\.png)\)", pages[page])]


def test_a_plot_shows_each_algorithms_means():
    runs = {algo: quick_run(algo, metrics=["ber_qpsk"]) for algo in ("mrt", "zf")}
    lines = plotted([run.record for run in runs.values()], "ber_qpsk")
    assert lines.keys() == runs.keys()
    for algo, line in lines.items():
        assert list(line.get_xdata()) == [0, 10]
        assert line.get_ydata() == pytest.approx(runs[algo].values["ber_qpsk"].mean(1), rel=1e-5)


def test_a_plot_leaves_the_backend_and_settings_alone():
    from matplotlib import pyplot

    matplotlib.use("svg")
    before = dict(matplotlib.rcParams)
    ax = figures.plot([simulated(VALUES)])
    assert ax.figure is pyplot.gcf()
    pyplot.close()
    figures.render(next(charts.of_board(boards([simulated(VALUES)])[0])), "pdf")
    assert dict(matplotlib.rcParams) == before


def test_a_plot_refuses_two_boards_and_unknown_metrics():
    with pytest.raises(BeambenchError, match=r"different boards: task\.users is"):
        figures.plot([simulated(VALUES), simulated(VALUES, task={"users": 2})])
    with pytest.raises(BeambenchError, match="Did you mean 'rate'"):
        figures.plot([simulated(VALUES)], "rat")


def test_an_algorithm_looks_the_same_in_any_company():
    alone = plotted([simulated(VALUES, "mine")])["mine"]
    among = plotted([simulated(VALUES + 1, name, "other") for name in ("a", "mine", "z")])["mine"]
    assert (alone.get_color(), alone.get_marker()) == (among.get_color(), among.get_marker())


@pytest.mark.parametrize("task", ["precoding", "link", "tracking"])
def test_the_built_in_algorithms_of_a_task_look_different(task):
    names = algorithms(task)
    assert len({str(figures.style(Row([simulated(VALUES, name)]))) for name in names}) == len(names)


def test_seeds_pool_into_one_distribution():
    [board] = boards([simulated([0.0, 1.0]), simulated([3.0, 4.0], seed=1)])
    [line] = next(charts.of_board(board)).lines
    assert np.interp([0.5, 2, 3.5], line.x, line.y) == pytest.approx([0.25, 0.5, 0.75])


def test_boards_that_differ_in_one_setting_make_a_study():
    records = [simulated([5 - error] * 2, task={"csi_nmse": error}, costs={"flops": cost(8)}) for error in (0, 0.5, 2)]
    records += [simulated([6, 6], task={"csi_nmse": 0, "antennas": 64}, costs={"flops": cost(64)})]
    records += [simulated([9, 9], dataset="other", task={"csi_nmse": 1})]
    found = {chart.title: chart.lines[0][1:3] for chart in studies.of_boards(boards(records))}
    assert found == {
        "Rate against antennas": ([8, 64], [5, 6]),
        "FLOPs against antennas": ([8, 64], [8, 64]),
        "Rate against CSI NMSE": ([0, 0.5, 2], [5, 4.5, 3]),
    }


def test_pages_show_no_figure_that_is_absent_or_stale(command):
    folder = Path("results")
    kept, changed = (simulated(VALUES[0], dataset=name) for name in "xy")
    for record in (kept, changed):
        record.save(folder)
    publish.write_pages(folder)
    assert not shown()
    command("leaderboard")
    assert [path.read_bytes()[:4] for path in shown()] == [b"\x89PNG"] * 2

    simulated(VALUES[1], dataset="y").save(folder)  # a rerun
    publish.write_pages(folder)
    [remaining] = shown()
    assert remaining.name.startswith(kept.header.board)
    assert publish.write_figures(folder, boards([kept])) == 0
    assert [path.name for path in folder.glob("figures/*.png")] == [remaining.name]
    remaining.unlink()
    publish.write_pages(folder)
    assert not shown()


def test_a_matched_beam_peaks_at_its_user_with_the_arrays_gain():
    angles = torch.tensor([[-20.0, 30.0]], dtype=torch.float64).deg2rad()
    channel = torch.exp(1j * math.pi * angles.sin()[..., None] * torch.arange(8)) * torch.tensor([[1], [2]])

    @dataclass
    class Trial:
        channel: torch.Tensor
        outcome: beambench.Outcome

    degrees, [gain] = BeamPattern().measure(Trial(channel, beambench.Outcome(channel.mH, None, None, None)))
    assert (degrees[gain.argmax()], gain.max()) == pytest.approx((30, 10 * math.log10(8)))


def test_a_trace_does_not_depend_on_the_chunks(monkeypatch):
    tracker = {"name": "mvdr", "channel_forgetting": 0.5, "covariance_forgetting": 0.5, "loading": 1}
    task = {"episodes": 12, "slots": 30, "speed_kmh": [3], "snr_db": [0, 10]}

    def traces():
        runs = quick_run(tracker, "clustered", task, ["recovery"]), quick_run(metrics=["beam_pattern"])
        return [np.array(series.y) for run in runs for series in run.record.traces.values()]

    recovery, pattern = traces()
    assert (recovery.shape, pattern.shape) == ((2, 15), (1, 91))
    assert (recovery[:, 0] > recovery[:, -1] + 3).all()
    monkeypatch.setattr(loader, "_CHUNK_EPISODES", 5)
    for whole, chunked in zip((recovery, pattern), traces(), strict=True):
        assert chunked == pytest.approx(whole, rel=1e-2)


def test_a_trace_of_the_wrong_shape_is_refused(monkeypatch):
    monkeypatch.setattr(BeamPattern, "measure", lambda *_: beambench.Points(torch.arange(3), torch.zeros(3)))
    with pytest.raises(BeambenchError, match=r"must return beambench\.Points"):
        quick_run(metrics=["beam_pattern"])


def test_traces_survive_a_rerun_and_a_sweep_with_them_resumes(command):
    arguments = ["algo=mrt", "task.episodes=10", "task.snr_db=0"]
    command("run", *arguments, "metrics=[beam_pattern]")
    command("run", *arguments, "metrics=[sinr]")
    assert "1 already done" in command("run", "-m", *arguments, "metrics=[sinr,beam_pattern]").out
