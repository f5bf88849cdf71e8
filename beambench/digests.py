"""Short hashes of settings, data and code, which name records and cached fits."""

import hashlib
import json
import sys
from pathlib import Path
from types import ModuleType

# Parts of the harness that cannot change a score.
_PRESENTATION = {"commands", "report"}

_first_seen: dict[ModuleType, str] = {}


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(*paths: Path) -> str:
    """A hash of the files' contents, whatever their names."""

    def contents(path: Path) -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    return digest([contents(path) for path in paths])


def code_digest(*classes: type) -> str | None:
    """A hash of the packages or files that define the classes and their bases.

    None where the files may not be what is running: in a notebook, or after an edit.
    """
    roots = {base.__module__.partition(".")[0] for cls in classes for base in cls.__mro__}
    digests = [_package_digest(root) for root in roots - sys.stdlib_module_names - {"torch"}]
    return None if None in digests else digest(sorted(map(str, digests)))


def _package_digest(name: str) -> str | None:
    module = sys.modules.get(name)
    files = [
        file
        for folder in map(Path, getattr(module, "__path__", ()))
        for file in sorted(folder.rglob("*.py"))
        if name != "beambench" or file.relative_to(folder).parts[0] not in _PRESENTATION
    ] or [Path(getattr(module, "__file__", None) or "")]
    if module is None or not files[0].is_file():
        return None
    current = file_digest(*files)
    return current if _first_seen.setdefault(module, current) == current else None
