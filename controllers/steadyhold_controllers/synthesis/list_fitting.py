"""Fitting signals and lists to rated states, while every guard cube keeps an action that it admits."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from steadyhold_controllers.synthesis.local_search import FACES_TO_A_RULE, ListSearch, binned
from steadyhold_controllers.synthesis.visits import Visits
from steadyhold_core.arrays import Flags, Floats, Integers
from steadyhold_recognizer.precedents import Precedents
from steadyhold_recognizer.rules.boxes import Boxes, readable_face
from steadyhold_recognizer.signals import LinearSignal, Signal, extend

_DECADES = 4  # of the distances from the target at which a face may lie
_TILTS = (0.0, 0.7, 1.4, 0.88, 1.13, 0.96, 1.04)


class Draft(NamedTuple):
    """The lists' boxes are over the features and then the signals, and their actions are levels."""

    signals: tuple[Signal, ...]
    lists: tuple[Boxes, ...]

    @property
    def rule_count(self) -> int:
        return sum(len(boxes.actions) for boxes in self.lists)

    @property
    def faces(self) -> Integers:
        """In each column."""
        return np.asarray(sum(np.isfinite(boxes[:2]).sum(axis=(0, 1)) for boxes in self.lists))

    @property
    def used(self) -> list[int]:
        """The signals that have a face."""
        return [place for place in range(len(self.signals)) if self.faces[place - len(self.signals)]]

    def learned(self, place: int) -> LinearSignal:
        signal = self.signals[place]
        assert isinstance(signal, LinearSignal)
        return signal

    @property
    def size(self) -> float:
        """In rules. A signal counts as two, and its coefficients as faces."""
        faces = self.faces.sum() + sum(len(self.signals[place].features) for place in self.used)
        return float(self.rule_count + 2 * len(self.used) + faces / FACES_TO_A_RULE)


