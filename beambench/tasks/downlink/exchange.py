"""Problems as arrays, for algorithms that live in another language."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from beambench.common import limits
from beambench.common.errors import BeambenchError, UnsupportedError
from beambench.common.randomness import Random
from beambench.tasks.snapshot_evaluator import MAX_TRAINING_ENTRIES, SnapshotEvaluator


def problem_id(channel: Tensor, noise: Tensor) -> Tensor:
    """What tells a problem from any other, and hardly moves with rounding: [batch, ...], [batch] -> [batch, 5]."""
    entries = channel.flatten(1).to("cpu", torch.complex128)
    directions = Random(("problem id",), range(entries.shape[1])).complex_normal(2) * entries.shape[1] ** -0.5
    return torch.cat([torch.view_as_real(entries @ directions).flatten(1), noise.cpu().double().log()[:, None]], 1)


def _check_size(evaluator: SnapshotEvaluator, matlab: bool) -> None:
    test, snrs = evaluator.loader("test"), len(evaluator.task.snr_db)
    episodes = len(test) + evaluator.splits.train_episodes
    entries = episodes * math.prod(test.request.shape)
    if entries > MAX_TRAINING_ENTRIES:
        raise BeambenchError(
            f"The file would have over {MAX_TRAINING_ENTRIES:,} channel entries. "
            "Lower task.episodes or task.train_episodes."
        )
    channels, noises, ids = 16 * entries, 8 * snrs * episodes, 40 * snrs * len(test)
    copy = max(channels // 2, noises, ids) if matlab else 0  # of the array that is being written
    limits.require_memory(
        2.25 * (channels + noises + ids) + copy,  # the arrays, and the growing file
        f"Writing {episodes:,} episodes at {snrs} SNRs",
        "Lower task.episodes or task.train_episodes, or list fewer values in task.snr_db.",
    )


def problems(evaluator: SnapshotEvaluator, matlab: bool) -> dict[str, NDArray[Any]]:
    """The test estimates and the training channels as an algorithm meets them, with the noise and the sizes."""
    if evaluator.task.folds:
        raise BeambenchError("One fold's training channels are another's test. Leave task.folds unset.")
    _check_size(evaluator, matlab)
    test, setup = evaluator.loader("test"), evaluator.setup
    parts = {"": evaluator.estimates(test)}
    for split in ("train", "validation"):
        try:
            parts[f"_{split}"] = evaluator.examples(evaluator.loader(split))
        except UnsupportedError:  # the dataset is all test
            continue
    tensors: dict[str, Tensor] = {}
    for suffix, examples in parts.items():
        noises, ids = [], []
        for snr_db in setup.snr_db:
            problem = examples.problem(snr_db)
            noises.append(problem.noise)
            ids.append(problem_id(problem.channel, problem.noise))
        tensors |= {f"H{suffix}": problem.channel.cdouble(), f"noise{suffix}": torch.stack(noises).double()}
        tensors.setdefault("id", torch.stack(ids))
    sizes = {name: getattr(setup, name, None) for name in ("snr_db", "rf_chains", "streams", "phase_bits")}
    arrays = {name: tensor.numpy(force=True) for name, tensor in tensors.items()}
    return arrays | {name: np.array(value, float) for name, value in sizes.items() if value is not None}
