"""A user's function as a plant."""

import hashlib
import sysconfig
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any
from weakref import WeakSet

import numpy as np

from sim.plant import Plant
from sim.plants.reciprocals import use_reciprocals
from steadyhold_jit import inline, source_digest

_LIBRARIES = tuple(sysconfig.get_paths()[kind] for kind in ("stdlib", "purelib", "platlib"))
_registered: WeakSet[FunctionType] = WeakSet()


def user_plant(name: str, derivative: Callable[..., Any], source: bytes, states: tuple[str, ...]) -> Plant:
    """Wrap `derivative`, which was defined by the file `source`."""
    digest = hashlib.sha256(source + f"{name}{source_digest('sim.ops')}".encode())
    # numba freezes what a function reads from its module, and the file may have read that from elsewhere.
    for value in _reached_from(derivative):
        digest.update(_contents(value))
    return Plant(name, digest.hexdigest(), derivative, states)


def let_numba_call(derivative: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function and the helpers that it calls compilable, with no decorator from their author."""
    for value in _reached_from(derivative):
        if _is_users(value) and value not in _registered:
            _registered.add(inline(value))
    if _is_users(derivative):
        use_reciprocals(derivative)
    return derivative


def _is_users(value: Any) -> bool:
    return (
        isinstance(value, FunctionType)
        and not (value.__module__ or "").startswith("sim.")
        and not value.__code__.co_filename.startswith(_LIBRARIES)
    )


def _reached_from(start: Any) -> Iterator[Any]:
    """Every value that a user's function names, through its helpers and the user's own modules too."""
    pending, seen = [start], set()
    while pending:
        value = pending.pop()
        value = getattr(value, "py_func", value)
        if id(value) in seen:
            continue
        seen.add(id(value))
        yield value
        if _is_users(value):
            names = _names(value.__code__)
            found = [value.__globals__[name] for name in names if name in value.__globals__]
            modules = [
                item for item in found if not getattr(item, "__file__", _LIBRARIES[0]).startswith(_LIBRARIES)
            ]
            pending += found + [
                vars(module)[name] for module in modules for name in names if name in vars(module)
            ]
            pending += [cell.cell_contents for cell in value.__closure__ or ()] + list(
                value.__defaults__ or ()
            )


def _names(code: CodeType) -> list[str]:
    return [
        *code.co_names,
        *(name for inner in code.co_consts if isinstance(inner, CodeType) for name in _names(inner)),
    ]


def _contents(value: Any) -> bytes:
    """The value as bytes that are the same in every process."""
    if isinstance(value, np.ndarray):
        return f"{value.shape}{value.dtype}".encode() + value.tobytes()
    if isinstance(value, bool | int | float | complex | str | np.generic):
        return repr(value).encode()
    if isinstance(value, dict):
        return _contents(list(value.items()))
    if isinstance(value, tuple | list):
        return b",".join(map(_contents, value))
    if isinstance(value, CodeType):
        return value.co_code + _contents([value.co_consts, value.co_names])
    if _is_users(value):
        return _contents(value.__code__)
    # An object such as an interpolator keeps its table in its attributes.
    attributes = getattr(value, "__dict__", {}).values()
    return (
        _contents([item for item in attributes if isinstance(item, np.ndarray | int | float)])
        if attributes
        else b""
    )
