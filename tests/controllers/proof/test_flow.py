import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import steadyhold as sh
from steadyhold_controllers.proof.trusted.flow import enclose_flows
from steadyhold_controllers.proof.trusted.intervals import NotOnIntervalsError
from steadyhold_sim.plants.plant import Plant

ROUGH = {"actuators.gain": 0.9, "actuators.thrust_error": 0.1, "dispersion.inertia": 0.05}


def assert_encloses(world, spread, boxes=12):
    """From corners, with everything uncertain at a bound: RK4 as the simulator takes it, and the true flow."""
    random, region, actuators = np.random.default_rng(0), world.region, world.actuators
    lower = region.target + region.envelope * random.uniform(-1, 1, (boxes, len(region.target)))
    upper = lower + spread * region.half_width
    commands = world.commands[random.integers(len(world.commands), size=boxes)]
    flows = enclose_flows(world, lower, upper, commands)
    assert np.isfinite(flows.error).all()

    def signs(like):
        return random.choice([-1, 1], np.shape(like))

    used = []
    for row in np.repeat(range(boxes), 6):
        start = np.where(signs(lower[row]) > 0, upper[row], lower[row])
        push = commands[row] * actuators.gain * (1 + actuators.thrust_error * signs(actuators.gain))
        push = push + world.disturbance.uniform * signs(push)
        factors = iter(1 + world.dispersion * signs(world.dispersion))
        parameters = {
            name: tuple(v * next(factors) for v in value)
            if isinstance(value, tuple)
            else value * next(factors)
            for name, value in world.parameters.items()
        }
        path = solve_ivp(
            lambda _, x, push=push, parameters=parameters: world.plant.slope(x, push, parameters),
            (0, world.dt),
            start,
            t_eval=np.linspace(0, world.dt, 9),
            rtol=1e-11,
            atol=1e-11 * region.half_width,
        ).y.T
        predicted = flows.centre[row] + flows.slopes[row] @ (start - flows.middle[row])
        used.append(np.abs(path[-1] - predicted) / flows.error[row])
        assert (path <= np.maximum(start, path[-1]) + flows.bulge[row]).all()
        assert (path >= np.minimum(start, path[-1]) - flows.bulge[row]).all()
    assert np.max(used) <= 1
    return np.max(used, axis=0)


@pytest.mark.parametrize("name", ["spinner", "pointing"])
@pytest.mark.parametrize("overrides", [{}, ROUGH, {"substeps": 3}])
def test_shipped_plants_are_enclosed_tightly(name, overrides):
    assert assert_encloses(sh.scenario(name, overrides).world, spread=0.2).min() > 0.5


def test_the_rest_of_the_series_is_enclosed(spinner):
    # With no noise and a linear plant, the series' rest is all that is left to enclose.
    plant = Plant("oscillator", "", lambda x, u, p: (2.3 * x[1], -2.3 * x[0], -2 * x[2]), ("x", "y", "z"))
    quiet = spinner.with_overrides({"disturbance.uniform": 0.0}).world
    assert assert_encloses(replace(quiet, plant=plant), spread=0.01).min() > 0.05


def test_a_plant_that_may_be_undefined_has_no_enclosure(spinner):
    plant = Plant("root", "", lambda x, u, p: (0.01 * np.sqrt(x[0]), u[1], 0.0), ("x", "y", "z"))
    lower = np.array([[-0.1, 0, 0], [1.0, 0, 0]])
    flows = enclose_flows(replace(spinner.world, plant=plant), lower, lower + 0.2, np.zeros((2, 3)))
    assert np.isinf(flows.error[0]).all()
    assert np.isfinite(flows.error[1]).all()


def guarded(x):
    try:
        return math.sqrt(x)
    except Exception:
        return 0.0


@pytest.mark.parametrize("rate", [guarded, lambda x: x + 1e-6 * np.random.default_rng().normal()])
def test_a_plant_that_is_another_on_intervals_is_refused(spinner, rate):
    plant = Plant("two-faced", "", lambda x, u, p: (rate(x[0]), u[1], 0.0), ("x", "y", "z"))
    with pytest.raises(NotOnIntervalsError, match=r"plain number|other results"):
        enclose_flows(
            replace(spinner.world, plant=plant), np.ones((1, 3)), np.full((1, 3), 1.1), np.zeros((1, 3))
        )
