"""OMP and the AltMins against the authors' outputs, outside solvers and closed forms."""

import math
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import beambench
from beambench.channels import Random
from beambench_precoders.codebook import dft_beams
from beambench_precoders.factorization import mo_altmin, omp, pe_altmin, sdr_altmin, sdr_altmin_cvxpy
from beambench_precoders.factorization.polar import nearest_semi_unitary
from beambench_precoders.hybrid import OMP, MOAltMin, PEAltMin, SDRAltMin
from beambench_precoders.linear import mmse
from precoder_cases import numpy_hybrid, setup
from support import gaussian, reference, sum_rate

SIZES = ["8x4", "16x4", "64x8"]
PRECODERS = [OMP, MOAltMin, PEAltMin, SDRAltMin]


def dft_omp(target, start):
    return omp(target, dft_beams(start.shape[1]), start.shape[2])


METHODS = [dft_omp, mo_altmin, pe_altmin, sdr_altmin]


def residual(target, hybrid):
    """‖T - F_RF F_BB‖ with the product scaled to T's norm: [batch]."""
    target, product = target.cdouble(), hybrid.analog.cdouble() @ hybrid.baseband.cdouble()
    size = partial(torch.linalg.matrix_norm, keepdim=True)
    return size(target - product * size(target) / size(product)).flatten()


def posed(batch, antennas, users, rf_chains=None):
    """Three-path channels at 10 dB, their MMSE targets with unit columns, and random starts."""
    random = Random(("factorization",), range(batch))
    steering = torch.exp(1j * math.pi * random.phase(users, 3, 1).sin() * torch.arange(antennas))
    channel = (random.complex_normal(users, 3, 1) * steering).sum(2).cfloat() / 3**0.5
    start = torch.exp(1j * random.phase(antennas, rf_chains or users)).cfloat()
    return channel, mmse(channel, 0.1) * users**0.5, start


def problem(channel, noise, rf_chains, first=0):
    random = Random(("algorithm", 0), range(first, first + len(channel)))
    return beambench.Problem(channel, torch.full((len(channel),), noise), rf_chains, random)


# One channel at a time, as the papers state them: oracles here, and peers in the benchmarks.


def looped(method, target, start):
    each = [method(*pair) for pair in zip(target.cdouble().numpy(), start.cdouble().numpy(), strict=True)]
    return beambench.Hybrid(*(torch.from_numpy(np.stack(part)) for part in zip(*each, strict=True)))


def omp_loop(target, start, dictionary):
    chosen, left = [], target
    for _ in range(start.shape[1]):
        chosen.append((abs(dictionary.conj().T @ left) ** 2).sum(1).argmax())
        analog = dictionary[:, chosen]
        baseband = np.linalg.lstsq(analog, target)[0]
        left = target - analog @ baseband
    return analog, baseband


def pe_loop(target, analog):
    while True:
        u, _, vh = np.linalg.svd(analog.conj().T @ target, full_matrices=False)
        baseband = u @ vh
        pull = target @ baseband.conj().T
        before, analog = analog, pull / abs(pull)
        if 2 * np.vdot(analog - before, pull).real <= 1e-3:
            return analog, baseband


def mo_pymanopt(target, analog):
    import pymanopt

    circles = pymanopt.manifolds.ComplexCircle(analog.size)
    optimizer = pymanopt.optimizers.ConjugateGradient(verbosity=0)

    @pymanopt.function.numpy(circles)
    def cost(x):
        error = x.reshape(analog.shape) @ baseband - target
        return np.vdot(error, error).real

    @pymanopt.function.numpy(circles)
    def gradient(x):
        return (x.reshape(analog.shape) @ gram - pull).ravel()

    task = pymanopt.Problem(circles, cost, euclidean_gradient=gradient)
    while True:
        baseband = np.linalg.lstsq(analog, target)[0]
        gram, pull = 2 * baseband @ baseband.conj().T, 2 * target @ baseband.conj().T
        before, result = cost(analog.ravel()), optimizer.run(task, initial_point=analog.ravel())
        analog = result.point.reshape(analog.shape)
        if before - result.cost <= 1e-3:
            return analog, baseband


