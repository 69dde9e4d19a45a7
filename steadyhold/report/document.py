"""What a report is made of. The page, the JSON and the CSV are all written from these, so they cannot differ."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from steadyhold.phrases import amount, percent, share_digits
from steadyhold_core.confidence import round_down, round_up

if TYPE_CHECKING:
    from steadyhold.report.drawing import Chart

SHARE = "share"
"""The unit of a value from 0 to 1, which the page shows as a percentage."""

_FACTS = ("Item", "Value")
_MOST_OPEN_ROWS, _MOST_ROWS_ON_FIRST_PAGE, _MOST_OPEN_LINES = 10, 30, 15


@dataclass(frozen=True)
class Cell:
    """A number with its unit, or the words that stand in its place, such as "never settled"."""

    value: Any
    unit: str = ""
    tone: Literal["", "good", "bad", "code", "unit"] = ""
    signed: bool = False
    bound: Literal["", "lower", "upper"] = ""
    """The page rounds a bound outward. The JSON and the CSV have it exactly."""

    def __str__(self) -> str:
        if self.value is None or isinstance(self.value, str):
            return self.value or "–"
        sign = "+" if self.signed and self.value > 0 else ""
        value = self.value
        if self.bound:
            digits = share_digits(value) if self.unit == SHARE else _digits_shown(value)
            value = (round_down if self.bound == "lower" else round_up)(value, digits)
        return sign + (percent(value) if self.unit == SHARE else amount(value, self.unit))


@dataclass(frozen=True)
class Tabular:
    """Each row starts with its name. Bare values stand for cells with no unit."""

    key: str
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    caption: str = ""
    place: Literal["", "first page", "folded"] = ""
    """Where the page puts it. By default it stays in its section, and is folded if it is long."""

    @property
    def cells(self) -> list[list[Cell]]:
        return [[cell if isinstance(cell, Cell) else Cell(cell) for cell in row] for row in self.rows]

    @property
    def is_facts(self) -> bool:
        return self.columns == _FACTS

    @property
    def is_folded(self) -> bool:
        most = _MOST_ROWS_ON_FIRST_PAGE if self.place == "first page" else _MOST_OPEN_ROWS
        return self.place == "folded" or (not self.is_facts and len(self.rows) > most)

    @classmethod
    def of_facts(cls, key: str, title: str, facts: dict[str, Any], caption: str = "") -> "Tabular":
        return cls(key, title, _FACTS, list(facts.items()), caption)


@dataclass(frozen=True)
class Plot:
    key: str
    caption: str
    draw: Callable[[], "Chart"]


@dataclass(frozen=True)
class Note:
    """Says what is left out, and why."""

    text: str


@dataclass(frozen=True)
class Listing:
    """Text shown as it is, such as a file."""

    key: str
    title: str
    text: str

    @property
    def is_folded(self) -> bool:
        return self.text.count("\n") >= _MOST_OPEN_LINES


Block = str | Note | Tabular | Plot | Listing


@dataclass
class Section:
    title: str
    blocks: list[Block] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    """Plain sentences for the verdict on the first page."""


def at_most(value: float, unit: str) -> str:
    """An upper bound in words."""
    return str(Cell(value, unit, bound="upper"))


def _digits_shown(value: float) -> int:
    return len(str(int(abs(value)))) if 1e3 <= abs(value) < 1e6 else 4
