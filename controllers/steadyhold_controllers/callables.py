"""Flying a user's Python function from the measured state to an action's name."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from steadyhold_core.arrays import Floats, Indices
from steadyhold_core.errors import InputError
from steadyhold_recognizer.names import Actions, action_index
from steadyhold_sim.loop.policy import Policy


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
