"""Holds an algorithm to the hardware that it declares. Nothing is repaired."""

import math

import torch
from torch import Tensor

from beambench.beamformers import Hardware, Hybrid
from beambench.errors import InvalidOutputError, UnsupportedError
from beambench.linalg import abs2

TOLERANCE = 1e-4  # relative: room for single-precision rounding, worth 0.0004 dB


def check_sizes(hardware: Hardware, antennas: int, rf_chains: int, streams: int) -> None:
    if hardware == "digital":
        return
    if rf_chains > antennas:
        raise UnsupportedError(
            f"There are more RF chains ({rf_chains}) than antennas ({antennas}). "
            "Lower task.rf_chains or raise task.antennas."
        )
    if streams > rf_chains:
        raise UnsupportedError(
            f"{streams} streams need as many RF chains and antennas, and there are {rf_chains} and {antennas}. "
            "Raise task.rf_chains and task.antennas, or lower task.users."
        )
    if hardware == "partially_connected" and antennas % rf_chains:
        raise UnsupportedError(
            f"{antennas} antennas do not form {rf_chains} equal subarrays. "
            "Make task.antennas a multiple of task.rf_chains."
        )


def checked_precoder(output: object, hardware: Hardware, shape: tuple[int, int, int], rf_chains: int) -> Tensor:
    """The overall precoder, as a complex128 copy of `shape` [batch, antenna, stream]."""
    batch, antennas, streams = shape
    if hardware == "digital":
        if isinstance(output, Hybrid):
            raise InvalidOutputError('It returned a Hybrid. Declare its hardware, e.g. "fully_connected".')
        precoder = _matrix(output, "precoder", batch=batch, antenna=antennas, user=streams)
    elif isinstance(output, Hybrid):
        analog = _matrix(output.analog, "analog matrix", batch=batch, antenna=antennas, rf_chain=rf_chains)
        _check_phase_shifters(analog, hardware)
        precoder = analog @ _matrix(output.baseband, "baseband", batch=batch, rf_chain=rf_chains, user=streams)
    else:
        raise InvalidOutputError(f"Its hardware is {hardware}, so it must return beambench.Hybrid(analog, baseband).")
    power = float(abs2(precoder).sum((-2, -1)).max())
    if power > 1 + TOLERANCE:
        raise InvalidOutputError(
            f"Its precoder has power {power:.5g}, over the budget of 1. "
            "Scale it to ‖F‖_F <= 1, e.g. with beambench.equal_power."
        )
    return precoder


def _matrix(value: object, name: str, **axes: int) -> Tensor:
    if not isinstance(value, Tensor):
        raise InvalidOutputError(f"Its {name} is a {type(value).__name__}. Return a torch.Tensor.")
    if value.shape != tuple(axes.values()):
        raise InvalidOutputError(
            f"Its {name} has shape {list(value.shape)}. Return [{', '.join(axes)}] = {list(axes.values())}."
        )
    if not value.isfinite().all():
        raise InvalidOutputError(f"Its {name} holds NaN or infinity. Look for a singular matrix or a zero norm.")
    return value.detach().to(torch.complex128, copy=True)


def _check_phase_shifters(analog: Tensor, hardware: Hardware) -> None:
    antennas, rf_chains = analog.shape[-2:]
    wired = torch.ones(antennas, rf_chains, dtype=torch.bool, device=analog.device)
    if hardware == "partially_connected":
        wired = torch.eye(rf_chains, dtype=torch.bool, device=analog.device)
        wired = wired.repeat_interleave(antennas // rf_chains, dim=0)
    if analog[:, ~wired].any():
        raise InvalidOutputError(
            "Its analog matrix connects an antenna to another subarray's RF chain. "
            "Make it block-diagonal, or declare fully_connected hardware."
        )
    if ((analog[:, wired].abs() * math.sqrt(antennas) - 1).abs() > TOLERANCE).any():
        raise InvalidOutputError(
            f"Its analog matrix is not made of phase shifters. Give every connected entry modulus 1/√{antennas}."
        )
