from itertools import product
from math import log2

import numpy as np
import pytest

from steadyhold_core.errors import InputError
from steadyhold_recognizer.methods.avo import capacity, held_out_accuracy
from steadyhold_recognizer.methods.avo.generalization import log2_labellings
from steadyhold_recognizer.rules.rule_list import Recognizer


def test_the_bound_on_labellings_holds_by_brute_force():
    points = np.random.default_rng(0).permuted(np.tile(np.arange(6), (2, 1)), axis=1)
    sides = [(column <= face) == at_most for column in points for face in range(6) for at_most in (0, 1)]
    labellings = {
        tuple(np.select([first, second], labels[:2], labels[2]))
        for first, second in product(sides, repeat=2)
        for labels in [(0, 1, 0), (0, 0, 1), (1, 0, 1), (1, 1, 0)]
    }
    assert 4 < log2(len(labellings)) <= log2_labellings(6, rules=3, faces=2, features=2, labels=2)


def test_capacity_is_the_most_states_with_enough_labellings():
    found = capacity(Recognizer().fit([[0, 0], [1, 0], [2, 0]], [0, 1, 1], training=2))
    # One face and two rules give at most 4(q + 1) × 2² labellings: 128 ≥ 2⁷, but 144 < 2⁸.
    assert (found.model_at_least, found.rule_list_at_most) == (4, 7)


def test_held_out_accuracy_tells_a_law_from_noise():
    rng = np.random.default_rng(0)
    states = rng.random((400, 2))
    law = held_out_accuracy(Recognizer().fit(states, states[:, 0] > 0.5), 0.25)
    # Repeating the rows must not leak the answers.
    noise = held_out_accuracy(
        Recognizer().fit(np.tile(states, (3, 1)), np.tile(rng.integers(0, 2, 400), 3)), 0.25
    )
    assert law.states == noise.states == 100
    assert 0.9 < law.at_least < law.accuracy
    assert noise.at_least < 0.55 and noise.accuracy < 0.65


@pytest.mark.parametrize("share", [0, 0.01, 1, 20, np.nan])
def test_a_share_that_leaves_a_side_empty_is_refused(share):
    with pytest.raises(InputError, match="between 0 and 1"):
        held_out_accuracy(Recognizer().fit([[0], [1]], [0, 1]), share)
