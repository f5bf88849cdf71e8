"""The files that a run used besides its source. What is cached stays valid while they stay the same."""

import os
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

Inputs = dict[str, str]  # the `state` of each file and folder, by its absolute path

_LARGEST_HASHED = 100e6  # bytes
_UNSEEN_READERS = (".h5", ".hdf5", ".mat", ".nc", ".safetensors", ".onnx", ".parquet", ".pt", ".npy", ".npz", ".m")
_READING_FOR_PLUGINS = ("beambench.formats", "beambench.digests")
_THREADS = ""  # the reader of what is opened with no caller to tell

# Kept for the whole process, since a module may hold on to what it read in an earlier run.
_opened: defaultdict[str, Inputs] = defaultdict(dict)  # by the source file of each function that was reading
_starts: list[int] = []  # when each watch began, the outermost first


def state(path: Path) -> str:
    """What changes when a file or a folder's list of files does. Empty if there is none."""
    try:
        if path.is_dir():
            return digest({entry.name: entry.is_file() and _stamp(entry) for entry in _entries(path)})
        if is_installed(path) or path.stat().st_size > _LARGEST_HASHED:
            return _stamp(path)
        return file_digest(path) if path.is_file() else ""
    except (OSError, ValueError):
        return ""


def unchanged(inputs: Inputs) -> bool:
    return all(state(Path(path)) == was for path, was in inputs.items())


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def _entries(folder: Path) -> list[Path]:
    return [entry for entry in folder.iterdir() if not entry.name.startswith((".", "__pycache__"))]


def libraries() -> Inputs:
    """The first file of each installed package that is loaded: installing any other release replaces it."""
    packages = [name for name in list(sys.modules) if "." not in name and name not in sys.stdlib_module_names]
    files = [getattr(sys.modules.get(name), "__dict__", {}).get("__file__") for name in packages]
    return {file: state(Path(file)) for file in files if file and is_installed(Path(file))}


def paths_in(setting: object) -> Iterator[Path]:
    """The texts and paths in a setting, at any depth."""
    if isinstance(setting, Path) or (isinstance(setting, str) and setting):
        yield Path(os.path.expanduser(setting)).absolute()  # noqa: PTH111 (Path's raises on "~ text")
    elif isinstance(setting, Mapping | list | tuple | set | frozenset):
        for item in setting.values() if isinstance(setting, Mapping) else setting:
            yield from paths_in(item)


def named(settings: object, sources: Iterable[SourceFile]) -> list[Path]:
    """What settings and source name. No hook sees a library in C read these, or another program."""
    found = []
    for path in paths_in(settings):
        found.append(path)
        if not Path.cwd().is_relative_to(os.path.realpath(path)):  # or it would hold the results too
            with suppress(ValueError):
                found += [Path(folder) for folder, _, _ in os.walk(path) if "__pycache__" not in folder]
        elif path.is_dir():
            found.pop()
    for source in sources:
        texts = [text for text in outline(source.path).texts if text.isprintable()]
        files = [text for text in texts if text.lower().endswith(_UNSEEN_READERS)]
        if files and not is_built_in(source.module):
            homes = {Path.cwd(), source.path.parent}
            folders = homes | {home / text for home in homes for text in texts if os.path.isdir(home / text)}  # noqa: PTH112
            found += [folder / os.path.expanduser(file) for folder in folders for file in files]  # noqa: PTH111
    return found


def states(paths: Iterable[Path]) -> Inputs:
    """Of those that are not the run's own output."""
    return {str(path): state(path) for path in paths if not _is_output(path)}


def _is_output(path: Path) -> bool:
    """Whether it has been written since the watch began, as a checkpoint or a folder of logs is."""
    with suppress(OSError, ValueError):
        parts = [path, *_entries(path)] if path.is_dir() else [path]
        return bool(_starts) and any(_starts[0] <= part.stat().st_ctime_ns <= time.time_ns() for part in parts)
    return False


def opened_by(sources: Iterable[SourceFile]) -> Inputs:
    """What these files' code has opened or listed, as it was then."""
    readers = [_THREADS, *(str(source.path) for source in sources)]
    return {path: was for reader in readers for path, was in _opened.get(reader, {}).items()}


def forget(sources: Iterable[SourceFile]) -> None:
    for source in sources:
        _opened.pop(str(source.path), None)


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


@cache
def _install_hook() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if not _starts or event not in ("open", "os.listdir", "os.scandir") or isinstance(arguments[0], int):
        return
    frame = sys._getframe().f_back
    if event == "open" and (arguments[2] & os.O_WRONLY or arguments[2] & os.O_TRUNC):
        return
    if event != "open" and frame and "importlib" in frame.f_code.co_filename:  # it is looking for a module
        return
    readers = _readers(frame)
    path = Path(os.fsdecode(arguments[0] or ".")).absolute()
    if not readers or is_installed(path) or path.parts[1:2] in (("proc",), ("sys",), ("dev",)):
        return
    if path.parent.name == "__pycache__":
        with suppress(ValueError):
            path = Path(source_from_cache(str(path)))
    if event == "open" and (_is_output(path) or path.is_dir()):
        return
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
