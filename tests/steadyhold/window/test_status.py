"""The window calls a flight held, or passed, only where the commands would."""

import pytest

import steadyhold as sh
from steadyhold.window.panels.header import status


@pytest.mark.parametrize("recorded", [False, True])
def test_held_means_inside_ever_since_the_settle_time(window, spinner_recognizer, recorded):
    run = sh.simulate("spinner-kick", spinner_recognizer)
    user = window(run) if recorded else window("spinner-kick", spinner_recognizer)
    # It settles by 75 s, is kicked out at 120 s, and is back within 20 s.
    for time, word in ((70, "INSIDE"), (75, "✓ HELD"), (121, "⚠ OUTSIDE"), (150, "INSIDE")):
        user.fly(4 * time - user.flight.step)
        assert status(user.flight)[0] == word


@pytest.mark.parametrize(("duration", "result"), [(100.0, "FAIL"), (50.0, "NOT JUDGED")])
def test_a_recorded_run_shows_its_verdict(window, duration, result):
    shown = window(sh.simulate(sh.scenario("spinner", {"duration": duration}), "none")).look()
    assert f"Verdict | {result}" in shown
    assert ("before region.settle" in shown) == (result == "NOT JUDGED")
