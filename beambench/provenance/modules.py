"""The source files that a module is made of: its own, and those that it imports from outside installed releases."""

import ast
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import distribution
from pathlib import Path
from types import ModuleType
from typing import NamedTuple
from weakref import WeakKeyDictionary

from beambench.digests import digest, file_digest

_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
_PRESENTATION = {"checks", "commands", "papers", "report", "sweeps", "templates"}  # they cannot change a score

_first_seen: WeakKeyDictionary[ModuleType, tuple[object, str]] = WeakKeyDictionary()  # its spec, and its digest


class SourceFile(NamedTuple):
    module: str
    path: Path
    digest: str  # of the code that runs: that which was loaded, even if the file has been edited since


class Outline(NamedTuple):
    imports: frozenset[str]  # a relative one starts with dots
    texts: frozenset[str]  # its string constants


def package_of(module: str) -> str:
    return module.partition(".")[0]


@cache
def built_in_packages() -> frozenset[str]:
    points = distribution("beambench").entry_points.select(group="beambench")
    return frozenset({"beambench", *(point.module for point in points)})


def is_built_in(module: str) -> bool:
    return package_of(module) in built_in_packages()


def is_installed(path: Path) -> bool:
    return path.is_relative_to(_STANDARD_LIBRARY) or "site-packages" in path.parts or "dist-packages" in path.parts


@cache
def built_in_digest() -> str:
    """Of beambench's own source, as this process found it. Its release number does not tell two commits apart."""
    files: list[Path] = []
    for package in sorted(built_in_packages()):
        folder = Path(importlib.import_module(package).__path__[0])
        files += sorted(
            path for path in folder.rglob("[!.]*.py") if path.relative_to(folder).parts[0] not in _PRESENTATION
        )
    return digest([sys.version, file_digest(*files)])


def source_files(modules: Iterable[str]) -> list[SourceFile]:
    """These modules, and all that their import statements reach, even those inside functions. Nothing is imported.

    The harness is left out. So are installed releases, unless they hold these modules or a built-in plugin.
    """
    waiting = list(modules)
    own = {*map(package_of, waiting), *built_in_packages()}
    seen, found = set(), []
    while waiting:
        name = waiting.pop()
        if name in seen or package_of(name) in ("", "beambench", *sys.stdlib_module_names):
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0])
        path = _file_of(name)
        if path is None or (is_installed(path) and package_of(name) not in own):
            continue
        found.append(SourceFile(name, path, _loaded_digest(name, path)))
        package = name if path.stem == "__init__" else name.rpartition(".")[0]
        for imported in outline(path).imports:
            with suppress(ImportError):  # too many dots
                waiting.append(importlib.util.resolve_name(imported, package))
    return sorted(found)


def _file_of(name: str) -> Path | None:
    if name in sys.modules:
        file = getattr(sys.modules[name], "__file__", None)
    else:
        spec = _spec(name)
        file = spec.origin if spec else None
    return Path(file).absolute() if file and Path(file).is_file() else None


def _spec(name: str) -> ModuleSpec | None:
    """Unlike `importlib.util.find_spec`, it runs no package's __init__."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    package, _, last = name.rpartition(".")
    if not package:
        return importlib.util.find_spec(name)
    parent = _spec(package)
    if parent is None or not parent.submodule_search_locations:
        return None
    found = PathFinder.find_spec(last, list(parent.submodule_search_locations))
    if found and found.origin is None:  # a folder without __init__.py, whose path would be sought anew under `last`
        folders = [str(Path(folder, last)) for folder in parent.submodule_search_locations]
        found.submodule_search_locations = folders
    return found


def _loaded_digest(name: str, path: Path) -> str:
    module = sys.modules.get(name)
    if not isinstance(module, ModuleType):
        return file_digest(path)
    if module not in _first_seen or _first_seen[module][0] is not module.__spec__:  # a reload gives it a new spec
        _first_seen[module] = module.__spec__, file_digest(path)
    return _first_seen[module][1]


def is_edited(source: SourceFile) -> bool:
    return not source.path.is_file() or file_digest(source.path) != source.digest


def surroundings(sources: list[SourceFile]) -> object:
    """Where their relative paths lead, and the environment variables that they name, as JSON."""
    return [str(Path.cwd()), named_variables(sources)]


def named_variables(sources: list[SourceFile]) -> dict[str, str]:
    texts = {text for source in sources if not is_built_in(source.module) for text in outline(source.path).texts}
    return {name: value for name, value in os.environ.items() if name in texts}


def outline(path: Path) -> Outline:
    return _outline(path, file_digest(path))


@lru_cache(maxsize=4096)
def _outline(path: Path, _digest: str) -> Outline:
    nodes = []
    with suppress(SyntaxError, ValueError):  # compiled code, or a module that nothing can import
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
    texts = (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    return Outline(frozenset(name for node in nodes for name in _imported(node)), frozenset(texts))


def _imported(node: ast.AST) -> Iterator[str]:
    """`from a import b` may name the module a.b."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        prefix = "." * node.level + (f"{node.module}." if node.module else "")
        yield from (prefix + alias.name for alias in node.names)
