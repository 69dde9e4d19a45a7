"""Arithmetic and comparisons over feature names, as in `gap >= 10 + 1.4 * speed`.

The text is read with `ast` against a list of allowed nodes, and never run as Python. It becomes a flat list of
steps, which serves NumPy, any other kind of number, C, and (through `programs`) compiled code. They all do the
same operations in the same order, so they differ only where their libraries' sin, exp and the like do.
"""

import ast
import keyword
import math
import re
import textwrap
import unicodedata
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError, suggest

MOST_CHARACTERS = 10_000
MOST_STEPS = 1000
_MOST_DEPTH = 200
_MOST_MULTIPLIED_POWER = 16

_IN_C = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "negative": "-{0}",
    "power": "pow{f}({0}, {1})",
    "absolute": "{0} <= 0 ? 0 - {0} : {0}",
    "arctan": "atan{f}({0})",
    **{name: name + "{f}({0})" for name in ("cos", "exp", "sin", "sqrt", "tanh")},
    "maximum": "{0} > {1} || {0} != {0} ? {0} : {1}",
    "minimum": "{0} < {1} || {0} != {0} ? {0} : {1}",
    "where": "{0} ? {1} : {2}",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "equal": "{0} == {1}",
    "logical_and": "{0} && {1}",
    "logical_or": "{0} || {1}",
    "logical_not": "!{0}",
}
NUMPY: Mapping[str, Callable[..., Any]] = {name: getattr(np, name) for name in _IN_C}
"""Every operation, under NumPy's name for it. Any type that NumPy's functions take can be used with it."""

_CONDITIONS = {"less", "less_equal", "equal", "logical_and", "logical_or", "logical_not"}
_ARITHMETIC = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"}
_ARGUMENTS = {
    **dict.fromkeys(("absolute", "arctan", "cos", "exp", "sin", "sqrt", "tanh"), 1),
    "maximum": 2,
    "minimum": 2,
    "clip": 3,
    "where": 3,
}
_AS_IN_PYTHON = {"abs": "absolute", "max": "maximum", "min": "minimum"}
_QUOTED = re.compile(r"`((?:[^`]|``)+)`")


class ExpressionError(InputError):
    """`problem` completes a sentence that begins with the expression."""

    def __init__(self, text: str, problem: str) -> None:
        super().__init__(text, problem)
        self.text, self.problem = text, problem

    def __str__(self) -> str:
        return f"{textwrap.shorten(self.text, 100, placeholder=' ...')!r} {self.problem}"


class Step(NamedTuple):
    operation: str
    """One of `NUMPY`, or "feature", or "constant"."""
    operands: tuple[int, ...] = ()
    """The places of earlier steps."""
    value: float = 0.0
    """The constant, or the feature's place in the names."""


@dataclass(frozen=True)
class Expression:
    """Its value is that of its last step."""

    text: str
    names: tuple[str, ...]
    steps: tuple[Step, ...] = field(repr=False)

    @classmethod
    def parse(cls, text: str, names: Sequence[str]) -> Self:
        """A name that is no Python identifier is written between backticks, as `quoted` does."""
        reader = _Reader(text, tuple(names))
        return cls(text, tuple(names), reader.steps.leading_to(reader.read()))

    def __str__(self) -> str:
        return self.text

    def __call__(self, states: Any) -> Floats:
        """The value for each state, with the features along the last axis. A condition is 1 or 0."""
        states = np.asarray(states, float)
        with np.errstate(all="ignore"):
            return np.full(states.shape[:-1], self.evaluate(np.moveaxis(states, -1, 0)), float)

    @property
    def columns(self) -> list[int]:
        """The places of the features that it uses."""
        return sorted(int(step.value) for step in self.steps if step.operation == "feature")

    def evaluate(self, features: Any, functions: Mapping[str, Callable[..., Any]] = NUMPY) -> Any:
        """On one number of any kind for each name. Constants reach `functions` as floats."""
        values: list[Any] = []
        for operation, operands, value in self.steps:
            if operands:
                values.append(functions[operation](*(values[place] for place in operands)))
            else:
                values.append(features[int(value)] if operation == "feature" else value)
        return values[-1]

    def c_body(self, features: Sequence[str], number: Literal["double", "float"] = "double") -> list[str]:
        """The statements of a C function that returns it, given each feature's C text. They may call <math.h>."""
        lines: list[str] = []
        suffix = "f" if number == "float" else ""

        def spelt(value: str | float) -> str:
            return value if isinstance(value, str) else f"({value!r}{suffix})"

        def assign(operation: str, *operands: str | float) -> str:
            kind, name = "int" if operation in _CONDITIONS else number, f"t{len(lines)}"
            lines.append(f"const {kind} {name} = {_IN_C[operation].format(*map(spelt, operands), f=suffix)};")
            return name

        result = self.evaluate(features, {name: partial(assign, name) for name in _IN_C})
        return [*lines, f"return {spelt(result)};"]

    def margin(self, unit: Callable[["Expression"], float]) -> "Expression":
        """Of a condition: a number that is positive where it holds, and negative where it does not.

        It is made of the gap between the two sides of each comparison, divided by the `unit` of that gap.
        """
        steps, margins = _Steps(self.steps), dict[int, int]()
        deciding = {len(self.steps) - 1}  # A comparison inside `where` has no margin.
        for place, step in reversed(list(enumerate(self.steps))):
            if place in deciding and step.operation.startswith("logical"):
                deciding.update(step.operands)
        for place in sorted(deciding):
            operation, operands, _ = self.steps[place]
            if operation in ("less", "less_equal"):
                gap = steps.add("subtract", *reversed(operands))
                size = unit(Expression(self.text, self.names, steps.leading_to(gap)))
                margins[place] = steps.add("divide", gap, steps.constant(size))
            elif operation.startswith("logical"):
                joined = {"logical_and": "minimum", "logical_or": "maximum", "logical_not": "negative"}
                margins[place] = steps.add(joined[operation], *(margins[operand] for operand in operands))
            else:
                raise ExpressionError(self.text, "should compare two sides with <, <=, > or >=.")
        return Expression(self.text, self.names, steps.leading_to(margins[len(self.steps) - 1]))


