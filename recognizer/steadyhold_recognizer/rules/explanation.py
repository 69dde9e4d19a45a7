"""Why a state got its action."""

from dataclasses import dataclass

from steadyhold_core.arrays import Floats, Integers
from steadyhold_recognizer.states import Label

_PRECEDENTS_SHOWN = 3


@dataclass(frozen=True, eq=False)
class Explanation:
    action: Label
    rule: int
    """Position in `Recognizer.rules` of the rule that fired. Printed rules count from 1."""
    faces: list[str]
    """The conditions of the rules that fired, in words; none for "otherwise"."""
    radius: float
    """Scaled distance to the nearest state with another action."""
    in_range: bool
    """Whether the state lies within the precedents' range."""
    precedents: Integers
    """Positions in `Recognizer.precedents` of those that this rule decides, nearest first."""
    states: Floats
    """Their states."""
    signals: dict[str, float]
    """The value of each signal at the state."""
    fired: dict[int, str]
    """Each list's rule that fired, by position and in words. `rule` is the first of them."""

    def __str__(self) -> str:
        reason = " and ".join(self.faces) or "no other rule applies"
        if len(self.fired) == 1:
            lines = [f"{self.action}, by rule {self.rule + 1}: {reason}"]
        else:
            lines = [f"{self.action}, by", *(f"  rule {at + 1}: {words}" for at, words in self.fired.items())]
        if self.signals:
            lines.append(
                "Signals: " + ", ".join(f"{name} = {value:.6g}" for name, value in self.signals.items())
            )
        lines += [
            f"Distance to another action: {self.radius:.3g} (scaled)",
            f"Precedents that this rule decides: {len(self.precedents)}",
            *(f"  ({', '.join(map('{:.6g}'.format, state))})" for state in self.states[:_PRECEDENTS_SHOWN]),
        ]
        if not self.in_range:
            lines.append("The state lies outside the range of the precedents.")
        return "\n".join(lines)
