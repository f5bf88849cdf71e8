"""PE-AltMin: Yu, Shen, Zhang and Letaief, IEEE JSTSP 2016."""

import torch
from torch import Tensor

import beambench
from beambench_precoders.factorization.common import ITERATIONS, TOLERANCE, align, scaled_like, standardized
from beambench_precoders.iteration import State, iterate


def pe_altmin(
    target: Tensor,
    start: Tensor,
    *,
    streams: int | None = None,
    tolerance: float = TOLERANCE,
    iterations: int = ITERATIONS,
) -> beambench.Hybrid:
    """Minimise ‖T Bᴴ - X‖² over a semi-unitary baseband B and unit-modulus X in turn.

    target [batch, antenna, column]; start [batch, antenna, rf_chain], of modulus 1.
    Where subcarriers stand side by side, each run of `streams` columns has its own semi-unitary baseband.
    """
    batch, antennas, columns = target.shape

    def step(wanted: Tensor, analog: Tensor, _: Tensor) -> tuple[State, Tensor]:
        blocks = torch.unflatten(analog.mH @ wanted, 2, (-1, streams or columns)).transpose(1, 2)
        baseband = _nearest_semi_unitary(blocks).transpose(1, 2).flatten(2)
        analog, fall = align(analog, wanted @ baseband.mH)
        return (wanted, analog, baseband), fall <= tolerance

    state = standardized(target), start.to(target.dtype), target.new_empty(batch, start.shape[-1], columns)
    _, analog, baseband = iterate(step, state, iterations)
    return scaled_like(target, analog / antennas**0.5, baseband)


def _nearest_semi_unitary(matrix: Tensor) -> Tensor:
    """UVᴴ, for each UΣVᴴ of [..., row, column]."""
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    nearest: Tensor = left @ right
    return nearest
