"""Where one period can take a box of states: an enclosure of the continuous flow.

Each substep of length h starts by finding a tube Z that holds X + [0, h] f(Z), so that the flow cannot leave it.
On Z the plant is linear but for a bounded rest: f(x) = c + A (x − z) ± r. The first four terms of that linear
system's series then differ from the flow by at most h⁵/5! |A|⁴ max|f|.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from steadyhold_controllers.proof.trusted.intervals import (
    ROUNDING,
    Interval,
    NotOnIntervalsError,
    as_interval,
    between,
    exactly,
    middle_and_radius,
    variables,
    weighted_sum,
)
from steadyhold_core.arrays import Floats
from steadyhold_sim.plants.plant import Vector, named
from steadyhold_sim.plants.user import probe
from steadyhold_sim.world import World

_TUBE_TRIES = 12
_TUBE_ROOM = 0.1
_LANES_AT_ONCE = 4096
_STATES_COMPARED = 64
_LONGEST_STEP_IN_TIME_CONSTANTS = 0.6

Rates = Callable[[Sequence[Interval]], list[Interval]]


class Flows(NamedTuple):
    """For each box, in rows: x ends the period within `error` of `centre + slopes @ (x - middle)`.

    On the way each feature strays at most `bulge` beyond its values at the two ends. Both bounds leave room for
    the rounding of that formula, and are infinite where no enclosure was found.
    """

    middle: Floats
    centre: Floats
    slopes: Floats
    error: Floats
    bulge: Floats
    heading: Floats
    """1 for a feature that never falls on the way, −1 for one that never rises, or else 0."""


def enclose_flows(world: World, lower: Floats, upper: Floats, commands: Floats) -> Flows:
    """Enclose a period from each box under its command (all in rows), for every disturbance and dispersion."""
    parts, substeps = [], enclosure_steps(world)
    compare_with_numbers(world, *samples_of(lower, upper, commands))
    for first in range(0, len(lower), _LANES_AT_ONCE):
        lanes = slice(first, first + _LANES_AT_ONCE)
        with np.errstate(all="ignore"):
            parts.append(
                enclose(
                    world, substeps, _rates_under(world, commands[lanes].T), lower[lanes].T, upper[lanes].T
                )
            )
    return Flows(*(np.ascontiguousarray(np.concatenate(part)) for part in zip(*parts, strict=True)))


def enclosure_steps(world: World) -> int:
    """How many steps a period is enclosed in. Too few would only make the enclosure wide."""
    if world.plant.is_map:
        return 1
    region = world.region
    faces = region.start_centre + np.vstack([np.diag(region.start), -np.diag(region.start)])
    fastest = max(
        _fastest_rate(world, state, command)
        for state in (region.target, *faces)
        for command in world.commands
    )
    fastest = max([fastest, *(1 / lag for lag in world.actuators.lag if lag)])
    return max(math.ceil(world.dt * fastest / _LONGEST_STEP_IN_TIME_CONSTANTS), world.least_substeps)


def _fastest_rate(world: World, state: Floats, command: Floats) -> float:
    # Wide differences, so that a jump in the function does not read as stiffness.
    sizes, slope = world.region.half_width / 2, partial(world.plant.slope, parameters=world.parameters)
    try:
        changes = [slope(state + nudge, command) - slope(state - nudge, command) for nudge in np.diag(sizes)]
        return float(np.abs(np.linalg.eigvals(np.array(changes).T / (2 * sizes))).max())
    except Exception:  # The enclosure will be undefined there.
        return 0.0


def samples_of(lower: Floats, upper: Floats, commands: Floats) -> tuple[Floats, Floats]:
    """States all over these boxes, many of them on a face, and the command of each."""
    random = np.random.default_rng(0)
    rows = random.integers(len(lower), size=_STATES_COMPARED)
    shares = random.uniform(-0.25, 1.25, lower[rows].shape).clip(0, 1)
    return lower[rows] + shares * (upper[rows] - lower[rows]), commands[rows]


def compare_with_numbers(world: World, states: Floats, commands: Floats) -> None:
    """Refuse a function that is another one on intervals, as `isinstance` or randomness can make it."""
    with np.errstate(all="ignore"):
        state, inputs = ([exactly(row) for row in table.T] for table in (states, commands))
        rates = _rates(world, inputs, named(world.parameters), state)
    numbers = probe(world.plant, states, commands, world.parameters).rates
    lower, upper = (rows_of(rates, part, numbers.T.shape).T for part in ("lower", "upper"))
    agrees = ((lower <= numbers) & (numbers <= upper)).all(axis=1)
    if not (agrees | np.isnan(lower + upper).any(axis=1)).all():  # Where it is undefined, nothing is proved.
        raise NotOnIntervalsError("it gives other results there than on numbers, or draws random ones")


def _rates(world: World, inputs: Sequence[Interval], p: Vector, state: Sequence[Interval]) -> list[Interval]:
    refusal, failure = NotOnIntervalsError.latest, None
    for function in world.plant.forms:
        refusal.set(None)
        try:
            found = function(np.array(state, dtype=object), np.array(inputs, dtype=object), p)
            if refusal.get() is None:
                return [as_interval(rate) for rate in found]
        except Exception as error:  # A user's function can raise anything.
            failure = error
    raise NotOnIntervalsError(refusal.get() or f"it raises {failure!r}") from failure


def _rates_under(world: World, commands: Floats) -> Rates:
    """Each disturbance is one more variable within a call, so that a plant may use its input many times."""
    features, plant, pushes = len(world.region.target), plant_rates(world), world.disturbance.uniform
    inputs, pushed = demands(world, list(map(exactly, commands))), np.flatnonzero(pushes)
    for row, own in zip(pushed, np.eye(features + len(pushed))[features:, :, None], strict=True):
        inputs[row] += Interval(-pushes[row], pushes[row], 0.0, pushes[row] * own, 0.0)

    def widened(x: Interval) -> Interval:
        return Interval(x.lower, x.upper, x.centre, np.pad(x.slopes, [(0, len(pushed)), (0, 0)]), x.error)

    def narrowed(x: Interval) -> Interval:
        error = x.error + (1 + ROUNDING) * np.abs(x.slopes[features:]).sum(axis=0)
        return Interval(x.lower, x.upper, x.centre, x.slopes[:features], error)

    return lambda state: list(map(narrowed, plant(inputs, list(map(widened, state)))))


def demands(world: World, commands: Sequence[Interval]) -> list[Interval]:
    """What the actuators make of each input's command, in the end."""
    parts = zip(commands, world.actuators.gain, world.actuators.thrust_error, strict=True)
    return [command * gain * (1 + between(-error, error)) for command, gain, error in parts]


