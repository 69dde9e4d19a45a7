"""What a scenario leaves open: the resting input, the cost and an input's levels. And its formulas' errors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import steadyhold as sh
from steadyhold_scenarios.records import from_record, to_record

TANK = """
def derivative(x, u, p):
    level, heat = x[0] / p.scale, x[1]
    valve, power = (u[0] - p.offset) / p.span, u[1]
    return p.scale * (valve - 0.5 * level**0.5), power**2 - valve * heat
"""


@pytest.fixture
def tank(tmp_path):
    """It rests at a level of 4 and a heat of 9 with the valve at 1 and the power at 3, in any units."""

    def make(scale=1.0, offset=0.0, span=1.0, **keys):
        (tmp_path / "tank.py").write_text(TANK)
        document = {
            "dt": 0.1,
            "duration": 5.0,
            "plant": {"model": "tank.py", "scale": scale, "offset": offset, "span": span},
            "features": {"names": ["level", "heat"]},
            "region": {
                "target": [4 * scale, 9.0],
                "half_width": [0.1 * scale, 0.5],
                "start": [scale, 1.0],
                "settle": 2.0,
            },
            "inputs": {"valve": {"min": offset, "max": offset + 2.5 * span}, "power": [0.0, 2.0, 5.0]},
        }
        return sh.Scenario(document, "tank.toml", tmp_path).with_overrides(keys)

    return make


def test_what_is_found_does_not_depend_on_units(tank):
    plain, other = tank(), tank(scale=1000.0, offset=-70.0, span=0.01)
    assert_allclose(plain.world.rest, [1.0, 3.0])
    assert_allclose((other.world.commands - [-70, 0]) / [0.01, 1], plain.world.commands, atol=1e-6)
    assert {0.0, plain.world.rest[0], 2.5} < set(plain.world.commands[:, 0])
    costs = [sh.simulate(each, "none").metrics["cost"] for each in (plain, other)]
    assert costs[0] == pytest.approx(costs[1], rel=1e-6)
    assert plain.found.lines[0] == "Resting input: valve = 1, power = 3"
    assert plain.cost.of_commands(plain.world.rest) == 0


def test_the_linear_model_is_taken_at_rest(tank):
    from scipy.linalg import expm

    rates = np.array([[-0.125, 0, 1, 0], [0, -1, -9, 6], [0, 0, 0, 0], [0, 0, 0, 0]])
    assert_allclose(np.hstack(tank().world.linearized()), expm(0.1 * rates)[:2], atol=1e-4)


def test_a_free_feature_rests_where_it_can(tank):
    world = tank(**{"region.half_width": [0.1, np.inf], "inputs.power": [2.0]}).world
    assert_allclose(world.resting_state, [4.0, 4.0])


def test_an_input_that_cannot_rest_comes_as_near_as_it_can(tank):
    assert tank(**{"inputs.valve": [1.0], "inputs.power": [0.0, 2.0]}).world.rest.tolist() == [1.0, 2.0]


def test_a_stated_cost_keeps_its_meaning(tank):
    scenario = tank(**{"cost.error": 2.0})
    assert scenario.cost.of_commands(np.array([1.0, 3.0])) == 4 + 0.5 * 10
    assert scenario.found.cost is None


def test_a_record_has_what_was_found_without_the_plants_code(tank):
    scenario = tank()
    opened = from_record(to_record(scenario))
    assert opened.code is None
    assert list(opened.actions) == list(scenario.actions)
    assert_allclose(np.hstack(opened.cost), np.hstack(scenario.cost), rtol=0)


def test_a_record_from_before_the_default_cost_keeps_the_old_weights(tank):
    document = tank(actions={"shut": [0.0, 0.0]}).document
    opened = from_record({"source": "tank.toml", "overrides": {}, "document": document})
    assert opened.cost.of_commands(np.array([1.0, 3.0])) == 4 + 0.5 * 10
    assert opened.actuators.burns_propellant


def test_inputs_make_every_combination_and_signals_are_parsed(tank):
    scenario = tank(**{"inputs.valve": [0.0, 1.5], "signals.store": "level * heat"})
    assert len(scenario.actions) == 6
    assert scenario.actions["valve=1.5 power=2"].tolist() == [1.5, 2.0]
    assert scenario.signals["store"]([2.0, 3.0]) == 6


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"inputs.valve": {"min": 1, "max": 1}}, "min below its max"),
        ({"inputs.valve": [1, 1.0]}, "each level once"),
        ({"inputs.valve": list(range(100))}, "100 × 3 = 300 actions"),
        ({"region.wraps": ["levle"]}, "Did you mean 'level'"),
        ({"signals.heat": "level"}, "name of a feature"),
        ({"signals.s": "lvel * 2"}, 'signals.s = "lvel * 2" names'),
        ({"signals.s": "2 * pi"}, "uses no feature"),
        ({"constraints": [{"holds": "level + 1"}]}, "should compare two sides"),
        ({"constraints": [{"holds": "level == 4"}]}, "should compare two sides"),
        ({"constraints": [{"hold": "level > 1"}]}, "Did you mean 'holds'"),
        ({"constraints": [{"name": "a"}]}, "give either holds"),
        ({"constraints": [{"avoid": {"level": [2, 1]}}]}, "the lesser first"),
        ({"constraints": [{"holds": "level < 1"}]}, "none of the start box"),
        ({"constraints": [{"holds": "level < 3.5"}]}, "none of the stable region"),
        ({"requirements": [{"metric": "least_margin", "min": 0}]}, "unknown"),
    ],
)
def test_a_slip_is_refused_with_its_place(tank, keys, words):
    with pytest.raises(sh.InputError, match=r"^tank\.toml: ") as error:
        tank(**keys)
    assert words in str(error.value)
