"""Mending a rule list wherever the worst disturbances may take it toward the region's edge.

A proof finds such ways out for certain, but one at a time and slowly. Sampling finds nearly all of them at once.
"""

from dataclasses import replace

import numpy as np

from steadyhold_controllers.bound_rules import BoundRules
from steadyhold_controllers.budget import Budget
from steadyhold_controllers.proof.search.claims import find_invariant_set
from steadyhold_controllers.synthesis.mending import mended, probes_at
from steadyhold_controllers.synthesis.regret import Visits, rule_actions
from steadyhold_controllers.teacher.grid_value import edge_step_cost
from steadyhold_controllers.teacher.look_ahead import Teacher
from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.progress import task
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_sim.world import World

_MOST_MENDS, _PATCHES = 30, 8
# The proof is tried once sampling finds few risks, and now and then in any case: some risks do it no harm.
_MENDS_A_SEARCH, _FEW_RISKS = 5, 30
_BUDGET = 250_000
_LAST_CELLS, _TRIALS_A_LAST_CELL = 10, 480
_CELLS, _MOST_CELLS_A_SIDE, _TRIALS_A_CELL = 200_000, 512, 24
_PROBES, _MOST_RISKS_KEPT = 24_000, 2000
_RISKY_FROM = 0.8  # This and the next are in half-widths.
_CREEP = 0.05  # A slow feature may go further by steps as small as this.
_WORTH_A_CHANGE = 2.0  # steps on the region's edge, at one probe. Smaller changes open new slivers.
_PRICE_OF_RISK = 28.0  # steps on the region's edge, for each half-width past `_RISKY_FROM`
_STEPS_IN_TROUBLE = 0.5  # What the probes weigh, as a share of a run.


def with_proved_set(teacher: Teacher, recognizer: Recognizer, random: np.random.Generator) -> Recognizer:
    """Mend a recognizer that `teacher` taught until it has a proved set; or give it back, if that fails."""
    world, candidate = teacher.world, recognizer
    risks = np.empty((0, len(world.region.target)))  # They add up, so that no mend undoes an earlier one.
    with task("Mending the rules") as report:
        for done in range(_MOST_MENDS):
            readings, risky = _reachable(world, candidate, random)
            if len(risky) <= _FEW_RISKS or done % _MENDS_A_SEARCH == _MENDS_A_SEARCH - 1:
                rules = BoundRules(candidate, candidate.feature_names, world.action_names).flat
                way_out = find_invariant_set(world, rules, _BUDGET).way_out
                if not len(way_out):
                    return candidate
                last = np.repeat(way_out[-_LAST_CELLS:], _TRIALS_A_LAST_CELL // _TRIALS_A_CELL, axis=0)
                risks = np.vstack([risks, _readings(world, candidate, last[:, 0], last[:, 1], random)])
            risks = np.vstack([risks, random.permutation(risky)[:_MOST_RISKS_KEPT]])
            probes = risky_probes(teacher, np.vstack([random.choice(readings, _PROBES), risks]))
            least_gain = _WORTH_A_CHANGE * edge_step_cost(world) * probes.weights.max()
            candidate = mended(teacher, candidate, [probes], _PATCHES, least_gain)
            report((done + 1) / _MOST_MENDS)
    return recognizer


def risky_probes(teacher: Teacher, states: Floats) -> Visits:
    """Rate `states`, and charge each action for how far it takes one of the region toward its edge, or past it.

    To the teacher a brief step outside is only a small cost; to the proof it is the end.
    """
    world, region = teacher.world, teacher.world.region
    probes = probes_at(teacher, states, _STEPS_IN_TROUBLE * world.steps)
    reached = np.abs(region.errors(world.step_under_each(states.T).T))
    risk = np.maximum(reached - _RISKY_FROM, 0).sum(axis=1).reshape(probes.values.shape)
    price = _PRICE_OF_RISK * edge_step_cost(world) * region.contains(states)[:, None]
    return replace(probes, values=probes.values + price * risk)


def _reachable(world: World, recognizer: Recognizer, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Readings all over the cells that the target's cell leads to; and those that lead into risk.

    Those are not followed further, since mending should cut them off.
    """
    region, commands = world.region, world.commands[rule_actions(recognizer, world.action_names)]
    shape = _grid_shape(world)
    width = 2 * region.half_width / shape
    is_met, frontier = np.zeros(shape, bool), shape[None] // 2
    readings, risky = [], []
    while len(frontier):
        is_met[tuple(frontier.T)] = True
        low = region.target - region.half_width + width * frontier
        read = _readings(world, recognizer, low, low + width, random)
        states = read - world.sensors.bias + world.sensors.error_bound * random.uniform(-1, 1, read.shape)
        low = np.repeat(low, _TRIALS_A_CELL, axis=0)
        states = np.clip(states, low, low + width)
        pushes = world.disturbance.uniform * random.uniform(-1, 1, (len(read), world.inputs))
        after = region.errors(world.step_from(states.T, (commands[recognizer.rule_of(read)] + pushes).T).T)
        allowed = np.clip(np.abs(region.errors(states)) + _CREEP, _RISKY_FROM, 1)
        is_safe = (np.abs(after) < allowed).all(axis=1)
        readings.append(read)
        risky.append(read[~is_safe])
        landed = np.ravel_multi_index(((after[is_safe] + 1) / 2 * shape).astype(int).T, shape, mode="clip")
        frontier = np.transpose(np.unravel_index(np.unique(landed[~is_met.flat[landed]]), shape))
    return np.vstack(readings), np.vstack(risky)


def _grid_shape(world: World) -> Integers:
    """A feature that the actions move slowly needs thin cells, or rounding up to them would outrun the actions."""
    fineness = np.clip(np.nan_to_num(world.authority()), 1e-2, 1e2) ** -0.5
    cells = _CELLS * Budget.of(world).share ** 2  # Squared, since every mend searches them again.
    sides = fineness * (cells / fineness.prod()) ** (1 / len(fineness))
    return np.asarray(np.ceil(np.minimum(sides, _MOST_CELLS_A_SIDE)), int)


def _readings(
    world: World, recognizer: Recognizer, low: Floats, high: Floats, random: np.random.Generator
) -> Floats:
    """What the sensors may read in each box. A sliver between two faces gets its share, however thin it is."""
    ends = np.array([low - world.sensors.error_bound, high + world.sensors.error_bound]) + world.sensors.bias
    beyond = world.region.target + np.outer([-2, 2], world.region.half_width)
    faces = np.clip(np.vstack([recognizer.boxes.lower, recognizer.boxes.upper]), *beyond)
    columns = []
    for feature, places in enumerate(map(np.unique, faces.T)):
        ranks = np.arange(len(places))
        first, last = np.interp(ends[:, :, feature, None], places, ranks)
        drawn = first + (last - first) * random.random((len(low), _TRIALS_A_CELL))
        columns.append(np.interp(drawn.ravel(), ranks, places))
    return np.transpose(columns)
