"""The tracking task: its settings, and the course that each episode takes."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Self

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from beambench import limits
from beambench.beamformers import Beamformer
from beambench.channels.feed import Feed
from beambench.channels.source import Sizes, Source, Split
from beambench.errors import UnsupportedError
from beambench.metrics import Call
from beambench.randomness import Random
from beambench.tasks import mobility
from beambench.tasks.base import Condition, Decibels, Levels, Speeds, Stage, Task, size
from beambench.tasks.tracking.clip import Clip
from beambench.tasks.tracking.episodes import Episodes
from beambench.tasks.tracking.problem import Tracker, TrackingSetup
from beambench.tasks.tracking.simulation import WINDOW, Course, Simulation
from beambench.tasks.tracking.trial import TrackingTrial, slots_of

MAX_ANTENNAS, MAX_USERS, MAX_PILOTS, MAX_SLOTS = 256, 32, 256, 100_000
_SPEEDS = (3.0, 30.0, 60.0, 120.0, 250.0, 500.0)
_TIMED_SLOTS = 30
_FEWEST_SLOTS = 5  # by default


@dataclass(frozen=True)
class Tracking(Task):
    """Adaptive reception. Unless set: 8 antennas, 3 users, 100 slots, 3 to 500 km/h, 256 test episodes."""

    antennas: Annotated[int, Field(ge=1, le=MAX_ANTENNAS)] | None = None
    users: Annotated[int, Field(ge=1, le=MAX_USERS)] | None = None  # the wanted one and its interferers
    snr_db: Levels = (5.0,)
    inr_db: Decibels = 10.0  # of each interferer
    speed_kmh: Speeds | None = None
    slot_ms: Annotated[float, Field(gt=0, le=1000)] | None = None
    pilots: Annotated[int, Field(ge=1, le=MAX_PILOTS)] = 8
    delay: Annotated[int, Field(ge=0, le=WINDOW)] = 1
    slots: Annotated[int, Field(ge=2, le=MAX_SLOTS)] | None = None
    warmup: Annotated[int, Field(ge=1, lt=WINDOW)] | None = None  # unscored slots: a fifth, and at most 20
    regime_slots: PositiveInt | None = None  # speed and SNR are redrawn from their lists this often
    known_channel: bool = False  # a slot's snapshots give its channels exactly

    def resolve(self, source: Source) -> Self:
        data = source.describe()
        speeds, slot_ms = mobility.resolve(data, self.speed_kmh, self.slot_ms, _SPEEDS)
        held = None if data.slots is None else data.slots - self.delay
        usual = WINDOW if data.usual_slots is None else min(max(data.usual_slots - self.delay, _FEWEST_SLOTS), WINDOW)
        slots = size("slots", self.slots, held if self.slots else held and min(held, usual), WINDOW, MAX_SLOTS)
        warmup = self.warmup or min(max(slots // 5, 1), 20)
        if warmup >= slots:
            raise UnsupportedError(
                f"Episodes of {max(slots, 0)} slots leave none to score. Lower task.warmup or task.delay."
            )
        antennas = size("antennas", self.antennas, data.antennas, 8, MAX_ANTENNAS)
        users = size("users", self.users, data.users, 3, MAX_USERS)
        pilots = max(self.pilots, users + antennas) if self.known_channel else self.pilots
        if pilots > MAX_PILOTS:
            raise UnsupportedError(
                f"task.known_channel needs a pilot for each user and antenna, and the limit is {MAX_PILOTS}. "
                "Lower task.antennas."
            )
        sized = replace(self, antennas=antennas, users=users, pilots=pilots, slots=slots, warmup=warmup)
        return replace(sized, speed_kmh=speeds, slot_ms=slot_ms)._with_episodes(source, test=256, train=10_000)

    def sizes(self, split: Split) -> Sizes:
        slots = min(self.slots or 0, MAX_SLOTS if split == "test" else WINDOW)
        return Sizes(self.users or 0, self.antennas or 0, slots + self.delay, settling=self.warmup or 1)

    def stage(self, source: Source, seed: int, fit_seed: int, device: torch.device) -> "_Stage":
        return _Stage(self, source, seed, fit_seed, device)


class _Stage(Stage[Tracking]):
    @cached_property
    def setup(self) -> TrackingSetup:
        task, sizes = self.task, self.task.sizes("test")
        return TrackingSetup(sizes.antennas, sizes.users, task.pilots, task.delay, sizes.settling, self.device)

    @cached_property
    def _regimes(self) -> list[Condition]:
        return mobility.conditions(self.task.snr_db, (self.task.speed_kmh, self.task.slot_ms), self.source.describe())

    @property
    def conditions(self) -> list[Condition]:
        return [{"regime_slots": self.task.regime_slots}] if self.task.regime_slots else self._regimes

    @property
    def fit_identity(self) -> object:
        """Episodes to fit on are short and hold one regime, so long boards share their fits."""
        short = replace(self.task, slots=min(self.task.slots or 0, WINDOW), regime_slots=None)
        return self._identity(short)

    def chunks(self, feed: Feed) -> Iterator[Feed]:
        sizes = feed.request.sizes
        # On a tiny array, the users' symbols and Gram matrices outgrow what it hears.
        heard = WINDOW * max(sizes.antennas, sizes.users // 8) * max(self.task.pilots, sizes.users)
        return feed.chunks(max(heard, sizes.slots * sizes.users // 4, 4 * sizes.antennas**2) // 8)

    def admit(self, algorithm: Beamformer) -> None:
        if algorithm.hardware != "digital":
            raise UnsupportedError("Tracking has no hybrid hardware. Declare the tracker digital.")
        if self.task.normalize == "none" and (heard := 10 * math.log10(self.mean_gain) + max(self.task.snr_db)) < -40:
            raise UnsupportedError(
                f"The user would arrive at {heard:.0f} dB, lost in the noise. With task.normalize=none, task.snr_db "
                "and task.inr_db are transmit power over noise: set them from a link budget."
            )
        if algorithm.defines("report") and (members := len(algorithm.uses())):
            episodes, users = min(len(self.feed("test")), limits.REPORT_EPISODES), self.setup.users
            each_slot = 40 + max(20 * users + 8 * members, 24 * members)  # bytes: to track a member, then to compare
            limits.require(
                episodes * (self.task.slots or 0) * each_slot,
                f"The report on {members} trackers in every slot of {episodes:,} episodes",
                "Lower task.episodes or task.slots.",
            )
        algorithm.prepare(self.setup)
        limits.admit_networks(algorithm, self.task.folds)

    def channels(self, feed: Feed) -> Tensor:
        sizes = feed.request.sizes
        held = 16 * len(feed) * sizes.slots * sizes.users * sizes.antennas  # bytes: the parts, and the whole
        limits.require(held, f"{len(feed):,} episodes", "Lower task.episodes, task.train_episodes or task.slots.")
        chunks = ([clip.channel for clip in self._mixed_clips(chunk, 0.0)] for chunk in self.chunks(feed))
        return torch.cat([torch.cat(windows, 1) for windows in chunks])

    def examples(self, feed: Feed) -> Episodes:
        return Episodes(self.setup, self._segment(feed), feed, self.chunks, self._mixed_clips, self.fit_seed)

    estimates = examples  # `Episodes` keeps the test truth to itself

    def trials(self, algorithm: Tracker, feed: Feed) -> Iterator[TrackingTrial]:
        simulation = self._simulation(feed)
        for index in range(len(self.conditions)):
            course = self._course(feed, torch.full((len(feed),), index))
            yield TrackingTrial(algorithm, simulation, course, self.task.csi_nmse, self.fit_seed)

    def calls(self, algorithm: Tracker, feed: Feed) -> Callable[[range], Call]:
        course = self._course(feed, torch.full((len(feed),), len(self.conditions) // 2))
        clip = next(self._simulation(feed).clips(course, self.task.csi_nmse))

        def pose(episodes: range) -> Call:
            part = slice(episodes.start, episodes.stop)
            heard = replace(clip, snapshots=clip.snapshots[part], pilots=clip.pilots[part])
            random = Random(("algorithm", self.fit_seed), episodes)
            slots = list(itertools.islice(slots_of(heard, random), _TIMED_SLOTS))

            def run() -> None:
                state: Any = None
                for slot in slots:
                    state = algorithm.update(state, slot)
                    algorithm.weights(state)

            return Call(run, len(episodes) * len(slots))

        return pose

    def _simulation(self, feed: Feed) -> Simulation:
        return Simulation(feed, self.setup, self.task.inr_db, self.normalised, self.task.known_channel)

    def _segment(self, feed: Feed) -> int:
        slots = feed.request.sizes.slots - self.task.delay
        return min(self.task.regime_slots or slots, slots) if feed.request.split == "test" else slots

    def _course(self, feed: Feed, regimes: Tensor) -> Course:
        """`regimes` [episode] indexes each episode's condition, unless the board redraws them."""
        request, segment = feed.request, self._segment(feed)
        index = regimes[:, None]
        if self.task.regime_slots and request.split == "test":
            segments = -(-(request.sizes.slots - self.task.delay) // segment)
            index = (request.random("regimes").uniform(segments) * len(self._regimes)).long()
        snr_db = torch.tensor([regime["snr_db"] for regime in self._regimes], dtype=torch.float64)[index]
        steps = None
        if self.task.slot_ms:
            metres = [mobility.metres_per_slot(regime["speed_kmh"], self.task.slot_ms) for regime in self._regimes]
            steps = torch.tensor(metres, dtype=torch.float64)[index]
        return Course(snr_db, steps, segment, change=torch.full((len(feed),), request.sizes.slots))

    def _mixed_clips(self, feed: Feed, change_share: float) -> Iterator[Clip]:
        course = self._course(feed, torch.tensor(feed.request.episodes) % len(self._regimes))
        chosen, when = feed.request.random("changes").uniform(2).unbind(-1)
        change = torch.where(chosen < change_share, (course.change * (0.2 + 0.6 * when)).long(), course.change)
        return self._simulation(feed).clips(replace(course, change=change), self.task.csi_nmse)
