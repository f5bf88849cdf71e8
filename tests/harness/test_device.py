"""`device=cuda`, as far as a CPU can check it: where tensors lie, and how often the host waits for the device."""

from dataclasses import fields

import numpy as np
import pytest
import torch
from torch import Tensor

import beambench
from beambench.algorithms import iterate
from beambench.jobs.checks.subject import MadeUp, Subject
from beambench.jobs.job import Job
from beambench.plugins.registry import Registry
from beambench_metrics import costs
from beambench_precoders.factorization.common import standardized
from beambench_precoders.factorization.manifold import mo_altmin
from beambench_precoders.factorization.phase_extraction import pe_altmin
from beambench_precoders.factorization.semidefinite import sdr_altmin
from beambench_precoders.hybrid_wmmse import switch_phases
from beambench_precoders.linear import mmse
from beambench_precoders.socp import socp_duality
from beambench_precoders.wmmse import wmmse
from beambench_trackers.socp import robust_newton
from second_device import OtherPhases, second_device
from support import gaussian

ALGORITHMS = {name: cls for name, cls in Registry().algorithms.items() if not cls.precomputed}
TINY = {
    "precoding": {"users": 2, "rf_chains": 2},
    "link": {"user_antennas": 4, "subcarriers": 2, "streams": 2, "rf_chains": 2},
    "tracking": {"users": 2, "pilots": 4, "slots": 4, "warmup": 1, "speed_kmh": 30},
}
SHORT = {"epochs": 1, "iterations": 6, "max_iterations": 6, "inner_steps": 1, "arms": ["nlms", "lms"]}
HARDER = {"csi_nmse": 0.01, "delay": 1, "speed_kmh": 30, "normalize": "dataset", "phase_bits": 2}


@pytest.fixture(autouse=True)
def _few_timings(monkeypatch):
    monkeypatch.setattr(costs, "_BUDGET_SECONDS", 0)
    monkeypatch.setattr(costs, "_PATIENCE_SECONDS", 0)


def tiny(task, **changes):
    return {"name": task, "antennas": 4, "episodes": 3, "train_episodes": 5, "snr_db": 5} | TINY[task] | changes


def short(name, **settings):
    return {"name": name} | {f.name: SHORT[f.name] for f in fields(ALGORITHMS[name]) if f.name in SHORT} | settings


def assert_alike(found, expected):
    assert found.values.keys() == expected.values.keys()
    for name, values in expected.values.items():
        np.testing.assert_allclose(found.values[name], values, rtol=1e-5, atol=1e-6, err_msg=name)
    assert (found.record.tuned, found.record.traces) == (expected.record.tuned, expected.record.traces)
    assert found.record.reports == expected.record.reports
    for name, cost in expected.record.costs.items():
        assert not cost.portable or found.record.costs[name].median == cost.median, name


def run_on_both(algo, task, **options):
    with second_device():
        found = beambench.run(algo, "clustered", task=task, device="cuda", **options)
    assert found.record.header.device == "cuda"
    assert_alike(found, beambench.run(algo, "clustered", task=task, **options))
    return found


@pytest.mark.parametrize(
    "fault",
    [
        lambda x: x + torch.ones(3),
        lambda x: torch.ones(3) * x.sum(),
        lambda x: torch.zeros(()).add_(x.sum()),
        lambda x: torch.stack([x.sum(), torch.ones(())]),
        lambda x: x.index_select(0, torch.arange(2)),
        lambda x: torch.ones(3)[x.long()],
        lambda x: torch.nn.Linear(3, 1)(x),
        lambda x: x.long() @ x.long(),
        lambda x: torch.randn(3, device=x.device, generator=torch.Generator()),
        lambda x: x[1:].cpu() + x[1:],
        lambda x: x.double().numpy(),
        np.asarray,
    ],
)
def test_the_stand_in_refuses_what_cuda_does(fault):
    fault(torch.ones(3))
    with second_device(), pytest.raises((RuntimeError, TypeError), match=r"(?i)cuda|device"):
        fault(torch.ones(3, device="cuda"))


