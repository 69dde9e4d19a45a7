"""python-control's nonlinear systems as plain functions, which take symbols as well as numbers.

Its own methods convert all that they are given to floats, so an interconnection is put together again here.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from steadyhold_scenarios.checking import BadValueError

Equation = Callable[[float, Any, Any, Mapping[str, Any]], Any]
"""Of the time, the state, the input and the parameters."""


def equations_of(system: Any) -> tuple[Equation, Equation]:
    """Its update and its output, which each give a flat array."""
    if hasattr(system, "A"):
        return _linear(np.hstack([system.A, system.B])), _linear(np.hstack([system.C, system.D]))
    if hasattr(system, "syslist"):
        return _interconnected(system)
    own, output = dict(system.params), system.outfcn or (lambda _time, state, _command, _params: state)
    return _flat(system.updfcn or (lambda *_: ()), own), _flat(output, own)


def as_plant(update: Equation, names: tuple[str, ...]) -> Callable[..., Any]:
    """`names` are the parameters that the scenario sets."""

    def plant(state: Any, command: Any, p: Any) -> Any:
        given = {name: getattr(p, name) for name in names}
        arrays = {name: np.array(value) for name, value in given.items() if isinstance(value, tuple)}
        return update(0.0, np.array(state), np.array(command), given | arrays)

    return plant


def _linear(matrix: Any) -> Equation:
    return lambda _time, state, command, _params: matrix @ np.concatenate([state, command])


def _flat(function: Equation, own: dict[str, Any]) -> Equation:
    return lambda time, state, command, params: np.ravel(
        np.array(function(time, state, command, {**own, **params}))
    )


def _interconnected(system: Any) -> tuple[Equation, Equation]:
    updates, outputs = zip(*map(equations_of, system.syslist), strict=True)
    sizes = [(part.nstates, part.ninputs) for part in system.syslist]
    state_ends, input_ends = np.cumsum(sizes, axis=0)[:-1].T
    feedback, entry, exit_, own = system.connect_map, system.input_map, system.output_map, dict(system.params)

    def of_parts(equations: Any, time: float, state: Any, inputs: Any, params: Any) -> Any:
        parts = zip(equations, np.split(state, state_ends), np.split(inputs, input_ends), strict=True)
        return np.concatenate([equation(time, x, u, {**own, **params}) for equation, x, u in parts])

    def signals(time: float, state: Any, command: Any, params: Any) -> tuple[Any, Any]:
        """The parts' outputs and inputs. Each pass takes a signal through one more part."""
        inputs = entry @ command
        for _ in range(len(outputs) + 1):
            given = of_parts(outputs, time, state, inputs, params)
            before, inputs = inputs, feedback @ given + entry @ command
            if all(map(_is_same, before, inputs)):
                return given, inputs
        raise BadValueError(
            "plant.model has an algebraic loop: a part's output reaches its own input with no state between. "
            "Put a lag in that loop, or solve it inside one part."
        )

    def update(time: float, state: Any, command: Any, params: Any) -> Any:
        return of_parts(updates, time, state, signals(time, state, command, params)[1], params)

    def output(time: float, state: Any, command: Any, params: Any) -> Any:
        return exit_ @ np.concatenate(signals(time, state, command, params))

    return update, output


def _is_same(one: Any, other: Any) -> bool:
    are_numbers = all(isinstance(each, int | float | np.ndarray) for each in (one, other))
    return one is other or (are_numbers and np.array_equal(one, other, equal_nan=True))
