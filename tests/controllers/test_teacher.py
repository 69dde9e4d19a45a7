import re

import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator
from scipy.linalg import solve_discrete_are

import steadyhold as sh
from steadyhold.design import synthesize as design
from steadyhold_controllers.classical.switching_law import law_family
from steadyhold_controllers.controller import batch_policy, first_actions
from steadyhold_controllers.teacher.choice import independent_groups
from steadyhold_controllers.teacher.grid_value import GridProblem, GridValue
from steadyhold_controllers.teacher.obstacles import obstacles
from steadyhold_controllers.teacher.teachers import GridTeacher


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
    }
    world = sh.scenario(pendulum, settings).design_world
    teacher = GridTeacher(
        world, [GridProblem(world, [0, 1], world.commands, 0.995, None).solved(0.0)], 0.995, None
    )
    a, b = (np.sqrt(0.995) * matrix for matrix in teacher.world.linearized())
    cost = solve_discrete_are(a, b, np.diag(0.01 / np.array([0.05, 0.2]) ** 2), 1.0)
    states = np.random.default_rng(0).uniform(-1, 1, (200, 2)) * [0.05, 0.15]
    regulator = -(states @ np.linalg.solve(1 + b.T @ cost @ b, b.T @ cost @ a).T)[:, 0]
    assert np.abs(regulator).max() > 1.5
    np.testing.assert_allclose(torques[teacher.best(states)], regulator, atol=0.25)


def test_the_look_ahead_takes_the_action_whose_next_state_has_the_least_riccati_value(pendulum_proof):
    scenario = pendulum_proof[0]
    world, family = scenario.design_world, law_family("lqr-look-ahead", scenario)
    values = dict.fromkeys(next(family.guesses()), 1.0) | {"price": 1e-300}
    values |= {name: 1e9 for name in values if name.endswith(".limit")}
    (a, b), size, push = world.linearized(), world.region.half_width, np.abs(world.commands).max()
    a, b = np.sqrt(0.9999) * a, np.sqrt(0.9999) * b
    cost = solve_discrete_are(a, b, np.diag(size**-2.0), push**-2.0)
    states = world.region.spread(500, size)
    after = states[:, None] @ a.T + world.commands @ b.T
    expected = (np.einsum("sai,ij,saj->sa", after, cost, after) + (world.commands[:, 0] / push) ** 2).argmin(
        axis=1
    )
    assert len(set(expected)) > 2
    assert (first_actions(family.policy(values), states, 0) == expected).mean() > 0.99


def test_a_grid_that_would_not_fit_in_memory_is_refused(spinner):
    world = spinner.design_world
    with pytest.raises(sh.InputError, match=r"teacher\.nodes = 2001 makes too large a grid"):
        GridProblem(world, [0, 1, 2], world.commands, 0.995, 2001)


def test_axes_that_hardly_touch_get_a_grid_each():
    groups = [features for features, _ in independent_groups(sh.scenario("attitude").world)]
    assert sorted(groups) == [[0, 3], [1, 4], [2, 5]]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        (
            {"drift": 3.0},
            "No input can rest at the target: the best, u0 = -1, leaves x0 rising by 2 a second",
        ),
        ({"link": 0.0, "growth": 0.1}, "A mode of x1 cannot be controlled.* grows"),
        ({"gain": 25.0}, "smallest action overshoots the region in a step: down moves x0 by 5 half"),
        ({"gain": 0.3}, r"starts cannot arrive by region.settle = 1 s: x0 = -?0\.9\d+, x1 = 0 takes"),
    ],
)
def test_what_cannot_be_done_is_named(equations, changes, reason):
    plant = {"model": "plant.py", "gain": 1.0, "drift": 0.0, "link": 0.1, "growth": -1.0} | changes
    stated = {"actions": {"down": -1.0, "off": 0.0, "up": 1.0}, "region.start": [1.0, 0.0], "plant": plant}
    scenario = equations("p.gain * u[0] + p.drift, p.link * x[0] + p.growth * x[1]", half_width=0.5, **stated)
    toward_zero = batch_policy(lambda states: 1 - np.sign(states[:, 0]).astype(int))
    (said,) = obstacles(scenario.design_world, toward_zero, 32, ["x0", "x1"], ["u0"])
    assert re.search(reason, said), said


@pytest.mark.parametrize("seed", range(3))
def test_there_are_exactly_1000_precedents_in_all_20_classes(spinner, seed):
    table = sh.precedents(spinner, seed=seed)
    assert np.unique(table.states, axis=0).shape == (1000, 3)
    assert set(table.actions) == set(spinner.actions)
    assert np.abs(table.states - [0, 0, 1]).max() <= 0.12
    assert (
        np.array(list(spinner.actions))[design.teacher(spinner).best(table.states)] == table.actions
    ).all()
