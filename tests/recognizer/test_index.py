import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.rules.index import build_index, single_look_up
from steadyhold_recognizer.rules.lookup import first_rules

# Rules, features, and the typical width of a box in (-1, 1).
SHAPES = {
    "otherwise alone": (1, 2, 1.0),
    "grid": (40, 3, 0.6),
    "grid of two passes": (6, 5, 0.9),
    "one page": (256, 5, 0.9),
    "forks": (2000, 3, 0.2),
    "runs of pages": (1500, 12, 1.7),
}
STRETCHES = {
    "plain": lambda x: x,
    "huge": lambda x: x * 1.7e308,
    "crowded": lambda x: x**41,
    "tiny": lambda x: x * 1e-320,
}


def random_boxes(count, features, width, stretch):
    random = np.random.default_rng(count)
    middle, half = random.uniform(-1, 1, (count, features)), random.uniform(0, width, (count, features))
    lower, upper = middle - half, middle + half
    lower[-1], upper[-1] = -1, 1
    return Boxes(
        np.where(lower > -1, stretch(lower.clip(-1)), -np.inf),
        np.where(upper < 1, stretch(upper.clip(max=1)), np.inf),
        np.arange(count),
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("stretch", STRETCHES)
@pytest.mark.parametrize("shape", SHAPES)
def test_index_agrees_with_a_scan_on_and_beside_faces(shape, stretch):
    boxes = random_boxes(*SHAPES[shape], STRETCHES[stretch])
    random, features = np.random.default_rng(0), boxes.lower.shape[1]
    corners = np.where(random.random(boxes.lower.shape) < 0.5, boxes.lower, boxes.upper)
    corners = np.nan_to_num(corners[random.integers(len(corners), size=300)], posinf=1.7e308, neginf=-1.7e308)
    beside = np.nextafter(corners, random.choice([-np.inf, np.inf], corners.shape))
    states = np.vstack([corners, beside, STRETCHES[stretch](random.uniform(-1, 1, (300, features)))])
    expected = [((boxes.lower < state) & (state <= boxes.upper)).all(axis=1).argmax() for state in states]

    index, found = build_index(boxes), np.empty(len(states), np.int32)
    first_rules(index, states.T.copy(), found)
    assert_array_equal(found, expected)
    assert list(map(single_look_up(boxes), states.tolist())) == expected

    first_rules(index, random.choice([np.nan, np.inf, -np.inf, 0.0], (features, len(states))), found)
    assert ((found >= 0) & (found < len(boxes.actions))).all()


def test_every_layout_is_exercised_and_has_one_compiled_type():
    _, _, grid, page, forks, runs = indexes = [
        build_index(random_boxes(*shape, np.array)) for shape in SHAPES.values()
    ]
    assert len(grid.masks) == 0 < len(page.masks)
    assert len(page.forks) == 1 < len(forks.forks)
    assert len(runs.masks) > (runs.forks["next"] < 0).sum()
    assert len(set(map(numba.typeof, indexes))) == 1
