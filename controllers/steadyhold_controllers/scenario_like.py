"""What controllers and proofs read of a scenario, whose package they do not import."""

from collections.abc import Mapping
from typing import Any, Protocol

from steadyhold_sim.goal import Region
from steadyhold_sim.world import World


class ScenarioLike(Protocol):
    name: str
    dt: float
    feature_names: tuple[str, ...]
    feature_units: tuple[str, ...]
    input_names: tuple[str, ...]
    output_names: tuple[str, ...]
    region: Region
    switching: Any

    @property
    def actions(self) -> Mapping[str, Any]:
        """Each action's name, with its command."""

    @property
    def world(self) -> World:
        """This and the next load a user's plant."""

    @property
    def design_world(self) -> World: ...
