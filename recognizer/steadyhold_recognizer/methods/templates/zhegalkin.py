"""Zhegalkin polynomials: an exclusive-or of products of bits."""

from typing import Any, ClassVar

import numpy as np

from steadyhold_core.arrays import Flags, Floats, Integers
from steadyhold_core.errors import InputError
from steadyhold_core.progress import task
from steadyhold_core.settings import whole
from steadyhold_recognizer.classifier import Chooser, Classifier
from steadyhold_recognizer.methods.templates.monomials import evaluate, monomials, word
from steadyhold_recognizer.stored_arrays import whole_numbers

_ORDERS = 100


class Zhegalkin(Classifier):
    """The shortest polynomial found that has no error, for features that are 0 or 1 and two actions.

    It starts at `degree`, and raises that until a polynomial exists, as far as `most_degree`.
    """

    kind = "zhegalkin"
    stored: ClassVar = {"exponents": ("terms", "features")}
    exponents: Integers
    """The bits in each product. The polynomial is 1 for the second label."""

    def __init__(self, degree: int = 3, most_degree: int | None = None, seed: int = 0) -> None:
        self.degree, self.seed = whole("degree", degree, 0), whole("seed", seed, 0)
        self.most_degree = None if most_degree is None else whole("most_degree", most_degree, degree)

    @property
    def size(self) -> str:
        return f"{len(self.exponents):,} terms"

    def compiled(self) -> tuple[Chooser, Any]:
        return _parity, self.exponents

    def describe(self) -> list[str]:
        terms = " ⊕ ".join(word(powers, self.feature_names) or "1" for powers in self.exponents)
        meanings = ", and ".join(f"{label} where p = {bit}" for bit, label in enumerate(self.labels))
        return [f"p = {terms or 0}", f"The action is {meanings}."]

    def _scaling(self, states: Floats) -> tuple[Floats, Floats]:
        return np.zeros(states.shape[1]), np.ones(states.shape[1])

    def _scaled(self, states: Floats) -> Floats:
        if len(other := np.argwhere((states != 0) & (states != 1))):
            row, column = other[0]
            raise InputError(
                f"State {row} (counting from 0) has {self.feature_names[column]} = {states[row, column]:g}. "
                "A Zhegalkin polynomial takes only 0 and 1."
            )
        return states

    def _learn(self, states: Floats, codes: Integers) -> None:
        if len(self.labels) > 2:
            raise InputError(
                f"There are {len(self.labels)} actions, and a Zhegalkin polynomial has two values."
            )
        bits, first, kind = np.unique(self._scaled(states), axis=0, return_index=True, return_inverse=True)
        if len(clashes := np.flatnonzero(codes != codes[first][kind.ravel()])):
            raise InputError(
                f"States {first[kind.ravel()[clashes[0]]]} and {clashes[0]} (counting from 0) are the same, with "
                "different actions. No polynomial gives both: remove one."
            )
        variables = states.shape[1]
        highest = variables if self.most_degree is None else min(self.most_degree, variables)
        for degree in range(min(self.degree, variables), highest + 1):
            candidates = monomials(variables, degree, len(bits), boolean=True)
            columns = [_packed(column > 0) for column in evaluate(candidates, bits).T]
            if (terms := self._shortest(columns, _packed(codes[first] > 0))) is not None:
                self.exponents = candidates[terms]
                return
        raise InputError(
            f"No Zhegalkin polynomial of degree {highest} or less fits the table. Raise most_degree."
        )

    def _shortest(self, columns: list[int], target: int) -> list[int] | None:
        random, order, found = np.random.default_rng(self.seed), list(range(len(columns))), []
        with task("Searching for a Zhegalkin polynomial") as report:
            for done in range(_ORDERS):
                terms, rank = _solve(columns, order, target)
                if terms is None or rank == len(columns):  # No other order can change the answer.
                    return terms
                found.append(terms)
                random.shuffle(order)
                report(done / _ORDERS)
        return min(found, key=len)

    def _restore(self) -> None:
        self.exponents = whole_numbers("exponents", self.exponents, 0, 1)
        if len(self.labels) != 2 and len(self.exponents):
            raise ValueError("there should be two labels")


def _packed(bits: Flags) -> int:
    return int.from_bytes(np.packbits(bits).tobytes())


def _solve(columns: list[int], order: list[int], target: int) -> tuple[list[int] | None, int]:
    """Eliminate modulo 2, with free variables zero unless one shortens the sum.

    Gives the columns that add up to `target`, and the rank.
    """
    pivots: dict[int, tuple[int, int]] = {}
    zeros = []  # Sets of columns that add up to nothing

    def reduced(vector: int, made_of: int) -> tuple[int, int]:
        while vector.bit_length() in pivots:
            pivot, parts = pivots[vector.bit_length()]
            vector, made_of = vector ^ pivot, made_of ^ parts
        return vector, made_of

    for column in order:
        vector, made_of = reduced(columns[column], 1 << column)
        if vector:
            pivots[vector.bit_length()] = vector, made_of
        else:
            zeros.append(made_of)
    left, made_of = reduced(target, 0)
    for zero in zeros:
        made_of = min(made_of, made_of ^ zero, key=int.bit_count)
    return None if left else [column for column in range(len(columns)) if made_of >> column & 1], len(pivots)


def _parity(exponents: Integers, points: Floats, out: Integers) -> None:
    out[:] = evaluate(exponents, points.T).sum(axis=1) % 2
