"""The LQR look-ahead: take the action whose next state has the least quadratic value.

On the linearized plant that is the least of one linear function of the errors for each action. So it is a fixed
law, as cheap as the others, that suits any set of actions.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.action_sets import action_table, full_scale, mirrored_actions
from steadyhold_controllers.classical.family import Family, Values
from steadyhold_controllers.classical.riccati import scaled
from steadyhold_core.arrays import Floats, Indices
from steadyhold_core.errors import InputError
from steadyhold_core.jit.arithmetic import greater, lesser, multiply_add
from steadyhold_core.jit.kernels import each_lane, kernel
from steadyhold_core.jit.views import on_stack
from steadyhold_sim.loop.policy import Policy
from steadyhold_sim.world import World

_TILE = 128
_LEAST_NOISE, _IN_SETTLE = 0.015, 0.95  # of a half-width, and of the time
_FAR = 3.0  # half-widths. Starts nearer than this need no limit.
_MOST_THRESHOLDS = 8


class _Scores(NamedTuple):
    """An action's score is its offset plus its slopes times the errors, each cut off at its limit.

    Where the last commands are seen, there is a penalty for each input that the action would change.
    """

    aim: Floats
    limits: Floats
    slopes: Floats
    offsets: Floats
    levels: Floats
    """[action, input whose last level is seen]"""
    penalties: Floats


@dataclass(frozen=True, eq=False)
class QuadraticValue:
    scores: _Scores
    onward: Floats
    """With the errors on both sides, it gives the part of the value that all actions share."""

    def action_values(self, states: Floats) -> Floats:
        aim, limits, slopes, offsets, levels, penalties = self.scores
        errors = np.clip(states[:, : len(aim)] - aim, -limits, limits)
        values = ((errors @ self.onward) * errors).sum(axis=1)[:, None] + errors @ slopes.T + offsets
        return np.asarray(values + (states[:, None, len(aim) :] != levels) @ penalties)

    def policy(self) -> Policy:
        return Policy(_least_score, self.scores)


@dataclass(frozen=True, eq=False)
class LookAheadFamily(Family):
    """`Q` and `R` weigh errors in half-widths and inputs in their range. `price` weighs the actions' own cost, and so
    makes a deadband, which `on` scales for each action and its opposite. An error counts up to its `limit` in
    half-widths, which bounds the speed of a long approach. The logarithm of `aim` shifts the target, in tenths of a
    half-width, as a dead time or lopsided actions call for. `hysteresis` is what a change of an input must gain,
    where the law sees the last commands.
    """

    def guesses(self) -> Iterator[Values]:
        """Bryson's rule on the region and on the start box, with inputs from cheap to dear."""
        region = self.world.region
        reach = np.maximum(
            (np.abs(region.start_centre - region.target) + region.start) / region.half_width, 1
        )
        authority = np.abs(self._model[1]).max(axis=1)
        is_indirect = authority < authority.max() / 2  # As a position is, beside its rate.
        for effort, weights, price, limit in product(
            (1.0, 1e-2, 30.0, 1e3, 3e4, 1e6),
            (np.ones_like(reach), (reach.min() / reach) ** 2),
            (0.1, 3.0),
            (2.0, 0.2),
        ):
            weights = np.where(region.is_free, 1e-4, weights)
            limits = np.where(is_indirect, limit * reach, 2 * reach.max())
            features = {"Q": weights, "limit": limits, "aim": np.ones_like(reach)}
            yield {
                **{
                    f"{name}.{role}": float(values[row])
                    for role, values in features.items()
                    for row, name in enumerate(self.feature_names)
                    if role == "Q"
                    or (role == "limit" and reach[row] > _FAR)
                    or (role == "aim" and self._is_lopsided)
                },
                **{f"{name}.R": effort for name in self.input_names},
                **dict.fromkeys(filter(None, self._thresholds), 1.0),
                **{f"{self.input_names[row]}.hysteresis": 0.3 for row in self._last_inputs},
                "price": price,
            }

    @cached_property
    def tuning_world(self) -> World:
        """Rules follow this law only roughly, so it must hold with some noise, and with time to spare."""
        world, region, noise = self.world, self.world.region, self.world.sensors.noise
        if not world.sensors.outputs:
            noise = noise._replace(uniform=np.maximum(noise.uniform, _LEAST_NOISE * region.half_width))
        early = replace(region, settle=_IN_SETTLE * region.settle)
        return replace(world, region=early, sensors=replace(world.sensors, noise=noise))

    @property
    def exists(self) -> bool:
        """Whether the linearized plant can be steadied."""
        with suppress(InputError):
            return bool(self.value(self.starting_parameters()))
        return False

    def policy(self, values: Values) -> Policy:
        return self.value(values).policy()

    def value(self, values: Values) -> QuadraticValue:
        world, half_width = self.world, self.world.region.half_width
        a, b, moves, inputs = self._model
        matrix, _ = self._regulator(a, b, values)
        offsets = ((moves @ matrix) * moves).sum(axis=1) + inputs**2 @ self._by_input(values, "R")
        costs = world.cost.of_commands(world.commands)
        offsets += values["price"] * costs * np.median(offsets) / (np.median(costs) or 1.0)
        offsets *= [values.get(name, 1.0) for name in self._thresholds]
        # A resting level that has moved is one more error: it acts as the opposite change of that input.
        rests = [] if world.estimator is None else world.estimator.rest_inputs.tolist()
        onward, input_weights = np.hstack([a, -b[:, rests]]), self._by_input(values, "R")[rests]
        slopes = 2 * moves @ matrix @ onward
        slopes[:, len(a) :] -= 2 * inputs[:, rests] * input_weights
        units = np.append(half_width, full_scale(world.commands - world.rest)[rests])
        aim = world.resting_state + half_width * np.log(self._by_feature(values, "aim")) / 10
        limits = half_width * self._by_feature(values, "limit", np.inf)
        scores = _Scores(
            np.append(aim, world.rest[rests]),
            np.append(limits, np.full(len(rests), np.inf)),
            np.ascontiguousarray(slopes / units),
            offsets,
            np.ascontiguousarray(world.commands[:, self._last_inputs]),
            self._by_input(values, "hysteresis")[self._last_inputs] * np.median(offsets),
        )
        shared = onward.T @ matrix @ onward + np.diag(np.append(self._by_feature(values, "Q"), input_weights))
        return QuadraticValue(scores, shared / np.outer(units, units))

    @property
    def _last_inputs(self) -> list[int]:
        return [] if self.world.estimator is None else self.world.estimator.last_inputs.tolist()

    @cached_property
    def _thresholds(self) -> list[str]:
        """For each action, the parameter that scales its threshold. Where there would be many, they are left to R."""
        sizes = np.abs(self._model[3]).round(6)
        _, firsts, kinds = np.unique(sizes, axis=0, return_index=True, return_inverse=True)
        has_many_lists = len(action_table(self.world.commands)[0]) > 2  # Thresholds would tie them together.
        if len(sizes) <= 3 or len(firsts) > _MOST_THRESHOLDS or has_many_lists:
            return [""] * len(sizes)
        return [
            f"{self.world.action_names[first]}.on" if sizes[first].any() else "" for first in firsts[kinds]
        ]

    @cached_property
    def _is_lopsided(self) -> bool:
        """Whether the best aim may be off the target."""
        return mirrored_actions(self.world) is None

    @cached_property
    def _model(self) -> tuple[Floats, Floats, Floats, Floats]:
        """A and B; and for each action, where it takes the target, and its inputs."""
        world, region = self.world, self.world.region
        scale = full_scale(world.commands - world.rest)
        after = world.step_under_each(world.resting_state[:, None]).T
        moves = (after - world.resting_state) / region.half_width
        a, b = scaled(*world.linearized(), region.half_width, scale * world.actuators.gain)
        return a, b, np.nan_to_num(moves, nan=1e6), (world.commands - world.rest) / scale


