"""A user's function written out as plain arithmetic, by calling it once on symbols.

What is left has no arrays, lists or dicts, so `A @ state` compiles to what its equations would. A function that
branches on a symbol cannot be traced, and raises.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from steadyhold_sim.plants.operations import where
from steadyhold_sim.plants.plant import Parameters, Vector, named
from steadyhold_sim.plants.snapshot import copy_with

_MOST_STEPS = 4000
_OPERATORS = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "power": "{} ** {}",
    "remainder": "{} % {}",
    "negative": "-{}",
    "positive": "{}",
    "square": "{} ** 2",
    "less": "{} < {}",
    "less_equal": "{} <= {}",
    "greater": "{} > {}",
    "greater_equal": "{} >= {}",
}
_ALSO_IN_MATH = (
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2", "sinh", "cosh", "tanh", "hypot"),
    *("exp", "log", "log10", "sqrt"),
)
_FUNCTIONS = (*_ALSO_IN_MATH, "absolute", "sign", "floor", "maximum", "minimum")
_NAMES = {name: getattr(np, name) for name in _FUNCTIONS} | {"where": where, "inf": np.inf, "nan": np.nan}


class Symbol(NDArrayOperatorsMixin):
    """A number that is known by `name`. What is done with it is added to `steps`, as a form and its operands."""

    def __init__(self, name: str, steps: list[tuple[str, tuple[Any, ...]]]) -> None:
        self.name, self.steps = name, steps

    def __bool__(self) -> NoReturn:
        raise TypeError("it branches on a value")

    def __getattr__(self, name: str) -> Any:
        """On an array of objects, `np.sin` calls the `sin` of each."""
        if name not in _FUNCTIONS:
            raise AttributeError(name)
        return lambda *others: getattr(np, name)(self, *others)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **_options: Any) -> Any:
        name = ufunc.__name__
        if method != "__call__" or not (name in _OPERATORS or name in _FUNCTIONS):
            return NotImplemented
        return self._each(_OPERATORS.get(name, f"{name}({', '.join(['{}'] * len(operands))})"), operands)

    def __array_function__(self, function: Any, _types: Any, operands: Any, _options: Any) -> Any:
        if function is np.clip and len(operands) == 3:
            return np.minimum(np.maximum(operands[0], operands[1]), operands[2])
        return self._each("where({}, {}, {})", operands) if function is np.where else NotImplemented

    def _each(self, form: str, operands: Sequence[Any]) -> Any:
        arrays = np.broadcast_arrays(*(np.array(operand, object) for operand in operands))
        results = [self._one(form, each) for each in zip(*(array.flat for array in arrays), strict=True)]
        return np.array(results, object).reshape(arrays[0].shape)[()]

    def _one(self, form: str, operands: tuple[Any, ...]) -> Any:
        # The zeros and ones of a constant matrix cost nothing.
        for one, other in (operands, operands[::-1]) if form in ("{} * {}", "{} + {}") else ():
            if not isinstance(one, Symbol) and (one == 0 or (one == 1 and "*" in form)):
                return 0.0 if one == 0 and "*" in form else other
        if len(self.steps) == _MOST_STEPS:
            raise TypeError("it is too long to write out")
        self.steps.append((form, operands))
        return Symbol(f"_{len(self.steps) - 1}", self.steps)


def _of_objects(make: Callable[..., Any]) -> Callable[..., Any]:
    return lambda first, *_, **__: make(first, dtype=object)


_STAND_INS: dict[int, Any] = {
    **{id(make): _of_objects(make) for make in (np.array, np.asarray, np.zeros, np.empty, np.ones)},
    **{id(getattr(math, name.replace("arc", "a"))): getattr(np, name) for name in _ALSO_IN_MATH},
    id(math.fabs): np.absolute,
}
"""By the id of what takes only numbers, something like it that takes symbols."""


def for_symbols(function: Callable[..., Any]) -> Any:
    return copy_with(function, _STAND_INS)


def written_out(function: Callable[..., Any], states: int, inputs: int, parameters: Parameters) -> str:
    """The source of an equal `equations(state, command, p)`."""
    steps: list[tuple[str, tuple[Any, ...]]] = []

    def symbols(name: str, like: Any) -> Any:
        if isinstance(like, tuple):
            return tuple(symbols(f"{name}[{place}]", item) for place, item in enumerate(like))
        return Symbol(name, steps)

    state, command = (
        np.array(symbols(name, (0.0,) * count), object)
        for name, count in (("state", states), ("command", inputs))
    )
    p = named({name: symbols(f"p[{place}]", like) for place, (name, like) in enumerate(parameters.items())})
    results = np.array(for_symbols(function)(state, command, p), object).reshape(states)
    lines = [
        f"_{place} = {form.format(*map(_text, operands))}" for place, (form, operands) in enumerate(steps)
    ]
    lines.append(f"return ({''.join(f'1.0 * {_text(result)}, ' for result in results)})")
    return "def equations(state, command, p):\n" + "".join(f"    {line}\n" for line in lines)


def formulas(function: Callable[[Any], Any], names: Sequence[str]) -> list[str]:
    """Each result of `function(state)` as one formula in the state's `names`."""
    steps: list[tuple[str, tuple[Any, ...]]] = []
    results = np.array(function(np.array([Symbol(name, steps) for name in names], object)), object).ravel()
    texts: dict[str, str] = {}

    def text(value: Any) -> str:
        return texts.get(_text(value), _text(value))

    for place, (form, operands) in enumerate(steps):
        texts[f"_{place}"] = f"({form.format(*map(text, operands))})"[:10_000]
    return [text(result)[1:-1] if text(result).startswith("(") else text(result) for result in results]


def function_of(source: str) -> Callable[..., Vector]:
    """`source` is Steadyhold's own text, which has only numbers from a user."""
    names: dict[str, Any] = _NAMES | {"__name__": __name__}
    exec(compile(source, "<equations>", "exec"), names)
    return names["equations"]  # type: ignore[no-any-return]


def _text(value: Any) -> str:
    if isinstance(value, Symbol):
        return value.name
    number = int(value) if isinstance(value, int | np.integer) and abs(int(value)) < 2**31 else float(value)
    return f"({number!r})" if math.copysign(1, number) < 0 else repr(number)
