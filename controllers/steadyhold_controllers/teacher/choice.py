"""Finding the teacher: of the tuned LQR look-ahead and some grids, the one that holds most runs, and then costs least.

All are judged on the whole loop, with its noise, delay, lag and dispersion.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.action_sets import full_scale
from steadyhold_controllers.budget import Budget
from steadyhold_controllers.classical.lqr_look_ahead import QuadraticValue
from steadyhold_controllers.classical.riccati import scaled
from steadyhold_controllers.controller import OFF_SEEDS
from steadyhold_controllers.scoring import Score, quick_score
from steadyhold_controllers.teacher.grid_value import MOST_GRID_FEATURES, GridProblem, GridValue
from steadyhold_controllers.teacher.teachers import GridTeacher, QuadraticTeacher, Teacher
from steadyhold_core.arrays import Floats
from steadyhold_core.progress import task
from steadyhold_core.threads import one_blas_thread
from steadyhold_sim.loop.batch import Batch
from steadyhold_sim.loop.policy import Policy
from steadyhold_sim.world import World

TRIAL_RUNS = 64

_FIRST_URGENCY, _URGENCY_FACTOR, _MOST_GRIDS = 3.0, 16.0, 7
_SLIGHT_STRAIN = 0.01
_WORTH_A_GRID = 0.005  # of the cost. The look-ahead is quicker to ask, and its rules are simpler.
_ROOM, _MOST_WIDENING = 1.15, 3.0  # of the envelope
_FEWEST_STEPS_AHEAD = 250
_WEAK_COUPLING = 0.01


Laws = Sequence[Callable[[], QuadraticValue]]
"""The tuned look-aheads, each made only if it is needed: one that ignores any constraints, and one that heeds them."""


@dataclass(frozen=True)
class TeacherSettings:
    discount: float | None = None
    nodes: int | None = None
    horizon: int | None = None

    def discount_for(self, world: World) -> float:
        """By default the teacher looks two settling times ahead."""
        steps = max(2 * world.region.settle / world.dt, _FEWEST_STEPS_AHEAD)
        return self.discount or min(1 - 1 / steps, 0.9995)


class TeacherChoice(NamedTuple):
    """What the search found. With no grids, the teacher is the look-ahead."""

    envelope: Floats
    grids: list[GridValue]
    law: int = 0
    """Which of the `Laws`."""
    is_shielded: bool = False
    held: float = 0.0
    """The share of its trial runs."""
    saving: float = 0.0
    """The share of the first law's cost that it saves; 1 if that loses runs."""

    def teacher(self, world: World, laws: Laws, settings: TeacherSettings) -> Teacher:
        world = _with_envelope(world, self.envelope)
        if self.grids:
            return GridTeacher(world, self.grids, settings.discount_for(world), settings.horizon)
        return QuadraticTeacher(world, laws[self.law](), self.is_shielded)


def choose_teacher(world: World, laws: Laws, settings: TeacherSettings) -> TeacherChoice | None:
    """None if the plant has no look-ahead, and is too large for grids."""
    tried: list[tuple[Score, TeacherChoice]] = []

    def attempt(choice: TeacherChoice) -> tuple[Score, Floats]:
        """Its score, and the envelope that its runs pass through."""
        policy = choice.teacher(world, laws, settings).policy()
        found = quick_score(world, policy, 0, Budget.of(world).runs(TRIAL_RUNS))
        is_settled = world.region.is_envelope_stated or any(not len(each.lost) for each, _ in tried)
        wider = choice.envelope if is_settled else _envelope(world, policy, choice.envelope)
        choice = choice._replace(held=found.metrics["held"].mean())
        tried.append((found, choice if choice.grids else choice._replace(envelope=wider)))
        return found, wider

    envelope, is_held = world.region.envelope, False
    for law, is_shielded in _look_aheads(world) if laws else ():
        found, envelope = attempt(TeacherChoice(envelope, [], law, is_shielded))
        if is_held := _is_safe(found):
            break
    simplest = tried[-1] if is_held and not settings.nodes else None
    groups = independent_groups(world)
    # A grid of four features is slow and coarse, and is tried only if it must be.
    most_features = MOST_GRID_FEATURES - 1 if simplest else MOST_GRID_FEATURES
    is_split_in_vain = simplest and world.constraints and len(groups) > 1
    if max(len(features) for features, _ in groups) <= most_features and not is_split_in_vain:
        with task("Solving the teacher") as report, one_blas_thread():
            _try_grids(world, groups, envelope, settings, attempt, 1 if is_held else _MOST_GRIDS, report)
    if not tried:
        return None
    found, choice = min(tried, key=lambda pair: pair[0].rank)
    if simplest and found.cost > (1 - _WORTH_A_GRID) * simplest[0].cost:
        found, choice = simplest
    first = tried[0][0]
    return choice._replace(
        saving=1 - found.cost / (first.cost or 1.0) if laws and not len(first.lost) else 1.0
    )


