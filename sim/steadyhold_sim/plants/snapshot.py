"""A copy of a user's function, with copies of all that it names, and a hash of that copy.

numba freezes what a function reads into its machine code. It is shown only the copy, so it cannot have read
anything that the hash misses.
"""

import hashlib
import inspect
import os
import pickle
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from steadyhold_core.jit.kernels import as_python_computes, is_kernel, python_of
from steadyhold_core.provenance import is_in_library, names_in


def snapshot_of(function: Callable[..., Any]) -> tuple[Callable[..., Any], str]:
    copier, digest = _Copier(getattr(function, "__globals__", None)), hashlib.sha256()
    copy = copier.copy(function, ())
    try:
        _Hasher(SimpleNamespace(write=digest.update), protocol=4).dump(copier.contents)
    except Exception:  # What cannot be read, such as an open file, may differ on every start.
        digest.update(os.urandom(16))
    return copy, digest.hexdigest()


def copy_with(function: Callable[..., Any], stand_ins: Mapping[int, Any]) -> Any:
    """A copy in which each thing that it names, if its id is among `stand_ins`, is replaced."""
    return _Copier(getattr(function, "__globals__", None), stand_ins).copy(function, ())


class _Copier:
    def __init__(self, home: dict[str, Any] | None, stand_ins: Mapping[int, Any] | None = None) -> None:
        self._home, self._stand_ins = home, stand_ins or {}
        self.contents: list[Any] = []
        """All that went into the copies, in order."""
        self._copies: dict[Any, Any] = {}

    def copy(self, value: Any, names: tuple[str, ...]) -> Any:
        """`names` are those that the function in hand uses. Of a module, only they are kept."""
        if id(value) in self._stand_ins:
            return self._stand_ins[id(value)]
        is_function = is_kernel(value) or self._is_users_function(value)
        value = python_of(value)
        place = value if is_function else (id(value), names)
        if (is_function or isinstance(value, ModuleType)) and place in self._copies:
            self.contents.append(list(self._copies).index(place))
            return self._copies[place]
        if is_function:
            return self._copy_function(value)
        if isinstance(value, ModuleType):
            self._copies[place] = module = ModuleType(value.__name__)
            vars(module).update(self._copy_named(vars(value), names))
            return module
        if type(value) is tuple:
            self.contents.append(len(value))
            return tuple(self.copy(item, names) for item in value)
        self.contents.append([value])
        return value.copy() if isinstance(value, np.ndarray) else value

    def _copy_function(self, function: Any) -> Any:
        code, names = function.__code__, names_in(function.__code__)
        cells = tuple(CellType() for _ in code.co_freevars)
        self._copies[function] = copy = FunctionType(code, {"__name__": __name__}, None, None, cells)
        self.contents.append(code)
        copy.__globals__.update(self._copy_named(function.__globals__, names))
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # It is empty.
                cell.cell_contents = self.copy(original.cell_contents, names)
        copy.__defaults__ = self.copy(function.__defaults__, names)
        keywords = function.__kwdefaults__ or {}
        copy.__kwdefaults__ = self._copy_named(keywords, tuple(keywords)) or None
        return as_python_computes(copy)

    def _copy_named(self, holder: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
        present = [name for name in names if name in holder and name != "__name__"]
        self.contents.append(present)
        return {name: self.copy(holder[name], names) for name in present}

    def _is_users_function(self, value: Any) -> bool:
        """The plant's own file counts even if it is installed, as a shipped one is."""
        return isinstance(value, FunctionType) and (
            value.__globals__ is self._home or not is_in_library(value.__code__.co_filename)
        )


class _Hasher(pickle.Pickler):
    """Writes all that values hold. Code that was not copied stands for its name and its file."""

    def persistent_id(self, value: Any) -> Any:
        value = python_of(value)
        if isinstance(value, CodeType):
            arguments = value.co_varnames, value.co_argcount, value.co_kwonlyargcount, value.co_flags
            return value.co_code, value.co_consts, value.co_names, arguments
        if isinstance(value, frozenset | set):  # Their order differs from start to start.
            return sorted(value, key=repr)
        if isinstance(value, type | ModuleType | FunctionType):
            return f"{value.__name__} {_file_digest(value)}"
        return None


def _file_digest(value: Any) -> str:
    try:
        return hashlib.sha256(Path(inspect.getfile(value)).read_bytes()).hexdigest()
    except (OSError, TypeError):  # It is built in, or was typed at a prompt.
        return ""
