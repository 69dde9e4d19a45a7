"""What one cell means: a number, a label, or a gap."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadyhold_core.errors import InputError

TEXT_MARK = "'"
"""In a spreadsheet, and here, a leading apostrophe says that the rest is text, exactly as it stands."""

_GAP = re.compile(r"|[+-]?(nan|inf|infinity)|n/?a|<na>|#(n/a|н/д|[^\W\d]+(/0)?[!?])", re.IGNORECASE)
_CODE = re.compile(r"0\d+")  # Such as the thruster mask 0101, whose zeros matter.


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    # Only a decimal part shows that 1,234.5 has a thousands mark: 1,234 alone could be either.
    grouped = rf"\d{{1,3}}(?:[{thousands}]\d{{3}})+[{decimal}]\d+"
    spaced = rf"\d{{1,3}}(?:[\u00a0\u202f]\d{{3}})+(?:[{decimal}]\d+)?"
    plain = rf"(?:\d+(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+−-]?\d+)?"
    return re.compile(rf"[+−-]?(?:{plain}|{grouped}|{spaced})")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_ANY_NUMBER = re.compile("|".join(pattern.pattern for pattern in _NUMBER.values()))
_TO_PYTHON = {
    ".": str.maketrans("−", "-", ",\u00a0\u202f"),
    ",": str.maketrans("−,", "-.", ".\u00a0\u202f"),
}
_EITHER_MARK = re.compile(r"[+−-]?[1-9]\d{0,2}[.,]\d{3}")


def is_number(cell: str) -> bool:
    """Tell whether `cell` is a number with either decimal mark."""
    return _ANY_NUMBER.fullmatch(cell.strip()) is not None


def is_value(cell: str) -> bool:
    """Tell whether `cell` is a number, a date or a time of day."""
    return is_number(cell) or re.match(r"\s*\d+(:|[-/.]\w+[-/.])\d", cell) is not None


def is_gap(cell: str) -> bool:
    """Tell whether `cell` is empty, or holds what programs write in place of a value."""
    return _GAP.fullmatch(cell.strip()) is not None


def decimal_mark(cells: Iterable[str], otherwise: str = ".") -> str:
    """Find the decimal mark from the first number that can be read in only one way."""
    for cell in map(str.strip, cells):
        marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell)]
        if len(marks) == 1 and not _EITHER_MARK.fullmatch(cell):
            return marks[0]
    return otherwise


def file_decimal_mark(columns: Sequence[Sequence[str]], delimiter: str) -> str:
    """As `decimal_mark`, but refuse 950 above 1.250 where semicolons hint that a point may part thousands."""
    mark = decimal_mark(chain(*columns), otherwise="")
    for cells in columns if delimiter == ";" and not mark else ():
        unsure = [cell for cell in cells if "." in cell and _EITHER_MARK.fullmatch(cell)]
        if unsure and any(cell.isdigit() and len(cell) == 3 for cell in cells):
            raise InputError(
                f"the point in {unsure[0]!r} may be decimal or part thousands. Remove the thousands "
                "separators, or give --decimal '.'."
            )
    return mark or "."


def read_number(cell: str, decimal: str) -> float:
    """Give the nearest double. The error says what is wrong, but not where."""
    text = cell.strip()
    if _NUMBER[decimal].fullmatch(text):
        value = float(text.translate(_TO_PYTHON[decimal]))
        if math.isfinite(value):
            return value
        raise InputError(f"{quoted(text)} is too large for a double.")
    if is_number(text):
        raise InputError(
            f"{quoted(text)} does not fit the decimal mark {decimal!r}, so it may hold a thousands separator "
            "or a decimal comma or point. Write all numbers one way with no thousands separators; "
            "if they have decimal commas, give --decimal ','."
        )
    found = f"{quoted(text)} is not a finite number" if text else "the cell is empty"
    raise InputError(f"{found}. Put a number such as -1{decimal}5 there, or remove the row.")


def check_label(cell: str) -> None:
    if is_gap(cell):
        found = f"{quoted(cell.strip())} stands for a missing value" if cell.strip() else "the cell is empty"
        raise InputError(f"{found}. Put the action there, or remove the row.")


def read_labels(cells: Sequence[str], line_of: Callable[[str], int], decimal: str) -> NDArray[Any]:
    """Turn a column's distinct cells into integers, floats or else text."""
    texts = [cell.strip() for cell in cells]
    decimal = decimal_mark(texts, decimal)
    if all(_NUMBER[decimal].fullmatch(text) and not _CODE.fullmatch(text) for text in texts):
        plain = [text.translate(_TO_PYTHON[decimal]) for text in texts]
        floats = np.array([float(text) for text in plain])
        if (floats != np.trunc(floats)).any() and np.isfinite(floats).all():
            return floats
        if (np.abs(floats) < 2.0**63).all():
            # Decimal keeps the digits that a double loses, but refuses a zero with a huge exponent.
            exact = [round(Decimal(text)) if value else 0 for text, value in zip(plain, floats, strict=True)]
            return np.array(exact, dtype=np.int64)
        if np.isfinite(floats).all() and not all(text.lstrip("+-").isdigit() for text in plain):
            return floats

    labels = [read_text(cell) for cell in cells]
    spellings: dict[str, str] = {}
    for label in (label for cell, label in zip(cells, labels, strict=True) if not _is_marked(cell)):
        if (other := spellings.setdefault(spelling_key(label), label)) != label:
            raise InputError(
                f"line {line_of(label)}: the action {quoted(label)} is spelt {quoted(other)} on line "
                f"{line_of(other)}. Spell it one way or, if these are two actions, put {TEXT_MARK} before one."
            )
    return np.array(labels)


def read_text(cell: str) -> str:
    return cell[1:] if _is_marked(cell) else unicodedata.normalize("NFC", cell.strip())


def needs_mark(text: str) -> bool:
    """Tell whether a spreadsheet, or `read_text`, would take the bare `text` for anything else."""
    return bool(text) and (
        text[0] in "=+-@#'"
        or text != unicodedata.normalize("NFC", text.strip())
        or is_number(text)
        or is_gap(text)
    )


def _is_marked(cell: str) -> bool:
    return len(cell) > 1 and cell[0] == TEXT_MARK


def spelling_key(label: str) -> str:
    """Give what is common to slips of one word. Short labels, such as x and X, differ on purpose."""
    key = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
    return key if len(key) > 2 else label


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:57]}...")
