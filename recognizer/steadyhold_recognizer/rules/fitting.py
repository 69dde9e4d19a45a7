"""From precedents to rules: cover, shorten, widen."""

import math
from collections.abc import Callable

import numpy as np

from steadyhold_core.arrays import Floats
from steadyhold_core.progress import task
from steadyhold_recognizer.precedents import Precedents
from steadyhold_recognizer.rules.boxes import Boxes, readable_face
from steadyhold_recognizer.rules.cover import BoxCover, box_for_each_action, cover
from steadyhold_recognizer.rules.field import CubeField, lay_out
from steadyhold_recognizer.rules.poll import Poll
from steadyhold_recognizer.rules.shorten import shorten
from steadyhold_recognizer.rules.widen import widen

_FEW_RULES, _MOST_COMPARED = 12, 60
_VOTERS = 13
_FINALISTS = 5
_MOST_POLLED_STATES = 10_000
_MOST_POLLED_RULES = 128


def fit_boxes(precedents: Precedents, seed: int) -> Boxes:
    boxes = _short_and_wide(precedents, seed)
    return boxes if precedents.cell is None else _on_cell_borders(boxes, precedents.states, precedents.cell)


class RoughList:
    """A correct list that is not shortened, by which to compare choices quickly."""

    def __init__(self, precedents: Precedents, seed: int) -> None:
        self._field = lay_out(precedents)
        self._cover = _first_cover(precedents, self._field, np.random.default_rng(seed), _unreported)
        self.rules = len(self._cover.actions)

    def boxes(self) -> Boxes:
        """With many features, this is most of the work."""
        return widen(self._field, self._cover, None, _unreported)


def rough_boxes(precedents: Precedents, seed: int) -> Boxes:
    return RoughList(precedents, seed).boxes()


def _short_and_wide(precedents: Precedents, seed: int) -> Boxes:
    random = np.random.default_rng(seed)
    with task("Fitting rules") as report:
        field = lay_out(precedents)
        first = _first_cover(precedents, field, random, lambda share: report(0.1 + 0.3 * share))
        shortest = shorten(field, first, random, lambda share: report(0.4 + 0.5 * share))
        if not precedents.margin and len(shortest[0].boxes) <= _FEW_RULES:
            shortest = _with_fewest_faces(field, shortest[-_MOST_COMPARED:])
        # A vote would mislead where voters may differ and all be right, and is slow on large problems.
        small = len(precedents) <= _MOST_POLLED_STATES and 2 < len(shortest[0].boxes) <= _MOST_POLLED_RULES
        if not small or precedents.choices.max() > 1:
            return widen(field, shortest[-1], None, lambda share: report(0.9 + 0.1 * share))
        covers = [first, *(cover(field, random, _unreported) for _ in range(_VOTERS - 1))]
        poll = Poll([widen(field, it, None, _unreported) for it in covers], precedents, random)
        finalists = shortest[:: -math.ceil(len(shortest) / _FINALISTS)]
        lists = [widen(field, it, poll, _unreported) for it in finalists]
        return min(lists, key=lambda boxes: (len(boxes.actions), -poll.agreement(boxes)))


def _first_cover(
    precedents: Precedents, field: CubeField, random: np.random.Generator, report: Callable[[float], None]
) -> BoxCover:
    is_worth_trying = not precedents.margin and len(field.admits) <= _FEW_RULES
    return (box_for_each_action(field) if is_worth_trying else None) or cover(field, random, report)


def _with_fewest_faces(field: CubeField, covers: list[BoxCover]) -> list[BoxCover]:
    """Equally short lists differ in order, and so in the faces that earlier rules spare the later."""
    faces = [np.isfinite(widen(field, it, None, _unreported)[:2]).sum() for it in covers]
    return [it for it, count in zip(covers, faces, strict=True) if count == min(faces)]


def _unreported(share: float) -> None:
    pass


def _on_cell_borders(boxes: Boxes, states: Floats, steps: Floats) -> Boxes:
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
