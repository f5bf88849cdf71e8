"""One account of what a run has used, from which both its cache entries and its record are made."""

import os
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

from beambench.digests import digest, is_digest
from beambench.provenance import inputs
from beambench.provenance.inputs import Inputs
from beambench.provenance.modules import SourceFile, is_installed, named_variables

_OF_THE_MACHINE = ("SLURM", "CUDA", "OMP_", "MKL_", "PYTHON", "TMP", "HOME", "PATH", "PWD", "USER", "HOST")


class Usage(BaseModel):
    files: Inputs = {}
    outputs: set[str] = set()  # what it wrote, and is therefore no input

    def __or__(self, later: "Usage") -> "Usage":
        outputs = self.outputs | later.outputs
        files = {path: state for path, state in (later.files | self.files).items() if path not in outputs}
        return Usage(files=files, outputs=outputs)


class Watch:
    """Of one plugin in one run. Make it before the run."""

    def __init__(self, settings: object, sources: list[SourceFile]) -> None:
        self._sources, self._named = sources, inputs.named(settings, sources)

    def usage(self) -> Usage:
        """So far."""
        opened = inputs.opened_by(self._sources)
        return Usage(files=self._named | opened) | Usage(outputs=inputs.outputs(self._named, opened))

    def for_record(self, earlier: Usage) -> dict[str, str]:
        """The data that fix its numbers, by digests of their names. `earlier` is what its cached fit used."""
        code = {str(source.path) for source in self._sources}
        files = (earlier | self.usage()).files
        data = {
            os.path.relpath(path) if Path(path).drive == Path.cwd().drive else path: state
            for path, state in files.items()
            if path not in code and _is_data(Path(path), state)
        }
        variables = {
            f"${name}": digest(value)
            for name, value in named_variables(self._sources).items()
            if not name.startswith(_OF_THE_MACHINE)
        }
        return {digest(name): state for name, state in (data | variables).items()}


def _is_data(path: Path, state: str) -> bool:
    """Not a library, nor a file that is only known to lie in a folder, by a stamp that any copy changes."""
    return os.path.isfile(path) and not is_installed(path) and (is_digest(state) or inputs.state(path) == state)  # noqa: PTH113


def total(usages: Iterable[Usage]) -> Usage:
    """With the libraries that are loaded."""
    found = Usage(files=inputs.libraries())
    for usage in usages:
        found |= usage
    return found
