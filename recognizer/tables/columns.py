"""Which columns are the features, and which the action."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from recognizer.errors import InputError, suggest
from recognizer.names import places_named
from recognizer.tables.cells import decimal_mark, is_gap, is_number, quoted, read_number
from recognizer.tables.layout import Layout, default_names

Names = str | Sequence[str]

_UNIT = r"([ _,]*(\[.*\]|\(.*\))|[ _,]+([mnuµ]?s|sec|seconds|utc|с))?"
_ACTION = re.compile(r"actions?|label|class|decision|действие|класс")
_CLOCK = re.compile(
    rf"((sim|elapsed|date|unix|wall)?[ _]?time([ _]?(stamp|step))?|date|utc|elapsed|время|дата){_UNIT}"
)
_COUNTER = re.compile(
    rf"(t|seconds|step|tick|frame|sample|row|index|id|no\.?|№|#|episode|run|epoch|iteration){_UNIT}"
)
_REMARK = re.compile(r"|unnamed: \d+|notes?|comments?|remarks?|description|примечание|комментарий")
_PICK = "Name the columns to use with --features (features= in Python)."


@dataclass(frozen=True)
class Columns:
    features: list[int]
    actions: list[int]
    left_out: list[int]


def choose(layout: Layout, features: Names | None, action: Names | None) -> Columns:
    """Pick the columns to learn from: those named, or else the usual ones."""
    picked = None if features is None else _find_all(layout, features)
    actions = _usual_actions(layout, picked or []) if action is None else _find_all(layout, action)
    if picked is None:
        picked, left_out = _usual_features(layout, actions)
    else:
        left_out = []
    for index in set(picked) & set(actions):
        raise InputError(f"column {layout.names[index]!r} cannot be both a feature and the action.")
    if not picked or not actions:
        raise InputError(
            f"it needs a column for each feature and one for the action, but has: {', '.join(layout.names)}."
        )
    for index in picked:
        if not layout.names[index]:
            raise InputError(f"column {index + 1} has no name in the first row. Give it one. {_PICK}")
        _find(layout, layout.names[index])  # Refuses two features of one name.
    return Columns(picked, actions, left_out)


def match(layout: Layout, feature_names: Sequence[str]) -> Columns:
    """Pick the columns that a recognizer asks for: by name or, where either side has none, by position."""
    count = len(feature_names)
    unnamed = list(feature_names) == default_names(count)
    if layout.named and (not unnamed or any(_matches(layout, name) for name in feature_names)):
        return Columns([_find(layout, name) for name in feature_names], [], [])
    if layout.named:
        actions = [index for index, name in enumerate(layout.names) if _ACTION.fullmatch(_key(name))]
        found = _usual_features(layout, actions)[0]
    else:
        found = list(range(len(layout.names) - layout.inputs))
        if not layout.inputs and len(found) == count + 1 and _ends_in_action(layout, unnamed):
            found.pop()
    if len(found) != count:
        raise InputError(
            f"it has {len(found)} columns of features where {count} are needed. "
            f"Start it with a row of column names that has {', '.join(feature_names)}."
        )
    return Columns(found, [], [])


def _ends_in_action(layout: Layout, fitted_without_names: bool) -> bool:
    """Tell whether the one spare column of a table with no names must be the last."""
    if not any(is_number(row[-1]) for row in layout.sample):
        return True
    decimal_commas = all(is_number(layout.delimiter.join(row)) for row in layout.sample)
    return fitted_without_names and not decimal_commas


def is_action_word(name: str) -> bool:
    return bool(_ACTION.fullmatch(_key(name)))


def _key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def _matches(layout: Layout, name: str) -> list[int]:
    return places_named(name, layout.names)


def _find(layout: Layout, name: str) -> int:
    found = _matches(layout, name)
    if not found:
        raise InputError(f"no column is named {name!r}. {suggest(name, layout.names)}")
    if len(found) > 1:
        raise InputError(f"columns {found[0] + 1} and {found[1] + 1} are both named {name!r}. Rename one.")
    return found[0]


def _find_all(layout: Layout, names: Names) -> list[int]:
    """Look up a list of names, each of which may itself list several with commas."""
    found = []
    for name in map(str, [names] if isinstance(names, str) else names):
        found += [_find(layout, part) for part in ([name] if _matches(layout, name) else name.split(","))]
    return list(dict.fromkeys(found))


def _usual_actions(layout: Layout, features: list[int]) -> list[int]:
    width = len(layout.names)
    if layout.inputs:
        return list(range(width - layout.inputs, width))
    free = [index for index in range(width) if index not in features]
    named = [index for index in free if _ACTION.fullmatch(_key(layout.names[index]))]
    named = [index for index in named if _key(layout.names[index]) == "action"] or named
    if len(named) > 1:
        raise InputError(
            f"columns {named[0] + 1} and {named[1] + 1} could both be the action. "
            "Name one with --action (action= in Python)."
        )
    return named or [index for index in free if not _is_aside(layout.names[index])][-1:]


def _is_aside(name: str) -> bool:
    return bool(_REMARK.fullmatch(_key(name)) or _CLOCK.fullmatch(_key(name)))


def _usual_features(layout: Layout, actions: list[int]) -> tuple[list[int], list[int]]:
    others = [index for index in range(len(layout.names)) if index not in actions]
    left_out = [index for index in others if len(others) > 1 and _is_bookkeeping(layout, index)]
    return [index for index in others if index not in left_out], left_out


def _is_bookkeeping(layout: Layout, index: int) -> bool:
    """Tell a log's clock, row number or remarks from a feature, and refuse where it could be either."""
    name = layout.names[index]
    cells = [row[index] for row in layout.sample if not is_gap(row[index])]
    numbers = [cell for cell in cells if is_number(cell)]
    clock, counter = _CLOCK.fullmatch(_key(name)), _COUNTER.fullmatch(_key(name))
    if _REMARK.fullmatch(_key(name)) and (name or index == 0 or not numbers):
        return True
    if cells and not numbers:
        if clock or counter:
            return True
        raise InputError(
            f"column {name!r} holds text, such as {quoted(cells[0])}, but features are numbers. {_PICK}"
        )
    if not (clock or counter):
        return False
    values = [read_number(cell, decimal_mark([cell], "," if "," in cell else ".")) for cell in numbers]
    steps = [after - before for before, after in pairwise(values)]
    if all(step > 0 for step in steps):
        return True
    if clock or sum(step >= 0 for step in steps) > 0.75 * len(steps):
        raise InputError(f"column {name!r} may be the log's clock or counter, or else a feature. {_PICK}")
    return False
