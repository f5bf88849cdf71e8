"""Hybrid beamformers that factor a digital one into an analog and a baseband stage."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

import beambench
from beambench.channels import Random
from beambench.linalg import mmse, phasor
from beambench_precoders.baseband import mmse_baseband, whitening
from beambench_precoders.codebook import dft_beams
from beambench_precoders.eigen import eigen_beamforming
from beambench_precoders.factorization import mo_altmin, omp, pe_altmin, sdr_altmin, sdr_altmin_cvxpy
from beambench_precoders.factorization.common import ITERATIONS, TOLERANCE, product, scaled_like
from beambench_precoders.factorization.phase_extraction import semi_unitary_baseband

_MAX_BEAMS = 4096
_CORRELATIONS = 2**23  # of a beam with a column of the target, that OMP holds at once
_MAX_SDP = 64  # baseband entries; the program has their square as unknowns


class Radio(NamedTuple):
    """One end of a link, or the base station of the downlink."""

    antennas: int
    rows: int
    rf_chains: int
    streams: int
    subcarriers: int = 1


def radios(setup: beambench.Setup | beambench.LinkSetup) -> list[Radio]:
    """The base station's, and in a link the user's."""
    if isinstance(setup, beambench.Setup):
        return [Radio(setup.antennas, setup.rows, setup.rf_chains, setup.users)]
    return [
        Radio(setup.antennas, setup.rows, setup.rf_chains, setup.streams, setup.subcarriers),
        Radio(setup.user_antennas, setup.user_rows, setup.user_rf_chains, setup.streams, setup.subcarriers),
    ]


def least_squares(target: Tensor, analog: Tensor) -> Tensor:
    """A B that minimises ‖T - A B‖: [batch, rf_chain, column], complex128."""
    whitener = whitening(analog)
    return whitener @ ((analog.to(whitener.dtype) @ whitener).mH @ target.to(whitener.dtype))


def eigen_basebands(channel: Tensor, precoder: Tensor, combiner: Tensor, streams: int) -> tuple[Tensor, Tensor]:
    """Eigen-beamforming between two analog stages, with equal power. Up to scale, its combiner is the MMSE one.

    [batch, subcarrier, user_antenna, antenna], both ends' [batch, antenna, rf_chain]
    -> both ends' [batch, subcarrier, rf_chain, stream], complex128
    """
    ends = [analog.to(torch.complex128)[:, None] for analog in (precoder, combiner)]
    transmit, receive = map(whitening, ends)
    effective = product((ends[1] @ receive).mH, product(channel.to(transmit.dtype), ends[0] @ transmit))
    inner_precoder, inner_combiner = eigen_beamforming(effective, streams)
    return product(transmit, inner_precoder), product(receive, inner_combiner)


@dataclass
class Factorization(beambench.Precoder, beambench.LinkBeamformer):
    """Factor the MMSE precoder, or both ends of eigen-beamforming.

    `baseband="mmse"` keeps the analog stages and redesigns the baseband for the channel through them.
    """

    tasks = ("precoding", "link")
    hardware: ClassVar[Literal["fully_connected", "partially_connected"]] = "fully_connected"

    baseband: Literal["factored", "mmse"] = "factored"

    @abstractmethod
    def factor(self, target: Tensor, radio: Radio, random: Random) -> beambench.Hybrid:
        """The two stages of `target` [batch, antenna, subcarrier·stream]."""

    def refit(self, target: Tensor, analog: Tensor, radio: Radio) -> Tensor:
        """The method's own baseband step, for an analog stage that has been quantised."""
        return least_squares(target, analog)

    @property
    def uses_noise(self) -> bool:
        return False

    def precode(self, problem: beambench.Problem) -> beambench.Hybrid:
        target = mmse(problem.channel, problem.noise)
        radio = Radio(problem.antennas, problem.rows, problem.rf_chains, problem.users)
        hybrid = self._stages(target, radio, problem.phase_bits, problem.random)
        if self.baseband == "factored":
            return hybrid
        return hybrid._replace(baseband=mmse_baseband(problem.channel, hybrid.analog, problem.noise))

    def design(self, problem: beambench.LinkProblem) -> beambench.Transceiver:
        setup = problem.setup
        targets = eigen_beamforming(problem.channel, setup.streams)
        precoder, combiner = (
            self._stages(target.transpose(1, 2).flatten(2), radio, setup.phase_bits, problem.random)
            for target, radio in zip(targets, radios(setup), strict=True)
        )
        if self.baseband == "factored":
            transmit, receive = (
                torch.unflatten(end.baseband, 2, (-1, setup.streams)).transpose(1, 2) for end in (precoder, combiner)
            )
        else:
            transmit, receive = eigen_basebands(problem.channel, precoder.analog, combiner.analog, setup.streams)
        # Each subcarrier has its own power budget.
        transmit = scaled_like(targets[0], precoder.analog[:, None], transmit).baseband
        return beambench.Transceiver(precoder._replace(baseband=transmit), combiner._replace(baseband=receive))

    def _stages(self, target: Tensor, radio: Radio, bits: int | None, random: Random) -> beambench.Hybrid:
        hybrid = self.factor(target, radio, random)
        if bits is None:
            return hybrid
        analog = beambench.quantize(hybrid.analog, bits)
        return scaled_like(target, analog, self.refit(target, analog, radio))


