"""Controllers by name, and turning whatever a user gives as a controller into one that controls a scenario."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from steadyhold.design import peers
from steadyhold.design.alarms import fault_alarm
from steadyhold.design.companion_fits import companion
from steadyhold.design.estimation import designed
from steadyhold.design.synthesize import synthesize
from steadyhold.design.teaching import teacher, tuned_law
from steadyhold.export.c_controller import CFileController
from steadyhold_controllers import stored
from steadyhold_controllers.controller import Controller, NoControl, PolicyController
from steadyhold_controllers.kinds.alarm_controller import AlarmController
from steadyhold_controllers.kinds.companion_controller import (
    CompanionController,
    PartitionsController,
    PolynomialController,
    PotentialController,
)
from steadyhold_controllers.kinds.python_controllers import (
    FunctionController,
    PredictorController,
    callable_policy,
)
from steadyhold_controllers.kinds.rule_list_controller import RuleListController
from steadyhold_controllers.kinds.switching_controller import SwitchingController
from steadyhold_core.errors import InputError, suggest
from steadyhold_core.files import user_path
from steadyhold_recognizer.names import places_named
from steadyhold_scenarios.imports import Imports
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.user_code import UserCode, names_python_file
from steadyhold_sim.estimator import Estimator
from steadyhold_sim.loop.policy import Policy


class PythonFileController(Controller):
    """The file is loaded anew for each run."""

    model: UserCode
    model_type, is_users_code, runs_alone = UserCode, True, True

    def __init__(self, name: str, model: UserCode, scenario: Scenario) -> None:
        super().__init__(name, model, scenario)
        self.sha256 = model.sha256

    def new_policy(self) -> Policy:
        imports = Imports(self.model.path)
        _, function = self.model.load(("decide",), imports)
        with imports:
            function = function() if isinstance(function, type) else function
            policy = callable_policy(function, self.name, self.scenario.actions)
        return replace(policy, decide=imports.serving(policy.decide))


KINDS: tuple[type[Controller], ...] = (
    *(Controller, PolicyController, RuleListController, SwitchingController, AlarmController),
    *(PartitionsController, PotentialController, PolynomialController, CompanionController),
    *(CFileController, PythonFileController, PredictorController, FunctionController),
)
"""A model is run by the first that takes it."""


@dataclass(frozen=True)
class Entry:
    summary: str
    make: Callable[[Scenario], Any]
    """Gives a model that one of `KINDS` takes, or a controller."""


def _estimating(make: Callable[[Scenario], Policy]) -> Callable[[Scenario], Policy]:
    """For a policy that is made on what the scenario's estimator shows."""
    return lambda scenario: replace(make(scenario), estimator=designed(scenario).world.estimator)


CONTROLLERS = {
    "avo": Entry("the synthesized decision list", synthesize),
    "avo-literal": Entry(
        "the dissertation's own synthesis, from intervals alone", _estimating(peers.literal)
    ),
    "teacher": Entry(
        "look-ahead on a cost to go; labels the precedents", _estimating(lambda s: teacher(s).policy())
    ),
    "deadband": Entry("tuned thresholds on each input's signal", partial(tuned_law, kind="deadband")),
    "schmitt": Entry("tuned phase plane with a Schmitt trigger", partial(tuned_law, kind="schmitt")),
    "lqr-pwpf": Entry("tuned LQR, quantized by a PWPF modulator", partial(tuned_law, kind="lqr-pwpf")),
    "pid-pwm": Entry(
        "tuned PID with anti-windup, and pulse-width modulation", partial(tuned_law, kind="pid-pwm")
    ),
    "lqr-look-ahead": Entry("the action of least tuned LQR value", partial(tuned_law, kind="lqr-look-ahead")),
    "partitions": Entry(
        "random partitions, which learn from corrections", partial(companion, kind="partitions")
    ),
    "potential": Entry("potential functions on the same precedents", partial(companion, kind="potential")),
    "template": Entry("a polynomial law of a few terms", partial(companion, kind="template")),
    "alarm": Entry("the rule list, and a second that takes over on a thruster's fault", fault_alarm),
    "tree": Entry(
        "scikit-learn's tree on the same precedents (extra)", _estimating(partial(peers.scikit_learn, "tree"))
    ),
    "viper": Entry(
        "its tree, trained by imitation on the states that it visits (extra)", _estimating(peers.viper)
    ),
    "nearest": Entry(
        "scikit-learn's nearest neighbour on them (extra)",
        _estimating(partial(peers.scikit_learn, "nearest")),
    ),
    "none": Entry("no control", lambda scenario: NoControl("none", None, scenario)),
}


def controller_for(scenario: Scenario, given: Any = None) -> Controller:
    """`given` is a name, a .json, .py or .c file, a classifier or a callable; None is the scenario's own choice."""
    folder = Path()
    if given is None:
        given, folder = scenario.spec.controller, scenario.folder or folder
        if scenario.folder is None and _names_code(given):
            raise InputError(
                f"This scenario came from a run, and may not execute {given}. Name the controller."
            )
    if not isinstance(given, str | os.PathLike):
        return bind(scenario, name_of(given), given)
    name = os.fspath(given)
    if name in CONTROLLERS:
        return bind(scenario, name, CONTROLLERS[name].make(scenario))
    if _names_code(name):
        return bind(scenario, name, UserCode.read(name, folder))
    if not (Path(name).suffix or (folder / name).exists()):
        files = [name + suffix for suffix in (".json", ".py", ".c") if (folder / (name + suffix)).is_file()]
        advice = f"Did you mean {files[0]!r}?" if files else suggest(name, CONTROLLERS)
        raise InputError(f"{name}: no such controller or file. {advice}")
    return bind(scenario, name, stored.load(folder / user_path(name)))


def _names_code(name: str) -> bool:
    return names_python_file(name) or name.endswith(".c")


def bind(scenario: Scenario, name: str, model: Any, estimator: Estimator | None = None) -> Controller:
    """Ready to run: a model that does not fit the scenario is refused now."""
    controller = with_estimator(scenario, name, model, estimator)
    controller.name = name
    _ = controller.policy
    return controller


def with_estimator(scenario: Scenario, name: str, model: Any, lent: Estimator | None = None) -> Controller:
    """A model that has no estimator, and reads what only one can give, gets `lent` or else the scenario's."""
    controller = model if isinstance(model, Controller) else kind_of(model)(name, model, scenario)
    if controller.estimator is None and _needs_estimator(controller.wanted_names, scenario):
        controller.estimator = lent or designed(scenario).world.estimator
    return controller


def _needs_estimator(wanted: Sequence[str], scenario: Scenario) -> bool:
    added = [f"{role}_{name}" for role in ("rest", "last") for name in scenario.input_names]
    unmeasured = [name for name in (*scenario.feature_names, *added) if name not in scenario.output_names]
    return any(places_named(name, unmeasured) for name in wanted)


def kind_of(model: Any) -> type[Controller]:
    for kind in KINDS:
        if kind.takes(model):
            return kind
    raise InputError(
        f"{model!r} is not a controller. Give a name such as 'avo', a recognizer, a .json or .py file, "
        "or a function from the measured state to an action's name."
    )


def name_of(model: Any) -> str:
    return model.name if isinstance(model, Controller) else kind_of(model).name_of(model)
