"""Planes through a state whose axes are features or linear signals, for the window's map and the report's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.bound_rules import BoundRules
from steadyhold_controllers.seen_space import SeenSpace
from steadyhold_core.arrays import Floats
from steadyhold_recognizer.signals import LinearSignal


class MapAxis(NamedTuple):
    name: str
    unit: str
    weights: Floats
    """Of all that the controller sees."""


def axes_of(space: SeenSpace, rules: BoundRules | None) -> dict[int, MapAxis]:
    """By column. An expression cannot be an axis: it gives no way back from its value to a state."""
    own = np.eye(len(space.names))
    axes = dict(enumerate(map(MapAxis, space.names, space.units, own)))
    for column, signal in enumerate(rules.flat.signals if rules else (), len(own)):
        if rules and isinstance(signal, LinearSignal):
            axes[column] = MapAxis(signal.name, signal.unit, rules.placed(np.array(signal.coefficients), 0.0))
    return axes


class MapPlane:
    """A step along one axis moves the state as few half-widths as it can, and leaves the other axis's value."""

    def __init__(self, axes: Sequence[MapAxis], half_width: Floats) -> None:
        self.axes, self.weights = axes, np.array([axis.weights for axis in axes])
        self.half_width: Floats = np.abs(self.weights) @ half_width
        """How far each axis's value goes in the stable region."""
        self._spans = self.weights * half_width
        scaled = self._spans / self.half_width[:, None]
        self.is_flat = bool(np.linalg.matrix_rank(scaled, tol=1e-6) < len(axes))
        """The axes are one quantity twice, and span no plane."""
        self.moves: Floats = np.linalg.pinv(scaled).T * half_width / self.half_width[:, None]
        self.moves[:, ~self.weights.any(axis=0)] = 0.0

    def values(self, states: Floats) -> Floats:
        used = self.weights.any(axis=0)  # The others may be infinite.
        return states[..., used] @ self.weights[:, used].T

    def states(self, values: Floats, through: Floats) -> Floats:
        return through + (values - self.values(through)) @ self.moves

    def region_outline(self, target: Floats) -> Floats:
        """The corners, in turn, of the values that the stable region has on two axes."""
        sides = self._spans.T[self._spans.any(axis=0)]
        turns = np.arctan2(sides[:, 1], sides[:, 0])
        sides = np.where(turns[:, None] < 0, -sides, sides)[
            np.argsort(np.where(turns < 0, turns + np.pi, turns))
        ]
        path = 2 * np.vstack([np.zeros(2), sides, -sides]).cumsum(axis=0)
        return np.asarray(self.values(target) - sides.sum(axis=0) + path)
