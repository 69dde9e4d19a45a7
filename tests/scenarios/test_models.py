"""Plants given as maps, matrices, functions and other libraries' systems."""

import math

import control
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

import steadyhold as sh
from steadyhold_controllers.proof.trusted.flow import enclose_flows

A, B = np.array([[0.0, 1.0], [-2.0, -0.3]]), np.array([[0.0], [1.5]])
START = [0.4, -0.2]


def stated(plant, **more):
    region = {"target": [0, 0], "half_width": 0.2, "start": 0.5, "settle": 1.0}
    usual = {"dt": 0.1, "duration": 2.0, "plant": plant, "region": region, "inputs": {"force": [-1, 0, 1]}}
    return sh.scenario(usual | more)


def bang(x):
    return -1.0 if x[0] + x[1] > 0 else 1.0


def flown(scenario, start=START):
    return sh.simulate(scenario, bang, start=start)


def step(state, command, p):
    return p.A @ state + p.B @ command


SAMPLED = control.ss(A, B, np.eye(2), 0).sample(0.1)


@pytest.mark.parametrize(
    "plant",
    [
        {"model": "linear", "A": A, "B": B},
        {"model": control.ss(A, B, np.eye(2), 0)},
        {"model": signal.lti(A, B, np.eye(2), np.zeros((2, 1)))},
        {"model": SAMPLED},
        {"model": signal.dlti(SAMPLED.A, SAMPLED.B, SAMPLED.C, SAMPLED.D, dt=0.1)},
        {"model": step, "A": SAMPLED.A, "B": SAMPLED.B},
    ],
)
def test_each_form_of_a_linear_plant_moves_as_scipy_has_it(plant):
    scenario = stated(plant)
    run = flown(scenario)
    expected = signal.lsim(
        (A, B, np.eye(2), np.zeros((2, 1))), run.applied, 0.1 * np.arange(20), START, False
    )[2]
    assert_allclose(run.features[:-1], expected, atol=1e-5)
    assert scenario.world.is_compiled


@pytest.mark.parametrize(
    "system",
    [control.tf([1, 3], [2, 1, 4]), signal.lti([-3], [-1, -2], 0.5), signal.dlti([1, 0.2], [2, -1, 0.3])],
)
def test_the_first_feature_of_a_transfer_function_is_its_output(system):
    run = sh.simulate(stated({"model": system}), lambda _: 1.0, start=[0, 0])
    times = 0.1 * np.arange(21)
    if isinstance(system, signal.dlti):
        expected = system.step(n=21)[1][0][:, 0]
    else:
        expected = (
            system.step(T=times)[1] if isinstance(system, signal.lti) else system.step_response(times).y[0, 0]
        )
    assert_allclose(run.features[:, 0], expected, atol=1e-5)


def test_a_systems_outputs_are_what_the_sensors_measure():
    def seen(_t, x, _u, params):
        return [x[1], params["length"] * math.sin(x[0]) - x[1] ** 2]

    for system in (
        control.ss(A, B, [[0, 1], [-2.5, 1]], 0),
        control.nlsys(swing, seen, states=2, inputs=1, outputs=2, params={"gravity": 9.8, "length": 2.0}),
    ):
        scenario = stated({"model": system})
        run = sh.simulate(scenario, bang, start=START)
        assert_allclose(run.measured, [system.output(0, x, [0]) for x in run.features[:-1]], atol=1e-12)
        assert run.to_frame()["measured x1"].tolist() == run.features[:-1, 1].tolist()
        assert sh.to_control(scenario, "none").input_labels == ["x1", "y[1]"]
    env = sh.ScenarioEnv(stated({"model": control.tf(1, [1, 1, 1])}), render_mode="rgb_array")
    assert env.reset()[0].shape == (1,) and env.render().std() > 0


def test_an_interconnection_is_a_plant_with_its_output():
    valve = control.nlsys(lambda t, x, u, p: u - x**3, states=1, inputs="force", outputs="flow", name="valve")
    tank = control.ss(-1, 1, 2, 0, inputs="flow", outputs="y", name="tank")
    scenario = stated({"model": control.interconnect([valve, tank], inputs="force", outputs="y")})
    assert scenario.feature_names == ("valve_x0", "tank_x0") and scenario.output_names == ("2 * tank_x0",)
    with pytest.warns(UserWarning, match="plain Python"):
        assert_allclose(scenario.world.step_from(np.ones((2, 1)), np.ones((1, 1))), 1.0)


def swing(_t, x, u, params):
    rates = np.zeros(2)
    rates[0], rates[1] = (
        x[1],
        -params["gravity"] * math.sin(x[0]) + np.clip(u[0], -0.5, params.get("most", 1)),
    )
    return rates


