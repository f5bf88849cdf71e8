"""The checks. Each raises an error that says how to fix the fault, or `UnsupportedError` if it does not apply."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, get_args

import torch
from torch import Tensor

from beambench import settings, tuning
from beambench.cache import packed
from beambench.checks.specimens import Oddity, Specimen, Subject, scores, trials
from beambench.errors import BeambenchError, UnsupportedError, explain
from beambench.fitting import fit, restore

_OTHER_SIZES: dict[str, list[dict[str, Any]]] = {
    "precoding": [
        {"antennas": 12, "users": 3, "rf_chains": 4},
        {"antennas": 4, "users": 1, "rf_chains": 1},
        {"antennas": 4, "users": 6, "rf_chains": 4},
    ],
    "link": [{"antennas": 12, "user_antennas": 6, "streams": 2, "rf_chains": 3}, {"user_antennas": 1, "streams": 1}],
    "tracking": [{"antennas": 4, "users": 6, "pilots": 3}, {"antennas": 12, "users": 1, "pilots": 1}],
}
_OR_REFUSE = "If it cannot serve that, raise beambench.UnsupportedError in `prepare`."


@contextmanager
def _case(name: str, cure: str) -> Iterator[None]:
    """A refusal passes: the algorithm would be skipped there."""
    try:
        yield
    except UnsupportedError:
        pass
    except Exception as error:
        raise BeambenchError(f"With {name}: {explain(error)} {cure}") from error


def _same(first: Tensor, second: Tensor, fault: str, cure: str, tolerance: float = 1e-5) -> None:
    if not torch.allclose(first, second, rtol=tolerance, atol=tolerance):
        raise BeambenchError(f"{fault} (by up to {float((first - second).abs().max()):.2g}). {cure}")


def shapes_and_constraints(subject: Subject) -> None:
    scores(subject.usual)


def other_sizes(subject: Subject) -> None:
    for sizes in _OTHER_SIZES[subject.task]:
        with _case(" ".join(f"task.{name}={value}" for name, value in sizes.items()), _OR_REFUSE):
            scores(subject.fitted(**sizes))


def quantised_phases(subject: Subject) -> None:
    if subject.usual.algorithm.hardware == "digital":
        raise UnsupportedError("It has no phase shifters.")
    with _case("task.phase_bits=2", _OR_REFUSE):
        scores(subject.fitted(phase_bits=2))


def determinism(subject: Subject) -> None:
    first = scores(subject.usual)
    cure = "Take random numbers from `problem.random` or `slot.random`, and keep nothing between calls."
    _same(first, scores(subject.usual), "A second call scores otherwise", cure)
    cure = "In `prepare` and `fit`, use the global generators of torch or NumPy, which the harness seeds."
    _same(first, scores(subject.fitted()), "A second fit with the same seed scores otherwise", cure)


def independence_of_batch(subject: Subject) -> None:
    whole = scores(subject.usual)
    for part in (range(1), range(1, whole.shape[1])):
        with _case(f"a batch of {len(part)}", "Give `squeeze` an axis, so that it leaves the batch alone."):
            alone = scores(subject.usual, episodes=part)
        cure = "Take norms, means and stopping rules for each episode, and put networks in evaluation mode."
        _same(whole[:, part], alone, "An episode's score depends on the others in its batch", cure, 2e-3)


def invariance_to_scale(subject: Subject) -> None:
    if subject.task == "tracking":
        raise UnsupportedError("A tracker's inputs always have noise of power 1.")
    scale, levels = 2.0**-23, [condition["snr_db"] for condition in subject.usual.stage.conditions]
    faint = subject.fitted(
        Specimen(scale=scale), normalize="none", snr_db=[level - 20 * math.log10(scale) for level in levels]
    )
    cure = "Take the noise from `problem.noise`, not `setup.snr_db`, and train on `examples.problem(snr_db)`."
    fault = "It scores otherwise when channel and noise are both 138 dB weaker"
    _same(scores(subject.usual).mean(1), scores(faint).mean(1), fault, cure, 0.02)


def causality(subject: Subject) -> None:
    if subject.task != "tracking":
        raise UnsupportedError("It sees one instant.")
    job = subject.usual
    sizes = job.task.sizes("test")
    turn = (sizes.settling + sizes.slots) // 2
    earlier = slice(turn - sizes.settling - settings.values(job.task)["delay"])
    # The first run only shows the future, to a tracker that would remember it.
    runs = [trials(job, on)[0].outcome.sinr[:, earlier] for on in (job, job, *[subject.job(Specimen(turn=turn))] * 2)]
    cure = "Keep all that it remembers in the state that `update` returns, and nothing on `self`."
    _same(runs[1], runs[3], "Its weights depend on later slots", cure)


def hard_channels(subject: Subject) -> None:
    cure = "Add a little to each diagonal that is inverted and each norm that divides."
    for oddity in get_args(Oddity):
        with _case(oddity, cure):
            scores(subject.usual, subject.job(Specimen(oddity)))
    for snr_db in (-30, 40):
        with _case(f"task.snr_db={snr_db}", cure):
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
    cure = "`state` must return all that `fit` set, as a dict of tensors, and `restore` must set it all again."
    with _case("its state saved and loaded", cure):
        tuned = {name: getattr(trained, name) for name in tuning.unset(job.algorithm)}
        restore(job, packed(trained.state()), tuned)
        restored = scores(job)
    _same(scores(subject.usual), restored, "It scores otherwise once saved and loaded", cure)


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
