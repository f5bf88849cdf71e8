"""Hybrid precoding that climbs the sum rate itself, where the AltMins approximate a digital precoder.

With the best baseband, the downlink has the rates of its dual uplink, which are in closed form. For analog beams A
and uplink powers q, let G = diag(√(q / noise)) H A. The MMSE receivers are B = (GᴴG + AᴴA)⁻¹Gᴴ, their errors
E = I - G B, and the sum rate is -Σ log E_kk. So the baseband drops out, and only phases and powers are searched.
"""

import math
from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

import beambench
from beambench.algorithms import State, iterate
from beambench.linalg import abs2, mmse, phasor
from beambench_precoders.baseband import baseband_of
from beambench_precoders.linear import row_space, unit_columns, uplink_receivers
from beambench_precoders.wmmse import climb, pruned, shares, tilted

ITERATIONS = 30

_STEP_SIZE, _MOMENTUM = 1.0, 0.7  # the step size is in radians, and falls to 0
_RIDGE = 1e-4  # on AᴴA: beams that nearly coincide would need a huge baseband
_DESIGN_NOISE = (1e-6, 1e6)  # beyond these, E would be lost to rounding
_WMMSE_TOLERANCE, _FIRST_STEPS, _LAST_STEPS = 1e-2, 3, 20
_LEAST_GAIN, _MOST_SWITCHES = 1e-4, 200  # in nats; of quantised phase shifters
_CACHED = 2**16  # phase shifters that a CPU takes at once: past this, steps wait for memory


def hybrid_wmmse(
    channel: Tensor, noise: Tensor, spare: Tensor, *, phase_bits: int | None = None, iterations: int = ITERATIONS
) -> beambench.Hybrid:
    """Return a fully connected hybrid precoder of total power at most 1, found by ascent on the sum rate.

    It starts from the phases of a short WMMSE run, ascends, and runs WMMSE on the channel behind the analog beams.
    `channel` is [batch, user, antenna], of mean power near 1, and `noise` is [batch].
    `spare` [batch, antenna, rf_chain - user] gives the phases at which any further RF chains start.
    """
    h, basis = row_space(channel)
    noise = noise.double()
    design_noise = noise.clamp(*_DESIGN_NOISE)
    budget = torch.full_like(noise, math.inf)  # each climb has its own limit
    digital = climb(h, design_noise, tilted(mmse(h, design_noise)), budget, _WMMSE_TOLERANCE, _FIRST_STEPS)[0]
    digital = pruned(h, design_noise, digital, budget, _WMMSE_TOLERANCE, _FIRST_STEPS)[2]
    digital, uplink, _ = climb(h, design_noise, digital, budget, _WMMSE_TOLERANCE, 1)
    phase = torch.cat([(basis @ digital).angle(), spare], -1).to(channel.real.dtype)

    def refine(h: Tensor, basis: Tensor, phase: Tensor, uplink: Tensor) -> tuple[Tensor, Tensor]:
        phase, uplink = ascend(h, basis.to(channel.dtype), phase, uplink, iterations)
        if phase_bits is None:
            return _beams(phase), uplink
        weighted = uplink.sqrt()[:, :, None] * h @ basis.mH
        return switch_phases(weighted, _beams(phase.double()), phase_bits).to(channel.dtype), uplink

    pieces = math.ceil(phase.numel() / _CACHED) if phase.is_cpu else 1
    parts = (part.chunk(pieces) for part in (h * design_noise.rsqrt()[:, None, None], basis, phase, uplink))
    analog, uplink = map(torch.cat, zip(*map(refine, *parts), strict=True))

    def finish(effective: Tensor) -> Tensor:
        start = unit_columns(uplink_receivers(effective, uplink, noise)) * uplink.sqrt()[:, None]
        return climb(effective, noise, start, budget, _WMMSE_TOLERANCE, _LAST_STEPS)[0]

    return beambench.Hybrid(analog, baseband_of(finish, channel, analog))


def ascend(h: Tensor, basis: Tensor, phase: Tensor, uplink: Tensor, iterations: int) -> tuple[Tensor, Tensor]:
    """The best phases and powers met in a gradient ascent with momentum. Shapes are those of `rate_and_slopes`.

    Each beam's gradient is scaled to one size, so that a weak user's beam moves as fast as a strong one's.
    """
    best_rate, best_phase, best_uplink = torch.zeros_like(uplink[:, 0]), phase, uplink
    velocity = torch.zeros_like(phase)
    for step in range(iterations):
        rate, slope, power_slope = rate_and_slopes(h, basis, phase, uplink)
        better = rate > best_rate
        best_rate = torch.where(better, rate, best_rate)
        best_phase = torch.where(better[:, None, None], phase, best_phase)
        best_uplink = torch.where(better[:, None], uplink, best_uplink)
        velocity.lerp_(slope * slope.square().mean(1, keepdim=True).clamp_min(1e-30).rsqrt(), 1 - _MOMENTUM)
        phase = phase.add(velocity, alpha=_STEP_SIZE * (1 - step / iterations))
        uplink = shares(uplink * (power_slope / power_slope.sum(-1, keepdim=True) / uplink - 1).clamp(-1, 1).exp())
    return best_phase, best_uplink


