"""`beambench leaderboard`: the records of some folders as markdown or CSV."""

import os
import sys
from pathlib import Path

from beambench.errors import BeambenchError
from beambench.records import Record, load_folder
from beambench.report import csv, markdown
from beambench.report.boards import boards


def main(folders: list[Path], format: str) -> int:
    folders = folders or [Path("results")]
    records: list[Record] = []
    problems: list[str] = []
    for folder in folders:
        found, damaged = load_folder(folder)
        if not (found or damaged):
            raise BeambenchError(f"There are no records in {folder}. Make one: beambench run algo=NAME out={folder}")
        records += found
        problems += damaged
    if format == "csv":
        csv.write(boards(records), sys.stdout)
    else:
        print(markdown.render(boards(records)), end="")
        if len(folders) == 1 and os.access(folders[0], os.W_OK):
            markdown.write_page(folders[0])
    for problem in problems:
        print(f"error: {problem}", file=sys.stderr)
    return int(bool(problems))
