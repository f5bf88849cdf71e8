"""A table of numbers, as MATLAB, NumPy, pandas or a spreadsheet writes it."""

import csv
import re
from array import array
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path
from string import digits
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beambench.channels.formats.columns import channel_columns, is_label, is_part, part_letters, skipped
from beambench.channels.formats.stored import Stored
from beambench.common.errors import BeambenchError

MAX_BYTES, MAX_LINES = 2**26, 4_000_000

_DELIMITERS = ";\t,| "  # of those that give the most numbers, the first is taken
_SKIPPED = re.compile(r"""[\s,;"\x1a]*+($|%|#(?!N/A|[A-Z/0]+[!?]))""")  # blanks and comments, but not #NUM!
_EMPTY_CELLS = re.compile(r"""\s*+[,;"][\s,;"]*""")
_SPELLING = str.maketrans({"−": "-", "\xa0": " ", "\u200b": None, "\ufeff": None})
_SPACED_SIGN = re.compile(r"(?<! ) *+([+-]) +")
_UNIT = re.compile(r" ?\*?[iIJ](?=\)?$)")
_IMAGINARY = re.compile(r"(^\(?|[+-])(\d[\d.,e]*+|\.\d++) ?\*?[ij]\)?$", re.IGNORECASE)
_TOTAL = re.compile(r"""[\s,;"]*+((grand )?total|sum|mean|average)([:" ]*[,;\t|]| +[-+(]?\d+\.)""", re.IGNORECASE)
_DATE = re.compile(r"\d{4}-\d\d?-\d\d?|\d\d?[.-]\d\d?[.-]\d\d(\d\d)?")
_SPOILT = re.compile(r"(?=.*\d)(?![deij])([^\w:/]|[\ddeij])++|#.*[!?]|#?n/?a|null", re.IGNORECASE)


def arrays(path: Path) -> dict[str, Stored]:
    """[line, column], without blank lines, comments, the headings above the numbers, labels and indices."""
    lines = _lines(path)
    filled = [index for index, line in enumerate(lines) if not _SKIPPED.match(line)]
    totals = []
    while filled and _TOTAL.match(lines[filled[-1]]):
        totals.append(filled.pop() + 1)
    last = [lines[index] for index in reversed(filled[-3:])]  # they show what a line of the table looks like
    delimiter = max(_DELIMITERS, key=lambda mark: [_count(_cells(line, mark)) for line in last])
    model = max((_cells(line, delimiter) for line in last), key=_likeness, default=[])
    first = next((index for index in filled if not _is_heading(_cells(lines[index], delimiter), model)), None)
    if first is None or not any(map(_is_value, model)):
        raise BeambenchError(f"{path} has no line of numbers. Write each channel as a+bi, or in two columns.")

    headings = {index + 1: _cells(lines[index], delimiter) for index in filled if index < first}
    names = _header(list(headings.values()), len(model))
    columns = _number_columns(model, names)
    if not columns:
        raise BeambenchError(f"{path} has only labels. Give the channels' columns other names, such as re0 and im0.")
    table, imaginary = _numbers(_rows(path, lines, range(first, filled[-1] + 1), delimiter), columns, names)
    kept = channel_columns(path, table, np.asarray(imaginary.any(0)), columns, names)
    if imaginary.any() and not imaginary[0].any() and np.isfinite(table[0, kept]).any() and table[0, kept].any():
        raise BeambenchError(
            f"{path}, line {first + 1} has only real numbers, so it may be a heading. "
            "Remove it, or if it holds channels, write them as a+0i."
        )
    if kept[-1] and imaginary.any() and not imaginary[-1, -1] and filled[-1] == len(lines) - 1:
        raise BeambenchError(f"{path} is cut short: its last number has no imaginary part. Copy it again.")
    if not imaginary.any() and not names:
        numbers_columns = _is_scale(table[0, kept].real) and not _is_scale(table[-1, kept].real)
        if numbers_columns or _cells(lines[first], delimiter) == ["0", "1"]:
            raise BeambenchError(
                f"{path}, line {first + 1} may be a heading or a channel. "
                "Put a line of names, such as re,im, in its place or above it."
            )

    used = set(compress(columns, kept))
    notes = skipped([column for column, cell in enumerate(model) if cell and column not in used], names)
    doubtful = [str(number) for number, cells in headings.items() if 2 * _count(cells) >= len(cells) > 0]
    if doubtful:
        notes += (f"Took line {', '.join(doubtful[:5])} for a heading.",)
    if totals:
        notes += (f"Skipped the totals from line {totals[-1]:,}.",)
    parts = part_letters(names[column] for column in sorted(used)) if names else ""
    array = Stored.of((table if imaginary.any() else table.real).compress(kept, 1))
    return {"": replace(array, notes=notes, parts=parts if len(parts) == len(used) and {*parts} == {"r", "i"} else "")}


