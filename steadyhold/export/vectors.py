"""What a self-test gives the exported code, and what it must get back."""

from typing import Any, NamedTuple

import numpy as np

from steadyhold.export.estimator_tables import EstimatorTables, Summand
from steadyhold.export.tabulated import Tabulated
from steadyhold_sim.angles import TURN

_MOST_BYTES = 1024  # An ATmega328P may have to keep them in its 2 kB of RAM.
_FEWEST = 8
_READINGS = 3


class EstimatorTrial(NamedTuple):
    """The rows of `readings` are given in turn, and the actions too. After `steps` the rules are shown `seen`."""

    readings: Any
    steps: int
    seen: Any


def self_test_vectors(table: Tabulated) -> Any:
    """Stored features, in rows: some that the rules were taught, and pairs just either side of a face."""
    number, states = table.number, table.recognizer.precedents.states
    most = max(_MOST_BYTES // (table.features * number.bits // 8 + 2), _FEWEST)
    _, taught = np.unique(table.recognizer.rule_of(states), return_index=True)
    one = states[np.random.default_rng(0).permutation(taught)[: most // 3]]
    other, inner = np.roll(one, 1, axis=0), one.copy()
    decided = table.decisions(table.stored(one))
    # Libraries round an expression each in its own way, so there the pairs keep well clear of the face.
    for _ in range(0 if table.expressions else 80):
        middle = inner / 2 + other / 2
        is_same = (table.decisions(table.stored(middle)) == decided)[:, None]
        inner, other = np.where(is_same, middle, inner), np.where(is_same, other, middle)
    vectors = table.stored(np.vstack([one, inner, other]))
    if table.expressions:
        nudged = (table.stored(vectors * factor) for factor in (1 - 1e-4, 1 + 1e-4))
        is_clear = np.equal(*map(table.decisions, nudged))
        return np.unique(vectors[is_clear] if is_clear.any() else vectors, axis=0)
    extremes = np.outer([-1, 1], np.full(table.features, number.largest)).astype(number.dtype)
    return np.unique(np.vstack([vectors, extremes]), axis=0)


def estimator_trial(tables: EstimatorTables) -> EstimatorTrial:
    """It takes the steps of the exported code, in its arithmetic, until each of its sums has had its turn."""
    estimator, number, rows, steps = tables.estimator, tables.number, tables.rows, tables.steps
    shares = np.random.default_rng(0).uniform(-0.01, 0.01, (_READINGS, len(estimator.outputs)))
    offsets = (estimator.resting_output - tables.origins[tables.readings]) + shares * tables.reach[
        tables.readings
    ]
    readings, inputs = number.stored(offsets / steps[tables.readings]), len(estimator.inputs)
    commands = number.stored(tables.commands / steps[rows.commands : rows.commands + inputs])
    values, kept = np.zeros(tables.size, number.dtype), slice(rows.commands, tables.shift)
    values[rows.prior : rows.innovation] = number.stored(
        estimator.start / steps[rows.prior : rows.innovation]
    )
    values[kept] = np.tile(commands[tables.order[estimator.idle]], estimator.depth)
    predict, compare, correct_first, correct, coast, read_out = tables.summands

    def run(summands: list[Summand]) -> None:
        for stored, source, row, _ in summands:
            if source == row:
                values[row] = np.clip(int(values[row]) << stored, -number.largest, number.largest)
            else:
                values[row] = values[row] + number.product(stored, values[source]) if source else stored

    def wrap(places: Any, middle: Any) -> None:
        if len(places):
            turn = number.stored(TURN)
            values[places] -= turn * np.rint((values[places] - number.stored(middle)) / turn)

    count = estimator.depth + estimator.wait + estimator.period + _READINGS
    for step in range(count):
        values[tables.readings], is_under_way = readings[step % _READINGS], step > estimator.wait
        values[kept] = np.append(commands[step % len(commands)], values[kept][:-inputs])
        run(predict if is_under_way else [])
        if step == 0 or (is_under_way and step % estimator.period == 0):
            run(compare)
            wrap(rows.innovation + np.flatnonzero(estimator.output_wraps), 0.0)
            run(correct if step else correct_first)
        elif is_under_way:
            run(coast)
        run(read_out)
    wrap(rows.seen + np.flatnonzero(estimator.wraps), estimator.target[estimator.wraps])
    return EstimatorTrial(readings, count, values[rows.seen : rows.state])
