"""Tables 2 to 4 and Figures 1 to 4."""

from dataclasses import replace

from beambench.papers.adaptive.readings import (
    BER_SNR_DB,
    CLASSICAL,
    DIRECT,
    FASTEST,
    MODULATIONS,
    NETWORKS,
    PREDICTIVE,
    SPEEDS,
    TRACKERS,
    WALKING,
    Moving,
    ber_correlation,
    by_size,
    conditioning_cost,
    percent,
)
from beambench.papers.exhibits import Cell, Exhibits, categories, chart, line, setting, table
from beambench.papers.experiments import Experiment, Experiments
from beambench.papers.quantities import by_snr, least, reported_with_interval, score
from beambench.report.charts import Axis
from beambench.report.rows import comparable_costs
from beambench.report.tables import Table

_BY_SPEED = (*([speed] for speed in SPEEDS), SPEEDS)  # each, and all
_LEVELS = (50, 90, 99)  # % of the optimum
_CSI_LOSS = {"cnn": "1.8", "lstm": "2.1", "rls": "3.2", "mvdr": "3.5"}  # the paper's, in dB
_BANDIT = (
    "selection accuracy (%)",
    "selection accuracy, second half (%)",
    "fall of regret a slot between the halves (dB)",
    "slots to re-adapt, censored",
)


def exhibits(experiments: Experiments) -> Exhibits:
    return {
        "machine": str(comparable_costs(experiments["times"].rows, "latency")[0]),
        **_static(experiments["static"]),
        **_moving(experiments),
        "longer": _longer(experiments["longer"]),
        "elsewhere": _elsewhere(experiments),
        **_sizes(experiments),
        **_hybrid(experiments["switching"]),
    }


def _static(experiment: Experiment) -> Exhibits:
    rows = {name: experiment.row(name) for name in TRACKERS}
    levels = [condition["snr_db"] for condition in experiment.boards[0].conditions]
    lines = (line(row, levels, by_snr(row, "sinr").values()) for row in rows.values())
    losses = {name: by_snr(row, "sinr_loss").values() for name, row in rows.items()}
    errors = {
        name: [1000 * score(row, metric, snr_db=BER_SNR_DB) for metric in MODULATIONS.values()]
        for name, row in rows.items()
    }
    return {
        "figure_1": chart("SINR of users at rest", Axis("SNR (dB)"), Axis("SINR (dB)"), lines),
        "static": table("SNR (dB)", (f"{level:g}" for level in levels), losses),
        "table_2": table("errors in 1,000 bits", MODULATIONS, errors),
        "conditioning": table(
            "tracker",
            ["r", "SINR lost (%)"],
            {name: [ber_correlation(row), conditioning_cost(row)] for name, row in rows.items()},
        ),
    }


def _moving(experiments: Experiments) -> Exhibits:
    one, each = (Moving(experiments, each) for each in (False, True))
    entries = [
        *((moving, name) for name in CLASSICAL for moving in (one, each)),
        *((one, name) for name in (*NETWORKS, PREDICTIVE)),
    ]
    rows = {name: experiments["moving"].row(name) for _, name in entries}
    lines = (
        line(rows[name], SPEEDS, (moving.score(name, "sinr", [speed]) for speed in SPEEDS), moving.label(name))
        for moving, name in entries
    )
    x = setting("Speed (km/h)", SPEEDS)
    losses = {
        moving.label(name): [moving.score(name, "sinr_loss", speeds) for speeds in _BY_SPEED]
        for moving, name in entries
    }
    slot_ms = rows["mvdr"].header.task.settings["slot_ms"]
    recovery = {
        moving.label(name): [
            scale * replace(moving, part="recovery").score(name, f"convergence_{level}{suffix}", WALKING)
            for level in _LEVELS
            for suffix, scale in (("", slot_ms), ("_share", 100))
        ]
        for moving, name in entries
    }
    csi: dict[str, list[Cell]] = {
        moving.label(name): [_CSI_LOSS.get(name, ""), moving.csi_loss(name)] for moving, name in entries
    }
    headings = (heading for level in _LEVELS for heading in (f"to {level} % (ms)", f"reach {level} % (%)"))
    return {
        "figure_2": chart("SINR of moving users", x, Axis("SINR (dB)"), lines),
        "moving": table("km/h", [*SPEEDS, "mean"], losses),
        "table_3": table("tracker", headings, recovery),
        "csi": table("SINR lost (dB)", ["the paper", "ours"], csi),
    }


def _longer(experiment: Experiment) -> Table:
    losses = {row.label: [score(row, "sinr_loss", speed_kmh=speeds) for speeds in _BY_SPEED] for row in experiment.rows}
    return table("km/h", [*SPEEDS, "mean"], losses)


def _elsewhere(experiments: Experiments) -> Table:
    datasets = {"clustered": "moving"} | {b.header.dataset.title: "elsewhere" for b in experiments["elsewhere"].boards}
    one, each = ([Moving(experiments, each, part, name) for name, part in datasets.items()] for each in (False, True))
    leads = {
        f"best {kind} over the best classical {places[0].tuning}": [m.lead(group, CLASSICAL, FASTEST) for m in places]
        for kind, group in (("network", NETWORKS), ("direct network", DIRECT))
        for places in (one, each)
    }
    leads[f"best network over {PREDICTIVE}"] = [moving.lead(NETWORKS, [PREDICTIVE], FASTEST) for moving in one]
    return table("SINR gained (%)", datasets, leads)


def _sizes(experiments: Experiments) -> Exhibits:
    parts = {"flops": "sizes", "memory": "sizes", "latency": "times"}
    measured = {cost: by_size(experiments[part], cost) for cost, part in parts.items()}
    flops, sizes = measured["flops"], list(measured["flops"])
    x = setting("Antennas", sizes)
    lines = (
        line(experiments["sizes"].row(name, antennas=sizes[0]), sizes, (flops[size][name] for size in sizes))
        for name in TRACKERS
    )
    exhibits: Exhibits = {"figure_3": chart("Operations a slot against array size", x, Axis("FLOPs", True), lines)}
    for cost, found in measured.items():
        exhibits[cost] = table("antennas", found, {name: [each[name] for each in found.values()] for name in TRACKERS})
    return exhibits


def _hybrid(experiment: Experiment) -> Exhibits:
    bandits = {policy: experiment.row("bandit", policy=policy) for policy in ("thompson", "leader")}
    rows = {name: experiment.row(name) for name in TRACKERS} | bandits
    losses = {name: score(row, "sinr_loss") for name, row in rows.items()}
    best = least(losses[name] for name in TRACKERS)
    rows = dict(sorted(rows.items(), key=lambda item: losses[item[0]].value))
    points = (line(row, [place], [losses[name]], name) for place, (name, row) in enumerate(rows.items()))
    figures = [*_BANDIT, *(f"slots given to {name} (%)" for name in TRACKERS)]
    return {
        "figure_4": chart("The bandit beside its arms", categories(rows), Axis("SINR loss (dB)"), points),
        "hybrid": table(
            "tracker",
            ["SINR loss (dB)", "SINR gained on the best arm (%)"],
            {name: [loss, percent(best - loss)] for name, loss in losses.items()},
        ),
        "choices": table(
            "policy",
            bandits,
            {name: [reported_with_interval(row, name) for row in bandits.values()] for name in figures},
        ),
    }
