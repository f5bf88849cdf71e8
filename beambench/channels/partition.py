"""Shares out a recording's rows among training, validation and test, and cuts them into sequences."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from beambench.channels.slabs import AxisName, Rows
from beambench.channels.source import Split
from beambench.channels.strips import Strips
from beambench.common.errors import BeambenchError, UnsupportedError

ALL_TEST = (0.0, 0.0, 1.0)
_USUAL_SPLIT = (0.7, 0.15, 0.15)
_USUAL_FIT = (0.8, 0.2)  # training and validation, where nothing says how to share them


class Parts(NamedTuple):
    rows: dict[Split, Rows]
    shares: tuple[float, ...]
    too_small: bool = False  # for the usual shares, so all is tested


@dataclass(frozen=True)
class Partition:
    """An episode's slots stay together and in order."""

    length: Mapping[AxisName, int]
    shares: Sequence[float] | None
    fewest_tested: int  # episodes that the usual shares must leave
    breaks: Sequence[int]
    strips: Strips | None
    shuffle: bool
    owners: tuple[int, int, int] | None
    fold: tuple[int, int] | None = None  # index and count

    def __post_init__(self) -> None:
        if self.shuffle and (self.continuous or self.strips):
            raise BeambenchError(
                "dataset.shuffle would put neighbouring slots of one recording into both training and test. "
                "Leave it out, or name the axis 'episode' if its entries are independent."
            )
        if not self.owners:
            return
        if self.shares or self.strips:
            raise BeambenchError("The dataset is split by its owner already. Leave dataset.split unset.")
        if self.fold:
            raise UnsupportedError(
                "Folds would train on the owner's test set. Leave task.folds unset, or give dataset.path alone."
            )
        entries = self.length["slot" if self.continuous else "episode"]
        if min(self.owners) < 0 or sum(self.owners) != entries:
            raise BeambenchError(f"owners_split={self.owners} must be three counts that add up to {entries:,}.")

    @property
    def continuous(self) -> bool:
        return self.length["episode"] == 1 and self.length["slot"] > 1

    def parts(self, dropped: Rows) -> Parts:
        rows = self._rows(dropped)
        if self.owners:
            return Parts(self._as_owned(rows, *self.owners[:2]), tuple(n / sum(self.owners) for n in self.owners))
        shares = tuple(self.shares or _USUAL_SPLIT)
        parts = Parts(self._divide(rows, shares), shares)
        if self.shares is None and len(self.starts(parts.rows["test"], 1)) < self.fewest_tested:
            parts = Parts(self._divide(rows, ALL_TEST), ALL_TEST, too_small=True)
        if self.fold:
            fit = parts.shares[:2] if parts.shares[0] else _USUAL_FIT
            return Parts(self._folded(rows, fit, *self.fold), parts.shares)
        return parts

    def starts(self, rows: Rows, slots: int) -> Rows:
        """The first row of each sequence."""
        if slots > 1:
            after_break = (np.diff(rows, prepend=-2) != 1) | self._begins_episode(rows) | np.isin(rows, self.breaks)
            index = np.arange(len(rows))
            unbroken = index + 1 - np.maximum.accumulate(np.where(after_break, index, 0))  # slots since the last break
            rows = rows[unbroken % slots == 0] - (slots - 1)
        return rows if self.continuous else rows[self._begins_episode(rows)]

    def _rows(self, dropped: Rows) -> Rows:
        episodes, slots = self.length["episode"], self.length["slot"]
        kept = np.ones(episodes * slots, bool)
        kept[dropped] = False
        if not self.shuffle:
            return np.flatnonzero(kept)
        order = np.random.RandomState(0).permutation(episodes)  # NumPy keeps this generator's numbers for ever
        rows: Rows = (order[:, None] * slots + np.arange(slots)).ravel()
        return np.compress(kept[rows], rows)

    def _as_owned(self, rows: Rows, train: int, validation: int) -> dict[Split, Rows]:
        size = 1 if self.continuous else self.length["slot"]
        trained, tested = rows < train * size, rows >= (train + validation) * size
        if validation:
            return {"train": rows[trained], "validation": rows[~trained & ~tested], "test": rows[tested]}
        return self._divide(rows[trained], (*_USUAL_FIT, 0)) | {"test": rows[tested]}

    def _folded(self, rows: Rows, fit: Sequence[float], index: int, count: int) -> dict[Split, Rows]:
        if self.strips:
            return self.strips.divide(rows, (index / count, (index + 1) / count), fit)
        before, test, after = self._divide(rows, (index, 1, count - index - 1)).values()
        return self._divide(np.concatenate([before, after]), (*fit, 0)) | {"test": test}

    def _divide(self, rows: Rows, shares: Sequence[float]) -> dict[Split, Rows]:
        if self.strips:
            return self.strips.divide(rows, (1 - shares[2] / sum(shares), 1), shares[:2])
        edges = None  # any row may begin a split
        if self.length["slot"] > 1 and not self.continuous:
            edges = np.append(np.flatnonzero(self._begins_episode(rows)), len(rows))
        count = len(rows) if edges is None else len(edges) - 1
        cuts = [round(count * share / sum(shares)) for share in itertools.accumulate(shares[:2])]
        return dict(zip(get_args(Split), np.split(rows, cuts if edges is None else edges[cuts]), strict=True))

    def _begins_episode(self, rows: Rows) -> NDArray[np.bool_]:
        episode, begins = rows // self.length["slot"], np.ones(len(rows), bool)
        begins[1:] = episode[1:] != episode[:-1]
        return begins
