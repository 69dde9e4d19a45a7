"""In a user's function whole numbers must not wrap round, since in Python they never do."""

import operator
from collections import Counter
from typing import Any

from numba import types
from numba.core import ir
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import build_definitions
from numba.core.lowering import Lower


class CheckingLower(Lower):  # type: ignore[misc]
    """A product of whole numbers that overflows raises."""

    def lower_binop(self, result_type: Any, expression: Any, operation: Any) -> Any:
        are_whole = all(isinstance(kind, types.Integer) for kind in self.fndesc.calltypes[expression].args)
        if are_whole and operation in (operator.mul, operator.imul):
            factors = (
                self.context.cast(self.builder, self.loadvar(side.name), self.typeof(side.name), types.int64)
                for side in (expression.lhs, expression.rhs)
            )
            overflows = self.builder.extract_value(self.builder.smul_with_overflow(*factors), 1)
            with self.builder.if_then(overflows):
                self.return_exception(OverflowError)
        return super().lower_binop(result_type, expression, operation)


@register_pass(mutates_CFG=False, analysis_only=False)
class WholeNumbers(FunctionPass):  # type: ignore[misc]
    """Has Python work out arithmetic on constant whole numbers, and takes all other powers in floats."""

    _name = "steadyhold_whole_numbers"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        blocks = state.func_ir.blocks
        found = [
            (blocks[label], item) for label in sorted(blocks) for item in blocks[label].find_insts(ir.Assign)
        ]
        counts, known = Counter(statement.target.name for _, statement in found), dict[str, Any]()
        for block, statement in found:
            expression, place = statement.value, statement.loc
            try:
                value = _constant(expression, known)
            except (LookupError, AttributeError, ArithmeticError, TypeError, ValueError):
                if _operation(expression) in (operator.pow, operator.ipow):
                    one, base = block.scope.make_temp(place), block.scope.make_temp(place)
                    at = block.body.index(statement)
                    block.body[at:at] = (
                        ir.Assign(ir.Const(1.0, place), one, place),
                        ir.Assign(ir.Expr.binop(operator.mul, expression.lhs, one, place), base, place),
                    )
                    expression.lhs = base
                continue
            if counts[statement.target.name] == 1:
                known[statement.target.name] = value
            if type(value) in (int, float):
                statement.value = ir.Const(value if abs(value) < 2**63 else float(value), place)
        state.func_ir._definitions = build_definitions(blocks)
        return True


def _operation(expression: Any) -> Any:
    is_binary = isinstance(expression, ir.Expr) and expression.op in ("binop", "inplace_binop")
    return expression.fn if is_binary else None


def _constant(expression: Any, known: dict[str, Any]) -> Any:
    if isinstance(expression, ir.Const | ir.Global | ir.FreeVar):
        return expression.value
    if isinstance(expression, ir.Var):
        return known[expression.name]
    if expression.op == "getattr":
        return getattr(known[expression.value.name], expression.attr)
    if expression.op == "static_getitem" and isinstance(known[expression.value.name], tuple):
        return known[expression.value.name][expression.index]
    operands = [expression.value] if expression.op == "unary" else [expression.lhs, expression.rhs]
    values = [known[operand.name] for operand in operands]
    if any(type(value) is not int for value in values):
        raise TypeError
    return expression.fn(*values)
