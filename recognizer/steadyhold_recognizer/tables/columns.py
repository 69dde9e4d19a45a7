"""Which columns are the features, and which the action."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from steadyhold_core.errors import InputError, suggest
from steadyhold_recognizer.names import are_generated, is_action_word, name_key, places_named
from steadyhold_recognizer.tables.cells import decimal_mark, is_number, is_value, quoted, read_number
from steadyhold_recognizer.tables.layout import FileLayout

_CLOCK = re.compile(
    r"((sim|elapsed|date|unix|wall)?time(stamp|step)?|date|utc|elapsed|время|дата),?(.?s|sec)?"
)
_COUNTER = re.compile(r"step|tick|frame|sample|row|index|id|episode|run|epoch|iteration|seconds")
_REMARK = re.compile(r"unnamed:\d+|notes?|comments?|remarks?|description|примечание|комментарий")
_PICK = "Name the columns to use with --features (features= in Python)."
# Fewer rows than these may by chance rise evenly, rise at all, or all differ in their actions.
_EVEN_ROWS, _RISING_ROWS, _VARIED_ROWS = 5, 20, 16


class Request(NamedTuple):
    """The columns that a caller names. None leaves them to be found, and `action` is empty if none is needed."""

    features: Sequence[str] | None
    action: Sequence[str] | None
    inputs: Sequence[str] = ()
    """A plant's inputs, whose columns hold the action if none is named so."""
    may_go_by_place: bool = False


class Columns(NamedTuple):
    features: list[int]
    actions: list[int]
    left_out: list[int]
    is_action_guessed: bool


def choose(layout: FileLayout, request: Request) -> Columns:
    names, wanted = layout.names, request.features
    actions = _find_all(layout, request.action) if request.action else _declared_actions(layout, request)
    others = [index for index in range(len(names)) if index not in actions]
    by_place = wanted is not None and request.may_go_by_place and _lacks_names(layout, others, wanted)
    picked = [] if wanted is None or by_place else _find_all(layout, wanted)
    # Where no action is asked for, a last column of text can still be nothing else.
    if is_guessed := not actions and (request.action is None or not any(map(is_number, layout.cells(-1)))):
        actions = [
            it for it in others if not (it in picked or _is_remark(layout, it) or _is_clock(names[it]))
        ][-1:]
    left_out = []
    if not picked:
        others = [index for index in others if index not in actions]
        left_out = [] if len(others) == len(wanted or ()) else _bookkeeping(layout, others)
        picked = [index for index in others if index not in left_out]
    actions = [] if request.action == () else actions
    for index in set(picked) & set(actions):
        raise InputError(f"column {names[index]!r} cannot be both a feature and the action.")
    if not picked or (request.action is None and not actions):
        raise InputError(
            f"it needs a column for each feature and one for the action, but has: {', '.join(names)}."
        )
    for index in picked:
        if not names[index]:
            raise InputError(f"column {index + 1} has no name in the first row. Give it one. {_PICK}")
        _find(layout, names[index])  # Refuses two features of one name.
    if wanted and request.may_go_by_place and len(picked) != len(wanted):
        raise InputError(
            f"it has {len(picked)} columns of features where {len(wanted)} are needed. "
            f"Start it with a row of column names that has {', '.join(wanted)}."
        )
    return Columns(picked, actions, left_out, is_guessed)


def doubt_about(layout: FileLayout, columns: Columns, labels: int, rows: int) -> str:
    """Say why a column with so many different `labels` is unlikely to hold the action, if it is."""
    too_many = max(2 * rows / 3, _EVEN_ROWS - 1 if columns.is_action_guessed else _VARIED_ROWS)
    if not columns.actions or 1 < labels <= too_many:
        return ""
    kinds = {name: len(set(layout.cells(index))) for index, name in enumerate(layout.names)}
    likely = [
        it for it in sorted(kinds, key=kinds.__getitem__) if 1 < kinds[it] <= max(len(layout.sample) / 2, 2)
    ]
    return (
        f"the action's column, {layout.names[columns.actions[0]]}, has {labels:,} different value(s) in {rows:,} "
        f"rows, and rules choose among a few. Likelier columns: {', '.join(likely[:3]) or 'none'}. "
        "Name the action's with --action (synthesis.action_column in a scenario), or round it to a few levels."
    )


