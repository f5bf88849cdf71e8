"""Tells a table's channels from its labels and indices. Where that is in doubt, it says so."""

import re
from collections.abc import Iterable
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beambench.common.errors import BeambenchError

_LABEL = re.compile(
    r"(.*[ _])?(index|idx|id|label|name|class|date|time|timestamp)|no\.?|row|episode|slot|sample|packet", re.IGNORECASE
)
_PART = re.compile(r"(.*[\W\d_])?(r|re|real|i|im|imag|imaginary|q)([\W\d_].*)?", re.IGNORECASE)
_SURE = 5  # lines from which a pattern in a column is no accident
_LISTED = 5  # columns in a note


def is_label(name: str) -> bool:
    return bool(_LABEL.fullmatch(name[:100]))


def is_part(name: str) -> bool:
    """Whether it names a real or imaginary part, as re0 and h1_imag do."""
    return bool(_PART.fullmatch(name[:100]))


def part_letters(names: Iterable[str | None]) -> str:
    """A letter for each name of a part: r for real or in-phase, and i for imaginary or quadrature."""
    words = [found[2].lower() for name in names if (found := _PART.fullmatch((name or "")[:100]))]
    real = ("i",) if "q" in words else ("r", "re", "real")
    return "".join("r" if word in real else "i" for word in words)


def channel_columns(
    path: Path, table: NDArray[Any], is_complex: NDArray[np.bool_], columns: list[int], names: list[str]
) -> NDArray[np.bool_]:
    """Which columns of `table` hold channels. `columns` are their places in the file, and `names` its header."""
    values, lines = table.real, len(table)
    headed = [names[column] if names else None for column in columns]
    named = np.array([is_part(name or "") for name in headed])
    named[0] &= headed[0] != "i" or "q" in names  # a counter, unless it is the in-phase part
    with np.errstate(all="ignore"):
        steps = np.diff(values, axis=0)
        counts = (steps == 1).all(0) & (lines > 2)
        even = np.isclose(steps, steps[:1], rtol=1e-4, atol=0).all(0)
        whole = (values == values.round()).all(0)
    unnamed = np.logical_and.accumulate([name == "" or (name or "").startswith("Unnamed: ") for name in headed])

    if is_complex.any():
        index = ~is_complex & (unnamed | counts)
        doubtful = ~is_complex & np.isfinite(values).any(0)
        advice = "write them as a+0i"
    else:
        index = unnamed | np.logical_and.accumulate(counts & ~named & (lines >= _SURE or not whole.all()))
        varies = (steps != 0).any(0) & np.isfinite(values).all(0) & (lines >= _SURE)
        odd = counts | (varies & (even | (whole & (2 * whole[~index].sum() < (~index).sum()))))
        doubtful = ~named & (odd | (named.sum() > 1))
        advice = "give it a name such as re0 or im0 in a header"
    if (doubtful & ~index).any():
        raise BeambenchError(
            f"{path}, column {_called(columns[(doubtful & ~index).argmax()], names)} is unlike the others, so it may "
            f"be an index or a label. Remove it, or name it 'label' in a header. If it holds channels, {advice}."
        )
    parts = part_letters(compress(headed, ~index))
    if not is_complex.any() and {*parts} == {"r", "i"} and not re.fullmatch("(ri)+r?|r+i+", parts):
        raise BeambenchError(
            f"{path} has an imaginary part before its real part, or the parts in no regular order. "
            "Order the columns as re0,im0,re1,im1 or as re0,re1,im0,im1."
        )
    if index.all():
        raise BeambenchError(f"{path} has only an index. Write each channel as a+bi, or in two columns.")
    kept: NDArray[np.bool_] = ~index
    return kept


def skipped(columns: list[int], names: list[str]) -> tuple[str, ...]:
    """The note that counts them, if there are any."""
    if not columns:
        return ()
    listed = ", ".join(_called(column, names) for column in columns[:_LISTED]) + ", …" * (len(columns) > _LISTED)
    return (f"Skipped {len(columns):,} label or index column{'s' * (len(columns) > 1)}: {listed}.",)


def _called(column: int, names: list[str]) -> str:
    return f"{column + 1} ({names[column][:40]!r})" if names and names[column] else str(column + 1)
