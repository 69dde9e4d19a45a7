"""Checking a certificate: one pass over its cells or its polytopes, with none of the search.

All that a proof rests on is this folder, `bound_rules.py`, `Sensors.error_bound` and `keep_dwell`.
"""

from collections.abc import Callable

import numpy as np

from steadyhold_controllers.bound_rules import DecisionList
from steadyhold_controllers.proof.trusted.affine_loop import NoEnclosureError
from steadyhold_controllers.proof.trusted.assumptions import bounded, chance_beyond, why_no_paving
from steadyhold_controllers.proof.trusted.certificate import (
    Certificate,
    KeptPolytope,
    controller_digest,
    formulas,
    scenario_digest,
)
from steadyhold_controllers.proof.trusted.images import Loop, advance, closed_loop, in_parts, unwrapped
from steadyhold_controllers.proof.trusted.keeping_out import may_break
from steadyhold_controllers.proof.trusted.memory import memory_of
from steadyhold_controllers.proof.trusted.modes import transitions
from steadyhold_controllers.proof.trusted.paving import Paving, lie_in
from steadyhold_controllers.proof.trusted.polytope_images import Stepper, bounds_of
from steadyhold_core.arrays import Flags, Floats, Indices
from steadyhold_core.progress import task
from steadyhold_sim.world import World

_LATEST_IN_SETTLES, _PERIODS_ALWAYS_CHECKED = 5, 10_000


def fault_in(certificate: Certificate, world: World, rules: DecisionList) -> str | None:
    """Why the certificate does not prove its claims for this plant under these rules; None if it does.

    `world.estimator` is the one that the rules read, if any.
    """
    if not certificate.sigmas and chance_beyond(world, 0.0):
        return "it allows for no Gaussian noise"
    world = bounded(world, certificate.sigmas)
    if certificate.scenario != scenario_digest(world):
        return "it is for another plant, or other bounds"
    if certificate.signals != formulas(rules):
        return "it is for rules on other signals"
    if certificate.controller != controller_digest(rules):
        return "it is for another controller, or another kind of number"
    invariant, approach = certificate.invariant, certificate.approach
    if isinstance(invariant, KeptPolytope):
        fault = polytope_fault(invariant, world, rules)
        return fault if fault or approach is None else arrival_fault(approach, invariant, world, rules)
    fault = why_no_paving(world) or invariant_fault(invariant, world, rules)
    if fault or approach is None:
        return fault
    return approach_fault(approach, certificate.steps, invariant, world, rules)


def polytope_fault(polytope: KeptPolytope, world: World, rules: DecisionList) -> str | None:
    if (polytope.normals.shape[1], len(polytope.bounds)) != (memory_of(world).size, len(transitions(world))):
        return "its set has another number of states or modes than the loop"
    try:
        stepper = Stepper(world, rules, polytope.faces, polytope.block, polytope.domain)
        following, path = stepper.step(polytope.bounds)
    except NoEnclosureError as error:
        return str(error)
    target = bounds_of(polytope.faces, stepper.memory.at_rest, np.array([world.resting_state] * 2), 1)
    if not (target <= polytope.bounds[0]).all():
        return "its set does not hold the target"
    if not _lies_in(path, unwrapped(world, world.region.limit)):
        return "its set is not inside the stable region"
    if may_break(world, path[None])[0]:
        return "its set may break a constraint"
    return None if (following <= polytope.bounds).all() else "the loop may leave its set"


def arrival_fault(starts: Paving, goal: KeptPolytope, world: World, rules: DecisionList) -> str | None:
    if starts.box.shape[1] != len(world.region.target):
        return "its starts have another number of features than the plant"
    if starts.rank.max() > (most := max(latest_arrival(world) + 1, _PERIODS_ALWAYS_CHECKED)):
        return f"its starts take {starts.rank.max():,} periods to arrive, and up to {most:,} are checked"
    cells = starts.leaves()
    with task("Checking the certificate") as report:
        for done, (node, box) in enumerate(zip(*cells, strict=True)):
            report(done / len(cells.nodes))
            if periods_to_arrive(world, rules, goal, box, starts.rank[node]) is None:
                return f"the loop may not arrive in time from {_cell_about(box)}"
    return None


