"""What the paper claims, as conditions on our results."""

import math
from collections.abc import Callable, Iterable, Iterator

from beambench.common.statistics import Estimate, Share
from beambench.papers.adaptive.readings import (
    CLASSICAL,
    DIRECT,
    INTERIOR_POINT,
    MODULATIONS,
    NETWORKS,
    SNR_DB,
    TRACKERS,
    Reading,
    Readings,
    by_size,
    gain_on_best_arm,
    oracle_gain,
    percent,
    row,
)
from beambench.papers.claims import Claim, Stated, above, at_most, size, within
from beambench.papers.experiments import Experiment, Experiments
from beambench.papers.quantities import Quantity, greatest, least, mean, ratio, reported_with_interval


def claims(experiments: Experiments) -> Iterator[Claim]:
    yield from on_tracking(Readings.of(experiments).known)
    yield from on_the_bandit(experiments["stop_and_go"])
    yield from _on_costs(experiments)
    yield Claim("At 128 antennas lstm needs less memory than socp, by (%)", "90.8", "that is a MATLAB solver's memory")
    yield Claim("On a Jetson at 32 antennas, cnn is faster than socp by a factor of", "31.8", "no such hardware")
    yield Claim("SINRs measured on USRPs follow the simulated ones (r)", "0.94", "no such hardware")


def on_tracking(reading: Reading) -> Iterator[Claim]:
    yield from _at_rest(reading)
    yield from _moving(reading)
    yield from _disturbed(reading)


def _at_rest(reading: Reading) -> Iterator[Claim]:
    def best(names: Iterable[str], metric: str, snr_db: float = SNR_DB) -> Quantity:
        return least(reading.at_rest(name, metric, snr_db) for name in names)

    def lead(over: Iterable[str], snr_db: float) -> Quantity:
        decibels: Quantity = best(over, "sinr_loss", snr_db) - best(CLASSICAL, "sinr_loss", snr_db)
        return decibels

    subject = "At rest at 0 dB the best classical tracker"
    yield Claim(f"{subject} leads the best direct network, by (dB)", "1.2 to 2.8", lead(DIRECT, 0), size(1.2, 2.8))
    yield Claim(f"{subject} leads mbdl, by (dB)", "2.2", lead(["mbdl"], 0), size(2.2))
    fewer = 100 * (1 - best(CLASSICAL, "ber_qpsk", 0) / best(NETWORKS, "ber_qpsk", 0))
    yield Claim(f"{subject} has a lower QPSK BER than the best network, by (%)", "12.3", fewer, size(12.3))
    statement = "At rest at 20 dB the best of both kinds are level: the classical lead (dB)"
    yield Claim(statement, "within 0.5", lead(NETWORKS, 20), within(0.5))

    worst = greatest(100 * (best(["mbdl"], metric) / best(["socp"], metric) - 1) for metric in MODULATIONS.values())
    yield Claim(
        "mbdl's BER is near socp's in every modulation: its greatest excess (%)", "at most 8", worst, at_most(8)
    )
    statement = "cnn's 16-QAM BER is near the classical trackers' mean: its excess (%)"
    usual = mean(reading.at_rest(name, "ber_16qam") for name in CLASSICAL)
    yield Claim(statement, "at most 15", 100 * (reading.at_rest("cnn", "ber_16qam") / usual - 1), at_most(15))

    correlation = greatest(map(reading.ber_correlation, TRACKERS))
    yield Claim("BER follows the condition number: the highest r of any tracker", "0.92", correlation, size(0.92))
    classical, direct = (mean(map(reading.conditioning_cost, names)) for names in (CLASSICAL, DIRECT))
    statement = "Ill-conditioning costs the direct networks more SINR than the classical trackers, by (points)"
    yield Claim(statement, "41 - 28", direct - classical, size(13))


