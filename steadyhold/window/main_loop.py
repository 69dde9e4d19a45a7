"""The real window, and its loop."""

import math
import sys
import time
from collections.abc import Callable, Iterator

import pygame

from steadyhold.display import has_display
from steadyhold.window import theme
from steadyhold.window.canvas import LAYOUT_SIZE, Canvas
from steadyhold.window.jobs import BackgroundJob
from steadyhold.window.panels import header, overlays
from steadyhold.window.screen import Screen
from steadyhold.window.session import Session
from steadyhold.window.simulation import Simulation
from steadyhold_core.errors import InputError
from steadyhold_scenarios.scenario import Scenario

SMALLEST = (1024, 640)

_SECONDS_BEFORE_PROVING = 1.0
_SECONDS_WORTH_WAITING = 0.3  # A controller from the cache is ready by then.
_FRAMES_A_SECOND = 60
_FRAMES_A_SECOND_WHILE_WORKING = 20  # Drawing and synthesis share the interpreter's lock.


def show(
    scenario: Scenario,
    prepare: Callable[[], Simulation],
    paused: bool = False,
    meanwhile: Callable[[], Simulation] | None = None,
) -> None:
    """Open the window at once, `prepare` the run behind it, and return when it is closed.

    If that takes long, the run that `meanwhile` gives is shown until it is ready.
    """
    if not has_display():
        raise InputError(
            "There is no display to open a window on. Use --screenshot FILE.png, or `steadyhold report`."
        )
    window = _open_window()
    try:
        job = BackgroundJob(
            "Preparing the plant" if meanwhile else "Preparing the controller", meanwhile or prepare
        )
        if not _wait(window, scenario, job):
            return
        session = None
        if meanwhile:
            uncontrolled, job = job.result(), BackgroundJob("Preparing the controller", prepare)
            if not _wait(window, scenario, job, _SECONDS_WORTH_WAITING):
                return
            session = None if job.is_done else Session(uncontrolled, awaited=job)
        _play(window, session or Session(job.result()), paused)
    finally:
        window.destroy()
        pygame.display.quit()


def _wait(
    window: pygame.Window, scenario: Scenario, job: BackgroundJob[Simulation], most: float = math.inf
) -> bool:
    """Show the job's progress until it is done, or for `most` seconds. False if the window was closed."""
    until = time.perf_counter() + most
    for _ in _frames(window, lambda: True):
        if job.is_done or time.perf_counter() > until:
            return True
        overlays.waiting(Canvas(window.get_surface()), scenario, job, time.perf_counter())
    return False


def _play(window: pygame.Window, session: Session, paused: bool) -> None:
    screen, session.paused = Screen(session), paused
    for seconds, events in _frames(window, lambda: session.job is not None):
        for event in events:
            screen.handle(event)
        session.tick(seconds)
        if session.clock > _SECONDS_BEFORE_PROVING:
            session.prover.follow(session.simulation)
        surface = window.get_surface()
        screen.draw(surface, surface.get_width() / window.size[0])
    if session.saving:
        print(session.saving.result(), file=sys.stderr)


def _frames(
    window: pygame.Window, is_working: Callable[[], bool]
) -> Iterator[tuple[float, list[pygame.Event]]]:
    """The seconds and the events since the last frame, until the window is closed. Each frame is then shown."""
    clock = pygame.Clock()
    while True:
        seconds = clock.tick(_FRAMES_A_SECOND_WHILE_WORKING if is_working() else _FRAMES_A_SECOND) / 1000
        events = pygame.event.get()
        if any(map(_closes, events)):
            return
        yield seconds, events
        window.flip()


def _closes(event: pygame.Event) -> bool:
    if event.type == pygame.KEYDOWN:
        return bool(event.key == pygame.K_q and event.mod & pygame.KMOD_CTRL)
    return event.type in (pygame.QUIT, pygame.WINDOWCLOSE)


def _open_window() -> pygame.Window:
    desktop = pygame.display.get_desktop_sizes()[0]
    share = min(0.85 * whole / wanted for whole, wanted in zip(desktop, LAYOUT_SIZE, strict=True))
    size = [max(round(share * wanted), least) for wanted, least in zip(LAYOUT_SIZE, SMALLEST, strict=True)]
    window = pygame.Window("Steadyhold", size, resizable=True, allow_high_dpi=True)
    window.minimum_size = SMALLEST
    icon = pygame.Surface((64, 64))
    icon.fill(theme.BACKGROUND)
    header.emblem(Canvas(icon), (640, 640), 560)
    window.set_icon(icon)
    return window
