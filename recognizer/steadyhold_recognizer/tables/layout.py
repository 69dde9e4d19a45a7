"""Finding the data in a delimited file, and the names above it.

The data ends the file, so the last rows show which columns hold values. It starts at the first row that has
values in all of those. The names are in the nearest rows above that have words there instead.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from steadyhold_core.errors import InputError
from steadyhold_recognizer.names import generated_names, is_action_word, places_named
from steadyhold_recognizer.tables.cells import is_gap, is_number, is_value, quoted, read_text

Row = list[str]

# In order of preference: 0,5;1,5 holds two numbers under either a semicolon or a comma.
_DELIMITERS = "\t;,|"
_DTCONTROL = re.compile(r"#(NON-)?PERMISSIVE\W*", re.IGNORECASE)
_LAST_ROWS = 7
_STRETCHES, _LINES_A_STRETCH = 30, 10


@dataclass(frozen=True)
class FileLayout:
    delimiter: str
    names: list[str]
    """The file's own, or else x0, x1, ..."""
    lines_above: int
    sample: list[Row]
    """Stretches of rows from all over the data, in order, none shorter than `names`."""
    inputs: int = 0
    """How many of the last columns the file declares to be the action."""
    valued: frozenset[int] = frozenset()
    """The columns of numbers and dates, which no row may lack."""
    passed_over: list[str] = field(default_factory=list)

    def cells(self, column: int) -> list[str]:
        return [row[column].strip() for row in self.sample if not is_gap(row[column])]


def is_filler(row: Row) -> bool:
    """Tell whether a row is empty or a comment."""
    return not "".join(row).strip() or row[0].startswith("# ") or (row[0] == "#" and len(row) > 1)


def find_layout(lines: list[str], expected: Sequence[str]) -> FileLayout:
    """`expected` are names that the caller will ask for. Closing lines of words are taken off `lines`."""
    delimiter = _find_delimiter(lines)
    if lines and _DTCONTROL.fullmatch(lines[0]):
        sizes = re.fullmatch(r"#BEGIN\s+([1-9]\d{0,3})\s+([1-9]\d{0,3})\W*", "".join(lines[1:2]))
        if not sizes:
            raise InputError("line 2: dtControl's CSV needs '#BEGIN N M' here, for N states and M inputs.")
        names = [*generated_names(int(sizes[1])), *(f"u{index}" for index in range(int(sizes[2])))]
        return FileLayout(delimiter, names, 2, _sample(lines, 2, delimiter, len(names), 0), int(sizes[2]))

    rows = [row for _, row in split(lines[-100 * _LAST_ROWS :], delimiter) if _valued(row)][-_LAST_ROWS:]
    if not rows:
        raise InputError(
            "it is empty, or ends with no row of numbers. It needs a row for each state: its features, then "
            "the action, apart by commas, semicolons, tabs or spaces."
        )
    shapes = Counter((_valued(row), len(row)) for row in rows)
    valued, width = max(shapes, key=lambda shape: (shapes[shape] * len(shape[0]), shape[1]))
    expected = [part for name in expected for part in name.split(",") if part]
    above: list[tuple[int, Row]] = []
    for start, row in split(lines, delimiter):
        if _valued(row) >= valued and len(row) >= width:
            break
        above.append((start, row))
    rows = [[] if is_filler(row) else row for _, row in above]
    if (header := _find_header(rows, valued, width, expected)) is None:
        rows = [_uncommented(row, delimiter, width) for _, row in above]
        header = _find_header(rows, valued, width, expected)
    if header is None:
        names, between = list(generated_names(width)), above
    else:
        names, between = list(map(read_text, rows[header])), above[header + 1 :]
    passed_over: list[str] = []
    while (
        0 in valued and len(lines) > start + 1 and re.match(r'[^\W\d][^"]*$', lines[-1])
    ):  # Such as a total.
        passed_over.insert(0, f"line {len(lines)}, below the data: {quoted(lines.pop().strip())}")
    for line, row in between:
        # Units have words where the data has values. A short first line of values was joined too late.
        is_data = _is_damaged_data(row, valued, width)
        if is_data and (line or len(row) >= width):
            start = line
            break
        if is_data or (header is not None and not is_filler(row)):
            passed_over.append(f"line {line + 1}, above the data: {quoted(lines[line].strip())}")
    sample = _sample(lines, start, delimiter, len(names), max(valued))
    has_fractions = {"." in cell for row in sample[1:] for cell in row[:2]} == {True}
    if header is None and has_fractions and sample[0][:2] == ["0", "1"]:  # As pandas names unnamed columns.
        raise InputError(f"line {start + 1} may number the columns or be a state. Start with a row of names.")
    return FileLayout(delimiter, names, start, sample, 0, valued, passed_over)


