"""A checked scenario: the names of its features, inputs and actions, and the world that the loop simulates."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError, suggest
from steadyhold_core.files import PathLike, user_path
from steadyhold_core.jit.announcing import announce_compilations
from steadyhold_recognizer.states import name_features
from steadyhold_scenarios import design_runs, sections
from steadyhold_scenarios.checking import BadValueError, bad_value, one_each, validated
from steadyhold_scenarios.events import effects_of
from steadyhold_scenarios.findings import Findings
from steadyhold_scenarios.formulas import read_constraints, read_signals
from steadyhold_scenarios.inputs import InputLevels, actions_of, outline, picked_levels
from steadyhold_scenarios.loader import (
    SHIPPED,
    Document,
    as_toml_value,
    locate,
    over_base,
    overridden,
    read_with_bases,
    shipped_names,
)
from steadyhold_scenarios.notebook_view import scenario_html
from steadyhold_scenarios.plants import (
    Linear,
    PlantCode,
    built_in,
    check_wraps,
    checked_parameters,
    load_user_plant,
)
from steadyhold_scenarios.references import shareable, with_files_renamed
from steadyhold_scenarios.requirements import read_requirements
from steadyhold_scenarios.schema import VERSION, CostTable, Event, Spec
from steadyhold_scenarios.systems import with_plant_stated
from steadyhold_scenarios.user_code import UserCode, given_function, split_reference
from steadyhold_sim.effects import Effect, Retarget
from steadyhold_sim.goal import Cost, default_cost
from steadyhold_sim.hardware.actuators import idle_action
from steadyhold_sim.metrics.setpoints import TargetSchedule
from steadyhold_sim.world import World, step_at

MOST_STEPS = 10**9

announce_compilations()


class Scenario:
    """Checking a scenario runs none of a user's code; that waits until `world` is first used.

    `source` is the name or path that it was loaded by, and `overrides` what was then changed. `folder` is where
    the files that it names are, and None for one that came out of a recorded run, which may name anything.
    `read_from` are the files that the document came from.
    """

    def __init__(
        self,
        document: Document,
        source: str,
        folder: Path | None,
        overrides: Mapping[str, Any] | None = None,
        code: PlantCode | None = None,
        read_from: Sequence[Path] = (),
    ) -> None:
        self._read_from = tuple(read_from)
        self.source, self.folder = source, folder
        self.name = Path(source).name.removesuffix(".toml")
        with self.naming_file():
            document, function = with_plant_stated(document)
            self.document, self.code = document, function or code
            self.overrides = _as_stated(overrides or {}, document)
            if isinstance(version := document.get("version"), int) and version != VERSION:
                raise bad_value(
                    "version", version, f"is not {VERSION}, which this Steadyhold reads. Upgrade it."
                )
            self.spec = spec = validated(Spec, document)
            self.dt, self.duration = spec.dt, spec.duration
            if not spec.dt <= spec.duration <= MOST_STEPS * spec.dt:
                raise bad_value(
                    "duration", spec.duration, f"should be 1 to {MOST_STEPS:,} steps of dt = {spec.dt:g} s."
                )
            self.steps = step_at(spec.duration, spec.dt)
            self._read_plant()
            self._read_tables()
        if spec.plant.model == "linear":
            self.code = Linear()
        elif self.built_in is None and self.code is None and folder and not given_function(spec.plant.model):
            self.code = UserCode.read(spec.plant.model, folder)

    def __repr__(self) -> str:
        choices = f"{len(self.input_names)} inputs" if self._ranges else f"{len(self.actions)} actions"
        return f"<Scenario {self.name}: {len(self.feature_names)} features, {choices}>"

    def _repr_html_(self) -> str:
        names = self.feature_names, self.feature_units, self.input_names
        return scenario_html(self.title, self.spec, self.region, *names)

    @property
    def title(self) -> str:
        return self.spec.title or self.name

    @property
    def files(self) -> list[Path]:
        """The files that the scenario is made of: its own, its bases, its plant, controller and table."""
        spec, folder = self.spec, self.folder or Path()
        named = filter(None, (spec.plant.model, spec.controller, spec.synthesis.table))
        paths = (folder / user_path(split_reference(name)[0]) for name in named)
        return list(dict.fromkeys([*self._read_from, *filter(os.path.isfile, paths)]))

    @property
    def files_drawn_on(self) -> list[Path]:
        """Those, and the modules and data of a user's plant, which is loaded to find them."""
        return [*self.files, *(self.world.plant.files if self.code else ())]

    @property
    def timed_events(self) -> list[tuple[int, Event]]:
        """Each event with the step at which it acts, in order."""
        timed = ((step_at(event.time, self.dt), event) for event in self.spec.events)
        return sorted(timed, key=lambda pair: pair[0])

    @cached_property
    def actions(self) -> dict[str, Floats]:
        """Each action's command. Where an input is a range, this loads the plant to pick its levels."""
        return actions_of(self._levels) if self._ranges else self._stated_actions

    @cached_property
    def cost(self) -> Cost:
        """The default one loads the plant to find its resting input."""
        if self._stated_cost:
            return self._stated_cost
        usual = default_cost(self.region, _commands(self.actions), self._outline.rest)
        return usual._replace(switch=self._switch)

    @cached_property
    def idle(self) -> int:
        """The place of the action that does least."""
        return idle_action(self.actions.values(), self.cost.rest)

    @cached_property
    def found(self) -> Findings:
        """The resting input, and the cost and levels that the scenario left open."""
        rest = dict(zip(self.input_names, self._outline.rest.tolist(), strict=True))
        weights = {key: values.tolist() for key, values in self.cost._asdict().items()}
        levels = {name: list(self._levels[name]) for name in self._ranges}
        return Findings(rest, None if self._stated_cost else weights, levels)

    @cached_property
    def world(self) -> World:
        with self.naming_file():
            events = self._effects()
        names, commands = tuple(self.actions), _commands(self.actions)
        return replace(self._outline, cost=self.cost, action_names=names, commands=commands, events=events)

    @property
    def design_duration(self) -> float:
        return design_runs.design_duration(self.spec, self.region.settle)

    @cached_property
    def design_world(self) -> World:
        """What controllers are made for."""
        steps = design_runs.design_steps(self.design_duration, self.dt, self.source)
        return design_runs.design_world(self.world, steps, self.schedule.settle)

    def with_overrides(self, overrides: Mapping[str, Any]) -> "Scenario":
        """The same scenario with dotted keys, such as `plant.sink`, set to other values."""
        for key in overrides:
            section, _, name = key.partition(".")
            known = ["model", *self.parameters]
            if section == "plant" and name and name.partition(".")[0] not in known:
                raise InputError(f"{self.source}: unknown key {key}. {suggest(name, known)}")
        code = None if {"plant", "plant.model"} & set(overrides) else self.code
        changed = self.overrides | as_toml_value(overrides)
        document = overridden(self.document, overrides)
        return Scenario(document, self.source, self.folder, changed, code, self.files)

    def pinned(self) -> "Scenario":
        """The same scenario with what was found written out, so that it stays when the plant is changed or gone."""
        if self._stated_cost and not self._ranges:
            return self
        document = dict(self.document)
        document["cost"] = self.found.cost or document["cost"]
        if self._ranges:
            document["inputs"] = document["inputs"] | self.found.levels
        return Scenario(document, self.source, self.folder, self.overrides, self.code, self.files)

    def shareable(self) -> "Scenario":
        """As a stored run or a report has it: with no absolute path, and so with no folder to find files in."""
        source = shareable(self.source)
        if source != self.source and source in shipped_names():
            source += ".toml"
        document, overrides = (
            with_files_renamed(each, shareable) for each in (self.pinned().document, self.overrides)
        )
        return Scenario(document, source, None, overrides, self.code)

    @contextmanager
    def naming_file(self) -> Iterator[None]:
        try:
            yield
        except BadValueError as error:
            raise InputError(f"{self.source}: {error}") from None

    @cached_property
    def _outline(self) -> World:
        """The world as far as it is stated. What is left open is found in it."""
        commands = _commands(self._stated_actions)
        if self.built_in is not None:
            plant = self.built_in.plant
        elif isinstance(self.code, Linear):
            plant = Linear.plant(self.spec, self.parameters, self.feature_names)
        elif self.code is not None:
            stated = self.spec, self.parameters, self.feature_names
            plant = load_user_plant(self.code, *stated, self.region, commands)
        else:
            raise InputError(
                f"This run simulated the plant {self.spec.plant.model}, and opening a run never executes code. "
                "To run it again, name that file with --code."
            )
        with self.naming_file():
            check_wraps(plant, self.parameters, self.region, commands, self.feature_names)
        return World(
            plant=plant,
            parameters=self.parameters,
            dispersion=self.dispersion,
            dt=self.dt,
            steps=self.steps,
            least_substeps=self.spec.substeps,
            region=self.region,
            cost=self._stated_cost or default_cost(self.region, commands, np.zeros(commands.shape[1])),
            action_names=tuple(self._stated_actions),
            commands=commands,
            disturbance=self.disturbance,
            load=self.load,
            sensors=self.sensors,
            actuators=self.actuators,
            tolerance=self.spec.tolerance,
            limits=self._limits,
            constraints=self.constraints,
        )

    @cached_property
    def _levels(self) -> InputLevels:
        return picked_levels(outline(self.spec.inputs, self.input_names), self._ranges, self._outline)

    def _effects(self, with_actions: bool = True) -> tuple[tuple[int, Effect], ...]:
        timed = [
            (step_at(event.time, self.dt), effect)
            for number, event in enumerate(self.spec.events)
            if with_actions or event.action is None
            for effect in effects_of(event, self, f"events.{number}")
        ]
        return tuple(sorted(timed, key=lambda pair: pair[0]))

    def _read_plant(self) -> None:
        spec = self.spec
        self.built_in = model = built_in(spec.plant.model, spec.plant.model_extra or {})
        self.parameters = checked_parameters(model, spec.plant.model_extra or {})
        if bool(spec.actions) == bool(spec.inputs):
            problem = "both are given" if spec.actions else "actions is missing"
            raise BadValueError(
                f"{problem}. Give either [actions] by name, or [inputs] with the levels of each."
            )
        unnamed = [f"u{row}" for row in range(np.size(next(iter(spec.actions.values()), ())))]
        usual_features = model.features if model else name_features(None, len(spec.region.target))
        usual_inputs = model.inputs if model else list(spec.inputs) or unnamed
        self.feature_names = sections.names(
            "features.names", spec.features.names, usual_features, "entry of region.target"
        )
        self.input_names = sections.names(
            "actuators.names", spec.actuators.names, usual_inputs, "value of an action"
        )
        if spec.plant.model == "linear":
            Linear.check(spec, self.feature_names, self.input_names)
        self.feature_units = tuple(
            spec.features.units or (model.units if model else [""] * len(usual_features))
        )
        if len(self.feature_units) != len(usual_features):
            raise bad_value(
                "features.units", spec.features.units, f"should have {len(usual_features)} units."
            )
        self.state_names = model.plant.states if model else self.feature_names
        wheels = [model.inputs.index(wheel) for wheel in model.wheels] if model else []
        has_thrusters = model is not None or _speaks_of_thrusters(spec, self.input_names)
        self.actuators = sections.actuators(spec.actuators, self.input_names, wheels, has_thrusters, spec.dt)

    def _read_tables(self) -> None:
        spec, features, inputs = self.spec, self.feature_names, self.input_names
        self._ranges = [name for name, levels in spec.inputs.items() if isinstance(levels, dict)]
        self._stated_actions = {
            name: one_each(f"actions.{name}", np.atleast_1d(command).tolist(), inputs)
            for name, command in spec.actions.items()
        } or actions_of(outline(spec.inputs, inputs))
        self.region = sections.region(spec.region, features)
        self.constraints = read_constraints(spec.constraints, features, self.region)
        self.signals = read_signals(spec.signals, features)
        # A price on switching alone is added to the default cost.
        has_own_weights = spec.cost is not None and spec.cost.model_fields_set != {"switch"}
        stated_cost = sections.cost(spec.cost or CostTable(), features, inputs, self.region.is_free)
        self._stated_cost, self._switch = stated_cost if has_own_weights else None, stated_cost.switch
        self.disturbance = sections.noise(spec.disturbance, "disturbance", inputs)
        self.load = sections.load(spec.disturbance, inputs)
        self.sensors = sections.sensors(spec.sensors, features, spec.dt)
        self.output_names = tuple(spec.sensors.measures or features)
        self.dispersion = sections.dispersion(spec.dispersion, self.parameters)
        self.switching = sections.switching(spec.switching, features, inputs)
        effects = self._effects(with_actions=not self._ranges)  # Levels not yet picked have no names.
        changes = [(step, effect.target) for step, effect in effects if isinstance(effect, Retarget)]
        self.schedule = TargetSchedule(self.region.target, step_at(self.region.settle, spec.dt), changes)
        self.region = sections.reaching(self.region, [target for _, target in changes])
        self.requirements, self._limits = read_requirements(
            spec.requirements, features, spec.region.settle, self.constraints, len(changes)
        )


