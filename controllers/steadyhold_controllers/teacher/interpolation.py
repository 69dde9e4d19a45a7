"""Multilinear interpolation on a grid that has the same number of uneven nodes on every axis."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy import uint64

from steadyhold_core.arrays import Floats, Indices
from steadyhold_core.jit.kernels import kernel

_BUCKETS = 4096


class Axes:
    """`nodes` has a rising row for each axis."""

    def __init__(self, nodes: Floats) -> None:
        self._nodes = np.ascontiguousarray(nodes)
        # The cell in which each of many equal buckets starts, which spares a search.
        self._cells = np.array(
            [row[1:-1].searchsorted(np.linspace(row[0], row[-1], _BUCKETS + 1)) for row in nodes], np.int32
        )

    def positions(self, columns: Floats, rows: Iterable[int]) -> Floats:
        """Fractional node numbers for these `rows` of `columns`, one to an axis. Beyond the grid, its edge's."""
        positions = np.empty((len(self._nodes), columns.shape[1]))
        for row, nodes, cells, out in zip(rows, self._nodes, self._cells, positions, strict=True):
            _locate(np.ascontiguousarray(columns[row]), nodes, cells, out)
        return positions


def interpolate(table: Floats, positions: Floats) -> Floats:
    values = np.empty(positions.shape[1])
    _interpolator(table.ndim)(table.ravel(), len(table), positions, values)
    return values


@partial(kernel, allocates=False)
def _locate(values: Floats, nodes: Floats, cells: Indices, out: Floats) -> None:
    low, high, one = nodes[0], nodes[len(nodes) - 1], uint64(1)
    gain = _BUCKETS / (high - low)
    for point in range(len(out)):
        value = high if values[point] > high else low if values[point] < low else values[point]  # NaN stays.
        bucket = (value - low) * gain
        cell = uint64(cells[uint64(int(bucket if bucket > 0.0 else 0.0))])
        while value > nodes[cell + one]:
            cell += one
        out[point] = np.int64(cell) + (value - nodes[cell]) / (nodes[cell + one] - nodes[cell])


@cache
def _interpolator(axes: int) -> Callable[..., Any]:
    """Compiled for a fixed number of axes, so that its loops unroll."""
    corners = 2**axes

    def interpolate(table: Floats, nodes: int, positions: Floats, out: Floats) -> None:
        for point in range(len(out)):
            total = 0.0
            for corner in range(corners):
                weight, index = 1.0, 0
                for axis in range(axes):
                    position = positions[axis, point]
                    cell = max(min(int(position), nodes - 2), 0)
                    upper = (corner >> axis) & 1
                    weight *= position - cell if upper else 1.0 - (position - cell)
                    index = index * nodes + cell + upper
                total += weight * table[uint64(index)]
            out[point] = total

    return kernel(interpolate, key=str(axes), allocates=False)
