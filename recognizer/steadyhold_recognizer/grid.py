"""Tables whose states lie on a grid, as a symbolic controller's do. Each state then stands for its whole cell."""

import numpy as np

from steadyhold_core.arrays import Floats

_TOLERANCE = 1e-3
"""How far a value may lie off the grid, in steps, as when it was written with few digits."""


def grid_steps(states: Floats) -> Floats | None:
    """Give each feature's step, if all its values are whole steps apart and most neighbours just one."""
    steps = np.ones(states.shape[1])
    for feature, column in enumerate(states.T):
        with np.errstate(over="ignore", invalid="ignore"):
            if not len(gaps := np.diff(np.unique(column))):
                continue
            single = gaps < 1.5 * gaps.min()
            if single.mean() <= 0.5 or not np.isfinite(2 * gaps.sum()):
                return None
            steps[feature] = gaps[single].mean()
            multiples = gaps / steps[feature]
            if not (np.abs(multiples - np.round(multiples)) <= _TOLERANCE).all():
                return None
    return steps


def are_neighbours(states: Floats, steps: Floats) -> bool:
    """Tell whether most states on a grid have another in the next cell along some feature."""
    cells = np.round((states - states.min(axis=0)) / steps).clip(0, 2**62).astype(np.uint64)
    # Each cell's hash differs from its neighbour's by a feature's stride.
    strides = np.random.default_rng(0).integers(2**63, size=len(steps), dtype=np.uint64)
    hashes = np.sort(cells @ strides)
    beside = hashes[:: 1 + len(hashes) // 1000, None] + np.concatenate([strides, -strides])
    return bool((hashes.take(hashes.searchsorted(beside), mode="clip") == beside).any(axis=1).mean() > 0.5)


def reach_to_centres(reach: Floats, steps: Floats) -> Floats:
    """Give how far it is to just past the centre of the last cell that `reach` enters."""
    cells = np.round(reach / steps)
    return np.where(cells > 0, (cells + 10 * _TOLERANCE) * steps, 0.0)
