"""The dissertation's own algorithm, compiled into look-up tables for the closed loop."""

import math
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from steadyhold_core.arrays import Flags, Floats, Integers
from steadyhold_core.jit.kernels import kernel
from steadyhold_recognizer.methods.avo.algorithm import correct_algorithm
from steadyhold_recognizer.methods.avo.interval_cover import Cover, DistanceInterval, minimal_covers
from steadyhold_recognizer.methods.avo.model import Algorithm
from steadyhold_recognizer.methods.avo.problem import Problem
from steadyhold_recognizer.states import Label, as_states, label_array, require_finite


class LiteralTables(NamedTuple):
    """All that answering needs, as plain arrays."""

    cuts: Floats
    starts: Integers
    counts: Integers
    factors: Integers
    ends: Floats
    commonest: Integers

    def answer(self, states: Floats) -> tuple[Integers, Flags]:
        chosen, ambiguous = np.empty(len(states), np.int64), np.empty(len(states), bool)
        _answer(
            np.ascontiguousarray(states), *self, np.empty(len(self.commonest), np.int64), chosen, ambiguous
        )
        return chosen, ambiguous


class LiteralRecognizer:
    """Synthesis by minimal cover: correct on the control sample, and poor away from it."""

    problem: Problem
    labels: tuple[Label, ...]
    covers: list[Cover]
    """One for each label."""
    tables: LiteralTables

    def fit(
        self,
        training_states: ArrayLike,
        training_actions: ArrayLike,
        control_states: ArrayLike,
        control_actions: ArrayLike,
    ) -> Self:
        problem = Problem(training_states, training_actions, control_states, control_actions)
        self.covers = minimal_covers(problem)
        del problem.groups  # Large, and of no more use.
        self.problem, self.labels = problem, problem.labels
        self._names = problem.feature_names
        commonest = np.argsort(-problem.training.member.sum(axis=0), kind="stable")
        self.tables = LiteralTables(*self._cell_tables(), *self._product_tables(), commonest)
        return self

    def answer(self, states: ArrayLike) -> tuple[Integers, Flags]:
        """Give each state's position in `labels`, and whether it was put in no class or in several.

        Then the largest estimate wins. Estimates are whole numbers but for a leak that says nothing of the
        state's class, so they are rounded, and a tie goes to the class with more training objects.
        A state that is not finite is in no class.
        """
        return self.tables.answer(as_states(states, self._names))

    def predict(self, states: ArrayLike) -> NDArray[Any]:
        require_finite(as_states(states, self._names), self._names)
        return label_array(self.labels).take(self.answer(states)[0])

    @property
    def algorithm(self) -> Algorithm:
        """The same algorithm in the general model: exact, and slow."""
        return correct_algorithm(self.problem, self.covers)

    def _cell_tables(self) -> tuple[Floats, Integers, Integers]:
        """Cut each feature at every interval's ends, and count each class's intervals over each cell."""
        veto = -1 - max(len(cover.first) for cover in self.covers)
        votes = [
            (interval.feature, self._ends(interval), j, vote)
            for j, cover in enumerate(self.covers)
            for intervals, vote in ((cover.first, 1), (cover.second, veto))
            for interval in intervals
        ]
        cuts = [
            np.unique([math.inf, *(end for feature, ends, _, _ in votes if feature == k for end in ends)])
            for k in range(len(self._names))
        ]
        starts = np.cumsum([0, *map(len, cuts)])
        counts = np.zeros((starts[-1], len(self.labels)), np.int64)
        for k, ends, j, vote in votes:
            # Cell c is cuts[c − 1] < x ≤ cuts[c].
            a, b, c, d = starts[k] + 1 + np.searchsorted(cuts[k], ends)
            counts[a:b, j] += vote
            counts[c:d, j] += vote
        return np.concatenate(cuts), starts, counts

    def _product_tables(self) -> tuple[Integers, Floats]:
        """List the factors as (feature, class, the row after its product's last), and their ends."""
        factors: list[tuple[int, int, int]] = []
        ends = []
        for j, cover in enumerate(self.covers):
            for product in cover.products:
                after = len(factors) + len(product)
                factors += [(interval.feature, j, after) for interval in product]
                ends += [self._ends(interval) for interval in product]
        return np.array(factors, np.int64).reshape(-1, 3), np.array(ends, np.float64).reshape(-1, 4)

    def _ends(self, interval: DistanceInterval) -> tuple[float, float, float, float]:
        """Give a, b, c, d such that a double x is in the interval exactly if a < x ≤ b or c < x ≤ d."""
        anchor, near = self.problem.training.exact[interval.anchor][interval.feature], interval.near
        b, c = (_below(anchor - near), _at_most(anchor + near)) if near >= 0 else (float(anchor),) * 2
        if isinstance(interval.far, float):
            return -math.inf, b, c, math.inf
        return _below(anchor - interval.far), b, c, _at_most(anchor + interval.far)


def _at_most(value: Fraction) -> float:
    nearest = float(value)
    return nearest if nearest <= value else math.nextafter(nearest, -math.inf)


def _below(value: Fraction) -> float:
    nearest = float(value)
    return nearest if nearest < value else math.nextafter(nearest, -math.inf)


@kernel
def _answer(
    states: Floats,
    cuts: Floats,
    starts: Integers,
    counts: Integers,
    factors: Integers,
    ends: Floats,
    commonest: Integers,
    estimates: Integers,
    chosen: Integers,
    ambiguous: Flags,
) -> None:
    for row in range(len(states)):
        finite = True
        for j in range(len(estimates)):
            estimates[j] = 0
        for k in range(states.shape[1]):
            finite &= math.isfinite(states[row, k])
            cell, last = starts[k], starts[k + 1] - 1
            while cell < last:
                middle = (cell + last) // 2
                cell, last = (middle + 1, last) if cuts[middle] < states[row, k] else (cell, middle)
            for j in range(len(estimates)):
                estimates[j] += counts[cell, j]
        for j in range(len(estimates)):
            estimates[j] = max(estimates[j], 0)

        at = 0
        while at < len(factors):
            x, after = states[row, factors[at, 0]], factors[at, 2]
            if ends[at, 0] < x <= ends[at, 1] or ends[at, 2] < x <= ends[at, 3]:
                estimates[factors[at, 1]] += at + 1 == after
                at += 1
            else:
                at = after

        best, classes = commonest[0], 0
        for j in commonest:
            if finite and estimates[j] > 0:
                classes += 1
                best = j if estimates[j] > estimates[best] else best
        chosen[row], ambiguous[row] = best, classes != 1
