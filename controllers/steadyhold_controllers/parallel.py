"""Sharing design work among the processor's cores. No result depends on how many there are."""

from collections.abc import Callable, Sequence
from typing import Any

from steadyhold_core.threads import Item, Result, core_count, on_threads
from steadyhold_sim.world import World

_MOST_THREADS = 4  # The Python between kernels holds the GIL, so more would mostly wait.


def thread_count(world: World) -> int:
    """A plant that runs as plain Python holds the GIL, and may not be safe to share."""
    return min(core_count(), _MOST_THREADS) if world.is_compiled else 1


def in_parallel(world: World, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`work` on each of `items`, in their order."""
    return list(on_threads(work, items, thread_count(world)))


def one_blas_thread() -> Any:
    """On small matrices BLAS's own threads gain nothing, and take a core each while they wait for more."""
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, "blas")
