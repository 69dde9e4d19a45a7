"""Tables whose states lie on a grid, as a symbolic controller's do. Each state then stands for its whole cell."""

import numpy as np

from steadyhold_recognizer.rules.boxes import Boxes, readable_face
from steadyhold_recognizer.states import Floats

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


def reach_to_centres(reach: Floats, steps: Floats) -> Floats:
    """Give how far it is to just past the centre of the last cell that `reach` enters."""
    cells = np.round(reach / steps)
    return np.where(cells > 0, (cells + 10 * _TOLERANCE) * steps, 0.0)


def on_cell_borders(boxes: Boxes, states: Floats, steps: Floats) -> Boxes:
    """Move each face to the nearest border between cells. It passes no centre, so a cell is decided as that is."""
    lower, upper = boxes.lower.copy(), boxes.upper.copy()
    for feature, step in enumerate(steps.tolist()):
        centres = np.unique(states[:, feature])
        for faces in (lower[:, feature], upper[:, feature]):
            finite = np.isfinite(faces)
            distinct, places = np.unique(faces[finite], return_inverse=True)
            faces[finite] = np.array([_border(face, centres, step) for face in distinct.tolist()])[places]
    return Boxes(lower, upper, boxes.actions)


def _border(face: float, centres: Floats, step: float) -> float:
    place = int(centres.searchsorted(face, "right"))
    below, above = centres[place - 1 : place + 1].tolist()
    cells = round((above - below) / step)
    share = (min(int((face - below) / step), cells - 1) + 0.5) / cells
    border, slack = below * (1 - share) + above * share, step * 1e-9
    short = readable_face(border - slack, border + slack)
    return short if below <= short < above else face  # Adjacent doubles have no border between them.
