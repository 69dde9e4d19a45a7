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
from steadyhold_controllers.proof.trusted.assumptions import bounded
from steadyhold_controllers.proof.trusted.flow import enclose_flows
from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_scenarios.transfer_functions import realized
from steadyhold_sim.plants.plant import named

A, B = np.array([[0.0, 1.0], [-2.0, -0.3]]), np.array([[0.0], [1.5]])
START = [0.4, -0.2]
REGION = {"target": [0, 0], "half_width": 0.2, "start": 0.5, "settle": 1.0}


def stated(plant, **more):
    usual = {"dt": 0.1, "duration": 2.0, "plant": plant, "region": REGION, "inputs": {"force": [-1, 0, 1]}}
    return sh.scenario(usual | more)


def bang(x):
    return -1.0 if x[0] + x[1] > 0 else 1.0


def simulated(scenario, start=START):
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
    run = simulated(scenario)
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


def relay_rules(scenario, weights):
    """Push against a weighted sum of what is measured."""
    states = np.random.default_rng(0).uniform(-1, 1, (40, len(weights)))
    actions = np.array(list(scenario.actions))[2 - np.digitize(states @ weights, [-0.03, 0.03], right=True)]
    blank = sh.Recognizer().with_precedents(states, actions, feature_names=scenario.output_names)
    upper = np.full((3, len(weights) + 1), np.inf)
    upper[:2, -1] = -0.03, 0.03
    labels = np.array([blank.labels.index(name) for name in reversed(scenario.actions)])
    return blank.with_boxes(
        Boxes(np.full_like(upper, -np.inf), upper, labels), [sh.LinearSignal("s", weights)]
    )


@pytest.mark.long
def test_an_interconnection_with_branches_compiles_and_is_proved():
    def limited(_t, _x, u, params):
        return max(-params["most"], min(params["most"], u[0]))

    def lagging(_t, x, u, _params):
        return 3 * (u - x) if u[0] > x[0] else 2 * (u - x) - 0.1 * math.sin(x[0] - u[0])

    limit = control.nlsys(None, limited, inputs="error", outputs="asked", params={"most": 0.6})
    valve = control.nlsys(lagging, states=1, inputs="asked", outputs="flow", name="valve")
    inner = control.interconnect([limit, valve], inputs="error", outputs="flow", name="inner")
    tank = control.ss(-1, 1, 2, 0, inputs="flow", outputs="y", name="tank")
    junction = control.summing_junction(["force", "-y"], "error")
    system = control.interconnect([inner, tank, junction], inputs="force", outputs=["flow", "y"])
    scenario = stated(
        {"model": system}, dt=0.02, duration=6.0, region=REGION | {"half_width": 0.5, "settle": 4.0}
    )
    assert scenario.output_names == ("inner_valve_x0", "2.0 * tank_x0") and scenario.world.is_compiled
    for state, command in zip(
        np.random.default_rng(0).normal(size=(30, 2)), np.linspace(-2, 2, 30), strict=True
    ):
        for form in scenario.world.plant.forms:
            assert_allclose(
                form(state, np.array([command]), named(scenario.parameters)),
                system.dynamics(0, state, [command]),
                atol=1e-14,
            )
    assert sh.prove(scenario, relay_rules(scenario, [1.0, 0.3]), reach=False, budget=200_000).holds


@pytest.mark.parametrize(
    "plant",
    [
        {"model": SAMPLED},
        {"model": step, "A": SAMPLED.A, "B": SAMPLED.B},
        {"model": "linear", "A": A, "B": B},
    ],
)
@pytest.mark.long
def test_maps_and_matrices_are_proved_only_where_they_hold(plant):
    scenario = stated(plant, inputs={"force": [-0.5, 0, 0.5]}, duration=8.0, region=REGION | {"settle": 6.0})
    proofs = [sh.prove(scenario, relay_rules(scenario, [k, k]), budget=100_000) for k in (1.0, -1.0)]
    assert proofs[0].holds and proofs[0].start_share == 1 and not proofs[1].holds


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("period", [0, 0.1])
def test_a_transfer_matrix_gets_the_fewest_states_and_keeps_its_response(seed, period):
    random = np.random.default_rng(seed)
    states, outputs, inputs = random.integers([1, 1, 2], [6, 4, 4])
    a, b, c = (random.normal(size=shape) for shape in ((states, states), (states, inputs), (outputs, states)))
    a, c = (
        a * 10.0 ** (0 if period else random.integers(-2, 3)),
        c * 10.0 ** random.integers(-2, 3, (outputs, 1)),
    )
    fractions = [signal.ss2tf(a, b, c, np.zeros((outputs, inputs)), column) for column in range(inputs)]
    numerators = [[top[row] for top, _ in fractions] for row in range(outputs)]
    found = realized(control.tf(numerators, [[bottom for _, bottom in fractions]] * outputs, period), [])
    assert len(found.a) == states
    for s in 1j * np.abs(a).max() * np.array([0.1, 1, 10]):
        assert_allclose(control.ss(*found[:4])(s), control.ss(a, b, c, 0)(s), rtol=1e-5)


