"""The checks. Each raises an error that says how to fix the fault, or `UnsupportedError` if it does not apply."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import get_args

import torch
from torch import Tensor

from beambench.algorithms import tuning
from beambench.common.errors import BeambenchError, UnsupportedError, explain
from beambench.jobs.cache import packed
from beambench.jobs.checks.subject import HardCase, MadeUp, Subject, scores, trials
from beambench.jobs.fitting import fit, restore
from beambench.tasks import SnapshotTask

_OR_REFUSE = "If it cannot serve that, raise beambench.UnsupportedError in `prepare`."


@contextmanager
def _case(name: str, advice: str) -> Iterator[None]:
    """A refusal passes: the algorithm would be skipped there."""
    try:
        yield
    except UnsupportedError:
        pass
    except Exception as error:
        raise BeambenchError(f"With {name}: {explain(error)} {advice}") from error


def _same(first: Tensor, second: Tensor, fault: str, advice: str, tolerance: float = 1e-5) -> None:
    if not torch.allclose(first, second, rtol=tolerance, atol=tolerance):
        raise BeambenchError(f"{fault} (by up to {float((first - second).abs().max()):.2g}). {advice}")


def shapes_and_constraints(subject: Subject) -> None:
    scores(subject.usual)


def other_sizes(subject: Subject) -> None:
    for sizes in subject.task.check_cases:
        with _case(" ".join(f"task.{name}={value}" for name, value in sizes.items()), _OR_REFUSE):
            scores(subject.fitted(**sizes))


def quantised_phases(subject: Subject) -> None:
    if subject.usual.algorithm.hardware == "digital" or not hasattr(subject.task, "phase_bits"):
        raise UnsupportedError("It has no phase shifters.")
    with _case("task.phase_bits=2", _OR_REFUSE):
        scores(subject.fitted(phase_bits=2))


def determinism(subject: Subject) -> None:
    first = scores(subject.usual)
    advice = "Take random numbers from `problem.random` or `slot.random`, and keep nothing between calls."
    _same(first, scores(subject.usual), "A second call scores otherwise", advice)
    advice = "In `prepare` and `fit`, use the global generators of torch or NumPy, which the harness seeds."
    _same(first, scores(subject.fitted()), "A second fit with the same seed scores otherwise", advice)


def independence_of_batch(subject: Subject) -> None:
    whole = scores(subject.usual)
    for part in (range(1), range(1, whole.shape[1])):
        with _case(f"a batch of {len(part)}", "Give `squeeze` an axis, so that it leaves the batch alone."):
            alone = scores(subject.usual, episodes=part)
        advice = "Take norms, means and stopping rules for each episode, and put networks in evaluation mode."
        _same(whole[:, part], alone, "An episode's score depends on the others in its batch", advice, 2e-3)


def invariance_to_scale(subject: Subject) -> None:
    if not isinstance(subject.usual.task, SnapshotTask):
        raise UnsupportedError("Its inputs always have noise of power 1.")

    def size(scale: float) -> float:
        evaluator = subject.job(MadeUp(scale=scale), normalize="none").evaluator
        return float(evaluator.channels(evaluator.loader("test")).norm())

    order = round(math.log2(size(2) / size(1)))  # 2 if the task's channel is a product of two
    levels = [condition["snr_db"] + 20 * math.log10(2**23) for condition in subject.usual.evaluator.conditions]
    faint = subject.fitted(MadeUp(scale=2 ** (-23 / max(order, 1))), normalize="none", snr_db=levels)
    advice = "Take the noise from `problem.noise`, not `setup.snr_db`, and train on `examples.problem(snr_db)`."
    fault = "It scores otherwise when channel and noise are both 138 dB weaker"
    _same(scores(subject.usual).mean(1), scores(faint).mean(1), fault, advice, 0.02)


def causality(subject: Subject) -> None:
    job = subject.usual
    sizes = job.evaluator.splits.sizes("test")
    turn = (sizes.settling + sizes.slots) // 2
    runs = []
    for on in (job, subject.job(MadeUp(turn=turn))):
        trials(job, on)  # this run only shows the future, to an algorithm that would remember it
        runs.append(job.evaluator.scores_before(turn, trials(job, on)[0]))
    advice = "Keep all that it remembers in the state that `update` returns, and nothing on `self`."
    _same(runs[0], runs[1], "Its weights depend on later slots", advice)


def hard_channels(subject: Subject) -> None:
    advice = "Add a little to each diagonal that is inverted and each norm that divides."
    for hard_case in get_args(HardCase):
        with _case(hard_case, advice):
            scores(subject.usual, subject.job(MadeUp(hard_case)))
    for snr_db in (-30, 40):
        with _case(f"task.snr_db={snr_db}", advice):
            scores(subject.usual, subject.job(snr_db=snr_db))


def saving_and_loading(subject: Subject) -> None:
    trained = subject.usual.algorithm
    if not trained.defines("fit"):
        raise UnsupportedError("It has no `fit`.")
    if not trained.defines("state"):
        raise UnsupportedError("It has no `state`, so every run fits it again.")
    job = subject.job()
    for member in job.members.values():
        fit(member, cached=False)
    advice = "`state` must return all that `fit` set, as a dict of tensors, and `restore` must set it all again."
    with _case("its state saved and loaded", advice):
        tuned = {name: getattr(trained, name) for name in tuning.unset(job.algorithm)}
        restore(job, packed(trained.state()), tuned)
        restored = scores(job)
    _same(scores(subject.usual), restored, "It scores otherwise once saved and loaded", advice)


RULES: list[Callable[[Subject], None]] = [
    shapes_and_constraints,
    other_sizes,
    quantised_phases,
    determinism,
    independence_of_batch,
    invariance_to_scale,
    causality,
    hard_channels,
    saving_and_loading,
]
