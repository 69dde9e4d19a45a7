"""The window calls a run held, or passed, only where the commands would."""

import numpy as np
import pytest
from pygame import FRect, Surface

import steadyhold as sh
from steadyhold.window.canvas import Canvas
from steadyhold.window.panels.decision import Slice
from steadyhold.window.panels.forbidden import hatch
from steadyhold.window.panels.header import status


@pytest.mark.parametrize("recorded", [False, True])
def test_held_means_inside_ever_since_the_settle_time(window, spinner_recognizer, recorded):
    run = sh.simulate("spinner-kick", spinner_recognizer)
    user = window(run) if recorded else window("spinner-kick", spinner_recognizer)
    # It settles by 75 s, is kicked out at 120 s, and is back within 20 s.
    for time, word in ((70, "INSIDE"), (75, "✓ HELD"), (121, "⚠ OUTSIDE"), (150, "INSIDE")):
        user.advance(4 * time - user.simulation.step)
        assert status(user.simulation)[0] == word


@pytest.mark.parametrize(("duration", "result"), [(100.0, "FAIL"), (50.0, "NOT JUDGED")])
def test_a_recorded_run_shows_its_verdict(window, duration, result):
    shown = window(sh.simulate(sh.scenario("spinner", {"duration": duration}), "none")).look()
    assert f"Verdict | {result}" in shown
    assert ("before region.settle" in shown) == (result == "NOT JUDGED")


@pytest.mark.parametrize("recorded", [False, True])
def test_a_constraint_is_hatched_and_shown_broken_from_when_it_is(window, recorded):
    scenario = sh.scenario("cruise", {"region.start_centre": [60.0, 25.0], "region.start": 0.0})
    run = sh.simulate(scenario, "none")
    first = int((run.features[:, 0] < 10 + 1.4 * run.features[:, 1]).argmax())
    user = window(run) if recorded else window(scenario, "none")
    user.advance(first - 1)
    assert status(user.simulation)[0] == "⚠ OUTSIDE"
    user.advance(1)
    assert f"✕ NOT HELD | broke a constraint at {first / 10:g} s" in user.look()
    assert "margin" in user.look()

    plot = FRect(0, 0, 200, 200)
    cut, canvas = Slice(plot, user.session), Canvas(Surface((1280, 800)))
    hatch(canvas, plot, scenario, cut.states_at)
    points = cut.lattice(20, 20)
    gap, speed = cut.states_at(points).T
    is_red = np.array([canvas.surface.get_at(point).r > 0 for point in points.tolist()])
    assert 0.2 < is_red.mean() < 0.8
    assert (is_red == (gap < 10 + 1.4 * speed)).mean() > 0.98
