"""What a source says of a recorded array: its sizes, its identity, its splits and what a task leaves out."""

import bisect
import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from beambench.channels.partition import ALL_TEST, Partition
from beambench.channels.presence import Presence, runs
from beambench.channels.sampler import Sampler
from beambench.channels.slabs import AxisName, Slabs, Sliceable
from beambench.channels.source import Channels, Description, Request, Sizes, Split, SplitSize
from beambench.channels.strips import Strips
from beambench.common.errors import BeambenchError, UnsupportedError

MAX_ROWS = 20_000_000  # episodes times slots: their index is kept in memory
_USUAL_USERS, _USUAL_MOVING_USERS = 4, 3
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
        self._sampler = Sampler(self._slabs, self._presence, partition, self._pooled)
        # Defaults are chosen before a task's sizes are known: for all users, unless one is never there.
        self._usual = Sizes(length["user"], length["antenna"])
        if len(self._presence.lacking(self._usual)) == self._slabs.rows:
            self._usual = Sizes(1, length["antenna"])
        self.split = self._sampler.parts(self._usual).shares

    def fold(self, index: int, count: int) -> Self:
        """One of `count` consecutive runs is the test. The rest is shared out as `split` has it, or else 80 to 20."""
        folded = copy.copy(self)
        partition = replace(self._sampler.partition, fold=(index, count))
        folded._sampler = Sampler(self._slabs, self._presence, partition, self._pooled)
        return folded

    def identity(self) -> dict[str, Any]:
        """What sets its channels apart from others of the same array, besides `split` and the task."""
        return {"subcarrier": int(self._presence.carriers[0]) + 1} | self._unusual()

    def _unusual(self) -> dict[str, Any]:
        band, owners = self._presence.band, self._sampler.partition.owners
        found = {
            "subcarriers": len(band) < self.length["subcarrier"] and runs(band),
            "shuffle": self._sampler.partition.shuffle,
            "owners_split": owners and list(owners),
        }
        return {key: value for key, value in found.items() if value}

    def _further_identity(self, sizes: Sizes) -> dict[str, Any]:
        found, shares = self._unusual(), self._sampler.parts(sizes).shares
        if not np.array_equal(self._presence.lacking(sizes), self._presence.first_dropped):
            found["drops"] = "zero or NaN in use"
        if shares != self.split:
            found["split"] = list(shares)
        return found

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
        rows, starts = self._sampler.parts(self._usual).rows["test"], self._sampler.partition.starts

        def longest(episodes: int) -> int:
            needed = episodes * (_USUAL_MOVING_USERS if self._pooled else 1)
            lengths = range(1, len(rows) // needed + 1)
            return bisect.bisect(lengths, False, key=lambda slots: len(starts(rows, slots)) < needed)

        return max(longest(5), min(longest(2), 12), 1)

    def split_size(self, split: Split, sizes: Sizes) -> SplitSize:
        if len(self._presence.lacking(sizes)) == self._slabs.rows:
            raise self._nothing_left()
        parts = self._sampler.parts(sizes)
        count, needed = len(self._sampler.starts(split, sizes)), sizes.users if self._pooled else 1
        if split == "test" and len(parts.rows[split]) and count < needed:
            could_test_more = parts.shares != ALL_TEST and not self._sampler.partition.owners
            remedies = {
                "'dataset.split=[0,0,1]', which tests on everything": could_test_more,
                f"task.users={count}": count > 0,
                "a lower task.slots or task.delay": sizes.slots > 1,
            }
            raise UnsupportedError(
                f"The test split has {count} {self._unit(sizes)}, and an episode needs {needed}. "
                f"Set {', or '.join(remedy for remedy, helps in remedies.items() if helps)}."
            )
        if self._sampler.draws_users(sizes):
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
        if self._sampler.parts(sizes).too_small:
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
        if self._sampler.draws_users(sizes):
            yield f"Draws the test users from {len(self._sampler.starts('test', sizes)):,} {unit}."
        dropped = len(self._presence.lacking(sizes))
        if dropped:
            unit = "slots" if length["slot"] > 1 else unit
            yield f"Dropped {dropped:,} of {self._slabs.rows:,} {unit}: a user has no path."

    def draw(self, request: Request) -> Channels:
        return self._sampler.draw(request)


def _uses(axis: AxisName, first: int, last: int, length: int) -> str:
    which = f"{axis}s {first + 1} to {last + 1}" if last > first else f"{axis} {first + 1}"
    return f"Uses {which} of {length:,}."
