"""The one search by which classical methods set their free parameters."""

import math
from collections.abc import Callable, Iterable
from functools import cache
from typing import TypeVar, cast

from beambench.common.errors import InvalidOutputError
from beambench.common.progress import progress
from beambench.common.settings import Tunable, assign

Number = TypeVar("Number", int, float)

_MAX_ROUNDS = 4


class _TunableFloat(float, Tunable): ...


class _TunableInt(int, Tunable): ...


def tunable(start: Number, candidates: Iterable[Number]) -> Number:
    """Mark a setting's default as one to tune over `candidates`, on validation episodes. Until then it acts as `start`.

    A value that the user gives is never tuned, even if it equals `start`. `tune` has an example.
    """
    default = _TunableInt(start) if isinstance(start, int) else _TunableFloat(start)
    default.grid = sorted({start, *candidates})
    return cast(Number, default)


def unset(algorithm: object) -> dict[str, Tunable]:
    """Return the tunable settings that still have their defaults."""
    return {name: value for name, value in vars(algorithm).items() if isinstance(value, Tunable)}


def tune(algorithm: object, loss: Callable[[], float]) -> dict[str, float]:
    """Set the algorithm's `tunable` settings by a coordinate search for the least `loss()`, and return their values.

    Each setting in turn steps down its candidates while the loss falls, or else up, until none of them moves.

    >>> lms = SimpleNamespace(step=tunable(0.5, [0.1, 0.2, 1.0]))
    >>> tune(lms, lambda: (lms.step - 0.25) ** 2)
    {'step': 0.2}
    """
    grids = {name: default.grid for name, default in unset(algorithm).items()}
    best = {name: grid[grid.index(getattr(algorithm, name))] for name, grid in grids.items()}  # as plain numbers

    @cache
    def loss_at(**values: float) -> float:
        assign(algorithm, values)
        try:
            return loss()
        except InvalidOutputError:  # it diverged
            return math.inf

    def descend(name: str, candidates: Iterable[float]) -> None:
        for value in candidates:
            current = loss_at(**best)
            if loss_at(**best | {name: value}) < current:
                best[name] = value
            elif current < math.inf:  # from a value that diverges, look further
                return

    settled = 0  # settings that have been searched since the last one moved, that one included
    for name in progress(list(grids) * _MAX_ROUNDS, "tuning"):
        start = best[name]
        descend(name, [value for value in reversed(grids[name]) if value < start])
        if best[name] == start:
            descend(name, [value for value in grids[name] if value > start])
        settled = settled + 1 if best[name] == start else 1
        if settled == len(grids):
            break
    assign(algorithm, best)
    return best
