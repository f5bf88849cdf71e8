"""Numbers and labels as every view writes them."""

import itertools
import math
import re
import shlex
from collections.abc import Container, Iterable, Mapping

from beambench.common.settings import to_text
from beambench.common.statistics import Estimate
from beambench.results.record import Choice, Dataset, Expense, Header, Record

SIZES = ("antennas", "user_antennas", "users", "streams", "rf_chains", "subcarriers", "pilots")
_UNTITLED = ("episodes", "train_episodes", "gain_episodes", "slots", "warmup")
_IN_WORDS = ("snr_db", "speed_kmh", "slot_ms")
_CAPITALS = re.compile(r"\b(?:(?:ber|csi|[mn]?mse|\d*qam|qpsk|rf|s?i?nr)\b|flop(?=s\b))")
_UNITS = {"db": "dB", "kmh": "km/h", "ms": "ms", "khz": "kHz"}


def estimate(measured: Estimate) -> str:
    """`value ± interval`, to two digits of the interval and at most four of the value.

    An interval that ends at the limit of a share is written `value (low to high)`.
    """
    value, ci95 = measured
    size = max(abs(value), ci95 or 0)
    if not math.isfinite(size):
        return "n/a"
    (low, high), limited = measured.interval, measured.interval != Estimate(value, ci95).interval
    if 0 < size < 1e-3:
        if limited:
            return f"{value:.2e} (0 to {high:.2e})"
        return f"{value:.2e} ± {ci95:.1e}" if ci95 else f"{value:.2e}"
    decimals = max(0, 3 - math.floor(math.log10(size or 1)))
    if not ci95 or ci95 < 0.5 * 10**-decimals:
        return number(value)
    decimals = max(0, min(decimals, 1 - math.floor(math.log10(ci95))))
    if limited:
        return "{} ({} to {})".format(*(f"{figure:,.{decimals}f}" for figure in (value, low, high)))
    return f"{value:,.{decimals}f} ± {ci95:,.{decimals}f}"


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def expense(cost: Expense | None) -> str:
    if cost is None or cost.median is None:
        return "n/a"
    if cost.ci95 and cost.ci95 > cost.median:  # a few slow calls must not round the median away
        return " ± ".join(number(float(f"{value:.2g}")) for value in (cost.median, cost.ci95))
    return estimate(Estimate(cost.median, cost.ci95))


def heading(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def assignments(values: Mapping[str, object]) -> str:
    return ", ".join(f"{key}={to_text(value)}" for key, value in values.items())


def setting(record: Record) -> str:
    return f"{record.header.task.name}, {assignments(record.header.task.changed)}"


def words(name: str) -> tuple[str, str]:
    """A metric or setting as a sentence would name it, and any unit in its name: `snr_db` is SNR, in dB."""
    stem, _, suffix = name.rpartition("_")
    name, unit = (stem, _UNITS[suffix]) if stem and suffix in _UNITS else (name, "")
    return _CAPITALS.sub(lambda match: match[0].upper(), name.replace("_x_", " × ").replace("_", " ")), unit


def noun(name: str) -> str:
    return words(name)[0]


def label(name: str, unit: str = "") -> str:
    """For an axis or a column in a paper."""
    return heading(capitalised(noun(name)), unit or words(name)[1])


def against(y: str, x: str) -> str:
    return f"{capitalised(noun(y))} against {noun(x)}"


def capitalised(phrase: str) -> str:
    return phrase[:1].upper() + phrase[1:]


def title(header: Header, but: Container[str] = ()) -> str:
    """A board in short."""
    return listed(f"{header.task.name} on {header.dataset.title}", sizes(header, but), conditions(header, but))


def sizes(header: Header, but: Container[str] = ()) -> str:
    given = {key: header.task.changed.get(key) for key in SIZES if key not in but}
    return listed(*(plural(n, noun(key).removesuffix("s")) for key, n in given.items() if isinstance(n, int)))


def conditions(header: Header, but: Container[str] = ()) -> str:
    """What a board's scores hold for, besides its sizes. The default SNRs go without saying, if there are several."""
    given = dict(header.task.changed)
    if len(levels := header.task.settings.get("snr_db", ())) == 1:
        given["snr_db"] = levels
    given = {key: value for key, value in given.items() if key not in but and key not in (*SIZES, *_UNTITLED)}
    phrases = [_in_words(key, given.pop(key)) for key in _IN_WORDS if key in given]
    return listed(*phrases, assignments(given))


def _in_words(key: str, value: float | list[float]) -> str:
    """As in `SNR 10 dB`, `SNRs 0 and 10 dB` and `6 speeds from 3 to 500 km/h`."""
    name, unit = words(key)
    *others, last = map(to_text, value if isinstance(value, list) else [value])
    if len(others) > 2:
        return f"{len(others) + 1} {name}s from {others[0]} to {last} {unit}"
    return f"{name}s {', '.join(others)} and {last} {unit}" if others else f"{name} {last} {unit}"


def listed(*phrases: str) -> str:
    return ", ".join(filter(None, phrases))


def ranges(numbers: Iterable[int]) -> str:
    """Rising numbers, as in `1, 3, 4, 6-9`."""
    runs = itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    groups = ([number for _, number in run] for _, run in runs)
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in groups)


def plural(count: int, word: str) -> str:
    return f"{count:,} {word}{'s' * (count != 1)}"


def varying(conditions: list[dict[str, float]]) -> list[str]:
    """The keys that tell conditions apart, or else the first. One that merely follows an earlier key is left out."""
    keys: list[str] = []
    for key in conditions[0]:
        if not follows(conditions, key, keys):
            keys.append(key)
    return keys or [next(iter(conditions[0]))]


def follows(conditions: list[dict[str, float]], key: str, keys: list[str]) -> bool:
    """Whether `keys` fix the value of `key`, as the speed fixes the Doppler shift."""
    return len({(*map(c.get, keys), c[key]) for c in conditions}) == len({tuple(map(c.get, keys)) for c in conditions})


def followers(conditions: list[dict[str, float]], key: str) -> list[str]:
    """The other keys that vary with this one."""
    return [k for k in conditions[0] if k != key and follows(conditions, k, [key]) and not follows(conditions, k, [])]


def arguments(header: Header) -> str:
    """The settings that put a run on this header's board, quoted for a shell."""
    task = header.task.changed | scale_settings(header.task, header.dataset)
    groups = (("task", header.task.name, task), ("dataset", header.dataset.name, header.dataset.changed))
    return shlex.join(
        argument
        for group, name, values in groups
        for argument in (f"{group}={name}", *(f"{group}.{key}={to_text(value)}" for key, value in values.items()))
    )


def is_recording(dataset: Dataset) -> bool:
    return "split" in dataset.identity


def scale_settings(task: Choice, dataset: Dataset) -> dict[str, object]:
    """The task's settings that a command must state, changed or not: a recording has its own defaults for them."""
    if not is_recording(dataset):
        return {}
    values = task.settings
    if values["normalize"] != "dataset":
        return {"normalize": values["normalize"]}
    return {"normalize": "dataset", "gain_episodes": values.get("gain_episodes") or values["episodes"]}


def report_columns(record: Record) -> dict[str, list[str]]:
    """The algorithm's own figures, with a column for each split."""
    names = list(dict.fromkeys(name for report in record.reports.values() for name in report))
    return {"own report": names} | {
        split: [number(report[name]) if name in report else "n/a" for name in names]
        for split, report in record.reports.items()
    }
