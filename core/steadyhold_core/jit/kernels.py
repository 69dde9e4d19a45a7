"""The one way that Steadyhold compiles with numba."""

import hashlib
import inspect
import operator
import pickle
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir as llvm
from numba import njit, types
from numba.core import ir
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import build_definitions
from numba.core.lowering import Lower
from numba.core.runtime import rtsys
from numba.core.typed_passes import NativeLowering, NopythonTypeInference
from numba.extending import lower_builtin, register_jitable, type_callable
from numba.np.arrayobj import populate_array

from steadyhold_core import PACKAGES

Function = TypeVar("Function", bound=Callable[..., Any])

each_lane = range
"""`for lane in each_lane(count)` promises that no turn of the loop touches what another turn writes.

The compiler then vectorizes it with no checks for overlap at run time. In a function that has such a loop,
the other loops are left as they are written, which saves compile time.
"""

unrolled = range
"""`for row in unrolled(rows)` is written out turn by turn, so a loop over lanes around it can vectorize.

`rows` must be a constant of the kernel.
"""


def kernel(function: Function, *, signature: Any = None, key: str = "", allocates: bool = True) -> Function:
    """Compile `function` on its first call (at once, given a `signature`) and keep the machine code on disk.

    numba's own cache goes stale when a function that the kernel calls is edited in another file. This one
    is named after the source of every Steadyhold module that the kernel's module draws on, and after `key`,
    which must tell apart the closures that one factory makes. A kernel that never `allocates` an array is
    spared numba's reference counting.
    """
    digest = hashlib.sha256(f"{source_digest(function.__module__)}{signature}{key}".encode()).hexdigest()
    # The qualified name is the stem of both the cache files and the linker symbols.
    named = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    named.__qualname__ = f"{function.__name__}_{digest[:16]}"
    dispatcher = njit(nogil=True, error_model="numpy", _nrt=allocates, pipeline_class=_KernelCompiler)(named)
    with suppress(RuntimeError):  # No writable folder: compile on every start instead.
        dispatcher._cache = _ForgivingCache(named)
    if signature is not None:
        dispatcher.compile(signature)
        dispatcher.disable_compile()
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """Leave `function` plain Python, and let kernels call it at no cost."""
    register_jitable(forceinline=True, error_model="numpy", pipeline_class=_InlineCompiler)(function)
    return function


def subroutine(function: Function) -> Function:
    """As `inline`, for a function that is long or called from many places."""
    register_jitable(error_model="numpy", _nrt=False, pipeline_class=_InlineCompiler)(function)
    return function


def as_python_computes(function: Function) -> Function:
    """As `inline`, for a user's function: a bad index raises, and whole numbers never wrap round."""
    register_jitable(forceinline=True, error_model="numpy", boundscheck=True, pipeline_class=_UserCompiler)(
        function
    )
    return function


def on_stack(rows: int, columns: int, dtype: Any) -> Any:
    """A small, uninitialized matrix at no cost. It must not outlive the function that asks, nor be made in a loop."""
    return np.empty((rows, columns), dtype)


type_callable(on_stack)(lambda _context: lambda rows, columns, dtype: dtype.dtype[:, ::1])


