"""The list of a folder's figures, by which pages know without matplotlib which are up to date."""

from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from beambench.common.digests import digest
from beambench.common.files import write_atomically
from beambench.results.board import Board

FIGURES = "figures"
_LIST = "beambench.json"
_VERSION = 2  # raise it when the same records give other figures


class Picture(BaseModel, frozen=True):
    name: Annotated[str, Field(pattern=r"^[0-9a-f]{16}(-[a-z0-9_]+)+$")]  # of its file, without the suffix
    caption: str
    scope: str  # the board that it shows, or the task whose boards it spans
    stamp: str  # of the scope's records when it was drawn

    def path(self, folder: Path) -> Path:
        return folder / FIGURES / f"{self.name}.png"


_PICTURES = TypeAdapter(list[Picture])


def stamps(boards: Sequence[Board]) -> dict[str, str]:
    """For each scope, a hash that changes with any of its records."""
    sources = defaultdict(list)
    for board in boards:
        times = [record.created.isoformat() for row in board.rows for record in row.records]
        for scope in (board.id, board.header.task.name):
            sources[scope].append([board.id, [row.label for row in board.rows], sorted(times)])
    return {scope: digest([_VERSION, sorted(parts)]) for scope, parts in sources.items()}


def listed(folder: Path) -> list[Picture]:
    try:
        return _PICTURES.validate_json((folder / FIGURES / _LIST).read_bytes().removeprefix(BOM_UTF8))
    except (OSError, ValidationError):  # they are drawn again
        return []


def current(folder: Path, boards: Sequence[Board]) -> list[Picture]:
    """The figures that are there, and show these very records."""
    now = stamps(boards)
    return [p for p in listed(folder) if p.stamp == now.get(p.scope) and p.path(folder).is_file()]


def save(folder: Path, pictures: list[Picture]) -> None:
    write_atomically(folder / FIGURES / _LIST, _PICTURES.dump_json(pictures, indent=1) + b"\n")
