"""Finding a polytope that the loop keeps, and the starts that get into it. Nothing here is trusted."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from steadyhold_controllers.bound_rules import DecisionList
from steadyhold_controllers.proof.search.claims import start_box
from steadyhold_controllers.proof.search.normals import WHOLE, block_for, likeness, normals_for
from steadyhold_controllers.proof.trusted.affine_loop import NoEnclosureError
from steadyhold_controllers.proof.trusted.certificate import KeptPolytope
from steadyhold_controllers.proof.trusted.checker import latest_arrival, periods_to_arrive
from steadyhold_controllers.proof.trusted.images import unwrapped
from steadyhold_controllers.proof.trusted.keeping_out import may_break
from steadyhold_controllers.proof.trusted.memory import memory_of
from steadyhold_controllers.proof.trusted.paving import LEAF, Paving, Refinement, lie_in
from steadyhold_controllers.proof.trusted.polytope_images import Stepper, bounds_of, box_of
from steadyhold_core.arrays import Floats
from steadyhold_core.progress import task
from steadyhold_core.threads import one_blas_thread
from steadyhold_sim.world import World

_WORK_A_CELL = 1000
"""So much of a `Stepper`'s work takes about as long as a paving takes for each cell of its budget."""

_PAIRS, _PAIRS_TO_ARRIVE = 120, 90
_SEED = 0.03  # half-widths
_HEADROOM = 0.02
_FREE_SCALES = 30
_WIDENINGS = 4
_IDLE_PERIODS = 50
_MOST_PARTS = 256
_FARTHEST_IN_STARTS = 5


class Shortfall(NamedTuple):
    reason: str
    state: Floats | None = None
    """The features of a state from which the loop may get out."""


class _Growth:
    """Adds to a polytope wherever the loop can take it, until that is nowhere new or out of `allowed`."""

    def __init__(self, world: World, rules: DecisionList, block: Floats, allowed: Floats, work: int) -> None:
        like = likeness(world, rules, _about_rest(world, 0.3), 0.02)
        self._world, self._block, self._allowed, self._work = world, block, allowed, work
        self._decay = like.decay
        self.stepper = Stepper(world, rules, normals_for([like], _PAIRS), block)
        self._centre = self.about_rest(0.0)[0]

    def about_rest(self, half_widths: float) -> Floats:
        stepper, box = self.stepper, _about_rest(self._world, half_widths)
        return bounds_of(stepper.normals, stepper.memory.at_rest, box, len(stepper.transitions))

    def from_centre(self, bounds: Floats) -> Floats:
        """How far out each face is; 0 in a mode with no states."""
        return np.where(np.isfinite(bounds), np.abs(bounds - self._centre), 0.0)

    def closed(self, bounds: Floats) -> KeptPolytope | Shortfall:
        stepper, world = self.stepper, self._world
        while stepper.work < self._work:
            try:
                following, path = stepper.step(bounds)
            except NoEnclosureError as error:
                return Shortfall(str(error))
            if not lie_in(path, self._allowed):
                excess = [path[1] - self._allowed[1], self._allowed[0] - path[0]] / world.region.half_width
                state = self._farthest(bounds, excess.argmax())
                return Shortfall("no polytope was found that stays in the stable region", state)
            if may_break(world, path[None])[0]:
                return Shortfall("no polytope was found that keeps the constraints")
            # With some room to spare the limit is passed, where it would only be neared; and other machines agree.
            room = _HEADROOM * self._decay * self.from_centre(np.maximum(following, bounds))
            if (following + room / 10 <= bounds).all():
                return KeptPolytope(stepper.normals, bounds, stepper.domain, self._block, WHOLE)
            bounds = np.maximum(bounds, following + room)
        return Shortfall("the search for a polytope gave up within its budget")

    def _farthest(self, bounds: Floats, side: np.intp) -> Floats | None:
        features, scale = len(self._world.region.target), self.stepper.memory.scale
        outward = np.eye(len(scale))[side % features] * (1 if side < features else -1)
        state = linprog(-outward, self.stepper.normals * scale, bounds.max(axis=0), bounds=(None, None)).x
        return None if state is None else (state * scale)[:features]


def _least_polytope(
    world: World, rules: DecisionList, allowed: Floats, work: int
) -> tuple[_Growth, KeptPolytope | Shortfall]:
    growth = _Growth(world, rules, WHOLE, allowed, work)
    found = growth.closed(growth.about_rest(_SEED))
    if isinstance(found, Shortfall) and np.isfinite(block := block_for(world, _about_rest(world, 0.8))).any():
        growth = _Growth(world, rules, block, allowed, work)
        found = growth.closed(growth.about_rest(_SEED))
    return growth, found


