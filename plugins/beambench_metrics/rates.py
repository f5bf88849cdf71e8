"""What a precoder delivers: rates, SINR and power."""

from dataclasses import dataclass

from torch import Tensor

import beambench


class PrecodingMetric(beambench.Metric):
    tasks = ("precoding",)


def sum_rate(sinr: Tensor) -> Tensor:
    """[episode, user] -> [episode]"""
    return beambench.rate(sinr).sum(-1)


def sinr_db(outcome: beambench.Outcome | beambench.Track) -> Tensor:
    """[episode]. Slots are averaged in dB; users are averaged before, since one may be switched off."""
    if isinstance(outcome, beambench.Track):
        return 10 * outcome.sinr.log10().mean(-1)
    return 10 * outcome.sinr.mean(-1).clamp_min(1e-30).log10()


def digital_mmse(trial: beambench.Trial) -> Tensor:
    """The reference precoder, from the true channel: [episode, antenna, user]."""
    users = trial.channel.shape[-2]
    return beambench.equal_power(beambench.regularized_inverse(trial.channel, users * trial.noise))


@dataclass
class SumRate(PrecodingMetric):
    """Σ log2(1 + SINR) over the users."""

    unit, better, prominence = "bit/s/Hz", "higher", "headline"

    def measure(self, trial: beambench.Trial) -> Tensor:
        return sum_rate(trial.outcome.sinr)


@dataclass
class MMSEShare(PrecodingMetric):
    """Mean sum rate over that of digital MMSE with the true channel."""

    unit, better, prominence = "%", "higher", "summary"

    def measure(self, trial: beambench.Trial) -> beambench.Ratio:
        reference = beambench.sinr(trial.channel @ digital_mmse(trial), trial.noise)
        return beambench.Ratio(100 * sum_rate(trial.outcome.sinr), sum_rate(reference))


@dataclass
class MinRate(PrecodingMetric):
    """The rate of the worst-served user."""

    unit, better, prominence = "bit/s/Hz", "higher", "summary"

    def measure(self, trial: beambench.Trial) -> Tensor:
        return beambench.rate(trial.outcome.sinr.amin(-1))


@dataclass
class SINR(beambench.Metric):
    """The users' mean SINR, averaged over slots and episodes in dB."""

    unit, better = "dB", "higher"

    def measure(self, trial: beambench.Trial | beambench.TrackingTrial) -> Tensor:
        return sinr_db(trial.outcome)


@dataclass
class Power(PrecodingMetric):
    """The share of the power budget that is used, from 0 to 1."""

    def measure(self, trial: beambench.Trial) -> Tensor:
        return beambench.abs2(trial.outcome.precoder).sum((-2, -1))
