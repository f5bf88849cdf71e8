"""`beambench leaderboard`: prints the rankings of some folders' records, and writes pages and figures."""

import math
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from beambench.common.errors import BeambenchError, unknown
from beambench.report import csv, latex, markdown, publish, text
from beambench.results.board import Board, boards
from beambench.results.composite import Weights
from beambench.results.record import Record, load_folder

_BETWEEN_WEIGHTS = re.compile(r",(?=\s*[^\s,:=\[\]{}]+[ =])")  # not a comma inside a name, as in `outage at=[1,2]`


def main(
    folders: list[Path], format: str, weights: str | None, out: Path | None, paper: Path | None, no_figures: bool
) -> int:
    folders = list(dict.fromkeys(folders)) or [Path("results")]
    by_folder, problems = _load(folders)
    found = boards(record for records in by_folder.values() for record in records)
    chosen = None if weights is None else _weights(weights, found)
    if out is None and format == "markdown" and len(folders) == 1 and os.access(folders[0], os.W_OK):
        out = folders[0]
    if out:
        publish.write_pages(out, folders, chosen)
    if format == "csv":
        csv.write(found, sys.stdout)
    else:
        render = markdown.summary if format == "markdown" else latex.render
        print(render(found, chosen), end="", flush=True)
    for message in (*_strays(found, by_folder), *(f"error: {problem}" for problem in problems)):
        print(message, file=sys.stderr)
    if out:
        if not no_figures and publish.write_figures(out, found):
            publish.write_pages(out, folders, chosen)
        print(f"\nPages, with every metric: {out / publish.INDEX}", file=sys.stderr)
    if paper:
        publish.write_paper(paper, found, chosen)
        print(f"Figures, LaTeX tables and CSV: {paper}", file=sys.stderr)
    return int(bool(problems))


def _weights(argument: str, found: Sequence[Board]) -> Weights:
    """From `name=weight,...`, checked against what the boards hold."""
    declared = {name: kind for board in found for name, kind in (board.scores | board.costs).items()}
    weights = {}
    for term in _BETWEEN_WEIGHTS.split(argument):
        name, _, number = (part.strip() for part in term.rpartition("="))
        try:
            weights[name] = float(number)
        except ValueError:
            weights[name] = math.nan
        if not (name and 0 <= weights[name] < math.inf):
            raise BeambenchError(
                f"Cannot read the weight '{term}'. Write METRIC=WEIGHT,... with no negative weight: "
                "a metric of which less is better is subtracted."
            )
        if name not in declared:
            raise unknown("metric", name, [known for known, kind in declared.items() if kind.better])
        if declared[name].better is None:
            raise BeambenchError(f"The metric '{name}' ranks nothing, so J cannot use it. Leave it out.")
    if not any(weights.values()):
        raise BeambenchError("Every weight is 0. Give at least one metric a positive weight.")
    return {name: weight for name, weight in weights.items() if weight}


def _load(folders: Sequence[Path]) -> tuple[dict[Path, list[Record]], list[str]]:
    by_folder, problems = {}, []
    for folder in folders:
        by_folder[folder], damaged = load_folder(folder)
        if not (by_folder[folder] or damaged):
            raise BeambenchError(f"There are no records in {folder}. Make one: beambench run algo=NAME out={folder}")
        problems += damaged
    return by_folder, problems


def _strays(found: Sequence[Board], by_folder: dict[Path, list[Record]]) -> Iterator[str]:
    """Why the other folders' runs do not join the boards of the largest folder."""
    host = max(by_folder, key=lambda folder: len(by_folder[folder]))
    ids = {record.header.board for record in by_folder[host]}
    for board in found:
        if board.id not in ids and (nearest := board.nearest(other for other in found if other.id in ids)):
            yield (
                f"note: {', '.join(row.label for row in board.rows)} cannot join the nearest board in {host}: "
                f"{text.contrast(board, nearest)}. To join it:\n"
                f"    beambench run algo=NAME {text.arguments(nearest.header)}"
            )
