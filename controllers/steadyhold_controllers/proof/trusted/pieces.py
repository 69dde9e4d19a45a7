"""Which states of a box may get which action, whatever the sensors' error.

A box of readings gets bounds on each signal as more columns, and is then cut along the rules' faces as if the columns
were independent. That can only add actions. Each part is then narrowed to where its linear signals can be as it says.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.bound_rules import DecisionList
from steadyhold_controllers.proof.trusted.intervals import (
    ROUNDING,
    UNDERFLOW,
    Interval,
    as_interval,
    variables,
    weighted_sum,
)
from steadyhold_core.arrays import Flags, Floats, Indices, Integers
from steadyhold_core.errors import InputError
from steadyhold_core.jit.arithmetic import trailing_zeros
from steadyhold_core.jit.kernels import inline, kernel
from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.signals import LinearSignal
from steadyhold_sim.world import World

_SLOTS = 1024
_OUTWARD = np.array([[-1.0], [1.0]])
_NARROWINGS = 2
_MOST_KEPT_APART = 12


class Ruler(NamedTuple):
    """Equal slots along each column. Tuples, so that compiled code knows how many columns there are."""

    origin: tuple[float, ...]
    slots_a_unit: tuple[float, ...]
    slots: int


def ruler_over(box: Floats, slots: int) -> Ruler:
    with np.errstate(all="ignore"):
        return Ruler(tuple(box[0].tolist()), tuple((slots / (box[1] - box[0])).tolist()), slots)


@inline
def slot_of(value: float, origin: float, slots_a_unit: float, slots: int) -> int:
    """It never falls as `value` grows, and nothing else about it is relied on."""
    place = (value - origin) * slots_a_unit
    return int(min(place, slots - 1.0)) if place > 0 else 0


class _ReaderTables(NamedTuple):
    rules: Boxes
    sensor_error: tuple[tuple[float, ...], ...]
    """The box that holds measured − true strictly inside it."""
    weights: Floats
    """[signal, feature]; all zero for a signal that is not linear."""
    signal_slack: Floats
    ruler: Ruler
    begun: Integers
    """[column, slot, word]: a bit for each rule whose lower face is in this slot or an earlier one,"""
    unended: Integers
    """and for each whose upper face is in this slot or a later one."""


class Reader(NamedTuple):
    """The rules as the true state meets them. Their actions are places among the scenario's `actions`."""

    rules: DecisionList
    actions: int
    tables: _ReaderTables


class Owned(NamedTuple):
    """Cell i has `boxes[starts[i]:starts[i + 1]]`, each indexed [lower or upper, feature]."""

    starts: Indices
    boxes: Floats

    @property
    def owners(self) -> Integers:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


@inline
def own_rows(starts: Indices, owner: int | np.uint32) -> range:
    """Unsigned, since numba would test each use of a signed index for being negative."""
    return range(np.uint32(starts[owner]), np.uint32(starts[owner + 1]))


def one_each(boxes: Floats) -> Owned:
    return Owned(np.arange(len(boxes) + 1, dtype=np.int32), np.ascontiguousarray(boxes))


def reader_for(world: World, rules: DecisionList, domain: Floats) -> Reader:
    """For true states in the box `domain`."""
    bias, error = world.sensors.bias, world.sensors.error_bound
    if not rules.has_slack_for(domain + bias + _OUTWARD * error):
        raise InputError(
            "The proof's states pass the range in which the code's rounding is bounded. Teach the rules on all of "
            "region.envelope, or use double."
        )
    error = error + rules.slack[: len(error)]
    error = error + ROUNDING * (error + abs(bias) + abs(domain).max(axis=0)) + UNDERFLOW
    errors, slots = np.array([bias - error, bias + error]), np.arange(_SLOTS)[:, None]
    ruler = ruler_over(_with_signals(rules, domain[None])[0], _SLOTS)
    with np.errstate(all="ignore"):
        lower, upper = (np.vectorize(slot_of)(faces, *ruler).T[:, None] for faces in rules[:2])
    near = ruler, as_bits(lower <= slots), as_bits(slots <= upper)
    tables = _ReaderTables(
        Boxes(*rules[:3]),
        tuple(map(tuple, errors.tolist())),
        rules.weights,
        rules.slack[len(error) :].copy(),
        *near,
    )
    return Reader(rules, len(world.commands), tables)


