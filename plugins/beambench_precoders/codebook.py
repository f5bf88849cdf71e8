"""Hybrid precoders whose analog beams are columns of the DFT matrix."""

import itertools
import math
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

import beambench
from beambench.algorithms import progress
from beambench.linalg import abs2, matmul, phasor, solve_positive
from beambench_precoders.baseband import mmse_baseband, orthonormalizer

MAX_CHOICES = 50_000


def dft_beams(
    antennas: int,
    oversampling: int = 1,
    *,
    rows: int = 1,
    phase_bits: int | None = None,
    device: torch.device | None = None,
) -> Tensor:
    """Return the DFT codebook [antenna, beam] in complex64. Entry (n, b) is exp(-j2π·n·b / beams) / √antennas.

    A linear array has antennas·oversampling beams. With several `rows`, the codebook is the Kronecker product of those
    of the array's two sides. With `phase_bits`, each phase is rounded to one of 2^phase_bits levels.

    >>> dft_beams(8, oversampling=2).shape
    torch.Size([8, 16])
    """

    def side(length: int) -> Tensor:
        beams = length * oversampling if length > 1 else 1
        index = torch.arange(beams, dtype=torch.float64, device=device)
        return phasor(torch.outer(index[:length], index) * (-2 * math.pi / beams))

    beams: Tensor = torch.kron(side(rows), side(antennas // rows)) * antennas**-0.5
    return beambench.quantize(beams, phase_bits).to(torch.complex64)


class Codebook(NamedTuple):
    """The DFT beams that an array's phase shifters can set. A choice of them gets the MMSE baseband."""

    beams: Tensor  # [antenna, beam]
    rows: int
    gram: Tensor | None  # [beam, beam], complex128, for quantised beams; None for exact, orthonormal ones

    @classmethod
    def of(cls, setup: beambench.Setup) -> Self:
        beams = dft_beams(setup.antennas, rows=setup.rows, phase_bits=setup.phase_bits, device=setup.device)
        wide = beams.to(torch.complex128)
        return cls(beams, setup.rows, None if setup.phase_bits is None else wide.mH @ wide)

    def beamspace(self, channel: Tensor) -> Tensor:
        """H times each beam: [batch, user, antenna] -> [batch, user, beam], complex128."""
        h = channel.to(torch.complex128)
        if self.gram is not None:
            return h @ self.beams.to(h.dtype)
        spectrum: Tensor = torch.fft.fft2(torch.unflatten(h, -1, (self.rows, -1)), norm="ortho")
        return spectrum.flatten(-2)

    def rates(self, beamspace: Tensor, noise: Tensor, choices: Tensor) -> Tensor:
        """The sum rate that `steer` has with each choice of beams, in nats.

        [batch, user, beam], [batch], [batch or 1, choice, rf_chain] long -> [batch, choice]
        """
        if len(choices) == 1:  # whole rows are copied much faster than single entries
            effective = beamspace.permute(1, 2, 0).contiguous()[:, choices[0].T]
        else:
            episodes = torch.arange(len(choices), device=choices.device)
            effective = beamspace.permute(1, 2, 0)[:, choices.permute(2, 1, 0), episodes].contiguous()
        effective = effective.movedim((0, 1), (-2, -1))
        if self.gram is not None:
            transform = orthonormalizer(self.gram[choices[..., None], choices[..., None, :]])
            effective = matmul(effective, transform.transpose(0, 1))
        return _sum_rate(effective, noise.double()).T

    def steer(self, channel: Tensor, noise: Tensor, choice: Tensor) -> beambench.Hybrid:
        """These beams with the MMSE baseband: [batch, user, antenna], [batch], [batch, rf_chain] long."""
        analog = self.beams.T[choice].mT
        return beambench.Hybrid(analog, mmse_baseband(channel, analog, noise))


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
            f"limit is {MAX_CHOICES:,}. Lower task.antennas or task.rf_chains, or use beam_scorer or dft_strongest."
        )


def pairs_at_once(channel: Tensor, rf_chains: int) -> int:
    """How many pairs of a channel [batch, user, antenna] and a choice fit a CPU's cache, or fill a GPU."""
    users = channel.shape[1]
    return max(1, (2**17 if channel.is_cpu else 2**24) // (users * (users + rf_chains)))


def best_choice(channel: Tensor, noise: Tensor, choices: Tensor, codebook: Codebook | None = None) -> Tensor:
    """The row of `choices` with the highest sum rate: Algorithm 1 of the DL-HBF paper.

    [batch, user, antenna], [batch], [choice, rf_chain] -> [batch], long
    The default codebook is that of a linear array with exact phases.
    """
    codebook = codebook or Codebook(dft_beams(channel.shape[2], device=channel.device), rows=1, gram=None)
    pairs = pairs_at_once(channel, choices.shape[1])
    blocks = torch.split(choices.to(channel.device), pairs)
    size = max(1, pairs // len(choices))
    best = torch.empty(len(channel), dtype=torch.long, device=channel.device)
    for start in progress(range(0, len(channel), size), "Searching the codebook"):
        part = slice(start, start + size)
        beamspace = codebook.beamspace(channel[part])
        best[part] = torch.cat([codebook.rates(beamspace, noise[part], block[None]) for block in blocks], 1).argmax(1)
    return best


def _sum_rate(effective: Tensor, noise: Tensor) -> Tensor:
    """The sum rate of `mmse`, in nats: [choice, batch, user, rf_chain], [batch] -> [choice, batch].

    This is the search's inner loop. It fuses `mmse` and `sinr`, and keeps the batch axes innermost in memory.
    """
    users = effective.shape[-2]
    gram = matmul(effective, effective.mH)
    gram.diagonal(dim1=-2, dim2=-1).add_(users * noise[:, None])
    directions = solve_positive(gram, effective)
    gains = matmul(effective, directions.mH)
    received, powers = (abs2(x.movedim((-2, -1), (0, 1))) for x in (gains, directions))
    received = received / powers.sum(1).clamp_min(1e-300)
    eye = torch.eye(users, dtype=noise.dtype, device=noise.device)[..., None, None]
    sinr = (received * eye).sum(1) / ((received * (1 - eye)).sum(1) + users * noise)
    return sinr.log1p().sum(0)


def strongest_beams(beamspace: Tensor, count: int) -> Tensor:
    """The beams with the most energy over all users: [batch, user, beam] -> [batch, count], long."""
    return abs2(beamspace).sum(-2).topk(count).indices.sort().values


@dataclass
class DFTExhaustive(beambench.Precoder):
    """The choice of DFT beams with the highest sum rate, by exhaustive search."""

    hardware = "fully_connected"

    def prepare(self, setup: beambench.Setup) -> None:
        check_codebook(setup)
        self._codebook = Codebook.of(setup)
        self._choices = beam_choices(setup.antennas, setup.rf_chains).to(setup.device)

    def precode(self, problem: beambench.Problem) -> beambench.Hybrid:
        best = best_choice(problem.channel, problem.noise, self._choices, self._codebook)
        return self._codebook.steer(problem.channel, problem.noise, self._choices[best])


@dataclass
class DFTStrongest(beambench.Precoder):
    """The DFT beams with the most energy."""

    hardware = "fully_connected"

    def prepare(self, setup: beambench.Setup) -> None:
        self._codebook = Codebook.of(setup)

    def precode(self, problem: beambench.Problem) -> beambench.Hybrid:
        choice = strongest_beams(self._codebook.beamspace(problem.channel), problem.rf_chains)
        return self._codebook.steer(problem.channel, problem.noise, choice)
