"""Growing one box among the guard cubes that remain to be covered."""

from functools import partial

import numpy as np
from numpy import uint64

from steadyhold_core.arrays import Integers
from steadyhold_core.jit.kernels import each_lane, inline, kernel
from steadyhold_recognizer.rules.field import OPEN, CubeField, enclose, face_count, within

_ITEM_BITS = 25
"""A key of the heap is an item's distance, then a bit for whether it is a friend, then the item."""
_ITEM = (1 << _ITEM_BITS) - 1
_ONE = uint64(1)  # Unsigned positions spare numba's handling of negative ones.


def draw_weights(field: CubeField, random: np.random.Generator, boxes: int) -> Integers:
    """Draw weights of faces for `grow`, up to 128 times apart. Distances then fit its keys."""
    weights, faces = np.zeros((boxes, field.far.shape[1]), np.int32), 2 * len(field.values)
    weights[:, :faces] = 2 ** random.uniform(4, 11, (boxes, faces))
    return weights


@inline
def _push(heap: Integers, size: int | uint64, key: int) -> None:
    """Add a key to a heap whose root is at 1, which then has `size` keys. `heap[0]` is below all keys."""
    hole = uint64(size)
    while heap[hole >> _ONE] > key:
        heap[hole] = heap[hole >> _ONE]
        hole >>= _ONE
    heap[hole] = key


@inline
def _pop(heap: Integers, size: int) -> int:
    """Take the least key from a heap of `size` keys."""
    least, hole, last = heap[1], _ONE, uint64(size)
    while hole + hole < last:
        child = hole + hole + uint64(heap[hole + hole + _ONE] < heap[hole + hole])
        heap[hole] = heap[child]
        hole = child
    _push(heap, hole, heap[last])
    return least  # type: ignore[no-any-return]


@inline
def _sweep(heap: Integers, size: int, near: Integers, limit: Integers) -> int:
    """Keep the items that `limit` touches in a heap, and count them."""
    kept = 0
    for position in range(1, size + 1):
        if within(near, heap[position] & _ITEM, limit):
            kept += 1
            _push(heap, kept, heap[position])
    return kept


@inline
def _distance(bounds: Integers, item: int, core: Integers, weights: Integers) -> int:
    distance = 0
    for face in each_lane(face_count(core)):
        # Compiled code widens a product unasked, but NumPy, which runs this if numba is off, does not.
        gap = np.int64(np.int32(bounds[uint64(item), face] - core[face]))
        distance = max(distance, gap * weights[face])
    return distance


@inline
def _fence(near: Integers, cube: int, box: Integers, limit: Integers) -> bool:
    """If just one face keeps `box` off the cube, lower that face's `limit`, and say so."""
    apart = np.int32(0)
    for face in each_lane(face_count(box)):
        apart = np.int32(apart + (near[uint64(cube), face] > box[face]))
    if apart != 1:
        return False
    for face in each_lane(face_count(box)):
        side = near[uint64(cube), face]
        limit[face] = min(limit[face], np.int32(side - 1 if side > box[face] else OPEN))
    return True


@partial(kernel, allocates=False)
def grow(field: CubeField, box: Integers, action: int, weights: Integers) -> None:
    """Annex the nearest remaining cubes that admit `action`, while `box` touches none that does not.

    Distance is Chebyshev's from the starting box, with a weight for each face. Obstacles are met by their
    near side and friends by their far side, so whatever could stand in a friend's way has been met before.
    """
    near, far, first = field.near, field.far, field.first
    remaining, everything = field.remaining, field.everything
    set_of, admits, obstacles, heap = field.set_of, field.admits[action], field.found, field.queue
    core, limit, trial = field.scratch[0], field.scratch[1], field.scratch[2]
    leaves = first[1] // 2
    for face in each_lane(face_count(box)):
        core[face], limit[face] = box[face], OPEN
    heap[0], heap[1], size, met, steps, misses = 0, 1, 1, 0, 0, 0
    while size > 0:
        key = _pop(heap, size)
        size -= 1
        item, friend = key & _ITEM, key >> _ITEM_BITS & 1
        steps += 2
        if within(far, item, box) | (not within(near, item, limit)):
            misses += 1
            if 16 * misses > size:
                # Once faces are fenced most items are out of reach, and one sweep is cheaper than their pops.
                kept = _sweep(heap, size, near, limit)
                steps, size, misses = steps + 2 * (size - kept), kept, 0
            continue
        if friend and within(far, item, limit):
            enclose(far, item, box, trial)
            passed = 0
            while passed < met and not within(near, obstacles[passed], trial):
                passed += 1
            steps += passed >> 2
            if passed == met:
                enclose(far, item, box, box)
                met = 0
                for position in range(passed):
                    obstacle = obstacles[position]
                    if within(near, obstacle, limit) and not _fence(near, obstacle, box, limit):
                        obstacles[met] = obstacle
                        met += 1
                steps += passed >> 1
                continue
            # An obstacle that stopped one friend is likely to stop the next.
            obstacles[passed], obstacles[passed >> 1] = obstacles[passed >> 1], obstacles[passed]
        if item >= 2 * leaves:
            if not friend and not _fence(near, item, box, limit):
                obstacles[met] = item
                met += 1
            continue
        start, end = 2 * item, 2 * item + 2
        if item >= leaves:
            start, end = first[item], first[item] + everything[item]
        for child in range(start, end):
            if remaining[child] == 0:
                continue
            reachable, inside = within(near, child, limit), within(far, child, box)
            steps += 1 + 2 * (reachable & inside)  # One inside is charged for the pop that it is spared.
            if reachable & (not inside):
                # A node of friends alone is tried whole, and opened only if that fails.
                friendly = admits[set_of[child]] & (remaining[child] == everything[child])
                distance = _distance(far if friendly else near, child, core, weights)
                size += 1
                _push(heap, size, (2 * distance + friendly) << _ITEM_BITS | child)
    field.work[0] += steps
