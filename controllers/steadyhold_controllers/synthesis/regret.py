"""Where a controller's flights lose cost against the teacher.

A controller's extra cost is the sum, over the states that it visits, of how much worse the teacher rates its
action than the best one. That regret tells which states and which faces matter, far more cheaply than flying
every change.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.budget import Budget
from steadyhold_controllers.controller import OFF_SEEDS
from steadyhold_controllers.teacher.look_ahead import Teacher
from steadyhold_core.arrays import Flags, Floats, Integers
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_sim.loop.batch import Batch
from steadyhold_sim.loop.policy import Policy
from steadyhold_sim.world import World

_RUNS = 2048, 256  # for each stage
_APPROACH_IN_SETTLES = 1 / 3
_STEPS_IN_REGION, _STEPS_IN_ENVELOPE = 5.0, 0.5
_STATES_AT_ONCE = 2**19


@dataclass(frozen=True)
class Visits:
    states: Floats
    """As measured, in rows."""
    values: Floats
    """The teacher's value of each action (columns)."""
    weights: Floats
    """How many steps of one run each row stands for."""

    @cached_property
    def regret(self) -> Floats:
        """What each action, taken in each of these states, adds to the cost of a run."""
        excess = np.nan_to_num(self.values - self.values.min(axis=1, keepdims=True), copy=False, posinf=1e30)
        return np.asarray(excess * self.weights[:, None])

    def regret_of(self, recognizer: Recognizer, actions: Sequence[str], admitted: Flags) -> Floats:
        """The regret of the recognizer's action in each state, and none where that action is `admitted`."""
        taken = (
            np.arange(len(self.states)),
            rule_actions(recognizer, actions)[recognizer.rule_of(self.states)],
        )
        return np.asarray(self.regret[taken] * ~admitted[taken])


def rule_actions(recognizer: Recognizer, actions: Sequence[str]) -> Integers:
    """Each rule's action, as an index into `actions`."""
    return np.array([actions.index(str(rule.action)) for rule in recognizer.rules])


def merged(samples: Sequence[Visits]) -> Visits:
    """One sample in which each of these has an equal say."""
    return Visits(
        np.vstack([sample.states for sample in samples]),
        np.vstack([sample.values for sample in samples]),
        np.concatenate([sample.weights for sample in samples]) / len(samples),
    )


class Flights(NamedTuple):
    """Some of the states that flights met, as `Visits` has them, and what each run cost."""

    states: Floats
    weights: Floats
    costs: Floats


def rated(teacher: Teacher, *stages: Flights) -> Visits:
    """One sample from those of different steps of a run."""
    states = np.vstack([stage.states for stage in stages])
    return Visits(states, teacher.action_values(states), np.concatenate([stage.weights for stage in stages]))


def stages_of(world: World) -> tuple[range, range]:
    """The steps of the approach, and the rest. Runs differ most in the first, so it takes more of them to sample."""
    end = min(world.step_at(_APPROACH_IN_SETTLES * world.region.settle), world.steps // 2)
    return range(end), range(end, world.steps)


def sample_visits(teacher: Teacher, policy: Policy, seed: int, count: int) -> Visits:
    """Make design flights of `seed`, and have the teacher rate about `count` of the states met."""
    world = teacher.world
    stages = zip(map(Budget.of(world).runs, _RUNS), stages_of(world), strict=True)
    return rated(
        teacher,
        *(sample_flights(world, policy, seed, count // 2, range(runs), steps) for runs, steps in stages),
    )


def sample_flights(
    world: World, policy: Policy, seed: int, count: int, runs: Sequence[int], steps: range
) -> Flights:
    """Draw about `count` of the states that these design `runs` meet in these `steps`.

    Settled states are many and much alike, so a state is likelier to be drawn the further out it is.
    """
    random, batch = np.random.default_rng(seed), Batch(world, policy, OFF_SEEDS + seed, runs)
    reach = world.region.envelope / world.region.half_width
    states, weights = [np.empty((0, len(reach)))], [np.empty(0)]
    batch.advance(steps.start)
    while batch.step < steps.stop and batch.is_flying:
        length = min(_STATES_AT_ONCE // len(runs), steps.stop - batch.step)
        seen = batch.record(length).measured.reshape(-1, len(reach))
        errors = world.region.errors(seen)
        interest = np.clip(np.einsum("ij,ij->i", errors, errors), 0.2**2, 2.0**2)
        # The teacher's ratings stop at the envelope, and so does what is learnt. NaN marks a run that has ended.
        interest[~(np.abs(errors) <= reach).all(axis=1)] = 0.0
        chance = np.minimum(interest * count * length / len(steps) / (interest.sum() or 1.0), 1.0)
        drawn = random.random(len(seen)) < chance
        states.append(seen[drawn])
        weights.append(1 / chance[drawn] / len(runs))
    return Flights(np.vstack(states), np.concatenate(weights), batch.metrics()["cost"])


def sample_everywhere(teacher: Teacher, count: int, random: np.random.Generator) -> Visits:
    """States all over the stable region, and all over the envelope, as if a run spent a few steps in each.

    Ordinary flight never finds a gap between rules that only the worst disturbance, or a kick, leads into.
    """
    region = teacher.world.region
    sizes = np.where(
        np.arange(count)[:, None] % 3, np.minimum(region.half_width, region.envelope), region.envelope
    )
    states = region.target + sizes * random.uniform(-1, 1, sizes.shape)
    steps = np.where(np.arange(count) % 3, _STEPS_IN_REGION * 1.5, _STEPS_IN_ENVELOPE * 3)
    return Visits(states, teacher.action_values(states), steps / count)
