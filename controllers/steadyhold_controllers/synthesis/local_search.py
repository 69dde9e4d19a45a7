"""Lowering one decision list's regret on many rated states, at a price for each rule and face.

The moves are to shift a rule's faces, to change its action, to drop it, and to put a new rule over a state that is
decided badly. States are sorted into bins, as in gradient boosting, so that one pass finds the best place for a face.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.jit.kernels import inline, kernel, subroutine
from steadyhold_core.jit.packing import Packed
from steadyhold_recognizer.rules.boxes import Boxes

Bins = NDArray[np.int16]

MOST_COLUMNS = 32
FACES_TO_A_RULE = 5  # So many faces cost as much as the rule that has them.
_PRICE_ON_TRIAL = 0.4
_MISSES_IN_REACH = 2  # A state that more faces keep out is left out of the search for a better box.


class _Items(NamedTuple):
    """The precedents' guard cubes, and then the rated states, as their least and greatest bins."""

    cubes: int
    low: Bins
    high: Bins
    regret: NDArray[np.float32]
    """For each action. A cube's is a penalty for those that it does not admit."""
    rule: Integers
    """The first that takes each."""
    top: Bins
    """Each feature's last bin."""


class _List(NamedTuple):
    """With room to grow. A box is [rule, lower or upper, feature], and takes the bins at both its ends."""

    length: Integers
    boxes: Bins
    actions: Integers
    price: Floats


class _Stakes(NamedTuple):
    """The items within reach of one box, with what each saves by being taken. A face's bit is set if it is kept out."""

    box: Bins
    ends: Bins
    gains: Floats
    misses: NDArray[np.uint64]
    histogram: Floats
    fallback: Integers
    """For every item, the rule that would take it if the box did not."""


class ListSearch:
    """`edges` are the places that a face may take in each column. The first `cubes` items are guard cubes.

    `low` and `high` are the items' least and greatest bins, and `regret` has a column for each action.
    """

    def __init__(self, edges: list[Floats], low: Bins, high: Bins, cubes: int, regret: Floats) -> None:
        count, columns = low.shape
        top = np.array([len(row) for row in edges], np.int16)
        self._edges = edges
        self._items = _Items(cubes, low, high, regret.astype(np.float32), np.zeros(count, np.int64), top)
        self._stakes = _Stakes(
            np.zeros((2, columns), np.int16),
            np.zeros((2, columns, count), np.int16),
            np.zeros(count),
            np.zeros(count, np.uint64),
            np.zeros(top.max() + 1),
            np.zeros(count, np.int64),
        )

    def improved(self, start: Boxes, price: float, tries: int, random: np.random.Generator) -> Boxes:
        """Try so many new rules at a part of their price, and then keep only the rules that pay for all of it."""
        items, (count, columns) = self._items, start.lower.shape
        boxes, actions = np.zeros((count + tries, 2, columns), np.int16), np.zeros(count + tries, np.int64)
        boxes[:count, 0] = binned(self._edges, np.nextafter(start.lower, np.inf))
        boxes[:count, 1], actions[:count] = binned(self._edges, start.upper), start.actions
        rules = _List(np.array([count]), boxes, actions, np.array([price * _PRICE_ON_TRIAL]))
        packed: tuple[Any, Any, Any] = Packed(items), Packed(rules), Packed(self._stakes)
        _assign(*packed[:2])
        for some in np.array_split(np.arange(tries), 3):
            badness = self._regrets(rules)
            if len(some) and badness.any():
                seeds = random.choice(len(badness), len(some), p=badness / badness.sum())
                # Boxes from a few of the states to all, in all proportions, and open on many sides.
                shape = len(some), 2, columns
                reaches = (
                    items.top * 10 ** random.uniform(-2, 0, (len(some), 1, 1)) * random.lognormal(0, 1, shape)
                )
                reaches[random.random(shape) < random.random((len(some), 1, 1))] = np.inf
                depths = np.minimum(2 * random.random(len(some)), 1)
                _add_rules(*packed, seeds, np.minimum(reaches, items.top).astype(np.int16), depths)
        tune_rules(*packed)
        self._change_actions(rules, packed)
        rules.price[0] = price
        for _ in range(2):
            tune_rules(*packed)
        boxes = boxes[: rules.length[0]]
        lower = [np.append(-np.inf, row)[bins] for row, bins in zip(self._edges, boxes[:, 0].T, strict=True)]
        upper = [np.append(row, np.inf)[bins] for row, bins in zip(self._edges, boxes[:, 1].T, strict=True)]
        return Boxes(np.column_stack(lower), np.column_stack(upper), actions[: len(boxes)])

    def _regrets(self, rules: _List) -> Floats:
        items = self._items
        return np.asarray(items.regret[np.arange(len(items.rule)), rules.actions[items.rule]], float)

    def _change_actions(self, rules: _List, packed: tuple[Any, Any, Any]) -> None:
        items = self._items
        totals = [np.bincount(items.rule, column, rules.length[0]) for column in items.regret.T]
        for rule, best in enumerate(np.argmin(totals, axis=0)):
            if best != (present := rules.actions[rule]):
                before, rules.actions[rule] = self._regrets(rules).sum(), best
                _assign(*packed[:2])
                if self._regrets(rules).sum() >= before:  # It touches a cube that bars the new action.
                    rules.actions[rule] = present
                    _assign(*packed[:2])


