"""Sharing design work among the processor's cores. No result depends on how many there are."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from sim.world import World

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 4  # The Python between kernels holds the GIL, so more would mostly wait.


def thread_count(world: World) -> int:
    """A plant that runs as plain Python holds the GIL, and may not be safe to share."""
    return min(os.cpu_count() or 1, _MOST_THREADS) if world.is_compiled else 1


def in_parallel(world: World, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`work` on each of `items`, in their order."""
    if len(items) < 2 or (threads := thread_count(world)) < 2:
        return list(map(work, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def one_blas_thread() -> Any:
    """On small matrices BLAS's own threads gain nothing, and take a core each while they wait for more."""
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, "blas")
