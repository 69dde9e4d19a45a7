"""The one interface of all controllers. Callers ask a controller what it can do, and never which kind it is."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from types import NoneType
from typing import Any, ClassVar, Self

import numpy as np

from steadyhold_controllers.bound_rules import BoundRules, DecisionList
from steadyhold_controllers.estimator_file import check_fit, estimator_of
from steadyhold_controllers.scenario_like import ScenarioLike
from steadyhold_controllers.seen_space import SeenSpace
from steadyhold_controllers.tuning.knobs import Knobs
from steadyhold_core.arrays import Floats, Indices, Integers
from steadyhold_core.errors import InputError
from steadyhold_core.jit.kernels import kernel
from steadyhold_recognizer.names import model_features
from steadyhold_sim.loop.policy import Policy
from steadyhold_sim.world import World

Counters = Mapping[str, Any]
"""The values of a policy's `counters` in one run."""

OFF_SEEDS = 2**63
"""Users' seeds lie below this, and design runs use the seeds from here on, so every user's run is fresh."""


class Controller:
    """A `model` bound to one scenario. A kind of controller is a subclass, which gives at least `new_policy`.

    Only `policy` may need the plant, so a recorded run's controller can be shown without running a user's code.
    This class itself stands for a controller that a record only names.
    """

    model_type: ClassVar[type] = NoneType
    is_stored: ClassVar[bool] = False
    """A run keeps the model whole, by its `to_dict`."""
    is_quick: ClassVar[bool] = True
    """If it is compiled, a decision takes about as long as a step of the plant."""
    is_users_code: ClassVar[bool] = False
    """Nothing but its runs tells what it does."""
    runs_alone: ClassVar[bool] = False
    """It may keep state outside its policy's memory, so each run needs a policy of its own."""
    sha256: str | None = None
    """Of the user's file that it is in."""

    def __init__(self, name: str, model: object, scenario: ScenarioLike) -> None:
        self.name, self.model, self.scenario = name, model, scenario
        self.estimator = estimator_of(model)
        """The model's own, unless it is lent one before it runs."""

    @property
    def seen_names(self) -> tuple[str, ...]:
        """The columns that it decides on."""
        return self.scenario.output_names if self.estimator is None else self.estimator.names

    @property
    def reads_outputs(self) -> bool:
        """It decides on readings that are not the features, so nothing says what it does in a given state."""
        return self.estimator is None and self.scenario.output_names != self.scenario.feature_names

    @cached_property
    def space(self) -> SeenSpace:
        return SeenSpace.of(self.scenario, self.estimator)

    @property
    def wanted_names(self) -> tuple[str, ...]:
        """The columns that its model says that it reads."""
        return model_features(self.model, ())

    @classmethod
    def takes(cls, model: Any) -> bool:
        return isinstance(model, cls.model_type)

    @classmethod
    def name_of(cls, model: Any) -> str:
        return str(getattr(model, "kind", getattr(model, "__name__", type(model).__name__)))

    def new_policy(self) -> Policy:
        raise InputError(f"Only the name of the controller {self.name} is known, so it cannot run.")

    @cached_property
    def policy(self) -> Policy:
        return self._with_estimator(self.new_policy())

    def _with_estimator(self, policy: Policy) -> Policy:
        if self.estimator is None:
            return policy
        check_fit(self.estimator, self.scenario)
        return replace(policy, estimator=self.estimator)

    def afresh(self) -> Self:
        """This controller as it was before any run."""
        if not self.runs_alone:
            return self
        other = copy.copy(self)
        other.policy = self._with_estimator(self.new_policy())
        return other

    def actions_at(self, states: Floats) -> Integers:
        """What it commands at each row of `states`, if it has been idle until then."""
        return first_actions(self.policy, states, self.scenario.world.idle)

    def rules_in_command(self, counters: Counters, steps_ago: int = 0) -> tuple[BoundRules | None, str]:
        """The rules that decided `steps_ago` before a run had these counters; and why, if they took over."""
        return None, ""

    def decision_list(self) -> DecisionList | None:
        """All that it does, in the form that the proof takes; None if it has no such form."""
        return None

    def knobs(self) -> Knobs:
        raise InputError(
            "This controller has no parameters to tune. Give a switching law, a rule list, a template, potentials "
            "or partitions; or, from Python, a function that makes a controller, with its `parameters`."
        )

    def corrected(self, states: Floats, actions: Integers) -> Any:
        """The model after an operator's corrections."""
        raise InputError(f"This run used {self.name}, which does not learn as it runs. Partitions do.")


class PolicyController(Controller):
    """One of the catalog's that has nothing to read or store. Its name makes it again."""

    model_type = Policy

    def __init__(self, name: str, policy: Policy, scenario: ScenarioLike) -> None:
        super().__init__(name, None, scenario)
        self.policy, self.estimator = policy, policy.estimator


class NoControl(Controller):
    def new_policy(self) -> Policy:
        return no_control(self.scenario.world)

    def decision_list(self) -> DecisionList:
        upper = np.full((1, len(self.seen_names)), np.inf)
        return DecisionList(-upper, upper, np.array([self.scenario.world.idle], np.int64))


def first_actions(policy: Policy, states: Floats, idle: int) -> Integers:
    actions, memory = np.full(len(states), idle, np.int32), np.zeros((policy.memory_rows, len(states)))
    policy.decide(policy.params, memory, np.ascontiguousarray(states.T), actions)
    return actions.astype(np.int64)


def batch_policy(choose: Callable[[Floats], Any], counters: tuple[str, ...] = ()) -> Policy:
    """Run a function from states in rows to action indices; with `counters`, to those and a flag for each."""

    def decide(_params: Any, memory: Floats, measured: Floats, action: Indices) -> None:
        running = np.isfinite(measured).all(axis=0)
        answer = choose(measured.T[running])
        if counters:
            answer, *flags = answer
            memory[:, running] += flags
        action[running] = answer

    return Policy(decide, memory=dict.fromkeys(counters, 1), counters=counters)


def no_control(world: World) -> Policy:
    return Policy(_always, world.idle)


@kernel
def _always(idle: int, _memory: Floats, _measured: Floats, action: Indices) -> None:
    for lane in range(len(action)):
        action[lane] = idle
