"""Matching names: features to features or columns, and labels to actions.

Letter case, spacing and a unit in brackets do not matter. Whatever could be read in two ways is refused.
Place serves only where one side has no names.
"""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from steadyhold_core.errors import InputError, suggest

Actions = Mapping[str, Any] | Sequence[str]
"""Each action's name with its value, as in a scenario; or the names alone, where actions have no values."""

# A bare number in brackets, as in q[1], is an index.
_UNIT = re.compile(r"(.*?\S)[\s_,]*[(\[](?!\d+[)\]])(.*)[)\]]\s*", re.DOTALL)
_LONGEST_SYMBOL = 2
_VALUE_TOLERANCE = 1e-6  # A value may have passed through single precision.


def generated_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{place}" for place in range(count))


def are_generated(names: Sequence[Any]) -> bool:
    """Tell whether `names` only number the places, as Steadyhold and other libraries do where given none."""
    return all(re.fullmatch(f"(x|Column_)?{place}", str(name)) for place, name in enumerate(names))


def is_generated(name: str) -> bool:
    return bool(re.fullmatch(r"x\d+", name))


def name_key(name: str) -> str:
    """Give what is common to all the ways of writing a name."""
    return _parts(name)[0].casefold()


def unit_of(name: str) -> str:
    """Give the unit that a name has in brackets, if any."""
    return match[2].strip() if (match := _UNIT.fullmatch(name)) else ""


def is_action_word(name: str) -> bool:
    """Tell whether a column's name says only that it holds the action, and not what quantity that is."""
    return bool(re.fullmatch("actions?|label|class|decision|действие|класс", name_key(name)))


def places_named(name: str, offered: Sequence[str]) -> list[int]:
    """Give the places in `offered` that `name` could mean. An exact match rules out the others."""
    if name in offered:
        return [place for place, other in enumerate(offered) if other == name]
    word, unit = _parts(name)
    alike = {
        place: other_word
        for place, (other_word, other_unit) in enumerate(map(_parts, offered))
        # Degrees are not radians, nor is "level (left)" "level (right)".
        if other_word.casefold() == word.casefold() and (unit == other_unit or not (unit and other_unit))
    }
    # Symbols such as T and t differ on purpose.
    same_case = [place for place in alike if alike[place] == word and len(word) <= _LONGEST_SYMBOL]
    return same_case or list(alike)


def feature_columns(
    wanted: Sequence[str],
    offered: Sequence[str],
    reader: str = "The controller",
    source: str = "the scenario's features",
) -> list[int]:
    """Give the place in `offered` of each of `wanted`. `reader` and `source` word the two sides in an error."""
    found = [places_named(name, offered) for name in wanted]
    misfit = f"{reader} reads {', '.join(wanted)}, but {source} are {', '.join(offered)}."
    if not all(found):
        if not (are_generated(wanted) or are_generated(offered)):
            missing = wanted[found.index([])]
            raise InputError(f"{misfit} None is named {missing!r}. Name them alike, in the same units.")
        if len(wanted) != len(offered):
            raise InputError(f"{misfit} One side has no names, so both need the same number, in one order.")
        return list(range(len(wanted)))
    for name, places in zip(wanted, found, strict=True):
        if len(places) > 1:
            either = " or ".join(repr(offered[place]) for place in places)
            raise InputError(f"{misfit} {name!r} could be {either}. Rename one.")
        if found.count(places) > 1:
            raise InputError(f"{misfit} {offered[places[0]]!r} would serve for two. Name them alike.")
    return [places[0] for places in found]


def model_features(model: Any, otherwise: Sequence[str]) -> tuple[str, ...]:
    """Give the features that a classifier of ours, or one in scikit-learn's manner, says it reads."""
    for attribute in ("feature_names", "feature_names_in_"):
        if (names := getattr(model, attribute, None)) is not None:
            return tuple(map(str, names))
    return tuple(otherwise)


def action_index(label: Any, actions: Actions) -> int:
    """Give the place among `actions` of one answer of a controller whose other answers are not known."""
    label = _plain(label)
    # Were 0.0 a value and 1.0 a place, one controller would be read in two ways.
    if isinstance(label, float) and _values(actions).shape[1] == 1:
        found = _named(label, list(actions))
        found = _valued(label, _values(actions)) if found is None else found
        if found is None:
            raise _unknown(label, actions, "The controller")
        return found
    return action_indices([label], actions)[0]


