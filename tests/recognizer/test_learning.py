import numpy as np
import pytest

import steadyhold as sh
from steadyhold_recognizer.methods.avo import held_out_accuracy
from steadyhold_recognizer.rules.learning.tree import best_split
from steadyhold_recognizer.rules.room import is_correct


def uniform(seed, rows, columns):
    return np.random.default_rng(seed).uniform(-1, 1, (rows, columns))


def three_thresholds(x):
    return np.select([x[:, 3] > 0.2, x[:, 17] > -0.3, x[:, 40] > 0.1], [0, 1, 2], 3)


def one_slope(x):
    return x[:, 1] - 0.437 * x[:, 2] + 2.171 * x[:, 5] > 0.3


def two_inputs(x):
    levels = np.digitize([x[:, 0] + 0.5 * x[:, 1], x[:, 2] - 0.8 * x[:, 3]], [-0.3, 0.3]) - 1
    return np.array([f"({u}, {v})" for u, v in levels.T])


@pytest.mark.parametrize(
    ("law", "shape", "rules", "faces"),
    [
        (three_thresholds, (2000, 50), 4, 3),
        (one_slope, (2000, 50), 2, 4),
        (lambda x: abs(x[:, 0] + 0.6 * x[:, 2]) < 0.4, (600, 6), 2, 4),
        (lambda x: (x[:, 0] + 0.6 * x[:, 2] > -0.2) & (x[:, 4] < 0.4), (600, 6), 2, 4),
        (lambda x: np.digitize(x[:, 0] - 0.7 * x[:, 1], [-0.8, 0, 0.8]), (600, 6), 4, 5),
        (lambda x: (x @ uniform(2, 3, 4)).argmax(axis=1), (2000, 3), 4, 24),
        (two_inputs, (1000, 5), 6, 8),
    ],
    ids=["thresholds", "slope", "band", "slope and threshold", "levels", "sectors", "two inputs"],
)
def test_a_short_law_is_found_among_unrelated_columns(law, shape, rules, faces):
    states, fresh = uniform(0, *shape), uniform(1, 5000, shape[1])
    recognizer = sh.Recognizer().fit(states, law(states))
    assert len(recognizer.rules) == rules
    assert recognizer.face_count <= faces
    assert recognizer.errors(states, law(states)) == 0
    assert is_correct(recognizer)
    assert (recognizer.predict(fresh) == law(fresh)).mean() > 0.985


def test_coefficients_and_thresholds_are_as_short_as_the_law_and_keep_its_unit():
    states = uniform(0, 500, 3) * [0.2, 1, 1000]
    actions = states[:, 0] + 0.3 * states[:, 1] > 0.05
    recognizer = sh.Recognizer().fit(states, actions, feature_names=["angle (rad)", "s1", "height"])
    assert recognizer.signals == (sh.LinearSignal("s2", [1, 0.3, 0], "rad"),)
    assert recognizer.rules[0].conditions(recognizer.column_names) in (["s2 > 0.05"], ["s2 <= 0.05"])


def test_no_signal_is_used_for_boxes_or_for_noise():
    states = uniform(0, 400, 3)
    assert not sh.Recognizer().fit(states, (states[:, 0] > 0.1) & (states[:, 1] < 0.5)).signals
    noise = np.random.default_rng(1).integers(3, size=400)
    assert sh.Recognizer().fit(states, noise).rules == sh.Recognizer().fit(states, noise, signals=()).rules


def test_guard_cubes_stay_whole_if_the_margin_is_raised_or_nothing_is_learnt():
    states = uniform(0, 400, 6)
    assert sh.Recognizer().fit(states, one_slope(states)).precedents.shrunk
    for whole in (
        sh.Recognizer(margin=0.2).fit(states, one_slope(states)),
        sh.Recognizer().fit(states, one_slope(states), signals=()),
    ):
        assert not whole.precedents.shrunk
        assert is_correct(whole)


def test_the_cells_of_a_grid_are_not_cut_by_a_slope():
    states = np.stack(np.meshgrid(np.arange(12.0), np.arange(12.0)), axis=-1).reshape(-1, 2)
    recognizer = sh.Recognizer().fit(states, states @ [1, 0.7] > 9)
    assert (recognizer.predict(states + 0.49) == recognizer.predict(states - 0.49)).all()


def test_lists_for_each_input_give_no_action_that_the_table_never_took():
    states = uniform(0, 400, 4)
    states = states[two_inputs(states) != "(1, 1)"]
    assert "(1, 1)" not in sh.Recognizer().fit(states, two_inputs(states)).predict(uniform(1, 2000, 4))


def test_lists_for_each_input_respect_sets_that_are_no_products():
    """Where x2 is small, a state admits its usual action or the opposite in both inputs, but not a mixture."""
    states = uniform(0, 400, 3)
    levels = np.digitize(states[:, :2], [-0.5, 0, 0.5])
    free = abs(states[:, 2]) < 0.3
    states, levels = np.vstack([states, states[free]]), np.vstack([levels, 3 - levels[free]])
    actions = [f"({u}, {v})" for u, v in levels]
    recognizer = sh.Recognizer().fit(states, actions, input_names=["fan", "valve"])
    assert [each.name for each in recognizer.lists] == ["fan", "valve"]
    assert recognizer.errors(states, actions) == 0
    assert is_correct(recognizer)


@pytest.fixture(scope="module")
def noisy():
    states = uniform(0, 1000, 8)
    flipped = np.random.default_rng(1).random(1000) < 0.03
    return states, one_slope(states) ^ flipped, np.flatnonzero(flipped)


def test_the_rows_set_aside_are_the_flipped_ones(noisy):
    states, actions, flipped = noisy
    recognizer = sh.Recognizer().fit(states, actions, set_aside=0.05)
    assert len(set(recognizer.set_aside) ^ set(flipped)) <= 2
    assert len(recognizer.rules) <= 3
    assert len(recognizer.precedents) == 1000 - len(recognizer.set_aside)
    assert sh.Recognizer.from_dict(recognizer.to_dict()).set_aside == recognizer.set_aside
    # No rule can foresee a flip, so setting rows aside must not lift the accuracy above the share of true labels.
    assert 0.94 < held_out_accuracy(recognizer).accuracy < 1 - 0.9 * len(flipped) / 1000


def test_no_more_than_the_share_is_set_aside(noisy):
    states, actions, flipped = noisy
    aside = sh.Recognizer().fit(states, actions, set_aside=0.01).set_aside
    assert len(aside) == 10
    assert set(aside) <= set(flipped)
    with pytest.raises(sh.InputError, match="set_aside = 5"):
        sh.Recognizer().fit(states, actions, set_aside=5)


def test_the_best_split_is_that_of_trying_every_one():
    random = np.random.default_rng(0)
    values, labels = random.integers(12, size=(3, 60)).astype(float), random.integers(4, size=60)

    def length(part):
        counts = np.unique(part, return_counts=True)[1]
        return -(counts * np.log(counts / counts.sum())).sum()

    gain, column, threshold = max(
        (length(labels) - length(labels[row <= value]) - length(labels[row > value]), column, value)
        for column, row in enumerate(values)
        for value in np.unique(row)[:-1]
    )
    order = values.argsort(axis=1)
    assert best_split(np.sort(values), labels[order]) == (column, threshold, pytest.approx(gain))
