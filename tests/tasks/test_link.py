"""The link task and its algorithms against the authors' outputs, closed forms and NumPy."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import erfc

import beambench
from beambench_precoders.eigen import SVD, eigenmodes, water_filling
from beambench_precoders.hybrid import OMP, MOAltMin, PEAltMin, SDRAltMin
from link_cases import HYBRIDS, SMALL, designer, efficiency, link, on
from support import gaussian, reference

WATER = {"name": "svd", "water_filling": True}
ALGORITHMS = ["svd", WATER, *HYBRIDS, *({"name": name, "baseband": "mmse"} for name in HYBRIDS)]
NOISE = np.array([1, 0.1])[:, None, None, None]  # of the small task: [condition, episode, subcarrier, stream]
YU = {"antennas": 144, "user_antennas": 36, "streams": 3, "snr_db": [-20, -10, 0]}
PLANAR = {"name": "clustered", "array": "planar", "user_array": "planar"}


def singular_values(channel):
    return np.linalg.svd(channel.cdouble().numpy(), compute_uv=False)


def answers(algorithm, channel, **task):
    """What the algorithm returns for these channels."""
    seen = []
    spy = designer(lambda problem: seen.append(algorithm.design(problem)) or seen[-1], algorithm.hardware)
    on(channel, spy, **task)
    return seen[0]


def test_the_scores_are_their_definitions_for_any_precoder_and_combiner():
    channel, precoder, combiner = gaussian(5, 3, 4, 8), gaussian(5, 3, 8, 2, seed=1) / 8, gaussian(5, 3, 4, 2, seed=2)
    values = on(channel, designer(lambda _: beambench.Transceiver(precoder, combiner)), ["sinr", "power"])
    h, f, w = (part.cdouble().numpy() for part in (channel, precoder, combiner))
    rates = np.log2(np.linalg.det(np.eye(2) + np.linalg.pinv(w) @ h @ f @ (h @ f).conj().mT @ w / NOISE[..., None]))
    np.testing.assert_allclose(values["spectral_efficiency"], rates.real.mean(-1), rtol=1e-6)
    heard = abs(w.conj().mT @ h @ f) ** 2
    wanted = heard.diagonal(axis1=-2, axis2=-1)
    sinr = wanted / (heard.sum(-1) - wanted + NOISE * (abs(w) ** 2).sum(-2))
    np.testing.assert_allclose(values["sinr"], 10 * np.log10(sinr.mean(-1)).mean(-1), atol=1e-5)
    np.testing.assert_allclose(values["power"][0], (abs(f) ** 2).sum((2, 3)).mean(-1), rtol=1e-6)


@pytest.mark.parametrize("scale", [0, 1, 0.3 + 0.7j])
def test_a_combiner_of_rank_one_carries_one_stream_at_any_snr(scale):
    channel, precoder, beam = gaussian(5, 1, 4, 8), gaussian(5, 1, 8, 2, seed=1) / 8, gaussian(5, 1, 4, 1, seed=2)
    mine = designer(lambda _: beambench.Transceiver(precoder, torch.cat([beam, scale * beam], -1)))
    heard = (beam.mH @ channel @ precoder).norm(dim=(-2, -1)) / beam.norm(dim=(-2, -1))
    expected = torch.log2(1 + 1e10 * heard.square()).T
    np.testing.assert_allclose(on(channel, mine, snr_db=[100])["spectral_efficiency"], expected, rtol=1e-5)


@pytest.mark.parametrize("shape", [(4, 8), (8, 4)])
def test_svd_has_the_rate_sinr_and_ber_of_parallel_channels(shape):
    channel = gaussian(6, 3, *shape) / 3
    snr = singular_values(channel)[..., :2] ** 2 / 2 / NOISE
    values = on(channel, "svd", ["sinr", "ber_qpsk", "power"])
    np.testing.assert_allclose(values["spectral_efficiency"], np.log2(1 + snr).sum(-1).mean(-1), rtol=1e-5)
    np.testing.assert_allclose(values["sinr"], 10 * np.log10(snr.mean(-1)).mean(-1), atol=1e-4)
    np.testing.assert_allclose(values["ber_qpsk"], erfc(np.sqrt(snr / 2)).mean((-2, -1)) / 2, rtol=1e-3)
    np.testing.assert_allclose(values["power"], 1, rtol=1e-5)


def test_water_filling_reaches_the_capacity():
    import cvxpy as cp

    channel = gaussian(2, 1, 4, 4) / 2
    values = on(channel, WATER, streams=4)["spectral_efficiency"]
    gains, power = singular_values(channel) ** 2 / NOISE, cp.Variable(4, nonneg=True)
    for ours, gain in zip(values.flat, gains.reshape(-1, 4), strict=True):
        best = cp.Problem(cp.Maximize(cp.sum(cp.log1p(cp.multiply(gain, power)))), [cp.sum(power) <= 1]).solve()
        assert ours == pytest.approx(best / np.log(2), rel=1e-5)


def test_a_stream_that_water_filling_switches_off_has_a_ber_of_one_half():
    values = on(gaussian(3, 1, 4, 1) * gaussian(3, 1, 1, 8, seed=1), WATER, ["ber_qpsk", "ber_64qam"], snr_db=[60])
    np.testing.assert_allclose([values["ber_qpsk"], values["ber_64qam"]], 0.25, atol=0.01)


@given(st.lists(st.sampled_from([0, 1e-25, 1e-9, 0.3, 1, 2, 1e9, 1e25]), min_size=1, max_size=6))
def test_water_filling_spends_the_budget_where_the_slope_is_steepest(gains):
    gain = torch.tensor(sorted(gains, reverse=True), dtype=torch.float64)
    power = water_filling(gain)
    slope = gain / (1 + gain * power)
    assert power.min() >= 0
    assert power.sum() == pytest.approx(1)
    assert (slope[power > 0] >= slope.max() * (1 - 1e-9)).all()


@given(rows=st.integers(1, 6), columns=st.integers(1, 6), decades=st.sampled_from([0, 3, 5, 30]), blank=st.booleans())
def test_eigenmodes_are_orthonormal_and_strongest_whatever_the_rank(rows, columns, decades, blank):
    rank = min(rows, columns)
    channel = gaussian(3, rows, rank) * torch.logspace(0, -decades, rank) @ gaussian(3, rank, columns, seed=1)
    channel = channel * (not blank)
    transmit, receive, power = eigenmodes(channel, rank)
    for vectors in (transmit, receive):
        np.testing.assert_allclose(vectors.mH @ vectors, np.tile(np.eye(rank), (3, 1, 1)), atol=1e-6)
    np.testing.assert_allclose(power.sqrt(), singular_values(channel), atol=1e-6)
    np.testing.assert_allclose((receive.mH @ channel @ transmit).abs(), power.sqrt().diag_embed(), atol=3e-6)


@pytest.mark.parametrize(("algo", "name"), [("svd", "svd"), ("mo_altmin", "mo"), ("pe_altmin", "pe")])
def test_rates_match_the_authors(algo, name):
    saved = reference("link")
    ours = on(saved["H"][:, None], algo, **YU)["spectral_efficiency"]
    tolerance = 1e-6 if algo == "svd" else 0.01  # the AltMins start from other random phases than the authors'
    np.testing.assert_allclose(ours, saved[f"{name}_rate"].T, rtol=tolerance)


def test_clustered_channels_give_the_rate_of_the_authors_model():
    ours = efficiency("svd", PLANAR, **YU, subcarriers=1, episodes=200)
    np.testing.assert_allclose(ours.mean(1), [6.70, 15.69, 25.54], atol=0.25)


@pytest.mark.parametrize("dataset", ["rayleigh", "o1_60_replica"])
@pytest.mark.parametrize("algo", ALGORITHMS, ids=str)
def test_one_subcarrier_and_one_receive_antenna_is_precoding_for_one_user(algo, dataset):
    common = {"antennas": 8, "rf_chains": 1, "episodes": 12, "snr_db": [0, 10], "csi_nmse": 0.05}
    metrics = ["sinr", "ber_16qam", "robustness"]
    ours = link(algo, dataset, metrics, **common, user_antennas=1, subcarriers=1)
    alike = "mrt" if algo in ("svd", WATER) else algo
    theirs = beambench.run(alike, dataset, task=common | {"users": 1}, metrics=metrics).values
    for mine, other in zip(ours.values(), theirs.values(), strict=True):
        np.testing.assert_allclose(mine, other, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("algo", HYBRIDS)
def test_a_flat_channel_gives_the_narrowband_rate(algo):
    channel = gaussian(6, 1, 4, 8)
    turned = channel * torch.exp(1j * torch.arange(16))[:, None, None]
    np.testing.assert_allclose(*(on(h, algo)["spectral_efficiency"] for h in (turned, channel)), rtol=1e-4)


@pytest.mark.parametrize("algo", HYBRIDS)
def test_each_subcarrier_uses_its_whole_budget_and_no_hybrid_beats_digital(algo):
    factored, redesigned = (link({"name": algo, "baseband": b}, metrics=["power"]) for b in ("factored", "mmse"))
    np.testing.assert_allclose([factored["power"], redesigned["power"]], 1, rtol=1e-5)
    assert (factored["spectral_efficiency"] < efficiency(WATER)).all()
    assert (redesigned["spectral_efficiency"] < efficiency("svd")).all()


@pytest.mark.parametrize("cls", [OMP, MOAltMin, PEAltMin, SDRAltMin])
def test_the_mmse_baseband_is_eigen_beamforming_between_the_same_analog_stages(cls):
    channel = gaussian(5, 3, 8, 16)
    transmit, receive = (torch.linalg.qr(end.analog).Q[:, None] for end in answers(cls(), channel, rf_chains=4))
    snr = singular_values(receive.mH @ channel @ transmit)[..., :2] ** 2 / 2 / NOISE
    values = on(channel, cls(baseband="mmse"), ["sinr"], rf_chains=4)
    np.testing.assert_allclose(values["spectral_efficiency"], np.log2(1 + snr).sum(-1).mean(-1), rtol=1e-5)
    np.testing.assert_allclose(values["sinr"], 10 * np.log10(snr.mean(-1)).mean(-1), atol=1e-4)


@pytest.mark.parametrize("algo", ["omp", "mo_altmin", "sdr_altmin"])
def test_a_chain_for_each_antenna_is_digital(algo):
    np.testing.assert_allclose(efficiency(algo, rf_chains=8), efficiency("svd"), rtol=1e-3)


def test_sdr_by_cvxpy_gives_the_closed_form_rate():
    task = {"antennas": 4, "user_antennas": 2, "subcarriers": 2, "streams": 1, "rf_chains": 2, "episodes": 1}
    literal = efficiency({"name": "sdr_altmin", "solver": "cvxpy"}, **task)
    np.testing.assert_allclose(literal, efficiency("sdr_altmin", **task), rtol=1e-4)


@dataclass
class OnePath(beambench.RaySource):
    """At both ends it turns by a quarter along a row and from row to row: a planar DFT beam, not a linear one."""

    carrier_hz = 3.5e9

    def rays(self, request):
        one = torch.ones(len(request.episodes), request.sizes.users, 1, dtype=torch.float64)
        azimuth, zenith = one * np.arcsin(0.5 / np.sin(np.pi / 3)), one * np.pi / 3
        return beambench.Rays(one + 0j, 0 * one, azimuth, zenith, azimuth, zenith)


def test_omp_finds_the_full_gain_of_planar_arrays_in_both_tasks():
    source, task = OnePath(array="planar", user_array="planar"), {"antennas": 32, "episodes": 2, "snr_db": [0]}
    linked = efficiency("omp", source, **task, user_antennas=16, streams=1)
    np.testing.assert_allclose(linked, np.log2(1 + 32 * 16), rtol=1e-5)
    precoded = beambench.run("omp", source, task=task | {"users": 1}, metrics=[]).values["sum_rate"]
    np.testing.assert_allclose(precoded, np.log2(1 + 32), rtol=1e-5)


@pytest.mark.parametrize("algo", ALGORITHMS, ids=str)
@pytest.mark.parametrize("phase_bits", [None, 1])
def test_a_channel_of_rank_one_gives_a_finite_result_within_its_capacity(algo, phase_bits):
    channel = torch.cat([gaussian(3, 1, 4, 1) * gaussian(3, 1, 1, 8, seed=1), torch.ones(1, 1, 4, 8)])
    channel = channel * torch.tensor([1, 0, 1j])[:, None, None]  # and one subcarrier is blank
    metrics = ["sinr", "ber_qpsk", "robustness", "rate_loss"]
    values = on(channel, algo, metrics, streams=4, snr_db=[-100, 0, 60], phase_bits=phase_bits)
    capacity = np.log2(1 + singular_values(channel)[..., 0] ** 2 * np.array([1e-10, 1, 1e6])[:, None, None]).mean(-1)
    assert all(np.isfinite(value).all() for value in values.values())
    assert (values["spectral_efficiency"] <= capacity * (1 + 1e-4)).all()
    if algo == WATER:
        np.testing.assert_allclose(values["spectral_efficiency"], capacity, rtol=1e-4)


def test_csi_error_has_the_stated_power_and_is_scored_on_the_true_channel():
    channel, seen = gaussian(200, 3, 4, 8), []
    values = on(channel, designer(lambda p: seen.append(p) or SVD().design(p)), csi_nmse=0.2, snr_db=[0])
    estimate = seen[0].channel / seen[0].noise.sqrt()[:, None, None, None]
    assert (estimate - channel).norm() ** 2 / channel.norm() ** 2 == pytest.approx(0.2, rel=0.03)
    left, _, right = torch.linalg.svd(estimate)
    rates = np.log2(1 + singular_values(left[..., :2].mH @ channel @ right[..., :2, :].mH) ** 2 / 2)
    np.testing.assert_allclose(values["spectral_efficiency"][0], rates.sum(-1).mean(-1), rtol=1e-4)


def test_robustness_and_rate_loss_compare_with_a_run_under_csi_error():
    perfect = link("svd", metrics=["sinr", "robustness", "rate_loss"])
    noisy = link("svd", metrics=["sinr"], csi_nmse=0.1)
    np.testing.assert_allclose(perfect["robustness"], 10 ** ((noisy["sinr"] - perfect["sinr"]) / 10), rtol=1e-5)
    lost = perfect["spectral_efficiency"] - noisy["spectral_efficiency"]
    np.testing.assert_allclose(perfect["rate_loss"], lost, atol=1e-5)
    assert lost.min() > 0


@pytest.mark.parametrize("algorithm", [SVD(), SVD(water_filling=True), PEAltMin(), OMP(baseband="mmse")], ids=repr)
def test_one_design_serves_every_snr_only_where_that_changes_nothing(algorithm):
    def run(uses_noise):
        calls = []
        mine = designer(lambda p: calls.append(p) or algorithm.design(p), algorithm.hardware, uses_noise=uses_noise)
        return link(mine, metrics=["robustness"]), len(calls)

    (declared, calls), (afresh, all_calls) = run(algorithm.uses_noise), run(True)
    assert (calls, all_calls) == (4 if algorithm.uses_noise else 2, 4)
    np.testing.assert_equal(declared, afresh)


@pytest.mark.parametrize("algo", ALGORITHMS[:6], ids=str)
def test_every_cost_is_measured(algo):
    algo = {"name": algo, "iterations": 2} if algo in HYBRIDS[1:] else algo
    costs = ["flops", "memory", "parameters", "fit_time", *["latency", "throughput"] * (algo == "svd")]
    measured = beambench.run(algo, "rayleigh", task=SMALL | {"phase_bits": 2}, metrics=costs).record.costs
    assert all(measured[name].median is not None for name in costs)
    assert measured["flops"].median > 3 * 8 * 4 * 4 * 8  # a Gram matrix for each subcarrier


def test_flops_are_counted_for_many_subcarriers():
    task = SMALL | {"subcarriers": 80, "episodes": 1}
    assert (
        beambench.run("pe_altmin", "clustered", task=task, metrics=["flops"]).record.costs["flops"].median > 80 * 1024
    )


def test_large_episodes_are_posed_one_at_a_time():
    batches = []
    ends = beambench.Transceiver(torch.zeros(1, 128, 144, 3), torch.ones(1, 128, 36, 3))
    efficiency(designer(lambda p: batches.append(len(p.channel)) or ends), PLANAR, **YU, subcarriers=128, episodes=2)
    assert set(batches) == {1}


def test_a_setting_is_tuned_on_validation_links_that_fit_in_memory():
    @dataclass
    class Timid(beambench.LinkBeamformer):
        amplitude: float = beambench.tunable(0.1, [0.5, 1.0])

        def design(self, problem):
            precoder, combiner = SVD().design(problem)
            return beambench.Transceiver(self.amplitude * precoder, combiner)

    np.testing.assert_array_equal(efficiency(Timid(), train_episodes=20), efficiency("svd"))
    with pytest.raises(beambench.UnsupportedError, match=r"Lower task\.train_episodes to 101 "):
        efficiency(Timid(), **YU, subcarriers=128)


def overspend(precoder, combiner):
    return beambench.Transceiver(precoder * torch.tensor([1.1, 0.1, 0.1])[:, None, None], combiner)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f, w: f, "must return beambench.Transceiver"),
        (lambda f, w: beambench.Transceiver(f[:, 0], w), r"\[batch, subcarrier, antenna, stream\]"),
        (lambda f, w: beambench.Transceiver(f, f), "combiner has shape"),
        (lambda f, w: beambench.Transceiver(f, w / 0), "combiner holds NaN"),
        (overspend, "power 1.21"),
    ],
)
def test_an_invalid_design_fails_the_run(spoil, message):
    with pytest.raises(beambench.BeambenchError, match=message):
        efficiency(designer(lambda problem: spoil(*SVD().design(problem))))


def test_an_analog_stage_for_each_subcarrier_fails_the_run():
    def design(problem):
        precoder, combiner = OMP().design(problem)
        return beambench.Transceiver(precoder._replace(analog=precoder.analog[:, None].repeat(1, 3, 1, 1)), combiner)

    with pytest.raises(beambench.BeambenchError, match=r"\[batch, antenna, rf_chain\]"):
        efficiency(designer(design, "fully_connected"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("algo=svd task.streams=17", "64 x 16 antennas cannot carry 17 streams. Lower task.streams"),
        ("algo=svd task.antennas=2 task.streams=3", "2 x 16 antennas cannot carry 3 streams"),
        ("algo=omp task.streams=3 task.rf_chains=2", "Raise task.rf_chains, or lower task.streams"),
        ("algo=pe_altmin task.rf_chains=65", "more RF chains (65) than antennas (64)"),
        ("algo=sdr_altmin task.user_antennas=5", "Make task.user_antennas a multiple"),
        ("algo=sdr_altmin algo.solver=cvxpy task.subcarriers=17", "algo.solver=closed_form"),
        ("algo=omp algo.oversampling=9 dataset.array=planar", "5,184 beams for 64 antennas"),
        ("algo=omp algo.oversampling=17 dataset.user_array=planar", "4,624 beams for 16 antennas"),
        ("algo=svd task.antennas=1024 task.subcarriers=4096", "channel entries"),
        ("algo=mmse", "does not serve the task 'link'"),
    ],
)
def test_impossible_settings_get_one_message(command, arguments, message):
    run = command("run", "task=link", "dataset=clustered", *arguments.split())
    assert (run.status, run.err.count("\n")) == (1, 1)
    assert message in run.err


def test_svd_implies_the_task_on_the_command_line(command):
    run = command("run", "algo=svd", "dataset=o1_60", "task.episodes=10", "task.subcarriers=2", "metrics=[sinr]")
    assert run.status == 0
    assert "spectral_efficiency" in run.out