def quoted(name: str) -> str:
    """A feature's name as an expression must spell it."""
    is_plain = name.isidentifier() and name.isascii() and not keyword.iskeyword(name)
    return name if is_plain else f"`{name.replace('`', '``')}`"


class _Steps:
    """A growing list in which no step is made twice. A value is known by its place."""

    def __init__(self, steps: Sequence[Step] = ()) -> None:
        self.list = list(steps)
        self._places = {step: place for place, step in enumerate(steps)}

    def put(self, step: Step) -> int:
        if step not in self._places:
            self._places[step] = len(self.list)
            self.list.append(step)
        return self._places[step]

    def add(self, operation: str, *operands: int) -> int:
        return self.put(Step(operation, operands))

    def constant(self, value: float) -> int:
        return self.put(Step("constant", value=float(value) + 0.0))

    def value_at(self, place: int) -> float | None:
        return self.list[place].value if self.list[place].operation == "constant" else None

    def leading_to(self, last: int) -> tuple[Step, ...]:
        needed = {last}
        for place in range(last, -1, -1):
            if place in needed:
                needed.update(self.list[place].operands)
        places = {old: new for new, old in enumerate(sorted(needed))}
        kept = (self.list[place] for place in places)
        return tuple(step._replace(operands=tuple(places[old] for old in step.operands)) for step in kept)


