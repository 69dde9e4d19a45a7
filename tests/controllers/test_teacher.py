import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator
from scipy.linalg import solve_discrete_are

import steadyhold as sh
from steadyhold.design import synthesize as design
from steadyhold_controllers.teacher.grid_value import GridValue
from steadyhold_controllers.teacher.look_ahead import Teacher, TeacherSettings, solve_grids
from steadyhold_sim.loop.batch import fly


@pytest.mark.parametrize("axes", [2, 3])
def test_a_grid_value_interpolates_as_scipy_does(axes):
    random = np.random.default_rng(axes)
    nodes, values = np.sort(random.normal(size=(axes, 7))), random.normal(size=(7,) * axes)
    points = random.normal(size=(axes, 500))
    expected = RegularGridInterpolator(nodes, values)(np.clip(points, nodes[:, :1], nodes[:, -1:]).T)
    np.testing.assert_allclose(GridValue(range(axes), nodes, values)(points), expected, atol=1e-12)


def test_on_a_linear_quadratic_problem_the_teacher_is_the_regulator(pendulum):
    torques = np.linspace(-4, 4, 81)
    settings = {
        "actions": {f"u{number}": torque for number, torque in enumerate(torques)},
        "cost": {"impulse": 0.0, "effort": 1.0, "error": 0.01, "edge": 0.0},
        "teacher.discount": 0.995,
    }
    teacher = design.teacher(sh.scenario(pendulum, settings))
    a, b = (np.sqrt(0.995) * matrix for matrix in teacher.world.linearized())
    cost = solve_discrete_are(a, b, np.diag(0.01 / np.array([0.05, 0.2]) ** 2), 1.0)
    states = np.random.default_rng(0).uniform(-1, 1, (200, 2)) * [0.05, 0.15]
    regulator = -(states @ np.linalg.solve(1 + b.T @ cost @ b, b.T @ cost @ a).T)[:, 0]
    assert np.abs(regulator).max() > 1.5
    np.testing.assert_allclose(torques[teacher.best(states)], regulator, atol=0.25)


def test_the_attitude_teacher_splits_by_axis_and_looks_ahead():
    scenario = sh.scenario("attitude", {"duration": 100.0})
    groups = [grid.features for grid in solve_grids(scenario.world, TeacherSettings(nodes=11))]
    assert sorted(groups) == [[0, 3], [1, 4], [2, 5]]
    assert design.teacher(scenario).horizon == 2
    assert sh.campaign(scenario, "teacher", runs=8).metrics["held"].all()
    assert not sh.campaign(scenario, "none", runs=50).metrics["held"].any()


def test_with_no_grid_the_teacher_holds_on_the_regulators_cost_to_go():
    world = sh.scenario("attitude", {"duration": 100.0}).world
    assert fly(world, Teacher(world, TeacherSettings(), []).policy(), 0, range(8))["held"].all()


@pytest.mark.parametrize("seed", range(3))
def test_there_are_exactly_1000_precedents_in_all_20_classes(spinner, seed):
    table = sh.precedents(spinner, seed=seed)
    assert np.unique(table.states, axis=0).shape == (1000, 3)
    assert set(table.actions) == set(spinner.actions)
    assert np.abs(table.states - [0, 0, 1]).max() <= 0.12
    assert (
        np.array(list(spinner.actions))[design.teacher(spinner).best(table.states)] == table.actions
    ).all()
