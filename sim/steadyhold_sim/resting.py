"""The resting input: the command that best keeps the nominal plant still at its target."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from steadyhold_core.arrays import Floats
from steadyhold_sim.goal import Region
from steadyhold_sim.plants.plant import Parameters, Plant, same

_Residual = Callable[[Floats], Floats]

_ROUNDING = 1e-9
_PROBE = 1e-4  # of half an input's range
_MOST_ITERATIONS = 40


class Rest(NamedTuple):
    command: Floats
    features: Floats
    """The target, but for free features."""


def find_rest(plant: Plant, parameters: Parameters, region: Region, commands: Floats, gain: Floats) -> Rest:
    """By least squares on the rates in half-widths a second, within the range of `commands`.

    Of equally good inputs it is zero, as for two thrusters that oppose each other, or else the nearest to the middle
    of that range. Free features are taken where the whole plant can rest; if there is no such place, they drift.
    """
    least, most = commands.min(axis=0), commands.max(axis=0)
    middle, radius, inputs = (least + most) / 2, (most - least) / 2, len(least)

    def place(point: Floats) -> Rest:
        """`point` has the inputs from -1 to 1, and then the free features' errors."""
        features = region.target.copy()
        features[region.is_free] += point[inputs:] * region.half_width[region.is_free]
        return Rest(np.clip(middle + radius * point[:inputs], least, most), features)

    def all_rates(point: Floats) -> Floats:
        command, features = place(point)
        return _feature_rates(plant, parameters, features, gain * command) / region.half_width

    free = np.zeros(np.count_nonzero(region.is_free))

    def judged_rates(shares: Floats) -> Floats:
        return all_rates(np.concatenate([shares, free]))[~region.is_free]

    with np.errstate(all="ignore"):
        levels = np.divide(commands - middle, radius, out=np.zeros_like(commands), where=radius > 0)
        point, is_still = np.empty(0), False
        if len(free):
            starts = np.pad(levels, ((0, 0), (0, len(free))))
            point, is_still = _best(all_rates, starts, np.concatenate([np.ones(inputs), free + np.inf]))
        if not is_still:
            point = np.concatenate([_best(judged_rates, levels, np.ones(inputs))[0], free])
        rest, features = place(point)
        if (least <= 0).all() and (most >= 0).all():
            unforced = _feature_rates(plant, parameters, features, np.zeros(inputs))
            rest = rest if unforced.any() else np.zeros(inputs)
    for exact in (np.zeros(inputs), *commands):
        rest = np.where(np.abs(rest - exact) <= _ROUNDING * radius, exact, rest)
    return Rest(rest, features)


def _feature_rates(plant: Plant, parameters: Parameters, features: Floats, applied: Floats) -> Floats:
    state = np.array(plant.state_of(features[:, None]))[:, 0]
    try:
        slope = plant.slope(state.copy(), applied, parameters)
    except Exception:  # If a run gets here, it reports that with its step.
        return np.full(len(features), np.nan)
    if plant.features is same:
        return slope - state if plant.is_map else slope
    instant = _PROBE / (np.abs(slope).max() or 1.0)
    ahead, behind = (np.array(plant.features(state + time * slope)) for time in (instant, -instant))
    return np.asarray((ahead - behind) / (2 * instant))


def _best(residual: _Residual, levels: Floats, bound: Floats) -> tuple[Floats, bool]:
    """The least residual within ±`bound`, and whether it is nothing beside those at the `levels`."""
    sizes = np.array([_size(residual(level)) for level in levels])
    negligible = _ROUNDING * sizes[np.isfinite(sizes)].max(initial=0.0)
    best = _descend(residual, np.zeros(len(bound)), bound, negligible)
    if (size := _size(residual(best))) > negligible:  # The middle may be a flat spot, as it is of u².
        other = _descend(residual, levels[sizes.argmin()], bound, negligible)
        if _size(residual(other)) < size - negligible:
            best = other
    return best, _size(residual(best)) <= negligible


def _descend(residual: _Residual, point: Floats, bound: Floats, negligible: float) -> Floats:
    """By the Gauss-Newton method, halving any step that makes things worse."""
    for _ in range(_MOST_ITERATIONS):
        probes = _PROBE * np.eye(len(point))
        ahead, behind = np.minimum(point + probes, bound), np.maximum(point - probes, -bound)
        changes = np.array(
            [residual(one) - residual(other) for one, other in zip(ahead, behind, strict=True)]
        )
        jacobian, now = changes.T / np.diag(ahead - behind), residual(point)
        if not (now.size and np.isfinite(now).all() and np.isfinite(jacobian).all()):
            break
        step = _linear_solution(jacobian, now - jacobian @ point, bound) - point
        while np.abs(step).max() > 1e-14 and _size(residual(point + step)) > _size(now) + negligible:
            step /= 2
        point = point + step
        if np.abs(step).max() <= 1e-12:
            break
    return point


def _linear_solution(matrix: Floats, offset: Floats, bound: Floats) -> Floats:
    """The shortest x within ±`bound` that minimizes |`matrix` x + `offset`|."""
    left, values, right = np.linalg.svd(matrix)
    rank = int(np.count_nonzero(values > _ROUNDING * values[0]))
    wanted = -left[:, :rank].T @ offset
    solution = right[:rank].T @ (wanted / values[:rank])
    if (np.abs(solution) <= bound).all():
        return np.asarray(solution)
    from scipy.optimize import lsq_linear  # It is slow to import, and few plants rest against a limit.

    # The directions that change nothing weigh just enough to break ties.
    weights = np.concatenate([values[:rank] / values[rank - 1], np.full(len(bound) - rank, 1e-5)])
    goal = np.pad(wanted / values[rank - 1], (0, len(bound) - rank))
    return np.asarray(lsq_linear(weights[:, None] * right, goal, (-bound, bound), "bvls", tol=1e-15).x)


def _size(residual: Floats) -> float:
    size = float(np.linalg.norm(residual))
    return size if np.isfinite(size) else np.inf
