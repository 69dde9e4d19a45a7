"""A PID for each input, with anti-windup, and pulse-width modulation between the two levels nearest its demand."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.classical.family import Values
from steadyhold_controllers.classical.switching import SwitchingFamily
from steadyhold_core.arrays import Floats, Indices, Integers
from steadyhold_core.jit.arithmetic import greater, lesser
from steadyhold_core.jit.kernels import each_lane, inline, kernel
from steadyhold_sim.loop.policy import Policy, first_rows


class _PidMemory(NamedTuple):
    error: int  # This and the next two have a row for each input.
    integral: int
    pulses: int  # In this cycle: the steps on, plus a cycle's steps for each rung of the lower level.
    step: int = 1
    new_error: int = 1
    demand: int = 1
    combination: int = 1


class _PidTables(NamedTuple):
    """Rows are inputs, whose demands are shares of full scale about the resting input."""

    rows: _PidMemory
    target: Floats
    proportional: Floats
    feedforward: Floats
    integral: Floats  # This and the next are for a step, and multiply the proportional part.
    derivative: Floats
    cycle: float
    levels: Floats  # Rising, and padded with the highest.
    strides: Integers
    nearest: Indices


@dataclass(frozen=True, eq=False)
class PidFamily(SwitchingFamily):
    """An input's error is its signal, as in the other laws: where that weighs a rate, it has derivative action too.

    `Kp` is in full scale a half-width. `Ti`, `Td` and the modulator's `cycle` are in steps.
    """

    def guesses(self) -> Iterator[Values]:
        shared = {
            name: value
            for name, value in self._usual_parameters().items()
            if ".weight." in name or name.endswith((".priority", ".feedforward"))
        }
        settle = self.world.step_at(self.world.region.settle)
        dwell = self.world.actuators.dwell_steps(self.world.dt)
        for gain, reset, cycle in product((1.0, 0.3, 3.0, 10.0, 0.1, 30.0), (1.0, 30.0), (1.0, 3.0, 8.0)):
            terms = {"Kp": gain, "Ti": reset * settle, "Td": 0.1}
            each = {f"{name}.{role}": value for name in self.input_names for role, value in terms.items()}
            yield shared | each | {"cycle": cycle * max(int(dwell.max()), 1)}

    def policy(self, values: Values) -> Policy:
        inputs, region = len(self.input_names), self.world.seen_region
        weights = (
            self._weights * self._by_input_and_feature(values, "weight", 1.0) / self.world.region.half_width
        )
        proportional = self._by_input(values, "Kp")[:, None] * weights
        rungs = max(map(len, self._all_levels))
        strides, _, _ = self._combinations
        memory = _PidMemory(inputs, inputs, inputs)
        tables = _PidTables(
            first_rows(memory),
            self._aim,
            np.pad(proportional, ((0, 0), (0, len(region.target) - weights.shape[1]))),
            self._feedforward(values),
            1 / self._by_input(values, "Ti"),
            self._by_input(values, "Td"),
            float(max(round(values["cycle"]), 1)),
            np.array([ladder + ladder[-1:] * (rungs - len(ladder)) for ladder in self._all_levels]),
            strides,
            self._nearest_actions(values),
        )
        return Policy(_decide_by_pid, tables, memory._asdict())


@kernel
def _decide_by_pid(law: _PidTables, memory: Floats, measured: Floats, action: Indices) -> None:
    combination, step = memory[law.rows.combination], memory[law.rows.step]
    phase = step[0] % law.cycle
    for lane in each_lane(len(action)):
        combination[lane] = 0.0
    for row in range(len(law.levels)):
        _demand(law, row, memory, measured)
        pulses = memory[law.rows.pulses + row]
        if phase == 0:
            _plan_cycle(law.levels[row], law.cycle, memory[law.rows.demand], pulses)
        for lane in each_lane(len(action)):
            combination[lane] += law.strides[row] * np.ceil((pulses[lane] - phase) / law.cycle)
    for lane in range(len(action)):
        action[lane] = law.nearest[np.uint32(combination[lane])]
        step[lane] += 1


@inline
def _demand(law: _PidTables, row: int, memory: Floats, measured: Floats) -> None:
    error = memory[law.rows.new_error]
    demand = memory[law.rows.demand]
    is_first = memory[law.rows.step, 0] == 0
    last_error, integral = memory[law.rows.error + row], memory[law.rows.integral + row]
    for lane in each_lane(len(error)):
        error[lane] = demand[lane] = 0.0
    for column in range(len(law.target)):
        weight = law.proportional[row, column]
        forward = law.feedforward[row, column]
        target = law.target[column]
        for lane in each_lane(len(error) if weight != 0.0 or forward != 0.0 else 0):
            error[lane] += weight * (measured[column, lane] - target)
            demand[lane] += forward * (measured[column, lane] - target)
    least, most = law.levels[row, 0], law.levels[row, law.levels.shape[1] - 1]
    derivative = 0.0 if is_first else law.derivative[row]
    for lane in each_lane(len(error)):
        now = error[lane]
        total = demand[lane] + now + integral[lane] + derivative * (now - last_error[lane])
        winds_up = ((total >= most) & (now > 0.0)) | ((total <= least) & (now < 0.0))
        integral[lane] += 0.0 if winds_up else law.integral[row] * now
        demand[lane], last_error[lane] = total, now


@inline
def _plan_cycle(levels: Floats, cycle: float, demand: Floats, pulses: Floats) -> None:
    for lane in each_lane(len(pulses)):
        pulses[lane] = 0.0
    for rung in range(len(levels) - 1):
        low, gap = levels[rung], levels[rung + 1] - levels[rung]
        for lane in each_lane(len(pulses) if gap > 0.0 else 0):
            duty = (demand[lane] - low) / gap
            pulses[lane] += np.rint(cycle * (lesser(greater(duty, 0.0), 1.0) if duty == duty else 0.0))
