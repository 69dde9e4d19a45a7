"""What every controller comes to: a policy for the loop, and a record of itself for a stored run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steadyhold_core.arrays import Floats, Indices
from steadyhold_core.jit.kernels import kernel
from steadyhold_sim.loop.policy import Policy
from steadyhold_sim.world import World

OFF_SEEDS = 2**63
"""Users' seeds lie below this, and design flights use the seeds from here on, so every user's run is fresh."""


@dataclass(frozen=True)
class Controller:
    """A controller bound to one scenario's actions.

    `model` is what it flies, if a user can read that: a recognizer, a switching law, the teacher. One with a
    `to_dict` is stored whole in a run. `fresh` is set for a user's Python, which may keep state of its own: it
    flies one run at a time, each with the policy that `fresh()` makes. `is_users_code` is set for that, and for a
    user's object with `predict`: nothing but its runs tells what such a controller does.
    """

    name: str
    policy: Policy
    model: Any = None
    fresh: Callable[[], Policy] | None = None
    is_users_code: bool = False

    def unflown(self) -> "Controller":
        """This controller as it was before any flight."""
        return replace(self, policy=self.fresh()) if self.fresh else self


def batch_policy(choose: Callable[[Floats], Any], counters: tuple[str, ...] = ()) -> Policy:
    """Fly a function from states in rows to action indices; with `counters`, to those and a flag for each."""

    def decide(_params: Any, memory: Floats, measured: Floats, action: Indices) -> None:
        flying = np.isfinite(measured).all(axis=0)
        answer = choose(measured.T[flying])
        if counters:
            answer, *flags = answer
            memory[:, flying] += flags
        action[flying] = answer

    return Policy(decide, memory=dict.fromkeys(counters, 1), counters=counters)


def no_control(world: World) -> Policy:
    return Policy(_always, world.idle)


@kernel
def _always(idle: int, _memory: Floats, _measured: Floats, action: Indices) -> None:
    for lane in range(len(action)):
        action[lane] = idle
