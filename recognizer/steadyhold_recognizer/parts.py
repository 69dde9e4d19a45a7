"""Work on the rows of a table: if it is large, shared among threads and reported."""

from collections.abc import Callable

from steadyhold_core.progress import task_if
from steadyhold_core.threads import on_threads

_MANY_ROWS = 10_000


def threads_for(rows: int) -> int | None:
    return None if rows >= _MANY_ROWS else 1


def in_parts(title: str, work: Callable[[int, int], object], rows: int, size: int) -> None:
    """Call `work(start, stop)` for each part of `size` rows."""
    starts = range(0, rows, size)
    with task_if(rows >= _MANY_ROWS, title) as report:
        parts = on_threads(lambda start: work(start, min(start + size, rows)), starts, threads_for(rows))
        for done, _ in enumerate(parts, 1):
            report(done / len(starts))
