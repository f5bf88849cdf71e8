"""What the paper claims, as conditions on our results."""

from collections.abc import Iterator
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
    least_of,
    percent,
)
from beambench.papers.claims import Claim
from beambench.papers.experiments import Experiment, Experiments
from beambench.papers.quantities import Quantity, costs, greatest, mean, ratio, reported_with_interval, score
from beambench.statistics import Estimate

_LOW_SNR_DB, _HIGH_SNR_DB = [-5, 0], [20, 25]


def claims(experiments: Experiments) -> Iterator[Claim]:
    yield from _static(experiments["static"])
    yield from _errors(experiments["static"])
    one, each = (list(_moving(Moving(experiments, each))) for each in (False, True))
    yield from (claim for pair in zip(one, each, strict=True) for claim in pair)
    lead = Moving(experiments, False).lead(NETWORKS, [PREDICTIVE], FASTEST)
    yield Claim(f"At 500 km/h the best network leads {PREDICTIVE} too, by (% of SINR)", "23.7", lead, 23.7)
    for board in experiments["elsewhere"].boards:
        dataset = board.header.dataset.title
        lead = Moving(experiments, True, "elsewhere", dataset).lead(NETWORKS, CLASSICAL, FASTEST)
        statement = f"On {dataset} at 500 km/h it leads the best classical tracker tuned for that speed, by (% of SINR)"
        yield Claim(statement, "23.7", lead, 23.7)
    loss = score(experiments["moving"].row("lstm"), "sinr_loss", speed_kmh=[120])
    yield Claim("At 120 km/h lstm is near the optimum, by (dB)", "1.2", loss, high=1.2)
    yield from _hybrid(experiments["switching"])
    yield from _costs(experiments)
    yield Claim("On a Jetson at 32 antennas, cnn is faster than socp by a factor of", "31.8", "no such hardware")
    yield Claim("SINRs measured on USRPs follow the simulated ones (r)", "0.94", "no such hardware")


def _static(experiment: Experiment) -> Iterator[Claim]:
    for networks, group in (("network", NETWORKS), ("direct network", DIRECT)):
        subject = f"the best classical tracker leads the best {networks}"
        low, high = (
            least_of(experiment, group, "sinr_loss", snr_db=levels)
            - least_of(experiment, CLASSICAL, "sinr_loss", snr_db=levels)
            for levels in (_LOW_SNR_DB, _HIGH_SNR_DB)
        )
        ours, theirs = (least_of(experiment, names, "ber_qpsk", snr_db=_LOW_SNR_DB) for names in (CLASSICAL, group))
        yield Claim(f"Below 5 dB {subject} in SINR, by (dB)", "1.2 to 2.8", low, 1.2)
        yield Claim(f"Below 5 dB {subject} in QPSK BER, by (%)", "12.3", 100 * (1 - ours / theirs), 12.3)
        yield Claim(f"Above 15 dB they are level: {subject} by (dB)", "within 0.5", high, -0.5, 0.5)


def _errors(experiment: Experiment) -> Iterator[Claim]:
    def excess(names: tuple[str, ...], over: tuple[str, ...], metric: str) -> Quantity:
        first, second = (least_of(experiment, group, metric, snr_db=BER_SNR_DB) for group in (names, over))
        more: Quantity = 100 * (first / second - 1)
        return more

    statement = "The best classical tracker has a lower 64-QAM BER than any network, whose excess is (%)"
    yield Claim(statement, "lower", excess(NETWORKS, CLASSICAL, "ber_64qam"), 0)
    worst = greatest(excess(("mbdl",), ("socp",), metric) for metric in MODULATIONS.values())
    yield Claim("mbdl's BER is near socp's in every modulation: its greatest excess (%)", "8", worst, high=8)
    statement = "cnn's 16-QAM BER is near the best classical tracker's: its excess (%)"
    yield Claim(statement, "15", excess(("cnn",), CLASSICAL, "ber_16qam"), high=15)

    correlation = greatest(ber_correlation(experiment.row(name)) for name in TRACKERS)
    yield Claim("BER follows the condition number: the highest r of any tracker", "0.92", correlation, 0.92)
    classical, direct = (
        mean(conditioning_cost(experiment.row(name)) for name in names) for names in (CLASSICAL, DIRECT)
    )
    statement = "Ill-conditioning costs the direct networks more SINR than the classical trackers, by (points)"
    yield Claim(statement, "41 - 28", direct - classical, 13)


