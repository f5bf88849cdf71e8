"""PE-AltMin: Yu, Shen, Zhang and Letaief, IEEE JSTSP 2016."""

import torch
from torch import Tensor

import beambench
from beambench.algorithms import State, iterate
from beambench_precoders.factorization.common import ITERATIONS, TOLERANCE, align, scaled_like, standardized
from beambench_precoders.factorization.polar import nearest_semi_unitary


def pe_altmin(
    target: Tensor,
    start: Tensor,
    *,
    streams: int | None = None,
    tolerance: float = TOLERANCE,
    iterations: int = ITERATIONS,
) -> beambench.Hybrid:
    """Factor a precoder T into a fully connected analog stage and a baseband, by phase extraction.

    It minimises ‖T Bᴴ - X‖² over a semi-unitary baseband B and unit-modulus X in turn. Shapes and scaling are those
    of `mo_altmin`. Where subcarriers stand side by side, each run of `streams` columns has its own semi-unitary B.
    """
    batch, antennas, columns = target.shape

    def step(wanted: Tensor, analog: Tensor, _: Tensor) -> tuple[State, Tensor]:
        baseband = semi_unitary_baseband(wanted, analog, streams or columns)
        analog, fall = align(analog, wanted @ baseband.mH)
        return (wanted, analog, baseband), fall <= tolerance

    state = standardized(target), start.to(target.dtype), target.new_empty(batch, start.shape[-1], columns)
    _, analog, baseband = iterate(step, state, iterations)
    return scaled_like(target, analog / antennas**0.5, baseband)


def semi_unitary_baseband(target: Tensor, analog: Tensor, streams: int) -> Tensor:
    """The B that minimises ‖T Bᴴ - X‖, if each run of `streams` columns is semi-unitary: [batch, rf_chain, column]."""
    blocks = torch.unflatten(analog.mH @ target, 2, (-1, streams)).transpose(1, 2)
    return nearest_semi_unitary(blocks).transpose(1, 2).flatten(2)
