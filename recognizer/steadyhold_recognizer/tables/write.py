"""CSV that spreadsheets open safely and `read_table` reads back unchanged."""

import csv
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np

from steadyhold_core.files import PathLike, replacing
from steadyhold_recognizer.tables.cells import TEXT_MARK, needs_mark, spelling_key


def write_table(path: PathLike, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write a CSV file, whole or not at all. Floats are exact, and text that could be a formula is marked."""
    spellings: dict[str, str] = {}

    @cache
    def label(text: str) -> str:
        clashes = spellings.setdefault(spelling_key(text), text) != text
        return TEXT_MARK + text if clashes or needs_mark(text) else text

    def cell(value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        return label(value) if isinstance(value, str) else value

    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(TEXT_MARK + name if needs_mark(name) else name for name in map(str, header))
        writer.writerows(map(cell, row) for row in rows)
