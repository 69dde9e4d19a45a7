"""The window before its controller is ready, and the speed at which it starts."""

import threading

import numpy as np
import pygame
import pytest

import steadyhold as sh
from steadyhold.window.jobs import BackgroundJob
from steadyhold.window.session import launch
from steadyhold_core.errors import InputError


@pytest.fixture
def waiting(window, spinner):
    """A window with no control, whose `prepare` runs once it is let go."""
    is_let_go = threading.Event()

    def opened(prepare, scenario=spinner):
        user = window(scenario, "none")
        user.session.awaited = job = BackgroundJob("Preparing", lambda: is_let_go.wait() and prepare())

        def let_go():
            is_let_go.set()
            job._thread.join()
            user.session.tick(0)

        return user, let_go

    yield opened
    is_let_go.set()


def test_the_plant_moves_with_no_control_and_then_starts_again_under_its_rules(
    waiting, spinner, spinner_recognizer
):
    user, let_go = waiting(lambda: launch(spinner, spinner_recognizer))
    user.press("k")
    user.session.tick(0.25)
    assert user.simulation.step > 0 and "No control yet" in user.look() and "Preparing" in user.look()
    let_go()
    user.advance(40)
    assert "No control yet" not in user.look() and "rules from" in user.look()
    assert np.array_equal(user.simulation.recent.state, sh.simulate(spinner, spinner_recognizer).state[:41])


def test_a_plant_that_is_lost_meanwhile_takes_its_next_run(waiting, spinner):
    user, _ = waiting(lambda: None, spinner.with_overrides({"region.abort": 0.15}))
    user.advance(100_000)
    assert user.simulation.has_ended
    user.session.tick(2.0)
    assert user.simulation.index == 1 and not user.simulation.has_ended


def test_a_controller_that_cannot_be_made_ends_the_window_with_its_error(waiting, spinner):
    _, let_go = waiting(lambda: launch(spinner, "avoo"))
    with pytest.raises(InputError, match="Did you mean 'avo'"):
        let_go()


def test_escape_stops_waiting(waiting, spinner, spinner_recognizer):
    user, let_go = waiting(lambda: launch(spinner, spinner_recognizer))
    user.press(pygame.K_ESCAPE)
    let_go()
    assert "No controller is in command" in user.look()


@pytest.mark.parametrize(
    ("dt", "settle", "speed", "words"),
    [(0.02, 2.0, 1, "real time"), (0.001, 0.5, 1 / 8, "speed ×1/8"), (1.0, 3600.0, 32, "speed ×32")],
)
def test_it_plays_in_real_time_where_the_eye_can_follow(window, spinner, dt, settle, speed, words):
    user = window(spinner.with_overrides({"dt": dt, "duration": 4 * settle, "region.settle": settle}), "none")
    for _ in range(10):
        user.session.tick(0.1)
    assert user.session.speed == speed and words in user.look()
    assert 0 < user.simulation.step * dt <= speed
