"""The layout for long lists: bit masks of the rules that reach into each row of each axis.

A row is a run of buckets, and a mask is for a *page* of 512 rules. The bits that all axes share are candidates,
which are checked in order. A tree of *forks* leads to the pages that concern each part of the space.
"""

import math
from collections import deque
from functools import partial
from typing import Any

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from steadyhold_core.arrays import Floats, Indices, Integers
from steadyhold_core.errors import InputError
from steadyhold_core.jit.bit_sets import BITS, WORDS, empty_sets, first_common_bit
from steadyhold_core.jit.kernels import each_lane, inline, kernel, on_stack
from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.rules.lookup.axes import (
    BLOCK,
    FORK,
    Tables,
    admits,
    axes_over,
    buckets_of,
    cuts_of,
    find_buckets,
    rows_of_buckets,
    spans_of,
)

PAGE = BITS
_PAGE_BUCKETS = 1024
_ROWS, _MOST_ROWS_AN_AXIS = 2560, 512
"""A page's masks then stay in the processor's cache."""
_MOST_AXES = 16_000
"""Each has two rows or more, which are numbered in 16 bits."""
_AXES_A_VECTOR = 16
_ROWS_A_BLOCK = 8192
_MAX_COPIES = 12
"""Forks copy the rules that they cut through. They stop when pages hold each rule this often on average."""

_Part = tuple[Integers, Floats, Floats]
"""The rules that concern a part of the space, and their bounds, open where the part ends sooner."""


