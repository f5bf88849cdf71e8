"""A table of complex numbers, as MATLAB, NumPy or a spreadsheet writes it."""

import csv
import re
from pathlib import Path

import numpy as np

from beambench.channels.formats.stored import Stored
from beambench.common.errors import BeambenchError

MAX_BYTES = 2**26

_DATA = re.compile(r"""^[\s"(+\-−]*(\.?\d|nan\b|inf\b)|\d ?\*?[ij]\b""", re.IGNORECASE)
_SKIPPED = re.compile(r"""[\s,;"\x1a]*($|%|#(?!N/A|[A-Z/0]+[!?]))""")  # blanks and comments, but not #NUM!
_EMPTY_CELLS = re.compile(r"""[\s,;"]*""")
_SPELLING = str.maketrans({"−": "-", "\xa0": " ", "J": "j"})
_SPACED_SIGN = re.compile(r" *([+-]) +")
_UNIT = re.compile(r" ?\*?[iIj](?=\)?$)")


def arrays(path: Path) -> dict[str, Stored]:
    """[line, column]. Blank lines, comments, and headings above the numbers are skipped."""
    lines = _lines(path)
    delimiter = next((mark for mark in ";\t," if mark in lines[0][1]), " ")
    for number, line in lines:
        if _EMPTY_CELLS.fullmatch(line) and (line.strip() or (delimiter == "\t" and "\t" in line)):
            raise BeambenchError(
                f"{path}, line {number} has only empty cells, and skipping it would shift the lines below. "
                "Delete it, or if a channel is missing there, fill it with 0+0i to have it dropped and counted."
            )
    lines = [(number, line) for number, line in lines if not _SKIPPED.match(line)]
    rows, imaginary = [], []
    for number, line in lines:
        cells = _cells(line, delimiter)
        rows.append([_number(cell, f"{path}, line {number}") for cell in cells])
        imaginary.append(["j" in cell for cell in cells])
        if len(cells) != len(rows[0]):
            raise BeambenchError(
                f"{path}, line {number} has {len(cells)} values, and line {lines[0][0]} has {len(rows[0])}. "
                "Keep only the numbers, with as many on every line."
            )
    table, marked = np.array(rows), np.array(imaginary)
    if marked.any() and not (marked[0].any() and marked.any(0).all()):
        where = f"column {marked.any(0).argmin() + 1}" if marked[0].any() else f"line {lines[0][0]}"
        raise BeambenchError(
            f"{path}, {where} has only real numbers, so it may be an index. Remove it (in pandas: index=False, "
            "header=False), or if it holds channels, write them as a+0i."
        )
    if marked.any() and not (marked[-1, -1] or lines[-1][1].endswith("\n")):
        raise BeambenchError(f"{path} is cut short: its last number has no imaginary part. Copy it again.")
    return {"": Stored.of(table if marked.any() else table.real)}


def _lines(path: Path) -> list[tuple[int, str]]:
    """The lines from the first with numbers to the last, each with its line number."""
    if path.stat().st_size > MAX_BYTES:
        raise BeambenchError(f"{path} is past the limit of 64 MiB for text. Save it as .mat or .npy.")
    try:
        text = path.read_text("utf-8-sig").translate(_SPELLING)
    except UnicodeError as error:
        raise BeambenchError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    lines = list(enumerate(text.splitlines(keepends=True), 1))
    filled = [index for index, (_, line) in enumerate(lines) if not _SKIPPED.match(line)]
    first = next((index for index in filled if _DATA.search(lines[index][1])), None)
    if first is None:
        raise BeambenchError(f"{path} has no line of numbers. Write each channel as a+bi.")
    return lines[first : filled[-1] + 1]


def _cells(line: str, delimiter: str) -> list[str]:
    """A line's cells, spelled as Python's numbers. A comma that does not separate cells is a decimal comma."""
    line = _SPACED_SIGN.sub(r"\1", line).replace("+-", "-").rstrip(f" \n{delimiter}")
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [_UNIT.sub("j", cell.strip().replace(",", ".")) for cell in cells]


def _number(cell: str, where: str) -> complex:
    try:
        return complex(cell)
    except ValueError as error:
        found = f"'{cell[:40]}' is not a number" if cell else "a value is missing"
        raise BeambenchError(f"{where}: {found}. Write each as in 1.5-2e-3i.") from error
