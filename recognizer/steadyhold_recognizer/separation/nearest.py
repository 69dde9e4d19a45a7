"""Choosing the faster of two exact searches, and sharing it among threads."""

import numpy as np

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_recognizer.kdtree import MOST_COLUMNS, KdTree
from steadyhold_recognizer.parts import in_parts
from steadyhold_recognizer.separation.by_scan import ScanSearch
from steadyhold_recognizer.separation.by_tree import TreeSearch

MAX_SCANNED = 1_000_000
_FEWEST_SCANNED = 1500
_POINTS_A_STEP = 200
"""The scan passes about so many points while the tree looks at one."""
_PROBES, _POINTS_A_TASK = 16, 4096


def nearest_other(tree: KdTree, points: Floats, sets: Integers) -> Floats:
    """Take the points and their sets in the tree's order, and give the distances in it."""
    search = _faster_search(tree, points, sets)
    in_parts("Sizing the guard cubes", search.find, len(points), _POINTS_A_TASK)
    return search.distances


def _faster_search(tree: KdTree, points: Floats, sets: Integers) -> TreeSearch | ScanSearch:
    """The tree serves many columns too, if they move together."""
    search, (count, columns) = TreeSearch(tree, points, sets), points.shape
    if columns <= MOST_COLUMNS or count < _FEWEST_SCANNED:
        return search
    steps = np.mean([search.find(probe, probe + 1) for probe in range(0, count, count // _PROBES)])
    if steps * _POINTS_A_STEP < count:
        return search
    if count > MAX_SCANNED:
        raise InputError(
            f"There are {count:,} states in {columns} features that vary apart, and the limit for sizing their "
            f"guard cubes is {MAX_SCANNED:,}. Fit a sample or fewer features, or give margin = 0."
        )
    return ScanSearch(points, sets)
