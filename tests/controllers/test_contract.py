"""What every controller in the catalog must do."""

import numpy as np
import pytest

import steadyhold as sh
from steadyhold.design.catalog import CONTROLLERS, controller_for
from steadyhold.runs.workers import Job
from steadyhold_sim.loop.batch import Batch


class UsersClassifier:
    def __init__(self, recognizer):
        self.predict = recognizer.predict


# The slowest to make are left to the long tests. Each is of a kind that another here has too.
SLOW = {"viper", "schmitt", "lqr-pwpf", "pid-pwm", "avo-literal"}
NAMES = [pytest.param(name, marks=pytest.mark.long if name in SLOW else ()) for name in CONTROLLERS]


@pytest.fixture(scope="module", params=[*NAMES, "a user's classifier", "a user's function"])
def controller(request, spinner, spinner_recognizer):
    users = {
        "a user's classifier": UsersClassifier(spinner_recognizer),
        "a user's function": spinner_recognizer.decide,
    }
    return controller_for(spinner, users.get(request.param, request.param))


def test_a_run_is_the_same_alone_in_a_batch_and_from_its_file(controller, tmp_path):
    short = sh.scenario("spinner", {"duration": 30.0})
    alone = sh.simulate(short, controller, seed=1, run=2)
    many = sh.campaign(short, controller, runs=5, seed=1).metrics
    np.testing.assert_equal(alone.metrics, {name: values[2] for name, values in many.items()})
    alone.save(tmp_path / "a.run")
    assert (
        sh.load_run(tmp_path / "a.run").check(controller=controller if controller.is_users_code else None)
        is None
    )


def test_it_answers_far_outside_its_range_and_beside_runs_that_have_ended(controller, spinner):
    if controller.runs_alone:
        pytest.skip("It never runs beside another run.")
    starts = np.array([[1e200, 0.0, 1.0], [0.5, -0.5, 0.2], [0.0, 0.0, 1.0]])
    batch = Batch(spinner.world, controller.policy, 0, range(3), starts)
    trace = batch.record(20)
    assert list(batch.metrics()["diverged"]) == [True, False, False]
    assert ((trace.action >= 0) & (trace.action < 20)).all()


def test_it_can_be_sent_to_a_worker(controller):
    if controller.runs_alone:
        pytest.skip("It runs in the user's own process.")
    cloudpickle = pytest.importorskip("cloudpickle")
    job = Job(sh.scenario("spinner", {"duration": 5.0}), controller, seed=0)
    np.testing.assert_equal(
        cloudpickle.loads(cloudpickle.dumps(job)).simulate(np.arange(3)), job.simulate(np.arange(3))
    )


def test_it_does_far_better_than_no_control(controller):
    brief = sh.scenario("spinner", {"duration": 100.0})
    cost, uncontrolled = (
        np.median(sh.campaign(brief, one, runs=12).metrics["cost"]) for one in (controller, "none")
    )
    assert cost == uncontrolled if controller.name == "none" else cost < uncontrolled / 10


@pytest.mark.long
def test_the_literal_recognizer_is_made_though_a_coarse_sensor_repeats_readings(pendulum):
    coarse = sh.scenario(
        pendulum, {"sensors.quantum": 0.005, "synthesis.precedents": 90, "teacher.nodes": 21}
    )
    first, second = (set(map(tuple, sh.precedents(coarse, seed).states)) for seed in (0, 1))
    assert first & second
    assert len(set(sh.simulate(coarse, "avo-literal").action)) > 1


def test_a_record_shows_the_rules_that_ran_and_they_decide_as_the_loop_did(controller):
    short = sh.scenario("spinner", {"duration": 10.0})
    run = sh.simulate(short, controller)
    recorded = run.controller.bound(short)
    assert (type(recorded) is type(controller)) == controller.is_stored
    assert controller.actions_at(run.measured[:1]) == run.action_index[0]
    rules, news = recorded.rules_in_command(run.metrics)
    assert not news and (rules is not None) == (controller.name in ("avo", "alarm"))
    if rules:
        np.testing.assert_array_equal(rules.actions_at(run.measured), run.action_index)


def test_its_knobs_at_zero_leave_it_as_it_is_or_it_says_that_it_has_none(controller, spinner):
    if not controller.is_stored or controller.name == "alarm":
        with pytest.raises(sh.InputError, match="no parameters to tune"):
            controller.knobs()
        return
    knobs, states = controller.knobs(), np.random.default_rng(0).uniform(-1, 1, (200, 3))
    same = controller_for(spinner, knobs.trial(np.zeros(knobs.count)))
    assert (same.actions_at(states) == controller.actions_at(states)).mean() > 0.98  # It may be rounded.
