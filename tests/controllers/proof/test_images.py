import numpy as np
import pytest

from benchmarks.pushing import pushed_runs
from steadyhold.design.catalog import controller_for
from steadyhold_controllers.bound_rules import DecisionList
from steadyhold_controllers.proof.trusted.images import advance, closed_loop, inside


@pytest.mark.parametrize("steps", [1, 4])
def test_images_hold_every_extreme_run(spinner, spinner_recognizer, steps):
    random, region = np.random.default_rng(0), spinner.region
    rules = controller_for(spinner, spinner_recognizer).decision_list()
    loop = closed_loop(spinner.world, rules, inside(region.target, region.envelope))
    for _ in range(40):
        lower = region.target + region.half_width * random.uniform(-2, 2, 3) * random.random()
        box = np.array([lower, lower + region.half_width * 10 ** random.uniform(-3, 0, 3)])
        images = advance(loop, box[None], steps)[0].boxes
        starts = np.clip(random.uniform(2 * box[0] - box[1], 2 * box[1] - box[0], (500, 3)), *box)
        *_, (ends, _) = pushed_runs(spinner, spinner_recognizer, starts, steps, random)
        assert (
            ((images[:, 0] <= ends[:, None]) & (ends[:, None] <= images[:, 1])).all(axis=2).any(axis=1).all()
        )
    assert advance(loop, np.array([[region.target + 0.99 * region.envelope] * 2]), steps)[1].all()


def test_leaving_between_two_decisions_counts(spinner):
    # Coasting round the top of its ellipse, this state is higher halfway through the period than at either end.
    quiet = spinner.with_overrides({"disturbance.uniform": 0.0, "plant.sink": 0.0}).world
    start = np.array([-0.003, 0.05, 1.0])
    end = quiet.step_from(start[:, None], np.zeros((3, 1)))[:, 0]
    coast = DecisionList(np.full((1, 3), -np.inf), np.full((1, 3), np.inf), np.zeros(1, int))
    for room, expected in ((5e-5, True), (2e-3, False)):
        domain = np.array([[-0.01, 0.04, 0.99], [0.01, max(start[1], end[1]) + room, 1.01]])
        loop = closed_loop(quiet, coast, domain)
        assert advance(loop, np.array([[start, start]]), 1)[1] == expected
