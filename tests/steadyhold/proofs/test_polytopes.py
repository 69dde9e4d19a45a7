"""Proofs by polytopes, and the effects that only they cover."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog

import steadyhold as sh
from benchmarks.pushing import late_starts, steps_outside
from steadyhold.design.catalog import controller_for
from steadyhold_controllers.proof.result import Proof
from steadyhold_controllers.proof.search.polytope_search import find_polytope
from steadyhold_controllers.proof.simplex import Simplex
from steadyhold_controllers.proof.trusted.assumptions import bounded
from steadyhold_controllers.proof.trusted.certificate import Certificate, controller_digest, scenario_digest
from steadyhold_controllers.proof.trusted.checker import fault_in
from steadyhold_controllers.proof.trusted.memory import memory_of
from steadyhold_controllers.proof.trusted.polytope_images import Stepper, bounds_of, box_of

BANDS = {"torque": ([-0.06, -0.006, 0.006, 0.06], ["hard right", "right", "coast", "left", "hard left"])}


@pytest.fixture(scope="module")
def proved(tmp_path_factory, banded):
    from steadyhold.cli.designing import new

    new(path := tmp_path_factory.mktemp("polytope") / "pendulum.toml")
    scenario = sh.scenario(path)
    rules = banded(scenario, {"s": "angle + 0.3 * rate"}, BANDS)
    return scenario, rules, sh.prove(scenario, rules, method="polytope")


def test_no_push_leaves_the_set_and_every_start_arrives_in_time(proved):
    _, rules, proof = proved
    assert (proof.holds, proof.method, proof.arrives_in_time) == (True, "polytope", True)
    assert "meets region.settle" in proof.verdict
    assert steps_outside(proof, rules, runs=1000, steps=50) == (50_000, 0)
    assert late_starts(proof, rules) == 0


def test_the_pushes_do_leave_a_set_that_is_too_small(proved):
    _, rules, proof = proved
    small = proof.polytope._replace(bounds=0.02 * proof.polytope.bounds)
    forged = replace(proof, certificate=replace(proof.certificate, invariant=small))
    assert steps_outside(forged, rules, runs=200, steps=20)[1] > 0


def test_the_bounds_are_those_of_a_general_solver_and_a_wrong_solver_cannot_lower_them(proved, monkeypatch):
    scenario, rules, proof = proved
    polytope, flat = proof.polytope, controller_for(scenario, rules).decision_list()
    stepper = Stepper(scenario.world, flat, polytope.faces, np.empty(0))
    found, loop = stepper.step(polytope.bounds)[0][0], stepper.loop(0)
    for row in range(0, len(found), 16):
        normal, most = polytope.faces[row], -np.inf
        for limits, middle, centre, slopes, pushes, error, _ in zip(loop.limits, *loop.maps, strict=True):
            matrix, limits = np.vstack([polytope.faces, loop.faces]), np.append(polytope.bounds, limits)
            if (best := linprog(-normal @ slopes, matrix, limits, bounds=(None, None))).success:
                rest = np.abs(normal @ pushes).sum() + np.abs(normal) @ error
                most = max(most, normal @ (centre + slopes @ (best.x - middle)) + rest)
        assert found[row] == pytest.approx(most, rel=1e-5)

    honest, random = Simplex.multipliers, np.random.default_rng(0)
    for spread in (1e-3, 1.0, 1e6):

        def wrong(solver, limits, spread=spread):
            rows, weights = honest(solver, limits)
            return type(solver._found)(rows, weights + spread * random.normal(size=weights.shape))

        monkeypatch.setattr(Simplex, "multipliers", wrong)
        assert (stepper.step(polytope.bounds)[0] >= found - 1e-6 * np.abs(found)).all()


def test_altered_certificates_controllers_and_plants_are_rejected(proved):
    scenario, rules, proof = proved
    good, world, flat = proof.certificate, scenario.world, controller_for(scenario, rules).decision_list()
    assert fault_in(good, world, flat) is None
    idle = flat._replace(actions=0 * flat.actions)
    assert fault_in(replace(good, controller=controller_digest(idle)), world, idle)
    for key, value in {"plant.mass": 9.0, "sensors.gaussian": 0.02, "sensors.delay": 0.5}.items():
        other = scenario.with_overrides({key: value}).world
        assert fault_in(replace(good, scenario=scenario_digest(bounded(other, good.sigmas))), other, flat), (
            key
        )
    noisy = scenario.with_overrides({"sensors.gaussian": 0.02}).world
    assert "no Gaussian" in fault_in(replace(good, sigmas=0.0), noisy, flat)
    kept, starts = good.invariant, good.approach
    forgeries = {
        "may leave": replace(good, invariant=kept._replace(bounds=0.02 * kept.bounds)),
        "not inside": replace(good, invariant=kept._replace(bounds=2 * kept.bounds)),
        "in time": replace(good, approach=replace(starts, rank=starts.rank // 2)),
    }
    for words, forged in forgeries.items():
        assert words in fault_in(forged, world, flat)


def test_the_command_saves_a_polytope_and_checks_it(command, proved):
    scenario, rules, _ = proved
    rules.save("rules.json")
    common = "prove", scenario.source, "--controller", "rules.json"
    found = command(*common, "--method", "polytope", "--out", "p.cert", "--json").json
    assert (found["method"], found["arrives_in_time"]) == ("polytope", True)
    assert command(*common, "--check", "p.cert", "--json").json | {"certificate": "p.cert"} == found
    arrays = dict(np.load("p.cert"))
    for part, change in {"normals": np.negative, "bounds": lambda x: x * np.nan, "domain": np.flipud}.items():
        np.savez("bad.npz", **arrays | {f"polytope.{part}": change(arrays[f"polytope.{part}"])})
        assert command(*common, "--check", "bad.npz").code == 2
    for bad in (["--method", "ellipse"], ["--sigmas", 0]):
        assert command(*common, *bad).code == 2


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"sensors.delay": 0.03, "actuators.lag": 0.02}, "0.03 s old"),
        ({"sensors.gaussian": 2e-4, "disturbance.gaussian": 1e-3}, "up to 6 σ"),
        ({"region.half_width": [0.05, np.inf]}, "Proved"),
    ],
)
def test_delay_lag_gaussian_noise_and_a_free_feature_are_covered(proved, overrides, words):
    scenario, rules = proved[0].with_overrides(overrides), proved[1]
    proof = sh.prove(scenario, rules, method="polytope", reach=False)
    assert proof.holds and words in str(proof)
    assert steps_outside(proof, rules, runs=500, steps=40)[1] == 0


@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"sensors.delay": 0.15, "disturbance.constant": 0.02},
        {"actuators.delay": 0.15, "actuators.lag": 0.1, "cost.switch": 0.1},
    ],
)
@pytest.mark.long
def test_a_loop_with_an_estimator_is_proved_as_the_simulator_runs_it(cart, on_estimate, overrides):
    scenario = cart(overrides)
    rules = on_estimate(scenario)
    proof = sh.prove(scenario, rules, budget=200_000)
    assert proof.holds and proof.start_share == 1
    assert steps_outside(proof, rules, runs=500, steps=40)[1] == late_starts(proof, rules, runs=100) == 0
    follows_the_simulator(scenario, rules, proof)


@pytest.mark.parametrize(
    ("overrides", "modes"),
    [({"actuators.dwell": 0.04}, 10), ({"sensors.period": 0.04, "sensors.delay": 0.01}, 2)],
)
def test_a_dwell_and_held_readings_are_proved_mode_by_mode(proved, overrides, modes):
    scenario, rules = proved[0].with_overrides(overrides | {"region.half_width": [0.05, 0.3]}), proved[1]
    proof = sh.prove(scenario, rules, reach=False)
    assert proof.holds and len(proof.polytope.bounds) == modes
    assert steps_outside(proof, rules, runs=500, steps=40)[1] == 0
    follows_the_simulator(scenario, rules, proof)
    other = replace(proof.certificate, scenario=proved[2].certificate.scenario)
    assert "modes" in fault_in(other, proved[0].world, controller_for(scenario, rules).decision_list())


@pytest.mark.parametrize(
    "overrides",
    [
        {"sensors.measures": ["2 * x + 0.05 * sin(x) + 0.1"]},
        {"sensors.period": 0.2, "actuators.dwell": 0.2},
    ],
)
@pytest.mark.long
def test_an_estimator_is_proved_on_a_measured_expression_and_with_modes(cart, on_estimate, overrides):
    rules = on_estimate(scenario := cart(overrides))
    proof = sh.prove(scenario, rules, reach=False)
    assert proof.holds and steps_outside(proof, rules, runs=500, steps=40)[1] == 0
    follows_the_simulator(scenario, rules, proof)


def follows_the_simulator(scenario, rules, proof):
    """With no noise, the bounds from one start must close in on the simulator's own run."""
    keys = ("sensors.gaussian", "sensors.uniform", "disturbance.constant", "disturbance.uniform")
    quiet = scenario.with_overrides(dict.fromkeys(keys, 0.0))
    run, world = sh.simulate(quiet, rules), replace(quiet.world, estimator=proof.estimator)
    flat, normals = controller_for(quiet, rules).decision_list(), proof.polytope.faces
    waiting, stepper = (Stepper(world, flat, normals, np.empty(0), None, flag) for flag in (True, False))
    start = run.features[[0, 0]]
    bounds = bounds_of(normals, memory_of(world, sensed=start).start, start, len(stepper.transitions))
    for step in range(30):
        state = box_of(bounds, stepper.memory.size)
        assert state[:, :2] == pytest.approx(run.features[[step, step]], abs=3e-3)
        if proof.estimator:
            assert stepper.memory.seen(state) == pytest.approx(run.measured[[step, step]], abs=1e-2)
        bounds, _ = (waiting if proof.estimator and step < proof.estimator.wait else stepper).step(bounds)


