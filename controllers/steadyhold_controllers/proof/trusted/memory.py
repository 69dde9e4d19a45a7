"""The state of the whole loop at a decision, and all of a period but the plant's own motion.

The state is the features, each lagging actuator's output and the features of earlier periods. Then come the earlier
commands that late actuators or an estimator need, and the estimator's own state.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.bound_rules import EstimatorRounding
from steadyhold_controllers.proof.trusted.affine import Affine
from steadyhold_controllers.proof.trusted.intervals import (
    as_interval,
    middle_and_radius,
    variables,
    weighted_sum,
)
from steadyhold_controllers.proof.trusted.paving import grid_over
from steadyhold_core.arrays import Floats, Integers
from steadyhold_sim.estimator import Estimator
from steadyhold_sim.world import World

_PARTS_OF_A_READING = 64


@dataclass(frozen=True, eq=False)
class Memory:
    lagging: Integers
    """The inputs that lag."""
    moving: int
    """How many entries, from the first, change within a period."""
    arriving: Floats
    """From the state and then the command, it gives the command that reaches the actuators."""
    shift: Affine
    """From the state and then the command, it gives the other entries before the next reading."""
    correction: Affine
    """That reading then makes this of the whole state."""
    seen: Affine
    """The columns that the rules read."""
    start: Affine
    """The state in which a run from some features begins."""
    at_rest: Affine
    """The same, had any estimator been right."""
    scale: Floats
    """A typical size of each entry."""
    handled: tuple[Affine, Floats] | None = None
    """What an exported estimator computes with, and the box of those in which its rounding is bounded."""

    def has_slack_for(self, domain: Floats) -> bool:
        """Whether that bound holds for every state in this box.

        So it held in the step that led to such a state too: the readings were these, and nothing saturated.
        """
        if self.handled is None:
            return True
        (values, (least, most)), (middle, radius) = self.handled, middle_and_radius(*domain)
        reach = (
            abs(values.matrix) @ radius
            + abs(values.pushes).sum(axis=1)
            + values.rounding(abs(middle) + radius)
        )
        return bool(((least <= values(middle) - reach) & (values(middle) + reach <= most)).all())

    @property
    def size(self) -> int:
        return len(self.scale)


def entry_counts(world: World) -> list[int]:
    """Of each part of the state."""
    features, estimator = len(world.region.target), world.estimator
    earlier = math.ceil(round(world.sensors.delay / world.dt, 9))
    if estimator is None or estimator.period == 1:  # A reading that is held is one of an earlier period.
        earlier += world.sensors.period - 1
    counts = [features, int(np.count_nonzero(world.actuators.lag)), earlier * features]
    depth = math.ceil(round(world.actuators.delay / world.dt, 9))
    if estimator is not None:
        depth = max(depth, estimator.delay, len(estimator.history) if estimator.history.any() else 0)
    return [*counts, depth * world.inputs, len(estimator.start) if estimator else 0]


def _delayed(history: list[Floats], periods: float) -> Floats:
    """Between two periods it is a mean of both."""
    whole, part = divmod(round(periods, 9), 1)
    newer = history[int(whole)]
    return newer + part * (history[int(whole) + 1] - newer) if part else newer


def _readings(world: World, box: Floats) -> Affine:
    """What the sensors read of features in `box`. An expression is linear there, but for a bounded rest."""
    sensors = world.sensors
    weights, offset, error = np.eye(box.shape[1])[sensors.sources], sensors.bias.copy(), sensors.error_bound
    for row in np.flatnonzero(sensors.sources < 0):
        output = sensors.outputs[row]
        # On small parts of the box, intervals overstate the rest far less.
        counts = np.ones(box.shape[1], int)
        counts[output.columns] = _PARTS_OF_A_READING ** (1 / max(len(output.columns), 1))
        parts = grid_over(box, counts).transpose(1, 2, 0)
        with np.errstate(all="ignore"):
            features = variables(*parts)
            value = as_interval(output.evaluate(features))
            weights[row] = (value.slopes / middle_and_radius(*parts)[1]).mean(axis=1)
            rest = value + sensors.bias[row] - weighted_sum(weights[row], features)
            # Where it may have no value, these are NaN.
            offset[row], radius = middle_and_radius(np.min(rest.lower), np.max(rest.upper))
            error[row] += radius
    return Affine.of(weights, offset, np.diag(error))


class _Selectors(NamedTuple):
    """Each matrix picks its part out of the state and then the command. The lists begin with the newest."""

    features: list[Floats]
    lagged: Floats
    commands: list[Floats]
    filtered: Floats

    @classmethod
    def of(cls, world: World) -> "_Selectors":
        counts = entry_counts(world)
        rows = np.split(np.eye(sum(counts) + world.inputs), np.cumsum(counts))
        now, lagged, earlier, commanded, filtered, command = rows
        features, commands = earlier.reshape(-1, *now.shape), commanded.reshape(-1, *command.shape)
        return cls([now, *features], lagged, [command, *commands], filtered)

    def of_state(self, part: Floats) -> Floats:
        """From the state alone."""
        return part[:, : -len(self.commands[0])]


def memory_of(
    world: World,
    rounding: EstimatorRounding | None = None,
    *,
    is_waiting: bool = False,
    phase: int = -1,
    sensed: Floats | None = None,
) -> Memory:
    """For a period that begins `phase` periods after a reading; by default, the last before the next.

    An estimator has the `rounding` of exported code, and `is_waiting` in the first periods of a run, while a late
    sensor still shows the start. A measured expression holds for features in the box `sensed`: by default, the region.
    """
    parts, sensors, estimator = _Selectors.of(world), world.sensors, world.estimator
    region = world.region.target + np.outer([-1, 1], world.region.half_width)
    measured = _readings(world, region if sensed is None else sensed)

    def reading_at(phase: int) -> Affine:
        age = phase % sensors.period if estimator is None or estimator.period == 1 else 0
        late = _delayed(parts.features, sensors.delay / world.dt + age)
        return measured.after(Affine.of(parts.of_state(late)))

    plain = _plain(world, parts, reading_at(phase))
    if estimator is None:
        return plain
    memory = _estimating(world, estimator, parts, plain, measured, reading_at(phase + 1))
    if (phase + 1) % estimator.period:
        memory = replace(memory, correction=plain.correction)
    if rounding is not None:
        memory = _as_exported(memory, rounding, parts.of_state(parts.filtered), plain.seen)
    return replace(memory, shift=plain.shift, correction=plain.correction) if is_waiting else memory


def _plain(world: World, parts: _Selectors, reading: Affine) -> Memory:
    """The rules see the reading, and any estimator's state stays as it is."""
    actuators, (features, lagged, commands, filtered) = world.actuators, parts
    lagging, earlier = np.flatnonzero(actuators.lag), len(commands) - 1
    lift, outputs = parts.of_state(np.sum(features, axis=0)).T, parts.of_state(lagged)
    commanded = parts.of_state(np.vstack(commands)[world.inputs :])
    output, idle = (actuators.gain * world.cost.rest)[lagging], np.tile(world.commands[world.idle], earlier)
    start = Affine.of(
        lift, output @ outputs + idle @ commanded, outputs.T * output * actuators.thrust_error[lagging]
    )
    spans = np.abs(world.commands - world.cost.rest).max(axis=0)
    spans = np.where(spans > 0, spans, 1.0)
    return Memory(
        lagging=lagging,
        moving=len(features[0]) + len(lagged),
        arriving=_delayed(commands, actuators.delay / world.dt),
        shift=Affine.of(np.vstack([*features[:-1], *commands[:-1], filtered])),
        correction=Affine.of(np.eye(len(lift))),
        seen=reading,
        start=start,
        at_rest=start,
        scale=lift @ world.region.half_width + spans[lagging] @ outputs + np.tile(spans, earlier) @ commanded,
    )


