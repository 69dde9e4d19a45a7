"""Finding cells that prove the claims, by halving those that stand in the way. Nothing here is trusted."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.proof.search.graph import (
    NEVER,
    Graph,
    longest_paths,
    longest_through,
    steps_from,
    steps_to_leave,
    targets_of,
)
from steadyhold_controllers.proof.search.linking import link
from steadyhold_controllers.proof.trusted.images import Loop
from steadyhold_controllers.proof.trusted.paving import (
    LEAF,
    UNPROVED,
    Axes,
    Cells,
    Paving,
    Refinement,
    joined,
    shares_of,
)
from steadyhold_core.arrays import Flags, Floats, Indices

MOST_LINKS = 12_000_000
"""Twelve bytes each, and as many again for the reversed graph."""

_FIRST_CELLS = 1024
_SHARE_HALVED = 0.4
_WEIGHT_OF_SIZE = 0.1  # Twice the volume counts as much as a way out that is a tenth shorter.
_FINEST_IN_ERRORS = 0.25
_FINEST_IN_DOMAINS = 2.0**-20
_WORTHWHILE_SHARE = 0.005
_MOST_CELLS_TO_WIDEN = 100_000
_SHARE_KEPT_FOR_CYCLES = 0.25
_STAGES = (0.3, 0.55, 0.8)
_NEARLY_SLOWEST = 0.7
_TRIES_AT_NEW_CYCLES = 6
_MOST_SUSPECTS = 20_000


class Found(NamedTuple):
    """A paving, and the boxes on which the search for more of it foundered."""

    paving: Paving
    way_out: Floats
    """The shortest chain of cells that may lead out of the domain."""
    suspects: Floats
    """Cells on chains nearly as short; or, with no way out, on cycles."""


class Search:
    """One paving of the loop's domain, with edges that each span `steps` periods, and up to `budget` cells.

    Cells are kept close to the proportions of `unit`.
    """

    def __init__(
        self, loop: Loop, unit: Floats, steps: int, budget: int, report: Callable[[float], None]
    ) -> None:
        self._loop, self._steps, self._budget, self._report = loop, steps, budget, report
        self._cells = Refinement(loop.domain)
        self._goal: Paving | None = None
        self._cleared: list[Cells] = []
        self._kept_back = 0
        self._axes = _axes_by_depth(loop, unit, steps)
        while 2 * self._count <= _FIRST_CELLS and self._halve(self._everything):
            pass

    def invariant_set(self, target: Floats) -> Found:
        """Cells that lead only to one another: first about the target, then as far out as is worth the work."""
        way_out, suspects = self._confine([np.array([target, target])], drops=False)
        gains = [1.0] * len(target)
        while not len(way_out) and max(gains[-len(target) :]) >= _WORTHWHILE_SHARE:
            if len(self._boxes) > _MOST_CELLS_TO_WIDEN or not self._halve(self._everything):
                break
            if (graph := self._link()) is None:
                break
            safe = steps_to_leave(graph) == NEVER
            gains.append(shares_of(self._cells.box, self._boxes[safe]).sum())
            self._close(safe, safe)
        return Found(self._cells.finished(), way_out, suspects)

    def approach(self, start: Floats, goal: Paving, wanted_rank: int) -> Found:
        """Cells that cover the box `start` and lead by falling ranks into `goal`, from `wanted_rank` if it can be."""
        self._goal, self._kept_back = goal, int(_SHARE_KEPT_FOR_CYCLES * self._budget)
        # From the inside out: starts that truly escape would draw the whole budget away from those that do not.
        stages = [start + (1 - share) * (goal.box.mean(axis=0) - start) for share in _STAGES]
        way_out, suspects = self._confine([*stages, start], drops=True)
        self._kept_back = 0
        self._reopen()
        cycles = self._break_cycles(start)
        self._reopen()
        paving = self._ranked(start, wanted_rank)
        return Found(paving, way_out, suspects if len(way_out) else _thinned(cycles))

    def _confine(self, stages: list[Floats], drops: bool) -> tuple[Floats, Floats]:
        """Clear the cells that cannot leave the domain, until all in each box of `stages` are; or say what is left.

        If it `drops`, then at the last stage the cells that this does not lead to stay unproved.
        """
        way_out = suspects = self._boxes[:0]
        while (graph := self._link()) is not None:
            after = steps_to_leave(graph)
            while True:
                starting = (shares_of(stages[0], self._boxes) > 0) & (after != NEVER)
                if starting.any() or len(stages) == 1:
                    break
                stages = stages[1:]
            length = steps_from(graph, starting) + after.astype(float)
            on_a_way = length < NEVER
            way_out = self._boxes[_way_out(graph, after, starting)]
            suspects = _thinned(self._boxes[length <= 2 * len(way_out)])
            del graph
            kept = self._close(after == NEVER, ~on_a_way & (drops and len(stages) == 1))
            if not self._halve(on_a_way[kept], length[kept]):
                break
        return way_out, suspects

    def _break_cycles(self, start: Floats) -> Floats:
        """A cycle among halves lies within a cycle among the wholes, so each round needs only the cells on one."""
        first = True
        while (graph := self._link()) is not None:
            rank, cyclic = longest_paths(
                graph, shares_of(start, self._boxes) > 0 if first else self._everything
            )
            del graph
            self._close((rank > 0) & ~cyclic, rank == 0)
            first = False
            if not self._halve(self._everything):
                break
        return self._boxes

    def _ranked(self, start: Floats, wanted_rank: int) -> Paving:
        """Rank the open cells. If that covers the start, halve those on the slowest paths while it helps."""
        best, greatest, tries = self._cells.finished(), [NEVER] * len(start[0]), _TRIES_AT_NEW_CYCLES
        while (graph := self._link()) is not None:
            rank, cyclic = longest_paths(graph, shares_of(start, self._boxes) > 0)
            ranked, nodes = (rank > 0) & (rank != NEVER), self._cells.open.nodes
            self._cells.rank[nodes[ranked]] = rank[ranked]
            paving = self._cells.finished()
            self._cells.rank[nodes] = UNPROVED
            best = max(paving, best, key=lambda each: (each.share_of(start), -each.rank.max()))
            # A half's boxes may be joined at another step than the whole's were, and then reach a little farther.
            if cyclic.any() and (tries := tries - 1) >= 0 and self._halve(cyclic):
                continue
            greatest.append(int(rank.max(initial=0)))
            is_gaining = wanted_rank < greatest[-1] < 0.9 * greatest[-1 - len(start[0])]
            if not is_gaining or paving.share_of(start) < 1:
                break
            length = longest_through(graph, rank)
            del graph
            slow = length > max(wanted_rank, _NEARLY_SLOWEST * greatest[-1])
            if not self._halve(slow, np.ones(len(slow))):  # Equal lengths, so the largest go first.
                break
        return best

    @property
    def _boxes(self) -> Floats:
        return self._cells.open.boxes

    @property
    def _everything(self) -> Flags:
        return np.ones(len(self._boxes), bool)

    @property
    def _count(self) -> int:
        return (len(self._cells.rank) + 1) // 2

    def _link(self) -> Graph | None:
        cells = self._cells
        if self._goal is not None:
            arrived = self._goal.covers(self._boxes)
            cells.rank[cells.open.nodes[arrived]] = 0
            cells.open = cells.open.chosen(~arrived)
        return link(
            self._loop, cells, self._steps, MOST_LINKS, lambda: self._report(self._count / self._budget)
        )

    def _close(self, cleared: Flags, dropped: Flags) -> Flags:
        """Stop working on some cells, and say which go on. Those `cleared` count as safe from now."""
        self._cleared.append(self._cells.open.chosen(cleared))
        self._cells.rank[self._cleared[-1].nodes] = 0
        kept = ~(cleared | dropped)
        self._cells.open = self._cells.open.chosen(kept)
        return kept

    def _reopen(self) -> None:
        """Work on the cleared cells again. Those that were open stay unproved."""
        self._cells.open = joined([self._cells.open.chosen(~self._everything), *self._cleared])
        self._cells.rank[self._cells.open.nodes], self._cleared = UNPROVED, []

    def _halve(self, which: Flags, length: Floats | None = None) -> bool:
        """Halve cells across their longest side; False if none can be, within the budget.

        Given the `length` of a path through each, only those of `which` that are large and on short paths are.
        """
        depths = self._cells.depth[self._cells.open.nodes]
        axes = self._axes[depths]
        which = which & (axes != LEAF)
        if length is not None and which.any():
            urgency = -_WEIGHT_OF_SIZE * depths - np.log1p(length)
            which &= urgency >= np.quantile(urgency[which], 1 - _SHARE_HALVED)
        if not 0 < which.sum() <= self._budget - self._kept_back - self._count:
            return False
        self._cells.split(np.where(which, axes, np.int8(LEAF)))
        return True


def _axes_by_depth(loop: Loop, unit: Floats, steps: int) -> Axes:
    """The side to halve at each depth, which is the longest in `unit`s; LEAF once all are short enough."""
    widths, axes = np.ptp(loop.domain, axis=0), []
    # Cells far smaller than the spread that the disturbance gives them bring edges and no precision.
    spread = steps * np.nan_to_num(loop.blocks.flows.error.min(axis=0), posinf=0.0)
    finest = np.maximum(_FINEST_IN_ERRORS * spread, _FINEST_IN_DOMAINS * widths)
    while (sides := np.where(widths > 2 * finest, widths / unit, 0.0)).any():
        axes.append(sides.argmax())
        widths[axes[-1]] /= 2
    return np.array([*axes, LEAF], np.int8)


def _way_out(graph: Graph, after: Indices, starting: Flags) -> list[int]:
    path = [int(np.where(starting, after, NEVER).argmin())] if starting.any() else []
    while path and after[path[-1]]:
        targets = targets_of(graph, path[-1])
        path.append(int(targets[after[targets].argmin()]))
    return path


def _thinned(boxes: Floats) -> Floats:
    return boxes[:: 1 + len(boxes) // _MOST_SUSPECTS].copy()
