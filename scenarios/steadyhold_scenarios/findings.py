"""What a scenario did not have to state, as data and in words."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Findings:
    rest: dict[str, float]
    """For each input, the command that best keeps the target at rest."""
    cost: dict[str, list[float]] | None
    """The default cost, as a `[cost]` table would state it. None if the scenario has its own."""
    levels: dict[str, list[float]]
    """Those picked for each input that was given as a range."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def lines(self) -> list[str]:
        lines = [f"Resting input: {', '.join(f'{name} = {value:.6g}' for name, value in self.rest.items())}"]
        lines += [f"Levels of {name}: {_numbers(levels)}" for name, levels in self.levels.items()]
        if self.cost is not None:
            lines.append(f"Default cost, about that input: {_weights(self.cost)}")
        return lines

    def __str__(self) -> str:
        return "\n".join(self.lines)


def _weights(cost: Mapping[str, list[float]]) -> str:
    return ", ".join(
        f"{key} = {values[0]:.4g}" if len(set(values)) == 1 else f"{key} = [{_numbers(values)}]"
        for key, values in cost.items()
        if key != "rest" and (key != "switch" or any(values))
    )


def _numbers(values: Iterable[float]) -> str:
    return ", ".join(f"{value:.4g}" for value in values)
