"""HTML for a notebook's cells. All text is escaped, and colours follow the notebook's theme."""

from collections.abc import Iterable, Sequence
from html import escape
from importlib import import_module
from typing import Any

import numpy as np

from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError

_MOST_ROWS = 60
_WIDTH, _HEIGHT = 480, 56


class Html(str):
    """Markup that is already safe."""


def table(caption: str, heads: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    listed = list(rows)
    if len(listed) > _MOST_ROWS:
        listed[_MOST_ROWS:] = [[f"and {len(listed) - _MOST_ROWS:,} more"]]
    lines = [_row("th", heads), *(_row("td", row) for row in listed)]
    return f"<p><b>{escape(caption)}</b></p><table>{''.join(lines)}</table>"


def strip(values: Floats, band: tuple[float, float] | None = None) -> Html:
    """A small picture of `values` against time, over a `band`. Each column of pixels keeps its extremes."""
    values = values[np.isfinite(values)]
    if not len(values):
        return Html()
    parts = np.array_split(values, min(len(values), _WIDTH))
    least, most = min([values.min(), *(band or ())]), max([values.max(), *(band or ())])

    def height(value: float) -> float:
        return float(2 + (_HEIGHT - 4) * (most / 2 - value / 2) / ((most / 2 - least / 2) or 1.0))

    points = " ".join(
        f"{across:.1f},{height(value):.1f}"
        for across, part in zip(np.linspace(0, _WIDTH, len(parts)), parts, strict=True)
        for value in part[sorted({part.argmin(), part.argmax()})]
    )
    shapes = f'<polyline points="{points}" fill="none" stroke="currentColor"/>'
    if band:
        top, depth = height(band[1]), height(band[0]) - height(band[1])
        shapes += f'<rect y="{top:.1f}" width="{_WIDTH}" height="{depth:.1f}" fill="#2E9E6B" opacity="0.25"/>'
    return Html(f'<svg width="{_WIDTH}" height="{_HEIGHT}" role="img">{shapes}</svg>')


def data_frame(columns: Iterable[tuple[str, Any]]) -> Any:
    """The first column is the index. Names may repeat, since users choose some of them."""
    try:
        pandas = import_module("pandas")
    except ImportError as error:
        raise InputError("A data frame needs pandas: pip install pandas.") from error
    names, values = zip(*columns, strict=True)
    frame = pandas.DataFrame(dict(enumerate(values[1:])), pandas.Index(values[0], name=names[0]))
    return frame.set_axis(list(names[1:]), axis=1)


def _row(tag: str, cells: Sequence[Any]) -> str:
    texts = (
        cell if isinstance(cell, Html) else escape(f"{cell:.4g}" if isinstance(cell, float) else str(cell))
        for cell in cells
    )
    return "<tr>" + "".join(f'<{tag} style="text-align:left">{text}</{tag}>' for text in texts) + "</tr>"