def test_a_paving_says_nothing_of_a_loop_with_a_delay(proved):
    scenario, rules, _ = proved
    paved, late = (
        sh.prove(scenario, rules, reach=False, budget=5000),
        scenario.with_overrides({"sensors.delay": 0.5}),
    )
    forged = replace(paved.certificate, scenario=scenario_digest(late.world))
    assert "memory" in fault_in(forged, late.world, controller_for(late, rules).decision_list())


@pytest.mark.parametrize("method", ["paving", "polytope"])
def test_a_set_keeps_the_constraints_between_decisions_too(proved, method, monkeypatch):
    monkeypatch.setattr("steadyhold.proofs._escape", lambda *_: None)
    scenario, rules, _ = proved
    constraints = [
        {"holds": "rate <= 0.15 - angle"},
        {"avoid": {"angle": [-0.041, -0.04], "rate": [0.0, 0.1]}},
    ]
    free, kept = (
        sh.prove(each, rules, method=method, reach=False, budget=100_000)
        for each in (scenario, scenario.with_overrides({"constraints": constraints}))
    )
    assert 0 < kept.region_share < free.region_share and "keeps the constraints" in kept.verdict
    assert steps_outside(kept, rules, runs=1000, steps=20)[1] == 0
    assert fault_in(free.certificate, kept.scenario.world, controller_for(scenario, rules).decision_list())


