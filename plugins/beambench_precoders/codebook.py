"""Hybrid precoders whose analog beams are columns of the DFT matrix."""

import itertools
import math
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import torch
from torch import Tensor

import beambench
from beambench_precoders.linear import mmse_baseband

MAX_CHOICES = 50_000


def dft_beams(antennas: int, oversampling: int = 1, *, rows: int = 1, device: torch.device | None = None) -> Tensor:
    """exp(-j2π·n·b / beams) / √antennas along each side of the array: [antenna, beam], complex64."""

    def side(length: int) -> Tensor:
        beams = length * oversampling if length > 1 else 1
        index = torch.arange(beams, dtype=torch.float64, device=device)
        return beambench.phasor(torch.outer(index[:length], index) * (-2 * math.pi / beams))

    return (torch.kron(side(rows), side(antennas // rows)) * antennas**-0.5).to(torch.complex64)


def beam_choices(antennas: int, rf_chains: int) -> Tensor:
    """Every set of `rf_chains` beams, in lexicographic order: [choice, rf_chain], long."""
    choices = itertools.combinations(range(antennas), rf_chains)
    return torch.from_numpy(np.fromiter(choices, np.dtype((np.int64, (rf_chains,)))))


def check_codebook(setup: beambench.Setup) -> None:
    """Refuse sizes at which there are too many choices of beams to list."""
    count = math.comb(setup.antennas, setup.rf_chains)
    if count > MAX_CHOICES:
        shown = f"{count:,}" if count < 10**12 else f"{Decimal(count):.1e}"
        raise beambench.UnsupportedError(
            f"There are {shown} ways to choose {setup.rf_chains} of {setup.antennas} DFT beams, and the "
            f"limit is {MAX_CHOICES:,}. Lower task.antennas or task.rf_chains, or use dft_strongest."
        )


def best_choice(channel: Tensor, noise: Tensor, choices: Tensor) -> Tensor:
    """The row of `choices` at which `steer` has the highest sum rate: Algorithm 1 of the DL-HBF paper.

    [batch, user, antenna], [batch], [choice, rf_chain] -> [batch], long
    """
    users, rf_chains = channel.shape[1], choices.shape[1]
    beams = dft_beams(channel.shape[2], device=channel.device).to(torch.complex128)
    # Pairs of a channel and a choice are scored in blocks that fit a CPU's cache, or fill a GPU.
    pairs = max(1, (2**17 if channel.is_cpu else 2**24) // (users * (users + rf_chains)))
    blocks = torch.split(choices.to(channel.device), pairs)
    size = max(1, pairs // len(choices))
    best = torch.empty(len(channel), dtype=torch.long, device=channel.device)
    for start in beambench.progress(range(0, len(channel), size), "Searching the codebook"):
        part = slice(start, start + size)
        beamspace = (channel[part].to(beams.dtype) @ beams).permute(1, 2, 0).contiguous()
        rates = [_sum_rate(beamspace[:, block.T], noise[part].double()) for block in blocks]
        best[part] = torch.cat(rates).argmax(0)
    return best


def _sum_rate(effective: Tensor, noise: Tensor) -> Tensor:
    """Of `mmse` on G, in nats: [user, rf_chain, choice, batch], [batch] -> [choice, batch].

    For matrices this small, elementwise work with the batch axes last is much faster than LAPACK.
    """
    users = len(effective)
    eye = torch.eye(users, dtype=noise.dtype, device=noise.device)[..., None, None]
    # Gauss-Jordan turns [GGᴴ + K·noise·I, G] into [I, Wᴴ]. A positive definite matrix needs no pivoting.
    system = torch.cat([_inner(effective, effective), effective], 1)
    system.diagonal().add_(users * noise[:, None])
    for k in range(users):
        column, rest = system[:, k, None], system[:, k + 1 :]
        row = rest[k] * column[k].real.reciprocal()
        rest.addcmul_(column, row, value=-1)
        rest[k] = row
    directions = system[:, users:]
    norms = beambench.abs2(directions).sum(1).clamp_min(1e-300)
    received = beambench.abs2(_inner(effective, directions)) / norms
    sinr = (received * eye).sum(1) / ((received * (1 - eye)).sum(1) + users * noise)
    return sinr.log1p().sum(0)


def _inner(a: Tensor, b: Tensor) -> Tensor:
    """A Bᴴ with the batch axes last: [i, k, ...], [j, k, ...] -> [i, j, ...]."""
    b = b.conj_physical()
    product = a[:, 0, None] * b[:, 0]
    for k in range(1, a.shape[1]):
        product.addcmul_(a[:, k, None], b[:, k])
    return product


def strongest_beams(channel: Tensor, rf_chains: int) -> Tensor:
    """The DFT beams with the most energy over all users: [batch, user, antenna] -> [batch, rf_chain]."""
    # Multiplying by `dft_beams` is the FFT, up to scale.
    energy = beambench.abs2(torch.fft.fft(channel.to(torch.complex128))).sum(-2)
    return energy.topk(rf_chains).indices.sort().values


def steer(channel: Tensor, noise: Tensor, beams: Tensor) -> beambench.Hybrid:
    """These DFT beams with the MMSE baseband: [batch, user, antenna], [batch], [batch, rf_chain] long."""
    analog = dft_beams(channel.shape[-1], device=channel.device).T[beams].mT
    return beambench.Hybrid(analog, mmse_baseband(channel, analog, noise))


@dataclass
class DFTExhaustive(beambench.Precoder):
    """The choice of DFT beams with the highest sum rate, by exhaustive search."""

    hardware = "fully_connected"

    def prepare(self, setup: beambench.Setup) -> None:
        check_codebook(setup)
        self._choices = beam_choices(setup.antennas, setup.rf_chains).to(setup.device)

    def precode(self, problem: beambench.Problem) -> beambench.Hybrid:
        best = best_choice(problem.channel, problem.noise, self._choices)
        return steer(problem.channel, problem.noise, self._choices[best])


@dataclass
class DFTStrongest(beambench.Precoder):
    """The DFT beams with the most energy."""

    hardware = "fully_connected"

    def precode(self, problem: beambench.Problem) -> beambench.Hybrid:
        return steer(problem.channel, problem.noise, strongest_beams(problem.channel, problem.rf_chains))
