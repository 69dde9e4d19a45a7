import numpy as np
import pygame
import pytest

import steadyhold as sh
from steadyhold.window.canvas import Canvas
from steadyhold.window.screen import Screen, layout
from steadyhold.window.session import Session, launch
from steadyhold.window.simulation import Recording


class User:
    """Works a window with real events. Places are in layout units, and `texts` is what the last frame wrote where."""

    def __init__(self, simulation, texts, size=(1280, 800), pixels_a_point=1):
        self.session, self.surface = Session(simulation), pygame.Surface(size)
        self.screen, self.texts, self.pixels_a_point = Screen(self.session), texts, pixels_a_point
        self.canvas = Canvas(self.surface)
        self.layout = layout(self.canvas.rect)
        self.look()

    @property
    def simulation(self):
        return self.session.simulation

    def look(self):
        self.texts.clear()
        self.screen.draw(self.surface, self.pixels_a_point)
        return " | ".join(words for words, _ in self.texts)

    def count(self, colour, rect):
        self.look()
        pixels = pygame.surfarray.array3d(self.surface.subsurface(self.canvas.pixels(rect)))
        return int((pixels == colour).all(axis=2).sum())

    def send(self, kind, **details):
        self.screen.handle(pygame.Event(kind, **details))

    def press(self, *keys):
        for key in keys:
            self.send(pygame.KEYDOWN, key=_code(key))
            self.send(pygame.KEYUP, key=_code(key))

    def mouse(self, kind, place):
        """`place` is in layout units, or the words that are written there."""
        if isinstance(place, str):
            self.look()
            place = [rect for words, rect in self.texts if words == place][-1].center
        position = tuple(int(value * self.canvas.scale / self.pixels_a_point) for value in place)
        self.send(kind, pos=position, button=pygame.BUTTON_LEFT)
        return place

    def click(self, place):
        self.look()
        self.mouse(pygame.MOUSEBUTTONUP, self.mouse(pygame.MOUSEBUTTONDOWN, place))

    def drag(self, start, end):
        self.look()
        self.mouse(pygame.MOUSEBUTTONDOWN, start)
        self.mouse(pygame.MOUSEMOTION, end)
        self.mouse(pygame.MOUSEBUTTONUP, end)

    def advance(self, steps):
        self.session.steer()
        self.simulation.advance(steps)
        self.session.steer()

    def wait(self):
        self.session.job._thread.join()
        self.session.tick(0)

    def pixels(self):
        self.look()
        return np.array(pygame.surfarray.array3d(self.surface))


def _code(key):
    return ord(key) if isinstance(key, str) else key


@pytest.fixture
def window(monkeypatch, tmp_path):
    """Open a window on a run, or on a scenario and a controller."""
    texts, write = [], Canvas.text

    def noted(canvas, words, *place, **style):
        rect = write(canvas, words, *place, **style)
        texts.append((words, rect))
        return rect

    monkeypatch.setattr(Canvas, "text", noted)
    monkeypatch.chdir(tmp_path)

    def opened(source, controller=None, **screen):
        simulation = (
            Recording(source) if isinstance(source, sh.Run) else launch(sh.scenario(source), controller)
        )
        return User(simulation, texts, **screen)

    return opened


@pytest.fixture
def user(window, spinner, spinner_recognizer):
    return window(spinner, spinner_recognizer)


@pytest.fixture
def any_rules():
    """A quickly fitted recognizer for any scenario. It need not hold it."""

    def fitted(scenario):
        region, random = scenario.region, np.random.default_rng(0)
        states = region.target + region.envelope * random.uniform(-1, 1, (60, len(region.target)))
        actions = random.choice(list(scenario.actions), len(states))
        return sh.Recognizer().fit(states, actions, feature_names=scenario.feature_names)

    return fitted
