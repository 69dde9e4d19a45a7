"""What a user hears of numba: its compilations as progress, but not loads from its cache."""

import warnings
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from numba import NumbaWarning
from numba.core import event

from steadyhold_core import PACKAGES
from steadyhold_core.progress import task


class _Announcer(event.Listener):  # type: ignore[misc]
    """numba compiles under one global lock, so these calls nest and never interleave."""

    def __init__(self) -> None:
        self._depth = 0
        self._shown = ExitStack()

    def on_start(self, compilation: Any) -> None:
        self._depth += 1
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if self._depth == 1 and module.partition(".")[0] in PACKAGES:
            self._shown.enter_context(task("Compiling (kept for later starts)"))

    def on_end(self, _compilation: Any) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._shown.close()


def announce_compilations() -> None:
    event.register("numba:compile", _Announcer())


def without_compiler_warnings() -> AbstractContextManager[Any]:
    return warnings.catch_warnings(action="ignore", category=NumbaWarning)
