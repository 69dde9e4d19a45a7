"""The window. It draws a run and turns keys and clicks into scenario events; the simulator does the rest."""

import os

from steadyhold_core.errors import InputError

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # pygame greets on stdout, where results go.
os.environ.setdefault("SDL_WINDOWS_DPI_AWARENESS", "permonitorv2")  # Else Windows stretches and blurs it.

try:
    from pygame import IS_CE as IS_CE
except (ImportError, AttributeError) as error:  # Files of the two packages, mixed, can give either.
    raise InputError(
        "The window, its pictures and video need pygame-ce, which is missing, or was overwritten by the package "
        "pygame. Run `pip uninstall -y pygame pygame-ce`, then `pip install pygame-ce`."
    ) from error