def latest_arrival(world: World) -> int:
    """The most periods for which a start is followed."""
    return _LATEST_IN_SETTLES * max(world.step_at(world.region.settle), 20)


def periods_to_arrive(
    world: World,
    rules: DecisionList,
    goal: KeptPolytope,
    box: Floats,
    most: int,
    is_hopeless: Callable[[Floats, int], bool] = lambda *_: False,
) -> int | None:
    """After how many periods, up to `most`, all runs from a box of features are in the goal, and none was lost.

    `is_hopeless` is told each period's bounds, and the work so far.
    """
    wait = world.estimator.wait if world.estimator else 0
    waiting, stepper = (
        Stepper(world, rules, goal.normals, goal.arrival_block, None, flag) for flag in (True, False)
    )
    bounds = bounds_of(
        goal.normals, memory_of(world, rules.estimator_rounding, sensed=box).start, box, len(goal.bounds)
    )
    allowed = unwrapped(world, world.region.abort)
    for periods in range(int(most) + 1):
        if periods >= wait and (bounds[:, : len(goal.faces)] <= goal.bounds).all():
            return periods
        if is_hopeless(bounds, waiting.work + stepper.work):
            break
        try:
            bounds, path = (waiting if periods < wait else stepper).step(bounds)
        except NoEnclosureError:
            break
        if not lie_in(path, allowed) or may_break(world, path[None])[0]:
            break
    return None


def invariant_fault(paving: Paving, world: World, rules: DecisionList) -> str | None:
    if not _lies_in(paving.box, unwrapped(world, world.region.half_width)):
        return "its set is not inside the stable region"
    cells = paving.leaves()
    if not len(cells.nodes):
        return "its set is empty"
    stray = _stray(
        closed_loop(world, rules, paving.box),
        paving,
        1,
        cells.boxes,
        np.full(len(cells.nodes), paving.rank.max()),
    )
    return stray and f"the loop may leave its set from {stray}"


def approach_fault(paving: Paving, steps: int, goal: Paving, world: World, rules: DecisionList) -> str | None:
    if not _lies_in(paving.box, unwrapped(world, world.region.abort)):
        return "its approach goes beyond region.abort"
    cells = paving.leaves()
    rank = paving.rank[cells.nodes]
    if not goal.covers(cells.boxes[rank == 0]).all():
        return "its approach ends outside its set"
    loop = closed_loop(world, rules, paving.box, is_approach=True)
    stray = _stray(loop, paving, steps, cells.boxes[rank > 0], rank[rank > 0] - 1)
    return stray and f"the loop may come no nearer from {stray}"


def _cell_about(box: Floats) -> str:
    return f"the cell about ({', '.join(f'{x:.6g}' for x in box.mean(axis=0))})"


def _lies_in(box: Floats, other: Floats) -> bool:
    return box.shape == other.shape and bool(lie_in(box, other))


def _stray(loop: Loop, paving: Paving, steps: int, boxes: Floats, most: Indices) -> str | None:
    """The first box that `steps` periods may take anywhere but to proved cells of a rank up to its `most`."""
    done = 0

    def strays_in(part: slice) -> Flags:
        images, strays = advance(loop, boxes[part], steps)
        owners = images.owners
        strays[owners[~paving.covers(images.boxes, most[part][owners])]] = True
        return strays

    with task("Checking the certificate") as report:
        for strays in in_parts(strays_in, len(boxes)):
            if strays.any():
                return _cell_about(boxes[done + strays.argmax()])
            done += len(strays)
            report(done / max(len(boxes), 1))
    return None
