"""The rules that make a comparison fair."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import torch

import beambench
from beambench.channels import loader as loader
from beambench.plugins.registry import Registry
from beambench_precoders.linear import mrt
from support import algorithms, brief, gaussian, quick_run

ALGORITHMS = algorithms("precoding")


def precoder(function, hardware="digital"):
    return dataclass(type("Mine", (beambench.Precoder,), {"hardware": hardware, "precode": lambda _, p: function(p)}))()


def from_file(channel, name="H.npy", split=(0.5, 0.2, 0.3)):
    np.save(name, channel.numpy())
    return {"name": "file", "path": name, "axes": ["episode", "user", "antenna"], "split": split}


WHOLE_FILE = {"episodes": None, "train_episodes": None}


def problems_seen(**settings):
    seen = []
    quick_run(precoder(lambda problem: seen.append(problem) or mrt(problem.channel)), **settings)
    return seen


def test_changing_its_inputs_does_not_change_a_score():
    def vandal(problem):
        answer = mrt(problem.channel)
        problem.channel.mul_(100)
        problem.noise.zero_()
        return answer

    metrics = ["robustness", "mmse_share"]
    honest, vandalised = quick_run("mrt", metrics=metrics), quick_run(precoder(vandal), metrics=metrics)
    for name, values in honest.values.items():
        np.testing.assert_array_equal(vandalised.values[name], values)


def test_an_estimate_has_unit_power_and_the_stated_error():
    perfect, noisy = (problems_seen(task={"csi_nmse": nmse, "episodes": 2000})[0] for nmse in (0, 0.2))
    torch.testing.assert_close(noisy.channel.abs().square().mean((1, 2)), torch.ones(2000))
    truth, estimate = (p.channel / p.noise.sqrt()[:, None, None] for p in (perfect, noisy))  # noise is 1 at 0 dB
    assert (estimate - truth).norm() ** 2 / truth.norm() ** 2 == pytest.approx(0.2, rel=0.03)


def test_a_report_sees_only_the_estimates():
    seen = []

    @dataclass
    class Spy(beambench.Precoder):
        def precode(self, problem):
            seen.append(problem.channel)
            return mrt(problem.channel)

        def report(self, examples):
            seen.append(examples.problem(0).channel)
            return {}

    quick_run(Spy(), task={"csi_nmse": 0.5})
    torch.testing.assert_close(seen[-1], seen[0])


def phases(problem):
    return problem.channel.mH.sgn() / problem.antennas**0.5


def eye(problem):
    return torch.eye(4).expand(len(problem.channel), 4, 4) / 4


@pytest.mark.parametrize(
    ("function", "hardware", "message"),
    [
        (lambda p: mrt(p.channel).mT, "digital", r"shape \[60, 4, 8\]"),
        (lambda p: mrt(p.channel).numpy(), "digital", "ndarray"),
        (lambda p: None, "digital", "NoneType"),
        (lambda p: mrt(p.channel) * torch.nan, "digital", "NaN"),
        (lambda p: mrt(p.channel) * 1.001, "digital", "over the budget"),
        (lambda p: beambench.Hybrid(phases(p), eye(p)), "digital", "Declare its hardware"),
        (lambda p: mrt(p.channel), "fully_connected", "must return beambench.Hybrid"),
        (lambda p: beambench.Hybrid(mrt(p.channel), eye(p)), "fully_connected", "phase shifters"),
        (lambda p: beambench.Hybrid(phases(p).tril(), eye(p)), "fully_connected", "phase shifters"),
        (lambda p: beambench.Hybrid(phases(p).repeat(1, 1, 2), eye(p)), "fully_connected", "rf_chain"),
        (lambda p: beambench.Hybrid(phases(p), 3 * eye(p)), "fully_connected", "over the budget"),
        (lambda p: beambench.Hybrid(phases(p), eye(p)), "partially_connected", "subarray"),
    ],
)
def test_invalid_output_fails_the_run_and_leaves_no_record(function, hardware, message):
    with pytest.raises(beambench.BeambenchError, match=message):
        quick_run(precoder(function, hardware), out="results")
    assert not list(Path("results").rglob("*.json"))


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_path_loss_scale_changes_no_rate(algo):
    channel = gaussian(60, 4, 8, dtype=torch.complex128)
    rates = [
        quick_run(brief(algo), from_file(channel * scale), WHOLE_FILE | {"normalize": "none", "snr_db": [snr]})
        for scale, snr in [(1, 10), (1e-7, 150)]
    ]
    np.testing.assert_allclose(rates[1].values["sum_rate"], rates[0].values["sum_rate"], rtol=1e-3)


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_identical_users_give_a_finite_rate(algo):
    channel = gaussian(40, 4, 8)
    channel[:, 1] = channel[:, 0]
    rates = quick_run(brief(algo), from_file(channel), WHOLE_FILE | {"snr_db": [10, 50]}).values["sum_rate"]
    assert np.isfinite(rates).all()
    assert rates.mean() > 1


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_more_users_than_antennas_is_served_or_skipped(algo):
    task = {"antennas": 2, "users": 3}
    if algo == "zf" or Registry().algorithms[algo].hardware != "digital":
        with pytest.raises(beambench.UnsupportedError, match=r"task\.users"):
            quick_run(brief(algo), task=task)
    else:
        assert quick_run(algo, task=task).values["sum_rate"].min() > 0


def test_the_channel_is_used_as_stored():
    dataset = from_file(torch.tensor([[[1, 1j]]]), split=(0, 0, 1))
    result = quick_run("mrt", dataset, WHOLE_FILE | {"snr_db": [0]}, metrics=["sinr"])
    assert 10 ** (result.values["sinr"].item() / 10) == pytest.approx(2)


@pytest.mark.parametrize("dataset", ["rayleigh", "clustered", "o1_60_replica"])
def test_chunk_size_changes_neither_channels_nor_errors_nor_random_starts(dataset, monkeypatch):
    algo = precoder(lambda p: mrt(p.channel + p.random.complex_normal(4, 8)))
    settings = {"task": {"csi_nmse": 0.1, "normalize": "dataset"}, "metrics": ["ber_16qam"]}
    whole = quick_run(algo, dataset, **settings)
    monkeypatch.setattr(loader, "_CHUNK_EPISODES", 7)
    for name, values in quick_run(algo, dataset, **settings).values.items():
        np.testing.assert_allclose(values, whole.values[name], rtol=1e-5)


def test_seed_sets_the_data_and_fit_seed_the_starts():
    first, other_fit, other_data = (problems_seen(**seeds)[0] for seeds in ({}, {"fit_seed": 1}, {"seed": 1}))
    assert torch.equal(first.channel, other_fit.channel)
    assert not torch.equal(first.channel, other_data.channel)
    start = first.random.uniform(3)
    assert torch.equal(start, other_data.random.uniform(3))
    assert not torch.equal(start, other_fit.random.uniform(3))


def test_normalisation_keeps_what_it_says():
    @dataclass
    class NearAndFar(beambench.Source):
        def draw(self, request):
            gain = torch.tensor([1e-6, 9e-6])
            return beambench.Channels(
                torch.ones(len(request.episodes), *request.shape) * (2j * gain.sqrt()[:, None, None]), gain
            )

    def power(normalize):
        problem = problems_seen(dataset=NearAndFar(), task={"users": 2, "normalize": normalize})[0]
        return (problem.channel[0, :, 0].abs().square() / problem.noise[0]).tolist()

    assert power("user") == pytest.approx([4, 4])  # the fading stays
    assert power("dataset") == pytest.approx([0.8, 7.2])
    assert power("none") == pytest.approx([4e-6, 36e-6])


def test_a_source_of_the_wrong_shape_is_refused():
    @dataclass
    class Flat(beambench.Source):
        def draw(self, request):
            return beambench.Channels(gaussian(len(request.episodes), 4, 8))

    with pytest.raises(beambench.BeambenchError, match="episode, slot, subcarrier"):
        quick_run(dataset=Flat())


def test_a_board_is_its_settings_and_nothing_else():
    def header(*arguments, **settings):
        return quick_run(*arguments, **settings).record.header

    usual = header()
    same = [header("zf"), header(seed=3), header(fit_seed=3), header(task={"antennas": 8, "snr_db": [10, 0.0]})]
    others = [header(task={"snr_db": [0, -10]}), header(task={"users": 3}), header(dataset="clustered")]
    assert {other.board for other in same} == {usual.board}
    assert len({other.board for other in [usual, *others]}) == 4
    assert header({"name": "omp", "baseband": "mmse"}).key != header("omp").key


def test_a_run_leaves_the_global_generators_alone():
    torch.manual_seed(5)
    expected = torch.rand(1)
    torch.manual_seed(5)
    noisy = precoder(lambda problem: mrt(torch.randn_like(problem.channel)))
    first = quick_run(noisy).values["sum_rate"]
    assert torch.rand(1) == expected
    np.testing.assert_array_equal(quick_run(replace(noisy)).values["sum_rate"], first)
