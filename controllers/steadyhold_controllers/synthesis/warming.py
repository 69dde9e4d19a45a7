"""On a first start, compiling the kernels of a fit in a second process, while this one solves the teacher.

numba compiles one function at a time in a process, so a thread would not help. The two meet in its disk cache.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from steadyhold_core.jit.disk_cache import awaits_compiling
from steadyhold_core.progress import task
from steadyhold_core.threads import core_count
from steadyhold_recognizer.rules.growth import grow
from steadyhold_recognizer.rules.room import is_correct
from steadyhold_recognizer.rules.rule_list import Recognizer


@contextmanager
def compiling_aside() -> Iterator[None]:
    """The block should fit nothing. If the other process fails, this one compiles as it would have."""
    if core_count() < 2 or getattr(sys, "frozen", False) or not awaits_compiling(grow):
        yield
        return
    # With -P, no file in the user's folder can stand in for one of ours.
    command, quiet = [sys.executable or "", "-P", "-m", __name__], subprocess.DEVNULL
    other = None
    with suppress(OSError):
        other = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
    if other is None:
        yield
        return
    with other:
        try:
            yield
            with task("Compiling (kept for later starts)"):
                other.wait()
        finally:
            other.kill()


if __name__ == "__main__":
    states = np.random.default_rng(0).random((20, 2))
    is_correct(Recognizer().fit(states, np.arange(len(states)) % 2))
