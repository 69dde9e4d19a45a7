"""The layout for faces that cut the space into few cells: a grid holds each cell's answer.

The faces are the *cuts* that divide each axis into rows. A value is compared only if its bucket holds a cut.
"""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from steadyhold_core.arrays import Floats, Indices, Integers
from steadyhold_core.jit.kernels import each_lane, inline, kernel, on_stack
from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.rules.lookup.axes import (
    BLOCK,
    Places,
    Tables,
    axes_over,
    bucket_of,
    buckets_of,
    find_buckets,
    rows_of_buckets,
)

MOST_CELLS, MOST_GRID_RULES = 2**22, 2**16
AXES_A_PASS = 3
"""The axes come in groups of so many, filled up with axes that have one row."""
_GRID_BUCKETS = 16384


def grid_tables(features: Integers, cuts: list[Floats], boxes: Boxes) -> Tables:
    cells = _paint(cuts, *boxes)
    fillers = -len(cuts) % AXES_A_PASS
    cuts = cuts + [np.array([np.inf])] * fillers
    axes = axes_over(features.tolist() + [0] * fillers, cuts, _GRID_BUCKETS)
    buckets = rows_of_buckets(
        [buckets_of(axis, each[:-1]) for axis, each in zip(axes, cuts, strict=True)], _GRID_BUCKETS
    )
    axes["stride"] = [math.prod(map(len, cuts[position + 1 :])) for position in range(len(cuts))]
    offsets = (buckets - buckets[:, :1]) * axes["stride"][:, None].astype(np.uint32)
    offsets[:, :-1][buckets[:, 1:] > buckets[:, :-1]] = MOST_CELLS
    return Tables(
        axes, buckets=buckets.ravel(), cuts=np.concatenate(cuts), offsets=offsets.ravel(), cells=cells
    )


def _paint(cuts: list[Floats], lower: Floats, upper: Floats, answers: Integers) -> NDArray[np.uint16]:
    cells = np.empty(list(map(len, cuts)), np.uint16)
    spans = [
        list(map(slice, axis.searchsorted(low, "right").tolist(), axis.searchsorted(high, "right").tolist()))
        for axis, low, high in zip(cuts, lower.T, upper.T, strict=True)
    ]
    for rule in reversed(range(len(lower))):
        cells[tuple(span[rule] for span in spans)] = answers[rule]
    return cells.ravel()


@partial(kernel, allocates=False)
def by_grid(tables: Tables, columns: Floats, out: Indices) -> None:
    axes, buckets, offsets, cuts = tables.axes, tables.buckets, tables.offsets, tables.cuts
    homes, doubtful = on_stack(AXES_A_PASS, BLOCK, np.uint32), on_stack(1, BLOCK, np.uint32)[0]
    takes_passes = len(axes) > AXES_A_PASS
    for lane in each_lane(len(out) if takes_passes else 0):
        out[lane] = 0
    for start in range(0, len(out), BLOCK):
        first, lanes = uint64(start), uint64(min(BLOCK, len(out) - start))
        for position in range(len(axes)):
            find_buckets(axes[position], columns, first, lanes, homes[position % AXES_A_PASS])
            if (position + 1) % AXES_A_PASS == 0 and position + 1 < len(axes):
                for lane in range(lanes):
                    out[first + lane] = _moved_on(out[first + lane], offsets, homes, lane)
        if takes_passes:  # Written out twice, the loop does not test this for each lane.
            doubts = _answer(tables, homes, True, first, lanes, out, doubtful)
        else:
            doubts = _answer(tables, homes, False, first, lanes, out, doubtful)
        for doubt in range(doubts):
            place, cell = first + doubtful[doubt], uint64(0)
            for position in range(len(axes)):
                axis = axes[position]
                value = columns[axis["feature"], place]
                bucket = axis["buckets"] + bucket_of(value, axis["origin"], axis["gain"], axis["top"])
                row, last = uint64(buckets[bucket]), uint64(buckets[bucket + uint64(1)])
                while row < last:
                    middle = (row + last) >> uint64(1)
                    above = value > cuts[middle]
                    row, last = middle + uint64(1) if above else row, last if above else middle
                cell += (row - buckets[axis["buckets"]]) * axis["stride"]
            out[place] = tables.cells[cell]


@inline
def _answer(
    tables: Tables, homes: Places, goes_on: bool, first: Any, lanes: Any, out: Indices, doubtful: Places
) -> Any:
    """The last pass, which `goes_on` from the cells in `out`. It lists and counts the lanes that are near a cut."""
    offsets, cells, doubts = tables.offsets, tables.cells, uint64(0)
    for lane in range(lanes):
        cell = _moved_on(out[first + lane] if goes_on else np.int32(0), offsets, homes, lane)
        if cell < MOST_CELLS:
            out[first + lane] = cells[cell]
        else:
            doubtful[doubts] = lane
            doubts += uint64(1)
    return doubts


@inline
def _moved_on(cell: Any, offsets: Places, homes: Places, lane: Any) -> Any:
    return np.uint32(cell) + offsets[homes[0, lane]] + offsets[homes[1, lane]] + offsets[homes[2, lane]]
