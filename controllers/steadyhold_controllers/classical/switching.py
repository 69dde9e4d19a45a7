"""The classical baselines: deadband, phase plane with a Schmitt trigger, and LQR with a PWPF modulator.

All three form a signal for each input, turn it into one of that input's levels, and command the action nearest
to those levels. They differ in the signal and in the memory of the trigger.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.action_sets import full_scale
from steadyhold_controllers.classical.family import Family, Values
from steadyhold_controllers.classical.riccati import scaled
from steadyhold_core.arrays import Floats, Indices, Integers
from steadyhold_core.errors import InputError
from steadyhold_core.jit.kernels import kernel
from steadyhold_sim.loop.policy import Policy, first_rows

_MOST_COMBINATIONS = 200_000


class _SwitchingMemory(NamedTuple):
    signal: int  # This and the next have a row for each input.
    level: int
    next_level: int = 1
    combination: int = 1


class _SwitchingTables(NamedTuple):
    """Rows are inputs. A level is a signed rung on an input's ladder of thresholds."""

    rows: _SwitchingMemory
    target: Floats
    linear: Floats
    signed_square: Floats
    retention: float
    feedback: Floats  # What the filter loses for each last action
    rises: Floats  # The signal above which each positive level is on, padded with infinity
    falls: Floats  # and below which each negative one is.
    hold: float  # A level stays on down to this share of its threshold.
    strides: Integers
    no_level: int
    nearest: Indices


@dataclass(frozen=True, eq=False)
class SwitchingFamily(Family):
    """`wiring` has a row for each input: the starting weights of the features' errors (in half-widths) in its
    signal, then the share of each other input that it adds to its own. Without it, the weights are the LQR's.
    """

    wiring: Floats | None

    def _usual_parameters(self) -> Values:
        values: Values = {}
        for row, name in enumerate(self.input_names):
            for side, levels in self._ladders[row].items():
                values |= {f"{name}.on{side}{rung + 1}": 0.3 if rung else 0.2 for rung in range(len(levels))}
            if not self._ladders[row]:
                continue
            if row:
                values[f"{name}.priority"] = 1.0
            if self.world.estimator is not None and self.world.estimator.rest_reach[row]:
                values[f"{name}.feedforward"] = 1.0 if self.kind == "pid-pwm" else 0.2
            if self.kind == "lqr-pwpf":
                values[f"{name}.R"] = 1.0
                continue
            for column in np.flatnonzero(self._weights[row])[1:]:
                values[f"{name}.weight.{self.feature_names[column]}"] = 1.0
                if self.kind == "schmitt":
                    values[f"{name}.curve.{self.feature_names[column]}"] = 0.05
        if self.kind == "lqr-pwpf":
            values |= {f"{name}.Q": 1.0 for name in self.feature_names[1:]}
            values |= {"filter_steps": 2.0, "feedback": 0.3}
        if self.kind != "deadband":
            values["hysteresis"] = 0.2
        return values

    def guesses(self) -> Iterator[Values]:
        """The usual parameters, with thresholds from narrow to wide."""
        start = self._usual_parameters()
        for factor in (1.0, 0.3, 0.1, 0.03, 3.0):
            yield {name: value * (factor if ".on" in name else 1.0) for name, value in start.items()}

    def policy(self, values: Values) -> Policy:
        half_width, inputs = self.world.region.half_width, self.input_names
        signed_square, retention, feedback = np.zeros_like(self._weights), 0.0, 0.0
        if self.kind == "lqr-pwpf":
            retention = math.exp(-1 / values["filter_steps"])
            linear = (1 - retention) * self._regulator_weights(values)
            feedback = (1 - retention) * values["feedback"]
        else:
            linear = self._weights * self._by_input_and_feature(values, "weight", 1.0)
            signed_square = self._weights * self._by_input_and_feature(values, "curve", 0.0)
        more = (0, 0), (0, len(self._aim) - len(half_width))
        strides, no_level, _ = self._combinations
        memory = _SwitchingMemory(signal=len(inputs), level=len(inputs))
        tables = _SwitchingTables(
            first_rows(memory),
            self._aim,
            np.ascontiguousarray(
                np.pad(linear / half_width, more) + (1 - retention) * self._feedforward(values)
            ),
            np.ascontiguousarray(np.pad(signed_square / half_width**2, more)),
            retention,
            np.ascontiguousarray(feedback * self._own_commands.T),
            self._thresholds(values, "+"),
            -self._thresholds(values, "-"),
            1 / (1 + values.get("hysteresis", 0.0)),
            strides,
            no_level,
            self._nearest_actions(values),
        )
        return Policy(_decide, tables, memory._asdict())

    @cached_property
    def _aim(self) -> Floats:
        """What errors are taken from. A resting level is taken from the one that the actions are centred on."""
        aim, estimator = self.world.seen_region.target.copy(), self.world.estimator
        if estimator is not None:
            aim[estimator.rest_columns] = self.world.cost.rest[estimator.rest_inputs]
        return aim

    def _feedforward(self, values: Values) -> Floats:
        """Each input's weights on all that is seen, of which only its resting level has any."""
        weights, estimator = np.zeros((len(self.input_names), len(self._aim))), self.world.estimator
        rest_inputs = () if estimator is None else estimator.rest_inputs
        for column, row in enumerate(rest_inputs, len(self.feature_names)):
            share = values.get(f"{self.input_names[row]}.feedforward", 0.0)
            weights[row, column] = share / full_scale(self._from_rest)[row]
        return weights

    @cached_property
    def _unmixing(self) -> Floats:
        """Takes what is fed forward out of a command."""
        inputs = len(self.input_names)
        return np.eye(inputs) - (0 if self.wiring is None else self.wiring[:, -inputs:])

    @cached_property
    def _own_commands(self) -> Floats:
        """Each action's commands less what is fed forward, as shares of full scale."""
        return np.round(self._from_rest / full_scale(self._from_rest), 9)

    @cached_property
    def _from_rest(self) -> Floats:
        return np.asarray((self.world.commands - self.world.cost.rest) @ self._unmixing.T)

    @cached_property
    def _model(self) -> tuple[Floats, Floats]:
        a, b = self.world.linearized()
        b, scale = b * self.world.actuators.gain, full_scale(self._from_rest)
        return scaled(a, b @ np.linalg.inv(self._unmixing), self.world.region.half_width, scale)

    @cached_property
    def _weights(self) -> Floats:
        if self.wiring is not None:
            return self.wiring[:, : len(self.feature_names)]
        weights = self._regulator_weights({})
        return np.where(np.abs(weights) > 1e-3, weights, 0.0)

    def _regulator_weights(self, values: Values) -> Floats:
        """The LQR's gains, each row scaled to a largest weight of one."""
        _, gain = self._regulator(*self._model, values)
        return -gain / full_scale(gain.T)[:, None]

    def _by_input_and_feature(self, values: Values, role: str, default: float) -> Floats:
        names = product(self.input_names, self.feature_names)
        factors = [values.get(f"{name}.{role}.{feature}", default) for name, feature in names]
        return np.reshape(factors, self._weights.shape)

    @cached_property
    def _ladders(self) -> list[dict[str, Floats]]:
        """Each input's levels by side; the side "" where both are alike and share their thresholds."""
        ladders = []
        for commands in self._own_commands.T:
            up, down = np.unique(commands[commands > 0]), np.unique(-commands[commands < 0])
            sides = {"": up} if np.array_equal(up, down) else {"+": up, "-": down}
            ladders.append({side: levels for side, levels in sides.items() if len(levels)})
        return ladders

    def _levels(self, row: int, side: str) -> Floats:
        return self._ladders[row].get("", self._ladders[row].get(side, np.empty(0)))

    def _thresholds(self, values: Values, side: str) -> Floats:
        """Each parameter is the distance from the threshold before, so any positive values are in order."""
        counts = [len(self._levels(row, side)) for row in range(len(self.input_names))]
        thresholds = np.full((len(counts), max(counts)), np.inf)
        for row, name in enumerate(self.input_names):
            named_side = "" if "" in self._ladders[row] else side
            rungs = [values[f"{name}.on{named_side}{rung + 1}"] for rung in range(counts[row])]
            thresholds[row, : len(rungs)] = np.cumsum(rungs)
        return thresholds

    def _nearest_actions(self, values: Values) -> Indices:
        """For each combination of levels."""
        _, _, gaps = self._combinations
        return np.asarray((gaps * self._by_input(values, "priority")).sum(axis=-1).argmin(axis=1), np.int32)

    @cached_property
    def _all_levels(self) -> list[list[float]]:
        """Each input's, rising."""
        rows = range(len(self.input_names))
        return [[*-self._levels(row, "-")[::-1], 0.0, *self._levels(row, "+")] for row in rows]

    @cached_property
    def _combinations(self) -> tuple[Integers, int, Floats]:
        """How levels index their combinations, the index of all off, and each one's squared gaps to each action."""
        rows, ladders = range(len(self.input_names)), self._all_levels
        sizes = [len(ladder) for ladder in ladders]
        if math.prod(sizes) > _MOST_COMBINATIONS // len(sizes):
            raise InputError(
                f"No {self.kind} law here: the inputs' levels make {math.prod(sizes):,} combinations."
            )
        strides = np.array([math.prod(sizes[row + 1 :]) for row in rows])
        no_level = int(strides @ [len(self._levels(row, "-")) for row in rows])
        return strides, no_level, (np.array(list(product(*ladders)))[:, None] - self._own_commands) ** 2


