"""A report's sections as a page, as plain data and as the rows of a CSV file."""

import math
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from steadyhold.report.document import SHARE, Block, Cell, Listing, Note, Section, Tabular

FORMAT = "steadyhold-report"
VERSION = 1
CSV_HEADER = ("section", "table", "row", "column", "value", "unit")

_MOST_ROWS_ON_PAGE = 300
_MOST_LISTED_CHARACTERS = 100_000


def as_html(
    heading: Mapping[str, Any], sections: Mapping[str, Section], pictures: Mapping[str, bytes]
) -> str:
    environment = Environment(
        loader=PackageLoader("steadyhold.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "alignments": _alignments,
        "units_once": _units_once,
    }
    environment.tests["leading"] = _leads
    return environment.get_template("report.html").render(
        **heading,
        sections=sections,
        leading=[block for section in sections.values() for block in section.blocks if _leads(block)],
        pictures={name: b64encode(picture).decode() for name, picture in pictures.items()},
        most_characters=_MOST_LISTED_CHARACTERS,
    )


def as_data(heading: Mapping[str, Any], sections: Mapping[str, Section]) -> dict[str, Any]:
    parts = {key: _section_data(section) for key, section in sections.items()}
    return {"format": FORMAT, "version": VERSION, **heading, "sections": parts}


def as_rows(sections: Mapping[str, Section]) -> Iterator[list[Any]]:
    for key, section in sections.items():
        for table in (block for block in section.blocks if isinstance(block, Tabular)):
            for name, *cells in table.cells:
                for column, cell in zip(table.columns[1:], cells, strict=True):
                    yield [key, table.key, _value(name), column, _value(cell), cell.unit]


def _leads(block: Block) -> bool:
    return isinstance(block, Tabular) and block.place == "first page"


def _section_data(section: Section) -> dict[str, Any]:
    data: dict[str, Any] = {"title": section.title, "text": [], "left_out": [], "tables": {}}
    for block in section.blocks:
        if isinstance(block, str):
            data["text"].append(block)
        elif isinstance(block, Note):
            data["left_out"].append(block.text)
        elif isinstance(block, Listing):
            data[block.key] = block.text
        elif isinstance(block, Tabular):
            data["tables"][block.key] = {
                "title": block.title,
                "caption": block.caption,
                "rows": [dict(zip(block.columns, map(_value, row), strict=True)) for row in block.cells],
                "units": [
                    {column: cell.unit for column, cell in zip(block.columns, row, strict=True) if cell.unit}
                    for row in block.cells
                ],
            }
    return data


def _value(cell: Cell) -> Any:
    value = cell.value.item() if isinstance(cell.value, np.generic | np.ndarray) else cell.value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _units_once(table: Tabular) -> Tabular:
    """The table as the page has it: a unit that a whole column or row shares is stated once."""
    rows = table.cells[:_MOST_ROWS_ON_PAGE]

    def units(cells: Sequence[Cell]) -> set[str]:
        return {cell.unit for cell in cells if not isinstance(cell.value, str | None)}

    def shared(cells: Sequence[Cell]) -> str:
        return "".join(units(cells) - {SHARE})

    bare = [[cell if cell.unit == SHARE else replace(cell, unit="") for cell in row] for row in rows]
    columns = list(zip(*rows, strict=True))
    if table.is_facts or len(rows) < 2 or not any(map(shared, rows)):
        return replace(table, rows=rows)
    if all(len(units(column)) <= 1 for column in columns):
        named = zip(table.columns, map(shared, columns), strict=True)
        return replace(
            table, columns=[f"{name} ({unit})" if unit else name for name, unit in named], rows=bare
        )
    if all(len(units(row[1:]) - {""}) <= 1 for row in rows):
        bare = [
            [name, Cell(shared(row) or " ", tone="unit"), *rest]
            for row, (name, *rest) in zip(rows, bare, strict=True)
        ]
        return replace(table, columns=[table.columns[0], "Unit", *table.columns[1:]], rows=bare)
    return replace(table, rows=rows)


def _alignments(table: Tabular) -> list[str]:
    """A column with numbers is set to the right, and so are the words that stand in for them."""

    def is_figure(cell: Cell) -> bool:
        return not isinstance(cell.value, str) or cell.tone in ("good", "bad")

    columns = list(zip(*table.cells, strict=True))
    return ["name", *("figure" if any(map(is_figure, column)) else "words" for column in columns[1:])]
