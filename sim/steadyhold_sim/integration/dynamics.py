"""A plant's function as the integrators call it: compiled where that gives Python's results, else as it is."""

import re
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any, cast

import numpy as np

from steadyhold_core.arrays import Floats, Indices
from steadyhold_core.jit.announcing import without_compiler_warnings
from steadyhold_core.jit.kernels import inline, kernel, python_of
from steadyhold_core.jit.packing import Packed, Pointer, type_of
from steadyhold_core.jit.tuples import as_floats, column, set_column
from steadyhold_sim.integration.maps import map_on_arrays, map_steps
from steadyhold_sim.integration.motion import Motion, PlantCall
from steadyhold_sim.integration.on_arrays import ArrayRates, advance_on_arrays
from steadyhold_sim.integration.rk4 import Steps, Variant, advance, rk4_steps
from steadyhold_sim.integration.sliding import Evaluate
from steadyhold_sim.plants.batching import NotOnArraysError, array_rates
from steadyhold_sim.plants.plant import Parameters, Plant, Vector, flattened, named
from steadyhold_sim.plants.tracing import function_of

Advance = Callable[[Steps, Motion, Motion, Indices], int]
"""As `rk4.advance` is."""

_AGREEMENT = 1e-9  # Libraries' functions, and sums in another order, differ by far less.


class UncompiledPlantWarning(UserWarning):
    """The plant runs as plain Python."""


class Dynamics:
    """`rates(state, command, p)` never raises: a trial step may leave the function's domain, and then gets NaN."""

    def __init__(self, rates: Callable[..., Vector], plant: Plant, like: Vector, variant: Variant) -> None:
        (state_like, command_like, parameters_like), features_of = like, plant.features

        def evaluate(point: PlantCall, wants_rates: int) -> None:
            state = column(point.state, 0, state_like)
            if wants_rates:
                p = column(point.parameters, 0, parameters_like)
                set_column(point.rates, 0, rates(state, column(point.command, 0, command_like), p))
            else:
                set_column(point.features, 0, features_of(state))

        self.python_evaluate = evaluate
        self.python_steps = (
            map_steps(rates, like, variant) if plant.is_map else rk4_steps(rates, features_of, like, variant)
        )

    @property
    def steps(self) -> Steps:
        return self.python_steps

    @property
    def evaluate(self) -> Evaluate:
        return self.python_evaluate

    def advance_for(self, lanes: int) -> Advance:
        return in_python(advance)


class BatchedDynamics(Dynamics):
    """Plain Python, called on arrays."""

    def __init__(
        self,
        rates: Callable[..., Vector],
        on_arrays: ArrayRates,
        plant: Plant,
        like: Vector,
        variant: Variant,
    ) -> None:
        super().__init__(rates, plant, like, variant)
        self._on_arrays, self._advance = on_arrays, map_on_arrays if plant.is_map else advance_on_arrays

    def advance_for(self, lanes: int) -> Advance:
        if lanes == 1:  # Numbers are quicker than arrays of one.
            return super().advance_for(lanes)
        return lambda _steps, motion, _spare, _places: self._advance(self._on_arrays, motion)


class CompiledDynamics(Dynamics):
    def __init__(
        self, function: Callable[..., Any], plant: Plant, like: Vector, variant: Variant, key: str
    ) -> None:
        undefined = (np.nan,) * len(plant.states)

        @inline
        def rates(state: Vector, command: Vector, p: Any) -> Vector:
            try:
                return as_floats(function(state, command, p), undefined)
            except Exception:
                return undefined

        super().__init__(rates, plant, like, variant)
        self.steps_kernel = kernel(self.python_steps, key=f"{key} {variant}")
        self.evaluate_kernel = kernel(self.python_evaluate, key=key)

    def advance_for(self, lanes: int) -> Advance:
        return advance

    @cached_property
    def steps(self) -> Any:
        return Pointer(self.steps_kernel, (_MOTION, _WHOLE, _WHOLE))

    @cached_property
    def evaluate(self) -> Any:
        return Pointer(self.evaluate_kernel, (_CALL, _WHOLE))


_MOTION, _CALL, _WHOLE = type_of(Packed(Motion.blank())), type_of(Packed(PlantCall.blank())), type_of(0)
_made: dict[str, Dynamics] = {}


