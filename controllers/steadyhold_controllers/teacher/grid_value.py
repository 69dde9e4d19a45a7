"""The cost to go, by dynamic programming on a grid over a few features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from steadyhold_controllers.budget import Budget
from steadyhold_controllers.teacher.interpolation import Axes, interpolate
from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_sim.world import World

MOST_GRID_FEATURES = 4
GRID_IN_ENVELOPES = 4 / 3
CONSTRAINT_ROOM = 0.3  # half-widths
OUTCOMES_AT_ONCE = 2**14

_USUAL_NODES = {1: 201, 2: 101, 3: 41, 4: 19}
_MOST_OUTCOMES = 3 * 10**7
_PENALTY_FROM = 0.7  # half-widths
_PRICE_OF_BREAKING = 3.0  # times the dearest state
_MOST_ROUNDS = 80
_EVALUATIONS_A_ROUND = 30
_CONVERGED = 1e-3  # of a step's cost


@dataclass(frozen=True)
class GridValue:
    """The expected cost to go after one step's noise, over the `features` whose `nodes` span the grid."""

    features: Sequence[int]
    nodes: Floats
    values: Floats

    def __call__(self, columns: Floats) -> Floats:
        return interpolate(self.values, self._axes.positions(columns, self.features))

    @cached_property
    def _axes(self) -> Axes:
        return Axes(self.nodes)


class GridProblem:
    """The least cost to go with the other features at rest, and only these `commands`."""

    def __init__(
        self, world: World, features: Sequence[int], commands: Floats, discount: float, count: int | None
    ) -> None:
        if count and count ** len(features) * len(commands) > _MOST_OUTCOMES:
            most = int((_MOST_OUTCOMES / len(commands)) ** (1 / len(features)))
            raise InputError(f"teacher.nodes = {count} makes too large a grid. Here the most is {most}.")
        self._features, self._discount = list(features), discount
        self._nodes = nodes = _nodes(world, self._features, count or _usual_nodes(world, len(features)))
        columns = np.repeat(world.resting_state[:, None], nodes.shape[1] ** len(features), axis=1)
        columns[self._features] = np.reshape(np.meshgrid(*nodes, indexing="ij"), (len(features), -1))
        errors = world.region.judged_errors(columns.T)
        self._state_cost = world.dt * world.cost.of_errors(errors).sum(axis=1)
        self._action_cost = world.dt * world.cost.of_commands(commands)
        self._unit = np.ptp(self._action_cost) + _edge_step_cost(world)
        # Both set in early, since rules follow the teacher only roughly.
        self._outside = np.clip((np.abs(errors).max(axis=1) - _PENALTY_FROM) / (1 - _PENALTY_FROM), 0, 1)
        # An obstacle must not slip between the nodes.
        gaps = np.gradient(nodes, axis=1) / world.region.half_width[self._features, None]
        room = np.maximum(np.max(np.meshgrid(*gaps, indexing="ij"), axis=0).ravel(), CONSTRAINT_ROOM)
        self._breaking = np.clip(1 - world.margin(columns.T) / room, 0, 4)
        self._landings = _landings(replace(world, commands=commands), columns, self._features, Axes(nodes))
        self._blurs = _noise_averages(nodes, _step_noise(world)[self._features])
        self._values = np.zeros(len(errors))

    def solved(self, urgency: float) -> GridValue:
        """By modified policy iteration. A step outside the region is charged `urgency` times the dearest action."""
        discount, landings, blurs, values = self._discount, self._landings, self._blurs, self._values
        state_cost, action_cost = self._state_cost + urgency * self._unit * self._outside, self._action_cost
        state_cost += _PRICE_OF_BREAKING * (state_cost.max() + self._unit) * self._breaking
        first_landings = len(action_cost) * np.arange(len(state_cost))
        for _ in range(_MOST_ROUNDS):
            table = _expected(values, blurs)
            outcomes = action_cost + interpolate(discount * table, landings).reshape(-1, len(action_cost))
            best = outcomes.argmin(axis=1)
            # Only differences of value choose an action, and those settle long before the level does.
            change = state_cost + outcomes.take(first_landings + best) - values
            if np.abs((change - np.median(change)) / (self._unit + state_cost)).max() < _CONVERGED:
                break
            step_cost, points = state_cost + action_cost[best], landings.take(first_landings + best, axis=1)
            for _ in range(_EVALUATIONS_A_ROUND):
                values = step_cost + discount * interpolate(_expected(values, blurs), points)
        self._values = values  # The next urgency starts from here.
        return GridValue(self._features, self._nodes, table - table.min())


def _landings(world: World, columns: Floats, features: list[int], axes: Axes) -> Floats:
    """Where on the grid each action leads, from one column after another."""
    actions = len(world.commands)
    landings, at_once = np.empty((len(features), actions * columns.shape[1])), OUTCOMES_AT_ONCE // actions
    for first in range(0, columns.shape[1], at_once):
        # A step that blows up leaves the grid.
        after = np.fmin(world.step_under_each(columns[:, first : first + at_once]), np.inf)
        landings[:, actions * first : actions * (first + at_once)] = axes.positions(after, features)
    return landings


def _expected(values: Floats, blurs: list[Floats]) -> Floats:
    """The table of `values` after a step's noise."""
    for blur in blurs:  # Each turn averages the last axis and brings it to the front.
        values = blur @ values.reshape(-1, len(blur)).T
    return values.reshape([len(blur) for blur in blurs])


def _edge_step_cost(world: World) -> float:
    """What a step on the region's edge costs for one feature: the natural unit of a scenario's cost."""
    return float(world.dt * (world.cost.error + world.cost.edge).mean()) or world.dt


def _usual_nodes(world: World, features: int) -> int:
    nodes = _USUAL_NODES[features]
    return nodes if Budget.of(world).is_full else nodes // 4 * 2 + 1


def _nodes(world: World, features: list[int], count: int) -> Floats:
    """Nodes crowd toward the target, the more so the smaller the region is within the grid."""
    region = world.region
    extent = np.where(region.wraps, np.pi, GRID_IN_ENVELOPES * region.envelope)[features, None]
    stretch = np.clip(3.0 * np.log(extent / region.half_width[features, None]), 0.5, 7.0)
    stretch /= 2 if world.constraints else 1  # They may be anywhere.
    spread = np.sinh(stretch * np.linspace(-1, 1, count)) / np.sinh(stretch)
    return np.asarray(region.target[features, None] + extent * spread)


def _step_noise(world: World) -> Floats:
    """The deviation, in each feature, of where a step lands from where the measured state says it will."""
    pushed = world.linearized()[1] * world.disturbance.deviation
    return np.asarray(
        np.sqrt((pushed**2).sum(axis=1) + (0 if world.sensors.outputs else world.sensors.noise.deviation**2))
    )


def _noise_averages(nodes: Floats, deviations: Floats) -> list[Floats]:
    """For each axis, last first, the matrix that averages a table one deviation to either side."""
    blurs = []
    for axis, deviation in zip(nodes[::-1], deviations[::-1], strict=True):
        sides = [
            [np.interp(axis + shift, axis, unit) for unit in np.eye(len(axis))]
            for shift in (-deviation, deviation)
        ]
        blurs.append(np.mean(sides, axis=0).T)
    return blurs
