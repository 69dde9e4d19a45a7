"""A checked scenario: the names of its features, inputs and actions, and the world that the loop flies."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from recognizer.arrays import name_features
from recognizer.errors import InputError, suggest
from recognizer.files import PathLike
from scenarios import sections
from scenarios.checking import BadValueError, bad_value, one_each, validated
from scenarios.compiling import announce_compilations
from scenarios.events import effects_of
from scenarios.loader import Document, as_toml_value, locate, overridden, read_document
from scenarios.plants import built_in, checked_parameters, load_user_plant
from scenarios.requirements import read_requirements
from scenarios.schema import VERSION, Event, Spec
from scenarios.user_code import UserCode
from sim.world import World, step_at

MOST_STEPS = 10**9
_MOST_DESIGN_STEPS = 10**6
_DESIGN_FLIGHT_IN_SETTLE_TIMES = 4

announce_compilations()


class Scenario:
    """Checking a scenario runs none of a user's code; that waits until `world` is first used.

    `source` is the name or path that it was loaded by, and `overrides` what was then changed. `folder` is where
    the files that it names are, and None for one that came out of a recorded run, which may name anything.
    """

    def __init__(
        self,
        document: Document,
        source: str,
        folder: Path | None,
        overrides: Mapping[str, Any] | None = None,
        code: UserCode | None = None,
    ) -> None:
        self.document, self.source, self.folder, self.code = document, source, folder, code
        self.overrides = dict(overrides or {})
        self.name = Path(source).name.removesuffix(".toml")
        with self.naming_file():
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
        if self.built_in is None and code is None and folder is not None:
            self.code = UserCode.read(spec.plant.model, folder)

    def __repr__(self) -> str:
        return f"<Scenario {self.name}: {len(self.feature_names)} features, {len(self.actions)} actions>"

    @property
    def title(self) -> str:
        return self.spec.title or self.name

    @property
    def files(self) -> list[Path]:
        """The user's files that the scenario is made of."""
        folder, table = self.folder or Path(), self.spec.synthesis.table
        own = [folder / f"{self.name}.toml", folder / Path(self.source).name, folder / self.spec.controller]
        return own + ([self.code.path] if self.code else []) + ([folder / table] if table else [])

    @property
    def timed_events(self) -> list[tuple[int, Event]]:
        """Each event with the step at which it acts, in order."""
        timed = ((step_at(event.time, self.dt), event) for event in self.spec.events)
        return sorted(timed, key=lambda pair: pair[0])

    @cached_property
    def world(self) -> World:
        commands = np.array(list(self.actions.values()))
        if self.built_in is not None:
            plant = self.built_in.plant
        elif self.code is not None:
            plant = load_user_plant(
                self.code, self.parameters, self.feature_names, self.region.target, commands[0]
            )
        else:
            raise InputError(
                f"This run flew the plant {self.spec.plant.model}, and opening a run never executes code. "
                "To fly it again, name that file with --code."
            )
        return World(
            plant=plant,
            parameters=self.parameters,
            dispersion=self.dispersion,
            dt=self.dt,
            steps=self.steps,
            least_substeps=self.spec.substeps,
            region=self.region,
            cost=self.cost,
            action_names=tuple(self.actions),
            commands=commands,
            disturbance=self.disturbance,
            sensors=self.sensors,
            actuators=self.actuators,
            events=self._effects,
            limits=self._limits,
        )

    @cached_property
    def design_world(self) -> World:
        """What controllers are made for: no events, and flights whose length does not follow `duration`."""
        duration = self.spec.synthesis.duration or _DESIGN_FLIGHT_IN_SETTLE_TIMES * self.region.settle
        if duration > _MOST_DESIGN_STEPS * self.dt:
            raise InputError(
                f"{self.source}: controllers would be made on flights of {duration:g} s, which is over "
                f"{_MOST_DESIGN_STEPS:,} steps of dt = {self.dt:g} s. Give a shorter synthesis.duration; its default "
                f"is {_DESIGN_FLIGHT_IN_SETTLE_TIMES} times region.settle."
            )
        return replace(self.world, events=(), limits=(), steps=max(step_at(duration, self.dt), 1))

    def with_overrides(self, overrides: Mapping[str, Any]) -> "Scenario":
        """The same scenario with dotted keys, such as `plant.sink`, set to other values."""
        for key in overrides:
            section, _, name = key.partition(".")
            known = ["model", *self.parameters]
            if section == "plant" and name and name.partition(".")[0] not in known:
                raise InputError(f"{self.source}: unknown key {key}. {suggest(name, known)}")
        code = None if {"plant", "plant.model"} & set(overrides) else self.code
        changed = self.overrides | as_toml_value(overrides)
        return Scenario(overridden(self.document, overrides), self.source, self.folder, changed, code)

    @contextmanager
    def naming_file(self) -> Iterator[None]:
        try:
            yield
        except BadValueError as error:
            raise InputError(f"{self.source}: {error}") from None

    def _read_plant(self) -> None:
        spec = self.spec
        self.built_in = model = built_in(spec.plant.model)
        self.parameters = checked_parameters(model, spec.plant.model_extra or {})
        inputs = np.size(next(iter(spec.actions.values())))
        usual_features = model.features if model else name_features(None, len(spec.region.target))
        usual_inputs = model.inputs if model else [f"u{row}" for row in range(inputs)]
        self.feature_names = sections.names(
            "features.names", spec.features.names, usual_features, "entry of region.target"
        )
        self.input_names = sections.names(
            "actuators.names", spec.actuators.names, usual_inputs, "value of an action"
        )
        self.feature_units = tuple(
            spec.features.units or (model.units if model else [""] * len(usual_features))
        )
        if len(self.feature_units) != len(usual_features):
            raise bad_value(
                "features.units", spec.features.units, f"should have {len(usual_features)} units."
            )
        self.state_names = model.plant.states if model else self.feature_names
        wheels = [model.inputs.index(wheel) for wheel in model.wheels] if model else []
        self.actuators = sections.actuators(spec.actuators, self.input_names, wheels)

    def _read_tables(self) -> None:
        spec, features, inputs = self.spec, self.feature_names, self.input_names
        self.actions = {
            name: one_each(f"actions.{name}", np.atleast_1d(command).tolist(), inputs)
            for name, command in spec.actions.items()
        }
        self.region = sections.region(spec.region, features)
        self.cost = sections.cost(spec.cost, features, inputs)
        self.disturbance = sections.noise(spec.disturbance, "disturbance", inputs)
        self.sensors = sections.sensors(spec.sensors, features, spec.dt)
        self.dispersion = sections.dispersion(spec.dispersion, self.parameters)
        self.switching = sections.switching(spec.switching, features, inputs)
        self.requirements, self._limits = read_requirements(spec.requirements, features, spec.region.settle)
        timed = [
            (step_at(event.time, spec.dt), effect)
            for number, event in enumerate(spec.events)
            for effect in effects_of(event, self, f"events.{number}")
        ]
        self._effects = tuple(sorted(timed, key=lambda pair: pair[0]))


def scenario(source: Scenario | PathLike, overrides: Mapping[str, Any] | None = None) -> Scenario:
    """Load a shipped scenario by name, or a TOML file by path, and set the dotted keys in `overrides`."""
    if not isinstance(source, Scenario):
        path = locate(os.fspath(source))
        source = Scenario(read_document(path), os.fspath(source), path.parent.absolute())
    return source.with_overrides(overrides) if overrides else source
