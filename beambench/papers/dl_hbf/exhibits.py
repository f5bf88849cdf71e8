"""Table 2 and Figures 6 to 12."""

from collections.abc import Iterable

import numpy as np

from beambench.papers.dl_hbf.readings import (
    ACCURACY,
    INPUTS,
    MILLISECONDS,
    OPTIMIZERS,
    READINGS,
    RIVALS,
    SPLITS,
    TABLE_2,
    accuracy,
    by_csi_error,
    cost,
    mean_rates,
    rate_leads,
    robustness_lead,
    share,
)
from beambench.papers.exhibits import Cell, Exhibits, categories, chart, line, setting, table
from beambench.papers.experiments import Experiment, Experiments
from beambench.papers.quantities import Quantity, by_snr, costs, reported, reported_with_interval, score
from beambench.report import text
from beambench.report.charts import Axis, Chart, Line
from beambench.report.rows import Row, comparable_costs
from beambench.report.tables import Table
from beambench.statistics import Estimate, Share

_SHARE, _CONSTANTS_SHARE = "share of the exhaustive rate (%)", "share for the majority class (%)"
_CONSTANT, _ENTROPY = "accuracy of the majority class (%)", "label entropy (bits)"
_BEST_EFFORT = "dl_hbf best_effort=true"


def exhibits(experiments: Experiments) -> Exhibits:
    networks = {reading: experiments[name].labelled["dl_hbf"] for name, reading in READINGS.items()}
    main = experiments["main"].labelled
    optimizers = {name: experiments["optimizers"].row("dl_hbf", optimizer=name) for name in OPTIMIZERS}
    inputs = {name: experiments["inputs"].row("dl_hbf", inputs=name) for name in INPUTS}
    return {
        "dataset": main["dl_hbf"].header.dataset.title,
        "machine": str(comparable_costs(experiments["costs"].rows, "throughput")[0]),
        "summary": _summary(experiments),
        "readings": _readings(networks),
        "table_2": _macro_figures(networks),
        "variations": _variations(main["dl_hbf"], [main[_BEST_EFFORT], *experiments["variations"].rows]),
        "figure_6": _training(networks),
        **_grid(experiments["grid"]),
        **_ablation(8, "optimiser", optimizers),
        **_ablation(9, "input", inputs),
        **_rates(experiments),
        "orders": _orders(experiments),
        **_chains(experiments["chains"]),
        **_errors(by_csi_error(experiments)),
    }


def _summary(experiments: Experiments) -> Table:
    rates = mean_rates(experiments["main"]) | mean_rates(experiments["baseband"])
    flops, speeds = (cost(experiments["costs"], name) for name in ("flops", "throughput"))
    lines: dict[str, list[Cell]] = {
        name: [
            rates.get(name, "not run"),
            _thousands(flops[name]),
            _thousands(speeds[name]),
            f"{MILLISECONDS[name]:,g}" if name in MILLISECONDS else "",
        ]
        for name in sorted(speeds, key=lambda name: -rates[name].value if name in rates else 0)
    }
    headings = ["mean rate (bit/s/Hz)", "kFLOPs a precoder", "precoders a ms, in a batch", "the paper's ms a call"]
    return table("algorithm", headings, lines)


def _thousands(measured: Estimate) -> Estimate:
    return Estimate(measured.value / 1000, measured.ci95 and measured.ci95 / 1000)


def _over_fits(row: Row, split: str, name: str) -> Share:
    return Share(*reported(row, split, name).estimate)


def _readings(networks: dict[str, Row]) -> Table:
    lines: dict[str, list[Cell]] = {"the paper": [*(f"{value:g}" for value in TABLE_2[ACCURACY]), "", "", "", ""]}
    for reading, row in networks.items():
        lines[reading] = [
            *(share(row, split, ACCURACY) for split in SPLITS),
            share(row, "test", _CONSTANT),
            reported_with_interval(row, _ENTROPY),
            *(_over_fits(row, "test", name) for name in (_SHARE, _CONSTANTS_SHARE)),
        ]
    headings = ["validation accuracy (%)", "test accuracy (%)", "a constant's (%)", _ENTROPY]
    return table("reading", [*headings, _SHARE, "a constant's share (%)"], lines)


def _macro_figures(networks: dict[str, Row]) -> Table:
    figures = [(split, name) for name in TABLE_2 if name != ACCURACY for split in SPLITS]
    lines: dict[str, list[Cell]] = {"the paper": [f"{TABLE_2[name][SPLITS.index(split)]:g}" for split, name in figures]}
    lines |= {reading: [share(row, *figure) for figure in figures] for reading, row in networks.items()}
    return table("reading", (f"{split} {name.removeprefix('macro ')}" for split, name in figures), lines)


def _variations(usual: Row, others: Iterable[Row]) -> Table:
    lines: dict[str, list[Cell]] = {}
    for row in (usual, *others):
        task = {
            key: value for key, value in row.header.task.settings.items() if value != usual.header.task.settings[key]
        }
        changed = task | row.header.algo.changed
        lines[text.assignments(changed) or "none"] = [
            *(share(row, split, ACCURACY) for split in SPLITS),
            "another scale" if "normalize" in task else score(row, "sum_rate"),
            str(np.argmin(row.first.curves["validation_loss"]) + 1),
        ]
    headings = ["validation accuracy (%)", "test accuracy (%)", "mean rate (bit/s/Hz)", "best epoch of the first fit"]
    return table("change", headings, lines)


