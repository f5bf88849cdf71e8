"""Public sets of measured channels. None ships with beambench."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from pydantic import PositiveInt
from scipy.constants import speed_of_light

import beambench
from beambench.channels import AxisName, Stored, data_folder, file_digest, read_arrays, reading
from beambench_channels.file import File, FileAxis
from beambench_channels.recorded import Recorded

_JUMP_M = 0.25  # the rover steps about 0.1 m, but crosses the floor between two sweeps
_WAVELENGTH_M = speed_of_light / 920e6


@dataclass
class Techtile(Recorded):
    """Measured: 42 ceiling antennas at 920 MHz, and a rover's stops about 0.1 m apart."""

    version = 2
    credit: ClassVar[str] = (
        "From KU Leuven's DRAMCO group: github.com/techtile-by-dramco/ELLIIIT-dataset-26, commit ff5a257. "
        "Licence: none is stated there. Cite that repository."
    )
    url: ClassVar[str] = (
        "https://raw.githubusercontent.com/techtile-by-dramco/ELLIIIT-dataset-26/"
        "ff5a257c23d67611f0c7f35ee314c8a6c88f9a58/results/csi_EXP003__EXP005__EXP006__EXP007__EXP008__EXP009.nc"
    )
    sha256: ClassVar[str] = "3ca567409bb21769151673aa2ce2e64d2bf5568cbe9d2d164c74732a680654c8"

    path: Path | None = None  # the .nc file or its folder. None: where `beambench fetch techtile` puts it

    @property
    def title(self) -> str:
        return "techtile"

    @property
    def _file(self) -> Path:
        if self.path and not self.path.is_dir():
            return self.path
        folder = self.path or data_folder() / "techtile"
        return folder / self.url.rpartition("/")[2]

    def fetch(self) -> str:
        from beambench_channels.download import download, has_sha256  # requests is slow to import

        if self.path:
            raise beambench.BeambenchError("Leave dataset.path unset to download. BEAMBENCH_DATA chooses the folder.")
        self._file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self._file.with_name(".lock")):
            if not (self._file.is_file() and has_sha256(self._file, self.sha256)):
                download(self.url, self._file, sha256=self.sha256)
        return f"techtile is installed in {self._file.parent}"

    @cached_property
    def runs(self) -> tuple[NDArray[np.complex128], NDArray[np.complex128]]:
        """The channels [run, stop, antenna] and the places x + jy [run, stop], padded with NaN."""
        from scipy.io import netcdf_file

        if not self._file.is_file():
            raise beambench.BeambenchError(
                f"There is no file {self._file}. Download it with `beambench fetch techtile`, or set dataset.path."
            )
        with reading(self._file), self._file.open("rb") as stream, netcdf_file(stream, mmap=False) as file:
            real, imaginary, x, y = (file.variables[n].data for n in ("csi_real", "csi_imag", "rover_x", "rover_y"))
            return real + 1j * imaginary, x + 1j * y

    def open(self) -> beambench.Recording:
        channels, places = self.runs
        complete = np.asarray(np.isfinite(channels).all(-1))
        follows = np.pad(complete[:, :-1] & (abs(np.diff(places)) < _JUMP_M), ((0, 0), (1, 0)))
        breaks = np.flatnonzero(~follows[complete]).tolist()
        x = places.real[complete]  # later runs cross earlier ones, so a split by time would leak
        return beambench.Recording(
            channels[complete], ("slot", "antenna"), self.split, breaks=breaks, places=x, gap=_WAVELENGTH_M
        )

    def identity(self) -> dict[str, Any]:
        return {"source": "techtile", "file": file_digest(self._file)}

    def remarks(self) -> tuple[str, ...]:
        measured = np.isfinite(self.runs[0])
        incomplete = (measured.any(-1) & ~measured.all(-1)).sum()
        return (
            f"A slot is a stop of the rover. Dropped {incomplete} stops that lack an antenna. "
            "The splits are strips of the floor, a wavelength apart.",
        )


