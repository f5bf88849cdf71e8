"""Short hashes of settings, data and code, which name records and cached fits."""

import hashlib
import json
import site
import sys
import uuid
from functools import lru_cache
from modulefinder import ModuleFinder
from pathlib import Path

# Parts of the harness that cannot change a score.
_PRESENTATION = {"checks", "commands", "report", "sweeps", "templates"}
UNSURE = "~"

_first_seen: dict[object, str] = {}
_tokens: dict[int, tuple[object, str]] = {}  # holding an object keeps its id from being used again


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(*paths: Path) -> str:
    """A hash of the files' contents, whatever their names."""

    def contents(path: Path) -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    return digest([contents(path) for path in paths])


def input_digests(plugin: object) -> dict[str, str]:
    """A hash of each file that a plugin's settings name as a `Path`."""
    values = {name: getattr(plugin, name) for name in getattr(plugin, "__dataclass_fields__", ())}
    return {name: file_digest(value) for name, value in values.items() if isinstance(value, Path) and value.is_file()}


def code_digest(*classes: type) -> str:
    """A hash of the packages or files that define the classes and their bases.

    It starts with `UNSURE` where files may not say all of what runs: a script's classes may read its variables.
    Code from a notebook or a function, or edited since it was loaded, also counts as another for each object.
    """
    roots = {base.__module__.partition(".")[0] for cls in classes for base in cls.__mro__}
    digests = [_root_digest(root) for root in sorted(roots - sys.stdlib_module_names - {"torch"})]
    unfiled = [_token(cls) for cls in classes if None in digests or "<locals>" in cls.__qualname__]
    unsure = bool(unfiled) or "__main__" in roots
    return UNSURE * unsure + digest([sorted(map(str, digests)), unfiled])


def reusable(*digests: str) -> bool:
    """Whether what such code computed may stand in for running it."""
    return not any(code.startswith(UNSURE) for code in digests)


def _token(cls: type) -> str:
    owner = getattr(cls, "function", cls)  # a function gets a new class for each run
    return _tokens.setdefault(id(owner), (owner, uuid.uuid4().hex))[1]


def _root_digest(name: str) -> str | None:
    module = sys.modules.get(name)
    if folders := getattr(module, "__path__", None):
        files = [
            file
            for folder in map(Path, folders)
            for file in sorted(folder.rglob("*.py"))
            if name != "beambench" or file.relative_to(folder).parts[0] not in _PRESENTATION
        ]
        return _unedited(module, *files)
    file = Path(getattr(module, "__file__", None) or "")
    if not file.is_file() or (neighbours := _neighbours(module, file)) is None:
        return None
    digests = [_unedited(module, file), *(_unedited(neighbour, neighbour) for neighbour in neighbours)]
    return None if None in digests else digest(digests)


def _unedited(owner: object, *files: Path) -> str | None:
    current = file_digest(*files)
    return current if _first_seen.setdefault(owner, current) == current else None


@lru_cache(maxsize=64)
def _neighbours(module: object, file: Path) -> list[Path] | None:
    """The files that a loose one imports from its own folder, directly or not. None if that cannot be told."""
    if str(file.parent) in (*site.getsitepackages(), site.getusersitepackages()):
        return []
    finder = ModuleFinder([str(file.parent)], excludes=["beambench"])
    try:
        finder.run_script(str(file))
    except (AttributeError, SyntaxError):  # it cannot follow a folder that has no __init__.py
        return None
    found = (getattr(imported, "__file__", None) for imported in finder.modules.values())
    return sorted({Path(path) for path in found if path} - {file})
