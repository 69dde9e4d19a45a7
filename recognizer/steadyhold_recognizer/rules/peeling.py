"""Rules for a table of many columns: each starts as the whole space, and is cut down until no wrong cube is left.

Among many columns a k-d tree rules nothing out, so a box that grows must look at every cube again and again, and
ends with a face in most columns. Cuts are chosen on samples instead, and only those that are needed stay.
Boxes are in ranks, as in `field.py`. A cube is a *friend* if it admits the rule's action, and else an *obstacle*.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy import uint64

from steadyhold_core.arrays import Indices, Integers
from steadyhold_core.jit.kernels import each_lane, kernel
from steadyhold_recognizer.precedents import Precedents
from steadyhold_recognizer.rules.boxes import Boxes, face_placer
from steadyhold_recognizer.rules.field import OPEN, ranked_cubes
from steadyhold_recognizer.rules.limits import check_outlook

_SAMPLE = 200
"""A cut is judged on so many friends, and as many obstacles."""
_CANDIDATES = 16
_CAUTION = 0.04
"""A cut is judged as if it lost this share of the friends more, so that slivers do not make a face each."""


def peeled_boxes(
    precedents: Precedents, random: np.random.Generator, report: Callable[[float], None]
) -> Boxes:
    order = random.permutation(len(precedents))
    values, near, far = ranked_cubes(*precedents.aims(enlarged=False), order)
    peeler, admits = _Peeler(near, far, random), precedents.sets.T[:, precedents.set_of[order]]
    remaining, rooms, actions, sizes = np.arange(len(order), dtype=np.int32), [], [], []
    is_left = np.ones(len(order), bool)
    while len(remaining):
        action = random.choice(np.flatnonzero(admits[:, random.choice(remaining)]))
        is_friend = admits[action].take(remaining)
        room, held = peeler.box(remaining.compress(is_friend), remaining.compress(~is_friend))
        is_left[held] = False
        remaining = remaining.compress(is_left.take(remaining))
        rooms.append(room)
        actions.append(action)
        sizes.append(len(held))
        check_outlook(sizes, len(remaining), is_peeling=True)
        report(1 - len(remaining) / len(order))
    bounds, place = (
        np.tile(np.repeat([np.inf, -np.inf], len(values)), (len(rooms), 1)),
        face_placer(len(rooms)),
    )
    for rule, room in enumerate(rooms):
        for face, tight, stop in room.tolist():
            low, high = sorted(values[face % len(values), [abs(tight), abs(stop)]].tolist())
            bounds[rule, face] = place(low, high, 0.5)
    upper, lower = np.hsplit(bounds, 2)
    return Boxes(lower.copy(), upper.copy(), np.array(actions))


class _Peeler:
    def __init__(self, near: Integers, far: Integers, random: np.random.Generator) -> None:
        self._near, self._far, self._random = near, far, random
        # Judging cuts reads all faces of a few cubes, and making one reads one face of many.
        self._near_by_face, self._far_by_face = near.T.copy(), far.T.copy()
        self._tallies = np.empty((2, near.shape[1]), np.int32)

    def box(self, friends: Indices, obstacles: Indices) -> tuple[Integers, Indices]:
        """Give a box that touches no obstacle, and the friends that it holds.

        The box has a row for each face: which it is, the far side of those friends, and the near side of what stops it.
        """
        near, far = self._near_by_face, self._far_by_face
        box = np.full(len(near), OPEN, np.int32)
        concerned: dict[int, int] = {}
        held, touched = friends.copy(), obstacles
        while len(touched):
            face, box[face] = _best_cut(self._near, self._far, held, touched, self._tallies)
            concerned.setdefault(face, len(touched))
            cut = np.array([face])
            held = held[: _bring_forward(far, cut, box, held)]
            touched = touched[: _bring_forward(near, cut, box, touched)]
        # Later cuts often make an early one needless. Obstacles that were gone before a cut do not concern it.
        faces = np.array(list(concerned), np.int64)
        for face, count in reversed(concerned.items()):
            others, stopping = faces[faces != face], obstacles[:count].copy()
            if count := _bring_forward(near, others, box, stopping):
                box[face] = near[face].take(stopping[:count]).min() - 1
            else:
                faces = others
        held = friends[: _bring_forward(far, faces, box, friends)]
        tight = self._far[held[:, None], faces].max(axis=0)
        return np.column_stack([faces, tight, box[faces] + 1]), held


@partial(kernel, allocates=False)
def _bring_forward(sides: Integers, faces: Integers, box: Integers, cubes: Indices) -> int:
    """Move to the front, in their order, the cubes whose sides are within these faces of `box`; and count them."""
    count = uint64(len(cubes))
    for face in faces:
        side, place, kept = sides[face], box[face], uint64(0)
        for position in range(count):
            cube = cubes[position]
            cubes[position], cubes[kept] = cubes[kept], cube
            kept += uint64(side[np.uint32(cube)] <= place)
        count = kept
    return np.int64(count)  # type: ignore[return-value]


@partial(kernel, allocates=False)
def _best_cut(
    near: Integers, far: Integers, friends: Indices, obstacles: Indices, tallies: Integers
) -> tuple[int, int]:
    """Try every face just short of a few obstacles, and give the one that sheds most of them for each friend lost."""
    kept, met = tallies[0], tallies[1]
    tried_friends, tried_obstacles = min(len(friends), _SAMPLE), min(len(obstacles), _SAMPLE)
    best, best_face, best_place = -np.inf, 0, 0
    for candidate in range(min(len(obstacles), _CANDIDATES)):
        places = near[obstacles[candidate]]
        for face in each_lane(len(places)):
            kept[face] = met[face] = 0
        for position in range(tried_friends):
            sides = far[friends[position]]
            for face in each_lane(len(places)):
                kept[face] += sides[face] < places[face]
        for position in range(tried_obstacles):
            sides = near[obstacles[position]]
            for face in each_lane(len(places)):
                met[face] += sides[face] < places[face]
        for face in range(len(places)):
            lost = 1 - (kept[face] - 1) / tried_friends + _CAUTION
            gain = (tried_obstacles - met[face]) / lost
            if (kept[face] > 0) & (gain > best):
                best, best_face, best_place = gain, face, places[face] - 1
    return best_face, best_place
