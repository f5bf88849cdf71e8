"""Tables 2 to 4 and Figures 1 to 4."""

from collections.abc import Iterable, Mapping

from beambench.common.statistics import Share
from beambench.papers.adaptive.claims import on_the_bandit, on_tracking
from beambench.papers.adaptive.readings import (
    CLARABEL,
    CLASSICAL,
    DIRECT,
    GENIE,
    INTERIOR_POINT,
    MODULATIONS,
    PREDICTORS,
    TRACKERS,
    Reading,
    Readings,
    by_size,
    gain_on_best_arm,
    oracle_gain,
    percent,
    row,
)
from beambench.papers.claims import Claim
from beambench.papers.exhibits import Cell, Exhibits, categories, chart, line, setting, table
from beambench.papers.experiments import Experiments
from beambench.papers.quantities import Quantity, by_snr, costs, least, mean, reported_with_interval, score, shown
from beambench.report.charts import Axis
from beambench.report.tables import Column, Table
from beambench.results.row import comparable_costs

_SPEEDS, _PAPERS_SPEEDS = (3, 30, 60, 120, 250, 500), (3, 60, 120, 500)
_LEVELS = (90, 99)  # % of the optimum
_CSI_LOSS = {"cnn": "1.8", "lstm": "2.1", "rls": "3.2", "mvdr": "3.5"}  # the paper's, in dB
_BOARDS = {"stop and go": "stop_and_go", "switching": "switching"}
_POLICIES = ("thompson", "leader")
_CHOICES = (
    "selection accuracy (%)",
    "selection accuracy, second half (%)",
    "fall of regret a slot between the halves (dB)",
    "slots to re-adapt, censored",
    *(f"slots given to {name} (%)" for name in TRACKERS),
)


def exhibits(experiments: Experiments) -> Exhibits:
    readings = Readings.of(experiments)
    return {
        "machine": str(comparable_costs(experiments["times"].rows, "throughput")[0]),
        **_static(readings),
        **_moving(readings.pilots),
        "undelayed": _undelayed(readings),
        "elsewhere": _elsewhere(experiments),
        **_disturbed(readings),
        **_sizes(experiments),
        **_hybrid(experiments),
        **_other_verdicts(readings, experiments),
    }


def _static(readings: Readings) -> Exhibits:
    rows = {name: readings.pilots.row(name, "static") for name in TRACKERS}
    levels = list(by_snr(rows["mvdr"], "sinr"))
    lines = (line(found, levels, by_snr(found, "sinr").values()) for found in rows.values())
    losses = {name: by_snr(found, "sinr_loss").values() for name, found in rows.items()}
    both = {"known": readings.known, "pilots": readings.pilots}
    errors = {
        name: [1000 * reading.at_rest(name, metric) for reading in both.values() for metric in MODULATIONS.values()]
        for name in TRACKERS
    }
    conditioning = {
        name: [
            figure(name) for reading in both.values() for figure in (reading.ber_correlation, reading.conditioning_cost)
        ]
        for name in TRACKERS
    }
    return {
        "figure_1": chart("SINR of users at rest, with pilots", Axis("SNR (dB)"), Axis("SINR (dB)"), lines),
        "static": table("SNR (dB)", (f"{level:g}" for level in levels), losses),
        "table_2": table("errors in 1,000 bits", (f"{a}: {b}" for a in both for b in MODULATIONS), errors),
        "conditioning": table("tracker", (f"{a}: {b}" for a in both for b in ("r", "SINR lost (%)")), conditioning),
    }


def _tuned_for(experiments: Experiments, name: str, speed: float, dataset: str = "clustered") -> Quantity:
    """The loss of a classical tracker that is tuned for that speed alone."""
    experiment = experiments["moving_each_speed" if dataset == "clustered" else "elsewhere_each_speed"]
    return score(row(experiment, name, dataset=dataset, speed_kmh=[speed]), "sinr_loss")