def test_a_transfer_matrix_is_a_plant_whose_features_are_its_outputs():
    column = control.tf(
        [[[12.8], [-18.9]], [[6.6], [0]]], [[[16.7, 1], [21, 1]], [[10.9, 1], [1]]], outputs=["top", "bottom"]
    )
    levels = {"reflux": [0, 1], "steam": [0, 1]}
    with pytest.raises(sh.InputError, match="3 states: top, top_1, bottom"):
        stated({"model": column}, inputs=levels)
    scenario = stated({"model": column}, inputs=levels, region=REGION | {"target": [0, 0, 0]})
    run = sh.simulate(scenario, lambda _: list(scenario.actions)[-1], start=[0, 0, 0])
    rises = 1 - np.exp(-run.time[:, None] / [16.7, 21, 10.9])
    assert scenario.output_names == ("top", "bottom")
    assert_allclose(run.features[:, ::2], rises @ [[12.8, 0], [-18.9, 0], [0, 6.6]], atol=1e-8)


def test_outputs_are_taken_without_what_an_input_adds_directly():
    lead = control.tf([2, 1, 3], [1, 1, 1])
    echo = control.nlsys(
        swing,
        lambda t, x, u, p: [x[0] + u[0] ** 3, u[0]],
        states=2,
        inputs=1,
        outputs=2,
        params={"gravity": 1.0},
    )
    for system in (control.ss(A, B, [[1, 0]], 2), echo, lead):
        with pytest.warns(UserWarning, match="subtract it"):
            scenario = stated({"model": system})
        assert scenario.output_names == scenario.feature_names[:1]
    run = sh.simulate(scenario, lambda _: 1.0, start=[0, 0])
    assert_allclose(run.features[:, 0] + 2, lead.step_response(run.time).y[0, 0], atol=1e-5)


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
    run = simulated(scenario)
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


@pytest.mark.parametrize("model", ["linear", step])
def test_an_event_may_set_an_entry_that_was_zero(model):
    event = {"time": 0.0, "kind": "set", "parameter": "B", "value": [[1.0], [0.0]]}
    plant = {"model": model, "A": SAMPLED.A, "B": [[0.0], [1.0]], "sample_time": 0.1}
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
    # A proof encloses the same motion.
    idle, here = np.zeros((1, 3)), turned.features[:1]
    flows = enclose_flows(bounded(full.world, 6.0), here - 1e-6, here + 1e-6, idle)
    assert (
        abs(flows.centre[0] - turned.features[1]) <= flows.error[0] + 1e-8
    ).all() and flows.error.max() < 1e-3


@pytest.mark.parametrize(
    ("plant", "message"),
    [
        ({"model": "linear", "A": A, "B": [0, 1]}, "plant.B .* 2 rows"),
        ({"model": "linear", "A": [[0, 1], [2]], "B": B}, "as many numbers in each row"),
        ({"model": control.ss(A, B, np.eye(2), 0, dt=0.5)}, "sampled"),
        (
            {
                "model": control.nlsys(
                    lambda t, x, u, p: -x, lambda t, x, u, p: x * u, states=2, inputs=1, outputs=2
                )
            },
            "sensors.measures",
        ),
        (
            {
                "model": control.feedback(
                    control.nlsys(
                        lambda t, x, u, p: -x, lambda t, x, u, p: x[0] + u / 2, states=2, inputs=1, outputs=1
                    ),
                    1,
                )
            },
            "algebraic loop",
        ),
        ({"model": control.tf([1, 0, 0, 0], [1, 1, 1])}, "improper"),
        ({"model": control.nlsys(lambda t, x, u, p: -t * x, states=2, inputs=1)}, "depends on the time"),
        ({"model": control.ss(A, B, np.eye(2), 0, inputs=["volts"])}, "volts"),
    ],
)
def test_what_would_be_misread_is_refused(plant, message):
    with pytest.raises(sh.InputError, match=message):
        stated(plant)


@pytest.mark.long
def test_a_body_with_a_full_inertia_matrix_is_proved(banded):
    body = {"model": "spinner", "inertia": [[120, 8, -5], [8, 100, 6], [-5, 6, 80]]}
    region = {"target": [0, 0, 0], "half_width": 0.02, "start": 0.03, "settle": 8.0}
    levels = {name: [-1, 0, 1] for name in ("tx", "ty", "tz")}
    scenario = stated(body, region=region, inputs=levels, duration=12.0, disturbance={"uniform": 0.1})
    signals = {f"s{axis}": f"2 * w{axis}" for axis in "xyz"}
    table = np.reshape(list(scenario.actions), (3, 3, 3)).tolist()
    rules = banded(scenario, signals, dict.fromkeys(levels, ([-0.01, 0.01], [2, 1, 0])), np.flip(table))
    proof = sh.prove(scenario, rules, budget=200_000, number="int16")
    assert proof.holds and proof.start_share == 1, proof
