"""What the paper claims, as conditions on our results."""

import itertools
from collections.abc import Iterator

import numpy as np

from beambench.common.statistics import Estimate
from beambench.papers.claims import Claim, above, below
from beambench.papers.dl_hbf.readings import (
    ACCURACY,
    CONVERGED_MO,
    INPUTS,
    MILLISECONDS,
    OPTIMIZERS,
    READINGS,
    SOLVED_SDR,
    accuracy,
    by_csi_error,
    cost,
    mean_rates,
    rate_leads,
    robustness_lead,
)
from beambench.papers.experiments import Experiment, Experiments
from beambench.papers.quantities import costs, least, of_repeats, ratio, reported, shown


def claims(experiments: Experiments) -> Iterator[Claim]:
    yield _classification(experiments)
    for order, lead in rate_leads(mean_rates(experiments["main"])).items():
        yield Claim(f"Mean rate: {order} (bit/s/Hz)", "higher", lead)
    lead = least(map(robustness_lead, by_csi_error(experiments).values()))
    yield Claim("dl_hbf has the lowest ΔNMSE at every CSI error, by at least", "lowest", lead)
    yield from _ablations(experiments)
    yield from _grid(experiments["grid"])
    yield from _speeds(experiments["costs"])
    yield _chains(experiments["chains"])
    yield from _training(experiments)


def _classification(experiments: Experiments) -> Claim:
    """What the paper leaves open sets the accuracy, so no one figure of ours answers to its own."""
    found = [reported(experiments[name].labelled["dl_hbf"], "test", ACCURACY).value for name in READINGS]
    statement = "The CNN predicts the search's choice without overfitting (Table 2, Figure 6): test accuracy (%)"
    return Claim(statement, "91.6", f"{min(found):.0f} to {max(found):.0f}, by reading")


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
    settings = (
        ("learning rates", rates, cells, "higher"),
        ("dropouts", dropouts, cells.T, "relatively high; the rival is our choice"),
    )
    for setting, values, table, paper in settings:
        for value, accuracies in zip(values[2:], table[2:], strict=True):
            lead = of_repeats((table[:2].mean(0) - accuracies).tolist())
            statement = f"The {setting} {values[0]:g} and {values[1]:g} are more accurate than {value:g}, by (points)"
            yield Claim(statement, paper, lead)


def _speeds(experiment: Experiment) -> Iterator[Claim]:
    """The paper times single calls in MATLAB, so only the order of its times carries over to a throughput."""
    speeds, flops = cost(experiment, "throughput"), cost(experiment, "flops")
    pairs = [("dl_hbf", CONVERGED_MO), ("dl_hbf", SOLVED_SDR), ("pe_altmin", "dl_hbf"), ("omp", "pe_altmin")]
    for faster, slower in pairs:
        paper = f"faster ({MILLISECONDS[slower] / MILLISECONDS[faster]:.3g} in one call)"
        factor = ratio(speeds[faster], speeds[slower])
        yield Claim(f"{faster} is faster than {slower}: the ratio of throughputs", paper, factor, above(1))
    statement = f"dl_hbf is less complex than {CONVERGED_MO}, read as arithmetic: the ratio of FLOPs"
    yield Claim(statement, "less (no count)", ratio(flops["dl_hbf"], flops[CONVERGED_MO]), below(1))


def _chains(experiment: Experiment) -> Claim:
    """The growth is that of the classes, and the paper does not say how many it has here."""
    fewest, *_, most = experiment.values("rf_chains")
    rows = [experiment.row("dl_hbf", rf_chains=count) for count in (most, fewest)]
    flops, throughput = (ratio(*costs(rows, name).values()).value for name in ("flops", "throughput"))
    ours = f"{flops:.2f} times the FLOPs and {throughput:.2f} times the throughput, with our classes"
    statement = f"dl_hbf's time is nearly constant from {fewest} to {most} RF chains"
    return Claim(statement, "nearly constant", ours)


def _training(experiments: Experiments) -> Iterator[Claim]:
    [parameters] = costs([experiments["main"].labelled["dl_hbf"]], "parameters").values()
    statement = "dl_hbf has fewer parameters than the three networks that the paper counts"
    yield Claim(statement, "626,368 against 951,226 or more", parameters, below(951_226))

    seconds = shown(ratio(Estimate(10_000, 0), cost(experiments["costs"], "throughput")["dft_exhaustive"]))
    statement = "10,000 labelled channels take less time to make than an earlier method's (s)"
    yield Claim(statement, "53.7 against about 7,300", f"{seconds} to label; the other is not built")
