"""The runs on which a scenario's controllers are designed."""

from dataclasses import replace

import numpy as np

from steadyhold_core.errors import InputError
from steadyhold_scenarios.schema import Spec
from steadyhold_sim.effects import Retarget
from steadyhold_sim.world import World, step_at

_LEAST_STEPS, _MOST_STEPS = 500, 10**6
_SETTLING_TIMES = 4
_MOST_TARGETS = 4


def design_duration(spec: Spec, settle: float) -> float:
    """Some settling times, and where those are few steps, more of `duration` to show that a run stays."""
    return spec.synthesis.duration or max(
        _SETTLING_TIMES * settle, min(_LEAST_STEPS * spec.dt, spec.duration)
    )


def design_steps(duration: float, dt: float, source: str) -> int:
    if duration > _MOST_STEPS * dt:
        raise InputError(
            f"{source}: controllers would be made on runs of {duration:g} s, which is over "
            f"{_MOST_STEPS:,} steps of dt = {dt:g} s. Give a shorter synthesis.duration; its default "
            f"is {_SETTLING_TIMES} times region.settle."
        )
    return max(step_at(duration, dt), 1)


def design_world(world: World, steps: int, settle_steps: int) -> World:
    """Runs of so many `steps`, and then the targets in turn, but no other events."""
    targets = world.targets
    if len(targets) > _MOST_TARGETS:  # Of many, those at the ends of their range.
        ends = np.argmin(targets, axis=0), np.argmax(targets, axis=0)
        targets = [targets[place] for place in np.unique(ends)[:_MOST_TARGETS]]
    span = max(steps // 2, 2 * settle_steps)
    events = tuple((span * number, Retarget(target)) for number, target in enumerate(targets, 1))
    steps = span * (len(events) + 1) if events else steps
    return replace(world, events=events, limits=(), is_for_design=True, steps=steps)
