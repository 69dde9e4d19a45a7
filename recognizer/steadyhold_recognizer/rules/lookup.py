"""Finding the first rule that matches a state, exactly, in a few nanoseconds.

*Cuts* divide each feature's *axis* into rows. A table of equal buckets gives a value's row at once, and only in
a bucket that holds a cut is the value compared. Where the faces make few enough cells, they are the cuts, and a
grid holds each cell's rule. Otherwise only some faces are cuts, and each row has a bit mask of the rules that
reach into it, for a *page* of 256 rules. The bits that all axes share are candidates, which are checked in
order. For longer lists, a tree of *forks* leads to the pages that concern each part of the space.
`index.py` builds all this.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from steadyhold_core.arrays import Floats, Indices
from steadyhold_core.jit.arithmetic import trailing_zeros
from steadyhold_core.jit.kernels import each_lane, inline, kernel, on_stack

PAGE = 256
MOST_CELLS = 2**21
AXES_A_PASS = 3
"""A grid's axes come in groups of so many, filled up with axes that have one row."""
AXIS = np.dtype(
    [("feature", "u8"), ("stride", "u8"), ("buckets", "u8"), ("origin", "f8"), ("gain", "f8"), ("top", "f8")]
)
"""A value is in bucket `buckets + clip((value - origin) * gain, 0, top)`."""
FORK = np.dtype([("threshold", "f8"), ("feature", "u4"), ("next", "i4")])
"""Go on to `next`, or to the one after it above `threshold`. A negative `next` is the page `~next`."""

_BLOCK = 256
_ROWS_A_BLOCK = 4096

Places = NDArray[np.uint32]


class Index(NamedTuple):
    axes: NDArray[Any]
    buckets: Places
    """The first row in each bucket."""
    cuts: Floats
    """The greatest value in each row."""
    rules: Indices
    """The rule of each cell of the grid, or of each bit of each page."""

    offsets: Places = np.empty(0, np.uint32)
    """For a grid, what each bucket adds to the number of a cell, or `MOST_CELLS` if it holds a cut."""

    forks: NDArray[Any] = np.empty(0, FORK)
    masks: NDArray[np.uint64] = np.empty((0, 0), np.uint64)
    """For each page, four words a row."""
    members: Places = np.empty(0, np.uint32)
    """Where in `bounds` each bit of each page has its rule's."""
    bounds: Floats = np.empty(0)
    """For each rule and axis, the least and the greatest value that it admits."""


@partial(kernel, allocates=False)
def first_rules(index: Index, columns: Floats, out: Indices) -> None:
    """Write the first matching rule of each lane of `columns` (features, lanes) to `out`.

    A lane that is not finite gets some valid rule.
    """
    for lane in each_lane(len(out)):
        out[lane] = 0
    if len(index.offsets):
        _by_grid(index, columns, out)
    else:
        _descend(index.forks, columns, out)
        _by_pages(index, columns, out)


@inline
def _bucket(value: float, origin: float, gain: float, top: float) -> Any:
    # NaN fails the first test, and gets bucket 0. Unsigned positions spare numba's handling of negative ones.
    position = (value - origin) * gain
    position = position if position > 0.0 else 0.0
    return uint64(np.int32(position if position < top else top))


@inline
def _find_buckets(axis: Any, values: Floats, homes: Places) -> None:
    start, origin, gain, top = axis["buckets"], axis["origin"], axis["gain"], axis["top"]
    for lane in each_lane(len(values)):
        homes[lane] = start + _bucket(values[lane], origin, gain, top)


@inline
def _row(buckets: Places, cuts: Floats, bucket: Any, value: float) -> Any:
    row = uint64(buckets[bucket])
    row += uint64(value > cuts[row])  # Few buckets hold more than one cut, and one needs no branch.
    if value > cuts[row]:
        last = uint64(buckets[bucket + uint64(1)])
        while row < last:
            middle = (row + last) >> uint64(1)
            above = value > cuts[middle]
            row, last = middle + uint64(1) if above else row, last if above else middle
    return row


