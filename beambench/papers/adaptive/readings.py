"""The paper's names and settings, and our figures that answer to its own."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from beambench.papers.experiments import Experiment, Experiments
from beambench.papers.quantities import Quantity, costs, covariance, least, mean, score
from beambench.report.rows import Row
from beambench.statistics import Estimate

CLASSICAL = ("lms", "rls", "mvdr", "socp")
DIRECT = ("fc_dnn", "cnn", "lstm")  # the paper's "pure" networks
NETWORKS = (*DIRECT, "mbdl")
TRACKERS = (*CLASSICAL, *NETWORKS)
PREDICTIVE = "predictive_mvdr"  # classical too, but not in the paper
MODULATIONS = {"QPSK": "ber_qpsk", "16-QAM": "ber_16qam", "64-QAM": "ber_64qam"}
SPEEDS = (3, 30, 60, 120, 250, 500)
BER_SNR_DB, WALKING, FASTEST = [5], [3], [500]


@dataclass(frozen=True)
class Moving:
    """An experiment with moving users. The classical trackers have one setting for all speeds, or one for `each`."""

    experiments: Experiments
    each: bool
    part: str = "moving"
    dataset: str = "clustered"

    @property
    def tuning(self) -> str:
        return "tuned for each speed" if self.each else "at one setting"

    def label(self, name: str) -> str:
        return f"{name}, {self.tuning}" if name in CLASSICAL else name

    def score(self, name: str, metric: str, speeds: Collection[float] = SPEEDS) -> Quantity:
        if self.each and name in CLASSICAL:
            tuned = self.experiments[f"{self.part}_each_speed"]
            return mean(score(tuned.row(name, dataset=self.dataset, speed_kmh=[speed]), metric) for speed in speeds)
        return score(self.experiments[self.part].row(name, dataset=self.dataset), metric, speed_kmh=speeds)

    def least(self, names: Iterable[str], metric: str, speeds: Collection[float] = SPEEDS) -> Quantity:
        return least(self.score(name, metric, speeds) for name in names)

    def lead(self, names: Iterable[str], rivals: Iterable[str], speeds: Collection[float]) -> Quantity:
        """Of one group's best over another's, in % of the SINR."""
        return percent(self.least(rivals, "sinr_loss", speeds) - self.least(names, "sinr_loss", speeds))

    def csi_loss(self, name: str) -> Quantity:
        """The SINR lost to a CSI error of 10 %, in dB."""
        loss: Quantity = self.score(name, "sinr") - self.score(name, "perturbed_sinr")
        return loss


def least_of(experiment: Experiment, names: Iterable[str], metric: str, **conditions: Collection[float]) -> Quantity:
    return least(score(experiment.row(name), metric, **conditions) for name in names)


def by_size(experiment: Experiment, cost: str) -> dict[float, dict[str, Estimate]]:
    """For each number of antennas, each tracker's cost."""
    found, sizes = costs(experiment.rows, cost), experiment.values("antennas")
    return {size: {name: found[experiment.row(name, antennas=size)] for name in TRACKERS} for size in sizes}


def percent(decibels: Quantity) -> Quantity:
    """A gain in dB as one in % of the SINR."""
    gain: Quantity = 100 * (10 ** (decibels / 10) - 1)
    return gain


def ber_correlation(row: Row) -> Quantity:
    """Pearson's r of an episode's QPSK BER and its condition number in dB."""
    pairs = ("ber_qpsk", "condition_number"), ("ber_qpsk",) * 2, ("condition_number",) * 2
    both, first, second = (covariance(row, a, b, snr_db=BER_SNR_DB) for a, b in pairs)
    correlation: Quantity = both / np.sqrt(first * second)
    return correlation


def conditioning_cost(row: Row) -> Quantity:
    """The SINR lost, in %, from the condition number's lower quartile to its upper, along the least-squares line."""
    both, spread = (
        covariance(row, "condition_number", name, snr_db=BER_SNR_DB) for name in ("sinr", "condition_number")
    )
    numbers = row.scores["condition_number"]
    lower, upper = np.interp([0.25, 0.75], numbers.levels, numbers.quantiles[0])
    cost: Quantity = -percent(both / spread * (upper - lower))
    return cost
