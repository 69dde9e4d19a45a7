"""The performance errors of ECSS-E-ST-60-10C, for one feature's error indexed [run, step]."""

from typing import NamedTuple

import numpy as np

from steadyhold_core.arrays import Floats
from steadyhold_sim.metrics.responses import reached_by


class Bounds(NamedTuple):
    """What an error's size stays within at one probability, in the standard's three readings of that."""

    temporal: float
    """For that share of the time, in the worst run."""
    ensemble: float
    """At all times, in that share of the runs."""
    mixed: float
    """For that share of all steps of all runs."""


def performance_errors(error: Floats, window: int) -> dict[str, Floats]:
    """APE at every step; MPE and RPE at each step that a sliding window of `window` steps can be centred on."""
    total = np.cumsum(np.pad(error, ((0, 0), (1, 0))), axis=1)
    mean = (total[:, window:] - total[:, :-window]) / window
    centres = error[:, window // 2 :][:, : mean.shape[1]]
    return {"APE": error, "MPE": mean, "RPE": centres - mean}


def bounds(error: Floats, probability: float, diverged: int = 0) -> Bounds:
    """`diverged` counts further runs, whose error has no bound."""
    size = np.vstack([np.abs(error), np.full((diverged, error.shape[1]), np.inf)])
    return Bounds(
        temporal=float(reached_by(size, probability, axis=1).max()),
        ensemble=float(reached_by(size.max(axis=1), probability)),
        mixed=float(reached_by(size, probability)),
    )
