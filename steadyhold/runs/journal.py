"""A campaign's results as they come in, saved as it goes so that an interrupted one can resume."""

import math
import shutil
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from steadyhold.design import cache
from steadyhold.design.logs import table_digest
from steadyhold.runs.results import ControllerRecord
from steadyhold.runs.workers import Job, are_same
from steadyhold_core.arrays import Integers
from steadyhold_sim.metrics.tallied import Metrics

_SECONDS_BETWEEN_SAVES = 1.0
_RUNS_CHECKED = 16


class Journal:
    """Saves to the cache each second and when interrupted; a finished campaign leaves nothing behind."""

    def __init__(self, job: Job, runs: int) -> None:
        self.done = np.zeros(runs, bool)
        self.finished = 0
        self.metrics: Metrics = {}
        self._job = job
        self._unsaved: list[Integers] = []
        self._saved_at = time.monotonic()
        self._root, self._prefix = cache.folder() / "campaigns", f"{job.seed}-{runs}-"

    def __enter__(self) -> Self:
        for path in self._saved_parts():
            if part := cache.read_arrays(path):
                self._store(part.pop("run"), part)
        if self.finished and not self._saved_runs_repeat():
            self._discard_saved()
            self.done[:], self.finished, self.metrics = False, 0, {}
        return self

    def __exit__(self, error: type[BaseException] | None, *_: Any) -> None:
        if error is not None:
            self._save()
        else:
            self._discard_saved()

    def add(self, runs: Integers, metrics: Metrics) -> None:
        self._store(runs, metrics)
        self._unsaved.append(runs)
        if time.monotonic() - self._saved_at > _SECONDS_BETWEEN_SAVES and not self._is_about_to_end:
            self._save()

    @property
    def _is_about_to_end(self) -> bool:
        """At the present pace, within the time between two saves."""
        runs_a_second = sum(map(len, self._unsaved)) / (time.monotonic() - self._saved_at)
        return len(self.done) - self.finished <= runs_a_second * _SECONDS_BETWEEN_SAVES

    def _saved_runs_repeat(self) -> bool:
        """The folder's name cannot tell of all that a run depends on, such as the libraries installed."""
        saved = np.flatnonzero(self.done)
        runs, metrics = self._job.simulate(saved[:: math.ceil(len(saved) / _RUNS_CHECKED)])
        return are_same(metrics, {name: values[runs] for name, values in self.metrics.items()})

    def _discard_saved(self) -> None:
        if self._saved_parts() and self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _store(self, runs: Integers, metrics: Metrics) -> None:
        for name, values in metrics.items():
            if name not in self.metrics:
                self.metrics[name] = np.empty(len(self.done), values.dtype)
            self.metrics[name][runs] = values
        self.finished += int((~self.done[runs]).sum())
        self.done[runs] = True

    def _save(self) -> None:
        if self._unsaved and self._folder:
            runs = np.concatenate(self._unsaved)
            part = {"run": runs} | {name: values[runs] for name, values in self.metrics.items()}
            cache.write_arrays(self._folder / f"{runs[0]}-{len(runs)}.npz", part)
        self._unsaved, self._saved_at = [], time.monotonic()

    def _saved_parts(self) -> list[Path]:
        with suppress(OSError):
            # The rest of the folder's name hashes the controller, which a short campaign should not wait for.
            if any(path.name.startswith(self._prefix) for path in self._root.iterdir()) and self._folder:
                return list(self._folder.glob("[0-9]*.npz"))
        return []

    @cached_property
    def _folder(self) -> Path | None:
        """None for a user's Python as controller. It may read anything, and an edit may show in few of the runs."""
        scenario, record = self._job.scenario, ControllerRecord.of(self._job.controller)
        if record.model is None and not record.by_name:
            return None
        table = table_digest(scenario) if record.by_name else None
        key = cache.key_of(scenario.document, scenario.world.plant.key, table, record.to_dict())
        return self._root / f"{self._prefix}{key}"
