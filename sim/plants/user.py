"""A user's function as a plant."""

import hashlib
import os
import pickle
import sys
import sysconfig
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any
from weakref import WeakSet

from numba.extending import is_jitted

from sim.plant import Plant
from sim.plants.reciprocals import use_reciprocals
from steadyhold_jit import inline, source_digest

_LIBRARIES = tuple(sysconfig.get_paths()[kind] for kind in ("stdlib", "purelib", "platlib"))
_registered: WeakSet[FunctionType] = WeakSet()


def user_plant(name: str, derivative: Callable[..., Any], source: bytes, states: tuple[str, ...]) -> Plant:
    """Wrap `derivative`, which was defined by the file `source`."""
    digest = hashlib.sha256(source + f"{name}{source_digest('sim.ops')}".encode())
    # numba freezes what a function reads from its module, and the file may have read that from elsewhere.
    try:
        _Contents(SimpleNamespace(write=digest.update), protocol=4).dump(list(_reached_from(derivative)))
    except Exception:  # What cannot be read, such as an open file, may differ on every start.
        digest.update(os.urandom(16))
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


def _is_users_class(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    return kind.__module__ not in sys.builtin_module_names and not file.startswith(_LIBRARIES)


def _reached_from(start: Any) -> Iterator[Any]:
    """Every value that a user's function names, through its helpers and the user's own classes and modules too."""
    pending, seen = [start], set()
    while pending:
        value = pending.pop()
        value = value.py_func if is_jitted(value) else value
        if id(value) not in seen:
            seen.add(id(value))
            yield value
            pending += _named_by(value) if _is_users(value) else _class_members(value)


def _named_by(function: FunctionType) -> list[Any]:
    names = _names(function.__code__)
    found = [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [item for item in found if not getattr(item, "__file__", _LIBRARIES[0]).startswith(_LIBRARIES)]
    found += [vars(module)[name] for module in modules for name in names if name in vars(module)]
    return [
        *found,
        *(cell.cell_contents for cell in function.__closure__ or ()),
        *(function.__defaults__ or ()),
    ]


def _class_members(value: Any) -> list[Any]:
    """The methods and constants of a user's class, or of an object's."""
    kinds = filter(_is_users_class, (value if isinstance(value, type) else type(value)).__mro__)
    return [
        member
        for kind in kinds
        for name, member in vars(kind).items()
        if _is_users(member) or not (name.startswith("_") or hasattr(member, "__get__"))
    ]


def _names(code: CodeType) -> list[str]:
    return [
        *code.co_names,
        *(name for inner in code.co_consts if isinstance(inner, CodeType) for name in _names(inner)),
    ]


class _Contents(pickle.Pickler):
    """Writes all that values hold, only to be hashed. A user's function stands for its code; a library's, its name."""

    def persistent_id(self, value: Any) -> Any:
        value = value.py_func if is_jitted(value) else value
        value = value.__code__ if _is_users(value) else value
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names
        if isinstance(value, type | ModuleType | FunctionType):
            return getattr(value, "__name__", "")
        return None
