"""A rule list as a compiled policy."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from steadyhold_controllers.bound_rules import BoundRules
from steadyhold_core.arrays import Floats, Indices, Integers
from steadyhold_core.jit.arithmetic import greater
from steadyhold_core.jit.kernels import each_lane, inline, kernel, on_stack
from steadyhold_core.jit.packing import Packed, pointer_to
from steadyhold_core.programs import Program, program_of, run_program
from steadyhold_recognizer.names import Actions
from steadyhold_recognizer.rules.lookup.index import Index
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_recognizer.signals import ExpressionSignal, add_sums
from steadyhold_sim.loop.policy import Policy

_BLOCK = 256


class _Reading(NamedTuple):
    """How the rules' columns come from a measurement."""

    least: Floats
    most: Floats
    sources: Integers
    """The features that it reads, to be copied into memory. None are, if the index can read the measurement."""
    weights: Floats
    """[signal, source]; all zero for an expression."""
    program: Program
    programmed: Integers
    """The column that each of the program's expressions fills."""
    otherwise: int
    """The action where one of those has no finite value."""


class _RuleTables(NamedTuple):
    actions: Index
    reading: Any
    add_expressions: Any
    """By pointer, so that a list with no expression is spared their compiling."""


def rule_list_policy(recognizer: Recognizer, features: Sequence[str], actions: Actions) -> Policy:
    return bound_policy(BoundRules(recognizer, features, actions))


def bound_policy(rules: BoundRules) -> Policy:
    """Every rule list has tables of the same types, so a new one compiles nothing."""
    recognizer, signals, (least, most) = rules.recognizer, rules.flat.signals, rules.recognizer.range
    is_direct = not signals and rules.columns == list(range(len(rules.columns)))
    sources = np.array([] if is_direct else rules.columns, np.int64)
    expressions = {
        column: signal.expression
        for column, signal in enumerate(signals, len(sources))
        if isinstance(signal, ExpressionSignal)
    }
    program = program_of(list(expressions.values()))
    reading = Packed(
        _Reading(
            rules.placed(least, -np.inf),
            rules.placed(most, np.inf),
            sources,
            rules.flat.weights[:, sources].copy(order="C"),
            program,
            np.array(list(expressions), np.int64),
            int(rules.flat.actions[-1]),
        )
    )
    tables = _RuleTables(
        recognizer.decider.index_giving(rules.flat.actions),
        reading,
        pointer_to(_add_expressions if expressions else _add_nothing, reading, np.empty((0, 0))),
    )
    memory = {"steps_out_of_range": 1, "columns": len(sources) + len(signals), "program": len(program.values)}
    return Policy(decide_by_rules, Packed(tables), memory, ("steps_out_of_range",))


@partial(kernel, allocates=False)
def decide_by_rules(tables: _RuleTables, memory: Floats, measured: Floats, action: Indices) -> None:
    reading, columns, lanes = tables.reading, measured, len(action)
    if len(reading.sources):
        columns = memory[1:]
        for feature in range(len(reading.sources)):
            source = reading.sources[feature]
            for lane in each_lane(lanes):
                columns[feature, lane] = measured[source, lane]
        add_sums(reading.weights, columns, lanes)
        tables.add_expressions(reading, columns)
    tables.actions.search(tables.actions.tables, columns, action)
    for place in range(len(reading.programmed)):
        values = columns[reading.programmed[place]]
        for lane in each_lane(lanes):
            action[lane] = action[lane] if abs(values[lane]) < np.inf else reading.otherwise
    for feature in range(len(measured)):
        strays = 0
        for lane in each_lane(lanes):
            strays += _is_out_of_range(reading, measured, feature, lane)
        if strays:  # It is rare, and counting a step once for all its features is slower.
            _count_out_of_range(reading, measured, memory[0])
            break


@partial(kernel, allocates=False)
def _add_expressions(reading: _Reading, columns: Floats) -> None:
    room = columns[len(reading.sources) + len(reading.weights) :]
    run_program(reading.program, columns, room)
    for place in range(len(reading.programmed)):
        values, copied = room[reading.program.results[place]], columns[reading.programmed[place]]
        for lane in each_lane(len(values)):
            copied[lane] = values[lane]


@partial(kernel, allocates=False)
def _add_nothing(reading: _Reading, columns: Floats) -> None:
    pass


@inline
def _count_out_of_range(reading: _Reading, measured: Floats, steps: Floats) -> None:
    stray = on_stack(1, _BLOCK, np.float64)[0]
    for first in range(0, len(steps), _BLOCK):
        count = min(_BLOCK, len(steps) - first)
        for lane in each_lane(count):
            stray[lane] = 0.0
        for feature in range(len(measured)):
            for lane in each_lane(count):
                is_out = _is_out_of_range(reading, measured, feature, np.uint64(first + lane))
                stray[lane] = greater(stray[lane], 1.0 if is_out else 0.0) + 0.0
        for lane in each_lane(count):
            steps[np.uint64(first + lane)] += stray[lane]


@inline
def _is_out_of_range(reading: _Reading, measured: Floats, feature: int, lane: Any) -> Any:
    value = measured[feature, lane]
    return (value < reading.least[feature]) | (value > reading.most[feature])
