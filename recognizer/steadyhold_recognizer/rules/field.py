"""The guard cubes that remain to be covered, and the search for those that a box touches.

Coordinates here are ranks, so all arithmetic is exact. A box is one number a face: its upper bounds, then
its lower bounds negated. Growing is then always an increase, and every face is handled by the same code.
Zeros pad the faces to whole vectors of the processor, which then compares eight at once.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy import uint64

from steadyhold_core.arrays import Flags, Floats, Integers
from steadyhold_core.jit.kernels import each_lane, inline, kernel
from steadyhold_core.threads import on_threads
from steadyhold_recognizer.distinct import as_words, distinct_sets
from steadyhold_recognizer.kdtree import MAX_DEPTH, ranks_and_values
from steadyhold_recognizer.parts import threads_for
from steadyhold_recognizer.precedents import Precedents

OPEN = 2**30
"""A face beyond every cube."""

_FACES_A_VECTOR = 8


class CubeField(NamedTuple):
    """Guard cubes in a k-d tree. An item is a node or, after the last node, a cube."""

    values: Floats
    """The value of each rank, shape (features, ranks)."""
    near: Integers
    """A box touches an item if no face is below this. Shape (items, faces)."""
    far: Integers
    """A box holds an item if no face is below this."""
    first: Integers
    """The first cube of each item. The others follow it."""
    parent: Integers
    remaining: Integers
    """How many cubes of each item are still to be covered. Nodes below one with none are not kept up."""
    everything: Integers
    """What `remaining` is before any box."""
    set_of: Integers
    """The actions that all cubes of an item admit, as a column of `admits`."""
    admits: Flags
    """Shape (actions, sets)."""
    found: Integers
    """The items that a search gives."""
    queue: Integers
    scratch: Integers
    work: Integers
    """One number: the steps taken so far. Effort is budgeted in these, so results never depend on a clock."""


def ranked_cubes(low: Floats, high: Floats, order: Integers) -> tuple[Floats, Integers, Integers]:
    """Give `values`, `near` and `far` for these cubes, in this order."""
    count, features = low.shape
    values = np.empty((features, 2 * count))
    near, far = np.zeros((2, count, 2 * features + -2 * features % _FACES_A_VECTOR), np.int32)

    def ranked(feature: int) -> Integers:
        ends = np.concatenate([low[:, feature].take(order), high[:, feature].take(order)])
        ranks, values[feature] = ranks_and_values(ends)
        return ranks.reshape(2, count)

    lows, highs = np.stack(list(on_threads(ranked, range(features), threads_for(count)))).transpose(1, 2, 0)
    near[:, :features], near[:, features : 2 * features] = lows, -highs
    far[:, :features], far[:, features : 2 * features] = highs, -lows
    return values, near, far


def lay_out(precedents: Precedents) -> CubeField:
    tree = precedents.tree
    values, near, far = ranked_cubes(*precedents.aims(enlarged=True), tree.order)
    leaves = len(tree.starts) - 1

    def with_nodes(combine: np.ufunc, values: Integers) -> Integers:
        return np.concatenate([tree.fold(combine, values), values])

    leaf_of = np.repeat(np.arange(leaves, 2 * leaves), np.diff(tree.starts))
    everything = with_nodes(np.add, np.ones(len(precedents), np.int32))
    items = len(everything)
    words = as_words(precedents.sets)[precedents.set_of[tree.order]]
    sets, set_of = distinct_sets(with_nodes(np.bitwise_and, words), precedents.sets.shape[1])
    return CubeField(
        values=values,
        near=with_nodes(np.minimum, near),
        far=with_nodes(np.maximum, far),
        first=with_nodes(np.minimum, np.arange(2 * leaves, items, dtype=np.int32)),
        parent=np.concatenate([np.arange(2 * leaves) // 2, leaf_of]).astype(np.int32),
        remaining=everything.copy(),
        everything=everything,
        set_of=set_of.astype(np.int32),
        admits=np.ascontiguousarray(sets.T),
        found=np.empty(items, np.int64),
        queue=np.empty(items + MAX_DEPTH, np.int64),
        scratch=np.empty((3, near.shape[1]), np.int32),
        work=np.zeros(1, np.int64),
    )


@inline
def face_count(box: Integers) -> int:
    """The length of a box, in a form that shows the compiler that no odd faces are left after the vectors."""
    return len(box) & -_FACES_A_VECTOR


@inline
def within(bounds: Integers, item: int, box: Integers) -> bool:
    beyond = False
    for face in each_lane(face_count(box)):
        beyond |= bounds[uint64(item), face] > box[face]
    return not beyond


@inline
def enclose(far: Integers, item: int, box: Integers, out: Integers) -> None:
    """Write the least box that holds both `box` and the item."""
    for face in each_lane(face_count(box)):
        out[face] = max(box[face], far[uint64(item), face])


@partial(kernel, allocates=False)
def touching(field: CubeField, box: Integers, action: int) -> int:
    """List the remaining cubes that `box` touches in `field.found`, and give the length of the list.

    A node stands for its cubes if all of them remain, lie in the box and admit `action`.
    """
    near, far, first = field.near, field.far, field.first
    remaining, everything = field.remaining, field.everything
    found, stack, set_of, admits = field.found, field.queue, field.set_of, field.admits[action]
    leaves = first[1] // 2
    stack[0], depth, count, cubes, steps = 1, 1, 0, 0, 0
    while depth > 0:
        depth -= 1
        steps += 1
        node = stack[depth]
        if remaining[node] == 0 or not within(near, node, box):
            continue
        if (remaining[node] == everything[node]) & admits[set_of[node]] & within(far, node, box):
            found[count] = node
            count += 1
            cubes += remaining[node]
            # Steps measure the size of the job, so they count the nodes that were spared too.
            spared = 4
            while node < leaves:
                node, spared = 2 * node, 2 * spared
            steps += spared - 2
        elif node < leaves:
            stack[depth], stack[depth + 1] = 2 * node + 1, 2 * node
            depth += 2
        else:
            steps += 2
            for cube in range(first[node], first[node] + everything[node]):
                found[count] = cube
                touched = (remaining[cube] > 0) & within(near, cube, box)
                count += touched
                cubes += touched
    field.work[0] += steps + cubes // 2
    return count


@partial(kernel, allocates=False)
def held(field: CubeField, box: Integers, action: int) -> tuple[int, int]:
    """As `touching`, for the cubes that lie wholly in `box`. Give the list's length, and the number of cubes."""
    far, found, remaining = field.far, field.found, field.remaining
    count = cubes = 0
    for position in range(touching(field, box, action)):
        item = found[count] = found[position]
        inside = within(far, item, box)
        count += inside
        cubes += inside * remaining[item]
    return count, cubes


@partial(kernel, allocates=False)
def remove_found(field: CubeField, count: int) -> None:
    remaining, parent, found, first = field.remaining, field.parent, field.found, field.first
    run = 0
    for position in range(count):
        item = found[position]
        run += remaining[item]
        if first[item] != item:
            for cube in range(first[item], first[item] + remaining[item]):
                remaining[cube] = 0
        remaining[item] = 0
        # The cubes of a leaf are listed together, and share one climb to the root.
        if position + 1 == count or parent[found[position + 1]] != parent[item]:
            while item > 1:
                item = parent[item]
                remaining[item] -= run
            run = 0
