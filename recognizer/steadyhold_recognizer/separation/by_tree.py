"""The search that descends a k-d tree, for tables of few columns."""

from functools import partial

import numpy as np
from numpy import uint64

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.jit.kernels import inline, kernel
from steadyhold_recognizer.kdtree import MAX_DEPTH, KdTree


class TreeSearch:
    """A node on a border holds points of the seeker's own set too, and so seems nearer than it is.

    Each node therefore has three boxes: around all its points, all but its lowest set's, and all but its highest set's.
    """

    def __init__(self, tree: KdTree, points: Floats, sets: Integers) -> None:
        corners = np.hstack([points, -points])
        lowest, highest = tree.fold(np.minimum, sets), tree.fold(np.maximum, sets)
        whole = tree.fold(np.minimum, corners)
        boxes = [whole, *(_without(tree, corners, sets, whole, omitted) for omitted in (lowest, highest))]
        self._given = points, sets, tree.starts, lowest, highest, np.stack(boxes)
        self._starts, self.distances = tree.starts, np.empty(len(points))

    def find(self, start: int, stop: int) -> int:
        """Fill this part of `distances`, and count the nodes and points that were looked at."""
        leaf = int(self._starts.searchsorted(start, "right")) - 1
        return _search(*self._given, leaf, start, stop, np.empty(MAX_DEPTH, np.int64), self.distances)


def _without(tree: KdTree, corners: Floats, sets: Integers, whole: Floats, omitted: Integers) -> Floats:
    """Give the box of each node's points less its `omitted` set, which a child that has it omits too."""
    first, boxes = len(tree.starts) - 1, whole.copy()
    gone = sets == np.repeat(omitted[first:], np.diff(tree.starts))
    boxes[first:] = np.minimum.reduceat(np.where(gone[:, None], np.inf, corners), tree.starts[:-1])
    while first > 1:
        level, above = slice(first, 2 * first), slice(first // 2, first)
        parts = np.where((omitted[level] == omitted[above].repeat(2))[:, None], boxes[level], whole[level])
        boxes[above], first = np.minimum(parts[::2], parts[1::2]), first // 2
    return boxes


@inline
def apart(points: Floats, one: int, other: int) -> float:
    gap = 0.0
    for k in range(points.shape[1]):
        gap = max(gap, abs(points[uint64(other), k] - points[uint64(one), k]))
    return gap


@inline
def _gaps(boxes: Floats, kind: int, node: int, point: Floats) -> tuple[float, float]:
    """The Chebyshev and the Manhattan distance to a box, which is its least corner, then its greatest negated."""
    most = total = 0.0
    for k in range(len(point)):
        below = boxes[uint64(kind), uint64(node), k] - point[k]
        above = boxes[uint64(kind), uint64(node), uint64(len(point) + k)] + point[k]
        gap = max(0.0, max(below, above))
        most, total = max(most, gap), total + gap
    return most, total


@partial(kernel, allocates=False)
def _search(
    points: Floats,
    sets: Integers,
    starts: Integers,
    lowest: Integers,
    highest: Integers,
    boxes: Floats,
    leaf: int,
    start: int,
    stop: int,
    stack: Integers,
    distances: Floats,
) -> int:
    leaves, nearest, steps = len(starts) - 1, 0, 0
    for seeker in range(start, stop):
        leaf += seeker == starts[leaf + 1]
        point, own = points[seeker], sets[seeker]
        # What was nearest to the last point is nearly so to this one, and cuts most searching.
        best = apart(points, seeker, nearest) if sets[nearest] != own else np.inf
        # Start at the point's own leaf and climb, searching the sibling at each level.
        climbed = stack[0] = leaves + leaf
        depth = 1
        while depth > 0 or climbed > 1:
            if depth > 0:
                depth -= 1
                node = stack[depth]
            else:
                node = climbed ^ 1
                climbed >>= 1
            steps += 1
            kind = (lowest[node] == own) + 2 * (highest[node] == own)
            if kind == 3 or _gaps(boxes, kind, node, point)[0] >= best:
                continue
            if node < leaves:
                lean = _gaps(boxes, 0, 2 * node, point)[1] > _gaps(boxes, 0, 2 * node + 1, point)[1]
                stack[depth], stack[depth + 1] = 2 * node + 1 - lean, 2 * node + lean
                depth += 2
                continue
            for other in range(starts[node - leaves], starts[node - leaves + 1]):
                if sets[other] != own:
                    steps += 1
                    gap = apart(points, seeker, other)
                    if gap < best:
                        best, nearest = gap, other
        distances[seeker] = best
    return steps