def _training(networks: dict[str, Row]) -> Chart:
    lines = [
        Line(row, range(1, len(curve) + 1), curve, name=f"{name.removesuffix('_loss')}: {reading}")
        for reading in (READINGS["main"], READINGS["consecutive_strongest"])
        for row in [networks[reading]]
        for name, curve in row.first.curves.items()
    ]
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
    figures = {name: [_over_fits(row, "validation", figure) for figure in TABLE_2] for name, row in rows.items()}
    lines = [
        line(row, [place + (index - 1) / 8 for place in range(len(TABLE_2))], figures[name], name)
        for index, (name, row) in enumerate(rows.items())
    ]
    x = categories(figure.removesuffix(" (%)") for figure in TABLE_2)
    tested = {name: [_over_fits(row, "test", figure) for figure in (ACCURACY, _SHARE)] for name, row in rows.items()}
    return {
        f"figure_{number}": chart(f"Classification by {subject}", x, Axis("On validation (%)"), lines, joined=False),
        f"{subject}s": table(
            subject,
            [*TABLE_2, "test accuracy (%)", f"test {_SHARE}"],
            {name: [*figures[name], *tested[name]] for name in rows},
        ),
    }


def _rates(experiments: Experiments) -> Exhibits:
    rates = {row: by_snr(row, "sum_rate") for row in experiments["main"].rows}
    levels = list(next(iter(rates.values())))
    lines = (line(row, levels, rates[row].values()) for row in rates)
    means = [mean_rates(experiments[name]) for name in READINGS]
    by_reading = {name: [each[name] for each in means] for name in means[0] if name != _BEST_EFFORT}
    return {
        "figure_10": chart("Sum rate against SNR", Axis("SNR (dB)"), Axis("Sum rate (bit/s/Hz)"), lines),
        "rates": table("algorithm", (f"{x:g} dB" for x in levels), {row.label: rates[row].values() for row in rates}),
        "rates_by_reading": table("algorithm", READINGS.values(), by_reading),
    }


def _orders(experiments: Experiments) -> Table:
    """What becomes of the claims on rates and on ΔNMSE under each of our choices."""
    main = experiments["main"].labelled
    rates = {name: by_snr(row, "sum_rate") for name, row in main.items()}
    lowest, *_, highest = rates["dl_hbf"]
    lines: dict[str, list[Cell]] = {
        reading: [*rate_leads(mean_rates(experiments[name])).values(), robustness_lead(experiments[name].labelled)]
        for name, reading in READINGS.items()
    }
    for level in (lowest, highest):
        leads = rate_leads({name: each[level] for name, each in rates.items()})
        lines[f"the first, at {level:g} dB alone"] = [*leads.values(), ""]
    rows = {row.header.algo.name: row for row in (main["dl_hbf"], *experiments["baseband"].rows)}
    leads = rate_leads({name: score(row, "sum_rate") for name, row in rows.items()})
    lines["the first, with the MMSE baseband for all"] = [*leads.values(), robustness_lead(rows)]
    return table("reading", [*leads, "dl_hbf's ΔNMSE under the lowest rival's"], lines)


def _chains(experiment: Experiment) -> Exhibits:
    counts, names = experiment.values("rf_chains"), sorted(experiment.labelled)
    rows = {name: [experiment.row(name, rf_chains=count) for count in counts] for name in names}
    speeds, flops = (
        {name: [_thousands(measured[row]) for row in each] for name, each in rows.items()}
        for measured in (costs(experiment.rows, "throughput"), costs(experiment.rows, "flops"))
    )
    x, y = setting("RF chains", counts), Axis("Precoders a ms, in a batch", True)
    lines = (line(rows[name][0], counts, speeds[name]) for name in names)
    return {
        "figure_11": chart("Throughput at 16 antennas and 2 users", x, y, lines),
        "chains": table("precoders a ms, at RF chains", counts, speeds),
        "chains_flops": table("kFLOPs a precoder, at RF chains", counts, flops),
    }


def _rate_left(row: Row) -> Quantity:
    """With the error at which `rate_loss` was taken."""
    rate = score(row, "sum_rate")
    return rate if row.header.task.settings["csi_nmse"] else rate - score(row, "rate_loss")


def _errors(by_error: dict[float, dict[str, Row]]) -> Exhibits:
    errors = list(by_error)
    rows = {name: [by_error[error][name] for error in errors] for name in ("dl_hbf", *RIVALS)}
    rises, losses = (
        {name: [score(row, metric) for row in each] for name, each in rows.items()}
        for metric in ("delta_nmse", "rate_loss")
    )
    rates = {name: map(_rate_left, each) for name, each in rows.items()}
    x = setting("NMSE of the channel estimate", errors)
    lines = (line(rows[name][0], errors, rises[name]) for name in rows)
    return {
        "figure_12": chart("Rise of the precoder's NMSE under CSI error", x, Axis("ΔNMSE"), lines),
        "rises": table("ΔNMSE at a CSI error of", errors, rises),
        "losses": table("rate lost (bit/s/Hz)", errors, losses),
        "remaining": table("rate left (bit/s/Hz)", errors, rates),
    }
