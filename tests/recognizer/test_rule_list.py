import itertools
import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import DecisionTreeClassifier

import steadyhold as sh
from steadyhold_recognizer.rules.room import is_correct

LARGEST = np.finfo(float).max


def sectors(count, seed=0, features=3):
    random = np.random.default_rng(seed)
    states = random.uniform(-1, 1, (count, features))
    return states, (states @ np.random.default_rng(99).normal(size=(features, 8))).argmax(axis=1)


def awkward_tables():
    random = np.random.default_rng(1)
    states, actions = sectors(60)
    noise = random.integers(3, size=60)
    steps = random.integers(-4, 5, (60, 2))
    return {
        "noise": (states, noise),
        "repeated states": (steps, noise),
        "constant feature": (np.c_[states, np.full(60, 7.0)], actions),
        "one class": (states, np.zeros(60, int)),
        "one state": (np.ones((3, 2)), [1, 2, 3]),
        "one feature": (states[:, :1], noise),
        "many features": (random.normal(size=(60, 40)), noise),
        "a class a row": (states, np.arange(60)),
        "many classes a state": (random.integers(3, size=(400, 2)), random.integers(150, size=400)),
        "huge": (states * LARGEST, actions),
        "extremes": (np.sign(steps) * LARGEST, noise),
        "tiny": (states * 1e-300, actions),
        "subnormal": (steps * 5e-324, noise),
        "all magnitudes": (np.sign(states) * 10 ** random.uniform(-300, 300, states.shape), noise),
        "adjacent doubles": (1.5 + steps * np.spacing(1.5), noise),
        "adjacent doubles and an outlier": (np.r_[1.5 + steps[1:] * np.spacing(1.5), [[-9e9, 4]]], noise),
        "signed zeros": ([[0.0], [-0.0], [1.0]], [0, 1, 2]),
    }


@pytest.fixture(scope="module")
def fitted():
    return sh.Recognizer().fit(*sectors(1000), feature_names=["p", "q", "r"])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("margin", [0.0, 0.99])
@pytest.mark.parametrize("name", awkward_tables())
def test_awkward_tables_are_fitted_without_error(name, margin, monkeypatch):
    monkeypatch.setattr("steadyhold_recognizer.rules.shorten._STEPS", 100_000)
    states, actions = awkward_tables()[name]
    rec = sh.Recognizer(margin).fit(states, actions)

    rows = {(tuple(state), action) for state, action in zip(states, actions, strict=True)}
    assert all(row in rows for row in zip(map(tuple, states), rec.predict(states), strict=True))
    assert [rec.decide(state) for state in states] == rec.predict(states).tolist()
    assert is_correct(rec)
    assert rec.least_radius >= rec.precedents.guard.min() * (1 - 1e-12)
    assert rec.explain(states[0]).action == rec.decide(states[0])
    assert sh.Recognizer.from_dict(rec.to_dict()).rules == rec.rules


def test_guards_are_the_margin_times_half_the_distance_to_another_set():
    states, actions = sectors(500)
    scale = np.array([1.0, 3.0, 0.2])
    known = sh.Recognizer(0.3, scale).fit(np.r_[states, states[:50]], np.r_[actions, [0] * 50]).precedents

    apart = np.abs((states[:, None] - states) / scale).max(axis=2)
    apart[(known.admissible[:, None] == known.admissible).all(axis=2)] = np.inf
    assert_array_equal(known.states, states)
    assert_allclose(known.guard, 0.3 * apart.min(axis=1) / 2, rtol=1e-9)


def test_corners_of_guard_cubes_get_the_precedents_action(fitted):
    states, actions = sectors(1000)
    reach = fitted.precedents.guard[:, None] * fitted.precedents.scale
    for corner in itertools.product([-1, 0, 1], repeat=3):
        assert_array_equal(fitted.predict(states + reach * corner), actions)


def test_half_the_leaves_of_a_tree_and_no_less_accurate(fitted):
    tree = DecisionTreeClassifier(random_state=0).fit(*sectors(1000))
    fresh, truth = sectors(20_000, seed=1)
    assert len(fitted.rules) <= tree.get_n_leaves() / 2
    assert (fitted.predict(fresh) == truth).mean() >= tree.score(fresh, truth)


@pytest.mark.parametrize("seed", range(3))
def test_a_short_list_is_recovered_among_idle_features(seed):
    grid = np.array(list(itertools.product(range(3), repeat=8)))
    actions = np.select([(grid[:, 1] > 0) & (grid[:, 4] > 1), grid[:, 1] > 1, grid[:, 4] > 0], [0, 1, 2], 3)
    assert len(sh.Recognizer(seed=seed).fit(grid, actions).rules) == 4


def test_a_face_lies_half_way_and_reads_short():
    rec = sh.Recognizer().fit([[0.1, 5], [0.2, 5], [0.4, 5]], ["off", "off", "on"], feature_names=["t", "c"])
    assert rec.describe() in (
        ["if t <= 0.3 then off", "otherwise on"],
        ["if t > 0.3 then on", "otherwise off"],
    )
    assert rec.face_count == 1


