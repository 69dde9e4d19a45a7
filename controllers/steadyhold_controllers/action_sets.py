"""The structure of a set of actions: whether it is all combinations of levels, its directions, and its mirror image."""

import math
from itertools import combinations

import numpy as np

from steadyhold_core.arrays import Floats, Integers
from steadyhold_sim.world import World

_DIGITS = 6


def full_scale(commands: Floats) -> Floats:
    largest = np.abs(commands).max(axis=0)
    return np.where(largest > 0, largest, 1.0)


def has_a_choice(commands: Floats) -> bool:
    return bool(np.ptp(commands, axis=0).any())


def action_table(commands: Floats) -> tuple[list[int], Integers]:
    """The inputs that get a list each, and the action for each combination of their rising levels.

    Unless the actions are all the combinations, there are no such inputs, and the table has each action in turn.
    """
    levels, places = zip(*(np.unique(column, return_inverse=True) for column in commands.T), strict=True)
    inputs = [row for row, values in enumerate(levels) if len(values) > 1]
    shape = [len(levels[row]) for row in inputs]
    if len(inputs) < 2 or not math.prod(shape) == len(commands) == len(np.unique(commands, axis=0)):
        return [], np.arange(len(commands))
    table = np.empty(shape, np.int64)
    table[tuple(places[row] for row in inputs)] = np.arange(len(commands))
    return inputs, table


def action_coordinates(commands: Floats) -> tuple[Floats, Floats]:
    """The independent directions in which most pairs of actions differ, in rows; and each action's place along them.

    Those are the inputs themselves for thrusters on three axes, but the sum and the difference for two rotors.
    """
    points = (commands - commands.min(axis=0)) / full_scale(np.ptp(commands, axis=0)[None])
    steps = np.array([one - other for one, other in combinations(np.unique(points, axis=0), 2)])
    steps /= np.take_along_axis(steps, np.abs(steps).round(_DIGITS).argmax(axis=1)[:, None], axis=1)
    directions, counts = np.unique(steps.round(_DIGITS) + 0.0, axis=0, return_counts=True)
    basis = np.empty((0, points.shape[1]))
    for direction in directions[np.lexsort((-np.abs(directions).argmax(axis=1), counts))[::-1]]:
        if np.linalg.matrix_rank(np.vstack([basis, direction]), tol=1e-4) > len(basis):
            basis = np.vstack([basis, direction])
    places = np.linalg.lstsq(basis.T, (points - points.mean(axis=0)).T)[0].T
    return basis, places / full_scale(places)


def mirrored_actions(world: World) -> Integers | None:
    """Each action's opposite, if the plant, the starts and the cost are the same in a mirror through the target."""
    region, middle = world.region, (world.commands.min(axis=0) + world.commands.max(axis=0)) / 2
    points = (world.commands - middle) / full_scale(world.commands - middle)
    gaps = np.abs(points[:, None] + points).max(axis=2)
    opposite, costs = gaps.argmin(axis=1), world.cost.of_commands(world.commands)
    if gaps.min(axis=1).max() > 1e-6 or world.constraints or world.sensors.bias.any() or world.targets:
        return None
    states = region.typical(64)
    one, other = (
        region.errors(world.step_under_each(each.T).T).reshape(len(states), len(opposite), -1)
        for each in (states, 2 * region.target - states)
    )
    is_same = (
        np.allclose(one, -other[:, opposite], rtol=0, atol=1e-3 * np.ptp(one, axis=1).max())
        and np.allclose(costs, costs[opposite])
        and np.allclose(region.errors(region.start_centre), 0)
    )
    return opposite if is_same else None
