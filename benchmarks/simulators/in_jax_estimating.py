"""A campaign on the pendulum in JAX, under the very estimator, signals and rules that Steadyhold simulates.

All their numbers are constants of the compiled code, zero weights are left out, and the rules are a chain of
selections with no gather. It has fixed RK4 steps and no error control, and sees nothing between decisions.
"""

import jax
import jax.numpy as jnp
import numpy as np

from simulators.in_jax import hashed, in_parts, symmetric
from steadyhold.design.catalog import controller_for
from steadyhold_sim.hardware import noise


def _product(matrix, vector):
    return [
        sum(weight * value for weight, value in zip(row, vector, strict=True) if weight) for row in matrix
    ]


def _sum(*vectors):
    return [sum(values) for values in zip(*vectors, strict=True)]


def campaign_of(scenario, recognizer):
    """Give a compiled function of (starts, seed, cores)."""
    world, controller = scenario.world, controller_for(scenario, recognizer)
    filter_, rules, weights, dt = controller.estimator, controller.rules.flat, world.cost, world.dt
    assert rules.signals and (filter_.delay, filter_.wait, filter_.period) == (0, 0, 1)
    signals = [each.coefficients for each in rules.signals]
    levels, half_width = world.commands[:, 0], world.region.half_width
    gravity, friction = (world.parameters[name] for name in ("gravity", "friction"))
    substeps, settle_step = world.integrator.substeps, world.step_at(world.region.settle)
    sensor_salt, push_salt = noise._salt(np.array([noise.SENSOR, noise.DISTURBANCE]))
    ticks = np.arange(1, world.steps + 1, dtype=np.uint64) * noise._GOLDEN

    def slope(angle, rate, torque):
        return rate, gravity * jnp.sin(angle) - friction * rate + torque

    def rk4(angle, rate, torque, h=dt / substeps):
        a = slope(angle, rate, torque)
        b = slope(angle + h / 2 * a[0], rate + h / 2 * a[1], torque)
        c = slope(angle + h / 2 * b[0], rate + h / 2 * b[1], torque)
        d = slope(angle + h * c[0], rate + h * c[1], torque)
        return tuple(x + h / 6 * (a[k] + 2 * (b[k] + c[k]) + d[k]) for k, x in enumerate((angle, rate)))

    def estimate(prior, reading, is_first):
        (innovation,) = _sum([reading], -filter_.resting_output, _product(-filter_.observation, prior))
        gains = zip(filter_.first_gain[:, 0], filter_.gain[:, 0], strict=True)
        return _sum(prior, [jnp.where(is_first, *pair) * innovation for pair in gains])

    def decide(estimated, last):
        seen = _sum(
            filter_.offset, _product(filter_.readout, estimated), _product(filter_.history[0], [last])
        )
        columns, level = (
            [*seen, *_product(signals, [seen[k] for k in rules.columns])],
            levels[rules.actions[-1]],
        )
        for lower, upper, action in list(zip(*rules[:3], strict=True))[-2::-1]:
            holds = True
            for value, low, high in zip(columns, lower, upper, strict=True):
                holds &= (value > low if low > -np.inf else True) & (value <= high if high < np.inf else True)
            level = jnp.where(holds, levels[action], level)
        return level

    def watch(state, step, inside, entered, peak, squares):
        sizes = [jnp.abs(value) * (1 / half) for value, half in zip(state, half_width, strict=True)]
        terms = zip(sizes, weights.error, weights.edge, weights.edge_from, strict=True)
        cost = sum(error * x * x + edge * jnp.maximum(x - start, 0.0) for x, error, edge, start in terms)
        worst, judged = jnp.maximum(*sizes), step >= settle_step
        return cost, (
            inside + (worst <= 1),
            jnp.where(worst <= 1, entered, step + 1.0),
            jnp.maximum(peak, worst * judged),
            squares + sum(x * x for x in sizes) * judged,
        )

    def run(start, key):
        def advance(carried, given):
            (state, prior, last, cost, impulse, switches, watched), (step, tick) = carried, given
            word = hashed(key + tick)
            state_cost, watched = watch(state, step, *watched)
            reading = state[0] + world.sensors.noise.uniform[0] * symmetric(word, sensor_salt)
            estimated = estimate(prior, reading, step == 0)
            level = decide(estimated, last)
            torque = level + world.disturbance.uniform[0] * symmetric(word, push_salt)
            for _ in range(substeps):
                state = rk4(*state, torque)
            prior = _sum(
                filter_.drift, _product(filter_.transition, estimated), _product(filter_.drive, [level])
            )
            cost += state_cost + weights.impulse[0] * jnp.abs(level) + weights.effort[0] * level * level
            return (
                state,
                prior,
                level,
                cost,
                impulse + jnp.abs(level),
                switches + (level != last),
                watched,
            ), None

        first = (tuple(start), list(filter_.start), levels[world.idle], 0.0, 0.0, 0, (0.0,) * 4)
        (state, _, _, *spent, watched), _ = jax.lax.scan(advance, first, (jnp.arange(world.steps), ticks))
        return *spent, *watch(state, world.steps, *watched)[1]

    return in_parts(run, dt, world.steps, settle_step)
