"""What every controller in the catalog must do."""

import numpy as np
import pytest

import steadyhold as sh
from steadyhold.design.catalog import CONTROLLERS, controller_for
from steadyhold.runs.workers import Job
from steadyhold_sim.loop.batch import Batch


@pytest.fixture(scope="module", params=CONTROLLERS)
def controller(request, spinner):
    return controller_for(spinner, request.param)


def test_a_run_is_the_same_alone_in_a_batch_and_from_its_file(controller, tmp_path):
    short = sh.scenario("spinner", {"duration": 30.0})
    alone = sh.simulate(short, controller, seed=1, run=2)
    many = sh.campaign(short, controller, runs=5, seed=1).metrics
    np.testing.assert_equal(alone.metrics, {name: values[2] for name, values in many.items()})
    alone.save(tmp_path / "a.run")
    assert sh.load_run(tmp_path / "a.run").check() is None


def test_it_answers_far_outside_its_range_and_beside_runs_that_have_ended(controller, spinner):
    starts = np.array([[1e200, 0.0, 1.0], [0.5, -0.5, 0.2], [0.0, 0.0, 1.0]])
    batch = Batch(spinner.world, controller.policy, 0, range(3), starts)
    trace = batch.record(20)
    assert list(batch.metrics()["diverged"]) == [True, False, False]
    assert ((trace.action >= 0) & (trace.action < 20)).all()


def test_it_can_be_sent_to_a_worker(controller):
    cloudpickle = pytest.importorskip("cloudpickle")
    job = Job(sh.scenario("spinner", {"duration": 5.0}), controller, seed=0)
    np.testing.assert_equal(
        cloudpickle.loads(cloudpickle.dumps(job)).fly(np.arange(3)), job.fly(np.arange(3))
    )


def test_it_does_far_better_than_no_control(controller):
    brief = sh.scenario("spinner", {"duration": 100.0})
    cost, uncontrolled = (
        np.median(sh.campaign(brief, one, runs=12).metrics["cost"]) for one in (controller, "none")
    )
    assert cost == uncontrolled if controller.name == "none" else cost < uncontrolled / 10


def test_the_literal_recognizer_is_made_though_a_coarse_sensor_repeats_readings(pendulum):
    coarse = sh.scenario(
        pendulum, {"sensors.quantum": 0.005, "synthesis.precedents": 90, "teacher.nodes": 21}
    )
    first, second = (set(map(tuple, sh.precedents(coarse, seed).states)) for seed in (0, 1))
    assert first & second
    assert len(set(sh.simulate(coarse, "avo-literal").action)) > 1
