from fractions import Fraction
from itertools import combinations
from math import comb, inf

import numpy as np
import pytest

from steadyhold_core.errors import InputError
from steadyhold_recognizer.methods.avo import Algorithm, Elementary, Sample, ThresholdRule

TRAINING = Sample.of([[0, 0], [1, 3], [4, 1], [4, 1]], ["a", "a", "b", "a"])


def test_estimates_match_a_sum_by_hand():
    operator = Elementary(
        [[0], [0, 1]], [1, 1], object_weights={1: 10, 2: 100}, feature_weights=[2, 3], norms=(2, 5)
    )
    # (1, 1) is close to object 0 on both sets (p = 2 and 5), to object 1 on the first, to object 2 on none.
    assert operator.estimates(TRAINING, [1, 1]) == [Fraction(1 * 7 + 10 * 2, 2), Fraction(10 * 5, 5)]


@pytest.mark.parametrize("failures", [0, 1])
def test_all_support_sets_of_one_size_match_the_closed_form(failures):
    rng = np.random.default_rng(failures)
    objects, state = rng.integers(0, 4, (6, 5)), rng.integers(0, 4, 5)
    operator = Elementary(combinations(range(5), 3), [1] * 5, failures=failures, switches=(1, 0))
    near = (abs(objects - state) <= 1).sum(axis=1)
    votes = [3 * sum(comb(d, 3 - e) * comb(5 - d, e) for e in range(failures + 1)) for d in near]
    estimates = operator.estimates(Sample.of(objects, [0, 0, 0, 1, 1, 1]), state)
    assert estimates == [sum(votes[:3]), sum(votes[3:])]


def test_operators_combine_entry_by_entry():
    a, b = Elementary([[0]], [1, 0]), Elementary([[1]], [0, 2])
    combined = (2 * a + b) * (1 - b) * a - 0.5
    pairs = zip(a.estimates(TRAINING, [1, 1]), b.estimates(TRAINING, [1, 1]), strict=True)
    assert combined.estimates(TRAINING, [1, 1]) == [(2 * x + y) * (1 - y) * x - 0.5 for x, y in pairs]
    assert combined.degree == 3
    assert sum([a] * 2000).estimates(TRAINING, [1, 1])[0] == 4000


def test_the_rule_refuses_from_one_threshold_to_the_other():
    assert list(map(ThresholdRule(1, 2), [0, 1, 2, 3])) == [False, None, None, True]
    everything_close = Algorithm(TRAINING, Elementary([[0]], [inf, 0]), ThresholdRule(1, 2))
    assert everything_close.answers([9, 9]) == [True, None]
    assert everything_close.classes([9, 9]) == ["a"]


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: Elementary([[2]], [1, 1]),
        lambda: Elementary([[0]], [np.nan]),
        lambda: Elementary([[0]], [1], norms=(0, 1)),
        lambda: Elementary([[0]], [1]).estimates(TRAINING, [0, 0]),
        lambda: Elementary([[0]], [1, 1]).estimates(TRAINING, [0, inf]),
        lambda: Elementary([[0]], [1, 1], object_weights={3: 1}).estimates(TRAINING, [0, 0]),
        lambda: ThresholdRule(2, 1),
    ],
)
def test_mistakes_are_refused(mistake):
    with pytest.raises(InputError):
        mistake()
