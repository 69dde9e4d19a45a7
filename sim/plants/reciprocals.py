"""In a user's compiled plant, dividing by parameters becomes multiplying by their reciprocal.

The compiler then divides once for a whole batch. A quotient may change in its last bit, so one that could reach a
comparison, an index or a call is left as it is.
"""

import operator
from collections.abc import Callable
from typing import Any
from weakref import WeakSet

from numba.core import ir
from numba.core.ir_utils import get_definition, guard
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
        self._block = block
        self._divisions = [
            statement
            for statement in block.find_insts(ir.Assign)
            if _operation(statement.value) is operator.truediv
            and _is_fixed(function, statement.value.rhs)
            and not _is_fixed(function, statement.value.lhs)
            and _only_adds_to_result(function, statement.target.name)
        ]
        return bool(self._divisions)

    def apply(self) -> Any:
        """Write `a / b` as `a * b**-1.0`, which does not match again."""
        block = self._block
        for statement in self._divisions:
            division, place = statement.value, statement.loc
            power, reciprocal = block.scope.make_temp(place), block.scope.make_temp(place)
            at = block.body.index(statement)
            block.body[at:at] = (
                ir.Assign(ir.Const(-1.0, place), power, place),
                ir.Assign(ir.Expr.binop(operator.pow, division.rhs, power, place), reciprocal, place),
            )
            division.fn, division.rhs = operator.mul, reciprocal
        return block


def _is_fixed(function: Any, variable: Any) -> bool:
    """Is it assigned once, by arithmetic on parameters and constants alone?"""
    value = guard(get_definition, function, variable)
    if isinstance(value, ir.Expr):
        return value.op in _PASSING_ON and all(_is_fixed(function, part) for part in value.list_vars())
    if isinstance(value, ir.Arg):
        return bool(value.index == _PARAMETERS)
    return isinstance(value, ir.Const | ir.Global | ir.FreeVar)


def _only_adds_to_result(function: Any, name: str) -> bool:
    statements = [statement for block in function.blocks.values() for statement in block.body]
    reached = [name]
    for source in reached:
        for statement in statements:
            if isinstance(statement, ir.Return) or source not in (
                used.name for used in statement.list_vars()
            ):
                continue
            if not isinstance(statement, ir.Assign):
                return False
            if statement.target.name not in reached:
                reached.append(statement.target.name)
            if isinstance(statement.value, ir.Expr) and _operation(statement.value) not in _SMOOTH:
                return False
    return True


def _operation(value: Any) -> Any:
    if not isinstance(value, ir.Expr):
        return None
    return value.fn if value.op in ("binop", "unary") else value.op
