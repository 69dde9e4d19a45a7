"""The search that passes all points, 512 at a time, for tables of many columns.

Each column is cut into levels. For each level, a bit set has the points up to it, and another those from it on.
The points in a cube are then among those common to some of these sets, and few others are.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.jit.bit_sets import BITS, WORDS, empty_sets, first_common_bit
from steadyhold_core.jit.kernels import inline, kernel
from steadyhold_recognizer.separation.by_tree import apart

_LEVELS = 32
_SEEKERS = 256
"""So many take their turns at a page of points while it is in the processor's cache."""


class ScanSearch:
    def __init__(self, points: Floats, sets: Integers) -> None:
        # Shuffled, the first pages already give a near point. By set, a seeker can pass over its own.
        shuffled = np.random.default_rng(0).permutation(len(points))
        self._order = shuffled[sets[shuffled].argsort(kind="stable")]
        self._points, sets = points[self._order], sets[self._order]
        self._own = np.column_stack([sets.searchsorted(sets), sets.searchsorted(sets, "right")])
        sample = points[shuffled[: 100 * _LEVELS]]
        self._edges = np.quantile(sample, np.arange(1, _LEVELS) / _LEVELS, axis=0).T.copy()
        pages, columns = -(-len(points) // BITS), points.shape[1]
        masks = empty_sets(pages * columns * 2 * _LEVELS).reshape(pages, columns, 2, _LEVELS, WORDS)
        for column, edges in enumerate(self._edges):
            levels = np.resize(edges.searchsorted(self._points[:, column]).astype(np.uint8), (pages, 1, BITS))
            is_up_to = levels <= np.arange(_LEVELS, dtype=np.uint8)[:, None]
            masks[:, column, 0] = np.packbits(is_up_to, axis=2, bitorder="little").view("<u8")
        masks[:, :, 1, 1:] = ~masks[:, :, 0, :-1]
        self._masks = masks.reshape(pages, -1, WORDS)
        self.distances = np.empty(len(points))

    def find(self, start: int, stop: int) -> None:
        """Over all starts and stops, this fills `distances`."""
        chosen = np.empty((_SEEKERS, 2 * len(self._edges)), np.uint32)
        for first in range(start, stop, _SEEKERS):
            best = np.full(min(_SEEKERS, stop - first), np.inf)
            counts = np.zeros(len(best), np.int64)
            _scan(self._points, self._own, self._edges, self._masks, first, chosen, counts, best)
            self.distances[self._order[first : first + len(best)]] = best


@inline
def _level(edges: Floats, value: float) -> int:
    level, step = 0, _LEVELS // 2
    while step:
        level += step * (edges[level + step - 1] < value)
        step >>= 1
    return level


@inline
def _choose(edges: Floats, point: Floats, reach: float, chosen: NDArray[np.uint32]) -> int:
    """List the sets that bound the cube around `point`, and count them."""
    count = 0
    for column in range(len(point)):
        highest, lowest = (
            _level(edges[column], point[column] + reach),
            _level(edges[column], point[column] - reach),
        )
        chosen[count] = 2 * column * _LEVELS + highest
        count += highest < _LEVELS - 1
        chosen[count] = (2 * column + 1) * _LEVELS + lowest
        count += lowest > 0
    return count


@partial(kernel, allocates=False)
def _scan(
    points: Floats,
    own: Integers,
    edges: Floats,
    masks: NDArray[np.uint64],
    first: int,
    chosen: NDArray[np.uint32],
    counts: Integers,
    best: Floats,
) -> None:
    for page in range(len(masks)):
        start, end = page * BITS, min((page + 1) * BITS, len(points))
        for lane in range(len(best)):
            seeker, other = first + lane, start
            own_start, own_end = own[seeker, 0], own[seeker, 1]
            while other < end:
                if own_start <= other < own_end:
                    other = own_end
                else:
                    other = start + first_common_bit(masks[page], chosen[lane][: counts[lane]], other - start)
                    if (other < end) & ((other < own_start) | (other >= own_end)):
                        gap = apart(points, seeker, other)
                        if gap < best[lane]:
                            best[lane], counts[lane] = gap, _choose(edges, points[seeker], gap, chosen[lane])
                        other += 1