class ListFitter:
    """`table` has the action for each combination of the lists' levels, and `admissible` a column for each action."""

    def __init__(self, known: Precedents, admissible: Flags, table: Integers, target: Floats) -> None:
        self._known, self._table, self._target = known, table, target
        self._is_barred = ~admissible[:, table]
        # The cubes' bounds on the same signals are asked for many times.
        self._with_signals = lru_cache(16)(lambda signals: known.but(signals=signals))

    def blank(self, signals: Sequence[Signal], visits: Visits) -> Draft:
        """Always the one action that loses least."""
        levels = np.unravel_index(visits.regret.sum(axis=0)[self._table].argmin(), self._table.shape)
        upper = np.full((1, len(self._target) + len(signals)), np.inf)
        return Draft(tuple(signals), tuple(Boxes(-upper, upper, np.array([level])) for level in levels))

    def loss(self, draft: Draft, visits: Visits, penalty: float) -> float:
        """The regret, and `penalty` for each cube that is decided wrongly."""
        levels = _levels(draft, extend(visits.states, draft.signals))
        regret = visits.regret[np.arange(len(visits.states)), self._table[tuple(levels)]].sum()
        return float(regret + penalty * self.wrong(draft).sum())

    def wrong(self, draft: Draft) -> Flags:
        return np.asarray(self._barred_met(draft).reshape(len(self._known), -1).any(axis=1))

    def improved(
        self,
        draft: Draft,
        visits: Visits,
        price: float,
        penalties: Sequence[float] | Floats,
        tries: int,
        random: np.random.Generator,
    ) -> Draft:
        """A pass over the lists for each of `penalties`. A rule must save `price`."""
        known, columns = self._with_signals(draft.signals), extend(visits.states, draft.signals)
        edges = self._edges(draft, known, self.wrong(draft) & (len(penalties) == 1))
        states, rows = binned(edges, columns), np.arange(len(columns))[:, None]
        low, high = (np.vstack([binned(edges, corner), states]) for corner in known.extended_cubes)
        for penalty in penalties:
            for own, boxes in enumerate(draft.lists):
                levels = [each[:, None] for each in _levels(draft, columns)]
                levels[own] = np.arange(self._table.shape[own])
                regret = visits.regret[rows, self._table[tuple(levels)]]
                regret = np.vstack([penalty * self._barred_levels(draft, own), regret])
                search = ListSearch(edges, low, high, len(known), regret - regret.min(axis=1, keepdims=True))
                better = search.improved(boxes, price, tries // len(draft.lists), random)
                draft = draft._replace(lists=(*draft.lists[:own], better, *draft.lists[own + 1 :]))
        return draft

    def tilted(self, draft: Draft, visits: Visits, price: float, penalty: float, given: int) -> Draft:
        """Change the coefficients of the signals after the `given` ones, wherever that pays."""

        def objective(draft: Draft) -> float:
            return self.loss(draft, visits, penalty) + price * draft.size

        least = objective(draft)
        for place in (place for place in draft.used if place >= given):
            for feature in np.flatnonzero(~np.isin(draft.learned(place).coefficients, (0, 1))).tolist():
                for tilted in self._tilts(draft, place, feature):
                    if (value := objective(tilted)) < least:
                        draft, least = tilted, value
        return draft

    def _tilts(self, draft: Draft, place: int, feature: int) -> Iterator[Draft]:
        """Each face turns about the point where it is nearest to the target."""
        old, column = draft.learned(place), len(self._target) + place
        for factor in _TILTS if len(old.features) > 2 else _TILTS[1:]:
            weights = np.array(old.coefficients)
            weights[feature] = significant(weights[feature] * factor)
            new = LinearSignal(old.name, weights, old.unit)
            before, after = (signal.values(self._target[None])[0] for signal in (old, new))
            lists = [Boxes(lower.copy(), upper.copy(), actions) for lower, upper, actions in draft.lists]
            for faces in (side[:, column] for boxes in lists for side in boxes[:2] if before != after):
                is_face = np.isfinite(faces)
                faces[is_face] = _near(after, faces[is_face] - before)
            yield Draft((*draft.signals[:place], new, *draft.signals[place + 1 :]), tuple(lists))

    def _barred_met(self, draft: Draft, but: int | None = None) -> Flags:
        """The combinations of levels that each cube bars, and that the lists, `but` one, may give in it."""
        low, high = self._with_signals(draft.signals).extended_cubes
        is_met = self._is_barred
        for axis, boxes in enumerate(draft.lists):
            if axis != but:
                others = [other + 1 for other in range(len(draft.lists)) if other != axis]
                is_met = is_met & np.expand_dims(_possible(boxes, low, high, self._table.shape[axis]), others)
        return is_met

    def _barred_levels(self, draft: Draft, own: int) -> Flags:
        """Those of one list, given the others. Where it alone cannot put a cube right, all aim at one action."""
        cubes, shape = len(self._known), self._table.shape
        met = np.moveaxis(self._barred_met(draft, own), own + 1, 1)
        barred = np.asarray(met.reshape(cubes, shape[own], -1).any(axis=2))
        stuck = np.flatnonzero(barred.all(axis=1))
        aims = self._is_barred.reshape(cubes, -1)[stuck].argmin(axis=1)
        barred[stuck, np.unravel_index(aims, shape)[own]] = False
        return barred

    def _edges(self, draft: Draft, known: Precedents, is_fenced: Flags) -> list[Floats]:
        """Where a face may go: where one is, at round distances from the target, and round the fenced cubes."""
        edges, (low, high) = [], known.extended_cubes
        centres = extend(self._target[None], draft.signals)[0]
        for column, (least, most) in enumerate(zip(*known.extended_range, strict=True)):
            centre = centres[column] if least <= centres[column] <= most else least
            top = np.ceil(np.log10(max(most - centre, centre - least) or 1.0))
            distances = np.outer(10.0 ** (top - 2 - np.arange(_DECADES)), np.arange(10, 100)).ravel()
            room = (high - low)[is_fenced, column] / 8
            below, above = low[is_fenced, column], high[is_fenced, column]
            places: list[ArrayLike] = [
                _near(centre, np.concatenate([-distances, [0.0], distances])),
                list(map(readable_face, np.nextafter(below - room, -np.inf), below)),
                list(map(readable_face, above, np.nextafter(above + room, np.inf))),
                *(side[:, column] for boxes in draft.lists for side in boxes[:2]),
            ]
            every = np.unique(np.concatenate(places))
            edges.append(every[(least <= every) & (every < most)])
        return edges


def significant(value: float) -> float:
    return float(f"{value:.1e}")


def _near(centre: float, distances: Floats) -> Floats:
    """Places at about these distances from `centre`, with the decimals that give a distance two digits."""
    sizes = np.abs(distances)
    sizes = np.where(sizes > 0, sizes, sizes.max(initial=1.0) * 1e-5)
    decimals = 1 - np.floor(np.log10(sizes) + 1e-9).astype(int)
    return np.array(list(map(round, (centre + distances).tolist(), decimals.tolist())))


def _within(boxes: Boxes, rule: int, low: Floats, high: Floats) -> Flags:
    """Whether each row of `low` is above the rule's lower faces, and of `high` not above its upper ones."""
    lower, upper = boxes.lower[rule], boxes.upper[rule]
    tests = [low[:, column] > lower[column] for column in np.flatnonzero(lower > -np.inf)]
    tests += [high[:, column] <= upper[column] for column in np.flatnonzero(upper < np.inf)]
    return reduce(np.logical_and, tests, np.ones(len(low), bool))


def _levels(draft: Draft, columns: Floats) -> list[Integers]:
    found, columns = [], np.asfortranarray(columns)
    for boxes in draft.lists:
        found.append(np.full(len(columns), boxes.actions[-1]))
        for rule in range(len(boxes.actions) - 1)[::-1]:
            np.putmask(found[-1], _within(boxes, rule, columns, columns), boxes.actions[rule])
    return found


def _possible(boxes: Boxes, low: Floats, high: Floats, levels: int) -> Flags:
    """The levels of the rules that touch each cube, up to the first that holds all of it."""
    possible, is_open = np.zeros((len(low), levels), bool), np.ones(len(low), bool)
    for rule, level in enumerate(boxes.actions):
        possible[:, level] |= is_open & _within(boxes, rule, high, low)
        is_open &= ~_within(boxes, rule, low, high)
    return possible
