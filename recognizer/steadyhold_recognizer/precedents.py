"""The distinct states of a table, with the actions that each admits and its guard cube."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from steadyhold_core.arrays import Flags, Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_recognizer.distinct import as_words, distinct_rows, distinct_sets
from steadyhold_recognizer.grid import grid_steps, reach_to_centres
from steadyhold_recognizer.kdtree import KdTree, build_tree
from steadyhold_recognizer.separation.nearest import nearest_other
from steadyhold_recognizer.signals import Signal, Signals, check_signals, extend, extend_boxes
from steadyhold_recognizer.states import encode_labels, label_array, require_finite

MAX_STATES = 10_000_000
MAX_ACTIONS = 10_000
DEFAULT_MARGIN = 0.1
MOST_HALVINGS = 16
"""A guard cube that is halved so often is its precedent alone."""
_LEAST_GUARD_BOOST = 7
_MOST_MARGIN_ON_A_GRID = 0.5  # From here on, the guard cubes of rival actions may enter one cell.
LARGEST = float(np.finfo(np.float64).max)


@dataclass(frozen=True, eq=False)
class Precedents:
    """Distinct states, in the order of their first rows. Actions are positions in the recognizer's labels."""

    states: Floats
    """Shape (states, features)."""
    sets: Flags
    """The distinct admissible sets, shape (sets, labels)."""
    set_of: Integers
    """Each state's row of `sets`."""
    training_count: int
    """This many states, the first ones, are training objects; the rest are the control sample."""
    scale: Floats
    """What distances divide each feature by."""
    margin: float
    overruled: int = 0
    """How many rows had an action that was outnumbered at their state, and is not admitted there."""
    signals: tuple[Signal, ...] = ()
    """What the `extended` forms have after the features."""
    halvings: NDArray[np.uint8] | None = None
    """How often each guard cube was halved, to keep it clear of the faces of a short list."""

    def but(self, **changes: Any) -> "Precedents":
        """Give the same precedents with other `signals`, `halvings` or `sets`. `separation` stays as it is."""
        other = replace(self, **changes)
        vars(other).update({name: vars(self)[name] for name in ("tree", "separation") if name in vars(self)})
        return other

    def with_signals(self, signals: Signals, names: tuple[str, ...]) -> "Precedents":
        """As `but`, for a user's signals over features with these names, which are checked."""
        known = self.but(signals=check_signals(signals, names))
        require_finite(known.extended, (*names, *(signal.name for signal in known.signals)))
        return known

    def among(self, rows: Integers) -> "Precedents":
        """Give the precedents in these `rows`, which rise, with guard cubes of their own."""
        if len(rows) == len(self):
            return self
        used, set_of = np.unique(self.set_of[rows], return_inverse=True)
        training = max(int((rows < self.training_count).sum()), 1)
        kept = replace(self, states=self.states[rows], sets=self.sets[used], set_of=set_of, halvings=None)
        return replace(kept, training_count=training)

    def seen_on(self, columns: list[int]) -> "Precedents | None":
        """Give precedents with no guard cubes, whose features are these of the extended columns.

        States that are the same there merge. None, if some then have no action in common.
        """
        values = self.extended[:, columns] + 0.0
        first_rows, state_of = distinct_rows(values)
        words = as_words(self.sets)[self.set_of]
        common = words[first_rows]
        np.bitwise_and.at(common, state_of, words)
        if not common.any(axis=1).all():
            return None
        sets, set_of = distinct_sets(common, self.sets.shape[1])
        return Precedents(values[first_rows], sets, set_of, len(first_rows), _ranges(values), 0.0)

    def __len__(self) -> int:
        return len(self.states)

    @property
    def admissible(self) -> Flags:
        """Whether each state admits each label, shape (states, labels)."""
        return self.sets[self.set_of]

    @property
    def choices(self) -> Integers:
        """How many actions each state admits."""
        return np.take(self.sets.sum(axis=1), self.set_of)

    def admitting(self, rows: Integers | slice = slice(None)) -> Integers:
        """How many of these states admit each label."""
        used, counts = np.unique(self.set_of[rows], return_counts=True)
        return np.asarray(counts @ self.sets[used])

    def admit(self, actions: Integers) -> Flags:
        """Whether each state admits its one of `actions`."""
        return self.sets[self.set_of, actions]

    @property
    def training(self) -> Flags:
        """Whether each state is a training object."""
        return np.arange(len(self)) < self.training_count

    @cached_property
    def range(self) -> tuple[Floats, Floats]:
        return _extremes(self.states)

    @cached_property
    def extended(self) -> Floats:
        """The states, followed by their signals."""
        return extend(self.states, self.signals)

    @cached_property
    def extended_range(self) -> tuple[Floats, Floats]:
        """Faces lie from the first of these to below the second."""
        return _extremes(self.extended)

    @cached_property
    def cell(self) -> Floats | None:
        """The size of the cell around each state, if they lie on a grid and whole cells can be decided rightly."""
        return grid_steps(self.states) if self.margin < _MOST_MARGIN_ON_A_GRID and not self.signals else None

    @property
    def may_shrink(self) -> bool:
        """Whether fitting may shrink guard cubes. Whoever raises the margin wants them whole."""
        return self.margin <= DEFAULT_MARGIN

    @property
    def shrunk(self) -> int:
        """How many guard cubes are smaller than `margin` asks."""
        return 0 if self.halvings is None else int(np.count_nonzero(self.halvings))

    @cached_property
    def tree(self) -> KdTree:
        return build_tree(self.states)

    @cached_property
    def guard(self) -> Floats:
        """Half-widths of the guard cubes, in scaled units."""
        return self.whole_guard if self.halvings is None else halved(self.whole_guard, self.halvings)

    @property
    def whole_guard(self) -> Floats:
        """What `margin` asks for."""
        return self.margin / 2 * self.separation if self.margin else np.zeros(len(self))

    @cached_property
    def separation(self) -> Floats:
        """Each state's scaled Chebyshev distance to the nearest with another set; zero if there is none."""
        separation = np.zeros(len(self))
        if len(self.sets) == 1:
            return separation
        tree, (least, most) = self.tree, self.range
        points = (self.states[tree.order] - (least / 2 + most / 2)) / self.scale
        distance = nearest_other(tree, points, self.set_of[tree.order].astype(np.int64))
        # Less the rounding of `points`, so that the cubes of different sets never meet.
        distance -= 8 * np.spacing(np.abs(points).max(axis=1) + distance)
        separation[tree.order] = np.maximum(distance, 0)
        return separation

    @cached_property
    def cubes(self) -> tuple[Floats, Floats]:
        """The least and greatest doubles in each guard cube, in the user's units, cut to the range."""
        return self._cubes(self.states, self._reach(self.guard))

    @cached_property
    def extended_cubes(self) -> tuple[Floats, Floats]:
        """`cubes`, followed by bounds on each signal there, cut to its range."""
        return self._extended(*self.cubes)

    def cubes_around(self, rows: Integers, half_widths: Floats) -> tuple[Floats, Floats]:
        """Give the extended cubes that some precedents would have with these scaled half-widths."""
        return self._extended(*self._cubes(self.states[rows], self._reach(half_widths)))

    def aims(self, enlarged: bool) -> tuple[Floats, Floats]:
        """The extended cubes that fitting covers: the guard cubes, maybe with the smallest ones `enlarged`.

        Those few set the least radius, so this raises it several times at almost no cost in rules.
        """
        boost = min(_LEAST_GUARD_BOOST, 0.9 / self.margin) if self.margin and enlarged else 0
        reach = self._reach(np.maximum(self.guard, boost * self.guard.min()))
        if self.cell is not None:  # A cell is decided as its centre is, though no precedent lies there.
            reach = np.maximum(reach, reach_to_centres(self._reach(self.guard), self.cell))
        return self._extended(*self._cubes(self.states, reach))

    def _extended(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        if not self.signals:
            return low, high
        points = (low == high).all(axis=1)
        low, high = extend_boxes(low, high, self.signals)
        low[points] = high[points] = extend(low[points, : len(self.scale)], self.signals)
        return low.clip(*self.extended_range), high.clip(*self.extended_range)

    def _reach(self, half_widths: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray(np.nextafter(half_widths[:, None] * self.scale, 0))

    def _cubes(self, states: Floats, reach: Floats) -> tuple[Floats, Floats]:
        least, most = self.range
        with np.errstate(over="ignore"):
            low, high = states - reach, states + reach
            low = np.where(states - low > reach, np.nextafter(low, np.inf), low)
            high = np.where(high - states > reach, np.nextafter(high, -np.inf), high)
        return np.maximum(low, least), np.minimum(high, most)


def halved(half_widths: Floats, halvings: NDArray[np.uint8]) -> Floats:
    return np.where(halvings < MOST_HALVINGS, half_widths * 0.5 ** halvings.astype(float), 0.0)


def gather(states: Floats, codes: Integers, training: int, scale: Floats | None, margin: float) -> Precedents:
    """Merge the rows of each state, which admits its commonest actions. The first `training` rows train."""
    labels, features = int(codes.max()) + 1, states.shape[1]
    if scale is not None and scale.shape not in {(), (features,)}:
        raise InputError(
            f"scale = {scale.tolist()}. Give one number, or one for each of {features} features."
        )
    scale = None if scale is None else np.full(features, scale)
    if labels > MAX_ACTIONS:
        raise InputError(
            f"There are {labels:,} different actions, and the limit is {MAX_ACTIONS:,}. "
            "If the action is a measured quantity, round it to a few levels."
        )
    first_rows, state_of = distinct_rows(states)
    if len(first_rows) > MAX_STATES:
        raise InputError(
            f"There are {len(first_rows):,} states, and the limit is {MAX_STATES:,}. Fit a sample."
        )
    state_of, codes, counts = _count_pairs(state_of, codes, labels)
    most = np.zeros(len(first_rows), np.int64)
    np.maximum.at(most, state_of, counts)
    won = counts == most[state_of]
    state_of, codes, overruled = state_of[won], codes[won], int(counts[~won].sum())
    packed = np.zeros((len(first_rows), (labels + 63) // 64), "<u8")
    np.bitwise_or.at(packed, (state_of, codes // 64), np.uint64(1) << (codes % 64).astype(np.uint64))
    sets, set_of = distinct_sets(packed, labels)
    distinct = states[first_rows] + 0.0  # One zero, not two.
    with np.errstate(over="ignore"):
        if scale is None:
            scale = _ranges(distinct)
        elif ((span := np.minimum(np.ptp(distinct, axis=0), LARGEST)) / scale > 1e150).any():
            raise InputError(f"scale = {scale.tolist()} is too small for features that span {span.tolist()}.")
    return Precedents(distinct, sets, set_of, int((first_rows < training).sum()), scale, margin, overruled)


def _extremes(states: Floats) -> tuple[Floats, Floats]:
    """NumPy is slow down the columns of a narrow table, so many rows are taken as one."""
    count, features = states.shape
    whole, rest = np.split(states, [count - count % 64])
    folded = whole.reshape(-1, 64 * features)
    least, most = folded.min(axis=0, initial=np.inf), folded.max(axis=0, initial=-np.inf)
    return np.vstack([least.reshape(64, -1), rest]).min(axis=0), np.vstack([most.reshape(64, -1), rest]).max(
        axis=0
    )


def _ranges(states: Floats) -> Floats:
    least, most = _extremes(states)
    with np.errstate(over="ignore"):
        span = np.minimum(most - least, LARGEST)
    return np.where(span > 0, span, 1.0)


def count_errors(states: Floats, actions: ArrayLike, answers: NDArray[Any]) -> int:
    """Count where the `answers` to a table's rows go against it.

    A table that repeats a row is a log, and each row that gets another action than its own is an error.
    One that lists each pair once says what is admissible: an error is a state that gets none of its actions.
    """
    labels, codes = encode_labels(actions, len(states))
    right = label_array(labels)[codes] == answers
    if right.all():
        return 0
    first_rows, state_of = distinct_rows(states)
    is_log = _count_pairs(state_of, codes, len(labels))[2].max() > 1
    return (len(states) if is_log else len(first_rows)) - int(right.sum())


def _count_pairs(state_of: Integers, codes: Integers, labels: int) -> tuple[Integers, Integers, Integers]:
    """Give the state and the action of each distinct pair, and how many rows list it."""
    pairs, counts = np.unique(state_of.astype(np.int64) * labels + codes, return_counts=True)
    return pairs // labels, pairs % labels, counts
