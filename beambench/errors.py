"""Errors that the user can cure. The command prints them as one message, with no traceback."""

import sys
import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class BeambenchError(Exception):
    """Bad input or output. The message names the cause and the cure."""


class UnsupportedError(BeambenchError):
    """A valid plugin cannot serve this setting: a sweep skips the job and gives the reason."""


class InvalidOutputError(BeambenchError):
    """An algorithm returned something that cannot be scored."""


def unknown(kind: str, name: str, known: Iterable[str]) -> BeambenchError:
    """The error for a mistyped name."""
    names = {choice.lower(): choice for choice in sorted(known)}
    close = get_close_matches(name.lower(), names, n=1)
    hint = f" Did you mean '{names[close[0]]}'?" if close else ""
    choices = f"Choose from: {', '.join(names.values())}." if names else "There are none to choose from."
    return BeambenchError(f"Unknown {kind} '{name}'.{hint} {choices}")


def explain(error: BaseException) -> str:
    """One message for any error. An unexpected one says where it arose."""
    if isinstance(error, BeambenchError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    if isinstance(error, MemoryError) or "can't allocate memory" in str(error) or "out of memory" in str(error):
        return (
            f"It ran out of memory{place(error)}. Lower task.antennas, task.users, task.episodes, "
            "task.train_episodes or the algorithm's own sizes."
        )
    message = f"{type(error).__name__}: {error}{place(error)}"
    if "does not require grad" in message:
        message += " Scoring runs without gradients: put your own steps under `with torch.enable_grad():`."
    return " ".join([message, *getattr(error, "__notes__", ())])


def place(error: BaseException) -> str:
    """The last line of plugin code that it passed, if any, as in ` (mine.py, line 5)`."""
    libraries = {"beambench", "numpy", "pluggy", "scipy", "torch", *sys.stdlib_module_names}
    places = [
        f" ({Path(frame.f_code.co_filename).name}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in libraries
    ]
    return places[-1] if places else ""