@dataclass
class KULeuven(Recorded):
    """Measured: the ultra-dense indoor set, 64 antennas and 100 subcarriers, from a folder that you downloaded."""

    credit: ClassVar[str] = (
        "From KU Leuven, through ieee-dataport.org/open-access/ultra-dense-indoor-mamimo-csi-dataset (needs an "
        "account). Licence: see that page. Cite: S. De Bast and S. Pollin, Ultra Dense Indoor MaMIMO CSI Dataset, "
        "IEEE DataPort, doi:10.21227/nr6k-8r78."
    )

    path: Path  # one array's folder, such as ULA_lab_LoS
    positions: PositiveInt = 10_000  # at most this many files are used, evenly spaced
    subcarrier: PositiveInt | None = None  # the first that a task uses. None: the first that holds a channel
    band: tuple[PositiveInt, PositiveInt] | None = None  # the first and last subcarrier to keep

    @property
    def title(self) -> str:
        folder = self._folder.resolve()
        return f"kuleuven {(folder.parent if folder.name == 'samples' else folder).name}"

    @cached_property
    def _folder(self) -> Path:
        folder = self.path.absolute()  # its files are read later, perhaps from another working folder
        return folder / "samples" if (folder / "samples").is_dir() else folder

    @cached_property
    def _names(self) -> list[str]:
        listed = os.listdir(self._folder) if self._folder.is_dir() else []  # noqa: PTH208 (a Path each is slow)
        names = sorted(name for name in listed if name.startswith("channel_measurement_") and name.endswith(".npy"))
        if not names:
            inner = ", ".join(str(samples.parent) for samples in sorted(self.path.glob("*/samples")))
            advice = f"one of: {inner}" if inner else "a folder such as ULA_lab_LoS, unpacked from IEEE DataPort"
            raise beambench.BeambenchError(
                f"{self.path} has no samples/channel_measurement_*.npy. Set dataset.path to {advice}."
            )
        return names

    @cached_property
    def _files(self) -> list[Path]:
        count = min(self.positions, len(self._names))
        return [self._folder / self._names[index * len(self._names) // count] for index in range(count)]

    def open(self) -> beambench.Recording:
        shape = (64, 100)

        def sample(file: Path) -> Stored:
            array = read_arrays(file)[""]
            if array.shape != shape or not array.holds("c"):
                raise beambench.BeambenchError(f"{file} holds {array}, not {list(shape)} complex. Unpack it again.")
            return array

        def read(index: tuple[slice, ...]) -> NDArray[Any]:
            return sample(self._files[index[0].start])[index[1:]][None]

        array = Stored((len(self._files), *shape), np.dtype(complex), read, slab=(1, *shape))
        axes: list[AxisName] = ["episode", "antenna", "subcarrier"]
        return beambench.Recording(array, axes, self.split, self.subcarrier, band=self.band)

    def identity(self) -> dict[str, Any]:
        return {"source": "kuleuven", "file": file_digest(*self._files)} | self.recording.identity()

    def remarks(self) -> tuple[str, ...]:
        if len(self._files) == len(self._names):
            return ()
        return (f"Uses {len(self._files):,} of {len(self._names):,} positions, evenly spaced (dataset.positions).",)


@dataclass
class CTW2019(File):
    """Measured: the IEEE CTW 2019 set, 16 antennas at 1.25 GHz, from your copy of h_Estimated_CTW_Train.mat."""

    credit: ClassVar[str] = (
        "From the IEEE CTW 2019 positioning competition. Licence: CC BY 4.0. Cite: M. Arnold, J. Hoydis and "
        "S. ten Brink, Novel Massive MIMO Channel Sounding Data Applied to Deep Learning-based Indoor Positioning, "
        "SCC 2019."
    )

    variable: str | tuple[str, str] | None = "h_Estimated"
    axes: tuple[FileAxis, ...] | None = ("episode", "antenna", "subcarrier")

    @property
    def title(self) -> str:
        return "ctw2019"

    gain_fades = Recorded.gain_fades  # as the other measured sets: its users stand near and far
