import threading
from pathlib import Path

import pygame
import pytest
from numpy.testing import assert_array_equal

import steadyhold as sh
from steadyhold.design.catalog import CONTROLLERS, Entry
from steadyhold.window.simulation import ready_controller
from steadyhold_core.progress import task


@pytest.mark.parametrize("rate", [7, 60, 241])
def test_results_do_not_depend_on_frame_rate(user, spinner, spinner_recognizer, rate):
    while user.simulation.step < 100:
        user.session.tick(1 / rate)
    run = sh.simulate(spinner.with_overrides({"duration": user.simulation.step * 0.25}), spinner_recognizer)
    assert_array_equal(user.simulation.recent.features, run.features)
    assert user.simulation.recent.fuel[-1] == pytest.approx(run.metrics["impulse"])


def test_pause_step_and_speed(user):
    user.press(" ")
    user.session.tick(0.2)
    assert user.simulation.step == 0 and "paused" in user.look()
    user.press(".", ".")
    user.click("Step")
    assert user.simulation.step == 3
    user.press("-", "-", "=", " ")
    user.session.tick(0.125)
    assert user.simulation.step == 4 and "speed ×2" in user.look()


def test_reset_step_reset_is_a_fresh_start(user):
    fresh = user.pixels()
    user.press("r", "k", "2")
    user.advance(50)
    assert (user.pixels() != fresh).any()
    user.press("r")
    assert (user.simulation.step, user.simulation.recent.fuel.tolist(), user.simulation.interventions) == (
        0,
        [0],
        [],
    )
    assert_array_equal(user.pixels(), fresh)


def test_a_kick_is_recovered_from_and_control_off_ends_in_a_flat_spin(user):
    user.advance(300)
    assert "HELD" in user.look()
    user.click("Kick")
    user.advance(1)
    assert "OUTSIDE" in user.look()
    user.advance(300)
    assert "INSIDE | but not held" in user.look()
    user.press("c")
    user.advance(2000)
    assert "Flat spin" in user.look() and "Control is off" in user.look()
    assert (
        len(user.simulation.recent.action) == user.simulation.span
        and not user.simulation.recent.applied.any()
    )


def test_a_run_with_every_intervention_is_saved_as_simulated(window, spinner_recognizer, command):
    # The scenario's own event falls on the step of the first interventions, so their order matters.
    scenario = sh.scenario("spinner", {"events": [{"time": 5.0, "kind": "noise", "factor": 7.0}]})
    user = window(scenario, spinner_recognizer)
    for keys in ("", "k246", "c", "c", ["f", pygame.K_DOWN, pygame.K_RETURN], "h", [pygame.K_UP], "h"):
        user.press(*keys)
        user.advance(20)
    user.press("s")
    user.wait()
    run = sh.load_run("spinner-flight-1.run")
    kinds = {event.kind for event in run.scenario.spec.events}
    assert kinds == {"kick", "set", "disturbance", "noise", "override", "release", "dead"}
    assert_array_equal(run.features, user.simulation.recent.features)
    assert "bit for bit" in command("replay", "spinner-flight-1.run", "--check").out
    repeating = sh.Report(run, runs=1, sections="repeating").data["sections"]["repeating"]
    Path("as-flown.toml").write_text(repeating["scenario"], "utf-8")
    facts = {row["Item"]: row["Value"] for row in repeating["tables"]["settings"]["rows"]}
    again = eval(facts["The run that is drawn"], {"sh": sh, "controller": spinner_recognizer})
    assert_array_equal(again.features, run.features)
    user.press("s")
    user.wait()
    assert "spinner-flight-2.run" in user.look()


