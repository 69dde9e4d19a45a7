"""A copy of a user's callable that shares no state with it.

`copy.deepcopy` stops at functions, classes and modules, and so leaves closures, defaults, class attributes and
globals shared. Here the user's own are copied too. A library's are shared, and so is what stands for something
outside the process, such as an open file.
"""

import copy
import copyreg
import io
import pickle
import sys
from abc import ABCMeta
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from types import CellType, CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, TypeVar

import numpy as np

from steadyhold_core.errors import InputError
from steadyhold_core.jit.kernels import is_kernel
from steadyhold_core.provenance import is_in_library, names_in

Copied = TypeVar("Copied")
Names = dict[str, Any]

_CachedFunction = type(cache(len))
_PROTOCOL = 4


def fresh_copy(original: Copied, name: str) -> Copied:
    stream = io.BytesIO()
    writer = _Pickler(stream)
    try:
        writer.dump(original)
        # Globals come last, so that a class is whole before an instance of it is made.
        for namespace_and_values in writer.globals_to_copy:
            writer.dump(namespace_and_values)
        stream.seek(0)
        reader = _Unpickler(stream, writer.shared)
        copied: Copied = reader.load()
        for _ in writer.globals_to_copy:
            _update_vars(*reader.load())
    except Exception as error:
        raise InputError(
            f"{name} cannot be copied ({error}), so its state would pass from one run to the next. "
            "Give it as a .py file, which is run afresh for each."
        ) from error
    return copied


@dataclass(eq=False)
class _Shared:
    """Is read back as `value` itself."""

    value: Any


@dataclass(eq=False)
class _Namespace:
    """Is read back as a new module, which starts with the same `names`."""

    names: Names


class _Pickler(pickle.Pickler):
    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream, _PROTOCOL)
        self.shared: list[Any] = []
        self.globals_to_copy: list[tuple[_Namespace, Names]] = []
        self._namespaces: dict[int, _Namespace] = {}

    def reducer_override(self, value: Any) -> Any:
        match value:
            case _ if value is _shared_at:
                return NotImplemented
            case _Shared():
                return self._share(value.value)
            case _Namespace():
                return _module_with, (_Shared(value.names),)
            case ModuleType() if _is_users(vars(value)):
                names = [name for name in vars(value) if not name.startswith("__")]
                return _itself, (self._namespace(vars(value), names),)
            case FunctionType() if _is_users_function(value) or _wraps_users_function(value):
                return self._function(value)
            case type() if _is_users_class(value):
                return _class(value)
            case ModuleType() | FunctionType() | type():
                return self._share(value)
            case MethodType():
                return MethodType, (value.__func__, value.__self__)
            case CellType():
                return CellType, (), _contents(value), None, None, _set_attributes
            case staticmethod() | classmethod():
                return type(value), (value.__func__,)
            case property():
                return type(value), (value.fget, value.fset, value.fdel)
            case np.ndarray() if _is_view(value):
                offset = value.ctypes.data - np.asarray(value.base).ctypes.data
                return np.ndarray, (value.shape, value.dtype, value.base, offset, value.strides)
            case _CachedFunction() if _is_users_function(value.__wrapped__):
                return _cached, (value.__wrapped__, value.cache_parameters())
        return self._instance(value)

    def _instance(self, value: Any) -> Any:
        kind = type(value)
        if kind is object or is_kernel(value) or isinstance(value, io.IOBase | np.memmap):
            return self._share(value)
        if hasattr(kind, "__deepcopy__"):
            return copy.deepcopy, (_Shared(value),)
        try:
            reduce = copyreg.dispatch_table.get(kind)
            recipe: Any = reduce(value) if reduce else value.__reduce_ex__(_PROTOCOL)
        except Exception:
            if isinstance(value, Iterator):
                raise TypeError(f"it draws on {value!r}") from None
            return self._share(value)
        # A copy's finalizer would close what the original still uses.
        is_resource = hasattr(kind, "__del__") and not _is_users_class(kind)
        if is_resource or isinstance(recipe, str):
            return self._share(value)
        if len(recipe) == 5 and isinstance(recipe[2], dict) and not hasattr(kind, "__setstate__"):
            # pickle would ask the empty instance, and trip a proxy's __getattr__.
            return *recipe, _update_vars
        return recipe

    def _share(self, value: Any) -> Any:
        self.shared.append(value)
        return _shared_at, (len(self.shared) - 1,)

    def _namespace(self, names: Names, to_copy: Sequence[str]) -> _Namespace:
        namespace = self._namespaces.setdefault(id(names), _Namespace(names))
        self.globals_to_copy.append((namespace, {name: names[name] for name in to_copy if name in names}))
        return namespace

    def _function(self, function: FunctionType) -> Any:
        code = function.__code__
        used = names_in(code) if _is_users_function(function) else ()
        parts = _Shared(code), self._namespace(function.__globals__, used), function.__closure__
        kept = "__name__", "__qualname__", "__defaults__", "__kwdefaults__", "__dict__"
        attributes = {name: getattr(function, name) for name in kept}
        return _function_in, parts, attributes, None, None, _set_attributes


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, shared: list[Any]) -> None:
        super().__init__(stream)
        self._shared = shared

    def find_class(self, _module: str, _name: str, /) -> Any:
        """`_shared_at` is all that was written by name."""
        return self._shared.__getitem__


