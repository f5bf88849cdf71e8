"""A job fits in 4 GB of memory, or is refused before any long work."""

import inspect
from typing import TYPE_CHECKING

from torch import nn

from beambench.beamformers import Beamformer, held
from beambench.errors import UnsupportedError
from beambench.metrics import Metric, Ratio

if TYPE_CHECKING:
    from beambench.job import Job

REPORT_EPISODES = 10_000  # the most that an algorithm's report sees
_ROOM = 3.75e9  # bytes: what Python, torch and one chunk of episodes leave of 4 GB


def require(size: float, what: str, cure: str) -> None:
    """Refuse `what` if its `size` in bytes does not fit."""
    if size > _ROOM:
        raise UnsupportedError(f"{what} would take {size / 1e9:,.1f} GB of memory, and the limit is 3.75 GB. {cure}")


def admit_scores(job: "Job") -> None:
    """Each metric keeps a value for every episode and condition, and a ratio its numerator and denominator too."""
    arrays = sum(
        3 if inspect.signature(metric.measure).return_annotation is Ratio else 1
        for metric in job.metrics.values()
        if isinstance(metric, Metric)
    )
    episodes, conditions = job.task.episodes or 0, len(job.stage.conditions)
    require(
        4 * arrays * conditions * episodes,
        f"The scores of {episodes:,} episodes under {conditions:,} conditions",
        "Lower task.episodes, list fewer values in task.snr_db or task.speed_kmh, or choose a few metrics=[...].",
    )


def admit_networks(algorithm: Beamformer, folds: int | None) -> None:
    """Each fold keeps a copy of the prepared algorithm's weights and their gradients."""
    if folds and algorithm.defines("fit"):
        weights = sum(value.nbytes for value in held(algorithm) if isinstance(value, nn.Parameter))
        moments = 2 * weights  # of the one optimiser at work
        require(2 * weights * folds + moments, f"Networks for {folds} folds", "Lower task.folds or task.antennas.")
