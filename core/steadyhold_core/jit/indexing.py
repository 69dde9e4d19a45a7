"""Indexing a C-ordered array by whole numbers, in a fifth of the instructions that numba writes for it.

LLVM would reduce both to the same code, but writing, parsing and reducing them is much of a compilation.
"""

from typing import Any

from numba import types
from numba.core.lowering import Lower

from steadyhold_core.jit.views import array_at, data_of, shape_of


class IndexingLower(Lower):  # type: ignore[misc]
    def lower_getitem(self, result_type: Any, expression: Any, array: Any, index: Any, signature: Any) -> Any:
        kind, found = signature.args[0], signature.return_type
        is_view = isinstance(found, types.Array)
        # A view of counted memory must hold a reference to it, which is left to numba.
        if not self._is_plain(array, index, signature) or (is_view and self.context.enable_nrt):
            return super().lower_getitem(result_type, expression, array, index, signature)
        address, shape = self._place(array, index)
        if is_view:
            value = array_at(self.context, self.builder, found, address, shape)
        else:
            value = self.context.unpack_value(self.builder, kind.dtype, address)
        return self.context.cast(self.builder, value, found, result_type)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        kind, place, given = signature.args
        is_number = isinstance(given, types.Number | types.Boolean)
        if not (is_number and self._is_plain(array, index, signature) and len(_parts(place)) == kind.ndim):
            return super().lower_setitem(array, index, value, signature)
        number = self.context.cast(self.builder, self._cast_var(value, given), given, kind.dtype)
        self.context.pack_value(self.builder, kind.dtype, number, self._place(array, index)[0])
        return self.context.get_dummy_value()

    def _is_plain(self, array: Any, index: Any, signature: Any) -> bool:
        kind = self.typeof(array.name)
        return (
            type(kind) is types.Array
            and kind == signature.args[0]
            and kind.layout == "C"
            and kind.aligned
            and isinstance(kind.dtype, types.Number | types.Boolean)
            and all(isinstance(part, types.Integer) for part in _parts(self.typeof(index.name)))
            and not self.context.enable_boundscheck
        )

    def _place(self, array: Any, index: Any) -> tuple[Any, list[Any]]:
        """The address of an element or of a row, and the shape of what is there."""
        builder, kind, kinds = self.builder, self.typeof(array.name), self.typeof(index.name)
        whole, given = self.loadvar(array.name), self.loadvar(index.name)
        shape, parts, offset = shape_of(self.context, builder, kind, whole), _parts(kinds), None
        for axis, length in enumerate(shape):
            if offset is not None:
                offset = builder.mul(offset, length)
            if axis < len(parts):
                place = builder.extract_value(given, axis) if isinstance(kinds, types.BaseTuple) else given
                place = self.context.cast(builder, place, parts[axis], types.intp)
                if parts[axis].signed:
                    is_from_end = builder.icmp_signed("<", place, place.type(0))
                    place = builder.select(is_from_end, builder.add(place, length), place)
                offset = place if offset is None else builder.add(offset, place)
        data = data_of(self.context, builder, kind, whole)
        return data if offset is None else builder.gep(data, [offset]), shape[len(parts) :]


def _parts(index: Any) -> list[Any]:
    return list(index) if isinstance(index, types.BaseTuple) else [index]