def test_rules_in_words_select_the_same_rows():
    states, actions = sectors(100)
    states = 1 + states * 1e-12
    rec = sh.Recognizer().fit(states, actions)
    tests = [" and ".join(rule.conditions(rec.feature_names)) or "True" for rule in rec.rules]
    for state, expected in zip(states, rec.rule_of(states), strict=True):
        values = dict(zip(rec.feature_names, state, strict=True))
        assert [bool(eval(test, values)) for test in tests].index(True) == expected


@pytest.mark.parametrize(
    "labels", [["b", "а"], [7, -2], [0.5, 2.0], [True, False], [2**70, 1], [2**53 + 1, 0.5]]
)
def test_labels_come_back_as_given(labels):
    rec = sh.Recognizer.from_dict(sh.Recognizer().fit([[0], [1]], labels).to_dict())
    assert rec.predict([[0], [1]]).tolist() == labels
    assert [(rec.decide([x]), type(rec.decide([x]))) for x in (0.0, 1)] == [(it, type(it)) for it in labels]


def test_training_rows_become_training_objects():
    rec = sh.Recognizer().fit([[3], [3], [1], [3], [2]], list("abcca"), training=3)
    assert rec.precedents.states.tolist() == [[3], [1], [2]]
    assert rec.precedents.training.tolist() == [True, True, False]
    assert rec.precedents.admissible.sum(axis=1).tolist() == [3, 1, 1]


def test_the_seed_fixes_the_rules_and_a_refit_forgets_the_old_ones():
    rec = sh.Recognizer(seed=4).fit([[0], [1]], ["a", "b"])
    assert rec.decide([0.0]) == "a"
    rec.fit(*sectors(60))
    assert rec.rules == sh.Recognizer(seed=4).fit(*sectors(60)).rules
    assert rec.decide(sectors(60)[0][0]) == sectors(60)[1][0]


def test_explain_names_the_rule_and_its_nearest_precedent(fitted):
    states, actions = sectors(1000)
    why = fitted.explain(states[7])
    assert (why.action, why.precedents[0], why.in_range) == (actions[7], 7, True)
    assert (fitted.rule_of(why.states) == why.rule).all()
    assert f"by rule {why.rule + 1}" in str(why)
    assert "outside the range" in str(fitted.explain([5, 0, 0]))


def test_a_large_batch_is_answered_in_order_and_checked_to_its_end(fitted):
    states, actions = sectors(1000)
    many = np.tile(states, (300, 1))
    assert_array_equal(fitted.predict(many), np.tile(actions, 300))
    many[-1, 2] = -np.inf
    with pytest.raises(sh.InputError, match="State 299999"):
        fitted.predict(many)


def test_copies_keep_their_own_rules(fitted):
    states, actions = sectors(1000)
    assert_array_equal(fitted.predict(states), actions)
    constant = fitted.with_rules(fitted.rules[-1:])
    assert set(constant.predict(states)) == {fitted.rules[-1].action}
    assert constant.least_radius == 0
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(states), actions)
    assert fitted.predict(np.empty((0, 3))).shape == fitted.radius(np.empty((0, 3))).shape == (0,)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rec: rec.predict([[0, 0, 0]] * 300 + [[0, np.nan, 0]]), "State 300 .* q = nan"),
        (lambda rec: rec.predict([0, 0, 0]), "shape"),
        (lambda rec: rec.predict([[0, 0], [0]]), "equal length"),
        (lambda rec: rec.decide([0.0, np.inf, 0.0]), "q = inf"),
        (lambda rec: rec.decide([0.0, 0.0]), "p, q, r"),
        (lambda rec: rec.decide(["a", 0.0, 0.0]), "real numbers"),
        (lambda rec: rec.decide(np.zeros((3, 3))), "shape"),
        (lambda rec: rec.with_rules(rec.rules[:-1]), "otherwise"),
        (
            lambda rec: rec.with_rules([replace(rec.rules[0], lower=np.full_like(rec.rules[0].lower, -5))]),
            "range",
        ),
        (lambda rec: sh.Recognizer().predict([[0]]), "fit"),
        (lambda rec: sh.Recognizer(margin=1), "margin"),
        (lambda rec: sh.Recognizer(seed=-1), "seed"),
        (lambda rec: sh.Recognizer(scale=[1, 0]), "scale"),
        (lambda rec: sh.Recognizer(scale=[1, 2]).fit([[0]], [0]), "scale"),
        (lambda rec: sh.Recognizer().fit(np.empty((0, 2)), []), "no states"),
        (lambda rec: sh.Recognizer().fit([[0], [1]], [0]), "one label a state"),
        (lambda rec: sh.Recognizer().fit([[0], [1]], [0, "a"]), "mix"),
        (lambda rec: sh.Recognizer().fit([[0], [1]], [0, np.nan]), "finite"),
        (lambda rec: sh.Recognizer().fit([[0], [1]], [0, None]), "None"),
        (lambda rec: sh.Recognizer().fit([[0], [1]], [0, 1], training=3), "training"),
        (lambda rec: sh.Recognizer().fit([[0, 1]], [0], feature_names=["a", "a"]), "different names"),
        (lambda rec: sh.Recognizer().fit(np.zeros((20_000, 1)), np.arange(20_000)), "limit"),
    ],
)
def test_bad_input_is_named(fitted, call, message):
    with pytest.raises(sh.InputError, match=message):
        call(fitted)
