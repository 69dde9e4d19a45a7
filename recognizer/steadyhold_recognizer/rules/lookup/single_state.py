"""The first rule for one state, in plain Python: it takes less time than calling compiled code does."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence

import numpy as np

from steadyhold_core.arrays import Floats
from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.rules.lookup.axes import cuts_of

LookUp = Callable[[Sequence[float]], int]


def single_look_up(boxes: Boxes) -> LookUp:
    """Give a function from one finite state to its rule. Its tables grow with the square of the rules."""
    axes, (narrow, features) = [], boxes.narrowed()
    for feature, lower, upper in zip(features.tolist(), narrow.lower.T, narrow.upper.T, strict=True):
        cuts = cuts_of(lower, upper)
        # The first rule is the highest bit, which Python finds at once.
        admitted = ((lower < cuts[:, None]) & (cuts[:, None] <= upper))[:, ::-1]
        masks = [int.from_bytes(row, "little") for row in np.packbits(admitted, axis=1, bitorder="little")]
        axes.append((feature, cuts.tolist(), masks))
    count = len(boxes.actions)

    def rule_of(state: Sequence[float]) -> int:
        matches = -1
        for feature, cuts, masks in axes:
            matches &= masks[bisect_left(cuts, state[feature])]
        return count - matches.bit_length()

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
