"""Expressions in compiled code. Each step is one pass over the lanes, so a new expression compiles nothing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.expressions import Expression
from steadyhold_core.jit.kernels import each_lane, inline, kernel, subroutine

_OPERATIONS = (
    *("feature", "constant"),
    *("add", "subtract", "multiply", "divide", "negative", "power"),
    *("absolute", "sqrt", "sin", "cos", "exp", "tanh", "arctan"),
    *(
        "maximum",
        "minimum",
        "where",
        "less",
        "less_equal",
        "equal",
        "logical_and",
        "logical_or",
        "logical_not",
    ),
)
_FEATURE, _CONSTANT, _ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _NEGATIVE, _POWER = range(8)
_ABSOLUTE, _SQRT, _SIN, _COS, _EXP, _TANH, _ARCTAN = range(8, 15)
_MAXIMUM, _MINIMUM, _WHERE, _LESS, _LESS_EQUAL, _EQUAL, _AND, _OR, _NOT = range(15, 24)
_LANES_AT_ONCE = 4096


class Program(NamedTuple):
    """The steps of some expressions, one after another. It may be part of a `Packed` record."""

    operations: Integers
    operands: Integers
    """(steps, 3)"""
    values: Floats
    results: Integers
    """The step that gives each expression."""


def program_of(expressions: Sequence[Expression]) -> Program:
    steps = [step for expression in expressions for step in expression.steps]
    lengths = np.array([len(expression.steps) for expression in expressions], np.int64)
    firsts = np.repeat(lengths.cumsum() - lengths, lengths)
    operands = np.array([(*step.operands, 0, 0, 0)[:3] for step in steps], np.int64).reshape(-1, 3)
    return Program(
        np.array([_OPERATIONS.index(step.operation) for step in steps], np.int64),
        operands + firsts[:, None],
        np.array([step.value for step in steps], float),
        lengths.cumsum() - 1,
    )


@subroutine
def run_program(program: Program, features: Floats, room: Floats) -> None:
    """From (features, lanes), fill the (steps, lanes) `room`. Expression k is then `room[program.results[k]]`."""
    for step in range(len(program.operations)):
        operation, operands, out = program.operations[step], program.operands[step], room[step]
        one, other = room[operands[0]], room[operands[1]]
        if operation == _FEATURE:
            source = features[int(program.values[step])]
            for lane in each_lane(len(out)):
                out[lane] = source[lane]
        elif operation == _CONSTANT:
            for lane in each_lane(len(out)):
                out[lane] = program.values[step]
        elif operation < _ABSOLUTE:
            _arithmetic(operation, one, other, out)
        elif operation < _MAXIMUM:
            _function(operation, one, out)
        else:
            _choice(operation, one, other, room[operands[2]], out)


@inline
def _arithmetic(operation: int, one: Floats, other: Floats, out: Floats) -> None:
    if operation == _MULTIPLY:
        for lane in each_lane(len(out)):
            out[lane] = one[lane] * other[lane]
    elif operation == _DIVIDE:
        for lane in each_lane(len(out)):
            out[lane] = one[lane] / other[lane]
    elif operation == _POWER:
        for lane in range(len(out)):
            out[lane] = one[lane] ** other[lane]
    else:
        for lane in each_lane(len(out)):
            a, b = one[lane], other[lane]
            out[lane] = a + b if operation == _ADD else a - b if operation == _SUBTRACT else -a


@inline
def _function(operation: int, one: Floats, out: Floats) -> None:
    if operation == _ABSOLUTE:
        for lane in each_lane(len(out)):
            out[lane] = abs(one[lane])
    elif operation == _SQRT:
        for lane in each_lane(len(out)):
            out[lane] = np.sqrt(one[lane])
    else:
        for lane in range(len(out)):
            if operation in (_SIN, _COS):
                out[lane] = np.sin(one[lane]) if operation == _SIN else np.cos(one[lane])
            elif operation in (_EXP, _TANH):
                out[lane] = np.exp(one[lane]) if operation == _EXP else np.tanh(one[lane])
            else:
                out[lane] = np.arctan(one[lane])


@inline
def _choice(operation: int, one: Floats, other: Floats, third: Floats, out: Floats) -> None:
    """A condition is 1 or 0. As in NumPy, the greater or lesser of NaN and a number is NaN."""
    if operation == _WHERE:
        for lane in each_lane(len(out)):
            a, b = other[lane], third[lane]
            out[lane] = a if one[lane] != 0.0 else b
    elif operation == _NOT:
        for lane in each_lane(len(out)):
            out[lane] = 1.0 - one[lane]
    elif _LESS <= operation <= _EQUAL:
        for lane in each_lane(len(out)):
            a, b = one[lane], other[lane]
            out[lane] = ((a < b) & (operation != _EQUAL)) | ((a == b) & (operation != _LESS))
    else:
        sign = 1.0 if operation in (_MAXIMUM, _OR) else -1.0
        for lane in each_lane(len(out)):
            a, b = one[lane], other[lane]
            out[lane] = a if (sign * a > sign * b) | (a != a) else b


def compiled_values(expression: Expression, states: Floats) -> Floats:
    """For states in rows, to the bit as in compiled code. NumPy has its own tanh, and may have more."""
    program, values = program_of([expression]), np.empty(len(states))
    for first in range(0, len(states), _LANES_AT_ONCE):
        features = np.array(states[first : first + _LANES_AT_ONCE].T, float, order="C")
        room = np.empty((len(program.values), features.shape[1]))
        _run(program, features, room)
        values[first : first + _LANES_AT_ONCE] = room[-1]
    return values


@kernel
def _run(program: Program, features: Floats, room: Floats) -> None:
    run_program(program, features, room)
