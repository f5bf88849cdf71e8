"""The settings that go out with an export and come back with its answers."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError

from beambench.algorithms.base import Beamformer, Precomputed
from beambench.common.errors import BeambenchError
from beambench.jobs.options import NAME, Seed


class Exported(BaseModel):
    """All that a file of answers may choose. It is data, so it has no say in `plugins`, `out` or the rest."""

    model_config = ConfigDict(extra="forbid")

    dataset: dict[str, JsonValue]  # each with its "name"
    task: dict[str, JsonValue]
    seed: Seed

    def text(self) -> str:
        return json.dumps(self.model_dump())  # in ASCII, which MATLAB and Octave save alike


def with_exported(config: Mapping[str, Any], algorithm: Beamformer) -> Mapping[str, Any]:
    """The config, laid over the settings of the export that the algorithm answers, if it names one."""
    if not isinstance(algorithm, Precomputed) or (text := algorithm.exported_settings()) is None:
        return config
    try:
        exported = Exported.model_validate_json(text)
    except ValidationError as error:
        raise BeambenchError(
            f"`settings` in {algorithm} is not the exported one, which holds only a dataset, a task and a seed. "
            "Save it unchanged, or leave it out and give the export's settings yourself."
        ) from error
    groups = {group: _laid_over(getattr(exported, group), config.get(group)) for group in ("dataset", "task")}
    return {"seed": exported.seed, **config, **groups}


def _laid_over(exported: dict[str, Any], given: Any) -> Any:
    """An instance, or the choice of another plugin, takes nothing from the export."""
    if not isinstance(given, str | Mapping | None):
        return given
    own = {NAME: given} if isinstance(given, str) else dict(given or {})
    if NAME in own and str(own[NAME]).lower() != exported.get(NAME):
        return own
    # The command line would resolve a ${...}, so a setting that holds one is the user's to give.
    return {key: value for key, value in exported.items() if "${" not in repr(value)} | own
