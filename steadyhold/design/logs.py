"""A scenario's `synthesis.table`: a log that takes the teacher's place."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from steadyhold_core.errors import InputError
from steadyhold_core.files import file_digest, user_path
from steadyhold_recognizer.names import action_indices, is_action_word, is_generated
from steadyhold_recognizer.tables.table import Table
from steadyhold_scenarios.scenario import Scenario


def table_digest(scenario: Scenario) -> str | None:
    if scenario.spec.synthesis.table is None:
        return None
    try:
        return file_digest(_table_path(scenario))
    except InputError as error:
        raise InputError(f"{scenario.source}: synthesis.table = {error}") from error


def logged_precedents(scenario: Scenario) -> Table:
    """The log's rows, in the scenario's features and with the names of its actions."""
    from steadyhold_recognizer.tables.read import read_log

    path, features = _table_path(scenario), scenario.feature_names
    table = read_log(path, features, scenario.spec.synthesis.action_column, scenario.input_names)
    if table.doubt:
        raise InputError(f"{path}: {table.doubt}")
    labels, rows = np.unique(table.actions, return_inverse=True)
    # A column named for a quantity, such as heater, holds its values. Any other may hold places.
    column = table.action_names[0]
    are_values = not (is_action_word(column) or is_generated(column))
    giver = f"{path} does not fit {scenario.name}. Its column {', '.join(table.action_names)}"
    places = action_indices(labels.tolist(), scenario.actions, giver, are_values=are_values)
    return replace(table, actions=np.array(list(scenario.actions))[places][rows], feature_names=features)


def _table_path(scenario: Scenario) -> Path:
    return (scenario.folder or Path()) / user_path(scenario.spec.synthesis.table or "")
