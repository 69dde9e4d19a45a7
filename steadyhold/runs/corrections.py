"""What an operator taught in a run, as precedents."""

import numpy as np

from steadyhold.runs.run import Run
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
    return Table(states, actions, run.measured_names)


def corrected(run: Run) -> Partitions:
    """The run's controller as it was at the end, with the corrections among its precedents."""
    table, names = corrections(run), list(run.scenario.actions)
    actions = np.array([names.index(action) for action in table.actions], np.int64)
    model: Partitions = run.controller.bound(run.scenario).corrected(table.states, actions)
    return model
