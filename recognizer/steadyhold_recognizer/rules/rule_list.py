"""The recognizer: an ordered list of boxes, first match wins, with no error on its precedents."""

import copy
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from math import isfinite
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike
from steadyhold_core.settings import whole
from steadyhold_recognizer import storage
from steadyhold_recognizer.precedents import Precedents, count_errors, gather
from steadyhold_recognizer.rules import rule_list_file
from steadyhold_recognizer.rules.boxes import Boxes, Rule, check_rules
from steadyhold_recognizer.rules.explanation import Explanation
from steadyhold_recognizer.rules.fitting import fit_boxes
from steadyhold_recognizer.rules.index import build_index, single_look_up
from steadyhold_recognizer.rules.lookup import Index
from steadyhold_recognizer.rules.prediction import look_up
from steadyhold_recognizer.rules.radius import least_radius, state_radii
from steadyhold_recognizer.states import (
    Label,
    as_numbers,
    as_one_state,
    as_states,
    as_training_table,
    label_array,
    require_finite,
)

_FITTED = ("labels", "feature_names", "precedents", "boxes")
_MAX_SINGLE_RULES = 4096


class NotFittedError(InputError, AttributeError):
    """A recognizer was used before `fit`."""


class Recognizer:
    """Learns a short list of rules that gives every precedent an action that it admits.

    `margin`, from 0 to below 1, sizes the guard cube around each precedent that must be decided rightly too,
    as a share of half the distance to the nearest precedent with other actions. Distances divide each
    feature by `scale` (default: its range). The same table and `seed` give the same rules.
    """

    margin: float
    scale: Floats | None
    seed: int
    labels: tuple[Label, ...]
    feature_names: tuple[str, ...]
    precedents: Precedents
    boxes: Boxes
    """The rules as arrays."""

    def __init__(self, margin: float = 0.1, scale: ArrayLike | None = None, seed: int = 0) -> None:
        if not (isinstance(margin, Real) and 0 <= margin < 1):
            raise InputError(f"margin = {margin!r}. Give a number from 0 to below 1, such as 0.1.")
        self.margin, self.seed = float(margin), whole("seed", seed, 0)
        self.scale = None if scale is None else as_numbers(scale, "The scale").copy()
        if self.scale is not None and not (np.isfinite(self.scale) & (self.scale > 0)).all():
            raise InputError(f"scale = {self.scale.tolist()}. Give a positive number for each feature.")

    def fit(
        self,
        states: ArrayLike,
        actions: ArrayLike,
        *,
        feature_names: Sequence[str] | None = None,
        training: int | None = None,
    ) -> Self:
        """Learn from `states` (rows, features) and a label for each row.

        A state admits the actions that it is listed with most often, so all of them if each is listed once;
        `overruled` counts the other rows. The first `training` rows (default: all) are the training objects
        and the rest the control sample; the rules are correct on both.
        """
        table, names, labels, codes = as_training_table(states, actions, feature_names)
        training = len(table) if training is None else whole("training", training, 1, len(table))
        precedents = gather(table, codes, training, self._scale_for(len(names)), self.margin)
        self._become(labels, names, precedents, fit_boxes(precedents, self.seed))
        return self

    def with_rules(self, rules: Iterable[Rule]) -> Self:
        """Give a recognizer with the same precedents and other rules, which need not be correct."""
        other = copy.copy(self)
        other.boxes = check_rules(list(rules), self.labels, self.precedents.range)
        return other

    def predict(self, states: ArrayLike) -> NDArray[Any]:
        """Give the action of each row of `states`."""
        return self._look_up(states, self._rule_labels)

    def rule_of(self, states: ArrayLike) -> Integers:
        """Give the position in `rules` of the rule that fires for each row of `states`."""
        return self._look_up(states, np.arange(len(self.boxes.actions), dtype=np.int64))

    def decide(self, state: ArrayLike) -> Label:
        """Give the action of one state."""
        values: Any = state.tolist() if isinstance(state, np.ndarray) else state
        try:
            # A sum is finite only if all its terms are. Whatever is unusual takes the long way.
            plain = type(values) in (list, tuple) and type(total := sum(values)) is float and isfinite(total)
        except (TypeError, OverflowError):
            plain = False
        if not (plain and len(values) == len(self.feature_names)):
            values = as_one_state(state, self.feature_names)[0].tolist()
        return self.rules[self._single_look_up(values)].action

    def errors(self, states: ArrayLike, actions: ArrayLike) -> int:
        """Count a log's rows that get another action; if no row repeats, the states that get none of theirs."""
        table = as_states(states, self.feature_names)
        return count_errors(table, actions, self.predict(table))

    def radius(self, states: ArrayLike) -> Floats:
        """Give each row's Euclidean distance, in scaled units, to the nearest state with another action."""
        table = as_states(states, self.feature_names)
        return state_radii(self.boxes, table, self.boxes.actions[self.rule_of(table)], self.precedents.scale)

    def explain(self, state: ArrayLike) -> Explanation:
        """Give the rule that fires for one state, its faces and the precedents behind it."""
        row = as_one_state(state, self.feature_names)
        position = int(self.rule_of(row)[0])
        rule, known, (least, most) = self.rules[position], self.precedents.states, self.range
        behind = np.flatnonzero(self._rule_of_precedents == position)
        with np.errstate(over="ignore"):
            distances = np.linalg.norm((known[behind] - row) / self.precedents.scale, axis=1)
        behind = behind[np.argsort(distances, kind="stable")]
        return Explanation(
            action=rule.action,
            rule=position,
            faces=rule.conditions(self.feature_names),
            radius=float(self.radius(row)[0]),
            in_range=bool(((least <= row) & (row <= most)).all()),
            precedents=behind,
            states=known[behind],
        )

    def describe(self) -> list[str]:
        """Word the rules, one a line. The numbers are the exact faces."""
        return [rule.describe(self.feature_names) for rule in self.rules]

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        """The rules in order. The last has no faces: it is "otherwise"."""
        return self.boxes.rules(self.labels)

    @cached_property
    def index(self) -> Index:
        """What compiled code passes to `lookup.first_rules`."""
        return build_index(self.boxes)

    @cached_property
    def least_radius(self) -> float:
        """The least scaled distance from a precedent to an action that it does not admit."""
        return least_radius(self.boxes, self.precedents)

    @property
    def overruled(self) -> int:
        """How many rows of the table had an action that was outnumbered at their state."""
        return self.precedents.overruled

    @property
    def face_count(self) -> int:
        return int(np.isfinite(self.boxes.lower).sum() + np.isfinite(self.boxes.upper).sum())

    @property
    def range(self) -> tuple[Floats, Floats]:
        """The least and the greatest value of each feature among the precedents."""
        return self.precedents.range

    def save(self, path: PathLike) -> None:
        storage.save(path, self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        """Give what `save` writes, ready for JSON."""
        stored = rule_list_file.Stored(
            self.labels, self.feature_names, self.precedents, self.boxes, self.scale, self.seed
        )
        return storage.header("rule-list") | rule_list_file.write(stored)

    @classmethod
    def from_dict(cls, document: Any) -> Self:
        storage.kind_of(document, ["rule-list"])
        stored = rule_list_file.read(document)
        recognizer = cls(stored.precedents.margin, stored.scale, stored.seed)
        recognizer._become(stored.labels, stored.feature_names, stored.precedents, stored.boxes)
        return recognizer

    def __str__(self) -> str:
        if "boxes" not in vars(self):
            return repr(self)
        width = len(str(len(self.rules)))
        return "\n".join(f"{count:>{width}}. {line}" for count, line in enumerate(self.describe(), 1))

    def __repr__(self) -> str:
        if "boxes" not in vars(self):
            return "<Recognizer: not fitted>"
        size = f"{len(self.rules)} rules, {self.face_count} faces"
        overruled = f", {self.overruled} rows overruled" if self.overruled else ""
        return f"<Recognizer: {size}, {len(self.precedents)} precedents{overruled}>"

    if not TYPE_CHECKING:  # A type checker would accept any name at all.

        def __getattr__(self, name: str) -> Any:
            if "boxes" not in vars(self) and (name in _FITTED or hasattr(type(self), name)):
                raise NotFittedError("This recognizer has no rules yet. Call `fit` first.")
            return object.__getattribute__(self, name)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is derived from the rules, for pickles and copies alike."""
        return {
            name: value for name, value in vars(self).items() if name in {"margin", "scale", "seed", *_FITTED}
        }

    def _become(
        self, labels: tuple[Label, ...], names: tuple[str, ...], known: Precedents, boxes: Boxes
    ) -> None:
        self.__dict__ = self.__getstate__()
        self.labels, self.feature_names, self.precedents, self.boxes = labels, names, known, boxes

    def _scale_for(self, features: int) -> Floats | None:
        if self.scale is not None and self.scale.shape not in {(), (features,)}:
            raise InputError(
                f"scale = {self.scale.tolist()}. Give one number, or one for each of {features} features."
            )
        return None if self.scale is None else np.full(features, self.scale)

    def _look_up(self, states: ArrayLike, answers: NDArray[Any]) -> NDArray[Any]:
        table = as_states(states, self.feature_names)
        found, finite = look_up(self.index, table, answers)
        if not finite:
            require_finite(table, self.feature_names)
        return found

    @cached_property
    def _single_look_up(self) -> Callable[[Sequence[float]], int]:
        if len(self.boxes.actions) <= _MAX_SINGLE_RULES:
            return single_look_up(self.boxes)
        return lambda state: int(self.rule_of([state])[0])

    @cached_property
    def _rule_labels(self) -> NDArray[Any]:
        return label_array(self.labels)[self.boxes.actions]

    @cached_property
    def _rule_of_precedents(self) -> Integers:
        return self.rule_of(self.precedents.states)
