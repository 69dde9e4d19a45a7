"""A plant: pure physics, with no clock, randomness or drawing."""

import re
from collections import namedtuple
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from steadyhold_core.arrays import Flags, Floats
from steadyhold_core.jit.kernels import inline
from steadyhold_core.jit.tuples import Vector as Vector
from steadyhold_core.jit.tuples import nested

Parameters = Mapping[str, float | tuple[Any, ...]]
"""Each is a number, a tuple of numbers, or a matrix as a tuple of rows."""


@inline
def same(values: Any) -> Any:
    return values


class Probes(NamedTuple):
    """What a function gave in Python, in rows."""

    states: Floats
    commands: Floats
    parameters: Parameters
    rates: Floats
    undefined: Flags
    """Where arithmetic raised. Compiled, it goes on with an infinity or NaN, and may yet end in a number."""


class Equations(NamedTuple):
    """A user's function written out as plain arithmetic."""

    source: str
    function: Callable[..., Any]
    branches: bool
    """If so, they compute both sides of an `if`, and then choose."""


class Snapshot(NamedTuple):
    """A user's function as numba sees it, the key of its machine code, and what that code must give."""

    function: Callable[..., Any]
    key: str
    probes: Probes
    equations: Equations | None = None


@dataclass(frozen=True)
class Plant:
    """`derivative(state, command, p)` gives the state's rate of change; `p` holds the parameters by name.

    Controllers see `features(state)`; `state_of(features)` is a state that has them. `key` changes whenever
    the physics does.
    """

    name: str
    key: str
    derivative: Callable[..., Any]
    states: tuple[str, ...]
    features: Callable[[Any], Any] = same
    state_of: Callable[[Floats], Floats] = same
    seizure: Parameters = field(default_factory=dict)
    """The parameter values that stop the plant's wheel, if it has one."""
    snapshot: Snapshot | None = None
    """Of a user's plant, as are the `files` that it drew on."""
    files: tuple[Path, ...] = ()
    feature_derivative: Callable[..., Any] | None = None
    """As `derivative`, but of the features, where those are not the state and yet determine it."""
    is_map: bool = False
    """If so, its function gives the state a period later, and not a rate."""

    @property
    def forms(self) -> list[Callable[..., Any]]:
        """`derivative`, and then its equations if it has any, which take more kinds of number."""
        equations = self.snapshot.equations if self.snapshot else None
        return [self.derivative, equations.function] if equations else [self.derivative]

    def describe(self, state: Floats, command: Floats) -> str:
        values = ", ".join(f"{name} = {value:.9g}" for name, value in zip(self.states, state, strict=True))
        return f"the state ({values}) with the input ({', '.join(f'{value:.6g}' for value in command)})"

    def slope(self, state: Floats, command: Floats, parameters: Parameters) -> Floats:
        """Evaluate the function once, uncompiled."""
        with np.errstate(all="ignore"):
            return np.array(self.derivative(state, command, named(parameters)), dtype=float)


def named(parameters: Parameters) -> Vector:
    """The `p` that a plant's function receives."""
    return _parameter_type(tuple(parameters))(*parameters.values())


def flattened(parameters: Parameters) -> Floats:
    return np.concatenate([np.empty(0), *(np.ravel(value) for value in parameters.values())])


def unflattened(values: Floats, like: Parameters) -> Parameters:
    """From numbers, or from rows with a value for each lane."""
    numbers = iter(values.tolist() if values.ndim == 1 else values)
    return dict(zip(like, nested(numbers, tuple(like.values())), strict=True))


def is_undefined(error: Exception) -> bool:
    """Whether this is `math` refusing a number, where NumPy gives NaN or an infinity."""
    is_outside_domain = isinstance(error, ValueError) and re.match(
        "math domain|expected a (non|pos|num|fin)", str(error)
    )
    return isinstance(error, ZeroDivisionError | OverflowError) or bool(is_outside_domain)


@cache
def _parameter_type(names: tuple[str, ...]) -> Callable[..., Vector]:
    return namedtuple("Parameters", names)