def split(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, Row]]:
    """Give each row, less its empty last cells, with the number of lines above it."""
    reader, above = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 0
    with suppress(csv.Error):  # Reading the data reports it, with its line.
        for row in reader:
            while row and not row[-1].strip():
                row.pop()
            yield above, row
            above = reader.line_num


def _sample(lines: list[str], start: int, delimiter: str, width: int, last_value: int) -> list[Row]:
    last = max(len(lines) - _LINES_A_STRETCH, start)
    firsts = (start + (last - start) * step // _STRETCHES for step in range(_STRETCHES + 1))
    chosen = sorted({line for first in firsts for line in range(first, first + _LINES_A_STRETCH)})
    rows = (row for _, row in split((lines[line] for line in chosen if line < len(lines)), delimiter))
    return [
        row + [""] * (width - len(row))
        for row in rows
        if len(row) > last_value and not is_filler(row) and any(map(is_value, row))
    ]


def _find_delimiter(lines: list[str]) -> str:
    last = list(islice((line for line in reversed(lines) if re.search(r"\d", line)), 3 * _LAST_ROWS))[::-1]
    if last and "," not in lines[0] and all(map(is_number, last[1:] or last)):
        return ";"  # One column, so its commas are decimal.
    numbers = {it: sum(sum(map(is_number, row)) for _, row in split(last, it)) for it in _DELIMITERS}
    return max(numbers, key=numbers.__getitem__) if any(numbers.values()) else " "


def _valued(row: Row) -> frozenset[int]:
    return frozenset(() if is_filler(row) else (index for index, cell in enumerate(row) if is_value(cell)))


def _has_words(row: Row, valued: frozenset[int]) -> bool:
    cells = [cell for index, cell in enumerate(row) if index in valued and cell.strip()]
    return bool(cells) and not any(is_value(cell) or is_gap(cell) for cell in cells)


def _is_damaged_data(row: Row, valued: frozenset[int], width: int) -> bool:
    if is_filler(row) or _has_words(row, valued):
        return False
    # A short row such as "Rate,100" is a detail of the export.
    return len(row) >= width or is_number(row[0]) or not row[0].strip()


def _find_header(above: list[Row], valued: frozenset[int], width: int, expected: Sequence[str]) -> int | None:
    """Pick the row of names from among titles, details of the export, group names and units."""
    known = {at for at, row in enumerate(above) if len(row) >= width and _names_any(row, expected)}
    wordy = [at for at, row in enumerate(above) if _has_words(row, valued) and len(row) >= min(width, 2)]
    block = {index for rank, index in enumerate(reversed(wordy)) if index == wordy[-1] - rank}

    def likelihood(index: int) -> tuple[bool, ...]:
        names = [cell.strip() for cell in above[index]]
        fits = len(names) >= width and all(names[1:]) and len(set(names)) == len(names)
        return index in known, index in wordy, index in block, fits, len(names) == width

    # Of equals the first wins, since units stand below names.
    return max(sorted(known.union(wordy)), key=likelihood, default=None)


def _names_any(row: Row, expected: Sequence[str]) -> bool:
    return any(map(is_action_word, row)) or any(places_named(name, row) for name in expected)


def _uncommented(row: Row, delimiter: str, width: int) -> Row:
    """Give the names in a comment that has one for each column, as NumPy writes them; no cells for another."""
    names = row[1:] if row[:1] == ["#"] and delimiter == " " else [it.removeprefix("# ") for it in row]
    return names if len(names) == width else []
