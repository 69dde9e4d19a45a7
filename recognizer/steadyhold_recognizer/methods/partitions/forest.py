"""The trees of cuts, as arrays. Precedent i makes at most node i + 1 of each tree."""

from functools import partial
from typing import NamedTuple

import numpy as np

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.jit.kernels import inline, kernel

_in_place = partial(kernel, allocates=False)


class Forest(NamedTuple):
    """A positive child is a node. Any other is a leaf, and holds minus the node whose label and scores it has.

    Node 0 cuts nothing: its left child is the root, and its scores are the zeros that a tree starts from.
    """

    cuts: Floats  # (trees, nodes, features + 1): the direction, then its product with the precedent
    children: Integers  # (trees, nodes, 2)
    scores: Floats  # (trees, nodes, labels) under algorithm B; under A the last axis is empty.
    points: Floats  # (nodes, features)
    codes: Integers  # (nodes,)
    weights: Floats  # (labels,)


def with_room(forest: Forest, nodes: int, scored: int) -> Forest:
    """A copy that has room for this many nodes, and scores for this many labels."""
    trees, _, width = forest.cuts.shape
    shapes = (trees, nodes, width), (trees, nodes, 2), (trees, nodes, scored), (nodes, width - 1), (nodes,)
    arrays = [np.zeros(shape, old.dtype) for shape, old in zip(shapes, forest, strict=False)]
    for new, old in zip(arrays, forest, strict=False):
        new[tuple(map(slice, old.shape))] = old
    return Forest._make([*arrays, forest.weights])


def bare(trees: int, features: int, weights: Floats) -> Forest:
    return Forest(
        np.zeros((trees, 1, features + 1)),
        np.zeros((trees, 1, 2), np.int32),
        np.zeros((trees, 1, 0)),
        np.zeros((1, features)),
        np.zeros(1, np.int32),
        weights,
    )


@inline
def _along(cuts: Floats, node: int, point: Floats) -> float:
    total = 0.0
    for feature in range(len(point)):
        total += cuts[node, feature] * point[feature]
    return total


@inline
def add_on_disagreement(scores: Floats, code: int, weight: float) -> None:
    """Algorithm B's update of a leaf."""
    for other in range(len(scores)):
        if other != code and scores[other] >= scores[code]:
            scores[code] += weight
            break


@_in_place
def plant(forest: Forest, first_tree: int, orders: Integers, directions: Floats) -> None:
    """Let the nodes in each row of `orders` cut one tree, in turn. Their points and codes are already set."""
    features = forest.points.shape[1]
    for row in range(len(orders)):
        tree = first_tree + row
        cuts, children, scores = forest.cuts[tree], forest.children[tree], forest.scores[tree]
        for turn in range(orders.shape[1]):
            node = orders[row, turn]
            point, code = forest.points[node], forest.codes[node]
            parent = side = 0
            while children[parent, side] > 0:
                parent = children[parent, side]
                side = int(_along(cuts, parent, point) > cuts[parent, features])
            for label in range(scores.shape[1]):
                scores[node, label] = scores[-children[parent, side], label]
            add_on_disagreement(scores[node], code, forest.weights[code])
            is_repeat = parent > 0
            for feature in range(features):
                is_repeat &= point[feature] == forest.points[parent, feature]
                cuts[node, feature] = directions[row, turn, feature]
            cuts[node, features] = _along(cuts, node, point)
            children[node, 0] = children[node, 1] = -node
            children[parent, side] = -node if is_repeat else node


@_in_place
def tally(forest: Forest, points: Floats, totals: Floats, depths: Floats, scratch: Integers) -> None:
    """Add up each label's votes, and the depths, over the trees for each column of `points`.

    All lanes go down a tree together, level by level, so that the processor overlaps their waits for memory.
    """
    (features, lanes), reached, descending = points.shape, scratch[0], scratch[1]
    for tree in range(len(forest.cuts)):
        cuts, children, scores = forest.cuts[tree], forest.children[tree], forest.scores[tree]
        for lane in range(lanes):
            reached[lane], descending[lane] = children[0, 0], lane
        count = lanes
        while count:
            kept = 0
            for place in range(count):
                lane = descending[place]
                node = reached[lane]
                reached[lane] = children[
                    node, int(_along(cuts, node, points[:, lane]) > cuts[node, features])
                ]
                depths[lane] += 1.0
                descending[kept] = lane
                kept += reached[lane] > 0
            count = kept
        for lane in range(lanes):
            held = -reached[lane]
            if scores.shape[1] == 0:
                totals[lane, forest.codes[held]] += forest.weights[forest.codes[held]]
            for label in range(scores.shape[1]):
                totals[lane, label] += scores[held, label]


@kernel
def choose(forest: Forest, points: Floats, out: Integers) -> None:
    totals = np.zeros((len(out), len(forest.weights)))
    tally(forest, points, totals, np.zeros(len(out)), np.empty((2, len(out)), np.int64))
    for lane in range(len(out)):
        best = 0
        for label in range(totals.shape[1]):
            best = label if totals[lane, label] > totals[lane, best] else best
        out[lane] = best
