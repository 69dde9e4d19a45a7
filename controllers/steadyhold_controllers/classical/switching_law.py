"""A classical baseline with its parameters set, as it is stored."""

from dataclasses import dataclass, field
from typing import Any

from steadyhold_controllers.classical.family import Family
from steadyhold_controllers.classical.lqr_look_ahead import LookAheadFamily
from steadyhold_controllers.classical.pid import PidFamily
from steadyhold_controllers.classical.switching import SwitchingFamily
from steadyhold_controllers.scenario_like import ScenarioLike
from steadyhold_core.errors import InputError
from steadyhold_core.files import PathLike
from steadyhold_recognizer import storage
from steadyhold_sim.world import World

LOOK_AHEAD = "lqr-look-ahead"
LAWS = ("deadband", "schmitt", "lqr-pwpf", "pid-pwm", LOOK_AHEAD)


def law_family(kind: str, scenario: ScenarioLike, world: World | None = None) -> Family:
    """`world` is the scenario's `design_world`, with any estimator."""
    shared = kind, world or scenario.design_world, scenario.feature_names, scenario.input_names
    if kind == LOOK_AHEAD:
        return LookAheadFamily(*shared)
    return (PidFamily if kind == "pid-pwm" else SwitchingFamily)(*shared, scenario.switching)


@dataclass(frozen=True)
class SwitchingLaw:
    kind: str
    parameters: dict[str, float]
    estimator_document: dict[str, Any] | None = field(default=None, repr=False)

    def save(self, path: PathLike) -> None:
        storage.save(path, self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        if self.estimator_document is None:
            return storage.header(self.kind) | {"parameters": self.parameters}
        header = storage.header(self.kind, storage.WITH_ESTIMATOR)
        return header | {"parameters": self.parameters, "estimator": self.estimator_document}

    @classmethod
    def from_dict(cls, document: Any) -> "SwitchingLaw":
        kind, parameters = storage.kind_of(document, LAWS), document.get("parameters")
        if not isinstance(parameters, dict) or not all(
            type(value) in (int, float) and 0 < value < 1e150 for value in parameters.values()
        ):
            raise InputError(
                f'The {kind} law is damaged: "parameters" should give each name a positive number.'
            )
        return cls(
            kind, {name: float(value) for name, value in parameters.items()}, document.get("estimator")
        )
