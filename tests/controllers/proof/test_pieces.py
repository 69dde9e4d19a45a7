import numpy as np
import pytest

from steadyhold_controllers.bound_rules import DecisionList
from steadyhold_controllers.proof.trusted.pieces import actions_in, one_each, pieces_of, reader_for
from steadyhold_recognizer.signals import LinearSignal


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
    reader = reader_for(
        world, DecisionList(lower, upper, np.arange(150) % 20), np.outer([-2.0, 10.0], np.ones(3))
    )
    for box, given in zip(boxes, actions_in(reader, boxes), strict=True):
        readings = np.stack(np.meshgrid(*map(np.arange, box[0] + 0.5, box[1] + 2)), axis=-1).reshape(-1, 1, 3)
        fired = ((lower < readings) & (readings <= upper)).all(axis=2).argmax(axis=1)
        assert set(np.flatnonzero(given)) == set(fired % 20)


@pytest.mark.parametrize("seed", range(6))
def test_on_signals_each_state_is_in_the_piece_of_any_action_that_it_can_get(spinner, seed):
    random = np.random.default_rng(seed)
    world = spinner.with_overrides(
        {"sensors.uniform": 0.02, "sensors.quantum": 0.0, "sensors.bias": 0.1}
    ).world
    signals = tuple(LinearSignal(name, random.normal(size=3) * [1, name != "a", 1]) for name in "abc")
    faces = np.sort(random.normal(size=(2, 20, 6)), axis=0)
    lower, upper = np.where(random.random(faces.shape) < 0.3, faces, [[[-np.inf]], [[np.inf]]])
    lower[-1], upper[-1], first = (
        -np.inf,
        np.inf,
        np.argsort(-np.isfinite([lower, upper]).sum(axis=(0, 2))[:-1]),
    )
    lower[:-1], upper[:-1] = lower[first], upper[first]
    rules = DecisionList(lower, upper, np.arange(20), signals, (2, 0, 1))
    corners = random.uniform(-1.5, 1, (150, 3))
    boxes = np.stack([corners, corners + random.uniform(0, 0.5, (150, 3))], axis=1)
    pieces, actions, _ = pieces_of(
        reader_for(world, rules, np.outer([-2.0, 2.0], np.ones(3))), one_each(boxes)
    )
    met = 0
    for cell, box in enumerate(boxes):
        states = np.clip(
            random.uniform(1.2 * box[0] - 0.2 * box[1], 1.2 * box[1] - 0.2 * box[0], (2000, 3)), *box
        )
        fired = rules.admitting(states + 0.1 + random.choice([-0.02, 0.02], states.shape)).argmax(axis=1)
        own = pieces.owners == cell
        hulls = np.full((20, 2, 3), np.nan)
        hulls[actions[own]] = pieces.boxes[own]
        assert ((hulls[fired, 0] <= states) & (states <= hulls[fired, 1])).all()
        met += len(set(fired))
    assert len(actions) < 1.15 * met  # Few actions are followed that no state gets.