def _estimating(
    world: World, estimator: Estimator, parts: _Selectors, plain: Memory, measured: Affine, following: Affine
) -> Memory:
    """For a period after which the estimator takes in the `following` reading."""
    filtered, features, same = parts.of_state(parts.filtered), len(world.region.target), plain.correction
    kept = plain.shift.matrix[: -len(filtered)]
    predicted = estimator.transition @ parts.filtered + estimator.drive @ parts.commands[estimator.delay]
    expected = Affine.of(estimator.observation @ filtered, estimator.resting_output)
    innovation = following.plus(-np.eye(len(expected.offset)), expected)
    shown = estimator.readout @ filtered
    for weights, past in zip(estimator.history, parts.commands[1:], strict=False):
        shown = shown + weights @ parts.of_state(past)
    lift, offset, pushes, _ = plain.start
    start = Affine.of(lift, offset + estimator.start @ filtered, pushes)
    # The filter's first entries are the features, measured from where the model rests.
    right, origin = filtered[:features].T, world.resting_state * estimator.filters
    own = np.abs(estimator.gain) @ abs(measured.matrix) @ world.region.half_width
    own[:features] = world.region.half_width
    return replace(
        plain,
        shift=Affine.of(np.vstack([kept, predicted]), np.append(np.zeros(len(kept)), estimator.drift)),
        correction=same.plus(filtered.T @ estimator.gain, innovation),
        seen=Affine.of(shown, estimator.offset),
        start=same.plus(filtered.T @ estimator.first_gain, innovation).after(start),
        at_rest=Affine.of(lift + right, start.offset - right @ (origin + estimator.start[:features]), pushes),
        scale=plain.scale + np.where(own > 0, own, 1.0) @ filtered,
    )


def _as_exported(memory: Memory, rounding: EstimatorRounding, filtered: Floats, reading: Affine) -> Memory:
    state = Affine.of(filtered, 0.0, np.zeros((len(filtered), reading.pushes.shape[1])))
    return replace(
        memory,
        correction=memory.correction.pushed(rounding.each_step @ filtered),
        seen=memory.seen.pushed(rounding.seen),
        start=memory.start.pushed(rounding.first_step @ filtered),
        handled=(Affine(*map(np.concatenate, zip(reading, state, strict=True))), rounding.covered),
    )
