"""What the loop counts: the periods since a reading, and until each input may change. Each mode has a polytope."""

from typing import NamedTuple

import numpy as np

from steadyhold_sim.hardware.dwell import keep_dwell, start_dwell
from steadyhold_sim.world import World

MOST_MODES = 200


class Mode(NamedTuple):
    phase: int
    """The periods since the last reading."""
    last: int
    """The action in force, if any input has a dwell."""
    waits: tuple[int, ...]
    """For each input, the periods until it may change."""


class Transitions(NamedTuple):
    """Those out of one mode."""

    phase: int
    applied: tuple[int, ...]
    """For each action that is asked for, the one that the actuators take,"""
    following: tuple[int, ...]
    """and the number of the next mode."""


def transitions(world: World) -> list[Transitions]:
    """For each mode that a run can reach, from the one that it starts in. The list ends once it is too long."""
    count, steps = len(world.commands), world.actuators.dwell_steps(world.dt)
    dwell = start_dwell(steps, world.commands, count)
    modes, found = [Mode(0, world.idle, (0,) * len(dwell.wait))], list[Transitions]()
    while len(found) < len(modes) and len(found) <= MOST_MODES:
        phase, last, waits = modes[len(found)]
        applied, lasts = np.arange(count, dtype=np.int32), np.full(count, last, np.int32)
        if waits:
            dwell.wait[:] = np.array(waits)[:, None]
            keep_dwell(dwell, lasts, applied)
            lasts = applied
        after = [
            Mode((phase + 1) % world.sensors.period, action, tuple(left))
            for action, left in zip(lasts.tolist(), dwell.wait.T.tolist(), strict=True)
        ]
        modes = list(dict.fromkeys(modes + after))
        found.append(Transitions(phase, tuple(applied.tolist()), tuple(map(modes.index, after))))
    return found