def test_a_nonlinear_system_compiles_and_keeps_its_names_and_parameters(tmp_path):
    system = control.nlsys(swing, states=["angle", "rate"], inputs=["force"], params={"gravity": 9.8})
    scenario = stated({"model": system}).with_overrides({"plant.gravity": 4.0})
    run = flown(scenario)
    assert scenario.feature_names == ("angle", "rate") and scenario.world.is_compiled
    for before, command, after in zip(run.features, run.applied, run.features[1:], strict=False):
        exact = solve_ivp(swing, (0, 0.1), before, args=(command, {"gravity": 4.0}), rtol=1e-10).y[:, -1]
        assert_allclose(after, exact, atol=1e-5)
    run.save(tmp_path / "a.run")
    opened = sh.load_run(tmp_path / "a.run")
    assert opened.check(system, controller=bang) is None
    with pytest.raises(sh.InputError, match="a record holds no code"):
        opened.check(controller=bang)


def test_a_file_with_step_is_a_map_that_rests_and_fails_as_one(tmp_path):
    file = tmp_path / "tank.py"
    file.write_text("def step(x, u, p):\n    return x[0] - 0.5 * x[0] ** 0.5 + u[0], 0.5 * x[1]\n")
    region = {"target": [1, 0], "half_width": 0.2, "start": 0.5, "settle": 1.0}
    scenario = stated({"model": str(file)}, region=region, inputs={"flow": [0, 1]})
    assert scenario.found.rest["flow"] == pytest.approx(0.5)
    run = sh.simulate(scenario, lambda _: 0.0, start=[1, 1])
    assert run.features[1].tolist() == [0.5, 0.5]
    assert run.metrics["diverged"] and "At step 3" in run.fault


def test_a_map_that_does_not_compile_is_the_same_alone_and_on_arrays():
    table = signal.lti([1], [1, 1])
    with pytest.warns(UserWarning, match="on arrays"):
        world = stated(
            {"step": lambda x, u, p: (np.interp(x[0], [-9, 9], [-9, 9]) * len(table.den), u[0])}
        ).world
        assert_allclose(world.step_from(np.eye(2), np.array([[1.0, -1.0]])), [[2, 0], [1, -1]], atol=1e-12)
    assert_allclose(world.step_from(np.ones((2, 1)), np.zeros((1, 1))), [[2], [0]])


def test_a_proof_encloses_a_map_as_a_map():
    world = stated({"model": SAMPLED}).world
    flows = enclose_flows(world, np.array([[0.1, 0.2]]), np.array([[0.2, 0.3]]), np.ones((1, 1)))
    assert_allclose(flows.centre[0], SAMPLED.A @ [0.15, 0.25] + SAMPLED.B[:, 0])
    assert_allclose(flows.slopes[0], SAMPLED.A)
    assert flows.error.max() < 1e-9


def test_an_event_may_set_an_entry_that_was_zero():
    event = {"time": 0.0, "kind": "set", "parameter": "B", "value": [[1.0], [0.0]]}
    plant = {"model": "linear", "A": SAMPLED.A, "B": [[0.0], [1.0]], "sample_time": 0.1}
    run = sh.simulate(stated(plant, events=[event]), lambda _: 1.0, start=[0, 0])
    assert run.features[1].tolist() == [1, 0]


def test_a_body_in_turned_axes_tumbles_as_it_does_in_its_principal_ones():
    turn, moments = Rotation.from_rotvec([0.3, -0.5, 0.2]).as_matrix(), [120.0, 100.0, 80.0]
    quiet = {"disturbance.uniform": 0, "duration": 50.0, "plant.drag": 0.1}
    start = np.array([[0.05, 0.02, -0.03], [0.01, -0.008, 0.005]])
    principal = sh.simulate(sh.scenario("attitude", quiet), "none", start=start.ravel())
    full = sh.scenario("attitude", quiet | {"plant.inertia": turn @ np.diag(moments) @ turn.T})
    turned = sh.simulate(full, "none", start=(start @ turn.T).ravel())
    assert_allclose(turned.features.reshape(-1, 3), principal.features.reshape(-1, 3) @ turn.T, atol=1e-8)


@pytest.mark.parametrize(
    ("plant", "message"),
    [
        ({"model": "linear", "A": A, "B": [0, 1]}, "plant.B .* 2 rows"),
        ({"model": "linear", "A": [[0, 1], [2]], "B": B}, "as many numbers in each row"),
        ({"model": control.ss(A, B, np.eye(2), 0, dt=0.5)}, "sampled"),
        ({"model": control.ss(A, B, [[1, 0]], 1)}, "sensors.measures"),
        ({"model": control.tf([1, 0, 0], [1, 1, 1])}, "straight to its output"),
        ({"model": control.nlsys(lambda t, x, u, p: -t * x, states=2, inputs=1)}, "depends on the time"),
        ({"model": control.ss(A, B, np.eye(2), 0, inputs=["volts"])}, "volts"),
    ],
)
def test_what_would_be_misread_is_refused(plant, message):
    with pytest.raises(sh.InputError, match=message):
        stated(plant)
