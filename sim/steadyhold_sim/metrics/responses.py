"""How recorded runs hold their region. Errors are in half-widths, indexed [run, step, feature]."""

import numpy as np

from steadyhold_core.arrays import Floats


def largest_error(errors: Floats) -> Floats:
    """The largest error of any feature at each step. The region is where this is at most 1."""
    largest = np.abs(errors).max(axis=-1)
    return np.where(np.isnan(largest), np.inf, largest)


def overshoot(errors: Floats) -> Floats:
    """Each run's farthest swing past the target, as a share of that feature's starting error.

    Only features that start outside the region count: for the rest, noise would be divided by next to nothing.
    """
    start = np.where(np.abs(errors[:, 0]) > 1, errors[:, 0], np.inf)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.maximum((-errors / start[:, None]).max(axis=(1, 2)), 0.0) + 0.0)


def recovery_steps(errors: Floats, dwell: int) -> Floats:
    """Steps to each run's last entry into the region: 0 if it never left, NaN if it then stayed under `dwell`."""
    outside, last = largest_error(errors) > 1, errors.shape[1] - 1
    entry = np.where(outside.any(axis=1), last + 1 - outside[:, ::-1].argmax(axis=1), 0)
    return np.where(last - entry >= min(dwell, last), entry, np.nan)


def reached_by(values: Floats, share: float, axis: int | tuple[int, ...] | None = None) -> Floats:
    """The least of `values` that `share` of them do not exceed. It never interpolates, so infinity is safe."""
    return np.asarray(np.quantile(values, share, axis=axis, method="inverted_cdf"))
