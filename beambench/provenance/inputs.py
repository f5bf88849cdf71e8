"""The files that a run used besides its source. What is cached stays valid while they stay the same."""

import os
import re
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any

from beambench.digests import digest, file_digest
from beambench.provenance.modules import SourceFile, is_built_in, is_installed, outline, package_of

Inputs = dict[str, str]  # the `state` or `_stamp` of each file and folder, by its absolute path

_LARGEST_HASHED = 100e6  # bytes
_FILE_NAME = re.compile(r"[^\n\0]{0,200}\w\.(?!(log|out|png|pdf|svg|py)$)[A-Za-z]\w{0,11}")  # of possible data
_READING_FOR_PLUGINS = ("beambench.formats", "beambench.digests")
_THREADS = ""  # the reader of what is opened with no caller to tell

# Kept for the whole process, since a module may hold on to what it read in an earlier run.
_opened: defaultdict[str, Inputs] = defaultdict(dict)  # by the source file of each function that was reading
_outputs: set[str] = set()  # what runs have written
_written: dict[str, bool] = {}  # what this run has opened to write, and whether that created it
_starts: list[int] = []  # when each watch began, the outermost first


def state(path: Path) -> str:
    """What changes when a file or a folder's list of names does. Empty if there is none."""
    try:
        if path.is_dir():
            return digest(sorted(entry.name for entry in _entries(path)))
        if is_installed(path) or path.stat().st_size > _LARGEST_HASHED:
            return _stamp(path)
        return file_digest(path) if path.is_file() else ""
    except (OSError, ValueError):
        return ""


def unchanged(inputs: Inputs) -> bool:
    return all(was == _stamp(Path(path)) or was == state(Path(path)) for path, was in inputs.items())


def _stamp(path: Path) -> str:
    """Cheaper than `state`, and it also changes when the file is only touched."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"


def _entries(folder: Path) -> list[Path]:
    return [entry for entry in folder.iterdir() if not entry.name.startswith((".", "__pycache__"))]


def _listing(folder: Path) -> Inputs:
    """The folder, and each file in it."""
    with suppress(OSError, ValueError):
        return {str(folder): state(folder)} | {str(file): _stamp(file) for file in _entries(folder) if file.is_file()}
    return {str(folder): ""}


def libraries() -> Inputs:
    """The first file of each installed package that is loaded: installing any other release replaces it."""
    packages = [name for name in list(sys.modules) if "." not in name and name not in sys.stdlib_module_names]
    files = [getattr(sys.modules.get(name), "__dict__", {}).get("__file__") for name in packages]
    return {file: _stamp(Path(file)) for file in files if file and is_installed(Path(file))}


def named(settings: object, sources: Iterable[SourceFile]) -> Inputs:
    """What settings and source name. No hook sees these being read by a library in C, or by another process."""
    found: Inputs = {}
    for path in _paths_in(settings):
        if not os.path.isdir(path):  # noqa: PTH112 (Path's raises if the text is too long)
            found[str(path)] = state(path)
        elif not Path.cwd().is_relative_to(path.resolve()):  # or it would hold the results too
            for folder, _, _ in os.walk(path):
                if "__pycache__" not in folder:
                    found = _listing(Path(folder)) | found
    for source in sources:
        texts = [os.path.expanduser(text) for text in outline(source.path).texts if text.isprintable()]  # noqa: PTH111
        files = [text for text in texts if _FILE_NAME.fullmatch(text)]
        if files and not is_built_in(source.module):
            homes = {Path.cwd(), source.path.parent}
            folders = homes | {home / text for home in homes for text in texts if os.path.isdir(home / text)}  # noqa: PTH112
            found |= {str(folder / file): state(folder / file) for folder in folders for file in files}
    return found


def _paths_in(setting: object) -> Iterator[Path]:
    """The texts and paths in a setting, at any depth."""
    if isinstance(setting, Path) or (isinstance(setting, str) and setting.isprintable() and setting):
        yield Path(os.path.expanduser(setting)).absolute()  # noqa: PTH111 (Path's raises on "~ text")
    elif isinstance(setting, Mapping | list | tuple | set | frozenset):
        for item in setting.values() if isinstance(setting, Mapping) else setting:
            yield from _paths_in(item)


def opened_by(sources: Iterable[SourceFile]) -> Inputs:
    """What these files' code has opened or listed, as it was then."""
    readers = [_THREADS, *(str(source.path) for source in sources)]
    return {path: was for reader in readers for path, was in _opened.get(reader, {}).items()}


