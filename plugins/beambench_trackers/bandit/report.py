"""Judges a bandit's choices against each of its arms run alone."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

_WINDOW, _HITS = 10, 8  # the bandit settles on an arm with a pick that begins 8 in 10 slots
_CHECKPOINTS = (8, 4, 2, 1)  # regret is given after an eighth of the scored slots, a quarter, and so on


def gain(loss: Tensor, fixed: dict[str, Tensor], interval: Callable[[Tensor], float | None]) -> dict[str, float]:
    """Over the arm with the least mean loss, paired by episode. Losses are in dB, [episode, slot]."""
    best = min(fixed, key=lambda name: float(fixed[name].mean()))
    gains = (fixed[best] - loss).mean(1)
    figures = {f"loss of {name} alone (dB)": float(alone.mean()) for name, alone in fixed.items()}
    figures["gain over the best fixed arm (dB)"] = float(gains.mean())
    if (ci95 := interval(gains)) is not None:
        figures["± its 95 % interval (dB)"] = ci95
    return figures


def selection(loss: Tensor, choice: Tensor, alone: Tensor, allowed: Tensor, segments: Tensor) -> dict[str, float]:
    """Accuracy, regret and re-adaptation, against the allowed arm with the least loss over each segment.

    `loss` and `choice` are [episode, slot], `alone` [episode, slot, arm], `allowed` [slot, arm], `segments` [slot].
    """
    lengths = segments.unique_consecutive(return_counts=True)[1].tolist()
    means = torch.cat([part.mean(1, keepdim=True).expand_as(part) for part in alone.split(lengths, 1)], 1)
    best = means.masked_fill(~allowed, math.inf).argmin(-1)
    regret = (loss - alone.gather(-1, best[..., None])[..., 0]).mean(0)
    figures = {"selection accuracy (%)": 100 * float((choice == best).double().mean())}
    for slots in (math.ceil(len(regret) / share) for share in _CHECKPOINTS):
        figures[f"regret a slot, first {slots:,} scored (dB)"] = float(regret[:slots].mean())
    return figures | _readaptation(best.split(lengths, 1), (choice == best).split(lengths, 1))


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
