"""Other learners on a scenario's precedents, to set beside the rule list."""

from typing import Any

import numpy as np

from steadyhold.design.cache import Arrays, design_key, kept_arrays
from steadyhold.design.logs import table_digest
from steadyhold.design.synthesize import precedents
from steadyhold_controllers.controller import batch_policy
from steadyhold_core.errors import InputError
from steadyhold_recognizer.names import action_indices
from steadyhold_scenarios.scenario import Scenario
from steadyhold_sim.loop.policy import Policy


def literal(scenario: Scenario) -> Policy:
    """The precedents train, and a second, disjoint set is the control sample; a user's table is halved."""
    from steadyhold_recognizer.methods.avo.literal import LiteralRecognizer, LiteralTables

    settings = scenario.spec.synthesis

    def fit() -> Arrays:
        training = precedents(scenario)
        if settings.table is None:
            control = precedents(scenario, settings.seed ^ 1)
            # A coarse sensor can put one reading in both sets.
            trained = set(map(tuple, training.states))
            is_new = [tuple(state) not in trained for state in control.states]
            samples = training.states, training.actions, control.states[is_new], control.actions[is_new]
        else:
            states, first = np.unique(training.states, axis=0, return_index=True)
            samples = states[::2], training.actions[first][::2], states[1::2], training.actions[first][1::2]
        fitted = LiteralRecognizer().fit(*samples)
        actions = np.array(action_indices(fitted.labels, scenario.actions))
        return fitted.tables._asdict() | {"actions": actions}

    kept = kept_arrays(design_key(scenario, "literal", settings.model_dump(), table_digest(scenario)), fit)
    actions, tables = kept.pop("actions"), LiteralTables(**kept)

    def choose(states: Any) -> Any:
        labels, ambiguous = tables.answer(states)
        return actions[labels], ambiguous

    return batch_policy(choose, counters=("ambiguous_steps",))


def scikit_learn(name: str, scenario: Scenario) -> Policy:
    try:
        from sklearn.neighbors import KNeighborsClassifier
        from sklearn.tree import DecisionTreeClassifier
    except ImportError as error:
        raise InputError(
            f"The controller {name} needs scikit-learn: install Steadyhold's `sklearn` extra."
        ) from error
    table, errors, names = precedents(scenario), scenario.region.errors, list(scenario.actions)
    learner = (
        DecisionTreeClassifier(random_state=0) if name == "tree" else KNeighborsClassifier(n_neighbors=1)
    )
    learner.fit(errors(table.states), [names.index(action) for action in table.actions])
    return batch_policy(lambda states: learner.predict(errors(states)))
