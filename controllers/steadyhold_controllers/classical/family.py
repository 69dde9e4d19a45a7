"""One kind of classical law on one world, for any positive values of its parameters."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from steadyhold_controllers.classical.riccati import regulator
from steadyhold_core.arrays import Floats
from steadyhold_core.errors import InputError
from steadyhold_sim.loop.policy import Policy
from steadyhold_sim.world import World

Values = dict[str, float]

_SLOWINGS = tuple(1.2**power for power in range(1, 36))


@dataclass(frozen=True, eq=False)
class Family(ABC):
    kind: str
    world: World
    feature_names: tuple[str, ...]
    input_names: tuple[str, ...]

    @property
    def tuning_world(self) -> World:
        return self.world

    @abstractmethod
    def guesses(self) -> Iterator[Values]:
        """Where tuning may start."""

    def starting_parameters(self) -> Values:
        return next(self.guesses())

    def switching_less(self, values: Values) -> list[Values]:
        """Where switching has a price, `values` with ever more hysteresis, or ever longer cycles.

        Pulses last whole steps, so the cost falls in stairs, which a local search does not get down.
        """
        names = [name for name in values if name.endswith(("hysteresis", "cycle"))]
        factors = _SLOWINGS if names and self.world.cost.switch.any() else ()
        return [values | {name: factor * values[name] for name in names} for factor in factors]

    @abstractmethod
    def policy(self, values: Values) -> Policy: ...

    def checked_policy(self, values: Values) -> Policy:
        """`policy`, for parameters that may have been made for another scenario."""
        wanted = self.starting_parameters()
        if set(values) != set(wanted):
            raise InputError(
                f"This {self.kind} law was made for another scenario. It sets {', '.join(values)}, "
                f"where this one needs {', '.join(wanted)}."
            )
        return self.policy(values)

    def _by_input(self, values: Values, role: str) -> Floats:
        return np.array([values.get(f"{name}.{role}", 1.0) for name in self.input_names])

    def _by_feature(self, values: Values, role: str, default: float = 1.0) -> Floats:
        return np.array([values.get(f"{name}.{role}", default) for name in self.feature_names])

    def _regulator(self, a: Floats, b: Floats, values: Values) -> tuple[Floats, Floats]:
        """P and K, with the weights `Q` and `R` of `values`."""
        try:
            return regulator(a, b, self._by_feature(values, "Q"), self._by_input(values, "R"))
        except (np.linalg.LinAlgError, ValueError) as error:
            raise InputError(
                f"No {self.kind} law for {self.world.plant.name}: near the target, its inputs cannot steady it."
            ) from error
