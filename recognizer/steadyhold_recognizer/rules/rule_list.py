"""The recognizer: an ordered list of boxes, first match wins, with no error on its precedents."""

import copy
from collections.abc import Iterable, Sequence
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
from steadyhold_recognizer.precedents import DEFAULT_MARGIN, Precedents, count_errors, gather
from steadyhold_recognizer.rules import rule_list_file, wording
from steadyhold_recognizer.rules.boxes import Boxes, Rule
from steadyhold_recognizer.rules.explanation import Explanation
from steadyhold_recognizer.rules.guards import shrunk_to_fit
from steadyhold_recognizer.rules.input_lists import InputList, Law, law_of
from steadyhold_recognizer.rules.learning.laws import law_on_given_signals, learnt_law
from steadyhold_recognizer.rules.learning.strays import check_share, without_strays
from steadyhold_recognizer.rules.lookup.decider import Decider
from steadyhold_recognizer.rules.radius import least_radius, state_radii
from steadyhold_recognizer.rules.signal_radius import least_signal_radius, signal_radii
from steadyhold_recognizer.signals import Signal, Signals, extend
from steadyhold_recognizer.states import (
    Label,
    as_numbers,
    as_one_state,
    as_states,
    as_training_table,
    label_array,
)

_FITTED = ("labels", "feature_names", "precedents", "law", "notes")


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
    law: Law
    notes: dict[str, Any]
    """Plain data that is saved with the rules. `tolerance` says in words what made an action admissible,
    and `fired` gives the share of decisions that each of `rules` makes in use."""

    def __init__(self, margin: float = DEFAULT_MARGIN, scale: ArrayLike | None = None, seed: int = 0) -> None:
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
        signals: Signals | None = None,
        set_aside: float = 0.0,
        input_names: Sequence[str] | None = None,
    ) -> Self:
        """Learn from `states` (rows, features) and a label for each row.

        A state admits the actions that it is listed with most often, so all of them if each is listed once;
        `overruled` counts the other rows. The first `training` rows (default: all) are the training objects
        and the rest the control sample; the rules are correct on both.

        By default it looks for the features that matter, for linear signals and, where labels such as
        "(0.5, -1)" give levels of the inputs `input_names`, for a list for each. Given `signals`, even none,
        it learns no others.
        It may `set_aside` up to that share of the rows, where they go against all around them.
        """
        check_share(set_aside)
        table, names, labels, known = self._gathered(states, actions, feature_names, training)
        known = known.with_signals(() if signals is None else signals, names)
        notes: dict[str, Any] = {}
        if set_aside:
            known, notes["set_aside"] = without_strays(
                known, table, set_aside, names, self.seed, signals is None
            )
        if signals is None:
            known, law = learnt_law(known, labels, names, input_names, self.seed)
            notes |= {"signals_learnt": True} if known.signals else {}
        else:
            known, law = law_on_given_signals(known, labels, self.seed)
        self._become(labels, names, known, law, notes)
        return self

    def with_precedents(
        self,
        states: ArrayLike,
        actions: ArrayLike,
        *,
        feature_names: Sequence[str] | None = None,
        training: int | None = None,
    ) -> Self:
        """Give a recognizer with the precedents that `fit` would have, and one rule, for `with_boxes` to replace."""
        _, names, labels, known = self._gathered(states, actions, feature_names, training)
        other, upper = copy.copy(self), np.full((1, len(names)), np.inf)
        other._become(
            labels, names, known, Law.single(Boxes(-upper, upper, np.zeros(1, np.int64)), labels), {}
        )
        return other

    def with_rules(self, rules: Iterable[Rule]) -> Self:
        """Give a recognizer with the same precedents and signals and other rules, which need not be correct."""
        law = self.law.with_rules(list(rules), self.precedents.extended_range)
        return self._changed(self.labels, self.precedents, law)

    def with_boxes(self, boxes: Boxes, signals: Signals = ()) -> Self:
        """Give a correct recognizer with the same precedents, whose `boxes` test the features and `signals`.

        Signals with no face are dropped, and guard cubes that a face cuts are shrunk. A wrong precedent is an error.
        """
        return self._rebuilt(Law.single(boxes, self.labels), self.labels, signals)

    def with_any_boxes(self, boxes: Boxes, signals: Signals = ()) -> Self:
        """As `with_boxes`, for rules that may err on the precedents. `correctness` says how often."""
        known = self.precedents.with_signals(signals, self.feature_names)
        law = Law.single(boxes, self.labels)
        law, used = law.with_rules(law.rules, known.extended_range).without_idle(known.signals)
        return self._changed(self.labels, known.but(signals=used), law)

    def with_lists(self, lists: Sequence[InputList], table: ArrayLike, signals: Signals = ()) -> Self:
        """As `with_boxes`, with a list for each input. `table[i][j]` is the label for their levels i and j.

        Labels that no precedent admits are added after the others.
        """
        return self._rebuilt(*law_of(lists, table, self.labels), signals)

    def extended(self, states: ArrayLike) -> Floats:
        """Give the columns that rules test: the features of each row of `states`, and then its signals."""
        return extend(as_states(states, self.feature_names), self.signals)

    def predict(self, states: ArrayLike) -> NDArray[Any]:
        """Give the action of each row of `states`."""
        return self.decider.answers(as_states(states, self.feature_names), self._box_labels)

    def rule_of(self, states: ArrayLike) -> Integers:
        """Give the position in `boxes` that decides each row. With a single list, that is its place in `rules`.

        With a list for each input, `rules_of_boxes` gives the rules behind it.
        """
        return self.decider.positions(as_states(states, self.feature_names))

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
        return self._box_actions[self.decider.position(values)]

    def errors(self, states: ArrayLike, actions: ArrayLike) -> int:
        """Count a log's rows that get another action; if no row repeats, the states that get none of theirs."""
        table = as_states(states, self.feature_names)
        return count_errors(table, actions, self.predict(table))

    def radius(self, states: ArrayLike) -> Floats:
        """Give each row's Euclidean distance, in scaled units, to the nearest state with another action.

        Where a signal is not linear, this is a lower bound.
        """
        table, known = as_states(states, self.feature_names), self.precedents
        actions = self.boxes.actions[self.rule_of(table)]
        if not self.signals:
            return state_radii(self.boxes, table, actions, known.scale)
        taken, set_of = np.unique(actions, return_inverse=True)
        return signal_radii(self.boxes, known, table, set_of, taken[:, None] == np.arange(len(self.labels)))

    def explain(self, state: ArrayLike) -> Explanation:
        """Give the rule that fires for one state, its faces and the precedents behind it."""
        row = as_one_state(state, self.feature_names)
        position = int(self.rule_of(row)[0])
        known, (least, most), names = self.precedents.states, self.range, self.column_names
        fired = {place: self.rules[place] for place in self.rules_of_boxes[position].tolist()}
        behind = np.flatnonzero(self._rule_of_precedents == position)
        with np.errstate(over="ignore"):
            distances = np.linalg.norm((known[behind] - row) / self.precedents.scale, axis=1)
        behind = behind[np.argsort(distances, kind="stable")]
        return Explanation(
            action=self._box_actions[position],
            rule=min(fired),
            faces=[face for rule in fired.values() for face in rule.conditions(names)],
            radius=float(self.radius(row)[0]),
            in_range=bool(((least <= row) & (row <= most)).all()),
            precedents=behind,
            states=known[behind],
            signals=dict(list(zip(names, self.extended(row)[0].tolist(), strict=True))[row.size :]),
            fired={place: rule.describe(names) for place, rule in fired.items()},
        )

    def describe(self) -> list[str]:
        """Word the rules, one a line. The numbers are the exact faces."""
        return [rule.describe(self.column_names) for rule in self.rules]

    @property
    def signals(self) -> tuple[Signal, ...]:
        return self.precedents.signals

    @property
    def estimator_document(self) -> Any:
        """The matrices that make its features from a plant's readings, as plain data; or None."""
        return self.notes.get("estimator")

    @property
    def column_names(self) -> tuple[str, ...]:
        """The names of the features, and then of the signals."""
        return (*self.feature_names, *(signal.name for signal in self.signals))

    @property
    def lists(self) -> tuple[InputList, ...]:
        """A list for each input, or a single one with no name. `law.table` joins their levels."""
        return self.law.lists

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        """The rules in order, list after list. The last of each has no faces: it is "otherwise"."""
        return self.law.rules

    @property
    def boxes(self) -> Boxes:
        """One flat list over the features and signals that decides as the lists do together."""
        return self._flattened[0]

    @property
    def rules_of_boxes(self) -> Integers:
        """For each of `boxes` and each list, the position in `rules` of the rule behind it."""
        return self._flattened[1]

    @cached_property
    def decider(self) -> Decider:
        return Decider(self.boxes, self.signals, self.column_names)

    @cached_property
    def least_radius(self) -> float:
        """The least scaled distance from a precedent to an action that it does not admit."""
        return (least_signal_radius if self.signals else least_radius)(self.boxes, self.precedents)

    @property
    def fired(self) -> Floats:
        """For each of `rules`, the share of the precedents on which it fires."""
        rules = self.rules_of_boxes[self._rule_of_precedents]
        return np.bincount(rules.ravel(), minlength=len(self.rules)) / len(rules)

    @property
    def correctness(self) -> str:
        """In words: whether every precedent gets an action that it admits, and how many it admits."""
        right = self.precedents.admit(self.boxes.actions[self._rule_of_precedents])
        return wording.correctness(self.precedents, int((~right).sum()), self.notes)

    @property
    def overruled(self) -> int:
        """How many rows of the table had an action that was outnumbered at their state."""
        return self.precedents.overruled

    @property
    def set_aside(self) -> list[int]:
        """The rows of the table, counting from 0, that `fit` set aside."""
        rows = self.notes.get("set_aside")
        return rows if isinstance(rows, list) else []

    @property
    def face_count(self) -> int:
        """The faces of all lists, and the signals' coefficients."""
        return int(self.law.faces.sum()) + sum(len(signal.features) for signal in self.signals)

    @property
    def range(self) -> tuple[Floats, Floats]:
        """The least and the greatest value of each feature among the precedents."""
        return self.precedents.range

    def save(self, path: PathLike) -> None:
        storage.save(path, self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        """Give what `save` writes, ready for JSON."""
        stored = self.labels, self.feature_names, self.precedents, self.law, self.scale, self.seed, self.notes
        return rule_list_file.write(rule_list_file.Stored(*stored))

    @classmethod
    def from_dict(cls, document: Any) -> Self:
        stored = rule_list_file.read(document)
        recognizer = cls(stored.precedents.margin, stored.scale, stored.seed)
        recognizer._become(stored.labels, stored.feature_names, stored.precedents, stored.law, stored.notes)
        return recognizer

    def __str__(self) -> str:
        if "law" not in vars(self):
            return repr(self)
        in_use = wording.noted_shares(self.notes, len(self.rules))
        shares, whole = (self.fired, "precedents") if in_use is None else (in_use, "decisions")
        return "\n".join(self._lines_above_rules() + wording.rule_lines(self.describe(), shares, whole))

    def _repr_html_(self) -> str | None:
        if "law" not in vars(self):
            return None
        return wording.html(self.correctness, self._lines_above_rules(), self.describe(), self.fired)

    def __repr__(self) -> str:
        if "law" not in vars(self):
            return "<Recognizer: not fitted>"
        size = f"{len(self.rules)} rules, {self.face_count} faces"
        overruled = f", {self.overruled} rows overruled" if self.overruled else ""
        return f"<Recognizer: {size}, {len(self.precedents)} precedents{overruled}>"

    if not TYPE_CHECKING:  # A type checker would accept any name at all.

        def __getattr__(self, name: str) -> Any:
            if "law" not in vars(self) and (name in _FITTED or hasattr(type(self), name)):
                raise NotFittedError("This recognizer has no rules yet. Call `fit` first.")
            return object.__getattribute__(self, name)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is derived from the rules, for pickles and copies alike."""
        return {
            name: value for name, value in vars(self).items() if name in {"margin", "scale", "seed", *_FITTED}
        }

    def _lines_above_rules(self) -> list[str]:
        signals = [wording.signal_line(signal, self.feature_names) for signal in self.signals]
        return wording.estimator_lines(self.estimator_document) + signals

    def _become(
        self,
        labels: tuple[Label, ...],
        names: tuple[str, ...],
        known: Precedents,
        law: Law,
        notes: dict[str, Any],
    ) -> None:
        flattened = law.flattened()  # First, since it may refuse.
        self.__dict__ = self.__getstate__() | {"_flattened": flattened}
        self.labels, self.feature_names, self.precedents = labels, names, known
        self.law, self.notes = law, notes

    def _changed(self, labels: tuple[Label, ...], known: Precedents, law: Law) -> Self:
        other, notes = copy.copy(self), {key: note for key, note in self.notes.items() if key != "fired"}
        other._become(labels, self.feature_names, known, law, notes)
        return other

    def _rebuilt(self, law: Law, labels: tuple[Label, ...], signals: Signals) -> Self:
        known = self.precedents.with_signals(signals, self.feature_names)
        law = law.with_rules(law.rules, known.extended_range)
        law, used = law.without_idle(known.signals)
        known = known.but(
            signals=used, sets=np.pad(known.sets, [(0, 0), (0, len(labels) - len(self.labels))])
        )
        other = self._changed(labels, known, law)
        other.precedents = shrunk_to_fit(known, other.boxes)
        return other

    def _gathered(
        self, states: ArrayLike, actions: ArrayLike, feature_names: Sequence[str] | None, training: int | None
    ) -> tuple[Floats, tuple[str, ...], tuple[Label, ...], Precedents]:
        table, names, labels, codes = as_training_table(states, actions, feature_names)
        training = len(table) if training is None else whole("training", training, 1, len(table))
        return table, names, labels, gather(table, codes, training, self.scale, self.margin)

    @cached_property
    def _flattened(self) -> tuple[Boxes, Integers]:
        return self.law.flattened()

    @cached_property
    def _box_labels(self) -> NDArray[Any]:
        return label_array(self.labels)[self.boxes.actions]

    @cached_property
    def _box_actions(self) -> list[Label]:
        return [self.labels[action] for action in self.boxes.actions]

    @cached_property
    def _rule_of_precedents(self) -> Integers:
        return self.rule_of(self.precedents.states)
