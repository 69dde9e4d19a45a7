"""Checking a certificate: one pass over its cells, with none of the search.

All that a proof rests on is this folder, `bound_rules.py` and `Sensors.error_bound`.
"""

import numpy as np

from steadyhold_controllers.bound_rules import DecisionList
from steadyhold_controllers.proof.trusted.certificate import (
    Certificate,
    controller_digest,
    formulas,
    scenario_digest,
)
from steadyhold_controllers.proof.trusted.images import advance, closed_loop, in_parts, unwrapped
from steadyhold_controllers.proof.trusted.paving import Paving, lie_in
from steadyhold_core.arrays import Flags, Floats, Indices
from steadyhold_core.progress import task
from steadyhold_sim.world import World


def fault_in(certificate: Certificate, world: World, rules: DecisionList) -> str | None:
    """Why the certificate does not prove its claims for this plant under these rules; None if it does."""
    if certificate.scenario != scenario_digest(world):
        return "it is for another plant, or other bounds"
    if certificate.signals != formulas(rules):
        return "it is for rules on other signals"
    if certificate.controller != controller_digest(rules):
        return "it is for another controller"
    invariant, approach = certificate.invariant, certificate.approach
    fault = invariant_fault(invariant, world, rules)
    if fault or approach is None:
        return fault
    return approach_fault(approach, certificate.steps, invariant, world, rules)


def invariant_fault(paving: Paving, world: World, rules: DecisionList) -> str | None:
    if not _lies_in(paving.box, unwrapped(world, world.region.half_width)):
        return "its set is not inside the stable region"
    cells = paving.leaves()
    if not len(cells.nodes):
        return "its set is empty"
    stray = _stray(world, rules, paving, 1, cells.boxes, np.full(len(cells.nodes), paving.rank.max()))
    return stray and f"the loop may leave its set from {stray}"


def approach_fault(paving: Paving, steps: int, goal: Paving, world: World, rules: DecisionList) -> str | None:
    if not _lies_in(paving.box, unwrapped(world, world.region.abort)):
        return "its approach goes beyond region.abort"
    cells = paving.leaves()
    rank = paving.rank[cells.nodes]
    if not goal.covers(cells.boxes[rank == 0]).all():
        return "its approach ends outside its set"
    stray = _stray(world, rules, paving, steps, cells.boxes[rank > 0], rank[rank > 0] - 1)
    return stray and f"the loop may come no nearer from {stray}"


def _lies_in(box: Floats, other: Floats) -> bool:
    return box.shape == other.shape and bool(lie_in(box, other))


def _stray(
    world: World, rules: DecisionList, paving: Paving, steps: int, boxes: Floats, most: Indices
) -> str | None:
    """The first box that `steps` periods may take anywhere but to proved cells of a rank up to its `most`."""
    loop, done = closed_loop(world, rules, paving.box), 0

    def strays_in(part: slice) -> Flags:
        images, strays = advance(loop, boxes[part], steps)
        owners = images.owners
        strays[owners[~paving.covers(images.boxes, most[part][owners])]] = True
        return strays

    with task("Checking the certificate") as report:
        for strays in in_parts(strays_in, len(boxes)):
            if strays.any():
                middle = boxes[done + strays.argmax()].mean(axis=0)
                return f"the cell about ({', '.join(f'{x:.6g}' for x in middle)})"
            done += len(strays)
            report(done / max(len(boxes), 1))
    return None
