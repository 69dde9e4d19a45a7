"""Other learners on a scenario's precedents, to set beside the rule list."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

import numpy as np

from steadyhold.design.cache import Arrays, design_key, kept_arrays
from steadyhold.design.estimation import designed
from steadyhold.design.logs import table_digest
from steadyhold.design.synthesize import precedents
from steadyhold.design.teaching import teacher
from steadyhold_controllers.budget import Budget
from steadyhold_controllers.controller import batch_policy
from steadyhold_controllers.scoring import score
from steadyhold_controllers.synthesis.visits import merged, visited
from steadyhold_core.errors import InputError
from steadyhold_recognizer.names import action_indices
from steadyhold_scenarios.scenario import Scenario
from steadyhold_sim.loop.policy import Policy

_VIPER_RUNS, _VIPER_STATES, _VIPER_ROUNDS, _VIPER_MEMORY = 32, 5000, 2, 8
_VIPER_EXCESS = 1.02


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
    learner = (
        _scikit_learn(name, "tree").DecisionTreeClassifier(random_state=0)
        if name == "tree"
        else _scikit_learn(name, "neighbors").KNeighborsClassifier(n_neighbors=1)
    )
    table, names = precedents(scenario), list(scenario.actions)
    errors = designed(scenario).world.seen_region.errors
    learner.fit(errors(table.states), [names.index(action) for action in table.actions])
    return batch_policy(lambda states: learner.predict(errors(states)))


def viper_trees(scenario: Scenario) -> Iterator[tuple[int, Policy]]:
    """Ever larger trees by VIPER: imitation on the states that each visits, weighted by what is at stake there."""
    tree, taught = _scikit_learn("viper", "tree").DecisionTreeClassifier, teacher(scenario)
    errors, runs = taught.world.seen_region.errors, Budget.of(taught.world).runs(_VIPER_RUNS)
    samples = [visited(taught, taught.policy(), 0, runs, _VIPER_STATES)]

    def fitted(leaves: int) -> tuple[int, Policy]:
        states, regret = merged([samples[0], *samples[1:][-_VIPER_MEMORY:]])
        learner = tree(max_leaf_nodes=leaves, random_state=0)
        learner.fit(errors(states), regret.argmin(axis=1), sample_weight=regret.max(axis=1))
        actions = learner.classes_[learner.tree_.value[:, 0].argmax(axis=1)]
        leaf_of = learner.tree_.apply
        policy = batch_policy(lambda states: actions[leaf_of(errors(states).astype(np.float32, order="C"))])
        return learner.get_n_leaves(), policy

    for leaves in sorted(first * 2**power for first in (2, 3) for power in range(9))[:-1]:
        for _ in range(_VIPER_ROUNDS):
            samples.append(visited(taught, fitted(leaves)[1], len(samples), runs, _VIPER_STATES))
        yield fitted(leaves)


def viper(scenario: Scenario) -> Policy:
    """The first of `viper_trees` that holds at about the teacher's cost, or else the best."""
    world, tried = designed(scenario).world, []
    runs = Budget.of(world).runs(8 * _VIPER_RUNS)
    goal = score(world, teacher(scenario).policy(), 0, runs)
    for _, policy in viper_trees(scenario):
        found = score(world, policy, 0, runs)
        if not len(found.lost) and found.cost <= _VIPER_EXCESS * goal.cost:
            return policy
        tried.append((found.rank, policy))
    return min(tried, key=lambda pair: pair[0])[1]


def _scikit_learn(controller: str, module: str) -> Any:
    try:
        return import_module(f"sklearn.{module}")
    except ImportError as error:
        raise InputError(
            f"The controller {controller} needs scikit-learn: install Steadyhold's `sklearn` extra."
        ) from error
