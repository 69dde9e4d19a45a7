"""A user's function written out as plain arithmetic, by calling it on symbols.

What is left has no arrays, lists or dicts, so `A @ state` compiles to what its equations would. Where it branches on
a symbol it is called again for each way, and `where` chooses among the results. One that cannot be traced raises.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from steadyhold_core.arrays import Flags
from steadyhold_sim.plants.operations import where
from steadyhold_sim.plants.plant import Equations, Parameters, Vector, named
from steadyhold_sim.plants.snapshot import copy_with

_MOST_STEPS, _MOST_OPERATIONS, _MOST_FORKS = 4000, 100_000, 16
"""That are written out, that are done on all the ways together, and on one way."""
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
}
_CONDITIONS = {
    "less": "{} < {}",
    "less_equal": "{} <= {}",
    "greater": "{} > {}",
    "greater_equal": "{} >= {}",
    "equal": "{} == {}",
    "not_equal": "{} != {}",
    **dict.fromkeys(("logical_and", "bitwise_and"), "logical_and({}, {})"),
    **dict.fromkeys(("logical_or", "bitwise_or"), "logical_or({}, {})"),
    **dict.fromkeys(("logical_not", "invert"), "logical_not({})"),
}
_WHERE = "where({}, {}, {})"
_ALSO_IN_MATH = (
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2", "sinh", "cosh", "tanh"),
    *("exp", "log10", "sqrt"),
)
_FUNCTIONS = (*_ALSO_IN_MATH, "log", "hypot", "absolute", "sign", "floor", "maximum", "minimum")
_NAMES = {name: getattr(np, name) for name in (*_FUNCTIONS, "logical_and", "logical_or", "logical_not")}
_NAMES |= {"where": where, "inf": np.inf, "nan": np.nan}
_FORMS = _OPERATORS | _CONDITIONS


class _Fork(BaseException):
    """Raised with a condition that is not yet assumed either way."""


class _Trace:
    """The steps that a function takes, each of which is made once."""

    def __init__(self) -> None:
        self.steps: dict[tuple[str, ...], Symbol] = {}
        self.assumed: dict[str, bool] = {}
        self.operations, self.branches = 0, False
        self.raised: BaseException | None = None
        """By a symbol. A function that catches this goes on another way than it does on numbers."""

    def stop(self, error: BaseException) -> NoReturn:
        self.raised = self.raised or error
        raise error

    def step(self, form: str, *operands: Any) -> Any:
        self.operations += 1
        if len(self.steps) > _MOST_STEPS or self.operations > _MOST_OPERATIONS:
            self.stop(TypeError("it is too long to write out"))
        # The zeros and ones of a constant matrix cost nothing.
        for one, other in (operands, operands[::-1]) if form in ("{} * {}", "{} + {}") else ():
            if not isinstance(one, Symbol) and (one == 0 or (one == 1 and "*" in form)):
                return 0.0 if one == 0 and "*" in form else other
        new = Symbol(f"_{len(self.steps)}", self, form, operands)
        return self.steps.setdefault((form, *map(_text, operands)), new)

    def results(self, call: Callable[[], Any], assumed: dict[str, bool]) -> list[Any]:
        self.assumed, self.raised = assumed, None
        try:
            found = np.array(call(), object)
            if self.raised:
                raise self.raised
            return [each if isinstance(each, Symbol) else float(each) for each in found.flat]
        except _Fork as fork:
            (condition,), self.branches = fork.args, True
        if len(assumed) == _MOST_FORKS:
            raise TypeError("it branches too often to write out")
        ways = (self.results(call, assumed | {condition.name: truth}) for truth in (True, False))
        return [
            one if _text(one) == _text(other) else self.step(_WHERE, condition, one, other)
            for one, other in zip(*ways, strict=True)
        ]

    def leading_to(self, results: Sequence[Any]) -> list["Symbol"]:
        needed = set(map(_text, results))
        for step in reversed(self.steps.values()):
            if step.name in needed:
                needed.update(map(_text, step.operands))
        return [step for step in self.steps.values() if step.name in needed]


class Symbol(NDArrayOperatorsMixin):
    """A number that is known by `name`. Unless it is given, it is a `form` filled in with its `operands`."""

    def __init__(self, name: str, trace: _Trace, form: str = "", operands: tuple[Any, ...] = ()) -> None:
        self.name, self.trace, self.form, self.operands = name, trace, form, operands

    def __bool__(self) -> bool:
        condition = self if self.form in _CONDITIONS.values() else self.trace.step("{} != {}", self, 0)
        if condition.name not in self.trace.assumed:
            self.trace.stop(_Fork(condition))
        return self.trace.assumed[condition.name]

    def __float__(self) -> NoReturn:
        self.trace.stop(TypeError("it needs a plain number"))

    def __getattr__(self, name: str) -> Any:
        """On an array of objects, `np.sin` calls the `sin` of each."""
        if name not in _FUNCTIONS:
            raise AttributeError(name)
        return lambda *others: getattr(np, name)(self, *others)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        name, (out,) = ufunc.__name__, options.pop("out", [None])
        if method != "__call__" or options or not (name in _FORMS or name in _FUNCTIONS):
            self.trace.stop(TypeError(f"it uses numpy.{name}"))
        result = self._each(_FORMS.get(name, f"{name}({', '.join(['{}'] * len(operands))})"), operands)
        if not isinstance(out, np.ndarray):  # `x += y` makes a new x, as for a float.
            return result
        out[...] = result
        return out

    def __array_function__(self, function: Any, _types: Any, operands: Any, _options: Any) -> Any:
        if function is np.clip and len(operands) == 3:
            return np.minimum(np.maximum(operands[0], operands[1]), operands[2])
        if function is not np.where:
            self.trace.stop(TypeError(f"it uses numpy.{function.__name__}"))
        return self._each(_WHERE, operands)

    def _each(self, form: str, operands: Sequence[Any]) -> Any:
        if all(isinstance(operand, Symbol | float | int) for operand in operands):
            return self.trace.step(form, *operands)
        arrays = np.broadcast_arrays(*(np.array(operand, object) for operand in operands))
        results = [
            self.trace.step(form, *each) for each in zip(*(array.flat for array in arrays), strict=True)
        ]
        return np.array(results, object).reshape(arrays[0].shape)[()]


def _of_objects(make: Callable[..., Any]) -> Callable[..., Any]:
    return lambda first, *_, **__: make(first, dtype=object)


_STAND_INS: dict[int, Any] = {
    **{id(make): _of_objects(make) for make in (np.array, np.asarray, np.zeros, np.empty, np.ones)},
    **{id(getattr(math, name.replace("arc", "a"))): getattr(np, name) for name in _ALSO_IN_MATH},
    id(math.fabs): np.absolute,
    # NumPy would take a further argument for the place of the result.
    id(math.log): lambda x, base=None: np.log(x) if base is None else np.log(x) / np.log(base),
    id(math.hypot): lambda x, y=0.0, *more: reduce(np.hypot, more, np.hypot(x, y)),
}
"""By the id of what takes only numbers, something like it that takes symbols."""


def for_symbols(function: Callable[..., Any]) -> Any:
    return copy_with(function, _STAND_INS)


def written_out(
    function: Callable[..., Any], states: int, inputs: int, parameters: Parameters, used: Mapping[str, Flags]
) -> Equations:
    """Of a matrix among the parameters, only the entries that are `used` are read. The others are zero."""
    trace, traceable = _Trace(), for_symbols(function)

    def symbols(name: str, is_used: Any) -> Any:
        if np.ndim(is_used):
            return tuple(symbols(f"{name}[{place}]", item) for place, item in enumerate(is_used))
        return Symbol(name, trace) if is_used else 0.0

    state, command = symbols("state", np.ones(states)), symbols("command", np.ones(inputs))
    p = named(
        {
            name: symbols(f"p[{place}]", used.get(name, np.ones(np.shape(value))))
            for place, (name, value) in enumerate(parameters.items())
        }
    )
    results = trace.results(lambda: traceable(np.array(state, object), np.array(command, object), p), {})
    if len(results) != states:
        raise TypeError("it gives another number of results on symbols")
    lines = [
        f"{step.name} = {step.form.format(*map(_text, step.operands))}" for step in trace.leading_to(results)
    ]
    lines.append(f"return ({''.join(f'1.0 * {_text(result)}, ' for result in results)})")
    source = "def equations(state, command, p):\n" + "".join(f"    {line}\n" for line in lines)
    return Equations(source, function_of(source), trace.branches)


def formulas(function: Callable[[Any], Any], names: Sequence[str]) -> list[str]:
    """Each result of `function(state)` that is no constant, as one formula in the state's `names`."""
    trace, texts = _Trace(), dict[str, str]()
    state = [Symbol(f"state[{place}]", trace) for place in range(len(names))]
    results = trace.results(lambda: function(np.array(state, object)), {})
    texts |= {symbol.name: name for symbol, name in zip(state, names, strict=True)}
    for step in trace.leading_to(results):
        operands = (texts.get(_text(operand), _text(operand)) for operand in step.operands)
        texts[step.name] = f"({step.form.format(*operands)})"[:10_000]
    return [
        texts[each.name][1:-1] if each.form else texts[each.name]
        for each in results
        if isinstance(each, Symbol)
    ]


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
