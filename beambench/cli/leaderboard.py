"""`beambench leaderboard`: prints the rankings of some folders' records, and writes pages and figures."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from beambench.common.errors import BeambenchError
from beambench.report import csv, latex, markdown, publish, text
from beambench.report.composite import Weights, parse_weights
from beambench.results.board import Board, boards
from beambench.results.record import Record, load_folder


def main(
    folders: list[Path], format: str, weights: str | None, out: Path | None, paper: Path | None, no_figures: bool
) -> int:
    folders = list(dict.fromkeys(folders)) or [Path("results")]
    held, problems = _load(folders)
    found = boards(record for records in held.values() for record in records)
    chosen = None if weights is None else parse_weights(weights, found)
    if out is None and format == "markdown" and len(folders) == 1 and os.access(folders[0], os.W_OK):
        out = folders[0]
    if out:
        publish.write_pages(out, folders, chosen)
    _print(found, format, chosen)
    for message in (*_strays(found, held), *(f"error: {problem}" for problem in problems)):
        print(message, file=sys.stderr)
    if out:
        if not no_figures and publish.write_figures(out, found):
            publish.write_pages(out, folders, chosen)
        print(f"\nPages, with every metric: {out / publish.INDEX}", file=sys.stderr)
    if paper:
        publish.write_paper(paper, found, chosen)
        print(f"Figures, LaTeX tables and CSV: {paper}", file=sys.stderr)
    return int(bool(problems))


def _print(found: Sequence[Board], format: str, weights: Weights | None) -> None:
    if format == "csv":
        csv.write(found, sys.stdout)
    else:
        print((markdown.summary if format == "markdown" else latex.render)(found, weights), end="", flush=True)


def _load(folders: Sequence[Path]) -> tuple[dict[Path, list[Record]], list[str]]:
    held, problems = {}, []
    for folder in folders:
        held[folder], damaged = load_folder(folder)
        if not (held[folder] or damaged):
            raise BeambenchError(f"There are no records in {folder}. Make one: beambench run algo=NAME out={folder}")
        problems += damaged
    return held, problems


def _strays(found: Sequence[Board], held: dict[Path, list[Record]]) -> Iterator[str]:
    """Why the other folders' runs do not join the boards of the largest folder."""
    host = max(held, key=lambda folder: len(held[folder]))
    ids = {record.header.board for record in held[host]}
    for board in found:
        if board.id not in ids and (nearest := board.nearest(other for other in found if other.id in ids)):
            yield (
                f"note: {', '.join(row.label for row in board.rows)} cannot join the nearest board in {host}: "
                f"{board.contrast(nearest)}. To join it:\n    beambench run algo=NAME {text.arguments(nearest.header)}"
            )
