"""How recorded runs work their actuators. Commands are indexed [run, step], then by input if there are several."""

import numpy as np

from steadyhold_core.arrays import Flags, Floats, Integers


def cycles(firing: Flags) -> Integers:
    """How many times a thruster, closed at the start, is opened."""
    return np.asarray(firing[:, 0] + (firing[:, 1:] & ~firing[:, :-1]).sum(axis=1))


def duty(firing: Flags) -> Floats:
    return np.asarray(firing.mean(axis=1))


def one_way_impulse(torque: Floats, dt: float) -> Floats:
    """The impulse of the thruster that pushes the positive way."""
    return np.asarray(np.maximum(torque, 0.0).sum(axis=1) * dt)


def impulse_by_step(applied: Floats, counted: Flags, dt: float) -> Floats:
    """What the `counted` inputs add to the impulse in each step."""
    return np.asarray(np.abs(applied[..., counted]).sum(axis=-1) * dt)


def chatter(commands: Floats, dt: float) -> Floats:
    """Steps a minute at which some input is commanded the opposite way from the step before."""
    reversals = (commands[:, 1:] * commands[:, :-1] < 0).any(axis=2).sum(axis=1)
    return np.asarray(reversals * 60 / (commands.shape[1] * dt))


def peak_momentum(momentum: Floats) -> Floats:
    return np.asarray(np.abs(momentum).max(axis=1))


def unloads(firing: Flags, momentum: Floats, pause: int) -> Integers:
    """Bursts of thruster fire that leave the wheel with less momentum. More than `pause` idle steps end a burst."""
    counts = np.zeros(len(firing), np.int64)
    for run, (fired, held) in enumerate(zip(firing, momentum, strict=True)):
        steps = np.flatnonzero(fired)
        first = steps[np.diff(steps, prepend=-np.inf) > pause + 1]
        last = steps[np.diff(steps, append=np.inf) > pause + 1]
        counts[run] = (np.abs(held[last + 1]) < np.abs(held[first])).sum()
    return counts
