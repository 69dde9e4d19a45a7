"""The built-in craft as solids of four-cornered faces, in body axes, each within a radius of about 1.5."""

from dataclasses import dataclass
from functools import cache
from itertools import cycle, pairwise, product
from typing import NamedTuple

import numpy as np

from steadyhold.window.canvas import ring
from steadyhold.window.theme import Colour
from steadyhold_core.arrays import Floats

_HULL, _SHADED_HULL, _DARK = (222, 228, 238), (176, 186, 204), (52, 60, 78)
_GOLD, _OLD_GOLD = (232, 178, 74), (200, 146, 56)
_CELL, _DEEP_CELL, _STRIPE = (58, 108, 214), (40, 80, 172), (226, 96, 40)


@dataclass(frozen=True, eq=False)
class Solid:
    """`corners` is (faces, 4, 3), anticlockwise from outside."""

    corners: Floats
    colours: Floats

    def __add__(self, other: "Solid") -> "Solid":
        return Solid(
            np.concatenate([self.corners, other.corners]), np.concatenate([self.colours, other.colours])
        )

    def moved(self, rotation: Floats, shift: tuple[float, float, float] = (0, 0, 0)) -> "Solid":
        return Solid(self.corners @ rotation.T + shift, self.colours)


class Nozzle(NamedTuple):
    """It fires while input `input` has the sign `sign`."""

    input: int
    sign: int
    place: Floats
    exhaust: Floats


def _turned(profile: list[tuple[float, float]], paints: list[list[Colour]], sides: int = 16) -> Solid:
    """A solid of revolution about z from (radius, z) pairs, bottom up. Each band's colours repeat round it."""
    corners, colours = [], []
    for ((inner, low), (outer, high)), paint in zip(pairwise(profile), paints, strict=True):
        for (one, other), colour in zip(pairwise(ring(sides + 1)), cycle(paint)):
            corners.append(
                [(*inner * one, low), (*inner * other, low), (*outer * other, high), (*outer * one, high)]
            )
            colours.append(colour)
    return Solid(np.array(corners), np.array(colours, float))


def _block(half: float, top: Colour, sides: list[Colour]) -> Solid:
    reach = half * 2**0.5
    upright = _turned([(0, -half), (reach, -half), (reach, half), (0, half)], [[top], sides, [top]], sides=4)
    return upright.moved(np.array([[1, -1, 0], [1, 1, 0], [0, 0, 2**0.5]]) / 2**0.5)


def _wings(root: float, tip: float, low: float, high: float) -> Solid:
    """Solar cells on both sides of the plane x = 0, reaching out along ±y."""
    corners, colours = [], []
    spans, heights = list(pairwise(np.linspace(root, tip, 4))), list(pairwise(np.linspace(low, high, 3)))
    for side, (column, (near, far)), (row, (bottom, top)) in product(
        (-1, 1), enumerate(spans), enumerate(heights)
    ):
        near, top = side * (near + 0.025), top - 0.025
        cell = [(0, near, bottom), (0, side * far, bottom), (0, side * far, top), (0, near, top)]
        corners += [cell, cell[::-1]]
        colours += [(_CELL, _DEEP_CELL)[(row + column) % 2]] * 2
    return Solid(np.array(corners), np.array(colours, float))


def _couples(input: int, axis: int, lever: int, arm: float, offset: float) -> list[Nozzle]:
    """For each sign of torque about `axis`, a nozzle at each end of a lever that lies along the axis `lever`."""
    nozzles, unit = [], np.eye(3)
    for sign, end in product((1, -1), repeat=2):
        exhaust = np.cross(end * unit[lever], sign * unit[axis])  # Thrust is the other way.
        nozzles.append(Nozzle(input, sign, end * arm * unit[lever] + offset * exhaust, exhaust))
    return nozzles


@cache
def spinner() -> tuple[Solid, list[Nozzle]]:
    profile = [(0, -1.05), (0.26, -1.3), (0.13, -1.05), (0.38, -0.98), (0.4, -0.7), (0.4, -0.3), (0.4, 0.3)]
    profile += [(0.4, 0.62), (0.4, 0.98), (0.25, 1.22), (0, 1.34)]
    foil, striped = [_GOLD, _OLD_GOLD], [_HULL] * 6 + [_STRIPE] * 2
    paints = [
        [_DARK],
        [_SHADED_HULL],
        [_DARK],
        foil,
        foil,
        [_CELL, _DEEP_CELL],
        striped,
        striped,
        [_HULL],
        [_HULL],
    ]
    nozzles = _couples(0, 0, 2, 0.85, 0.42) + _couples(1, 1, 2, 0.85, 0.42) + _couples(2, 2, 0, 0.44, 0.05)
    return _turned(profile, paints) + _wings(0.4, 1.0, -0.3, 0.32), nozzles


@cache
def satellite() -> tuple[Solid, list[Nozzle]]:
    dish = [(0, 0.5), (0.06, 0.5), (0.06, 0.66), (0.36, 0.84), (0, 0.72)]
    body = _block(0.48, _HULL, [_GOLD, _OLD_GOLD]) + _turned(
        dish, [[_DARK], [_DARK], [_SHADED_HULL], [_HULL]], 12
    )
    nozzles = _couples(0, 0, 2, 0.4, 0.5) + _couples(1, 1, 2, 0.4, 0.5) + _couples(2, 2, 1, 0.4, 0.5)
    return body + _wings(0.52, 1.55, -0.34, 0.36), nozzles


@cache
def telescope() -> tuple[Solid, list[Nozzle]]:
    """It looks along z, and turns about x."""
    profile = [(0, -1.05), (0.46, -1.05), (0.46, -0.3), (0.3, -0.2), (0.3, 0.3), (0.3, 0.68), (0.36, 0.72)]
    profile += [(0.36, 1.0), (0.3, 1.0), (0, 0.98)]
    tube = [_HULL]
    paints = [[_DARK], [_GOLD, _OLD_GOLD], [_SHADED_HULL], tube, tube, [_DARK], [_SHADED_HULL], tube, [_DARK]]
    return _turned(profile, paints) + _wings(0.48, 1.4, -0.78, -0.26), _couples(1, 0, 2, 0.88, 0.42)


@cache
def wheel() -> Solid:
    """About z, with spokes to show its turning."""
    spokes = [_STRIPE, _DARK, _DARK, _DARK]
    return _turned([(0.27, 0), (0.27, 0.07), (0.21, 0.07), (0, 0.07)], [[_SHADED_HULL], [_HULL], spokes], 12)