@kernel
def _decide(law: _SwitchingTables, memory: Floats, measured: Floats, action: Indices) -> None:
    (inputs, features), lanes = law.linear.shape, len(action)
    combination, next_level = memory[law.rows.combination], memory[law.rows.next_level]
    for lane in range(lanes):
        combination[lane] = law.no_level
    for row in range(inputs):
        signal, level = memory[law.rows.signal + row], memory[law.rows.level + row]
        if law.retention == 0.0:
            for lane in range(lanes):
                signal[lane] = next_level[lane] = 0.0
        else:
            for lane in range(lanes):
                signal[lane] = law.retention * signal[lane] - law.feedback[row, action[lane]]
                next_level[lane] = 0.0
        for feature in range(features):
            linear = law.linear[row, feature]
            square = law.signed_square[row, feature]
            target = law.target[feature]
            if linear != 0.0:
                values = measured[feature]
                for lane in range(lanes):
                    error = values[lane] - target
                    signal[lane] += error * (linear + square * abs(error))
        for rung in range(law.rises.shape[1]):
            on, off = law.rises[row, rung], law.rises[row, rung] * law.hold
            for lane in range(lanes):
                next_level[lane] += signal[lane] > (off if level[lane] > rung else on)
        for rung in range(law.falls.shape[1]):
            on, off = law.falls[row, rung], law.falls[row, rung] * law.hold
            for lane in range(lanes):
                next_level[lane] -= signal[lane] < (off if level[lane] < -rung else on)
        stride = float(law.strides[row])
        for lane in range(lanes):
            level[lane] = next_level[lane]
            combination[lane] += stride * next_level[lane]
    for lane in range(lanes):
        action[lane] = law.nearest[np.uint32(combination[lane])]
