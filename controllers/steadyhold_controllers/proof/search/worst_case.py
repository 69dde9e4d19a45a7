"""How far the worst case can take a linear law whose demands are rounded to levels. Nothing here is trusted.

The rounding is bounded, so the answer is a sum over the loop's impulse response, which is quick enough to tune on.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.action_sets import action_coordinates, action_table
from steadyhold_controllers.classical.riccati import regulator
from steadyhold_controllers.proof.search.claims import is_paved_first
from steadyhold_controllers.proof.trusted.affine_loop import period_maps
from steadyhold_controllers.proof.trusted.memory import memory_of
from steadyhold_core.arrays import Floats
from steadyhold_sim.world import World

_DOUBLINGS = 10
_SLIGHT_GAIN = 0.01
_MOST_DUTY = 0.8
_POLYTOPES_BOX, _PAVINGS_BOX = 0.3, 0.03  # The half-widths over which each takes the plant to be linear.


class ActionAxis(NamedTuple):
    levels: Floats
    """Rising, and measured from the resting input."""
    places: Floats
    """The same, measured from the idle action."""

    @property
    def step(self) -> float:
        """The least between two levels."""
        return float(np.diff(self.levels).min(initial=1.0))

    def rounding(self, asked: float) -> float:
        """The most by which the nearest level differs from a demand of up to `asked`."""
        middles = (self.levels[1:] + self.levels[:-1]) / 2
        demands = np.clip([*middles, -asked, asked], -asked, asked)
        least = np.diff(self.levels)[np.abs(middles).argmin()] / 2 if len(middles) else 0.0
        return float(max(np.abs(demands[:, None] - self.levels).min(axis=1).max(), least))


class WorstCase:
    """`gains` are [axis, feature], from errors in half-widths to the level that is asked for.

    `places` are the actions along the `axes`, and `b` is what a unit along each does in a period.
    """

    def __init__(self, world: World, stated: World) -> None:
        """`world` is the `stated` one with bounded noise, and any estimator that the law is to read."""
        self._world, memory, commands = world, memory_of(world), world.commands
        features, half_width = len(world.region.target), world.region.half_width
        inputs, _ = action_table(commands)
        places = commands[:, inputs] if inputs else action_coordinates(commands)[1]
        self.places = places = np.round((places - places[world.idle]) / np.ptp(places, axis=0), 5)
        self._take_turns = not ((places != 0).T @ (places != 0)).all()
        on_axes = np.flatnonzero(np.count_nonzero(places, axis=1) <= 1)

        centre, scale = memory.at_rest(world.resting_state), memory.scale
        with np.errstate(all="ignore"):
            box = centre + np.outer(
                [-1, 1], scale * (_PAVINGS_BOX if is_paved_first(world) else _POLYTOPES_BOX)
            )
            maps = period_maps(world, memory, np.tile(box, (len(commands), 1, 1)), commands)
        moves = (maps.centre + np.einsum("pij,pj->pi", maps.slopes, centre - maps.middle) - centre) / scale
        undelayed = stated.step_under_each(world.resting_state[:, None]).T / half_width
        self._a = maps.slopes[world.idle] * scale / scale[:, None]
        self.b = np.linalg.lstsq(places[on_axes], moves[on_axes] - moves[world.idle])[0].T
        self._prompt_b = np.linalg.lstsq(places[on_axes], undelayed[on_axes] - undelayed[world.idle])[0].T
        self._pushes = np.hstack([maps.pushes[world.idle], np.diag(maps.error.mean(axis=0))]) / scale[:, None]
        self._bulge = maps.bulge.max(axis=0) / half_width
        self._seen = memory.seen.matrix[:features] * scale / half_width[:, None]
        self._misread = np.abs(memory.seen.pushes[:features]).sum(axis=1) / half_width
        self._misread += 0.0 if world.estimator else np.abs(world.sensors.bias) / half_width

        self.axes = []
        for axis, rest in enumerate(np.linalg.lstsq(self.b, -moves[world.idle])[0]):
            own = on_axes[~np.delete(places[on_axes], axis, axis=1).any(axis=1)]
            levels = np.unique(places[own, axis])
            self.axes.append(ActionAxis(levels - rest, levels))

    def reach(self, gains: Floats) -> float:
        """About how many half-widths from the target the worst noise and rounding can take the loop."""
        region, features, axes = self._world.region, gains.shape[1], len(gains)
        demand = gains @ self._seen
        power, response = self._a + self.b @ demand, np.hstack([self.b, self._pushes])
        if (radius := np.abs(np.linalg.eigvals(power)).max()) >= 1 - 2.0**-_DOUBLINGS:
            return float(1e3 * radius)
        kinds = response.shape[1]
        for _ in range(_DOUBLINGS):
            power, response = power @ power, np.hstack([response, power @ response])
        watched = np.vstack([np.eye(len(power))[:features], demand, demand @ self._a - demand])
        sums = np.abs(watched @ response).reshape(len(watched), -1, kinds).sum(axis=1)
        noise = np.abs(gains) @ self._misread
        pushed, kicks = np.abs(demand @ self._pushes).sum(axis=1), np.abs(np.diag(demand @ self.b))
        asked = drift = np.zeros(axes)
        for _ in range(6):  # More is asked for as the set grows, and the rounding may grow with it.
            rounding = noise + [axis.rounding(most) for axis, most in zip(self.axes, asked, strict=True)]
            if self._take_turns:
                rounding += (axes - 1) * drift
            bounds = sums[:, :axes] @ rounding + sums[:, axes:].sum(axis=1)
            asked, drift = bounds[features : features + axes], bounds[features + axes :] + pushed
        reach = (bounds[:features] + self._bulge) / np.where(region.is_free, 10.0, 1.0)
        if not self._take_turns:
            return float(reach.max())
        # Each turn must bring its own signal nearer by more than all of them drift.
        steps = np.array([axis.step for axis in self.axes])
        duty = (drift / np.maximum(steps * np.minimum(kicks, 1 - kicks) - 2 * noise, 1e-3 * steps)).sum()
        return float(reach.max() * max(duty / _MOST_DUTY, 1))

    def regulators(self, draws: int, random: np.random.Generator) -> Iterator[Floats]:
        """The gains of LQRs with random weights."""
        features = len(self._world.region.target)
        for _ in range(draws):
            q = 10 ** random.normal(0, 0.7, features)
            r = 10 ** (random.uniform(-3, 3) + random.normal(0, 0.3, len(self.axes)))
            with suppress(np.linalg.LinAlgError, ValueError):
                gains = -regulator(self._a[:features, :features], self._prompt_b, q, r)[1]
                gains[np.abs(gains) < _SLIGHT_GAIN * np.abs(gains).max(axis=1, keepdims=True)] = 0
                if gains.any(axis=1).all():  # An axis that moves nothing has no signal.
                    yield gains * 10 ** random.uniform(-0.3, 0.1)
