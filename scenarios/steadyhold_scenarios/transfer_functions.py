"""A transfer function in state space, with its outputs and their derivatives as the states."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from steadyhold_core.arrays import Floats
from steadyhold_scenarios.checking import BadValueError

_INDEPENDENT = 1e-9
_AGREEMENT = 1e-6


class Realization(NamedTuple):
    a: Floats
    b: Floats
    c: Floats
    d: Floats
    states: list[str]


def realized(transfer: Any, outputs: Sequence[str]) -> Realization:
    """The states are y, y′, y″ and so on (sampled: the next values of y), less the input's direct share of each.

    One input and output keep their denominator's degree. Several are reduced to the fewest states.
    """
    entries = [[_of_entry(*fraction) for fraction in row] for row in _fractions(transfer)]
    d = np.array([[direct for *_, direct in row] for row in entries])
    if not any(len(a) for row in entries for a, _, _ in row):
        raise BadValueError("plant.model is a gain, with no states. Give one with dynamics.")
    if d.shape == (1, 1):
        a, b, _ = entries[0][0]
        b, c, orders = b[:, None], np.eye(1, len(a)), [len(a)]
    else:
        a, b, c, orders = _minimal(*_side_by_side(entries))
    names = outputs or [f"y{row}" if len(d) > 1 else "y" for row in range(len(d))]
    states = [f"{y}_{k}" if k else y for y, order in zip(names, orders, strict=True) for k in range(order)]
    return Realization(a, b, c, d, states)


def _fractions(transfer: Any) -> list[list[tuple[Any, Any]]]:
    """[output][input]. SciPy's have one input, and one denominator."""
    if hasattr(transfer, "ninputs"):
        return [list(zip(*row, strict=True)) for row in zip(transfer.num, transfer.den, strict=True)]
    return [[(numerator, transfer.den)] for numerator in np.atleast_2d(transfer.num)]


def _of_entry(*fraction: Any) -> tuple[Floats, Floats, float]:
    """A companion matrix, the Markov parameters that drive it, and the direct gain."""
    numerator, denominator = (np.trim_zeros(np.ravel(part), "f") for part in fraction)
    order = len(denominator) - 1
    if len(numerator) > order + 1:
        raise BadValueError(
            "plant.model is improper: a numerator is of a higher degree than its denominator, so it would answer "
            "a step with an impulse. Add the lag that the real plant has."
        )
    a, markov = np.eye(order, k=1), np.zeros(order + 1)
    a[-1:] = -denominator[:0:-1] / denominator[0] + 0.0
    for place, value in enumerate(np.pad(numerator, (order + 1 - len(numerator), 0))):
        markov[place] = (value - denominator[place:0:-1] @ markov[:place]) / denominator[0]
    return a, markov[1:], markov[0]


def _side_by_side(entries: list[list[tuple[Floats, Floats, float]]]) -> tuple[Floats, Floats, Floats]:
    from scipy.linalg import block_diag, matrix_balance

    blocks, drives, shown = [], [], []
    for row, column in np.ndindex(len(entries), len(entries[0])):
        a, markov, _ = entries[row][column]
        if markov.any():
            balanced, (scale, _) = matrix_balance(a, permute=False, separate=True)
            # So that B and C share an entry's gain.
            size = np.sqrt(np.linalg.norm(markov / scale) * scale[0])
            blocks.append(balanced)
            drives.append(np.outer(markov / scale * scale[0] / size, np.eye(len(entries[0]))[column]))
            shown.append(np.outer(np.eye(len(entries))[row], np.eye(len(a))[0] * size))
    if not blocks:
        raise BadValueError("plant.model has no state that an input moves. Give one with dynamics.")
    return block_diag(*blocks), np.vstack(drives), np.hstack(shown)


def _minimal(a: Floats, b: Floats, c: Floats) -> tuple[Floats, Floats, Floats, list[int]]:
    """The part that the inputs reach and the outputs show, and how many states each output gives it."""
    whole, (reached, _) = (a, b, c), _krylov(a.T, b.T)
    a, b, c = reached @ a @ reached.T, reached @ b, c @ reached.T
    shown, orders = _krylov(a, c)
    a, b, c = shown @ a @ shown.T, shown @ b, c @ shown.T
    rows = np.array(
        [y @ np.linalg.matrix_power(a, k) for y, order in zip(c, orders, strict=True) for k in range(order)]
    )
    sizes = np.linalg.norm(rows, axis=1)
    rows /= sizes[:, None]
    a, b, c = np.linalg.solve(rows.T, (rows @ a).T).T, rows @ b, np.linalg.solve(rows.T, c.T).T
    a, b, c = _tidied(a) * sizes[:, None] / sizes, _tidied(b.T).T * sizes[:, None], _tidied(c) / sizes
    a, b, c = (np.vectorize(lambda value: float(f"{value:.13g}"))(matrix) for matrix in (a, b, c))
    _check_response(whole, (a, b, c))
    return a, b, c, orders


def _krylov(a: Floats, rows: Floats) -> tuple[Floats, list[int]]:
    """Orthonormal rows that span `rows`, `rows @ a` and so on; and how many of them each of `rows` gave."""
    basis, orders = rows[:0], [0] * len(rows)
    chains = [(chain, row, np.linalg.norm(row)) for chain, row in enumerate(rows)]
    for chain, row, size in chains:  # It grows on the way.
        for _ in range(2):
            row = row - row @ basis.T @ basis
        if np.linalg.norm(row) > _INDEPENDENT * size:
            basis = np.vstack([basis, row / np.linalg.norm(row)])
            orders[chain] += 1
            chains.append((chain, basis[-1] @ a, np.linalg.norm(a)))
    return basis, orders


def _tidied(matrix: Floats) -> Floats:
    """With what only rounding has left in each row made zero."""
    return np.where(abs(matrix) > 1e-12 * abs(matrix).max(axis=1, keepdims=True), matrix, 0.0)


def _check_response(whole: tuple[Floats, ...], reduced: tuple[Floats, ...]) -> None:
    poles = np.linalg.eigvals(whole[0])
    sizes = abs(poles[abs(poles) > 1e-6 * abs(poles).max()])
    for s in np.exp(1j) * np.append(sizes, sizes.max(initial=0.0) or 1.0) * 1.1:
        wanted, found = (c @ np.linalg.solve(s * np.eye(len(a)) - a, b) for a, b, c in (whole, reduced))
        if (abs(found - wanted) > _AGREEMENT * abs(wanted).max(axis=1, keepdims=True)).any():
            raise BadValueError(
                "plant.model is a transfer function whose poles or gains lie too far apart to reduce it to its "
                "fewest states. Give it in state space."
            )
