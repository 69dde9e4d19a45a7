"""Looking up a whole table of states, on several threads if it is large."""

from functools import partial
from typing import Any

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from steadyhold_core.arrays import Floats, Indices
from steadyhold_core.jit.kernels import kernel
from steadyhold_core.threads import on_threads
from steadyhold_recognizer.rules.lookup import Index, first_rules

_BLOCK = 256
_ROWS_A_TASK = 2**16


def look_up(
    index: Index, states: Floats, answers: NDArray[Any], weights: Floats | None = None
) -> tuple[NDArray[Any], bool]:
    """Give `answers[rule]` for the first rule of each row of `states`, and whether all are finite.

    Each row of `weights` holds the coefficients of a linear signal, which is a further column.
    """
    weights = np.empty((0, states.shape[1])) if weights is None else weights
    out = np.empty(len(states), answers.dtype)
    are_words = answers.itemsize == 8 and answers.dtype != object  # Compiled code can copy those itself.
    words = answers.view(np.int64) if are_words else np.arange(len(answers), dtype=np.int64)

    def fill(rows: slice) -> bool:
        values, part = states[rows].reshape(-1), out[rows]
        # Read-only and writable arrays are different types to numba, and each would be compiled.
        values.flags.writeable = False
        columns = np.zeros((sum(weights.shape), min(len(states), _BLOCK)))
        found = part.view(np.int64) if are_words else np.empty(len(part), np.int64)
        finite = _look_up(index, values, weights, words, columns, np.empty(columns.shape[1], np.int32), found)
        if not are_words:
            answers.take(found, out=part, mode="clip")  # The default mode would write to a buffer first.
        return finite

    if len(states) < 2 * _ROWS_A_TASK:
        return out, fill(slice(None))
    tasks = [slice(start, start + _ROWS_A_TASK) for start in range(0, len(states), _ROWS_A_TASK)]
    return out, all(list(on_threads(fill, tasks)))


@partial(kernel, allocates=False)
def _look_up(
    index: Index,
    values: Floats,
    weights: Floats,
    answers: NDArray[np.int64],
    columns: Floats,
    rules: Indices,
    out: NDArray[np.int64],
) -> bool:
    (signals, features), finite, start = weights.shape, True, 0
    while start < len(out):
        count = min(_BLOCK, len(out) - start)
        first_value = uint64(start * features)
        for position in range(count * features):
            finite &= abs(values[first_value + uint64(position)]) < np.inf
        for position in range(features if signals else len(index.axes)):
            feature = uint64(position) if signals else index.axes[position]["feature"]
            for lane in range(count):
                columns[feature, lane] = values[first_value + uint64(lane * features) + feature]
        for signal in range(signals):
            sums = columns[features + signal][:count]
            sums[:] = 0.0
            for term in range(features):
                weight, column = weights[signal, term], columns[term]
                for lane in range(count if weight else 0):
                    sums[lane] += weight * column[lane]
            for lane in range(count):
                finite &= abs(sums[lane]) < np.inf
        first_rules(index, columns, rules)
        for lane in range(count):
            out[uint64(start + lane)] = answers[np.uint32(rules[lane])]
        start += count
    return finite
