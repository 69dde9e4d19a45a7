"""Where the closed loop can take a box of states: under every action that the rules can give for it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.bound_rules import DecisionList
from steadyhold_controllers.proof.trusted.flow import Flows, enclose_flows
from steadyhold_controllers.proof.trusted.intervals import ROUNDING
from steadyhold_controllers.proof.trusted.keeping_out import avoided_boxes, may_break, outside_of
from steadyhold_controllers.proof.trusted.pieces import (
    Owned,
    Reader,
    Ruler,
    actions_in,
    own_rows,
    pieces_of,
    reader_for,
    ruler_over,
    slot_of,
)
from steadyhold_core.arrays import Flags, Floats, Indices
from steadyhold_core.jit.kernels import inline, kernel
from steadyhold_core.threads import Result, on_threads
from steadyhold_sim.world import World

_BLOCKS_A_SIDE = {1: 512, 2: 64, 3: 20, 4: 10}
MOST_FEATURES = max(_BLOCKS_A_SIDE)

_CELLS_A_PART = 4096
_FAR = 1e100
_UNDER_HALF_A_TURN = 3.14159


class Blocks(NamedTuple):
    """A domain cut into blocks, each with a flow for each action that is given there."""

    ruler: Ruler
    edges: Floats
    """[feature, block]: where each block begins, and the last one ends."""
    flow_of: Indices
    """[block, action]: a row of `flows`."""
    flows: Flows


class Loop(NamedTuple):
    """The closed loop on the box `domain`, which is indexed [lower or upper, feature]."""

    domain: Floats
    reader: Reader
    blocks: Blocks
    may_break: Callable[[Floats], Flags] | None
    """Tells which boxes may break a constraint, if there are any."""
    ignored: Floats
    """Boxes to keep out of, whose insides are left out of each cell, since no run starts there or gets there."""


class _ImageScratch(NamedTuple):
    span: Indices
    """The first block that a piece touches on each feature, the last, and the one in hand."""
    offsets: Floats
    """The piece's part in that block, measured from the block's middle."""
    paths: Floats
    """For each image, a box that holds the whole way to it."""


def inside(centre: Floats, half_width: Floats) -> Floats:
    """The box centre ± half_width, rounded inward."""
    return np.asarray(centre + np.outer([-1, 1], half_width - ROUNDING * (abs(centre) + half_width)))


def unwrapped(world: World, half_width: Floats) -> Floats:
    """The box about the target with up to these half-widths in which no angle wraps, nor any reading of one."""
    region, sensors = world.region, world.sensors
    # No proof takes an angle that wraps together with other outputs than the features.
    turn = _UNDER_HALF_A_TURN - (abs(sensors.bias) + sensors.error_bound if region.wraps.any() else 0.0)
    return inside(
        region.target, np.where(region.wraps, np.minimum(half_width, turn), np.minimum(half_width, _FAR))
    )


def closed_loop(world: World, rules: DecisionList, domain: Floats, is_approach: bool = False) -> Loop:
    features, reader = domain.shape[1], reader_for(world, rules, domain)
    blocks = _BLOCKS_A_SIDE[features]
    edges = np.array(np.linspace(domain[0], domain[1], blocks + 1).T, order="C")
    places = np.indices((blocks,) * features).reshape(features, -1).T
    boxes = np.stack([edges[range(features), places], edges[range(features), places + 1]], axis=1)
    given = actions_in(reader, boxes)
    block, action = np.nonzero(given)
    flows = enclose_flows(world, boxes[block, 0], boxes[block, 1], world.commands[action])
    flow_of = np.full(given.shape, -1, np.int32)
    flow_of[given] = np.arange(len(block))
    constrained = partial(may_break, world) if world.constraints else None
    ignored = avoided_boxes(world) if is_approach else np.empty((0, 2, features))
    return Loop(
        domain, reader, Blocks(ruler_over(domain, blocks), edges, flow_of, flows), constrained, ignored
    )


def advance(loop: Loop, cells: Floats, steps: int) -> tuple[Owned, Flags]:
    """Boxes that hold every state `steps` periods on from each cell; and the cells that may leave, with none."""
    states, leaves = outside_of(loop.ignored, cells), np.zeros(len(cells), bool)
    span, offsets = np.empty((3, cells.shape[2]), np.int32), np.empty(cells.shape[1:])
    for _ in range(steps):
        pieces, actions, unknown = pieces_of(loop.reader, states)
        leaves[unknown] = True
        leaves |= (np.diff(pieces.starts) == 0) & (np.diff(states.starts) > 0)
        states = Owned(np.zeros_like(pieces.starts), np.empty_like(pieces.boxes))
        work = _ImageScratch(span, offsets, np.empty_like(pieces.boxes))
        _move(loop.blocks, pieces, actions, work, states, leaves)
        if loop.may_break:
            owners = states.owners
            leaves[owners[loop.may_break(work.paths[: len(owners)])]] = True
            starts = np.append(0, np.cumsum(np.diff(states.starts) * ~leaves)).astype(np.int32)
            states = Owned(starts, states.boxes[: len(owners)][~leaves[owners]])
    return Owned(states.starts, states.boxes[: states.starts[-1]]), leaves


def in_parts(work: Callable[[slice], Result], count: int) -> Iterator[Result]:
    """Do `work` for each part of `count` cells, on all cores, and give the results in order.

    The parts are small since compiled code cannot be interrupted, and the same for any number of cores.
    """
    parts = [slice(first, first + _CELLS_A_PART) for first in range(0, max(count, 1), _CELLS_A_PART)]
    return on_threads(work, parts)


@partial(kernel, allocates=False)
def _move(
    blocks: Blocks, pieces: Owned, actions: Indices, work: _ImageScratch, images: Owned, leaves: Flags
) -> None:
    count = 0
    for cell in range(len(leaves)):
        for piece in own_rows(pieces.starts, cell):
            image = images.boxes[count]
            leaves[cell] |= not _flow(
                blocks, pieces.boxes[piece], actions[piece], work, image, work.paths[count]
            )
            # On signals, a piece's blocks may each rule out an action that the whole piece could not.
            count += image[0, 0] != np.inf
        leaves[cell] |= (count == images.starts[cell]) & (pieces.starts[cell] < pieces.starts[cell + 1])
        if leaves[cell]:
            count = images.starts[cell]
        images.starts[cell + 1] = count


@inline
def _flow(
    blocks: Blocks, piece: Floats, action: int, work: _ImageScratch, image: Floats, path: Floats
) -> bool:
    """Write the hull of the piece's images from each block that it touches. False if it may leave the domain."""
    (origin, blocks_a_unit, count), edges, flow_of, flows = blocks
    features, stays, (span, offsets, _) = len(origin), True, work
    first, last, at = 0, 1, 2
    for k in range(features):
        block = slot_of(piece[0, k], origin[k], blocks_a_unit[k], count)
        while block > 0 and piece[0, k] < edges[k, block]:
            block -= 1
        span[first, k] = span[at, k] = block
        while block < count - 1 and piece[1, k] > edges[k, block + 1]:
            block += 1
        span[last, k] = block
        image[0, k], image[1, k] = np.inf, -np.inf
        path[0, k], path[1, k] = piece[0, k], piece[1, k]
    while True:
        block = 0
        for k in range(features):
            block = block * count + span[at, k]
        row = flow_of[block, action]
        if row >= 0:  # Or else no state in this block gets the action.
            for k in range(features):
                block, middle = span[at, k], flows.middle[row, k]
                offsets[0, k] = max(piece[0, k], edges[k, block]) - middle
                offsets[1, k] = min(piece[1, k], edges[k, block + 1]) - middle
            for i in range(features):
                lower = upper = 0.0
                for k in range(features):
                    one = flows.slopes[row, i, k] * offsets[0, k]
                    other = flows.slopes[row, i, k] * offsets[1, k]
                    lower, upper = lower + min(one, other), upper + max(one, other)
                lower += flows.centre[row, i] - flows.error[row, i]
                upper += flows.centre[row, i] + flows.error[row, i]
                least = min(lower, piece[0, i]) - flows.bulge[row, i]
                most = max(upper, piece[1, i]) + flows.bulge[row, i]
                # With no rounding, so that a run may start on a constraint's edge.
                if flows.heading[row, i] > 0:
                    lower, least = max(lower, piece[0, i]), piece[0, i]
                elif flows.heading[row, i] < 0:
                    upper, most = min(upper, piece[1, i]), piece[1, i]
                stays &= (edges[i, 0] <= least) & (most <= edges[i, count])
                path[0, i], path[1, i] = min(path[0, i], least), max(path[1, i], most)
                image[0, i], image[1, i] = min(image[0, i], lower), max(image[1, i], upper)
        k = 0
        while k < features and span[at, k] == span[last, k]:
            span[at, k] = span[first, k]
            k += 1
        if k == features:
            return bool(stays)
        span[at, k] += 1
