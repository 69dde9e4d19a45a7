"""The steady-state Kalman filter of a world, and the predictor that carries its estimate through the dead time."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from steadyhold_controllers.estimators.linear_model import LinearModel
from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_sim.estimator import MOST_PREDICTED_STEPS, Estimator
from steadyhold_sim.world import World

_LEAST_NOISE = 1e-5  # of an output's usual size
_DAMPING = 1 - 1e-6  # Makes a state that no output shows, and that does not matter, harmless.
_LEAST_GAIN = 1e-5  # beside the largest for that state
_LOAD_LEFT = 0.1  # An error in a load falls to this share
_LOAD_SETTLES = 2  # within so many times `region.settle`.
_MOST_QUICKENINGS = 16
_LEAST_LOAD = 0.05  # of full scale, where nothing states how large a load may be
_LEAST_SHOWN = 0.02  # of full scale. A resting level that moves less is of no use to a controller.


@dataclass(frozen=True, eq=False)
class EstimatorDesign:
    """`estimates_load` is None where the world decides."""

    world: World
    features: tuple[str, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    estimates_load: bool | None = None

    def as_measured(self) -> Estimator:
        """Where every feature is measured: the readings as they are, beside the last commands."""
        world, count = self.world, len(self.features)
        dwell, same, zeros = world.actuators.dwell_steps(world.dt), np.eye(count), np.zeros(count)
        shows_last = ((world.cost.switch > 0) | (dwell > 1)) & (np.ptp(world.commands, axis=0) > 0)
        readout = np.eye(count + shows_last.sum(), count)
        last = np.vstack([np.zeros((count, world.inputs)), np.eye(world.inputs)[shows_last]])
        return Estimator(
            *(world.dt, self.features, self.inputs, self.outputs, world.action_names, world.commands),
            idle=world.idle,
            target=world.region.target,
            start=zeros,
            drift=zeros,
            transition=0 * same,
            drive=np.zeros((count, world.inputs)),
            resting_output=zeros,
            observation=same,
            first_gain=same,
            gain=same,
            offset=np.zeros(len(readout)),
            retarget=-readout,
            readout=readout,
            history=last[None],
            delay=0,
            wait=0,
            period=1,
            wraps=world.region.wraps,
            output_wraps=np.zeros(count, bool),
            rest_reach=np.zeros(world.inputs),
            dwell=dwell,
            shows_last=shows_last,
        )

    def check(self) -> None:
        world, model = self.world, LinearModel(self.world)
        if (steps := sum(whole for whole, _ in model.delays)) > MOST_PREDICTED_STEPS:
            raise InputError(
                f"The delays add up to {steps:,} steps, and an estimator predicts up to {MOST_PREDICTED_STEPS:,}. "
                "Lengthen dt."
            )
        if not all(np.isfinite(matrix).all() for matrix in model.plant):
            raise InputError(
                f"No estimator for {world.plant.name}: it, or one of sensors.measures, has no value near the target."
            )
        if hidden := [self.features[column] for column in model.lasting_unobservable()]:
            raise InputError(
                f"{', '.join(hidden)} cannot be observed from {', '.join(self.outputs)}: near the target an error "
                f"there never shows in the readings, nor dies out by region.settle. Add {hidden[0]} to "
                "sensors.measures, or an output that depends on it."
            )
        if len(set(names := self._predictor.names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise InputError(
                f"The estimator adds a column named {twice}, which is a feature. Rename that feature."
            )

    def filtering(self, model_error: float, load_drift: float) -> Estimator:
        """The process noise is the stated disturbance, and `model_error` times the model's likely error.

        A load is taken to wander by `load_drift` times its size in `region.settle`, or by more if it would then
        be found too slowly.
        """
        model, period = self.model, self.world.sensors.period
        step = np.linalg.matrix_power(model.step[:, : model.size], period)
        loads, readings = len(model.loaded), _LOAD_SETTLES * self._settle // period + 1
        for _ in range(_MOST_QUICKENINGS):
            gain = self._gain(self.covariance(model_error, load_drift))
            errors = np.linalg.matrix_power(step - gain @ model.observation @ step, readings)
            if not loads or np.abs(errors.diagonal()[-loads:]).max() <= _LOAD_LEFT:
                break
            load_drift *= 2.5
        return replace(self._predictor, gain=gain)

    def covariance(self, model_error: float, load_drift: float) -> Floats:
        """Of the filter's error just before a reading, by the Riccati equation."""
        from scipy.linalg import solve_discrete_are

        model, world, size = self.model, self.world, self.model.size
        features, load = model.parts.features[:, :size], model.parts.load[:, :size]
        pushes = model.plant[1] * world.disturbance.deviation
        noise = features.T @ (pushes @ pushes.T + model_error**2 * model.error_covariance) @ features
        noise += np.diag((load_drift * self._load_size @ load) ** 2) / self._settle
        sizes, output_scale = np.outer(model.scale, model.scale), model.output_scale[:, None]
        one_step = model.step[:, :size] * model.scale / model.scale[:, None]
        step, between = np.eye(size), np.zeros((size, size))
        for _ in range(world.sensors.period):
            step, between = one_step @ step, one_step @ between @ one_step.T + noise / sizes
        observation = model.observation * model.scale / output_scale
        rest = observation.T, (between + between.T) / 2, self._sensor_noise / output_scale**2
        for damping in (1.0, _DAMPING):
            try:
                return np.asarray(solve_discrete_are(damping * step.T, *rest) * sizes)
            except (np.linalg.LinAlgError, ValueError):
                continue
        raise InputError(
            f"No Kalman filter for {world.plant.name} with estimator.model_error = {model_error:g}. "
            "Raise that, leave it out, or measure more."
        )

    @cached_property
    def model(self) -> LinearModel:
        """With a load on each input that may have one, as far as the outputs can tell those apart."""
        model = LinearModel(self.world)
        hidden = model.unobservable().shape[1]
        for row in np.flatnonzero(self._load_size).tolist():
            larger = LinearModel(self.world, (*model.loaded, row))
            model = larger if larger.unobservable().shape[1] == hidden else model
        return model

    @property
    def _settle(self) -> int:
        return self.world.step_at(self.world.region.settle)

    @cached_property
    def _load_size(self) -> Floats:
        """A wrong gain or parameter is a load in proportion to the resting input. So is what is not linear in it."""
        world, scale = self.world, LinearModel(self.world).input_scale
        doubt = world.actuators.thrust_error + world.dispersion.max(initial=0.0)
        size = world.load + doubt * np.abs(world.actuators.gain * world.rest)
        if self.estimates_load or world.targets:
            size = np.maximum(size, _LEAST_LOAD * scale)
        return np.where((self.estimates_load is not False) & (world.actuators.gain != 0), size, 0.0)

    @cached_property
    def _sensor_noise(self) -> Floats:
        sensors, least = self.world.sensors, _LEAST_NOISE * self.model.output_scale
        return np.diag(np.maximum(sensors.noise.deviation**2 + sensors.quantum**2 / 12, least**2))

    def _gain(self, covariance: Floats) -> Floats:
        observation = self.model.observation
        innovation = observation @ covariance @ observation.T + self._sensor_noise
        gain = np.linalg.solve(innovation, observation @ covariance).T
        moves = np.abs(gain) * np.sqrt(innovation.diagonal())
        return np.where(moves < _LEAST_GAIN * moves.max(axis=1, keepdims=True), 0.0, gain)

    @cached_property
    def _predictor(self) -> Estimator:
        """All but the steady gain."""
        model, world, plain, region = self.model, self.world, self.as_measured(), self.world.region
        parts, size, ((wait, _), (late, _)) = model.parts, model.size, model.delays
        transition, drive = model.step[:, :size], model.step[:, size:-1]
        drift = model.step[:, -1] - drive @ world.rest
        readout, retarget, rest_reach = self._shown()
        offset, history = np.append(world.resting_state, world.rest[rest_reach > 0]), []
        with np.errstate(all="ignore"):
            for _ in range(wait + late):
                history.append(readout @ drive)
                offset, readout = offset + readout @ drift, readout @ transition
        if not np.isfinite(readout).all():
            raise InputError(f"No estimator for {world.plant.name}: it runs away within the delay.")
        lasts = plain.history[0, plain.last_columns]
        past = np.zeros((max(len(history), 1), len(offset) + len(lasts), world.inputs))
        past[: len(history), : len(offset)] = np.reshape(history, (len(history), len(offset), world.inputs))
        past[0, len(offset) :] = lasts
        from_features = (parts.features.T + parts.earlier_output.T @ model.plant[2])[:size]
        spread = from_features * np.maximum(region.start, region.half_width)
        given = world.actuators.gain * (np.array([world.cost.rest, world.commands[world.idle]]) - world.rest)
        start = (given[0] @ parts.lagging + given[1] @ parts.earlier_command)[:size]
        below: Any = (0, len(lasts)), (0, 0)
        return replace(
            plain,
            start=start + from_features @ (region.start_centre - world.resting_state),
            drift=drift,
            transition=transition,
            drive=drive,
            resting_output=world.sensors.outputs_of(world.resting_state[None])[0],
            observation=model.observation,
            first_gain=self._gain(spread @ spread.T),
            offset=np.pad(offset, below[0]),
            retarget=np.pad(retarget, below),
            readout=np.pad(readout, below),
            history=past,
            delay=wait + late,
            wait=wait,
            period=world.sensors.period,
            output_wraps=world.sensors.by_output(region.wraps),
            rest_reach=rest_reach,
        )

    def _shown(self) -> tuple[Floats, Floats, Floats]:
        """The features and the resting levels from the state, and from the target's shift; and how far those move.

        With a lag of τ, x + τ dx/dt obeys the plant's own equations with no lag, so that is what is shown.
        """
        model, world, (a, b, _) = self.model, self.world, self.model.plant
        parts, late, same = model.parts, model.delays[1][1], np.eye(len(a))
        lead = (model.lag.min() + late) * (a - same)
        pending = model.lag[:, None] * (parts.lagging + parts.load)
        pending += late * (parts.earlier_command + parts.load)
        features = (same + lead) @ parts.features + b @ pending
        by_target = -same - lead - b * (model.lag + late) @ model.rest_by_target
        shifts = np.array([world.region.target, *world.targets]) - world.region.target
        reach = np.abs(shifts @ model.rest_by_target.T).max(axis=0) + self._load_size * parts.load.any(axis=1)
        rows = reach > _LEAST_SHOWN * model.input_scale
        per_gain = 1 / np.where(rows, world.actuators.gain, 1.0)
        readout = np.vstack([features, -(per_gain[:, None] * parts.load)[rows]])[:, : model.size]
        retarget = np.vstack([by_target, (per_gain[:, None] * model.rest_by_target)[rows]])
        return readout, retarget, np.where(rows, reach * np.abs(per_gain), 0.0)
