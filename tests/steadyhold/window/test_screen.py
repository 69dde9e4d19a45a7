from itertools import combinations
from pathlib import Path

import numpy as np
import pygame
import pytest
from numpy.testing import assert_allclose

import steadyhold as sh
from steadyhold.palette import action_styles
from steadyhold.window import models, theme
from steadyhold.window.panels import craft, decision, space
from steadyhold.window.screen import Screen


def chain(features):
    """A user's own plant with any number of features."""
    Path("chain.py").write_text(
        "def derivative(x, u, p):\n    return [u[0] + 2e-6 + p.growth * abs(one) for one in x]\n"
    )
    Path("chain.toml").write_text(
        'dt = 0.1\nduration = 20.0\n[plant]\nmodel = "chain.py"\ngrowth = 1.0\n'
        f"[region]\ntarget = {[0.0] * features}\nhalf_width = 1e-6\nstart = 3e-6\nsettle = 5.0\n"
        '[actions]\nrest = 0.0\n"up, by a name that is far too long for any legend" = 1e-6\ndown = -1e-6\n'
    )
    return sh.scenario("chain.toml")


def assert_nothing_clipped_or_overlapping(user):
    user.look()
    inked = [(words, rect.inflate(-1, -0.3 * rect.h)) for words, rect in user.texts if words]
    for words, rect in inked:
        assert any(panel.contains(rect) for panel in user.layout), words
    for (words, rect), (other_words, other) in combinations(inked, 2):
        assert not rect.colliderect(other), (words, other_words)


@pytest.mark.parametrize("name", ["spinner", "pointing", "attitude"])
@pytest.mark.parametrize("size", [(1024, 640), (1024, 1200), (3840, 2160)])
def test_nothing_is_clipped_or_overlaps(window, any_rules, name, size):
    scenario = sh.scenario(name)
    user = window(scenario, any_rules(scenario), size=size)
    for steps in (0, 900):
        user.advance(steps)
        assert_nothing_clipped_or_overlapping(user)
    assert set(scenario.actions) | set(scenario.feature_names) <= {words for words, _ in user.texts}


@pytest.mark.parametrize("features", [1, 2, 11])
def test_a_users_plant_is_shown_until_it_diverges_and_its_run_opens_without_it(window, any_rules, features):
    scenario = chain(features)
    user = window(scenario, any_rules(scenario), size=(1024, 640))
    user.click(user.layout.decision.center)
    assert "picked cell" in user.look()
    assert_nothing_clipped_or_overlapping(user)
    user.advance(1000)
    assert "DIVERGED" in user.look()
    assert_nothing_clipped_or_overlapping(user)
    user.press("s")
    user.wait()
    Path("chain.py").write_text("raise SystemExit")
    replay = window(sh.load_run("chain-flight-1.run"))
    replay.simulation.seek(10**6)
    assert "DIVERGED" in replay.look() and replay.simulation.step == user.simulation.step


def test_a_state_that_is_not_finite_is_drawn(window, spinner_recognizer):
    scenario = sh.scenario("spinner", {"events": [{"time": 1.0, "kind": "kick", "change": 1e140}]})
    user = window(scenario, spinner_recognizer)
    user.advance(10)
    assert "DIVERGED" in user.look() and "overflow" in user.look()


def test_plumes_show_what_fires_and_not_what_is_commanded(window):
    user = window("spinner", lambda state: "x+ strong")
    assert user.count(craft.PLUME, user.layout.craft) == 0
    user.advance(2)
    assert user.count(craft.PLUME, user.layout.craft) > 20
    user.press("f")
    user.click("+tx dies")
    user.advance(2)
    assert user.count(craft.PLUME, user.layout.craft) == 0 and "Fault: +tx dies" in user.look()


def test_each_nozzle_turns_the_craft_its_own_way():
    for nozzle in models.spinner()[1] + models.satellite()[1]:
        torque = np.cross(nozzle.place, -nozzle.exhaust)
        assert_allclose(torque / np.linalg.norm(torque), nozzle.sign * np.eye(3)[nozzle.input], atol=1e-12)


def test_twenty_actions_differ_by_marker_alone(spinner):
    assert len({(style.marker, style.filled) for style in action_styles(20, spinner.idle)}) == 20


def test_the_rule_in_words_is_the_one_that_fired(user, spinner_recognizer):
    for _ in range(8):
        user.advance(3)
        why = spinner_recognizer.explain(user.simulation.recent.measured[-1])
        shown = user.look()
        assert why.action == list(user.simulation.scenario.actions)[user.simulation.action]
        assert f"Rule {why.rule + 1} of {len(spinner_recognizer.rules)} | → | {why.action} |" in shown
        assert all(word[:7] in shown for face in why.faces for word in face.replace("<=", "≤").split())


def test_text_is_sharp_on_a_scaled_screen(window, spinner_recognizer):
    def blended_share(scale):
        user = window(
            "spinner",
            spinner_recognizer,
            size=(round(1280 * scale), round(800 * scale)),
            pixels_a_point=scale,
        )
        grey, (_, title) = user.pixels().sum(axis=2), user.texts[0]
        left, top, right, bottom = (round(scale * edge) for edge in (*title.topleft, *title.bottomright))
        ink = np.abs(grey[left:right, top:bottom].astype(int) - int(grey[left, top]))
        return 1 - (ink > 0.9 * ink.max()).sum() / (ink > 0.1 * ink.max()).sum()

    # An enlarged picture would keep its share of blended pixels. Glyphs drawn larger have thinner edges.
    plain, larger, double = map(blended_share, (1, 1.5, 2))
    assert double < larger < 0.85 * plain


