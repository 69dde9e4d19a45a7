"""What a proof showed, and what it assumed."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from steadyhold_controllers.proof.search.claims import region_box, start_box
from steadyhold_controllers.proof.trusted.affine import Affine
from steadyhold_controllers.proof.trusted.certificate import Certificate, KeptPolytope
from steadyhold_controllers.proof.trusted.keeping_out import allowed_share, avoided_boxes, outside_of
from steadyhold_controllers.proof.trusted.memory import memory_of
from steadyhold_controllers.scenario_like import ScenarioLike
from steadyhold_core import notebook
from steadyhold_core.arrays import Flags, Floats
from steadyhold_core.confidence import percent_at_least, round_up
from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike
from steadyhold_recognizer.states import as_states
from steadyhold_sim.estimator import Estimator
from steadyhold_sim.world import World

ESCAPED = "a real run from the start box is not held"
_PLACES_SHOWN = 6
_VOLUME_SAMPLES = 2**15

RecordedRun = Any
"""A `steadyhold.Run`, which is of a higher layer."""


@dataclass(frozen=True)
class Place:
    """The middle of a cell on which the proof fails, and the actions that the rules may give in that cell."""

    state: tuple[float, ...]
    actions: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Proof:
    scenario: ScenarioLike
    controller: str
    certificate: Certificate | None = None
    reason: str | None = None
    """Why it is not proved, or not from the whole start box."""
    assumptions: list[str] = field(default_factory=list)
    where: list[Place] = field(default_factory=list)
    """A chain of cells that may lead out, in order; or cells where the loop may linger."""
    escape: RecordedRun | None = None
    """A real run from the start box or the target that is not held, if one was found."""
    estimator: Estimator | None = None
    """The controller's own. Its state is a part of the set's."""

    @cached_property
    def world(self) -> World:
        return (
            replace(self.scenario.world, estimator=self.estimator) if self.estimator else self.scenario.world
        )

    @property
    def has_set(self) -> bool:
        """There is a set inside the stable region that the loop never leaves."""
        return self.certificate is not None

    @property
    def holds(self) -> bool:
        """There is such a set, and no real run was found that is not held."""
        return self.has_set and self.escape is None

    @property
    def passed(self) -> bool:
        """`holds`, under the name that runs, campaigns and reports have for it."""
        return self.holds

    @property
    def method(self) -> str | None:
        """What the set is: "paving" or "polytope"."""
        return "polytope" if self.polytope else "paving" if self.has_set else None

    @property
    def polytope(self) -> KeptPolytope | None:
        """The proved set, if it is one: `faces @ z <= bounds[mode]`, where z begins with the features."""
        kept = self.certificate and self.certificate.invariant
        return kept if isinstance(kept, KeptPolytope) else None

    @cached_property
    def region_share(self) -> float:
        """The proved set's share of the stable region's volume. A polytope's is sampled, with free features at rest."""
        if self.certificate is None:
            return 0.0
        kept, world = self.certificate.invariant, self.scenario.world
        if not isinstance(kept, KeptPolytope):
            return kept.share_of(region_box(world))
        box, judged = kept.box[:, : len(world.region.target)], ~world.region.is_free
        states = np.random.default_rng(0).uniform(box[0], box[1], (_VOLUME_SAMPLES, len(judged)))
        inside = self.contains(np.where(judged, states, world.resting_state)).mean()
        return float(inside * (np.ptp(box, axis=0) / (2 * world.region.half_width))[judged].prod())

    @cached_property
    def start_share(self) -> float | None:
        """The share of the start box, less any `avoid` boxes, that must reach the set; None if that was not tried."""
        approach = self.certificate and self.certificate.approach
        return allowed_share(self.world, approach, start_box(self.world)) if approach else None

    @property
    def reach_time(self) -> float | None:
        """The most seconds that it takes from there."""
        if not (self.certificate and self.certificate.approach and self.start_share):
            return None
        return int(self.certificate.approach.rank.max()) * self.certificate.steps * self.scenario.dt

    @property
    def arrives_in_time(self) -> bool:
        """Every start is proved to be in the set by `region.settle`."""
        return self.start_share == 1 and not self._is_late

    @property
    def _is_late(self) -> bool:
        """Three periods of 0.1 s meet 0.3 s, though their product rounds to more."""
        return (self.reach_time or 0.0) > self.scenario.world.region.settle * (1 + 1e-12)

    @property
    def progress(self) -> float:
        """From 0 to 1: a half for a set, most of the rest for the starts that reach it, and the last for time."""
        if not self.holds:
            return 0.0
        return 1.0 if self.arrives_in_time else 0.5 + 0.4375 * (self.start_share or 0.0)

    @cached_property
    def half_spaces(self) -> tuple[Floats, Floats]:
        """A and b such that the polytope `contains` the features x if `A @ x <= b`."""
        if (kept := self.polytope) is None:
            raise InputError("The proved set is no polytope. Use `contains` or `cells`.")
        along = Affine.of(kept.faces).after(memory_of(self.world).at_rest)
        return along.matrix, kept.bounds[0] - along.offset - np.abs(along.pushes).sum(axis=1)

    def contains(self, states: ArrayLike) -> Flags:
        """Which rows of `states` are in the proved set. That is with any past at rest, and any estimate right."""
        table = as_states(states, self.scenario.feature_names)
        if self.certificate is None:
            return np.zeros(len(table), bool)
        if not isinstance(kept := self.certificate.invariant, KeptPolytope):
            return kept.contains(table)
        faces, bounds = self.half_spaces
        parts = np.array_split(table, 1 + len(table) // 4096)
        return np.concatenate([(part @ faces.T <= bounds).all(axis=1) for part in parts])

    @property
    def cells(self) -> Floats:
        """The proved set, if it is a paving, as boxes indexed [cell, lower or upper, feature]."""
        if self.certificate is None or isinstance(kept := self.certificate.invariant, KeptPolytope):
            return np.empty((0, 2, len(self.scenario.feature_names)))
        return kept.leaves().boxes

    def save(self, path: PathLike) -> None:
        """Write the certificate."""
        if self.certificate is None:
            raise InputError(f"There is no certificate to write to {path}. {self.verdict}")
        self.certificate.save(path)

    @property
    def verdict(self) -> str:
        if not self.has_set:
            return f"Not proved: {self.reason}."
        opening = "Proved:" if self.holds else f"Not proved: {ESCAPED}. Shown only:"
        world = self.scenario.world
        stays = (
            f"{opening} an invariant set covers {self.size} of the stable region. From there the loop stays in "
            f"the region {'and keeps the constraints ' if world.constraints else ''}between decisions too."
        )
        if self.start_share is None:
            return stays
        if self.reach_time is None:
            return f"{stays} No start is proved to reach the set."
        share = "All" if self.start_share == 1 else _percent(self.start_share).capitalize()
        starts = start_box(world)[None]
        is_cut = not np.array_equal(outside_of(avoided_boxes(world), starts).boxes, starts)
        aside = ", outside what it must avoid," if is_cut else ""
        return (
            f"{stays} {share} of the start box{aside} reaches the set within {round_up(self.reach_time, 6):g} s, which "
            f"{'does not prove' if self._is_late else 'meets'} region.settle ({world.region.settle:g} s)."
        )

    @property
    def size(self) -> str:
        """`region_share` in words."""
        if self.polytope is None or self.region_share < 1e-4:
            return _percent(self.region_share)
        return f"about {100 * self.region_share:.2g}%".replace("1e+02", "100")

    def to_dict(self) -> dict[str, Any]:
        run = self.escape
        shown = ["controller", "passed", "holds", "has_set", "method", "reason"]
        shown += ["region_share", "start_share", "reach_time", "arrives_in_time", "assumptions"]
        return {
            "scenario": self.scenario.name,
            **{name: getattr(self, name) for name in shown},
            "result": "PASS" if self.passed else "FAIL",
            "where": [vars(place) for place in self.where],
            "escape": run and {"seed": run.seed, "run": run.index, "start": run.features[0].tolist()},
        }

    def __repr__(self) -> str:
        return f"<Proof for {self.scenario.name} under {self.controller}. {self.verdict}>"

    def _repr_html_(self) -> str:
        caption, *lines = str(self).splitlines()
        return notebook.table(caption, (), ([line] for line in lines))

    def __str__(self) -> str:
        lines = [f"{self.scenario.name} under {self.controller}", self.verdict]
        if self.has_set and self.reason and self.reason != ESCAPED:
            lines.append(f"Not proved for the rest: {self.reason}.")
        if self.where:
            rows = np.unique(np.linspace(0, len(self.where) - 1, _PLACES_SHOWN).round().astype(int))
            lines += ["Where, and the actions possible there:"]
            lines += [
                f"  {self._worded(self.where[row].state)}: {', '.join(self.where[row].actions)}"
                for row in rows
            ]
        if run := self.escape:
            is_steady = (run.scenario.world.load != self.scenario.world.load).any()
            how = ", under a steady disturbance within the bounds," if is_steady else ""
            lines.append(
                f"A real run escapes: from {self._worded(run.features[0])}{how} it is {run.outcome}."
            )
        elif self.where:
            lines.append(
                "No run with random noise escaped; it may take the worst case, or be no real way at all."
            )
        if self.assumptions:
            lines += ["Assumed:", *(f"  {assumption}" for assumption in self.assumptions)]
        return "\n".join(lines)

    def _worded(self, state: Any) -> str:
        return ", ".join(
            f"{name} = {x:.5g}" for name, x in zip(self.scenario.feature_names, state, strict=True)
        )


def _percent(share: float) -> str:
    """Rounded down, so that it never claims more than was shown."""
    return percent_at_least(share) if share >= 0.001 else "under 0.1%"
