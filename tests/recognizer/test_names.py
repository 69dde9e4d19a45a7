"""Features are matched by name, and labels by name or value; never by a place that says otherwise."""

import numpy as np
import pandas as pd
import pytest

import steadyhold as sh
from steadyhold_recognizer.methods.avo.literal import LiteralRecognizer
from steadyhold_recognizer.names import action_index, action_indices, feature_columns, label_of

HEATER = {"on": [1.0], "off": [0.0]}
PUSHES = {"coast": [0.0], "left": [-1.0], "right": [1.0]}


@pytest.mark.parametrize(
    ("wanted", "offered", "columns"),
    [
        (["Rate", "Angle"], ["angle", "rate"], [1, 0]),
        (["rate (rad/s)", "angle [rad]"], ["angle", "rate"], [1, 0]),
        (["wheel speed"], ["angle", " WheelSpeed", "x"], [1]),
        (["wheel_speed (rad/s)"], ["angle", "Wheel speed [rad/s]"], [1]),
        (["T", "t"], ["t (s)", "T (K)"], [1, 0]),
        (["q[1]", "q[0]"], ["Q[0]", "Q[1]"], [1, 0]),
        (["level (right)"], ["Level (left)", "Level (right)"], [1]),
        (["x0", "x1"], ["angle", "rate"], [0, 1]),
        (["x0", "x1"], ["x1", "x2"], [0, 1]),
        (["x0", "x1"], ["x1", "x0"], [1, 0]),
        (["rate", "angle"], ["x0", "x1"], [0, 1]),
    ],
)
def test_features_find_their_columns(wanted, offered, columns):
    assert feature_columns(wanted, offered) == columns


@pytest.mark.parametrize(
    ("wanted", "offered", "said"),
    [
        (["energy", "mass", "heat"], ["wx", "wy", "wz"], "None is named 'energy'"),
        (["angle", "speed"], ["angle", "rate"], "None is named 'speed'"),
        (["angle (deg)"], ["angle (rad)"], "same units"),
        (["angle"], ["angle (deg)", "Angle"], "could be"),
        (["angle", "Angle"], ["angle", "rate"], "serve for two"),
        (["x0"], ["angle", "rate"], "same number"),
    ],
)
def test_features_that_do_not_match_are_refused(wanted, offered, said):
    with pytest.raises(sh.InputError, match=said):
        feature_columns(wanted, offered)


@pytest.mark.parametrize(
    ("labels", "actions", "places"),
    [
        (["OFF", "On"], HEATER, [1, 0]),
        ([0.0, 1.0], HEATER, [1, 0]),
        ([0, 1], {"off": [0.0], "on": [1.0]}, [0, 1]),
        ([0, 1], {"off": [0.0], "on": [1500.0]}, [0, 1]),
        ([-1, 0, 1], PUSHES, [1, 0, 2]),  # -1 is no place.
        ([0, 1, 2], PUSHES, [0, 1, 2]),  # 2 is no value.
        ([np.float32(0.1)], {"none": [0.0], "some": [0.1]}, [1]),
        (["(0.5, -1)"], {"rest": [0, 0], "turn": [0.5, -1]}, [1]),
        ([0, 1], {"1": [0.0], "0": [1.0]}, [1, 0]),
        ([1], ["on", "off"], [1]),
    ],
)
def test_labels_find_their_actions(labels, actions, places):
    assert action_indices(labels, actions) == places


@pytest.mark.parametrize("actions", [HEATER, {"on": [1500.0], "off": [0.0]}])
def test_integers_whose_value_and_place_disagree_are_refused(actions):
    with pytest.raises(sh.InputError, match="value of the action 'off' but the place of 'on'"):
        action_indices([0, 1], actions)


def test_a_lone_float_is_never_a_place():
    with pytest.raises(sh.InputError, match="coast = 0, left = -1, right = 1"):
        action_index(2.0, PUSHES)


def test_a_new_label_is_of_the_sort_of_the_old_ones():
    assert label_of(2, ["coast"], PUSHES) == "right"
    assert label_of(2, [-1.0, 0.0], PUSHES) == 1.0
    assert label_of(1, [0, 2], PUSHES) == 1


@pytest.fixture(scope="module")
def frame():
    return pd.DataFrame(np.random.default_rng(0).integers(0, 2, (40, 2)), columns=["angle", "rate"])


@pytest.mark.parametrize(
    "kind",
    ["Recognizer", "Partitions", "Potential", "SeparatingFunction", "Committee", "Template", "Zhegalkin"],
)
def test_every_classifier_reads_frames_and_mappings_by_name(frame, kind):
    actions = np.where(frame["angle"] > 0, "left", "right")
    model = getattr(sh, kind)().fit(frame, actions)
    assert model.feature_names == ("angle", "rate")
    other = pd.DataFrame({"note": "calm", "Rate (rad/s)": frame["rate"], "angle": frame["angle"]})
    for states in (other, other.to_dict("list"), other.to_records(index=False)):
        assert (model.predict(states) == actions).all()
    assert model.decide({"rate": 0, "angle": 1}) == model.decide(pd.Series({"rate": 0, "angle": 1})) == "left"
    with pytest.raises(sh.InputError, match="None is named 'angle'"):
        model.predict(frame.rename(columns={"angle": "mass"}))


def test_fit_takes_the_named_columns_of_a_frame(frame):
    rules = sh.Recognizer().fit(frame, frame["rate"], feature_names=["rate"])
    assert rules.predict([[0], [1]]).tolist() == [0, 1]


def test_a_frame_with_numbers_for_names_goes_by_place(frame):
    rules = sh.Recognizer().fit(pd.DataFrame(frame.to_numpy()), frame["rate"])
    assert rules.feature_names == ("x0", "x1")
    assert (rules.predict(frame) == frame["rate"]).all()


def test_the_scikit_learn_classifier_reads_frames_by_name(frame):
    classifier = sh.RuleListClassifier().fit(frame, frame["angle"])
    assert (classifier.predict(frame[["rate", "angle"]]) == frame["angle"]).all()


def test_the_literal_recognizer_reads_frames_by_name():
    training = pd.DataFrame({"a": [0.0, 10.0], "b": [100.0, 110.0]})
    control = pd.DataFrame({"b": [101.0, 109.0], "a": [1.0, 9.0]})
    model = LiteralRecognizer().fit(training, ["low", "high"], control, ["low", "high"])
    assert model.predict(control).tolist() == ["low", "high"]
