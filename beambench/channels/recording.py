"""The one sampler that splits a recorded array, cuts it into episodes and groups its positions into users."""

import bisect
import copy
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, Self, get_args

import numpy as np
import torch
from numpy.typing import NDArray

from beambench.channels.slabs import AxisName, Rows, Slabs, Sliceable
from beambench.channels.source import Channels, Description, Request, Sizes, Split, SplitSize
from beambench.channels.strips import Strips
from beambench.common.errors import BeambenchError, UnsupportedError

MAX_ROWS = 20_000_000  # episodes times slots: their index is kept in memory
_USUAL_SPLIT, _ALL_TEST = (0.7, 0.15, 0.15), (0.0, 0.0, 1.0)
_USUAL_USERS, _USUAL_MOVING_USERS = 4, 3
_TIME_BLOCKS = 10  # neighbouring slots are alike, so an interval rests on a few long spans
_DRAWN_TIME_BLOCKS = 5  # fewer, since each needs a span for every user


class Recording:
    """A recording turns a complex array with named axes into a source's splits and episodes, with its values unchanged.

    The splits are consecutive runs of episodes, or of slots if there are no episodes. A task gets sequences of the
    slots that it needs: one from each episode, or else as many as fit side by side. None crosses a split or one of
    `breaks`, the slots that do not follow from the slot before. Without a `user` axis each sequence is a position, and
    users are drawn from the positions of a split. What is all zero is dropped. `subcarrier` is the first that is used,
    counting from 1. With `places`, a coordinate for each slot, the splits are strips of the floor `gap` or more apart.

    >>> recording = Recording(np.ones((100, 4, 8), complex), ["episode", "user", "antenna"])
    >>> recording.split_size("test", Sizes(users=4, antennas=8)).episodes
    15
    """

    def __init__(
        self,
        array: Sliceable,
        axes: Sequence[AxisName | None],
        split: Sequence[float] | None = None,
        subcarrier: int | None = None,
        breaks: Sequence[int] = (),
        places: NDArray[np.float64] | None = None,
        gap: float = 0,
        *,
        band: tuple[int, int] | None = None,
        shuffle: bool = False,
        owners_split: tuple[int, int, int] | None = None,
    ) -> None:
        if band or shuffle or owners_split:
            raise NotImplementedError
        subcarrier = subcarrier or 1
        self._strips = None if places is None else Strips(places, gap)
        self._slabs = Slabs(array, axes)
        self.length = self._slabs.length
        self._pooled = "user" not in axes  # users are then drawn from a pool of positions
        self._subcarrier, self._breaks = subcarrier - 1, breaks
        self._continuous = self.length["episode"] == 1 and self.length["slot"] > 1
        if subcarrier > self.length["subcarrier"]:
            raise BeambenchError(
                f"dataset.subcarrier={subcarrier} is out of range: choose 1 to {self.length['subcarrier']}."
            )
        if self._slabs.rows > MAX_ROWS:
            raise BeambenchError(
                f"The dataset has {self._slabs.rows:,} episodes times slots, past the limit of {MAX_ROWS:,}. "
                "Check its axes, or save a part of it."
            )
        self._usable = self._usable_rows()
        tested = self._find_starts(self._divide(self._usable, _USUAL_SPLIT)["test"], 1)
        self._too_small = split is None and len(tested) < (_USUAL_USERS if self._pooled else 1)
        self.split = _ALL_TEST if self._too_small else tuple(split or _USUAL_SPLIT)
        self._set_splits(self._divide(self._usable, self.split))

    def identity(self) -> dict[str, Any]:
        """What sets its channels apart from others of the same array, besides `split`."""
        return {"subcarrier": self._subcarrier + 1}

    def _set_splits(self, rows: dict[Split, Rows]) -> None:
        self._splits = rows
        self._starts = cache(lambda split, slots: self._find_starts(rows[split], slots))

    def fold(self, index: int, count: int) -> Self:
        """One of `count` consecutive runs is the test. The rest is shared out as `split` has it, or else 80 to 20."""
        shares = self.split[:2] if self.split[0] else (0.8, 0.2)
        folded = copy.copy(self)
        folded._too_small = False
        if self._strips:
            folded._set_splits(self._strips.divide(self._usable, (index / count, (index + 1) / count), shares))
        else:
            before, test, after = self._divide(self._usable, (index, 1, count - index - 1)).values()
            folded._set_splits(self._divide(np.concatenate([before, after]), (*shares, 0)) | {"test": test})
        return folded

    def _usable_rows(self) -> Rows:
        rows = self._slabs.nonzero(self._subcarrier)
        if not len(rows):
            advice = ["Check the file."]
            if self.length["subcarrier"] > 1:
                advice.append(f"If subcarrier {self._subcarrier + 1} is a guard, choose another dataset.subcarrier.")
            if self.length["user"] > 1:
                advice.append("If the 'user' axis lists positions to draw users from, name it 'episode'.")
            raise BeambenchError(f"Every episode has a user with no path: a channel of all zeros. {' '.join(advice)}")
        return rows

    def _divide(self, rows: Rows, shares: Sequence[float]) -> dict[Split, Rows]:
        """An episode's slots stay together."""
        if self._strips:
            return self._strips.divide(rows, (1 - shares[2] / sum(shares), 1), shares[:2])
        edges = np.append(np.flatnonzero(self._begins_episode(rows) | self._continuous), len(rows))
        cuts = [round((len(edges) - 1) * share / sum(shares)) for share in itertools.accumulate(shares)]
        return dict(zip(get_args(Split), np.split(rows, edges[cuts[:2]]), strict=True))

    def _begins_episode(self, rows: Rows) -> NDArray[np.bool_]:
        return np.diff(rows // self.length["slot"], prepend=-1) > 0

    def _find_starts(self, rows: Rows, slots: int) -> Rows:
        """The first row of each sequence."""
        if slots > 1:
            after_break = (np.diff(rows, prepend=-2) > 1) | self._begins_episode(rows) | np.isin(rows, self._breaks)
            unbroken = rows + 1 - np.maximum.accumulate(np.where(after_break, rows, 0))  # slots since the last break
            rows = rows[unbroken % slots == 0] - (slots - 1)
        return rows if self._continuous else rows[self._begins_episode(rows)]

    def _draws_users(self, sizes: Sizes) -> bool:
        return self._pooled and sizes.users > 1

    def _carriers(self, sizes: Sizes) -> range:
        return range(self._subcarrier, self._subcarrier + sizes.subcarriers)

    def describe(self) -> Description:
        """The sizes that the data fixes."""
        length = self.length
        return Description(
            users=None if self._pooled else length["user"],
            antennas=length["antenna"],
            slots=length["slot"],
            usual_slots=self._usual_slots() if self._continuous else None,
            subcarriers=length["subcarrier"] - self._subcarrier,
            user_antennas=length["user_antenna"],
            motion="recorded" if length["slot"] > 1 else None,
        )

    def _usual_slots(self) -> int:
        """The most slots that leave five separate test episodes. If that is under 12, up to 12 that leave two."""
        rows = self._splits["test"]

        def longest(episodes: int) -> int:
            needed = episodes * (_USUAL_MOVING_USERS if self._pooled else 1)
            lengths = range(1, len(rows) // needed + 1)
            return bisect.bisect(lengths, False, key=lambda slots: len(self._find_starts(rows, slots)) < needed)

        return max(longest(5), min(longest(2), 12), 1)

    def split_size(self, split: Split, sizes: Sizes) -> SplitSize:
        count, needed = len(self._starts(split, sizes.slots)), sizes.users if self._pooled else 1
        if split == "test" and len(self._splits[split]) and count < needed:
            remedies = {
                "'dataset.split=[0,0,1]', which tests on everything": self.split != _ALL_TEST,
                f"task.users={count}": count > 0,
                "a lower task.slots or task.delay": sizes.slots > 1,
            }
            raise UnsupportedError(
                f"The test split has {count} {self._unit(sizes)}, and an episode needs {needed}. "
                f"Set {', or '.join(remedy for remedy, helps in remedies.items() if helps)}."
            )
        if self._draws_users(sizes):
            return SplitSize(positions=min(count, _DRAWN_TIME_BLOCKS * sizes.users) if self._continuous else count)
        return SplitSize(count, positions=min(count, _TIME_BLOCKS) * sizes.users if self._continuous else None)

    def _unit(self, sizes: Sizes) -> str:
        if sizes.slots > 1:
            return f"sequences of {sizes.slots} slots"
        return "positions" if self._pooled else "episodes"

    def notes(self, sizes: Sizes) -> Iterator[str]:
        """What a task of these sizes leaves out, and how its episodes are made."""
        length, unit = self.length, self._unit(sizes)
        if self._too_small:
            yield "Too small to split, so all of it is tested and nothing is tuned. dataset.split overrides that."
        used: dict[AxisName, range] = {
            "slot": range(length["slot"] if self._continuous else sizes.slots),
            "subcarrier": self._carriers(sizes),
            "user": range(sizes.users),
            "user_antenna": range(sizes.user_antennas),
            "antenna": range(sizes.antennas),
        }
        for axis, span in used.items():
            if len(span) < length[axis]:
                which = f"{axis}s {span.start + 1} to {span.stop}" if len(span) > 1 else f"{axis} {span.stop}"
                yield f"Uses {which} of {length[axis]:,}."
        if self._continuous:
            how = f"Cuts its {length['slot']:,} slots into" if sizes.slots > 1 else "Takes its slots as"
            yield f"{how} {unit}. The interval holds for this one recording only."
        if self._draws_users(sizes):
            yield f"Draws the test users from {len(self._starts('test', sizes.slots)):,} {unit}."
        dropped = self._slabs.rows - len(self._usable)
        if dropped:
            unit = "slots" if length["slot"] > 1 else unit
            yield f"Dropped {dropped:,} of {self._slabs.rows:,} {unit}: a user has no path."

    def draw(self, request: Request) -> Channels:
        sizes, sequences = request.sizes, self._starts(request.split, request.sizes.slots)
        if self._draws_users(sizes):
            pick = _pick_by_time if self._continuous else _pick_positions
            starts, users = sequences[pick(request, len(sequences))], np.zeros(1, int)
        else:  # a redraw also rotates the users, since they may have stood still
            starts = sequences[_pick_episodes(request, len(sequences), self.length["user"])][:, None]
            users = (np.arange(sizes.users) + request.redraw) % self.length["user"]
        rest = range(users.max() + 1), range(sizes.user_antennas), range(sizes.antennas)
        band, settling = range(self.length["subcarrier"]), starts[..., None] + np.arange(sizes.settling)
        # Both start [episode, position, slot], and either `position` or `user` has length 1.
        values = self._slabs.values(starts[..., None] + request.slots, self._carriers(sizes), *rest)
        power = self._slabs.power(settling, band, *rest)
        channel = torch.from_numpy(values[:, :, :, :, users]).movedim(1, 3).flatten(3, 4)
        return Channels(channel.contiguous(), torch.from_numpy(power.mean(2)[:, :, users]).flatten(1))


def _pick_positions(request: Request, count: int) -> Rows:
    """[episode, user]. A redraw gives each user another of its block's positions: an unused one, if there is one."""
    first, users = replace(request, redraw=0).pick(count), request.sizes.users
    if not request.redraw:
        return first.numpy()
    pool = min(2 * users, count // request.blocks)
    others = replace(request, sizes=replace(request.sizes, users=pool)).pick(count)
    unused_first = (others[:, :, None] == first[:, None]).any(-1).argsort(stable=True)
    queue = torch.cat([first, others.gather(1, unused_first)], 1)
    return queue[:, (torch.arange(users) + min(users, pool - 1)) % pool].numpy()


def _pick_by_time(request: Request, count: int) -> Rows:
    """[episode, user]. Each block has one span of the recording for each user, far apart, and draws one user from each.

    User k of episode e comes from span (e + k + redraw) mod users, so a redraw moves every user to another span.
    """
    users, episodes = request.sizes.users, np.array(request.episodes)[:, None]
    span = (episodes + np.arange(users) + request.redraw) % users * request.blocks
    span += episodes * request.blocks // request.total
    first, stop = ((span + edge) * count // (users * request.blocks) for edge in (0, 1))
    return np.asarray(first + request.random("users").uniform(users).numpy() * (stop - first), np.intp)


def _pick_episodes(request: Request, count: int, users: int) -> Rows:
    """[episode]. A redraw replaces each episode by the one that is half the split away."""
    if request.total > count:
        raise BeambenchError(
            f"The {request.split} split has {count:,} episodes, and {request.total:,} are asked for. "
            "Give the source a `split_size` that returns its recording's."
        )
    if request.redraw and count == users == 1:
        raise UnsupportedError(
            f"An abrupt change needs a second user or span of time, and the {request.split} split has one. "
            "Lower task.slots, or leave out the metrics that need a change with metrics=[sinr_loss]."
        )
    moved: Rows = (np.array(request.episodes) + request.redraw * (count // 2)) % count
    return moved
