"""A controller's continuous parameters as one vector: zero as it was given, and 1 a large change in each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steadyhold_controllers.classical.switching_law import SwitchingLaw
from steadyhold_controllers.synthesis.face_tuning import with_face
from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_recognizer.methods.approximation.potential import Potential
from steadyhold_recognizer.methods.partitions.random_partitions import Partitions
from steadyhold_recognizer.rules.room import Side, face_room, is_correct
from steadyhold_recognizer.rules.rule_list import Recognizer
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


def knobs_of(model: Any) -> Knobs:
    if isinstance(model, SwitchingLaw):
        names, values = list(model.parameters), np.array(list(model.parameters.values()))
        return Knobs(
            len(names),
            lambda at: replace(model, parameters=dict(zip(names, _short(values * np.exp(at)), strict=True))),
        )
    if isinstance(model, Recognizer):
        return _faces(model)
    if isinstance(model, Partitions):
        return Knobs(len(model.weights), lambda at: model.with_arrays(weights=model.weights * np.exp(at)))
    if isinstance(model, Potential):
        return Knobs(
            1 + len(model.charges),
            lambda at: model.with_arrays(
                sharpness=model.sharpness * np.exp(at[0]), charges=model.charges + at[1:]
            ),
        )
    if hasattr(model, "coefficients") and hasattr(model, "with_arrays"):
        used = model.coefficients != 0

        def trial(at: Floats) -> Any:
            coefficients = model.coefficients.copy()
            coefficients[used] = _short(coefficients[used] * (1 + at))
            return model.with_arrays(coefficients=coefficients)

        return Knobs(int(used.sum()), trial)
    raise InputError(
        "This controller has no parameters to tune. Give a switching law, a rule list, a template, potentials or "
        "partitions; or, from Python, a function that makes a controller, with its `parameters`."
    )


def named_knobs(make: Callable[..., Any], parameters: Mapping[str, float]) -> Knobs:
    """The keywords of a user's function. Each moves in units of its starting size, or of 1 if that is 0."""
    values = as_numbers(list(parameters.values()), "Parameters")
    if not callable(make) or values.ndim != 1 or not np.isfinite(values).all():
        raise InputError(
            "Give a function that makes a controller, and a finite number for each of its keywords."
        )
    units = np.where(values == 0, 1.0, np.abs(values))
    return Knobs(len(values), lambda at: dict(zip(parameters, _short(values + units * at), strict=True)))


def _faces(recognizer: Recognizer) -> Knobs:
    """Each face has the room that it would have alone, so faces moved together must then be placed one by one."""
    if not is_correct(recognizer):
        raise InputError(
            "These rules err on their own precedents, so no room keeps them correct. Fit them again."
        )
    sides: tuple[Side, Side] = ("lower", "upper")
    bounds = np.array([recognizer.boxes.lower, recognizer.boxes.upper])
    closed = np.isfinite(bounds)
    faces = [(rule, feature, sides[side]) for side, rule, feature in np.argwhere(closed).tolist()]
    low, high = np.reshape([face_room(recognizer, *face) for face in faces], (-1, 2)).T
    now, units = bounds[closed], np.where(high > low, high - low, 1.0) / 2

    def trial(at: Floats) -> Recognizer:
        moved = bounds.copy()
        moved[closed] = (now + units * at).clip(low, high)
        rules = zip(recognizer.rules, *moved, strict=True)
        return recognizer.with_rules(replace(rule, lower=lower, upper=upper) for rule, lower, upper in rules)

    def allowed(at: Floats) -> Recognizer:
        placed = recognizer
        for face, wanted, unit in zip(faces, now + units * at, units, strict=True):
            short = round(float(wanted), 2 - int(np.floor(np.log10(unit))))
            placed = with_face(placed, *face, float(np.clip(short, *face_room(placed, *face))))
        return placed

    return Knobs(len(faces), trial, ((low - now) / units, (high - now) / units), allowed)


def _short(values: Floats) -> list[float]:
    return [float(f"{value:.{_DIGITS}g}") for value in values]
