import numpy as np
import pytest

from benchmarks.proof import extreme_flights
from controllers.proof.graph import targets_of
from controllers.proof.images import advance, closed_loop, inside
from controllers.proof.linking import link
from controllers.proof.pieces import actions_in, reader_for
from recognizer.boxes import Boxes
from scenarios.catalog import controller_for
from scenarios.proving import rules_of
from sim.paving import LEAF, UNPROVED, Refinement


@pytest.mark.parametrize("steps", [1, 4])
def test_images_hold_every_extreme_flight(spinner, spinner_recognizer, steps):
    random, region = np.random.default_rng(0), spinner.region
    rules = rules_of(spinner, controller_for(spinner, spinner_recognizer))
    loop = closed_loop(spinner.world, rules, inside(region.target, region.envelope))
    for _ in range(40):
        lower = region.target + region.half_width * random.uniform(-2, 2, 3) * random.random()
        box = np.array([lower, lower + region.half_width * 10 ** random.uniform(-3, 0, 3)])
        images = advance(loop, box[None], steps)[0].boxes
        starts = np.clip(random.uniform(2 * box[0] - box[1], 2 * box[1] - box[0], (500, 3)), *box)
        *_, ends = extreme_flights(spinner, spinner_recognizer, starts, steps, random)
        assert (
            ((images[:, 0] <= ends[:, None]) & (ends[:, None] <= images[:, 1])).all(axis=2).any(axis=1).all()
        )
    assert advance(loop, np.array([[region.target + 0.99 * region.envelope] * 2]), steps)[1].all()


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


def test_leaving_between_two_decisions_counts(spinner):
    # Coasting round the top of its ellipse, this state is higher halfway through the period than at either end.
    quiet = spinner.with_overrides({"disturbance.uniform": 0.0, "plant.sink": 0.0}).world
    start = np.array([-0.003, 0.05, 1.0])
    end = quiet.step_from(start[:, None], np.zeros((3, 1)))[:, 0]
    coast = Boxes(np.full((1, 3), -np.inf), np.full((1, 3), np.inf), np.zeros(1, int))
    for room, expected in ((5e-5, True), (2e-3, False)):
        domain = np.array([[-0.01, 0.04, 0.99], [0.01, max(start[1], end[1]) + room, 1.01]])
        loop = closed_loop(quiet, coast, domain)
        assert advance(loop, np.array([[start, start]]), 1)[1] == expected


def test_links_lead_to_exactly_the_cells_that_the_images_touch(spinner, spinner_recognizer):
    random, region = np.random.default_rng(0), spinner.region
    rules = rules_of(spinner, controller_for(spinner, spinner_recognizer))
    loop = closed_loop(spinner.world, rules, inside(region.target, region.half_width))
    cells = Refinement(loop.domain)
    for depth in range(12):
        axes = random.integers(LEAF if depth > 3 else 0, 3, len(cells.open.nodes), np.int8)
        cells.split(axes)
    kind = random.choice(["open", "safe", "lost"], len(cells.open.nodes), p=[0.8, 0.19, 0.01])
    boxes = cells.open.boxes
    cells.rank[cells.open.nodes] = np.where(kind == "safe", 0, UNPROVED)
    cells.open = cells.open.chosen(kind == "open")
    graph = link(loop, cells, 2, 10**7, lambda: None)
    for cell in random.integers(len(cells.open.nodes), size=200):
        (_, images), (leaves,) = advance(loop, cells.open.boxes[[cell]], 2)
        touched = (
            ((images[:, None, 0] <= boxes[:, 1]) & (boxes[:, 0] < images[:, None, 1])).all(axis=2).any(axis=0)
        )
        assert sorted(targets_of(graph, cell)) == list(np.flatnonzero(touched[kind == "open"]))
        assert graph.leaves[cell] == leaves | touched[kind == "lost"].any()
    assert link(loop, cells, 2, len(graph.links.ends) - 1, lambda: None) is None
