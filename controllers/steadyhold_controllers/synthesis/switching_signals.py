"""Linear signals along which the teacher switches from one action to the next.

In a multinomial logit model of its choices, an action's score is its place along each direction of the action set
times that direction's signal. The fit is convex, and for an LQR it finds the switching planes themselves.
"""

import numpy as np

from steadyhold_core.arrays import Flags, Floats, Integers

_MOST_STATES = 4000
_LEAST_SHARE = 0.06  # A term that varies less than this, beside the signal's largest, is left out.
_RIDGE = 1e-6


def switching_weights(regret: Floats, errors: Floats, places: Floats, random: np.random.Generator) -> Floats:
    """A row of sparse weights on `errors` for each column of `places`, which has a row for each action."""
    stakes = np.sqrt(regret.mean(axis=1))
    chosen = random.choice(len(errors), _MOST_STATES, p=stakes / stakes.sum())
    spread = np.maximum(np.abs(errors[chosen]).mean(axis=0), 1e-12)
    points, best = errors[chosen] / spread, regret[chosen].argmin(axis=1)
    weights = _fitted(points, best, places, np.ones((places.shape[1], len(spread)), bool))
    is_kept = np.abs(weights) > _LEAST_SHARE * np.abs(weights).max(axis=1, keepdims=True)
    return np.asarray(_fitted(points, best, places, is_kept) / spread)


def _fitted(points: Floats, best: Integers, places: Floats, is_free: Flags) -> Floats:
    from scipy.optimize import minimize

    rows = np.arange(len(points))

    def loss(packed: Floats) -> tuple[float, Floats]:
        weights, offsets = packed[: is_free.size].reshape(is_free.shape) * is_free, packed[is_free.size :]
        scores = places @ weights @ points.T + offsets[:, None]
        scores -= scores.max(axis=0)
        chances = np.exp(scores)
        totals = chances.sum(axis=0)
        chances /= totals
        chances[best, rows] -= 1
        slopes = np.append(places.T @ chances @ points * is_free, chances.sum(axis=1)) / len(rows)
        value = (np.log(totals) - scores[best, rows]).mean()
        return value + _RIDGE * packed @ packed, slopes + 2 * _RIDGE * packed

    found = minimize(
        loss, np.zeros(is_free.size + len(places)), jac=True, method="L-BFGS-B", options={"maxiter": 80}
    )
    return np.asarray(found.x[: is_free.size].reshape(is_free.shape) * is_free)
