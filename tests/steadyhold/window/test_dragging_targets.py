"""Dragging the setpoint, and the estimate beside the truth."""

import steadyhold as sh
from steadyhold.window import theme
from steadyhold.window.saving import rerun


def test_a_dragged_target_is_followed_and_saved(window, moving_heater):
    rules = sh.synthesize(moving_heater)
    user = window(moving_heater.with_overrides({"events": []}), rules)
    user.advance(350)
    strips = user.layout.strips
    assert user.count(theme.ACCENT, strips) > 0
    x, y = strips.centerx, strips.y + 70
    user.drag((x, y), (x, y - 40))
    (event,) = user.simulation.interventions
    assert event.kind == "target" and event.target == (59.0,)
    user.advance(320)
    assert user.simulation.has_stayed
    run = rerun(user.simulation)()
    assert abs(run.features[-1, 0] - 59) < 1.5 and run.metrics["settling_time_1"] < 60
