"""From a teacher's values to correct recognizers: the admissible sets, the signals, and a list at a given price."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.action_sets import action_coordinates, action_table, has_a_choice
from steadyhold_controllers.synthesis.list_fitting import Draft, ListFitter, significant
from steadyhold_controllers.synthesis.local_search import MOST_COLUMNS
from steadyhold_controllers.synthesis.switching_signals import switching_weights
from steadyhold_controllers.synthesis.synthesis_settings import SynthesisSettings
from steadyhold_controllers.synthesis.visits import Visits
from steadyhold_controllers.teacher.teachers import Teacher
from steadyhold_core.arrays import Flags, Floats
from steadyhold_core.errors import InputError
from steadyhold_recognizer.rules.input_lists import InputList
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_recognizer.signals import LinearSignal, Signal, free_names

# What a wrong guard cube costs in successive passes, in rules. It starts low, so that the list takes the shape that
# the runs call for, and ends where no saving could make up for it.
_PENALTIES_AT_FIRST, _PENALTIES_LATER, _PROHIBITIVE = (0.02, 0.1, 0.5), (0.3, 3.0), 1e5
_LEADING_SHARE = 0.3


class Vocabulary(NamedTuple):
    """What the rules speak of."""

    features: tuple[str, ...]
    units: tuple[str, ...]
    inputs: tuple[str, ...]
    signals: tuple[Signal, ...]
    """The user's own."""


@dataclass(frozen=True)
class PrecedentStates:
    states: Floats
    training: int
    """The states after so many are the control sample."""


class Drafter:
    """The admissible sets are fixed here, from the teacher's values alone, before any list is fitted."""

    def __init__(
        self, teacher: Teacher, words: Vocabulary, sample: PrecedentStates, settings: SynthesisSettings
    ) -> None:
        world, values = teacher.world, teacher.action_values(sample.states)
        if len(words.features) + len(words.signals) > MOST_COLUMNS:
            raise InputError(
                f"Synthesis takes up to {MOST_COLUMNS} features and signals together. Give fewer."
            )
        self._world, self._words, self._settings = world, words, settings
        self.tolerance = teacher.tolerance_admitting(values, settings.admitted)
        rows, actions = np.nonzero(teacher.near_best(values, self.tolerance))
        self._names = np.array(world.action_names)
        self._blank = Recognizer(
            settings.margin, world.seen_region.half_width, settings.seed
        ).with_precedents(
            sample.states[rows],
            self._names[actions],
            feature_names=words.features,
            training=int((rows < sample.training).sum()),
        )
        known, labels = self._blank.precedents, list(self._blank.labels)
        # An action that no precedent admits is no label, and a single list may not use it.
        self._listed, self._table = action_table(world.commands)
        places = [world.action_names.index(str(label)) for label in labels]
        self._table = self._table if self._listed else np.array(places)
        admissible: Flags = np.zeros((len(known), len(self._names)), bool)
        admissible[:, places] = known.admissible
        self._fitter = ListFitter(known, admissible, self._table, world.seen_at_rest)

    def signal_options(self, taught: Visits, random: np.random.Generator) -> list[tuple[Signal, ...]]:
        """The user's signals; with one more for each direction of the actions; and with two, for near and for far."""
        given, errors = self._words.signals, self._world.seen_region.errors(taught.states)
        is_far = ~self._world.seen_region.contains(taught.states)
        if not (self._settings.learn_signals and has_a_choice(self._world.commands)):
            return [given]
        _, places = action_coordinates(self._world.commands)
        options = [given]
        for parts in ([np.ones_like(is_far)], [~is_far, is_far]):
            if all(taught.regret[part].any() for part in parts):
                rows = [
                    switching_weights(taught.regret[part], errors[part], places, random) for part in parts
                ]
                options.append((*given, *self._signals(np.vstack(rows)))[: MOST_COLUMNS - errors.shape[1]])
        return list(dict.fromkeys(options))

    def first(
        self, signals: Sequence[Signal], visits: Visits, price: float, random: np.random.Generator
    ) -> Draft:
        draft, penalties = self._fitter.blank(signals, visits), price * np.array(_PENALTIES_AT_FIRST)
        return self._fitter.improved(draft, visits, price, penalties, self._settings.tries, random)

    def next(self, draft: Draft, visits: Visits, price: float, random: np.random.Generator) -> Draft:
        """Correct, and within `most_rules` if that can be."""
        fitter, tries, (soft, hard) = self._fitter, self._settings.tries, price * np.array(_PENALTIES_LATER)
        draft = fitter.tilted(draft, visits, price, soft, len(self._words.signals))
        draft = fitter.improved(draft, visits, price, [soft, hard], tries, random)
        while True:  # Each pass puts a rule over some of the wrong cubes.
            draft = fitter.improved(draft, visits, price, [_PROHIBITIVE], tries // 2, random)
            if not fitter.wrong(draft).any():
                break
        while draft.rule_count > (self._settings.most_rules or np.inf) and price < 1:
            price *= 1.6
            draft = fitter.improved(draft, visits, price, [_PROHIBITIVE], 0, random)
        return draft

    def objective(self, draft: Draft, visits: Visits, price: float) -> float:
        return self._fitter.loss(draft, visits, price) + price * draft.size

    def recognizer(self, draft: Draft) -> Recognizer:
        signals, names = list(draft.signals), self._free_names()
        # Those in use are named first, so that their numbers have no gaps.
        learned = range(len(self._words.signals), len(signals))
        for place in sorted(learned, key=lambda place: place not in draft.used):
            signals[place] = LinearSignal(next(names), draft.learned(place).coefficients, signals[place].unit)
        if not self._listed:
            return self._blank.with_boxes(draft.lists[0], signals)
        lists = [
            InputList(self._words.inputs[row], tuple(np.unique(self._world.commands[:, row]).tolist()), boxes)
            for row, boxes in zip(self._listed, draft.lists, strict=True)
        ]
        return self._blank.with_lists(lists, self._names[self._table], signals)

    def _signals(self, weights: Floats) -> list[LinearSignal]:
        """Each is in the units of the first feature that weighs much in it."""
        signals, names = [], self._free_names()
        for row in weights[np.count_nonzero(weights, axis=1) > 1]:
            lead = int(np.argmax(np.abs(row) >= _LEADING_SHARE * np.abs(row).max()))
            in_units = row / self._world.seen_region.half_width
            coefficients = [significant(weight / in_units[lead]) for weight in in_units]
            signals.append(LinearSignal(next(names), coefficients, self._words.units[lead]))
        return signals

    def _free_names(self) -> Iterator[str]:
        return free_names({*self._words.features, *(signal.name for signal in self._words.signals)})
