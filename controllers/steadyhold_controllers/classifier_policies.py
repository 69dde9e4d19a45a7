"""Any classifier as a policy: its features are matched to the scenario's, and its labels to the actions."""

from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from steadyhold_controllers.controller import batch_policy
from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_recognizer.names import Actions, action_index, action_indices, feature_columns, model_features
from steadyhold_sim.loop.policy import Policy


def classifier_policy(model: Any, features: Sequence[str], actions: Actions) -> Policy:
    """Anything with `predict` is called once a step for all runs."""
    return batch_policy(chooser(model, features, actions))


def is_agent(model: Any) -> bool:
    """Whether it is like a model of Stable-Baselines3, whose actions are places, whatever their values."""
    return all(hasattr(model, name) for name in ("predict", "observation_space", "action_space"))


def agents_actions(agent: Any, observations: Any) -> Integers:
    return np.asarray(agent.predict(observations, deterministic=True)[0])


def chooser(model: Any, features: Sequence[str], actions: Actions) -> Callable[[Floats], Any]:
    """Turn a model with `predict` into a function from rows of `features` to places among `actions`."""
    if is_agent(model):
        shape, count = model.observation_space.shape, getattr(model.action_space, "n", "continuous")
        if (shape, count) != ((len(features),), len(actions)):
            raise InputError(
                f"The agent has observations of the shape {shape} and {count} actions, and here are "
                f"{len(features)} features and {len(actions)} actions. Train it on this scenario's environment."
            )
        return lambda states: agents_actions(model, states) if len(states) else np.empty(0, np.int64)
    own = model_features(model, features)
    columns = feature_columns(own, features)
    labels = list(getattr(model, "labels", getattr(model, "classes_", ())))
    known = dict(zip(labels, action_indices(labels, actions), strict=True))
    wants_frame = hasattr(model, "feature_names_in_") and find_spec("pandas") is not None

    def choose(states: Floats) -> Any:
        rows: Any = states[:, columns]
        if wants_frame:  # A pipeline may pick its columns by name.
            rows = import_module("pandas").DataFrame(rows, columns=own)
        answers, places = np.unique(model.predict(rows), return_inverse=True)
        return np.array([known[it] if it in known else action_index(it, actions) for it in answers])[places]

    return choose
