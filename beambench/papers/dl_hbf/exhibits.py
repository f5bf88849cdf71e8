"""Table 2 and Figures 6 to 12."""

import itertools

from beambench.papers.dl_hbf.readings import (
    ACCURACY,
    AXES,
    INPUTS,
    MILLISECONDS,
    OPTIMIZERS,
    RIVALS,
    SPLITS,
    TABLE_2,
    accuracy,
    latencies,
    share,
)
from beambench.papers.exhibits import Cell, Exhibits, categories, chart, line, setting, table
from beambench.papers.experiments import Experiment, Experiments
from beambench.papers.quantities import by_snr, costs, reported, score
from beambench.report import text
from beambench.report.charts import Axis, Chart, Line
from beambench.report.rows import Row, comparable_costs
from beambench.report.tables import Table

_SHARE, _MAJORITY = "share of the exhaustive rate (%)", "accuracy of the majority class (%)"


def exhibits(experiments: Experiments) -> Exhibits:
    network = experiments["across"].row("dl_hbf")
    optimizers = {name: experiments["optimizers"].row("dl_hbf", optimizer=name) for name in OPTIMIZERS}
    inputs = {name: experiments["inputs"].row("dl_hbf", inputs=name) for name in INPUTS}
    times = latencies(experiments)
    return {
        "dataset": network.header.dataset.title,
        "machine": str(comparable_costs(experiments["times"].rows, "latency")[0]),
        "table_2": _classification(experiments),
        "readings": _readings(experiments["readings"]),
        "figure_6": _training(network),
        **_grid(experiments["grid"]),
        **_ablation(8, "optimiser", optimizers),
        **_ablation(9, "input", inputs),
        **_rates(experiments),
        "times": table(
            "algorithm",
            ["the paper (ms)", "ours (ms)"],
            {name: [f"{MILLISECONDS[name]:,g}" if name in MILLISECONDS else "", times[name]] for name in sorted(times)},
        ),
        **_chains(experiments["chains"]),
        **_errors(experiments["errors"]),
    }


def _classification(experiments: Experiments) -> Table:
    rows = [experiments[axis].row("dl_hbf") for axis in AXES]
    figures = {name: reported if name.startswith("share") else share for name in rows[0].first.reports["test"]}
    lines: dict[str, list[Cell]] = {
        name: [
            *(f"{value:g}" for value in TABLE_2.get(name, ())),
            *[""] * (len(SPLITS) * (name not in TABLE_2)),
            *(figure(row, split, name) for row in rows for split in SPLITS),
        ]
        for name, figure in figures.items()
    }
    return table("figure", map(", ".join, itertools.product(("the paper", *AXES), SPLITS)), lines)


def _readings(experiment: Experiment) -> Table:
    figures = [*((split, ACCURACY) for split in SPLITS), ("test", _MAJORITY), ("test", _SHARE)]
    lines = {}
    for row in experiment.rows:
        task = {key: row.header.task.settings[key] for key in ("normalize", "train_episodes")}
        lines[text.assignments(task | row.header.algo.changed)] = [reported(row, *figure) for figure in figures]
    return table("settings", map(" ".join, figures), dict(sorted(lines.items())))


def _training(network: Row) -> Chart:
    curves = network.first.curves.items()
    lines = [Line(network, range(1, len(curve) + 1), curve, name=name.removesuffix("_loss")) for name, curve in curves]
    return chart("Loss of dl_hbf's first fit", Axis("Epoch"), Axis("Cross-entropy"), lines)


def _grid(grid: Experiment) -> Exhibits:
    rates = grid.values("learning_rate")
    rows = {
        f"dropout {dropout:g}": [grid.row("dl_hbf", learning_rate=rate, dropout=dropout) for rate in rates]
        for dropout in grid.values("dropout")
    }
    x = setting("Learning rate", rates)
    lines = (line(each[0], rates, map(accuracy, each), name) for name, each in rows.items())
    return {
        "figure_7": chart("Accuracy by learning rate and dropout", x, Axis("Validation accuracy (%)"), lines),
        "grid": table("learning rate", rates, {name: map(accuracy, each) for name, each in rows.items()}),
    }


