"""A balanced k-d tree with no pointers: node i has the children 2i and 2i + 1, and the root is 1."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.threads import on_threads
from steadyhold_recognizer.parts import threads_for

LEAF_SIZE = 12
MAX_DEPTH = 64
MOST_COLUMNS = 6
"""With more, a tree rules out little."""


class KdTree(NamedTuple):
    order: Integers
    """The points, leaf after leaf."""
    starts: Integers
    """Where each leaf starts in `order`, and the last one ends. Leaf j is node `len(starts) - 1 + j`."""

    def fold(self, combine: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """Combine, for each node, the `values` of its points, which are given in the tree's order."""
        levels = [combine.reduceat(values, self.starts[:-1], dtype=values.dtype)]
        while len(levels[-1]) > 1:
            levels.append(combine(levels[-1][::2], levels[-1][1::2]))
        return np.concatenate([levels[-1], *reversed(levels)])


def build_tree(points: Floats) -> KdTree:
    """Halve each node along the feature in which its points differ most in rank, a level at a time."""
    count = len(points)
    ranks = np.stack(
        list(on_threads(lambda it: ranks_and_values(it.copy())[0], points.T, threads_for(count)))
    )
    order, places = np.arange(count), np.arange(count)
    starts = np.array([0, count])
    while starts[1] > LEAF_SIZE:
        heads, sizes = starts[:-1], np.diff(starts)
        spread = np.maximum.reduceat(ranks, heads, 1) - np.minimum.reduceat(ranks, heads, 1)
        along = ranks.take(np.repeat(spread.argmax(axis=0) * count, sizes) + places)
        # Keys of (node, rank, place in the node) sort several times faster than a stable `argsort` does.
        bits, head = int(sizes.max()).bit_length(), np.repeat(heads, sizes)
        keys = (np.repeat(np.arange(len(heads)) * count, sizes) + along) << bits | (places - head)
        keys.sort()
        moves = head + (keys & ((1 << bits) - 1))
        order, ranks = order.take(moves), ranks.take(moves, axis=1)
        starts = np.arange(2 * len(heads) + 1) * count // (2 * len(heads))
    return KdTree(order, starts)


def ranks_and_values(values: Floats) -> tuple[NDArray[np.int32], Floats]:
    """Count the values below each one, and sort them. Ranks compare as values do, and their arithmetic is exact."""
    order = values.argsort()
    rising, below = values.take(order), np.arange(len(values), dtype=np.int32)
    below[1:] *= rising[1:] > rising[:-1]
    ranks = np.empty_like(below)
    ranks[order] = np.maximum.accumulate(below)
    return ranks, rising
