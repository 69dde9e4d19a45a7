"""The directions in which to bound a polytope, so that the loop can keep it.

A bound on c·z holds next period if there is one on (c A)·z now, where A is the linear loop that the rules are most
like. So the normals are c, c A, c A², … for each feature and signal c, thinned out where they barely turn.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.bound_rules import DecisionList
from steadyhold_controllers.proof.trusted.affine_loop import affine_loop, period_maps
from steadyhold_controllers.proof.trusted.memory import Memory, entry_counts, memory_of
from steadyhold_controllers.proof.trusted.polytope_images import with_box
from steadyhold_core.arrays import Floats
from steadyhold_sim.world import World

WHOLE = np.empty(0)
"""The block that cuts nothing."""

_RUNS, _STEPS = 200, 60
_LONGEST_CHAIN = 1500
_MOST_MIXED = 3
_MOST_BLOCKS = 8
_SLIGHT_REST = 1e-4  # half-widths
_UNREACHED = 1e-4
_FADED = 0.02
_FINEST_TURN = 0.04  # rad


class Likeness(NamedTuple):
    """The linear loop that the rules are most like over some states, and a root of those states' covariance."""

    matrix: Floats
    spread: Floats
    faces: Floats
    """What the rules test."""
    ties: Floats
    """What ties the entries together: an estimate's error, and what the input added in each earlier period."""

    @property
    def decay(self) -> float:
        """Of its slowest motion, in a period."""
        return float(np.clip(1 - np.abs(np.linalg.eigvals(self.matrix)).max(), 1e-3, 0.2))

    def normalized(self, rows: Floats) -> Floats:
        """Scaled so that each varies by 1 over those states."""
        return np.asarray(
            rows / np.maximum(np.linalg.norm(rows @ self.spread, axis=1, keepdims=True), 1e-100)
        )


