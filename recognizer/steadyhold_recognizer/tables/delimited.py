"""Reading the rows of a delimited file, a batch at a time."""

import csv
import io
from array import array
from collections import defaultdict
from itertools import chain, count, filterfalse
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadyhold_core.errors import InputError
from steadyhold_core.progress import task_if
from steadyhold_recognizer.tables.cells import (
    check_label,
    file_decimal_mark,
    is_gap,
    quoted,
    read_labels,
    read_number,
)
from steadyhold_recognizer.tables.columns import Columns
from steadyhold_recognizer.tables.layout import FileLayout, Row, is_filler, split

_BATCH_LINES = 8192
_MANY_LINES = 100_000
_SWAP_MARKS = str.maketrans(",.", ".,")


class RowReader:
    """NumPy reads the clean batches. Any other goes cell by cell, which repairs it or finds the fault."""

    def __init__(self, lines: list[str], layout: FileLayout, columns: Columns, decimal: str | None) -> None:
        self._lines, self._layout, self._features = lines, layout, columns.features
        used = columns.features + columns.actions
        self._decimal = decimal or file_decimal_mark(list(map(layout.cells, used)), layout.delimiter)
        self._least_cells = 1 + max(chain(used, layout.valued))
        self._values, self._codes = array("d"), {index: array("i") for index in columns.actions}
        self._code_of = {index: defaultdict[str, int](count().__next__) for index in columns.actions}

    def read(self) -> tuple[NDArray[np.float64], NDArray[Any], NDArray[Any]]:
        """Give the states, the labels, and each row's place among those."""
        lines, start = self._lines, self._layout.lines_above
        with task_if(len(lines) > _MANY_LINES, "Reading the table") as report:
            while start < len(lines):
                # The last line, which may be cut short, is a batch of its own.
                end = max(min(start + _BATCH_LINES, len(lines) - 1), start + 1)
                start = end if self._read_clean(lines[start:end]) else self._read_by_cell(start, end)
                report(start / len(lines))
        return np.frombuffer(self._values).reshape(-1, len(self._features)), *self._actions()

    def _read_clean(self, batch: list[str]) -> bool:
        batch, delimiter = list(filterfalse(str.isspace, batch)), self._layout.delimiter
        text = "".join(batch)
        # NumPy knows nothing of comments, spaces before a quote, or a quote that the next batch closes.
        if "#" in text or ' "' in text or text.count('"') % 2 or not text:
            return False
        swap = _SWAP_MARKS if self._decimal == "," else {}
        kinds = dict.fromkeys(self._features, "f8") | dict.fromkeys(self._codes, "O")
        try:
            width = len(
                batch[0].split() if delimiter == " " else next(csv.reader(batch, delimiter=delimiter))
            )
            rows = np.loadtxt(
                io.StringIO(text.translate(swap), newline="") if swap else batch,
                dtype=[
                    (str(index), kinds.get(index, "U1")) for index in range(max(width, self._least_cells))
                ],
                delimiter=None if delimiter == " " else delimiter.translate(swap),
                comments=None,
                quotechar='"',
                ndmin=1,
            )
        except (ValueError, csv.Error):
            return False
        states = np.column_stack([rows[str(index)] for index in self._features])
        has_spare_cells = any(any(rows[str(index)]) for index in range(len(self._layout.names), width))
        if len(rows) != len(batch) or not np.isfinite(states).all() or has_spare_cells:
            return False
        cells = {index: rows[str(index)].tolist() for index in self._codes}
        distinct = {index: dict.fromkeys(column) for index, column in cells.items()}
        if any(is_gap(cell) or cell.startswith(" '") for cell in chain(*distinct.values())):
            return False
        for index, codes in self._codes.items():
            code_of = {cell: self._code_of[index][cell.translate(swap)] for cell in distinct[index]}
            codes.fromlist(list(map(code_of.__getitem__, cells[index])))
        self._values.frombytes(states.tobytes())
        return True

    def _read_by_cell(self, start: int, end: int) -> int:
        """Give the number of lines read in all: a quoted cell may run on past `end`."""
        lines, layout = self._lines, self._layout
        source = map(lines.__getitem__, range(start, len(lines)))
        reader = csv.reader(source, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
        while (line := start + reader.line_num + 1) <= end:
            row: Row = []
            try:
                row = next(reader)
                # Logs that were joined repeat their names.
                if not is_filler(row) and list(map(str.strip, row[: len(layout.names)])) != layout.names:
                    self._read_row(row, line)
            except (csv.Error, InputError) as error:
                is_cut = 0 < len(row) < self._least_cells or not lines[-1].endswith(("\n", "\r"))
                if not (line == len(lines) and is_cut and self._values):
                    quotes = f"line {line}: {error}. Check that its quotes come in pairs."
                    raise InputError(quotes if isinstance(error, csv.Error) else error) from None
                layout.passed_over.append(f"line {line}, an incomplete last row: {quoted(lines[-1].strip())}")
        return start + reader.line_num

    def _read_row(self, row: Row, line: int) -> None:
        names, state = self._layout.names, []
        if len(row) < self._least_cells or "".join(row[len(names) :]).strip():
            advice = "Give each row a cell for every column, or remove the line."
            if len(row) > len(names) and self._layout.delimiter == ",":
                advice = "Put quotes around text with commas, and around numbers with decimal commas."
            raise InputError(
                f"line {line} has {len(row)} cell(s), for the columns {', '.join(names)}. {advice}"
            )
        try:
            for index in self._features:
                state.append(read_number(row[index], self._decimal))
            for index, known in self._code_of.items():
                if row[index] not in known:
                    check_label(row[index])
        except InputError as error:
            raise InputError(f"line {line}, column {index + 1} ({names[index]}): {error}") from None
        self._values.fromlist(state)
        for index, codes in self._codes.items():
            codes.append(self._code_of[index][row[index]])

    def _first_line(self, cell: str) -> int:
        rows = split(self._lines[self._layout.lines_above :], self._layout.delimiter)
        return self._layout.lines_above + 1 + next((at for at, row in rows if cell in map(str.strip, row)), 0)

    def _actions(self) -> tuple[NDArray[Any], NDArray[Any]]:
        if not self._codes or not self._values:
            return np.empty(0), np.empty(0, int)
        labels = [read_labels(list(it), self._first_line, self._decimal) for it in self._code_of.values()]
        codes: list[NDArray[Any]] = [np.frombuffer(each, dtype=np.intc) for each in self._codes.values()]
        joint, names = codes[0], labels[0]
        # Several columns make one label, such as "(0.5, -1)".
        for part, code in zip(labels[1:], codes[1:], strict=True):
            pairs, joint = np.unique(joint.astype(np.int64) * len(part) + code, return_inverse=True)
            names = np.array([f"{names[pair // len(part)]}, {part[pair % len(part)]}" for pair in pairs])
        return names if len(labels) == 1 else np.array([f"({name})" for name in names]), joint
