"""A box cut in halves, again and again, into cells of many sizes and shapes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadyhold_core.arrays import Flags, Floats, Indices
from steadyhold_core.jit.kernels import inline, kernel

Axes = NDArray[np.int8]

LEAF = -1
UNPROVED = -1
MOST_DEPTH = 200
_ABOVE_ANY_RANK = np.iinfo(np.int32).max


class Tree(NamedTuple):
    """Node i is a leaf, or is cut at `cut[i]` on `axis[i]` into `child[i]` (up to the cut) and the node after.

    Children come later than their parent.
    """

    axis: Axes
    cut: Floats
    child: Indices


class Cells(NamedTuple):
    """Some nodes of a tree, and their closed boxes, indexed [cell, lower or upper, feature]."""

    nodes: Indices
    boxes: Floats

    def chosen(self, which: Flags) -> "Cells":
        return Cells(self.nodes[which], self.boxes.compress(which, axis=0))

    def halved(self, axes: Axes, first_node: int) -> tuple["Cells", Floats]:
        """In place of each cell whose axis is not LEAF, its halves, numbered from `first_node`; and the cuts."""
        rows = np.flatnonzero(axes != LEAF)
        across, count = axes[rows], np.arange(len(rows))
        cuts = (self.boxes[rows, 0, across] + self.boxes[rows, 1, across]) / 2
        copies = 1 + (axes != LEAF)
        nodes, boxes = self.nodes.repeat(copies), self.boxes.repeat(copies, axis=0)
        low, high = rows + count, rows + count + 1
        boxes[low, 1, across] = boxes[high, 0, across] = cuts
        nodes[low], nodes[high] = first_node + 2 * count, first_node + 2 * count + 1
        return Cells(nodes, boxes), cuts


def whole(box: Floats) -> Cells:
    return Cells(np.zeros(1, np.int32), np.array([box], float))


def grid_over(box: Floats, counts: Iterable[int]) -> Floats:
    """The box cut into so many equal parts along each side."""
    sides = [
        pairwise(np.linspace(low, high, count + 1)) for low, high, count in zip(*box, counts, strict=True)
    ]
    return np.array(list(product(*sides))).transpose(0, 2, 1)


def joined(parts: Iterable[Cells]) -> Cells:
    return Cells(*map(np.concatenate, zip(*parts, strict=True)))


def shares_of(box: Floats, boxes: Floats) -> Floats:
    """The share of `box` that each of `boxes` covers. Where `box` is flat, a cell owns its upper face."""
    shares = np.ones(len(boxes))
    for (least, most), (lower, upper) in zip(box.T, boxes.transpose(2, 1, 0), strict=True):
        overlap = np.maximum(np.minimum(upper, most) - np.maximum(lower, least), 0)
        shares *= overlap / (most - least) if most > least else (lower < least) & (least <= upper)
    return shares


def lie_in(boxes: Floats, box: Floats) -> Flags:
    inside = np.ones(boxes.shape[:-2], bool)
    for k, (least, most) in enumerate(box.T):
        inside &= (least <= boxes[..., 0, k]) & (boxes[..., 1, k] <= most)
    return inside


@dataclass(frozen=True, eq=False)
class Paving:
    """Nodes in breadth-first order, so that `axis` alone gives the tree. A leaf's `rank` is UNPROVED, or from 0."""

    box: Floats
    axis: Axes
    rank: Indices

    def _levels(self) -> Iterator[tuple[Cells, Floats]]:
        """The nodes at each depth, and the cuts of those that are no leaves."""
        cells = whole(self.box)
        while len(cells.nodes):
            axes = self.axis[cells.nodes]
            below, cuts = cells.chosen(axes != LEAF).halved(axes[axes != LEAF], int(cells.nodes[-1]) + 1)
            yield cells, cuts
            cells = below

    @cached_property
    def tree(self) -> Tree:
        inner = self.axis != LEAF
        cut = np.zeros(len(inner))
        cut[inner] = np.concatenate([cuts for _, cuts in self._levels()])
        return Tree(self.axis, cut, (2 * np.cumsum(inner) - 1).astype(np.int32))

    @cached_property
    def _greatest_rank(self) -> Indices:
        """For each node, among the leaves under it."""
        greatest = np.where(self.rank == UNPROVED, _ABOVE_ANY_RANK, self.rank).astype(np.int32)
        _hand_up_the_greater(self.tree, greatest)
        return greatest

    def leaves(self, proved: bool = True) -> Cells:
        wanted = (self.axis == LEAF) & ((self.rank != UNPROVED) == proved)
        return joined(cells.chosen(wanted[cells.nodes]) for cells, _ in self._levels())

    def share_of(self, box: Floats) -> float:
        """The share of `box` that lies in proved cells: exactly 1 only if all of it does."""
        # No cell owns the lower faces of the whole, so a flat box that lies in one would meet no unproved cell.
        is_owned = lie_in(box, self.box) and (self.box[0] < box[1]).all()
        if is_owned and not shares_of(box, self.leaves(proved=False).boxes).any():
            return 1.0
        return min(float(shares_of(box, self.leaves().boxes).sum()), 1 - 2.0**-53)

    def covers(self, boxes: Floats, most: Indices | int = _ABOVE_ANY_RANK) -> Flags:
        """Which of `boxes` lie wholly in proved cells, of a rank up to `most`: one number, or one for each."""
        covered, stack = lie_in(boxes, self.box), np.empty(MOST_DEPTH, np.int32)
        most = np.full(len(boxes), np.minimum(most, _ABOVE_ANY_RANK - 1), np.int32)
        _keep_covered(self.tree, self._greatest_rank, boxes, most, covered, stack)
        return covered

    def contains(self, states: Floats) -> Flags:
        """Which rows of `states` are in proved cells."""
        return self.covers(np.repeat(states[:, None], 2, axis=1))


