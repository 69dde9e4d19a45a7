"""The window: its first picture with nothing compiled, its frame time, and its time and memory over a simulated day.

    uv run python benchmarks/window.py [--only PART ...]

`first` starts a bare `steadyhold` with empty caches, on Xvfb if there is no display, and times from process start.
A frame is all that the window does but the final copy to the screen: simulate, then draw every panel, in software.
Each frame here takes at least one step, with full charts and a ghost; "orbiting" also turns the camera in each.
"""

import argparse
import gc
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager

import numpy as np
import pygame

import steadyhold as sh
from steadyhold.window.canvas import LAYOUT_SIZE
from steadyhold.window.screen import Screen
from steadyhold.window.session import Session, launch
from steadyhold.window.simulation import ready_controller

FRAMES = 150
HOURS_SHOWN = (1, 10, 24)

# The bare command, but that it tells of its first frame and of its first with rules, and then closes.
WATCHED_WINDOW = """
import pygame
from steadyhold.cli import main
from steadyhold.window.screen import Screen

def draw_and_tell(screen, *arguments, draw=Screen.draw, told=set()):
    draw(screen, *arguments)
    shown = "the plant, with no control" if screen.session.awaited else "the plant under its rules"
    if shown not in told:
        told.add(shown)
        print(shown, flush=True)
    if not screen.session.awaited:
        pygame.event.post(pygame.Event(pygame.QUIT))

Screen.draw = draw_and_tell
main([])
"""


@contextmanager
def display():
    """Gives what to add to the environment."""
    if sys.platform != "linux" or os.environ.get("DISPLAY"):
        yield {}
        return
    server = ["Xvfb", "-displayfd", "1", "-screen", "0", "1600x1000x24", "-nolisten", "tcp"]
    with subprocess.Popen(server, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as xvfb:
        try:
            yield {"DISPLAY": f":{xvfb.stdout.readline().strip()}", "SDL_VIDEODRIVER": "x11"}
        finally:
            xvfb.terminate()


def first():
    print("| Start | First picture of | Seconds |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, display() as screen:
        caches = {"NUMBA_CACHE_DIR": f"{folder}/code", "STEADYHOLD_CACHE": f"{folder}/results"}
        environment = os.environ | screen | caches | {"PYGAME_HIDE_SUPPORT_PROMPT": "1"}
        for start in ("Nothing compiled", "Again"):
            began, command = time.perf_counter(), [sys.executable, "-c", WATCHED_WINDOW]
            with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as window:
                for shown in window.stdout:
                    print(f"| {start} | {shown.strip()} | {time.perf_counter() - began:.1f} |", flush=True)
            if window.returncode:
                sys.exit(f"The window exited with {window.returncode}.")


def opened(name):
    scenario = sh.scenario(name)
    simulation = launch(scenario)
    simulation.set_ghost(ready_controller(scenario, "none"))
    return Screen(Session(simulation))


def frame_times(screen, surface, steps_a_frame=1, frames=FRAMES, orbiting=False):
    """In milliseconds."""
    session, times = screen.session, []
    session.speed = steps_a_frame * session.simulation.scenario.dt * 64
    for _ in range(frames):
        began = time.perf_counter()
        if orbiting:
            session.view.yaw += 0.01
        session.tick(1 / 64)
        screen.draw(surface)
        times.append(1000 * (time.perf_counter() - began))
    return np.array(times)


def peak_megabytes():
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def day():
    screen, surface = opened("spinner"), pygame.Surface(LAYOUT_SIZE)
    session, simulation = screen.session, screen.session.simulation
    print("| Hours simulated | Median ms | Python objects | Peak MB |\n|---|---|---|---|")
    for hours in HOURS_SHOWN:
        while simulation.step * simulation.scenario.dt < 3600 * hours:
            session.kick(simulation)
            frame_times(screen, surface, steps_a_frame=1200, frames=2)
        median = np.median(frame_times(screen, surface))
        gc.collect()
        print(f"| {hours} | {median:.1f} | {len(gc.get_objects()):,} | {peak_megabytes():.0f} |")


def frames():
    print("| Scenario | Size | Median ms | 99th percentile ms | Frames a second |\n|---|---|---|---|---|")
    for name, size in [
        ("spinner", LAYOUT_SIZE),
        ("cartpole", LAYOUT_SIZE),
        ("spinner", (1920, 1200)),
        ("spinner", (3840, 2160)),
    ]:
        screen = opened(name)
        screen.session.simulation.advance(screen.session.simulation.span)  # Full charts are the most to draw.
        for orbiting in (False, True):
            times = frame_times(screen, pygame.Surface(size), orbiting=orbiting)
            median, worst = np.percentile(times, [50, 99])
            label = f"{name}, orbiting" if orbiting else name
            print(f"| {label} | {size[0]}x{size[1]} | {median:.1f} | {worst:.1f} | {1000 / median:.0f} |")


def main():
    parts = {part.__name__: part for part in (first, day, frames)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    for name in parser.parse_args().only:
        parts[name]()
        print()


if __name__ == "__main__":
    main()
