"""Static controllers as SCOTS v0.2 saves them: a grid of states, each with the indices of its inputs."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from steadyhold_core.errors import InputError
from steadyhold_recognizer.tables.cells import quoted, read_number
from steadyhold_recognizer.tables.table import check_size

SIGNATURE = "#SCOTS:"

Lines = Iterator[tuple[int, str]]
Vectors = dict[tuple[str, str], list[float]]


def read_scots(text: list[str]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Give a row for each state and allowed input: the cell's centre, and the input's index."""
    lines = enumerate(map(str.strip, text), start=1)
    vectors = _read_vectors(lines)
    steps, lowers, shape = _grid(vectors, "STATE_SPACE")
    cells, inputs = _read_matrix(lines, shape, math.prod(_grid(vectors, "INPUT_SPACE")[2]))
    states = np.empty((len(cells), len(shape)))
    for axis, (step, lower, points) in enumerate(zip(steps, lowers, shape, strict=True)):
        cells, position = np.divmod(cells, points)  # The first axis varies fastest.
        used, where = np.unique(position, return_inverse=True)
        # Rounding far below the step turns 4e-16 and 3.1200000000000006 back into the 0 and 3.12 meant.
        digits = 10 - math.floor(math.log10(step))
        states[:, axis] = np.array([round(lower + at * step, digits) + 0.0 for at in used.tolist()])[where]
    return states, inputs


def _read_vectors(lines: Lines) -> Vectors:
    vectors: Vectors = defaultdict(list)
    space = vector = ""
    for number, line in lines:
        if line == "#MATRIX:DATA":
            return vectors
        if line.startswith(SIGNATURE):
            space = line.removeprefix(SIGNATURE)
        elif line.startswith("#VECTOR:") or line == "#END":
            vector = line.partition(":")[2]
        elif vector and line and not line.startswith("#"):
            try:
                vectors[space, vector].append(read_number(line, "."))
            except InputError as error:
                raise InputError(f"line {number}: {error}") from None
    raise InputError("it has no '#MATRIX:DATA' line. Give a SCOTS static controller, not a grid or a BDD.")


def _grid(vectors: Vectors, space: str) -> tuple[list[float], list[float], list[int]]:
    steps, lowers, uppers = (vectors[space, name] for name in ("ETA", "LOWER_LEFT", "UPPER_RIGHT"))
    if steps and len(steps) == len(lowers) == len(uppers) and min(steps) > 0:
        spans = [(upper - lower) / step for step, lower, upper in zip(steps, lowers, uppers, strict=True)]
        if min(spans) >= 0 and math.prod(span + 1 for span in spans) < 2**62:
            return steps, lowers, [round(span) + 1 for span in spans]
    raise InputError(
        f"its {space} is no grid. It needs ETA, LOWER_LEFT and UPPER_RIGHT of one length, "
        "with positive steps and the corners in order."
    )


def _read_matrix(lines: Lines, shape: list[int], inputs: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    cells, counts, allowed = array("q"), array("q"), array("q")
    states = math.prod(shape)
    for number, line in lines:
        if line == "#END":
            return np.repeat(np.asarray(cells), np.asarray(counts)), np.asarray(allowed)
        if not line or line.startswith("#BEGIN"):
            continue
        try:
            cell, *row = map(int, line.split())
            valid = 0 <= cell < states and (not row or (min(row) >= 0 and max(row) < inputs))
        except ValueError:
            valid = False
        if not valid:
            raise InputError(
                f"line {number}: found {quoted(line)}. A row is a state's index, below {states}, "
                f"then its inputs' indices, below {inputs}."
            )
        cells.append(cell)
        counts.append(len(row))
        allowed.fromlist(row)
        check_size(len(allowed), len(shape))
    raise InputError("it stops before '#END', so it was cut short. Copy or save it again.")