def find_polytope(world: World, rules: DecisionList, budget: int) -> KeptPolytope | Shortfall:
    """The least about the target; then it takes in as large a box as it can, and is then scaled up."""
    region = world.region
    allowed = unwrapped(world, np.minimum(region.limit, _FREE_SCALES * region.half_width))
    work = 3 * _WORK_A_CELL * budget  # A search that will fail seldom needs much, since it leaves the region.
    with task("Proving that it stays in a polytope") as report, one_blas_thread():
        try:
            growth, best = _least_polytope(world, rules, allowed, work)
        except NoEnclosureError as error:
            return Shortfall(str(error))
        if isinstance(best, Shortfall):
            return best
        share, step = 0.0, 0.5
        for _ in range(_WIDENINGS):
            report(growth.stepper.work / work)
            wider = growth.closed(np.maximum(best.bounds, growth.about_rest(share + step)))
            if isinstance(wider, KeptPolytope):
                best, share = wider, share + step
            step /= 2
        box = np.abs(best.box[:, : len(region.target)] - region.target).max(axis=0) / region.half_width
        step = 0.0 if region.is_free.all() else (1 / box[~region.is_free].max() - 1) * 0.7
        for _ in range(_WIDENINGS if step > 0.02 else 0):
            wider = growth.closed(best.bounds + step * growth.from_centre(best.bounds))
            if isinstance(wider, KeptPolytope):
                best, step = wider, step / 2
            step /= 2
    return best


def find_arrival(
    world: World, rules: DecisionList, goal: KeptPolytope, budget: int
) -> tuple[KeptPolytope, Paving, Floats]:
    """The goal with more normals, the start box with the periods that each part takes, and the parts left over."""
    region, start = world.region, start_box(world)
    start = start + np.outer([-1, 1], 1e-9 * (region.half_width + np.abs(start).max(axis=0)))
    far = np.maximum(np.abs(start - region.target).max(axis=0), region.half_width)
    likenesses = [
        likeness(world, rules, region.target + share * np.outer([-1, 1], far), 0.02) for share in (0.4, 1.0)
    ]
    more = normals_for(likenesses, _PAIRS_TO_ARRIVE)[2 * goal.normals.shape[1] :]
    wide = region.target + np.outer([-0.7, 0.7], np.maximum(region.envelope, far))
    farthest = _FARTHEST_IN_STARTS * (far / region.half_width).max() * region.half_width
    goal = goal._replace(normals=np.vstack([goal.normals, more]), arrival_block=block_for(world, wide))
    cells, left = Refinement(start), _WORK_A_CELL * budget
    latest = latest_arrival(world)
    with task("Proving that it gets there") as report, one_blas_thread():
        while True:
            blame = np.ones(cells.open.boxes[:, 0].shape)
            for place, (node, box) in enumerate(zip(*cells.open, strict=True)):
                if left <= 0:
                    break
                watch = _Watch(world, goal.normals, farthest, left)
                if (periods := periods_to_arrive(world, rules, goal, box, latest, watch)) is not None:
                    # One to spare, for another machine's rounding.
                    cells.rank[node] = periods + 1 if periods else 0
                left = left - watch.work
                blame[place] = watch.widths(len(far)) / np.ptp(goal.box, axis=0)[: len(far)]
                report(1 - left / (_WORK_A_CELL * budget))
            is_open = cells.rank[cells.open.nodes] < 0
            cells.open = cells.open.chosen(is_open)
            if left <= 0 or not 0 < 2 * len(cells.open.nodes) <= _MOST_PARTS:
                return goal, cells.finished(), cells.open.boxes
            widths = np.ptp(cells.open.boxes, axis=1) / far
            # Where the plant has several axes, only one that did not come home needs to be cut.
            axes = (widths * blame[is_open]).argmax(axis=1)
            cells.split(np.where(widths.max(axis=1) > 1e-3, axes, LEAF).astype(np.int8))


class _Watch:
    """Tells from each period's bounds when to give up: out of work, far off, or with no bound moving any more."""

    def __init__(self, world: World, normals: Floats, farthest: Floats, most_work: int) -> None:
        self._tolerance = 1e-3 * np.linalg.norm(normals * memory_of(world).scale, axis=1)
        self._within = world.region.target + np.outer([-1, 1], farthest)
        self._size, self._most_work = normals.shape[1], most_work
        self._last, self._idle, self.work = np.full(len(normals), np.inf), 0, 0

    def widths(self, features: int) -> Floats:
        """Of the last box that it saw move."""
        widths: Floats = self._last[:features] + self._last[self._size :][:features]
        return np.nan_to_num(widths, posinf=1.0)

    def __call__(self, bounds: Floats, work: int) -> bool:
        outermost = bounds.max(axis=0)
        self._idle, self.work = self._idle + 1, work
        if (np.abs(outermost - self._last) > self._tolerance).any():
            self._last, self._idle = outermost, 0
        is_near = lie_in(box_of(bounds, self._size)[:, : self._within.shape[1]], self._within)
        return self._idle > _IDLE_PERIODS or work >= self._most_work or not is_near


def _about_rest(world: World, half_widths: float) -> Floats:
    return world.resting_state + np.outer([-half_widths, half_widths], world.region.half_width)
