"""What a precoder delivers: rates, SINR and power."""

from dataclasses import dataclass

from torch import Tensor

import beambench
from beambench.linalg import abs2, mmse
from beambench.tasks import Track, TrackingTrial


class PrecodingMetric(beambench.Metric):
    tasks = ("precoding",)


def sinr_db(outcome: beambench.Outcome | Track) -> Tensor:
    """[episode]. Slots and subcarriers are averaged in dB; streams before, since one may be switched off."""
    if isinstance(outcome, Track):
        return 10 * outcome.sinr.log10().mean(-1)
    return 10 * outcome.sinr.mean(-1).clamp_min(1e-30).log10().reshape(len(outcome.sinr), -1).mean(-1)


@dataclass
class SumRate(PrecodingMetric):
    """Σ log2(1 + SINR) over the users."""

    unit, better = "bit/s/Hz", "higher"

    def measure(self, trial: beambench.Trial) -> Tensor:
        outcome: beambench.Outcome = trial.outcome
        return outcome.rate


@dataclass
class SpectralEfficiency(beambench.Metric):
    """A link's log2 det, averaged over subcarriers; a tracker's log2(1 + SINR), over the scored slots."""

    tasks = ("link", "tracking")
    unit, better, summary = "bit/s/Hz", "higher", True

    def measure(self, trial: beambench.Trial | TrackingTrial) -> Tensor:
        return trial.outcome.rate


@dataclass
class MMSEShare(PrecodingMetric):
    """Mean sum rate over that of digital MMSE with the true channel."""

    unit, better, summary = "%", "higher", True

    def measure(self, trial: beambench.Trial) -> beambench.Ratio:
        reference = beambench.sinr(trial.channel @ mmse(trial.channel, trial.noise), trial.noise)
        return beambench.Ratio(100 * trial.outcome.rate, beambench.rate(reference).sum(-1))


@dataclass
class MinRate(PrecodingMetric):
    """The rate of the worst-served user."""

    unit, better, summary = "bit/s/Hz", "higher", True

    def measure(self, trial: beambench.Trial) -> Tensor:
        return beambench.rate(trial.outcome.sinr.amin(-1))


@dataclass
class SINR(beambench.Metric):
    """The mean SINR of the users or streams, averaged over slots, subcarriers and episodes in dB."""

    reads = (beambench.Outcome, Track)
    unit, better = "dB", "higher"

    def measure(self, trial: beambench.Trial | TrackingTrial) -> Tensor:
        return sinr_db(trial.outcome)


@dataclass
class Power(beambench.Metric):
    """The share of the power budget that is used, from 0 to 1."""

    tasks = ("precoding", "link")

    def measure(self, trial: beambench.Trial) -> Tensor:
        return abs2(trial.outcome.precoder).sum((-2, -1)).reshape(len(trial.channel), -1).mean(-1)
