"""Errors that the user can cure. The command prints them as one message, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class BeambenchError(Exception):
    """Bad input or output. The message names the cause and the cure."""


class UnsupportedError(BeambenchError):
    """A valid plugin cannot serve this setting: a sweep skips the job and gives the reason."""


def unknown(kind: str, name: str, known: Iterable[str]) -> BeambenchError:
    """The error for a mistyped name."""
    names = {choice.lower(): choice for choice in sorted(known)}
    close = get_close_matches(name.lower(), names, n=1)
    hint = f" Did you mean '{names[close[0]]}'?" if close else ""
    choices = f"Choose from: {', '.join(names.values())}." if names else "There are none to choose from."
    return BeambenchError(f"Unknown {kind} '{name}'.{hint} {choices}")
