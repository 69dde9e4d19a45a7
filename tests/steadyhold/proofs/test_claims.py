"""Loops that a proof could easily claim too much of."""

import math
from dataclasses import replace

import numpy as np
import pytest

import steadyhold as sh
from steadyhold.design.catalog import controller_for
from steadyhold.export.expression_rounding import expression_rounding
from steadyhold_controllers.proof.trusted.checker import fault_in
from steadyhold_controllers.proof.trusted.flow import enclose_flows
from steadyhold_controllers.proof.trusted.intervals import NotOnIntervalsError
from steadyhold_controllers.proof.trusted.memory import memory_of
from steadyhold_controllers.proof.trusted.polytope_images import Stepper, bounds_of, box_of, with_box
from steadyhold_core.expressions import Expression
from steadyhold_sim.plants.tracing import written_out

DECAYING = {"plant.A": [[-1.0, 0.0], [0.0, -1.0]], "sensors.gaussian": 0.0}


def world_of(derivative):
    region = {"target": [0.0], "half_width": 1.0, "start": 0.1, "settle": 1.0}
    stated = {"dt": 0.1, "duration": 2.0, "region": region, "actions": {"off": [0.0], "on": [1.0]}}
    return sh.scenario(stated | {"plant": {"model": derivative}}).world


def after_a_period(world, lower, upper):
    rules = controller_for(sh.scenario("spinner"), "none").decision_list()
    rules = rules._replace(lower=rules.lower[:, :1], upper=rules.upper[:, :1], actions=np.zeros(1, int))
    stepper = Stepper(world, rules, with_box(np.empty((0, memory_of(world).size))), np.empty(0))
    return stepper.step(np.array([[upper, -lower]]))[0][0]


def catches_the_refusal(x, u, p):
    try:
        push = 100.0 if abs(float(x[0]) - 0.7) < 1e-3 else 0.0
    except TypeError:
        push = 0.0
    return (push - x[0],)


def asks_for_the_type(x, u, p):
    return (4 * x[0] ** 3 * isinstance(x[0], float) - x[0],)


@pytest.mark.parametrize("derivative", [catches_the_refusal, asks_for_the_type])
def test_a_plant_that_is_the_same_on_intervals_only_at_the_target_is_refused(derivative):
    with pytest.raises(NotOnIntervalsError):
        after_a_period(world_of(derivative), -0.9, 0.9)


def test_a_branch_inside_a_bare_except_is_followed():
    def derivative(x, u, p):
        try:
            rate = 1.0 if abs(x[0] - 0.7) < 1e-3 else 0.0
        except:  # noqa: E722
            rate = 0.0
        return (rate,)

    assert after_a_period(world_of(derivative), 0.0, 0.7)[0] > 0.701


def test_where_math_refuses_a_number_there_is_no_enclosure():
    world = world_of(lambda x, u, p: (math.sqrt(0.25 - x[0]) - 0.5,))
    flows = enclose_flows(world, np.array([[-0.1], [0.3]]), np.array([[0.1], [0.4]]), np.zeros((2, 1)))
    assert np.isfinite(flows.error[:, 0]).tolist() == [True, False]


def test_equations_keep_the_further_arguments_of_log_and_hypot():
    def derivative(x, u, p):
        return math.log(x[0], p.base), math.hypot(x[0], x[1], u[0])

    equations = written_out(derivative, 2, 1, {"base": 2.0}, {})
    assert equations.function((8.0, 4.0), (1.0,), (2.0,)) == pytest.approx((3.0, 9.0))


def test_a_signal_that_is_a_condition_may_be_misread_by_a_whole_unit():
    condition = Expression.parse("x > 0.1", ["x"])
    assert expression_rounding(condition, np.array([[-1.0], [1.0]])) >= 1
    assert expression_rounding(condition, np.array([[0.5], [1.0]])) == 0


def test_starts_inside_an_avoided_box_do_not_count_as_arriving(cart, monkeypatch):
    monkeypatch.setattr("steadyhold.proofs._escape", lambda *_: None)
    changes = {"sensors.measures": ["x", "v"], "region.start_centre": [3.0, 0.0], "region.envelope": 4.0}
    # From the tenth of the start box that is left, every run goes straight into it.
    scenario = cart(DECAYING | changes | {"constraints": [{"avoid": {"x": [2.0, 3.4]}}]})
    proof = sh.prove(scenario, "none", method="paving", budget=2000)
    assert proof.has_set and proof.start_share == 0


def test_no_control_is_proved_on_fewer_readings_and_an_endless_arrival_is_rejected(cart, monkeypatch):
    monkeypatch.setattr("steadyhold.proofs._escape", lambda *_: None)
    proof = sh.prove(scenario := cart(DECAYING), "none")
    assert proof.arrives_in_time
    starts = proof.certificate.approach
    endless = replace(proof.certificate, approach=replace(starts, rank=np.full_like(starts.rank, 2**31 - 1)))
    assert "are checked" in fault_in(
        endless, scenario.world, controller_for(scenario, "none").decision_list()
    )


@pytest.mark.parametrize(
    "overrides",
    [
        {"sensors.delay": 0.13, "sensors.period": 0.3, "actuators.dwell": 0.2, "sensors.bias": 0.03},
        {"actuators.delay": 0.22, "actuators.gain": 0.8, "sensors.measures": ["2 * x + 0.3 * v + 1"]},
    ],
)
@pytest.mark.long
def test_the_simulators_run_stays_within_bounds_as_thin_as_its_noise(cart, on_estimate, overrides):
    noise = {"sensors.gaussian": 0.0, "sensors.uniform": 1e-7, "disturbance.uniform": 1e-7}
    rules = on_estimate(scenario := cart(overrides | noise | {"duration": 2.0}))
    controller, run = controller_for(scenario, rules), sh.simulate(scenario, rules)
    world, start = replace(scenario.world, estimator=controller.estimator), run.features[[0, 0]]
    memory = memory_of(world, sensed=start)
    normals = with_box(np.empty((0, memory.size)))
    waiting, stepper = (
        Stepper(world, controller.decision_list(), normals, np.empty(0), None, flag) for flag in (True, False)
    )
    bounds = bounds_of(normals, memory.start, start, len(stepper.transitions))
    for step, features in enumerate(run.features):
        lower, upper = box_of(bounds, memory.size)[:, :2]
        assert ((lower <= features) & (features <= upper) & (upper - lower < 1e-6)).all()
        bounds, _ = (waiting if step < world.estimator.wait else stepper).step(bounds)
