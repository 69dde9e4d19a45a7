"""An ordered list of boxes: as arrays for computing, and as rules for people."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.errors import InputError, suggest
from steadyhold_recognizer.states import Label, as_numbers, number

_MOST_RULES_READ = 30
_KEPT_CLEAR = 0.02
"""The share of a face's room, at either end, in which it is not put for the sake of a shorter number."""


class Boxes(NamedTuple):
    """Box r is `lower[r] < x <= upper[r]`; `actions[r]` is a position in the recognizer's labels."""

    lower: Floats
    upper: Floats
    actions: Integers

    def narrowed(self) -> tuple["Boxes", Integers]:
        """Give the same boxes over the columns that have faces, and those columns. There is at least one."""
        has_faces = (np.isfinite(self.lower) | np.isfinite(self.upper)).any(axis=0)
        columns = np.flatnonzero(has_faces) if has_faces.any() else np.zeros(1, np.int64)
        return Boxes(
            self.lower.take(columns, axis=1), self.upper.take(columns, axis=1), self.actions
        ), columns

    def meeting(self, low: Floats, high: Floats) -> "Boxes":
        """Give those that may meet some of these closed boxes."""
        near = ((self.lower < high.max(axis=0)) & (self.upper >= low.min(axis=0))).all(axis=1)
        return Boxes(self.lower[near], self.upper[near], self.actions[near])

    def spread(self, columns: ArrayLike, width: int) -> "Boxes":
        """Give the same boxes over `width` columns, of which their own are `columns`."""
        lower, upper = (np.full((len(self.actions), width), side) for side in (-np.inf, np.inf))
        lower[:, np.asarray(columns)], upper[:, np.asarray(columns)] = self.lower, self.upper
        return Boxes(lower, upper, self.actions)

    def rules(self, labels: Sequence[Label], input_name: str = "") -> tuple["Rule", ...]:
        lower, upper = self.lower.view(), self.upper.view()
        lower.flags.writeable = upper.flags.writeable = False
        return tuple(map(Rule, lower, upper, (labels[action] for action in self.actions), repeat(input_name)))


@dataclass(frozen=True, eq=False)
class Rule:
    """Take `action` if `lower < state <= upper` in every feature and signal. An open side is infinite."""

    lower: Floats
    upper: Floats
    action: Label
    input: str = ""
    """Where each input has its own list, the input whose level `action` is."""

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Rule)
            and (self.action, self.input) == (other.action, other.input)
            and np.array_equal(self.lower, other.lower)
            and np.array_equal(self.upper, other.upper)
        )

    def conditions(self, names: Sequence[str]) -> list[str]:
        """Word the faces, feature by feature. Each number reads back as the same double."""
        worded = []
        for name, lower, upper in zip(names, self.lower, self.upper, strict=True):
            if lower > -np.inf and upper < np.inf:
                worded.append(f"{number(lower)} < {name} <= {number(upper)}")
            elif lower > -np.inf:
                worded.append(f"{name} > {number(lower)}")
            elif upper < np.inf:
                worded.append(f"{name} <= {number(upper)}")
        return worded

    def describe(self, names: Sequence[str]) -> str:
        conditions = " and ".join(self.conditions(names))
        action = f"{self.input} = {self.action}" if self.input else self.action
        return f"if {conditions} then {action}" if conditions else f"otherwise {action}"


def readable_face(low: float, high: float, share: float = 0.5) -> float:
    """Give the shortest decimal about `share` of the way through `low <= x < high`, so that rules read well."""
    aim, slack = low * (1 - share) + high * share, high / 20 - low / 20
    if not low <= aim < high:  # Adjacent doubles.
        return low
    candidates = chain([0.0], (float(f"{aim:.{digits}e}") for digits in range(17)))
    return next(short for short in candidates if abs(short - aim) <= slack and low <= short < high)


def roundest_face(low: float, high: float, share: float = 0.5) -> float:
    """Give the shortest decimal well inside `low <= x < high`; of several, the nearest to `share` of the way."""
    aim, slack = low * (1 - share) + high * share, high * _KEPT_CLEAR - low * _KEPT_CLEAR
    if low + slack < 0 < high - slack:
        return 0.0
    for digits in range(16):
        near = (float(f"{value:.{digits}e}") for value in (aim, low / 2 + high / 2))
        if (short := next((it for it in near if low + slack < it < high - slack), None)) is not None:
            return short
    return readable_face(low, high, share)


def face_placer(rules: int) -> Callable[[float, float, float], float]:
    """In a long list, which nobody reads, round numbers are not worth the accuracy that they cost."""
    return roundest_face if rules <= _MOST_RULES_READ else readable_face


def check_rules(rules: Sequence[Rule], labels: Sequence[Label], limits: tuple[Floats, Floats]) -> Boxes:
    """Turn rules into arrays, if they decide every state and keep their faces within `limits`."""
    least, most = limits
    lower = as_numbers([rule.lower for rule in rules], "Faces")
    upper = as_numbers([rule.upper for rule in rules], "Faces")
    if not lower.shape == upper.shape == (len(rules), len(least)):
        raise InputError(
            f"Give at least one rule, each with {len(least)} lower and {len(least)} upper bounds."
        )
    # A face at the top of the range would part states that are the same once clipped to the range.
    sound = ((lower == -np.inf) | ((least <= lower) & (lower < most))) & (
        (upper == np.inf) | ((least <= upper) & (upper < most))
    )
    if not sound.all():
        rule, k = np.argwhere(~sound)[0]
        raise InputError(
            f"Rule {rule + 1} bounds feature {k} by {lower[rule, k]} and {upper[rule, k]}. A face must be "
            f"open, or lie in the precedents' range: from {least[k]} to below {most[k]}."
        )
    if np.isfinite([lower[-1], upper[-1]]).any():
        raise InputError(
            'The last rule has faces. It must be "otherwise", so that every state has an action.'
        )
    position = {label: code for code, label in enumerate(labels)}
    for count, action in enumerate((rule.action for rule in rules), 1):
        if action not in position:
            raise InputError(
                f"Rule {count} has the unknown action {action!r}. {suggest(str(action), map(str, labels))}"
            )
    return Boxes(lower, upper, np.array([position[rule.action] for rule in rules]))
