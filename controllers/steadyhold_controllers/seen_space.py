"""The space in which a controller decides, for drawing and explaining it."""

from typing import NamedTuple, Self

import numpy as np

from steadyhold_controllers.scenario_like import ScenarioLike
from steadyhold_core.arrays import Floats
from steadyhold_sim.estimator import Estimator
from steadyhold_sim.goal import Region


class SeenSpace(NamedTuple):
    """A scenario's features, and then whatever an estimator adds. Making it runs none of a user's code."""

    names: tuple[str, ...]
    units: tuple[str, ...]
    region: Region
    usual: Floats
    """What is added, at rest and after the idle action."""

    @classmethod
    def of(cls, scenario: ScenarioLike, estimator: Estimator | None) -> Self:
        if estimator is None:
            return cls(scenario.feature_names, scenario.feature_units, scenario.region, np.empty(0))
        usual = np.append(
            estimator.offset[estimator.rest_columns],
            estimator.commands[estimator.idle, estimator.last_inputs],
        )
        units = (*scenario.feature_units, *[""] * len(usual))
        return cls(estimator.names, units, estimator.region_among(scenario.region), usual)

    def completed(self, states: Floats) -> Floats:
        """States with the features along the last axis, and `usual` after those unless they have more already."""
        if states.shape[-1] == len(self.names):
            return states
        return np.concatenate(
            [states, np.broadcast_to(self.usual, (*states.shape[:-1], len(self.usual)))], -1
        )
