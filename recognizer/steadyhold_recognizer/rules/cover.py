"""The first list of boxes: a greedy cover of the guard cubes."""

import heapq
from collections.abc import Callable, Iterator
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from steadyhold_core.arrays import Integers
from steadyhold_recognizer.rules.field import CubeField, held, remove_found, touching
from steadyhold_recognizer.rules.growth import draw_weights, grow
from steadyhold_recognizer.rules.limits import check_outlook

_FIRST_SEEDS = 16
_SEEDS_A_BOX = 2
_DRAWN_AT_ONCE = 1024


class BoxCover(NamedTuple):
    """Each cube lies wholly in some box, and admits the action of every box up to that one that touches it."""

    boxes: Integers
    actions: Integers
    sizes: Integers
    """How many cubes each box is the first to hold."""


def cover(field: CubeField, random: np.random.Generator, report: Callable[[float], None]) -> BoxCover:
    taken, sizes = [], []
    for box, action, size in _greedy_boxes(field, random):
        taken.append((box, action))
        sizes.append(size)
        check_outlook(sizes, int(field.remaining[1]), is_peeling=False)
        report(1 - field.remaining[1] / field.everything[1])
    boxes, actions = map(np.array, zip(*taken, strict=True))
    return BoxCover(boxes, actions, np.array(sizes))


def is_covered_by(field: CubeField, boxes: int, random: np.random.Generator) -> bool:
    return len(list(islice(_greedy_boxes(field, random), boxes + 1))) <= boxes


def _greedy_boxes(field: CubeField, random: np.random.Generator) -> Iterator[tuple[Integers, int, int]]:
    """Grow boxes from random seeds, take the one that holds most, and repeat until no cube remains.

    Boxes not taken stay in a pool: covering other cubes never makes a box wrong, only less useful.
    """
    field.remaining[:] = field.everything
    pool: list[tuple[int, int, int, Integers]] = []
    seeds, serial, offers = _seeds(field, random), count(), _FIRST_SEEDS
    weights = (row for _ in count() for row in draw_weights(field, random, _DRAWN_AT_ONCE))

    def offer(box: Integers, action: int) -> None:
        grow(field, box, action, next(weights))
        heapq.heappush(pool, (-held(field, box, action)[1], next(serial), action, box))

    while field.remaining[1]:
        for seed in islice(seeds, offers):
            choices = field.admits[:, field.set_of[seed]].nonzero()[0]
            offer(field.far[seed].copy(), int(choices[random.integers(len(choices))]))
        while True:
            promised, _, action, box = heapq.heappop(pool)
            listed, size = held(field, box, action)
            if size == -promised:
                break
            if size:
                offer(field.far[field.found[:listed]].max(axis=0), action)
        remove_found(field, listed)
        offers = _SEEDS_A_BOX
        yield box, action, size


def box_for_each_action(field: CubeField) -> BoxCover | None:
    """Give a list that takes each action's cubes in one box, if there is one. On signals, growth may miss it."""
    field.remaining[:] = field.everything
    first, waiting = field.first[1], list(range(len(field.admits)))
    taken: list[tuple[Integers, int, int]] = []
    while field.remaining[1]:
        cubes = first + np.flatnonzero(field.remaining[first:])
        for action in waiting:
            if len(own := cubes[field.admits[action, field.set_of[cubes]]]):
                box = field.far[own].max(axis=0)
                listed = touching(field, box, action)
                if field.admits[action, field.set_of[field.found[:listed]]].all():
                    break
        else:
            return None
        remove_found(field, listed)
        waiting.remove(action)
        taken.append((box, action, len(own)))
    return BoxCover(*map(np.array, zip(*taken, strict=True)))


def _seeds(field: CubeField, random: np.random.Generator) -> Iterator[int]:
    """Give remaining cubes in random order, for as long as some remain."""
    first = field.first[1]
    while True:
        for cube in random.permutation(first + np.flatnonzero(field.remaining[first:])):
            if field.remaining[cube]:
                yield cube
