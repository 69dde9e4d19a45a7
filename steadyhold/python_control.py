"""A controller as a discrete-time system of python-control."""

from importlib import import_module
from typing import Any

import numpy as np

from steadyhold.design.catalog import controller_for
from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.scenario import scenario as load_scenario


def to_control(scenario: Scenario | PathLike, controller: Any = None, name: str = "controller") -> Any:
    """A `control.nlsys` with the period `dt`, from the measured features to the commands, under the scenario's names.

    Its state is the last action and the controller's memory, and is zero at the start of a run.
    """
    try:
        control = import_module("control")
    except ImportError as error:
        raise InputError("This needs python-control: pip install control.") from error
    scenario = load_scenario(scenario)
    bound, commands, idle = controller_for(scenario, controller), scenario.world.commands, scenario.idle
    if bound.flies_alone:
        raise InputError(
            f"{bound.name} is Python code that may remember its calls, and python-control calls a system many times "
            "a step. Wrap it in control.nlsys yourself."
        )
    policy = bound.policy

    def update(_time: float, state: Floats, measured: Floats, _params: Any) -> Floats:
        action, memory = np.array([idle + round(state[0])], np.int32), np.array(state[1:, None], float)
        policy.decide(policy.params, memory, np.array(measured[:, None], float), action)
        return np.append(action - idle, memory)

    def output(time: float, state: Floats, measured: Floats, params: Any) -> Floats:
        return np.array(commands[idle + round(update(time, state, measured, params)[0])])

    signals = {"inputs": list(scenario.feature_names), "outputs": list(scenario.input_names)}
    return control.nlsys(update, output, states=1 + policy.memory_rows, dt=scenario.dt, name=name, **signals)
