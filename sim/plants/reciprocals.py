"""In a user's compiled plant, dividing by parameters becomes multiplying by their reciprocal.

The compiler then divides once for a whole batch. A quotient may change in its last bit, so one that could reach a
comparison, an index or a call is left as it is.
"""

import operator
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any
from weakref import WeakSet

from numba.core import ir
from numba.core.rewrites import Rewrite, register_rewrite

_PARAMETERS = 2  # Their place among a plant's arguments.
_PASSING_ON = ("getattr", "getitem", "static_getitem", "exhaust_iter", "binop", "unary")
_SMOOTH = (
    operator.add,
    operator.sub,
    operator.mul,
    operator.truediv,
    operator.neg,
    "build_tuple",
    "build_list",
    "cast",
)

_plants: WeakSet[Callable[..., Any]] = WeakSet()


def use_reciprocals(derivative: Callable[..., Any]) -> None:
    _plants.add(derivative)


@register_rewrite("before-inference")
class _Reciprocals(Rewrite):  # type: ignore[misc]
    def match(self, function: Any, block: Any, _types: Any, _calls: Any) -> bool:
        if function.func_id.func not in _plants:
            return False
        divisions = [
            statement
            for statement in block.find_insts(ir.Assign)
            if _operation(statement.value) is operator.truediv
        ]
        if not divisions:
            return False
        statements = [
            statement for label in sorted(function.blocks) for statement in function.blocks[label].body
        ]
        fixed, deciding = _fixed(statements), _deciding(statements)
        self._block = block
        self._divisions = [
            statement
            for statement in divisions
            if statement.value.rhs.name in fixed
            and statement.value.lhs.name not in fixed
            and statement.target.name not in deciding
        ]
        return bool(self._divisions)

    def apply(self) -> Any:
        """Write `a / b` as `a * (1.0 / b)`, which does not match again."""
        block = self._block
        for statement in self._divisions:
            division, place = statement.value, statement.loc
            one, reciprocal = block.scope.make_temp(place), block.scope.make_temp(place)
            at = block.body.index(statement)
            block.body[at:at] = (
                ir.Assign(ir.Const(1.0, place), one, place),
                ir.Assign(ir.Expr.binop(operator.truediv, one, division.rhs, place), reciprocal, place),
            )
            division.fn, division.rhs = operator.mul, reciprocal
        return block


def _fixed(statements: list[Any]) -> set[str]:
    """The variables that are assigned once, by arithmetic on parameters and constants alone."""
    assignments = [statement for statement in statements if isinstance(statement, ir.Assign)]
    counts, fixed = Counter(statement.target.name for statement in assignments), set[str]()
    for statement in assignments:
        if counts[statement.target.name] == 1 and _is_fixed(statement.value, fixed):
            fixed.add(statement.target.name)
    return fixed


def _is_fixed(value: Any, fixed: set[str]) -> bool:
    if isinstance(value, ir.Var):
        return value.name in fixed
    if isinstance(value, ir.Expr):
        return value.op in _PASSING_ON and all(part.name in fixed for part in value.list_vars())
    if isinstance(value, ir.Arg):
        return bool(value.index == _PARAMETERS)
    return isinstance(value, ir.Const | ir.Global | ir.FreeVar)


def _deciding(statements: list[Any]) -> set[str]:
    """The variables that could reach anything but smooth arithmetic and the result."""
    sources, pending, deciding = defaultdict[str, list[str]](list), list[str](), set[str]()
    for statement in statements:
        names = [variable.name for variable in statement.list_vars()]
        if isinstance(statement, ir.Assign) and (
            not isinstance(statement.value, ir.Expr) or _operation(statement.value) in _SMOOTH
        ):
            sources[statement.target.name] += names
        elif not isinstance(statement, ir.Return):
            pending += names
    while pending:
        deciding.add(name := pending.pop())
        pending += sources.pop(name, ())
    return deciding


def _operation(value: Any) -> Any:
    if not isinstance(value, ir.Expr):
        return None
    return value.fn if value.op in ("binop", "unary") else value.op
