"""The settings that precoding and link share, and how both pose a source's channels."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Annotated, Any, Self, TypeVar, cast

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from beambench.algorithms import tuning
from beambench.algorithms.base import Beamformer
from beambench.channels.loader import Loader
from beambench.channels.source import Description, Motion, Normalization, Source
from beambench.common import limits
from beambench.common.errors import BeambenchError, UnsupportedError
from beambench.metrics import Call
from beambench.tasks import mobility
from beambench.tasks.base import Condition, Levels, Speeds, Stage, Task
from beambench.tasks.downlink.trial import Achieved, TransmitExamples, TransmitSetup, Trial

MAX_EPISODE_ENTRIES = 2**24
MAX_TRAINING_ENTRIES = 2**26  # 1 GB of channels
_KEPT_BYTES = 2**30  # of a chunk's channels and outcomes, from one SNR to the next
_SPEEDS = (3.0, 30.0, 120.0)


class _Unset(str):
    """A default that the source may replace. It equals `user`, since boards' ids name only other values."""


_USER_UNLESS_SET = cast(Normalization, _Unset("user"))


@dataclass(frozen=True)
class TransmitTask(Task):
    normalize: Normalization = _USER_UNLESS_SET
    rf_chains: PositiveInt | None = None
    phase_bits: Annotated[int, Field(ge=1, le=12)] | None = None
    snr_db: Levels = (-10.0, -5.0, 0.0, 5.0, 10.0, 15.0, 20.0)
    delay: Annotated[int, Field(ge=0, le=100)] = 0  # slots between the estimate and its use
    speed_kmh: Speeds | None = None
    slot_ms: Annotated[float, Field(gt=0, le=1000)] | None = None

    def _with_normalization(self, source: Source) -> Self:
        if not isinstance(self.normalize, _Unset):
            return self
        return replace(self, normalize="dataset" if source.gain_fades(self.sizes("test")) else "user")

    def _keeps_scale(self, source: Source) -> bool:
        return source.gain_fades(self.sizes("test"))

    def _with_timing(self, data: Description) -> Self:
        if not self.delay:
            if self.speed_kmh or self.slot_ms:
                raise BeambenchError("Speed matters only if the estimate is old. Add task.delay=1 or more.")
            return self
        speeds, slot_ms = mobility.resolve(data, self.speed_kmh, self.slot_ms, _SPEEDS)
        if data.slots is not None and self.delay >= data.slots:
            raise UnsupportedError(f"The dataset's episodes have {data.slots} slots. Lower task.delay.")
        return replace(self, speed_kmh=speeds, slot_ms=slot_ms)


T = TypeVar("T", bound=TransmitTask)


