"""MO-AltMin: Yu, Shen, Zhang and Letaief, IEEE JSTSP 2016.

Torch is several times faster on real tensors, so a complex [antenna, n] matrix is stored as its planes,
[2n, antenna]: the real parts of its columns, then their imaginary parts.
"""

import itertools
import math
from functools import partial

import torch
from torch import Tensor

import beambench
from beambench.algorithms import State, iterate
from beambench_precoders.factorization.common import ITERATIONS, TOLERANCE, scaled_like, standardized

_TINY = 1e-30
_CACHED = 2**18  # entries of x that a CPU takes at once: past this, steps wait for memory


def mo_altmin(
    target: Tensor,
    start: Tensor,
    *,
    tolerance: float = TOLERANCE,
    iterations: int = ITERATIONS,
    inner_steps: int | None = None,
) -> beambench.Hybrid:
    """Factor a precoder T into a fully connected analog stage and a baseband, by manifold optimisation.

    It minimises ‖T - X B‖² over B by least squares and over unit-modulus X by conjugate gradient, in turn.
    The analog stage is X / √antennas, and the product has the norm of T.
    `target` is [batch, antenna, column]. `start` is the first X: [batch, antenna, rf_chain], of modulus 1.

    The paper runs conjugate gradient to convergence. Here iteration k takes inner_steps·(1 + 6/k) steps,
    as X has less and less far to go: by default 6 up to 128 phase shifters, where steps are cheap, else 3.
    That keeps the paper's mean residual and rate; 30 also ends most channels at the paper's local minimum.

    >>> start = torch.randn(1, 16, 4, dtype=torch.complex64).sgn()
    >>> [stage.shape for stage in mo_altmin(torch.randn(1, 16, 2, dtype=torch.complex64), start)]
    [torch.Size([1, 16, 4]), torch.Size([1, 4, 2])]
    """
    batch, antennas, rf_chains = start.shape
    if inner_steps is None:
        inner_steps = 6 if antennas * rf_chains <= 128 else 3
    schedule = (inner_steps + 6 * inner_steps // k for k in itertools.count(1))

    def step(wanted: Tensor, x: Tensor, _: Tensor) -> tuple[State, Tensor]:
        baseband = _least_squares(x, wanted)
        b = _acting_on_planes(baseband)
        pieces = math.ceil(x.numel() / _CACHED) if x.is_cpu else 1
        parts = (part.chunk(pieces) for part in (x, b.mT @ b, b.mT @ wanted))
        solved = map(partial(_conjugate_gradient, steps=next(schedule)), *parts)
        moved, fall = map(torch.cat, zip(*solved, strict=True))
        return (wanted, moved, baseband), fall <= tolerance

    baseband = target.new_empty(batch, rf_chains, target.shape[-1])
    state = _planes(standardized(target)), _planes(start.to(target.dtype)), baseband
    _, x, baseband = iterate(step, state, iterations)
    return scaled_like(target, torch.complex(*x.chunk(2, 1)).mT / antennas**0.5, baseband)


def _conjugate_gradient(start: Tensor, gram: Tensor, pull: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """Lower ⟨x, gram x - 2 pull⟩ on the complex circles, by Polak-Ribière steps of Newton's length.

    start, pull [batch, 2·rf_chain, antenna]; gram [batch, 2·rf_chain, 2·rf_chain] -> x, its gain [batch].
    A tangent vector j·d·x is stored as the real d, which makes its transport to the next x the identity.
    """
    x = start.clone()
    planes = torch.unflatten(x, 1, (2, -1))
    re, im = planes.unbind(1)
    gradient = first_gradient = torch.bmm(gram, x).sub_(pull)  # Euclidean, halved
    previous = None
    for _ in range(steps):
        gradient_re, gradient_im = gradient.chunk(2, 1)
        descent = (im * gradient_re).addcmul_(re, gradient_im, value=-1)
        radial = (re * gradient_re).addcmul_(im, gradient_im)
        slope = size = _dot(descent, descent)
        if previous is None:
            direction = descent
        else:
            beta = (size - _dot(descent, previous[0])).div_(previous[1]).clamp_min_(0)
            direction = torch.addcmul(descent, beta, direction)
            slope = _dot(descent, direction)
        previous = descent, size + _TINY

        # The circles' own bending can cancel the cost's curvature: it may at most double the step.
        tangent = (planes * direction.unsqueeze(1)).flatten(1, 2)
        straight = _dot(tangent, torch.bmm(gram, tangent))
        curvature = torch.maximum(straight - _dot(radial.mul_(direction), direction), straight / 2)
        length = slope / curvature.clamp_min_(_TINY)

        tangent_re, tangent_im = tangent.chunk(2, 1)
        re.addcmul_(length, tangent_im, value=-1)
        im.addcmul_(length, tangent_re)
        planes.mul_((re * re).addcmul_(im, im).rsqrt_().unsqueeze(1))
        gradient = torch.bmm(gram, x).sub_(pull)
    return x, _dot(start - x, gradient.add_(first_gradient)).flatten()


def _least_squares(x: Tensor, wanted: Tensor) -> Tensor:
    """(XᴴX)⁻¹XᴴT from planes: [batch, rf_chain, column], complex. Finite where columns of X coincide."""
    gram = _inner_products(x, x)
    gram.diagonal(dim1=1, dim2=2).mul_(1 + 2 * gram.shape[1] ** 0.5 * torch.finfo(x.dtype).eps)
    baseband: Tensor = torch.linalg.solve_ex(gram, _inner_products(x, wanted)).result
    return baseband


def _planes(matrix: Tensor) -> Tensor:
    """[batch, antenna, n], complex -> [batch, 2n, antenna]."""
    return torch.cat([matrix.real.mT, matrix.imag.mT], 1)


def _acting_on_planes(matrix: Tensor) -> Tensor:
    """The real b with b @ planes(X) = planes(X @ matrix): [batch, m, n] -> [batch, 2n, 2m]."""
    return _planes(torch.cat([matrix, 1j * matrix], 1))


def _inner_products(a: Tensor, b: Tensor) -> Tensor:
    """AᴴB, complex, from the planes of A and B."""
    (re_re, re_im), (im_re, im_im) = (half.chunk(2, 2) for half in (a @ b.mT).chunk(2, 1))
    return torch.complex(re_re + im_im, re_im - im_re)


def _dot(a: Tensor, b: Tensor) -> Tensor:
    """⟨a, b⟩: [batch, m, n] twice -> [batch, 1, 1]."""
    batch = a.shape[0]
    return torch.bmm(a.view(batch, 1, -1), b.view(batch, 1, -1).mT)
