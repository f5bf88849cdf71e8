"""Hybrid precoders that factor the digital MMSE precoder into an analog and a baseband stage."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

import beambench
from beambench_precoders.codebook import dft_beams
from beambench_precoders.factorization import mo_altmin, omp, pe_altmin, sdr_altmin, sdr_altmin_cvxpy
from beambench_precoders.factorization.common import ITERATIONS, TOLERANCE, scaled_like
from beambench_precoders.linear import mmse, mmse_baseband

_MAX_BEAMS = 4096  # OMP correlates every beam with every user of a batch at once
_MAX_SDP = 64  # baseband entries; the program has their square as unknowns


@dataclass
class Factorization(beambench.Precoder):
    """Factor the MMSE precoder. `baseband="mmse"` keeps the analog stage and redesigns the baseband."""

    hardware: ClassVar[Literal["fully_connected", "partially_connected"]] = "fully_connected"

    baseband: Literal["factored", "mmse"] = "factored"

    @abstractmethod
    def factor(self, target: Tensor, problem: beambench.Problem) -> beambench.Hybrid:
        """The two stages of `target` [batch, antenna, user]."""

    def precode(self, problem: beambench.Problem) -> beambench.Hybrid:
        target = mmse(problem.channel, problem.noise)
        hybrid = self.factor(target, problem)
        if self.baseband == "factored":
            return hybrid
        return scaled_like(target, hybrid.analog, mmse_baseband(problem.channel, hybrid.analog, problem.noise))


@dataclass
class OMP(Factorization):
    """Orthogonal matching pursuit over DFT beams (El Ayach et al. 2014)."""

    oversampling: PositiveInt = 1

    def prepare(self, setup: beambench.Setup) -> None:
        if (beams := setup.antennas * self.oversampling) > _MAX_BEAMS:
            raise beambench.UnsupportedError(
                f"A dictionary of {beams:,} beams is past the limit of {_MAX_BEAMS:,}. "
                "Lower algo.oversampling or task.antennas."
            )

    def factor(self, target: Tensor, problem: beambench.Problem) -> beambench.Hybrid:
        dictionary = dft_beams(problem.antennas, self.oversampling, device=target.device)
        return omp(target, dictionary, problem.rf_chains)


@dataclass
class AltMin(Factorization):
    """Alternate between the two stages from random phases, until an analog step gains at most `tolerance`."""

    tolerance: PositiveFloat = TOLERANCE
    iterations: PositiveInt = ITERATIONS

    @staticmethod
    def start(problem: beambench.Problem) -> Tensor:
        """[batch, antenna, rf_chain], of modulus 1."""
        phase = problem.random.phase(problem.antennas, problem.rf_chains)
        return torch.complex(phase.cos(), phase.sin()).to(problem.channel)


@dataclass
class MOAltMin(AltMin):
    """Alternating minimisation by manifold optimisation (Yu et al. 2016)."""

    inner_steps: PositiveInt | None = None  # of conjugate gradient: see `mo_altmin`

    def factor(self, target: Tensor, problem: beambench.Problem) -> beambench.Hybrid:
        return mo_altmin(
            target,
            self.start(problem),
            tolerance=self.tolerance,
            iterations=self.iterations,
            inner_steps=self.inner_steps,
        )


@dataclass
class PEAltMin(AltMin):
    """Alternating minimisation by phase extraction (Yu et al. 2016)."""

    def factor(self, target: Tensor, problem: beambench.Problem) -> beambench.Hybrid:
        return pe_altmin(target, self.start(problem), tolerance=self.tolerance, iterations=self.iterations)


@dataclass
class SDRAltMin(AltMin):
    """Alternating minimisation by semidefinite relaxation, partially connected (Yu et al. 2016)."""

    hardware = "partially_connected"

    solver: Literal["closed_form", "cvxpy"] = "closed_form"

    def prepare(self, setup: beambench.Setup) -> None:
        if self.solver == "cvxpy" and setup.rf_chains * setup.users > _MAX_SDP:
            raise beambench.UnsupportedError(
                f"With {setup.rf_chains} RF chains and {setup.users} users the semidefinite program is too "
                f"large (their product may be {_MAX_SDP}). algo.solver=closed_form gives the same precoder."
            )

    def factor(self, target: Tensor, problem: beambench.Problem) -> beambench.Hybrid:
        method = sdr_altmin_cvxpy if self.solver == "cvxpy" else sdr_altmin
        return method(target, self.start(problem), tolerance=self.tolerance, iterations=self.iterations)