def beside_authors(size, name, method):
    """From the saved starts, in single precision: (ours, theirs) for the residuals, then for the rates."""
    saved = reference(f"altmin_{size}")
    target, users = saved["F_opt"], saved["F_opt"].shape[-1]
    phase = saved["init_phase_sub"][..., None].expand_as(target) if name == "sdr" else saved["init_phase"]
    hybrid = method(target / users**0.5, torch.exp(1j * phase))
    rates = sum_rate(saved["H"], hybrid, 0.1), saved[f"{name}_rate"]
    return (residual(target, hybrid), saved[f"{name}_residual"]), rates


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(("name", "method"), [("omp", dft_omp), ("pe", pe_altmin), ("sdr", sdr_altmin)])
def test_every_channel_matches_the_authors(size, name, method):
    residuals, rates = beside_authors(size, name, method)
    torch.testing.assert_close(*residuals, rtol=0, atol=1e-5)
    torch.testing.assert_close(*rates, rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    ("size", "shares"), [("8x4", (0.03, 0.008)), ("16x4", (0.018, 0.012)), ("64x8", (0.043, 0.06))]
)
def test_mo_matches_the_authors_in_the_mean(size, shares):
    """Channels may end at other local minima, so the means agree only within their sampling error.

    The shares, for the residual and the rate, are three bootstrap standard errors at these numbers of channels.
    """
    for (ours, theirs), share in zip(beside_authors(size, "mo", mo_altmin), shares, strict=True):
        assert abs(ours.mean() / theirs.mean() - 1) < share


@pytest.mark.parametrize(("size", "median", "share"), [("8x4", 1e-5, 0.01), ("16x4", 1e-5, 0.01), ("64x8", 1e-2, 0.02)])
def test_mo_with_long_inner_solves_matches_the_authors_on_most_channels(size, median, share):
    (ours, theirs), (rate, their_rate) = beside_authors(size, "mo", partial(mo_altmin, inner_steps=30))
    assert (ours - theirs).abs().median() < median
    assert abs(rate.mean() / their_rate.mean() - 1) < share


def test_mo_matches_pymanopt():
    _, target, start = posed(15, 8, 4)
    theirs = residual(target, looped(mo_pymanopt, target, start))
    assert (residual(target, mo_altmin(target, start)) - theirs).abs().median() < 1e-3
    assert (residual(target, mo_altmin(target, start, inner_steps=30)) - theirs).abs().median() < 1e-5


@pytest.mark.parametrize("rf_chains", [3, 5])
def test_pe_and_omp_match_their_loops(rf_chains):
    _, target, start = posed(20, 12, 3, rf_chains)
    dictionary = dft_beams(12, 4)
    pursuit = partial(omp_loop, dictionary=dictionary.cdouble().numpy())
    for ours, loop in [(pe_altmin(target, start), pe_loop), (omp(target, dictionary, rf_chains), pursuit)]:
        theirs = looped(loop, target, start)
        torch.testing.assert_close(residual(target, ours), residual(target, theirs), rtol=0, atol=1e-5)


def test_omp_matches_its_loop_on_more_columns_than_antennas():
    target, start, dictionary = gaussian(20, 6, 30), torch.ones(20, 6, 3), dft_beams(6, 4)
    theirs = looped(partial(omp_loop, dictionary=dictionary.cdouble().numpy()), target, start)
    torch.testing.assert_close(omp(target, dictionary, 3).analog.cdouble(), theirs.analog)


def test_pe_gives_each_subcarrier_the_semi_unitary_baseband_of_the_paper():
    targets, start = torch.linalg.qr(gaussian(5, 12, 2)).Q.cdouble(), posed(1, 12, 3)[2].cdouble()
    analog = start[0].numpy()
    for _ in range(4):
        u, _, vh = np.linalg.svd(analog.conj().T @ targets.numpy(), full_matrices=False)
        analog = np.exp(1j * np.angle((targets.numpy() @ (u @ vh).conj().mT).sum(0)))
    ours = pe_altmin(torch.cat([*targets], 1)[None], start, streams=2, tolerance=-math.inf, iterations=4)
    np.testing.assert_allclose(ours.analog[0] * 12**0.5, analog, atol=1e-10)


