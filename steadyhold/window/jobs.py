"""Slow work on a thread of its own, so that the window keeps answering."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from steadyhold_core.progress import listening

Result = TypeVar("Result")


class _AbandonedError(Exception):
    pass


class BackgroundJob(Generic[Result]):
    def __init__(self, title: str, work: Callable[[], Result]) -> None:
        self.title = title
        self._tasks: dict[str, float | None] = {}
        self._abandoned = False
        self._outcome: tuple[Result] | Exception = _AbandonedError()
        # A daemon, so that closing the window does not wait for a synthesis.
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    @property
    def is_done(self) -> bool:
        return not self._thread.is_alive()

    @property
    def progress(self) -> tuple[str, float | None]:
        """The innermost task under way, and the share of it done."""
        return next(reversed(self._tasks.items()), (self.title, None))

    def result(self) -> Result:
        """Wait for the work, and give what it returned or raise what it raised."""
        self._thread.join()
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome[0]

    def abandon(self) -> None:
        """The work stops when it next reports a share."""
        self._abandoned = True

    def _run(self, work: Callable[[], Result]) -> None:
        try:
            with listening(self._hear):
                self._outcome = (work(),)
        except Exception as error:
            self._outcome = error

    def _hear(self, title: str, share: float | None) -> None:
        if self._abandoned and share not in (None, 1.0):
            raise _AbandonedError
        # Replaced whole, because the window reads it from its own thread.
        self._tasks = {name: done for name, done in (self._tasks | {title: share}).items() if done != 1.0}
