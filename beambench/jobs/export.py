"""Problems as arrays in a file, for algorithms that live in another language."""

import io
import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from beambench.common import limits
from beambench.common.errors import BeambenchError, UnsupportedError
from beambench.common.files import write_atomically
from beambench.jobs.arena import Arena
from beambench.tasks import problem_id
from beambench.tasks.downlink.stage import MAX_TRAINING_ENTRIES, TransmitStage


def matlab_order(array: NDArray[Any], matrices: bool) -> NDArray[Any]:
    """H[e] becomes H(:,:,e): the axes in reverse, but for those of a matrix."""
    return (array.swapaxes(-2, -1) if matrices else array).T


def export(arena: Arena, path: Path, command: str) -> dict[str, NDArray[Any]]:
    """Write the board's problems as an algorithm meets them, and return what was written."""
    if path.suffix.lower() not in (".mat", ".npz"):
        raise BeambenchError(f"Cannot write {path}. End its name in .mat or .npz.")
    if path.exists():
        raise BeambenchError(f"{path} exists already. Delete it, or choose another name.")
    arrays, content = _problems(arena, path.suffix.lower() == ".mat"), io.BytesIO()
    if path.suffix.lower() == ".mat":
        from scipy.io import savemat

        arrays = {name: matlab_order(array, name.startswith("H")) for name, array in arrays.items()}
        savemat(content, arrays | {"command": command})
    else:
        np.savez(content, command=command, **arrays)  # type: ignore[arg-type]
    write_atomically(path, content.getvalue())
    return arrays


def _check_size(stage: TransmitStage[Any], matlab: bool) -> None:
    test, snrs = stage.loader("test"), len(stage.task.snr_db)
    episodes = len(test) + (stage.task.train_episodes or 0)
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


def _problems(arena: Arena, matlab: bool) -> dict[str, NDArray[Any]]:
    stage = arena.evaluator
    if not isinstance(stage, TransmitStage):
        raise BeambenchError("A file would show a tracker its future slots. Write the tracker in Python.")
    if stage.task.folds:
        raise BeambenchError("One fold's training channels are another's test. Leave task.folds unset.")
    _check_size(stage, matlab)
    test, setup = stage.loader("test"), stage.setup
    posed = {"": stage.estimates(test)}
    for split in ("train", "validation"):
        try:
            posed[f"_{split}"] = stage.examples(stage.loader(split))
        except UnsupportedError:  # the dataset is all test
            continue
    tensors: dict[str, Tensor] = {}
    for suffix, examples in posed.items():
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
