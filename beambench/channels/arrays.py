"""Uniform linear and planar arrays of isotropic elements."""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from beambench.linalg import phasor

ArrayAxis = Literal["x", "y", "z"]
"""The direction along which an array's rows lie: `x`, `y` or `z`."""


@dataclass(frozen=True)
class Array:
    """A uniform array has `rows` rows of isotropic antennas, each row along `axis`. Antennas count row by row.

    The rows are stacked along z (along y if `axis` is z). The whole is then tilted about y, so that x dips below the
    horizon, and turned about z from x towards y.

    >>> Array(3).response(azimuth=torch.tensor(math.pi / 9), zenith=torch.tensor(math.pi / 2)).angle().rad2deg().round()
    tensor([  0.,  62., 123.])
    """

    antennas: int
    rows: int = 1
    axis: ArrayAxis = "y"
    spacing: float = 0.5  # wavelengths
    bearing_deg: float = 0.0
    tilt_deg: float = 0.0

    def response(self, azimuth: Tensor, zenith: Tensor) -> Tensor:
        """Return exp(j2π·position·direction / λ), the first antenna being at the origin: [...] -> [..., antenna]."""
        column, row = self._factors(azimuth, zenith)
        return (column[..., :, None] * row[..., None, :]).flatten(-2)

    def superpose(self, weights: Tensor, azimuth: Tensor, zenith: Tensor) -> Tensor:
        """Return weights @ response: [..., sum, ray], [..., ray], [..., ray] -> [..., sum, antenna]."""
        if weights.shape[-2] > 1:
            return weights @ self.response(azimuth, zenith)
        column, row = self._factors(azimuth, zenith)  # one sum is quicker without the whole response
        return ((weights * column.mT) @ row).flatten(-2)[..., None, :]

    def _factors(self, azimuth: Tensor, zenith: Tensor) -> tuple[Tensor, Tensor]:
        """The response is their Kronecker product. A linear array is short rows laid end to end."""
        rows = self.rows if self.rows > 1 else squarest_rows(self.antennas)
        columns, along = self.antennas // rows, self._cosine(self.axis, azimuth, zenith)
        across = self._cosine("y" if self.axis == "z" else "z", azimuth, zenith) if self.rows > 1 else columns * along
        return self._line(across, rows), self._line(along, columns)

    def _cosine(self, axis: ArrayAxis, azimuth: Tensor, zenith: Tensor) -> Tensor:
        """The cosine of the angle between a direction and one of the array's own axes."""
        turned, tilt = azimuth - math.radians(self.bearing_deg), math.radians(self.tilt_deg)
        if axis == "y":
            return zenith.sin() * turned.sin()
        x, z = zenith.sin() * turned.cos(), zenith.cos()
        return x * math.cos(tilt) - z * math.sin(tilt) if axis == "x" else x * math.sin(tilt) + z * math.cos(tilt)

    def _line(self, cosine: Tensor, count: int) -> Tensor:
        """The line doubles by a shifted copy of itself, and the shift by squaring, so only one phasor is taken."""
        shift = phasor(2 * math.pi * self.spacing * cosine)
        line = torch.ones_like(shift)[None]
        while len(line) < count:
            line, shift = torch.cat([line, line[: count - len(line)] * shift]), shift * shift
        return line.movedim(0, -1)


def squarest_rows(antennas: int) -> int:
    """The rows of the planar array that is nearest a square, and no taller than wide."""
    return max(rows for rows in range(1, math.isqrt(antennas) + 1) if antennas % rows == 0)
