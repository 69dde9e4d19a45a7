"""Flying one run, in closed loop or open."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from steadyhold.design.catalog import controller_for
from steadyhold.design.synthesize import checked_seed
from steadyhold.runs.run import ControllerRecord, Run
from steadyhold.runs.size import check_recordable
from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike
from steadyhold_core.progress import task
from steadyhold_recognizer.names import action_index
from steadyhold_recognizer.states import as_numbers
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.scenario import scenario as load_scenario
from steadyhold_sim.loop.batch import Batch
from steadyhold_sim.loop.open_loop import propagate_world
from steadyhold_sim.loop.stages import Trace

_STEPS_BETWEEN_REPORTS = 200_000


def simulate(
    scenario: Scenario | PathLike,
    controller: Any = None,
    seed: int = 0,
    *,
    run: int = 0,
    start: ArrayLike | None = None,
) -> Run:
    """Fly and record run number `run` of `seed`: the same one, bit for bit, as in a campaign.

    `controller` is a recognizer, a name, a file or a callable; by default the scenario's own. `start` gives
    the starting features in place of drawn ones.
    """
    scenario, seed, run = load_scenario(scenario), checked_seed(seed), checked_seed(run, "run")
    check_recordable(scenario)
    first = None if start is None else checked_vector("start", start, scenario.feature_names)
    flown = controller_for(scenario, controller)
    batch = Batch(scenario.world, flown.policy, seed, [run], None if first is None else first[None])
    is_fast = flown.policy.is_compiled and scenario.world.is_compiled
    if scenario.steps * batch.lanes.motion.substeps > _STEPS_BETWEEN_REPORTS / (1 if is_fast else 20):
        with task("Flying") as report:
            trace = batch.record(scenario.steps, report)
    else:
        trace = batch.record(scenario.steps)
    only = Trace(*(rows[0] for rows in trace))
    metrics = {name: values[0].item() for name, values in batch.metrics().items()}
    plant_sha256 = scenario.code.sha256 if scenario.code else None
    return Run(
        scenario,
        ControllerRecord.of(flown),
        seed,
        run,
        first,
        *only,
        metrics,
        plant_sha256,
        batch.faults.get(0),
    )


def propagate(
    scenario: Scenario | PathLike, state: ArrayLike, commands: Any, dt: float | None = None
) -> Floats:
    """The plant alone, with no noise: each of N `commands` is held for `dt`, giving N + 1 states.

    A command is a vector of the plant's inputs, or an action's name.
    """
    scenario = load_scenario(scenario)
    inputs, names = scenario.input_names, list(scenario.actions)
    step = scenario.dt if dt is None else dt
    if not (isinstance(step, int | float | np.number) and 0 < step < np.inf):
        raise InputError(f"dt = {dt!r}. Give a positive number of seconds.")
    # A data frame is no listing, though iterating over it gives strings: its columns' names.
    is_sequence = isinstance(commands, Sequence) and not isinstance(commands, str)
    is_listing = is_sequence or getattr(commands, "ndim", None) == 1
    if is_listing and all(isinstance(command, str) for command in commands):
        commands = scenario.world.commands[[action_index(command, names) for command in commands]]
    table = as_numbers(commands, "The commands")
    table = table[:, None] if table.ndim == len(inputs) == 1 else table
    if table.ndim != 2 or table.shape[1] != len(inputs) or not np.isfinite(table).all():
        raise InputError(f"The commands have shape {table.shape}. Give finite rows of {', '.join(inputs)}.")
    return propagate_world(
        scenario.world, checked_vector("state", state, scenario.state_names), table, float(step)
    )


def checked_vector(what: str, given: ArrayLike, names: Sequence[str]) -> Floats:
    values = as_numbers(given, f"The {what}")
    if values.shape != (len(names),) or not np.isfinite(values).all():
        raise InputError(f"{what} = {values.tolist()}. Give a finite number for each of {', '.join(names)}.")
    return values.copy()
