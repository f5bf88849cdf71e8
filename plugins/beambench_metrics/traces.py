"""Curves for figures: a tracker's recovery, and a precoder's beam."""

import math
from dataclasses import dataclass

import torch

import beambench
from beambench.channels import Array
from beambench.linalg import abs2
from beambench.tasks import TrackingTrial

_RECOVERY_SLOTS = 40
_FLOOR = 1e-3  # of a beam's gain, so that nulls do not set the scale


@dataclass
class Recovery(beambench.Trace):
    """The loss to the optimum in each slot after an abrupt change."""

    tasks = ("tracking",)
    unit, axis = "dB below the optimum", "Slots after an abrupt change"

    def measure(self, trial: TrackingTrial) -> beambench.Points:
        loss = trial.variant(csi_nmse=trial.csi_nmse, change=True).loss_db[:, :_RECOVERY_SLOTS]
        return beambench.Points(1 + torch.arange(loss.shape[1]), loss)


@dataclass
class BeamPattern(beambench.Trace):
    """The gain of the strongest user's beam, as a half-wavelength linear array would radiate it."""

    tasks = ("precoding",)
    unit, axis, example = "dBi", "Angle (°), as on a λ/2 linear array", True

    def measure(self, trial: beambench.Trial) -> beambench.Points:
        precoder = trial.outcome.precoder
        antennas, strongest = precoder.shape[1], abs2(trial.channel).sum(-1).argmax(-1)
        beam = torch.nn.functional.normalize(precoder.take_along_dim(strongest[:, None, None], -1)[..., 0])
        degrees = torch.linspace(-90, 90, 1 + 90 * min(math.ceil(antennas / 16), 4), dtype=torch.float64)
        response = Array(antennas).response(degrees.deg2rad(), torch.full_like(degrees, math.pi / 2))
        gain = abs2(beam @ response.to(beam).mT)
        return beambench.Points(degrees, 10 * gain.clamp_min(_FLOOR).log10())
