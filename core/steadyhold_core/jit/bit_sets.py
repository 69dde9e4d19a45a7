"""Intersecting sets of 512 bits in vector registers, which LLVM does not find by itself."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable
from numpy.typing import NDArray

BITS = 512
WORDS = BITS // 64

BitSets = NDArray[np.uint64]
"""Shape (sets, WORDS), with the lowest bits first."""


def empty_sets(count: int) -> BitSets:
    """Each lies on one line of the processor's cache."""
    words = np.zeros((count + 1) * WORDS, np.uint64)
    start = -words.ctypes.data // 8 % WORDS
    return words[start : start + count * WORDS].reshape(count, WORDS)


def first_common_bit(sets: BitSets, chosen: NDArray[np.integer], least: int) -> int:
    """The lowest bit, from `least` on, that all of `sets[chosen]` have; or `BITS`. The arrays are in C order."""
    words = np.bitwise_and.reduce(sets[chosen], axis=0).astype("<u8")
    common = int.from_bytes(words.tobytes(), "little") >> int(least) << int(least)
    return (common & -common).bit_length() - 1 if common else BITS


type_callable(first_common_bit)(
    lambda _context: lambda sets, chosen, least: types.intp(sets, chosen, types.intp)
)


@lower_builtin(first_common_bit, types.Array, types.Array, types.intp)  # type: ignore[untyped-decorator]
def _first_common_bit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    word, never = ir.IntType(64), ir.IntType(1)(0)
    vector = ir.VectorType(word, WORDS)
    sets, chosen = (context.make_array(signature.args[k])(context, builder, arguments[k]) for k in (0, 1))

    def each(value: int) -> Any:
        return vector([value] * WORDS)

    spread = builder.insert_element(each(0), arguments[2], word(0))
    spread = builder.shuffle_vector(spread, spread, ir.VectorType(ir.IntType(32), WORDS)([0] * WORDS))
    passed = builder.sub(spread, vector(list(range(0, BITS, 64))))
    wanted = builder.select(
        builder.icmp_signed(">", passed, each(0)), builder.shl(each(-1), passed), each(-1)
    )
    wanted = builder.select(builder.icmp_signed(">", passed, each(63)), each(0), wanted)

    common, first = (
        cgutils.alloca_once_value(builder, wanted),
        builder.bitcast(sets.data, vector.as_pointer()),
    )
    with cgutils.for_range(builder, chosen.nitems) as loop:
        place = builder.zext(builder.load(builder.gep(chosen.data, [loop.index])), word)
        bits = builder.load(builder.gep(first, [place]), align=8)
        builder.store(builder.and_(builder.load(common), bits), common)

    words = builder.load(common)
    filled = builder.bitcast(builder.icmp_unsigned("!=", words, each(0)), ir.IntType(WORDS))
    # With no bit left this is the last word, whose 64 zeros make the answer BITS.
    place = builder.cttz(builder.or_(builder.zext(filled, word), word(1 << WORDS - 1)), never)
    return builder.add(
        builder.mul(place, word(64)), builder.cttz(builder.extract_element(words, place), never)
    )
