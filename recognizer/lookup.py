"""Finding the first rule that matches a state, exactly, in a few nanoseconds.

The faces on one feature cut its *axis* into rows. A table of equal buckets gives a value's row at once, and
only in a bucket that holds a face is the value compared. Where the rows of all axes make few enough cells,
a grid holds each cell's rule. Otherwise each row has a bit mask of the rules that admit it, for a *page* of
256 rules, and the lowest bit that all axes share is the rule. For longer lists, a tree of *forks* leads to
the pages that concern each part of the space. `recognizer.index` builds all this.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import uint64
from numpy.typing import NDArray

from recognizer.arrays import Floats
from steadyhold_jit import each_lane, inline, kernel, on_stack

PAGE = 256
AXIS = np.dtype(
    [("feature", "u8"), ("stride", "u8"), ("buckets", "u8"), ("origin", "f8"), ("gain", "f8"), ("top", "f8")]
)
"""A value is in bucket `buckets + clip((value - origin) * gain, 0, top)`."""
FORK = np.dtype([("threshold", "f8"), ("feature", "u4"), ("next", "i4")])
"""Go on to `next`, or to the one after it above `threshold`. A negative `next` is the page `~next`."""

MOST_CELLS = 2**21
AXES_A_PASS = 3
"""A grid's axes come in groups of so many, filled up with axes that have one row."""

_BLOCK = 256
_ROWS_A_TASK = 2**17
_MOST_THREADS = 8


class Index(NamedTuple):
    axes: NDArray[Any]
    """Shape (pages, features that have faces)."""
    buckets: NDArray[np.uint32]
    """The first row in each bucket."""
    cuts: Floats
    """The greatest value in each row."""
    rules: NDArray[np.int32]
    """The rule of each cell of the grid, or of each bit of each page."""
    masks: NDArray[np.uint64]
    """Four words for each row. Empty if there is a grid."""
    forks: NDArray[Any]
    offsets: NDArray[np.uint32]
    """What each bucket adds to the number of a grid's cell, or `MOST_CELLS` if it holds a face."""


@inline
def _bucket(value: float, origin: float, gain: float, top: float) -> Any:
    # NaN fails the first test, and gets bucket 0. Unsigned positions spare numba's handling of negative ones.
    position = (value - origin) * gain
    position = position if position > 0.0 else 0.0
    return uint64(np.int32(position if position < top else top))


@inline
def _row(index: Index, axis: Any, columns: Floats, lane: int) -> Any:
    value, cuts = columns[axis.feature, uint64(lane)], index.cuts
    bucket = axis.buckets + _bucket(value, axis.origin, axis.gain, axis.top)
    row, last = uint64(index.buckets[bucket]), uint64(index.buckets[bucket + uint64(1)])
    row += uint64(value > cuts[row])  # One face is the most that most buckets hold, and needs no branch.
    if value > cuts[row]:
        while row < last:
            middle = (row + last) >> uint64(1)
            above = value > cuts[middle]
            row, last = middle + uint64(1) if above else row, last if above else middle
    return row


@partial(kernel, allocates=False)
def first_rules(index: Index, columns: Floats, out: NDArray[np.int32]) -> None:
    """Write the first matching rule of each lane of `columns` (features, lanes) to `out`.

    A lane that is not finite gets some valid rule.
    """
    for lane in each_lane(len(out)):
        out[lane] = 0
    if len(index.masks):
        _by_pages(index, columns, out)
    else:
        _by_grid(index, columns, out)


@inline
def _by_grid(index: Index, columns: Floats, out: NDArray[np.int32]) -> None:
    axes, offsets = index.axes[0], index.offsets
    homes, doubtful = on_stack(AXES_A_PASS, _BLOCK, np.uint32), on_stack(1, _BLOCK, np.uint32)[0]
    for first in range(0, len(out), _BLOCK):
        cells, doubts = out[first : first + _BLOCK], uint64(0)
        for position, axis in enumerate(axes):
            values, home = columns[axis.feature][first:], homes[position % AXES_A_PASS]
            start, origin, gain, top = axis.buckets, axis.origin, axis.gain, axis.top
            for lane in each_lane(len(cells)):
                home[lane] = start + _bucket(values[lane], origin, gain, top)
            if (position + 1) % AXES_A_PASS == 0 and position + 1 < len(axes):
                for lane in range(len(cells)):
                    cells[lane] = _moved_on(cells, offsets, homes, lane)
        for lane in range(len(cells)):
            cell = _moved_on(cells, offsets, homes, lane)
            if cell < MOST_CELLS:
                cells[lane] = index.rules[cell]
            else:
                doubtful[doubts] = lane
                doubts += uint64(1)
        for lane in doubtful[:doubts]:
            cell = uint64(0)
            for axis in axes:
                cell += (_row(index, axis, columns, first + lane) - index.buckets[axis.buckets]) * axis.stride
            cells[lane] = index.rules[cell]


