"""Any DeepMIMO v4 scenario as a source."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import Field, PositiveInt
from torch import Tensor

import beambench
from beambench_channels.scenario import Scenario, download, find
from beambench_channels.site import Site


@dataclass
class DeepMIMO(Site):
    """Ray-traced: a DeepMIMO v4 scenario, by its name or by the path of its folder."""

    scenario: Annotated[str, Field(pattern=r"^\w[\w .+-]*$")] | None = None
    path: Path | None = None
    base_station: str | None = None  # None: the first by name
    receivers: str | None = None  # None: the first set by name
    scene: PositiveInt = 1  # of a dynamic scenario

    @property
    def _name(self) -> str:
        if self.scenario is None:
            raise beambench.BeambenchError("Name a scenario with dataset.scenario=NAME, or dataset.path=FOLDER.")
        return self.scenario.lower()

    @property
    def _fetch_command(self) -> str:
        return f"beambench fetch deepmimo dataset.scenario={self._name}"

    @cached_property
    def _folder(self) -> Path:
        if self.path is not None and not self.path.is_dir():
            raise beambench.BeambenchError(f"There is no folder {self.path}. Check dataset.path.")
        if folder := self.path or find(self._name):
            return folder
        raise beambench.BeambenchError(
            f"The scenario {self._name} is not installed. Download it with `{self._fetch_command}`, "
            "or give its folder as dataset.path."
        )

    @cached_property
    def _paths(self) -> Scenario:
        return Scenario(self._folder, self.base_station, self.receivers, self.scene)

    def describe(self) -> beambench.Description:
        paths = self._paths
        name, users, lost = self._folder.absolute().name, len(paths.reached), int((~paths.reached).sum())
        dropped = f" Dropped {lost:,} of its {users:,} users: no path reaches them." if lost else ""
        note = f"{name}: base station {paths.base_station} at {paths.carrier_hz / 1e9:.4g} GHz.{dropped}"
        return replace(super().describe(), name=name, identity={"deepmimo": paths.digest, **self.layout}, notes=(note,))

    @property
    def carrier_hz(self) -> float:
        return self._paths.carrier_hz

    def survey(self) -> tuple[Tensor, Tensor]:
        return self._paths.rows, self._paths.reached

    def rays_to(self, positions: Tensor) -> beambench.Rays:
        return self._paths.rays(positions)

    def fetch(self) -> str:
        return f"{self._name} is installed in {download(self._name)}"
