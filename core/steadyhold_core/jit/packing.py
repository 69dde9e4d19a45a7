"""Handing records and kernels to compiled code as one address each.

numba copies a named tuple whole at each call, and a batch has some seventy arrays. That cost more than a
step of one run, and most of the loop's compile time.
"""

import hashlib
import struct
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib import import_module
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba._dispatcher import compute_fingerprint
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    is_jitted,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)

from steadyhold_core.arrays import address_of
from steadyhold_core.jit.views import array_at

_WORD = ir.IntType(64)
_BY_FINGERPRINT: dict[tuple[type, bytes], Any] = {}


class Packed:
    """A named tuple of C-ordered arrays, numbers, pointers and such tuples, whose fields compiled code reads by name.

    It is a table of words: a number's bits, or an array's address and shape. All tuples of one class must
    have fields of the same types.
    """

    def __init__(self, record: Any, parts: Sequence["Packed"] = ()) -> None:
        """Any of its tuples that are packed already may be given as `parts`, which saves time."""
        self.record = record
        self._table = np.array(_words(record, {id(part.record): part for part in parts}), np.int64)
        self.address = address_of(self._table)
        if type(record) not in _TYPES:
            _TYPES[type(record)] = _PackedType(record)
        self._numba_type_ = _TYPES[type(record)]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.record, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Packed, (self.record,)  # A copy's arrays are somewhere else.


class Pointer:
    """A kernel compiled for these argument types. Compiled code calls it without being compiled again for it."""

    def __init__(self, kernel: Any, arguments: tuple[Any, ...]) -> None:
        if arguments not in kernel.overloads:
            kernel.compile(arguments)
        self._compiled = compiled = kernel.overloads[arguments]
        self.call: Callable[..., Any] = compiled.entry_point
        """For Python to call it with no check of the types, which must fit."""
        self.address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
        self._numba_type_ = _PointerType(compiled.signature)

    def __deepcopy__(self, _memo: Any) -> "Pointer":
        return self


class Chain:
    """Kernels that take the same arguments and return nothing. Calling it calls each in turn.

    All chains for the same arguments are of one type, so their caller is compiled once.
    """

    def __init__(self, pointers: Sequence[Pointer]) -> None:
        self._calls = [pointer.call for pointer in pointers]
        self._table = np.array([len(pointers), *(pointer.address for pointer in pointers)], np.uint64)
        self.address = address_of(self._table)
        self._numba_type_ = _ChainType(pointers[0]._numba_type_.signature)

    def __call__(self, *arguments: Any) -> None:
        """There is no check of their types, which must fit."""
        for call in self._calls:
            call(*arguments)

    def __deepcopy__(self, _memo: Any) -> "Chain":
        return self


class _NamedPointer(Pointer):
    def __init__(self, module: str, name: str, arguments: tuple[Any, ...]) -> None:
        super().__init__(getattr(import_module(module), name), arguments)
        self._recipe = module, name, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return _NamedPointer, self._recipe


_named_pointer = cache(_NamedPointer)


def pointer_to(kernel: Any, *examples: Any) -> Any:
    """A module's kernel, for arguments like these, as a field of a named tuple. It can be pickled."""
    if not is_jitted(kernel):
        return kernel
    return _named_pointer(kernel.__module__, kernel.__name__, tuple(map(type_of, examples)))


def type_of(value: Any) -> Any:
    """As compiled code sees it."""
    if isinstance(value, Packed | Pointer | Chain):
        return value._numba_type_
    try:  # numba's dispatcher tells types apart like this. `typeof` takes a millisecond over a large record.
        key = type(value), compute_fingerprint(value)
    except (NotImplementedError, ValueError):
        return numba.typeof(value)
    if key not in _BY_FINGERPRINT:
        _BY_FINGERPRINT[key] = numba.typeof(value)
    return _BY_FINGERPRINT[key]


def _words(record: Any, packed: Mapping[int, Packed]) -> list[int]:
    words: list[int] = []
    for value in record:
        if isinstance(value, np.ndarray):
            words.append(address_of(value))
            words += value.shape
        elif isinstance(value, tuple):
            words += packed[id(value)]._table.tolist() if id(value) in packed else _words(value, packed)
        elif isinstance(value, Packed):
            words += value._table.tolist()
        elif isinstance(value, Pointer):
            words.append(value.address)
        else:
            words += struct.unpack("q", struct.pack("d", value)) if isinstance(value, float) else [value]
    return words


class _PackedType(types.Type):  # type: ignore[misc]
    def __init__(self, record: Any) -> None:
        self.fields, place = {}, 0
        for name, value in record._asdict().items():
            self.fields[name] = _PackedType(value) if isinstance(value, tuple) else numba.typeof(value), place
            place += len(_words([value], {}))
        layout = hashlib.sha256(repr(self.fields).encode()).hexdigest()[:8]
        super().__init__(f"Packed{type(record).__name__}{layout}")


class _PointerType(types.Callable):  # type: ignore[misc]
    def __init__(self, signature: Any) -> None:
        self.signature = signature.return_type(*signature.args)
        super().__init__(f"{type(self).__name__}[{self.signature}]")

    def get_call_type(self, _context: Any, _arguments: Any, _keywords: Any) -> Any:
        return self.signature.replace(recvr=self)

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [self.signature], False

    def get_impl_key(self, _signature: Any) -> Any:
        return type(self)


class _ChainType(_PointerType):
    pass


_TYPES: dict[type, _PackedType] = {}


def _unbox(_kind: Any, handle: Any, unboxing: Any) -> Any:
    python = unboxing.pyapi
    number = python.object_getattr_string(handle, "address")
    address = python.long_as_voidptr(number)
    python.decref(number)
    return NativeValue(address)


for _kind in (_PackedType, _PointerType, _ChainType):
    register_model(_kind)(models.OpaqueModel)
    unbox(_kind)(_unbox)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _PackedType

    def generic_resolve(self, packed: _PackedType, name: str) -> Any:
        return packed.fields[name][0] if name in packed.fields else None


@lower_getattr_generic(_PackedType)  # type: ignore[untyped-decorator]
def _read_field(context: Any, builder: Any, packed: _PackedType, table: Any, name: str) -> Any:
    kind, place = packed.fields[name]

    def address(word: int, of: Any) -> Any:
        return builder.bitcast(builder.gep(table, [_WORD(8 * (place + word))]), of.as_pointer())

    def read(word: int, of: Any) -> Any:
        value = builder.load(address(word, of))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if isinstance(kind, _PackedType):
        return address(0, ir.IntType(8))
    if not isinstance(kind, types.Array):
        return read(0, context.get_value_type(kind))
    data = read(0, context.get_data_type(kind.dtype).as_pointer())
    return array_at(context, builder, kind, data, [read(1 + axis, _WORD) for axis in range(kind.ndim)])


@lower_builtin(_PointerType, _PointerType, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
def _call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    convention, result, kinds = context.call_conv, signature.return_type, signature.args[1:]
    function = builder.bitcast(arguments[0], convention.get_function_type(result, kinds).as_pointer())
    status, value = convention.call_function(builder, function, result, kinds, arguments[1:])
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return value


@lower_builtin(_ChainType, _ChainType, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
def _call_each(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    table = builder.bitcast(arguments[0], _WORD.as_pointer())
    with cgutils.for_range(builder, builder.load(table)) as loop:
        address = builder.load(builder.gep(table, [builder.add(loop.index, _WORD(1))]))
        _call(context, builder, signature, [builder.inttoptr(address, cgutils.voidptr_t), *arguments[1:]])
    return context.get_dummy_value()
