"""task.phase_bits: the harness checks the phases, and the factorisations keep to them."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import beambench
from beambench_precoders.codebook import dft_beams
from beambench_precoders.hybrid import OMP, MOAltMin, PEAltMin, SDRAltMin
from beambench_precoders.linear import mmse
from link_cases import HYBRIDS, SMALL, designer, efficiency, rates
from precoder_cases import awkward, pose, power
from support import gaussian

TASKS = [{"name": "precoding", "episodes": 12, "snr_db": [10]}, SMALL]


@given(bits=st.integers(1, 12), seed=st.integers(0, 999))
def test_quantize_takes_the_nearest_phase_and_keeps_the_modulus(bits, seed):
    analog = gaussian(50, seed=seed) * torch.arange(50)
    quantized, grid = beambench.quantize(analog, bits), np.exp(2j * np.pi * np.arange(2**bits) / 2**bits)
    choices = analog.abs().numpy()[:, None] * grid
    assert abs(choices - quantized.numpy()[:, None]).min(1).max() < 1e-4
    assert (quantized[1:] / analog[1:]).angle().abs().max() < 1.003 * math.pi / 2**bits


@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128])
def test_phases_midway_all_go_the_same_way(dtype):
    beams = dft_beams(8).to(dtype) * torch.exp(1e-6j * gaussian(8, 8).real)
    assert (beambench.quantize(beams, 2) / beams).angle().min() > -1e-5


@pytest.mark.parametrize("bits", [1, 12])
def test_a_precoder_off_the_grid_fails_the_run(bits):
    @dataclass
    class Deaf(PEAltMin):
        def precode(self, problem):
            return super().precode(replace(problem, phase_bits=bits + 1))

    with pytest.raises(beambench.BeambenchError, match=f"analog precoder has phases that {bits}-bit shifters cannot"):
        rates(Deaf(), **TASKS[0], phase_bits=bits)


@pytest.mark.parametrize("end", ["precoder", "combiner"])
def test_either_end_of_a_link_off_the_grid_fails_the_run(end):
    def design(problem):
        ends = PEAltMin().design(problem)
        analog, baseband = getattr(ends, end)
        return ends._replace(**{end: beambench.Hybrid(analog * np.exp(0.01j), baseband)})

    with pytest.raises(beambench.BeambenchError, match=f"analog {end} has phases that 3-bit"):
        efficiency(designer(design, "fully_connected"), phase_bits=3)


@pytest.mark.parametrize("task", TASKS, ids=["precoding", "link"])
@pytest.mark.parametrize("baseband", ["factored", "mmse"])
@pytest.mark.parametrize("name", HYBRIDS)
def test_one_bit_costs_rate_and_twelve_bits_next_to_none(name, baseband, task):
    algo = {"name": name, "baseband": baseband} | ({"inner_steps": 2} if name == "mo_altmin" else {})
    coarse, fine, free = (rates(algo, **task, phase_bits=bits).mean() for bits in (1, 12, None))
    assert coarse < 0.97 * free
    assert fine == pytest.approx(free, rel=0.005)


@pytest.mark.parametrize(("algo", "task"), [("mmse", TASKS[0]), ("svd", SMALL)])
def test_digital_algorithms_ignore_it(algo, task):
    np.testing.assert_array_equal(rates(algo, **task, phase_bits=1), rates(algo, **task))


@pytest.mark.parametrize("bits", [1, 2, 3])
def test_a_large_array_keeps_sinc_squared_of_its_gain(bits):
    task = {"antennas": 1024, "users": 1, "episodes": 20, "snr_db": [0]}
    coarse, free = (2 ** rates("pe_altmin", **task, phase_bits=b) - 1 for b in (bits, None))
    assert coarse.mean() / free.mean() == pytest.approx(np.sinc(2.0**-bits) ** 2, rel=0.03)


@pytest.mark.parametrize("cls", [OMP, MOAltMin, PEAltMin, SDRAltMin])
def test_the_baseband_is_refitted_to_the_quantised_phases(cls):
    channel, noise = gaussian(6, 3, 16), torch.full((6,), 0.1)
    analog, baseband = cls().precode(replace(pose(channel, noise), phase_bits=2))
    assert torch.equal(analog, beambench.quantize(cls().precode(pose(channel, noise)).analog, 2))
    target, beams = mmse(channel, noise).cdouble().numpy(), analog.cdouble().numpy()
    left, _, right = np.linalg.svd(beams.conj().mT @ target, full_matrices=False)
    best = beams @ (left @ right if cls is PEAltMin else np.linalg.pinv(beams) @ target)
    np.testing.assert_allclose(analog @ baseband, best / np.linalg.norm(best, axis=(1, 2), keepdims=True), atol=1e-5)


@pytest.mark.parametrize("cls", [OMP, MOAltMin, PEAltMin])
@given(case=awkward(antennas=(2, 8), hybrid=True), bits=st.integers(1, 3), redesign=st.booleans())
def test_beams_that_quantise_alike_gain_nothing_from_their_rounding_errors(cls, case, bits, redesign):
    channel, noise = case[0][:10], case[1][:10]
    algorithm = cls(baseband="mmse" if redesign else "factored", **({} if cls is OMP else {"iterations": 3}))
    hybrid = algorithm.precode(replace(pose(channel, noise, rf_chains=channel.shape[1]), phase_bits=bits))
    exact = beambench.quantize(hybrid.analog.cdouble().sgn(), bits) / channel.shape[2] ** 0.5
    assert 0.99 < power(hybrid).min() <= power(hybrid).max() < 1 + 1e-5
    assert power((exact - hybrid.analog) @ hybrid.baseband.cdouble()).max() < 1e-6
