"""An estimator at work. All its numbers are rows of one array, and each of its sums skips the zero weights."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from steadyhold_core.arrays import Floats, Indices, Integers, aligned
from steadyhold_core.jit.kernels import each_lane, inline, subroutine
from steadyhold_sim.angles import wrap
from steadyhold_sim.estimator import Estimator
from steadyhold_sim.loop.policy import first_rows

_TERMS_A_PASS = 4
_PREDICT, _COMPARE, _CORRECT_FIRST, _CORRECT, _COAST, _READ_OUT = range(6)


class _Rows(NamedTuple):
    zero: int
    readings: int
    seen: int
    state: int
    prior: int
    innovation: int
    commands: int  # A ring, which turns by one command a step.


class Stage(NamedTuple):
    """It sets the rows from `first` on to `constants` plus `weights` times the rows `columns`."""

    first: int
    constants: Floats
    columns: Integers
    weights: Floats


class _Sums(NamedTuple):
    """Passes over the lanes. Each sets a row to its constant plus some weighted rows, or else adds those to it."""

    first_of_stage: Integers
    destination: Integers
    terms: Integers
    """How many the pass has; negative if it adds to the row."""
    sources: Integers
    weights: Floats


class EstimatorLanes(NamedTuple):
    """`work` has no rows where there is no estimator."""

    rows: _Rows
    sums: _Sums
    wait: int
    period: int
    wrapping: Integers
    target: Floats
    wrapping_outputs: Integers
    zeros: Floats
    constants: Floats
    """For each of `stage × row`, what its sum starts from."""
    work: Floats

    @property
    def readings(self) -> Floats:
        return self.work[self.rows.readings : self.rows.seen]

    @property
    def seen(self) -> Floats:
        return self.work[self.rows.seen : self.rows.state]

    def set_offset(self, offset: Floats) -> None:
        self.constants[_READ_OUT, self.rows.seen : self.rows.state] = offset


_NO_PLACES = np.empty(0, np.int64)
NO_ESTIMATOR = EstimatorLanes(
    _Rows(0, 0, 0, 0, 0, 0, 0),
    _Sums(_NO_PLACES, _NO_PLACES, _NO_PLACES, np.empty((0, 0), np.int64), np.empty((0, 0))),
    0,
    1,
    _NO_PLACES,
    np.empty(0),
    _NO_PLACES,
    np.empty(0),
    np.empty((0, 0)),
    np.empty((0, 0)),
)


def start_estimator(estimator: Estimator, idle_command: Floats, lanes: int) -> EstimatorLanes:
    (rows, sums, constants), depth = _planned(estimator), estimator.depth
    work = np.zeros(rows.commands + depth * len(idle_command))
    work[rows.prior : rows.innovation], work[rows.commands :] = estimator.start, np.tile(idle_command, depth)
    return EstimatorLanes(
        rows,
        sums,
        estimator.wait,
        estimator.period,
        np.flatnonzero(estimator.wraps),
        estimator.target.copy(),
        np.flatnonzero(estimator.output_wraps),
        np.zeros(len(estimator.outputs)),
        constants.copy(),
        aligned(np.broadcast_to(work[:, None], (len(work), lanes))),
    )


def stages_of(estimator: Estimator) -> tuple[_Rows, list[Stage]]:
    """Predict, compare, correct the start, correct, coast, and read out. The newest command comes first."""
    (outputs, states), inputs = estimator.observation.shape, len(estimator.inputs)
    rows = first_rows(_Rows(1, outputs, len(estimator.offset), states, states, outputs, 0))

    def stage(first: int, constants: Floats, *blocks: tuple[int, Floats]) -> Stage:
        """Each matrix comes with the first row that it multiplies."""
        columns = np.concatenate([source + np.arange(matrix.shape[1]) for source, matrix in blocks])
        return Stage(first, constants, columns, np.hstack([matrix for _, matrix in blocks]))

    oldest, prior, zeros = (
        rows.commands + estimator.delay * inputs,
        (rows.prior, np.eye(states)),
        np.zeros(states),
    )
    readings, recent = (rows.readings, np.eye(outputs)), (rows.commands, np.hstack(list(estimator.history)))
    return rows, [
        stage(rows.prior, estimator.drift, (rows.state, estimator.transition), (oldest, estimator.drive)),
        stage(rows.innovation, -estimator.resting_output, readings, (rows.prior, -estimator.observation)),
        stage(rows.state, zeros, prior, (rows.innovation, estimator.first_gain)),
        stage(rows.state, zeros, prior, (rows.innovation, estimator.gain)),
        stage(rows.state, zeros, prior),
        stage(rows.seen, estimator.offset, (rows.state, estimator.readout), recent),
    ]


@lru_cache(8)
def _planned(estimator: Estimator) -> tuple[_Rows, _Sums, Floats]:
    rows, stages = stages_of(estimator)
    firsts, passes, constants = [0], [], np.zeros((len(stages), rows.commands))
    for number, stage in enumerate(stages):
        constants[number, stage.first : stage.first + len(stage.constants)] = stage.constants
        for row, weights in enumerate(stage.weights, stage.first):
            used = np.flatnonzero(weights)
            for done in range(0, len(used) or 1, _TERMS_A_PASS):
                some = used[done : done + _TERMS_A_PASS]
                padding = [0] * (_TERMS_A_PASS - len(some))
                terms = -len(some) if done else len(some)
                passes.append((row, terms, [*stage.columns[some], *padding], [*weights[some], *padding]))
        firsts.append(len(passes))
    *places, factors = zip(*passes, strict=True)
    destination, counts, sources = (np.array(each, np.int64) for each in places)
    return (
        rows,
        _Sums(np.array(firsts, np.int64), destination, counts, sources, np.array(factors, float)),
        constants,
    )


@inline
def estimate(lanes: EstimatorLanes, step: int, commands: Floats, action: Indices) -> None:
    """From this step's readings and the `action` last commanded, fill the rows that are seen."""
    rows, work, inputs = lanes.rows, lanes.work, len(commands)
    turn = -step * inputs % (len(work) - rows.commands)
    for row in range(inputs):
        newest, levels = work[rows.commands + turn + row], commands[row]
        for lane in each_lane(len(action)):
            newest[lane] = levels[np.uint32(action[lane])]
    if step > lanes.wait:
        _run_stage(lanes, _PREDICT, turn)
    if step == 0 or (step > lanes.wait and step % lanes.period == 0):
        _run_stage(lanes, _COMPARE, turn)
        wrap(lanes.wrapping_outputs, lanes.zeros, work[rows.innovation :])
        _run_stage(lanes, _CORRECT if step else _CORRECT_FIRST, turn)
    elif step > lanes.wait:
        _run_stage(lanes, _COAST, turn)
    _run_stage(lanes, _READ_OUT, turn)
    wrap(lanes.wrapping, lanes.target, work[rows.seen :])


