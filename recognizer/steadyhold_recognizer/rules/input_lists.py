"""A short list of rules for each input, and the one flat list that they make together."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.errors import InputError, suggest
from steadyhold_recognizer.rules.boxes import Boxes, Rule, check_rules
from steadyhold_recognizer.signals import Signal
from steadyhold_recognizer.states import Label, check_labels

MAX_INPUTS = 30
MAX_FLAT_BOXES = 20_000


class InputList(NamedTuple):
    """The rules that choose one input's level. The boxes' actions are positions in `levels`."""

    name: str
    levels: tuple[Label, ...]
    boxes: Boxes

    @property
    def rules(self) -> tuple[Rule, ...]:
        return self.boxes.rules(self.levels, self.name)


class Law(NamedTuple):
    """The lists, and for each combination of their levels the position of its label.

    A single list has no name, and the labels as its levels.
    """

    lists: tuple[InputList, ...]
    table: Integers

    @classmethod
    def single(cls, boxes: Boxes, labels: tuple[Label, ...]) -> "Law":
        return cls((InputList("", labels, boxes),), np.arange(len(labels)))

    @property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(rule for each in self.lists for rule in each.rules)

    @property
    def rule_count(self) -> int:
        return sum(len(each.boxes.actions) for each in self.lists)

    @property
    def faces(self) -> Integers:
        """How many faces each column has."""
        return np.sum([np.isfinite(each.boxes[:2]).sum(axis=(0, 1)) for each in self.lists], axis=0)  # type: ignore[no-any-return]

    def with_rules(self, rules: Sequence[Rule], limits: tuple[Floats, Floats]) -> "Law":
        """Hand each rule to the list of its input, and check the lists."""
        names = [each.name for each in self.lists]
        for count, rule in enumerate(rules, 1):
            if rule.input not in names:
                raise InputError(
                    f"Rule {count} is for the input {rule.input!r}. {suggest(rule.input, names)}"
                )
        lists = []
        for name, levels, _ in self.lists:
            try:
                boxes = check_rules([rule for rule in rules if rule.input == name], levels, limits)
            except InputError as error:
                raise InputError(f"In the list for {name}: {error}" if name else str(error)) from None
            lists.append(InputList(name, levels, boxes))
        return Law(tuple(lists), self.table)

    def without_idle(self, signals: Sequence[Signal]) -> tuple["Law", tuple[Signal, ...]]:
        """Drop the signals that have no face, with their columns, which are the last."""
        is_kept, features = self.faces > 0, len(self.faces) - len(signals)
        is_kept[:features] = True
        lists = (
            InputList(name, levels, Boxes(lower[:, is_kept].copy(), upper[:, is_kept].copy(), actions))
            for name, levels, (lower, upper, actions) in self.lists
        )
        return Law(tuple(lists), self.table), tuple(compress(signals, is_kept[features:]))

    def flattened(self) -> tuple[Boxes, Integers]:
        """Give one list that decides as the lists do together, and the rule of each list behind each box.

        In lexicographic order, the first intersection that holds a state is that of each list's first match.
        """
        lower, upper, actions = self.lists[0].boxes
        members, start = np.arange(len(actions))[:, None], len(actions)
        for each in self.lists[1:]:
            outer, inner = _meeting(lower, upper, each.boxes)
            lower = np.maximum(lower[outer], each.boxes.lower[inner])
            upper = np.minimum(upper[outer], each.boxes.upper[inner])
            members = np.column_stack([members[outer], start + inner])
            start += len(each.boxes.actions)
        levels = np.concatenate([each.boxes.actions for each in self.lists])[members]
        return Boxes(lower, upper, self.table[tuple(levels.T)]), members


def _meeting(lower: Floats, upper: Floats, boxes: Boxes) -> tuple[Integers, Integers]:
    """Pair each box with the `boxes` that it meets, up to one that holds it all and so hides the rest."""
    partners, count = [], 0
    for low, high in zip(lower, upper, strict=True):
        last = ((boxes.lower <= low) & (high <= boxes.upper)).all(axis=1).argmax()
        meets = (np.maximum(boxes.lower, low) < np.minimum(boxes.upper, high)).all(axis=1)
        partners.append(np.flatnonzero(meets[: last + 1]))
        if (count := count + len(partners[-1])) > MAX_FLAT_BOXES:
            raise InputError(
                f"The lists' rules meet in over {MAX_FLAT_BOXES:,} ways, which is the limit. Use fewer rules."
            )
    return np.repeat(np.arange(len(lower)), list(map(len, partners))), np.concatenate(partners)


def law_of(
    lists: Sequence[InputList], table: object, labels: tuple[Label, ...]
) -> tuple[Law, tuple[Label, ...]]:
    """Give the law whose `table` is of labels, and `labels` followed by those that only the table has."""
    names, entries = [each.name for each in lists], np.array(table, dtype=object)
    if not 0 < len(names) <= MAX_INPUTS or not all(names) or len(set(names)) < len(names):
        raise InputError(f"The lists are named {names}. Give up to {MAX_INPUTS}, each with its input's name.")
    lists = [each._replace(levels=check_labels(each.levels)) for each in lists]
    for name, levels, _ in lists:
        if not 0 < len(levels) == len(set(levels)):
            raise InputError(f"The levels of {name} are {list(levels)}. Give at least one, and each once.")
    if entries.shape != (shape := tuple(len(each.levels) for each in lists)):
        raise InputError(
            f"The table has shape {entries.shape}. Give a label for each combination of levels, in shape {shape}."
        )
    labels = tuple(dict.fromkeys(check_labels([*labels, *entries.flat])))
    position = {label: code for code, label in enumerate(labels)}
    codes = np.array([position[label] for label in entries.flat]).reshape(shape)
    if len(lists) == 1:
        boxes = lists[0].boxes
        return Law.single(boxes._replace(actions=codes[boxes.actions]), labels), labels
    return Law(tuple(lists), codes), labels
