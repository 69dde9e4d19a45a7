"""Covering each class's control objects with (i,k)-intervals, and then the excess that those catch."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from steadyhold_core.arrays import Flags, Integers
from steadyhold_core.jit.kernels import kernel
from steadyhold_core.progress import task
from steadyhold_recognizer.methods.avo.problem import DistanceGroups, Problem

# What the first cover gains for an object of the class, and pays for another. The best outcome is kept.
_NEVER = 2**31
_TERMS = ((1, _NEVER), (1, 1), (4, 1), (16, 1), (1, 0))


class DistanceInterval(NamedTuple):
    """The states with `near` < |x_k − a_k| ≤ `far`, for feature k and the training object a."""

    anchor: int
    feature: int
    near: Fraction
    """Half-way to the next group in; −1 if there is none."""
    far: Fraction | float
    """Half-way to the next group out; infinite if there is none."""


@dataclass(frozen=True)
class Cover:
    """One class's control objects: those in `first` and not in `second`, and those in a product."""

    first: list[DistanceInterval]
    second: list[DistanceInterval]
    """Covers the excess: the other classes' objects in `first`."""
    lost: list[int]
    """The objects of the class that `second` takes away. Their number is χ."""
    products: list[list[DistanceInterval]]
    """Intersections of intervals, which win back the lost objects and catch no other class's."""

    @property
    def cost(self) -> int:
        """W + W′ + χ."""
        return len(self.first) + len(self.second) + len(self.lost)

    def without_products(self) -> "Cover":
        return replace(self, products=[])


class _GroupSpan(NamedTuple):
    """The groups `low` to `high` of one row of `DistanceGroups`."""

    row: int
    low: int
    high: int

    def holds(self, groups: DistanceGroups) -> Flags:
        rank: Integers = groups.rank[self.row]
        return (self.low <= rank) & (rank <= self.high)


def minimal_covers(problem: Problem) -> list[Cover]:
    """Find a cover for each class of a regular problem, keeping W + W′ + χ small by greedy choice."""
    problem.require_regular()
    covers = []
    with task("Covering the control sample") as report:
        for member in problem.control.member.T:
            covers.append(_cover_class(problem, member))
            report(len(covers) / len(problem.labels))
    return covers


def _cover_class(problem: Problem, member: Flags) -> Cover:
    groups = problem.groups
    outcomes = []
    for gain, penalty in _TERMS:
        first, caught = _greedy(groups, member, ~member, gain, penalty)
        second, removed = _greedy(groups, caught & ~member, member, 1, _NEVER)
        lost = removed & member
        outcomes.append((len(first) + len(second) + lost.sum(), lost.sum(), first, second, lost))
    *_, first, second, lost = min(outcomes, key=lambda outcome: outcome[:2])

    def intervals(runs: list[_GroupSpan]) -> list[DistanceInterval]:
        return [_interval(problem, run) for run in runs]

    products = [intervals(runs) for runs in _isolate(groups, lost, ~member)]
    return Cover(intervals(first), intervals(second), np.flatnonzero(lost).tolist(), products)


def _greedy(
    groups: DistanceGroups, wanted: Flags, unwanted: Flags, gain: int, penalty: int
) -> tuple[list[_GroupSpan], Flags]:
    """Cover `wanted` with runs of the highest worth first. Give them, and the objects that they hold."""
    runs, caught = [], np.zeros(len(wanted), bool)
    worth = gain * wanted.astype(np.int64) - penalty * unwanted.astype(np.int64)
    ceilings = np.full(len(groups.anchors), worth[wanted].sum())
    while (left := np.flatnonzero(wanted & ~caught)).size:
        run = _GroupSpan(*_best_run(groups.order, groups.rank, worth, ceilings))
        if run.row < 0:  # Ties bind each object left to unwanted ones.
            run = _purest_group(groups, left[0], unwanted & ~caught)
        runs.append(run)
        caught |= run.holds(groups)
        worth[caught & wanted] = 0
    return runs, caught


@kernel
def _best_run(order: Integers, rank: Integers, worth: Integers, ceilings: Integers) -> tuple[int, int, int]:
    """Find the run of the highest positive worth, or give row −1.

    Worth only falls from call to call, so a row's last best is its ceiling, and most rows need no new look.
    """
    best, found = 0, (-1, 0, 0)
    while True:
        level = 0
        for row in range(len(ceilings)):
            level = max(level, ceilings[row])
        for row in range(len(ceilings)):
            if best >= level:
                return found
            if ceilings[row] <= best or 4 * ceilings[row] < 3 * level:
                continue
            top, total, low, group = 0, 0, 0, 0
            for place in range(order.shape[1] + 1):
                following = rank[row, order[row, place]] if place < order.shape[1] else -1
                if following != group:
                    top = max(top, total)
                    if total > best:
                        best, found = total, (row, low, group)
                    if total <= 0:
                        total, low = 0, following
                    group = following
                if following >= 0:
                    total += worth[order[row, place]]
            ceilings[row] = top


def _purest_group(groups: DistanceGroups, member: int, unwanted: Flags) -> _GroupSpan:
    """Find the group that holds `member` with the fewest unwanted objects."""
    own = groups.rank[:, member]
    row = int((groups.rank[:, unwanted] == own[:, None]).sum(axis=1).argmin())
    return _GroupSpan(row, int(own[row]), int(own[row]))


def _isolate(groups: DistanceGroups, lost: Flags, others: Flags) -> list[list[_GroupSpan]]:
    """Part each lost object from `others` by an intersection, as regularity always allows."""
    products, left = [], lost.copy()
    while left.any():
        runs: list[_GroupSpan] = []
        inside = np.ones(len(lost), bool)
        while not runs or (inside & others).any():
            runs.append(_purest_group(groups, int(left.argmax()), inside & others))
            inside &= runs[-1].holds(groups)
        products.append(runs)
        left &= ~inside
    return products


def _interval(problem: Problem, run: _GroupSpan) -> DistanceInterval:
    i, k = problem.groups.anchors[run.row]
    rank, anchor = problem.groups.rank[run.row], problem.training.exact[i][k]

    def distances(group: int) -> list[Fraction]:
        return [abs(Fraction(x) - anchor) for x in set(problem.control.objects[rank == group, k].tolist())]

    def past(group: int) -> Fraction:
        return (max(distances(group)) + min(distances(group + 1))) / 2

    near = past(run.low - 1) if run.low else Fraction(-1)
    return DistanceInterval(i, k, near, past(run.high) if run.high < rank.max() else math.inf)
