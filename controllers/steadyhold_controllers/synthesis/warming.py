"""On a first start, compiling the kernels of a fit in a second process, while this one solves the teacher.

numba compiles one function at a time in a process, so a thread would not help. The two meet in its disk cache.
"""

import atexit
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np

from steadyhold_controllers.controller import first_actions
from steadyhold_controllers.rule_list_policy import rule_list_policy
from steadyhold_controllers.synthesis import local_search
from steadyhold_controllers.synthesis.list_fitting import ListFitter
from steadyhold_controllers.synthesis.visits import Visits
from steadyhold_core.jit.disk_cache import awaits_compiling
from steadyhold_core.progress import task
from steadyhold_core.threads import core_count
from steadyhold_recognizer.rules.rule_list import Recognizer


@cache
def start_compiling_aside() -> "subprocess.Popen[bytes] | None":
    """Once in a process, and only if there is a core to spare. If it fails, this one compiles as it would have."""
    if core_count() < 2 or getattr(sys, "frozen", False) or not awaits_compiling(local_search.tune_rules):
        return None
    # With -P, no file in the user's folder can stand in for one of ours.
    command, quiet = [sys.executable or "", "-P", "-m", __name__], subprocess.DEVNULL
    try:
        other = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
    except OSError:
        return None
    atexit.register(_stop, other)
    return other


@contextmanager
def compiling_aside() -> Iterator[None]:
    """The block should fit nothing. When it ends, the kernels of a fit are on disk."""
    other = start_compiling_aside()
    try:
        yield
        if other and other.poll() is None:
            with task("Compiling (kept for later starts)"):
                other.wait()
    finally:
        if other:
            _stop(other)


def _stop(other: "subprocess.Popen[bytes]") -> None:
    other.kill()
    other.wait()


def _fit_and_decide() -> None:
    random, states = np.random.default_rng(0), np.array([[0.0], [1.0]])
    blank, visits = Recognizer().with_precedents(states, ["a", "b"]), Visits(states, 1 - np.eye(2))
    fitter = ListFitter(blank.precedents, blank.precedents.admissible, np.arange(2), states[0])
    draft = fitter.improved(fitter.blank((), visits), visits, 0.01, [1.0], 30, random)
    recognizer = blank.with_boxes(draft.lists[0])
    first_actions(rule_list_policy(recognizer, recognizer.feature_names, ["a", "b"]), states, 0)
    recognizer.predict(states)


if __name__ == "__main__":
    _fit_and_decide()
