import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from steadyhold_recognizer.rules.boxes import Boxes
from steadyhold_recognizer.rules.lookup.index import build_index
from steadyhold_recognizer.rules.lookup.single_state import single_look_up

# Rules, features, and the typical width of a box in (-1, 1).
SHAPES = {
    "otherwise alone": (1, 2, 1.0),
    "tiles": (30, 9, 1.5),
    "grid": (40, 3, 0.6),
    "grid of two passes": (60, 4, 0.9),
    "one page": (512, 5, 0.9),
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
    if features == 4:  # Few places for faces, so that a grid will do.
        lower, upper = np.floor(8 * lower) / 8, np.ceil(8 * upper) / 8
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
    index.search.call(index.tables, states.T.copy(), found)
    assert_array_equal(found, expected)
    index.search.call(index.tables, states[:3].T.copy(), few := np.empty(3, np.int32))
    assert_array_equal(few, expected[:3])
    assert list(map(single_look_up(boxes), states.tolist())) == expected

    index.search.call(
        index.tables, random.choice([np.nan, np.inf, -np.inf, 0.0], (features, len(states))), found
    )
    assert ((found >= 0) & (found < len(boxes.actions))).all()


def test_every_layout_is_exercised_and_has_one_compiled_type():
    indexes = [build_index(random_boxes(*shape, np.array)) for shape in SHAPES.values()]
    _, tiles, grid, longer_grid, page, forks, runs = (index.tables for index in indexes)
    assert len(tiles.passes) and len(grid.cells) and len(longer_grid.cells) and len(page.masks) == 1
    assert len(page.forks) == 1 < len(forks.forks)
    assert len(runs.masks) > (runs.forks["next"] < 0).sum()
    assert len(set(map(numba.typeof, indexes))) == 1
