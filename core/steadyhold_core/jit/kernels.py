"""The one way that Steadyhold compiles with numba."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from types import FunctionType
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import is_jitted, register_jitable

from steadyhold_core.jit.disk_cache import ForgivingCache, source_digest
from steadyhold_core.jit.pipeline import InlineCompiler, KernelCompiler, UserCompiler
from steadyhold_core.jit.views import fixed as fixed
from steadyhold_core.jit.views import on_stack as on_stack

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}

each_lane = range
"""`for lane in each_lane(count)` promises that no turn of the loop touches what another turn writes.

The compiler then vectorizes it with no checks for overlap at run time. In a function that has such a loop,
the other loops are left as they are written, which saves compile time. The loop must not end in a call: LLVM
then loses the promise.
"""

unrolled = range
"""`for row in unrolled(rows)` is written out turn by turn, so a loop over lanes around it can vectorize.

`rows` must be a constant of the kernel.
"""


def kernel(function: Function, *, key: str = "", allocates: bool = True) -> Function:
    """Compile `function` on its first call and keep the machine code on disk.

    numba's own cache goes stale when a function that the kernel calls is edited in another file. This one
    is named after the source of every Steadyhold module that the kernel's module draws on, and after `key`,
    which must tell apart the closures that one factory makes. A kernel that never `allocates` an array is
    spared numba's reference counting.
    """
    digest = hashlib.sha256(f"{source_digest(function.__module__)}{key}".encode()).hexdigest()
    # The qualified name is the stem of both the cache files and the linker symbols.
    named = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    named.__qualname__ = f"{function.__name__}_{digest[:16]}"
    dispatcher = njit(nogil=True, _nrt=allocates, pipeline_class=KernelCompiler, **_OPTIONS)(named)
    with suppress(RuntimeError):  # No writable folder: compile on every start instead.
        dispatcher._cache = ForgivingCache(named)
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """Leave `function` plain Python, and let kernels call it at no cost."""
    register_jitable(forceinline=True, pipeline_class=InlineCompiler, **_OPTIONS)(function)
    return function


def subroutine(function: Function) -> Function:
    """As `inline`, for a function that is long or called from many places."""
    register_jitable(_nrt=False, pipeline_class=InlineCompiler, **_OPTIONS)(function)
    return function


def as_python_computes(function: Function) -> Function:
    """As `inline`, for a user's function: a bad index raises, and whole numbers never wrap round."""
    register_jitable(forceinline=True, boundscheck=True, pipeline_class=UserCompiler, **_OPTIONS)(function)
    return function


def is_kernel(value: Any) -> bool:
    """Whether numba compiles it when it is called, for us or for a user."""
    return bool(is_jitted(value))


def python_of(value: Any) -> Any:
    """The function that a kernel is made from, and anything else as it is."""
    return value.py_func if is_kernel(value) else value
