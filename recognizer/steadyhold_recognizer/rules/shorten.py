"""Shortening a list of boxes by local search.

A round hands each cube to one of the boxes that could decide it, shrinks every box to the cubes that it was
handed, and regrows the boxes in a new order and new directions. A box left with no cube goes. Most rounds
change the list without shortening it, and some first add a box: that is how the search leaves a local optimum.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.jit.kernels import each_lane, kernel
from steadyhold_recognizer.rules.cover import BoxCover
from steadyhold_recognizer.rules.field import (
    OPEN,
    CubeField,
    enclose,
    face_count,
    held,
    remove_found,
    touching,
    within,
)
from steadyhold_recognizer.rules.growth import draw_weights, grow

_STEPS = 22_000_000
_STEPS_A_CUBE, _MOST_CUBES_PAID = 60, 1_000_000
_STEPS_A_BOX = 12_000
_IDLE_ROUNDS_A_BOX = 25
_ROUNDS_BETWEEN_SPLITS = 3
_MOST_EXTRA_BOXES = 2


class _Round(NamedTuple):
    """The choices and the bookkeeping of one round. All but `owner` and `following` have a row for each box."""

    order: Integers
    weights: Integers
    offers: Integers
    """Another action to try: the first from here on that one of the box's cubes admits."""
    owner: Integers
    first: Integers
    following: Integers
    """With `first`, a linked list of each box's cubes, ended by 0."""
    waiting: Integers
    """A stack of boxes, each of which must come after the one above it."""


def shorten(
    field: CubeField, start: BoxCover, random: np.random.Generator, report: Callable[[float], None]
) -> list[BoxCover]:
    """Give the shortest lists found before the budget of steps is spent or the list long stops shrinking."""
    budget = (
        _STEPS
        + _STEPS_A_CUBE * min(int(field.everything[1]), _MOST_CUBES_PAID)
        + _STEPS_A_BOX * len(start.boxes)
    )
    owner, following = np.empty((2, len(field.everything)), np.int32)
    best = current = start
    equals = [start]
    field.work[0] = idle = 0
    while field.work[0] < budget and idle < _IDLE_ROUNDS_A_BOX * (len(best.boxes) - 1):
        idle += 1
        # Large boxes mostly get the cubes, so that small ones starve.
        priority = np.log(current.sizes) + 1.5 * random.normal(size=len(current.sizes))
        if idle % _ROUNDS_BETWEEN_SPLITS == 0:
            current, priority = _split(field, current, owner, random), np.append(np.inf, priority)
        field.remaining[:] = field.everything
        _hand_out(field, current.boxes, current.actions, priority, owner)

        count = len(current.boxes)
        choices = _Round(
            _draw_order(current.sizes, random),
            draw_weights(field, random, count),
            random.integers(len(field.admits), size=(count,)),
            owner,
            np.zeros(count, np.int64),
            following,
            np.empty(count, np.int64),
        )
        field.remaining[:] = field.everything
        regrown = BoxCover(*map(np.empty_like, current))
        count = _regrow(field, current.actions, choices, regrown)
        current = BoxCover(*(array[:count] for array in regrown))
        if count < len(best.boxes):
            idle, equals = 0, []
        if count <= len(best.boxes):
            best = current
            equals.append(best)
        elif count > len(best.boxes) + _MOST_EXTRA_BOXES:
            current = best
        report(min(field.work[0] / budget, 1.0))
    return equals


def _draw_order(sizes: Integers, random: np.random.Generator) -> Integers:
    """Roughly: large boxes first, small ones first, or the present order reversed."""
    way = random.integers(3)
    tendency = np.linspace(4, 0, len(sizes)) if way == 2 else np.log(sizes) * (2 * way - 1)
    return np.argsort(tendency + random.normal(size=len(sizes)))


def _split(field: CubeField, cover: BoxCover, owner: Integers, random: np.random.Generator) -> BoxCover:
    """Put first a new box, around one cube of a random box."""
    owners = owner[field.first[1] :]
    chosen = random.choice(np.flatnonzero(np.bincount(owners)))
    cube = field.first[1] + random.choice(np.flatnonzero(owners == chosen))
    action = random.choice(np.flatnonzero(field.admits[:, field.set_of[cube]]))
    return BoxCover(
        np.vstack([field.far[cube], cover.boxes]),
        np.append(action, cover.actions),
        np.append(int(np.median(cover.sizes)), cover.sizes),
    )


@partial(kernel, allocates=False)
def _hand_out(
    field: CubeField, boxes: Integers, actions: Integers, priority: Floats, owner: Integers
) -> None:
    """Give each cube to the box of highest priority that holds it before a wrong box touches it."""
    found, far, set_of, admits = field.found, field.far, field.set_of, field.admits
    for item in range(len(owner)):
        owner[item] = -1
    for rule in range(len(boxes)):
        box, wronged = boxes[rule], np.intp(0)  # For a literal 0, numba compiles its callee twice.
        for position in range(touching(field, box, actions[rule])):
            item = found[position]
            if not admits[actions[rule], set_of[item]]:
                found[wronged] = item
                wronged += 1
            elif within(far, item, box):
                for cube in range(field.first[item], field.first[item] + field.everything[item]):
                    if owner[cube] < 0 or priority[rule] > priority[owner[cube]]:
                        owner[cube] = rule
        remove_found(field, wronged)  # type: ignore[arg-type]


@partial(kernel, allocates=False)
def _regrow(field: CubeField, actions: Integers, choices: _Round, out: BoxCover) -> int:
    """Write the new boxes to `out`, and count them.

    A box that touches a cube wrongly waits for that cube's owner. The old order shows there is no cycle.
    """
    found, far, set_of, admits = field.found, field.far, field.set_of, field.admits
    order, weights, offers, owner, first, following, waiting = choices
    remaining, count = field.remaining, 0
    for cube in range(field.first[1], len(owner)):
        following[cube], first[owner[cube]] = first[owner[cube]], cube
    for wanted in order:
        waiting[0], depth = wanted, 1
        while depth > 0 and remaining[1] > 0:
            rule, box = waiting[depth - 1], out.boxes[count]
            for face in each_lane(face_count(box)):
                box[face] = -OPEN
            cube, member = first[rule], 0
            while cube:
                if remaining[cube]:
                    member = cube
                    enclose(far, cube, box, box)
                cube = following[cube]
            if not member:
                depth -= 1
                continue
            offer = offers[rule]
            while not admits[offer, set_of[member]]:
                offer = (offer + 1) % len(admits)
            blocker, welcome = -1, True
            for position in range(touching(field, box, actions[rule])):
                item = found[position]
                welcome &= admits[offer, set_of[item]]
                if not admits[actions[rule], set_of[item]]:
                    blocker = owner[item]
            if blocker >= 0 and not welcome:
                waiting[depth] = blocker
                depth += 1
                continue
            action = out.actions[count] = offer if welcome else actions[rule]
            grow(field, box, action, weights[rule])
            listed, out.sizes[count] = held(field, box, action)
            remove_found(field, listed)
            count += 1
            depth -= 1
    return count
