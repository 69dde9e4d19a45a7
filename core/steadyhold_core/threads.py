"""Sharing work among the processor's cores. Kernels release the GIL, and no result depends on the count."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import ContextVar
from threading import Event
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8

_unwanted: ContextVar[Event | None] = ContextVar("unwanted", default=None)


def core_count() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_threads(
    work: Callable[[Item], Result], items: Sequence[Item], most: int = _MOST_THREADS
) -> Iterator[Result]:
    """`work` on each of `items`, in their order."""
    threads = min(core_count(), most, len(items))
    if threads < 2:
        yield from map(work, items)
        return
    unwanted = Event()
    with ThreadPoolExecutor(threads, initializer=_unwanted.set, initargs=(unwanted,)) as pool:
        try:
            yield from pool.map(work, items)
        finally:
            unwanted.set()


def stop_if_unwanted() -> None:
    """Long work calls this now and then: `on_threads` waits for its threads, which Ctrl-C does not reach."""
    if (unwanted := _unwanted.get()) and unwanted.is_set():
        raise CancelledError


def one_blas_thread() -> Any:
    """On small matrices BLAS's own threads gain nothing, and take a core each while they wait for more."""
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, "blas")