@pytest.mark.parametrize(
    ("work", "waits"),
    [
        (lambda x: (x * torch.tensor(2.0))[x.long()].to(torch.float64), 0),
        (lambda x: torch.as_tensor(x, dtype=torch.float64, device=x.device), 0),
        (lambda x: torch.linalg.inv_ex(x.diag()), 0),
        (lambda x: torch.linalg.inv(x.diag()), 1),
        (lambda x: bool(x.any()), 1),
        (lambda x: x[x > 0], 1),
        (lambda x: x[[0, 2]], 1),
        (lambda x: x.new_tensor([1, 2]), 1),
        (lambda x: x.numpy(force=True), 1),
        (lambda x: x.cpu().to(x), 2),
    ],
)
def test_the_stand_in_counts_waits(work, waits):
    with second_device() as device:
        work(torch.ones(3, device="cuda"))
    assert device.waits.total() == waits


def test_a_planted_fault_passes_on_the_cpu_and_fails_on_the_device():
    def loaded(h: Tensor):
        return beambench.equal_power(torch.linalg.solve(h @ h.mH + torch.eye(h.shape[1]), h).mH)

    beambench.run(loaded, task=tiny("precoding"), metrics=[])
    with second_device(), pytest.raises(RuntimeError, match="same device"):
        beambench.run(loaded, task=tiny("precoding"), metrics=[], device="cuda")


@pytest.mark.parametrize(("name", "task"), [(name, task) for name, cls in ALGORITHMS.items() for task in cls.tasks])
def test_every_algorithm_and_metric_scores_as_on_the_cpu_and_again_from_the_cache(name, task):
    first = run_on_both(short(name), tiny(task))
    if first.record.tuned or first.algorithm.defines("fit"):
        with second_device():
            again = beambench.run(short(name), task=tiny(task), metrics=[], device="cuda")
        assert again.reused_fit
        np.testing.assert_array_equal(again.values[first.record.headline], first.values[first.record.headline])


@pytest.mark.parametrize(
    ("name", "task"),
    [(name, task) for name, cls in ALGORITHMS.items() if cls.hardware != "digital" for task in cls.tasks],
)
def test_quantised_phases_on_old_and_noisy_estimates(name, task):
    run_on_both(short(name), tiny(task, **HARDER), metrics=[])


@pytest.mark.parametrize(
    ("algo", "task"),
    [
        (short("omp", baseband="mmse"), tiny("precoding")),
        (short("omp", baseband="mmse"), tiny("link")),
        (short("dft_exhaustive"), tiny("precoding", antennas=16, rf_chains=3)),
        (short("beam_scorer", candidates=3), tiny("precoding")),
        (short("hybrid_wmmse"), tiny("precoding", rf_chains=3)),
        (short("socp_precoder", target_sinr_db=0), tiny("precoding")),
        (short("socp_precoder", target_sinr_db=-10, solver="cvxpy"), tiny("precoding", episodes=1)),
        (short("sdr_altmin", solver="cvxpy", iterations=1), tiny("precoding", episodes=1)),
        (short("socp", solver="cvxpy"), tiny("tracking", episodes=1)),
        (short("bandit", policy="leader", budget=[1e6]), tiny("tracking", regime_slots=2)),
        (short("nlms"), tiny("tracking", csi_nmse=0.1, normalize="dataset")),
    ],
    ids=lambda given: given["name"],
)
def test_other_settings(algo, task):
    run_on_both(algo, task, metrics=[])


@pytest.mark.parametrize("name", ["wmmse", "pe_altmin"])
def test_a_large_batch_which_takes_other_kernels(name):
    run_on_both(short(name), tiny("precoding", episodes=520), metrics=["ber_qpsk"])


@pytest.mark.parametrize("name", [name for name, cls in ALGORITHMS.items() if "link" in cls.tasks])
def test_link_scores_do_not_depend_on_the_phases_of_eigenvectors(name):
    options = {"task": tiny("link"), "metrics": ["ber_16qam", "sinr"]}
    with OtherPhases():
        turned = beambench.run(short(name), **options)
    for metric, values in beambench.run(short(name), **options).values.items():
        np.testing.assert_allclose(turned.values[metric], values, rtol=1e-3, err_msg=metric)


def matched(h):
    return h.conj().T / np.linalg.norm(h)


def matched_batch(h: Tensor):
    return beambench.equal_power(h.mH)


def first_antennas(h, streams):
    precoder, combiner = (np.stack([np.eye(size, streams)] * len(h)) for size in (h.shape[2], h.shape[1]))
    return precoder / streams**0.5, combiner


def correlator(x, pilots):
    return x @ pilots.conj(), None


