"""What commands say: results to stdout, progress and remarks to stderr."""

import json
import math
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TextIO

from steadyhold_core.errors import InputError
from steadyhold_core.progress import listening

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

FAILED = 1
BAD_INPUT = 2

_SECONDS_BETWEEN_LOG_LINES = 5.0


def emit(result: Any, text: str, as_json: bool) -> None:
    """Print a command's result: `result` as JSON, or `text` for people."""
    say(json.dumps(plain(result), indent=2) if as_json else text)


def say(text: str) -> None:
    """A reader that has left, as `head` does, costs neither the command's files nor its exit code."""
    try:
        print(text, flush=True)
    except OSError as error:
        _discard(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"cannot write the standard output: {error.strerror}.") from error


def tell(remark: str) -> None:
    try:
        print(remark, file=sys.stderr)
    except OSError:
        _discard(sys.stderr)


def _discard(stream: TextIO) -> None:
    """Python would try what is left in the buffer again at exit, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def plain(value: Any) -> Any:
    """Turn NumPy values into Python's, and numbers that JSON cannot hold into null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show progress as bars on a terminal, and as a few plain lines in a log."""
    with listening(_Bars() if sys.stderr.isatty() else _LogLines()):
        yield


class _Bars:
    def __init__(self) -> None:
        self._display: Progress | None = None
        self._tasks: dict[str, TaskID] = {}

    def __call__(self, title: str, share: float | None) -> None:
        from rich import progress
        from rich.console import Console

        if self._display is None:
            self._display = progress.Progress(
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.TimeElapsedColumn(),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._display.start()
        if title not in self._tasks:
            self._tasks[title] = self._display.add_task(title, total=None)
        if share == 1.0:
            self._display.remove_task(self._tasks.pop(title))
        elif share is not None:
            self._display.update(self._tasks[title], total=1.0, completed=share)
        if not self._tasks:
            self._display.stop()
            self._display = None


class _LogLines:
    def __init__(self) -> None:
        self._last_line = time.monotonic()
        self._announced: set[str] = set()

    def __call__(self, title: str, share: float | None) -> None:
        overdue = time.monotonic() - self._last_line > _SECONDS_BETWEEN_LOG_LINES
        if (share is None and title not in self._announced) or (overdue and share != 1.0):
            dots = ", continued ..." if title in self._announced else " ..."
            tell(title + (dots if share is None else f" {share:.0%}"))
            self._last_line = time.monotonic()
            self._announced.add(title)