def _moving(moving: Moving) -> Iterator[Claim]:
    rival = f"the best classical tracker {moving.tuning}"
    for where, speeds, value in (("At 500 km/h", FASTEST, 23.7), ("Over all speeds", SPEEDS, 18.5)):
        lead = moving.lead(NETWORKS, CLASSICAL, speeds)
        yield Claim(f"{where} the best network leads {rival}, by (% of SINR)", f"{value}", lead, value)

    lead = moving.score("rls", "sinr_loss", [60]) - moving.score("lstm", "sinr_loss", [60])
    yield Claim(f"At 60 km/h lstm leads rls {moving.tuning}, by (dB)", "2.3", lead, 2.3)

    recovery = replace(moving, part="recovery")
    factor = recovery.least(CLASSICAL, "convergence_90", WALKING) / recovery.least(NETWORKS, "convergence_90", WALKING)
    yield Claim(f"The best network reaches 90 % sooner than {rival}, by a factor of", "6.4", factor, 6.4)

    classical, networks = (mean(map(moving.csi_loss, names)) for names in (("rls", "mvdr"), ("cnn", "lstm")))
    statement = f"CSI error costs rls and mvdr {moving.tuning} more than cnn and lstm, on average by (dB)"
    yield Claim(statement, "3.35 - 1.95", classical - networks, 1.4)


def _hybrid(experiment: Experiment) -> Iterator[Claim]:
    bandit = experiment.row("bandit", policy="thompson")
    gain = percent(least_of(experiment, TRACKERS, "sinr_loss") - score(bandit, "sinr_loss"))
    yield Claim("The bandit leads the best fixed arm, by (% of SINR)", "15.3", gain, 15.3)
    accuracy = reported_with_interval(bandit, "selection accuracy, second half (%)")
    yield Claim("After about 1,000 slots it picks the best arm (% of slots)", "92.7", accuracy, 92.7)
    fall = reported_with_interval(bandit, "fall of regret a slot between the halves (dB)")
    yield Claim("Its regret grows more slowly than time: a slot's falls between the halves, by (dB)", "falls", fall, 0)


def _costs(experiments: Experiments) -> Iterator[Claim]:
    counts = {cost: by_size(experiments["sizes"], cost) for cost in ("flops", "memory")}
    for antennas in (64, 128):
        flops = counts["flops"][antennas]
        cheapest = min(NETWORKS, key=lambda name: flops[name].value)
        statement = (
            f"At {antennas} antennas networks need fewer FLOPs: the cheapest's, {cheapest}'s, over socp's at any radius"
        )
        rivals = (row for row in experiments["radii"].rows if row.header.task.settings["antennas"] == antennas)
        low, high = sorted(flops[cheapest].value / count.value for count in costs(rivals, "flops").values())
        yield Claim(statement, "0.15 to 0.35", Estimate((low + high) / 2, (high - low) / 2), high=0.35)
    for name, cost, noun, value in (("cnn", "flops", "FLOPs", 0.143), ("lstm", "memory", "memory", 0.092)):
        share = ratio(counts[cost][128][name], counts[cost][128]["socp"])
        yield Claim(f"At 128 antennas, {name}'s {noun} over socp's", f"{value}", share, high=value)

    times = by_size(experiments["times"], "latency")[32]
    slowest, fastest = max(NETWORKS, key=lambda n: times[n].value), min(CLASSICAL, key=lambda n: times[n].value)
    statement = "At 32 antennas every network is faster than every classical tracker, by a factor of at least"
    yield Claim(statement, "1.3", ratio(times[fastest], times[slowest]), 1)
    yield Claim("At 32 antennas cnn is faster than socp, by a factor of", "19.9", ratio(times["socp"], times["cnn"]), 1)
