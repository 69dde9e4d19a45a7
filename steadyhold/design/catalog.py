"""Controllers by name, and turning whatever a user gives as a controller into one that flies a scenario."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from steadyhold.design import peers
from steadyhold.design.alarms import fault_alarm
from steadyhold.design.companion_fits import companion
from steadyhold.design.synthesize import switching_family, synthesize, teacher, tuned_law
from steadyhold_controllers import stored
from steadyhold_controllers.alarm.fault_alarm import FaultAlarm
from steadyhold_controllers.callables import callable_policy
from steadyhold_controllers.classical.switching_law import SwitchingLaw
from steadyhold_controllers.classifier_policies import classifier_policy
from steadyhold_controllers.companion_policies import companion_policy
from steadyhold_controllers.controller import Controller, no_control
from steadyhold_controllers.fresh_copy import fresh_copy
from steadyhold_core.errors import InputError, suggest
from steadyhold_core.files import user_path
from steadyhold_recognizer.classifier import Classifier
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_scenarios.imports import Imports
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.user_code import UserCode, names_python_file
from steadyhold_sim.loop.policy import Policy


@dataclass(frozen=True)
class Entry:
    summary: str
    make: Callable[[Scenario], Any]
    """Gives a model that `bind` can fly, or a ready policy."""


CONTROLLERS = {
    "avo": Entry("the synthesized rule list", synthesize),
    "avo-literal": Entry("the dissertation's own synthesis, from intervals alone", peers.literal),
    "teacher": Entry("look-ahead on a cost to go; labels the precedents", lambda s: teacher(s).policy()),
    "deadband": Entry("tuned thresholds on each input's signal", partial(tuned_law, kind="deadband")),
    "schmitt": Entry("tuned phase plane with a Schmitt trigger", partial(tuned_law, kind="schmitt")),
    "lqr-pwpf": Entry("tuned LQR, quantized by a PWPF modulator", partial(tuned_law, kind="lqr-pwpf")),
    "partitions": Entry("random partitions, which learn in flight", partial(companion, kind="partitions")),
    "potential": Entry("potential functions on the same precedents", partial(companion, kind="potential")),
    "template": Entry("a polynomial law of a few terms", partial(companion, kind="template")),
    "alarm": Entry("the rule list, and a second that takes over on a thruster's fault", fault_alarm),
    "tree": Entry("scikit-learn's tree on the same precedents (extra)", partial(peers.scikit_learn, "tree")),
    "nearest": Entry(
        "scikit-learn's nearest neighbour on them (extra)", partial(peers.scikit_learn, "nearest")
    ),
    "none": Entry("no control", lambda scenario: no_control(scenario.world)),
}


def controller_for(scenario: Scenario, given: Any = None) -> Controller:
    """`given` is a name, a .json or .py file, a classifier or a callable; None is the scenario's own choice."""
    folder = Path()
    if given is None:
        given, folder = scenario.spec.controller, scenario.folder or folder
        if scenario.folder is None and names_python_file(given):
            raise InputError(
                f"This scenario came from a run, and may not execute {given}. Name the controller."
            )
    if isinstance(given, Controller):
        return given
    if not isinstance(given, str | os.PathLike):
        return bind(scenario, name_of(given), given)
    name = os.fspath(given)
    if name in CONTROLLERS:
        return bind(scenario, name, CONTROLLERS[name].make(scenario))
    if names_python_file(name):
        return bind(scenario, name, UserCode.read(name, folder))
    if not (Path(name).suffix or (folder / name).exists()):
        raise InputError(f"{name}: no such controller or file. {suggest(name, CONTROLLERS)}")
    return bind(scenario, name, stored.load(folder / user_path(name)))


def bind(scenario: Scenario, name: str, model: Any) -> Controller:
    actions = scenario.actions
    if isinstance(model, Policy):
        return Controller(name, model)
    if isinstance(model, SwitchingLaw):
        return Controller(
            name, switching_family(scenario, model.kind).checked_policy(model.parameters), model
        )
    if isinstance(model, FaultAlarm):
        return Controller(name, model.policy(scenario.feature_names, actions), model)
    if isinstance(model, Classifier):
        return Controller(name, companion_policy(model, scenario.feature_names, actions), model)
    if hasattr(model, "predict"):
        policy = classifier_policy(model, scenario.feature_names, actions)
        return Controller(name, policy, model, is_users_code=not (policy.is_compiled or name in CONTROLLERS))
    if isinstance(model, UserCode):

        def reloaded() -> Policy:
            imports = Imports(model.path)
            function = model.load("decide", imports)
            with imports:
                policy = callable_policy(
                    function() if isinstance(function, type) else function, name, actions
                )
            return replace(policy, decide=imports.serving(policy.decide))

        return Controller(name, reloaded(), model, fresh=reloaded, is_users_code=True)
    if callable(model):

        def copied() -> Policy:
            return callable_policy(fresh_copy(model, name), name, actions)

        return Controller(
            name, callable_policy(model, name, actions), model, fresh=copied, is_users_code=True
        )
    raise InputError(
        f"{model!r} is not a controller. Give a name such as 'avo', a recognizer, a .json or .py file, "
        "or a function from the measured state to an action's name."
    )


def name_of(model: Any) -> str:
    if isinstance(model, Recognizer):
        return "recognizer"
    return str(getattr(model, "kind", getattr(model, "__name__", type(model).__name__)))
