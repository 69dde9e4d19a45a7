"""Sharing a campaign's runs among threads, or among the workers of a Dask cluster."""

import math
import pickle
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, lru_cache
from threading import Event

import numpy as np

from controllers.controller import Controller
from recognizer.errors import InputError
from scenarios.cache import code_digest
from scenarios.scenario import Scenario
from sim.arrays import Floats, Integers
from sim.batch import Batch, batch_size, joined
from sim.metrics import Metrics
from steadyhold.runs.single import simulate

Finished = tuple[Integers, Metrics]

_BATCHES_A_TASK = 32  # on a cluster, where each task costs a few milliseconds
_TASKS_WANTED = 64
_SECONDS_TO_CONNECT = 10
_VECTOR_LANES = 16  # A batch of a multiple of this has aligned rows, and flies a few percent faster.


@dataclass(frozen=True)
class Job:
    scenario: Scenario
    controller: Controller
    seed: int

    @cached_property
    def batch_size(self) -> int:
        world, controller = self.scenario.world, self.controller
        return batch_size(world, controller.policy) if controller.fresh is None and world.is_compiled else 1

    def batch(self, runs: Integers, starts: Floats | None = None) -> Batch:
        """At most `batch_size` runs, ready to fly."""
        return Batch(self.scenario.world, self.controller.unflown().policy, self.seed, runs, starts)

    def batches(self, runs: Integers, starts: Floats | None = None) -> Iterator[Batch]:
        """`starts` has a row for each run's index."""
        return (
            self.batch(part, None if starts is None else starts[part])
            for part in _parts(runs, self.batch_size)
        )

    def fly(self, runs: Integers) -> Finished:
        return runs, joined([self.finish(batch)[1] for batch in self.batches(runs)])

    def finish(self, batch: Batch, stop: Event | None = None) -> Finished:
        """Fly a batch to its end, or until `stop` is set."""
        batch.finish(lambda: stop is not None and stop.is_set())
        self.check_plant(batch)
        return batch.runs, batch.metrics()

    def check_plant(self, batch: Batch) -> None:
        """Raise if a user's plant returned NaN. Only a run flown alone tells that from one that diverged."""
        if self.scenario.code is not None:
            for run in batch.runs[np.isnan(batch.lanes.state).any(axis=0)][:1]:
                simulate(self.scenario, self.controller.unflown(), self.seed, run=run)


def on_threads(job: Job, runs: Integers, workers: int) -> Iterator[Finished]:
    """The compiled loop releases the GIL, so threads scale as processes would, with nothing to start or copy."""
    # A user's Python holds the GIL, and may not be safe to share.
    if workers == 1 or job.batch_size == 1 or len(runs) < 2:
        yield from map(job.finish, job.batches(runs))
        return
    flying: deque[Future[Finished]] = deque()
    stop = Event()
    with ThreadPoolExecutor(workers) as pool:
        try:
            for part in _parts(runs, _even_size(len(runs), workers, job.batch_size)):
                # This thread makes the batches, so that compiling happens once and shows progress.
                flying.append(pool.submit(job.finish, job.batch(part), stop))
                if len(flying) > 2 * workers:
                    yield flying.popleft().result()
            yield from (future.result() for future in flying)
        finally:
            stop.set()  # The pool waits for its threads, which Ctrl-C does not reach.


def on_cluster(job: Job, runs: Integers, address: str) -> Iterator[Finished]:
    try:
        import cloudpickle
        from distributed import Client, as_completed
    except ImportError as error:
        raise InputError("A scheduler needs Dask: install Steadyhold's `dask` extra.") from error
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`."
        ) from error
    with client:
        # A task, unlike scattered data, is made again if the worker that holds it is lost.
        shared = client.submit(bytes, cloudpickle.dumps(job), pure=False)
        batches = int(np.clip(len(runs) // (job.batch_size * _TASKS_WANTED), 1, _BATCHES_A_TASK))
        tasks = list(_parts(runs, batches * job.batch_size))
        flying = as_completed(
            client.map(_fly_remotely, tasks, job=shared, code=code_digest(), pure=False), loop=client.loop
        )
        for future in flying:
            yield future.result()


def _fly_remotely(runs: Integers, job: bytes, code: str) -> Finished:
    if code != code_digest():
        raise InputError(
            "A Dask worker has another version of Steadyhold. Install the same one on all machines."
        )
    return _unpacked(job).fly(runs)


@lru_cache(maxsize=2)
def _unpacked(job: bytes) -> Job:
    return pickle.loads(job)  # type: ignore[no-any-return]


def _even_size(runs: int, workers: int, most: int) -> int:
    """A batch size that gives each worker as many batches, so that none waits for another at the end."""
    size = math.ceil(runs / (workers * math.ceil(runs / (workers * most))))
    return size if size < _VECTOR_LANES else min(size + -size % _VECTOR_LANES, most)


def _parts(runs: Integers, size: int) -> Iterator[Integers]:
    return (runs[first : first + size] for first in range(0, len(runs), size))
