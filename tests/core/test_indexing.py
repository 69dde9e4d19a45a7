import numpy as np
import pytest

from steadyhold_core.jit.kernels import kernel


def shuffle(cube, flags, places, out):
    for turn in range(len(places)):
        i, j, k = places[turn, 0], places[turn, 1], places[turn, 2]
        plane = cube[i]
        out[turn] = cube[i, j, k] + 10 * plane[j][k] + 100 * cube[i, j][np.uint8(turn % 2)] + len(plane[j])
        flags[j, k] = not flags[j, k]
        cube[i, j, k] = turn + flags[j, k]


@pytest.mark.parametrize("order", ["C", "F"])
def test_compiled_indexing_is_numpys_from_either_end(order):
    random = np.random.default_rng(0)
    places = random.integers([-2, -3, -5], [2, 3, 5], (200, 3)).astype(np.int16)
    given = (
        random.integers(99, size=(2, 3, 5), dtype=np.int32),
        random.random((3, 5)) < 0.5,
        places,
        np.zeros(200),
    )
    expected, found = ([array.copy(order) for array in given] for _ in range(2))
    shuffle(*expected)
    kernel(shuffle, allocates=False)(*found)
    np.testing.assert_equal(found, expected)
