"""Sharing a campaign's runs among the workers of a Dask cluster."""

import logging
import pickle
import sysconfig
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np

from steadyhold.design.cache import code_digest
from steadyhold.runs.workers import Finished, Job, parts_of
from steadyhold_core.arrays import Integers
from steadyhold_core.errors import InputError, PlantError

_BATCHES_A_TASK = 32  # Each task costs a few milliseconds.
_TASKS_WANTED = 64
_SECONDS_TO_CONNECT = 10
_SECONDS_BETWEEN_POLLS = 0.01
_SECONDS_BETWEEN_WORKER_COUNTS = 1.0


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
            f"The plant or the controller cannot be sent to Dask's workers ({error}). Run without a scheduler."
        ) from error
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`."
        ) from error
    batches = int(np.clip(len(runs) // (job.batch_size * _TASKS_WANTED), 1, _BATCHES_A_TASK))
    tasks = list(parts_of(runs, batches * job.batch_size))
    with _without_logged_tracebacks(), client:
        try:
            # A task, unlike scattered data, is made again if the worker that holds it is lost.
            shared = client.submit(bytes, packed, pure=False)
            futures = client.map(_simulate_remotely, tasks, job=shared, wanted=_installation(), pure=False)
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
                f"The Dask cluster at {address} could not simulate the runs: {type(error).__name__}: {error}\n"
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


def _results(client: Any, futures: list[Any], address: str) -> Iterator[Finished]:
    """A cluster may start its workers only once it has tasks, so having none is no error."""
    from distributed import as_completed

    pending, had_workers = as_completed(futures, loop=client.loop), True
    while not pending.is_empty():
        patience = time.monotonic() + _SECONDS_BETWEEN_WORKER_COUNTS
        while not pending.has_ready() and time.monotonic() < patience:
            time.sleep(_SECONDS_BETWEEN_POLLS)
        if pending.has_ready():
            yield next(pending).result()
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


def _simulate_remotely(runs: Integers, job: bytes, wanted: str) -> Finished:
    if _installation() != wanted:
        raise InputError(
            f"A Dask worker has {_installation()}, but this campaign has {wanted}. "
            "Install the same versions on all machines."
        )
    return _unpacked(job).simulate(runs)


@lru_cache(maxsize=2)
def _unpacked(job: bytes) -> Job:
    return pickle.loads(job)  # type: ignore[no-any-return]