@pytest.mark.filterwarnings("ignore:.*runs as plain Python")
@pytest.mark.parametrize("seed", range(3))
def test_random_plants_show_no_escape(banded, seed):
    random = np.random.default_rng(seed)
    coupling, bend = 0.3 * random.normal(size=(3, 3)), random.normal(size=3)
    chain = np.eye(3, k=1) + coupling

    def derivative(x, u, p):
        rates = [sum(chain[i, k] * x[k] for k in range(3)) + bend[i] * x[i] * np.sin(x[0]) for i in range(3)]
        return rates[0], rates[1], rates[2] + u[0]

    scenario = sh.scenario(
        {
            "dt": 0.05,
            "duration": 1.0,
            "plant": {"model": derivative},
            "region": {"target": [0.0] * 3, "half_width": [0.1, 0.1, 0.3], "start": 0.01, "settle": 1.0},
            "actions": {"up": [1.0], "down": [-1.0]},
            "disturbance": {"uniform": 0.1},
            "sensors": {"uniform": 0.001},
        }
    )
    signal = "{} * 4 + {} * 4 + {}".format(*scenario.feature_names)
    rules = banded(scenario, {"s": signal}, {"u": ([0.0], ["up", "down"])})
    flat = controller_for(scenario, rules).decision_list()
    found = find_polytope(scenario.world, flat, 100_000)
    proof = Proof(scenario, "", Certificate("", "", found, None, 1))
    assert steps_outside(proof, rules, runs=500, steps=30)[1] == 0


def test_attitudes_features_move_as_its_quaternion_does():
    world, random = sh.scenario("attitude").world, np.random.default_rng(0)
    plant, features, torque = world.plant, random.uniform(-0.8, 0.8, 6), random.normal(size=3)
    state = plant.state_of(features)
    change = 1e-6 * plant.slope(state, torque, world.parameters)
    expected = (np.array(plant.features(state + change)) - plant.features(state - change)) / 2e-6
    assert bounded(world, 0.0).plant.slope(features, torque, world.parameters) == pytest.approx(
        expected, abs=1e-8
    )


def test_the_window_draws_a_polytopes_edge(proved):
    from steadyhold.window.background_proof import polytope_rim

    scenario, _, proof = proved
    rim = polytope_rim(*proof.half_spaces, scenario.region, scenario.region.target, [1, 0])
    assert len(rim) > 100
    assert proof.contains(0.999 * rim).all() and not proof.contains(1.001 * rim).any()


def test_a_polytope_is_found_where_every_feature_is_free(cart):
    damped = {"plant.A": [[-1.0, 1.0], [0.0, -1.0]], "sensors": {}, "region.half_width": np.inf}
    assert sh.prove(cart(damped), "none", method="polytope", reach=False).holds
