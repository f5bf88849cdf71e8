"""The settings that precoding and link share, and how both pose a source's channels."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Annotated, Any, Self, TypeVar, cast

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from beambench import tuning
from beambench.beamformers import Beamformer
from beambench.channels.feed import Feed
from beambench.channels.source import Description, Motion, Normalization, Source
from beambench.errors import BeambenchError, UnsupportedError
from beambench.metrics import Call
from beambench.tasks import mobility
from beambench.tasks.base import Condition, Levels, Speeds, Stage, Task
from beambench.tasks.transmit.trial import TransmitExamples, TransmitSetup, Trial

MAX_EPISODE_ENTRIES = 2**24
MAX_TRAINING_ENTRIES = 2**26  # 1 GB of channels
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

    def chunks(self, feed: Feed) -> Iterator[Feed]:
        sizes = feed.request.sizes
        shifters = sizes.antennas * min(self.task.rf_chains or 0, sizes.antennas)
        return feed.chunks(max(sizes.slots * math.prod(feed.request.shape[1:]), sizes.users**2, shifters))

    def admit(self, algorithm: Beamformer) -> None:
        self.admit_hardware(algorithm)
        entries = math.prod(self.feed("test").request.shape[1:])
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
        algorithm.prepare(self.setup)

    def examples(self, feed: Feed, speed_kmh: float | None = None) -> TransmitExamples[Any]:
        """Without a speed, the board's speeds take turns among the episodes."""
        speeds = self.task.speed_kmh if speed_kmh is None else (speed_kmh,)
        ends = [self._ends(chunk, speeds) for chunk in self.chunks(feed)]
        channel = torch.cat([first for first, _ in ends]).to(self.device)
        later = torch.cat([last for _, last in ends]).to(self.device) if self.task.delay else channel
        request = feed.request
        key = (request.split, request.seed)
        return self.kind(channel, later, self.setup, key, self.fit_seed, request.episodes, self.task.csi_nmse)

    def _ends(self, feed: Feed, speeds: tuple[float, ...] | None) -> tuple[Tensor, Tensor]:
        """The channel when it is estimated, and when it is used."""
        # Slot 0 is drawn by itself, so that it is the same channel whatever the delay and the speed.
        values, gain = feed.draw()
        estimated = used = self.axes_used(self.normalised(values, gain)[:, 0]).contiguous()
        if self.task.delay:
            slots = range(1, self.task.delay + 1)
            values, _ = feed.window(slots, self._motion(feed, slots, speeds), previous=values[:, 0]).draw()
            used = self.axes_used(self.normalised(values[:, -1:], gain)[:, 0]).contiguous()
        return estimated, used

    def _motion(self, feed: Feed, slots: range, speeds: tuple[float, ...] | None) -> Motion | None:
        if not (speeds and self.task.slot_ms):
            return None
        metres = [mobility.metres_per_slot(speed, self.task.slot_ms) for speed in speeds]
        turns = torch.tensor(feed.request.episodes) % len(speeds)
        step = torch.tensor(metres, dtype=torch.float64)[turns, None].expand(-1, len(slots))
        return Motion(step * torch.tensor(slots), step)

    def channels(self, feed: Feed) -> Tensor:
        return self.examples(feed).channel

    def estimates(self, feed: Feed, speed_kmh: float | None = None) -> TransmitExamples[Any]:
        estimated = self.examples(feed, speed_kmh).with_error(self.task.csi_nmse)
        return replace(estimated, later=estimated.channel, csi_nmse=0.0)

    def trials(self, algorithm: Beamformer, feed: Feed) -> Iterator[Trial]:
        speeds: list[float | None] = [*self.task.speed_kmh] if self.task.speed_kmh else [None]
        truths = {speed: self.examples(feed, speed) for speed in speeds}
        achieved = {speed: truth.achieved(algorithm) for speed, truth in truths.items()}
        for condition in self.conditions:
            speed = condition.get("speed_kmh")
            yield Trial(truths[speed], achieved[speed], condition["snr_db"])

    def calls(self, algorithm: Beamformer, feed: Feed) -> Callable[[range], Call]:
        condition = self.conditions[len(self.conditions) // 2]
        estimates = self.estimates(feed, condition.get("speed_kmh"))

        def pose(episodes: range) -> Call:
            part = replace(estimates, channel=estimates.channel[episodes.start : episodes.stop], episodes=episodes)
            return Call(partial(part.answer, algorithm, part.problem(condition["snr_db"])), len(episodes))

        return pose
