"""Building the tables that `recognizer.lookup` describes, and their plain Python twin for single states."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadyhold_core.arrays import Floats, Integers
from steadyhold_recognizer.precedents import LARGEST
from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.rules.lookup import AXES_A_PASS, AXIS, FORK, MOST_CELLS, PAGE, Index, Places

_GRID_BUCKETS, _PAGE_BUCKETS, _PAGE_ROWS = 16384, 1024, 128
_MAX_COPIES = 12
"""Forks copy the rules that they cut through. They stop when pages hold each rule this often on average."""

LookUp = Callable[[Sequence[float]], int]

_Part = tuple[Integers, Floats, Floats]
"""The rules that concern a part of the space, and their bounds, open where the part ends sooner."""


def build_index(boxes: Boxes) -> Index:
    features = _features_with_faces(boxes)
    lower, upper = boxes.lower[:, features], boxes.upper[:, features]
    cuts = list(map(_cuts, lower.T, upper.T))
    layout = _grid if math.prod(map(len, cuts)) <= MOST_CELLS else _pages
    return layout(features, cuts, lower, upper)


def _grid(features: Integers, cuts: list[Floats], lower: Floats, upper: Floats) -> Index:
    cells = _paint(cuts, lower, upper)
    fillers = -len(cuts) % AXES_A_PASS if cuts else AXES_A_PASS
    cuts = cuts + [np.array([np.inf])] * fillers
    axes, buckets = _axes(features.tolist() + [0] * fillers, cuts, _GRID_BUCKETS)
    axes["stride"] = [math.prod(map(len, cuts[position + 1 :])) for position in range(len(cuts))]
    offsets = (buckets - buckets[:, :1]) * axes["stride"][:, None].astype(np.uint32)
    offsets[:, :-1][buckets[:, 1:] > buckets[:, :-1]] = MOST_CELLS
    return Index(axes, buckets.ravel(), np.concatenate(cuts), cells, offsets.ravel())


def _pages(features: Integers, cuts: list[Floats], lower: Floats, upper: Floats) -> Index:
    cuts = [axis[:: -math.ceil(len(axis) / _PAGE_ROWS)][::-1] for axis in cuts]
    axes, buckets = _axes(features.tolist(), cuts, _PAGE_BUCKETS)
    forks, pages = _divide((np.arange(len(lower)), lower, upper), features)
    rules = np.zeros((len(pages), PAGE), np.int32)
    masks: list[NDArray[np.uint8]] = []
    for page, (members, low, high) in enumerate(pages):
        rules[page, : len(members)] = members
        masks += map(_masks, cuts, low.T, high.T, [PAGE] * len(features))
    bounds = np.hstack([np.where(lower > -np.inf, np.nextafter(lower, np.inf), lower), upper])
    return Index(
        axes,
        buckets.ravel(),
        np.concatenate(cuts),
        rules.ravel(),
        forks=forks,
        masks=np.concatenate(masks).view("<u8").reshape(len(pages), -1),
        members=(rules.ravel() * bounds.shape[1]).astype(np.uint32),
        bounds=bounds.ravel(),
    )


def single_look_up(boxes: Boxes) -> LookUp:
    """Give a function from one finite state to its rule. It takes less time than calling compiled code does.

    Its tables grow with the square of the number of rules.
    """
    axes = []
    for feature in _features_with_faces(boxes).tolist():
        lower, upper = boxes.lower[:, feature], boxes.upper[:, feature]
        cuts = _cuts(lower, upper)
        # The first rule is the highest bit, which Python finds at once.
        masks = [int.from_bytes(row, "little") for row in _masks(cuts, lower[::-1], upper[::-1], len(lower))]
        axes.append((feature, cuts.tolist(), masks))
    count = len(boxes.actions)

    def rule_of(state: Sequence[float]) -> int:
        matches = -1
        for feature, cuts, masks in axes:
            matches &= masks[bisect_left(cuts, state[feature])]
        return count - matches.bit_length() if axes else 0

    return rule_of


def after_sums(weights: Floats, on_columns: LookUp, if_not_finite: LookUp) -> LookUp:
    """Give a look-up of one state that first adds linear signals to it, term by term as they are defined."""
    signals = [
        [(feature, weight) for feature, weight in enumerate(row) if weight] for row in weights.tolist()
    ]

    def rule_of(state: Sequence[float]) -> int:
        columns = list(state)
        for terms in signals:
            total = 0.0
            for feature, weight in terms:
                total += weight * state[feature]
            columns.append(total)
        return on_columns(columns) if math.isfinite(sum(columns)) else if_not_finite(state)

    return rule_of


def _features_with_faces(boxes: Boxes) -> Integers:
    return np.flatnonzero((np.isfinite(boxes.lower) | np.isfinite(boxes.upper)).any(axis=0))


def _cuts(lower: Floats, upper: Floats) -> Floats:
    """Give the greatest value in each row of an axis. The last is infinite."""
    return np.unique(np.concatenate([lower[lower > -np.inf], upper, [np.inf]]))


def _masks(cuts: Floats, lower: Floats, upper: Floats, bits: int) -> NDArray[np.uint8]:
    """For each row, a bit for each rule that admits some value in it."""
    admitted, floors = np.zeros((len(cuts), bits), bool), np.append(-np.inf, cuts[:-1])
    admitted[:, : len(lower)] = (lower < cuts[:, None]) & (floors[:, None] < upper)
    return np.packbits(admitted, axis=1, bitorder="little")


def _paint(cuts: list[Floats], lower: Floats, upper: Floats) -> NDArray[np.int32]:
    cells = np.empty(list(map(len, cuts)), np.int32)
    spans = [
        list(map(slice, axis.searchsorted(low, "right").tolist(), axis.searchsorted(high, "right").tolist()))
        for axis, low, high in zip(cuts, lower.T, upper.T, strict=True)
    ]
    for rule in reversed(range(len(lower))):
        cells[tuple(span[rule] for span in spans)] = rule
    return cells.ravel()


def _axes(features: list[int], cuts: list[Floats], size: int) -> tuple[NDArray[Any], Places]:
    """Lay `size` buckets over each axis."""
    axes, buckets = np.zeros(len(features), AXIS), np.empty((len(features), size + 1), np.uint32)
    first_row = 0
    for position, (feature, axis) in enumerate(zip(features, cuts, strict=True)):
        faces = axis[:-1]
        least, most = faces[[0, -1]].tolist() if len(faces) else (0.0, 0.0)
        # The outer buckets stay clear of faces, since all values beyond fall in them. This is for speed
        # alone: any origin and gain give right answers, as the bucket never falls when the value rises.
        width = max(most / (size - 4) - least / (size - 4), math.ulp(least), 1e-300)
        origin, gain = max(least - 1.5 * width, -LARGEST), 1 / width
        with np.errstate(over="ignore"):
            homes = np.clip((faces - origin) * gain, 0, size - 1).astype(np.int64)
        axes[position] = feature, 0, position * (size + 1), origin, gain, size - 1
        rows = np.arange(first_row, first_row + len(axis), dtype=np.uint32)
        buckets[position] = rows.repeat(np.diff([-1, *homes.tolist(), size]))
        first_row += len(axis)
    return axes, buckets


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
        cuts = _cuts(low, high)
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
