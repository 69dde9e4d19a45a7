"""A classical baseline with its parameters set, as it is stored."""

from dataclasses import dataclass
from typing import Any

from steadyhold_controllers.classical.family import Family
from steadyhold_controllers.classical.lqr_look_ahead import LookAheadFamily
from steadyhold_controllers.classical.switching import SwitchingFamily
from steadyhold_controllers.scenario_like import ScenarioLike
from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike
from steadyhold_recognizer import storage

LOOK_AHEAD = "lqr-look-ahead"
LAWS = ("deadband", "schmitt", "lqr-pwpf", LOOK_AHEAD)


def law_family(kind: str, scenario: ScenarioLike) -> Family:
    shared = kind, scenario.design_world, scenario.feature_names, scenario.input_names
    return LookAheadFamily(*shared) if kind == LOOK_AHEAD else SwitchingFamily(*shared, scenario.switching)


@dataclass(frozen=True)
class SwitchingLaw:
    kind: str
    parameters: dict[str, float]

    def save(self, path: PathLike) -> None:
        storage.save(path, self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        return storage.header(self.kind) | {"parameters": self.parameters}

    @classmethod
    def from_dict(cls, document: Any) -> "SwitchingLaw":
        kind, parameters = storage.kind_of(document, LAWS), document.get("parameters")
        if not isinstance(parameters, dict) or not all(
            type(value) in (int, float) and 0 < value < 1e150 for value in parameters.values()
        ):
            raise InputError(
                f'The {kind} law is damaged: "parameters" should give each name a positive number.'
            )
        return cls(kind, {name: float(value) for name, value in parameters.items()})