@partial(kernel, allocates=False)
def _least_score(law: _Scores, _memory: Floats, measured: Floats, action: Indices) -> None:
    errors, work = on_stack(len(law.aim), _TILE, np.float64), on_stack(3, _TILE, np.float64)
    total, least, best = work[0], work[1], work[2]
    for first in range(0, len(action), _TILE):
        chosen = action[first : first + _TILE]
        for feature in range(len(law.aim)):
            values, aim, limit = measured[feature][first:], law.aim[feature], law.limits[feature]
            for lane in each_lane(len(chosen)):
                errors[feature, lane] = greater(lesser(values[lane] - aim, limit), -limit)
        for lane in each_lane(len(chosen)):
            least[lane], best[lane] = np.inf, 0.0
        for candidate in range(len(law.offsets)):
            offset = law.offsets[candidate]
            for lane in each_lane(len(chosen)):
                total[lane] = offset
            for feature in range(len(law.aim)):
                slope = law.slopes[candidate, feature]
                for lane in each_lane(len(chosen)):
                    total[lane] = multiply_add(slope, errors[feature, lane], total[lane])
            for row in range(len(law.penalties)):
                last, level = measured[len(law.aim) + row][first:], law.levels[candidate, row]
                for lane in each_lane(len(chosen)):
                    total[lane] += law.penalties[row] if last[lane] != level else 0.0
            for lane in each_lane(len(chosen)):
                best[lane] = greater(float(candidate) if total[lane] < least[lane] else 0.0, best[lane]) + 0.0
                least[lane] = lesser(total[lane], least[lane]) + 0.0
        for lane in each_lane(len(chosen)):
            chosen[lane] = np.int32(best[lane])
