"""The words that every view uses: for metrics, settings and boards, and the command that joins a board."""

import itertools
import re
import shlex
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

from beambench.common.settings import to_text
from beambench.results.board import Board, plainest
from beambench.results.record import Choice, Dataset, Header
from beambench.results.row import grouped

ARRAYS = ("antennas", "user_antennas")
SIZES = (*ARRAYS, "users", "streams", "rf_chains", "subcarriers", "pilots")
_UNTITLED = ("episodes", "train_episodes", "gain_episodes", "slots", "warmup")
_IN_WORDS = ("snr_db", "speed_kmh", "slot_ms")
_CAPITALS = re.compile(r"\b(?:(?:ber|csi|[mn]?mse|\d*qam|qpsk|rf|s?i?nr)\b|flop(?=s\b))")
_UNITS = {"db": "dB", "dbm": "dBm", "kmh": "km/h", "ms": "ms", "khz": "kHz"}


class Term(NamedTuple):
    """How a metric, setting or condition is named. As a string it is an axis label, such as `Speed (km/h)`."""

    name: str
    unit: str = ""

    def __str__(self) -> str:
        return heading(self.name, self.unit)

    @property
    def noun(self) -> str:
        """The name inside a sentence: `speed`, but `SNR`."""
        return re.sub(r"^[A-Z][a-z]+\b", lambda word: word[0].lower(), self.name)


def term(key: str, unit: str = "") -> Term:
    """The words in a key: `snr_db` is SNR, in dB, and the metric `outage at=3` is Outage with at=3."""
    key, _, settings = key.partition(" ")
    stem, _, suffix = key.rpartition("_")
    if stem and suffix in _UNITS:
        key, unit = stem, unit or _UNITS[suffix]
    name = capitalised(_CAPITALS.sub(lambda word: word[0].upper(), key.replace("_x_", " × ").replace("_", " ")))
    return Term(f"{name} with {settings}" if settings else name, unit)


def labelled(label: str) -> Term:
    """From a label that a task or a paper gives, such as `Distance (m)`."""
    with_unit = re.fullmatch(r"(.+) \((.+)\)", label)
    return Term(*with_unit.groups()) if with_unit else Term(label)


def condition(board: Board, key: str) -> Term:
    """A condition or a setting, under the task's label if it has one."""
    return labelled(board.labels[key]) if key in board.labels else term(key)


def heading(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def capitalised(phrase: str) -> str:
    return phrase[:1].upper() + phrase[1:]


def listed(*phrases: str) -> str:
    return ", ".join(filter(None, phrases))


def assignments(values: Mapping[str, object]) -> str:
    return ", ".join(f"{key}={to_text(value)}" for key, value in values.items())


def plural(count: int, word: str) -> str:
    return f"1 {word}" if count == 1 else f"{count:,} {word}s"


def ranges(numbers: Iterable[int]) -> str:
    """Rising numbers, as in `1, 3, 4, 6-9`."""
    runs = itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    groups = ([number for _, number in run] for _, run in runs)
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in groups)


def title(board: Board, but: Container[str] = ()) -> str:
    """A board in short, as in `precoding on uma, 8 antennas, 4 users, SNR 10 dB`, without the settings in `but`."""
    return listed(f"{board.header.task.name} on {board.header.dataset.title}", setting(board, but))


def setting(board: Board, but: Container[str] = ()) -> str:
    """What a board's scores hold for: its sizes, its changed settings, and any condition that has only one value."""
    task = board.header.task
    given = dict(task.changed)
    for key in board.conditions[0]:
        if isinstance(values := task.settings.get(key), list) and len(values) == 1:
            given[key] = values
    given = {key: value for key, value in given.items() if key not in but and key not in _UNTITLED}
    sizes = [key for key in SIZES if isinstance(given.get(key), int)]
    phrases = [plural(given.pop(key), term(key).noun.removesuffix("s")) for key in sizes]
    worded = [key for key in dict.fromkeys([*_IN_WORDS, *board.labels]) if key in given]
    phrases += [in_words(condition(board, key), given.pop(key)) for key in worded]
    return listed(*phrases, assignments(given))


def in_words(named: Term, value: float | list[float]) -> str:
    """As in `SNR 10 dB`, `SNRs 0 and 10 dB` and `6 speeds from 3 to 500 km/h`."""
    *others, last = map(to_text, value if isinstance(value, list) and value else [value])
    last = f"{last} {named.unit}".strip()
    if len(others) > 2:
        return f"{plural(len(others) + 1, named.noun)} from {others[0]} to {last}"
    return f"{named.noun}s {', '.join(others)} and {last}" if others else f"{named.noun} {last}"


def sections(boards: Sequence[Board]) -> dict[str, list[Board]]:
    """The boards of each task and array size, under a title such as `Link, 64 × 16 antennas`."""

    def task_and_size(board: Board) -> tuple[str, tuple[int, ...]]:
        counts = map(board.header.task.settings.get, ARRAYS)
        return board.header.task.name, tuple(count for count in counts if isinstance(count, int))

    titled = {}
    for (task, size), group in sorted(grouped(boards, task_and_size).items()):
        titled[listed(capitalised(task), f"{' × '.join(map(str, size))} antennas" if size else "")] = group
    return titled


def names(boards: Sequence[Board]) -> dict[Board, str]:
    """Short names for boards of one task: the dataset, and what sets a board apart from the plainest on it."""
    named = {}
    for dataset, group in grouped(boards, lambda board: board.header.dataset.title).items():
        plain = plainest(group)
        for board in group:
            apart = {key.partition(".")[2]: board.settings.get(key) for key in board.differences(plain)}
            named[board] = heading(dataset, assignments(apart))
    return named


def contrast(board: Board, other: Board) -> str:
    """Why two boards of one task are apart, as in `task.users is 2, not 4`."""
    return "; ".join(
        f"{key} is {to_text(board.settings.get(key))}, not {to_text(other.settings.get(key))}"
        for key in board.differences(other)
    )


def arguments(header: Header) -> str:
    """The settings that put a run on this header's board, quoted for a shell."""
    task = header.task.changed | scale_settings(header.task, header.dataset)
    words = [f"task={header.task.name}", *(f"task.{key}={to_text(value)}" for key, value in task.items())]
    data = (f"dataset.{key}={to_text(value)}" for key, value in header.dataset.changed.items())
    return shlex.join([*words, f"dataset={header.dataset.name}", *data])


def scale_settings(task: Choice, dataset: Dataset) -> dict[str, object]:
    """The task's settings that a command must state, changed or not: a recording has its own defaults for them."""
    values = task.settings
    if not dataset.is_recording or "normalize" not in values:
        return {}
    if values["normalize"] != "dataset":
        return {"normalize": values["normalize"]}
    return {"normalize": "dataset", "gain_episodes": values.get("gain_episodes") or values["episodes"]}