def page_tables(features: Integers, cuts: list[Floats], boxes: Boxes) -> Tables:
    if len(features) > _MOST_AXES:
        raise InputError(
            f"The rules test {len(features):,} features, and the limit is {_MOST_AXES:,}. Use fewer."
        )
    lower, upper, _ = boxes
    axes = axes_over(features.tolist(), cuts, _PAGE_BUCKETS)
    most = max(min(_ROWS // len(axes), _MOST_ROWS_AN_AXIS), 1)
    ends = [_ends_of_rows(buckets_of(axis, each[:-1]), most) for axis, each in zip(axes, cuts, strict=True)]
    buckets = rows_of_buckets(ends, _PAGE_BUCKETS)
    forks, pages = _divide((np.arange(len(lower)), lower, upper), features)
    members = np.zeros((len(pages), PAGE), np.int64)
    masks = empty_sets(len(pages) * int(buckets.max() + 1)).reshape(len(pages), -1, WORDS)
    for page, (rules, low, high) in enumerate(pages):
        members[page, : len(rules)] = rules
        for position, (axis, row_of) in enumerate(zip(axes, buckets, strict=True)):
            first, last = (row_of[buckets_of(axis, side[:, position])] for side in (low, high))
            rows = np.arange(row_of[0], row_of[-1] + 1, dtype=np.uint32)[:, None]
            bits = np.packbits((first <= rows) & (rows <= last), axis=1, bitorder="little")
            masks[page].view(np.uint8)[rows[:, 0], : bits.shape[1]] = bits
    slots, spans = spans_of(features, boxes)
    surely = np.zeros((len(lower), 2, len(axes) + -len(axes) % _AXES_A_VECTOR), np.int16)
    for position, (axis, row_of) in enumerate(zip(axes, buckets, strict=True)):
        low, high = lower[:, position], upper[:, position]
        surely[:, 0, position] = row_of[buckets_of(axis, low)] + np.isfinite(low)
        surely[:, 1, position] = row_of[buckets_of(axis, high)].astype(int) - np.isfinite(high)
    rows, of_slots = buckets.ravel().astype(np.int16), members.ravel()
    return Tables(axes, slots[of_slots], spans, rows=rows, forks=forks, masks=masks, surely=surely[of_slots])


def _ends_of_rows(homes: Integers, most: int) -> Integers:
    """Give the last bucket of each row but one. A bucket with a face is best a row of its own."""
    ends = np.unique([homes - 1, homes]).clip(0)
    return ends[:: max(math.ceil(len(ends) / most), 1)]


def _divide(whole: _Part, features: Integers) -> tuple[NDArray[Any], list[_Part]]:
    """Fork the space until each part fits a page. A part that will not divide gets a run of pages."""
    forks: list[tuple[float, int, int]] = []
    pages: list[_Part] = []
    pending, spare = deque([whole]), (_MAX_COPIES - 1) * len(whole[0])
    while pending:
        members, lower, upper = part = pending.popleft()
        if len(members) > PAGE and spare > 0:
            position, threshold = _best_fork(lower, upper)
            sides = [_side(part, position, threshold, above) for above in (False, True)]
            if max(len(side[0]) for side in sides) < len(members):
                forks.append((threshold, features[position], len(forks) + len(pending) + 1))
                pending += sides
                spare -= sum(len(side[0]) for side in sides) - len(members)
                continue
        forks.append((0.0, features[0], ~len(pages)))
        spans = [slice(start, start + PAGE) for start in range(0, len(members), PAGE)]
        pages += [(members[span], lower[span], upper[span]) for span in spans]
    return np.array(forks, FORK), pages


def _best_fork(lower: Floats, upper: Floats) -> tuple[int, float]:
    options = []
    for position, (low, high) in enumerate(zip(np.sort(lower.T), np.sort(upper.T), strict=True)):
        cuts = cuts_of(low, high)
        below, above = low.searchsorted(cuts), len(high) - high.searchsorted(cuts, "right")
        crowding = (below**2 + above**2)[:-1]
        if len(crowding):
            options.append((int(crowding.min()), position, float(cuts[crowding.argmin()])))
    return min(options, default=(0, 0, 0.0))[1:]


def _side(part: _Part, position: int, threshold: float, above: bool) -> _Part:
    members, lower, upper = part
    kept = upper[:, position] > threshold if above else lower[:, position] < threshold
    members, lower, upper = members[kept], lower[kept], upper[kept]
    if above:
        lower[lower[:, position] <= threshold, position] = -np.inf
    else:
        upper[upper[:, position] >= threshold, position] = np.inf
    end = (np.isinf(lower) & np.isinf(upper)).all(axis=1).argmax() + 1
    return members[:end], lower[:end], upper[:end]


@partial(kernel, allocates=False)
def by_pages(tables: Tables, columns: Floats, out: Indices) -> None:
    """Until a lane has its answer, `out` holds its next slot. Each stage is a pass, so that lanes overlap."""
    axes = tables.axes
    width = tables.surely.shape[2]
    block = max(min(_ROWS_A_BLOCK // width, BLOCK), 1)
    rows, lists = on_stack(block, width, np.int16), on_stack(3, BLOCK, np.uint32)
    homes, seeking, missed = lists[0], lists[1], lists[2]
    for spare in range(min(block, len(out))):
        for position in each_lane(_AXES_A_VECTOR):
            rows[spare, width - 1 - position] = 0
    _find_pages(tables.forks, columns, out)
    for start in range(0, len(out), block):
        first, lanes = uint64(start), uint64(min(block, len(out) - start))
        for position in range(len(axes)):
            find_buckets(axes[position], columns, first, lanes, homes)
            for lane in range(lanes):
                rows[lane, position] = tables.rows[homes[lane]]
        for lane in each_lane(lanes):
            seeking[lane] = lane
        while lanes:  # Each run of pages ends in a rule that admits all its lanes.
            for turn in range(lanes):
                lane = seeking[turn]
                page, least = uint64(out[first + lane]) // uint64(PAGE), out[first + lane] & PAGE - 1
                bit = first_common_bit(tables.masks[page], rows[lane][: len(axes)], least)
                out[first + lane], missed[turn] = np.int64(page) * PAGE + bit, bit == PAGE
            for turn in range(lanes):
                lane = seeking[turn]
                slot = np.uint32(out[first + lane])
                if _is_sure(tables.surely[slot], rows[lane]) | missed[turn] or admits(
                    tables, slot, columns, first + lane
                ):
                    answer = tables.slots[slot, 2]
                    out[first + lane] = answer + missed[turn] * (slot - answer)
                else:
                    out[first + lane], missed[turn] = slot + 1, True
            left = uint64(0)
            for turn in range(lanes):
                seeking[left] = seeking[turn]
                left += missed[turn]
            lanes = left


@inline
def _is_sure(surely: Any, rows: Any) -> bool:
    slack = np.int16(0)
    for position in each_lane(len(rows) & -_AXES_A_VECTOR):
        slack = np.int16(
            slack | (rows[position] - surely[0, position]) | (surely[1, position] - rows[position])
        )
    return bool(slack >= 0)


@inline
def _find_pages(forks: NDArray[Any], columns: Floats, out: Indices) -> None:
    """All lanes go down the tree a level at a time, so that their loads overlap. NaN goes as the least value."""
    for lane in each_lane(len(out)):
        out[lane] = 0
    descending = len(forks) > 1
    while descending:
        descending = False
        for lane in range(len(out)):
            fork = forks[np.uint32(out[lane])]
            onward = fork["next"] + (columns[fork["feature"], lane] > fork["threshold"])
            out[lane] = onward if fork["next"] >= 0 else out[lane]
            descending |= fork["next"] >= 0
    for lane in range(len(out)):
        out[lane] = ~forks[np.uint32(out[lane])]["next"] * PAGE
