"""The plant alone, under given commands."""

from dataclasses import replace

import numpy as np

from steadyhold_core.arrays import Floats
from steadyhold_core.errors import PlantError
from steadyhold_sim.world import World


def propagate_world(world: World, state: Floats, commands: Floats, dt: float) -> Floats:
    """Hold each row of `commands` for `dt`; N of them give N + 1 states."""
    unbounded = replace(world.region, abort=np.full_like(world.region.abort, np.inf))
    integrator = replace(world, dt=dt, steps=len(commands), region=unbounded).integrator
    integration = integrator.start(state[:, None], np.zeros((1, world.inputs, 1)))
    states = np.empty((len(commands) + 1, len(state)))
    states[0] = state
    for step, command in enumerate(commands):
        integration.motion.forcing[0, :, 0] = command
        for fault in integration.advance():
            raise PlantError(f"{fault.at(step, dt)}.")
        states[step + 1] = integration.motion.state[:, 0]
    return states
