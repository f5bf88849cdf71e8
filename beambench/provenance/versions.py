"""A plugin's version, which decides what is compared, and the digest of its code, which decides what is reused."""

import os
import sys
import uuid
from functools import cached_property

from beambench import loose, settings
from beambench.digests import digest
from beambench.provenance import contents
from beambench.provenance.contents import origin
from beambench.provenance.modules import (
    SourceFile,
    built_in_digest,
    is_built_in,
    package_of,
    source_files,
    surroundings,
)

_LIBRARIES = {"numpy", "scipy", "torch", *sys.stdlib_module_names}

_tokens: dict[int, tuple[object, str]] = {}  # holding an object keeps its id from being used again


class Code:
    """What one class of algorithm, dataset or metric is made of."""

    def __init__(self, cls: type, registered: bool) -> None:
        self.cls, self._registered = cls, registered
        self.built_in = registered and is_built_in(cls.__module__)
        self.modules = sorted(
            {base.__module__ for base in cls.__mro__ if package_of(base.__module__) not in _LIBRARIES}
        )
        self._passing = not registered and not _is_in_a_file(cls)

    @property
    def reusable(self) -> bool:
        """A script may change its own variables between two runs."""
        return not self._passing and "__main__" not in self.modules

    @cached_property
    def sources(self) -> list[SourceFile]:
        if self.built_in:
            return []
        with loose.importing_as(self.modules):
            return source_files(self.modules)

    @cached_property
    def version(self) -> str:
        """What the class declares, or else a digest of its source, which any edit changes."""
        if self.built_in:
            return str(getattr(self.cls, "version", 1))
        if self._passing:
            owner = origin(self.cls)
            return digest([_tokens.setdefault(id(owner), (owner, uuid.uuid4().hex))[1], self._memory])
        if "version" in vars(self.cls) and "version" not in settings.defaults(self.cls):
            return str(vars(self.cls)["version"])
        files = sorted(source.digest for source in self.sources)
        return digest(files if self._registered else [files, self._memory])

    @cached_property
    def digest(self) -> str:
        """Of all its source, beambench's, and their surroundings."""
        if self.built_in:
            return digest([built_in_digest(), sys.prefix])
        files = [(str(source.path), source.digest) for source in self.sources]
        return digest([built_in_digest(), sys.prefix, files, surroundings(self.sources), self._memory])

    @cached_property
    def _memory(self) -> str:
        """What its caller imported may have changed since, or may differ from its files. A loose file cannot."""
        return "" if self.built_in or loose.is_loose(self.cls.__module__) else contents.memory_digest(self.cls)

    def note_own_changes(self, variables: str) -> None:
        """After a run. `variables` is their digest from before it."""
        contents.note_own_changes(self.cls, variables, self._memory)


def _is_in_a_file(cls: type) -> bool:
    """Not so if it comes from a notebook or a function, or from its module as that was before a reload."""
    found: object = sys.modules.get(cls.__module__)
    if not os.path.isfile(getattr(found, "__file__", None) or ""):  # noqa: PTH113
        return False
    for name in cls.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is origin(cls)
