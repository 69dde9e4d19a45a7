"""The search for a short template: add the most promising monomial, refit, and at the end prune."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from steadyhold_core.arrays import Floats, Integers

_HALF_BAND = 0.4999
_RIDGE = 1e-6


class Fit(NamedTuple):
    terms: list[int]
    coefficients: Floats  # (polynomials, terms)
    errors: int


class Goal(Protocol):
    basis: Floats
    """Every monomial's values, (states, monomials)."""
    first_terms: list[int]

    def fit(self, terms: list[int], near: Fit | None) -> Fit: ...

    def residuals(self, fit: Fit) -> Floats: ...


def one_thread() -> Any:
    """NumPy and SciPy each have a pool of BLAS threads; on these small matrices they fight, at 8 times the cost."""
    from scipy import linalg  # noqa: F401  (Its pool must exist to be limited.)
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, "blas")


def shortest(goal: Goal, most_terms: int, allowance: int | None, report: Callable[[float], None]) -> Fit:
    """A fit within `allowance` errors. Where that is None or out of reach, the one with the fewest errors."""
    fits = [goal.fit(goal.first_terms, None)]
    rest = goal.basis.copy()  # Each monomial, less its projection on the chosen ones
    floor = 1e-16 * (rest**2).sum(axis=0)
    while fits[-1].errors > (allowance or 0) and len(fits[-1].terms) < most_terms:
        if fits[-1].terms:
            newest = rest[:, fits[-1].terms[-1]].copy()
            rest -= np.outer(newest, newest @ rest / (newest @ newest))
        lengths = (rest**2).sum(axis=0)
        usable = np.flatnonzero(lengths > floor)
        if not len(usable):
            break
        gains = ((goal.residuals(fits[-1]).T @ rest)[:, usable] ** 2).sum(axis=0) / lengths[usable]
        fits.append(goal.fit([*fits[-1].terms, int(usable[gains.argmax()])], fits[-1]))
        report(len(fits) / (2 * most_terms))
    best = min(fits, key=lambda fit: fit.errors)
    allowed = max(best.errors, allowance or 0)
    for done, term in enumerate(best.terms[::-1]):
        trial = goal.fit([other for other in best.terms if other != term], best)
        best = trial if trial.errors <= allowed else best
        report(0.5 + done / (2 * most_terms))
    return best


class Ordered:
    """One polynomial that, rounded to the nearest of `ladder`, gives each state's `level`."""

    def __init__(self, basis: Floats, level: Floats, ladder: Floats) -> None:
        self.basis, self._level = basis, level
        self.first_terms: list[int] = []
        middles = (ladder[:-1] + ladder[1:]) / 2
        rung = np.searchsorted(ladder, level)
        # The ends of the ladder are open, since the polynomial is clipped to it.
        self._above, self._up_to = np.append(-np.inf, middles)[rung], np.append(middles, np.inf)[rung]

    def fit(self, terms: list[int], near: Fit | None) -> Fit:
        coefficients = self._least_excess(self.basis[:, terms]) if terms else np.empty(0)
        values = self.basis[:, terms] @ coefficients
        return Fit(terms, coefficients[None], int(((values <= self._above) | (values > self._up_to)).sum()))

    def residuals(self, fit: Fit) -> Floats:
        """What least squares leaves, where a state past an open end counts as fitted."""
        values, level = self.basis[:, fit.terms] @ fit.coefficients[0], self._level
        beyond = ((self._up_to == np.inf) & (values > level)) | ((self._above == -np.inf) & (values < level))
        return np.where(beyond, values, level)[:, None]

    def _least_excess(self, basis: Floats) -> Floats:
        """Minimize the summed distance from the levels' bands. The dual program has only a row for each term."""
        from scipy.optimize import linprog

        inset = 0.5 - _HALF_BAND
        ends = np.concatenate([self._up_to - inset, -self._above - inset])
        closed = np.isfinite(ends)
        if not closed.any():
            return np.zeros(basis.shape[1])
        rows = np.vstack([basis, -basis])[closed].T
        solved = linprog(
            ends[closed], A_eq=rows, b_eq=np.zeros(len(rows)), bounds=(0, 1), options={"presolve": False}
        )
        return np.asarray(solved.eqlin.marginals)


class Unordered:
    """A polynomial for each class, on shared monomials, by softmax regression."""

    def __init__(self, basis: Floats, codes: Integers, classes: int) -> None:
        self.basis, self._codes, self._truth = basis, codes, codes[:, None] == np.arange(classes)
        self.first_terms = [0]

    def fit(self, terms: list[int], near: Fit | None) -> Fit:
        from scipy.optimize import minimize

        states, classes = self._truth.shape
        coefficients = np.zeros((len(terms), classes))
        for term, known in zip(near.terms, near.coefficients.T, strict=True) if near else ():
            if term in terms:
                coefficients[terms.index(term)] = known
        if terms:
            # In an orthonormal basis the descent takes far fewer steps.
            basis, triangle = np.linalg.qr(self.basis[:, terms])
            back = np.linalg.inv(triangle)

            def loss(flat: Floats) -> tuple[float, Floats]:
                weights = flat.reshape(-1, classes)
                logs, plain = _log_shares(basis @ weights), back @ weights
                slope = basis.T @ (np.exp(logs) - self._truth) + _RIDGE * back.T @ plain
                return -logs[np.arange(states), self._codes].sum() + _RIDGE / 2 * (
                    plain**2
                ).sum(), slope.ravel()

            start = (triangle @ coefficients).ravel()
            solved = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 300})
            coefficients = back @ solved.x.reshape(-1, classes)
        answers = (self.basis[:, terms] @ coefficients).argmax(axis=1)
        return Fit(terms, coefficients.T, int((answers != self._codes).sum()))

    def residuals(self, fit: Fit) -> Floats:
        return np.asarray(self._truth - np.exp(_log_shares(self.basis[:, fit.terms] @ fit.coefficients.T)))


def _log_shares(scores: Floats) -> Floats:
    scores = scores - scores.max(axis=1, keepdims=True)
    return np.asarray(scores - np.log(np.exp(scores).sum(axis=1, keepdims=True)))