class _Reader:
    def __init__(self, text: str, names: tuple[str, ...]) -> None:
        self.text, self.names, self.steps = text, names, _Steps()
        self._columns = {name: column for column, name in enumerate(names)}
        # Python reads µ as μ, and so on.
        self._spellings = {unicodedata.normalize("NFKC", name): name for name in names}
        self._spellings |= {name: name for name in names}
        self._stem = "_" * (1 + max(map(len, re.findall("_+", text[:MOST_CHARACTERS])), default=0))
        self._depth = 0

    def read(self) -> int:
        if len(self.text) > MOST_CHARACTERS:
            raise self._error(f"is over {MOST_CHARACTERS:,} characters long. Shorten it.")
        source = " ".join(_QUOTED.sub(self._stand_in, self.text).split())
        if "#" in source:
            raise self._error("has a #. Put a comment outside the quotes.")
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source, mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise self._error(
                f"cannot be read: {getattr(error, 'msg', 'it is nested too deeply')}. Write it as in Python, "
                "such as 2 * x + y**2 <= 1, with a name that is not one word between backticks."
            ) from None
        return self._value(tree.body)

    def _stand_in(self, match: re.Match[str]) -> str:
        identifier = f"{self._stem}{match.start()}"
        self._spellings[identifier] = match[1].replace("``", "`")
        return f" {identifier} "

    def _error(self, problem: str) -> ExpressionError:
        return ExpressionError(self.text, problem)

    def _value(self, node: ast.expr) -> int:
        self._depth += 1
        if self._depth > _MOST_DEPTH:
            raise self._error(f"is over {_MOST_DEPTH} operations deep. Shorten it.")
        place = self._translate(node)
        self._depth -= 1
        return place

    def _number(self, node: ast.expr) -> int:
        place, steps = self._value(node), self.steps
        if steps.list[place].operation in _CONDITIONS:
            return self._add("where", place, steps.constant(1), steps.constant(0))
        return place

    def _condition(self, node: ast.expr) -> int:
        place = self._value(node)
        if self.steps.list[place].operation not in _CONDITIONS:
            raise self._error("has a number where a comparison is needed, such as x > 0.")
        return place

    def _translate(self, node: ast.expr) -> int:
        match node:
            case ast.Constant(int() | float() as value) if not isinstance(value, bool):
                return self._constant(value if value < 1e308 else math.inf)
            case ast.Name(identifier):
                return self._feature(self._spellings.get(identifier, identifier))
            case ast.UnaryOp(ast.UAdd(), operand):
                return self._number(operand)
            case ast.UnaryOp(ast.USub(), operand):
                return self._add("negative", self._number(operand))
            case ast.UnaryOp(ast.Not(), operand):
                return self._add("logical_not", self._condition(operand))
            case ast.BinOp(left, ast.Pow(), right):
                return self._power(self._number(left), self._number(right))
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                return self._add(_ARITHMETIC[type(sign)], self._number(left), self._number(right))
            case ast.BoolOp(word, parts):
                operation = "logical_and" if isinstance(word, ast.And) else "logical_or"
                return reduce(partial(self._add, operation), map(self._condition, parts))
            case ast.Compare(left, signs, others):
                sides = [self._number(side) for side in (left, *others)]
                return reduce(partial(self._add, "logical_and"), map(self._compared, signs, sides, sides[1:]))
            case ast.IfExp(test, if_true, if_false):
                return self._call("where", [test, if_true, if_false])
            case ast.Call(ast.Name(function), arguments, []):
                return self._call(function, arguments)
            case ast.BinOp(_, ast.BitXor(), _):
                raise self._error("has a ^. Write a power as x**2.")
            case ast.Call(ast.Attribute(_, function)) if function in _ARGUMENTS:
                raise self._error(f"has a dot before {function}. Write {function}(...) alone.")
        raise self._not_allowed()

    def _not_allowed(self) -> ExpressionError:
        return self._error(
            "may have only numbers, the names of features, + - * / **, comparisons, and, or, not, "
            f"and the functions {', '.join(sorted(_ARGUMENTS))}."
        )

    def _constant(self, value: float) -> int:
        if not math.isfinite(value):
            raise self._error("has a part that is not a finite number.")
        return self.steps.constant(value)

    def _feature(self, name: str) -> int:
        if name in self._columns:
            return self.steps.put(Step("feature", value=self._columns[name]))
        if name == "pi":
            return self._constant(math.pi)
        raise self._error(f"names {name[:100]!r}, which is no feature. {suggest(name, self.names)}")

    def _add(self, operation: str, *operands: int) -> int:
        if len(self.steps.list) >= MOST_STEPS:
            raise self._error(f"takes over {MOST_STEPS:,} operations. Shorten it.")
        known = [self.steps.value_at(place) for place in operands]
        if None in known or operation in _CONDITIONS:
            return self.steps.add(operation, *operands)
        with np.errstate(all="ignore"):
            return self._constant(NUMPY[operation](*known))

    def _power(self, base: int, exponent: int) -> int:
        """Roots and small whole powers need no library, so they are the same everywhere."""
        power = self.steps.value_at(exponent)
        if power == 0.5:
            return self._add("sqrt", base)
        is_small = power is not None and power.is_integer() and 1 <= abs(power) <= _MOST_MULTIPLIED_POWER
        if power is None or not is_small or self.steps.value_at(base) is not None:
            return self._add("power", base, exponent)
        product = base
        for digit in f"{abs(int(power)):b}"[1:]:
            product = self._add("multiply", product, product)
            if digit == "1":
                product = self._add("multiply", product, base)
        return product if power > 0 else self._add("divide", self.steps.constant(1), product)

    def _compared(self, sign: ast.cmpop, left: int, right: int) -> int:
        match sign:
            case ast.Lt() | ast.LtE():
                return self._add("less" if isinstance(sign, ast.Lt) else "less_equal", left, right)
            case ast.Gt() | ast.GtE():
                return self._add("less" if isinstance(sign, ast.Gt) else "less_equal", right, left)
            case ast.Eq():
                return self._add("equal", left, right)
            case ast.NotEq():
                return self._add("logical_not", self._add("equal", left, right))
        raise self._not_allowed()

    def _call(self, spelt: str, arguments: Sequence[ast.expr]) -> int:
        function = _AS_IN_PYTHON.get(spelt, spelt)
        if function not in _ARGUMENTS:
            raise self._error(
                f"calls {spelt[:100]!r}, which is unknown. {suggest(spelt, sorted(_ARGUMENTS))}"
            )
        if function in ("maximum", "minimum") and len(arguments) > 2:
            return reduce(partial(self._add, function), map(self._number, arguments))
        if len(arguments) != _ARGUMENTS[function]:
            raise self._error(f"gives {spelt} {len(arguments)} values, and it takes {_ARGUMENTS[function]}.")
        if function == "where":
            return self._add("where", self._condition(arguments[0]), *map(self._number, arguments[1:]))
        values = [self._number(argument) for argument in arguments]
        if function == "clip":
            return self._add("minimum", self._add("maximum", *values[:2]), values[2])
        return self._add(function, *values)
