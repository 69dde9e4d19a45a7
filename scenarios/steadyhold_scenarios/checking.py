"""Checking a scenario's values, with messages that say where, what was found and what would work."""

import json
import textwrap
from collections.abc import Sequence
from typing import Any, TypeVar, get_args, get_origin

import numpy as np
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError, suggest

Model = TypeVar("Model", bound=BaseModel)

_MOST_PROBLEMS_SHOWN = 5


class BadValueError(InputError):
    """A problem with a key, to which the scenario adds the name of its file."""


def bad_value(key: str, value: Any, problem: str) -> BadValueError:
    shown = textwrap.shorten(json.dumps(value, default=str, ensure_ascii=False), 100, placeholder=" ...")
    return BadValueError(f"{key} = {shown} {problem}")


def validated(model: type[Model], values: Any, prefix: tuple[str, ...] = ()) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one; the misspelling is the cause.
        details = sorted(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
        problems = [_explain(model, detail, prefix) for detail in details[:_MOST_PROBLEMS_SHOWN]]
        raise BadValueError("\n".join(problems)) from None


def one_each(key: str, value: float | Sequence[float], names: Sequence[str]) -> Floats:
    """Spread one number over `names`, or check that a list has one for each."""
    if isinstance(value, Sequence) and len(value) != len(names):
        raise bad_value(key, value, f"has {len(value)} values. Give {len(names)}: {', '.join(names)}.")
    return np.full(len(names), value, float)


def index_of(key: str, name: str, names: Sequence[str]) -> int:
    if name not in names:
        raise bad_value(key, name, f"is unknown. {suggest(name, names)}")
    return names.index(name)


def _explain(model: type[BaseModel], detail: ErrorDetails, prefix: tuple[str, ...]) -> str:
    place = detail["loc"]
    key = ".".join(map(str, prefix + place))
    if detail["type"] == "extra_forbidden":
        return f"unknown key {key}. {_nearest_key(model, place)}"
    if detail["type"] == "missing":
        return f"{key} is missing, and has no default."
    if detail["type"] in ("model_type", "dict_type"):
        heading = f", under [{key}] in single brackets" if len(place) == 1 else ""
        return str(bad_value(key, detail["input"], f"should be a table of keys{heading}."))
    if detail["type"] == "list_type":
        is_table = isinstance(detail["input"], dict) and len(prefix + place) == 1
        brackets = f"Head each one [[{key}]]" if is_table else "Write it in [brackets]"
        return str(bad_value(key, detail["input"], f"should be a list. {brackets}."))
    message = detail["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return str(bad_value(key, detail["input"], f"{message[0].lower()}{message[1:]}."))


def _nearest_key(model: type[BaseModel], place: tuple[int | str, ...]) -> str:
    section, unknown = model, str(place[-1])
    for part in place[:-1]:
        if isinstance(part, str):
            section = _table_in(section.model_fields[part].annotation)
    if unknown in model.model_fields:
        return f"Put {unknown} at the top of the file, above the first [table]."
    for name, field in model.model_fields.items():
        is_list = get_origin(field.annotation) is list
        if not is_list and unknown in getattr(_table_in(field.annotation), "model_fields", ()):
            return f"It belongs under [{name}]."
    advice = suggest(unknown, section.model_fields)
    if len(place) == 1 and "plant" in model.model_fields and not advice.endswith("?"):
        return f"If it is a parameter of the plant, write plant.{unknown}. {advice}"
    return advice


def _table_in(annotation: Any) -> Any:
    """The table's class, in a list of tables or an optional one."""
    return next(iter(get_args(annotation)), annotation)
