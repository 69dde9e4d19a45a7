"""The state of the whole loop at a decision, and all of a period but the plant's own motion.

The state is the features, each lagging actuator's output and the features of earlier periods. Then come the earlier
commands that late actuators or an estimator need, and the estimator's own state.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.proof.trusted.intervals import ROUNDING, UNDERFLOW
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

    @property
    def size(self) -> int:
        return len(self.scale)


def entry_counts(world: World) -> list[int]:
    """Of each part of the state."""
    features, estimator = len(world.region.target), world.estimator
    earlier = math.ceil(round(world.sensors.delay / world.dt, 9))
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


def memory_of(world: World, is_waiting: bool = False) -> Memory:
    """An estimator `is_waiting` in the first periods of a run, while a late sensor still shows the start."""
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
    sensed = _delayed(history, sensors.delay / world.dt)[sensors.sources, :size]
    arriving = _delayed(commands, actuators.delay / world.dt)
    reading = Affine.of(sensed, sensors.bias, np.diag(sensors.error_bound))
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
    innovation = reading.plus(
        -np.eye(len(sensed)), Affine.of(estimator.observation @ filtered, estimator.resting_output)
    )
    shown = estimator.readout @ filtered
    for weights, past in zip(estimator.history, commands[1:], strict=False):
        shown = shown + weights @ past[:, :size]
    start = Affine.of(lift, start.offset + estimator.start @ filtered, start.pushes)
    # The filter's first entries are the features, measured from where the model rests.
    right, origin = filtered[: len(features)].T, world.resting_state * estimator.transition.any()
    own = np.abs(estimator.gain) @ world.region.half_width[sensors.sources]
    own[: len(features)] = world.region.half_width
    return Memory(
        lagging,
        moving,
        arriving,
        predicted,
        same if is_waiting else same.plus(filtered.T @ estimator.gain, innovation),
        Affine.of(shown, estimator.offset),
        same.plus(filtered.T @ estimator.first_gain, innovation).after(start),
        Affine.of(lift + right, start.offset - right @ (origin + estimator.start[: len(features)])),
        scale + np.where(own > 0, own, 1.0) @ filtered,
    )
