from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import steadyhold as sh

INERTIA = np.array([120.0, 100.0, 40.0])
RIGID = {"plant.inertia": INERTIA, "plant.sink": 0.0, "plant.drag": 0.0}


def reference(name, *columns):
    table = np.genfromtxt(Path(__file__).with_name("trajectories") / f"{name}.csv", delimiter=",", names=True)
    return [np.column_stack([table[column] for column in group.split()]) for group in columns]


def coast(scenario, state, dt, duration):
    return sh.propagate(scenario, state, ["coast"] * round(duration / dt), dt)


@pytest.mark.parametrize("name", ["torque_free", "torque_schedule"])
@pytest.mark.parametrize(
    ("plant", "columns"), [("spinner", "wx wy wz"), ("attitude", "qw qx qy qz wx wy wz")]
)
def test_rigid_bodies_match_basilisk(name, plant, columns):
    expected, torque = reference(name, columns, "tx ty tz")
    states = sh.propagate(sh.scenario(plant, RIGID), expected[0], np.repeat(torque[:-1], 50, axis=0), 0.01)
    assert_allclose(states[::50], expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    ("name", "viscous"),
    [("wheel_frictionless", 0.0), ("wheel_viscous", 2e-4), ("wheel_viscous_external", 2e-4)],
)
def test_pointing_matches_basilisk(name, viscous):
    expected, torque = reference(name, "angle rate h_rel", "motor_torque external_torque")
    plant = {
        "inertia": 1000.0,
        "viscous": viscous,
        "coulomb": 0.0,
        "solar_torque": 0.0,
        "momentum_limit": 1e3,
    }
    telescope = sh.scenario("pointing", {f"plant.{key}": value for key, value in plant.items()})
    assert_allclose(sh.propagate(telescope, expected[0], torque[:-1], 1.0), expected, rtol=0, atol=1e-10)


def test_rk4_converges_at_order_four():
    body = sh.scenario("spinner", RIGID)
    (expected,) = reference("torque_free", "wx wy wz")
    steps = np.array([0.25, 0.125, 0.0625])
    errors = [np.abs(coast(body, expected[0], dt, 20.0)[-1] - expected[40]).max() for dt in steps]
    assert np.polyfit(np.log(steps), np.log(errors), 1)[0] == pytest.approx(4, abs=0.1)


def test_sink_keeps_momentum_and_drains_energy_at_the_stated_rate():
    omega = coast(sh.scenario("spinner", {"plant.drag": 0.0}), [0.1, -0.05, 1.0], 0.01, 60.0)
    momentum = INERTIA * omega
    energy = 0.5 * (momentum * omega).sum(axis=1)
    assert energy[-1] < 0.7 * energy[0]
    assert_allclose(np.linalg.norm(momentum, axis=1), np.linalg.norm(momentum[0]), rtol=1e-10)
    drain = 1.3e-3 * (np.cross(momentum, omega) ** 2).sum(axis=1)
    # The tolerance is that of a central difference.
    assert_allclose(np.gradient(energy, 0.01)[1:-1], -drain[1:-1], rtol=1e-4)


def test_nutation_has_its_closed_form_frequency_and_sense():
    jx, jy, jz = INERTIA
    frequency = np.sqrt((jx - jz) * (jy - jz) / (jx * jy))
    omega = coast(sh.scenario("spinner", RIGID), [1e-5, 0.0, 1.0], 0.01, 50.0)
    phase = frequency * np.arange(len(omega)) * 0.01
    assert_allclose(omega[:, 0], 1e-5 * np.cos(phase), atol=1e-12)
    assert_allclose(omega[:, 1], -1e-5 * (jx - jz) / jy / frequency * np.sin(phase), atol=1e-12)


def test_inertial_momentum_stays_put_under_the_sink():
    states = coast(
        sh.scenario("attitude", {"plant.inertia": INERTIA}), [1, 0, 0, 0, 0.1, -0.05, 1.0], 0.01, 100.0
    )
    inertial = Rotation.from_quat(states[:, [1, 2, 3, 0]]).apply(INERTIA * states[:, 4:])
    assert abs(states[-1, 6]) < 0.3  # The spin has moved to another axis.
    assert_allclose(inertial - inertial[0], 0, atol=1e-7)


def test_attitude_features_give_the_shorter_rotation():
    run = sh.simulate("attitude", "none", start=[0, 0, 0, 0, 0, 0.05])
    assert run.state[:, 0].min() < -0.99  # Through a whole turn, where the quaternion changes sign.
    turn = Rotation.from_quat(run.state[:, [1, 2, 3, 0]]).as_rotvec()
    angle = np.linalg.norm(turn, axis=1, keepdims=True)
    assert_allclose(run.features[1:, :3], (2 * np.sin(angle / 2) * turn)[1:] / angle[1:], atol=1e-12)


def test_wheel_saturates_and_momentum_is_conserved():
    states = sh.propagate(sh.scenario("pointing", {"plant.solar_torque": 0.0}), [0, 0, 0], ["wheel+4"] * 300)
    assert 17.9 < states[-1, 2] <= states[:, 2].max() <= 18.0
    assert_allclose(5000 * states[:, 1] + states[:, 2], 0, atol=1e-10)


def test_coulomb_friction_slows_the_wheel_at_a_steady_rate():
    telescope = sh.scenario("pointing", {"plant.viscous": 0.0, "plant.solar_torque": 0.0})
    assert coast(telescope, [0, 0, -5.0], 1.0, 100.0)[-1, 2] == pytest.approx(-5 + 100 * 1.5e-3, abs=1e-5)


def test_a_fast_or_stiff_decay_is_followed():
    # Drag stops the spin with a time constant of 0.04 s; one RK4 step of 0.25 s would blow up.
    omega = coast(sh.scenario("spinner", {"plant.drag": 1000.0}), [0.0, 0.0, 1.0], 0.25, 0.25)
    assert omega[-1, 2] == pytest.approx(np.exp(-0.25 * 1000 / 40), rel=1e-4)
    stopped = sh.simulate(sh.scenario("spinner", {"plant.drag": 1e9, "duration": 1.0}), "none")
    assert np.abs(stopped.state[1:]).max() < 1e-9


def test_with_no_control_the_spinner_ends_in_a_flat_spin(spinner):
    assert not sh.campaign(spinner, "none", runs=300).metrics["held"].any()
    wx, wy, wz = np.abs(sh.simulate(spinner.with_overrides({"duration": 400.0}), "none").state[-1])
    assert wx == pytest.approx(40 / 120, rel=0.15)  # All of |H| is now about the major axis.
    assert max(wy, wz) < 0.02
