"""Choosing the states that the teacher labels. Where they lie matters more than what learns from them."""

import numpy as np

from steadyhold_controllers.budget import Budget
from steadyhold_controllers.controller import OFF_SEEDS
from steadyhold_controllers.teacher.teachers import Teacher
from steadyhold_core.arrays import Floats, Integers
from steadyhold_sim.loop.batch import Batch
from steadyhold_sim.loop.policy import Policy
from steadyhold_sim.world import World

_SMALLEST_SCALE = 0.05
_RUNS, _MOST_STEPS = 32, 20_000
_SEARCHED_FOR_RARE_ACTIONS = 30
_LEAST_OF_AN_ACTION = 2


def draw_precedents(teacher: Teacher, count: int, seed: int) -> tuple[Floats, Integers]:
    """A third each from the teacher's runs once settled, from their approach, and from every scale of the envelope.

    An action that is best only rarely is looked for among many more states, so that every class is present.
    """
    world, random = teacher.world, np.random.default_rng(seed)
    region, seen = world.seen_region, measured_states(world, teacher.policy(), seed)
    seen = seen[(np.abs(seen - region.target) <= region.envelope).all(axis=1)]
    simulated = [
        random.permutation(seen[region.contains(seen) == side])[: count // 3] for side in (True, False)
    ]
    states = np.unique(np.vstack(simulated), axis=0)
    states = np.vstack([random.permutation(states), scattered(world, count - len(states), random)])
    actions = teacher.best(states)
    counts = np.bincount(actions, minlength=len(world.commands))
    if (counts < _LEAST_OF_AN_ACTION).any():
        pool = scattered(world, _SEARCHED_FOR_RARE_ACTIONS * min(count, 1000), random)
        pool_actions = teacher.best(pool)
        for action in np.flatnonzero(counts < _LEAST_OF_AN_ACTION):
            for found in pool[pool_actions == action][: _LEAST_OF_AN_ACTION - counts[action]]:
                replaced = np.flatnonzero(actions == np.bincount(actions).argmax())[-1]
                states[replaced], actions[replaced] = found, action
    return states, actions


def scattered(world: World, count: int, random: np.random.Generator) -> Floats:
    """Uniform within boxes whose sizes are log-uniform from a twentieth of the envelope to all of it."""
    region = world.seen_region
    scales = _SMALLEST_SCALE ** random.random((count, 1))
    sizes = np.where(np.arange(len(region.target)) < len(world.region.target), scales, 1.0) * region.envelope
    return world.seeable(region.target + sizes * random.uniform(-1, 1, sizes.shape))


def measured_states(world: World, policy: Policy, seed: int) -> Floats:
    """All that a few design runs measure."""
    batch = Batch(world, policy, OFF_SEEDS + seed, range(Budget.of(world).runs(_RUNS)))
    seen = batch.record(min(world.steps, _MOST_STEPS)).measured.reshape(-1, len(world.seen_region.target))
    return seen[np.isfinite(seen).all(axis=1)]
