"""A teacher values each action in each state: its cost now, and the cost to go from where it leads."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from steadyhold_controllers.budget import Budget
from steadyhold_controllers.classical.lqr_look_ahead import QuadraticValue
from steadyhold_controllers.controller import batch_policy
from steadyhold_controllers.teacher.grid_value import (
    CONSTRAINT_ROOM,
    GRID_IN_ENVELOPES,
    OUTCOMES_AT_ONCE,
    GridValue,
)
from steadyhold_core.arrays import Flags, Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_core.threads import on_threads
from steadyhold_sim.loop.policy import Policy
from steadyhold_sim.world import World

_MOST_OUTCOMES_OF_TWO_STEPS, _MOST_OUTCOMES = 400, 100_000


class Teacher(ABC):
    """`world` has the envelope that its runs pass through."""

    horizon = 0
    """How many steps of the plant it simulates for a decision."""

    def __init__(self, world: World, is_shielded: bool) -> None:
        self.world, self.is_shielded = world, is_shielded

    @abstractmethod
    def _values(self, states: Floats) -> Floats: ...

    def action_values(self, states: Floats) -> Floats:
        """The cost to go of each action (columns) from each state (rows).

        A shield puts any action that leads too near a constraint behind all that do not.
        """
        values = self._values(states)
        if not self.is_shielded:
            return values
        after = self.world.step_under_each(states.T)[: len(self.world.region.target)]
        margins = self.world.margin(after.T).reshape(values.shape)
        depth = np.clip(1 - margins / CONSTRAINT_ROOM, 0, 1e3)
        spread = np.nan_to_num(np.ptp(values, axis=1), posinf=0.0)
        return np.asarray(values + depth * (4 * spread[:, None] + depth * self.height(values)[:, None]))

    def policy(self) -> Policy:
        return batch_policy(self.best)

    def best(self, states: Floats) -> Integers:
        return np.asarray(self.action_values(states).argmin(axis=1))

    def height(self, values: Floats) -> Floats:
        """Each state's value above the least, plus a small floor: the scale of what can be lost there."""
        least, floor, _ = self._levels
        return np.asarray(np.maximum(values.min(axis=1) - least, 0) + floor)

    def near_best(self, values: Floats, tolerance: float) -> Flags:
        """Which `action_values` exceed the best by no more than this share of what is at stake in the state."""
        return np.asarray(self._shortfalls(values) <= tolerance)

    def tolerance_admitting(self, values: Floats, share: float) -> float:
        """The tolerance, to two digits, that admits this share of the actions that are not the best."""
        others = np.sort(self._shortfalls(values), axis=1)[:, 1:]
        return float(f"{np.quantile(others, share):.1e}") if share and others.size else 0.0

    def stakes(self, values: Floats) -> Floats:
        """What an action chosen at random loses in each state, plus what it typically loses near the target."""
        return np.asarray(_regrets(values).mean(axis=1) + self._levels[2])

    def _shortfalls(self, values: Floats) -> Floats:
        return np.asarray(_regrets(values) / self.stakes(values)[:, None])

    @cached_property
    def _levels(self) -> tuple[float, float, float]:
        """The least value; and a quarter of the way to the region's edge, the typical height and mean regret."""
        region = self.world.seen_region
        near = np.vstack([region.target, region.spread(255, region.half_width / 4)])
        values = self._values(self.world.seeable(near))
        best, regret = values.min(axis=1), np.median(_regrets(values).mean(axis=1))
        return best.min(), np.median(best) - best.min() or 1.0, regret or 1.0


def _regrets(values: Floats) -> Floats:
    return np.asarray(np.nan_to_num(values - values.min(axis=1, keepdims=True), posinf=1e30))


class QuadraticTeacher(Teacher):
    """The tuned LQR look-ahead."""

    def __init__(self, world: World, value: QuadraticValue, is_shielded: bool) -> None:
        super().__init__(world, is_shielded)
        self.horizon = int(is_shielded)
        self._value = value

    def _values(self, states: Floats) -> Floats:
        return self._value.action_values(states)

    def policy(self) -> Policy:
        return super().policy() if self.is_shielded else self._value.policy()


class GridTeacher(Teacher):
    """It looks ahead through the plant, and ends on the sum of its grids.

    With one grid, one step is optimal. With a grid for each group of features, a second sees what couples them.
    """

    def __init__(
        self, world: World, grids: Sequence[GridValue], discount: float, horizon: int | None
    ) -> None:
        super().__init__(world, bool(world.constraints))
        self.grids, self._discount = grids, discount
        is_coupled = len(grids) > 1 and len(world.commands) ** 2 <= _MOST_OUTCOMES_OF_TWO_STEPS
        self.horizon = horizon or (2 if is_coupled else 1)
        if len(world.commands) ** self.horizon > _MOST_OUTCOMES:
            raise InputError(
                f"teacher.horizon = {self.horizon} with {len(world.commands)} actions makes over "
                f"{_MOST_OUTCOMES:,} sequences to try in each state. Lower it."
            )
        self._action_cost = world.dt * world.cost.of_commands(world.commands)

    def _values(self, states: Floats) -> Floats:
        region, threads = self.world.seen_region, Budget.of(self.world).threads
        # Off the grid every action looks alike, so a far state is taken at the nearest place that has values.
        reach = np.where(region.wraps, np.pi, (1 + GRID_IN_ENVELOPES) / 2 * region.envelope)
        states = np.clip(states, region.target - reach, region.target + reach)
        at_once = max(OUTCOMES_AT_ONCE // len(self._action_cost) ** self.horizon, 1)
        parts = [states[first : first + at_once].T for first in range(0, len(states) or 1, at_once)]
        values = np.vstack(
            list(on_threads(lambda part: self._look_ahead(part, self.horizon), parts, threads))
        )
        if (estimator := self.world.estimator) is not None:
            rows = estimator.last_inputs
            changes = states[:, None, estimator.last_columns] != self.world.commands[:, rows]
            values += changes @ self.world.cost.switch[rows]
        return values

    def _look_ahead(self, columns: Floats, steps: int) -> Floats:
        world, states, actions = self.world, columns.shape[1], len(self._action_cost)
        after = world.step_under_each(columns)
        onward = (
            self._look_ahead(after, steps - 1).min(axis=1)
            if steps > 1
            else sum(grid(after) for grid in self.grids)
        )
        errors = world.region.judged_errors(columns[: len(world.region.target)].T)
        now = world.dt * world.cost.of_errors(errors).sum(axis=1)
        onward = np.fmin(onward, np.inf).reshape(states, actions)  # A step that blows up is the worst.
        return np.asarray(now[:, None] + self._action_cost + self._discount * onward)
