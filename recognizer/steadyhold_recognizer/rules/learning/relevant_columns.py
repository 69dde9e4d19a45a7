"""Fitting on the columns that matter, learned signals among them, where that clearly shortens the list."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steadyhold_core.arrays import Integers
from steadyhold_recognizer.grid import are_neighbours
from steadyhold_recognizer.kdtree import MOST_COLUMNS
from steadyhold_recognizer.precedents import Precedents
from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.rules.fitting import MOST_SHORTENED, fit_boxes, is_wide, rough_boxes
from steadyhold_recognizer.rules.learning.linear_signals import proposed_signals
from steadyhold_recognizer.rules.learning.tree import pruned_tree
from steadyhold_recognizer.rules.lookup.prediction import actions_of
from steadyhold_recognizer.signals import Signal, extend

_SAMPLE, _LARGE_SAMPLE = 3000, 100_000
_FEWEST_PRECEDENTS = 40
_MOST_PEELED_AT_SCALE = 60
_CLEARLY = 0.7
_FEW_SPLITS = 16


class Fitted(NamedTuple):
    """Boxes over the features and these signals."""

    boxes: Boxes
    signals: tuple[Signal, ...] = ()
    may_cut_cubes: bool = False

    @property
    def rules(self) -> int:
        return len(self.boxes.actions)

    @property
    def size(self) -> int:
        """Its rules, its faces, and the coefficients of the signals that have faces."""
        faces = np.isfinite(self.boxes[:2]).sum(axis=(0, 1))
        of_signals = zip(self.signals, faces[len(faces) - len(self.signals) :], strict=True)
        return (
            self.rules + int(faces.sum()) + sum(len(signal.features) for signal, used in of_signals if used)
        )

    def is_clearly_shorter(self, other: "Fitted") -> bool:
        return self.rules <= other.rules and self.size <= _CLEARLY * other.size


def sample_of(known: Precedents, seed: int, size: int = _SAMPLE) -> Integers:
    """The precedents on which choices are tried."""
    return np.sort(np.random.default_rng(seed).permutation(len(known))[:size])


def is_symbolic(known: Precedents) -> bool:
    """Whether the states are cells that fill a part of a grid. A sloping face would cut those."""
    return known.cell is not None and are_neighbours(known.states, known.cell)


def learnt_list(known: Precedents, names: Sequence[str], seed: int) -> Fitted:
    """Try fewer features, and then signals, by rough lists on a sample. Fit in full only what may win."""
    if len(known) < _FEWEST_PRECEDENTS or is_symbolic(known):
        return Fitted(fit_boxes(known, seed))
    rows = sample_of(known, seed)
    sample = known.among(rows)
    rough = Fitted(rough_boxes(sample, seed))
    choice = _best_choice(known, sample, rows, names, seed) if rough.rules > 2 else None
    if choice is None:
        return Fitted(fit_boxes(known, seed))
    columns, tried = choice
    extended = known.but(signals=tried.signals)
    if is_wide(known) and _predicts_better(sample.but(signals=tried.signals), columns, seed):
        return on_columns(extended, columns, seed)
    if not _may_win(tried, rough):
        return Fitted(fit_boxes(known, seed))
    if len(known) > 2 * _LARGE_SAMPLE:  # Too large to fit both ways.
        wins = _wins_at_scale(extended.among(sample_of(known, seed, _LARGE_SAMPLE)), columns, seed)
        return on_columns(extended, columns, seed) if wins else Fitted(fit_boxes(known, seed))
    short = on_columns(extended, columns, seed)
    if MOST_SHORTENED * short.rules <= rough.rules:
        return short
    plain = Fitted(fit_boxes(known, seed))
    return short if short.is_clearly_shorter(plain) else plain


def _may_win(tried: Fitted, rough: Fitted) -> bool:
    return MOST_SHORTENED * tried.rules <= rough.rules or tried.is_clearly_shorter(rough)


def _wins_at_scale(sample: Precedents, columns: list[int], seed: int) -> bool:
    plain, tried = sample.but(signals=()), on_columns(sample, columns, seed, is_rough=True)
    # Each peeled rule costs a pass over the table, so signals that only follow a curve are not worth it.
    if len(columns) > MOST_COLUMNS and not is_wide(plain) and tried.rules > _MOST_PEELED_AT_SCALE:
        return False
    return _may_win(tried, Fitted(rough_boxes(plain, seed)))


def _predicts_better(sample: Precedents, columns: list[int], seed: int) -> bool:
    """Whether these columns beat all the features on a third that is held out, by two standard errors.

    Length alone would mislead: among many unrelated columns, chance offers cheap rules for noisy rows.
    """
    is_held = np.random.default_rng(seed).permutation(len(sample)) % 3 == 0
    seen, states = sample.among(np.flatnonzero(~is_held)), sample.states[is_held]
    lists = on_columns(seen, columns, seed, is_rough=True), Fitted(rough_boxes(seen.but(signals=()), seed))
    on_few, on_all = (
        sample.sets[sample.set_of[is_held], actions_of(each.boxes, extend(states, each.signals))]
        for each in lists
    )
    return bool(on_few.sum() - on_all.sum() > 2 * np.sqrt((on_few != on_all).sum()))


def _best_choice(
    known: Precedents, sample: Precedents, rows: Integers, names: Sequence[str], seed: int
) -> tuple[list[int], Fitted] | None:
    """Give the columns that matter, with their rough list. Signals are among them if that is clearly shorter."""
    choice = None
    if columns := _that_matter(sample):
        choice = columns, on_columns(sample, columns, seed, is_rough=True)
    if choice and choice[1].rules <= 2:
        return choice
    extended = sample.but(signals=tuple(proposed_signals(known, rows, names)))
    if extended.signals and (columns := _that_matter(extended)):
        tried = on_columns(extended, columns, seed, is_rough=True)
        if choice is None or tried.is_clearly_shorter(choice[1]):
            return columns, tried
    return choice


def list_on_signals(known: Precedents, seed: int) -> Fitted:
    """A sloping border often passes through guard cubes. They give way, if that shortens the list."""
    everything = list(range(known.extended.shape[1]))
    options = [Fitted(fit_boxes(known, seed), known.signals), on_columns(known, everything, seed)]
    columns = _that_matter(known.among(sample_of(known, seed)))
    if 0 < 2 * len(columns) <= len(everything):
        options.append(on_columns(known, columns, seed))
    return min(options, key=lambda option: option.rules)


def _that_matter(known: Precedents) -> list[int]:
    """Give the columns that a tree needs; none, if it needs every feature and more than a few thresholds."""
    tree = pruned_tree(known)
    columns = tree.columns_by_gain()
    is_plain = not known.signals and len(columns) == len(known.scale) and len(tree.splits) > _FEW_SPLITS
    return [] if is_plain else columns


def on_columns(known: Precedents, columns: list[int], seed: int, is_rough: bool = False) -> Fitted:
    """Fit to the precedents without their guard cubes, as seen on some columns; on all, if those do not suffice.

    Cubes that may not shrink need every column.
    """
    if not known.may_shrink:
        return Fitted((rough_boxes if is_rough else fit_boxes)(known, seed), known.signals)
    columns, width = sorted(columns), known.extended.shape[1]
    if (seen := known.seen_on(columns)) is None:
        return on_columns(known, list(range(width)), seed, is_rough)
    boxes = (rough_boxes if is_rough else fit_boxes)(seen, seed)
    return Fitted(boxes.spread(columns, width), known.signals, may_cut_cubes=True)
