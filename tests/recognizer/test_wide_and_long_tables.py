import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial import cKDTree
from sklearn.tree import DecisionTreeClassifier

import steadyhold as sh
from steadyhold_core.progress import listening
from steadyhold_recognizer import distinct
from steadyhold_recognizer.rules import fitting, limits
from steadyhold_recognizer.rules.room import is_correct
from steadyhold_recognizer.separation.by_scan import ScanSearch


@pytest.mark.parametrize("kind", ["uniform", "skewed", "ties"])
def test_the_scan_finds_the_nearest_of_another_set(kind):
    random = np.random.default_rng(0)
    points, sets = random.random((1300, 9)), random.choice(3, 1300, p=[0.85, 0.149, 0.001])
    points = {"uniform": points, "skewed": points**12, "ties": np.round(2 * points)}[kind]
    search = ScanSearch(points, sets)
    search.find(0, 700)
    search.find(700, 1300)
    for own in np.unique(sets):
        expected = cKDTree(points[sets != own]).query(points[sets == own], p=np.inf)[0]
        assert_array_equal(search.distances[sets == own], expected)


@pytest.mark.parametrize("choices", [1, 2])
def test_peeled_rules_are_right_on_whole_guard_cubes_and_fewer_than_a_trees_leaves(choices):
    random = np.random.default_rng(choices)
    states = np.round(random.normal(size=(1600, 12)), 1)
    ranked = (np.sin(states @ random.normal(size=(12, 4)) / 3)).argsort(axis=1)
    rec = sh.Recognizer(margin=0.3).fit(
        states.repeat(choices, axis=0), ranked[:, :choices].ravel(), signals=()
    )
    assert is_correct(rec) and not rec.precedents.shrunk
    assert len(rec.rules) < DecisionTreeClassifier(random_state=0).fit(states, ranked[:, 0]).get_n_leaves()
    assert rec.least_radius >= rec.precedents.guard.min()


def test_a_grid_with_a_choice_of_actions_gets_a_shorter_list_than_peeling_gives():
    random = np.random.default_rng(0)
    states = np.stack(np.meshgrid(*[np.linspace(-1, 1, 3)] * 7), axis=-1).reshape(-1, 7)
    best = np.sin(2 * states @ random.normal(size=(7, 8))).argsort(axis=1)[:, 3:]
    rec = sh.Recognizer().fit(states.repeat(5, axis=0), best.ravel())
    assert is_correct(rec) and len(rec.rules) < len(fitting.rough_boxes(rec.precedents, 0).actions)


def test_noise_does_not_bring_unrelated_columns_into_the_rules():
    random = np.random.default_rng(0)
    states = random.uniform(-1, 1, (1000, 25))
    actions = (np.hypot(states[:, 3], states[:, 8]) < 0.8) ^ (random.random(1000) < 0.03)
    rec = sh.Recognizer().fit(states, actions)
    fresh = random.uniform(-1, 1, (3000, 25))
    assert (rec.predict(fresh) == (np.hypot(fresh[:, 3], fresh[:, 8]) < 0.8)).mean() > 0.9


@pytest.mark.parametrize(("features", "rows"), [(2, 2500), (2, 9000), (10, 3000)])
def test_a_table_that_needs_too_many_rules_is_refused_early(monkeypatch, features, rows):
    monkeypatch.setattr(limits, "MAX_RULES", 200)
    monkeypatch.setattr(fitting, "_FEWEST_PATCHED", 8000)
    random, shares = np.random.default_rng(0), []
    with listening(lambda _, share: shares.append(share)), pytest.raises(sh.InputError, match="set-aside"):
        sh.Recognizer().fit(random.random((rows, features)), random.integers(9, size=rows), signals=())
    assert len(shares) < 70


def test_distinct_rows_survive_hashes_that_collide(monkeypatch):
    table = np.random.default_rng(0).integers(-2, 3, (400, 3)) * np.array([1.0, -0.0, 1e300])
    _, first, kinds = np.unique(table + 0.0, axis=0, return_index=True, return_inverse=True)
    for _ in range(2):
        first_rows, kind_of = distinct.distinct_rows(table)
        assert_array_equal(first_rows, np.sort(first))
        assert_array_equal(first_rows[kind_of], first[kinds.ravel()])
        monkeypatch.setattr(
            distinct,
            "_alike_by_hash",
            lambda words, _: (np.arange(1, len(words)), np.zeros(len(words) - 1, int)),
        )
