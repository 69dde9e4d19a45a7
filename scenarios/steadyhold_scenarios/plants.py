"""The `[plant]` table: a built-in model with its parameters checked, matrices, or a user's function."""

import keyword
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from steadyhold_core.arrays import Flags, Floats
from steadyhold_core.errors import InputError, suggest
from steadyhold_core.files import file_digest
from steadyhold_scenarios.checking import bad_value, validated
from steadyhold_scenarios.imports import Imports
from steadyhold_scenarios.loader import as_toml_value
from steadyhold_scenarios.schema import Parameter, Positive, Size, Spec, StrictTable
from steadyhold_scenarios.user_code import GivenFunction, UserCode, given_function, names_python_file
from steadyhold_sim.angles import TURN
from steadyhold_sim.goal import Region
from steadyhold_sim.plants.attitude import ATTITUDE, ATTITUDE_IN_ANY_AXES
from steadyhold_sim.plants.linear import linear_plant
from steadyhold_sim.plants.plant import Parameters, Plant, same
from steadyhold_sim.plants.pointing import POINTING
from steadyhold_sim.plants.spinner import SPINNER, SPINNER_IN_ANY_AXES
from steadyhold_sim.plants.user import probe, user_plant


class Body(StrictTable):
    def check(self) -> None:
        """Refuse values that are each allowed, but together describe nothing real."""


class RigidBody(Body):
    inertia: Parameter
    sink: Size = 0.0
    drag: Size = 0.0

    _ROUNDING: ClassVar[float] = 1 + 1e-12  # A flat plate is just on the limit.

    def check(self) -> None:
        inertia = np.array(self.inertia)
        if (
            inertia.shape not in ((3,), (3, 3))
            or np.abs(inertia - inertia.T).max() > 1e-9 * np.abs(inertia).max()
        ):
            raise bad_value(
                "plant.inertia", self.inertia, "should be three moments, or a symmetric 3 × 3 matrix."
            )
        least, middle, greatest = np.sort(inertia) if inertia.ndim == 1 else np.linalg.eigvalsh(inertia)
        if least <= 0:
            raise bad_value("plant.inertia", self.inertia, "should have principal moments greater than 0.")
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


class Matrices(StrictTable):
    A: Parameter
    B: Parameter
    sample_time: Size = 0.0


class Linear:
    """Stands where a user's code would, for the plant `linear`, which is all in its parameters."""

    sha256 = None

    @staticmethod
    def check(spec: Spec, features: Sequence[str], inputs: Sequence[str]) -> None:
        stated = validated(Matrices, as_toml_value(spec.plant.model_extra), ("plant",))
        for key, matrix, columns in (("A", stated.A, features), ("B", stated.B, inputs)):
            if np.shape(matrix) != (len(features), len(columns)):
                raise bad_value(
                    f"plant.{key}",
                    matrix,
                    f"should be a list of {len(features)} rows, one for each entry of region.target. Each is a list "
                    f"of {len(columns)}, for {', '.join(columns)}.",
                )
        if stated.sample_time and not math.isclose(stated.sample_time, spec.dt):
            raise bad_value(
                "dt",
                spec.dt,
                f"is not the {stated.sample_time:g} s at which the plant is sampled. Make them equal.",
            )

    @staticmethod
    def plant(spec: Spec, parameters: Parameters, features: tuple[str, ...]) -> Plant:
        used = entries_in_use(spec, parameters)
        return linear_plant(features, used["A"], used["B"], bool(parameters.get("sample_time")))


def entries_in_use(spec: Spec, parameters: Parameters) -> dict[str, Flags]:
    """For each matrix, the entries that are not zero throughout a run. Dispersion is in proportion."""
    stated: dict[Any, list[Any]] = {
        name: [value] for name, value in parameters.items() if np.ndim(value) == 2
    }
    for event in spec.events:
        stated.get(event.parameter, []).append(event.value)
    return {name: np.any(values, axis=0) for name, values in stated.items()}


PlantCode = UserCode | GivenFunction | Linear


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


_IN_ANY_AXES = {"spinner": SPINNER_IN_ANY_AXES, "attitude": ATTITUDE_IN_ANY_AXES}


def built_in(model: str, parameters: Parameters) -> BuiltIn | None:
    """The built-in craft of this name; None for any other plant."""
    if model == "linear" or names_python_file(model) or given_function(model):
        return None
    if model not in BUILT_IN:
        hint = suggest(model, [*BUILT_IN, "linear"])
        raise bad_value("plant.model", model, f"is no built-in plant, nor a .py file. {hint}")
    if model in _IN_ANY_AXES and np.ndim(parameters.get("inertia", 0.0)) == 2:
        return replace(BUILT_IN[model], plant=_IN_ANY_AXES[model])
    return BUILT_IN[model]


def checked_parameters(model: BuiltIn | None, given: Parameters) -> Parameters:
    """The plant's parameters, with a built-in plant's defaults filled in."""
    if model is None:
        for name, value in given.items():
            if not name.isidentifier() or keyword.iskeyword(name) or name.startswith("_"):
                raise bad_value(f"plant.{name}", value, "cannot be read as p.NAME in Python. Rename it.")
        return dict(given)
    body = validated(model.body, as_toml_value(given), ("plant",))
    body.check()
    return dict(body)


def load_user_plant(
    code: UserCode | GivenFunction,
    spec: Spec,
    parameters: Parameters,
    features: Sequence[str],
    region: Region,
    commands: Floats,
) -> Plant:
    """A record of a function may be run again from a file, and then `spec` says whether that is a map."""
    used = entries_in_use(spec, parameters)
    if isinstance(code, GivenFunction):
        plant = Plant(code.label, code.label, code.function, tuple(features), is_map=code.is_map)
        _try_out(plant, code, parameters, region.target, commands[0])
        return user_plant(plant, code.function, parameters, used, region, commands)
    imports = Imports(code.path)
    name, function = code.load(("derivative", "step"), imports)
    is_map = given[1] if (given := given_function(spec.plant.model)) else name == "step"
    plant = Plant(code.label, code.label, imports.serving(function), tuple(features), is_map=is_map)
    with imports.watching():
        _try_out(plant, code, parameters, region.target, commands[0])
        plant = user_plant(plant, function, parameters, used, region, commands)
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
        if plant.is_map:  # It may wrap the angle itself.
            here, there = here - states, there - turned
            there[:, column] -= TURN * np.round((there - here)[:, column] / TURN)
        sizes = np.nan_to_num(np.abs(here)).max(axis=0)
        if (np.abs(here - there) > 1e-3 * sizes).any():
            raise bad_value(
                "region.wraps",
                features[column],
                f"says that 2π more of it is the same state, but there {plant.name} gives other rates. "
                "Only an angle in radians can wrap, with nothing that winds up.",
            )


def _try_out(
    plant: Plant, code: UserCode | GivenFunction, parameters: Parameters, target: Floats, command: Floats
) -> None:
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
            f"the {'next values' if plant.is_map else 'rates of change'} of {', '.join(features)}."
        )
