"""Hatching over the states that break a constraint."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pygame
from pygame import FRect

from steadyhold.window import theme
from steadyhold.window.canvas import Canvas
from steadyhold_core.arrays import Floats
from steadyhold_scenarios.scenario import Scenario
from steadyhold_sim.constraints import least_margin

_HATCH_PITCH = 5  # cells, which are two pixels wide
_FILL, _HATCH, _EDGE = 45, 130, 255


def hatch(canvas: Canvas, rect: FRect, scenario: Scenario, states_at: Callable[[Floats], Floats]) -> None:
    """`states_at` gives the state at each point of the screen, and must be affine."""
    if not scenario.constraints:
        return
    corners = states_at(np.array([rect.topleft, rect.topright, rect.bottomleft]))
    # Features that no constraint reads are left out, so that their moving does not repaint it.
    read = np.isin(np.arange(corners.shape[1]), [at for each in scenario.constraints for at in each.columns])
    area = canvas.pixels(rect)
    veil = _veil(
        scenario, tuple(np.where(read, corners, 0.0).ravel()), area.size, max(round(2 * canvas.scale), 1)
    )
    if veil is not None:
        canvas.surface.blit(veil, area)


@lru_cache(4)
def _veil(
    scenario: Scenario, corners: tuple[float, ...], size: tuple[int, int], cell: int
) -> pygame.Surface | None:
    origin, right, foot = np.reshape(corners, (3, -1))
    columns, rows = (max(side // cell, 1) for side in size)
    across, down = np.ogrid[:columns, :rows]
    states = (
        origin
        + (across[..., None] + 0.5) / columns * (right - origin)
        + (down[..., None] + 0.5) / rows * (foot - origin)
    )
    broken = least_margin(scenario.constraints, scenario.region, states) < 0
    if not broken.any():
        return None
    padded = np.pad(broken, 1, mode="edge")
    is_within = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
    veil = pygame.Surface((columns, rows), pygame.SRCALPHA)
    veil.fill(theme.BAD)
    on_hatch = (across + down) % _HATCH_PITCH == 0
    pygame.surfarray.pixels_alpha(veil)[:] = np.select(
        [~broken, ~is_within, on_hatch], [0, _EDGE, _HATCH], _FILL
    )
    return pygame.transform.smoothscale(veil, size)
