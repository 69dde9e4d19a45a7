"""Rules that are designed for the proof."""

import numpy as np
import pytest

import steadyhold as sh
from benchmarks.proof import FOLDER, VARIANTS
from benchmarks.pushing import late_starts, steps_outside
from steadyhold.proved_synthesis import _banded_laws
from steadyhold_controllers.proof.search.banded_laws import BandedLaws


def test_bands_serve_two_axes_at_once_where_an_action_does():
    scenario = sh.scenario("pointing")
    laws, gains = BandedLaws(scenario, scenario.world), np.array([[0.05, 0.17, 0.0], [0.0, 0.0, -0.5]])
    rules = laws.recognizer(gains, scenario.region.typical(200))
    states = np.random.default_rng(0).uniform(-1, 1, (2000, 3)) * [1.5e-5, 1e-9, 14.0]
    wheel, thrusters = np.array([scenario.actions[name] for name in rules.predict(states)]).T
    # The gains ask for a share of the range of each axis: 0.3 N m on the body, and 0.2 N m of unloading.
    asked = states / scenario.region.half_width @ gains.T * [0.3, 0.2]
    levels = np.array([-0.02, -0.005, 0.0, 0.005, 0.02])
    nearest = levels[np.abs(asked[:, :1] + 2e-4 - levels).argmin(axis=1)]
    assert np.isclose(wheel - thrusters, nearest).mean() > 0.97
    assert np.isclose(thrusters, np.round(asked[:, 1], 1)).mean() > 0.97


@pytest.mark.long
@pytest.mark.parametrize(
    ("source", "overrides"),
    [(FOLDER / "engine.toml", VARIANTS["engine-surge"]), ("pointing", {})],
    ids=["round an obstacle", "pointing"],
)
def test_every_start_is_proved_to_arrive(source, overrides):
    rules, proof = sh.synthesize_proved(sh.scenario(source, overrides), budget=400_000)
    assert proof.holds and proof.start_share == 1
    assert steps_outside(proof, rules, runs=500, steps=40)[1] == late_starts(proof, rules) == 0


@pytest.mark.long
def test_bands_on_an_estimate_are_proved(cart):
    scenario = cart({"disturbance.uniform": 0.05, "synthesis.precedents": 20, "synthesis.closed_loop": False})
    rules, proof = sh.synthesize_proved(scenario, budget=200_000)
    assert proof.holds and proof.estimator and "bands" in rules.notes["attempts"][-1]
    assert steps_outside(proof, rules, runs=500, steps=40)[1] == 0


@pytest.mark.parametrize("changes", [{"actions": {"off": 0.0}}, {"plant.B": [[0.0], [0.0]]}])
def test_a_plant_that_no_action_moves_has_no_bands(cart, changes):
    scenario = cart({"sensors": {}} | changes)
    laws = _banded_laws(scenario)
    assert laws is None or laws.tuned(0.75, 0) is None
