import itertools
from dataclasses import dataclass

import numpy as np
import pytest
import torch

import beambench
from beambench.algorithms import iterate
from beambench.metrics import Call, count_flops
from beambench.plugins.registry import Registry
from beambench_metrics import costs
from beambench_precoders.dl_hbf import BeamClassifier
from second_device import second_device
from support import algorithms, gaussian, quick_run

A, B = gaussian(5, 4, 8), gaussian(5, 8, 3)
GRAM = A @ A.mH
CONVOLUTION, LSTM = torch.nn.Conv2d(3, 32, 3, padding=1), torch.nn.LSTM(6, 7)


@pytest.mark.parametrize(
    ("work", "by_hand"),
    [
        (lambda: A.real @ B.real, 2 * 5 * 4 * 8 * 3),
        (lambda: A @ B, 8 * 5 * 4 * 8 * 3),
        (lambda: A[0] @ B[0, :, 0], 8 * 4 * 8),
        (lambda: A * A, 6 * 160),
        (lambda: A * 2.0 + A, 2 * 160 + 2 * 160),
        (lambda: A.sum(-1), 2 * 160),
        (lambda: A.mH.contiguous()[:, :2].clone(), 0),
        (lambda: torch.linalg.inv(GRAM), 5 * 4 * 2 * 4**3),
        (lambda: torch.linalg.solve(GRAM, A), 5 * 4 * (2 / 3 * 4**3 + 2 * 4**2 * 8)),
        (lambda: torch.linalg.cholesky(GRAM), 5 * 4 * 4**3 / 3),
        (lambda: torch.linalg.eigh(GRAM), 5 * 4 * 9 * 4**3),
        (lambda: torch.linalg.svd(A), 5 * 4 * (14 * 8 * 4**2 + 8 * 4**3)),
        (lambda: torch.fft.fft(A), 20 * 5 * 8 * 3),
        (lambda: CONVOLUTION(torch.ones(1, 3, 4, 8)), 2 * 27 * 32 * 32),
        (lambda: LSTM(torch.ones(9, 2, 6)), 2 * 18 * 4 * 7 * (6 + 7)),
    ],
)
def test_flops_match_a_count_by_hand(work, by_hand):
    assert count_flops(work) == pytest.approx(by_hand)


def test_an_unknown_operator_gives_no_count():
    assert count_flops(lambda: torch.linalg.matrix_exp(GRAM @ GRAM)) is None


def measured(algo, *metrics, **task):
    return {name: cost.median for name, cost in quick_run(algo, task=task, metrics=metrics).record.costs.items()}


def test_mmse_costs_its_formulas_flops():
    k, n = 16, 64  # users, antennas
    gram, inverse, product = 8 * k * k * n, 8 * k**3, 8 * n * k * k
    normalising = (3 + 1 + 2) * n * k  # |f|², its sum, and a real scale
    found = measured("mmse", "flops", users=k, antennas=n, episodes=2)["flops"]
    assert found == pytest.approx(gram + inverse + product + normalising, abs=20 * k)


def test_lms_costs_its_formulas_flops():
    pilots, n = 8, 64
    output, update, power = 8 * n, 8 * n, 4 * n  # for each pilot: wᴴx, w + x·e, and ‖x‖²
    task = {"pilots": pilots, "antennas": n, "episodes": 2, "slots": 5, "speed_kmh": 30}
    found = measured({"name": "lms", "step": 0.5}, "flops", **task)["flops"]
    assert found == pytest.approx(pilots * (output + update + power), abs=8 * pilots)


def test_dl_hbfs_network_costs_its_layers_flops():
    pixels, classes = 4 * 8, 70
    convolutions = 2 * 9 * pixels * (3 * 32 + 32 * 64 + 64 * 128)
    norms_and_relus = (2 + 1) * pixels * (32 + 64 + 128)
    head = 2 * 128 * pixels * 128 + 128 + 2 * 128 * classes
    features = pixels * (1 + 3 * 3)  # an angle, and three z-scores
    network = BeamClassifier(4, 8, classes).eval()
    assert count_flops(lambda: network(A[:1])) == convolutions + norms_and_relus + head + features


