"""The `[inputs]` table: levels for each input, every combination of which is an action.

A range gets its ends, the resting input, and levels on each side that close in on that geometrically.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import compress, product

import numpy as np

from steadyhold_core.arrays import Floats
from steadyhold_scenarios.checking import BadValueError, index_of
from steadyhold_scenarios.schema import MOST_ACTIONS, Levels
from steadyhold_sim.world import World

InputLevels = dict[str, tuple[float, ...]]

_FINEST_MOVE = 0.25  # half-widths, before the controller can answer
_WIDEST_RATIO = 4  # between the distances of two neighbouring levels from rest
_MOST_A_SIDE = 4
_FEW_ACTIONS = 64  # There are more only where fewer would overshoot the region.


def outline(stated: Mapping[str, Levels], inputs: Sequence[str]) -> InputLevels:
    """The levels in the plant's order of inputs. A range has its ends and its middle, until levels are picked."""
    for name in stated:
        index_of("inputs", name, inputs)
    if missing := [name for name in inputs if name not in stated]:
        raise BadValueError(
            f"[inputs] lacks {', '.join(missing)}. Give an input that is not used the level 0."
        )
    levels = {
        name: tuple(np.linspace(given["min"], given["max"], 3).tolist()) if isinstance(given, dict) else given
        for name in inputs
        for given in [stated[name]]
    }
    if (count := _combinations(levels)) > MOST_ACTIONS:
        sizes = " × ".join(str(len(each)) for each in levels.values())
        raise BadValueError(
            f"[inputs] makes {sizes} = {count:,} actions, and a scenario may have {MOST_ACTIONS}. "
            "Give fewer levels, or list the combinations that are useful under [actions]."
        )
    return levels


def actions_of(levels: InputLevels) -> dict[str, Floats]:
    """Every combination, under a name such as "tx=0.5 ty=0". That leaves out inputs that give no choice."""
    named = [zip(_level_names(name, each), each, strict=True) for name, each in levels.items()]
    is_shown = [len(each) > 1 or _combinations(levels) == 1 for each in levels.values()]
    return {
        " ".join(name for name, _ in compress(choice, is_shown)): np.array([level for _, level in choice])
        for choice in product(*named)
    }


def picked_levels(outlined: InputLevels, ranges: Sequence[str], world: World) -> InputLevels:
    """Give each of the `ranges` its ends, its resting value, and levels that close in on that geometrically.

    `world` has the actions of `outlined`.
    """
    rest = dict(zip(outlined, world.rest.tolist(), strict=True))
    effect = dict(zip(outlined, _effects(world).tolist(), strict=True))
    reach = {name: max(abs(level - rest[name]) for level in outlined[name]) for name in ranges}
    # How many times finer than its reach an input's finest level should be.
    fineness = {
        name: round(max(effect[name] * reach[name] / _FINEST_MOVE, _WIDEST_RATIO), 3) for name in ranges
    }

    def ladder(name: str, rungs: int) -> tuple[float, ...]:
        least, *_, most = outlined[name]
        distances = reach[name] * np.geomspace(1, 1 / fineness[name], rungs)[1:]
        below, above = (
            distances[distances < 0.75 * side] for side in (rest[name] - least, most - rest[name])
        )
        between = np.concatenate([rest[name] - below, rest[name] + above]).tolist()
        return tuple(sorted({least, rest[name], most, *between}))

    levels = outlined | {name: ladder(name, 1) for name in ranges}
    for rungs in range(2, _MOST_A_SIDE + 1):
        for name in sorted(ranges, key=lambda name: -fineness[name]):
            finer = levels | {name: ladder(name, rungs)}
            would_overshoot = rungs == 2 and fineness[name] * _FINEST_MOVE > 1
            is_wanted = fineness[name] > _WIDEST_RATIO ** (rungs - 2)
            if is_wanted and _combinations(finer) <= (MOST_ACTIONS if would_overshoot else _FEW_ACTIONS):
                levels = finer
    return levels


def _effects(world: World) -> Floats:
    """How far a unit of each input moves the plant from its target before a controller can answer, in half-widths."""
    region, commands, rest = world.region, world.commands, world.rest
    least, most = commands.min(axis=0), commands.max(axis=0)
    nudges = 1e-3 * np.where(most - rest >= (1 - 1e-6) * (rest - least), most - rest, least - rest)
    applied = world.actuators.gain * np.vstack([rest, rest + np.diag(nudges)])
    reached = region.judged_errors(world.step_from(np.tile(region.target, (len(applied), 1)).T, applied.T).T)
    moves = np.nan_to_num(np.abs(reached[1:] - reached[0]).max(axis=1), posinf=0.0)
    periods = max(1, world.sensors.period, world.actuators.dwell.max() / world.dt)
    periods += (world.sensors.delay + world.actuators.delay) / world.dt
    return np.asarray(periods * moves / np.where(nudges == 0, 1.0, np.abs(nudges)))


def _combinations(levels: InputLevels) -> int:
    return math.prod(map(len, levels.values()))


def _level_names(name: str, levels: Sequence[float]) -> list[str]:
    """With as many digits as tell them apart."""
    spellings = (
        [f"{float(f'{level:.{digits}g}') + 0.0:.{max(digits, 6)}g}" for level in levels]
        for digits in range(4, 18)
    )
    return [f"{name}={text}" for text in next(each for each in spellings if len(set(each)) == len(each))]
