"""A campaign, and a Gymnasium vector environment, in vectorized NumPy with its own fast generator."""

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from simulators import spinner

_RUNS_A_PART = 8192  # Enough to spread NumPy's cost for each call, and still in the cache.
_TORQUES = np.ascontiguousarray(spinner.TORQUES.T)
_DISTURBANCE = np.array(spinner.DISTURBANCE)[:, None]


def _measured(rates, random):
    seen = random.uniform(-spinner.GYRO_NOISE, spinner.GYRO_NOISE, (3, len(rates[0])))
    for row, rate in zip(seen, rates, strict=True):
        row += rate
    return seen.T


def _moved(rates, action, random):
    torque = random.uniform(-1, 1, (3, len(action)))
    torque *= _DISTURBANCE
    torque += _TORQUES.take(action, axis=1)
    return spinner.rk4(*rates, *torque)


def campaign(classifier, starts, seed, cores, pool):
    """`pool` has a process for each of the `cores`, already started."""
    parts = np.array_split(starts, cores * -(-len(starts) // (cores * _RUNS_A_PART)))
    jobs = [(classifier, part, [seed, number]) for number, part in enumerate(parts)]
    sums = pool.starmap(_simulate, jobs, chunksize=1)
    return spinner.metrics(*np.concatenate(sums, axis=1))


def _simulate(classifier, starts, seed):
    random, tree = np.random.Generator(np.random.SFC64(seed)), classifier.tree_
    action_of = classifier.classes_[tree.value[:, 0].argmax(axis=1)]
    rates, last = np.ascontiguousarray(starts.T), 0
    cost, impulse, switches, inside, entered, peak, squares = sums = np.zeros((7, len(starts)))
    for step in range(spinner.STEPS + 1):
        state_cost, worst, squared = spinner.judge(rates)
        inside += worst <= 1
        entered[worst > 1] = step + 1
        if step >= spinner.SETTLE_STEP:
            np.maximum(peak, worst, out=peak)
            squares += squared
        if step < spinner.STEPS:
            # `apply` is `predict` without its checks of the input and its table of class counts.
            action = action_of.take(tree.apply(_measured(rates, random).astype(np.float32)))
            cost += state_cost + spinner.ACTION_COSTS.take(action)
            impulse += spinner.IMPULSES.take(action)
            switches += action != last
            rates, last = _moved(rates, action, random), action
    return sums


class SpinnerVectorEnv(VectorEnv):
    """It keeps no metrics, which Steadyhold's environment does."""

    def __init__(self, num_envs, abort):
        self.num_envs, self._abort = num_envs, abort / spinner.HALF_WIDTH
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space = spaces.Box(-np.inf, np.inf, (3,), np.float64)
        self.single_action_space = spaces.Discrete(len(spinner.TORQUES))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed=None, options=None):
        self._random = np.random.Generator(np.random.SFC64(seed))
        self._rates = options["start"].T.copy() if options else self._starts(self.num_envs)
        self._cost = spinner.judge(self._rates)[0]
        self._steps, self._ended = np.zeros(self.num_envs, int), np.zeros(self.num_envs, bool)
        return _measured(self._rates, self._random), {}

    def step(self, actions):
        rewards = (self._cost + spinner.ACTION_COSTS.take(actions)) * -spinner.DT
        self._rates = _moved(self._rates, actions, self._random)
        self._steps += 1
        if self._ended.any():
            for rate, start in zip(self._rates, self._starts(self._ended.sum()), strict=True):
                rate[self._ended] = start
            self._steps[self._ended] = rewards[self._ended] = 0
        self._cost, worst, _ = spinner.judge(self._rates)
        terminated, truncated = worst > self._abort, self._steps >= spinner.STEPS
        self._ended = terminated | truncated
        return _measured(self._rates, self._random), rewards, terminated, truncated, {}

    def _starts(self, count):
        return np.array(spinner.TARGET)[:, None] + self._random.uniform(
            -spinner.START, spinner.START, (3, count)
        )
