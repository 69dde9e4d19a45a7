"""Sharing work among the processor's cores. Kernels release the GIL, and no result depends on the count."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextvars import ContextVar
from operator import length_hint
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
    work: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Iterator[Result]:
    """`work` on each of `items`, in their order. A generator of items runs on this thread, a little ahead of need."""
    threads = threads or min(core_count(), _MOST_THREADS)
    ahead = length_hint(items, 2 * threads)
    if min(threads, ahead) < 2:
        yield from map(work, items)
        return
    unwanted, started = Event(), deque[Future[Result]]()
    pool = ThreadPoolExecutor(threads, initializer=_unwanted.set, initargs=(unwanted,))
    try:
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) > ahead:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        unwanted.set()
        pool.shutdown(cancel_futures=True)


def stop_if_unwanted() -> None:
    """Long work calls this now and then: `on_threads` waits for its threads, which Ctrl-C does not reach."""
    if (unwanted := _unwanted.get()) and unwanted.is_set():
        raise CancelledError


def one_blas_thread() -> Any:
    """On small matrices BLAS's own threads gain nothing, and take a core each while they wait for more."""
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, "blas")