class Refinement:
    """A paving while it is being cut. `open` holds the leaves still worked on, with neighbours kept together."""

    def __init__(self, box: Floats) -> None:
        self.box, self.open = box, whole(box)
        self.tree = Tree(np.full(1, LEAF, np.int8), np.zeros(1), np.zeros(1, np.int32))
        self.rank = np.full(1, UNPROVED, np.int32)
        self.depth = np.zeros(1, np.uint8)

    def split(self, axes: Axes) -> None:
        """Halve each open cell on its entry in `axes`, unless that is LEAF."""
        parents, tree, first = self.open.nodes[axes != LEAF], self.tree, len(self.rank)
        self.open, tree.cut[parents] = self.open.halved(axes, first)
        tree.axis[parents], tree.child[parents] = axes[axes != LEAF], first + 2 * np.arange(len(parents))
        more = (0, 2 * len(parents))
        self.tree = Tree(
            np.pad(tree.axis, more, constant_values=LEAF), np.pad(tree.cut, more), np.pad(tree.child, more)
        )
        self.rank = np.pad(self.rank, more, constant_values=UNPROVED)
        self.depth = np.append(self.depth, np.repeat(self.depth[parents] + 1, 2))

    def finished(self) -> Paving:
        """The paving as it stands, with unproved halves joined again."""
        axis, child, rank = self.tree.axis.copy(), self.tree.child, self.rank

        def levels() -> list[Indices]:
            found = [np.zeros(1, np.int32)]
            while len(inner := found[-1][axis[found[-1]] != LEAF]):
                found.append(np.column_stack([child[inner], child[inner] + 1]).ravel())
            return found

        for nodes in reversed(levels()):
            inner = nodes[axis[nodes] != LEAF]
            low, high = child[inner], child[inner] + 1
            last = (axis[low] == LEAF) & (axis[high] == LEAF)
            axis[inner[last & (rank[low] == UNPROVED) & (rank[high] == UNPROVED)]] = LEAF
        order = np.concatenate(levels())
        return Paving(self.box, axis[order], rank[order])


@inline
def next_part(
    tree: Tree, weight: Indices, most: int, box: Floats, stack: Indices, height: int
) -> tuple[int, int]:
    """The next node that `box` touches which is a leaf or weighs at most `most`, and the stack's new height.

    Start with the root, 0, alone on the stack.
    """
    height -= 1
    node = stack[height]
    while weight[node] > most and tree.axis[node] != LEAF:
        axis, cut = tree.axis[node], tree.cut[node]
        node = tree.child[node]
        if box[0, axis] > cut:
            node += 1
        elif box[1, axis] > cut:
            stack[height] = node + 1
            height += 1
    return node, height


@partial(kernel, allocates=False)
def _hand_up_the_greater(tree: Tree, values: Indices) -> None:
    for node in range(len(values) - 1, -1, -1):
        if tree.axis[node] != LEAF:
            values[node] = max(values[tree.child[node]], values[tree.child[node] + 1])


@partial(kernel, allocates=False)
def _keep_covered(
    tree: Tree, greatest: Indices, boxes: Floats, most: Indices, covered: Flags, stack: Indices
) -> None:
    for row in range(len(boxes)):
        stack[0], height = 0, 1
        while height and covered[row]:
            node, height = next_part(tree, greatest, most[row], boxes[row], stack, height)
            covered[row] = greatest[node] <= most[row]
