"""Who is in command: the controller, nobody, or a person with the arrow keys and the legend."""

import numpy as np
import pygame

from steadyhold.window.interventions import stick_action
from steadyhold.window.simulation import LiveSimulation

STICK = (
    (pygame.K_LEFT, pygame.K_RIGHT),
    (pygame.K_DOWN, pygame.K_UP),
    (pygame.K_PAGEDOWN, pygame.K_PAGEUP),
)
"""The keys that push each of the first three inputs down and up."""

_SHIFTS = {pygame.K_LSHIFT, pygame.K_RSHIFT}


class ManualControl:
    def __init__(self) -> None:
        self.mode = "auto"
        """Or "off", or "hand"."""
        self.keys: set[int] = set()
        self.pressed: str | None = None
        """The action whose entry in the legend is held down. It is obeyed in every mode."""
        self._last_order: tuple[str | None, bool] = None, False
        self._tapped_at = -1

    def toggle(self, mode: str) -> None:
        self.mode = "auto" if self.mode == mode else mode

    def steer(self, simulation: LiveSimulation, paused: bool) -> None:
        action, by_hand = order = self._order(simulation)
        rests = None, list(simulation.scenario.actions)[simulation.scenario.world.idle]
        # A tap that is shorter than a step still fires for one.
        if order == self._last_order or (
            action in rests and not paused and simulation.step == self._tapped_at
        ):
            return
        simulation.command(action, by_hand)
        if self._last_order[0] in rests:
            self._tapped_at = -1 if action in rests else simulation.step
        self._last_order = order

    def start_again(self) -> None:
        self._last_order, self._tapped_at = (None, False), -1

    def _order(self, simulation: LiveSimulation) -> tuple[str | None, bool]:
        if self.pressed is not None:
            return self.pressed, True
        if self.mode == "auto":
            return None, False
        signs = np.zeros(len(simulation.scenario.input_names))
        if self.mode == "hand":
            for row, (down, up) in enumerate(STICK[: len(signs)]):
                signs[row] = (up in self.keys) - (down in self.keys)
        return stick_action(simulation.scenario, signs, bool(self.keys & _SHIFTS)), self.mode == "hand"