@lower_builtin(on_stack, types.intp, types.intp, types.NumberClass)  # type: ignore[untyped-decorator]
def _on_stack(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, shape = signature.return_type, list(arguments[:2])
    data = builder.alloca(context.get_data_type(kind.dtype), builder.mul(*shape))
    data.align = 64
    return array_at(context, builder, kind, data, shape)


def array_at(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """In generated code, a C-ordered array over memory that something else owns."""
    array = context.make_array(kind)(context, builder)
    strides = [context.get_constant(types.intp, context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    populate_array(array, data, shape, strides, strides[-1], meminfo=None)
    return array._getvalue()


@cache
def source_digest(module_name: str) -> str:
    """Hash a module's source with that of the Steadyhold modules whose functions and classes it imports."""
    found = {module_name}
    pending = [module_name]
    while pending:
        for value in list(vars(sys.modules[pending.pop()]).values()):
            name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
            if isinstance(name, str) and name.partition(".")[0] in PACKAGES and name not in found:
                found.add(name)
                pending.append(name)
    return hashlib.sha256(b"".join(_source(name) for name in sorted(found))).hexdigest()


@cache
def _source(module_name: str) -> bytes:
    return Path(inspect.getfile(sys.modules[module_name])).read_bytes()


class _CheckedFile(IndexDataCacheFile):  # type: ignore[misc]
    """Keeps a checksum and the key beside the machine code.

    numba would run code with a flipped bit, or code for other types that a rival process saved under the same number.
    """

    def save(self, key: Any, data: Any) -> None:
        payload = self._dump((key, data))
        super().save(key, (hashlib.sha256(payload).digest(), payload))

    def load(self, key: Any) -> Any:
        checksum, payload = super().load(key) or (None, b"")
        if hashlib.sha256(payload).digest() != checksum:
            return None
        saved_key, data = pickle.loads(payload)
        return data if saved_key == key else None


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """A damaged cache or a full disk costs a compilation, never the job."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file.__class__ = _CheckedFile

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            # numba would first import all that it can compile, SciPy included. Loading needs only its runtime.
            rtsys.initialize(target_context)
            import_module("numba.cpython.hashing")  # It defines symbols that code with a dict links to.
            return self._load_overload(signature, target_context)
        except Exception:  # Unpickling damaged bytes can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):  # It reads the index first, which may be damaged and not replaceable.
            super().save_overload(signature, result)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        # The name already tells closures apart; numba's pickle of one differs from process to process.
        return tuple(getattr(signature, "args", signature)), codegen.magic_tuple()


class _Library(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """As numba does, but it also builds a pipeline of passes for each function that is only declared."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)


class _InlinedLibrary(_Library):
    def _optimize_final_module(self) -> None:
        """Leave vectorizing and machine code to the kernel that takes the function in, which would redo both."""
        self._shared_module = self._final_module.clone()
        for own, shared in zip(self._final_module.functions, self._shared_module.functions, strict=True):
            if not own.is_declaration:
                own.linkage = "available_externally"
                if shared.linkage.name == "external":
                    shared.linkage = "linkonce_odr"


class _Distinct(llvm.values.MDValue):  # type: ignore[misc]
    """A metadata node that equals no other, which llvmlite lacks."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(self, module: Any) -> None:
        super().__init__(module, (), name=str(len(module.metadata)))

    def descr(self, text: list[str]) -> None:
        text.append("distinct ")
        super().descr(text)


class _LaneLower(Lower):  # type: ignore[misc]
    """Passes the promise of `each_lane` on to LLVM."""

    def lower_function_body(self) -> Any:
        self._emitted: dict[Any, list[Any]] = {}
        tail = super().lower_function_body()
        loops = list(compute_cfg_from_blocks(self.blocks).loops().values())
        if any(self._is_over("each_lane", loop) or self._is_over("unrolled", loop) for loop in loops):
            for loop in loops:
                self._annotate(loop)
        return tail

    def lower_block(self, block: Any) -> None:
        first, known = self.builder.block, len(self.function.blocks)
        super().lower_block(block)
        self._emitted[first] = [first, *self.function.blocks[known:]]

    def lower_binop(self, result_type: Any, expression: Any, operation: Any) -> Any:
        kinds = self.fndesc.calltypes[expression].args
        is_product = operation in (operator.mul, operator.imul)
        if (
            self.context.enable_boundscheck
            and is_product
            and all(isinstance(k, types.Integer) for k in kinds)
        ):
            factors = (
                self.context.cast(self.builder, self.loadvar(side.name), self.typeof(side.name), types.int64)
                for side in (expression.lhs, expression.rhs)
            )
            with self.builder.if_then(
                self.builder.extract_value(self.builder.smul_with_overflow(*factors), 1)
            ):
                self.return_exception(OverflowError)
        return super().lower_binop(result_type, expression, operation)

    def _is_over(self, name: str, loop: Any) -> bool:
        return any(
            isinstance(statement.value, ir.Global) and statement.value.name == name
            for entry in loop.entries
            for statement in self.blocks[entry].find_insts(ir.Assign)
        )

    def _annotate(self, loop: Any) -> None:
        module, node = self.module, _Distinct(self.module)
        blocks = [block for label in loop.body for block in self._emitted[self.blkmap[label]]]
        unrolling = "full" if self._is_over("unrolled", loop) else "disable"
        hints: list[list[Any]] = [[f"llvm.loop.unroll.{unrolling}"]]
        if self._is_over("each_lane", loop):
            group = _Distinct(module)
            # Interleaved vectors run out of registers; the processor overlaps the turns by itself.
            hints += (
                ["llvm.loop.parallel_accesses", group],
                ["llvm.loop.interleave.count", llvm.IntType(32)(1)],
            )
            for instruction in (instruction for block in blocks for instruction in block.instructions):
                if instruction.opname in ("load", "store", "call"):
                    instruction.set_metadata("llvm.access.group", group)
        else:
            hints.append(["llvm.loop.isvectorized", llvm.IntType(32)(1)])
        node.operands = [node, *map(module.add_metadata, hints)]
        for block in blocks:
            if self.blkmap[loop.header] in block.terminator.operands:
                block.terminator.set_metadata("llvm.loop", node)


@register_pass(mutates_CFG=True, analysis_only=False)
class _LaneLowering(NativeLowering):  # type: ignore[misc]
    _name = "steadyhold_lowering"
    lowering_class = _LaneLower


class _KernelCompiler(CompilerBase):  # type: ignore[misc]
    library_class = _Library

    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.library = self.library_class(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        pipeline = DefaultPassBuilder.define_nopython_pipeline(state)
        pipeline.passes = [
            (_LaneLowering if step is NativeLowering else step, text) for step, text in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


class _InlineCompiler(_KernelCompiler):
    library_class = _InlinedLibrary


@register_pass(mutates_CFG=False, analysis_only=False)
class _WholeNumbers(FunctionPass):  # type: ignore[misc]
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


class _UserCompiler(_InlineCompiler):
    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        place = [step for step, _ in pipeline.passes].index(NopythonTypeInference)
        pipeline.passes.insert(place, (_WholeNumbers, "whole numbers as in Python"))
        pipeline.finalize()
        return [pipeline]