@dataclass
class OMP(Factorization):
    """Orthogonal matching pursuit over DFT beams (El Ayach et al. 2014)."""

    oversampling: PositiveInt = 1  # along each side of the array

    def prepare(self, setup: beambench.Setup | beambench.LinkSetup) -> None:
        for antennas, rows, *_ in radios(setup):
            beams = math.prod(side * self.oversampling for side in (rows, antennas // rows) if side > 1)
            if beams > _MAX_BEAMS:
                raise beambench.UnsupportedError(
                    f"A dictionary of {beams:,} beams for {antennas} antennas is past the limit of {_MAX_BEAMS:,}. "
                    "Lower algo.oversampling."
                )

    def factor(self, target: Tensor, radio: Radio, random: Random) -> beambench.Hybrid:
        dictionary = dft_beams(radio.antennas, self.oversampling, rows=radio.rows, device=target.device)
        size = max(1, _CORRELATIONS // (dictionary.shape[1] * min(target.shape[1:])))
        parts = [omp(part, dictionary, radio.rf_chains) for part in target.split(size)]
        return beambench.Hybrid(*map(torch.cat, zip(*parts, strict=True)))


@dataclass
class AltMin(Factorization):
    """Alternate between the two stages from random phases, until an analog step gains at most `tolerance`."""

    tolerance: PositiveFloat = TOLERANCE  # for each subcarrier
    iterations: PositiveInt = ITERATIONS

    @abstractmethod
    def alternate(self, target: Tensor, start: Tensor, radio: Radio, tolerance: float) -> beambench.Hybrid:
        """`factor`, from `start` [batch, antenna, rf_chain] of modulus 1."""

    def factor(self, target: Tensor, radio: Radio, random: Random) -> beambench.Hybrid:
        start = phasor(random.phase(radio.antennas, radio.rf_chains)).to(target)
        return self.alternate(target, start, radio, self.tolerance * radio.subcarriers)


@dataclass
class MOAltMin(AltMin):
    """Alternating minimisation by manifold optimisation (Yu et al. 2016)."""

    inner_steps: PositiveInt | None = None  # of conjugate gradient: see `mo_altmin`

    def alternate(self, target: Tensor, start: Tensor, radio: Radio, tolerance: float) -> beambench.Hybrid:
        return mo_altmin(target, start, tolerance=tolerance, iterations=self.iterations, inner_steps=self.inner_steps)


@dataclass
class PEAltMin(AltMin):
    """Alternating minimisation by phase extraction (Yu et al. 2016)."""

    def alternate(self, target: Tensor, start: Tensor, radio: Radio, tolerance: float) -> beambench.Hybrid:
        return pe_altmin(target, start, streams=radio.streams, tolerance=tolerance, iterations=self.iterations)

    def refit(self, target: Tensor, analog: Tensor, radio: Radio) -> Tensor:
        return semi_unitary_baseband(target, analog, radio.streams)


@dataclass
class SDRAltMin(AltMin):
    """Alternating minimisation by semidefinite relaxation, partially connected (Yu et al. 2016)."""

    hardware = "partially_connected"

    solver: Literal["closed_form", "cvxpy"] = "closed_form"

    def prepare(self, setup: beambench.Setup | beambench.LinkSetup) -> None:
        station = radios(setup)[0]
        size = station.rf_chains * station.streams * station.subcarriers
        if self.solver == "cvxpy" and size > _MAX_SDP:
            raise beambench.UnsupportedError(
                f"A semidefinite program for {size:,} baseband entries is past the limit of {_MAX_SDP}. "
                "algo.solver=closed_form gives the same result."
            )

    def alternate(self, target: Tensor, start: Tensor, radio: Radio, tolerance: float) -> beambench.Hybrid:
        method = sdr_altmin_cvxpy if self.solver == "cvxpy" else sdr_altmin
        return method(target, start, tolerance=tolerance, iterations=self.iterations)
