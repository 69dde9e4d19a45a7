"""The checks that turn what a user gave into states and labels."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_recognizer.names import are_generated, feature_columns, generated_names

Label = int | float | str


def number(value: float) -> str:
    """Word a number so that it reads back as the same double."""
    return repr(float(value)).removesuffix(".0")


def as_numbers(values: ArrayLike, what: str) -> Floats:
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise TypeError("found complex ones")
        return np.asarray(array, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{what} must be real numbers, in rows of equal length: {error}.") from error


def keys_of(values: Any) -> list[Any] | None:
    """Give the keys of a data frame, a record array, a series or a mapping; None for what has only places."""
    if isinstance(values, np.ndarray | np.void):
        return list(values.dtype.names) if values.dtype.names else None
    for attribute in ("column_names", "columns", "keys"):
        if (keys := getattr(values, attribute, None)) is not None:
            return list(keys() if callable(keys) else keys)
    return None


def in_order(values: Any, names: Sequence[str], reader: str = "The classifier") -> Any:
    """Give the entries `names` of what has keys, in that order, and anything else as it is."""
    if (keys := keys_of(values)) is None:
        return values
    columns = feature_columns(names, _worded(keys), reader, "the names given")
    return [values[keys[column]] for column in columns]


def _worded(keys: list[Any]) -> Sequence[str]:
    """A frame made of an array has numbers for keys, and keeps them when some columns are taken."""
    return (
        generated_names(len(keys)) if all(isinstance(key, Integral) for key in keys) else list(map(str, keys))
    )


def names_of(states: Any) -> Sequence[str] | None:
    """Give the names that a table has for its own columns, if any."""
    keys = keys_of(states)
    return None if keys is None or are_generated(_worded(keys)) else _worded(keys)


def as_states(states: ArrayLike, names: Sequence[str] | None = None) -> Floats:
    """Give `states` as a table of doubles, with a column for each of `names` if those are known."""
    if (keys := keys_of(states)) is None:
        table = as_numbers(states, "States")
    else:
        columns = in_order(states, _worded(keys) if names is None else names)
        table = np.ascontiguousarray(as_numbers(columns, "States").T)
    if table.ndim != 2 or not table.shape[1] or (names is not None and table.shape[1] != len(names)):
        columns = "a column for each feature" if names is None else f"the columns {', '.join(names)}"
        raise InputError(f"States have shape {table.shape}. Give a table with one state a row and {columns}.")
    return table


def as_one_state(state: ArrayLike, names: Sequence[str]) -> Floats:
    """Give a finite state as a table of one row."""
    values = as_numbers(in_order(state, names), "A state")
    if values.shape != (len(names),):
        raise InputError(f"The state has shape {values.shape}. Give one each of {', '.join(names)}.")
    require_finite(values[None], names)
    return values[None]


def as_training_table(
    states: ArrayLike, actions: ArrayLike, feature_names: Sequence[str] | None
) -> tuple[Floats, tuple[str, ...], tuple[Label, ...], Integers]:
    """Check a table to learn from. Give its states, the features' names, the labels and each row's code."""
    feature_names = names_of(states) if feature_names is None else list(map(str, feature_names))
    table = as_states(states, feature_names if keys_of(states) else None)
    if not len(table):
        raise InputError("There are no states. Give at least one, with its action.")
    names = name_features(feature_names, table.shape[1])
    require_finite(table, names)
    return table, names, *encode_labels(actions, len(table))


def require_finite(states: Floats, names: Sequence[str]) -> None:
    if not np.isfinite(states).all():
        row, column = np.argwhere(~np.isfinite(states))[0]
        raise InputError(
            f"State {row} (counting from 0) has {names[column]} = {states[row, column]}. "
            "Every value must be a finite number."
        )


def name_features(names: Sequence[str] | None, count: int) -> tuple[str, ...]:
    """Check the names of `count` features, or make some up."""
    if names is None:
        return generated_names(count)
    given = tuple(map(str, names))
    if len(given) != count or len(set(given)) != count:
        raise InputError(f"The feature names are {list(given)}. Give {count} different names, one a column.")
    return given


def encode_labels(actions: ArrayLike, rows: int) -> tuple[tuple[Label, ...], Integers]:
    """Give the distinct labels in order, and each row's position among them."""
    # NumPy would turn a list that mixes numbers and text into text.
    given = actions if isinstance(actions, np.ndarray) else np.array(actions, dtype=object)
    if given.shape != (rows,):
        raise InputError(
            f"There are {rows} states, but actions of shape {given.shape}. Give one label a state."
        )
    if given.dtype.kind in "biuf":
        values, codes = np.unique(given, return_inverse=True)
        return check_labels(values.tolist()), codes
    listed = given.tolist()
    try:
        labels = tuple(sorted(check_labels(list(dict.fromkeys(listed)))))
    except TypeError as error:
        raise InputError(f"Each action must be one number or one text: {error}.") from error
    position = {label: code for code, label in enumerate(labels)}
    return labels, np.fromiter(map(position.__getitem__, listed), np.intp, rows)


def check_labels(values: Sequence[Any]) -> tuple[Label, ...]:
    labels = tuple(value.item() if isinstance(value, np.generic) else value for value in values)
    for label in labels:
        if not isinstance(label, Label) or (isinstance(label, float) and not np.isfinite(label)):
            raise InputError(f"One action is {label!r}. Each must be a finite number or a text.")
        if isinstance(label, str) != isinstance(labels[0], str):
            raise InputError(f"The actions mix numbers and text ({labels[0]!r}, {label!r}). Use one kind.")
    return labels


def label_array(labels: Sequence[Label]) -> NDArray[Any]:
    """Hold labels in NumPy's own type for them, unless that would alter one."""
    array = np.array(labels)
    return array if array.tolist() == list(labels) else np.array(labels, dtype=object)