def binned(edges: list[Floats], values: Floats) -> Bins:
    return np.column_stack(list(map(np.searchsorted, edges, values.T))).astype(np.int16)


@partial(kernel, allocates=False)
def _assign(items: _Items, rules: _List) -> None:
    for item in range(len(items.rule)):
        items.rule[item] = _first_rule(items, rules, item, 0)


@partial(kernel, allocates=False)
def tune_rules(items: _Items, rules: _List, stakes: _Stakes) -> None:
    rule = 0
    while rule < rules.length[0] - 1:
        action, box = rules.actions[rule], rules.boxes[rule]
        for item in range(len(items.rule)):
            is_taken = items.rule[item] == rule
            stakes.fallback[item] = (
                _first_rule(items, rules, item, rule + 1) if is_taken else items.rule[item]
            )
        _copy(box, stakes.box)
        saved = _saving(items, rules, stakes, rule, action)
        if _climb(items, rules, stakes, rule, action, -1):
            better = _saving(items, rules, stakes, rule, action)
            if better > saved:
                saved = better
                _copy(stakes.box, box)
        is_kept = saved > 0.0
        for item in range(len(items.rule)):
            if is_kept and stakes.fallback[item] > rule and _misses(items, item, box, action) == 0:
                items.rule[item] = rule
            else:
                items.rule[item] = stakes.fallback[item] - (stakes.fallback[item] > rule and not is_kept)
        if is_kept:
            rule += 1
        else:
            rules.length[0] -= 1
            for later in range(rule, rules.length[0]):
                _move(rules, later + 1, later)


@partial(kernel, allocates=False)
def _add_rules(
    items: _Items, rules: _List, stakes: _Stakes, seeds: Integers, reaches: Bins, depths: Floats
) -> None:
    """Try a rule with each seed's best action, at a share `depths` of the way down to the one that takes it."""
    for attempt in range(len(seeds)):
        seed, box = seeds[attempt], stakes.box
        if items.regret[seed, rules.actions[items.rule[seed]]] == 0.0:
            continue
        rule, action = int(depths[attempt] * items.rule[seed]), 0
        for other in range(items.regret.shape[1]):
            if items.regret[seed, other] < items.regret[seed, action]:
                action = other
        for feature in range(len(items.top)):
            box[0, feature] = max(items.low[seed, feature] - reaches[attempt, 0, feature], 0)
            box[1, feature] = min(
                items.high[seed, feature] + reaches[attempt, 1, feature], items.top[feature]
            )
        for item in range(len(items.rule)):
            stakes.fallback[item] = items.rule[item]
        _climb(items, rules, stakes, rule, action, seed)
        if _saving(items, rules, stakes, rule, action) > 0.0:
            for later in range(rules.length[0], rule, -1):
                _move(rules, later - 1, later)
            rules.length[0] += 1
            rules.actions[rule] = action
            _copy(box, rules.boxes[rule])
            for item in range(len(items.rule)):
                if items.rule[item] >= rule:
                    items.rule[item] = (
                        rule if _misses(items, item, box, action) == 0 else items.rule[item] + 1
                    )


@subroutine
def _saving(items: _Items, rules: _List, stakes: _Stakes, rule: int, action: int) -> float:
    """The regret that `stakes.box` saves at this place in the list, less its price."""
    saved, faces = 0.0, 0
    for item in range(len(items.rule)):
        if stakes.fallback[item] >= rule and _misses(items, item, stakes.box, action) == 0:
            saved += items.regret[item, rules.actions[stakes.fallback[item]]] - items.regret[item, action]
    for feature in range(len(items.top)):
        faces += (stakes.box[0, feature] > 0) + (stakes.box[1, feature] < items.top[feature])
    return float(saved - rules.price[0] * (1 + faces / FACES_TO_A_RULE))


