"""A campaign in JAX: jit, vmap and scan in float64, with the tree walked by gathers.

Its noise is Steadyhold's counter-based hash, which is faster here than `jax.random`.
"""

from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np

from simulators import spinner
from steadyhold_sim.hardware import noise

jax.config.update("jax_enable_x64", True)

_RUNS_A_CALL = 512  # From here to 2048 is fastest: a whole campaign at once falls out of the cache.


def _halves_multiplied(bits):
    return (bits & 0xFFFFFFFF) * (bits >> 32)


def hashed(counter):
    return _halves_multiplied(counter) ^ counter


def symmetric(word, salt):
    bits = _halves_multiplied(word ^ salt) & np.uint64(2**40 - 1) | np.uint64(0x4330000000000001)
    return (jax.lax.bitcast_convert_type(bits, float) - (2.0**52 + 2.0**39)) * 2.0**-39


def campaign_of(classifier):
    """Give a compiled function of (starts, seed, cores)."""
    tree = classifier.tree_
    leaf = tree.children_left < 0
    nodes = np.arange(tree.node_count)
    # A leaf leads to itself, so every walk takes the same number of turns. A left child follows its parent.
    threshold = jnp.array(np.where(leaf, -np.inf, tree.threshold))
    right_and_feature = jnp.array(
        np.where(leaf, nodes * 4, tree.children_right * 4 + tree.feature), jnp.uint32
    )
    action_of = jnp.array(classifier.classes_[tree.value[:, 0].argmax(axis=1)], jnp.uint32)
    channels = np.concatenate([noise.SENSOR + np.arange(3), noise.DISTURBANCE + np.arange(3)])
    salt, ticks = noise._salt(channels), np.arange(1, spinner.STEPS + 1, dtype=np.uint64) * noise._GOLDEN

    def look_up(table, index):
        return jnp.asarray(table).at[index].get(mode="promise_in_bounds")

    def decide(x, y, z):
        def descend(_, node):
            word = look_up(right_and_feature, node)
            value = jnp.where(word & 3 == 0, x, jnp.where(word & 3 == 1, y, z))
            return jnp.where(value <= look_up(threshold, node), node + 1, word >> 2)

        return look_up(action_of, jax.lax.fori_loop(0, tree.max_depth, descend, jnp.uint32(0)))

    def watch(rates, step, inside, entered, peak, squares):
        cost, worst, squared = spinner.judge(rates, jnp)
        judged = step >= spinner.SETTLE_STEP
        return cost, (
            inside + (worst <= 1),
            jnp.where(worst <= 1, entered, step + 1.0),
            jnp.maximum(peak, worst * judged),
            squares + squared * judged,
        )

    def run(start, key):
        def advance(carried, given):
            (rates, last, cost, impulse, switches, watched), (step, tick) = carried, given
            word = hashed(key + tick)
            state_cost, watched = watch(rates, step, *watched)
            action = decide(*(rates[k] + spinner.GYRO_NOISE * symmetric(word, salt[k]) for k in range(3)))
            torque = (
                look_up(spinner.TORQUES[:, k], action) + spinner.DISTURBANCE[k] * symmetric(word, salt[3 + k])
                for k in range(3)
            )
            cost += state_cost + look_up(spinner.ACTION_COSTS, action)
            impulse += look_up(spinner.IMPULSES, action)
            return (
                spinner.rk4(*rates, *torque),
                action,
                cost,
                impulse,
                switches + (action != last),
                watched,
            ), None

        first = (tuple(start), jnp.uint32(0), 0.0, 0.0, 0, (0.0,) * 4)
        (rates, _, *spent, watched), _ = jax.lax.scan(advance, first, (jnp.arange(spinner.STEPS), ticks))
        return *spent, *watch(rates, spinner.STEPS, *watched)[1]

    return in_parts(run, spinner.DT, spinner.STEPS, spinner.SETTLE_STEP)


def in_parts(run, *timing):
    """A campaign of `run(start, key)`, which gives the sums that `spinner.metrics` takes with this `timing`."""
    simulate = jax.jit(jax.vmap(run))

    def campaign(starts, seed, cores):
        padded, features = -(-len(starts) // _RUNS_A_CALL) * _RUNS_A_CALL, starts.shape[1]
        rows = np.resize(starts, (padded, features)).reshape(-1, _RUNS_A_CALL, features)
        keys = noise.run_keys(seed, np.arange(padded)).reshape(-1, _RUNS_A_CALL)
        with ThreadPoolExecutor(cores) as pool:
            parts = list(pool.map(lambda *part: jax.device_get(simulate(*part)), rows, keys))
        sums = (np.concatenate(each)[: len(starts)] for each in zip(*parts, strict=True))
        return spinner.metrics(*sums, *timing)

    return campaign
