"""RK4 over a batch of lanes: compiled around the plant's function where numba can, else run as it is."""

import math
import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core.errors import NumbaWarning

from sim.arrays import Flags, Floats
from sim.errors import PlantError
from sim.plant import Parameters, Plant, Vector, named
from sim.plants.user import let_numba_call
from sim.tuples import column, moved, set_column
from steadyhold_jit import each_lane, inline, kernel, on_stack

Integrator = Callable[[Floats, Floats, Floats, Flags, float, int, Floats], None]
"""(state, forcing, parameters, alive, dt, substeps, features): move the live lanes over `dt`, in place.

`forcing` holds the plant's input for each equal slice of `dt`; each slice takes `substeps` steps.
"""

_MATRIX = types.float64[:, ::1]
SIGNATURE = types.void(
    _MATRIX, types.float64[:, :, ::1], _MATRIX, types.boolean[::1], types.float64, types.int64, _MATRIX
)

_TILE = 64  # So many lanes stay in the processor's nearest cache.

_compiled: dict[str, Integrator | None] = {}


class UncompiledPlantWarning(UserWarning):
    """The plant runs as plain Python."""


def compiled_integrator(
    plant: Plant, parameters: Parameters, inputs: int, dispersed: bool
) -> Integrator | None:
    """The plant's compiled integrator, or None (and a warning, once) if numba cannot compile its function.

    Unless they are `dispersed`, it reads the first lane's parameters for all, and works on them only once.
    """
    shapes = [(name, np.shape(value)) for name, value in parameters.items()]
    key = f"{plant.key} {len(plant.states)} {inputs} {shapes} {dispersed}"
    if key not in _compiled:
        _compiled[key] = _compile(plant, parameters, inputs, dispersed, key)
    return _compiled[key]


def plain_integrator(plant: Plant, parameters: Parameters, inputs: int, dispersed: bool) -> Integrator:
    """The same integrator in Python, which can say where a plant's function fails."""

    def checked(state: Vector, command: Vector, p: Any) -> Vector:
        try:
            slope = tuple(map(float, plant.derivative(np.array(state), np.array(command), p)))
        except OverflowError:
            return (np.inf,) * len(state)
        except Exception as error:
            raise PlantError(
                f"{plant.name} raised {error!r} at {_describe(plant, state, command)}"
            ) from error
        # NaN from huge numbers is the run diverging, and no fault of the function.
        if any(map(math.isnan, slope)) and all(abs(value) < 1e30 for value in state):
            raise PlantError(f"{plant.name} returned NaN, {slope}, at {_describe(plant, state, command)}")
        return slope

    return np.errstate(all="ignore")(_integrator(checked, plant, parameters, inputs, dispersed))


def _describe(plant: Plant, state: Vector, command: Vector) -> str:
    values = ", ".join(f"{name} = {value:.9g}" for name, value in zip(plant.states, state, strict=True))
    return f"the state ({values}) with the input ({', '.join(f'{value:.6g}' for value in command)})"


def _compile(
    plant: Plant, parameters: Parameters, inputs: int, dispersed: bool, key: str
) -> Integrator | None:
    derivative = let_numba_call(plant.derivative)

    @inline
    def on_arrays(state: Vector, command: Vector, p: Any) -> Any:
        return derivative(np.array(state), np.array(command), p)

    # Tuples are many times faster; arrays serve a function that does array arithmetic, such as `A @ state`.
    for function in (derivative, on_arrays):
        try:
            with warnings.catch_warnings(action="ignore", category=NumbaWarning):
                source = _integrator(function, plant, parameters, inputs, dispersed)
                return kernel(source, signature=SIGNATURE, key=key + function.__name__)
        except Exception as error:  # numba raises more than NumbaError for what it does not support.
            reason = _root_cause(error)
    warnings.warn(
        f"{plant.name} runs as plain Python, thousands of times slower, because numba cannot compile it: {reason}",
        UncompiledPlantWarning,
        stacklevel=2,
    )
    return None


def _root_cause(error: Exception) -> str:
    """numba nests the message of each function inside its caller's. Give the innermost, with its place."""
    *_, innermost = re.split(r"Failed in nopython mode pipeline.*|raised a specific error:", str(error))
    place = re.search(r'File ".*?([^/\\]+)", line (\d+)', innermost)
    return innermost.strip().partition("\n")[0] + (f" ({place[1]}, line {place[2]})" if place else "")


def _integrator(
    derivative: Callable[..., Any], plant: Plant, parameters: Parameters, inputs: int, dispersed: bool
) -> Integrator:
    state_like, command_like, parameters_like = (0.0,) * len(plant.states), (0.0,) * inputs, named(parameters)
    features_of = plant.features

    def integrate(
        state: Floats,
        forcing: Floats,
        parameters: Floats,
        alive: Flags,
        dt: float,
        substeps: int,
        features: Floats,
    ) -> None:
        rows, lanes = state.shape
        if lanes == 0:
            return
        all_fly, ended = True, state
        for lane in each_lane(lanes):
            all_fly &= alive[lane]
        if not all_fly:  # A test for ended runs would slow the steps below, so those lanes shadow a live one.
            ended, live = np.empty((rows, lanes)), 0
            while live < lanes - 1 and not alive[live]:
                live += 1
            for row in range(rows):
                for lane in range(lanes):
                    ended[row, lane] = state[row, lane]
                    state[row, lane] = state[row, lane if alive[lane] else live]
        step = dt / (len(forcing) * substeps)
        shared = column(parameters, 0, parameters_like)
        probe = on_stack(len(state_like), _TILE, np.float64)
        total = on_stack(len(state_like), _TILE, np.float64)
        for substep in range(len(forcing) * substeps):
            command = forcing[substep // substeps]
            for first in range(0, lanes, _TILE):
                count = min(_TILE, lanes - first)
                # One pass for each stage: a whole step is too long a chain for the processor to overlap lanes.
                for lane in each_lane(count):
                    p = column(parameters, first + lane, parameters_like) if dispersed else shared
                    x = column(state, first + lane, state_like)
                    slope = derivative(x, column(command, first + lane, command_like), p)
                    set_column(probe, lane, moved(x, step / 2, slope))
                    set_column(total, lane, moved(x, step / 6, slope))
                for stage in range(2):
                    reach = step if stage else step / 2
                    for lane in each_lane(count):
                        p = column(parameters, first + lane, parameters_like) if dispersed else shared
                        u = column(command, first + lane, command_like)
                        slope = derivative(column(probe, lane, state_like), u, p)
                        set_column(probe, lane, moved(column(state, first + lane, state_like), reach, slope))
                        set_column(total, lane, moved(column(total, lane, state_like), step / 3, slope))
                for lane in each_lane(count):
                    p = column(parameters, first + lane, parameters_like) if dispersed else shared
                    u = column(command, first + lane, command_like)
                    slope = derivative(column(probe, lane, state_like), u, p)
                    set_column(state, first + lane, moved(column(total, lane, state_like), step / 6, slope))
        if not all_fly:
            for row in range(rows):
                for lane in range(lanes):
                    if not alive[lane]:
                        state[row, lane] = ended[row, lane]
        for lane in each_lane(lanes):
            set_column(features, lane, features_of(column(state, lane, state_like)))

    return integrate
