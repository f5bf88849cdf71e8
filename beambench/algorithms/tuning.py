"""The one search by which classical methods set their free parameters."""

import itertools
import math
from collections.abc import Callable, Iterable
from functools import cache
from typing import TypeVar, cast

from beambench.common.errors import InvalidOutputError
from beambench.common.progress import progress
from beambench.common.settings import Tunable

Number = TypeVar("Number", int, float)

_MAX_ROUNDS = 4


class _TunableFloat(float, Tunable): ...


class _TunableInt(int, Tunable): ...


def tunable(start: Number, candidates: Iterable[Number]) -> Number:
    """A setting's default, to be tuned on validation episodes unless the user sets it. It acts as `start`."""
    default = _TunableInt(start) if isinstance(start, int) else _TunableFloat(start)
    default.grid = sorted({start, *candidates})
    return cast(Number, default)


def unset(algorithm: object) -> dict[str, Tunable]:
    return {name: value for name, value in vars(algorithm).items() if isinstance(value, Tunable)}


def tune(algorithm: object, loss: Callable[[], float]) -> dict[str, float]:
    """Set the algorithm's tunable settings, and return them.

    Each in turn walks along its candidates for as long as the loss falls, until none moves.
    """
    grids = {name: default.grid for name, default in unset(algorithm).items()}
    best = {name: grid.index(getattr(algorithm, name)) for name, grid in grids.items()}

    def apply(indices: Iterable[int]) -> dict[str, float]:
        values = {name: grids[name][index] for name, index in zip(grids, indices, strict=True)}
        vars(algorithm).update(values)
        return values

    @cache
    def loss_at(*indices: int) -> float:
        apply(indices)
        try:
            return loss()
        except InvalidOutputError:  # it diverged
            return math.inf

    settled = 0
    for name in progress(itertools.chain(*[grids] * _MAX_ROUNDS), "tuning"):
        start = best[name]
        for walk in (reversed(range(start)), range(start + 1, len(grids[name]))):
            for index in walk if best[name] == start else ():
                other, current = best | {name: index}, loss_at(*best.values())
                if loss_at(*other.values()) < current:
                    best = other
                elif current < math.inf:
                    break
        settled = settled + 1 if best[name] == start else 1
        if settled == len(grids):
            break
    return apply(best.values())
