import re

import numpy as np

import steadyhold as sh
from steadyhold.window.screen import Screen
from steadyhold.window.session import Pick


def test_partitions_learn_what_the_operator_overrides_and_save_it(window, spinner):
    model = sh.companion(spinner, "partitions")
    user = window(spinner, model)
    user.advance(100)
    user.session.manual.pressed = "y+ strong"
    user.advance(3)
    user.session.manual.pressed = None
    simulated = user.simulation.recent.measured[-3:].copy()
    user.advance(20)
    taught = list(spinner.actions).index("y+ strong")
    assert user.simulation.decisions.at(simulated).tolist() == [taught] * 3
    # One correction may cover the next states too.
    assert re.search("[123] corrections? learnt", user.look()) and "y+ strong" not in model.predict(simulated)
    for key in "sp":
        user.press(key)
        user.wait()
    assert sh.load_run("spinner-flight-1.run").check() is None
    np.testing.assert_array_equal(sh.read_table("spinner-by-hand-1.csv").states, simulated)
    assert set(sh.load("spinner-taught-1.json").predict(simulated)) == {"y+ strong"}


def test_turning_control_off_teaches_nothing(window):
    user = window("spinner", "partitions")
    user.press("c")
    user.advance(10)
    assert [event.kind for event in user.simulation.interventions] == ["override"]


def test_the_map_shows_the_spare_rules_once_the_alarm_has_gone_off(window):
    for source in ("spinner-alarm", sh.simulate("spinner-alarm")):
        user = window(source)
        user.advance(320)
        assert "x+" in user.simulation.decisions.recognizer.labels and "went off" not in user.look()
        user.session.view.pick = Pick(user.simulation.decisions.precedents[0], 0)
        user.advance(600)
        user.session.tick(0)
        assert (
            "x+" not in user.simulation.decisions.recognizer.labels and "alarm on tx went off" in user.look()
        )
        assert user.session.view.pick is None  # It was a precedent of the other rules.
        kept = user.pixels()
        user.screen = Screen(user.session)
        assert (user.pixels() == kept).all()
