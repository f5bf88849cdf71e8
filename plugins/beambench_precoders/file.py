"""Scores precoders that were computed elsewhere, from the problems that `beambench export` wrote."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

import beambench

_TOLERANCE = 1e-4  # on a problem's id: far over rounding, and far under the distance to another problem


@dataclass
class File(beambench.Precoder, beambench.LinkBeamformer):
    """Answers to the problems of `beambench export`: F, or F_RF and F_BB; in a link also W, or W_RF and W_BB."""

    tasks = ("precoding", "link")
    precomputed = True

    path: Path = field(metadata=beambench.INCIDENTAL)
    label: str | None = None  # the row's name, by default the path. Files for several seeds share one

    def __post_init__(self) -> None:
        self.label = self.label or str(self.path)

    @cached_property
    def hardware(self) -> beambench.Hardware:  # type: ignore[override]
        if "F_RF" not in self._stored:
            return "digital"
        return "fully_connected" if self._array("F_RF", 4).all() else "partially_connected"

    def prepare(self, setup: beambench.Setup | beambench.LinkSetup) -> None:
        from scipy.spatial import KDTree

        link = isinstance(setup, beambench.LinkSetup)
        ids = self._array("id", 3, matrices=False).real
        stages = {"": 4 + link} if self.hardware == "digital" else {"_RF": 4, "_BB": 4 + link}
        self._answers = {
            end: [self._answer(end + stage, axes, ids.shape[:2]) for stage, axes in stages.items()]
            for end in "FW"[: 1 + link]
        }
        if ids.shape[-1] != 5 or not np.isfinite(ids).all():
            raise beambench.BeambenchError(f"`id` in {self.path} is not the exported one. Save it unchanged.")
        self._ids = KDTree(ids.reshape(-1, 5))

    def precode(self, problem: beambench.Problem) -> Tensor | beambench.Hybrid:
        return self._look_up(problem)[0]

    def design(self, problem: beambench.LinkProblem) -> beambench.Transceiver:
        return beambench.Transceiver(*self._look_up(problem))

    def _look_up(self, problem: beambench.Problem | beambench.LinkProblem) -> list[Tensor | beambench.Hybrid]:
        ids = beambench.problem_id(problem.channel, problem.noise).numpy()
        distance, index = self._ids.query(ids, distance_upper_bound=_TOLERANCE)
        if np.isinf(distance).any():
            raise beambench.UnsupportedError(
                f"{self.path} answers other problems. Give the same dataset, task settings and seed as to "
                "`beambench export`: its file holds the whole command, as `command`. If that names a file or a "
                "measured set and has no task.normalize, add task.normalize=user; if it has task.normalize=dataset "
                "and task.episodes=N but no task.gain_episodes, add task.gain_episodes=N. If commit b9b6650 "
                "exported it from o1_60_replica, room or techtile, which have changed, score it with that commit."
            )
        ends = [[torch.from_numpy(stage[index]) for stage in stages] for stages in self._answers.values()]
        return [beambench.Hybrid(*stages) if len(stages) == 2 else stages[0] for stages in ends]

    @cached_property
    def _stored(self) -> dict[str, beambench.Stored]:
        return beambench.read_arrays(self.path)

    def _array(self, name: str, axes: int, matrices: bool = True) -> NDArray[Any]:
        """In NumPy's order. MATLAB drops last axes of length 1."""
        if name not in self._stored or not self._stored[name].holds("iufc"):
            raise beambench.BeambenchError(
                f"{self.path} has no array `{name}`, only: {', '.join(filter(None, self._stored)) or 'none by name'}. "
                "Save F, or F_RF and F_BB, beside the exported `id`; for a link, W or W_RF and W_BB too."
            )
        stored = self._stored[name]
        array = stored[(slice(None),) * len(stored.shape)]
        if self.path.suffix.lower() == ".mat" and array.ndim <= axes:
            array = array[(..., *[None] * (axes - array.ndim))].T
            return array.swapaxes(-2, -1) if matrices else array
        if array.ndim != axes:
            raise beambench.BeambenchError(
                f"`{name}` in {self.path} has {array.ndim} axes, and this task needs {axes}. "
                "Check its shape, and give task=link if it is a link's."
            )
        return array

    def _answer(self, name: str, axes: int, problems: tuple[int, ...]) -> NDArray[np.complex128]:
        """[problem, ...]"""
        array = self._array(name, axes)
        if array.shape[:2] != problems:
            layout = f"{name}(:,:,{'k,' * (axes - 4)}e,s)" if self.path.suffix.lower() == ".mat" else f"{name}[s,e]"
            raise beambench.BeambenchError(
                f"`{name}` in {self.path} has shape {list(self._stored[name].shape)}. {layout} must be the matrix "
                f"for episode e of {problems[1]} at SNR s of {problems[0]}."
            )
        if not (filled := array.reshape(*problems, -1).any(-1)).all():
            snr, episode = np.argwhere(~filled)[0] + 1
            raise beambench.BeambenchError(
                f"`{name}` in {self.path} is all zero for episode {episode} at SNR {snr} (counting from 1). "
                "Answer every problem, or export fewer with task.episodes."
            )
        return array.reshape(-1, *array.shape[2:]).astype(np.complex128)
