"""The steps that the factorisations share."""

import torch
from torch import Tensor

import beambench
from beambench.linalg import abs2

TOLERANCE = 1e-3  # Yu et al. stop once an analog step lowers the squared residual by no more than this
ITERATIONS = 500  # they set no limit; this one only guarantees an end


def norm(matrix: Tensor) -> Tensor:
    """The Frobenius norm: [..., row, column] -> [..., 1, 1]."""
    return abs2(matrix).sum((-2, -1), keepdim=True).sqrt()


def product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`. Where one matrix serves all subcarriers, `@` would first copy it for each."""
    return torch.einsum("...ij,...jk->...ik", left, right)


def with_norm(matrix: Tensor, wanted: float) -> Tensor:
    """Scale each of [batch, row, column] to a Frobenius norm. Zero stays zero."""
    size = norm(matrix)
    return matrix * torch.where(size > 0, wanted / size, 0)


def standardized(target: Tensor) -> Tensor:
    """[batch, antenna, column] at a mean column power of 1, which the published tolerance assumes."""
    return with_norm(target, target.shape[-1] ** 0.5)


def align(phasors: Tensor, pull: Tensor) -> tuple[Tensor, Tensor]:
    """The unit-modulus X nearest to `pull`, and how far ‖X - pull‖² falls on going there from `phasors`.

    [batch, row, column] twice -> [batch, row, column], [batch]. Where `pull` is zero the phasor stays.
    """
    modulus = abs2(pull).sqrt()
    aligned = torch.where(modulus > 1e-15, pull * modulus.reciprocal(), phasors)
    return aligned, (modulus * abs2(aligned - phasors)).sum((1, 2))


def scaled_like(target: Tensor, analog: Tensor, baseband: Tensor) -> beambench.Hybrid:
    """Scale each baseband matrix by one factor, so that the product has the target's norm and never more."""
    wide = baseband.to(torch.complex128)
    # Where nearly equal beams cancel, merely rounding the baseband moves the power: leave room for that.
    rounding = torch.finfo(target.dtype).eps * norm(analog) * norm(wide)
    size = norm(product(analog.to(wide.dtype), wide)) + rounding
    return beambench.Hybrid(analog, (wide * torch.where(size > 0, norm(target) / size, 0)).to(target.dtype))