@subroutine
def _climb(items: _Items, rules: _List, stakes: _Stakes, rule: int, action: int, seed: int) -> bool:
    """Move the faces of `stakes.box` in turn to their best places, keeping any `seed` inside. True if one moved."""
    count, features, one = 0, len(items.top), np.uint64(1)
    for item in range(len(items.rule)):
        if stakes.fallback[item] >= rule:
            gain = items.regret[item, rules.actions[stakes.fallback[item]]] - items.regret[item, action]
            if gain != 0.0:
                others = misses = _misses(items, item, stakes.box, action)
                for _ in range(_MISSES_IN_REACH):
                    others &= others - one
                if others == 0 or item < items.cubes:
                    low, high = _ends(items, item, action)
                    for feature in range(features):
                        stakes.ends[0, feature, count] = low[item, feature]
                        stakes.ends[1, feature, count] = high[item, feature]
                    stakes.gains[count], stakes.misses[count] = gain, misses
                    count += 1
    face, still, has_moved = max(seed, 0) % (2 * features), 0, False
    for _ in range(8 * features):
        side, feature = face % 2, face // 2
        limit = stakes.box[1 - side, feature] if seed < 0 else items.low[seed, feature]
        if _place_face(stakes, count, side, feature, limit, items.top[feature], rules.price[0]):
            still, has_moved = 0, True
        else:
            still += 1
        if still == 2 * features:
            break
        face = (face + 1) % (2 * features)
    return has_moved


@subroutine
def _place_face(
    stakes: _Stakes, count: int, side: int, feature: int, limit: int, top: int, price: float
) -> bool:
    """Put a face, no further in than `limit`, in the middle of the places that save most. True if it moved."""
    bit = np.uint64(1) << np.uint64(2 * feature + side)
    values = stakes.ends[side, feature]
    saved = stakes.histogram
    saved[:] = 0.0
    for row in range(count):
        if stakes.misses[row] & ~bit == 0:
            saved[values[row]] += stakes.gains[row]
    outward, end, now = (1, top, stakes.box[1, feature]) if side else (-1, 0, stakes.box[0, feature])
    # Only differences count, so the sums start from where the face is. That keeps a cube's regret out of them.
    passed, saved[now] = saved[now], 0.0
    for place in range(now + outward, end + outward, outward):
        saved[place] += saved[place - outward]
    for place in range(now - outward, limit - outward, -outward):
        passed, saved[place] = saved[place], saved[place + outward] - passed
    saved[end] += price / FACES_TO_A_RULE
    best = now
    for place in range(limit, end + outward, outward):
        if saved[place] > saved[best]:
            best = place
    slack = price / FACES_TO_A_RULE / 8
    if saved[best] <= saved[now] + slack:
        return False
    inner = outer = best
    while best != end and inner != limit and saved[inner - outward] >= saved[best] - slack / 2:
        inner -= outward
    while outer != end and saved[outer + outward] >= saved[best] - slack / 2:
        outer += outward
    stakes.box[side, feature] = place = end if outer == end else (inner + outer) // 2
    for row in range(count):
        is_out = (values[row] - place) * outward > 0
        stakes.misses[row] = (stakes.misses[row] & ~bit) | (bit if is_out else np.uint64(0))
    return True


@subroutine
def _first_rule(items: _Items, rules: _List, item: int, first: int) -> int:
    for rule in range(first, rules.length[0] - 1):
        if _misses(items, item, rules.boxes[rule], rules.actions[rule]) == 0:
            return rule
    return int(rules.length[0] - 1)


@inline
def _ends(items: _Items, item: int, action: int) -> tuple[Bins, Bins]:
    """What must clear the lower faces, and the upper. A rule takes a cube whole, but spoils it by a touch."""
    if item < items.cubes and items.regret[item, action] > 0.0:
        return items.high, items.low
    return items.low, items.high


@inline
def _misses(items: _Items, item: int, box: Bins, action: int) -> np.uint64:
    misses, (low, high), row = np.uint64(0), _ends(items, item, action), np.uint64(item)
    for feature in range(len(items.top)):
        bits = np.uint64(low[row, feature] < box[0, feature]) + np.uint64(
            2 * (high[row, feature] > box[1, feature])
        )
        misses |= bits << np.uint64(2 * feature)
    return misses


@subroutine
def _copy(source: Bins, target: Bins) -> None:
    for side in range(2):
        for feature in range(source.shape[1]):
            target[side, feature] = source[side, feature]


@subroutine
def _move(rules: _List, source: int, target: int) -> None:
    _copy(rules.boxes[source], rules.boxes[target])
    rules.actions[target] = rules.actions[source]
