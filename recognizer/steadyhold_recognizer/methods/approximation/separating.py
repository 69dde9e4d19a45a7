"""Separating functions, and committees of them."""

from typing import Any, ClassVar

import numpy as np

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_core.settings import whole
from steadyhold_recognizer.classifier import Chooser, Classifier, one_label_each
from steadyhold_recognizer.methods.approximation.learner import ConstantGain, Learner
from steadyhold_recognizer.methods.approximation.mistakes import correct_mistakes
from steadyhold_recognizer.methods.templates.monomials import evaluate, monomials
from steadyhold_recognizer.methods.templates.polynomials import PolynomialClassifier


class SeparatingFunction(PolynomialClassifier):
    """A polynomial of `degree` for each class; the highest wins.

    A mistake adds the monomials' values to the true class's coefficients, and takes them from the strongest
    rival's. It stops at a pass with no mistake, or after `passes`.
    """

    kind = "separating"

    def __init__(self, degree: int = 1, passes: int = 200, seed: int = 0) -> None:
        self.degree, self.passes = whole("degree", degree, 1, 20), whole("passes", passes, 1)
        self.seed = whole("seed", seed, 0)

    def _learn(self, states: Floats, codes: Integers) -> None:
        states, codes = _shuffled(states, codes, self.seed)
        self.exponents = monomials(states.shape[1], self.degree, len(states))
        basis = evaluate(self.exponents, self._scaled(states))
        learner = Learner(np.zeros((len(self.labels), basis.shape[1])), ConstantGain())

        def correct(row: int, rival: int) -> None:
            learner.step_at([codes[row], rival], np.array([-basis[row], basis[row]]))

        self.coefficients = correct_mistakes(
            learner, lambda rows: basis[rows] @ learner.c.T, correct, codes, self.passes
        )
        self.levels = np.empty((len(self.labels), 0))


class Committee(Classifier):
    """The majority of an odd number of linear rules, for two classes. Convergence is not guaranteed."""

    kind = "committee"
    stored: ClassVar = {"coefficients": ("members", "terms")}
    coefficients: Floats
    """Each member's constant, and its weights on the standardized features. A positive sum is the second label."""

    def __init__(self, members: int = 3, passes: int = 200, seed: int = 0) -> None:
        self.members, self.passes = whole("members", members, 1, 999), whole("passes", passes, 1)
        self.seed = whole("seed", seed, 0)
        if members % 2 == 0:
            raise InputError(f"members = {members}. Give an odd number, so that no vote is tied.")

    @property
    def size(self) -> str:
        return f"{self.members} linear rules, {self.coefficients.size:,} coefficients"

    def compiled(self) -> tuple[Chooser, Any]:
        return _majority, (self.coefficients, len(self.labels))

    def _learn(self, states: Floats, codes: Integers) -> None:
        if len(self.labels) > 2:
            raise InputError(
                f"There are {len(self.labels)} actions, and a committee tells two apart. Use a separating function."
            )
        states, codes = _shuffled(states, codes, self.seed)
        basis = np.column_stack([np.ones(len(states)), self._scaled(states)])
        start = np.random.default_rng(self.seed).normal(size=(self.members, basis.shape[1]))
        learner = Learner(start, ConstantGain())

        def votes(rows: slice) -> Floats:
            ayes = (basis[rows] @ learner.c.T > 0).sum(axis=1, dtype=float)
            return np.column_stack([self.members - ayes, ayes])

        def correct(row: int, _rival: int) -> None:
            sums = learner.c @ basis[row]
            wrong = np.flatnonzero((sums > 0) != codes[row])
            distances = np.abs(sums[wrong]) / (np.linalg.norm(learner.c[wrong, 1:], axis=1) + 1e-300)
            swung = wrong[np.argsort(distances)[: len(wrong) - self.members // 2]]
            learner.step_at(swung, (1 - 2 * codes[row]) * basis[row])

        self.coefficients = correct_mistakes(learner, votes, correct, codes, self.passes)

    def _restore(self) -> None:
        if self.coefficients.shape != (self.members, len(self.feature_names) + 1) or len(self.labels) > 2:
            raise ValueError("coefficients should have a row for each member, and labels be two at most")


def _majority(tables: tuple[Floats, int], points: Floats, out: Integers) -> None:
    members, labels = tables
    out[:] = (labels > 1) & ((members[:, :1] + members[:, 1:] @ points > 0).mean(axis=0) > 0.5)


def _shuffled(states: Floats, codes: Integers, seed: int) -> tuple[Floats, Integers]:
    """A table sorted by class would leave the coefficients fitted to the last class."""
    states, codes = one_label_each(states, codes)
    order = np.random.default_rng(seed).permutation(len(states))
    return states[order], codes[order]