@pytest.mark.parametrize("pixels_a_point", [1, 1.5, 2])
def test_a_click_on_a_scaled_screen_selects_what_is_under_it(window, spinner_recognizer, pixels_a_point):
    size = round(1280 * pixels_a_point), round(800 * pixels_a_point)
    user = window("spinner", spinner_recognizer, size=size, pixels_a_point=pixels_a_point)
    room, plot = (spot.rect for spot in user.screen.hotspots if spot.click)
    names, right = list(user.simulation.scenario.actions), 0
    places = [
        plot.inflate(-6, -6).topleft,
        plot.inflate(-6, -6).bottomright,
        *decision.Slice(plot, user.session).lattice(4, 3) + 5,
    ]
    for place in places:
        user.press(pygame.K_ESCAPE)
        user.look()
        colour = tuple(user.surface.get_at([int(value * pixels_a_point) for value in place]))[:3]
        user.click(place)
        assert_allclose(
            decision.Slice(plot, user.session)(user.session.view.pick.state[None])[0], place, atol=1
        )
        right += colour == decision.tint(
            user.session, names.index(spinner_recognizer.decide(user.session.view.pick.state))
        )
    assert right >= 0.6 * len(places)  # The rest fall on a marker or a border.

    points = space.Projection(room, user.session)(user.simulation.decisions.precedents)
    inside = np.flatnonzero([room.inflate(-4, -4).collidepoint(point) for point in points.tolist()])
    outermost = inside[np.abs(points[inside, 0] - room.centerx).argmax()]
    user.click(points[outermost])
    assert f"precedent {outermost + 1} |" in user.look()
    user.click("Help")
    assert "How to read and use it" in user.look()


def test_the_mouse_orbits_and_zooms(user):
    area, before = user.canvas.pixels(user.layout.space), user.pixels()
    user.drag(area.center, (area.centerx + 60, area.centery))
    changed = np.argwhere((user.pixels() != before).any(axis=2))
    assert user.session.view.pick is None and len(changed) > 1000
    assert area.collidepoint(changed.min(axis=0)) and area.collidepoint(changed.max(axis=0))
    region = user.count(theme.mix(theme.WELL, theme.GOOD, 0.1), user.layout.space)
    user.send(pygame.MOUSEWHEEL, y=5)
    assert user.count(theme.mix(theme.WELL, theme.GOOD, 0.1), user.layout.space) > 2 * region


def test_three_of_many_features_are_picked(window):
    user = window("attitude", "none")
    user.press("z")
    user.click("wz")
    user.press("x", pygame.K_UP, pygame.K_RETURN)
    assert user.session.view.axes == [5, 3, 0]


def test_a_recorded_run_is_scrubbed(window, spinner, spinner_recognizer):
    run = sh.simulate(spinner, spinner_recognizer)
    user = window(run)
    charts = next(spot.rect for spot in user.screen.hotspots if spot.drag and spot.press)
    user.drag(charts.midleft, charts.center)
    step = user.simulation.step
    assert abs(step - 600) <= 2 and user.session.paused
    user.press(",", "k")
    assert user.simulation.recent.features[-1].tolist() == run.features[step - 1].tolist()
    assert f"{run.metrics['cost']:.4g}" in user.look()
    assert_nothing_clipped_or_overlapping(user)


def test_what_is_kept_between_frames_is_never_stale(user):
    for keys in ("", "k", ["x", pygame.K_DOWN, pygame.K_RETURN], "", "n"):
        user.press(*keys)
        for steps in (0, 150, 1):
            user.advance(steps)
            kept = user.pixels()
            user.screen = Screen(user.session)
            assert (user.pixels() == kept).all(), (keys, steps)


def test_the_map_of_signals_shows_what_a_click_finds_on_any_axes(window, spinner, two_lists):
    user = window(spinner, two_lists)
    user.advance(40)
    _, plot = (spot.rect for spot in user.screen.hotspots if spot.click)
    for axis in ("wx", "roll"):
        user.press("x")
        user.click(axis)
        right = 0
        for place in decision.Slice(plot, user.session).lattice(4, 3) + 5:
            if user.session.view.pick:
                user.press(pygame.K_ESCAPE)
            user.look()
            colour = np.array(user.surface.get_at(place.astype(int).tolist()))[:3]
            user.click(place)
            state = user.session.view.pick.state
            assert_allclose(decision.Slice(plot, user.session)(state[None])[0], place, atol=1)
            tint = decision.tint(user.session, list(spinner.actions).index(two_lists.decide(state)))
            right += np.abs(colour - tint).max() <= 3
        assert right >= 8  # The rest fall on a marker or a border.
    assert f"roll = {state[0] + 0.5 * state[1]:.3g}" in user.look() and "ty = " in user.look()
    assert_nothing_clipped_or_overlapping(user)
    user.press("y")
    user.click("roll")
    assert "same quantity" in user.look() + user.look()
