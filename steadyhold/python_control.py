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
from steadyhold_sim.hardware.dwell import DwellLanes, keep_dwell, start_dwell
from steadyhold_sim.loop.estimating import NO_ESTIMATOR, EstimatorLanes, estimate, start_estimator


def to_control(scenario: Scenario | PathLike, controller: Any = None, name: str = "controller") -> Any:
    """A `control.nlsys` with the period `dt`, from the readings to the commands, under the scenario's names.

    Its state is the last action and the memory of the controller, its estimator and any dwell. That is zero at the
    start of a run. It holds the first target.
    """
    try:
        control = import_module("control")
    except ImportError as error:
        raise InputError("This needs python-control: pip install control.") from error
    scenario = load_scenario(scenario)
    bound, commands, idle = controller_for(scenario, controller), scenario.world.commands, scenario.idle
    if bound.runs_alone:
        raise InputError(
            f"{bound.name} is Python code that may remember its calls, and python-control calls a system many times "
            "a step. Wrap it in control.nlsys yourself."
        )
    policy, estimator, world = bound.policy, bound.estimator, scenario.world
    dwell_steps = world.actuators.dwell_steps(scenario.dt)

    def blank() -> tuple[DwellLanes, EstimatorLanes]:
        estimating = NO_ESTIMATOR if estimator is None else start_estimator(estimator, commands[idle], 1)
        return start_dwell(dwell_steps, commands, 1), estimating

    ends = np.cumsum(
        [1, policy.memory_rows, len(blank()[0].wait), int(estimator is not None), len(blank()[1].work)]
    )

    def update(_time: float, state: Floats, readings: Floats, _params: Any) -> Floats:
        last, memory, wait, step, work = np.split(np.array(state[:, None], float), ends[:-1])
        (dwell, estimating), measured = blank(), np.array(readings[:, None], float)
        before = (idle + last[0].round()).astype(np.int32)
        if estimator is not None:
            estimating.work[:] = work if step.item() else estimating.work
            estimating.readings[:], measured = measured, estimating.seen
            estimate(estimating, int(step.item()), commands.T, before)
        action, dwell.wait[:] = before.copy(), wait
        policy.decide(policy.params, memory, measured, action)
        if len(wait):
            keep_dwell(dwell, before, action)
        return np.concatenate([action - idle, memory, dwell.wait, step + 1, estimating.work], axis=None)

    def output(time: float, state: Floats, measured: Floats, params: Any) -> Floats:
        return np.array(commands[idle + round(update(time, state, measured, params)[0])])

    # An expression is no name of a signal there.
    readings = [
        name if name.isidentifier() else f"y[{place}]" for place, name in enumerate(scenario.output_names)
    ]
    signals = {"inputs": readings, "outputs": list(scenario.input_names)}
    return control.nlsys(update, output, states=int(ends[-1]), dt=scenario.dt, name=name, **signals)