@given(
    rows=st.integers(1, 9),
    columns=st.integers(1, 9),
    decades=st.sampled_from([0, 1, 3, 30]),
    dtype=st.sampled_from([torch.complex64, torch.complex128]),
)
def test_the_polar_factor_is_semi_unitary_and_nearest_at_any_rank(rows, columns, decades, dtype):
    matrix = gaussian(50, 2, rows, columns, dtype=dtype) * torch.logspace(0, -decades, columns)
    matrix[0] = 0
    nearest, tolerance = nearest_semi_unitary(matrix), 100 * torch.finfo(dtype).eps
    np.testing.assert_allclose(np.linalg.svdvals(nearest), 1, rtol=tolerance)
    nuclear_norm = np.linalg.svdvals(matrix).sum(-1)  # the greatest inner product that such a matrix can have
    np.testing.assert_allclose((nearest.conj() * matrix).sum((-2, -1)), nuclear_norm, rtol=tolerance)


def test_sdr_closed_form_is_the_solution_of_the_semidefinite_program():
    closed = SDRAltMin().precode(problem(gaussian(2, 2, 6), 0.1, 3))
    literal = SDRAltMin(solver="cvxpy").precode(problem(gaussian(2, 2, 6), 0.1, 3))
    torch.testing.assert_close(closed, literal, rtol=0, atol=1e-5)


def test_omp_recovers_a_sparse_target():
    dictionary = dft_beams(16, 2)
    target = dictionary[:, [3, 12, 25]] @ gaussian(10, 3, 4)
    analog, baseband = omp(target, dictionary, 3)
    torch.testing.assert_close(analog @ baseband, target)


def test_omp_takes_no_beam_twice():
    dictionary = dft_beams(8)
    analog, _ = omp(dictionary[None, :, :1], dictionary, 8)
    torch.testing.assert_close(analog[0].mH @ analog[0], torch.eye(8, dtype=analog.dtype))


@pytest.mark.parametrize("method", [mo_altmin, pe_altmin, sdr_altmin])
def test_one_stream_on_one_chain_is_equal_gain_transmission(method):
    _, target, start = posed(10, 8, 1)
    analog, baseband = method(target, start)
    torch.testing.assert_close(analog @ baseband, target.sgn() / 8**0.5, rtol=0, atol=5e-3)


@pytest.mark.parametrize("method", [dft_omp, mo_altmin, sdr_altmin])
def test_a_chain_for_each_antenna_is_digital(method):
    _, target, start = posed(10, 8, 3, rf_chains=8)
    assert residual(target, method(target, start)).max() < 5e-3


@pytest.mark.parametrize("method", METHODS)
def test_the_scale_of_the_target_only_scales_the_baseband(method):
    _, target, start = posed(10, 8, 4)
    analog, baseband = method(target, start)
    torch.testing.assert_close(method(target / 1024, start), (analog, baseband / 1024))


@pytest.mark.parametrize("method", [dft_omp, mo_altmin, partial(pe_altmin, streams=2), sdr_altmin])
def test_equal_subcarriers_side_by_side_give_the_narrowband_answer(method):
    _, target, start = posed(10, 8, 2)
    once = method if method is dft_omp else partial(method, tolerance=-math.inf, iterations=3)
    analog, baseband = once(target.cdouble(), start)
    torch.testing.assert_close(once(target.cdouble().tile(3), start), (analog, baseband.tile(3)))


@pytest.mark.parametrize("cls", PRECODERS)
def test_a_result_does_not_depend_on_its_batch(cls):
    channel, _, _ = posed(12, 8, 4)
    together = cls().precode(problem(channel, 0.1, 4))
    apart = [cls().precode(problem(channel[a:b], 0.1, 4, a)) for a, b in [(0, 1), (1, 5), (5, 12)]]
    products = torch.cat([analog @ baseband for analog, baseband in apart])
    torch.testing.assert_close(products, together.analog @ together.baseband, rtol=0, atol=1e-4)


def test_mo_gives_the_same_result_when_it_works_in_pieces():
    _, target, start = posed(300, 64, 8)
    whole, last = mo_altmin(target, start, iterations=2), mo_altmin(target[-9:], start[-9:], iterations=2)
    torch.testing.assert_close(whole.analog[-9:], last.analog, rtol=0, atol=1e-4)


@pytest.mark.parametrize("cls", [MOAltMin, PEAltMin, SDRAltMin])
def test_tolerance_and_iterations_cut_the_work_short(cls):
    channel, target, _ = posed(30, 8, 4)
    full, loose, single = (
        residual(target, cls(**settings).precode(problem(channel, 0.1, 4)))
        for settings in [{}, {"tolerance": 1e9}, {"iterations": 1}]
    )
    assert torch.equal(loose, single)
    assert full.mean() < 0.95 * single.mean()


