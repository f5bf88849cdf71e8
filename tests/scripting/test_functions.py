"""Plain functions as algorithms."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

import beambench
from beambench.records import load_folder
from beambench_precoders.linear import MRT, mmse
from support import quick_run


def numpy_mmse(h, noise, loading=1.0):
    f = h.conj().T @ np.linalg.inv(h @ h.conj().T + loading * len(h) * noise * np.eye(len(h)))
    return f / np.linalg.norm(f, axis=0) / np.sqrt(len(h))


def phases(h, rf_chains):
    return np.exp(-1j * np.angle(h.T)) / np.sqrt(h.shape[1]), np.eye(rf_chains) / np.sqrt(rf_chains)


def rates(*arguments, **options):
    return quick_run(*arguments, **options).values["sum_rate"]


@pytest.mark.parametrize("function", [numpy_mmse, mmse])
def test_a_function_of_one_channel_or_of_a_batch_scores_as_the_built_in(function):
    np.testing.assert_allclose(rates(function), rates("mmse"), rtol=1e-5)


def test_work_outside_torch_has_no_flop_count():
    costs = [quick_run(function, metrics=["flops"]).record.costs["flops"].median for function in (numpy_mmse, mmse)]
    assert costs[0] is None
    assert costs[1] > 0


def test_partials_of_one_function_are_two_rows():
    for loading in (0, 1.0):
        quick_run(partial(numpy_mmse, loading=loading), out="results")
    labels = {record.header.algo.label for record in load_folder(Path("results"))[0]}
    assert labels == {"numpy_mmse", "numpy_mmse loading=0"}
    np.testing.assert_allclose(rates(partial(numpy_mmse, loading=0)), rates("zf"), rtol=1e-4)


@pytest.mark.parametrize("function", [mmse, lambda h: h.conj().T / np.linalg.norm(h)])
def test_a_name_that_would_take_anothers_record_is_refused(function):
    with pytest.raises(beambench.BeambenchError, match="Rename"):
        quick_run(function, out="results")
    assert quick_run(beambench.algorithm(function, name="mine"), out="results").record.header.algo.name == "mine"


def test_a_hybrid_function_is_held_to_its_hardware():
    assert rates(beambench.algorithm(phases, hardware="fully_connected")).min() > 0
    with pytest.raises(beambench.BeambenchError, match="declare them"):
        rates(phases)
    with pytest.raises(beambench.BeambenchError, match="another subarray"):
        rates(beambench.algorithm(phases, hardware="partially_connected"))


def test_a_link_function_reaches_the_closed_form():
    def eigen(h, streams):
        u, _, vh = np.linalg.svd(h)
        return vh.conj().swapaxes(1, 2)[..., :streams] / np.sqrt(streams), u[..., :streams]

    task = {"name": "link", "antennas": 5, "user_antennas": 3, "subcarriers": 2, "episodes": 9, "snr_db": 0}
    gains = torch.linalg.svdvals(beambench.draw("rayleigh", task=task))[..., :2] ** 2
    result = beambench.run(eigen, "rayleigh", task=task, metrics=[])
    np.testing.assert_allclose(result.values["spectral_efficiency"][0], (1 + gains / 2).log2().sum(-1).mean(-1), 1e-5)


def test_a_tracking_function_keeps_each_episodes_own_state():
    def one(x, pilots, state):
        total = x @ pilots.conj() + (0 if state is None else state)
        return total, total

    def batch(x: torch.Tensor, pilots, state):
        total = (x @ pilots.conj()[..., None])[..., 0] + (0 if state is None else state)
        return total, total

    task = {"name": "tracking", "episodes": 6, "slots": 30, "users": 1, "speed_kmh": 0}
    first, second = (beambench.run(f, task=task, metrics=[]).values["sinr_loss"] for f in (one, batch))
    np.testing.assert_allclose(first, second, atol=1e-4)
    assert first.max() < 0.5


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda h, snr: h, "wants 'snr'.*noise"),
        (lambda: 1, "takes nothing"),
        (lambda h: None, "returned a NoneType"),
        (lambda h: h / 100, r"shape \[60, 4, 8\]"),
        (lambda h, fit=1: h, "a name that beambench uses"),
    ],
)
def test_a_faulty_function_is_explained(function, message):
    with pytest.raises(beambench.BeambenchError, match=message):
        rates(function)


def test_an_unannotated_torch_function_is_told_what_it_got():
    with pytest.raises(AttributeError, match="annotate its first parameter"):
        rates(lambda h: beambench.equal_power(h.mH))


def test_closures_never_share_a_cached_tuning():
    def make(best):
        def tuned(h: torch.Tensor, level=beambench.tunable(1.0, [0.0, 2.0])):
            return beambench.equal_power(h.mH) / (1 + abs(level - best))

        return tuned

    assert [quick_run(make(best)).record.tuned["level"] for best in (0, 2)] == [0, 2]


def test_drawn_channels_are_those_that_are_scored():
    h = beambench.draw("o1_60", task={"episodes": 60})
    expected = beambench.rate(beambench.sinr(h @ beambench.equal_power(h.mH), 0.1)).sum(-1)
    np.testing.assert_allclose(rates("mrt", "o1_60")[1], expected, rtol=1e-5)
    assert beambench.draw("rayleigh", "validation", task={"train_episodes": 50}).shape == (10, 4, 8)
    assert beambench.draw("rayleigh", task={"name": "tracking", "episodes": 3, "slots": 120}).shape == (3, 120, 3, 8)


class Shrink(torch.nn.Module):
    def __init__(self, share):
        super().__init__()
        self.share = torch.nn.Parameter(torch.full((4,), share))

    def forward(self, h):
        return beambench.equal_power(h.mH) * self.share


def test_a_trained_network_is_scored_with_its_weights_and_its_parameters_however_it_is_given():
    @dataclass
    class Holder(beambench.Precoder):
        def __post_init__(self):
            self.network = Shrink(1.0)

        def precode(self, problem):
            return self.network(problem.channel)

    def function(h: torch.Tensor):
        return holder.network(h)

    holder = Holder()
    before = quick_run(holder).record.header.row
    holder.network.load_state_dict(Shrink(0.5).state_dict())
    for algo in (holder, holder.network, function):
        result = quick_run(algo, metrics=["power", "parameters"])
        assert result.values["power"].mean() == pytest.approx(0.25)
        assert result.record.costs["parameters"].median == 4
    assert before != quick_run(holder).record.header.row == quick_run(holder, seed=1).record.header.row


def test_a_module_is_scored_in_evaluation_mode_and_left_as_it_was():
    class Dropping(Shrink):
        def forward(self, h):
            return super().forward(h) * torch.nn.functional.dropout(torch.ones(4), 1, self.training)

    network = Dropping(0.5).bfloat16()
    assert quick_run(network, metrics=["power"]).values["power"].mean() == pytest.approx(0.25)
    assert network.training


def test_a_named_module_that_is_trained_further_is_not_pooled_with_its_former_self():
    network = Shrink(1.0)
    named = beambench.algorithm(network, name="mine")
    before = quick_run(named).record.header.row
    assert quick_run(named, seed=1).record.header.row == before
    network.load_state_dict(Shrink(0.5).state_dict())
    assert quick_run(named, seed=2).record.header.row != before


def test_a_class_that_is_defined_again_is_other_code_even_with_a_setting_called_origin():
    def define():
        @dataclass
        class Mine(MRT):
            origin: int = 0

        return Mine

    assert quick_run(define()).record.header.code != quick_run(define()).record.header.code


def test_a_network_that_is_built_with_the_instance_follows_the_fit_seed():
    @dataclass
    class Early(beambench.Precoder):
        def __post_init__(self):
            self.share = torch.rand(())

        def precode(self, problem):
            return self.share * beambench.equal_power(problem.channel.mH)

    first, again, other = (rates(Early, fit_seed=seed).mean() for seed in (0, 0, 1))
    assert first == again != other


def test_a_partial_may_bind_anything_and_pools_over_seeds():
    def general(h, noise, loading, finish=np.conj):
        return finish(numpy_mmse(h, noise, loading))

    bound = partial(general, loading=1, noise=0.0, finish=np.positive)
    np.testing.assert_allclose(rates(bound), rates("zf"), rtol=1e-4)
    results = [quick_run(partial(general, loading=2), seed=seed) for seed in (0, 1)]
    assert {(row["algo"], row["n"]) for row in beambench.rows(results)} == {("general loading=2", 120)}


def test_results_that_would_hide_one_another_are_refused():
    def mine(h, noise):
        return numpy_mmse(h, noise, 1)

    results = [quick_run(mine)]

    def mine(h, noise):
        return numpy_mmse(h, noise, 9)

    results.append(quick_run(mine))
    with pytest.raises(beambench.BeambenchError, match="Different algorithms are called"):
        beambench.rows(results)


@pytest.mark.parametrize(
    "call",
    [
        lambda: beambench.draw("rayleigh", "Test"),
        lambda: beambench.algorithm(phases, hardware="hybrid"),
        lambda: beambench.algorithm(phases, task="Link"),
    ],
)
def test_a_mistyped_choice_is_refused(call):
    with pytest.raises(beambench.BeambenchError, match="it should be '"):
        call()
