"""Refusing a run before it is simulated: a start that is no state, or a record too large to hold."""

import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_recognizer.states import as_numbers
from steadyhold_scenarios.scenario import Scenario

MOST_RECORDED_STEPS = 20_000_000
_MOST_BYTES = 4 * 10**9


def checked_vector(what: str, given: ArrayLike, names: Sequence[str]) -> Floats:
    values = as_numbers(given, f"The {what}")
    if values.shape != (len(names),) or not np.isfinite(values).all():
        raise InputError(f"{what} = {values.tolist()}. Give a finite number for each of {', '.join(names)}.")
    return values.copy()


def check_recordable(scenario: Scenario, copies: int = 1) -> None:
    """`copies` is how many times the record's size the work on it needs."""
    numbers = len(scenario.state_names) + 2 * len(scenario.feature_names) + len(scenario.input_names)
    numbers += len(scenario.output_names) if scenario.sensors.outputs else 0
    bytes_a_step = 8 * numbers + 4  # The action takes four.
    most_bytes = min(_MOST_BYTES, _usable_memory() // copies)
    most_steps = min(MOST_RECORDED_STEPS, most_bytes // bytes_a_step)
    if scenario.steps > most_steps:
        raise InputError(
            f"{scenario.source}: {scenario.steps:,} steps are too many to record. With "
            f"{len(scenario.feature_names)} feature(s) they take {scenario.steps * bytes_a_step / 1e9:.3g} GB, and "
            f"the limit here is {most_bytes / 1e9:.3g} GB and {MOST_RECORDED_STEPS:,} steps. Shorten duration to "
            f"{most_steps:,} steps, or run a campaign, which keeps only metrics."
        )


def _usable_memory() -> int:
    """Half of the machine's, where the system tells."""
    try:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    except (AttributeError, ValueError, OSError):
        return 2**62
