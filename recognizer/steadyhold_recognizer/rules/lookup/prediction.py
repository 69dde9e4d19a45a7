"""Looking up a whole table of states, on several threads if it is large."""

from functools import partial
from typing import Any

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from steadyhold_core.arrays import Floats, Indices, Integers
from steadyhold_core.jit.kernels import each_lane, kernel
from steadyhold_core.jit.prefetching import prefetch
from steadyhold_core.threads import on_threads
from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.rules.lookup.index import Index, build_index
from steadyhold_recognizer.signals import add_sums

_VALUES_A_BLOCK, _FEWEST_LANES, _MOST_LANES = 3072, 16, 256
"""A block stays in the processor's cache."""
_ROWS_A_TASK = 2**16


def actions_of(boxes: Boxes, columns: Floats) -> Integers:
    """Give the action of each row, for a list that is asked once."""
    return look_up(build_index(boxes), columns, boxes.actions.astype(np.int64))[0]


def look_up(
    index: Index, states: Floats, answers: NDArray[Any], weights: Floats | None = None
) -> tuple[NDArray[Any], bool]:
    """Give `answers[rule]` for the first rule of each row of `states`, and whether all are finite.

    Each row of `weights` holds the coefficients of a linear signal, which is a further column.
    """
    weights = np.empty((0, states.shape[1])) if weights is None else weights
    tested = index.tables.axes["feature"].tolist()
    read = np.array(sorted({*weights.nonzero()[1].tolist(), *tested} & {*range(states.shape[1])}), np.uint64)
    lanes = min(max(_VALUES_A_BLOCK // states.shape[1] // 16 * 16, _FEWEST_LANES), _MOST_LANES)
    out = np.empty(len(states), answers.dtype)
    are_words = answers.itemsize == 8 and answers.dtype != object  # Compiled code can copy those itself.
    words = answers.view(np.int64) if are_words else np.arange(len(answers), dtype=np.int64)

    def fill(rows: slice) -> bool:
        values, part = states[rows].reshape(-1), out[rows]
        # Read-only and writable arrays are different types to numba, and each would be compiled.
        values.flags.writeable = False
        columns = np.zeros((sum(weights.shape), min(len(states), lanes)))
        found = part.view(np.int64) if are_words else np.empty(len(part), np.int64)
        finite = _look_up(
            *index, values, read, weights, words, columns, np.empty(columns.shape[1], np.int32), found
        )
        if not are_words:
            answers.take(found, out=part, mode="clip")  # The default mode would write to a buffer first.
        return finite

    if len(states) < 2 * _ROWS_A_TASK:
        return out, fill(slice(None))
    tasks = [slice(start, start + _ROWS_A_TASK) for start in range(0, len(states), _ROWS_A_TASK)]
    return out, all(list(on_threads(fill, tasks)))


@partial(kernel, allocates=False)
def _look_up(
    search: Any,
    tables: Any,
    values: Floats,
    read: NDArray[np.uint64],
    weights: Floats,
    answers: NDArray[np.int64],
    columns: Floats,
    rules: Indices,
    out: NDArray[np.int64],
) -> bool:
    features, faults, start = uint64(weights.shape[1]), 0, 0
    while start < len(out):
        count = min(len(rules), len(out) - start)
        first = uint64(start) * features
        for position in each_lane(uint64(count) * features):
            faults += not abs(values[first + position]) < np.inf
        # While this block is turned into columns, the next one comes from memory.
        ahead = first + uint64(count) * features
        for feature in read:
            for lane in range(uint64(count)):
                columns[feature, lane] = values[first + lane * features + feature]
                prefetch(values, ahead + lane)
            ahead += uint64(count)
        add_sums(weights, columns, count)
        for row in range(features, uint64(len(columns))):
            for position in each_lane(uint64(count)):
                faults += not abs(columns[row, position]) < np.inf
        search(tables, columns, rules)
        for lane in range(uint64(count)):
            out[uint64(start) + lane] = answers[np.uint32(rules[lane])]
        start += count
    return faults == 0