def plant_rates(world: World) -> Callable[[Sequence[Interval], Sequence[Interval]], list[Interval]]:
    """The features' rates of change, given the inputs and the features, for every dispersion."""
    spreads = iter(world.dispersion)

    def dispersed(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(dispersed, value))
        spread = next(spreads)
        return value * (1 + between(-spread, spread)) if spread else value

    p = named({name: dispersed(value) for name, value in world.parameters.items()})
    return lambda inputs, state: _rates(world, inputs, p, state)


def enclose(world: World, substeps: int, rates: Rates, lower: Floats, upper: Floats) -> Flows:
    state, step = variables(lower, upper), as_interval(world.dt) / substeps
    slowest, fastest = np.zeros_like(lower), np.zeros_like(lower)
    for _ in range(substeps):
        if world.plant.is_map:  # It goes straight to the next state. Adding zero gives a constant its lanes.
            state = [after + 0.0 * x for after, x in zip(rates(state), state, strict=True)]
            continue
        state, (least, most) = _substep(rates, state, step, lower.shape)
        slowest, fastest = np.minimum(slowest, least), np.maximum(fastest, most)
    middle, radius = middle_and_radius(lower, upper)
    centre, error, size = (rows_of(state, part, lower.shape) for part in ("centre", "error", "size"))
    slopes = np.array([np.broadcast_to(x.slopes, lower.shape) / radius for x in state])
    # To stray beyond both ends a feature must go out and come back, each at no more than its greatest speed.
    bulge = np.where(slowest * fastest == 0, 0.0, world.dt * fastest * slowest / (slowest - fastest))
    room = ROUNDING * (size + abs(middle) + radius + bulge)
    found = np.isfinite(room + rows_of(state, "lower", lower.shape)).all(axis=0)
    return Flows(
        middle.T,
        np.where(found, centre, 0.0).T,
        np.where(found, slopes, 0.0).transpose(2, 0, 1),
        np.where(found, error + room, np.inf).T,
        np.where(found, bulge + room, np.inf).T,
        np.where(found & (not world.plant.is_map), np.where(slowest == 0, 1.0, -1.0 * (fastest == 0)), 0.0).T,
    )


