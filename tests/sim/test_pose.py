import numpy as np
import pytest
from numpy.testing import assert_allclose

import steadyhold as sh
from steadyhold_sim.plants import pose


def test_the_spinner_turns_as_the_attitude_plants_quaternion_does():
    body = sh.scenario("attitude", {"plant.inertia": [120.0, 100.0, 40.0]})
    states = sh.propagate(body, [1, 0, 0, 0, 0.15, 0.1, 1], np.zeros((2400, 3)), dt=0.25)
    rates, parameters = states[:, 4:], body.parameters
    turn = pose.turns("spinner", parameters, rates, 0.25).sum()
    start, end = pose.of_spinner(parameters, rates[0], 0), pose.of_spinner(parameters, rates[-1], turn)
    assert pose.lean(start) < 0.6 and pose.lean(end) > 1.47  # It has fallen into the flat spin.
    assert_allclose(start.T @ end, pose.of_quaternion(states[-1, :4]), atol=0.03)


def test_the_angle_between_two_rolls_is_their_difference():
    rolled = pose.of_attitude_features(np.array([2 * np.sin(0.4), 0, 0, 0, 0, 0]))
    assert pose.angle_between(rolled, pose.about(0, 0.3)) == pytest.approx(0.5)
