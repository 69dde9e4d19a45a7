"""Constraints, free features and angles that wrap, on one oscillator and against its closed form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steadyhold as sh
from steadyhold.summaries import campaign_data, campaign_text, run_data, run_text

FAR = [{"holds": "x0 < 100"}]


@pytest.fixture
def swing(equations):
    """x'' = -k x - c x', with constraints."""

    def make(k, constraints=FAR, c=0.0, half_width=(1.0, 1000.0), **keys):
        scenario = equations("x[1], -p.k * x[0] - p.c * x[1]", half_width=list(half_width))
        plant = {"model": "plant.py", "k": k, "c": c}
        return scenario.with_overrides({"plant": plant, "constraints": constraints, **keys})

    return make


@pytest.mark.parametrize("cycles", [0.3, 1.0, 3.0])
@pytest.mark.parametrize("limit", [0.49, 0.51])
def test_a_constraint_is_judged_between_decisions(swing, cycles, limit):
    frequency = 20 * np.pi * cycles
    run = sh.simulate(
        swing(frequency**2, [{"holds": f"3 * x0 <= {3 * limit}"}]), "none", start=[0, 0.5 * frequency]
    )
    assert run.state[:, 0].max() < 0.48  # The decisions never see the crest.
    assert run.metrics["least_margin"] == pytest.approx(limit - 0.5, abs=4e-3)
    assert run.metrics["held"] == run.passed == (limit > 0.5)


@pytest.mark.long
def test_a_stiff_plants_spike_is_seen(swing):
    rate = 1e5  # Critically damped, x = v t exp(-rate t) peaks at v / (e rate).
    scenario = swing(rate**2, [{"holds": "x0 <= 0.3"}], c=2 * rate, half_width=(1.0, 1e6))
    run = sh.simulate(scenario, "none", start=[0.0, rate])
    assert run.metrics["least_margin"] == pytest.approx(0.3 - 1 / np.e, abs=2e-3)
    assert run.metrics["broken_at"] == pytest.approx(0.1)


def test_no_box_is_thin_enough_to_be_stepped_over(swing):
    wall = {"name": "wall", "avoid": {"x0": [0.4321, 0.4321001], "x1": [0.5, np.inf]}}
    scenario = swing(0.0, [*FAR, wall], **{"region.start": [0.3, 1.0]})
    campaign = sh.campaign(scenario, "none", 200, workers=1)
    starts = np.array([sh.simulate(scenario, "none", run=run).state[0] for run in range(30)])
    arrival = np.where(starts[:, 1] > 0.5, (0.4321 - starts[:, 0]) / starts[:, 1], np.nan)
    assert 3 < np.isfinite(arrival).sum() < 27
    assert_allclose(campaign.metrics["broken_at"][:30], np.ceil(10 * arrival) / 10)
    broke = campaign.metrics["margin_2"] < 0
    assert not campaign.metrics["held"][broke].any()
    assert f"{broke.sum()} broke a constraint" in campaign_text(campaign, campaign_data(campaign))


def test_a_kick_into_a_box_counts_and_one_over_it_does_not(swing):
    def margin(change):
        kick = {"time": 1.0, "kind": "kick", "change": [change, 0.0]}
        scenario = swing(0.0, [{"avoid": {"x0": [0.4, 0.6]}}], events=[kick])
        return sh.simulate(scenario, "none", start=[0.0, 0.0]).metrics["least_margin"]

    assert_allclose([margin(0.5), margin(0.8)], [-0.1, 0.2])


def test_a_start_that_breaks_a_constraint_is_drawn_again(swing):
    keys = np.random.default_rng(0).integers(2**63, size=4000).astype(np.uint64)
    usual = swing(0.0, []).world.draw_starts(keys)
    starts = swing(0.0, [{"holds": "x0 >= 0.008"}]).world.draw_starts(keys)
    assert_array_equal(starts[usual[:, 0] >= 0.008], usual[usual[:, 0] >= 0.008])
    assert_allclose(np.quantile(starts[:, 0], [0, 0.5, 1]), [0.008, 0.009, 0.01], atol=5e-5)


def test_a_margin_is_a_distance_in_half_widths(swing):
    line = swing(0.0, [{"holds": "3 * x0 / 2 + 4 * x1 / 10 <= 10"}], half_width=(2.0, 10.0)).world
    assert_allclose(line.margin(np.array([[0.0, 0.0], [6.0, 40.0]])), [2.0, -3.0])
    root = swing(0.0, [{"holds": "sqrt(x0 + 1) > 0.5"}]).world
    assert root.margin(np.array([-2.0, 0.0])) == -np.inf
    assert swing(0.0, []).world.margin(np.zeros((3, 2))).tolist() == [np.inf] * 3


def test_a_broken_constraint_is_reported_stored_and_replayed(swing, tmp_path):
    scenario = swing(0.0, [{"name": "fence", "holds": "x0 <= 0.55"}], half_width=(9.0, 9.0))
    sh.simulate(scenario, "none", start=[0.0, 1.0]).save(tmp_path / "a.run")
    run = sh.load_run(tmp_path / "a.run")
    assert run.outcome == "not held: it broke “fence”, first by t = 0.6 s"
    assert run_data(run)["broken"] == ["fence"]
    assert "FAIL  constraint: fence" in run_text(run)
    assert "propellant" not in run_text(run) + str(run_data(run))
    assert run.check(tmp_path / "plant.py") is None
    lenient = scenario.with_overrides({"requirements": [{"metric": "least_margin", "min": -1}]})
    verdicts = sh.simulate(lenient, "none", start=[0.0, 1.0]).verdicts
    assert [(verdict.metric, verdict.passed) for verdict in verdicts] == [
        ("held", False),
        ("least_margin", True),
    ]


def test_a_free_feature_may_go_anywhere(swing):
    scenario = swing(0.0, [{"holds": "x1 > 0"}], half_width=(np.inf, 2.0), **{"region.abort": 5.0})
    run = sh.simulate(scenario, "none", start=[1e9, 1.0])
    assert run.metrics["held"]
    assert run.metrics["peak_error"] == 0.5
    assert run.metrics["cost"] == pytest.approx(2.0 * 0.5 * 0.5**2)


def test_an_angle_is_seen_and_judged_within_a_turn(swing):
    keys = {"region.wraps": ["x0"], "region.target": [1.0, 0.0], "sensors.delay": 0.05}
    seam = {"avoid": {"x0": [4.0, 4.3], "x1": [-20.0, 0.0]}}
    scenario, seen = swing(0.0, [seam], half_width=(np.inf, 20.0), **keys), []
    run = sh.simulate(scenario, lambda state: seen.append(state[0]) or "off", start=[1.0, 10.0])
    assert_allclose(run.features[:, 0], 1 + np.angle(np.exp(10j * run.time)), atol=1e-9)
    assert_allclose(seen[-19:], 1 + np.angle(np.exp(10j * (run.time[1:-1] - 0.05))), atol=1e-9)
    assert run.metrics["held"]
    back = sh.simulate(scenario, "none", start=[1.0, -10.0])
    assert back.metrics["broken_at"] == pytest.approx(0.3)  # At 4.3 - 2π, after 0.298 s.


def test_only_what_comes_round_again_may_wrap(swing):
    with pytest.raises(sh.InputError, match=r'region.wraps = "x0" .* gives other rates'):
        sh.simulate(swing(4.0, **{"region.wraps": ["x0"]}), "none")
