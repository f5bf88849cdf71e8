"""Reads `key=value` arguments: Hydra's grammar, except that paths and labels need no quoting."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, QuotedString
from hydra.errors import HydraException

from beambench.common import settings
from beambench.common.errors import BeambenchError
from beambench.jobs.sweep.configuration import quoted

RESET = "~"  # the value of `~key`, which returns a setting to its default

_MATLAB_NAME = re.compile(r"[\w.*]+[{(][\d*]")


def split_arguments(arguments: Iterable[str]) -> dict[str, str]:
    """Each key's value, as typed. Of two the later stands. `+` and `++` change nothing: every setting exists."""
    return dict(map(_split, arguments))


def _split(argument: str) -> tuple[str, str]:
    key, equals, text = argument.lstrip("+~").partition("=")
    if argument.startswith("~") and key:
        if equals:
            raise BeambenchError(f"Write ~{key} with no value, to return it to its default.")
        return key, RESET
    if not (key and text):
        raise BeambenchError(
            f"'{argument}' is not a setting. Write KEY=VALUE with no spaces, as in algo=mmse or task.snr_db=[0,10]."
        )
    return key, "'~'" if text == RESET else text  # the home folder


def is_for_hydra(key: str) -> bool:
    return key.startswith(("hydra.", "hydra/"))


def plugin_files(text: str) -> list[Path]:
    """From the value of `plugins=`."""
    names = [] if text == RESET else text.removeprefix("[").removesuffix("]").split(",")
    return [Path(name.strip().strip("'\"")).expanduser() for name in names if name.strip()]


def parse(key: str, text: str, loader: ConfigLoader, is_text: bool, multirun: bool) -> Override:
    """`is_text` says that the setting takes no number. Only with `multirun` may a comma separate paths."""
    if _is_literal(key, text):
        text = _literal(text, multirun)
    elif key.endswith(".variable") and re.fullmatch(r"\[.*\]", text) and _MATLAB_NAME.search(text):
        text = f"[{','.join(_literal(part.strip(), False) for part in text[1:-1].split(',') if part.strip())}]"
    elif is_text and re.fullmatch(r"[\w.,+-]*", text):  # Hydra would read the labels 1.10 and 1.1 as one number
        text = ",".join(
            quoted(item) if re.fullmatch(r"[-+]?[\d.][\d._eE+-]*", item) else item for item in text.split(",")
        )
    try:
        return OverridesParser.create(loader).parse_overrides([f"{key}={text}"])[0]
    except HydraException as error:
        raise BeambenchError(
            f"Cannot read {key}={text}. Write a list as [a,b], and put other text in quotes: \"key='text'\"."
        ) from error


def _is_literal(key: str, text: str) -> bool:
    """Paths, and MATLAB's H{2}, H{*} and s(2).H, are taken as typed, not as Hydra's grammar."""
    if key == "out" or key.endswith("path"):
        return text != "null"
    return key.endswith((".variable", ".delays")) and bool(_MATLAB_NAME.match(text))


def _literal(text: str, multirun: bool) -> str:
    if text[0] in "'\"" and text[-1] == text[0]:
        return text
    if multirun and not Path(text).expanduser().exists():
        return ",".join(map(quoted, text.split(",")))
    return quoted(text)


def plain(value: Any) -> Any:
    """A parsed value, without Hydra's types."""
    if isinstance(value, list):
        return list(map(plain, value))
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return value.text if isinstance(value, QuotedString) else value


def as_typed(value: Any) -> str:
    """The text that `parse` reads as this value."""
    if isinstance(value, list):
        return f"[{','.join(map(as_typed, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{as_typed(item)}" for key, item in value.items()) + "}"
    if not isinstance(value, str):
        return settings.to_text(value)
    is_word = re.fullmatch(r"[A-Za-z_/][\w./-]*", value) and value.lower() not in (
        "null",
        "true",
        "false",
        "inf",
        "nan",
    )
    return value if is_word else quoted(value)
