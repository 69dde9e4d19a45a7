"""numba's compiler, with our passes added and the work that it would do twice left out."""

import gc
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import NativeLowering, NopythonRewrites, NopythonTypeInference

from steadyhold_core.jit.loop_hints import HintingLower
from steadyhold_core.jit.whole_numbers import CheckingLower, WholeNumbers

_PYTHON_WRAPPER = "_ZN7cpython"


class _Library(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """As numba does, but it also builds a pipeline of passes for each function that is only declared."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration and not function.name.startswith(_PYTHON_WRAPPER):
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


@register_pass(mutates_CFG=True, analysis_only=False)
class _HintingLowering(NativeLowering):  # type: ignore[misc]
    _name, lowering_class = "steadyhold_hinting", HintingLower


@register_pass(mutates_CFG=True, analysis_only=False)
class _CheckingLowering(NativeLowering):  # type: ignore[misc]
    _name, lowering_class = "steadyhold_checking", CheckingLower


class KernelCompiler(CompilerBase):  # type: ignore[misc]
    library_class = _Library

    def in_place_of(self, step: type) -> list[type]:
        if step is NopythonRewrites and not self.state.flags.nrt:  # They are for code that makes arrays.
            return []
        return [_HintingLowering if step is NativeLowering else step]

    def compile_extra(self, function: Any) -> Any:
        """The garbage collector would walk all of numba's objects many times over, for a tenth of the time."""
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()

    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.library = self.library_class(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        pipeline = DefaultPassBuilder.define_nopython_pipeline(state)
        pipeline.passes = [(ours, text) for step, text in pipeline.passes for ours in self.in_place_of(step)]
        pipeline.finalize()
        return [pipeline]


class InlineCompiler(KernelCompiler):
    library_class = _InlinedLibrary


class UserCompiler(InlineCompiler):
    def in_place_of(self, step: type) -> list[type]:
        if step is NopythonTypeInference:
            return [WholeNumbers, step]
        return [_CheckingLowering if step is NativeLowering else step]
