"""The closed loop on a box of its states, as polyhedra with an affine map and a bounded rest for each."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.bound_rules import DecisionList
from steadyhold_controllers.proof.trusted.flow import (
    compare_with_numbers,
    demands,
    enclose,
    enclosure_steps,
    plant_rates,
    rows_of,
    samples_of,
)
from steadyhold_controllers.proof.trusted.intervals import (
    ROUNDING,
    UNDERFLOW,
    Interval,
    exactly,
    middle_and_radius,
    variables,
    weighted_sum,
)
from steadyhold_controllers.proof.trusted.memory import Memory
from steadyhold_controllers.proof.trusted.paving import grid_over
from steadyhold_controllers.proof.trusted.pieces import signal_values
from steadyhold_core.arrays import Flags, Floats, Integers
from steadyhold_sim.world import World

MOST_PIECES = 2000
_MOST_SLICES = 8


class NoEnclosureError(ArithmeticError):
    """Its message says why."""


class Maps(NamedTuple):
    """In rows: z goes to `centre + slopes @ (z - middle) + pushes @ d ± error`, for some d within ±1.

    On the way each feature strays at most `bulge` beyond its values at the two ends.
    """

    middle: Floats
    centre: Floats
    slopes: Floats
    pushes: Floats
    error: Floats
    bulge: Floats


class AffineLoop(NamedTuple):
    """Whatever the sensors' error, a state z is in the box of a piece that has the action it gets.

    For that piece `faces @ z <= limits`, too. Boxes are indexed [piece, lower or upper, entry].
    """

    faces: Floats
    limits: Floats
    boxes: Floats
    actions: Integers
    maps: Maps

    def chosen(self, which: Flags) -> "AffineLoop":
        maps = Maps(*(part[which] for part in self.maps))
        return AffineLoop(self.faces, self.limits[which], self.boxes[which], self.actions[which], maps)


def affine_loop(
    world: World, rules: DecisionList, memory: Memory, domain: Floats, block: Floats
) -> AffineLoop:
    """The domain is cut into parts about as wide as `block` in each feature, which makes the rest smaller."""
    with np.errstate(all="ignore"):
        faces, limits, actions = _polyhedra(world, rules, memory, domain)
        slices = np.clip(np.ceil(np.ptp(domain, axis=0)[: len(block)] / block), 1, _MOST_SLICES)
        counts = [*map(int, slices), *[1] * (memory.size - len(block))]
        if len(actions) * math.prod(counts) > MOST_PIECES:
            raise NoEnclosureError(f"the rules cut the states into over {MOST_PIECES} pieces")
        blocks = grid_over(domain, counts)
        given, places = np.unique(actions, return_inverse=True)
        commands = world.commands[given].repeat(len(blocks), axis=0)
        maps = period_maps(world, memory, np.tile(blocks, (len(given), 1, 1)), commands)
    if not np.isfinite(maps.error).all():
        raise NoEnclosureError("a period of the plant could not be enclosed")
    polyhedron, part = np.indices((len(actions), len(blocks))).reshape(2, -1)
    maps = Maps(*(each[places[polyhedron] * len(blocks) + part] for each in maps))
    return AffineLoop(faces, limits[polyhedron], blocks[part], actions[polyhedron], maps)


def _polyhedra(
    world: World, rules: DecisionList, memory: Memory, domain: Floats
) -> tuple[Floats, Floats, Integers]:
    """Each column that the rules test is affine in the reading, but for a bounded rest."""
    (middle, radius), (sensed, bias, pushes, _) = middle_and_radius(*domain), memory.seen
    rounding = memory.seen.rounding(abs(middle) + radius)
    noise = np.abs(pushes).sum(axis=1) + rounding
    centre, reach = memory.seen(middle), np.abs(sensed) @ radius + noise + rounding
    centre, reach = middle_and_radius(*(ends := np.array([centre - reach, centre + reach])))
    if not (rules.has_slack_for(ends) and memory.has_slack_for(domain)):
        raise NoEnclosureError("the states pass the range in which the code's rounding is bounded")
    read = variables(*ends[..., None])
    columns = [*read, *signal_values(rules, read)]
    lower, upper, at, error, sizes = (
        rows_of(columns, part, (0, 1))[:, 0] for part in ("lower", "upper", "centre", "error", "size")
    )
    if not np.isfinite(upper - lower + sizes).all():
        raise NoEnclosureError("a signal may have no value")
    weights = np.array([np.broadcast_to(x.slopes[:, 0], reach.shape) / reach for x in columns])
    # Each column is within `room` of `weights @ sensed @ z + offset`.
    offset = at + weights @ (bias - centre)
    room = error + np.abs(weights) @ (noise + rounding) + ROUNDING * sizes + UNDERFLOW
    room += rules.slack
    tested = (np.isfinite(rules.lower) | np.isfinite(rules.upper)).any(axis=0)
    boxes, actions = _disjoint(rules, np.array([lower - room, upper + room]))
    faces = (weights @ sensed)[tested]
    limits = [(boxes[:, 1] - offset + room)[:, tested], (offset - boxes[:, 0] + room)[:, tested]]
    return np.vstack([faces, -faces]), np.hstack(limits), actions


def _disjoint(rules: DecisionList, whole: Floats) -> tuple[Floats, Integers]:
    """The parts of a box of columns that each rule decides. All are open below, as rules are."""
    left, boxes, actions = [whole], [], []
    for lower, upper, action in zip(rules.lower, rules.upper, rules.actions, strict=True):
        undecided = []
        for box in left:
            if not (np.maximum(box[0], lower) < np.minimum(box[1], upper)).all():
                undecided.append(box)
                continue
            for side, faces in enumerate((lower, upper)):
                for column in np.flatnonzero((box[0] < faces) & (faces < box[1])):
                    undecided.append(box.copy())
                    undecided[-1][1 - side, column] = box[side, column] = faces[column]
            boxes.append(box)
            actions.append(action)
        left = undecided
        if len(left) + len(boxes) > MOST_PIECES:
            raise NoEnclosureError(f"the rules cut the states into over {MOST_PIECES} pieces")
    return np.array(boxes), np.array(actions)  # The last rule has no faces, so nothing is left.


def period_maps(world: World, memory: Memory, boxes: Floats, commands: Floats) -> Maps:
    """The disturbance is enclosed as a state that holds still, so that it pushes all features as one."""
    features, moving, lanes = len(world.region.target), memory.moving, len(boxes)
    compare_with_numbers(world, *samples_of(boxes[:, 0, :features], boxes[:, 1, :features], commands))
    pushed, plant = np.flatnonzero(world.disturbance.uniform), plant_rates(world)
    # The entries that the motion depends on: those that move, and commands that arrive late.
    carried = np.union1d(range(moving), np.flatnonzero(memory.arriving[:, : memory.size].any(axis=0))).astype(
        int
    )
    weights = memory.arriving[:, [*carried[moving:], *range(memory.size, memory.size + world.inputs)]]

    def rates(state: Sequence[Interval]) -> list[Interval]:
        given = [*state[moving : len(carried)], *map(exactly, commands.T)]
        asked = demands(
            world, [weighted_sum(row, given) for row in weights] if world.actuators.delay else given
        )
        inputs, closing = list(asked), []
        for place, output in zip(memory.lagging, state[features:moving], strict=True):
            inputs[place] = output
            closing.append((asked[place] - output) / world.actuators.lag[place])
        for place, push in zip(pushed, state[len(carried) :], strict=True):
            inputs[place] = inputs[place] + push
        held = [each if world.plant.is_map else exactly(np.zeros(lanes)) for each in state[moving:]]
        return [*plant(inputs, state[:features]), *closing, *held]

    bound = np.tile(world.disturbance.uniform[pushed], (lanes, 1))
    lower, upper = np.hstack([boxes[:, 0, carried], -bound]), np.hstack([boxes[:, 1, carried], bound])
    flows = enclose(world, enclosure_steps(world), rates, lower.T, upper.T)

    # A rate that is `matrix @ x ± rest` keeps the path within dt²/8 |matrix| speed + dt/2 rest of its chord.
    reach = (np.abs(flows.slopes) @ middle_and_radius(lower, upper)[1][..., None])[..., 0] + flows.error
    tube = (
        np.minimum(lower, flows.centre - reach) - flows.bulge,
        np.maximum(upper, flows.centre + reach) + flows.bulge,
    )
    on_tube, shape = rates(variables(tube[0].T, tube[1].T)), lower.T.shape
    speed = np.maximum(-rows_of(on_tube, "lower", shape), rows_of(on_tube, "upper", shape))
    pace = speed / middle_and_radius(*tube)[1].T
    bend = np.array([(np.abs(rate.slopes) * pace).sum(axis=0) for rate in on_tube])
    bulge = (world.dt**2 / 8 * bend + world.dt / 2 * rows_of(on_tube, "error", shape)).T * (1 + ROUNDING)

    placing = np.eye(memory.size)[carried]
    middle = flows.middle[:, : len(carried)] @ placing
    centre, error, slopes = (
        np.zeros_like(middle),
        np.zeros_like(middle),
        np.zeros((lanes, memory.size, memory.size)),
    )
    pushes, extents = np.zeros((lanes, memory.size, len(pushed))), np.abs(boxes).max(axis=1) + abs(middle)
    centre[:, :moving], error[:, :moving] = flows.centre[:, :moving], flows.error[:, :moving]
    slopes[:, :moving] = flows.slopes[:, :moving, : len(carried)] @ placing
    pushes[:, :moving] = flows.slopes[:, :moving, len(carried) :] * bound[:, None]
    slopes[:, moving:] = memory.shift.matrix[:, : memory.size]
    centre[:, moving:] = memory.shift(np.hstack([middle, commands]))
    error[:, moving:] = memory.shift.rounding(np.hstack([extents, abs(commands)]))
    sizes = abs(centre) + np.einsum("pij,pj->pi", abs(slopes), extents) + abs(pushes).sum(axis=2) + error
    matrix, _, noise, _ = correction = memory.correction
    pushes = np.concatenate([matrix @ pushes, np.tile(noise, (lanes, 1, 1))], axis=2)
    error = error @ abs(matrix).T + correction.rounding(sizes)
    bulge = np.fmin(bulge, flows.bulge)[:, :features]
    return Maps(middle, correction(centre), matrix @ slopes, pushes, error, bulge)