def _is_scale(line: NDArray[np.float64]) -> bool:
    """Whether its distinct values rise evenly, as frequencies or antennas' numbers do, once or for each part."""
    _, firsts = np.unique(line, return_index=True)
    with np.errstate(all="ignore"):
        steps = np.diff(line[np.sort(firsts)])
        return len(line) > 3 and len(steps) > 0 and bool(steps[0] > 0 and np.allclose(steps, steps[0], 1e-2, 0))


def _lines(path: Path) -> list[str]:
    """Numbers are ASCII, so a heading in another encoding does no harm."""
    if path.stat().st_size > MAX_BYTES:
        raise BeambenchError(f"{path} is past the limit of 64 MiB for text. Save it as .mat or .npy.")
    with path.open("rb") as file:
        encoding = "utf-16" if file.read(2) in (BOM_UTF16_LE, BOM_UTF16_BE) else "utf-8"
    text = path.read_text(encoding, "replace").translate(_SPELLING)
    if "\0" in text:
        raise BeambenchError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.")
    if text.count("\n") > MAX_LINES:
        raise BeambenchError(f"{path} is past the limit of {MAX_LINES:,} lines. Save it as .mat or .npy.")
    return text.split("\n")


def _cells(line: str, delimiter: str) -> list[str]:
    line = _SPACED_SIGN.sub(r"\1", line).replace("+-", "-").rstrip(f" \x1a{delimiter}")
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # a cell of 128 kB: this is not the delimiter
        return [line[:40] + "…"]
    return [cell.strip() for cell in cells]


def _number(cell: str) -> complex | None:
    """A comma that does not separate cells is a decimal comma."""
    if "_" in cell or (cell.startswith("(") and cell[-2:-1] not in "ijIJ"):  # to a spreadsheet, (1.5) is -1.5
        return None
    try:
        return complex(_UNIT.sub("j", cell.replace(",", ".")))
    except ValueError:
        return None


def _is_number(cell: str) -> bool:
    """A lone i may stand among numbers, but it is more often a name."""
    return _number(cell) is not None and cell.lower() not in ("i", "j")


def _is_value(cell: str) -> bool:
    """Whether it is meant as a number, and so is no label."""
    return _is_number(cell) or bool(_SPOILT.fullmatch(cell) and not _DATE.fullmatch(cell))


def _count(cells: list[str]) -> int:
    return sum(map(_is_number, cells))


def _is_complex(cells: list[str]) -> bool:
    return any(map(_IMAGINARY.search, cells))


def _likeness(cells: list[str]) -> tuple[bool, int]:
    """How much it looks like a whole line of the table."""
    return _is_complex(cells), _count(cells)


def _is_heading(cells: list[str], model: list[str]) -> bool:
    """Whether a line above the first of the table is a title or names the columns. `model` is a line of the table."""
    values = [cell for cell in cells if _is_value(cell)]
    if _is_complex(cells):
        return False
    if not values or (len(values) == 1 and len(cells) < len(model) > 2):
        return True
    if values in ([str(number + start) for number in range(len(values))] for start in (0, 1)):  # as pandas names them
        return len(values) > 2 or not cells[0] or _is_complex(model) or _has_words(cells, model)
    return _has_words(cells, model)


