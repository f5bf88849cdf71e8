"""The pages: a pure function of the records, and of the list of figures drawn from them."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from beambench.common.settings import to_text
from beambench.report import tables, text
from beambench.report.cells import Cell, Link, plain
from beambench.report.gallery import FIGURES, Picture
from beambench.report.tables import Column, Table
from beambench.results import overall
from beambench.results.board import Board
from beambench.results.composite import Weights

INDEX, BOARDS = "README.md", "boards"

_LEGEND = (
    "Scores are means over the conditions, ± their 95 % interval; ↑ and ↓ say which way is better. "
    "*Tied with* lists the places that a paired t-test cannot tell from a row's (5 %, Bonferroni-corrected)."
)
_SPECIAL = re.compile(r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])")  # an underscore inside a word means nothing
_ARROWS = {"higher": " ↑", "lower": " ↓", None: ""}


def pages(
    boards: Sequence[Board], pictures: Sequence[Picture] = (), weights: Weights | None = None, preface: str = ""
) -> dict[str, str]:
    """Each page under its path, the index last. `preface` is markdown for the top of the index."""
    parts = {f"{BOARDS}/{board.id}.md": _page(board, boards, pictures, weights) for board in boards}
    parts[INDEX] = _index(boards, pictures, preface)
    return {path: unbroken(_joined(page)) for path, page in parts.items()}


def unbroken(page: str) -> str:
    """With spaces that do not break around ±, or a browser would wrap the cells of wide tables."""
    return page.replace(" ± ", "\N{NBSP}±\N{NBSP}")


def image(caption: str, path: str) -> str:
    return f"![{escape(caption)}]({path})"


def body(table: Table, links: bool = False) -> str:
    """A table and its notes, without its title."""
    return "\n\n".join(filter(None, [_pipe(table.columns, links), *map(escape, table.notes)]))


def summary(boards: Sequence[Board], weights: Weights | None = None) -> str:
    """The rankings alone, as one document without links."""
    parts = ["# Leaderboard", _LEGEND]
    for title, section in text.sections(boards).items():
        named = text.names(section)
        parts += [f"## {escape(title)}"]
        for ranked in overall.rankings(section):
            if len(ranked.boards) > 1:
                parts += _table(tables.overall(ranked, named), "### Overall: ")
        for board in section:
            standings = tables.standings(board, board.leading, weights)
            heading = text.listed(named[board], text.setting(board, but=text.ARRAYS))
            parts += [*_table(standings._replace(title=heading), "### Board: "), *_command(board)]
    return _joined(parts)


def _index(boards: Sequence[Board], pictures: Sequence[Picture], preface: str) -> Iterator[str]:
    yield "# Leaderboard"
    yield preface.strip()
    yield (
        "A board is one dataset under one setting, on which every algorithm meets the same channels and noise. "
        "An overall ranking averages boards that differ in their dataset, for the algorithms that ran on them all."
    )
    yield _LEGEND
    for title, section in text.sections(boards).items():
        named = text.names(section)
        yield f"## {escape(title)}"
        for ranked in overall.rankings(section):
            table = tables.overall(ranked, named)
            yield f"### {escape(table.title)}"
            if len(ranked.boards) == 1:
                yield f"On one board: {_link(Link(named[ranked.boards[0]], ranked.boards[0].id))}."
            yield body(table, links=True)
        yield "### Boards"
        yield _directory(section, named)
        yield from dict.fromkeys(escape(note) for board in section for note in board.header.dataset.notes)
    ids = {board.id for board in boards}
    if studies := [picture for picture in pictures if picture.scope not in ids]:
        yield "## Across boards"
        yield from (image(picture.caption, f"{FIGURES}/{picture.name}.png") for picture in studies)


def _directory(section: Sequence[Board], named: dict[Board, str]) -> str:
    """A name says how a board differs from the plain one on its dataset; columns say how the plain ones differ."""
    usual = [board for board in section if named[board] == board.header.dataset.title]
    keys = dict.fromkeys(key for board in usual for key in board.differences(usual[0]) if key.startswith("task."))
    leaders = [
        board.rows[0].label + (f", tied with {ties} more" if (ties := board.ranking.tied[0].sum()) else "")
        for board in section
    ]
    columns = [
        Column("board", [Link(named[board], board.id) for board in section], left=True),
        *(Column(key, [to_text(board.settings.get(key)) for board in section]) for key in keys),
        Column("algorithms", [str(len(board.rows)) for board in section]),
        Column("first", leaders, left=True),
    ]
    return _pipe(columns, links=True)


def _page(board: Board, boards: Sequence[Board], pictures: Sequence[Picture], weights: Weights | None) -> Iterator[str]:
    yield f"# {escape(text.capitalised(text.title(board)))}"
    yield f"[All boards](../{INDEX}). {_LEGEND}"
    yield from map(escape, board.header.dataset.notes)
    for table in (tables.standings(board, board.leading, weights), *tables.details(board)):
        yield from _table(table, "## ")
    if own := [picture for picture in pictures if picture.scope == board.id]:
        yield "## Figures"
        yield from (image(picture.caption, f"../{FIGURES}/{picture.name}.png") for picture in own)
    for table in tables.fits(board):
        yield from _table(table, "## ")
    yield "## Settings"
    yield from _command(board)
    if (other := board.nearest(boards)) and "dataset" not in board.differences(other):
        reason = escape(text.contrast(board, other))
        yield f"This board stands apart from [the nearest]({other.id}.md) because {reason}."
    settings = {key: to_text(value) for key, value in board.settings.items() if value is not None}
    columns = Column("setting", list(settings), left=True), Column("value", list(settings.values()), left=True)
    yield _pipe(columns)


def _command(board: Board) -> Iterator[str]:
    yield f"To join board {board.id}:"
    yield textwrap.indent(f"beambench run algo=NAME {text.arguments(board.header)}", "    ")


def _table(table: Table, prefix: str) -> list[str]:
    return [prefix + escape(table.title), body(table)]


def _pipe(columns: Sequence[Column], links: bool = False) -> str:
    """Laid out here because tabulate takes seconds over the tables of a large folder."""

    def written(cell: Cell) -> str:
        return _link(cell) if links and isinstance(cell, Link) else escape(plain(cell))

    def padded(column: Column) -> list[str]:
        name, *cells = map(written, (column.name, *column.cells))
        if column.kind:
            name = text.heading(name, escape(column.kind.unit)) + _ARROWS[column.kind.better]
        width = max(3, len(name), *map(len, cells))
        if column.left:
            return [cell.ljust(width) for cell in (name, ":".ljust(width, "-"), *cells)]
        return [cell.rjust(width) for cell in (name, ":".rjust(width, "-"), *cells)]

    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*map(padded, columns), strict=True))


def _link(link: Link) -> str:
    return f"[{escape(link.name)}]({BOARDS}/{link.board}.md)"


def _joined(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"


def escape(words: str) -> str:
    """Text that stays text."""
    return _SPECIAL.sub(r"\\\g<0>", " ".join(words.split()))
