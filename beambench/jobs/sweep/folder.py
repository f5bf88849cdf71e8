"""A sweep's own folder, for its orders, its results, the shared channels and the launcher's logs.

A job runs only while the orders are there. That is how the end of a sweep reaches every launcher's jobs, on any node.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from beambench.common.errors import BeambenchError

ORDERS = "orders.jsonl"
CHANNELS = "channels"

_PREFIX = "beambench-sweep-"
_KEPT_SECONDS = 7 * 24 * 3600  # for the folder of a sweep that did not end well
_ROOM = 200e6  # bytes, for the orders and an array's pickles


def create(places: Sequence[Path]) -> Path:
    """A new folder in the first place that can hold it."""
    for place in places:
        with suppress(OSError):
            place.mkdir(parents=True, exist_ok=True)
            _remove_abandoned(place)
            if shutil.disk_usage(place).free > _ROOM:
                return _marked_folder(place.absolute())
    tried = " or ".join(map(str, places))
    raise BeambenchError(
        f"A sweep needs {_ROOM / 1e6:.0f} MB that it may write to, and {tried} has none. Set BEAMBENCH_CACHE elsewhere."
    )


def _marked_folder(place: Path) -> Path:
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=place))
    try:
        _mark(folder).write_text("beambench deletes this folder a week after its sweep has ended.\n")
    except OSError:
        shutil.rmtree(folder)
        raise
    return folder


def _mark(folder: Path) -> Path:
    """Named after the folder, so that a user's copy of it is not taken for ours."""
    return folder / f"{folder.name}.txt"


def _remove_abandoned(place: Path) -> None:
    for folder in place.glob(f"{_PREFIX}*"):
        with suppress(OSError):  # it has no mark, or another sweep has just removed it
            if _mark(folder).stat().st_mtime < time.time() - _KEPT_SECONDS:
                shutil.rmtree(folder)


@contextmanager
def in_use(folder: Path, has_logs: bool) -> Iterator[None]:
    """A process of its own attends to the folder, so that even SIGKILL of the sweep withdraws the orders."""
    command = [sys.executable, "-P", "-m", __name__, str(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as attendant:
        try:
            yield
        finally:
            _withdraw(folder)
            attendant.kill()
            if not has_logs:
                shutil.rmtree(folder, ignore_errors=True)


def _attend(folder: Path) -> None:
    """Keep the mark fresh while the sweep lives. Unlike a lock, every host sees that on every file system."""
    sweep = threading.Thread(target=sys.stdin.read, daemon=True)
    sweep.start()
    while sweep.is_alive():
        with suppress(OSError):
            os.utime(_mark(folder))
        sweep.join(1)
    _withdraw(folder)


def _withdraw(folder: Path) -> None:
    (folder / ORDERS).unlink(missing_ok=True)
    shutil.rmtree(folder / CHANNELS, ignore_errors=True)


if __name__ == "__main__":
    _attend(Path(sys.argv[1]))
