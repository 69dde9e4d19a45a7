import numpy as np

from steadyhold_controllers.proof.trusted.pieces import actions_in, reader_for
from steadyhold_recognizer.rules.boxes import Boxes


def test_actions_are_exactly_those_that_a_reading_can_get(spinner):
    # Faces are whole numbers and readings span halves, so the readings at every half meet every action.
    random = np.random.default_rng(0)
    world = spinner.with_overrides(
        {"sensors.uniform": 0.25, "sensors.quantum": 0.5, "sensors.bias": 1.0}
    ).world
    lower = np.where(random.random((150, 3)) < 0.1, -np.inf, random.integers(0, 9, (150, 3)))
    upper = np.where(
        random.random((150, 3)) < 0.1, np.inf, np.maximum(lower, 0) + random.integers(1, 4, (150, 3))
    )
    lower[-1], upper[-1] = -np.inf, np.inf
    corners = random.integers(-2, 9, (100, 3))
    boxes = np.stack([corners, corners + random.integers(0, 3, (100, 3))], axis=1).astype(float)
    reader = reader_for(world, Boxes(lower, upper, np.arange(150) % 20), np.outer([-2.0, 10.0], np.ones(3)))
    for box, given in zip(boxes, actions_in(reader, boxes), strict=True):
        readings = np.stack(np.meshgrid(*map(np.arange, box[0] + 0.5, box[1] + 2)), axis=-1).reshape(-1, 1, 3)
        fired = ((lower < readings) & (readings <= upper)).all(axis=2).argmax(axis=1)
        assert set(np.flatnonzero(given)) == set(fired % 20)
