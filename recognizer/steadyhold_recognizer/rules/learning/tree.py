"""A decision tree with no split that chance could explain. It tells which columns matter, and which rows stray."""

from typing import NamedTuple

import numpy as np

from steadyhold_core.arrays import Floats, Integers
from steadyhold_recognizer.precedents import Precedents

_LOOK_AHEAD = 2
"""So many splits in a row may fail to pay, in case those below them do."""
_MOST_DEPTH = 40


class Split(NamedTuple):
    column: int
    threshold: float
    """The greatest value on the lower side."""
    gain: float
    """How much shorter the labels' description gets, in nats."""


class PrunedTree(NamedTuple):
    splits: list[Split]
    leaves: list[Integers]
    """The rows in each."""
    saving: float
    """What the splits gain, less what it costs to describe them."""

    def columns_by_gain(self) -> list[int]:
        gains: dict[int, float] = {}
        for split in self.splits:
            gains[split.column] = gains.get(split.column, 0.0) + split.gain
        return sorted(gains, key=lambda column: -gains[column])


def pruned_tree(known: Precedents) -> PrunedTree:
    """Grow on the features and signals, and prune by minimum description length."""
    columns, admitting = np.ascontiguousarray(known.extended.T), known.admitting()
    labels = (known.sets * admitting).argmax(axis=1).astype(np.int16)[known.set_of]

    def grown(order: Integers, depth: int, patience: int) -> PrunedTree:
        rows = order[0]
        leaf = PrunedTree([], [rows], 0.0)
        if depth == _MOST_DEPTH or known.admitting(rows).max() == len(rows):
            return leaf
        price, counts = np.log(order.size) + 1, np.bincount(labels[rows])
        if _n_log_n(len(rows)) - _n_log_n(counts).sum() <= price:
            return leaf
        split = best_split(np.take_along_axis(columns, order, axis=1), labels[order])
        patience = _LOOK_AHEAD if split.gain > price else patience - 1
        if patience < 0 or split.gain < 0:
            return leaf
        is_lower = (columns[split.column] <= split.threshold)[order]
        lower, upper = (
            grown(order[side].reshape(len(order), -1), depth + 1, patience) for side in (is_lower, ~is_lower)
        )
        saving = split.gain - price + lower.saving + upper.saving
        whole = PrunedTree([split, *lower.splits, *upper.splits], lower.leaves + upper.leaves, saving)
        return whole if saving > 0 else leaf

    return grown(columns.argsort(axis=1), 0, _LOOK_AHEAD)


def best_split(values: Floats, labels: Integers) -> Split:
    """Take each column's values in rising order, with their labels. The gain is negative if none can be split."""
    rows, counts = values.shape[1], np.bincount(labels[0])
    # A row adds to Σ c log c on its side according to how many of its label came before it.
    steps = np.diff(_n_log_n(np.arange(rows + 1)))
    before = np.arange(rows) - np.repeat(np.cumsum(counts) - counts, counts)
    after = np.repeat(counts, counts) - 1 - before
    changes = np.empty(values.shape)
    np.put_along_axis(changes, labels.argsort(axis=1, kind="stable"), steps[before] - steps[after], axis=1)
    gains = (changes - (steps - steps[::-1])).cumsum(axis=1)[:, :-1]
    gains = np.where(values[:, :-1] < values[:, 1:], np.maximum(gains, 0), -1.0)
    # Of columns that do equally well the first is taken, so a feature is before a signal.
    column, place = divmod(int((gains >= gains.max() - 1e-6).argmax()), rows - 1)
    return Split(column, float(values[column, place]), float(gains[column, place]))


def _n_log_n(counts: Integers | int) -> Floats:
    return np.asarray(counts * np.log(np.maximum(counts, 1)))