def action_indices(
    labels: Sequence[Any], actions: Actions, giver: str = "The controller", *, are_values: bool = False
) -> list[int]:
    """Give the place among `actions` of each of the labels that one controller or log has.

    All are read one way: as names, else as values, else as places from 0. Floats are values wherever they can
    be, and so are integers if `are_values`. Otherwise integers that could be either must agree.
    """
    labels, names, values = [_plain(label) for label in labels], list(actions), _values(actions)
    by_name: list[Any] = [_named(label, names) for label in labels]
    if None not in by_name:
        return by_name
    by_value: list[Any] = [_valued(label, values) for label in labels]
    places = range(len(names) if all(_numbers(name) is None for name in names) else 0)
    by_place: list[Any] = [
        int(label) if type(label) in (int, float) and label in places else None for label in labels
    ]
    torn = [
        (label, names[valued], names[placed])
        for label, valued, placed in zip(labels, by_value, by_place, strict=True)
        if None not in (valued, placed) and (values[valued] != values[placed]).any()
    ]
    are_floats = all(isinstance(label, float) for label in labels)
    if None not in by_value and (are_values or are_floats or None in by_place or not torn):
        return by_value
    if None in by_place:
        likeliest = min(by_name, by_value, by_place, key=lambda reading: reading.count(None))
        raise _unknown(labels[likeliest.index(None)], actions, giver)
    # 0 and 1 alone may stand for off and on, whatever value "on" has.
    if torn and (are_values or None not in by_value or set(labels) <= {0, 1}):
        label, valued, placed = torn[0]
        raise InputError(
            f"{giver} gives {label!r}, which is the value of the action {valued!r} but the place of {placed!r}. "
            f"Give the action's name, or its value as a float, or list the actions so that the two agree."
        )
    return by_place


def label_of(action: int, labels: Sequence[Any], actions: Actions) -> Any:
    """Give the label, of the same sort as `labels`, that stands for the action in place `action`."""
    known = action_indices(labels, actions)
    if action in known:
        return labels[known.index(action)]
    name, value = list(actions)[action], _values(actions)[action].tolist()
    for label in [name] if isinstance(labels[0], str) else [*(_numbers(name) or ()), action, *value]:
        with suppress(InputError):
            if action_indices([*labels, label], actions) == [*known, action]:
                return label
    raise InputError(f"No number stands for {name!r} beside {list(labels)}. Label the precedents by name.")


@lru_cache(1024)
def _parts(name: str) -> tuple[str, str]:
    """Give a name's word and its unit, without spacing."""
    name = unicodedata.normalize("NFKC", name)
    word, unit = match.groups() if (match := _UNIT.fullmatch(name)) else (name, "")
    return re.sub(r"[\s_]", "", word), "".join(unit.split()).casefold()


def _plain(label: Any) -> Any:
    return label.tolist() if isinstance(label, np.generic | np.ndarray) else label


def _values(actions: Actions) -> Any:
    """Shape (actions, inputs)."""
    if isinstance(actions, Mapping):
        return np.array(list(actions.values()), float).reshape(len(actions), -1)
    return np.empty((len(actions), 0))


def _numbers(label: Any) -> list[float] | None:
    """Read a number, a sequence of them, or a text such as "(0.5, -1)" that several columns make."""
    parts = label.strip("()").split(",") if isinstance(label, str) else label
    try:
        return [float(part) for part in (parts if isinstance(parts, list | tuple) else [parts])]
    except (TypeError, ValueError, OverflowError):
        return None


def _named(label: Any, names: list[str]) -> int | None:
    if isinstance(label, str):
        found = places_named(label, names)
    else:
        is_number = type(label) in (int, float)
        found = [place for place, name in enumerate(names) if is_number and _numbers(name) == [label]]
    return found[0] if len(found) == 1 else None


def _valued(label: Any, values: Any) -> int | None:
    numbers = _numbers(label)
    if not numbers or len(numbers) != values.shape[1]:
        return None
    gaps = np.abs(values - numbers)
    nearest = int(gaps.max(axis=1).argmin())
    return nearest if (gaps[nearest] <= _VALUE_TOLERANCE * np.abs(values[nearest])).all() else None


def _unknown(label: Any, actions: Actions, giver: str) -> InputError:
    names, values = list(actions), _values(actions)
    if not isinstance(label, str) and values.shape[1] == 1:
        advice = f"They are: {', '.join(map('{} = {:g}'.format, names, values[:, 0]))}."
    else:
        advice = suggest(str(label), names)
    return InputError(f"{giver} gives {label!r}, which is not one of the actions. {advice}")
