"""Scores precoders that were computed elsewhere, from the problems that `beambench export` wrote."""

import copy
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

import beambench
from beambench.algorithms import INCIDENTAL, Hardware, Precomputed
from beambench.channels import Stored, read_arrays
from beambench.tasks import problem_id

_TOLERANCE = 1e-4  # on a problem's id: far over rounding, and far under the distance to another problem


@dataclass
class File(Precomputed, beambench.Precoder, beambench.LinkBeamformer):
    """Answers to the problems of `beambench export`: F, or F_RF and F_BB; in a link also W, or W_RF and W_BB."""

    tasks = ("precoding", "link")
    _conjugated = ""  # the ends, of F and W

    path: Path = field(metadata=INCIDENTAL)
    label: str | None = None  # the row's name, by default the path. Files for several seeds share one

    def __post_init__(self) -> None:
        self.label = self.label or str(self.path)

    def __str__(self) -> str:
        return str(self.path)

    def exported_settings(self) -> str | None:
        with suppress(beambench.BeambenchError):  # the run will report it, and a sweep's other jobs go on
            stored = read_arrays(self.path, ["settings"]).get("settings")  # not kept: a sweep asks all its files
            if stored is not None and stored.dtype.kind == "U":
                text = "".join(np.ravel(stored[(slice(None),) * len(stored.shape)]))
                return text if text.startswith('{"dataset":') else None  # or else it is the user's own variable
        return None

    def conjugates(self) -> dict[str, "File"]:
        copies = {}
        for ends in ("F", "W", "FW") if "W" in self._answers else ("F",):
            other = copies[" and ".join(ends)] = copy.copy(self)
            other._conjugated = ends
        return copies

    @cached_property
    def hardware(self) -> Hardware:  # type: ignore[override]
        if "F_RF" not in self._stored:
            return "digital"
        return "fully_connected" if self._array("F_RF", 4).all() else "partially_connected"

    def prepare(self, setup: beambench.Setup | beambench.LinkSetup) -> None:
        from scipy.spatial import KDTree

        ids = self._array("id", 3, matrices=False).real
        if isinstance(setup, beambench.LinkSetup):
            ends, digital_axes = ["F", "W"], 5  # [snr, episode, subcarrier, row, column]
        else:
            ends, digital_axes = ["F"], 4
        stages = {"": digital_axes} if self.hardware == "digital" else {"_RF": 4, "_BB": digital_axes}
        self._answers = {
            end: [self._answer(end + stage, axes, ids.shape[:2]) for stage, axes in stages.items()] for end in ends
        }
        if ids.shape[-1] != 5 or not np.isfinite(ids).all():
            raise beambench.BeambenchError(f"`id` in {self.path} is not the exported one. Save it unchanged.")
        self._ids = KDTree(ids.reshape(-1, 5))

    def precode(self, problem: beambench.Problem) -> Tensor | beambench.Hybrid:
        return self._look_up(problem)[0]

    def design(self, problem: beambench.LinkProblem) -> beambench.Transceiver:
        return beambench.Transceiver(*self._look_up(problem))

    def _look_up(self, problem: beambench.Problem | beambench.LinkProblem) -> list[Tensor | beambench.Hybrid]:
        ids = problem_id(problem.channel, problem.noise).numpy()
        distance, index = self._ids.query(ids, distance_upper_bound=_TOLERANCE)
        if np.isinf(distance).any():
            raise beambench.UnsupportedError(f"{self.path} answers other problems. {self._advice()}")
        answers: list[Tensor | beambench.Hybrid] = []
        for end, stored in self._answers.items():
            stages = [torch.from_numpy(x[index].conj() if end in self._conjugated else x[index]) for x in stored]
            answers.append(beambench.Hybrid(*stages) if len(stages) == 2 else stages[0])
        return answers

    def _advice(self) -> str:
        if settings := self.exported_settings():
            return (
                f"Its export's settings are {settings}. Leave out yours that differ. If none does, then the channels "
                "have changed since, or its `id` and `settings` come from different exports."
            )
        return (
            "It holds no `settings`, so give the same dataset, task settings and seed as to "
            "`beambench export`: its file holds the whole command, as `command`. If that names a file or a "
            "measured set and has no task.normalize, add task.normalize=user; if it has task.normalize=dataset "
            "and task.episodes=N but no task.gain_episodes, add task.gain_episodes=N. If commit b9b6650 "
            "exported it from o1_60_replica, room or techtile, which have changed, score it with that commit."
        )

    @cached_property
    def _stored(self) -> dict[str, Stored]:
        return read_arrays(self.path, ["id", "F", "F_RF", "F_BB", "W", "W_RF", "W_BB"])

    def _array(self, name: str, axes: int, matrices: bool = True) -> NDArray[Any]:
        """The named array, with its axes in NumPy's order. MATLAB drops last axes of length 1."""
        if name not in self._stored or not self._stored[name].holds("iufc"):
            raise beambench.BeambenchError(
                f"{self.path} has no array `{name}`, only: {', '.join(filter(None, self._stored)) or 'none by name'}. "
                "Save F, or F_RF and F_BB, beside the exported `id`; for a link, W or W_RF and W_BB too."
            )
        stored = self._stored[name]
        array = stored[(slice(None),) * len(stored.shape)]
        if self.path.suffix.lower() == ".mat" and array.ndim <= axes:
            array = array.reshape(array.shape + (1,) * (axes - array.ndim)).T
            return array.swapaxes(-2, -1) if matrices else array
        if array.ndim != axes:
            raise beambench.BeambenchError(
                f"`{name}` in {self.path} has {array.ndim} axes, and this task needs {axes}. "
                "Check its shape, and give task=link if it is a link's."
            )
        return array

    def _answer(self, name: str, axes: int, problems: tuple[int, ...]) -> NDArray[np.complex128]:
        """The answers under that name, with the SNR and the episode as one axis: [problem, ...]."""
        array = self._array(name, axes)
        if array.shape[:2] != problems:
            layout = f"{name}[s,e]"
            if self.path.suffix.lower() == ".mat":
                layout = f"{name}(:,:,k,e,s)" if axes == 5 else f"{name}(:,:,e,s)"
            raise beambench.BeambenchError(
                f"`{name}` in {self.path} has shape {list(self._stored[name].shape)}. {layout} must be the matrix "
                f"for episode e of {problems[1]} at SNR s of {problems[0]}."
            )
        filled = array.reshape(*problems, -1).any(-1)
        if not filled.all():
            snr, episode = np.argwhere(~filled)[0] + 1
            raise beambench.BeambenchError(
                f"`{name}` in {self.path} is all zero for episode {episode} at SNR {snr} (counting from 1). "
                "Answer every problem, or export fewer with task.episodes."
            )
        return array.reshape(-1, *array.shape[2:]).astype(np.complex128)