def dynamics_of(plant: Plant, parameters: Parameters, inputs: int, variant: Variant) -> Dynamics:
    """Warns, once, where a user's plant runs as plain Python."""
    shapes = [(name, np.shape(value)) for name, value in parameters.items()]
    layout = f"{len(plant.states)} {inputs} {shapes}"
    like = (0.0,) * len(plant.states), (0.0,) * inputs, named(parameters)
    if (key := f"{plant.key} {layout} {variant}") not in _made:
        if plant.snapshot is None:
            _made[key] = CompiledDynamics(plant.derivative, plant, like, variant, plant.key + layout)
        else:
            _made[key] = _users_dynamics(plant, like, variant, layout)
    return _made[key]


def _users_dynamics(plant: Plant, like: Vector, variant: Variant, layout: str) -> Dynamics:
    assert plant.snapshot is not None
    function = plant.snapshot.function

    @inline
    def on_arrays(state: Vector, command: Vector, p: Any) -> Any:
        return function(np.array(state), np.array(command), p)

    # Tuples are many times faster; arrays serve a function that does array arithmetic and cannot be written out.
    forms = [
        (called, f"{plant.snapshot.key} {layout} {form}") for form, called in enumerate((function, on_arrays))
    ]
    if (equations := plant.snapshot.equations) is not None:
        forms.insert(
            int(equations.branches), (inline(function_of(equations.source)), f"{equations.source} {layout}")
        )
    for called, key in forms:
        compiled = CompiledDynamics(called, plant, like, variant, key)
        try:
            with without_compiler_warnings():
                reason = _disagreement(compiled, plant)
                if reason is None and compiled.steps:
                    return compiled
        except Exception as error:  # numba raises more than NumbaError for what it does not support.
            reason = f"numba cannot compile it: {_root_cause(error)}"

    def rates(state: Vector, command: Vector, p: Any) -> Vector:
        try:
            return as_floats(plant.derivative(np.array(state), np.array(command), p), state)
        except Exception:
            return (np.nan,) * len(state)

    dynamics, pace = Dynamics(rates, plant, like, variant), "thousands of times slower"
    try:
        dynamics = BatchedDynamics(
            rates, array_rates(plant, plant.snapshot.probes, variant.dispersed), plant, like, variant
        )
        pace, remedy = "on arrays of many runs and tens of times slower", ""
    except NotOnArraysError as error:
        remedy = f"\nIt would be much faster if it took arrays of many runs, but {error}"
    warnings.warn(
        f"{plant.name} runs as plain Python, {pace}, because {reason}{remedy}",
        UncompiledPlantWarning,
        stacklevel=2,
    )
    return dynamics


def in_python(compiled: Callable[..., int]) -> Callable[..., int]:
    return np.errstate(all="ignore")(cast(Callable[..., int], python_of(compiled)))


def _disagreement(compiled: CompiledDynamics, plant: Plant) -> str | None:
    """Where the machine code, new or from the cache, gives other rates than the function does in Python."""
    assert plant.snapshot is not None
    probes = plant.snapshot.probes
    point = PlantCall.blank(len(plant.states), probes.commands.shape[1], flattened(probes.parameters))
    packed: Any = Packed(point)
    expected = probes.rates
    finite = np.where(np.isfinite(expected), np.abs(expected), 0.0)
    allowed = _AGREEMENT * (finite + np.median(finite, axis=0))
    for row, (state, command) in enumerate(zip(probes.states, probes.commands, strict=True)):
        point.state[:, 0], point.command[:, 0] = state, command
        compiled.evaluate_kernel(packed, 1)
        if not (probes.undefined[row] or _agree(point.rates[:, 0], expected[row], allowed[row])):
            return (
                f"compiled it gives {point.rates[:, 0].tolist()} at {plant.describe(state, command)}, where Python "
                f"gives {expected[row].tolist()}. Whole numbers past 2⁶³ can cause that: write them as floats."
            )
    return None


def _agree(found: Floats, expected: Floats, allowed: Floats) -> bool:
    if not np.isfinite(expected).all():
        return not np.isfinite(found).all()
    return bool((np.abs(found - expected) <= allowed).all())


def _root_cause(error: Exception) -> str:
    """numba nests the message of each function inside its caller's. Give the innermost, with its place."""
    *_, innermost = re.split(r"Failed in nopython mode pipeline.*|raised a specific error:", str(error))
    place = re.search(r'File ".*?([^/\\]+)", line (\d+)', innermost)
    return innermost.strip().partition("\n")[0] + (f" ({place[1]}, line {place[2]})" if place else "")