def note_opened(inputs: Inputs, sources: Iterable[SourceFile]) -> None:
    """As if these files' code had opened them, as it did in the process whose work this one reuses."""
    for source in sources:
        _opened[str(source.path)] |= inputs


def forget(sources: Iterable[SourceFile]) -> None:
    for source in sources:
        _opened.pop(str(source.path), None)


def outputs(named_before: Inputs, opened: Inputs) -> set[str]:
    """Those that the run has written, as it does a checkpoint, a log or a history.

    A file that it read and did not write stays an input: someone has edited it meanwhile. So does one that it made
    because it was missing, and then read: that is its own cache, which someone may replace.
    """
    unread = {path: was for path, was in named_before.items() if path not in opened}
    folders = {path: was for path, was in opened.items() if Path(path).is_dir()}
    found = {path for path, was in (unread | folders).items() if _is_new(Path(path)) or not unchanged({path: was})}
    found |= {path for path in opened if _written.get(path) is False}
    _outputs.update(found)
    return found


def without_outputs(inputs: Inputs) -> Inputs:
    """Less what any run of this process has written."""
    return {path: was for path, was in inputs.items() if path not in _outputs}


def _is_new(path: Path) -> bool:
    """Whether it has changed since the watch began."""
    with suppress(OSError, ValueError):
        return bool(_starts) and _starts[0] <= path.stat().st_ctime_ns <= time.time_ns()
    return False


@contextmanager
def watching() -> Iterator[None]:
    """Note the files that plugins open from Python meanwhile."""
    _install_hook()
    _starts.append(time.time_ns())
    try:
        yield
    finally:
        _starts.pop()
        if not _starts:
            _opened.pop(_THREADS, None)
            _written.clear()


@cache
def _install_hook() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if not _starts or event not in ("open", "os.listdir", "os.scandir") or isinstance(arguments[0], int):
        return
    frame = sys._getframe().f_back
    if event != "open" and frame and "importlib" in frame.f_code.co_filename:  # it is looking for a module
        return
    readers = _readers(frame)
    path = Path(os.fsdecode(arguments[0] or ".")).absolute()
    if not readers or is_installed(path) or path.parts[1:2] in (("proc",), ("sys",), ("dev",)):
        return
    if event != "open":
        seen = {name: was for name, was in _listing(path).items() if not _is_new(Path(name))}
        for reader in readers:
            _opened[reader] = seen | _opened[reader] | {str(path): state(path)}
    elif arguments[2] & (os.O_WRONLY | os.O_TRUNC):
        _written.setdefault(str(path), not path.exists())
    elif not path.is_dir() and (_written.get(str(path)) or not _is_new(path)):
        if path.parent.name == "__pycache__":
            with suppress(ValueError):
                path = Path(source_from_cache(str(path)))
        was = state(path)
        for reader in readers:
            _opened[reader][str(path)] = was


def _readers(frame: FrameType | None) -> list[str]:
    """The source files of the calls since beambench's last. None if beambench is reading for itself."""
    files: list[str] = []
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if is_built_in(module):
            if not module.startswith(_READING_FOR_PLUGINS):
                return files
        elif package_of(module) not in sys.stdlib_module_names:
            files.append(os.path.abspath(frame.f_code.co_filename))  # noqa: PTH100
        frame = frame.f_back
    return [*files, _THREADS]
