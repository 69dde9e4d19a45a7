"""States that a controller may meet, each with the teacher's regret for every action.

A controller's extra cost is the sum, over the states that it visits, of how much worse the teacher rates its
action than the best one. That regret tells which states and which faces matter, far more cheaply than simulating
every change.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.controller import OFF_SEEDS
from steadyhold_controllers.teacher.teachers import Teacher
from steadyhold_core.arrays import Floats
from steadyhold_sim.loop.batch import Batch
from steadyhold_sim.loop.policy import Policy
from steadyhold_sim.world import World

_APPROACH_IN_SETTLES = 1 / 3
_APPROACHES_A_WHOLE_RUN = 8
_STATES_AT_ONCE = 2**19
_FARTHEST_IN_ENVELOPES = 1.5
_STEPS_NEAR = 4.0  # of a run, that the states near constraints stand for
_LOCALITY_IN_RUNS = 0.05


class Visits(NamedTuple):
    states: Floats
    """As measured, in rows."""
    regret: Floats
    """What each action (columns), taken in each of these states, loses over a run."""

    def times(self, factor: float) -> "Visits":
        return Visits(self.states, self.regret * factor)


def merged(samples: Sequence[Visits]) -> Visits:
    return Visits(*map(np.vstack, zip(*samples, strict=True)))


def rated(teacher: Teacher, states: Floats, steps: Floats | float, locality: float = 1.0) -> Visits:
    """Rate `states` as if a run spent `steps` at each.

    Regret is a share of the value of a start, which makes it a share of the cost; or with `locality`, of the state's
    own. That is what holding depends on: near the target every value is small, and a mistake is no less a mistake.
    """
    values, starts = teacher.action_values(states), teacher.world.seen_region.spread_starts(256)
    usual = teacher.height(teacher.action_values(teacher.world.seeable(starts))).mean()
    own = teacher.height(values)[:, None]
    regret = np.fmin(values - values.min(axis=1, keepdims=True), np.maximum(own, usual))
    shares = (1 - locality) * regret / np.maximum(own, usual) + locality * np.minimum(regret / own, 1.0)
    return Visits(states, np.nan_to_num(shares) * np.reshape(steps, (-1, 1)))


def visited(teacher: Teacher, policy: Policy, seed: int, runs: int, count: int) -> Visits:
    """About `count` states of design runs. Runs differ most in their approach, so half come from more of those."""
    world = teacher.world
    end = min(world.step_at(_APPROACH_IN_SETTLES * world.region.settle), world.steps // 2)
    stages = (range(_APPROACHES_A_WHOLE_RUN * runs), range(end)), (range(runs), range(end, world.steps))
    samples = [_drawn(world, policy, seed, count // 2, *stage) for stage in stages]
    states, steps = map(np.concatenate, zip(*samples, strict=True))
    return rated(teacher, states, steps, _LOCALITY_IN_RUNS)


def lost_among(teacher: Teacher, policy: Policy, seed: int, runs: Sequence[int], count: int) -> Visits:
    """About `count` states of these lost runs."""
    return rated(teacher, *_drawn(teacher.world, policy, seed, count, runs, range(teacher.world.steps)))


def probes(teacher: Teacher, count: int, random: np.random.Generator) -> Visits:
    """States all over the stable region, and at every scale out to the envelope, as if a run spent a step among them.

    Ordinary runs never find a gap between rules that only the worst disturbance, or a kick, leads into.
    """
    region = teacher.world.seen_region
    outward = (region.envelope / region.half_width) ** np.maximum(random.uniform(-1, 1, (count, 1)), 0)
    sizes = np.minimum(outward * region.half_width, region.envelope)
    states = teacher.world.seeable(region.target + sizes * random.uniform(-1, 1, sizes.shape))
    return rated(teacher, states, 1 / count)


def near_constraints(teacher: Teacher, states: Floats, count: int, random: np.random.Generator) -> Visits:
    """States scattered round those of `states` that are nearest to a constraint. One wrong step there loses a run."""
    world, features = teacher.world, len(teacher.world.region.target)
    nearest = states[np.argsort(world.margin(states[:, :features]))[: max(len(states) // 4, 1)]]
    around = random.choice(nearest, 4 * count)
    around[:, :features] += world.region.half_width * random.normal(0, 0.5, (len(around), features))
    margins = world.margin(around[:, :features])
    order = np.argsort(np.where(margins > 0, margins, np.inf))
    return rated(teacher, around[order[: 2 * count : 2]], _STEPS_NEAR / count)


def _drawn(
    world: World, policy: Policy, seed: int, count: int, runs: Sequence[int], steps: range
) -> tuple[Floats, Floats]:
    """About `count` of the states that these runs meet in these `steps`, and the steps of a run that each stands for.

    Settled states are many and much alike, so a state is likelier to be drawn the further out it is.
    """
    random, batch = np.random.default_rng(seed), Batch(world, policy, OFF_SEEDS + seed, runs)
    reach = _FARTHEST_IN_ENVELOPES * world.seen_region.envelope / world.seen_region.half_width
    states, weights = [np.empty((0, len(reach)))], [np.empty(0)]
    batch.advance(steps.start)
    while batch.step < steps.stop and batch.is_running:
        length = min(_STATES_AT_ONCE // len(runs), steps.stop - batch.step)
        wanted, seen = count * length / len(steps), batch.record(length).measured.reshape(-1, len(reach))
        thinning = max(int(len(seen) / (16 * wanted)), 1)
        seen = seen[random.integers(len(seen), size=len(seen) // thinning)] if thinning > 1 else seen
        errors = world.seen_region.errors(seen)
        of_features = errors[:, : len(world.region.target)]
        interest = np.clip(np.einsum("ij,ij->i", of_features, of_features), 0.2**2, 2.0**2)
        # The teacher's ratings end near the envelope, and so does what is learnt. NaN marks a run that has ended.
        interest[~(np.abs(errors) <= reach).all(axis=1)] = 0.0
        chance = np.minimum(interest * wanted / (interest.sum() or 1.0), 1.0)
        is_drawn = random.random(len(seen)) < chance
        states.append(seen[is_drawn])
        weights.append(thinning / chance[is_drawn] / len(runs))
    return np.vstack(states), np.concatenate(weights)
