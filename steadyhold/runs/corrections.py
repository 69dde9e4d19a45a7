"""What a pilot taught in a run, as precedents."""

import copy

import numpy as np

from steadyhold.runs.run import Run
from steadyhold_controllers.companion_policies import teach
from steadyhold_core.errors import InputError
from steadyhold_recognizer.methods.partitions.random_partitions import Partitions
from steadyhold_recognizer.tables.table import Table


def timed_corrections(run: Run) -> list[tuple[int, str]]:
    """The step and the action of each `correct` event that took place, in order."""
    timed = run.scenario.timed_events
    return [
        (step, str(event.action)) for step, event in timed if event.kind == "correct" and step < run.steps
    ]


def corrections(run: Run) -> Table:
    """The measured state and the action of each correction."""
    timed = timed_corrections(run)
    states = run.measured[[step for step, _ in timed]]
    actions = np.array([action for _, action in timed], str)
    return Table(states, actions, run.scenario.feature_names)


def corrected(run: Run) -> Partitions:
    """The run's controller as it was at the end, with the corrections among its precedents."""
    if not isinstance(run.controller.model, Partitions):
        raise InputError(
            f"This run flew {run.controller.name}, which does not learn in flight. Partitions do."
        )
    model, table, names = copy.copy(run.controller.model), corrections(run), list(run.scenario.actions)
    for state, action in zip(table.states, table.actions, strict=True):
        teach(model, state, names.index(action), table.feature_names, run.scenario.actions)
    return model