@pytest.mark.parametrize("cls", PRECODERS)
def test_the_mmse_baseband_keeps_the_analog_stage_and_nulls_interference(cls):
    channel = gaussian(10, 4, 16)
    factored = cls().precode(problem(channel, 1e-8, 4))
    redesigned = cls(baseband="mmse").precode(problem(channel, 1e-8, 4))
    assert torch.equal(factored.analog, redesigned.analog)
    gains = channel @ redesigned.analog @ redesigned.baseband
    assert beambench.sinr(gains, 0.0).min() > 1e6


@pytest.mark.parametrize("cls", PRECODERS)
def test_the_mmse_baseband_is_its_formula(cls):
    channel = gaussian(3, 3, 16)
    analog, baseband = cls(baseband="mmse").precode(problem(channel, 0.5, 4))
    expected = [numpy_hybrid(h, beams, 0.5) for h, beams in zip(channel.numpy(), analog.numpy(), strict=True)]
    np.testing.assert_allclose(analog @ baseband, expected, atol=1e-5)


def assert_valid(algorithm, posing):
    analog, baseband = algorithm.precode(posing)
    assert analog.dtype == baseband.dtype == torch.complex64
    assert baseband.shape == (len(posing.channel), posing.rf_chains, posing.users)
    wired = torch.ones(posing.antennas, posing.rf_chains)
    if algorithm.hardware == "partially_connected":
        wired = torch.eye(posing.rf_chains).repeat_interleave(posing.antennas // posing.rf_chains, 0)
    modulus = analog.abs() * posing.antennas**0.5
    torch.testing.assert_close(modulus, wired.expand_as(modulus), rtol=1e-5, atol=0)
    power = torch.linalg.matrix_norm(analog.cdouble() @ baseband.cdouble()).square()
    assert power.min() > 0.99
    assert power.max() < 1 + 1e-5


@pytest.mark.parametrize("cls", PRECODERS)
@given(
    users=st.integers(1, 4),
    spare_chains=st.integers(0, 3),
    subarray=st.integers(1, 4),
    spread=st.sampled_from([0, 1e-6, 1e-3, 0.1, 10]),
    noise=st.sampled_from([1e-10, 0.1, 1e14]),
    broadside=st.booleans(),
    baseband=st.sampled_from(["factored", "mmse"]),
)
def test_output_is_valid_for_any_size_and_correlation(
    cls, users, spare_chains, subarray, spread, noise, broadside, baseband
):
    rf_chains = users + spare_chains
    common = 1 if broadside else gaussian(4, 1, rf_chains * subarray, seed=1)
    channel = common + spread * gaussian(4, users, rf_chains * subarray)
    assert_valid(cls(baseband=baseband), problem(channel, noise, rf_chains))


@pytest.mark.parametrize("algorithm", [OMP(oversampling=16), MOAltMin(), PEAltMin(), SDRAltMin()], ids=repr)
def test_output_is_valid_for_a_large_array_with_duplicate_users(algorithm):
    assert_valid(algorithm, problem(gaussian(2, 4, 256).repeat(1, 2, 1), 1e-10, 16))


def test_the_power_budget_holds_where_nearly_equal_beams_cancel():
    angle = gaussian(200, 1, 1).real + 0.01 * gaussian(200, 2, 1, seed=1).real
    assert_valid(PEAltMin(baseband="mmse"), problem(torch.exp(1j * angle * torch.arange(8)), 1e-10, 4))


@pytest.mark.parametrize("method", METHODS)
def test_a_zero_target_gives_a_zero_baseband(method):
    _, target, start = posed(2, 8, 4)
    analog, baseband = method(0 * target, start)
    assert analog.isfinite().all()
    assert not baseband.any()


@pytest.mark.parametrize(
    ("algorithm", "advice"),
    [(OMP(oversampling=65), "algo.oversampling"), (SDRAltMin(solver="cvxpy"), "closed")],
)
def test_oversized_settings_are_refused_with_advice(algorithm, advice):
    algorithm.prepare(setup(8, 4, 4))
    with pytest.raises(beambench.UnsupportedError, match=advice):
        algorithm.prepare(setup(64, 16, 16))


def test_sdr_refuses_unequal_subarrays():
    with pytest.raises(ValueError, match="equal subarrays"):
        sdr_altmin_cvxpy(*posed(1, 8, 3)[1:])
