"""What the three layouts share. Each feature that has faces is an *axis*, which is laid with equal *buckets*."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.jit.kernels import each_lane, inline
from steadyhold_recognizer.precedents import LARGEST
from steadyhold_recognizer.rules.boxes import Boxes

BLOCK = 256
"""Lanes are taken so many at a time."""
AXIS = np.dtype(
    [("feature", "u8"), ("stride", "u8"), ("buckets", "u8"), ("origin", "f8"), ("gain", "f8"), ("top", "f8")]
)
"""A value is in bucket `buckets + clip((value - origin) * gain, 0, top)`."""
FORK = np.dtype([("threshold", "f8"), ("feature", "u4"), ("next", "i4")])
"""Go on to `next`, or to the one after it above `threshold`. A negative `next` is the page `~next`."""
SPAN = np.dtype([("lower", "f8"), ("upper", "f8"), ("feature", "u8")])
"""The least and the greatest value that a rule admits in one feature."""

Places = NDArray[np.uint32]


class Tables(NamedTuple):
    """One type for all layouts. Each leaves empty what it does not need."""

    axes: NDArray[Any]
    slots: Places = np.empty((0, 3), np.uint32)
    """For each rule, or each bit of each page: where its `spans` start and end, and its answer."""
    spans: NDArray[Any] = np.empty(0, SPAN)

    passes: NDArray[np.int16] = np.empty((0, 0), np.int16)
    """For tiles: the rows of four faces, the bucket of each, and the answer if they end a rule, or else -1."""

    buckets: Places = np.empty(0, np.uint32)
    """For a grid, the first row in each bucket."""
    cuts: Floats = np.empty(0)
    """The greatest value in each row."""
    offsets: Places = np.empty(0, np.uint32)
    """What each bucket adds to the number of a cell, or `MOST_CELLS` if it holds a cut."""
    cells: NDArray[np.uint16] = np.empty(0, np.uint16)
    """The answer in each."""

    rows: NDArray[np.int16] = np.empty(0, np.int16)
    """For pages, the row of each bucket."""
    forks: NDArray[Any] = np.empty(0, FORK)
    masks: NDArray[np.uint64] = np.empty((0, 0, 0), np.uint64)
    """`BitSets` for each page."""
    surely: NDArray[np.int16] = np.empty((0, 2, 0), np.int16)
    """For each slot and axis, the first and the last row that the rule admits wholly."""


def cuts_of(lower: Floats, upper: Floats) -> Floats:
    """Give the greatest value in each row of an axis. The last is infinite."""
    return np.unique(np.concatenate([lower[lower > -np.inf], upper, [np.inf]]))


def axes_over(features: list[int], cuts: list[Floats], size: int) -> NDArray[Any]:
    """Lay `size` buckets over each axis."""
    axes = np.zeros(len(features), AXIS)
    for position, (feature, axis) in enumerate(zip(features, cuts, strict=True)):
        least, most = axis[[0, -2]].tolist() if len(axis) > 1 else (0.0, 0.0)
        # The outer buckets stay clear of faces, since all values beyond fall in them. This is for speed
        # alone: any origin and gain give right answers, as the bucket never falls when the value rises.
        width = max(most / (size - 4) - least / (size - 4), math.ulp(least), 1e-300)
        origin, gain = max(least - 1.5 * width, -LARGEST), 1 / width
        axes[position] = feature, 0, position * (size + 1), origin, gain, size - 1
    return axes


def buckets_of(axis: Any, values: Floats) -> Integers:
    """Give the bucket of each value, counting from the axis's first."""
    with np.errstate(over="ignore"):
        return np.asarray(np.clip((values - axis["origin"]) * axis["gain"], 0, axis["top"]), np.int64)


def rows_of_buckets(ends: list[Integers], size: int) -> Places:
    """Take for each axis the buckets in which its rows end. Rows are numbered on from axis to axis."""
    firsts = np.cumsum([0, *(len(each) + 1 for each in ends)])
    rows = map(np.arange, firsts, firsts[1:])
    return np.array(
        [it.repeat(np.diff([-1, *each.tolist(), size])) for it, each in zip(rows, ends, strict=True)],
        np.uint32,
    )


def spans_of(features: Integers, boxes: Boxes) -> tuple[Places, NDArray[Any]]:
    """Give each rule's slot, and the spans. The boxes' actions are the answers."""
    lower, upper, answers = boxes
    is_bounded = np.isfinite(lower) | np.isfinite(upper)
    spans, starts = np.empty(is_bounded.sum(), SPAN), np.append(0, is_bounded.sum(axis=1).cumsum())
    least = lower[is_bounded]
    spans["lower"] = np.where(least > -np.inf, np.nextafter(least, np.inf), least)
    spans["upper"], spans["feature"] = upper[is_bounded], features[is_bounded.nonzero()[1]]
    return np.column_stack([starts[:-1], starts[1:], answers]).astype(np.uint32), spans


@inline
def admits(tables: Tables, slot: Any, columns: Floats, lane: Any) -> bool:
    """Exactly. NaN is admitted."""
    for place in range(uint64(tables.slots[slot, 0]), uint64(tables.slots[slot, 1])):
        span = tables.spans[place]
        value = columns[span["feature"], lane]
        if (value < span["lower"]) | (value > span["upper"]):
            return False
    return True


@inline
def bucket_of(value: float, origin: float, gain: float, top: float) -> Any:
    # NaN fails the first test, and gets bucket 0. Unsigned positions spare numba's handling of negative ones.
    position = (value - origin) * gain
    position = position if position > 0.0 else 0.0
    return uint64(np.int32(position if position < top else top))


@inline
def find_buckets(axis: Any, columns: Floats, first: Any, lanes: Any, homes: Places) -> None:
    start, origin, gain, top = axis["buckets"], axis["origin"], axis["gain"], axis["top"]
    feature = axis["feature"]
    for lane in each_lane(lanes):
        homes[lane] = start + bucket_of(columns[feature, first + lane], origin, gain, top)
