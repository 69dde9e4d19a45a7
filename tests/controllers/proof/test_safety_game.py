"""The safety game against closed forms, and starts on the very edge of a box to keep out of."""

import numpy as np
import pytest

import steadyhold as sh
from benchmarks.pushing import late_starts
from steadyhold_controllers.proof.search.safety_game import SafetyGame
from steadyhold_controllers.proof.trusted.keeping_out import outside_of


def linear(a, b, levels, **more):
    plant = {"model": "linear", "A": a, "B": b}
    region = {"target": [0.0, 0.0], "half_width": 0.1, "start": 1.0, "settle": 5.0}
    common = {"dt": 0.1, "duration": 6.0, "features": {"names": ["x", "y"]}}
    return sh.scenario({"plant": plant, "region": region, "inputs": levels} | common | more)


def test_a_mass_is_safe_where_it_can_brake_before_the_wall():
    world = linear([[0.0, 1.0], [0.0, 0.0]], [[0.0], [1.0]], {"push": [-1.0, 0.0, 1.0]}).world
    game = SafetyGame(world, np.array([[-1.0, -2.0], [1.0, 2.0]]))
    place, speed = game.cells.mean(axis=1).T
    stop, wins = place + speed * np.abs(speed) / 2, game.is_safe.any(axis=1)
    assert (np.abs(stop[wins]) < 1).all()
    assert wins[(np.abs(stop) < 0.7) & (np.abs(place) < 0.9)].all()
    # On the last curve from which it can stop, nothing but braking is safe.
    last = np.flatnonzero(wins & (speed > 1))[stop[wins & (speed > 1)].argmax()]
    assert game.unsafe_at(game.cells[[last]].mean(axis=1)).tolist() == [[False, True, True]]


def test_the_parts_outside_some_boxes_hold_just_the_states_that_are():
    random = np.random.default_rng(0)
    cells, avoided = (np.sort(random.uniform(-1, 1, (count, 2, 3)), axis=1) for count in (200, 3))
    avoided[0, :, 2] = -np.inf, np.inf
    parts, states = outside_of(avoided, cells), random.uniform(cells[:, 0], cells[:, 1], (50, 200, 3))
    is_inside = ((avoided[:, 0] < states[:, :, None]) & (states[:, :, None] < avoided[:, 1])).all(-1).any(-1)
    own = states[:, parts.owners]
    is_in_part = ((parts.boxes[:, 0] <= own) & (own <= parts.boxes[:, 1])).all(axis=-1)
    assert is_inside.any() and ((is_in_part @ np.eye(200)[parts.owners] > 0) == ~is_inside).all()


@pytest.mark.parametrize(("end", "is_whole"), [(1.5, True), (0.7, False)])
def test_starts_on_an_obstacles_edge_are_proved_only_if_they_move_away(banded, end, is_whole):
    # Where it ends within the start box, the runs from beyond it head into it.
    obstacle = {"avoid": {"x": [0.5, end], "y": [0.5, 1.5]}}
    levels = {"u": [-1.0, 0.0, 1.0], "v": [-1.0, 0.0, 1.0]}
    scenario = linear([[0.0, 0.0]] * 2, np.eye(2).tolist(), levels, constraints=[obstacle])
    bands = {name: ([-0.06, 0.06], [1.0, 0.0, -1.0]) for name in levels}
    table = np.reshape(list(scenario.actions), (3, 3))[::-1, ::-1]
    rules = banded(scenario, {"across": "2 * x - x", "up": "2 * y - y"}, bands, table)
    proof = sh.prove(scenario, rules, method="paving", budget=20_000)
    assert (proof.holds and proof.start_share == 1) == is_whole
    assert late_starts(proof, rules) == 0
