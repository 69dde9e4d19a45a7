import itertools
import pickle

import numpy as np
import pytest

from steadyhold_core.errors import InputError
from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.rules.input_lists import InputList
from steadyhold_recognizer.rules.room import is_correct
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_recognizer.signals import LinearSignal

SLOPE = LinearSignal("s", [1, 0, -0.7])
UNUSED = LinearSignal("idle", [1, 1, 0])


def cloud(seed, rows=300):
    return np.random.default_rng(seed).uniform(-1, 1, (rows, 3))


def side(states):
    return np.where(states[:, 0] - 0.7 * states[:, 2] > 0.1, "up", "down")


def steps(column, columns, thresholds):
    """Boxes that give level i up to threshold i, and the last level beyond."""
    lower, upper = np.full((2, len(thresholds) + 1, columns), np.inf) * [[[-1]], [[1]]]
    upper[:-1, column] = thresholds
    return Boxes(lower, upper, np.arange(len(lower)))


def reopened(recognizer):
    return Recognizer.from_dict(recognizer.to_dict())


@pytest.fixture(scope="module")
def staircase():
    return Recognizer().fit(cloud(0), side(cloud(0)), signals=())


@pytest.fixture(scope="module")
def sloping(staircase):
    return staircase.with_boxes(steps(4, 5, [0.1]), [UNUSED, SLOPE])


def test_a_given_signal_shortens_the_list(staircase):
    fitted = Recognizer().fit(cloud(0), side(cloud(0)), signals=[SLOPE])
    assert 2 * len(fitted.rules) < len(staircase.rules)
    assert is_correct(fitted)
    assert fitted.errors(cloud(0), side(cloud(0))) == 0


def test_given_boxes_decide_as_their_law_does(sloping):
    fresh = cloud(1)
    assert sloping.signals == (SLOPE,)
    assert sloping.face_count == 3
    for recognizer in sloping, reopened(sloping), pickle.loads(pickle.dumps(sloping)):
        assert (recognizer.predict(fresh) == side(fresh)).all()
        assert [recognizer.decide(state) for state in fresh[:20]] == side(fresh[:20]).tolist()


def test_only_cubes_that_a_face_cuts_are_shrunk(staircase, sloping):
    full = staircase.precedents
    reach = full.guard * (np.abs(SLOPE.coefficients) @ full.scale)
    cut = np.abs(full.states @ SLOPE.coefficients - 0.1) < reach
    assert cut.any()
    for recognizer in sloping, reopened(sloping):
        assert is_correct(recognizer)
        assert ((recognizer.precedents.guard < full.guard) == cut).all()


def test_bounds_on_a_linear_signal_are_those_of_the_corners(sloping):
    known = sloping.precedents
    corners = [np.where(choice, *known.cubes) for choice in itertools.product([True, False], repeat=3)]
    values = np.array([sloping.extended(corner) for corner in corners]).clip(*known.extended_range)
    assert np.array_equal(known.extended_cubes, [values.min(axis=0), values.max(axis=0)])


def test_wrong_boxes_are_refused(staircase):
    with pytest.raises(InputError, match=r"wrong on \d+ of 300 precedents"):
        staircase.with_boxes(steps(3, 4, [0.4]), [SLOPE])


@pytest.mark.parametrize(
    ("signals", "message"),
    [
        ([LinearSignal("s", [1, 2])], "2 coefficients"),
        ([SLOPE, SLOPE], "named 's'"),
        ([LinearSignal("s", [1.7e308, 1.7e308, 0])], "s = -?inf"),
    ],
)
def test_bad_signals_are_refused(signals, message):
    with pytest.raises(InputError, match=message):
        Recognizer().fit(cloud(0), side(cloud(0)), signals=signals)


def test_notes_are_saved_and_shares_of_firing_do_not_outlive_the_rules(sloping):
    noted = reopened(sloping)
    noted.notes |= {"tolerance": "2% of the cost", "fired": [0.25, 0.75]}
    assert reopened(noted).notes == noted.notes
    assert noted.with_rules(noted.rules).notes == {"tolerance": "2% of the cost"}


def test_a_file_without_signals_has_the_first_version(staircase, sloping):
    assert staircase.to_dict()["version"] == 1
    assert not {"signals", "inputs", "notes"} & staircase.to_dict().keys()
    assert sloping.to_dict()["version"] == 2


def test_a_list_for_each_input_decides_as_the_lists_do_apart():
    def law(states):
        first = np.digitize(states @ SLOPE.coefficients, [-0.3, 0.3], right=True)
        second = np.digitize(states[:, 1], [0.0], right=True)
        return np.array([f"{'abc'[i]}{j}" for i, j in zip(first, second, strict=True)])

    seen = cloud(2)[law(cloud(2)) != "c1"]
    lists = [
        InputList("u", (-1.0, 0.0, 1.0), steps(3, 4, [-0.3, 0.3])),
        InputList("v", (0, 5), steps(1, 4, [0])),
    ]
    table = [["a0", "a1"], ["b0", "b1"], ["c0", "c1"]]
    parted = Recognizer().fit(seen, law(seen), signals=()).with_lists(lists, table, [SLOPE])
    for recognizer in parted, reopened(parted), parted.with_rules(parted.rules):
        assert (len(recognizer.rules), recognizer.face_count, len(recognizer.boxes.actions)) == (5, 5, 6)
        assert (recognizer.predict(cloud(3)) == law(cloud(3))).all()
        assert is_correct(recognizer)
    assert parted.explain([0.0, 0.5, 0.0]).fired == {1: "if s <= 0.3 then u = 0.0", 4: "otherwise v = 5"}
