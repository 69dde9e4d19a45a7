import csv
import os
import shlex
import signal
import tracemalloc
from concurrent.futures import Future
from pathlib import Path
from threading import Event

import numpy as np
import pytest
from scipy import stats

import steadyhold as sh
from steadyhold.runs.workers import Job
from steadyhold_core.progress import listening
from steadyhold_sim.loop.batch import LANES, Batch


@pytest.fixture(scope="module")
def short():
    return sh.scenario("spinner-rough", {"duration": 20.0, "region.settle": 12.0})


def test_results_by_index_do_not_depend_on_the_workers(short, spinner_recognizer):
    one, three = (sh.campaign(short, spinner_recognizer, runs=2100, workers=workers) for workers in (1, 3))
    np.testing.assert_equal(one.metrics, three.metrics)


@pytest.mark.parametrize(("runs", "cores", "batches"), [(1024, 2, 2), (1024, 64, 5), (4, 64, 1)])
def test_by_default_a_campaign_takes_the_cores_that_it_can_use(monkeypatch, runs, cores, batches):
    started, start = [], Job.batch
    monkeypatch.setattr("steadyhold.runs.workers.core_count", lambda: cores)
    monkeypatch.setattr(Job, "batch", lambda job, *given: started.append(given) or start(job, *given))
    sh.campaign("spinner", "none", runs)
    assert len(started) == batches


def test_the_pass_rate_has_its_clopper_pearson_bound(short, spinner_recognizer):
    many = sh.campaign(short, spinner_recognizer, runs=400)
    held = int(many.metrics["held"].sum())
    assert 0 < held < 400
    assert many.pass_rate == held / 400
    assert many.pass_rate_bound() == pytest.approx(
        stats.binomtest(held, 400, alternative="greater").proportion_ci().low
    )


def test_the_worst_run_replays_from_its_command_and_the_csv_has_every_run(command):
    outcome = command(
        "campaign", "spinner", "--runs", 50, "--set", "duration=200", "--out", "m.csv", "--json"
    )
    with Path("m.csv").open(encoding="utf-8") as file:
        costs = [float(row["cost"]) for row in csv.DictReader(file)]
    worst = outcome.json["worst"][0]
    assert (outcome.code, len(costs), worst["run"]) == (0, 50, np.argmax(costs))
    assert command(*shlex.split(worst["command"])[1:], "--json").json["metrics"]["cost"] == max(costs)


def test_memory_does_not_grow_with_steps():
    def peak(duration):
        scenario = sh.scenario("spinner", {"duration": duration})
        tracemalloc.start()
        sh.campaign(scenario, "none", runs=64)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    sh.campaign("spinner", "none", runs=1)
    assert peak(10_000.0) < 1.5 * peak(100.0)


def test_an_interrupted_campaign_resumes(short, spinner_recognizer):
    def interrupt(title, share):
        if title.startswith("Simulating") and share and 0.4 < share < 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), listening(interrupt):
        sh.campaign(short, spinner_recognizer, runs=4000, seed=9, workers=1)
    assert (
        sh.campaign(short.with_overrides({"plant.sink": 0.0}), spinner_recognizer, runs=4000, seed=9).resumed
        == 0
    )
    resumed, afresh = (sh.campaign(short, spinner_recognizer, runs=4000, seed=9) for _ in range(2))
    assert (resumed.resumed, afresh.resumed) == (LANES, 0)
    np.testing.assert_equal(resumed.metrics, afresh.metrics)


def test_ctrl_c_stops_threads_in_the_middle_of_their_runs(monkeypatch):
    def interrupt(_future):
        started.wait(30)
        raise KeyboardInterrupt

    def noted_finish(batch, should_stop):
        batches.append(batch)
        started.set()
        finish(batch, should_stop)

    batches, started, finish, long = [], Event(), Batch.finish, sh.scenario("spinner", {"duration": 5e6})
    monkeypatch.setattr(Future, "result", interrupt)
    monkeypatch.setattr(Batch, "finish", noted_finish)
    with pytest.raises(KeyboardInterrupt):
        sh.campaign(long, "none", runs=2, workers=2)
    assert max(batch.step for batch in batches) < long.steps


class Timer:
    """A controller with state of its own, which must not leak from one run to the next."""

    calls = 0

    def __call__(self, _state):
        self.calls += 1
        return "z+" if self.calls <= 5 else "coast"


def test_each_run_gets_a_fresh_copy_of_a_python_controller():
    brief = sh.scenario("spinner", {"duration": 5.0})
    assert list(sh.campaign(brief, Timer(), runs=3, workers=2).metrics["impulse"]) == [5 * 0.25 * 0.3] * 3


@pytest.mark.long
def test_a_dask_cluster_gives_the_same_results_though_a_worker_is_lost(short, spinner_recognizer):
    distributed = pytest.importorskip("distributed")
    expected = sh.campaign(short, spinner_recognizer, runs=30_000).metrics
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options, silence_logs=50) as cluster:
        victims = [cluster.workers[0].pid]

        def kill_a_worker(title, share):
            if title.startswith("Simulating") and share and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        with listening(kill_a_worker):
            many = sh.campaign(short, spinner_recognizer, runs=30_000, scheduler=cluster.scheduler_address)
    assert not victims
    np.testing.assert_equal(many.metrics, expected)


@pytest.mark.parametrize("bad", [{"runs": 0}, {"runs": 10**9}, {"workers": 0}, {"seed": -1}, {"seed": 0.5}])
def test_bad_counts_are_refused(spinner, bad):
    with pytest.raises(sh.InputError, match=next(iter(bad))):
        sh.campaign(spinner, "none", **bad)
