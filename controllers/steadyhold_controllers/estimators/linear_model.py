"""A world's linearization with its hardware as more state: lags, parts of a step of delay, and steady loads."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.action_sets import full_scale
from steadyhold_core.arrays import Floats, Integers
from steadyhold_sim.world import World

_ROUNDING = 1e-9
_UNSEEN = 1e-6
_SAMPLES = 256
_INPUT_ERROR = 0.1  # of full scale


class _Parts(NamedTuple):
    """Matrices that pick each part out of the state, the command, and the number 1, which follow one another."""

    features: Floats
    lagging: Floats
    earlier_command: Floats
    earlier_output: Floats
    load: Floats
    command: Floats
    one: Floats


@dataclass(frozen=True, eq=False)
class LinearModel:
    """Every quantity is a difference from its value at rest. `loaded` are the inputs that have a load state."""

    world: World
    loaded: tuple[int, ...] = ()

    @cached_property
    def plant(self) -> tuple[Floats, Floats, Floats]:
        """A, B and C of the features alone."""
        world, width = self.world, self.world.region.half_width
        a, b = world.linearized()
        nudges, outputs_of = 1e-3 * np.diag(width), world.sensors.outputs_of
        rises = outputs_of(world.resting_state + nudges) - outputs_of(world.resting_state - nudges)
        c = rises.T / (2e-3 * width)
        sources = world.sensors.sources
        c[sources >= 0] = np.eye(len(a))[sources[sources >= 0]]
        return _pruned(a, width, width), _pruned(b, width, self.input_scale), c

    @cached_property
    def input_scale(self) -> Floats:
        return full_scale((self.world.commands - self.world.rest) * self.world.actuators.gain)

    @cached_property
    def output_scale(self) -> Floats:
        return full_scale((self.plant[2] * self.world.region.half_width).T)

    @cached_property
    def delays(self) -> tuple[tuple[int, float], ...]:
        """Of the sensors and of the actuators: the whole steps, and the part of one more."""
        world = self.world
        steps = (round(delay / world.dt, 9) for delay in (world.sensors.delay, world.actuators.delay))
        return tuple((int(delay), delay % 1) for delay in steps)

    @cached_property
    def parts(self) -> _Parts:
        (_, late_reading), (_, late_command), inputs = *self.delays, np.eye(self.world.inputs)
        outputs = np.eye(len(self.output_scale))
        placings = (
            np.eye(len(self.plant[0])),
            inputs[:, self.world.actuators.lag > 0],
            inputs if late_command else inputs[:, :0],
            outputs if late_reading else outputs[:, :0],
            inputs[:, list(self.loaded)],
            inputs,
            np.eye(1),
        )
        ends = np.cumsum([placing.shape[1] for placing in placings])
        pickers = np.split(np.eye(ends[-1]), ends[:-1])
        return _Parts(*(placing @ picker for placing, picker in zip(placings, pickers, strict=True)))

    @property
    def size(self) -> int:
        return int(self.parts.one.size - self.world.inputs - 1)

    @cached_property
    def scale(self) -> Floats:
        """The usual size of each state."""
        parts, inputs = self.parts, self.parts.lagging + self.parts.earlier_command + self.parts.load
        sizes = self.world.region.half_width @ parts.features + self.output_scale @ parts.earlier_output
        return np.asarray(sizes + self.input_scale @ inputs)[: self.size]

    @cached_property
    def step(self) -> Floats:
        """The next state, from the state, the command that has come through the whole steps of delay, and 1."""
        world, parts, (a, b, c), late = self.world, self.parts, self.plant, self.delays[1][1]
        asked = world.actuators.gain[:, None] * parts.command
        demand, lag = (1 - late) * asked + late * parts.earlier_command, self.lag[:, None]
        with np.errstate(divide="ignore"):
            gap_left, gap = np.exp(-1 / lag), parts.lagging - demand
        felt = demand + (1 - gap_left) * lag * gap + parts.load
        following = (
            parts.features.T @ (a @ parts.features + b @ felt + self._drift[:, None] * parts.one)
            + parts.lagging.T @ (demand + gap_left * gap)
            + parts.earlier_command.T @ asked
            + parts.earlier_output.T @ c @ parts.features
            + parts.load.T @ parts.load
        )
        return np.asarray(following[: self.size])

    @cached_property
    def observation(self) -> Floats:
        parts, late = self.parts, self.delays[0][1]
        outputs = (1 - late) * self.plant[2] @ parts.features + late * parts.earlier_output
        return np.asarray(outputs[:, : self.size])

    @property
    def lag(self) -> Floats:
        """In steps."""
        return self.world.actuators.lag / self.world.dt

    @cached_property
    def rest_by_target(self) -> Floats:
        """[input, feature]: how what the actuators must give moves with the target."""
        (a, b, _), region = self.plant, self.world.region
        weights = (~region.is_free / region.half_width)[:, None]
        shares = np.linalg.lstsq(weights * b * self.input_scale, weights * (np.eye(len(a)) - a), _ROUNDING)[0]
        shares[np.abs(shares * region.half_width) < _UNSEEN] = 0.0
        return np.asarray(self.input_scale[:, None] * shares)

    @cached_property
    def error_covariance(self) -> Floats:
        """Of a step of the features: how far the plant is from linear where runs go, and some error in the inputs."""
        world, (a, b, _), width = self.world, self.plant, self.world.region.half_width
        states = world.region.typical(_SAMPLES)
        applied = world.actuators.gain * np.resize(world.commands, (_SAMPLES, world.inputs))
        linear = (states - world.resting_state) @ a.T + (applied - world.actuators.gain * world.rest) @ b.T
        misses = world.region.errors(world.step_from(states.T, applied.T).T - linear - self._drift)
        misses = np.nan_to_num(misses - world.region.errors(world.resting_state), posinf=0.0, neginf=0.0)
        pushes = _INPUT_ERROR * b * self.input_scale / width[:, None]
        covariance = misses.T @ misses / _SAMPLES + pushes @ pushes.T
        return np.asarray((covariance + _UNSEEN * covariance.max() * np.eye(len(a))) * np.outer(width, width))

    def unobservable(self) -> Floats:
        """An orthonormal basis, in columns and in usual sizes, of the states that never show in the outputs."""
        motion = (self.step[:, : self.size] - np.eye(self.size)) * self.scale / self.scale[:, None]
        motion /= np.abs(motion).max() or 1.0
        hidden, found = np.eye(self.size), self.observation * self.scale / self.output_scale[:, None]
        while len(found) and hidden.size:
            _, sizes, directions = np.linalg.svd(found @ hidden)
            shown = int(np.count_nonzero(sizes > _UNSEEN))
            found, hidden = directions[:shown] @ hidden.T @ motion, hidden @ directions[shown:].T
        return hidden

    def lasting_unobservable(self) -> Integers:
        """The features that matter in those states, unless such errors die out by `region.settle`."""
        region, hidden = self.world.region, self.unobservable()
        step = self.step[:, : self.size] * self.scale / self.scale[:, None]
        starts = np.ones(self.size)
        starts[: len(region.start)] = np.maximum(region.start / region.half_width, 1)
        with np.errstate(all="ignore"):
            later = np.linalg.matrix_power(hidden.T @ step @ hidden, self.world.step_at(region.settle))
            left = np.abs(hidden @ later @ hidden.T) @ starts
        return np.flatnonzero(~(left[: len(region.start)] < 0.25) & ~region.is_free)

    @cached_property
    def _drift(self) -> Floats:
        """What a step does at rest, which is nothing if the plant can rest there."""
        world, region = self.world, self.world.region
        after = world.step_from(world.resting_state[:, None], (world.actuators.gain * world.rest)[:, None]).T
        drift = (region.errors(after) - region.errors(world.resting_state))[0]
        return np.where(np.abs(drift) > _ROUNDING, drift * region.half_width, 0.0)


def _pruned(matrix: Floats, row_scale: Floats, column_scale: Floats) -> Floats:
    """Without what is only the rounding of differences."""
    return np.where(np.abs(matrix * column_scale / row_scale[:, None]) < _ROUNDING, 0.0, matrix)