def _shared_at(place: int) -> Any:
    raise NotImplementedError("_Unpickler puts its own in place of this.")


def _class(kind: type) -> Any:
    """Python's own records in a class, such as a dataclass's fields, hold no state and are told by identity."""
    records: Names = {}
    attributes: Names = {}
    for name, value in vars(kind).items():
        if name in ("__dict__", "__weakref__", "_abc_impl") or isinstance(value, MemberDescriptorType):
            continue  # Making the class makes these.
        is_method = isinstance(value, FunctionType | staticmethod | classmethod | property)
        (records if name.startswith("__") and not is_method else attributes)[name] = value
    arguments = kind.__name__, kind.__bases__, _Shared(records)
    return type(kind), arguments, attributes, None, None, _set_attributes


def _is_users(names: Names) -> bool:
    """Whether these are the globals of a user's script, notebook or module."""
    if (file := names.get("__file__")) is None:
        return getattr(names.get("__spec__"), "origin", None) is None  # It is not built into Python.
    return not (file.endswith((".so", ".pyd")) or is_in_library(file))


def _is_users_function(value: Any) -> bool:
    return isinstance(value, FunctionType) and _is_users(value.__globals__)


def _wraps_users_function(function: FunctionType) -> bool:
    held = (value for cell in function.__closure__ or () for value in _contents(cell).values())
    return any(map(_is_users_function, held))


def _is_users_class(kind: type) -> bool:
    """One with a metaclass of its own, such as an enumeration, cannot be made again from its attributes."""
    if type(kind) not in (type, ABCMeta):
        return False
    if module := sys.modules.get(kind.__module__):
        return _is_users(vars(module))
    return any(map(_is_users_function, vars(kind).values()))


def _is_view(array: Any) -> bool:
    base = array.base
    return type(array) is type(base) is np.ndarray and base.flags.forc and not base.dtype.hasobject


def _contents(cell: CellType) -> Names:
    with suppress(ValueError):  # It is empty.
        return {"cell_contents": cell.cell_contents}
    return {}


def _set_attributes(target: Any, attributes: Names) -> None:
    for name, value in attributes.items():
        setattr(target, name, value)


def _update_vars(target: Any, names: Names) -> None:
    vars(target).update(names)


def _module_with(names: Names) -> ModuleType:
    module = ModuleType(names.get("__name__", ""))
    vars(module).update(names)
    return module


def _function_in(code: CodeType, module: ModuleType, closure: tuple[CellType, ...] | None) -> FunctionType:
    return FunctionType(code, vars(module), closure=closure)


def _cached(function: Any, parameters: Names) -> Any:
    return lru_cache(**parameters)(function)


def _itself(value: Any) -> Any:
    return value