def test_a_run_by_hand_is_accepted_by_fit_and_synth(user, command):
    user.press("p")
    assert "Nothing has been done by hand" in user.look()
    user.advance(10)
    user.press("h")
    for keys in ([pygame.K_RIGHT], [pygame.K_LEFT, pygame.K_UP, pygame.K_LSHIFT], []):
        for key in keys:
            user.send(pygame.KEYDOWN, key=key)
        user.advance(5)
        for key in keys:
            user.send(pygame.KEYUP, key=key)
    user.press("h")
    user.advance(10)
    user.mouse(pygame.MOUSEBUTTONUP, user.mouse(pygame.MOUSEBUTTONDOWN, "z-"))  # Shorter than a step.
    user.advance(1)
    user.advance(4)
    user.press("p")
    user.wait()
    table = sh.read_table("spinner-by-hand-1.csv")
    assert table.actions.tolist() == ["x+"] * 5 + ["x-y+ strong"] * 5 + ["coast"] * 5 + ["z-"]
    assert_array_equal(table.states[:15], user.simulation.recent.measured[10:25])
    assert command("fit", "spinner-by-hand-1.csv", "--out", "fitted.json").code == 0
    assert command("synth", "spinner", "--table", "spinner-by-hand-1.csv", "--out", "made.json").code == 1
    assert set(sh.load("made.json").labels) == set(table.actions)  # So few rows do not hold the craft.
    for file in ("fitted.json", "made.json"):
        assert_array_equal(sh.load(file).predict(table.states), table.actions)


def test_a_late_ghost_meets_the_same_noise_and_interventions(user, spinner, spinner_recognizer):
    user.advance(30)
    user.press("k", "4")
    user.advance(30)
    user.simulation.set_ghost(ready_controller(spinner, spinner_recognizer))
    user.press("k")
    user.advance(30)
    assert_array_equal(user.simulation.ghost.history.features, user.simulation.recent.features)
    user.press("c")
    user.advance(100)
    assert user.simulation.ghost.history.fuel[-1] > user.simulation.recent.fuel[-1]


def test_a_slider_is_dragged(user):
    user.look()
    y = next(rect.centery for words, rect in user.texts if words == "Dissipation")
    user.drag((user.layout.console.centerx, y), (5000, y))
    assert (
        user.simulation.track.batch.nominal[0]["sink"] == pytest.approx(20 * 1.3e-3) and "×20" in user.look()
    )


def test_the_window_runs_on_and_shows_progress_while_a_controller_is_made(user, monkeypatch):
    begun, may_end = threading.Event(), threading.Event()

    def make(scenario):
        with task("Thinking hard") as report:
            report(0.4)
            begun.set()
            may_end.wait(30)
        return CONTROLLERS["none"].make(scenario)

    monkeypatch.setitem(CONTROLLERS, "slow", Entry("takes its time", make))
    user.press("l")
    user.click("slow")
    assert begun.wait(30)
    user.session.tick(0.1)
    assert user.simulation.step == 1 and "Thinking hard | 40%" in user.look()
    may_end.set()
    user.wait()
    assert (user.simulation.controller_name, user.simulation.step) == ("slow", 0)


def test_the_scenario_is_switched(window):
    user = window("spinner", "none")
    user.press("o")
    user.click("pointing")
    user.wait()
    assert "space telescope" in user.look() and "wheel+4" in user.look()


def test_a_scenario_brings_its_own_controller_unless_the_user_chose_one(window, spinner_recognizer):
    def after_choosing(user, scenario):
        user.press("o")
        user.click(scenario)
        user.wait()
        return user.simulation.controller_name

    user = window("spinner")
    assert after_choosing(user, "spinner-taught") == "partitions"
    assert after_choosing(user, "spinner-kick") == "avo"
    user = window(sh.scenario("spinner", {"duration": 9.0}), spinner_recognizer)
    assert after_choosing(user, "spinner-kick") == "avo"
    assert after_choosing(user, "as first opened") == "recognizer"


def test_a_users_controller_is_called_once_a_step_and_its_error_is_shown(window):
    Path("brief.py").write_text(
        "class decide:\n    calls = 0\n    def __call__(self, state):\n"
        "        self.calls += 1\n        return 'x+' if self.calls <= 10 else 1 / 0\n"
    )
    user = window("spinner", "brief.py")
    for _ in range(10):
        user.advance(1)
        assert "STOPPED" not in user.look()
    user.advance(1)
    assert "STOPPED" in user.look() and "at step 10" in user.look()
