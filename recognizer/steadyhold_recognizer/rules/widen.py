"""From boxes that hug their guard cubes to rules with few faces, each half-way to what stops it."""

from collections.abc import Callable
from functools import partial

import numpy as np

from steadyhold_core.arrays import Integers
from steadyhold_core.jit.kernels import kernel
from steadyhold_recognizer.rules.boxes import Boxes, face_placer
from steadyhold_recognizer.rules.cover import BoxCover
from steadyhold_recognizer.rules.field import OPEN, CubeField, held, remove_found, within
from steadyhold_recognizer.rules.poll import Poll


def widen(field: CubeField, cover: BoxCover, poll: Poll | None, report: Callable[[float], None]) -> Boxes:
    """Move each face in turn, or drop it if no remaining cube stops it. Nothing stops the last box.

    With a `poll`, each face then moves again, to the place in its room that agrees best with the vote.
    """
    features = len(field.values)
    place = face_placer(len(cover.boxes))
    field.remaining[:] = field.everything
    rows, actions = [], []
    for position, (loose, action) in enumerate(zip(cover.boxes, cover.actions, strict=True)):
        listed = held(field, loose, action)[0]
        if not listed:  # The wider boxes before it took all its cubes.
            continue
        tight = field.far[field.found[:listed]].max(axis=0)
        box, bounds = tight.copy(), np.empty(2 * features)
        for adviser in [None, poll] if poll else [None]:
            for face in range(2 * features):
                bounds[face] = np.inf if face < features else -np.inf
                if (stop := _push_out(field, box, action, face)) <= OPEN:
                    values = field.values[face % features]
                    low, high = sorted([values.item(abs(tight.item(face))), values.item(abs(stop))])
                    share = adviser.best_place(bounds, face, action, low, high) if adviser else 0.5
                    bounds[face] = place(low, high, share)
                    above = values.searchsorted(bounds[face], "right")
                    box[face] = above - 1 if face < features else -above
        remove_found(field, held(field, box, action)[0])
        if poll:
            poll = poll.outside(bounds)
        rows.append(bounds)
        actions.append(action)
        report(position / len(cover.boxes))
    upper, lower = np.hsplit(np.array(rows), 2)
    return Boxes(lower.copy(), upper.copy(), np.array(actions))


@partial(kernel, allocates=False)
def _push_out(field: CubeField, box: Integers, action: int, face: int) -> int:
    """Move a face up to the first remaining cube that does not admit `action`, and give that cube's near side.

    With no such cube the face is left open.
    """
    near, first, stack, admits = field.near, field.first, field.queue, field.admits[action]
    leaves = first[1] // 2
    box[face], stack[0], depth = OPEN, 1, 1
    while depth > 0:
        depth -= 1
        item = stack[depth]
        if field.remaining[item] == 0 or admits[field.set_of[item]] or not within(near, item, box):
            continue
        if item >= 2 * leaves:
            box[face] = near[item, face] - 1
        elif item >= leaves:
            for cube in range(first[item], first[item] + field.everything[item]):
                stack[depth] = cube
                depth += 1
        else:
            nearer = 2 * item + (near[2 * item + 1, face] < near[2 * item, face])
            stack[depth], stack[depth + 1] = nearer ^ 1, nearer
            depth += 2
    return box[face] + 1  # type: ignore[no-any-return]
