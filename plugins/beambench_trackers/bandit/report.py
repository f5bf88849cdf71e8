"""Judges a bandit's choices against each of its arms run alone."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

_WINDOW, _HITS = 10, 8  # the bandit settles on an arm with a pick that begins 8 in 10 slots
_CHECKPOINTS = (8, 4, 2, 1)  # regret is given after an eighth of the scored slots, a quarter, and so on

Interval = Callable[[Tensor], float | None]  # of the mean of one value for each episode


def gain(loss: Tensor, fixed: dict[str, Tensor], interval: Interval) -> dict[str, float]:
    """Over the arm with the least mean loss, paired by episode. Losses are in dB, [episode, slot]."""
    best = min(fixed, key=lambda name: float(fixed[name].mean()))
    figures = {f"loss of {name} alone (dB)": float(alone.mean()) for name, alone in fixed.items()}
    return figures | _mean("gain over the best fixed arm (dB)", fixed[best] - loss, interval)


def selection(
    loss: Tensor, choice: Tensor, alone: Tensor, allowed: Tensor, segments: Tensor, interval: Interval
) -> dict[str, float]:
    """Accuracy, regret and re-adaptation, against an oracle that plays each segment's best allowed arm.

    `loss` and `choice` are [episode, slot], `alone` [episode, slot, arm], `allowed` [slot, arm], `segments` [slot].
    """
    lengths = segments.unique_consecutive(return_counts=True)[1].tolist()
    means = torch.cat([part.mean(1, keepdim=True).expand_as(part) for part in alone.split(lengths, 1)], 1)
    best = means.masked_fill(~allowed, math.inf).argmin(-1)
    oracle = alone.gather(-1, best[..., None])[..., 0]
    regret, right = loss - oracle, choice == best
    fixed = alone[..., allowed.all(0)]
    half = math.ceil(len(segments) / 2)
    figures = _mean("loss of the oracle (dB)", oracle, interval)
    lead = fixed[..., fixed.mean((0, 1)).argmin()] - oracle
    figures |= _mean("the oracle's gain over the best fixed arm (dB)", lead, interval)
    figures |= _mean("selection accuracy (%)", 100 * right.double(), interval)
    figures |= _mean("selection accuracy, second half (%)", 100 * right[:, -half:].double(), interval)
    for slots in (math.ceil(len(segments) / share) for share in _CHECKPOINTS):
        figures[f"regret a slot, first {slots:,} scored (dB)"] = float(regret[:, :slots].mean())
    figures |= _mean("fall of regret a slot between the halves (dB)", regret[:, :half] - regret[:, -half:], interval)
    return figures | _readaptation(best.split(lengths, 1), right.split(lengths, 1))


def _mean(name: str, values: Tensor, interval: Interval) -> dict[str, float]:
    """Of `values` [episode, slot], and under "± name" half its 95 % interval."""
    ci95 = interval(values.mean(1))
    return {name: float(values.mean())} | ({} if ci95 is None else {f"± {name}": ci95})


def _readaptation(best: tuple[Tensor, ...], right: tuple[Tensor, ...]) -> dict[str, float]:
    """Over the segments whose best arm is new. One in which the bandit never settles counts as its whole length."""
    waits, arrivals = [], []
    for before, now, hits in zip(best, best[1:], right[1:], strict=False):
        if hits.shape[1] >= _WINDOW:
            windows = hits[before[:, -1] != now[:, 0]].unfold(1, _WINDOW, 1)
            arrived, first = (windows[..., 0] & (windows.sum(-1) >= _HITS)).max(1)
            waits += torch.where(arrived, first, hits.shape[1]).tolist()
            arrivals += arrived.tolist()
    if not waits:
        return {}
    return {
        "slots to re-adapt, censored": sum(waits) / len(waits),
        "changes re-adapted to (%)": 100 * sum(arrivals) / len(arrivals),
    }
