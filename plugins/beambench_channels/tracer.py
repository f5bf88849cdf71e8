"""An image-method ray tracer for scenes bounded by planes at right angles: a street, or a room.

Antennas are isotropic and vertically polarised. Walls reflect as TE and floors as TM, which is exact for
near-horizontal rays. There is no diffraction, scattering, blockage or absorption by the air.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from scipy.constants import epsilon_0, speed_of_light
from torch import Tensor

import beambench


@dataclass(frozen=True)
class Plane:
    """The face of a half-space, at `position` metres along axis 0 (x), 1 (y) or 2 (z, upwards)."""

    axis: int
    position: float
    permittivity: float
    conductivity: float = 0.0  # S/m

    def reflection(self, cosine: Tensor, carrier_hz: float) -> Tensor:
        """Fresnel's coefficient, from the cosine of the angle to the normal."""
        permittivity = complex(self.permittivity, -self.conductivity / (2 * math.pi * carrier_hz * epsilon_0))
        inside = (permittivity - 1 + cosine**2).sqrt()
        outside = permittivity * cosine if self.axis == 2 else cosine
        return (outside - inside) / (outside + inside)


# ITU-R P.2040-3, Table 3, from 1 to 100 GHz: the permittivity, and c and d of a conductivity of c·GHz^d S/m.
_MATERIALS = {
    "concrete": (5.24, 0.0462, 0.7822),
    "plasterboard": (2.73, 0.0085, 0.9395),
    "wood": (1.99, 0.0047, 1.0718),
    "glass": (6.31, 0.0036, 1.3394),
    "ceiling_board": (1.48, 0.0011, 1.075),
}


def material(name: str, carrier_ghz: float) -> tuple[float, float]:
    """A building material's permittivity and conductivity."""
    permittivity, scale, exponent = _MATERIALS[name]
    return permittivity, scale * carrier_ghz**exponent


def _bounces(planes: Sequence[Plane], most: int) -> Iterator[tuple[Plane, ...]]:
    """Each order in which a ray can meet the one or two planes on an axis."""
    yield ()
    if len(planes) == 1:
        most = min(most, 1)  # nothing sends the ray back to a lone plane
    for first in range(len(planes)):
        for count in range(1, most + 1):
            yield tuple(planes[(first + step) % len(planes)] for step in range(count))


def trace(
    planes: Sequence[Plane],
    transmitter: Sequence[float],
    receivers: Tensor,
    carrier_hz: float,
    reflections: int,
) -> beambench.Rays:
    """Every path with at most that many reflections, to `receivers` [..., 3] in double precision."""
    by_axis = [_bounces([plane for plane in planes if plane.axis == axis], reflections) for axis in range(3)]
    paths = [sum(path, ()) for path in itertools.product(*by_axis) if sum(map(len, path)) <= reflections]

    # A path leaves the transmitter straight for the receiver's mirror image.
    images = receivers[..., None, :].repeat_interleave(len(paths), dim=-2)
    for index, path in enumerate(paths):
        for plane in reversed(path):
            images[..., index, plane.axis] = 2 * plane.position - images[..., index, plane.axis]
    offset = images - receivers.new_tensor(transmitter)
    length = offset.norm(dim=-1)
    departure = offset / length[..., None]
    flips = [[(-1) ** sum(plane.axis == axis for plane in path) for axis in range(3)] for path in paths]
    arrival = -departure * torch.tensor(flips)

    wavelength = speed_of_light / carrier_hz
    gain = torch.polar(wavelength / (4 * math.pi * length), -2 * math.pi * length / wavelength)
    for plane in planes:
        reflection = plane.reflection(departure[..., plane.axis].abs(), carrier_hz)
        hits = torch.tensor([path.count(plane) for path in paths])
        for bounce in range(int(hits.max())):
            gain = torch.where(hits > bounce, gain * reflection, gain)
    return beambench.Rays(gain, length / speed_of_light, *_angles(departure), *_angles(arrival))


def _angles(direction: Tensor) -> tuple[Tensor, Tensor]:
    x, y, z = direction.unbind(-1)
    return torch.atan2(y, x), z.acos()
