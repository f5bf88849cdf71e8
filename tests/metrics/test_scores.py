import math
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from scipy.special import erfc, exp1

import beambench
from beambench.channels import Random
from beambench.results.board import Row
from beambench_metrics.ber import bit_error_rate
from beambench_precoders.linear import mmse
from support import gaussian, quick_run


def qam_ber(snr, bits):
    """Cho and Yoon's exact bit error rate of Gray-coded square QAM in white noise."""
    side, total = 2 ** (bits // 2), 0.0
    for k in range(1, bits // 2 + 1):
        for i in range(int((1 - 2**-k) * side)):
            weight = (-1) ** (i * 2 ** (k - 1) // side) * (2 ** (k - 1) - math.floor(i * 2 ** (k - 1) / side + 0.5))
            total += weight * erfc((2 * i + 1) * math.sqrt(1.5 * snr / (side**2 - 1))) / side
    return total / (bits // 2)


def uniform(*shape):
    return Random(("test",), range(shape[0])).uniform(*shape[1:], 2)


@pytest.mark.parametrize("bits", [2, 4, 6])
@pytest.mark.parametrize("snr_db", [-20, 0, 10, 18])
def test_ber_without_interference_is_the_closed_form(bits, snr_db):
    gains = torch.tensor([[[0.6 - 0.8j, 0], [0, 0.5j]]], dtype=torch.complex128)
    snr = 10 ** (snr_db / 10)
    measured = bit_error_rate(gains, 1 / snr, bits, uniform(1, 2, 16))
    assert measured[0].tolist() == pytest.approx([qam_ber(snr, bits), qam_ber(snr / 4, bits)], rel=1e-4, abs=0)


@pytest.mark.parametrize("bits", [2, 4, 6])
def test_ber_with_interference_is_what_a_receiver_counts(bits):
    gains = (torch.eye(3) + 0.25 * gaussian(3, 3)).cdouble()
    rng, side, noise, count = np.random.default_rng(0), 2 ** (bits // 2), 0.02, 100_000
    levels = (2 * np.arange(side) - side + 1) / math.sqrt(2 * (side**2 - 1) / 3)
    gray = np.array([0, 1, 3, 2, 6, 7, 5, 4])
    sent = rng.integers(side, size=(3, count, 2))
    white = rng.normal(0, math.sqrt(noise / 2), (3, count, 2)) @ [1, 1j]
    equalised = (gains.numpy() @ (levels[sent] @ [1, 1j]) + white) / gains.diagonal().numpy()[:, None]
    decided = np.abs(np.stack([equalised.real, equalised.imag], -1)[..., None] - levels).argmin(-1)
    counted = np.bitwise_count(gray[sent] ^ gray[decided]).sum((1, 2)) / (count * bits)
    measured = bit_error_rate(gains.expand(5000, 3, 3), noise, bits, uniform(5000, 3, 16)).mean(0)
    np.testing.assert_allclose(measured, counted, atol=0.002)


@pytest.mark.parametrize("bits", [2, 4, 6])
def test_a_user_that_is_switched_off_guesses(bits):
    measured = bit_error_rate(torch.zeros(1, 1, 1, dtype=torch.complex128), 0.1, bits, uniform(1, 1, 16))
    assert measured.item() == pytest.approx(0.5)


def test_one_rayleigh_link_has_the_textbook_rate_and_ber():
    task = {"antennas": 1, "users": 1, "snr_db": [10], "episodes": 40_000}
    row = Row([quick_run("mrt", task=task, metrics=["ber_qpsk", "sinr"]).record])
    expected = {
        "sum_rate": math.exp(0.1) * exp1(0.1) / math.log(2),
        "ber_qpsk": (1 - math.sqrt(5 / 6)) / 2,
        "sinr": 10 - 10 * np.euler_gamma / math.log(10),
    }
    for name, truth in expected.items():
        value, ci95 = row.estimate(name)
        assert abs(value - truth) < 1.5 * ci95 < 0.05 * truth


def test_scores_of_a_known_precoder():
    @dataclass
    class Fixed(beambench.Precoder):
        def precode(self, problem):
            return torch.eye(2).expand(len(problem.channel), 2, 2) / 2

    np.save("H.npy", np.array([[[2, 2j], [0, 6]]]))
    dataset = {"name": "file", "path": "H.npy", "axes": ["episode", "user", "antenna"], "split": [0, 0, 1]}
    task = {"episodes": None, "train_episodes": None, "normalize": "none", "snr_db": 0}
    metrics = ["min_rate", "sinr", "power", "robustness", "perturbed_sinr", "delta_nmse", "rate_loss"]
    values = {name: value.item() for name, value in quick_run(Fixed(), dataset, task, metrics).values.items()}
    mean_db = 10 * math.log10((0.5 + 9) / 2)  # the users' SINRs are 1/2 and 9
    assert values == pytest.approx(
        {"sum_rate": math.log2(15), "min_rate": math.log2(1.5), "sinr": mean_db, "power": 0.5}
        | {"robustness": 1, "perturbed_sinr": mean_db, "delta_nmse": 0, "rate_loss": 0}
    )


def test_a_sign_flip_has_nmse_4_and_loses_nothing():
    @dataclass
    class Flipped(beambench.Precoder):
        def precode(self, problem):
            return -mmse(problem.channel, problem.noise)

    values = quick_run(Flipped(), metrics=["nmse", "mmse_share"]).values
    np.testing.assert_allclose(values["nmse"], 4, rtol=1e-5)
    np.testing.assert_allclose(values["mmse_share"], 100, rtol=1e-5)


def test_the_share_is_a_ratio_of_mean_rates():
    run, reference = quick_run("mrt", metrics=["mmse_share"]), quick_run("mmse")
    expected = 100 * run.values["sum_rate"].mean() / reference.values["sum_rate"].mean()
    assert Row([run.record]).estimate("mmse_share").value == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("board_nmse", [0, 0.3])
def test_sensitivity_is_the_difference_between_two_boards(board_nmse):
    def values(csi_nmse, *metrics):
        return quick_run(task={"csi_nmse": csi_nmse}, metrics=metrics).values

    measured = values(board_nmse, "robustness", "delta_nmse", "rate_loss")
    perfect, tenth, perturbed = (values(nmse, "sinr", "nmse") for nmse in (0, 0.1, board_nmse or 0.1))
    np.testing.assert_allclose(measured["robustness"], 10 ** ((tenth["sinr"] - perfect["sinr"]) / 10), rtol=1e-4)
    np.testing.assert_allclose(measured["delta_nmse"], perturbed["nmse"] - perfect["nmse"], atol=1e-5)
    np.testing.assert_allclose(measured["rate_loss"], perfect["sum_rate"] - perturbed["sum_rate"], atol=1e-5)
