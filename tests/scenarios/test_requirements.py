import numpy as np
import pytest

import steadyhold as sh
from steadyhold_scenarios.requirements import Requirement


@pytest.mark.parametrize(("share", "measured", "passed"), [(0.5, 5, True), (0.7, 7, True), (0.71, 8, False)])
def test_a_share_of_runs_is_judged_on_its_order_statistic(share, measured, passed):
    metrics = {"cost": np.arange(10.0, 0, -1), "diverged": np.zeros(10, bool)}
    verdict = Requirement("cheap", "cost", True, 7.0, share).judge(metrics)
    assert (verdict.measured, verdict.passed, verdict.share_met, verdict.margin) == (
        measured,
        passed,
        0.7,
        7 - measured,
    )


@pytest.mark.parametrize(("value", "diverged"), [(np.nan, False), (0.0, True)])
def test_a_missing_value_or_a_diverged_run_never_passes(value, diverged):
    verdict = Requirement("frugal", "impulse", True, 7.0, 1.0).judge({"impulse": value, "diverged": diverged})
    assert not verdict.passed
    assert np.isnan(verdict.measured)


def test_a_share_of_time_is_counted_from_its_start(spinner_recognizer):
    requirement = {"feature": "wx", "max": 1e-3, "after": 10.0, "share_of_time": 0.999}
    run = sh.simulate(sh.scenario("spinner", {"requirements": [requirement]}), spinner_recognizer)
    (verdict,) = run.verdicts
    assert verdict.measured == (np.abs(run.state[40:, 0]) <= 1e-3).mean()
    assert 0 < verdict.measured < 0.999
    assert not run.passed
