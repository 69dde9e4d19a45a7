"""The one learner of stochastic approximation: c ← c - Γ ∇Q, in its discrete and continuous forms."""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_core.settings import positive, whole
from steadyhold_recognizer.states import as_numbers

_PERTURBATION_POWER = 0.101


class Gain:
    """Γ = scale / (n + delay)^power at step or time n. `scale` is a number, a diagonal or a full matrix."""

    def __init__(self, scale: ArrayLike = 1.0, delay: float = 0.0, power: float = 1.0) -> None:
        self.scale, self.delay, self.power = as_numbers(scale, "The gain").copy(), delay, power
        matrix = self.scale.ndim == 2 and self.scale.shape[0] == self.scale.shape[1]
        if not np.isfinite(self.scale).all() or not (
            (np.linalg.eigvalsh(self.scale + self.scale.T) > 0).all()
            if matrix
            else self.scale.ndim < 2 and (self.scale > 0).all()
        ):
            raise InputError(
                f"scale = {self.scale.tolist()}. Give a positive number, a positive one for each parameter, "
                "or a positive definite matrix."
            )
        if not (0.5 < power <= 1 and delay >= 0):
            raise InputError(
                f"power = {power!r} and delay = {delay!r}. Give a power above 0.5 and at most 1, so that the gains' "
                "sum diverges and their squares' sum converges, and a delay of 0 or more."
            )

    def times(self, gradient: Floats, n: float) -> Floats:
        moved = self.scale @ gradient if self.scale.ndim == 2 else self.scale * gradient
        return np.asarray(moved / (n + self.delay) ** self.power)

    def see(self, basis: Floats) -> None:
        """Take note of the basis functions' values at the next example."""


class ConstantGain(Gain):
    """For a loss that is zero at a solution, where the corrections stop by themselves."""

    def __init__(self, scale: ArrayLike = 1.0) -> None:
        super().__init__(scale)
        self.power = 0.0


class LeastSquaresGain(ConstantGain):
    """The full gain that makes the learner recursive least squares, from the matrix `scale`."""

    def see(self, basis: Floats) -> None:
        if self.scale.ndim < 2:
            self.scale = self.scale * np.eye(len(basis))
        along = self.scale @ basis
        self.scale = self.scale - np.outer(along, along) / (1 + basis @ along)


class Learner:
    """Holds the vector `c`. Each step is clipped to ±`step_limit`, and then `c` to `bounds`."""

    def __init__(
        self,
        start: ArrayLike,
        gain: Gain | None = None,
        bounds: tuple[ArrayLike, ArrayLike] = (-np.inf, np.inf),
        step_limit: float = np.inf,
    ) -> None:
        self.c = np.array(as_numbers(start, "The start"), ndmin=1)
        # A gain may learn too, so each learner has its own.
        self.gain, self.step_limit, self.steps = copy.copy(gain or Gain()), step_limit, 0
        if set(self.gain.scale.shape) - {len(self.c)}:
            raise InputError(f"The gain has shape {self.gain.scale.shape}, for {len(self.c)} parameter(s).")
        ends = [as_numbers(end, "Bounds") for end in bounds]
        if any(end.shape not in ((), self.c.shape) for end in ends):
            raise InputError(
                f"bounds = {bounds!r}. Give each as one number, or one for each of {self.c.size}."
            )
        self._least, self._most = (np.broadcast_to(end, self.c.shape) for end in ends)

    def step(self, gradient: ArrayLike) -> Floats:
        """Move against one noisy gradient, and give a copy of `c`."""
        slope = np.array(as_numbers(gradient, "The gradient"), ndmin=1)
        if slope.shape != self.c.shape or not np.isfinite(slope).all():
            raise InputError(
                f"The gradient at step {self.steps + 1} is {slope.tolist()}. Give {self.c.size} finite number(s)."
            )
        self.step_at(..., slope)
        return self.c.copy()

    def step_at(self, at: Any, slope: Floats) -> None:
        """With a scalar gain, step against a gradient that is zero but `at` these places."""
        self.steps += 1
        move = self.gain.times(slope, self.steps).clip(-self.step_limit, self.step_limit)
        self.c[at] = (self.c[at] - move).clip(self._least[at], self._most[at])

    def observe(
        self, basis: ArrayLike, value: float, loss_slope: Callable[[float], float] = lambda error: error
    ) -> Floats:
        """Bring the expansion c·`basis` toward `value`. `loss_slope` is F′, by default that of F = e²/2."""
        functions = as_numbers(basis, "The basis")
        self.gain.see(functions)
        return self.step(-loss_slope(value - float(self.c @ functions)) * functions)

    def search(
        self, episode: Callable[[Floats, int], float], steps: int, perturbation: float = 0.1, seed: int = 0
    ) -> Iterator[Floats]:
        """Learn without gradients, and give `c` after each step.

        `episode(c, n)` is the noisy cost. Both calls of step n get the same n, and must take their start and
        noise from it.
        """
        random = np.random.default_rng(whole("seed", seed, 0))
        for _ in range(whole("steps", steps, 0)):
            n = self.steps + 1
            size = positive("perturbation", perturbation) / n**_PERTURBATION_POWER
            signs = random.choice([-1.0, 1.0], self.c.shape)
            rise = episode(self.c + size * signs, n) - episode(self.c - size * signs, n)
            yield self.step(signs * rise / (2 * size))


def flow(
    gradient: Callable[[float, Floats], ArrayLike], start: ArrayLike, gain: Gain, until: float
) -> Floats:
    """The continuous form: integrate dc/dt = -Γ(t) `gradient`(t, c) from t = 0, and give c(`until`)."""
    from scipy.integrate import solve_ivp

    if gain.power and not gain.delay:
        raise InputError("This gain is infinite at t = 0. Give it a positive delay.")
    path = solve_ivp(
        lambda time, c: -gain.times(np.array(gradient(time, c), float, ndmin=1), time),
        (0.0, positive("until", until)),
        Learner(start, gain).c,
        method="LSODA",
        rtol=1e-9,
        atol=1e-12,
    )
    if not path.success:
        raise InputError(f"The flow cannot be followed past t = {path.t[-1]:g}: {path.message}")
    return np.asarray(path.y[:, -1])


def penalty(constraints: Sequence[float], weight: float) -> float:
    """What the penalty method adds to a cost, for the values of constraints g ≤ 0."""
    return weight * sum(max(0.0, value) ** 2 for value in constraints)