def _ablation(number: int, subject: str, rows: dict[str, Row]) -> Exhibits:
    figures = {name: [reported(row, "validation", figure) for figure in TABLE_2] for name, row in rows.items()}
    lines = [
        line(row, [place + (index - 1) / 8 for place in range(len(TABLE_2))], figures[name], name)
        for index, (name, row) in enumerate(rows.items())
    ]
    x = categories(figure.removesuffix(" (%)") for figure in TABLE_2)
    tested = {name: [reported(row, "test", figure) for figure in (ACCURACY, _SHARE)] for name, row in rows.items()}
    return {
        f"figure_{number}": chart(f"Classification by {subject}", x, Axis("On validation (%)"), lines, joined=False),
        f"{subject}s": table(
            subject,
            [*TABLE_2, "test accuracy (%)", f"test {_SHARE}"],
            {name: [*figures[name], *tested[name]] for name in rows},
        ),
    }


def _rates(experiments: Experiments) -> Exhibits:
    rows = experiments["across"].rows
    rates = {row: by_snr(row, "sum_rate") for row in rows}
    levels = list(rates[rows[0]])
    means = {row.label: [score(experiments[axis].row(row.label), "sum_rate") for axis in AXES] for row in rows}
    network, _ = means["dl_hbf"]
    rivals = {row.label: score(row, "sum_rate") for row in experiments["baseband"].rows}
    lines = (line(row, levels, rates[row].values()) for row in rows)
    return {
        "figure_10": chart("Sum rate against SNR", Axis("SNR (dB)"), Axis("Sum rate (bit/s/Hz)"), lines),
        "baseband": table(
            "algorithm",
            ["mean rate", "dl_hbf's lead"],
            {name: [rate, network - rate] for name, rate in rivals.items()},
        ),
        "rates": table(
            "algorithm",
            [*(f"{level:g} dB" for level in levels[::2]), *(f"mean, {axis}" for axis in AXES)],
            {row.label: [*(rates[row][level] for level in levels[::2]), *means[row.label]] for row in rows},
        ),
    }


def _chains(experiment: Experiment) -> Exhibits:
    counts, times = experiment.values("rf_chains"), costs(experiment.rows, "latency")
    names = sorted({row.label for row in experiment.rows})
    rows = {name: [experiment.row(name, rf_chains=count) for count in counts] for name in names}
    lines = (line(each[0], counts, (times[row] for row in each)) for each in rows.values())
    x = setting("RF chains and users", counts)
    return {
        "figure_11": chart("Time for one precoder at 16 antennas", x, Axis("Latency (ms)", True), lines),
        "chains": table("RF chains", counts, {name: (times[row] for row in each) for name, each in rows.items()}),
    }


def _errors(experiment: Experiment) -> Exhibits:
    errors = experiment.values("csi_nmse")
    rows = {name: [experiment.row(name, csi_nmse=error) for error in errors] for name in ("dl_hbf", *RIVALS)}
    rises, losses, rates = (
        {name: [score(row, metric) for row in each] for name, each in rows.items()}
        for metric in ("delta_nmse", "rate_loss", "sum_rate")
    )
    x = setting("NMSE of the channel estimate", errors)
    lines = (line(rows[name][0], errors, rises[name]) for name in rows)
    return {
        "figure_12": chart("Rise of the precoder's NMSE under CSI error", x, Axis("ΔNMSE"), lines),
        "rises": table("ΔNMSE at a CSI error of", errors, rises),
        "losses": table("rate lost (bit/s/Hz)", errors, losses),
        "remaining": table("rate left (bit/s/Hz)", errors, rates),
    }
