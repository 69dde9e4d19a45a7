from math import comb

import pytest

from steadyhold_core.confidence import clopper_pearson, percent_at_least, round_down, round_up
from steadyhold_core.errors import InputError


@pytest.mark.parametrize(("successes", "trials"), [(1, 1), (300, 300), (81, 100), (1, 40)])
def test_at_the_bound_so_many_successes_have_the_stated_chance(successes, trials):
    rate = clopper_pearson(successes, trials, 0.99)
    tail = sum(comb(trials, k) * rate**k * (1 - rate) ** (trials - k) for k in range(successes, trials + 1))
    assert tail == pytest.approx(0.01)


def test_no_success_shows_nothing():
    assert clopper_pearson(0, 10) == clopper_pearson(0, 0) == 0


@pytest.mark.parametrize("arguments", [(3, 2), (-1, 2), (1, 2, 95)])
def test_impossible_counts_and_percentages_are_refused(arguments):
    with pytest.raises(InputError):
        clopper_pearson(*arguments)


@pytest.mark.parametrize(
    ("share", "words"),
    [(0.05 ** (1 / 8000), "99.9%"), (1 - 1e-16, "99.9%"), (0.29, "29%"), (1.0, "100%"), (0, "0%")],
)
def test_a_share_is_worded_as_no_more_than_it_is(share, words):
    assert percent_at_least(share) == words


def test_bounds_are_rounded_outward():
    assert (round_down(0.0019999, 3), round_up(1234.001, 4)) == (0.00199, 1235)
    assert (round_down(-1.231, 3), round_up(-1.239, 3), round_up(3 * 0.1, 4)) == (-1.24, -1.23, 0.3)
