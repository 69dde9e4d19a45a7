"""The states of a self-test: some that the rules were taught, and pairs that lie just either side of a face."""

from typing import Any

import numpy as np

from steadyhold.export.tabulated import Tabulated

_MOST_BYTES = 1024  # An ATmega328P may have to keep them in its 2 kB of RAM.
_FEWEST = 8


def self_test_vectors(table: Tabulated) -> Any:
    """Stored features, in rows."""
    number, states = table.number, table.recognizer.precedents.states
    most = max(_MOST_BYTES // (table.features * number.bits // 8 + 2), _FEWEST)
    _, taught = np.unique(table.recognizer.rule_of(states), return_index=True)
    one = states[np.random.default_rng(0).permutation(taught)[: most // 3]]
    other, inner = np.roll(one, 1, axis=0), one.copy()
    decided = table.decisions(table.stored(one))
    # Libraries round an expression each in its own way, so there the pairs keep well clear of the face.
    for _ in range(0 if table.expressions else 80):
        middle = inner / 2 + other / 2
        is_same = (table.decisions(table.stored(middle)) == decided)[:, None]
        inner, other = np.where(is_same, middle, inner), np.where(is_same, other, middle)
    vectors = table.stored(np.vstack([one, inner, other]))
    if table.expressions:
        nudged = (table.stored(vectors * factor) for factor in (1 - 1e-4, 1 + 1e-4))
        is_clear = np.equal(*map(table.decisions, nudged))
        return np.unique(vectors[is_clear] if is_clear.any() else vectors, axis=0)
    extremes = np.outer([-1, 1], np.full(table.features, number.largest)).astype(number.dtype)
    return np.unique(np.vstack([vectors, extremes]), axis=0)
