"""From precedents to rules: cover, shorten and widen; or, among many columns, peel."""

import math
from collections.abc import Callable

import numpy as np

from steadyhold_core.arrays import Floats
from steadyhold_core.progress import task
from steadyhold_recognizer.kdtree import MOST_COLUMNS
from steadyhold_recognizer.precedents import Precedents
from steadyhold_recognizer.rules.boxes import Boxes, readable_face
from steadyhold_recognizer.rules.cover import BoxCover, box_for_each_action, cover, is_covered_by
from steadyhold_recognizer.rules.field import CubeField, lay_out
from steadyhold_recognizer.rules.limits import check_rule_count
from steadyhold_recognizer.rules.peeling import peeled_boxes
from steadyhold_recognizer.rules.poll import Poll
from steadyhold_recognizer.rules.shorten import shorten
from steadyhold_recognizer.rules.widen import widen

MOST_SHORTENED = 2.5
"""A full fit is taken to shorten a rough list by less than this factor."""
_MOST_GROWN_COLUMNS, _MOST_RULES_REGROWN = 32, 40
_PATCHES, _STATES_A_PATCH, _FEWEST_PATCHED = 8, 2000, 400_000
_FEW_RULES, _MOST_COMPARED = 12, 60
_VOTERS = 13
_FINALISTS = 5
_MOST_POLLED_STATES = 10_000
_MOST_POLLED_RULES = 128


Report = Callable[[float], None]


def fit_boxes(precedents: Precedents, seed: int) -> Boxes:
    with task("Fitting rules") as report:
        if is_wide(precedents):
            boxes = _peeled_or_grown(precedents, seed, report)
        else:
            _refuse_if_hopeless(precedents, seed)
            boxes = _grown(precedents, lay_out(precedents), seed, report)
    return boxes if precedents.cell is None else _on_cell_borders(boxes, precedents.states, precedents.cell)


def rough_boxes(precedents: Precedents, seed: int) -> Boxes:
    """Give a correct list that is not shortened, by which to compare choices quickly."""
    random = np.random.default_rng(seed)
    if is_wide(precedents):
        return peeled_boxes(precedents, random, _unreported)
    field = lay_out(precedents)
    return widen(field, _box_each(precedents, field) or cover(field, random, _unreported), None, _unreported)


def is_wide(precedents: Precedents) -> bool:
    return len(precedents.scale) + len(precedents.signals) > MOST_COLUMNS


def _refuse_if_hopeless(precedents: Precedents, seed: int) -> None:
    """Count the rules that a few patches need. In a thinned sample, fine detail would look like noise."""
    if len(precedents) < _FEWEST_PATCHED:
        return
    random, (least, most) = np.random.default_rng(seed), precedents.range
    with np.errstate(over="ignore"):
        columns = ((precedents.states - (least / 2 + most / 2)) / precedents.scale).T.copy()
    patches = [
        np.abs(columns - columns[:, [centre]]).max(axis=0).argpartition(_STATES_A_PATCH)[:_STATES_A_PATCH]
        for centre in random.integers(len(precedents), size=_PATCHES)
    ]
    # A border may run through a few patches, but noise is in most.
    rules = np.median([len(rough_boxes(precedents.among(np.sort(rows)), seed).actions) for rows in patches])
    check_rule_count((rules - _FEW_RULES) / MOST_SHORTENED * len(precedents) / _STATES_A_PATCH)


def _peeled_or_grown(precedents: Precedents, seed: int, report: Report) -> Boxes:
    """Peeling makes the shorter list, but the local search may beat it on few rules, a grid, or a choice of actions."""
    random = np.random.default_rng(seed)
    peeled = peeled_boxes(precedents, random, report)
    rules, columns = peeled.lower.shape
    may_be_beaten = (
        rules <= _MOST_RULES_REGROWN or precedents.cell is not None or precedents.choices.max() > 1
    )
    if rules <= 2 or not may_be_beaten or columns > _MOST_GROWN_COLUMNS:
        return peeled
    field = lay_out(precedents)
    if not (_box_each(precedents, field) or is_covered_by(field, int(MOST_SHORTENED * rules), random)):
        return peeled
    grown = _grown(precedents, field, seed, _unreported)
    return grown if len(grown.actions) <= rules else peeled


def _grown(precedents: Precedents, field: CubeField, seed: int, report: Report) -> Boxes:
    random = np.random.default_rng(seed)
    first = _box_each(precedents, field) or cover(field, random, lambda share: report(0.1 + 0.3 * share))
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


def _box_each(precedents: Precedents, field: CubeField) -> BoxCover | None:
    is_worth_trying = not precedents.margin and len(field.admits) <= _FEW_RULES
    return box_for_each_action(field) if is_worth_trying else None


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