def likeness(world: World, rules: DecisionList, box: Floats, kick: float) -> Likeness:
    """From runs of the linearized plant that begin in a box of features, and are jostled by `kick` half-widths."""
    memory, random, region = memory_of(world), np.random.default_rng(0), world.region
    centre = memory.at_rest(world.resting_state)
    near = centre + np.outer([-1, 1], 0.02 * memory.scale)
    matrix, moves = _linearized(world, memory, near)
    states = memory.at_rest(random.uniform(box[0], box[1], (_RUNS, len(region.target)))) - centre
    seen, taken = [], []
    most = 3 * np.maximum(np.abs(states).max(axis=0), memory.scale)
    for _ in range(_STEPS):
        readings = memory.seen(states + centre)
        seen.append(states)
        taken.append(moves[rules.actions[rules.admitting(readings).argmax(axis=1)]])
        states = states @ matrix.T + taken[-1]
        jolts = kick * region.half_width * random.normal(size=(_RUNS, len(region.target)))
        states += jolts @ (
            memory.at_rest.matrix.T if world.estimator else np.eye(memory.size)[: len(jolts.T)]
        )
        states = np.clip(states, -most, most)
    visited = np.vstack(seen)
    faces = affine_loop(world, rules, memory, near, WHOLE).faces
    faces = faces[: len(faces) // 2]
    faces = faces / np.maximum(np.linalg.norm(faces * memory.scale, axis=1, keepdims=True), 1e-100)
    columns = np.column_stack([visited @ faces.T, np.ones(len(visited))])
    gains = np.linalg.lstsq(columns, np.vstack(taken), rcond=1e-9)[0][:-1]
    moments = visited.T @ visited / len(visited) + np.diag(1e-2 * memory.scale) ** 2
    features, earlier = len(region.target), entry_counts(world)[2]
    added = memory.shift.matrix[:earlier, : memory.size].copy()
    added[:, memory.moving : memory.moving + earlier] -= np.kron(
        np.eye(earlier // features), matrix[:features, :features]
    )
    if world.estimator:
        added = np.vstack([added, _unmoved(matrix, moves, memory.scale)])
    return Likeness(matrix + gains.T @ faces, np.asarray(np.linalg.cholesky(moments), float), faces, added)


def _linearized(world: World, memory: Memory, near: Floats) -> tuple[Floats, Floats]:
    """The matrix of a period, and how far each action moves the middle of the box `near`."""
    with np.errstate(all="ignore"):
        maps = period_maps(world, memory, np.tile(near, (len(world.commands), 1, 1)), world.commands)
    centre = near.mean(axis=0)
    moves = maps.centre + np.einsum("pij,pj->pi", maps.slopes, centre - maps.middle) - centre
    return maps.slopes.mean(axis=0), moves


def _unmoved(matrix: Floats, moves: Floats, scale: Floats) -> Floats:
    """For each entry, its difference from what the others say of it, if nothing but the actions has moved the state."""
    reached = [(moves - moves.mean(axis=0)) / scale]
    for _ in range(2 * len(matrix)):
        following = reached[-1] * scale @ matrix.T / scale
        reached.append(following / (np.abs(following).max() or 1.0))
    _, sizes, directions = np.linalg.svd(np.vstack(reached))
    beyond = directions[np.count_nonzero(sizes > _UNREACHED * sizes[0]) :]
    rows = beyond.T @ beyond
    return np.asarray(rows[np.linalg.norm(rows, axis=1) > 1e-3] / scale)


def normals_for(likenesses: list[Likeness], most: int) -> Floats:
    """Up to `most` pairs beside those of the box, shared among the likenesses."""
    first, chains = likenesses[0], (_chained(each, most // len(likenesses)) for each in likenesses)
    found = np.vstack([first.faces, first.ties, _mixed(first), *chains])
    return with_box(np.vstack([found, -found]))


def _mixed(like: Likeness) -> Floats:
    """Sums of a few faces. Where axes take turns, one may drift only while another comes nearer."""
    if not 1 < len(like.faces) <= _MOST_MIXED:
        return like.faces[:0]
    faces = like.normalized(like.faces)
    shares = np.array(list(product((-1, -0.5, -0.2, 0, 0.2, 0.5, 1), repeat=len(faces))))
    is_led_by_one = shares[range(len(shares)), np.abs(shares).argmax(axis=1)] == 1
    return np.asarray(shares[is_led_by_one & (np.count_nonzero(shares, axis=1) > 1)] @ faces)


def _chained(like: Likeness, most: int) -> Floats:
    size = len(like.matrix)
    rows, chain = np.vstack([np.eye(size), like.faces, like.ties]), list[Floats]()
    rows = like.normalized(rows)
    first = len(rows)
    while len(rows) and len(chain) < _LONGEST_CHAIN:
        chain.append(rows)
        rows = rows @ like.matrix
        lengths = np.linalg.norm(rows @ like.spread, axis=1)
        rows = rows[(lengths > _FADED) & (lengths < 1e3)]
    rows = like.normalized(np.vstack(chain))
    seen, turn = rows @ like.spread, _FINEST_TURN
    while True:
        kept, is_new = list[np.intp](), np.abs(seen @ seen[:first].T).max(axis=1) < np.cos(turn)
        while is_new.any() and len(kept) <= most:
            kept.append(is_new.argmax())
            is_new &= np.abs(seen @ seen[kept[-1]]) < np.cos(turn)
        if len(kept) <= most:
            return np.asarray(rows[kept])
        turn *= 1.2


def block_for(world: World, box: Floats) -> Floats:
    """Widths into which to cut a box of features, so that the plant is nearly linear on each part."""
    memory, features = memory_of(world), box.shape[1]
    slices, middle = np.ones(features, int), memory.at_rest(box.mean(axis=0))
    radius = np.append(np.ptp(box, axis=0) / 2, memory.scale[features:])
    while slices.prod() < _MOST_BLOCKS:
        options = np.vstack([slices, slices * (1 + np.eye(features, dtype=int))])
        radii = radius / np.pad(options, [(0, 0), (0, memory.size - features)], constant_values=1)
        boxes = np.stack([middle - radii, middle + radii], axis=1).repeat(len(world.commands), axis=0)
        with np.errstate(all="ignore"):
            error = period_maps(world, memory, boxes, np.tile(world.commands, (len(options), 1))).error
        rest = np.minimum(error / memory.scale, 1e9).reshape(len(options), -1).sum(axis=1)
        rest /= len(world.commands)
        if rest[0] < _SLIGHT_REST or rest[1:].min() > 0.8 * rest[0]:
            break
        slices = options[1 + rest[1:].argmin()]
    return np.where(slices > 1, np.ptp(box, axis=0) / slices, np.inf)