class TransmitStage(Stage[T]):
    kind: type[TransmitExamples[Any]]

    @property
    @abstractmethod
    def setup(self) -> TransmitSetup: ...

    @property
    @abstractmethod
    def outcome_entries(self) -> int:
        """Of one episode's precoder and gains."""

    @abstractmethod
    def axes_used(self, values: Tensor) -> Tensor:
        """The task's own axes of [episode, subcarrier, user, user_antenna, antenna]."""

    @abstractmethod
    def admit_hardware(self, algorithm: Beamformer) -> None: ...

    @cached_property
    def common_setup(self) -> dict[str, Any]:
        task, antennas = self.task, self.task.antennas or 0
        return {
            "antennas": antennas,
            "rf_chains": task.rf_chains,
            "snr_db": task.snr_db,
            "device": self.device,
            "phase_bits": task.phase_bits,
            "rows": self.source.rows(antennas),
            "gain_db": 10 * math.log10(self.mean_gain) if task.normalize == "none" else 0.0,
        }

    @cached_property
    def conditions(self) -> list[Condition]:
        return mobility.conditions(self.task.snr_db, (self.task.speed_kmh, self.task.slot_ms), self.source.describe())

    def chunks(self, loader: Loader) -> Iterator[Loader]:
        sizes = loader.request.sizes
        shifters = sizes.antennas * min(self.task.rf_chains or 0, sizes.antennas)
        return loader.chunks(max(sizes.slots * math.prod(loader.request.shape[1:]), sizes.users**2, shifters))

    def admit(self, algorithm: Beamformer) -> None:
        entries = math.prod(self.loader("test").request.shape[1:])
        if entries * (self.task.delay + 1) > MAX_EPISODE_ENTRIES:
            raise UnsupportedError(
                f"One episode would have over {MAX_EPISODE_ENTRIES:,} channel entries. "
                "Lower the antennas, task.subcarriers or task.delay."
            )
        learns = algorithm.defines("fit") or tuning.unset(algorithm)
        if learns and entries * (self.task.train_episodes or 0) > MAX_TRAINING_ENTRIES:
            raise UnsupportedError(
                f"The training channels would have over {MAX_TRAINING_ENTRIES:,} entries. "
                f"Lower task.train_episodes to {MAX_TRAINING_ENTRIES // entries:,} or fewer."
            )
        if algorithm.defines("report"):
            episodes = min(len(self.loader("test")), limits.REPORT_EPISODES)
            what = f"The {episodes:,} channels of the algorithm's report, and a copy to work on,"
            limits.require_memory(2 * 16 * entries * episodes, what, "Lower task.episodes or the antennas.")
        self.admit_hardware(algorithm)
        algorithm.prepare(self.setup)

    def examples(self, loader: Loader, speed_kmh: float | None = None) -> TransmitExamples[Any]:
        """Without a speed, the board's speeds take turns among the episodes."""
        speeds = self.task.speed_kmh if speed_kmh is None else (speed_kmh,)
        if self.task.delay:
            return self._examples(loader, *self._joined(loader, lambda chunk: self._ends(chunk, speeds)))
        channel = self.channels(loader)
        return self._examples(loader, channel, channel)

    def _examples(self, loader: Loader, channel: Tensor, later: Tensor) -> TransmitExamples[Any]:
        request = loader.request
        key = (request.split, request.seed)
        return self.kind(channel, later, self.setup, key, self.fit_seed, request.episodes, self.task.csi_nmse)

    def _joined(self, loader: Loader, draw: Callable[[Loader], Sequence[Tensor]]) -> list[Tensor]:
        """Each of the tensors [episode, ...] that `draw` gives for a chunk, for all. Nothing is held twice."""
        joined: list[Tensor] = []
        for chunk in self.chunks(loader):
            parts, start = draw(chunk), chunk.request.episodes.start - loader.request.episodes.start
            joined = joined or [part.new_empty(len(loader), *part.shape[1:], device=self.device) for part in parts]
            for whole, part in zip(joined, parts, strict=True):
                whole[start : start + len(chunk)].copy_(part)
        return joined

    def _ends(self, loader: Loader, speeds: tuple[float, ...] | None) -> tuple[Tensor, Tensor]:
        """The channel when it is estimated, and when it is used."""
        # Slot 0 is drawn by itself, so that it is the same channel whatever the delay and the speed.
        values, gain = loader.draw()
        slots = range(1, self.task.delay + 1)
        later, _ = loader.window(slots, self._motion(loader, slots, speeds), previous=values[:, 0]).draw()
        return self._last_slot(values, gain), self._last_slot(later, gain)

    def _last_slot(self, values: Tensor, gain: Tensor) -> Tensor:
        return self.axes_used(self.normalised(values[:, -1:], gain)[:, 0])

    def _motion(self, loader: Loader, slots: range, speeds: tuple[float, ...] | None) -> Motion | None:
        if not (speeds and self.task.slot_ms):
            return None
        metres = [mobility.metres_per_slot(speed, self.task.slot_ms) for speed in speeds]
        turns = torch.tensor(loader.request.episodes) % len(speeds)
        step = torch.tensor(metres, dtype=torch.float64)[turns, None].expand(-1, len(slots))
        return Motion(step * torch.tensor(slots), step)

    def channels(self, loader: Loader) -> Tensor:
        size = 16 * len(loader) * math.prod(loader.request.shape)
        limits.require_memory(
            size, f"{len(loader):,} channels", "Lower task.episodes, task.train_episodes or the antennas."
        )
        return self._joined(loader, lambda chunk: [self._last_slot(*chunk.draw())])[0]

    def estimates(self, loader: Loader) -> TransmitExamples[Any]:
        def estimated(chunk: Loader) -> TransmitExamples[Any]:
            channel = self.channels(chunk)
            return self._examples(chunk, channel, channel).with_error(self.task.csi_nmse)

        [channel] = self._joined(loader, lambda chunk: [estimated(chunk).channel])
        examples = self._examples(loader, channel, channel)
        key = (*examples.key, "estimate") if self.task.csi_nmse else examples.key  # a further error is another
        return replace(examples, key=key, csi_nmse=0.0)

    def trials(self, algorithm: Beamformer, loader: Loader) -> Iterator[Trial]:
        def at(speed: float | None) -> tuple[TransmitExamples[Any], Achieved]:
            truth = self.examples(loader, speed)
            return truth, truth.achieved(algorithm)

        speeds: list[float | None] = [*self.task.speed_kmh] if self.task.speed_kmh else [None]
        # A speed holds both ends' channels and, as metrics vary the CSI error, two estimates and three outcomes.
        size = 16 * len(loader) * (4 * math.prod(loader.request.shape) + 3 * self.outcome_entries)
        fitting = speeds if len(speeds) == 1 else speeds[: _KEPT_BYTES // size]
        kept = {speed: at(speed) for speed in fitting}  # the others are drawn again at each SNR
        for condition in self.conditions:
            speed = condition.get("speed_kmh")
            yield Trial(*(kept.get(speed) or at(speed)), condition["snr_db"])

    def calls(self, algorithm: Beamformer, loader: Loader) -> Callable[[range], Call]:
        condition = self.conditions[len(self.conditions) // 2]
        estimates = self.estimates(loader)

        def pose(episodes: range) -> Call:
            part = replace(estimates, channel=estimates.channel[episodes.start : episodes.stop], episodes=episodes)
            return Call(partial(part.answer, algorithm, part.problem(condition["snr_db"])), len(episodes))

        return pose
