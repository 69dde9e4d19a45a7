"""Telling LLVM which loops are over `each_lane`, and which are `unrolled`."""

from typing import Any

from llvmlite import ir as llvm
from numba.core import ir
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.ir_utils import build_definitions

from steadyhold_core.jit.indexing import IndexingLower


class _Distinct(llvm.values.MDValue):  # type: ignore[misc]
    """A metadata node that equals no other, which llvmlite lacks."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(self, module: Any) -> None:
        super().__init__(module, (), name=str(len(module.metadata)))

    def descr(self, text: list[str]) -> None:
        text.append("distinct ")
        super().descr(text)


class HintingLower(IndexingLower):
    def lower_function_body(self) -> Any:
        self._emitted: dict[Any, list[Any]] = {}
        tail = super().lower_function_body()
        definitions = build_definitions(self.blocks)
        loops = list(compute_cfg_from_blocks(self.blocks).loops().values())
        spellings = [_spelling_of_range(self._top_of(loop), definitions) for loop in loops]
        if "each_lane" in spellings or "unrolled" in spellings:
            for loop, spelling in zip(loops, spellings, strict=True):
                self._annotate(loop, spelling)
        return tail

    def lower_block(self, block: Any) -> None:
        first, known = self.builder.block, len(self.function.blocks)
        super().lower_block(block)
        self._emitted[first] = [first, *self.function.blocks[known:]]

    def _top_of(self, loop: Any) -> Any:
        """The block that asks for the next item. In a long loop, the header only jumps to it."""
        block = self.blocks[loop.header]
        if isinstance(block.terminator, ir.Jump):
            return self.blocks[block.terminator.target]
        return block

    def _annotate(self, loop: Any, spelling: str | None) -> None:
        module, node = self.module, _Distinct(self.module)
        blocks = [block for label in loop.body for block in self._emitted[self.blkmap[label]]]
        unrolling = "full" if spelling == "unrolled" else "disable"
        hints: list[list[Any]] = [[f"llvm.loop.unroll.{unrolling}"]]
        if spelling == "each_lane":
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


def _spelling_of_range(header: Any, definitions: dict[str, list[Any]]) -> str | None:
    """The name of what a `for` loop calls. It is traced back, since an argument with a branch parts the two."""
    pending, seen = [step.value for step in header.find_exprs("iternext")], set()
    while pending:
        match pending.pop():
            case ir.Var(name=name) if name not in seen:
                seen.add(name)
                pending += definitions[name]
            case ir.Expr(op="getiter" | "call") as step:
                pending.append(step.func if step.op == "call" else step.value)
            case ir.Global(name=name):
                return str(name)
    return None
