"""Whether a window can be opened. Where the system plainly has no display, this needs no pygame."""

import os
import sys
from importlib import import_module


def has_display() -> bool:
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return False  # SDL's own search would write to stderr.
    import_module("steadyhold.window")  # It sets pygame up, or says how to repair it.
    import pygame

    try:
        pygame.display.init()
    except pygame.error:
        return False
    return pygame.display.get_driver() not in ("offscreen", "dummy")
