"""The layout for short lists: every face is tested on a *tile* of lanes, in vectors of 16-bit buckets.

A tile has two rows for an axis, the second negated, so that all faces are lower ones. A lane in the very bucket
of a face that matters is decided exactly, by a scan of the rules.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy import int16, uint64

from steadyhold_core.arrays import Floats, Indices, Integers
from steadyhold_core.jit.kernels import each_lane, inline, kernel, on_stack
from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.rules.lookup.axes import (
    BLOCK,
    Tables,
    admits,
    axes_over,
    bucket_of,
    buckets_of,
    spans_of,
)

_BUCKETS = 2**15 - 2
_FACES_A_PASS = 4
_FEWEST_LANES = 4
_LANES_A_VECTOR = 16
_CLEAR, _DOUBT = 2**15 - 1, -1


def pass_count(boxes: Boxes) -> int:
    return int(np.ceil(np.isfinite(boxes[:2]).sum(axis=(0, 2)) / _FACES_A_PASS).sum())


def tile_tables(features: Integers, cuts: list[Floats], boxes: Boxes) -> Tables:
    axes = axes_over(features.tolist(), cuts, _BUCKETS)
    sides = np.stack(boxes[:2], axis=-1)
    buckets = np.stack([buckets_of(axis, sides[:, place]) for place, axis in enumerate(axes)], axis=1) * [
        1,
        -1,
    ]
    passes = []
    # The rules go from last to first, and each overwrites what it matches.
    for is_face, edges, answer in zip(np.isfinite(sides), buckets, boxes.actions.tolist(), strict=True):
        rows = np.flatnonzero(is_face)
        if not len(rows):
            break
        for place, group in enumerate(np.resize(rows, (-(-len(rows) // _FACES_A_PASS), _FACES_A_PASS))):
            passes.append([*group, *edges.ravel()[group], -1 if place else answer])
    slots, spans = spans_of(features, boxes)
    otherwise = int((slots[:, 0] == slots[:, 1]).argmax())
    in_order = np.array(passes[::-1], np.int16).reshape(-1, 2 * _FACES_A_PASS + 1)
    return Tables(axes, slots=slots[: otherwise + 1], spans=spans, passes=in_order)


@partial(kernel, allocates=False)
def by_tiles(tables: Tables, columns: Floats, out: Indices) -> None:
    axes, passes, tiled = tables.axes, tables.passes, len(out) if len(out) >= _FEWEST_LANES else 0
    tile = on_stack(2 * len(axes) + 2, BLOCK, np.int16)
    slack, found = tile[2 * len(axes)], tile[2 * len(axes) + 1]
    greatest = on_stack(1, 2 * len(axes), np.int16)[0]
    doubts, otherwise = len(out) - tiled, tables.slots[len(tables.slots) - 1, 2]
    for lane in range(doubts):
        out[lane] = _DOUBT
    for start in range(0, tiled, BLOCK):
        first, lanes = uint64(start), uint64(min(BLOCK, len(out) - start))
        whole = uint64(
            (np.int64(lanes) + _LANES_A_VECTOR - 1) & -_LANES_A_VECTOR
        )  # Spare lanes spare a scalar loop.
        for position in range(len(axes)):
            axis = axes[position]
            feature, origin, gain, top = axis["feature"], axis["origin"], axis["gain"], axis["top"]
            for lane in each_lane(lanes):
                bucket = int16(bucket_of(columns[feature, first + lane], origin, gain, top))
                tile[2 * position, lane], tile[2 * position + 1, lane] = bucket, -bucket
        for lane in each_lane(whole):
            slack[lane], found[lane] = _CLEAR, otherwise
        for row in range(len(greatest)):
            most = int16(-_CLEAR)
            for lane in each_lane(lanes):
                most = max(most, tile[row, lane])
            greatest[row] = most
        turn = 0
        while turn < len(passes):
            end, is_reached = turn, _is_reached(passes[turn], greatest)
            while passes[end, -1] < 0:
                end += 1
                is_reached &= _is_reached(passes[end], greatest)
            for each in range(turn, end + 1 if is_reached else 0):
                _test_faces(tile, passes[each], slack, found, whole)
            turn = end + 1
        for lane in each_lane(lanes):
            out[first + lane] = found[lane]
            doubts += found[lane] < 0
    for place in range(uint64(len(out) if doubts else 0)):
        if out[place] < 0:
            slot = uint64(0)
            while not admits(tables, slot, columns, place):
                slot += uint64(1)
            out[place] = tables.slots[slot, 2]


@inline
def _is_reached(faces: Any, greatest: Any) -> bool:
    """Whether each face has some lane inside it. The runs of a campaign soon gather, away from most rules."""
    is_reached = True
    for face in range(_FACES_A_PASS):
        is_reached &= greatest[uint64(faces[face])] >= faces[_FACES_A_PASS + face]
    return is_reached


@inline
def _test_faces(tile: Any, faces: Any, slack: Any, found: Any, lanes: Any) -> None:
    """`slack` holds the least number of buckets by which a lane is inside the rule's faces so far."""
    one, two, three, four = uint64(faces[0]), uint64(faces[1]), uint64(faces[2]), uint64(faces[3])
    a, b, c, d, answer = faces[4], faces[5], faces[6], faces[7], faces[8]
    if answer < 0:
        for lane in each_lane(lanes):
            least = _least(
                tile[one, lane] - a, tile[two, lane] - b, tile[three, lane] - c, tile[four, lane] - d
            )
            slack[lane] = min(least, slack[lane])
    else:
        for lane in each_lane(lanes):
            least = _least(
                tile[one, lane] - a, tile[two, lane] - b, tile[three, lane] - c, tile[four, lane] - d
            )
            least, before = min(least, slack[lane]), found[lane]
            slack[lane], found[lane] = _CLEAR, answer if least > 0 else int16(before | -int(least == 0))


@inline
def _least(one: Any, two: Any, three: Any, four: Any) -> Any:
    return min(min(int16(one), int16(two)), min(int16(three), int16(four)))