def _look_aheads(world: World) -> list[tuple[int, bool]]:
    """Which of the `Laws` to try in turn, and whether behind a shield."""
    if not world.constraints:
        return [(0, False)]
    # A small grid finds a way round an obstacle, which no tuning of a law does.
    if len(world.region.target) <= 2:
        return [(0, False), (0, True)]
    return [(0, False), (0, True), (1, False)]


def _try_grids(
    world: World,
    groups: list[tuple[list[int], Floats]],
    envelope: Floats,
    settings: TeacherSettings,
    attempt: Callable[[TeacherChoice], tuple[Score, Floats]],
    count: int,
    report: Callable[[float], None],
) -> None:
    """The least urgency that holds costs least: raise it until one does, and then bisect."""
    urgency, lost_at, held_at, problems = 0.0, 0.0, np.inf, list[GridProblem]()
    for done in range(count):
        wide, discount = _with_envelope(world, envelope), settings.discount_for(world)
        problems = problems or [GridProblem(wide, *group, discount, settings.nodes) for group in groups]
        found, wider = attempt(TeacherChoice(envelope, [problem.solved(urgency) for problem in problems]))
        if len(found.lost) and (wider > 1.05 * envelope).any():
            envelope, problems = wider, []
        lost_at, held_at = (lost_at, urgency) if _is_safe(found) else (urgency, held_at)
        if held_at <= 2 * max(lost_at, _FIRST_URGENCY):
            return
        higher = max(_URGENCY_FACTOR * urgency, _FIRST_URGENCY)
        urgency = higher if held_at == np.inf else np.sqrt(lost_at * held_at)
        report((done + 1) / count)


def _is_safe(found: Score) -> bool:
    return not len(found.lost) and found.strain < _SLIGHT_STRAIN


def _with_envelope(world: World, envelope: Floats) -> World:
    return replace(world, region=replace(world.region, envelope=envelope))


def _envelope(world: World, policy: Policy, present: Floats) -> Floats:
    """The box that the runs which arrive pass through. The others may need more room, but they may also run away."""
    region, runs = world.region, Budget.of(world).runs(TRIAL_RUNS)
    batch, farthest = Batch(world, policy, OFF_SEEDS, range(runs)), np.zeros((runs, len(present)))
    while batch.step < world.first_judged_step(region.settle) and batch.is_running:
        errors = np.abs(region.errors(batch.record(64).features)) * region.half_width
        farthest = np.fmax(farthest, np.fmax.reduce(errors, axis=1))
    has_arrived = batch.metrics()["held"]
    farthest[~has_arrived] = np.minimum(farthest[~has_arrived], _MOST_WIDENING / _ROOM * present)
    is_counted = has_arrived | (has_arrived.mean() < 0.9)
    return np.where(region.wraps, present, np.maximum(present, _ROOM * farthest[is_counted].max(axis=0)))


def independent_groups(world: World) -> list[tuple[list[int], Floats]]:
    """Features that move one another or share an input, each group with its own inputs' commands."""
    count = len(world.region.target)
    if count < MOST_GRID_FEATURES:
        return [(list(range(count)), world.commands)]
    a, b = scaled(*world.linearized(), world.region.half_width, full_scale(world.commands - world.rest))
    moves, drives = np.abs(b) > _WEAK_COUPLING * np.abs(b).max(axis=0), np.abs(a - np.eye(count))
    # A coupling is weak beside what else moves that feature.
    drives = drives > _WEAK_COUPLING * np.maximum(drives.max(axis=1), np.abs(b).max(axis=1))[:, None]
    linked = drives | drives.T | (moves @ moves.T) | np.eye(count, dtype=bool)
    return [
        (
            np.flatnonzero(members).tolist(),
            np.unique(np.where(moves[members].any(axis=0), world.commands, world.rest), axis=0),
        )
        for members in np.unique(np.linalg.matrix_power(linked, count), axis=0)
    ]