def _moving(reading: Reading) -> Exhibits:
    rows = {name: reading.row(name, "moving") for name in reading.having("moving")}
    losses = {name: [reading.moving(name, [speed]) for speed in _SPEEDS] for name in rows}
    lines = (line(rows[name], _SPEEDS, losses[name], name) for name in rows if name != GENIE)
    flops = costs(rows.values(), "flops")
    order = sorted((*TRACKERS, *PREDICTORS), key=lambda name: mean(losses[name]).value)
    summary: dict[str, list[Cell]] = {
        name: [*(reading.moving(name, [speed]) for speed in (3, 120, 500)), mean(losses[name]), flops[rows[name]]]
        for name in order
    }
    tuned = {
        f"{name}, tuned for each speed": [_tuned_for(reading.experiments, name, speed) for speed in _SPEEDS]
        for name in CLASSICAL
    }
    title = "SINR lost by moving users, with pilots and a delay"
    return {
        "summary": table("SINR loss (dB)", ["3 km/h", "120 km/h", "500 km/h", "six speeds", "FLOPs a slot"], summary),
        "figure_2": chart(title, setting("Speed (km/h)", _SPEEDS), Axis("SINR loss (dB)"), lines),
        "moving": table("km/h", [*_SPEEDS, "mean"], {n: [*each, mean(each)] for n, each in (losses | tuned).items()}),
    }


def _undelayed(readings: Readings) -> Table:
    entries = {name: (readings.known, name) for name in TRACKERS}
    entries |= {f"{name}, from pilots": (readings.networks_know, name) for name in CLASSICAL}
    losses = {
        label: [
            *(reading.at_rest(name, "sinr_loss", snr_db) for snr_db in (0, 20)),
            *(reading.moving(name, [speed]) for speed in _PAPERS_SPEEDS),
        ]
        for label, (reading, name) in entries.items()
    }
    return table("SINR loss (dB)", ["at rest, 0 dB", "at rest, 20 dB", *(f"{v} km/h" for v in _PAPERS_SPEEDS)], losses)


def _elsewhere(experiments: Experiments) -> Table:
    datasets = {"clustered": "moving"} | {b.header.dataset.title: "elsewhere" for b in experiments["elsewhere"].boards}

    def best(names: Iterable[str], dataset: str) -> Quantity:
        rows = (row(experiments[datasets[dataset]], name, dataset=dataset) for name in names)
        return least(score(found, "sinr_loss", speed_kmh=[500]) for found in rows)

    rivals = {dataset: least(_tuned_for(experiments, name, 500, dataset) for name in CLASSICAL) for dataset in datasets}
    groups = {"the best classical at one setting": CLASSICAL, "the best direct network": DIRECT}
    leads = {
        label: [percent(rival - best(names, dataset)) for dataset, rival in rivals.items()]
        for label, names in (groups | {name: (name,) for name in ("mbdl", *PREDICTORS)}).items()
    }
    return table("SINR gained (%)", datasets, leads)


def _disturbed(readings: Readings) -> Exhibits:
    slot_ms = readings.pilots.row("mvdr", "recovery").header.task.settings["slot_ms"]

    def arrival(reading: Reading, name: str, level: int) -> list[Cell]:
        slots, share = (reading.recovery(name, f"convergence_{level}{suffix}") for suffix in ("", "_share"))
        return [slot_ms * slots, Share(*(100 * share).estimate)]

    def headings(levels: Iterable[int]) -> list[str]:
        return [heading for level in levels for heading in (f"to {level} % (ms)", f"reach {level} % (%)")]

    pilots = {name: [cell for level in _LEVELS for cell in arrival(readings.pilots, name, level)] for name in TRACKERS}
    others = {name: arrival(readings.known, name, 90) for name in TRACKERS}
    others |= {f"{name}, from pilots": arrival(readings.networks_know, name, 90) for name in CLASSICAL}
    csi: dict[str, list[Cell]] = {
        name: [_CSI_LOSS.get(name, ""), readings.known.csi_loss(name), readings.pilots.csi_loss(name)]
        for name in TRACKERS
    }
    return {
        "table_3": table("with pilots and a delay", headings(_LEVELS), pilots),
        "table_3_undelayed": table("with no delay", headings([90]), others),
        "csi": table("SINR lost (dB)", ["the paper", "known", "pilots"], csi),
    }


