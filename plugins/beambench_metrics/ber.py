"""Bit error rate of Gray-coded square QAM: interfering symbols are drawn, and the noise is integrated."""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

import beambench
from beambench.linalg import interleaved, matmul, phasor
from beambench.tasks import Track, TrackingTrial

SYMBOLS = 16  # for each user and episode; a multiple of the amplitude levels
SAMPLES = 20  # at most this many slots or subcarriers of an episode, evenly spaced


def bit_error_rate(gains: Tensor, noise: float, bits: int, uniform: Tensor) -> Tensor:
    """Return each receiver's bit error rate for Gray-coded square QAM of unit power, with `bits` in a symbol.

    Receiver k hears y = Σ_j G_kj·s_j + CN(0, noise), divides by its true gain G_kk, and decides on the nearest symbol.
    The noise is integrated exactly. `uniform`, U[0, 1) of shape [batch, user, symbol, 2], picks the interfering
    symbols; the wanted ones take every level equally often. `gains` [batch, receiver, user] -> [batch, receiver].

    >>> bit_error_rate(torch.tensor([[[1 + 0j]]]), 1.0, 2, torch.rand(1, 1, 16, 2))  # QPSK at 0 dB: Q(1)
    tensor([[0.1587]])
    """
    levels, device = 2 ** (bits // 2), gains.device
    half_step = math.sqrt(1.5 / (levels**2 - 1))  # for symbols of unit power
    gains = gains * (half_step / math.sqrt(noise))  # now erfc takes a distance as it is
    gains = interleaved(gains.to(torch.complex64))
    own = gains.diagonal(dim1=-2, dim2=-1)
    derotated = gains * phasor(-own.angle())[..., None]
    derotated.diagonal(dim1=-2, dim2=-1).zero_()
    symbols = torch.view_as_complex((uniform * levels).floor_().float().mul_(2).sub_(levels - 1)).to(device)
    interference = torch.view_as_real(matmul(derotated, symbols))

    # Long axes go last, where broadcasting is fast: [repeat, level sent, threshold, receiver, batch].
    amplitude = own.abs().T.contiguous()
    interference = interference.permute(2, 3, 1, 0).reshape(-1, levels, 1, *amplitude.shape).contiguous()
    offsets, bit_changes = (table.to(device) for table in _thresholds(levels))
    offsets = offsets[..., None, None]
    margin = torch.addcmul(offsets.abs() * amplitude, offsets.sign(), interference, value=-1)
    crossings = margin.clamp_(-9, 9).erfc_().flatten(1, 2).flatten(2)  # erfc(9) = 4e-37, and is slow beyond
    rate: Tensor = (bit_changes.flatten() @ crossings).mean(0).view_as(amplitude).T / (levels * bits)
    return rate.masked_fill(rate <= 1e-30, 0)  # or the clamp's floor would pass for a figure


def _thresholds(levels: int) -> tuple[Tensor, Tensor]:
    """Each decision threshold's offset in half steps, and the wrong bits gained by crossing it outwards.

    Both are [level sent, threshold].
    """
    gray = [level ^ (level >> 1) for level in range(levels)]
    wrong = torch.tensor([[float((sent ^ decided).bit_count()) for decided in gray] for sent in gray])
    offsets = 2.0 * (torch.arange(levels - 1) - torch.arange(levels)[:, None]) + 1
    return offsets, wrong.diff() * offsets.sign()


class _BER(beambench.Metric):
    bits: ClassVar[int]
    reads = (beambench.Outcome, Track)
    better, logarithmic = "lower", True

    def measure(self, trial: beambench.Trial | TrackingTrial) -> Tensor:
        gains = trial.outcome.gains
        receivers = 1 if isinstance(trial, TrackingTrial) else gains.shape[-2]
        gains = gains.reshape(len(gains), -1, receivers, gains.shape[-1])  # [episode, slot or subcarrier, ...]
        gains = gains[:, :: math.ceil(gains.shape[1] / SAMPLES)]
        uniform = trial.random("symbols").uniform(gains.shape[1], gains.shape[-1], SYMBOLS, 2)
        rates = bit_error_rate(gains.flatten(0, 1), trial.noise, self.bits, uniform.flatten(0, 1))
        return rates.reshape(len(gains), -1).mean(-1)


@dataclass
class BERQPSK(_BER):
    """Uncoded bit error rate of QPSK, averaged over the users."""

    bits, summary = 2, True


@dataclass
class BER16QAM(_BER):
    """Uncoded bit error rate of 16-QAM."""

    bits = 4


@dataclass
class BER64QAM(_BER):
    """Uncoded bit error rate of 64-QAM."""

    bits = 6
