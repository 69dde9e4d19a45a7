"""A user's Python as a controller: an object with `predict`, or a function from a state to an action's name."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from steadyhold_controllers.classifier_policies import classifier_policy
from steadyhold_controllers.controller import Controller
from steadyhold_controllers.fresh_copy import fresh_copy
from steadyhold_controllers.scenario_like import ScenarioLike
from steadyhold_core.arrays import Floats, Indices
from steadyhold_core.errors import InputError
from steadyhold_recognizer.names import Actions, action_index
from steadyhold_sim.loop.policy import Policy


class PredictorController(Controller):
    model: Any
    is_users_code, is_quick = True, False

    @classmethod
    def takes(cls, model: Any) -> bool:
        return hasattr(model, "predict")

    def new_policy(self) -> Policy:
        return classifier_policy(self.model, self.seen_names, self.scenario.actions)


class FunctionController(Controller):
    """A single run uses the user's own object, whose state they may read afterwards. Others use copies."""

    model: Any
    is_users_code = runs_alone = True

    @classmethod
    def takes(cls, model: Any) -> bool:
        return callable(model)

    def __init__(self, name: str, model: Any, scenario: ScenarioLike) -> None:
        super().__init__(name, model, scenario)
        self.policy = callable_policy(model, name, scenario.actions)

    def new_policy(self) -> Policy:
        return callable_policy(fresh_copy(self.model, self.name), self.name, self.scenario.actions)


def callable_policy(function: Callable[[Floats], Any], name: str, actions: Actions) -> Policy:
    """For one run at a time. The function is called exactly once a step, with an array that it may keep."""
    # Typed, since 1 and 1.0 may mean different actions.
    place_of = lru_cache(maxsize=None, typed=True)(partial(action_index, actions=actions))

    def decide(_params: Any, memory: Floats, measured: Floats, action: Indices) -> None:
        step = int(memory.item())
        memory += 1
        try:
            if step == 0 and hasattr(function, "reset"):
                function.reset()
            label = function(measured[:, 0].copy())
            action[0] = (
                place_of(label)
                if isinstance(label, str | int | float | np.number)
                else action_index(label, actions)
            )
        except Exception as error:
            problem = error if isinstance(error, InputError) else f"It raised {error!r}."
            raise InputError(
                f"{name}, at step {step} with the state {measured[:, 0].tolist()}: {problem}"
            ) from error

    return Policy(decide, memory={"step": 1})