def _speaks_of_thrusters(spec: Spec, inputs: Sequence[str]) -> bool:
    """If not, a user's plant has no propellant."""
    stated = spec.actuators
    return (
        bool(stated.model_fields_set & {"specific_impulse", "arm"})
        or (stated.wheels is not None and not set(inputs) <= set(stated.wheels))
        or any(requirement.metric == "propellant" for requirement in spec.requirements)
    )


def _commands(actions: Mapping[str, Floats]) -> Floats:
    return np.array(list(actions.values()))


def _as_stated(overrides: Mapping[str, Any], document: Document) -> dict[str, Any]:
    """With what the document states in place of a plant that was given as an object."""
    stated = dict(overrides)
    if "plant" in stated:
        stated["plant"] = document.get("plant")
    if "plant.model" in stated:
        stated["plant.model"] = document["plant"]["model"]
    return stated


def scenario(
    source: Scenario | PathLike | Mapping[str, Any], overrides: Mapping[str, Any] | None = None
) -> Scenario:
    """Load a TOML file by path, a shipped scenario by name or a dict, and set the dotted keys in `overrides`.

    A dict has a file's keys. Its `plant.model` may also be a function, or a system of python-control or SciPy.
    """
    if isinstance(source, Mapping):
        document, files = over_base(as_toml_value(source), Path("scenario"))
        source = Scenario(document, "scenario", Path.cwd(), read_from=files[1:])
    elif not isinstance(source, Scenario):
        path = locate(os.fspath(source))
        document, files = read_with_bases(path)
        name = path.stem if path.parent == SHIPPED else os.fspath(source)
        if path.parent != SHIPPED and name in shipped_names():
            name = path.name  # In messages and records, the bare name would stand for the shipped one.
        source = Scenario(document, name, path.parent.absolute(), read_from=files)
    return source.with_overrides(overrides) if overrides else source
