"""What every classifier promises, the rule list included."""

import json
import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import steadyhold as sh
from steadyhold_recognizer.storage import KINDS

MAKERS = {
    "rule-list": sh.Recognizer,
    "partitions": partial(sh.Partitions, trees=20),
    "partitions B": partial(sh.Partitions, trees=20, algorithm="B", balanced=True),
    "potential": sh.Potential,
    "separating": sh.SeparatingFunction,
    "committee": sh.Committee,
    "template": partial(sh.Template, degree=1),
    "zhegalkin": sh.Zhegalkin,
}
# Bits, so that every kind can take them; each state many times over.
STATES = np.random.default_rng(0).integers(0, 2, (200, 3)).astype(float)
MAJORITY = (STATES.sum(axis=1) > 1).astype(int)


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


def test_every_kind_is_under_contract():
    assert set(KINDS) <= set(MAKERS)


@pytest.mark.parametrize("labels", [("off", "on"), (-3, 7), (0.5, 1.5)])
def test_it_answers_in_the_users_own_labels(make, labels):
    actions = np.array(labels)[MAJORITY]
    model = make().fit(STATES, actions)
    assert_array_equal(model.predict(STATES), actions)
    assert model.decide([1, 1, 0]) == labels[1] and type(model.decide([1, 1, 0])) is type(labels[1])
    assert model.labels == labels and model.predict(STATES[:0]).shape == (0,)


def test_files_and_pickles_give_the_same_classifier(make, tmp_path):
    model = make().fit(STATES, MAJORITY, feature_names="abc")
    model.save(tmp_path / "model.json")
    for other in (sh.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert type(other) is type(model) and other.to_dict() == model.to_dict() and str(other) == str(model)
        assert_array_equal(other.predict(STATES), MAJORITY)


def test_a_refit_forgets_and_is_repeatable(make):
    refitted = make().fit(STATES[:50, :2], STATES[:50, 0]).fit(STATES, MAJORITY)
    assert refitted.to_dict() == make().fit(STATES, MAJORITY).to_dict()


@pytest.mark.parametrize("rows", [1, 200])
def test_one_class_is_always_the_answer(make, rows, tmp_path):
    make().fit(STATES[:rows], ["only"] * rows).save(tmp_path / "model.json")
    assert set(sh.load(tmp_path / "model.json").predict(STATES)) == {"only"}


def test_a_state_with_two_actions_gets_one_of_them_or_a_clear_error(make):
    states, actions = np.vstack([STATES, [0, 0, 0]]), [*MAJORITY, 1]
    if make is sh.Zhegalkin:
        with pytest.raises(sh.InputError, match=r"and 200 .* different actions"):
            make().fit(states, actions)
    else:
        others = STATES.any(axis=1)
        assert_array_equal(make().fit(states, actions).predict(STATES[others]), MAJORITY[others])


@pytest.mark.parametrize(
    ("states", "actions", "message"),
    [
        (np.empty((0, 3)), [], "no states"),
        ([[0, 1], [np.nan, 0]], [0, 1], "State 1 .* x0 = nan"),
        ([[0, 1], [1, 0]], [0], "one label a state"),
        ([[0, 1], [1, 0]], [0, "on"], "mix numbers and text"),
    ],
)
def test_a_bad_table_is_refused_and_nothing_is_lost(make, states, actions, message):
    model = make().fit(STATES, MAJORITY)
    with pytest.raises(sh.InputError, match=message):
        model.fit(states, actions)
    assert_array_equal(model.predict(STATES), MAJORITY)


@pytest.mark.parametrize("states", [[[0, 1]], [[0, 1, np.inf]]])
def test_bad_queries_are_refused(make, states):
    with pytest.raises(sh.InputError):
        make().fit(STATES, MAJORITY).predict(states)


def test_one_state_of_the_wrong_length_is_told_its_features(make):
    with pytest.raises(sh.InputError, match="one each of x0, x1, x2"):
        make().fit(STATES, MAJORITY).decide([0, 1])


def test_a_damaged_field_is_an_input_error_and_never_a_crash(make, tmp_path):
    document, path = make().fit(STATES, MAJORITY).to_dict(), tmp_path / "model.json"
    for key, value in document.items():
        for damage in (
            None,
            "text",
            [[[99]]],
            *([[*value, value[0]]] if value and isinstance(value, list) else []),
        ):
            path.write_text(json.dumps(document | {key: damage}))
            try:
                assert set(sh.load(path).predict(STATES)) <= {0, 1}
            except sh.InputError as error:
                assert str(path) in str(error)


@pytest.mark.parametrize("kind", ["partitions", "potential", "separating", "committee", "template"])
@pytest.mark.parametrize("unit", [1e-120, 1e120])
def test_units_do_not_matter(kind, unit):
    model = MAKERS[kind]().fit(unit * STATES, MAJORITY)
    assert model.errors(unit * STATES, MAJORITY) == 0
    assert model.decide([1e308, 1e308, 1e308]) in (0, 1)
