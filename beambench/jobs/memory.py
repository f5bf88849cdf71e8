"""Refuses a job whose scores or networks would not fit in memory."""

import inspect

from torch import nn

from beambench.algorithms.base import Beamformer, leaves
from beambench.common.limits import require_memory
from beambench.jobs.job import Job
from beambench.metrics import Metric, Ratio


def check_scores(job: Job) -> None:
    """Each metric keeps a value for every episode and condition, and a ratio its numerator and denominator too."""
    arrays = sum(
        3 if inspect.signature(metric.measure).return_annotation is Ratio else 1
        for metric in job.metrics.values()
        if isinstance(metric, Metric)
    )
    episodes, conditions = job.evaluator.splits.episodes, len(job.evaluator.conditions)
    require_memory(
        4 * arrays * conditions * episodes,
        f"The scores of {episodes:,} episodes under {conditions:,} conditions",
        "Lower task.episodes, list fewer values in task.snr_db or task.speed_kmh, or choose a few metrics=[...].",
    )


def check_networks(algorithm: Beamformer, folds: int | None) -> None:
    """Each fold keeps a copy of the prepared algorithm's weights and their gradients."""
    if folds and algorithm.defines("fit"):
        weights = sum(value.nbytes for value in leaves(algorithm) if isinstance(value, nn.Parameter))
        moments = 2 * weights  # of the one optimiser at work
        require_memory(
            2 * weights * folds + moments, f"Networks for {folds} folds", "Lower task.folds or task.antennas."
        )
