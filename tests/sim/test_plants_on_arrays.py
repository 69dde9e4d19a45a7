"""A plant that numba cannot compile advances many runs at once, where that changes nothing."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm

import steadyhold as sh
from steadyhold_controllers.budget import Budget
from steadyhold_sim.integration.dynamics import UncompiledPlantWarning

pytestmark = pytest.mark.filterwarnings("ignore::steadyhold_sim.integration.dynamics.UncompiledPlantWarning")

SPRING = "from scipy.interpolate import interp1d\nspring = interp1d([-1, 1], [4, -4])"


def test_a_table_is_called_on_arrays_and_gives_the_closed_form(equations):
    scenario = equations("x[1], spring(x[0]) - 0.5 * x[1]", SPRING)
    with pytest.warns(UncompiledPlantWarning, match="on arrays of many runs"):
        assert scenario.world.is_batched
    assert Budget.of(scenario.world).runs(300) == 300
    states = np.random.default_rng(0).uniform(-0.5, 0.5, (2, 50))
    states[0, 7] = 3.0  # Past the table, which raises for the whole array.
    reached, expected = (
        scenario.design_world.step_from(states, np.zeros((1, 50))),
        expm(0.1 * np.array([[0, 1], [-4, -0.5]])) @ states,
    )
    expected[:, 7] = np.nan
    assert_allclose(reached, expected, atol=1e-5)


def test_a_run_in_a_campaign_is_the_one_simulated_alone(equations):
    keys = {
        "constraints": [{"holds": "x1 < 0.015"}],
        "disturbance.uniform": 0.02,
        "actuators.lag": 0.05,
        "region.abort": [0.02, 0.03],
    }
    rates = "x[1], p.k[1] * spring(x[0]) + u[0] - p.k[0] * np.abs(x[1] - 0.001)"
    plant = {"model": "plant.py", "k": [1.0, 1.5]}
    scenario = equations(rates, SPRING, **keys).with_overrides({"plant": plant, "dispersion.k": 0.3})
    assert scenario.world.is_batched
    together = sh.campaign(scenario, "none", 12, workers=1).metrics
    alone = [sh.simulate(scenario, "none", run=run).metrics for run in range(12)]
    assert 0 < together["held"].sum() < 12 and together["diverged"].any()
    for name, values in together.items():
        assert_array_equal(values, [metrics[name] for metrics in alone], name)


@pytest.mark.parametrize(
    ("rates", "words"),
    [
        ("x[1], spring(x[0]) if x[1] > 0 else 0.0", "raises ValueError"),
        ("x[1], spring(x[0]) - np.linalg.norm(x) * x[1]", "mixes the runs"),
    ],
)
def test_a_function_that_arrays_would_change_gets_one_state_at_a_time(equations, rates, words):
    with pytest.warns(UncompiledPlantWarning, match=words):
        assert not equations(rates, SPRING).world.is_batched