@inline
def _by_grid(index: Index, columns: Floats, out: Indices) -> None:
    axes, buckets, offsets = index.axes, index.buckets, index.offsets
    homes, doubtful = on_stack(AXES_A_PASS, _BLOCK, np.uint32), on_stack(1, _BLOCK, np.uint32)[0]
    for first in range(0, len(out), _BLOCK):
        cells, doubts = out[first : first + _BLOCK], uint64(0)
        for position in range(len(axes)):
            axis = axes[position]
            _find_buckets(
                axis, columns[axis["feature"]][first : first + _BLOCK], homes[position % AXES_A_PASS]
            )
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
        for doubt in range(doubts):
            lane, cell = doubtful[doubt], uint64(0)
            for position in range(len(axes)):
                axis = axes[position]
                value = columns[axis["feature"], uint64(first + lane)]
                bucket = axis["buckets"] + _bucket(value, axis["origin"], axis["gain"], axis["top"])
                cell += (_row(buckets, index.cuts, bucket, value) - buckets[axis["buckets"]]) * axis["stride"]
            cells[lane] = index.rules[cell]


@inline
def _moved_on(cells: Indices, offsets: Places, homes: Places, lane: int) -> Any:
    return (
        np.uint32(cells[lane]) + offsets[homes[0, lane]] + offsets[homes[1, lane]] + offsets[homes[2, lane]]
    )


@inline
def _descend(forks: NDArray[Any], columns: Floats, places: Indices) -> None:
    """All lanes go down the tree a level at a time, so that their loads overlap."""
    descending = len(forks) > 1
    while descending:
        descending = False
        for lane in range(len(places)):
            fork = forks[np.uint32(places[lane])]
            onward = fork["next"] + (columns[fork["feature"], lane] > fork["threshold"])
            places[lane] = onward if fork["next"] >= 0 else places[lane]
            descending |= fork["next"] >= 0


@inline
def _by_pages(index: Index, columns: Floats, out: Indices) -> None:
    """`out` comes in holding each lane's last fork."""
    axes, buckets, cuts = index.axes, index.buckets, index.cuts
    block = max(min(_ROWS_A_BLOCK // len(axes), _BLOCK), 1)
    homes = on_stack(1, _BLOCK, np.uint32)[0]
    words, states = on_stack(block, len(axes), np.uint32), on_stack(block, len(axes), np.float64)
    for first in range(0, len(out), block):
        found = out[first : first + block]
        for position in range(len(axes)):
            values = columns[axes[position]["feature"]][first : first + block]
            _find_buckets(axes[position], values, homes)
            for lane in range(len(values)):
                states[lane, position] = value = values[lane]
                words[lane, position] = _row(buckets, cuts, homes[lane], value) * uint64(PAGE // 64)
        for lane in range(len(found)):
            page = uint64(~index.forks[np.uint32(found[lane])]["next"])
            found[lane] = index.rules[_first_slot(index, page, words[lane], states[lane])]


@inline
def _first_slot(index: Index, page: Any, words: Places, state: Floats) -> Any:
    """The first bit, from `page` on, whose rule admits `state`. Each run of pages ends in a rule that does."""
    one = uint64(1)
    while True:
        first = second = third = fourth = ~uint64(0)
        masks = index.masks[page]
        for position in range(len(words)):
            word = uint64(words[position])
            first &= masks[word]
            second &= masks[word + one]
            third &= masks[word + uint64(2)]
            fourth &= masks[word + uint64(3)]
        while first | second | third | fourth:
            # An empty word has 64 trailing zeros: sum them without a branch, which would be mispredicted.
            bit = trailing_zeros(third) + (trailing_zeros(third) >> uint64(6)) * trailing_zeros(fourth)
            bit = trailing_zeros(second) + (trailing_zeros(second) >> uint64(6)) * bit
            bit = trailing_zeros(first) + (trailing_zeros(first) >> uint64(6)) * bit
            slot = page * uint64(PAGE) + bit
            if _admits(index.bounds, uint64(index.members[slot]), state):
                return slot
            if first:
                first &= first - one
            elif second:
                second &= second - one
            elif third:
                third &= third - one
            else:
                fourth &= fourth - one
        page += one


@inline
def _admits(bounds: Floats, least: Any, state: Floats) -> bool:
    greatest, misses = least + uint64(len(state)), 0
    for position in each_lane(len(state)):
        value, place = state[position], uint64(position)
        misses += (value < bounds[least + place]) | (value > bounds[greatest + place])  # NaN is admitted.
    return misses == 0
