"""The second mode: one query's cell in one tree, kept while the precedents stream past."""

import numpy as np

from steadyhold_core.arrays import Flags, Floats, Integers
from steadyhold_recognizer.methods.partitions.forest import add_on_disagreement


class StreamedCell:
    def __init__(self, query: Floats, sums: bool) -> None:
        self._query, self._sums = query, sums
        self._cuts: list[tuple[Floats, Floats]] = []
        """The direction and the precedent of each cut that bounds the cell."""
        self._code, self._scores = 0, np.zeros(0)

    def watch(self, points: Floats, codes: Integers, directions: Floats, weights: Floats) -> None:
        """Take in precedents in their order, passing over those outside the cell."""
        self._scores = np.pad(self._scores, (0, len(weights) - len(self._scores)))
        inside = np.arange(len(points))
        for cut in self._cuts:
            inside = inside[self._with_query(points[inside], *cut)]
        while len(inside):
            turn, inside = inside[0], inside[1:]
            self._code = int(codes[turn])
            add_on_disagreement(self._scores, self._code, weights[self._code])
            if not (self._cuts and np.array_equal(points[turn], self._cuts[-1][1])):
                self._cuts.append((directions[turn].copy(), points[turn].copy()))
                inside = inside[self._with_query(points[inside], *self._cuts[-1])]

    def votes(self, weights: Floats) -> Floats:
        return self._scores if self._sums else weights * (np.arange(len(weights)) == self._code)

    def _with_query(self, points: Floats, direction: Floats, through: Floats) -> Flags:
        # A running sum adds in the trees' order, so that both modes round alike.
        along = np.cumsum(np.vstack([through, self._query, points]) * direction, axis=1)[:, -1]
        return np.asarray((along[2:] > along[0]) == (along[1] > along[0]))
