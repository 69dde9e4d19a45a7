"""Setting an alarm: the model behind its residual, the game's ranges, and a count of its errors in closed loop."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from steadyhold_controllers.alarm.fault_alarm import Game, Residual, watching
from steadyhold_controllers.budget import Budget
from steadyhold_controllers.controller import OFF_SEEDS
from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_core.progress import task
from steadyhold_recognizer.methods.game.gaussians import share_between
from steadyhold_recognizer.methods.templates.monomials import evaluate, monomials
from steadyhold_sim.effects import Weaken
from steadyhold_sim.loop.batch import Batch
from steadyhold_sim.loop.policy import Policy
from steadyhold_sim.world import World

SHORTEST_WINDOW = 8
_DOUBLINGS = 5
_BOUND_WANTED = 0.025
_FALSE_SWITCH_A_WINDOW = 1e-8
_DESIGN_WINDOWS = 2000
_RUNS_AT_ONCE = 512
_STANDARD_ERRORS = 3.0  # by which each measured range is widened
_LEAST_VARIANCE = 1e-6  # A scenario with no noise still has rounding and the model's error.


class Windows(NamedTuple):
    seen: int
    alarms: int
    mean: float
    variance: float
    tail_variance: float
    """That of a Gaussian with tails as heavy. Windows differ, so their variance reaches at least this."""


@dataclass(frozen=True, eq=False)
class Watch:
    """Runs in which the thruster `input`, `sign` is watched, and nothing is done about it."""

    world: World
    rules: Policy
    input: int
    sign: int
    window: int

    def residual(self) -> Residual:
        """Fit a polynomial to the nominal plant's step, so that the alarm carries no plant with it."""
        world, region = self.world, self.world.region
        features, random = len(region.target), np.random.default_rng(0)
        exponents = monomials(features, 3 if features <= 8 else 2)
        errors = random.uniform(-1, 1, (20 * len(exponents), features))

        def after(errors: Floats, commands: Floats) -> Floats:
            """Errors are in envelopes. Both are in rows, and a single row serves for all."""
            rows = max(len(errors), len(commands))
            states = np.broadcast_to(region.target + errors * region.envelope, (rows, features))
            reached = world.step_from(states.T, np.broadcast_to(commands, (rows, world.inputs)).T).T
            return np.asarray((reached - region.target) / region.envelope)

        idle, centre = world.commands[[world.idle]], np.zeros((1, features))
        levels = world.commands[:, self.input]
        levels = np.where(levels * self.sign >= 0, levels, 0.0)
        weakest = np.abs(levels[levels != 0]).min()
        at_rest = after(centre, idle)
        effect = (after(centre, idle + weakest * np.eye(world.inputs)[self.input]) - at_rest)[0]
        if not effect.any():
            raise InputError("alarm.actuator moves no feature within a step, so its failure cannot be seen.")
        # Weigh each feature by how clearly the thruster shows in it, over the sensor's noise.
        noise = world.sensors.noise.deviation / region.envelope
        reading = effect / np.maximum(noise, 1e-3 * np.abs(effect).max()) ** 2
        reading /= reading @ effect
        drift = np.linalg.lstsq(evaluate(exponents, errors), after(errors, idle) @ reading)[0]
        push = (after(centre, world.commands) - at_rest) @ reading
        firing = np.round(levels / weakest, 9)
        return Residual(
            region.target.copy(), region.envelope.copy(), reading, exponents, drift[None], push, firing
        )

    def windows(self, residual: Residual, loss: float, threshold: float, count: int, seed: int) -> Windows:
        """Simulate runs whose thruster has lost this share of its strength, until they give `count` windows."""
        policy = watching(self.rules, self.rules, residual, threshold, self.window, math.inf)
        world = replace(self.world, events=((0, Weaken(self.input, self.sign, 1 - loss)),))
        lanes, simulated, sums = Budget.of(world).runs(_RUNS_AT_ONCE), 0, np.zeros(policy.memory_rows)
        totals, seen = policy.fields(sums), 0
        with task("Watching the thruster") as report:
            while seen < count:
                batch = Batch(world, policy, seed, range(simulated, simulated + lanes))
                batch.advance(world.steps)
                sums += np.nan_to_num(batch.memory).sum(axis=1)
                simulated, seen = simulated + lanes, int(totals["windows"][0])
                if seen < simulated / 20:
                    raise InputError(
                        f"In {simulated} runs, alarm.actuator fired enough for only {seen} windows. "
                        "Shorten alarm.window, or watch a thruster that the controller uses."
                    )
                report(seen / count)
        mean, second, third, fourth = totals["powers"] / seen
        variance = max(second - mean**2, _LEAST_VARIANCE)
        central_fourth = fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4
        return Windows(seen, int(totals["alarms"][0]), mean, variance, central_fourth / (3 * variance))

    def game(self, residual: Residual, least_loss: float, most_loss: float, prior: float) -> Game:
        """Measure the ranges in design runs.

        They cannot be taken from the stated noise: a thruster fires because of what was measured, so the noise
        at its firings is not a fair sample.
        """
        count = Budget.of(self.world).scaled(_DESIGN_WINDOWS)
        losses = sorted({0.0, least_loss, (least_loss + most_loss) / 2, most_loss})
        healthy, *faulty = (self.windows(residual, loss, math.inf, count, OFF_SEEDS) for loss in losses)
        # Just after a failure the craft still fires as a healthy one does.
        faulty += [healthy._replace(mean=healthy.mean + loss) for loss in (least_loss, most_loss)]
        (calm_means, calm_variances), (means, variances) = _ranges([healthy]), _ranges(faulty)
        game = Game(calm_means, means, calm_variances, variances, prior)
        if calm_means[1] >= means[0] or not game.solve().distinguishable:
            raise InputError(
                f"A loss of {least_loss:g} cannot be told from none: windows find {healthy.mean:.2g} ± "
                f"{math.sqrt(healthy.variance):.2g} lost in a healthy thruster, and as little as {means[0]:.2g} "
                "in a faulty one. Lengthen alarm.window, or raise alarm.loss."
            )
        return game

    def long_enough(
        self, residual: Residual, least_loss: float, most_loss: float, prior: float
    ) -> tuple[int, Game]:
        """Double the window until its bound is small, or it no longer fills; give the best, with its game."""
        games, failures = {}, []
        for window in (self.window << doubling for doubling in range(_DOUBLINGS + 1)):
            try:
                games[window] = replace(self, window=window).game(residual, least_loss, most_loss, prior)
            except InputError as error:
                failures.append(error)
            if window in games and games[window].solve().value <= _BOUND_WANTED:
                break
        if not games:
            raise failures[0]
        return min(games.items(), key=lambda item: item[1].solve().value)


def alarms_to_confirm(game: Game) -> int:
    """So many in a row that independent windows of a healthy thruster would all but never give them."""
    threshold, mean = game.solve().threshold, game.healthy_means[1]
    false_alarm = max(
        share_between(threshold, math.inf, mean, variance) for variance in game.healthy_variances
    )
    # Two at least, since one window can be spoilt by an impact.
    return max(math.ceil(math.log(_FALSE_SWITCH_A_WINDOW) / math.log(min(max(false_alarm, 1e-300), 0.9))), 2)


def _ranges(samples: list[Windows]) -> tuple[tuple[float, float], tuple[float, float]]:
    means, variances = [], []
    for count, _, mean, variance, tail_variance in samples:
        for errors in (-_STANDARD_ERRORS, _STANDARD_ERRORS):
            means.append(float(mean + errors * math.sqrt(variance / count)))
            widening = math.exp(errors * math.sqrt(2 / count))
            variances += [float(each * widening) for each in (variance, max(variance, tail_variance))]
    return (min(means), max(means)), (min(variances), max(variances))
