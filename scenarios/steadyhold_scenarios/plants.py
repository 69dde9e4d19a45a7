"""The `[plant]` table: a built-in model with its parameters checked, or a function in a user's file."""

import keyword
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError, suggest
from steadyhold_core.files import file_digest
from steadyhold_scenarios.checking import bad_value, validated
from steadyhold_scenarios.imports import Imports
from steadyhold_scenarios.schema import Positive, Size, StrictTable
from steadyhold_scenarios.user_code import UserCode, names_python_file
from steadyhold_sim.angles import TURN
from steadyhold_sim.goal import Region
from steadyhold_sim.plants.attitude import ATTITUDE
from steadyhold_sim.plants.plant import Parameters, Plant, same
from steadyhold_sim.plants.pointing import POINTING
from steadyhold_sim.plants.spinner import SPINNER
from steadyhold_sim.plants.user import probe, user_plant


class Body(StrictTable):
    def check(self) -> None:
        """Refuse values that are each allowed, but together describe nothing real."""


class RigidBody(Body):
    inertia: Annotated[list[Positive], Field(min_length=3, max_length=3)]
    sink: Size = 0.0
    drag: Size = 0.0

    _ROUNDING: ClassVar[float] = 1 + 1e-12  # A flat plate is just on the limit.

    def check(self) -> None:
        least, middle, greatest = sorted(self.inertia)
        if greatest > (least + middle) * self._ROUNDING:
            raise bad_value(
                "plant.inertia",
                self.inertia,
                "describes no real body.\nA principal moment cannot exceed the other two combined "
                f"({greatest:g} > {least:g} + {middle:g}).\nCheck that all three are in kg·m².",
            )


class Telescope(Body):
    inertia: Positive
    wheel_inertia: Positive
    momentum_limit: Positive
    viscous: Size = 0.0
    coulomb: Size = 0.0
    solar_torque: float = 0.0
    brake: Size = 0.0

    def check(self) -> None:
        if self.wheel_inertia >= self.inertia:
            raise bad_value(
                "plant.inertia",
                self.inertia,
                f"includes the wheel, so it must exceed plant.wheel_inertia ({self.wheel_inertia:g} kg·m²).",
            )


@dataclass(frozen=True)
class BuiltIn:
    plant: Plant
    body: type[Body]
    features: tuple[str, ...]
    units: tuple[str, ...]
    inputs: tuple[str, ...]
    wheels: tuple[str, ...] = ()


_RATES, _TORQUES = ("wx", "wy", "wz"), ("tx", "ty", "tz")
BUILT_IN = {
    "spinner": BuiltIn(SPINNER, RigidBody, _RATES, ("rad/s",) * 3, _TORQUES),
    "pointing": BuiltIn(
        POINTING, Telescope, POINTING.states, ("rad", "rad/s", "N·m·s"), ("wheel", "thruster"), ("wheel",)
    ),
    "attitude": BuiltIn(
        ATTITUDE, RigidBody, ("roll", "pitch", "yaw", *_RATES), ("rad",) * 3 + ("rad/s",) * 3, _TORQUES
    ),
}


def built_in(model: str) -> BuiltIn | None:
    """The built-in plant of this name; None for a user's file."""
    if names_python_file(model):
        return None
    if model not in BUILT_IN:
        raise bad_value(
            "plant.model", model, f"is no built-in plant, nor a .py file. {suggest(model, BUILT_IN)}"
        )
    return BUILT_IN[model]


def checked_parameters(model: BuiltIn | None, given: Parameters) -> Parameters:
    """The plant's parameters, with a built-in plant's defaults filled in."""
    if model is None:
        for name, value in given.items():
            if not name.isidentifier() or keyword.iskeyword(name) or name.startswith("_"):
                raise bad_value(f"plant.{name}", value, "cannot be read as p.NAME in Python. Rename it.")
        return dict(given)
    body = validated(
        model.body, {name: _retyped(value, tuple, list) for name, value in given.items()}, ("plant",)
    )
    body.check()
    return {name: _retyped(value, list, tuple) for name, value in body}


def load_user_plant(
    code: UserCode, parameters: Parameters, features: Sequence[str], region: Region, commands: Floats
) -> Plant:
    imports = Imports(code.path)
    function = code.load("derivative", imports)
    plant = Plant(code.label, code.label, imports.serving(function), tuple(features))
    with imports.watching():
        _try_out(plant, code, parameters, region.target, commands[0])
        plant = user_plant(plant, function, parameters, region, commands)
    files = imports.files()
    return replace(plant, key=" ".join([plant.key, code.sha256, *map(file_digest, files)]), files=files)


def check_wraps(
    plant: Plant, parameters: Parameters, region: Region, commands: Floats, features: Sequence[str]
) -> None:
    """Runs take whole turns off an angle that wraps, so the plant must not tell the difference."""
    for column in np.flatnonzero(region.wraps).tolist():
        if plant.features is not same:
            raise bad_value(
                "region.wraps", features[column], f"is not for {plant.name}, whose angles wrap already."
            )
        states = region.typical(16)
        turned = states + TURN * (np.arange(len(features)) == column)
        inputs = np.resize(commands, (len(states), commands.shape[1]))
        here, there = (probe(plant, each, inputs, parameters).rates for each in (states, turned))
        sizes = np.nan_to_num(np.abs(here)).max(axis=0)
        if (np.abs(here - there) > 1e-3 * sizes).any():
            raise bad_value(
                "region.wraps",
                features[column],
                f"says that 2π more of it is the same state, but there {plant.name} gives other rates. "
                "Only an angle in radians can wrap, with nothing that winds up.",
            )


def _try_out(plant: Plant, code: UserCode, parameters: Parameters, target: Floats, command: Floats) -> None:
    """Call the function once, so that a slip shows before anything is compiled."""
    features = plant.states
    try:
        slope = plant.slope(target.copy(), command.copy(), parameters)
    except Exception as error:
        missing = getattr(error, "name", None) if isinstance(error, AttributeError) else None
        if missing and type(getattr(error, "obj", None)).__name__ == "Parameters":
            hint = suggest(missing, parameters) if parameters else ""
            raise InputError(
                f"{code.locate(error)} reads p.{missing}, which [plant] does not set. {hint}"
            ) from error
        raise InputError(
            f"{code.locate(error)} raised {error!r} before step 0, at the target state {target.tolist()}. "
            f"It is called as f(state, command, p): state and command are sequences, of {len(features)} and "
            f"{len(command)} numbers, and parameters are read as p.NAME."
        ) from error
    if np.shape(slope) != (len(features),):
        raise InputError(
            f"{code.label} returned {slope.tolist()}. Return a tuple of {len(features)}: "
            f"the rates of change of {', '.join(features)}."
        )


def _retyped(value: Any, old: type, new: type) -> Any:
    return new(value) if isinstance(value, old) else value