def _substep(
    rates: Rates, state: list[Interval], step: Interval, shape: tuple[int, ...]
) -> tuple[list[Interval], tuple[Floats, Floats]]:
    """The state after `step`, and the bounds of its rate of change on the way."""
    lower, upper, on_tube = _tube(rates, state, step, shape)
    middle, radius = middle_and_radius(lower, upper)
    # Any matrix serves, so long as the rest is measured from the one that is used.
    matrix = [np.broadcast_to(rate.slopes, shape) / radius for rate in on_tube]
    rest = [rate.error + ROUNDING * rate.size for rate in on_tube]

    def times_matrix(vector: list[Interval]) -> list[Interval]:
        return [weighted_sum(row, vector) for row in matrix]

    offsets = times_matrix([x - exactly(z) for x, z in zip(state, middle, strict=True)])
    first = [exactly(f.centre) + x + between(-r, r) for f, x, r in zip(on_tube, offsets, rest, strict=True)]
    least, most = rows_of(on_tube, "lower", shape), rows_of(on_tube, "upper", shape)
    series = [between(-speed, speed) for speed in np.maximum(-least, most)]
    for order in (5, 4, 3, 2):
        series = [v + step / order * w for v, w in zip(first, times_matrix(series), strict=True)]
    return [x + step * w for x, w in zip(state, series, strict=True)], (least, most)


def _tube(
    rates: Rates, state: list[Interval], step: Interval, shape: tuple[int, ...]
) -> tuple[Floats, Floats, list[Interval]]:
    """A box that holds the substep strictly inside it (NaN if none is found), and the plant's function on it."""
    lower, upper, until = (
        rows_of(state, "lower", shape),
        rows_of(state, "upper", shape),
        between(0.0, step.upper),
    )
    start = [between(x.lower, x.upper) for x in state]
    widths = upper - lower
    for _ in range(_TUBE_TRIES):
        on_tube = rates(variables(lower, upper))
        swept = [x + until * between(f.lower, f.upper) for x, f in zip(start, on_tube, strict=True)]
        least, most = rows_of(swept, "lower", shape), rows_of(swept, "upper", shape)
        holds = ((lower < least) & (most < upper)).all(axis=0)
        if (holds | np.isnan(least + most).any(axis=0)).all():
            break
        # In proportion to the motion: a wide box that barely moves needs little, and may end near a kink.
        room = _TUBE_ROOM * (most - least - 0.99 * widths)
        lower, upper = np.where(holds, lower, least - room), np.where(holds, upper, most + room)
    return np.where(holds, lower, np.nan), np.where(holds, upper, np.nan), on_tube


def rows_of(values: Sequence[Interval], part: str, shape: tuple[int, ...]) -> Floats:
    return np.array([np.broadcast_to(getattr(value, part), shape[1:]) for value in values])
