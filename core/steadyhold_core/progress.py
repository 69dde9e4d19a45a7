"""Long work announces itself here; a front end decides whether and how to show it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Listener = Callable[[str, float | None], None]
"""Called with a task's title and the share done: None while that is unknown, 1.0 once, at its end."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send this thread's progress to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def task(title: str) -> Iterator[Callable[[float], None]]:
    """Announce a piece of work, and give the function that reports the share of it done."""
    listener = _listener.get() or (lambda _title, _share: None)
    listener(title, None)
    try:
        yield lambda share: listener(title, min(share, 0.999))
    finally:
        listener(title, 1.0)


def task_if(is_long: bool, title: str) -> AbstractContextManager[Callable[[float], None]]:
    """As `task`, for work that is often over at once."""
    return task(title) if is_long else nullcontext(lambda _share: None)