def rate_and_slopes(h: Tensor, basis: Tensor, phase: Tensor, uplink: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The uplink's sum rate in nats [batch], and its gradients in `phase` and in log `uplink`.

    The channel over √noise is h [batch, user, rank] times basisᴴ, as from `row_space`. Only `h` can be
    ill-conditioned, so basis [batch, antenna, rank] and phase [batch, antenna, rf_chain] may be in single precision.
    """
    analog, weighted = _beams(phase), uplink.sqrt()[:, :, None] * h
    _, receivers, errors, mse = _receive(weighted @ (basis.mH @ analog).to(h.dtype), (analog.mH @ analog).to(h.dtype))
    back = receivers.mH * mse.reciprocal()[:, :, None]
    pull, push = (weighted.mH @ (errors @ back)).to(analog.dtype), (receivers @ back).to(analog.dtype)
    gradient = (basis @ pull).baddbmm_(analog, push, alpha=-1)
    power_slope = 1 - (abs2(errors) / mse[:, None]).sum(-1)
    return -mse.log().sum(-1), 2 * (gradient * analog.conj()).imag, power_slope


def switch_phases(weighted: Tensor, analog: Tensor, bits: int) -> Tensor:
    """Round the phases, then keep moving the one shifter that gains most to its next level. The rate never falls.

    weighted [batch, user, antenna] is diag(√(q / noise)) H; analog [batch, antenna, rf_chain]; both complex128.
    """
    directions = [1] if bits == 1 else [1, -1]  # with one bit, both lead to the same level
    turns = phasor(weighted.real.new_tensor(directions) * (2 * math.pi / 2**bits))

    def step(weighted: Tensor, analog: Tensor) -> tuple[State, Tensor]:
        changes = analog[:, None] * (turns[:, None, None] - 1)
        gain, place = change_gains(weighted, analog, changes).flatten(1).max(1, keepdim=True)
        change, entries = changes.flatten(1).gather(1, place) * (gain > _LEAST_GAIN), analog.flatten(1)
        place = place % entries.shape[1]
        moved = entries.scatter(1, place, entries.gather(1, place) + change)
        return (weighted, moved.view(analog.shape)), gain[:, 0] <= _LEAST_GAIN

    # A beam's common phase is free: take the one that leaves its entries nearest the levels.
    offset = phasor(analog.angle() * 2**bits).sum(1, keepdim=True).angle() / 2**bits
    rounded = beambench.quantize(analog * phasor(-offset), bits)
    return iterate(step, (weighted, rounded), _MOST_SWITCHES)[1]


def change_gains(weighted: Tensor, analog: Tensor, changes: Tensor) -> Tensor:
    """How far Σ E_kk / (its present value) falls if one entry of `analog` alone changes: a floor on the rate gained.

    [batch, user, antenna], [batch, antenna, rf_chain], [batch, option, antenna, rf_chain] -> real, like `changes`
    The receivers solve a least-squares problem, of which one column changes: this is its rank-one update.
    """
    effective = weighted @ analog
    inverse, receivers, errors, mse = _receive(effective, analog.mH @ analog)
    scale = mse.rsqrt()[:, None]
    residual, receivers = (weighted.mH @ errors - analog @ receivers) * scale, receivers * scale
    covariance = weighted.mH @ effective + analog  # C A, where C = weightedᴴ weighted + I
    dual = covariance @ inverse
    unspanned = abs2(weighted).sum(1) + 1 - (dual * covariance.conj()).real.sum(-1)

    pivot = inverse.diagonal(dim1=1, dim2=2).real[:, None, None]
    receiver_power = abs2(receivers).sum(-1)[:, None, None]
    missed, unspanned = abs2(residual).sum(-1)[:, None, :, None], unspanned[:, None, :, None]
    kept, size = 1 + changes * dual.conj()[:, None], abs2(changes)
    linear = 2 * (kept * changes.conj() * (residual @ receivers.mH)[:, None]).real
    return (linear + size * (pivot * missed - receiver_power * unspanned)) / (abs2(kept) + size * pivot * unspanned)


def _receive(effective: Tensor, gram: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """(GᴴG + AᴴA)⁻¹, B, E and its diagonal, from G [batch, user, rf_chain] and AᴴA [batch, rf_chain, rf_chain]."""
    system = gram.baddbmm(effective.mH, effective)
    system.diagonal(dim1=1, dim2=2).add_(_RIDGE)
    inverse = torch.linalg.inv_ex(system).inverse
    receivers = inverse @ effective.mH
    errors = torch.eye(effective.shape[1], dtype=gram.dtype, device=gram.device) - effective @ receivers
    return inverse, receivers, errors, errors.diagonal(dim1=1, dim2=2).real.clamp_min(1e-15)


def _beams(phase: Tensor) -> Tensor:
    size = phase.shape[1] ** -0.5
    return torch.complex(phase.cos().mul_(size), phase.sin().mul_(size))


@dataclass
class HybridWMMSE(beambench.Precoder):
    """Analog phases by ascent on the sum rate, with a weighted MMSE baseband."""

    hardware = "fully_connected"

    iterations: Annotated[int, Field(ge=1, le=10_000)] = ITERATIONS

    def precode(self, problem: beambench.Problem) -> beambench.Hybrid:
        spare = problem.random.phase(problem.antennas, problem.rf_chains - problem.users).to(problem.channel.device)
        return hybrid_wmmse(
            problem.channel, problem.noise, spare, phase_bits=problem.phase_bits, iterations=self.iterations
        )
