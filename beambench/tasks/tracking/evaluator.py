"""The course that each tracking episode takes, and a tracker's run along it."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from beambench.algorithms.base import Beamformer
from beambench.channels.loader import Loader
from beambench.channels.source import Description, Sizes, Split
from beambench.common import limits
from beambench.common.errors import UnsupportedError
from beambench.common.randomness import Random
from beambench.metrics import Call
from beambench.tasks import mobility
from beambench.tasks.base import Context, Evaluator
from beambench.tasks.splits import size
from beambench.tasks.tracking.clip import Clip
from beambench.tasks.tracking.episodes import Episodes
from beambench.tasks.tracking.problem import Tracker, TrackingSetup
from beambench.tasks.tracking.simulation import WINDOW, Course, Simulation
from beambench.tasks.tracking.trial import TrackingTrial, slots_of

if TYPE_CHECKING:
    from beambench.tasks.tracking.task import Tracking

MAX_ANTENNAS, MAX_USERS, MAX_PILOTS, MAX_SLOTS = 256, 32, 256, 100_000
_SPEEDS = (3.0, 30.0, 60.0, 120.0, 250.0, 500.0)
_TIMED_SLOTS = 30
_FEWEST_SLOTS = 5  # by default


class TrackingEvaluator(Evaluator["Tracking"]):
    def __init__(self, task: "Tracking", context: Context) -> None:
        data = context.source.describe()
        self.timing = mobility.resolve(data, task.speed_kmh, task.slot_ms, _SPEEDS)
        self.slots = _slots(task, data)
        warmup = task.warmup or min(max(self.slots // 5, 1), 20)
        if warmup >= self.slots:
            raise UnsupportedError(
                f"Episodes of {max(self.slots, 0)} slots leave none to score. Lower task.warmup or task.delay."
            )
        antennas = size("antennas", task.antennas, data.antennas, 8, MAX_ANTENNAS)
        users = size("users", task.users, data.users, 3, MAX_USERS)
        pilots = max(task.pilots, users + antennas) if task.known_channel else task.pilots
        if pilots > MAX_PILOTS:
            raise UnsupportedError(
                f"task.known_channel needs a pilot for each user and antenna, and the limit is {MAX_PILOTS}. "
                "Lower task.antennas."
            )
        self._setup = TrackingSetup(antennas, users, pilots, task.delay, warmup, context.device)
        super().__init__(task, context, self._sizes)
        self._regimes = mobility.conditions(task.snr_db, self.timing, data)
        self.conditions = [{"regime_slots": task.regime_slots}] if task.regime_slots else self._regimes
        sizes = {"antennas": antennas, "users": users, "pilots": pilots, "slots": self.slots, "warmup": warmup}
        self.resolved = sizes | self.timing._asdict()

    @property
    def setup(self) -> TrackingSetup:
        return self._setup

    def _sizes(self, split: Split) -> Sizes:
        slots = self.slots if split == "test" else min(self.slots, WINDOW)
        return Sizes(self.setup.users, self.setup.antennas, slots + self.setup.delay, settling=self.setup.warmup)

    @property
    def fit_identity(self) -> dict[str, Any]:
        """Episodes to fit on are short and hold one regime, so long boards share their fits."""
        return super().fit_identity | {"slots": min(self.slots, WINDOW), "regime_slots": None}

    def chunks(self, loader: Loader) -> Iterator[Loader]:
        sizes = loader.request.sizes
        # On a tiny array, the users' symbols and Gram matrices outgrow what it hears.
        heard = WINDOW * max(sizes.antennas, sizes.users // 8) * max(self.setup.pilots, sizes.users)
        return loader.chunks(max(heard, sizes.slots * sizes.users // 4, 4 * sizes.antennas**2) // 8)

    def validate(self, algorithm: Beamformer) -> None:
        if algorithm.hardware != "digital":
            raise UnsupportedError("Tracking has no hybrid hardware. Declare the tracker digital.")
        if self.splits.normalize == "none":
            heard = 10 * math.log10(self.splits.mean_gain) + max(self.task.snr_db)
            if heard < -40:
                raise UnsupportedError(
                    f"The user would arrive at {heard:.0f} dB, lost in the noise. With task.normalize=none, "
                    "task.snr_db and task.inr_db are transmit power over noise: set them from a link budget."
                )
        if algorithm.defines("report") and (members := len(algorithm.uses())):
            episodes, users = min(len(self.loader("test")), limits.REPORT_EPISODES), self.setup.users
            each_slot = 40 + max(20 * users + 8 * members, 24 * members)  # bytes: to track a member, then to compare
            limits.require_memory(
                episodes * self.slots * each_slot,
                f"The report on {members} trackers in every slot of {episodes:,} episodes",
                "Lower task.episodes or task.slots.",
            )

    def channels(self, loader: Loader) -> Tensor:
        needed = 2 * 8 * len(loader) * self._sizes(loader.request.split).slots * self.setup.users * self.setup.antennas
        limits.require_memory(
            needed, f"{len(loader):,} episodes", "Lower task.episodes, task.train_episodes or task.slots."
        )
        chunks = ([clip.channel for clip in self._mixed_clips(chunk, 0.0)] for chunk in self.chunks(loader))
        return torch.cat([torch.cat(windows, 1) for windows in chunks])

    def examples(self, loader: Loader) -> Episodes:
        return Episodes(
            self.setup, self._segment(loader), loader, self.chunks, self._mixed_clips, self.context.fit_seed
        )

    def trials(self, algorithm: Tracker, chunk: Loader) -> Iterator[TrackingTrial]:
        simulation = self._simulation(chunk)
        for index in range(len(self.conditions)):
            course = self._course(chunk, torch.full((len(chunk),), index))
            yield TrackingTrial(algorithm, simulation, course, self.task.csi_nmse, self.context.fit_seed)

    def calls(self, algorithm: Tracker, chunk: Loader) -> Callable[[range], Call]:
        course = self._course(chunk, torch.full((len(chunk),), len(self.conditions) // 2))
        clip = next(self._simulation(chunk).clips(course, self.task.csi_nmse))

        def call(episodes: range) -> Call:
            part = slice(episodes.start, episodes.stop)
            heard = replace(clip, snapshots=clip.snapshots[part], pilots=clip.pilots[part])
            random = Random(("algorithm", self.context.fit_seed), episodes)
            slots = list(itertools.islice(slots_of(heard, random), _TIMED_SLOTS))

            def run() -> None:
                state: Any = None
                for slot in slots:
                    state = algorithm.update(state, slot)
                    algorithm.weights(state)

            return Call(run, len(episodes) * len(slots))

        return call

    def scores_before(self, slot: int, trial: TrackingTrial) -> Tensor:
        return trial.outcome.sinr[:, : slot - self.setup.warmup - self.task.delay]

    def _simulation(self, loader: Loader) -> Simulation:
        return Simulation(loader, self.setup, self.task.inr_db, self.splits.normalised, self.task.known_channel)

    def _segment(self, loader: Loader) -> int:
        slots = loader.request.sizes.slots - self.task.delay
        return min(self.task.regime_slots or slots, slots) if loader.request.split == "test" else slots

    def _course(self, loader: Loader, regimes: Tensor) -> Course:
        """`regimes` [episode] indexes each episode's condition, unless the board redraws them."""
        request, segment = loader.request, self._segment(loader)
        index = regimes[:, None]
        if self.task.regime_slots and request.split == "test":
            segments = -(-(request.sizes.slots - self.task.delay) // segment)
            index = (request.random("regimes").uniform(segments) * len(self._regimes)).long()
        snr_db = torch.tensor([regime["snr_db"] for regime in self._regimes], dtype=torch.float64)[index]
        steps = None
        if self.timing.slot_ms:
            metres = [mobility.metres_per_slot(regime["speed_kmh"], self.timing.slot_ms) for regime in self._regimes]
            steps = torch.tensor(metres, dtype=torch.float64)[index]
        return Course(snr_db, steps, segment, change=torch.full((len(loader),), request.sizes.slots))

    def _mixed_clips(self, loader: Loader, change_share: float) -> Iterator[Clip]:
        course = self._course(loader, torch.tensor(loader.request.episodes) % len(self._regimes))
        chosen, when = loader.request.random("changes").uniform(2).unbind(-1)
        change = torch.where(chosen < change_share, (course.change * (0.2 + 0.6 * when)).long(), course.change)
        return self._simulation(loader).clips(replace(course, change=change), self.task.csi_nmse)


def _slots(task: "Tracking", data: Description) -> int:
    """Of an episode. By default a window, or as many as a recording has, or as leave it enough episodes."""
    if data.slots is None:
        return task.slots or WINDOW
    available = data.slots - task.delay
    if task.slots:
        return size("slots", task.slots, available, WINDOW, MAX_SLOTS)
    usual = WINDOW if data.usual_slots is None else max(data.usual_slots - task.delay, _FEWEST_SLOTS)
    return min(available, usual, WINDOW)
