"""The paper's names and settings, and our figures that answer to its own."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from beambench.common.statistics import Estimate, NonNegative
from beambench.papers.experiments import Experiment, Experiments
from beambench.papers.quantities import Quantity, costs, covariance, least, reported_with_interval, score
from beambench.results.row import Row

CLASSICAL = ("lms", "rls", "mvdr", "socp")
DIRECT = ("fc_dnn", "cnn", "lstm")  # the paper's "pure" networks
NETWORKS = (*DIRECT, "mbdl")
TRACKERS = (*CLASSICAL, *NETWORKS)
PREDICTORS = ("mbdl predictor=true", "predictive_mvdr", "neural_mvdr")  # ours, not the paper's
GENIE, INTERIOR_POINT, CLARABEL = "genie", "socp solver=interior_point", "socp solver=cvxpy"
MODULATIONS = {"QPSK": "ber_qpsk", "16-QAM": "ber_16qam", "64-QAM": "ber_64qam"}
SNR_DB = 5  # wherever the paper gives none

_ALGORITHMS: dict[str, tuple[str, dict[str, object]]] = {
    "mbdl": ("mbdl", {"predictor": False}),
    PREDICTORS[0]: ("mbdl", {"predictor": True}),
    "socp": ("socp", {"solver": "newton"}),
    INTERIOR_POINT: ("socp", {"solver": "interior_point"}),
    CLARABEL: ("socp", {"solver": "cvxpy"}),
    GENIE: ("mvdr", {}),
    "thompson": ("bandit", {"policy": "thompson"}),
    "leader": ("bandit", {"policy": "leader"}),
}


def row(experiment: Experiment, name: str, **settings: object) -> Row:
    """By the name that the page gives it."""
    algo, own = _ALGORITHMS.get(name, (name, {}))
    return experiment.row(algo, **own, **settings)


class Runs(NamedTuple):
    """The experiments that hold a tracker's results, where it has any."""

    static: str | None
    moving: str
    recovery: str | None


@dataclass(frozen=True)
class Reading:
    """One answer to what the paper leaves open: what each tracker knows of the channel, and when."""

    experiments: Experiments
    runs: Mapping[str, Runs]  # by tracker

    def having(self, part: str) -> list[str]:
        return [name for name, runs in self.runs.items() if getattr(runs, part)]

    def row(self, name: str, part: str) -> Row:
        return row(self.experiments[getattr(self.runs[name], part)], name)

    def at_rest(self, name: str, metric: str, snr_db: float = SNR_DB) -> Quantity:
        return score(self.row(name, "static"), metric, speed_kmh=[0], snr_db=[snr_db])

    def moving(self, name: str, speeds: Collection[float], metric: str = "sinr_loss") -> Quantity:
        return score(self.row(name, "moving"), metric, speed_kmh=speeds, snr_db=[SNR_DB])

    def recovery(self, name: str, metric: str = "convergence_90") -> Quantity:
        return score(self.row(name, "recovery"), metric, speed_kmh=[3], snr_db=[SNR_DB])

    def csi_loss(self, name: str) -> Quantity:
        """The SINR lost to a CSI error of 10 %, in dB, over the speeds that the paper names."""
        perfect, perturbed = (self.moving(name, (3, 60, 120, 500), metric) for metric in ("sinr", "perturbed_sinr"))
        loss: Quantity = perfect - perturbed
        return loss

    def ber_correlation(self, name: str) -> Quantity:
        """Pearson's r of an episode's QPSK BER and its condition number in dB."""
        both, first, second = (
            self._covariance(name, *pair)
            for pair in (("ber_qpsk", "condition_number"), ("ber_qpsk",) * 2, ("condition_number",) * 2)
        )
        correlation: Quantity = both / np.sqrt(first * second)
        return correlation

    def conditioning_cost(self, name: str) -> Quantity:
        """The SINR lost, in %, from the condition number's lower quartile to its upper, along a fitted line."""
        both, spread = (self._covariance(name, "condition_number", other) for other in ("sinr", "condition_number"))
        numbers = self.row(name, "static").scores["condition_number"]
        lower, upper = np.interp([0.25, 0.75], numbers.levels, numbers.quantiles[0])
        cost: Quantity = -percent(both / spread * (upper - lower))
        return cost

    def _covariance(self, name: str, first: str, second: str) -> Quantity:
        return covariance(self.row(name, "static"), first, second, speed_kmh=[0], snr_db=[SNR_DB])


class Readings(NamedTuple):
    known: Reading  # every tracker gets the channel itself, with no delay
    networks_know: Reading  # the classical trackers hear pilots instead, still with no delay
    pilots: Reading  # every tracker hears pilots, and is scored a slot later

    @classmethod
    def of(cls, experiments: Experiments) -> "Readings":
        known = dict.fromkeys(TRACKERS, Runs("known", "known", "known"))
        undelayed = dict.fromkeys(CLASSICAL, Runs("static", "undelayed", "recovery_undelayed"))
        pilots = dict.fromkeys(TRACKERS, Runs("static", "moving", "recovery"))
        pilots |= dict.fromkeys(PREDICTORS, Runs(None, "moving", None)) | {GENIE: Runs(None, "genie", "genie")}
        return cls(*(Reading(experiments, runs) for runs in (known, known | undelayed, pilots)))


def percent(decibels: Quantity) -> Quantity:
    """A gain in dB as one in % of the SINR."""
    gain: Quantity = 100 * (10 ** (decibels / 10) - 1)
    return gain


def gain_on_best_arm(experiment: Experiment, name: str) -> Quantity:
    """In % of the SINR."""
    best = least(score(row(experiment, arm), "sinr_loss") for arm in TRACKERS)
    return percent(best - score(row(experiment, name), "sinr_loss"))


def oracle_gain(experiment: Experiment) -> Estimate:
    """On the best arm, in % of the SINR. The interval is to first order."""
    decibels, ci95 = reported_with_interval(row(experiment, "leader"), "the oracle's gain over the best fixed arm (dB)")
    factor = 10 ** (decibels / 10)
    return Estimate(100 * (factor - 1), None if ci95 is None else 10 * np.log(10) * factor * ci95)


def by_size(experiment: Experiment, cost: str, names: Iterable[str]) -> dict[str, dict[float, Estimate]]:
    """Each tracker's cost for each number of antennas."""
    found, sizes = costs(experiment.rows, cost), experiment.values("antennas")
    return {name: {size: NonNegative(*found[row(experiment, name, antennas=size)]) for size in sizes} for name in names}
