"""Holds an algorithm to the hardware that it declares. Nothing is repaired."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from beambench.algorithms.base import Hardware, Hybrid
from beambench.common.errors import InvalidOutputError, UnsupportedError
from beambench.linalg import abs2
from beambench.tasks.snapshot import checked

TOLERANCE = 1e-4  # relative: room for single-precision rounding, worth 0.0004 dB


@dataclass(frozen=True)
class FrontEnd:
    """The radio at one end of a link."""

    hardware: Hardware
    antennas: int
    rf_chains: int
    phase_bits: int | None
    setting: str = "task.antennas"  # which one gave `antennas`

    def validate(self, streams: int, streams_setting: str) -> None:
        if self.hardware == "digital":
            return
        if self.rf_chains > self.antennas:
            raise UnsupportedError(
                f"There are more RF chains ({self.rf_chains}) than antennas ({self.antennas}). "
                f"Lower task.rf_chains or raise {self.setting}."
            )
        if streams > self.rf_chains:
            short = f"{self.setting} and task.rf_chains" if streams > self.antennas else "task.rf_chains"
            raise UnsupportedError(
                f"{streams} streams need as many RF chains, and task.rf_chains is {self.rf_chains}. "
                f"Raise {short}, or lower {streams_setting}."
            )
        if self.hardware == "partially_connected" and self.antennas % self.rf_chains:
            raise UnsupportedError(
                f"{self.antennas} antennas do not form {self.rf_chains} equal subarrays. "
                f"Make {self.setting} a multiple of task.rf_chains."
            )

    def checked(self, output: object, name: str, **axes: int) -> Tensor:
        """The overall matrix, as a complex128 copy. `axes` are all but the antenna: batch first, column last."""
        *others, last = axes
        leading, column = {axis: axes[axis] for axis in others}, {last: axes[last]}
        if self.hardware == "digital":
            if isinstance(output, Hybrid):
                raise InvalidOutputError('It returned a Hybrid. Declare its hardware, e.g. "fully_connected".')
            return checked(output, name, False, **leading, antenna=self.antennas, **column)
        if not isinstance(output, Hybrid):
            raise InvalidOutputError(
                f"Its hardware is {self.hardware}, so it must return beambench.Hybrid(analog, baseband)."
            )
        analog = checked(
            output.analog, f"analog {name}", batch=axes["batch"], antenna=self.antennas, rf_chain=self.rf_chains
        )
        self._check_phase_shifters(analog, name)
        if self.phase_bits:  # as the shifters set it, or a baseband could steer by the rounding errors of equal beams
            analog = quantize(analog.sgn(), self.phase_bits) / math.sqrt(self.antennas)
        baseband = checked(output.baseband, f"baseband {name}", False, **leading, rf_chain=self.rf_chains, **column)
        return torch.einsum("bar,b...rc->b...ac", analog, baseband)

    def _check_phase_shifters(self, analog: Tensor, name: str) -> None:
        wired = torch.ones(self.antennas, self.rf_chains, dtype=torch.bool, device=analog.device)
        if self.hardware == "partially_connected":
            wired = torch.eye(self.rf_chains, dtype=torch.bool, device=analog.device)
            wired = wired.repeat_interleave(self.antennas // self.rf_chains, dim=0)
        if analog[:, ~wired].any():
            raise InvalidOutputError(
                f"Its analog {name} connects an antenna to another subarray's RF chain. "
                "Make it block-diagonal, or declare fully_connected hardware."
            )
        shifters = analog[:, wired] * math.sqrt(self.antennas)
        if ((shifters.abs() - 1).abs() > TOLERANCE).any():
            raise InvalidOutputError(
                f"Its analog {name} is not made of phase shifters. "
                f"Give every connected entry modulus 1/√{self.antennas}."
            )
        if ((shifters - quantize(shifters, self.phase_bits)).abs() > TOLERANCE).any():
            raise InvalidOutputError(
                f"Its analog {name} has phases that {self.phase_bits}-bit shifters cannot set. "
                "Pass it through beambench.quantize(analog, problem.phase_bits)."
            )


def quantize(analog: Tensor, bits: int | None) -> Tensor:
    """Each entry at the nearest phase that is a multiple of 2π / 2^bits. With None, as it is.

    A phase midway between two, as many of a DFT beam's are, goes anticlockwise whatever its rounding error.
    """
    if bits is None:
        return analog
    step = 2 * math.pi / 2**bits
    return torch.polar(analog.abs(), (analog.angle() / step + 0.501).floor() * step)


def check_power(precoder: Tensor) -> None:
    power = float(abs2(precoder).sum((-2, -1)).max())
    if power > 1 + TOLERANCE:
        raise InvalidOutputError(
            f"Its precoder has power {power:.5g}, over the budget of 1. "
            "Scale it to ‖F‖_F <= 1, e.g. with beambench.equal_power."
        )