def _lacks_names(layout: FileLayout, columns: list[int], wanted: Sequence[str]) -> bool:
    if are_generated(wanted):  # They may be the file's own, beside an action that has no name either.
        return len(columns) > len(wanted) + 1 or not all(places_named(it, layout.names) for it in wanted)
    return are_generated([layout.names[index] for index in columns])


def _find(layout: FileLayout, name: str) -> int:
    found = places_named(name, layout.names)
    if not found:
        raise InputError(f"no column is named {name!r}. {suggest(name, layout.names)}")
    if len(found) > 1:
        raise InputError(f"columns {found[0] + 1} and {found[1] + 1} are both named {name!r}. Rename one.")
    return found[0]


def _find_all(layout: FileLayout, names: Sequence[str]) -> list[int]:
    """Look up a list of names, each of which may itself list several with commas."""
    parts = (part for it in names for part in ([it] if places_named(it, layout.names) else it.split(",")))
    return list(dict.fromkeys(_find(layout, part) for part in parts))


def _declared_actions(layout: FileLayout, request: Request) -> list[int]:
    names = layout.names
    if layout.inputs:
        return list(range(len(names) - layout.inputs, len(names)))
    named = [
        at for at, name in enumerate(names) if is_action_word(name) and name not in (request.features or ())
    ]
    named = [index for index in named if name_key(names[index]) == "action"] or named
    if len(named) > 1 and request.action is None:
        raise InputError(
            f"columns {named[0] + 1} and {named[1] + 1} could both be the action. "
            "Name one with --action (action= in Python)."
        )
    has_inputs = all(places_named(name, names) for name in request.inputs)
    return _find_all(layout, request.inputs) if has_inputs and not named else named


def _is_remark(layout: FileLayout, index: int) -> bool:
    is_empty = layout.sample and not any(row[index].strip() for row in layout.sample)
    return bool(is_empty or _REMARK.fullmatch(name_key(layout.names[index])))


def _is_clock(name: str) -> bool:
    return bool(_CLOCK.fullmatch(name_key(name)))


def _bookkeeping(layout: FileLayout, columns: list[int]) -> list[int]:
    """Give the remarks, clocks and counters. The last column left is a feature, even if it only rises."""
    rest = [index for index in columns if not _is_remark(layout, index)]
    return [it for it in columns if it not in rest or (len(rest) > 1 and _counts_rows(layout, it))]


def _counts_rows(layout: FileLayout, index: int) -> bool:
    """Tell a clock or a row number from a feature, and refuse where it could be either."""
    name, cells, is_clock = layout.names[index], layout.cells(index), _is_clock(layout.names[index])
    is_counter = _COUNTER.fullmatch(name_key(name)) or re.match(r"t(\b|_m?s$)", name)  # T is a temperature.
    values = [read_number(it, decimal_mark([it], "," if "," in it else ".")) for it in cells if is_number(it)]
    if cells and not values and name and not (is_clock or is_counter or all(map(is_value, cells))):
        raise InputError(f"column {name!r} holds text, such as {quoted(cells[0])}, not numbers. {_PICK}")
    if (cells and not values) or (not name and index == 0):
        return True
    steps = [after - before for before, after in pairwise(values)]
    rises, first_steps = all(step > 0 for step in steps), steps[: _EVEN_ROWS - 1]
    is_even = rises and len(values) >= _EVEN_ROWS and max(first_steps) < 1.5 * min(first_steps)
    if rises and (is_clock or is_counter or (is_even and index == 0 and values[:2] in ([0, 1], [1, 2]))):
        return True
    # A counter falls only to start again, where a measurement falls for a while.
    restarts = not any(one < 0 and other < 0 for one, other in pairwise(steps))
    counts = is_counter and restarts and sum(step >= 0 for step in steps) > 0.75 * len(steps)
    if is_clock or counts or is_even or (rises and len(values) >= _RISING_ROWS):
        raise InputError(f"column {name!r} may be the log's clock or counter, or else a feature. {_PICK}")
    return False
