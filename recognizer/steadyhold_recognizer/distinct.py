"""The distinct rows of a table, far faster than `unique(axis=0)` finds them."""

import numpy as np

from steadyhold_core.arrays import Flags, Floats, Integers


def distinct_rows(table: Floats | Integers) -> tuple[Integers, Integers]:
    """Give the first row of each kind, in order, and each row's kind. Entries have 64 bits, and none is NaN."""
    rows = np.arange(len(table))
    first_of, doubtful, words = rows.copy(), rows, (table + 0).view(np.uint64)  # One zero, not two.
    random = np.random.default_rng(0)
    while len(doubtful):
        later, earlier = _alike_by_hash(words, random)
        is_same = (words[later] == words[earlier]).all(axis=1)
        first_of[doubtful[later[is_same]]] = doubtful[earlier[is_same]]
        again = np.sort(later[~is_same])  # These only share their hash, and get another.
        doubtful, words = doubtful[again], words[again]
    is_first = first_of == rows
    return np.flatnonzero(is_first), (is_first.cumsum() - 1).take(first_of)


def _alike_by_hash(words: Integers, random: np.random.Generator) -> tuple[Integers, Integers]:
    """Give the rows whose hash an earlier row has, and for each the first such row."""
    keys, bits = np.zeros(len(words), np.uint64), np.uint64(len(words).bit_length())
    for column in words.T:
        keys ^= column
        keys ^= keys >> np.uint64(32)
        keys *= random.integers(2**64, dtype=np.uint64) | np.uint64(1)
    # With the row in the low bits, a plain sort does for a stable `argsort`.
    keys = np.sort(keys >> bits << bits | np.arange(len(words), dtype=np.uint64))
    hashes = keys >> bits
    rows, is_later = (keys - (hashes << bits)).view(np.int64), np.append(False, hashes[1:] == hashes[:-1])
    return rows[is_later], rows[~is_later].take((~is_later).cumsum()[is_later] - 1)


def as_words(sets: Flags) -> Integers:
    """Give each set as a row of little-endian bits."""
    bits = np.packbits(sets, axis=1, bitorder="little")
    return np.pad(bits, [(0, 0), (0, -bits.shape[1] % 8)]).view("<u8")


def distinct_sets(packed: Integers, labels: int) -> tuple[Flags, Integers]:
    """Give the distinct sets among rows of little-endian bits, and each row's position among them."""
    examples, set_of = distinct_rows(packed)
    bits = np.unpackbits(packed[examples].view(np.uint8), axis=1, count=labels, bitorder="little")
    return bits.view(bool), set_of
