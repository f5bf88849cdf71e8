"""What CSI error does to a precoder, and how far the precoder is from digital MMSE."""

from dataclasses import dataclass

from torch import Tensor

import beambench
from beambench.linalg import abs2, mmse
from beambench.tasks import Track, TrackingTrial
from beambench_metrics.rates import PrecodingMetric, sinr_db

CSI_NMSE = 0.1


def _distance(outcome: beambench.Outcome, reference: Tensor) -> Tensor:
    """‖F - F_ref‖² / ‖F_ref‖²: [episode]."""
    return abs2(outcome.precoder - reference).sum((-2, -1)) / abs2(reference).sum((-2, -1))


def _perfect_and_perturbed(trial: beambench.Trial) -> tuple[beambench.Outcome, beambench.Outcome]:
    """The error is the board's own, if it has one."""
    return trial.variant(csi_nmse=0), trial.variant(csi_nmse=trial.csi_nmse or CSI_NMSE)


@dataclass
class Robustness(beambench.Metric):
    """Mean SINR at csi_nmse 0.1 over mean SINR with perfect CSI."""

    reads = (beambench.Outcome, Track)
    better = "higher"

    def measure(self, trial: beambench.Trial | TrackingTrial) -> beambench.Ratio:
        """A mean of ratios would follow the few episodes in which an error happens to help."""
        return beambench.Ratio(*(10 ** (sinr_db(trial.variant(csi_nmse=nmse)) / 10) for nmse in (CSI_NMSE, 0)))


@dataclass
class PerturbedSINR(beambench.Metric):
    """SINR at csi_nmse 0.1. A poor precoder has little to lose, so read robustness beside this."""

    reads = (beambench.Outcome, Track)
    unit, better = "dB", "higher"

    def measure(self, trial: beambench.Trial | TrackingTrial) -> Tensor:
        return sinr_db(trial.variant(csi_nmse=CSI_NMSE))


@dataclass
class NMSE(PrecodingMetric):
    """Squared distance from digital MMSE, relative to its norm. A diagnostic: it ranks nothing."""

    def measure(self, trial: beambench.Trial) -> Tensor:
        return _distance(trial.outcome, mmse(trial.channel, trial.noise))


@dataclass
class DeltaNMSE(PrecodingMetric):
    """The rise of nmse under CSI error (task.csi_nmse, or 0.1 if that is 0). It ranks nothing."""

    def measure(self, trial: beambench.Trial) -> Tensor:
        perfect, perturbed = _perfect_and_perturbed(trial)
        reference = mmse(trial.channel, trial.noise)
        return _distance(perturbed, reference) - _distance(perfect, reference)


@dataclass
class RateLoss(beambench.Metric):
    """The rate lost to the same CSI error as in delta_nmse."""

    tasks = ("precoding", "link")
    unit, better = "bit/s/Hz", "lower"

    def measure(self, trial: beambench.Trial) -> Tensor:
        perfect, perturbed = _perfect_and_perturbed(trial)
        return perfect.rate - perturbed.rate
