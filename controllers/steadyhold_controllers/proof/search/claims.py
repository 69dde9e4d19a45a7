"""The two claims, each searched for and then checked."""

from itertools import product

import numpy as np

from steadyhold_controllers.bound_rules import DecisionList
from steadyhold_controllers.proof.search.refinement import Found, Search
from steadyhold_controllers.proof.trusted.assumptions import why_no_paving
from steadyhold_controllers.proof.trusted.checker import approach_fault, invariant_fault
from steadyhold_controllers.proof.trusted.images import closed_loop, inside, unwrapped
from steadyhold_controllers.proof.trusted.paving import Paving
from steadyhold_core.arrays import Floats
from steadyhold_core.progress import task
from steadyhold_sim.world import World

APPROACH_STEPS = 6
"""Periods to an edge of the approach. Rounding up to whole cells then costs a sixth as much; with more, the
boxes that are carried from one period to the next grow too loose."""

_DOMAIN_IN_ENVELOPES, _DOMAIN_IN_EXCURSIONS = 1.5, 1.25
_MOST_SCOUTED_STEPS = 2000


def is_paved_first(world: World) -> bool:
    """On one or two features a paving is quicker than a polytope, and proves more."""
    return len(world.region.target) <= 2 and not why_no_paving(world)


def find_invariant_set(world: World, rules: DecisionList, budget: int) -> Found:
    with task("Proving that it stays in the region") as report:
        loop = closed_loop(world, rules, region_box(world))
        found = Search(loop, _proportions(world), 1, budget, report).invariant_set(world.region.target)
    if found.paving.rank.max() >= 0:
        insist(invariant_fault(found.paving, world, rules))
    return found


def find_approach(world: World, rules: DecisionList, goal: Paving, budget: int) -> Found:
    region, start = world.region, start_box(world)
    stated = np.max([region.envelope, region.half_width, *np.abs(start - region.target)], axis=0)
    room = np.max([_DOMAIN_IN_ENVELOPES * stated, *_DOMAIN_IN_EXCURSIONS * _scouted(world, rules)], axis=0)
    with task("Proving that it gets there") as report:
        loop = closed_loop(world, rules, unwrapped(world, np.minimum(room, region.abort)), is_approach=True)
        search = Search(loop, _proportions(world), APPROACH_STEPS, budget, report)
        found = search.approach(start, goal, world.step_at(region.settle) // APPROACH_STEPS)
    insist(approach_fault(found.paving, APPROACH_STEPS, goal, world, rules))
    return found


def region_box(world: World) -> Floats:
    return inside(world.region.target, world.region.half_width)


def start_box(world: World) -> Floats:
    return world.region.start_centre + np.outer([-1, 1], world.region.start)


def _scouted(world: World, rules: DecisionList) -> Floats:
    """How far from the target each noiseless run goes, of some across the start box that settle.

    The envelope should hold them, but its default knows only the start box.
    """
    region = world.region
    states = region.start_centre + region.start * list(product((-1, 0, 1), repeat=len(region.start)))
    farthest = np.zeros_like(states)
    for _ in range(min(world.step_at(region.settle), _MOST_SCOUTED_STEPS)):
        states = world.step_from(
            states.T, world.commands[rules.actions[rules.admitting(states).argmax(axis=1)]].T
        ).T
        farthest = np.maximum(farthest, np.abs(states - region.target))
        running = (farthest <= region.abort).all(axis=1)
        states, farthest = states[running], farthest[running]
    return farthest[region.contains(states)]


def _proportions(world: World) -> Floats:
    """A feature that comes home slowly needs thin cells, or rounding up to them would outrun it.

    It is brought home by the actions, or by its own decay.
    """
    pace = np.nan_to_num(np.fmax(world.authority(), 1 - world.linearized()[0].diagonal()))
    return np.asarray(world.region.half_width * np.sqrt(np.clip(pace, 1e-2, 1e2)))


def insist(fault: str | None) -> None:
    if fault:
        raise RuntimeError(
            f"The search made a certificate that its checker rejects: {fault}. Please report this."
        )
