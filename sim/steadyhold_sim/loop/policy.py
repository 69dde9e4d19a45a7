"""A controller as the loop sees it: a function of all lanes at once, and its named memory."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from itertools import accumulate
from typing import Any, NamedTuple, Protocol, TypeVar

from steadyhold_core.arrays import Floats, Indices
from steadyhold_core.jit.kernels import is_kernel
from steadyhold_core.jit.packing import type_of
from steadyhold_sim.estimator import Estimator

Decide = Callable[[Any, Floats, Floats, Indices], None]
Fields = TypeVar("Fields", bound=NamedTuple)


class Pupil(Protocol):
    def taught(self, measured: Floats, action: int) -> "Policy":
        """The policy after this correction."""


@dataclass(frozen=True)
class Policy:
    """`decide(params, memory, measured, action)` is called once a step.

    `measured` has a row for each output of the sensors, or else for each of the `estimator`'s names. It has a
    column for each lane, which is NaN where the run has ended. `action` comes in holding the last commanded action
    indices, and leaves with the new ones. `memory` is (rows, lanes) and starts at zero.
    If `decide` is not a kernel, the loop runs uncompiled around it.
    """

    decide: Decide
    params: Any = ()
    memory: Mapping[str, int] = field(default_factory=dict)
    """The names of the memory's fields, in order, and how many rows each has."""
    counters: tuple[str, ...] = ()
    """The fields that become metrics."""
    pupil: Pupil | None = None
    """For a controller that learns from corrections."""
    estimator: Estimator | None = None

    @property
    def is_compiled(self) -> bool:
        return is_kernel(self.decide)

    @property
    def memory_rows(self) -> int:
        return sum(self.memory.values())

    def fields(self, memory: Floats) -> dict[str, Floats]:
        """The rows of `memory` under each name, as views."""
        ends = accumulate(self.memory.values())
        return {
            name: memory[end - rows : end]
            for (name, rows), end in zip(self.memory.items(), ends, strict=True)
        }

    @cached_property
    def params_type(self) -> Any:
        return type_of(self.params)

    def __reduce__(self) -> tuple[Any, ...]:
        """A module's kernel travels by name; sent whole, it would be compiled again on each worker."""
        rest = self.params, self.memory, self.counters, self.pupil, self.estimator
        if (
            self.is_compiled
            and getattr(sys.modules[self.decide.__module__], self.decide.__name__, None) is self.decide
        ):
            return _policy_by_name, (self.decide.__module__, self.decide.__name__, *rest)
        return Policy, (self.decide, *rest)


def first_rows(sizes: Fields) -> Fields:
    """Where each field starts, given how many rows each has. A kernel finds its fields by these."""
    return sizes._make(accumulate(sizes[:-1], initial=0))


def _policy_by_name(module: str, name: str, *rest: Any) -> Policy:
    return Policy(getattr(import_module(module), name), *rest)
