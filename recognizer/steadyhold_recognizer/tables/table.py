"""A table in memory, and how large one may be."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadyhold_core.errors import InputError

MAX_VALUES = 200_000_000


@dataclass(frozen=True, eq=False)
class Table:
    """One row for each state and action."""

    states: NDArray[np.float64]
    """Shape (rows, features)."""
    actions: NDArray[Any]
    """A label for each row: all integers, all floats or all text."""
    feature_names: tuple[str, ...]
    action_names: tuple[str, ...] = ("action",)
    """The columns that the actions came from."""
    left_out: tuple[str, ...] = ()
    """Columns that were passed over unasked, such as a log's clock."""
    passed_over: tuple[str, ...] = ()
    """Lines that might have been data but were not read, such as a last one that was cut short."""
    doubt: str = ""
    """Why the actions do not look like any, if they are all the same or nearly all different."""


def check_size(rows: int, features: int) -> None:
    if rows * features > MAX_VALUES:
        raise InputError(
            f"the table holds more than {MAX_VALUES:,} values (rows × features), which is the limit. "
            "Take fewer rows or features."
        )