@inline
def _moved_on(cells: NDArray[np.int32], offsets: NDArray[np.uint32], homes: Any, lane: int) -> Any:
    return (
        np.uint32(cells[lane]) + offsets[homes[0, lane]] + offsets[homes[1, lane]] + offsets[homes[2, lane]]
    )


@inline
def _by_pages(index: Index, columns: Floats, out: NDArray[np.int32]) -> None:
    axes, rules, masks, forks = index.axes, index.rules, index.masks, index.forks
    lanes = len(out)
    # All lanes go down the tree a level at a time, so that their loads overlap.
    descending = len(forks) > 1
    while descending:
        descending = False
        for lane in range(lanes):
            fork = forks[np.uint32(out[lane])]
            onward = fork.next + (columns[fork.feature, lane] > fork.threshold)
            out[lane] = onward if fork.next >= 0 else out[lane]
            descending |= fork.next >= 0
    for lane in range(lanes):
        page = uint64(~forks[np.uint32(out[lane])].next)
        while True:
            first = second = third = fourth = ~uint64(0)
            for position in range(axes.shape[1]):
                words = _row(index, axes[page, position], columns, lane) * uint64(4)
                first &= masks[words]
                second &= masks[words + uint64(1)]
                third &= masks[words + uint64(2)]
                fourth &= masks[words + uint64(3)]
            if first | second | third | fourth:
                break
            page += uint64(1)
        # An empty word has 64 trailing zeros: sum them without a branch, which would be mispredicted.
        bit = trailing_zeros(third) + (trailing_zeros(third) >> uint64(6)) * trailing_zeros(fourth)
        bit = trailing_zeros(second) + (trailing_zeros(second) >> uint64(6)) * bit
        bit = trailing_zeros(first) + (trailing_zeros(first) >> uint64(6)) * bit
        out[lane] = rules[page * uint64(PAGE) + bit]


def look_up(index: Index, states: Floats, answers: NDArray[np.int64]) -> tuple[NDArray[np.int64], bool]:
    """Give `answers[rule]` for the first rule of each row of `states`, and whether all are finite."""
    out = np.empty(len(states), np.int64)

    def fill(rows: slice) -> bool:
        values = states[rows].reshape(-1)
        # Read-only and writable arrays are different types to numba, and each would be compiled.
        values.flags.writeable = False
        columns = np.zeros((states.shape[1], min(len(states), _BLOCK)))
        return _look_up(index, values, answers, columns, np.empty(_BLOCK, np.int32), out[rows])

    if len(states) < 2 * _ROWS_A_TASK:
        return out, fill(slice(None))
    tasks = [slice(start, start + _ROWS_A_TASK) for start in range(0, len(states), _ROWS_A_TASK)]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        return out, all(pool.map(fill, tasks))


@partial(kernel, allocates=False)
def _look_up(
    index: Index,
    values: Floats,
    answers: NDArray[np.int64],
    columns: Floats,
    rules: NDArray[np.int32],
    out: NDArray[np.int64],
) -> bool:
    finite, start = True, 0
    while start < len(out):
        count = min(_BLOCK, len(out) - start)
        first_value = uint64(start * len(columns))
        for position in range(count * len(columns)):
            finite &= abs(values[first_value + uint64(position)]) < np.inf
        for position in range(index.axes.shape[1]):
            feature = index.axes[0, position].feature
            for lane in range(count):
                columns[feature, lane] = values[first_value + uint64(lane * len(columns)) + feature]
        first_rules(index, columns, rules)
        for lane in range(count):
            out[uint64(start + lane)] = answers[np.uint32(rules[lane])]
        start += count
    return finite
