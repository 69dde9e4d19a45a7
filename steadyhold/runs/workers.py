"""Sharing a campaign's runs among threads, or among the workers of a Dask cluster."""

import logging
import math
import pickle
import random
import sysconfig
import time
import warnings
from collections import deque
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from threading import Event
from typing import TYPE_CHECKING, Any

import numpy as np

from steadyhold.design.cache import code_digest
from steadyhold_controllers.controller import Controller
from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.errors import InputError, PlantError
from steadyhold_scenarios.scenario import Scenario
from steadyhold_sim.loop.batch import Batch, batch_size, joined
from steadyhold_sim.metrics.tallied import Metrics

if TYPE_CHECKING:
    from distributed import Client

Finished = tuple[Integers, Metrics]

_BATCHES_A_TASK = 32  # on a cluster, where each task costs a few milliseconds
_TASKS_WANTED = 64
_SECONDS_TO_CONNECT = 10
_SECONDS_BETWEEN_POLLS = 0.01
_SECONDS_BETWEEN_WORKER_COUNTS = 1.0
_BATCHES_BEFORE_EARLY_CHECK = 40  # So that a long campaign is not refused only at its end.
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
        """Each is to be flown before the next is taken. `starts` has a row for each run's index."""
        last = math.ceil(len(runs) / self.batch_size)
        for count, part in enumerate(_parts(runs, self.batch_size), 1):
            batch = self.batch(part, None if starts is None else starts[part])
            if count == 1:
                first = batch
            yield batch
            is_due = len(runs) > 1 and count in (_BATCHES_BEFORE_EARLY_CHECK, last)
            if is_due and self.controller.is_users_code:
                self._check_repeats(first, starts)

    def _check_repeats(self, flown: Batch, starts: Floats | None) -> None:
        """A fresh copy does not reach state in a library, a file or a device. That shows in a run flown again."""
        run, random_state = flown.runs[:1], _global_random_state()
        again = self.batch(run, None if starts is None else starts[run])
        again.advance(flown.step)
        if are_same(again.metrics(), flown.metrics(slice(1))):
            return
        found = f"{self.controller.name} flew run {run[0]} differently a second time"
        if _global_random_state() == random_state:
            raise InputError(
                f"{found}, so its runs are not those that it flies alone. It keeps state where a copy does not "
                "reach (behind `predict`, in a library, or in a module that it imports late), or reads a clock, "
                "an unseeded generator or a file that has changed. Keep its state in a function or an object "
                "with `__call__`, and seed its generators."
            )
        warnings.warn(
            f"{found}: it draws on the global random numbers, so none of its runs can be repeated. "
            "Give it a generator of its own, such as numpy.random.default_rng(0).",
            stacklevel=1,
        )

    def fly(self, runs: Integers) -> Finished:
        return runs, joined([self.finish(batch)[1] for batch in self.batches(runs)])

    def finish(self, batch: Batch, stop: Event | None = None) -> Finished:
        """Fly a batch to its end, or until `stop` is set."""
        batch.finish(lambda: stop is not None and stop.is_set())
        return batch.runs, batch.metrics()


def on_threads(job: Job, runs: Integers, workers: int) -> Iterator[Finished]:
    """The compiled loop releases the GIL, so threads scale as processes would, with nothing to start or copy."""
    # A user's Python holds the GIL, and may not be safe to share.
    if workers == 1 or job.batch_size == 1 or job.controller.is_users_code or len(runs) < 2:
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
        from distributed import Client
    except ImportError as error:
        raise InputError("A scheduler needs Dask: install Steadyhold's `dask` extra.") from error
    try:
        packed = cloudpickle.dumps(job)
    except (TypeError, ValueError, pickle.PicklingError) as error:
        raise InputError(
            f"The plant or the controller cannot be sent to Dask's workers ({error}). Fly without a scheduler."
        ) from error
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`."
        ) from error
    batches = int(np.clip(len(runs) // (job.batch_size * _TASKS_WANTED), 1, _BATCHES_A_TASK))
    tasks = list(_parts(runs, batches * job.batch_size))
    with _without_logged_tracebacks(), client:
        try:
            # A task, unlike scattered data, is made again if the worker that holds it is lost.
            shared = client.submit(bytes, packed, pure=False)
            futures = client.map(_fly_remotely, tasks, job=shared, wanted=_installation(), pure=False)
            yield from _results(client, futures, address)
        except (InputError, PlantError):
            raise
        except Exception as error:
            if client.status != "running" or isinstance(error, OSError | CancelledError):
                raise InputError(
                    f"The Dask scheduler at {address} closed, or was lost, before the campaign ended. "
                    "Start it again and repeat the campaign."
                ) from error
            raise InputError(
                f"The Dask cluster at {address} could not fly the runs: {type(error).__name__}: {error}\n"
                f"Its scheduler and workers need {_installation()}, and whatever your own code imports."
            ) from error


@contextmanager
def _without_logged_tracebacks() -> Iterator[None]:
    """Dask's client logs one when it is closed while it looks for a lost scheduler."""

    def is_plain(record: logging.LogRecord) -> bool:
        return not record.exc_info

    logger = logging.getLogger("distributed.client")
    logger.addFilter(is_plain)
    try:
        yield
    finally:
        logger.removeFilter(is_plain)


def _results(client: "Client", futures: list[Any], address: str) -> Iterator[Finished]:
    """A cluster may start its workers only once it has tasks, so having none is no error."""
    from distributed import as_completed

    flying, had_workers = as_completed(futures, loop=client.loop), True
    while not flying.is_empty():
        patience = time.monotonic() + _SECONDS_BETWEEN_WORKER_COUNTS
        while not flying.has_ready() and time.monotonic() < patience:
            time.sleep(_SECONDS_BETWEEN_POLLS)
        if flying.has_ready():
            yield next(flying).result()
            continue
        has_workers = bool(client.nthreads())
        if had_workers and not has_workers:
            warnings.warn(
                f"The Dask scheduler at {address} has no workers, and the campaign waits for one. "
                f"Start one with `dask worker {address}`.",
                stacklevel=1,
            )
        had_workers = has_workers


def _installation() -> str:
    """A job holds bytecode, which would crash another Python."""
    return f"Python {sysconfig.get_python_version()} and Steadyhold {code_digest()[:12]}"


def _fly_remotely(runs: Integers, job: bytes, wanted: str) -> Finished:
    if _installation() != wanted:
        raise InputError(
            f"A Dask worker has {_installation()}, but this campaign has {wanted}. "
            "Install the same versions on all machines."
        )
    return _unpacked(job).fly(runs)


@lru_cache(maxsize=2)
def _unpacked(job: bytes) -> Job:
    return pickle.loads(job)  # type: ignore[no-any-return]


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


def _parts(runs: Integers, size: int) -> Iterator[Integers]:
    return (runs[first : first + size] for first in range(0, len(runs), size))
