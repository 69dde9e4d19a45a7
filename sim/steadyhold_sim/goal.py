"""What a controller is asked for: the region to hold, and the cost of holding it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from steadyhold_core.arrays import Flags, Floats, Integers
from steadyhold_core.jit.arithmetic import greater, multiply_add
from steadyhold_core.jit.kernels import inline
from steadyhold_sim.angles import whole_turns


@dataclass(frozen=True)
class Region:
    """Boxes in feature space, each given by its half-widths; `settle` and `dwell` are in s.

    A feature that `is_free` may be anywhere: its `half_width` is only a scale, and its `abort` is infinite.
    """

    target: Floats
    half_width: Floats
    start_centre: Floats
    start: Floats
    envelope: Floats
    abort: Floats
    settle: float
    dwell: float
    is_free: Flags
    wraps: Flags
    is_envelope_stated: bool

    @property
    def limit(self) -> Floats:
        """How far from its target each feature may be: its half-width, or infinity if it is free."""
        return np.where(self.is_free, np.inf, self.half_width)

    def extended(self, middle: Floats, reach: Floats, envelope: Floats) -> "Region":
        """With more features, which are free, and lie within `reach` of `middle`."""
        more = {
            **dict.fromkeys(("target", "start_centre"), middle),
            **dict.fromkeys(("half_width", "start"), reach),
            "envelope": envelope,
            "abort": np.full(len(middle), np.inf),
            "is_free": np.ones(len(middle), bool),
            "wraps": np.zeros(len(middle), bool),
        }
        longer: dict[str, Any] = {name: np.append(getattr(self, name), more[name]) for name in more}
        return replace(self, **longer)

    def wrapped(self, features: Floats) -> Floats:
        """States in rows, with each feature that wraps brought within π of its target."""
        if not self.wraps.any():
            return features
        with np.errstate(invalid="ignore"):
            return np.where(self.wraps, features - whole_turns(features - self.target), features)

    def seams(self, path: Floats) -> Integers:
        """The rows of a path of wrapped states at which an angle has just come round."""
        with np.errstate(invalid="ignore"):
            return 1 + np.flatnonzero((np.abs(np.diff(path[:, self.wraps], axis=0)) > np.pi).any(axis=1))

    def errors(self, features: Floats) -> Floats:
        """Distances from the target in half-widths, with their signs, for states in rows."""
        return (self.wrapped(features) - self.target) / self.half_width

    def judged_errors(self, features: Floats) -> Floats:
        """`errors`, with 0 for a free feature. The region is where none of these is beyond 1."""
        errors = self.errors(features)
        return np.where(self.is_free & np.isfinite(errors), 0.0, errors)

    def contains(self, features: Floats) -> Flags:
        return np.asarray((np.abs(self.judged_errors(features)) <= 1).all(axis=-1))

    def spread(self, count: int, half_widths: Floats) -> Floats:
        """States all over a box round the target, in rows, and always the same."""
        return self.target + half_widths * np.random.default_rng(0).uniform(-1, 1, (count, len(self.target)))

    def spread_starts(self, count: int) -> Floats:
        return self.spread(count, self.start) + (self.start_centre - self.target)

    def typical(self, count: int) -> Floats:
        """States such as runs meet: most in the stable region, and a quarter in the start box."""
        starts = self.spread_starts(count // 4)
        return np.vstack([self.spread(count - len(starts), self.half_width), starts])


class Cost(NamedTuple):
    """Weights of the cost per second: `impulse` and `effort` for each input, the next three for each feature.

    An input is charged for its distance from `rest`, and `switch` for each of its changes.
    """

    impulse: Floats
    effort: Floats
    error: Floats
    edge: Floats
    edge_from: Floats
    rest: Floats
    switch: Floats

    def of_switches(self, before: Floats, commands: Floats) -> Floats:
        """Of going from each row of `before` to each of `commands` (columns)."""
        return np.asarray((before[:, None] != commands) @ self.switch)

    def of_commands(self, commands: Floats) -> Floats:
        return np.asarray(input_cost(commands - self.rest, self.impulse, self.effort, 0.0).sum(axis=-1))

    def of_errors(self, errors: Floats) -> Floats:
        """The cost of each feature's error, given in half-widths."""
        return np.asarray(error_cost(np.abs(errors), self.error, self.edge, self.edge_from, 0.0))


def default_cost(region: Region, commands: Floats, rest: Floats) -> Cost:
    """Free of units: errors are in half-widths, and each input is a share of its farthest level from `rest`."""
    span = np.abs(commands - rest).max(axis=0)
    per_span = np.divide(1.0, span, out=np.zeros_like(span), where=span > 0)
    judged = np.where(region.is_free, 0.0, 1.0)
    on_errors = 0.5 * judged, judged, np.full_like(judged, 0.5)
    return Cost(0.5 * per_span, 0.5 * per_span**2, *on_errors, rest, np.zeros_like(span))


@inline
def input_cost(value: Any, impulse: Any, effort: Any, added_to: Any) -> Any:
    return multiply_add(multiply_add(effort, abs(value), impulse), abs(value), added_to)


@inline
def error_cost(size: Any, error: Any, edge: Any, edge_from: Any, added_to: Any) -> Any:
    return multiply_add(error, size * size, multiply_add(edge, greater(size - edge_from, 0.0), added_to))


class Limit(NamedTuple):
    """A bound on one feature's error from a time on. The metric `name` is the share of time that it was met."""

    name: str
    feature: int
    bound: float
    after: float
