"""Why a plant cannot be held, in the user's terms. These are asked only once the teacher has lost runs."""

from collections.abc import Iterator, Sequence

import numpy as np

from steadyhold_controllers.action_sets import full_scale
from steadyhold_controllers.classical.riccati import scaled
from steadyhold_controllers.controller import OFF_SEEDS
from steadyhold_core.arrays import Floats
from steadyhold_sim.hardware.noise import run_keys
from steadyhold_sim.loop.batch import simulate_runs
from steadyhold_sim.loop.policy import Policy
from steadyhold_sim.world import World

_NEGLIGIBLE = 1e-7


def obstacles(
    world: World, policy: Policy, runs: int, features: Sequence[str], inputs: Sequence[str]
) -> list[str]:
    """`policy` is the best controller that was found."""
    scale = full_scale(world.commands - world.rest)
    a, b = scaled(*world.linearized(), world.region.half_width, scale * world.actuators.gain)
    found: list[str] = []
    if np.isfinite(a).all() and np.isfinite(b).all():
        found = [*_no_rest(world, a, b, scale, features, inputs), *_uncontrollable(world, a, b, features)]
    return found or list(_overshoot(world, features)) or list(_of_runs(world, policy, runs, features))


def _no_rest(
    world: World, a: Floats, b: Floats, scale: Floats, features: Sequence[str], inputs: Sequence[str]
) -> Iterator[str]:
    """The mean of a run that stays in the region is at rest there, as far as the plant is linear."""
    from scipy.optimize import lsq_linear

    region, applied = world.region, world.actuators.gain * world.rest
    drift = region.errors(world.step_from(world.resting_state[:, None], applied[:, None]).T)[0]
    drift -= region.errors(world.resting_state)
    room, levels = np.where(region.is_free, np.inf, 1.0), (world.commands - world.rest) / scale
    bounds = (
        np.append(-room, levels.min(axis=0) - _NEGLIGIBLE),
        np.append(room, levels.max(axis=0) + _NEGLIGIBLE),
    )
    matrix, judged = np.hstack([a - np.eye(len(a)), b]), ~region.is_free
    if not np.isfinite(drift).all():
        return
    left = (matrix @ lsq_linear(matrix[judged], -drift[judged], bounds, "bvls").x + drift) * judged
    if np.abs(left).max() * world.steps > 1:
        feature = int(np.abs(drift * judged).argmax())
        rate = drift[feature] * region.half_width[feature] / world.dt
        yield (
            f"No input can rest at the target: the best, {_named(inputs, world.rest)}, leaves {features[feature]} "
            f"{'rising' if rate > 0 else 'falling'} by {abs(rate):.3g} a second. Widen the actions, or move the target."
        )


def _uncontrollable(world: World, a: Floats, b: Floats, features: Sequence[str]) -> Iterator[str]:
    """By the Popov-Belevitch-Hautus test, for the modes that do not die out by `settle`."""
    region, said = world.region, set()
    for root in np.linalg.eigvals(a):
        left, sizes, _ = np.linalg.svd(np.hstack([a - root * np.eye(len(a)), b / (np.abs(b).max() or 1.0)]))
        mode = np.abs(left[:, -1])
        start = mode @ ((np.abs(region.start_centre - region.target) + region.start) / region.half_width)
        stays = abs(root) > 1 + _NEGLIGIBLE or start * abs(root) ** world.step_at(region.settle) > mode.sum()
        names = ", ".join(
            name for name, share in zip(features, mode, strict=True) if share > 0.2 * mode.max()
        )
        if sizes[-1] < _NEGLIGIBLE and stays and mode[~region.is_free].any() and names not in said:
            said.add(names)
            yield (
                f"A mode of {names} cannot be controlled: near the target no input acts on it, and it "
                f"{'grows' if abs(root) > 1 + _NEGLIGIBLE else 'does not die out by region.settle'}. "
                "Add an input that acts on it."
            )


def _overshoot(world: World, features: Sequence[str]) -> Iterator[str]:
    region = world.region
    moves = np.abs(region.judged_errors(world.step_under_each(world.resting_state[:, None]).T))
    sizes = moves.max(axis=1)
    action = np.where(sizes > _NEGLIGIBLE, sizes, np.inf).argmin()
    if sizes[action] > 1:
        yield (
            f"The smallest action overshoots the region in a step: {world.action_names[action]} moves "
            f"{features[moves[action].argmax()]} by {sizes[action]:.3g} half-widths. "
            "Add a smaller action, shorten dt, or widen the region."
        )


def _of_runs(world: World, policy: Policy, runs: int, features: Sequence[str]) -> Iterator[str]:
    region, metrics = world.region, simulate_runs(world, policy, OFF_SEEDS, range(runs))
    starts, is_lost = world.draw_starts(run_keys(OFF_SEEDS, np.arange(runs))), ~metrics["held"]
    from_target = simulate_runs(
        world, policy, OFF_SEEDS, range(runs), np.tile(world.resting_state, (runs, 1))
    )["held"]
    breaks = metrics.get("least_margin", np.zeros(runs)) < 0
    is_late = is_lost & np.isfinite(metrics["settling_time"]) & ~breaks
    if not from_target.all():
        yield (
            f"Even from the target, the best law found loses {(~from_target).sum()} of {runs} runs: the noise, "
            "delay or steps of the input are too large for the region. Widen it, or add smaller actions."
        )
    elif breaks.any():
        yield (
            f"The best law found breaks a constraint from {breaks.sum()} of {runs} starts, such as "
            f"{_named(features, starts[breaks.argmax()])}. Narrow region.start, or add stronger actions."
        )
    elif is_late.any() and is_late.sum() >= is_lost.sum() / 2:
        latest = np.where(is_late, metrics["settling_time"], -np.inf).argmax()
        yield (
            f"Under the best law found, {is_lost.sum()} of {runs} starts cannot arrive by region.settle = "
            f"{region.settle:g} s: {_named(features, starts[latest])} takes {metrics['settling_time'][latest]:g} s. "
            "Raise settle, narrow region.start, or add stronger actions."
        )
    elif is_lost.any():
        yield (
            f"Under the best law found, {is_lost.sum()} of {runs} starts, such as "
            f"{_named(features, starts[is_lost.argmax()])}, cannot arrive by region.settle, nor in "
            f"{world.steps * world.dt:g} s. Narrow region.start, add stronger actions, or raise settle."
        )


def _named(names: Sequence[str], values: Floats) -> str:
    return ", ".join(f"{name} = {value:.4g}" for name, value in zip(names, values, strict=True))
