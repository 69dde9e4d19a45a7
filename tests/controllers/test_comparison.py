import numpy as np
import pytest
from scipy import stats

from steadyhold_controllers.tuning.paired import paired_difference, paired_rate_difference


def test_the_interval_is_scipys_over_the_pairs_that_have_values():
    random = np.random.default_rng(0)
    second = random.normal(40, 10, 30)
    first = second + random.normal(0.5, 1, 30)
    found = paired_difference(np.append(first, [np.inf, 1]), np.append(second, [1, np.nan]))
    assert (found.low, found.high) == pytest.approx(stats.ttest_rel(first, second).confidence_interval())
    assert (found.pairs, found.base) == (30, pytest.approx(second.mean()))


def test_one_pair_tells_nothing():
    assert np.isnan(paired_difference(np.array([1.0]), np.array([2.0])).mean)


def test_runs_that_all_agree_still_leave_doubt():
    found = paired_rate_difference(np.ones(100, bool), np.ones(100, bool))
    assert (found.mean, found.high, found.low) == pytest.approx((0, 1 - 0.0125**0.01, 0.0125**0.01 - 1))


def test_the_interval_on_rates_covers_the_truth():
    kinds = np.random.default_rng(0).choice(4, (300, 40), p=[0.7, 0.15, 0.05, 0.1])
    found = [paired_rate_difference(runs <= 1, runs % 2 == 0) for runs in kinds]
    assert np.mean([each.low <= 0.15 - 0.05 <= each.high for each in found]) >= 0.95


def test_one_very_bad_run_does_not_hide_a_steady_loss():
    found = paired_difference(np.append(np.full(29, 2.0), 1e6), np.ones(30))
    assert found.low < 0 and found.usual_sign == 1
    for higher in range(21):
        signs = paired_difference(np.where(np.arange(20) < higher, 1.0, -1.0), np.zeros(20))
        assert abs(signs.usual_sign) == (stats.binomtest(higher, 20).pvalue < 0.05)
