"""DeepMIMO v4 scenarios as sources: any scenario, and presets of hosted ones."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import Field, PositiveInt
from torch import Tensor

import beambench
from beambench_channels.catalog import find, home
from beambench_channels.scenario import Scenario
from beambench_channels.site import Site


@dataclass
class _Traced(Site):
    credit = (
        "Hosted scenarios come from deepmimo.net, under its terms. Cite A. Alkhateeb, DeepMIMO: A Generic Deep "
        "Learning Dataset for Millimeter Wave and Massive MIMO Applications, ITA 2019 (arXiv:1902.06435)."
    )

    path: Path | None = None
    base_station: str | None = None  # None: the first by name
    receivers: str | None = None  # the user grid; None: the first by name

    @property
    @abstractmethod
    def _name(self) -> str: ...

    @property
    def _fetch_command(self) -> str:
        return f"beambench fetch {self._name}"

    @property
    def _scene(self) -> int:
        return 1

    @cached_property
    def _folder(self) -> Path:
        if self.path is not None and not self.path.is_dir():
            raise beambench.BeambenchError(f"There is no folder {self.path}. Check dataset.path.")
        folder = self.path or find(self._name)
        if folder is not None:
            return folder.absolute()
        raise beambench.BeambenchError(
            f"The scenario {self._name} is not installed. Download it with `{self._fetch_command}`, "
            "or give its folder as dataset.path."
        )

    @cached_property
    def _paths(self) -> Scenario:
        fetched = self.path is None and self._folder.parent == home()
        command = self._fetch_command if fetched else None
        return Scenario(self._folder, self.base_station, self.receivers, self._scene, command)

    def describe(self) -> beambench.Description:
        paths = self._paths
        name, users, lost = self._folder.name, len(paths.reached), int((~paths.reached).sum())
        dropped = f" Dropped {lost:,} of its {users:,} users: no path reaches them." if lost else ""
        others = ", ".join(paths.other_receivers)
        grid = f" Its users are the grid {paths.receivers}; dataset.receivers also takes {others}." if others else ""
        note = f"{name}: base station {paths.base_station} at {paths.carrier_hz / 1e9:.4g} GHz.{grid}{dropped}"
        return replace(super().describe(), name=name, identity=paths.identity | self.layout, notes=(note,))

    @property
    def carrier_hz(self) -> float:
        return self._paths.carrier_hz

    def survey(self) -> tuple[Tensor, Tensor]:
        return self._paths.rows, self._paths.reached

    def rays_to(self, positions: Tensor) -> beambench.Rays:
        return self._paths.rays(positions)

    def fetch(self) -> str:
        from beambench_channels.hosted import install  # only this needs requests, which is slow to import

        return install(self._name, self.base_station)


@dataclass
class DeepMIMO(_Traced):
    """Ray-traced: a DeepMIMO v4 scenario, by its name or by the path of its folder."""

    scenario: Annotated[str, Field(pattern=r"^\w[\w .+-]*$")] | None = None
    scene: PositiveInt = 1  # of a dynamic scenario

    @property
    def _name(self) -> str:
        if self.scenario is None:
            raise beambench.BeambenchError("Name a scenario with dataset.scenario=NAME, or dataset.path=FOLDER.")
        return self.scenario.lower()

    @property
    def _fetch_command(self) -> str:
        return f"beambench fetch deepmimo dataset.scenario={self._name}"

    @property
    def _scene(self) -> int:
        return self.scene


@dataclass
class Preset(_Traced):
    """One hosted scenario. Register a subclass under the scenario's own name."""

    hosted: ClassVar[str]

    @property
    def _name(self) -> str:
        return self.hosted