@pytest.mark.parametrize(
    ("function", "task"),
    [(matched, "precoding"), (matched_batch, "precoding"), (first_antennas, "link"), (correlator, "tracking")],
)
def test_functions_as_algorithms(function, task):
    run_on_both(function, tiny(task))


def test_problems_are_exported_from_the_device_and_stored_answers_scored_on_it(command):
    task = tiny("precoding")
    sizes = [f"task.{name}={value}" for name, value in task.items() if name != "name"]
    with second_device():
        assert command("export", "p.npz", "dataset=clustered", "device=cuda", *sizes).status == 0
    problems = np.load("p.npz")
    answers = mmse(torch.from_numpy(problems["H"]), torch.from_numpy(problems["noise"][0]))
    np.savez("F.npz", F=answers[None].numpy(force=True), id=problems["id"])
    run_on_both({"name": "file", "path": "F.npz"}, task)


@pytest.mark.parametrize("task", TINY)
def test_draw_gives_the_same_channels_on_the_device(task):
    with second_device():
        channels = beambench.draw("clustered", task=tiny(task), device="cuda")
        assert channels.is_cuda
    assert torch.equal(channels, beambench.draw("clustered", task=tiny(task)))


@pytest.mark.parametrize("name", ["svd", "beam_scorer", "nlms"])
def test_check_passes_on_the_device(name):
    with second_device():
        beambench.check(short(name), device="cuda")


@pytest.mark.parametrize("limit", [1, 6, 8, 50])
def test_each_channel_keeps_the_result_of_its_own_last_step(limit):
    def count(steps, wanted):
        return (steps + 1, wanted), steps + 1 == wanted  # true in one step only

    with second_device():
        wanted = torch.tensor([9, 1, 4, 5, 2, 7, 3], device="cuda")
        steps, _ = iterate(count, (torch.zeros_like(wanted), wanted), limit)
        assert torch.equal(steps, wanted.clamp_max(limit))


H, NOISE = gaussian(8, 4, 8), torch.full((8,), 0.01)
TARGET, START = standardized(H.mH), gaussian(8, 8, 4, seed=1).sgn()
HEARD = gaussian(8, 8, 3) * torch.logspace(0, 2, 8)[:, None, None]
# Each with its arguments, and a call that it makes once a step.
SOLVERS = [
    (wmmse, (H, NOISE), "argmax"),
    (socp_duality, (H, NOISE), "aminmax"),
    (mo_altmin, (TARGET, START), "linalg_solve_ex"),
    (pe_altmin, (TARGET, START), "reciprocal"),
    (sdr_altmin, (TARGET, START), "reciprocal"),
    (switch_phases, (10 * H.cdouble(), START.cdouble() / 8**0.5, 3), "scatter"),
    (robust_newton, (HEARD @ HEARD.mH + torch.eye(8), H[:, 0], 0.1), "linalg_cholesky_ex"),
]


@pytest.mark.parametrize(("solve", "arguments", "each_step"), SOLVERS, ids=[case[0].__name__ for case in SOLVERS])
def test_solvers_wait_once_in_four_steps_and_end_where_the_cpu_does(solve, arguments, each_step):
    with second_device() as device:
        moved = [x.cuda() if isinstance(x, Tensor) else x for x in arguments]
        device.waits.clear()
        found = solve(*moved)
    if solve is pe_altmin:
        assert device.waits.pop("linalg_svd") == device.calls[each_step]  # torch reads back each SVD's status
    constants = device.waits.pop("new_tensor", 0)
    assert constants <= 5  # wmmse has one for each climb
    assert 0 < device.waits.total() <= device.calls[each_step] / 4 + 6 * (solve is wmmse)  # between its climbs
    torch.testing.assert_close(found, solve(*arguments))


@pytest.mark.parametrize(
    "name", [name for name, cls in ALGORITHMS.items() if "tracking" in cls.tasks and name not in ("socp", "bandit")]
)
def test_a_tracker_without_a_solver_or_a_choice_never_waits(name):
    with second_device() as device, torch.no_grad():
        given = Job.from_config({"algo": name, "dataset": MadeUp(), "task": tiny("tracking"), "device": "cuda"})
        job = Subject(given, "tracking").job()
        call = job.evaluator.calls(job.algorithm, job.evaluator.loader("test"))(range(2))
        device.waits.clear()
        call.run()
    assert device.waits.total() == 0
