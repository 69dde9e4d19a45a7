"""The modules and files that one load of a user's file draws on.

The modules are imported afresh for each load, and are in `sys.modules` only while its code runs. So an edit shows
without a restart, and two folders may each have a `helpers.py`. What the user's program had imported stays theirs.
"""

import importlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

from steadyhold_core.provenance import is_in_library

_lock = threading.RLock()
_watchers: dict[int, set[str]] = {}


class Imports:
    """Within it, the folder of the user's file is searched last, so that nothing there can shadow a library."""

    def __init__(self, file: Path) -> None:
        self._folder = str(file.resolve().parent)
        self._modules: dict[str, ModuleType] = {}
        self._opened: set[str] = set()
        self._depth = 0

    def __enter__(self) -> None:
        _lock.acquire()
        self._depth += 1
        if self._depth == 1:
            self._hidden = {name: sys.modules[name] for name in self._modules if name in sys.modules}
            sys.modules.update(self._modules)
            sys.path.append(self._folder)
            # Python's own cache of bytecode misses an edit within the same second.
            self._before, sys.dont_write_bytecode = (len(sys.modules), sys.dont_write_bytecode), True

    def __exit__(self, *_: Any) -> None:
        self._depth -= 1
        if self._depth == 0:
            count, sys.dont_write_bytecode = self._before
            if len(sys.modules) > count:
                self._modules |= _users_among(dict(list(sys.modules.items())[count:]))
            for name in self._modules:
                sys.modules.pop(name, None)
            sys.modules.update(self._hidden)
            with suppress(ValueError):  # The user's code may have replaced the path.
                del sys.path[len(sys.path) - 1 - sys.path[::-1].index(self._folder)]
        _lock.release()

    def serving(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function`, for which these modules are there whenever it is called."""
        return partial(_call_within, self, function)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Also note the files that are read."""
        _listen()
        importlib.invalidate_caches()
        with self:
            _watchers[threading.get_ident()] = self._opened
            try:
                yield
            finally:
                del _watchers[threading.get_ident()]

    def files(self) -> tuple[Path, ...]:
        """The user's modules, and the data that they read."""
        data = {path for path in self._opened if not _is_code_or_library(path)}
        paths = map(Path, sorted(data | set(map(_file_of, self._modules.values()))))
        # A device, or a file under /proc, has no size.
        return tuple(path for path in paths if path.is_file() and path.stat().st_size)


def _call_within(imports: Imports, function: Callable[..., Any], *arguments: Any) -> Any:
    with imports:
        return function(*arguments)


def _users_among(modules: dict[str, Any]) -> dict[str, ModuleType]:
    """A compiled extension cannot be loaded twice, so a package with one counts as a library."""
    extensions = [name for name, module in modules.items() if _file_of(module).endswith((".so", ".pyd"))]
    libraries = {name.partition(".")[0] for name in extensions}
    return {
        name: module
        for name, module in modules.items()
        if (package := name.partition(".")[0]) not in libraries and _is_users(package)
    }


def _is_users(package: str) -> bool:
    if (spec := getattr(sys.modules.get(package), "__spec__", None)) is None:
        return False
    places = [spec.origin] if spec.has_location else list(spec.submodule_search_locations or ())
    return bool(places) and not any(map(is_in_library, places))


def _file_of(module: Any) -> str:
    return str(getattr(module, "__dict__", {}).get("__file__") or "")


def _is_code_or_library(path: str) -> bool:
    return path.endswith((".py", ".pyc")) or is_in_library(path)


@cache
def _listen() -> None:
    """Python cannot remove an audit hook, so there is one for all."""

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (opened := _watchers.get(threading.get_ident())) is not None:
            path, _, flags = arguments
            if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                opened.add(os.path.abspath(os.fsdecode(path)))  # noqa: PTH100

    sys.addaudithook(note)
