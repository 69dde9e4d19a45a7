"""Runs that try to leave a proved set. They use none of the proof's code, nor the simulator's integrator."""

import math

import numpy as np
from scipy.optimize import linprog

from steadyhold.design.catalog import controller_for
from steadyhold_sim.plants.plant import named

_SUBSTEPS, _DRAWS, _VERTICES = 4, 4, 40


def edge_states(proof, count, random):
    """Corners of proved cells with an unproved state just beyond; or states on a polytope's faces, and vertices."""
    world = proof.scenario.world
    if (polytope := proof.polytope) is None:
        cells = proof.cells[random.integers(len(proof.cells), size=100 * count)]
        outward = random.choice([-1.0, 1.0], cells[:, 0].shape)
        corners = np.where(outward > 0, cells[:, 1], cells[:, 0])
        nudge = 1e-9 * outward * world.region.half_width
        return (corners - nudge)[~proof.contains(corners + nudge)][:count]
    faces, bounds, scale = polytope.faces, polytope.bounds[0], np.ptp(polytope.box, axis=0)
    aims = random.normal(size=(_VERTICES, len(scale)))
    vertices = scale * [linprog(aim, faces * scale, bounds, bounds=(None, None)).x for aim in aims]
    centre = vertices.mean(axis=0)
    rays = random.dirichlet(np.full(_VERTICES, 0.03), count) @ (vertices - centre)
    return centre + (1 - 1e-9) * rays / (rays @ faces.T / (bounds - faces @ centre)).max(axis=1)[:, None]


def pushed_runs(scenario, recognizer, states, steps, random, outwardness=None, sigmas=6.0):
    """Yield each step's states of the loop, and the features on the way, with all noise at one of its bounds.

    Half the runs keep their signs for spells of their own length. The others take the draw, of several, that has
    the most `outwardness`. Rows of features alone are the starts of runs.
    """
    loop = _Loop(scenario, recognizer)
    world, sensors = scenario.world, scenario.world.sensors
    bounds = [each.uniform + sigmas * each.gaussian for each in (sensors.noise, world.disturbance)]
    bounds = np.append(bounds[0], bounds[1] + world.load)
    is_starting = states.shape[1] == len(scenario.feature_names)
    wait = loop.estimator.wait if is_starting and loop.estimator else 0
    if is_starting:
        states = loop.started(
            states, sensors.noise.uniform * random.choice([-1, 1], (len(states), len(sensors.bias)))
        )

    def step(count, noise):
        return loop.step(
            states, timers, *np.hsplit(noise, [len(sensors.bias)]), count, is_waiting=count < wait
        )

    timers = np.tile([world.idle, *[0] * world.inputs], (len(states), 1))
    flip_chance = float(steps) ** -random.random((len(states), 1))
    noise, is_greedy = (
        bounds * random.choice([-1, 1], (len(states), len(bounds))),
        np.arange(len(states)) % 2 == 0,
    )
    for count in range(steps):
        noise = np.where(random.random(noise.shape) < flip_chance, -noise, noise)
        after, path, timed = step(count, noise)
        for _ in range(_DRAWS if outwardness and bounds.any() else 0):
            other, its_path, its_timers = step(count, bounds * random.choice([-1, 1], noise.shape))
            worse = is_greedy & (outwardness(other) > outwardness(after))
            after[worse], path[:, worse], timed[worse] = other[worse], its_path[:, worse], its_timers[worse]
        states, timers = after, timed
        yield states, path


class _Loop:
    """Its states are rows: features, lagging outputs, earlier features, earlier commands, and the filter's state."""

    def __init__(self, scenario, recognizer):
        controller, world = controller_for(scenario, recognizer), scenario.world
        self.world, self.estimator, self.rules = (
            world,
            controller.estimator,
            controller.rules_in_command({})[0],
        )
        self.delays = [round(each.delay / world.dt, 9) for each in (world.sensors, world.actuators)]
        self.earlier, self.depth = map(math.ceil, self.delays)
        if not self.estimator or self.estimator.period == 1:
            self.earlier += world.sensors.period - 1
        if estimator := self.estimator:
            self.depth = max(
                self.depth, estimator.delay, len(estimator.history) * int(estimator.history.any())
            )

    def started(self, features, error):
        world, runs = self.world, len(features)
        outputs = (world.actuators.gain * world.cost.rest)[world.actuators.lag > 0]
        idle = np.tile(world.commands[world.idle], (runs, self.depth))
        parts = [features, np.tile(outputs, (runs, 1)), *[features] * self.earlier, idle]
        if estimator := self.estimator:
            parts.append(
                self._corrected(estimator.start, estimator.first_gain, self._read([features], 0, error))
            )
        return np.hstack(parts)

    def step(self, states, timers, error, push, number, is_waiting):
        """Each row of `timers` has the last action, and the periods until each input may change."""
        world, estimator, count = self.world, self.estimator, len(self.world.region.target)
        sizes = [
            count,
            np.count_nonzero(world.actuators.lag),
            count * self.earlier,
            world.inputs * self.depth,
        ]
        features, outputs, earlier, commanded, filtered = np.hsplit(states, np.cumsum(sizes))
        history = [features, *earlier.reshape(len(states), self.earlier, count).swapaxes(0, 1)]
        commands = list(commanded.reshape(len(states), self.depth, world.inputs).swapaxes(0, 1))
        if estimator:
            seen = estimator.offset + filtered @ estimator.readout.T
            seen += sum(past @ weights.T for past, weights in zip(commands, estimator.history, strict=False))
        else:
            seen = self._read(history, self.delays[0] + number % world.sensors.period, error)
        timers = _dwelling(world, self.rules.actions_at(seen), timers)
        commands.insert(0, world.commands[timers[:, 0]])
        demand = world.actuators.gain * _late(commands, self.delays[1])
        path = _integrated(world, np.hstack([features, outputs]).T, demand.T, push.T)
        history.insert(0, path[-1, :, :count])
        if estimator and not is_waiting:
            filtered = (
                estimator.drift
                + filtered @ estimator.transition.T
                + commands[estimator.delay] @ estimator.drive.T
            )
            if (number + 1) % estimator.period == 0:
                age = self.delays[0] + (number + 1) % world.sensors.period
                filtered = self._corrected(filtered, estimator.gain, self._read(history, age, error))
        return np.hstack([path[-1], *history[1:-1], *commands[:-1], filtered]), path[..., :count], timers

    def _read(self, history, delay, error):
        return self.world.sensors.outputs_of(_late(history, delay)) + self.world.sensors.bias + error

    def _corrected(self, filtered, gain, readings):
        estimator = self.estimator
        return filtered + (readings - estimator.resting_output - filtered @ estimator.observation.T) @ gain.T


