"""Judging controllers by design flights, whose starts and noise are the same for all."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.budget import Budget
from steadyhold_controllers.classifier_policies import rule_list_policy
from steadyhold_controllers.controller import OFF_SEEDS
from steadyhold_core.arrays import Floats
from steadyhold_core.threads import on_threads, stop_if_unwanted
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_sim.loop.batch import LANES, Batch, fly, joined
from steadyhold_sim.loop.policy import Policy
from steadyhold_sim.world import World

_PRICE_OF_RULES = 0.02  # Twice the rules must save 1.4% of the cost.


def mean_cost(world: World, policy: Policy, seed: int, runs: int) -> float:
    """The mean cost of design flights."""
    return ranking_cost(
        fly(world, policy, OFF_SEEDS + seed, range(runs), should_stop=stop_if_unwanted)["cost"]
    )


def ranking_cost(costs: Floats) -> float:
    """The mean of `costs`, in which diverged runs rank by their number, above any finite cost."""
    return float(np.minimum(costs, 1e30).mean())


def policy_of(world: World, recognizer: Recognizer) -> Policy:
    """For a recognizer that was fitted to this world's features, in their order."""
    return rule_list_policy(recognizer, recognizer.feature_names, world.action_names)


class Flown(NamedTuple):
    """A rule list, and how it did."""

    recognizer: Recognizer
    costs: Floats
    lost: list[int]
    """The runs that it did not hold."""
    is_too_long: bool

    @property
    def cost(self) -> float:
        return ranking_cost(self.costs)

    @property
    def is_lacking(self) -> bool:
        return bool(self.lost) or self.is_too_long

    @property
    def rank(self) -> tuple[int, bool, float]:
        """Lower is better, in this order."""
        return len(self.lost), self.is_too_long, self.cost * len(self.recognizer.rules) ** _PRICE_OF_RULES


@dataclass(frozen=True)
class Judge:
    world: World
    seed: int
    most_rules: int | None

    def flown(self, recognizer: Recognizer, runs: int) -> Flown:
        world, policy, seed = self.world, policy_of(self.world, recognizer), OFF_SEEDS + self.seed
        budget = Budget.of(world)
        numbers = np.arange(budget.runs(runs))
        parts = np.array_split(numbers, max(len(numbers) // LANES, budget.threads))
        Batch(world, policy, seed, [0])  # Compile once, and not in each thread.
        fly_part = partial(fly, world, policy, seed, should_stop=stop_if_unwanted)
        metrics = joined(list(on_threads(fly_part, parts, budget.threads)))
        is_too_long = self.most_rules is not None and len(recognizer.rules) > self.most_rules
        return Flown(recognizer, metrics["cost"], np.flatnonzero(~metrics["held"]).tolist(), is_too_long)
