"""A controller's continuous parameters as one vector: zero as it was given, and 1 a large change in each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_recognizer.states import as_numbers

_WIDEST = 12.0
_DIGITS = 4  # A tuned formula stays short to print.


@dataclass(frozen=True)
class Knobs:
    count: int
    trial: Callable[[Floats], Any]
    """The controller at a point."""
    bounds: tuple[Floats | float, Floats | float] = (-_WIDEST, _WIDEST)
    allowed: Callable[[Floats], Any] | None = None
    """Where a trial may break what the controller promises, a controller near it that does not."""


def named_knobs(make: Callable[..., Any], parameters: Mapping[str, float]) -> Knobs:
    """The keywords of a user's function. Each moves in units of its starting size, or of 1 if that is 0."""
    values = as_numbers(list(parameters.values()), "Parameters")
    if not callable(make) or values.ndim != 1 or not np.isfinite(values).all():
        raise InputError(
            "Give a function that makes a controller, and a finite number for each of its keywords."
        )
    units = np.where(values == 0, 1.0, np.abs(values))
    return Knobs(len(values), lambda at: dict(zip(parameters, shortened(values + units * at), strict=True)))


def shortened(values: Floats) -> list[float]:
    return [float(f"{value:.{_DIGITS}g}") for value in values]
