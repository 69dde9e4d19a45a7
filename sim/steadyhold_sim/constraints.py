"""What must be so at all times. A margin is how far a state is from breaking that, in about half-widths."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from steadyhold_core.arrays import Flags, Floats
from steadyhold_core.expressions import Expression
from steadyhold_sim.angles import whole_turns
from steadyhold_sim.goal import Region

_SAMPLES = 512
_NEAREST = 32


@dataclass(frozen=True, eq=False)
class Holds:
    """A condition on the features."""

    name: str
    condition: Expression
    scaled_margin: Expression

    @classmethod
    def of(cls, name: str, condition: Expression, region: Region) -> Self:
        return cls(name, condition, condition.margin(lambda gap: _slope_near_zero(gap, region)))

    @property
    def columns(self) -> list[int]:
        return self.condition.columns

    def margin(self, states: Floats) -> Floats:
        """Where the condition has no value, as under the root of a negative number, it is broken."""
        margin = self.scaled_margin(states)
        return np.where(np.isnan(margin), -np.inf, margin)


@dataclass(frozen=True, eq=False)
class Avoid:
    """A box to keep out of. It is unbounded in the features that it does not name."""

    name: str
    lower: Floats
    upper: Floats
    half_width: Floats
    wraps: Flags
    """The features in which it comes round again after a turn."""

    @property
    def columns(self) -> list[int]:
        return np.flatnonzero(np.isfinite(self.lower) | np.isfinite(self.upper)).tolist()

    @property
    def middle(self) -> Floats:
        """In the features that wrap, and 0 in the rest."""
        return np.asarray(np.where(self.wraps, [self.lower, self.upper], 0.0).mean(axis=0))

    def margin(self, states: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            near = states - self.wraps * whole_turns(states - self.middle)
            margin = (np.maximum(self.lower - near, near - self.upper) / self.half_width).max(axis=-1)
        return np.where(np.isnan(margin), -np.inf, margin)


Constraint = Holds | Avoid


def least_margin(constraints: tuple[Constraint, ...], region: Region, states: Floats) -> Floats:
    """For states in rows. It is negative where a constraint is broken, and infinite if there are none."""
    wrapped, least = region.wrapped(np.asarray(states, float)), np.full(np.shape(states)[:-1], np.inf)
    for constraint in constraints:
        least = np.minimum(least, constraint.margin(wrapped))
    return least


def _slope_near_zero(gap: Expression, region: Region) -> float:
    """By how much `gap` changes over a half-width, at the states in reach that are nearest to where it is 0."""
    states = np.vstack([region.typical(_SAMPLES), region.spread(_SAMPLES, region.envelope)])
    nudges = 1e-3 * np.diag(region.half_width)[:, None]
    with np.errstate(all="ignore"):
        slopes = np.linalg.norm(gap(states + nudges) - gap(states - nudges), axis=0) / 2e-3
        distances = np.abs(gap(states)) / slopes
    usable = np.isfinite(distances) & np.isfinite(slopes)
    nearest = slopes[usable][distances[usable].argsort()[:_NEAREST]]
    # Rounded, so that a stored run has the same margins on another machine.
    return float(f"{np.median(nearest):.3g}") if len(nearest) else 1.0