def signal_values(rules: DecisionList, features: list[Interval]) -> list[Interval]:
    own = [features[column] for column in rules.columns]
    return [
        weighted_sum(np.array(signal.coefficients), own)
        if isinstance(signal, LinearSignal)
        else as_interval(signal.expression.evaluate(own))
        for signal in rules.signals
    ]


def _with_signals(rules: DecisionList, boxes: Floats) -> Floats:
    """Add columns that hold each signal strictly inside them; infinite, where it may not be a finite number."""
    if not rules.signals:
        return boxes
    with np.errstate(all="ignore"):
        found = signal_values(rules, variables(boxes[:, 0].T, boxes[:, 1].T))
        bounds = np.transpose([np.broadcast_arrays(x.lower, x.upper, boxes[:, 0, 0])[:2] for x in found])
        bounds += _OUTWARD * (ROUNDING * abs(bounds) + UNDERFLOW + rules.slack[boxes.shape[2] :])
    bounds = np.where(np.isfinite(bounds).all(axis=1, keepdims=True), bounds, _OUTWARD * np.inf)
    return np.ascontiguousarray(np.concatenate([boxes, bounds], axis=2))


def as_bits(flags: Flags) -> Integers:
    """Pack the last axis into words of 64 bits, lowest first."""
    padded = np.zeros((*flags.shape[:-1], -(-flags.shape[-1] // 64) * 64), bool)
    padded[..., : flags.shape[-1]] = flags
    return np.packbits(padded, axis=-1, bitorder="little").view("<i8")


@inline
def lowest_bit(bits: int) -> tuple[int, int]:
    """The place of the lowest bit that is set, and the other bits."""
    place = trailing_zeros(bits)
    return place, bits ^ (1 << place)


def pieces_of(reader: Reader, states: Owned) -> tuple[Owned, Indices, Integers]:
    """For each box and each action that its states may get, the hull of those that may; and the actions.

    A hull of a cell's boxes would pair the worst of one history of actions with the worst of another, so they are
    joined only where a cell has many.

    Last come the cells in which a signal may be undefined, and so the action unknown.
    """
    (rules, columns), counts = reader.rules.lower.shape, np.diff(states.starts)
    most = int(np.where(counts <= _MOST_KEPT_APART, counts, 1).sum()) * reader.actions
    pieces = Owned(np.zeros_like(states.starts), np.empty((most, *states.boxes.shape[1:])))
    actions, fragments = np.empty(most, np.int32), 2 * columns * rules + 2
    work = _PieceScratch(
        np.empty(rules, np.int32),
        np.empty((fragments, 2, columns)),
        np.empty(fragments, np.int32),
        np.full(reader.actions, -1, np.int32),
    )
    boxes = states.boxes[: states.starts[-1]]
    readings = _with_signals(reader.rules, boxes + np.array(reader.tables.sensor_error))
    _cut(reader.tables, states, readings, work, pieces, actions)
    count, undefined = pieces.starts[-1], np.isinf(readings[:, 0, boxes.shape[2] :]).any(axis=1)
    unknown = np.searchsorted(states.starts, np.flatnonzero(undefined), side="right") - 1
    return Owned(pieces.starts, pieces.boxes[:count]), actions[:count], unknown


def actions_in(reader: Reader, boxes: Floats) -> Flags:
    """Which actions (columns) the rules may give when the true state is in each of `boxes`."""
    pieces, actions, _ = pieces_of(reader, one_each(boxes))
    given = np.zeros((len(boxes), reader.actions), bool)
    given[pieces.owners, actions] = True
    return given


class _PieceScratch(NamedTuple):
    near: Indices
    """The rules that a box's readings may meet, in order."""
    fragments: Floats
    """A stack of readings still to be decided,"""
    next_near: Indices
    """each with the first place in `near` that is left to try."""
    piece_of: Indices
    """For each action, its latest piece."""


@partial(kernel, allocates=False)
def _cut(
    reader: _ReaderTables,
    states: Owned,
    readings: Floats,
    work: _PieceScratch,
    pieces: Owned,
    actions: Indices,
) -> None:
    """The readings are cut exactly along the rules' faces, into fragments that are open below as rules are."""
    features, error = len(reader.sensor_error[0]), reader.sensor_error
    hulls, fragments, count = pieces.boxes, work.fragments, 0
    for cell in range(len(states.starts) - 1):
        is_apart = states.starts[cell + 1] - states.starts[cell] <= _MOST_KEPT_APART
        for row in own_rows(states.starts, cell):
            box, first = states.boxes[row], count if is_apart else pieces.starts[cell]
            for k in range(len(reader.ruler.origin)):
                fragments[0, 0, k], fragments[0, 1, k] = readings[row, 0, k], readings[row, 1, k]
            _list_near(reader, fragments[0], work.near)
            work.next_near[0], height = 0, 1
            while height:
                rule, height = _decide_top(reader, work, height)
                action, read = reader.rules.actions[rule], fragments[len(fragments) - 1]
                if len(reader.weights) and not _narrow(reader.weights, reader.signal_slack, read):
                    continue
                if work.piece_of[action] < first:
                    work.piece_of[action], actions[count] = count, action
                    for k in range(features):
                        hulls[count, 0, k], hulls[count, 1, k] = np.inf, -np.inf
                    count += 1
                hull = hulls[work.piece_of[action]]
                for k in range(features):
                    lower = max(read[0, k] - error[1][k], box[0, k])
                    upper = min(read[1, k] - error[0][k], box[1, k])
                    hull[0, k], hull[1, k] = min(hull[0, k], lower, upper), max(hull[1, k], lower, upper)
        pieces.starts[cell + 1] = count


@inline
def _narrow(weights: Floats, slack: Floats, read: Floats) -> bool:
    """Keep of `read` the features' values that its linear signals allow. False if none are left."""
    signals, features = weights.shape
    for turn in range(_NARROWINGS * signals):
        signal = turn % signals
        low, high = read[0, features + signal], read[1, features + signal]
        least, most, size = 0.0, 0.0, abs(low) + abs(high)
        for k in range(features):
            one, other = weights[signal, k] * read[0, k], weights[signal, k] * read[1, k]
            least, most, size = least + min(one, other), most + max(one, other), size + abs(one) + abs(other)
        room = ROUNDING * size + UNDERFLOW + slack[signal]
        for k in range(features):
            weight = weights[signal, k]
            if weight != 0.0 and room < np.inf:
                # The term is the signal less all the other terms.
                one, other = weight * read[0, k], weight * read[1, k]
                start = (low - (most - max(one, other)) - room) / weight
                end = (high - (least - min(one, other)) + room) / weight
                lower, upper = (start, end) if weight > 0.0 else (end, start)
                read[0, k], read[1, k] = max(read[0, k], lower), min(read[1, k], upper)
                if read[0, k] > read[1, k]:
                    return False
    return True


@inline
def _list_near(reader: _ReaderTables, read: Floats, near: Indices) -> None:
    (origin, slots_a_unit, slots), count = reader.ruler, 0
    for word in range(reader.begun.shape[2]):
        bits = -1
        for k in range(len(origin)):
            bits &= reader.unended[k, slot_of(read[0, k], origin[k], slots_a_unit[k], slots), word]
            bits &= reader.begun[k, slot_of(read[1, k], origin[k], slots_a_unit[k], slots), word]
        while bits:
            bit, bits = lowest_bit(bits)
            near[count] = 64 * word + bit
            count += 1


@inline
def _decide_top(reader: _ReaderTables, work: _PieceScratch, height: int) -> tuple[int, int]:
    """Take the top fragment, and give the first rule that meets it and the stack's new height.

    The part in that rule is left in the last row of `fragments`, and the rest goes back on the stack.
    """
    columns, rules, fragments = len(reader.ruler.origin), reader.rules, work.fragments
    read, height = fragments[len(fragments) - 1], height - 1
    for k in range(columns):
        read[0, k], read[1, k] = fragments[height, 0, k], fragments[height, 1, k]
    place, rule, meets = work.next_near[height], 0, False
    while not meets:  # The last rule has no faces, so this ends.
        rule, place, meets = work.near[place], place + 1, True
        for k in range(columns):
            meets &= max(read[0, k], rules.lower[rule, k]) < min(read[1, k], rules.upper[rule, k])
    for k in range(columns):
        for side in range(2):
            face = rules.upper[rule, k] if side else rules.lower[rule, k]
            if (read[0, k] < face) & (face < read[1, k]):
                for j in range(columns):
                    fragments[height, 0, j], fragments[height, 1, j] = read[0, j], read[1, j]
                fragments[height, 1 - side, k] = read[side, k] = face
                work.next_near[height] = place
                height += 1
    return rule, height
