"""A control law of a few polynomial terms."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from steadyhold_core.arrays import Flags, Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_core.progress import task
from steadyhold_core.settings import flag, whole
from steadyhold_recognizer.classifier import one_label_each
from steadyhold_recognizer.methods.templates.monomials import MOST_VALUES, evaluate, monomials
from steadyhold_recognizer.methods.templates.polynomials import PolynomialClassifier
from steadyhold_recognizer.methods.templates.pursuit import Goal, Ordered, Unordered, one_thread, shortest
from steadyhold_recognizer.states import as_numbers

MOST_STATES = 200_000


class Template(PolynomialClassifier):
    """A near-minimal template: at most `terms` monomials in each polynomial, each of `degree` at most.

    It stops at `allowance` errors on the sample, and fails if it cannot get there; by default it gives the fewest
    errors that it finds. Actions are ordered if they are numbers, texts such as "(0.5, -1)", or names that
    `vectors` gives a vector for, on axes named `axes`; `ordered=False` ignores that.
    """

    kind = "template"

    def __init__(
        self,
        degree: int = 3,
        terms: int = 10,
        allowance: int | None = None,
        ordered: bool = True,
        vectors: Mapping[str, ArrayLike] | None = None,
        axes: Sequence[str] | None = None,
    ) -> None:
        self.degree, self.terms = whole("degree", degree, 0, 20), whole("terms", terms, 1, 1000)
        self.allowance = None if allowance is None else whole("allowance", allowance, 0)
        self.ordered = flag("ordered", ordered)
        if not (isinstance(vectors, Mapping | None) and isinstance(axes, list | tuple | None)):
            raise InputError(
                "Give vectors as a mapping from each action to its vector, and axes as a list of names."
            )
        self.axes = None if axes is None else list(map(str, axes))
        self.vectors = vectors and {
            str(name): as_numbers(vector, "Vectors").ravel().tolist() for name, vector in vectors.items()
        }
        for name, vector in (self.vectors or {}).items():
            if not (np.size(vector) and np.isfinite(vector).all()):
                raise InputError(f"The action {name!r} has the vector {vector}. Give finite numbers.")

    def _learn(self, states: Floats, codes: Integers) -> None:
        distinct, wanted = one_label_each(states, codes)
        if len(distinct) > min(MOST_STATES, MOST_VALUES // len(self.labels)):
            raise InputError(
                f"There are {len(distinct):,} states, and a template for {len(self.labels):,} actions takes "
                f"{min(MOST_STATES, MOST_VALUES // len(self.labels)):,} at most. Take fewer."
            )
        candidates = monomials(states.shape[1], self.degree, len(distinct))
        basis = evaluate(candidates, self._scaled(distinct))
        self.levels = self._levels()
        goals: list[Goal] = [Unordered(basis, wanted, len(self.labels))]
        if axes := self.levels.shape[1]:
            rows = [_free_on(axis, self.levels)[wanted] for axis in range(axes)]
            goals = [
                Ordered(basis[free], levels[wanted[free]], np.unique(levels))
                for free, levels in zip(rows, self.levels.T, strict=True)
            ]
        # Several axes share the allowance, and their errors may or may not fall on the same states.
        share = None if self.allowance is None else self.allowance // len(goals)
        parts = []
        for goal in goals:
            with task("Searching for a template") as report, one_thread():
                fit = shortest(goal, self.terms, share, report)
            parts.append(np.zeros((len(fit.coefficients), len(candidates))))
            parts[-1][:, fit.terms] = fit.coefficients
        used = np.vstack(parts).any(axis=0)
        self.exponents, self.coefficients = candidates[used], np.vstack(parts)[:, used]
        self._shorten_numbers(distinct, wanted)
        if (
            self.allowance is not None
            and (errors := self.errors(states, np.take(self.labels, codes))) > self.allowance
        ):
            raise InputError(
                f"No template was found with at most {self.allowance:,} errors, {self.terms} terms and degree "
                f"{self.degree}: the best has {errors:,} errors. Raise terms, degree or allowance."
            )

    def _shorten_numbers(self, states: Floats, codes: Integers) -> None:
        """Round the coefficients to the fewest digits that add no error."""
        exact, errors = self.coefficients, (self._codes(states) != codes).sum()
        for digits in range(3, 18):
            self.coefficients = np.reshape(
                [float(f"{value:.{digits}g}") for value in exact.flat], exact.shape
            )
            if (self._codes(states) != codes).sum() <= errors:
                return

    def _levels(self) -> Floats:
        """Whole-number labels are their own levels. Other values are ranked, from 0 at the one nearest zero."""
        vectors = self._action_vectors() if self.ordered else None
        if vectors is None:
            return np.empty((len(self.labels), 0))
        if self.axes is not None and len(self.axes) != vectors.shape[1]:
            raise InputError(f"axes = {self.axes}. Give {vectors.shape[1]} names.")
        if all(isinstance(label, int) and abs(label) < 1e6 for label in self.labels) and not self.vectors:
            return vectors
        ranked = [np.unique(column, return_inverse=True) for column in vectors.T]
        return np.column_stack([ranks - np.abs(values).argmin() for values, ranks in ranked]).astype(float)

    def _action_vectors(self) -> Floats | None:
        if self.vectors:
            if missing := [label for label in self.labels if str(label) not in self.vectors]:
                raise InputError(f"The action {missing[0]!r} has no vector. Give one for each action.")
            return as_numbers([self.vectors[str(label)] for label in self.labels], "Vectors")
        if not isinstance(self.labels[0], str):
            return np.array(self.labels, float)[:, None]
        with suppress(ValueError):  # They are plain names.
            if all(str(label).startswith("(") for label in self.labels):
                return np.array([str(label).strip("()").split(",") for label in self.labels], float)
        return None

    def _axis_names(self) -> Sequence[str]:
        return self.axes if self.axes and len(self.axes) == self.levels.shape[1] else super()._axis_names()


def _free_on(axis: int, levels: Floats) -> Flags:
    """Which actions tell what this axis should do.

    One that leaves it at rest does not, if no action could have moved it while doing the same on the others.
    """
    others = np.unique(np.delete(levels, axis, axis=1), axis=0, return_inverse=True)[1].ravel()
    return np.isin(others, others[levels[:, axis] != 0])
