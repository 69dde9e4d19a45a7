"""Sharing work among the processor's cores. Kernels release the GIL, and no result depends on the count."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8


def core_count() -> int:
    return os.cpu_count() or 1


def on_threads(
    work: Callable[[Item], Result], items: Sequence[Item], most: int = _MOST_THREADS
) -> Iterator[Result]:
    """`work` on each of `items`, in their order."""
    threads = min(core_count(), most, len(items))
    if threads < 2:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, items)
