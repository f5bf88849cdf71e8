"""Draws a snapshot task's channels, and runs an algorithm on them under each condition."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from beambench.algorithms import tuning
from beambench.algorithms.base import Beamformer
from beambench.channels.loader import Loader
from beambench.channels.source import Motion
from beambench.common import settings
from beambench.common.errors import BeambenchError, UnsupportedError
from beambench.common.limits import REPORT_EPISODES, require_memory
from beambench.metrics.base import Call
from beambench.tasks import mobility
from beambench.tasks.base import Context, Evaluator
from beambench.tasks.examples import Achieved, Examples, Trial

if TYPE_CHECKING:
    from beambench.tasks.snapshot import SnapshotTask

MAX_EPISODE_ENTRIES = 2**24
MAX_TRAINING_ENTRIES = 2**26  # 1 GB of channels
_KEPT_BYTES = 2**30  # of a chunk's channels and outcomes, from one SNR to the next
_SIZES = ("users", "antennas", "subcarriers", "user_antennas")
_SPEEDS = (3.0, 30.0, 120.0)


class SnapshotEvaluator(Evaluator["SnapshotTask"]):
    def __init__(self, task: "SnapshotTask", context: Context) -> None:
        source, data = context.source, context.source.describe()
        sizes = replace(task.sizes(data), slots=task.delay + 1)
        if min(sizes.users, sizes.antennas, sizes.subcarriers, sizes.user_antennas) < 1:
            raise BeambenchError(f"The task asks for {sizes}. Each size must be at least 1.")
        self.timing = mobility.Timing(None, None)
        if task.delay:
            self.timing = mobility.resolve(data, task.speed_kmh, task.slot_ms, _SPEEDS)
            if data.slots is not None and task.delay >= data.slots:
                raise UnsupportedError(f"The dataset's episodes have {data.slots} slots. Lower task.delay.")
        elif task.speed_kmh or task.slot_ms:
            raise BeambenchError("Speed matters only if the estimate is old. Add task.delay=1 or more.")
        super().__init__(task, context, lambda _: sizes, source.gain_fades(sizes))
        self.conditions = mobility.conditions(task.snr_db, self.timing, data)
        common = {"antennas": sizes.antennas, "snr_db": task.snr_db, "device": self.device}
        common["rows"] = source.rows(sizes.antennas)
        self._setup = task.setup(sizes, source, common)
        added = {name: value for name, value in vars(self._setup).items() if name not in (*common, "gain_db", "sizes")}
        found = {name: getattr(sizes, name) for name in _SIZES} | added | self.timing._asdict()
        unset = [name for name, value in settings.values(task).items() if value is None]
        self.resolved = {name: found[name] for name in unset if name in found}
        self.task = self.filled_task  # so that its outcome and its algorithms see no unset size
        self._entries = sizes.subcarriers * sizes.users * sizes.user_antennas * sizes.antennas  # in one slot

    @cached_property
    def setup(self) -> Any:
        if self.splits.normalize != "none":
            return self._setup
        return replace(self._setup, gain_db=10 * math.log10(self.splits.mean_gain))

    def chunks(self, loader: Loader) -> Iterator[Loader]:
        return loader.chunks(max((self.task.delay + 1) * self._entries, self.task.working_entries(self._setup)))

    def validate(self, algorithm: Beamformer) -> None:
        entries, episodes = self._entries, min(len(self.loader("test")), REPORT_EPISODES)
        if entries * (self.task.delay + 1) > MAX_EPISODE_ENTRIES:
            raise UnsupportedError(
                f"One episode would have over {MAX_EPISODE_ENTRIES:,} channel entries. "
                "Lower the antennas, task.subcarriers or task.delay."
            )
        learns = algorithm.defines("fit") or tuning.unset(algorithm)
        if learns and entries * self.splits.train_episodes > MAX_TRAINING_ENTRIES:
            raise UnsupportedError(
                f"The training channels would have over {MAX_TRAINING_ENTRIES:,} entries. "
                f"Lower task.train_episodes to {MAX_TRAINING_ENTRIES // entries:,} or fewer."
            )
        if algorithm.defines("report"):
            what = f"The {episodes:,} channels of the algorithm's report, and a copy to work on,"
            require_memory(2 * 16 * entries * episodes, what, "Lower task.episodes or the antennas.")
        self.task.validate(algorithm, self._setup)

    def channels(self, loader: Loader) -> Tensor:
        advice = "Lower task.episodes, task.train_episodes or the antennas."
        require_memory(16 * len(loader) * self._entries, f"{len(loader):,} channels", advice)
        return self._joined(loader, lambda chunk: [self._last_slot(*chunk.draw())])[0]

    def examples(self, loader: Loader, speed_kmh: float | None = None) -> Examples:
        """Without a speed, the board's speeds take turns among the episodes."""
        speeds = self.timing.speed_kmh if speed_kmh is None else (speed_kmh,)
        if self.task.delay:
            return self._examples(loader, *self._joined(loader, lambda chunk: self._before_and_after(chunk, speeds)))
        channel = self.channels(loader)
        return self._examples(loader, channel, channel)

    def estimates(self, loader: Loader) -> Examples:
        def estimated(chunk: Loader) -> list[Tensor]:
            channel = self.channels(chunk)
            return [self._examples(chunk, channel, channel).with_error(self.task.csi_nmse).channel]

        [channel] = self._joined(loader, estimated)
        examples = self._examples(loader, channel, channel)
        key = (*examples.key, "estimate") if self.task.csi_nmse else examples.key  # a further error is another
        return replace(examples, key=key, csi_nmse=0.0)

    def trials(self, algorithm: Beamformer, chunk: Loader) -> Iterator[Trial]:
        def at(speed: float | None) -> tuple[Examples, Achieved]:
            truth = self.examples(chunk, speed)
            return truth, truth.achieved(algorithm)

        speeds: Sequence[float | None] = self.timing.speed_kmh or [None]
        # A speed holds both slots' channels and, as metrics vary the CSI error, two estimates and three outcomes.
        size = 16 * len(chunk) * (4 * self._entries + 3 * self.task.outcome_entries(self._setup))
        fitting = speeds if len(speeds) == 1 else speeds[: _KEPT_BYTES // size]
        kept = {speed: at(speed) for speed in fitting}  # the others are drawn again at each SNR
        for condition in self.conditions:
            speed = condition.get("speed_kmh")
            yield Trial(*(kept.get(speed) or at(speed)), condition["snr_db"])

    def calls(self, algorithm: Beamformer, chunk: Loader) -> Callable[[range], Call]:
        snr_db = self.conditions[len(self.conditions) // 2]["snr_db"]
        estimates = self.estimates(chunk)

        def call(episodes: range) -> Call:
            part = replace(estimates, channel=estimates.channel[episodes.start : episodes.stop], episodes=episodes)
            return Call(partial(self.task.answer, algorithm, part.problem(snr_db)), len(episodes))

        return call

    def _examples(self, loader: Loader, channel: Tensor, later: Tensor) -> Examples:
        request = loader.request
        key = (request.split, request.seed)
        return Examples(channel, later, self.setup, self.task, self.context, key, request.episodes, self.task.csi_nmse)

    def _joined(self, loader: Loader, draw: Callable[[Loader], Sequence[Tensor]]) -> list[Tensor]:
        """Each of the tensors [episode, ...] that `draw` gives for a chunk, for all. Nothing is in memory twice."""
        joined: list[Tensor] = []
        for chunk in self.chunks(loader):
            parts, start = draw(chunk), chunk.request.episodes.start - loader.request.episodes.start
            if not joined:
                joined = [part.new_empty(len(loader), *part.shape[1:], device=self.device) for part in parts]
            for whole, part in zip(joined, parts, strict=True):
                whole[start : start + len(chunk)].copy_(part)
        return joined

    def _before_and_after(self, chunk: Loader, speeds: tuple[float, ...] | None) -> tuple[Tensor, Tensor]:
        """The channel when it is estimated, and when it is used."""
        # Slot 0 is drawn by itself, so that it is the same channel whatever the delay and the speed.
        values, gain = chunk.draw()
        slots, motion = range(1, self.task.delay + 1), None
        if speeds and self.timing.slot_ms:
            metres = [mobility.metres_per_slot(speed, self.timing.slot_ms) for speed in speeds]
            turns = torch.tensor(chunk.request.episodes) % len(speeds)
            step = torch.tensor(metres, dtype=torch.float64)[turns, None].expand(-1, len(slots))
            motion = Motion(step * torch.tensor(slots), step)
        later, _ = chunk.window(slots, motion, previous=values[:, 0]).draw()
        return self._last_slot(values, gain), self._last_slot(later, gain)

    def _last_slot(self, values: Tensor, gain: Tensor) -> Tensor:
        return self.task.channel(self.splits.normalised(values[:, -1:], gain)[:, 0])
