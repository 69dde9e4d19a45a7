"""The state of the whole loop at a decision, and all of a period but the plant's own motion.

The state is the features, each lagging actuator's output and the features of earlier periods. Then come the earlier
commands that late actuators or an estimator need, and the estimator's own state.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.bound_rules import EstimatorRounding
from steadyhold_controllers.proof.trusted.intervals import (
    ROUNDING,
    UNDERFLOW,
    as_interval,
    middle_and_radius,
    variables,
)
from steadyhold_core.arrays import Floats, Integers
from steadyhold_sim.world import World


class Affine(NamedTuple):
    """`matrix @ z + offset + pushes @ d`, for any d within ±1. `terms @ |z, 1|` bounds what is summed on the way."""

    matrix: Floats
    offset: Floats
    pushes: Floats
    terms: Floats

    @classmethod
    def of(cls, matrix: Floats, offset: Floats | float = 0.0, pushes: Floats | None = None) -> "Affine":
        offset, pushes = offset + np.zeros(len(matrix)), matrix[:, :0] if pushes is None else pushes
        return cls(
            matrix, offset, pushes, np.column_stack([abs(matrix), abs(offset) + abs(pushes).sum(axis=1)])
        )

    def __call__(self, states: Floats) -> Floats:
        """For states in rows, with no pushes."""
        return np.asarray(states @ self.matrix.T + self.offset)

    def plus(self, weights: Floats, other: "Affine") -> "Affine":
        return Affine(
            self.matrix + weights @ other.matrix,
            self.offset + weights @ other.offset,
            np.hstack([self.pushes, weights @ other.pushes]),
            self.terms + abs(weights) @ other.terms,
        )

    def pushed(self, bounds: Floats) -> "Affine":
        """With each row off by up to its bound."""
        return self.plus(
            np.eye(len(bounds)), Affine.of(0 * self.matrix, 0.0, np.diag(bounds)[:, bounds != 0])
        )

    def after(self, first: "Affine") -> "Affine":
        constant = Affine.of(np.zeros((len(self.matrix), first.matrix.shape[1])), self.offset, self.pushes)
        both = constant.plus(self.matrix, first)
        terms = self.terms[:, :-1] @ first.terms
        terms[:, -1] += self.terms[:, -1]
        return both._replace(terms=terms)

    def rounding(self, extents: Floats) -> Floats:
        """Ours and the loop's, for states no larger than these rows."""
        return np.asarray(ROUNDING * (extents @ self.terms[:, :-1].T + self.terms[:, -1]) + UNDERFLOW)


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
    sensors, (middle, radius) = world.sensors, middle_and_radius(*box)
    weights, offset, error = np.eye(len(middle))[sensors.sources], sensors.bias.copy(), sensors.error_bound
    for row in np.flatnonzero(sensors.sources < 0):
        with np.errstate(all="ignore"):
            output = as_interval(sensors.outputs[row].evaluate(variables(*box[..., None])))
            weights[row] = output.slopes[:, 0] / radius
            size = output.size + abs(weights[row]) @ abs(middle) + abs(offset[row])
            offset[row] += np.sum(output.centre) - weights[row] @ middle
            # Where it may have no value its bounds are NaN, and so is the rest.
            error[row] += np.sum(
                output.error + ROUNDING * size + UNDERFLOW + 0 * (output.upper - output.lower)
            )
    return Affine.of(weights, offset, np.diag(error))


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
    counts, sensors, actuators, estimator = (
        entry_counts(world),
        world.sensors,
        world.actuators,
        world.estimator,
    )
    size, moving, inputs, lagging = sum(counts), sum(counts[:2]), world.inputs, np.flatnonzero(actuators.lag)
    # Each picks its part out of the state and the command.
    *parts, command = np.split(np.eye(size + inputs), np.cumsum(counts))
    features, outputs, earlier, commanded, filtered = parts
    history = [features, *earlier.reshape(-1, *features.shape)]
    commands = [command, *commanded.reshape(-1, *command.shape)]
    region = world.region.target + np.outer([-1, 1], world.region.half_width)
    measured = _readings(world, region if sensed is None else sensed)

    def reading_at(phase: int) -> Affine:
        age = phase % sensors.period if estimator is None or estimator.period == 1 else 0
        return measured.after(Affine.of(_delayed(history, sensors.delay / world.dt + age)[:, :size]))

    reading = reading_at(phase)
    arriving = _delayed(commands, actuators.delay / world.dt)
    shift = np.vstack([command[:0], *history[:-1], *commands[:-1], filtered])

    lift, output = np.sum(history, axis=0)[:, :size].T, (actuators.gain * world.cost.rest)[lagging]
    outputs, commanded, filtered = (part[:, :size] for part in (outputs, commanded, filtered))
    idle = np.tile(world.commands[world.idle], len(commands) - 1)
    start = Affine.of(
        lift, output @ outputs + idle @ commanded, outputs.T * output * actuators.thrust_error[lagging]
    )
    spans = np.abs(world.commands - world.cost.rest).max(axis=0)
    spans = np.where(spans > 0, spans, 1.0)
    scale = (
        lift @ world.region.half_width
        + spans[lagging] @ outputs
        + np.tile(spans, len(commands) - 1) @ commanded
    )
    same = Affine.of(np.eye(size))
    if estimator is None:
        return Memory(lagging, moving, arriving, Affine.of(shift), same, reading, start, start, scale)

    predicted, first = Affine.of(shift), len(shift) - len(filtered)
    if not is_waiting:
        shift[first:] = estimator.transition @ parts[-1] + estimator.drive @ commands[estimator.delay]
        predicted = Affine.of(shift, np.append(np.zeros(first), estimator.drift))
    innovation = reading_at(phase + 1).plus(
        -np.eye(len(sensors.bias)), Affine.of(estimator.observation @ filtered, estimator.resting_output)
    )
    shown = estimator.readout @ filtered
    for weights, past in zip(estimator.history, commands[1:], strict=False):
        shown = shown + weights @ past[:, :size]
    start = Affine.of(lift, start.offset + estimator.start @ filtered, start.pushes)
    # The filter's first entries are the features, measured from where the model rests.
    right, origin = filtered[: len(features)].T, world.resting_state * estimator.transition.any()
    own = np.abs(estimator.gain) @ abs(measured.matrix) @ world.region.half_width
    own[: len(features)] = world.region.half_width
    correction = (
        same if (phase + 1) % estimator.period else same.plus(filtered.T @ estimator.gain, innovation)
    )
    started = same.plus(filtered.T @ estimator.first_gain, innovation).after(start)
    seen, handled = Affine.of(shown, estimator.offset), None
    if rounding is not None:
        correction, started = (
            correction.pushed(rounding.each_step @ filtered),
            started.pushed(rounding.first_step @ filtered),
        )
        both = zip(
            reading, Affine.of(filtered, 0.0, np.zeros((len(filtered), len(sensors.bias)))), strict=True
        )
        seen, handled = seen.pushed(rounding.seen), (Affine(*map(np.concatenate, both)), rounding.covered)
    return Memory(
        lagging,
        moving,
        arriving,
        predicted,
        same if is_waiting else correction,
        seen,
        started,
        Affine.of(
            lift + right, start.offset - right @ (origin + estimator.start[: len(features)]), start.pushes
        ),
        scale + np.where(own > 0, own, 1.0) @ filtered,
        handled,
    )
