"""The first box that holds a state, signals included: for a table of states, or for one."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadyhold_core.arrays import Floats, Integers
from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.rules.lookup.index import Index, build_index
from steadyhold_recognizer.rules.lookup.prediction import look_up
from steadyhold_recognizer.rules.lookup.single_state import LookUp, after_sums, single_look_up
from steadyhold_recognizer.signals import Signal, extend, weights_of
from steadyhold_recognizer.states import require_finite

_MOST_SINGLE_RULES = 4096


class Decider:
    """It builds its tables when they are first needed. `names` are those of the features and the signals."""

    def __init__(self, boxes: Boxes, signals: Sequence[Signal], names: Sequence[str]) -> None:
        self._boxes, self._signals, self._names = boxes, signals, names
        self._weights = weights_of(signals, len(names) - len(signals))
        self._indexes: dict[bytes, Index] = {}

    @cached_property
    def index(self) -> Index:
        return build_index(self._boxes)

    def index_giving(self, answers: Integers) -> Index:
        """With these answers in place of the boxes' positions. It is kept, since each campaign asks again."""
        if (key := answers.tobytes()) not in self._indexes:
            self._indexes[key] = build_index(self._boxes, answers)
        return self._indexes[key]

    def answers(self, states: Floats, of_boxes: NDArray[Any]) -> NDArray[Any]:
        """Give each row the entry of its box. A value that is not finite is an error."""
        if self._weights is None:
            found, finite = look_up(self.index, extend(states, self._signals), of_boxes)
        else:
            found, finite = look_up(self.index, states, of_boxes, self._weights)
        if not finite:
            require_finite(extend(states, self._signals), self._names)
        return found

    def positions(self, states: Floats) -> Integers:
        return self.answers(states, np.arange(len(self._boxes.actions), dtype=np.int64))

    @cached_property
    def position(self) -> LookUp:
        """For one finite state."""

        def slowly(state: Sequence[float]) -> int:
            return int(self.positions(np.array([state], float))[0])

        if len(self._boxes.actions) > _MOST_SINGLE_RULES or self._weights is None:
            return slowly
        quickly = single_look_up(self._boxes)
        return after_sums(self._weights, quickly, slowly) if self._signals else quickly
