"""Cutting a campaign's runs into batches, and sharing those among threads."""

import math
import pickle
import random
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steadyhold_controllers.controller import Controller
from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_core.threads import core_count, on_threads, stop_if_unwanted
from steadyhold_scenarios.scenario import Scenario
from steadyhold_sim.loop.batch import Batch, batch_size, joined
from steadyhold_sim.metrics.tallied import Metrics

Finished = tuple[Integers, Metrics]

_BATCHES_BEFORE_EARLY_CHECK = 40  # So that a long campaign is not refused only at its end.
_STEPS_AS_SLOW_AS_A_START = 60_000
_VECTOR_LANES = 16  # A batch of a multiple of this has aligned rows, and is a few percent faster.


@dataclass(frozen=True)
class Job:
    scenario: Scenario
    controller: Controller
    seed: int

    @cached_property
    def batch_size(self) -> int:
        world, controller = self.scenario.world, self.controller
        return batch_size(world, controller.policy) if world.is_batched and not controller.runs_alone else 1

    def batch(self, runs: Integers, starts: Floats | None = None) -> Batch:
        """At most `batch_size` runs, ready to run."""
        return Batch(self.scenario.world, self.controller.afresh().policy, self.seed, runs, starts)

    def batches(self, runs: Integers, starts: Floats | None = None) -> Iterator[Batch]:
        """Each is to be simulated before the next is taken. `starts` has a row for each run's index."""
        last = math.ceil(len(runs) / self.batch_size)
        for count, part in enumerate(parts_of(runs, self.batch_size), 1):
            batch = self.batch(part, None if starts is None else starts[part])
            if count == 1:
                first = batch
            yield batch
            is_due = len(runs) > 1 and count in (_BATCHES_BEFORE_EARLY_CHECK, last)
            if is_due and self.controller.is_users_code:
                self._check_repeats(first, starts)

    def _check_repeats(self, finished: Batch, starts: Floats | None) -> None:
        """A fresh copy does not reach state in a library, a file or a device. That shows in a run simulated again."""
        run, random_state = finished.runs[:1], _global_random_state()
        again = self.batch(run, None if starts is None else starts[run])
        again.advance(finished.step)
        if are_same(again.metrics(), finished.metrics(slice(1))):
            return
        found = f"{self.controller.name} simulated run {run[0]} differently a second time"
        if _global_random_state() == random_state:
            raise InputError(
                f"{found}, so its runs are not those that it gives alone. It keeps state where a copy does not "
                "reach (behind `predict`, in a library, or in a module that it imports late), or reads a clock, "
                "an unseeded generator or a file that has changed. Keep its state in a function or an object "
                "with `__call__`, and seed its generators."
            )
        warnings.warn(
            f"{found}: it draws on the global random numbers, so none of its runs can be repeated. "
            "Give it a generator of its own, such as numpy.random.default_rng(0).",
            stacklevel=1,
        )

    def simulate(self, runs: Integers) -> Finished:
        return runs, joined([_finish(batch)[1] for batch in self.batches(runs)])


def useful_workers(job: Job, runs: int) -> int:
    """Every core, unless the campaign is so small that starting more batches, one after another, would cost more."""
    world = job.scenario.world
    steps = runs * world.steps * world.integrator.substeps
    return min(core_count(), math.ceil(math.sqrt(steps / _STEPS_AS_SLOW_AS_A_START)))


def in_this_process(job: Job, runs: Integers, workers: int) -> Iterator[Finished]:
    """The compiled loop releases the GIL, so threads scale as processes would, with nothing to start or copy."""
    # A user's Python holds the GIL, and may not be safe to share.
    if workers == 1 or job.batch_size == 1 or job.controller.is_users_code or len(runs) < 2:
        return map(_finish, job.batches(runs))
    # This thread makes the batches, so that compiling happens once and shows progress.
    batches = map(job.batch, parts_of(runs, _even_size(len(runs), workers, job.batch_size)))
    return on_threads(_finish, batches, workers)


def _finish(batch: Batch) -> Finished:
    batch.finish(stop_if_unwanted)
    return batch.runs, batch.metrics()


def are_same(one: Metrics, other: Metrics) -> bool:
    return one.keys() == other.keys() and all(
        np.array_equal(one[name], other[name], equal_nan=True) for name in one
    )


def _global_random_state() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002


def _even_size(runs: int, workers: int, most: int) -> int:
    """A batch size that gives each worker as many batches, so that none waits for another at the end."""
    size = math.ceil(runs / (workers * math.ceil(runs / (workers * most))))
    return size if size < _VECTOR_LANES else min(size + -size % _VECTOR_LANES, most)


def parts_of(runs: Integers, size: int) -> Iterator[Integers]:
    return (runs[first : first + size] for first in range(0, len(runs), size))