@subroutine
def _run_stage(lanes: EstimatorLanes, stage: int, turn: int) -> None:
    sums, work = lanes.sums, lanes.work
    for place in range(sums.first_of_stage[stage], sums.first_of_stage[stage + 1]):
        out, terms, sources = work[sums.destination[place]], sums.terms[place], sums.sources[place]
        one, two = work[_row(lanes, sources[0], turn)], work[_row(lanes, sources[1], turn)]
        three, four = work[_row(lanes, sources[2], turn)], work[_row(lanes, sources[3], turn)]
        a, b = sums.weights[place, 0], sums.weights[place, 1]
        c, d = sums.weights[place, 2], sums.weights[place, 3]
        constant = lanes.constants[stage, sums.destination[place]]
        if terms < 0:
            for lane in each_lane(len(out)):
                out[lane] = out[lane] + a * one[lane] + b * two[lane] + c * three[lane] + d * four[lane]
        elif terms > 2:
            for lane in each_lane(len(out)):
                out[lane] = constant + a * one[lane] + b * two[lane] + c * three[lane] + d * four[lane]
        else:
            for lane in each_lane(len(out)):
                out[lane] = constant + a * one[lane] + b * two[lane]


@inline
def _row(lanes: EstimatorLanes, source: int, turn: int) -> int:
    ring, end = lanes.rows.commands, len(lanes.work)
    if source >= ring:
        source += turn if source + turn < end else turn - (end - ring)
    return source
