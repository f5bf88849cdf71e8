"""The one sampler that splits a recorded array, cuts it into episodes and groups its positions into users."""

import bisect
import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from beambench.channels.partition import ALL_TEST, Partition, Parts
from beambench.channels.picks import pick_by_time, pick_episodes, pick_positions
from beambench.channels.presence import Presence, runs
from beambench.channels.slabs import AXES, AxisName, Rows, Slabs, Sliceable
from beambench.channels.source import Channels, Description, Request, Sizes, Split, SplitSize
from beambench.channels.strips import Strips
from beambench.common.errors import BeambenchError, UnsupportedError

MAX_ROWS = 20_000_000  # episodes times slots: their index is kept in memory
_USUAL_USERS, _USUAL_MOVING_USERS = 4, 3
_READ_AHEAD = 2**21  # numbers
_TIME_BLOCKS = 10  # neighbouring slots are alike, so an interval rests on a few long spans
_DRAWN_TIME_BLOCKS = 5  # fewer, since each needs a span for every user


class Recording:
    """A recording turns a complex array with named axes into a source's splits and episodes, with its values unchanged.

    The splits are consecutive runs of episodes, or of slots if there are no episodes. `shuffle` first puts the episodes
    into one fixed random order. `owners_split` gives the runs' lengths in place of the shares of `split`, and if that
    of validation is 0, it takes the last fifth of training. With `places`, a coordinate for each slot, the splits are
    strips of the floor `gap` or more apart.

    A task gets sequences of the slots that it needs: one from each episode, or else as many as fit side by side. None
    crosses a split or one of `breaks`, the slots that do not follow from the slot before. Without a `user` axis each
    sequence is a position, and users are drawn from the positions of a split.

    An episode or slot is dropped if all that the task uses of a user is zero or NaN. Subcarriers that hold no channel
    are left out, unless `band` names the first and last to keep. `subcarrier` is the first that is used. Both count
    from 1.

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
        self._slabs = Slabs(array, axes)
        self.length = length = self._slabs.length
        if self._slabs.rows > MAX_ROWS:
            raise BeambenchError(
                f"The dataset has {self._slabs.rows:,} episodes times slots, past the limit of {MAX_ROWS:,}. "
                "Check its axes, or save a part of it."
            )
        self._pooled = "user" not in axes  # users are then drawn from a pool of positions
        strips, fewest = None if places is None else Strips(places, gap), _USUAL_USERS if self._pooled else 1
        partition = Partition(length, split, fewest, breaks, strips, shuffle and self._slabs.rows > 1, owners_split)
        self._continuous = partition.continuous
        self._presence = Presence(self._slabs, subcarrier, band)
        self._lacking = cache(self._presence.lacking)
        self._set_partition(partition)
        # Defaults are chosen before a task's sizes are known: for all users, unless one is never there.
        self._usual = Sizes(length["user"], length["antenna"])
        if len(self._dropped(self._usual)) == self._slabs.rows:
            self._usual = Sizes(1, length["antenna"])
        self.split = self._parts(self._usual).shares

    def _set_partition(self, partition: Partition) -> None:
        self._partition = partition
        self._known_parts: list[tuple[Rows, Parts]] = []
        self._starts = cache(lambda split, sizes: partition.starts(self._parts(sizes).rows[split], sizes.slots))
        self._turns = cache(self._find_turns)
        self._read_ahead = lru_cache(1)(self._read)

    def _dropped(self, sizes: Sizes) -> Rows:
        return self._lacking(replace(sizes, slots=1, settling=1))

    def _parts(self, sizes: Sizes) -> Parts:
        """Sizes that drop the same rows share them, since the index of a long file is large."""
        dropped = self._dropped(sizes)
        for known, parts in self._known_parts:
            if known is dropped or np.array_equal(known, dropped):
                return parts
        self._known_parts.append((dropped, self._partition.parts(dropped)))
        return self._known_parts[-1][1]

    def fold(self, index: int, count: int) -> Self:
        """One of `count` consecutive runs is the test. The rest is shared out as `split` has it, or else 80 to 20."""
        folded = copy.copy(self)
        folded._set_partition(replace(self._partition, fold=(index, count)))
        return folded

    def identity(self) -> dict[str, Any]:
        """What sets its channels apart from others of the same array, besides `split` and the task."""
        return {"subcarrier": int(self._presence.carriers[0]) + 1} | self._unusual()

    def _unusual(self) -> dict[str, Any]:
        band, owners = self._presence.band, self._partition.owners
        found = {
            "subcarriers": len(band) < self.length["subcarrier"] and runs(band),
            "shuffle": self._partition.shuffle,
            "owners_split": owners and list(owners),
        }
        return {key: value for key, value in found.items() if value}

    def _further_identity(self, sizes: Sizes) -> dict[str, Any]:
        found, shares = self._unusual(), self._parts(sizes).shares
        if not np.array_equal(self._dropped(sizes), self._presence.first_dropped):
            found["drops"] = "zero or NaN in use"
        if shares != self.split:
            found["split"] = list(shares)
        return found

    def _draws_users(self, sizes: Sizes) -> bool:
        return self._pooled and sizes.users > 1

    def describe(self) -> Description:
        """The sizes that the data fixes."""
        length = self.length
        return Description(
            users=None if self._pooled else length["user"],
            antennas=length["antenna"],
            slots=length["slot"],
            usual_slots=self._usual_slots() if self._continuous else None,
            subcarriers=len(self._presence.carriers),
            user_antennas=length["user_antenna"],
            motion="recorded" if length["slot"] > 1 else None,
            further_identity=self._further_identity,
        )

    def _usual_slots(self) -> int:
        """The most slots that leave five separate test episodes. If that is under 12, up to 12 that leave two."""
        rows, starts = self._parts(self._usual).rows["test"], self._partition.starts

        def longest(episodes: int) -> int:
            needed = episodes * (_USUAL_MOVING_USERS if self._pooled else 1)
            lengths = range(1, len(rows) // needed + 1)
            return bisect.bisect(lengths, False, key=lambda slots: len(starts(rows, slots)) < needed)

        return max(longest(5), min(longest(2), 12), 1)

    def split_size(self, split: Split, sizes: Sizes) -> SplitSize:
        if len(self._dropped(sizes)) == self._slabs.rows:
            raise self._nothing_left()
        parts = self._parts(sizes)
        count, needed = len(self._starts(split, sizes)), sizes.users if self._pooled else 1
        if split == "test" and len(parts.rows[split]) and count < needed:
            could_test_more = parts.shares != ALL_TEST and not self._partition.owners
            remedies = {
                "'dataset.split=[0,0,1]', which tests on everything": could_test_more,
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

    def _nothing_left(self) -> BeambenchError:
        advice = ["Check the file."]
        if self.length["subcarrier"] > 1:
            advice.append(f"If subcarrier {self._presence.carriers[0] + 1} is a guard, set another dataset.subcarrier.")
        if self.length["user"] > 1:
            advice.append("If the last users are padding, lower task.users.")
            advice.append("If the 'user' axis lists positions to draw users from, name it 'episode'.")
        return BeambenchError(f"Every episode has a user with no path: all zero or NaN. {' '.join(advice)}")

    def _unit(self, sizes: Sizes) -> str:
        if sizes.slots > 1:
            return f"sequences of {sizes.slots} slots"
        return "positions" if self._pooled else "episodes"

    def notes(self, sizes: Sizes) -> Iterator[str]:
        """What a task of these sizes leaves out, and how its episodes are made."""
        length, unit = self.length, self._unit(sizes)
        if self._parts(sizes).too_small:
            yield "Too small to split, so all of it is tested and nothing is tuned. dataset.split overrides that."
        if left_out := self._presence.note():
            yield left_out
        carriers = self._presence.spans(sizes)[0]
        if len(carriers) < len(self._presence.band):
            yield _uses("subcarrier", carriers[0], carriers[-1], length["subcarrier"])
        used: dict[AxisName, int] = {
            "slot": length["slot"] if self._continuous else sizes.slots,
            "user": sizes.users,
            "user_antenna": sizes.user_antennas,
            "antenna": sizes.antennas,
        }
        yield from (_uses(axis, 0, count - 1, length[axis]) for axis, count in used.items() if count < length[axis])
        if self._continuous:
            how = f"Cuts its {length['slot']:,} slots into" if sizes.slots > 1 else "Takes its slots as"
            yield f"{how} {unit}. The interval holds for this one recording only."
        if self._draws_users(sizes):
            yield f"Draws the test users from {len(self._starts('test', sizes)):,} {unit}."
        dropped = len(self._dropped(sizes))
        if dropped:
            unit = "slots" if length["slot"] > 1 else unit
            yield f"Dropped {dropped:,} of {self._slabs.rows:,} {unit}: a user has no path."

    def draw(self, request: Request) -> Channels:
        if not self._partition.shuffle or request.sizes.slots > 1 or self._draws_users(request.sizes):
            return Channels(*self._read(request))
        # Even a few shuffled episodes lie all over the file, so many are read in one pass.
        count, wanted = max(_READ_AHEAD // math.prod(request.shape), 1), request.episodes
        parts = []
        for first in range(wanted.start // count * count, wanted.stop, count):
            block = self._read_ahead(replace(request, episodes=range(first, min(first + count, request.total))))
            parts.append([part[max(wanted.start - first, 0) : wanted.stop - first] for part in block])
        return Channels(*map(torch.cat, zip(*parts, strict=True)))

    def _read(self, request: Request) -> tuple[Tensor, Tensor]:
        sizes, sequences = request.sizes, self._starts(request.split, request.sizes)
        carriers, in_use, *antennas = self._presence.spans(sizes)
        users = np.array([in_use])  # [episode, user]
        if self._draws_users(sizes):
            starts = sequences[(pick_by_time if self._continuous else pick_positions)(request, len(sequences))]
        elif request.redraw:  # it also rotates the users, since they may have stood still
            turns = self._turns(request.split, sizes)
            picked = pick_episodes(request, len(sequences), turns.max(initial=1))
            starts, users = sequences[picked, None], (users + request.redraw) % turns[picked, None]
        else:
            starts = sequences[pick_episodes(request, len(sequences), sizes.users), None]
        rest, rows = (range(users.max() + 1), *antennas), starts[..., None] + request.slots
        # Both start [episode, position, slot], and either `position` or `user` has length 1.
        values = self._slabs.values(rows, carriers, *rest)
        power = self._slabs.power(starts[..., None] + np.arange(sizes.settling), self._presence.band, *rest).mean(2)
        if request.redraw:
            values = np.take_along_axis(values, users[:, None, None, None, :, None, None], 4)
            power = np.take_along_axis(power, users[:, None], 2)
        self._require_finite(values, rows, np.broadcast_to(users, (len(rows), users.shape[1])))
        channel = torch.from_numpy(values).movedim(1, 3).flatten(3, 4)
        return channel.contiguous(), torch.from_numpy(power).flatten(1)

    def _find_turns(self, split: Split, sizes: Sizes) -> Rows:
        """[sequence]: how many users take turns. The one after those in use joins in where it has a channel."""
        starts = self._starts(split, sizes)
        if sizes.users >= self.length["user"]:
            return np.full(len(starts), sizes.users)
        rows = starts[:, None] + np.arange(sizes.slots)
        return np.asarray(sizes.users + self._presence.has_next_user(rows.ravel(), sizes).reshape(rows.shape).all(1))

    def _require_finite(self, values: NDArray[np.complex128], rows: Rows, users: Rows) -> None:
        if np.isfinite(values).all():
            return
        episode, position, slot, carrier, user, *antennas = np.argwhere(~np.isfinite(values))[0]
        row = divmod(rows[episode, position, slot], self.length["slot"])
        index = zip(AXES, (*row, self._presence.carriers[carrier], users[episode, user], *antennas), strict=True)
        where = ", ".join(f"{axis} {at + 1}" for axis, at in index if self.length[axis] > 1)
        raise BeambenchError(
            f"The dataset holds NaN or infinity at {where} (counting from 1). "
            "Remove that channel, or set all of it to zero or NaN to have it dropped."
        )


def _uses(axis: AxisName, first: int, last: int, length: int) -> str:
    which = f"{axis}s {first + 1} to {last + 1}" if last > first else f"{axis} {first + 1}"
    return f"Uses {which} of {length:,}."
