"""The teacher: it looks ahead through the plant, and values where each action leads by a cost to go.

With up to four features that cost to go is exact, from one grid, and one step of look-ahead is optimal. With
more, it is a sum over the groups of features that are independent near the target, each on its own grid, or
failing that the regulator's quadratic; the look-ahead is then longer, and sees the couplings left out.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from steadyhold_controllers.budget import Budget
from steadyhold_controllers.classical.riccati import full_scale, regulator, scaled
from steadyhold_controllers.controller import batch_policy
from steadyhold_controllers.teacher.grid_value import (
    GRID_IN_ENVELOPES,
    MOST_GRID_FEATURES,
    OUTCOMES_AT_ONCE,
    GridValue,
    edge_step_cost,
    solve_grid,
)
from steadyhold_core.arrays import Flags, Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_core.progress import task
from steadyhold_core.threads import on_threads
from steadyhold_sim.loop.policy import Policy
from steadyhold_sim.world import World

_MOST_GRID_OUTCOMES = 3 * 10**7
# An action is near-best within this much of the best value; tolerance adds up over steps, so keep it narrow.
_TOLERANCE_IN_EDGE_STEPS = 0.00317
_TOLERANCE_OF_VALUE = 0.005


@dataclass(frozen=True)
class TeacherSettings:
    discount: float | None = None
    nodes: int | None = None
    horizon: int | None = None

    def discount_for(self, world: World) -> float:
        """By default the teacher looks two settling times ahead."""
        return self.discount or float(np.clip(1 - world.dt / (2 * world.region.settle), 0.9, 0.9995))


def solve_grids(world: World, settings: TeacherSettings) -> list[GridValue]:
    """The slow part of a teacher. Empty where no grid is small enough."""
    groups = _independent_groups(world)
    if max(len(features) for features, _ in groups) > MOST_GRID_FEATURES:
        return []
    grids = []
    for features, actions in groups:
        if settings.nodes and settings.nodes ** len(features) * len(actions) > _MOST_GRID_OUTCOMES:
            most = int((_MOST_GRID_OUTCOMES / len(actions)) ** (1 / len(features)))
            raise InputError(
                f"teacher.nodes = {settings.nodes} makes too large a grid. Here the most is {most}."
            )
        with task("Solving the teacher") as report:
            grids.append(
                solve_grid(world, features, actions, settings.discount_for(world), settings.nodes, report)
            )
    return grids


class Teacher:
    def __init__(self, world: World, settings: TeacherSettings, grids: Sequence[GridValue]) -> None:
        self.world, self._discount = world, settings.discount_for(world)
        self.horizon = settings.horizon or (1 if len(grids) == 1 else 2)
        self._terms: Sequence[Callable[[Floats], Floats]] = grids or [_quadratic_value(world)]
        self._action_cost = world.dt * world.cost.of_commands(world.commands)
        self._least = self.action_values(world.region.target[None]).min()

    def action_values(self, states: Floats) -> Floats:
        """The cost to go of each action (columns) from each state (rows)."""
        region = self.world.region
        # Off the grid every action looks alike, so a far state is taken at the nearest place that has values.
        reach = (1 + GRID_IN_ENVELOPES) / 2 * region.envelope
        states = np.clip(states, region.target - reach, region.target + reach)
        at_once = max(OUTCOMES_AT_ONCE // len(self._action_cost) ** self.horizon, 1)
        parts = [states[first : first + at_once].T for first in range(0, len(states) or 1, at_once)]
        threads = Budget.of(self.world).threads
        return np.vstack(list(on_threads(lambda part: self._look_ahead(part, self.horizon), parts, threads)))

    def best(self, states: Floats) -> Integers:
        return np.asarray(self.action_values(states).argmin(axis=1))

    def near_best(self, values: Floats) -> Flags:
        """Which `action_values` are as good as the best, to a tolerance that grows with the state's value."""
        best = values.min(axis=1, keepdims=True)
        floor = _TOLERANCE_IN_EDGE_STEPS * edge_step_cost(self.world)
        return np.asarray(values <= best + floor + _TOLERANCE_OF_VALUE * np.maximum(best - self._least, 0))

    def policy(self) -> Policy:
        return batch_policy(self.best)

    def _look_ahead(self, columns: Floats, steps: int) -> Floats:
        world, states, actions = self.world, columns.shape[1], len(self._action_cost)
        after = world.step_under_each(columns)
        onward = (
            self._look_ahead(after, steps - 1).min(axis=1)
            if steps > 1
            else sum(term(after) for term in self._terms)
        )
        now = world.dt * world.cost.of_errors(world.region.errors(columns.T)).sum(axis=1)
        onward = np.fmin(onward, np.inf).reshape(states, actions)  # A step that blows up is the worst.
        return np.asarray(now[:, None] + self._action_cost + self._discount * onward)


def _independent_groups(world: World) -> list[tuple[list[int], list[int]]]:
    """Features that move one another or share an input, each group with the actions that move only it."""
    count, everything = len(world.region.target), list(range(len(world.commands)))
    if count <= MOST_GRID_FEATURES:
        return [(list(range(count)), everything)]
    a, b = scaled(*world.linearized(), world.region.half_width, full_scale(world.commands))
    moves = np.abs(b) > 1e-3 * np.abs(b).max(axis=0)
    linked = (np.abs(a) + np.abs(a.T) > 1e-5) | (moves @ moves.T) | np.eye(count, dtype=bool)
    groups = []
    for members in np.unique(np.linalg.matrix_power(linked, count), axis=0):
        elsewhere = moves[~members].any(axis=0)
        own = np.flatnonzero((world.commands[:, elsewhere] == 0).all(axis=1))
        groups.append((np.flatnonzero(members).tolist(), own.tolist() or everything))
    return groups


def _quadratic_value(world: World) -> Callable[[Floats], Floats]:
    """The regulator's cost to go, with weights that match the true cost on the region's edge and at full input."""
    scale = full_scale(world.commands)
    error_weights = world.cost.of_errors(np.ones(len(world.region.target)))
    input_weights = world.cost.of_commands(np.diag(scale))
    a, b = scaled(*world.linearized(), world.region.half_width, scale)
    try:
        matrix, _ = regulator(a, b, world.dt * error_weights + 1e-9, world.dt * input_weights + 1e-9)
    except np.linalg.LinAlgError as error:
        raise InputError(
            f"No teacher for {world.plant.name}: near the target, its inputs cannot steady it. Check the target "
            "and the actions, or give precedents of your own as synthesis.table."
        ) from error

    def value(columns: Floats) -> Floats:
        errors = world.region.errors(columns.T)
        return np.asarray(np.einsum("si,ij,sj->s", errors, matrix, errors))

    return value
