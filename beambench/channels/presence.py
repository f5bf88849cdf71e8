"""Which subcarriers and rows of a recorded array hold a channel."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from beambench.channels.slabs import Rows, Slabs, Span, is_channel
from beambench.channels.source import Sizes
from beambench.common.errors import BeambenchError

_NULL_RATIO = 100  # 20 dB
_LISTED = 8  # runs of subcarriers in a message


class Presence:
    """It reads the array once, and later only the rows that may lack a user.

    `band` is the subcarriers that hold a channel, and `carriers` those of them from the first that is used.
    """

    def __init__(self, slabs: Slabs, subcarrier: int | None, band: tuple[int, int] | None) -> None:
        self._slabs, self._chosen_band = slabs, band
        subcarriers, users, user_antennas, antennas = list(slabs.length.values())[2:]
        low, high = band or (1, subcarriers)
        if not 1 <= low <= high <= subcarriers:
            raise BeambenchError(
                f"dataset.band=[{low},{high}] is out of range: give [first,last], from 1 to {subcarriers}."
            )
        if subcarrier is not None and not low <= subcarrier <= high:
            raise BeambenchError(f"dataset.subcarrier={subcarrier} is out of range: choose {low} to {high}.")
        self.band: Rows = np.arange(low - 1, high)
        if band or subcarriers == 1:
            first = (subcarrier or low) - 1
            survey = slabs.survey(range(first, first + 1), range(users), range(1), range(1))
            self._blank = survey.blank[0]
        else:
            survey = slabs.survey(range(subcarriers), range(users), range(user_antennas), range(antennas))
            self.band = _holding_a_channel(survey.power)
            first = subcarrier - 1 if subcarrier else int(self.band[0])
            self._blank = survey.blank[first]
        if first not in self.band:
            raise BeambenchError(
                f"dataset.subcarrier={subcarrier} holds no channel: it is NaN, zero, or 20 dB or more from the usual "
                f"power. Choose from {runs(self.band, _LISTED)}, or set dataset.band=[first,last] to use it anyway."
            )
        self.carriers, self._holed = self.band[self.band >= first], survey.holed
        self._lacking: dict[Sizes, Rows] = {}

    def note(self) -> str | None:
        subcarriers = self._slabs.length["subcarrier"]
        null = np.setdiff1d(np.arange(subcarriers), self.band)
        if not len(null):
            return None
        left_out = f"Left out {len(null):,} of {subcarriers:,} subcarriers ({runs(null, _LISTED)})"
        if self._chosen_band:
            return f"{left_out}, as dataset.band says."
        return f"{left_out}: NaN, zero, or 20 dB or more from the usual power. dataset.band overrides that."

    def spans(self, sizes: Sizes) -> tuple[Span, Span, Span, Span]:
        """The subcarriers, users, user antennas and antennas of a row that are in use."""
        users = min(sizes.users, self._slabs.length["user"])
        return self.carriers[: sizes.subcarriers], range(users), range(sizes.user_antennas), range(sizes.antennas)

    def lacking(self, sizes: Sizes) -> Rows:
        """The rows in which a user has no channel, as far as a task of these sizes sees."""
        sizes = replace(sizes, slots=1, settling=1)
        if sizes not in self._lacking:
            doubtful = self._doubtful(sizes.users)
            self._lacking[sizes] = doubtful[~self._slabs.each_user_has(is_channel, doubtful, *self.spans(sizes))]
        return self._lacking[sizes]

    @cached_property
    def first_dropped(self) -> Rows:
        """What boards with no `drops` in their identity leave out: rows with any user zero on the first subcarrier."""
        whole = Sizes(self._slabs.length["user"], self._slabs.length["antenna"])
        doubtful = self._doubtful(whole.users)
        return doubtful[~self._slabs.each_user_has(lambda values: values != 0, doubtful, *self.spans(whole))]

    def has_next_user(self, rows: Rows, sizes: Sizes) -> NDArray[np.bool_]:
        """For each row, whether the user after those in use could stand in for one."""
        carriers, users, *antennas = self.spans(sizes)
        spans = carriers, range(len(users), len(users) + 1), *antennas
        damaged = self._slabs.each_user_has(lambda values: ~np.isfinite(values), rows, *spans)
        return self._slabs.each_user_has(is_channel, rows, *spans) & ~damaged

    def _doubtful(self, users: int) -> Rows:
        return np.arange(self._slabs.rows) if self._blank[:users].any() else self._holed


def _holding_a_channel(power: NDArray[np.float64]) -> Rows:
    """Guards hold noise, nothing or a filler. If no subcarrier holds anything, it is the rows that are refused."""
    measured = power[np.isfinite(power) & (power > 0)]
    if not len(measured):
        return np.arange(len(power))
    usual = np.percentile(measured, 75, method="nearest")  # interpolation would mix a filler in
    return np.flatnonzero((power > usual / _NULL_RATIO) & (power / _NULL_RATIO < usual))


def runs(indices: Rows, most: int | None = None) -> str:
    """The indices as people count them.

    >>> runs(np.array([0, 1, 2, 7]))
    '1-3, 8'
    """
    parts = np.split(indices + 1, np.flatnonzero(np.diff(indices) > 1) + 1)
    words = [f"{part[0]}-{part[-1]}" if len(part) > 1 else f"{part[0]}" for part in parts]
    return ", ".join(words[:most]) + (" and more" if most and len(words) > most else "")