def test_cudnns_layers_cost_what_the_cpus_do():
    gru, norm, steps = torch.nn.GRU(6, 7, 2), torch.nn.BatchNorm1d(2).eval(), torch.ones(9, 2, 6)
    on_cpu = count_flops(lambda: gru(steps)), count_flops(lambda: norm(steps))
    steps, weights, rest = steps.to("meta"), list(gru.to("meta").parameters()), torch.empty(2, 2, 7, device="meta")
    options = (3, 7, 0, 2, False, 0.0, False, False, [], None)  # a GRU of 7 units and two layers, not training
    statistics = [torch.empty(2, device="meta")] * 4
    assert on_cpu == (
        count_flops(lambda: torch._cudnn_rnn(steps, weights, 4, None, rest, None, *options)),
        count_flops(lambda: torch.cudnn_batch_norm(steps, *statistics, False, 0.1, 1e-5)),
    )


def test_pointing_a_tensor_at_a_storage_is_free():
    """cuDNN's recurrent layers do so to find their weights."""
    storage = torch.ones(6).untyped_storage()
    assert count_flops(lambda: torch.empty(0).set_(storage, 2, (4, 1)) * 2) == 4


def test_a_gpu_takes_no_idle_steps_while_flops_are_counted_and_only_then():
    def steps_taken():
        steps = []
        iterate(lambda x: steps.append(x) or ((x,), x == 0), (torch.zeros(2, device="cuda"),), limit=10)
        return len(steps)

    with second_device():
        counted = []
        count_flops(lambda: counted.append(steps_taken()))
        with pytest.raises(ZeroDivisionError):
            count_flops(lambda: 1 / 0)
        assert (counted, steps_taken()) == ([1], 4)


def test_work_outside_torch_gives_no_count():
    @dataclass
    class InNumPy(beambench.Precoder):
        def precode(self, problem):
            return beambench.equal_power(torch.from_numpy(np.linalg.pinv(problem.channel.numpy())))

    assert measured(InNumPy(), "flops", "memory") == {"flops": None, "memory": None}


@pytest.mark.parametrize("name", algorithms("precoding"))
def test_every_built_in_has_every_cost(name):
    found = measured(name, "flops", "memory", "parameters", "fit_time", episodes=2, train_episodes=5)
    assert found["flops"] > 32
    assert found["memory"] > 0
    assert (found["parameters"] > 0) == (found["fit_time"] > 0) == Registry().algorithms[name]().defines("fit")


def test_memory_is_what_is_kept_plus_the_peak():
    @dataclass
    class Hoarder(beambench.Precoder):
        def prepare(self, setup):
            self.layers = [torch.nn.Linear(99, 500)] * 2  # 50,000 numbers, once

        def precode(self, problem):
            for _ in range(3):
                torch.zeros(250_000)  # 1,000 kB at a time
            return torch.zeros_like(problem.channel.mT)

    assert measured(Hoarder(), "memory", "parameters") == {"memory": 1200, "parameters": 50_000}


def test_a_call_that_allocates_nothing_has_a_memory():
    kept = torch.zeros(250_000)
    workload = beambench.Workload([kept], torch.device("cpu"), 1, lambda _: Call(lambda: kept, 1), None)
    assert costs.Memory().measure(workload) == [pytest.approx(1000, abs=0.01)]


def test_timings_leave_out_the_warm_up_and_the_posing(monkeypatch):
    clock, durations = [0.0], itertools.chain([9.0], itertools.repeat(0.002))

    def run():
        clock[0] += next(durations)

    def pose(episodes):
        clock[0] += 100
        return Call(run, len(episodes))

    monkeypatch.setattr(costs.time, "perf_counter", lambda: clock[0])
    workload = beambench.Workload(None, torch.device("cpu"), 10, pose, None)
    assert set(np.round(costs.Latency().measure(workload), 6)) == {2}
    assert set(np.round(costs.Throughput().measure(workload))) == {5000}
