"""An estimator as the table that exported C runs through, term by term, and how far its sums can err."""

from typing import Any, NamedTuple

import numpy as np

from steadyhold.export.number_formats import (
    FLOAT_ROUNDING,
    FLOAT_UNDERFLOW,
    FORMATS,
    MARGIN,
    PRODUCT_ROUNDING,
    check_sizes,
    float_sum_rounding,
)
from steadyhold.export.tabulated import Tabulated
from steadyhold_controllers.bound_rules import EstimatorRounding
from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_recognizer.names import action_indices, feature_columns
from steadyhold_sim.estimator import Estimator
from steadyhold_sim.loop.estimating import Stage, stages_of

_FLOAT_HEADROOM, _FIXED_HEADROOM = 16, 64
"""In ranges of the precedents: how far floats' rounding is bounded, and how far counts go. A target may move."""


class Summand(NamedTuple):
    """Adds `stored` times one value to another. One whose `source` is 0 starts that sum instead.

    In fixed point, one whose source is its destination doubles that value so many times, and saturates.
    """

    stored: Any
    source: int
    destination: int
    meaning: str


class EstimatorTables:
    """A stored x in a row of its memory stands for `origins + steps * x`. Fixed point always has 32 bits here.

    `names` are the recognizer's labels, and then any other actions of the estimator's. C counts in those.
    """

    def __init__(self, estimator: Estimator, table: Tabulated) -> None:
        recognizer, is_fixed = table.recognizer, table.number.is_fixed
        if is_fixed and (estimator.wraps.any() or estimator.output_wraps.any()):
            raise InputError(
                f"The estimator follows an angle through any number of turns, which {table.number.name} cannot "
                "count. Use float."
            )
        self.estimator, self.number = estimator, FORMATS["int32"] if is_fixed else table.number
        self.rows, stages = stages_of(estimator)
        self.shift = self.rows.commands + estimator.depth * len(estimator.inputs)
        self.size = self.shift + len(estimator.features)
        self.stages = [*stages[:-1], self._retargeted(stages[-1])]
        self.columns = feature_columns(
            recognizer.feature_names, estimator.names, source="its estimator's columns"
        )
        self.origins, self.steps, self.reach = np.zeros(self.size), np.ones(self.size), self._reach(table)
        """How far each row may be from its origin."""
        if is_fixed:
            self._choose_steps(table)
        else:
            self.reach[self.readings] += abs(estimator.resting_output)
            for stage in self.stages[:2]:
                self.reach[_rows_of(stage)] += self._sizes(stage) * (1 + 1e-3)
        check_sizes(table.number, self.reach, "The estimator's values")
        self.summands = [self._summands(stage) for stage in self.stages]
        labelled = action_indices(
            recognizer.labels, dict(zip(estimator.actions, estimator.commands, strict=True))
        )
        listed = labelled + [action for action in range(len(estimator.actions)) if action not in labelled]
        self.names = [*map(str, recognizer.labels), *(estimator.actions[k] for k in listed[len(labelled) :])]
        self.commands = estimator.commands[listed] + 0.0  # C compares bits, and -0 has others than 0.
        self.order = [listed.index(action) for action in range(len(estimator.actions))]
        """The place in `names` of each of the scenario's actions."""

    @property
    def readings(self) -> slice:
        return slice(self.rows.readings, self.rows.seen)

    @property
    def state(self) -> slice:
        return slice(self.rows.state, self.rows.prior)

    def constant(self, value: float, row: int) -> str:
        return self.number.constant(self.number.stored(value / self.steps[row]))

    def rounding(self) -> EstimatorRounding:
        """The stored state is the estimator's own, so only what one step adds to it is an error."""
        estimator, errors = self.estimator, np.zeros(self.size)
        given = np.r_[self.readings, self.rows.prior : self.rows.innovation, self.rows.commands : self.shift]
        errors[given] = FLOAT_ROUNDING * self.reach[given] + FLOAT_UNDERFLOW
        if (
            self.number.is_fixed
        ):  # Only a reading passes through a float, and its origin is then taken off in one.
            errors[given] = self.steps[given]
            errors[self.readings] += FLOAT_ROUNDING * (abs(self.origins) + 2 * self.reach)[self.readings]
            errors[self.shift :] = self.steps[self.shift :] + FLOAT_ROUNDING * abs(estimator.target)

        def own(stage: Stage) -> Floats:
            """What it makes of the errors of what is given, and adds itself."""
            return np.asarray(abs(stage.weights) @ errors[stage.columns] + self._sum_rounding(stage))

        predict, compare, correct_first, correct, coast, read_out = self.stages
        of_start, of_prior = errors[_rows_of(predict)].copy(), own(predict)
        errors[_rows_of(predict)] = 0

        def of_state(stage: Stage, gain: Floats, before: Floats) -> Floats:
            kept = np.eye(len(gain)) - gain @ estimator.observation
            return np.asarray(MARGIN * (abs(kept) @ before + abs(gain) @ own(compare) + own(stage)))

        covered = self.origins + np.outer([-1, 1], self.reach / MARGIN)
        return EstimatorRounding(
            np.hstack([covered[:, self.readings], covered[:, self.state]]),
            of_state(correct_first, estimator.first_gain, of_start),
            np.maximum(of_state(correct, estimator.gain, of_prior), MARGIN * (of_prior + own(coast))),
            MARGIN * own(read_out),
        )

    def _retargeted(self, read_out: Stage) -> Stage:
        columns = np.append(np.arange(self.shift, self.size), read_out.columns)
        return read_out._replace(
            columns=columns, weights=np.hstack([self.estimator.retarget, read_out.weights])
        )

    def _reach(self, table: Tabulated) -> Floats:
        """Only the rules' columns have a known range. Another's is what would move a known one across its own."""
        estimator, rows, reach = self.estimator, self.rows, np.zeros(self.size)
        features, seen = len(estimator.features), np.zeros(len(estimator.offset))
        seen[self.columns] = abs(table.around_precedents(1) - estimator.offset[self.columns]).max(axis=0)
        state = np.pad(seen[:features], (0, len(estimator.start) - features))
        # A reading that is part of a step late depends on the features of the step before.
        outputs = (abs(estimator.observation) + abs(estimator.observation @ estimator.transition)) @ state
        effects = abs(np.vstack([estimator.transition, estimator.observation, estimator.readout]))
        for _ in state:
            known = np.concatenate([state, outputs, seen])[:, None]
            with np.errstate(all="ignore"):
                least = np.where(known * effects > 0, known / effects, np.inf).min(axis=0)
            state = np.where((state == 0) & (least < np.inf), least, state)
        state = np.maximum(np.where(state > 0, state, 1.0), abs(estimator.start))
        outputs = np.where(outputs > 0, outputs, np.maximum(abs(estimator.resting_output), 1.0))
        headroom = _FIXED_HEADROOM if self.number.is_fixed else _FLOAT_HEADROOM
        reach[self.readings], reach[self.state] = headroom * outputs, headroom * state
        reach[rows.prior : rows.innovation] = abs(estimator.start)
        reach[rows.commands : self.shift] = np.tile(abs(estimator.commands).max(axis=0), estimator.depth)
        reach[self.shift :] = reach[self.state][:features]
        return reach

    def _choose_steps(self, table: Tabulated) -> None:
        """Readings and the state saturate, and every sum of those has room for the most that it can be."""
        seen, number = self.rows.seen + np.array(self.columns), self.number
        self.origins[self.readings] = self.estimator.resting_output.astype(np.float32)
        self.origins[seen] = table.origins[: table.features]
        self.steps = number.steps_for(self.reach * MARGIN)
        self.steps[_rows_of(self.stages[0])] = self.steps[self.state]
        self.steps[_rows_of(self.stages[1])] = self.steps[self.readings]
        self.steps[seen] = np.ldexp(table.steps[: table.features], table.number.bits - number.bits)
        for stage in self.stages[:2]:
            self.steps[_rows_of(stage)] = self._sum_steps(stage)
        self.reach = self.steps * number.largest

    def _constants(self, stage: Stage) -> Floats:
        moved = stage.weights @ self.origins[stage.columns] - self.origins[_rows_of(stage)]
        return np.asarray(stage.constants + moved) if self.number.is_fixed else stage.constants

    def _sizes(self, stage: Stage) -> Floats:
        return np.asarray(abs(stage.constants) + abs(stage.weights) @ self.reach[stage.columns])

    def _sum_steps(self, stage: Stage) -> Floats:
        """Each is its row's step, or that times a power of two."""
        steps, number = self.steps[_rows_of(stage)], self.number
        if not number.is_fixed:
            return steps
        terms = np.column_stack(
            [self._constants(stage) / number.largest, stage.weights * self.steps[stage.columns]]
        )
        return np.asarray(number.steps_for(np.maximum(number.sum_steps(terms), steps / 2) * 2.0**31))

    def _sum_rounding(self, stage: Stage) -> Floats:
        terms = np.count_nonzero(stage.weights, axis=1) + 1
        if self.number.is_fixed:
            return np.asarray(PRODUCT_ROUNDING * terms * self._sum_steps(stage))
        lost = FLOAT_UNDERFLOW * float(self.reach[stage.columns].sum())  # By weights too small for a float.
        return float_sum_rounding(self._sizes(stage), terms) + lost

    def _summands(self, stage: Stage) -> list[Summand]:
        number, summands = self.number, []
        if number.bits < 64 and np.abs(stage.weights).max() > 2.0**60:
            raise InputError(
                f"The estimator has a weight that {number.name} cannot hold. Change the units, or use double."
            )
        sums = zip(self._constants(stage), stage.weights, self._sum_steps(stage), strict=True)
        for row, (constant, weights, step) in enumerate(sums, stage.first):
            summands.append(Summand(number.stored(constant / step), 0, row, f"{constant:.9g}"))
            for weight, source in zip(
                weights[weights != 0], stage.columns[weights != 0].tolist(), strict=True
            ):
                stored = number.weights(weight * self.steps[source] / step)
                summands.append(Summand(stored, source, row, f"{weight:.9g}"))
            if doublings := round(np.log2(step / self.steps[row])):
                summands.append(Summand(doublings, row, row, "to its own step"))
        return summands


def _rows_of(stage: Stage) -> slice:
    return slice(stage.first, stage.first + len(stage.constants))
