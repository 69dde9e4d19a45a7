"""Choosing the fastest layout for a list."""

import math
from typing import Any, NamedTuple

import numpy as np

from steadyhold_core.arrays import Integers
from steadyhold_core.jit.packing import Packed, pointer_to
from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.rules.lookup.axes import cuts_of
from steadyhold_recognizer.rules.lookup.grid_layout import MOST_CELLS, MOST_GRID_RULES, by_grid, grid_tables
from steadyhold_recognizer.rules.lookup.page_layout import by_pages, page_tables
from steadyhold_recognizer.rules.lookup.tile_layout import by_tiles, pass_count, tile_tables

_PASSES_AS_SLOW_AS_A_GRID, _PASSES_AS_SLOW_AS_PAGES = 36, 300
_MOST_TILED_AXES = 128
"""A tile is on the stack."""


class Index(NamedTuple):
    """`search(tables, columns, out)` writes the answer of the first rule that matches each lane of `columns`.

    A lane that is not finite gets some rule's answer. The search is reached by pointer, so its callers are
    compiled once for all layouts, and a layout only when a list needs it.
    """

    search: Any
    tables: Any


def build_index(boxes: Boxes, answers: Integers | None = None) -> Index:
    """Each rule's answer is its position, unless `answers` gives others, which are below 2¹⁵."""
    boxes, features = boxes._replace(
        actions=np.arange(len(boxes.actions)) if answers is None else answers
    ).narrowed()
    cuts, passes = list(map(cuts_of, boxes.lower.T, boxes.upper.T)), pass_count(boxes)
    suits_a_grid = math.prod(map(len, cuts)) <= MOST_CELLS and len(boxes.actions) <= MOST_GRID_RULES
    most_passes = _PASSES_AS_SLOW_AS_A_GRID if suits_a_grid else _PASSES_AS_SLOW_AS_PAGES
    if passes <= most_passes and len(cuts) <= _MOST_TILED_AXES:
        search, make = by_tiles, tile_tables
    else:
        search, make = (by_grid, grid_tables) if suits_a_grid else (by_pages, page_tables)
    tables = Packed(make(features, cuts, boxes))
    return Index(pointer_to(search, tables, np.empty((0, 0)), np.empty(0, np.int32)), tables)
