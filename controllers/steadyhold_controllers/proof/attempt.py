"""One attempt at a proof: the two searches, and real runs that may refute what they leave open."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steadyhold_controllers.bound_rules import DecisionList
from steadyhold_controllers.proof.result import ESCAPED, Place, Proof, RecordedRun
from steadyhold_controllers.proof.search.claims import (
    APPROACH_STEPS,
    find_approach,
    find_invariant_set,
    start_box,
)
from steadyhold_controllers.proof.search.refinement import MOST_LINKS, Found
from steadyhold_controllers.proof.trusted.certificate import (
    Certificate,
    controller_digest,
    formulas,
    paving_arrays,
    paving_from,
    scenario_digest,
)
from steadyhold_controllers.proof.trusted.checker import approach_fault, fault_in, invariant_fault
from steadyhold_controllers.proof.trusted.paving import Paving, shares_of
from steadyhold_controllers.proof.trusted.pieces import actions_in, reader_for
from steadyhold_core.arrays import Floats

Arrays = Mapping[str, Any]
Keep = Callable[[list[Any], Callable[[], dict[str, Any]], Callable[[Arrays], bool]], Arrays]
"""(key, make, is_stale): a cache."""

_BUDGET_ONCE_REFUTED = 20_000  # Enough to show where.
_CYCLES_SHOWN = 50


@dataclass(frozen=True)
class Attempt:
    """Its methods raise `NotOnIntervalsError` for a plant that cannot be evaluated on intervals."""

    blank: Proof
    """A proof of nothing yet, which names the scenario and the controller."""
    rules: DecisionList
    escape_from: Callable[[Floats], RecordedRun | None]
    """Flies ordinary runs from within some boxes, and gives the first that is not held."""
    keep: Keep

    def search(self, budget: int, reach: bool) -> tuple[Proof, Found | None]:
        """The proof, and the search that fell short, if one did."""
        world = self.blank.scenario.world
        escape = self.escape_from(np.array([[world.region.target] * 2]))
        budget = min(budget, _BUDGET_ONCE_REFUTED) if escape else budget
        found = self.invariant_set(budget)
        if escape or len(found.way_out) or found.paving.rank.max() < 0:
            reason = (
                "a run that starts on the target is not held"
                if escape
                else _shortfall(found, budget, "the stable region")
            )
            escape = escape or self.escape_from(start_box(world)[None])
            return replace(self.blank, reason=reason, where=self._places(found), escape=escape), found
        goal = found.paving
        certificate = Certificate(
            controller_digest(self.rules),
            scenario_digest(world),
            goal,
            None,
            APPROACH_STEPS,
            formulas(self.rules),
        )
        if not reach:
            return self._flown(replace(self.blank, certificate=certificate)), None
        found = self._kept(
            ["approach", budget],
            lambda: find_approach(world, self.rules, goal, budget),
            lambda paving: approach_fault(paving, APPROACH_STEPS, goal, world, self.rules),
        )
        proof = replace(self.blank, certificate=replace(certificate, approach=found.paving))
        if proof.start_share == 1:
            return self._flown(proof), None
        reason = _shortfall(found, budget, "the surroundings of region.envelope")
        return self._flown(replace(proof, reason=reason, where=self._places(found))), found

    def check(self, certificate: Certificate) -> Proof:
        if fault := fault_in(certificate, self.blank.scenario.world, self.rules):
            return replace(self.blank, reason=f"the certificate is rejected: {fault}")
        return self._flown(replace(self.blank, certificate=certificate))

    def invariant_set(self, budget: int) -> Found:
        world = self.blank.scenario.world
        return self._kept(
            ["set", budget],
            lambda: find_invariant_set(world, self.rules, budget),
            lambda paving: invariant_fault(paving, world, self.rules),
        )

    def _kept(
        self, what: list[Any], find: Callable[[], Found], fault_of: Callable[[Paving], str | None]
    ) -> Found:
        def make() -> dict[str, Any]:
            found = find()
            return paving_arrays(found.paving, "paving") | {
                "way_out": found.way_out,
                "suspects": found.suspects,
            }

        key = ["proof", controller_digest(self.rules), *what]
        arrays = self.keep(key, make, lambda kept: bool(fault_of(paving_from(kept, "paving"))))
        return Found(paving_from(arrays, "paving"), arrays["way_out"], arrays["suspects"])

    def _flown(self, proof: Proof) -> Proof:
        """A set says nothing of the way to it, and a start that must reach it may still do so too late."""
        starts = start_box(proof.scenario.world)
        escape = self.escape_from(starts[None])
        if escape is None and proof.certificate and proof.certificate.approach and proof.start_share != 1:
            escape = self.escape_from(_unproved_part(starts, proof.certificate.approach))
        return replace(proof, escape=escape, reason=proof.reason or ESCAPED) if escape else proof

    def _places(self, found: Found) -> list[Place]:
        scenario, suspects = self.blank.scenario, found.suspects
        boxes = found.way_out if len(found.way_out) else suspects[:: 1 + len(suspects) // _CYCLES_SHOWN]
        names = np.array(list(scenario.actions))
        reader = reader_for(scenario.world, self.rules, found.paving.box)
        return [
            Place(tuple(box.mean(axis=0).tolist()), tuple(names[given].tolist()))
            for box, given in zip(boxes, actions_in(reader, boxes), strict=True)
        ]


def _shortfall(found: Found, budget: int, domain: str) -> str:
    limit = f"the search gave up within its budget of {budget:,} cells and {MOST_LINKS:,} links"
    if len(found.way_out):
        return f"{limit}, with a way out of {domain} not ruled out"
    return f"{limit}, with cells left where the loop may linger for ever" if len(found.suspects) else limit


def _unproved_part(box: Floats, paving: Paving) -> Floats:
    cells = paving.leaves(proved=False).boxes
    touched = cells[shares_of(box, cells) > 0]
    return np.clip(touched, *box) if len(touched) else box[None]
