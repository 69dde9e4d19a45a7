"""A batch of runs under way. A single run is a batch of one."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from steadyhold_core.arrays import EVERY, Chosen, Floats, Integers, aligned
from steadyhold_core.errors import PlantError
from steadyhold_core.jit.packing import Packed
from steadyhold_sim import effects
from steadyhold_sim.hardware.dwell import start_dwell
from steadyhold_sim.hardware.noise import DISPERSION, run_keys, spread
from steadyhold_sim.loop.driver import BatchLoop
from steadyhold_sim.loop.estimating import NO_ESTIMATOR, start_estimator
from steadyhold_sim.loop.policy import Policy
from steadyhold_sim.loop.stages import UNRECORDED, Lanes, Trace
from steadyhold_sim.metrics.margins import read_margins, start_margins
from steadyhold_sim.metrics.setpoints import Responses, start_responses
from steadyhold_sim.metrics.tallied import Metrics, read_metrics
from steadyhold_sim.metrics.tally import see_jump, start_tally
from steadyhold_sim.plants.plant import Parameters, flattened
from steadyhold_sim.world import World

LANES = 2064
"""Runs a batch: enough to spread the cost of starting one, few enough to stay in the processor's cache.

Rows that are a power of two apart would crowd the same lines of it.
"""

_STEPS_A_CALL = 4096  # Compiled code cannot be interrupted, so it returns this often.


class Batch:
    """The runs numbered `runs` of `seed`, from their drawn starts or from the (runs, features) array `starts`."""

    def __init__(
        self,
        world: World,
        policy: Policy,
        seed: int | Integers,
        runs: ArrayLike,
        starts: Floats | None = None,
    ):
        self.world, self.policy, self.seed = world, policy, seed
        self.runs = np.array(runs, np.int64)
        count, keys, region = len(self.runs), run_keys(seed, self.runs), world.region
        if starts is None:
            starts = world.draw_starts(keys)
        actuators = world.actuators.start(world.commands, world.cost.rest, world.load, keys, world.dt)
        tally = start_tally(world, count)
        state = np.asarray(world.plant.state_of(region.wrapped(starts).T), float)
        self._integration = world.integrator.start(
            state, actuators.forcing, tally.alive, traced=bool(world.constraints)
        )
        motion = self._integration.motion
        motion.waypoints[:] = motion.features[:] = np.asarray(world.plant.features(state))
        self.faults: dict[int, str] = {}
        """For each lane whose run ended where the plant's equations do not hold, the step and the cause."""
        self.nominal = np.empty(count, object)
        """Each lane's parameters, before its dispersion."""
        self._pending = deque(world.events)
        self.memory = aligned(np.zeros((policy.memory_rows, count)))
        self.estimator = policy.estimator or world.estimator
        estimating = NO_ESTIMATOR
        if self.estimator is None:
            readings = measured = aligned(np.zeros((len(world.sensors.bias), count)))
        else:
            estimating = start_estimator(self.estimator, world.commands[world.idle], count)
            readings, measured = estimating.readings, estimating.seen
        sensors = world.sensors.start(motion.features, region, world.dt)
        self.lanes = Lanes(
            step=np.zeros(1, np.int64),
            may_be_overridden=np.zeros(1, bool),
            counters=aligned(keys),
            override=np.full(count, -1, np.int32),
            motion=motion,
            spread=spread(world.dispersion, keys, DISPERSION),
            sensed=sensors.outputs if len(sensors.outputs) else motion.features,
            readings=readings,
            measured=measured,
            action=np.full(count, world.idle, np.int32),
            applied=aligned(np.zeros((world.inputs, count))),
            disturbance=world.disturbance.start(count),
            sensors=sensors,
            actuators=actuators,
            dwell=start_dwell(world.actuators.dwell_steps(world.dt), world.commands, count),
            estimator=estimating,
            tally=tally,
            margins=start_margins(world, count),
            response=start_responses(len(region.target), count),
        )
        self._responses = Responses(world, tally, self.lanes.response)
        self.set_parameters(world.parameters)
        self._packed_tally: Any = Packed(tally)
        self.packed: Any = Packed(self.lanes, [self._integration.packed, self._packed_tally])
        self._loop = BatchLoop(policy, self._integration, self.memory, self.packed)

    @property
    def step(self) -> int:
        return int(self.lanes.step[0])

    @property
    def is_running(self) -> bool:
        return bool(np.count_nonzero(self.lanes.tally.alive))

    def set_policy(self, policy: Policy) -> None:
        """Go on under another policy, which takes over the memory."""
        self.policy = policy
        self._loop.set_policy(policy)

    def set_parameters(self, parameters: Parameters, chosen: Chosen = EVERY) -> None:
        """Change the plant's nominal parameters; each run keeps its own dispersion about them."""
        self.nominal[chosen] = parameters
        self.lanes.motion.parameters[:, chosen] = (
            flattened(parameters)[:, None] * self.lanes.spread[:, chosen]
        )

    def apply(self, effect: effects.Effect, chosen: Chosen = EVERY) -> None:
        """Act on the `chosen` lanes, which are all at one step of their runs."""
        lanes, actuators, sensors = self.lanes, self.lanes.actuators, self.lanes.sensors
        match effect:
            case effects.Kick(change):
                self._kick(change, chosen)
            case effects.Confine(row, least, most):
                actuators.ideal[row] = False
                for bounds in (actuators.least, actuators.most):  # An earlier fault stays.
                    bounds[row, chosen] = np.clip(bounds[row, chosen], least, most)
            case effects.Weaken(row, sign, factor):
                actuators.ideal[row] = False
                for direction, strength in zip((1, -1), actuators.strength, strict=True):
                    if direction * sign >= 0:
                        strength[row, chosen] *= factor
            case effects.Freeze(row):
                sensors.may_be_frozen[row] = sensors.frozen[row, chosen] = True
                sensors.stale[row, chosen] = lanes.readings[row, chosen] + sensors.shift[row]
            case effects.SetParameters(values):
                self.set_parameters({**self.nominal[chosen][0], **values}, chosen)
            case effects.ScaleNoise(of_sensors, factor):
                (sensors.noise if of_sensors else lanes.disturbance).scale[chosen] = factor
            case effects.Retarget(target):
                self._retarget(target)
            case effects.Override(action):
                lanes.may_be_overridden[0] = True
                lanes.override[chosen] = -1 if action is None else action
            case effects.Correct(action) if self.policy.pupil is not None and self.is_running:
                (measured,) = lanes.measured.T
                self.set_policy(self.policy.pupil.taught(measured, action))
        self._loop.choose_stages_again()

    def advance(self, steps: int) -> None:
        """Take `steps` more steps, or until every run has diverged."""
        self._simulate(steps, UNRECORDED)

    def finish(self, should_stop: Callable[[], object] = lambda: False) -> None:
        """Simulate to the world's last step. A thread, which Ctrl-C does not reach, breaks off by `should_stop`."""
        steps = self.world.steps
        while self.step < steps and self.is_running and not should_stop():
            self._simulate(min(self._stride, steps - self.step), UNRECORDED, should_stop=should_stop)

    def record(self, steps: int, report: Callable[[float], None] | None = None) -> Trace:
        """Go as `advance` does, and return what happened, from the present state on."""
        trace, first = self._blank_trace(steps), self.step
        trace.state[:, 0], trace.features[:, 0] = self.lanes.motion.state.T, self.lanes.motion.features.T
        self._simulate(steps, Packed(trace), report)
        missing = steps - (self.step - first)
        return Trace(*(rows[:, : rows.shape[1] - missing] for rows in trace))  # type: ignore[arg-type]

    def metrics(self, chosen: Chosen = EVERY) -> Metrics:
        lanes = np.arange(len(self.runs))[chosen] if isinstance(chosen, slice) else chosen
        metrics = read_metrics(self._packed_tally, self.world, lanes)
        if self.world.constraints:
            metrics |= read_margins(self.lanes.margins, self.world.dt, chosen)
            metrics["held"] &= metrics["least_margin"] >= 0
        if self.world.targets or self.lanes.response.has_moved[0]:
            metrics = self._responses.amended(metrics, self.step, chosen)
        for name in self.policy.counters:
            metrics[name] = self.policy.fields(self.memory)[name][0, chosen].astype(np.int64)
        if self.world.plant.snapshot is not None:
            metrics["plant_failed"] = np.isin(lanes, list(self.faults)).astype(np.int64)
        return metrics

    @property
    def _stride(self) -> int:
        return max(_STEPS_A_CALL // self.lanes.motion.substeps, 1)

    def _simulate(
        self,
        steps: int,
        trace: Packed,
        report: Callable[[float], None] | None = None,
        should_stop: Callable[[], object] = lambda: False,
    ) -> None:
        first, last = self.step, self.step + steps
        while (step := self.step) < last and self.is_running:
            stop = min(last, self._apply_events(), step + self._stride)
            is_within_step = self._loop.run(trace, step - first, stop - step, False)
            while is_within_step:
                self._move_rejected()
                if should_stop():  # These steps can be slow.
                    stop = last = self.step + 1
                is_within_step = self._loop.run(trace, self.step - first, stop - self.step, True)
            if report:
                report((self.step - first) / steps)

    def _kick(self, change: Floats, chosen: Chosen) -> None:
        motion, tally, plant = self.lanes.motion, self.lanes.tally, self.world.plant
        state = motion.state[:, chosen]
        kicked = plant.state_of(self.world.region.wrapped(np.array(plant.features(state)).T + change).T)
        motion.state[:, chosen] = np.where(tally.alive[chosen], kicked, state)
        motion.features[:, chosen] = plant.features(motion.state[:, chosen])
        see_jump(tally, chosen, motion.features[:, chosen])

    def _retarget(self, target: Floats) -> None:
        shift = target - self.world.region.target
        self._responses.move(target, self.step)
        motion = self.lanes.motion
        motion.target[:], motion.origin[:] = target, self.world.plant.state_of(target[:, None])[:, 0]
        if self.estimator is None:
            self.lanes.sensors.shift[:] = self.world.sensors.by_output(shift)
        else:
            self.lanes.estimator.set_offset(self.estimator.offset_for(shift))

    def _move_rejected(self) -> None:
        for fault in self._integration.finish():
            text = fault.at(int(self.lanes.tally.clock[fault.lane]), self.world.dt)
            if not (fault.is_physical or self.world.is_for_design):
                raise PlantError(f"{text}.")
            self.faults[fault.lane] = text

    def _apply_events(self) -> int:
        """Apply those that are due, and give the step at which to look again."""
        while self._pending and self._pending[0][0] <= self.step:
            self.apply(self._pending.popleft()[1])
        return self._pending[0][0] if self._pending else self.step + _STEPS_A_CALL

    def _blank_trace(self, steps: int) -> Trace:
        lanes = len(self.runs)
        states = len(self.lanes.motion.state)
        features = len(self.lanes.motion.features)
        return Trace(
            state=np.empty((lanes, steps + 1, states)),
            features=np.empty((lanes, steps + 1, features)),
            measured=np.empty((lanes, steps, len(self.lanes.measured))),
            action=np.empty((lanes, steps), np.int32),
            applied=np.empty((lanes, steps, self.world.inputs)),
            readings=np.empty((lanes, steps, len(self.lanes.estimator.readings))),
        )


def batch_size(world: World, policy: Policy) -> int:
    """Runs that are corrected each learn something else, so they go one at a time."""
    is_taught = policy.pupil is not None and any(
        isinstance(effect, effects.Correct) for _, effect in world.events
    )
    return 1 if is_taught else LANES


def simulate_runs(
    world: World,
    policy: Policy,
    seed: int,
    runs: ArrayLike,
    starts: Floats | None = None,
    should_stop: Callable[[], object] = lambda: False,
) -> Metrics:
    """Simulate whole runs, unrecorded, and return their metrics in the order of `runs`."""
    numbers, size = np.asarray(runs), batch_size(world, policy)
    parts = []
    for first in range(0, len(numbers), size):
        chosen = slice(first, first + size)
        batch = Batch(world, policy, seed, numbers[chosen], None if starts is None else starts[chosen])
        batch.finish(should_stop)
        parts.append(batch.metrics())
    return joined(parts)


def joined(parts: list[Metrics]) -> Metrics:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