def _has_words(cells: list[str], model: list[str]) -> bool:
    """Whether words stand in the place of numbers, in a way that one slip in a line of the table would not explain."""
    labels = {column for column, cell in enumerate(model) if cell and not _is_value(cell)}
    words = [column for column, cell in enumerate(cells) if cell and column not in labels and not _is_value(cell)]
    if len(words) == 1 and len(cells) >= len(model) > 2:
        return words == [0] and (_is_complex(model) or all(cell.isdigit() for cell in cells[1:]))
    return bool(words) and (words[0] == 0 or len(words) > 1 or len(cells) < len(model) or len(model) == 1)


def _header(headings: list[list[str]], width: int) -> list[str]:
    """The last heading with a name for each column. It has more if the last channels are missing from the table."""
    for cells in reversed(headings):
        stems = {name.rstrip(digits) for name in cells if name and not is_part(name) and not is_label(name)}
        fits = len(cells) == width or (len(cells) > width and len(stems) <= 1)
        if fits and all(name.isdigit() or not name[:1].isdigit() for name in cells):
            return cells
    return []


def _number_columns(model: list[str], names: list[str]) -> list[int]:
    """Those with a value, and those where one is missing: between values, or under a channel's name."""
    cells = model + [""] * (len(names) - len(model))
    spanned = [column for column, cell in enumerate(cells) if _is_value(cell)]
    columns, is_complex = [], _is_complex(model)
    for column, cell in enumerate(cells):
        name = names[column] if names else ""
        is_missing = not cell and (is_part(name) or name[-1:].isdigit() or spanned[0] < column < spanned[-1])
        is_real = (_is_value(cell) or is_missing or (cell in ("i", "j") and is_complex)) and not is_label(name)
        if is_real or (_is_value(cell) and _is_complex([cell])):
            columns.append(column)
    return columns


def _rows(path: Path, lines: list[str], body: range, delimiter: str) -> Iterator[tuple[str, list[str]]]:
    """The cells of each line of the table, after its place for a message."""
    for index in body:
        line, where = lines[index], f"{path}, line {index + 1}"
        if _EMPTY_CELLS.fullmatch(line) or (delimiter == "\t" and line.isspace() and "\t" in line):
            raise BeambenchError(
                f"{where} has only empty cells, and skipping it would shift the lines below. "
                "Delete it, or if a channel is missing there, fill it with 0+0i to have it dropped and counted."
            )
        if not _SKIPPED.match(line):
            yield where, _cells(line, delimiter)


def _numbers(
    rows: Iterator[tuple[str, list[str]]], columns: list[int], names: list[str]
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The complex table, and which of its cells are written with an imaginary part."""
    parts, imaginary = array("d"), bytearray()
    labels = [column for column, name in enumerate(names) if is_label(name) and column not in columns]
    others = {*columns, *labels}
    marks: set[str] = set()
    for where, cells in rows:
        stray = [column for column, cell in enumerate(cells) if column not in others and _is_number(cell)]
        if len(cells) <= columns[-1] or (stray and stray[0] > columns[-1] and _count(cells) > len(columns)):
            raise BeambenchError(
                f"{where} has {_count(cells)} values, where others have {len(columns)}. Keep as many on every line, "
                "with NaN for one that is missing and nothing below them."
            )
        stray += [column for column in labels if _is_complex(cells[column : column + 1]) and _is_number(cells[column])]
        if stray:
            raise BeambenchError(
                f"{where} has a number in column {stray[0] + 1}, which otherwise holds labels or nothing. "
                "Remove that column, or name it in a header: 'label' if it holds labels, or h1 if it holds channels."
            )
        values = [cells[column] for column in columns]
        for cell in values:
            number = _number(cell)
            if number is None:
                found = f"{cell[:40]!r} is not a number" if cell else "a value is missing"
                raise BeambenchError(f"{where}: {found}. Write each as in 1.5-2e-3i, or as NaN.")
            parts.extend((number.real, number.imag))
            imaginary.append(cell.rstrip(")")[-1] in "ijIJ")
        marks.update(mark for mark in ".," if mark in "".join(values))
        if len(marks) > 1:
            raise BeambenchError(f"{where}: both . and , stand within numbers. Save them without thousands separators.")
    shape = (-1, len(columns))
    return np.frombuffer(parts, complex).reshape(shape), np.frombuffer(imaginary, bool).reshape(shape)