def _sizes(experiments: Experiments) -> Exhibits:
    names, sizes = (*TRACKERS, INTERIOR_POINT), experiments["sizes"].values("antennas")
    measured = {cost: by_size(experiments["sizes"], cost, names) for cost in ("flops", "memory")}
    measured["throughput"] = by_size(experiments["times"], "throughput", (*names, CLARABEL))
    styled = {name: row(experiments["moving"], name) for name in TRACKERS}  # as in the other figures
    styled[INTERIOR_POINT] = row(experiments["sizes"], INTERIOR_POINT, antennas=sizes[0])
    lines = (line(styled[name], sizes, counts.values(), name) for name, counts in measured["flops"].items())
    figure = chart("Operations a slot against array size", setting("Antennas", sizes), Axis("FLOPs", True), lines)
    tables: Exhibits = {
        cost: table("antennas", found["mvdr"], {name: each.values() for name, each in found.items()})
        for cost, found in measured.items()
    }
    return tables | {"figure_3": figure}


def _hybrid(experiments: Experiments) -> Exhibits:
    boards = [experiments[name] for name in _BOARDS.values()]
    results: dict[str, list[Cell]] = {}
    for board in boards:
        for name in (*TRACKERS, *_POLICIES, "predictive_mvdr"):
            results.setdefault(name, []).extend([score(row(board, name), "sinr_loss"), gain_on_best_arm(board, name)])
        loss = reported_with_interval(row(board, "leader"), "loss of the oracle (dB)")
        results.setdefault("oracle", []).extend([loss, oracle_gain(board)])

    def choice(name: str) -> list[Cell]:
        figures = (reported_with_interval(row(board, policy), name) for board in boards for policy in _POLICIES)
        return [Share(*figure) if name.endswith("(%)") else figure for figure in figures]

    losses = {name: score(row(boards[0], name), "sinr_loss") for name in (*TRACKERS, *_POLICIES)}
    order = sorted(losses, key=lambda name: losses[name].value)
    points = (line(row(boards[0], name), [place], [losses[name]], name) for place, name in enumerate(order))
    return {
        "figure_4": chart("The bandit beside its arms, stop and go", categories(order), Axis("SINR loss (dB)"), points),
        "hybrid": table("tracker", (f"{a}: {b}" for a in _BOARDS for b in ("loss (dB)", "gain (%)")), results),
        "choices": table("", (f"{a}: {b}" for a in _BOARDS for b in _POLICIES), {n: choice(n) for n in _CHOICES}),
    }


def _other_verdicts(readings: Readings, experiments: Experiments) -> Exhibits:
    """The claims keep the numbers that they have in the main table."""
    tracking = {
        "only networks know the channel": list(on_tracking(readings.networks_know)),
        "pilots and a delay": list(on_tracking(readings.pilots)),
    }
    bandit = {"switching": list(on_the_bandit(experiments["switching"]))}
    first = 1 + len(tracking["pilots and a delay"])
    return {"other_readings": _verdicts(tracking, 1), "other_board": _verdicts(bandit, first)}


def _verdicts(readings: Mapping[str, list[Claim]], first: int) -> Table:
    claims = next(iter(readings.values()))
    columns = [
        Column("#", [str(first + index) for index in range(len(claims))]),
        Column("claim", [claim.statement for claim in claims], left=True),
        Column("the paper", [claim.paper for claim in claims]),
    ]
    for title, judged in readings.items():
        columns.append(Column(title, [shown(claim.ours) for claim in judged]))
        columns.append(Column("verdict", [claim.finding for claim in judged], left=True))
    return Table("", columns)
