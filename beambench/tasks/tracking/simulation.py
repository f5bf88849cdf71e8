"""Turns a source's channels into what the array hears, a window of slots at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import torch
from torch import Tensor

from beambench.channels.arrays import phasor
from beambench.channels.feed import Feed
from beambench.channels.source import Motion
from beambench.errors import BeambenchError
from beambench.linalg import abs2
from beambench.tasks.tracking.clip import Clip
from beambench.tasks.tracking.problem import TrackingSetup

WINDOW = 100  # slots. Random numbers are drawn by window, so this is part of the task's definition.
_MAX_POWER_DB = 50  # over the noise: past this, single precision no longer holds the noise in a covariance


@dataclass(frozen=True)
class Course:
    """What happens in each episode. Speed and SNR are [episode, segment]."""

    snr_db: Tensor
    metres_per_slot: Tensor | None  # None for a recording
    segment: int  # slots
    change: Tensor  # [episode]: the slot at which every channel is redrawn, or one past the end

    def level(self, slots: range) -> Tensor:
        return self.snr_db[:, self._segments(slots)]

    def motion(self, slots: range) -> Motion | None:
        if self.metres_per_slot is None:
            return None
        index, step = self._segments(slots), self.metres_per_slot
        before = (step.cumsum(1) - step)[:, index] * self.segment
        return Motion(before + step[:, index] * (torch.tensor(slots) - index * self.segment), step[:, index])

    def _segments(self, slots: range) -> Tensor:
        return (torch.tensor(slots) // self.segment).clamp_max(self.snr_db.shape[1] - 1)


@dataclass
class Simulation:
    """One chunk of episodes. Noise and symbols are the same whatever the course."""

    feed: Feed
    setup: TrackingSetup
    inr_db: float
    normalised: Callable[[Tensor, Tensor], Tensor]
    known_channel: bool
    _latest: dict[range, tuple[Tensor, Tensor]] = field(default_factory=dict)

    @property
    def slots(self) -> int:
        return self.feed.request.sizes.slots - self.setup.delay

    def clips(self, course: Course, csi_nmse: float) -> Iterator[Clip]:
        delay, device = self.setup.delay, self.setup.device
        windows = [range(start, min(start + WINDOW, self.slots)) for start in range(0, self.slots, WINDOW)]
        ahead = [range(slots.start and slots.start + delay, slots.stop + delay) for slots in windows]
        channel = torch.empty(0, dtype=torch.complex64, device=device)
        for slots, drawn in zip(windows, self._channels(course, ahead), strict=True):
            channel = torch.cat([channel, drawn.to(device)], 1)[:, -len(slots) - delay :]
            heard, (symbols, noise) = channel[:, : len(slots)], self._symbols_and_noise(slots)
            snapshots = noise.clone()
            for user in range(self.setup.users):
                snapshots.addcmul_(heard[:, :, user, :, None], symbols[:, :, user, None])
            if csi_nmse:  # an error in the channel that the pilots reveal, the same for every method
                white = self.feed.request.random(f"csi {slots.start}").complex_normal(len(slots), heard.shape[-1])
                error = white.to(heard) * (csi_nmse * abs2(heard[:, :, 0]).mean(-1, keepdim=True)).sqrt()
                snapshots.addcmul_(error[..., None], symbols[:, :, 0, None])
            yield Clip(snapshots, symbols[:, :, 0].clone(), channel[:, delay:], slots)

    def start(self, course: Course) -> Tensor:
        """The channels of the first slot, before the users' powers are applied: [episode, user, antenna]."""
        return next(self._take(course, [range(1)], 0))[:, 0].to(self.setup.device)

    def _channels(self, course: Course, windows: list[range]) -> Iterator[Tensor]:
        """[episode, slot, user, antenna] for each window, at the users' powers."""
        changes = bool((course.change < windows[-1].stop).any())
        takes = [self._take(course, windows, take) for take in range(1 + changes)]
        for slots, first, *second in zip(windows, *takes, strict=True):
            changed = (torch.tensor(slots) >= course.change[:, None])[..., None, None]
            channel = torch.where(changed, second[0], first) if second else first
            level = torch.full(channel.shape[:3], self.inr_db, dtype=torch.float64)
            level[..., 0] = course.level(slots)
            channel = channel * 10 ** (level[..., None] / 20)
            power_db = 10 * abs2(channel).mean((1, 3)).log10()
            if power_db.max() > _MAX_POWER_DB or power_db[:, 0].min() < -3 * _MAX_POWER_DB:
                raise BeambenchError(
                    f"Users arrive at {power_db.min():.0f} to {power_db.max():.0f} dB over the noise, and the limits "
                    f"are {-3 * _MAX_POWER_DB} and {_MAX_POWER_DB}. Change task.snr_db, task.inr_db or task.normalize."
                )
            yield channel.to(torch.complex64)

    def _take(self, course: Course, windows: list[range], take: int) -> Iterator[Tensor]:
        previous, gain = None, None
        for slots in windows:
            values, latest_gain = self.feed.window(slots, course.motion(slots), previous, take).draw()
            previous, gain = values[:, -1], latest_gain if gain is None else gain
            yield self.normalised(values, gain)[:, :, 0, :, 0]

    def _symbols_and_noise(self, slots: range) -> tuple[Tensor, Tensor]:
        """[episode, slot, user, pilot] and [episode, slot, antenna, pilot]"""
        if slots not in self._latest:
            setup, random = self.setup, self.feed.request.random(f"reception {slots.start}")
            signs = torch.where(random.uniform(len(slots), setup.users, setup.pilots, 2) < 0.5, -1, 1).float()
            symbols = torch.view_as_complex(signs * 0.5**0.5).to(setup.device)
            if self.known_channel:
                sequences = _orthogonal(symbols[:, :, 0], setup.users + setup.antennas)
                symbols, noise = sequences[:, :, : setup.users], sequences[:, :, setup.users :]
            else:
                noise = random.complex_normal(len(slots), setup.antennas, setup.pilots).to(symbols)
            self._latest = {slots: (symbols, noise)}
        return self._latest[slots]


def _orthogonal(pilots: Tensor, count: int) -> Tensor:
    """The pilots, then sequences of unit power orthogonal to them and each other: [..., pilot] -> [..., count, pilot].

    With these as the interferers' symbols and the noise, a slot's sample statistics are the true ones.
    """
    length = pilots.shape[-1]
    turns = torch.outer(torch.arange(count), torch.arange(length)) % length / length
    return pilots[..., None, :] * phasor(2 * torch.pi * turns).to(pilots)
