"""What the paper claims, as conditions on our results."""

import itertools
from collections.abc import Iterator

import numpy as np

from beambench.papers.claims import Claim, above, at_most, below, size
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
from beambench.papers.experiments import Experiment, Experiments
from beambench.papers.quantities import by_snr, costs, least, of_repeats, ratio, score, shown
from beambench.statistics import Estimate

_RATE_ORDER = [
    ("mo_altmin", "dl_hbf"),
    *(("dl_hbf", rival) for rival in ("pe_altmin", "sdr_altmin", "omp")),
    *((rival, "omp") for rival in ("pe_altmin", "sdr_altmin")),
]


def claims(experiments: Experiments) -> Iterator[Claim]:
    yield from _classification(experiments)
    yield from _rates(experiments["across"])
    yield from _robustness(experiments["errors"])
    yield from _ablations(experiments)
    yield from _grid(experiments["grid"])
    yield from _costs(experiments)


def _classification(experiments: Experiments) -> Iterator[Claim]:
    for axis, figure in [*((axis, ACCURACY) for axis in AXES), *(("across", name) for name in list(TABLE_2)[1:])]:
        for split, value in zip(SPLITS, TABLE_2[figure], strict=True):
            ours = share(experiments[axis].row("dl_hbf"), split, figure)
            yield Claim(f"{split.capitalize()} {figure}, array {axis} the street", f"{value:g}", ours, size(value))


def _rates(experiment: Experiment) -> Iterator[Claim]:
    rows = {row.label: row for row in experiment.rows}
    for better, worse in _RATE_ORDER:
        lead = score(rows[better], "sum_rate") - score(rows[worse], "sum_rate")
        yield Claim(f"{better} has a higher mean rate than {worse}, by (bit/s/Hz)", "higher", lead)
    for better, worse in _RATE_ORDER[:2]:
        first, second = (by_snr(rows[name], "sum_rate") for name in (better, worse))
        leads = (first[level] - second[level] for level in first)
        yield Claim(f"{better} leads {worse} at every SNR, by at least (bit/s/Hz)", "higher", least(leads))


def _robustness(experiment: Experiment) -> Iterator[Claim]:
    for error in experiment.values("csi_nmse"):
        own, *others = (score(experiment.row(name, csi_nmse=error), "delta_nmse") for name in ("dl_hbf", *RIVALS))
        margin = least(others) - own
        yield Claim(f"dl_hbf has the lowest ΔNMSE at a CSI error of {error:g}, by", "lowest", margin)


def _ablations(experiments: Experiments) -> Iterator[Claim]:
    pairs = [
        *(("optimizers", "optimizer", pair) for pair in itertools.pairwise(OPTIMIZERS)),
        *(("inputs", "inputs", (INPUTS[0], other)) for other in INPUTS[1:]),
    ]
    for experiment, setting, pair in pairs:
        better, worse = (accuracy(experiments[experiment].row("dl_hbf", **{setting: name})) for name in pair)
        yield Claim("{} is more accurate than {}, by (points)".format(*pair), "higher", better - worse)


def _grid(grid: Experiment) -> Iterator[Claim]:
    """Each cell has one fit, so one setting's values serve as the repeats of a claim about the other."""
    rates, dropouts = grid.values("learning_rate"), grid.values("dropout")
    cells = np.array(
        [[accuracy(grid.row("dl_hbf", learning_rate=r, dropout=d)).value for d in dropouts] for r in rates]
    )
    for setting, values, table in (("learning rates", rates, cells), ("dropouts", dropouts, cells.T)):
        for value, accuracies in zip(values[2:], table[2:], strict=True):
            lead = of_repeats((table[:2].mean(0) - accuracies).tolist())
            statement = f"The {setting} {values[0]:g} and {values[1]:g} are more accurate than {value:g}, by (points)"
            yield Claim(statement, "higher", lead)


def _costs(experiments: Experiments) -> Iterator[Claim]:
    times = latencies(experiments)
    for faster, slower in itertools.pairwise(MILLISECONDS):
        factor = f"{MILLISECONDS[slower] / MILLISECONDS[faster]:.3g}"
        yield Claim(
            f"{faster} is faster than {slower}, by a factor of", factor, ratio(times[slower], times[faster]), above(1)
        )

    chains = experiments["chains"]
    fewest, *_, most = chains.values("rf_chains")
    growth = ratio(*costs((chains.row("dl_hbf", rf_chains=count) for count in (most, fewest)), "latency").values())
    statement = f"dl_hbf's time is nearly constant: at {most} RF chains over that at {fewest}"
    yield Claim(statement, "about 1", growth, at_most(1.5))

    [parameters] = costs([experiments["across"].row("dl_hbf")], "parameters").values()
    statement = "dl_hbf has fewer parameters than CNN-MIMO, HBDL and CNN_AS + CNN_RF, as the paper counts those"
    yield Claim(statement, "626,368", parameters, below(951_226))

    [searches] = costs([experiments["across"].row("dft_exhaustive")], "throughput").values()
    seconds = shown(ratio(Estimate(10_000, 0), searches))
    yield Claim("Time to generate 10,000 labelled channels (s)", "53.7", f"{seconds} to label, on another machine")