def _dwelling(world, asked, timers):
    """The nearest action to the one asked for that changes no input too soon, and the timers after it."""
    if not world.actuators.dwell.any():
        return np.column_stack([asked, timers[:, 1:]])
    differs, last, waits = world.commands[:, None] != world.commands, timers[:, 0], timers[:, 1:]
    distance = differs[asked].sum(axis=2) - 0.5 * np.eye(len(differs))[last]
    taken = np.where((differs[last] & (waits[:, None] > 0)).any(axis=2), np.inf, distance).argmin(axis=1)
    waits = np.where(differs[last, taken], world.actuators.dwell_steps(world.dt), waits)
    return np.column_stack([taken, np.maximum(waits - 1, 0)])


def _late(history, periods):
    return history[int(periods)] + periods % 1 * (history[math.ceil(periods)] - history[int(periods)])


def _integrated(world, columns, demand, push):
    """By the classical Runge-Kutta method: [substep, run, feature or lagging output]."""
    plant, lag, features = world.plant, world.actuators.lag, len(world.region.target)
    own = plant.state_of(columns[:features])
    state, h, path = np.vstack([own, columns[features:]]), world.dt / _SUBSTEPS, []

    def rate(state):
        given = demand.copy()
        given[lag > 0] = state[len(own) :]
        rates = plant.derivative(state[: len(own)], given + push, named(world.parameters))
        return np.vstack([*np.broadcast_arrays(*rates), (demand - given)[lag > 0] / lag[lag > 0, None]])

    if plant.is_map:
        return rate(state).T[None]
    for _ in range(_SUBSTEPS):
        first = rate(state)
        second = rate(state + h / 2 * first)
        third = rate(state + h / 2 * second)
        state = state + h / 6 * (first + 2 * second + 2 * third + rate(state + h * third))
        path.append(np.vstack([*plant.features(state[: len(own)]), state[len(own) :]]).T)
    return np.array(path)


def is_inside(proof, states):
    """For whole states of the loop."""
    if (polytope := proof.polytope) is None:
        return proof.contains(states)
    along = states @ polytope.faces.T
    return np.any([(along <= bounds).all(axis=1) for bounds in polytope.bounds], axis=0)


def steps_outside(proof, recognizer, runs=4000, steps=250):
    """How many steps were simulated from the set's edge; and how many left it, or the region, or broke a constraint."""
    random, world, polytope = np.random.default_rng(0), proof.scenario.world, proof.polytope
    starts = edge_states(proof, runs, random)

    def outwardness(states):
        if polytope is None:
            return np.abs(world.region.errors(states)).max(axis=1) + ~proof.contains(states)
        return ((states - centre) @ faces).max(axis=1)

    if polytope is not None:
        centre = starts.mean(axis=0)
        faces = polytope.faces.T / (polytope.bounds.max(axis=0) - polytope.faces @ centre)
    outside = 0
    for states, path in pushed_runs(
        proof.scenario, recognizer, starts, steps, random, outwardness, proof.certificate.sigmas
    ):
        is_kept = (world.region.contains(path) & (world.margin(path) >= 0)).all(axis=0)
        outside += int((~(is_inside(proof, states) & is_kept)).sum())
    return len(starts) * steps, outside


def late_starts(proof, recognizer, runs=500):
    """How many runs from the start box, most from its faces and corners, are not in the set by the time proved."""
    random, scenario, region = np.random.default_rng(0), proof.scenario, proof.scenario.region
    starts = region.start_centre + region.start * np.clip(
        random.uniform(-2, 2, (runs, len(region.start))), -1, 1
    )
    starts = starts[proof.certificate.approach.contains(starts) & (scenario.world.margin(starts) >= 0)]
    steps = max(round(proof.reach_time / scenario.dt), 1)
    *_, (ends, _) = pushed_runs(scenario, recognizer, starts, steps, random, sigmas=proof.certificate.sigmas)
    return int((~is_inside(proof, ends)).sum())
