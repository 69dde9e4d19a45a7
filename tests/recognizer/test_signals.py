import itertools
import pickle

import numpy as np
import pytest

from steadyhold_core.errors import InputError
from steadyhold_recognizer.methods.avo import as_polynomial
from steadyhold_recognizer.rules.boxes import Boxes, Rule
from steadyhold_recognizer.rules.input_lists import InputList
from steadyhold_recognizer.rules.room import is_correct
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_recognizer.signals import LinearSignal, parse_signal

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


def random_rules(seed, signals, rules=5, features=3):
    """Any boxes on round faces, so that some only touch, with precedents that they decide rightly."""
    random, columns = np.random.default_rng(seed), features + len(signals)
    faces = np.sort(random.integers(-2, 3, (2, rules, columns)) / 4, axis=0)
    is_open = random.random(faces.shape) < 0.75
    is_open[:, -1] = True
    boxes = Boxes(*np.where(is_open, [[[-np.inf]], [[np.inf]]], faces), np.arange(rules) % 3)
    states = cloud(seed, 60)[:, :features] * [1, 2, 3][:features]
    blank = Recognizer(scale=[1, 2, 3][:features]).fit(states, np.arange(60) % 3, signals=signals)
    return blank.with_rules(boxes.rules(blank.labels))


def radii_by_enumeration(recognizer, states):
    """Project each state on every intersection of up to three faces, and look just around for another action."""
    scale = recognizer.precedents.scale
    normals = np.vstack([np.eye(3), *(signal.coefficients for signal in recognizer.signals)]) * scale
    faces = np.vstack(recognizer.boxes[:2])
    planes = sorted({(column, faces[rule, column]) for rule, column in np.argwhere(np.isfinite(faces))})
    around = 1e-7 * np.random.default_rng(0).normal(size=(400, 3))
    points, radii, own = states / scale, np.full(len(states), np.inf), recognizer.predict(states)
    for count in (1, 2, 3):
        for chosen in itertools.combinations(planes, count):
            columns, sides = map(list, zip(*chosen, strict=True))
            steps = (sides - points @ normals[columns].T) @ np.linalg.pinv(normals[columns]).T
            probes = ((points + steps)[:, None] + around).reshape(-1, 3) * scale
            differs = (recognizer.predict(probes).reshape(len(states), -1) != own[:, None]).any(axis=1)
            radii[differs] = np.minimum(radii, np.linalg.norm(steps, axis=1))[differs]
    return radii


@pytest.mark.parametrize("seed", range(4))
def test_the_radius_on_linear_signals_is_exact(seed):
    recognizer = random_rules(seed, {"a": "x0 + x1", "b": "x0 - 0.7 * x2"})
    states = cloud(seed + 100, 15)
    assert recognizer.radius(states) == pytest.approx(radii_by_enumeration(recognizer, states), abs=1e-6)


def test_faces_that_only_touch_enclose_no_other_action():
    blank = Recognizer().fit(cloud(0), side(cloud(0)), signals={"s": "x0 + x1"})
    nothing = Rule(np.array([-np.inf, -np.inf, -np.inf, 0]), np.array([0, 0, np.inf, np.inf]), "up")
    otherwise = Rule(np.full(4, -np.inf), np.full(4, np.inf), "down")
    assert (blank.with_rules([nothing, otherwise]).radius(cloud(1, 20)) == np.inf).all()


def test_the_least_radius_is_the_distance_to_the_line(sloping):
    known = sloping.precedents
    gaps = np.abs(known.states @ SLOPE.coefficients - 0.1) / np.linalg.norm(known.scale * SLOPE.coefficients)
    assert sloping.least_radius == pytest.approx(gaps.min(), abs=1e-9)


def test_the_radius_on_an_expression_is_a_safe_bound():
    states = cloud(4)[:, :2]
    inside = np.hypot(*states.T) <= 0.75
    ring = Recognizer(scale=1).fit(states, ~inside, signals=())
    ring = ring.with_boxes(steps(2, 3, [0.75**2]), {"r2": "x0**2 + x1**2"})
    true = np.abs(np.hypot(*states.T) - 0.75)
    for recognizer in ring, reopened(ring):
        assert is_correct(recognizer)
        assert (true / 1.45 < recognizer.radius(states)).all()
        assert (recognizer.radius(states) <= true).all()


@pytest.mark.parametrize(
    "text",
    [
        "0.5 * x1**2 + 15 * cos(9 * x0) - sin(7 * x2)",
        "abs(x0) / (x1 + 0.5) + sqrt(x2 + 0.5)",
        "max(x0, -x1) * min(x2, tanh(x0)) + exp(x1) * arctan(x2) + (x0 + 1)**x1",
        "where(x0 > x1 and not x2 <= 0 or x1 == 0, x0, -x2**3) + (sqrt(x0) < 0.5)",
        "x0 < x1",
    ],
)
def test_bounds_on_an_expression_hold_its_values(text):
    signal, random = parse_signal("s", text, ["x0", "x1", "x2"]), np.random.default_rng(0)
    low = cloud(5)
    high = low + random.uniform(0, 0.4, low.shape) ** 2
    least, most = signal.bounds(low, high)
    assert np.isfinite(least).mean() > 0.5
    for share in random.choice([0, 0.2, 0.5, 0.9, 1], (60, 3)):
        values = signal.values(np.minimum(low + share * (high - low), high))
        assert (np.isnan(least) | ((least <= values) & (values <= most))).all()


def test_a_weighted_sum_is_read_as_linear_and_printed_so_that_it_reads_back():
    names = ["angle (rad)", "rate", "x"]
    signal = parse_signal("s", "-(`angle (rad)` - rate / 4) * 2 - x", names)
    assert signal == LinearSignal("s", [-2, 0.5, -1]) == parse_signal("s", signal.formula(names), names)
    assert not isinstance(parse_signal("s", "rate + 1", names), LinearSignal)


def test_the_polynomial_takes_signals_as_features():
    recognizer = random_rules(0, [SLOPE])
    states = cloud(7, 12)
    classes = list(map(as_polynomial(recognizer).classes, recognizer.extended(states)))
    assert classes == recognizer.predict(states)[:, None].tolist()


def test_printing_gives_signals_first_and_how_often_each_rule_fires(staircase):
    recognizer = staircase.with_boxes(steps(3, 4, [0.1]), [LinearSignal("s", SLOPE.coefficients, "rad")])
    down = (side(cloud(0)) == "down").mean()
    assert str(recognizer).splitlines() == [
        "s (rad) = x0 - 0.7 * x2",
        f"1. if s <= 0.1 then down  # {down:.1%} of precedents",
        f"2. otherwise up           # {1 - down:.1%}",
    ]
    recognizer.notes |= {"fired": [0.25, 0.75], "tolerance": "2% of the cost"}
    assert "25.0% of decisions" in str(recognizer)
    assert recognizer.correctness == (
        "Correct on all 300 precedents, which admit 1 of the 2 actions on average. Tolerance: 2% of the cost."
    )
