"""Simulating the plant alone, in open loop."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from steadyhold.runs.prechecks import checked_vector
from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike
from steadyhold_recognizer.names import action_index
from steadyhold_recognizer.states import as_numbers
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.scenario import scenario as load_scenario
from steadyhold_sim.loop.open_loop import propagate_world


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