def _moving(reading: Reading) -> Iterator[Claim]:
    def losses(*speeds: float) -> dict[str, Quantity]:
        return {name: reading.moving(name, speeds) for name in reading.having("moving")}

    loss = losses(3)
    yield Claim(
        "At 3 km/h rls and lstm are level: rls's lead (dB)", "within 0.6", loss["lstm"] - loss["rls"], within(0.6)
    )
    loss = losses(60)
    leads = {name: loss["rls"] - value for name, value in loss.items()}
    yield Claim("At 60 km/h lstm leads rls, by (dB)", "2.3", leads["lstm"], size(2.3), list(leads.values()))
    loss = losses(120)
    statement = "At 120 km/h lstm is near the optimum: its loss (dB)"
    yield Claim(statement, "at most 1.2", loss["lstm"], at_most(1.2), list(loss.values()))

    for where, loss, value in (("From 60 to 500", losses(60, 120, 500), 18.5), ("At 500", losses(500), 23.7)):
        statement = f"{where} km/h the best network leads the best classical tracker, by (% of SINR)"
        yield Claim(statement, f"{value}", *_best_network(loss, lambda rival, own: percent(rival - own), size(value)))


def _disturbed(reading: Reading) -> Iterator[Claim]:
    slots = {name: reading.recovery(name) for name in reading.having("recovery")}
    statement = "After a change the best network reaches 90 % sooner than the best classical tracker, by a factor of"
    yield Claim(statement, "6.4", *_best_network(slots, lambda rival, own: rival / own, size(6.4, none=1)))

    loss = {name: reading.csi_loss(name) for name in reading.having("moving")}
    classical, networks = (mean(loss[name] for name in names) for names in (("rls", "mvdr"), ("cnn", "lstm")))
    statement = "CSI error costs rls and mvdr more than cnn and lstm, on average by (dB)"
    yield Claim(statement, "3.35 - 1.95", classical - networks, size(1.4), [classical - own for own in loss.values()])


def _best_network(
    figures: dict[str, Quantity], lead: Callable[[Quantity, Quantity], Quantity], stated: Stated
) -> tuple[Quantity, Stated, list[Quantity]]:
    """Its lead over the best classical tracker, and every row's as the references. Lower figures are better."""
    rival = least(figures[name] for name in CLASSICAL)
    leads = {name: lead(rival, own) for name, own in figures.items()}
    return greatest(leads[name] for name in NETWORKS), stated, list(leads.values())


def on_the_bandit(experiment: Experiment) -> Iterator[Claim]:
    gain, leader = (gain_on_best_arm(experiment, policy) for policy in ("thompson", "leader"))
    statement = "The bandit leads the best fixed arm, by (% of SINR)"
    yield Claim(statement, "15.3", gain, size(15.3), [oracle_gain(experiment), leader])
    bandit = row(experiment, "thompson")
    accuracy = Share(*reported_with_interval(bandit, "selection accuracy, second half (%)"))
    chance = 100 / len(TRACKERS)
    yield Claim("After 1,000 slots it picks the best arm (% of slots)", "92.7", accuracy, size(92.7, none=chance))
    fall = reported_with_interval(bandit, "fall of regret a slot between the halves (dB)")
    yield Claim("Its regret grows more slowly than time: a slot's falls between the halves, by (dB)", "it falls", fall)


def _on_costs(experiments: Experiments) -> Iterator[Claim]:
    names = (*TRACKERS, INTERIOR_POINT)
    flops = by_size(experiments["sizes"], "flops", names)
    saving = 100 * (1 - flops["cnn"][128].value / flops[INTERIOR_POINT][128].value)
    statement = "At 128 antennas cnn needs fewer FLOPs than an interior-point socp, by (%)"
    yield Claim(statement, "85.7", Estimate(saving, 0), size(85.7))
    exponents = {name: math.log2(counts[128].value / counts[64].value) for name, counts in flops.items()}
    gap = exponents[INTERIOR_POINT] - max(exponents[name] for name in NETWORKS)
    statement = "That solver's FLOPs grow with a higher power of the antennas than any network's, by"
    yield Claim(statement, "above 0", Estimate(gap, 0))

    speed = {name: sizes[32] for name, sizes in by_size(experiments["times"], "throughput", names).items()}
    statement = "At 32 antennas cnn has more throughput than an interior-point socp, by a factor of"
    yield Claim(statement, "above 1 (19.9)", ratio(speed["cnn"], speed[INTERIOR_POINT]), above(1))
    fastest = max((speed[name] for name in NETWORKS), key=lambda throughput: throughput.value)
    statement = "At 32 antennas the fastest network has more throughput than mvdr, by a factor of"
    yield Claim(statement, "above 1 (7.0)", ratio(fastest, speed["mvdr"]), above(1))
