"""Steps a tracker through its episodes, and holds the result as metrics see it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from beambench.common.errors import InvalidOutputError
from beambench.common.randomness import Random
from beambench.linalg import abs2, rate, sinr
from beambench.tasks.tracking.clip import Clip, output_gains
from beambench.tasks.tracking.problem import Slot, Tracker
from beambench.tasks.tracking.simulation import Course, Simulation


@dataclass(frozen=True)
class Track:
    """What a tracker's weights achieved on the true channels, in each scored slot."""

    gains: Tensor  # [episode, slot, user]: wᴴh at ‖w‖ = 1, so that the noise has power 1
    optimum: Tensor  # [episode, slot]

    @property
    def sinr(self) -> Tensor:
        """[episode, slot]"""
        return sinr(self.gains[..., None, :].to(torch.complex128), 1.0)[..., 0].clamp_min(1e-30)

    @property
    def rate(self) -> Tensor:
        """The mean of log2(1 + SINR): [episode]."""
        return rate(self.sinr).mean(-1)

    @property
    def loss_db(self) -> Tensor:
        """10·log10(optimum / SINR): [episode, slot]."""
        return 10 * (self.optimum.clamp_min(1e-30) / self.sinr).log10()


def slots_of(clip: Clip, random: Random) -> Iterator[Slot]:
    """Copies, so that a tracker can neither reach later slots nor spoil them."""
    for offset, index in enumerate(clip.slots):
        yield Slot(clip.snapshots[:, offset].clone(), clip.pilots[:, offset].clone(), index, random)


def follow(tracker: Tracker, clips: Iterable[Clip], random: Random, first: int) -> Track:
    """Run a tracker from the start of its episodes, and score it from slot `first`."""
    state: Any = None
    gains, optima = [], []
    for clip in clips:
        weights = torch.empty_like(clip.snapshots[..., 0], dtype=torch.complex128)
        for offset, slot in enumerate(slots_of(clip, random)):
            state = tracker.update(state, slot)
            weights[:, offset] = _checked(tracker.weights(state), weights[:, offset].shape)
        skipped = max(first - clip.slots.start, 0)
        _check_values(weights[:, skipped:], clip.slots[skipped:])
        gains.append(output_gains(clip.channel[:, skipped:], weights[:, skipped:]).to(torch.complex64))
        optima.append(clip.optimum[:, skipped:])
    return Track(torch.cat(gains, 1), torch.cat(optima, 1))


def _checked(weights: object, shape: torch.Size) -> Tensor:
    if not isinstance(weights, Tensor) or weights.shape != shape:
        found = f"of shape {list(weights.shape)}" if isinstance(weights, Tensor) else f"a {type(weights).__name__}"
        raise InvalidOutputError(f"Its weights are {found}. Return a tensor [batch, antenna] = {list(shape)}.")
    return weights.detach()


def _check_values(weights: Tensor, slots: range) -> None:
    power = abs2(weights).sum(-1)
    for bad, fault in ((~power.isfinite(), "diverged: its weights are not finite"), (power == 0, "gave zero weights")):
        if bad.any():
            slot = slots[int(bad.any(0).nonzero()[0])]
            raise InvalidOutputError(f"It {fault} in slot {slot}. Lower its step size, or raise its loading.")


class TrackingTrial:
    """One batch under one condition, as a tracking metric sees it. `variant` gives outcomes under other settings."""

    noise = 1.0

    def __init__(self, tracker: Tracker, simulation: Simulation, course: Course, csi_nmse: float, fit_seed: int):
        self._tracker, self._simulation, self._course, self._fit_seed = tracker, simulation, course, fit_seed
        self._tracks: dict[tuple[float, bool], Track] = {}
        self.csi_nmse = csi_nmse
        self.outcome = self.variant(csi_nmse=csi_nmse)

    @property
    def checksum(self) -> Tensor:
        """Two positive numbers that depend on the true channels alone: [episode, 2]."""
        return self.outcome.optimum[:, [0, -1]].sqrt()

    @property
    def channel(self) -> Tensor:
        """The truth in the first slot, before the SNR and INR are applied: [episode, user, antenna]."""
        return self._simulation.start(self._course)

    def random(self, purpose: str) -> Random:
        """Random numbers that are the same for every algorithm and condition."""
        return self._simulation.loader.request.random(f"metric {purpose}")

    def variant(self, *, csi_nmse: float, change: bool = False) -> Track:
        """With `change`, every channel is redrawn mid-episode, and the track starts at that slot."""
        if (csi_nmse, change) not in self._tracks:
            simulation, course, first = self._simulation, self._course, self._simulation.setup.warmup
            if change:
                first = simulation.slots // 2
                course = replace(course, change=torch.full_like(course.change, first))
            random = Random(("algorithm", self._fit_seed), simulation.loader.request.episodes)
            self._tracks[csi_nmse, change] = follow(self._tracker, simulation.clips(course, csi_nmse), random, first)
        return self._tracks[csi_nmse, change]
