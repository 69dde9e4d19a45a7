"""A scenario as a stored run or campaign keeps it. Opening one runs no code, so all that was found is stated."""

from collections.abc import Mapping
from typing import Any

from steadyhold_scenarios.loader import Document
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.schema import ActuatorsTable
from steadyhold_scenarios.user_code import names_python_file

_DEFAULTS = 2
"""Those that a record counts on. Under the first, the cost had fixed weights and all plants had thrusters."""


def to_record(scenario: Scenario) -> dict[str, Any]:
    kept = scenario.shareable()
    return {
        "source": kept.source,
        "overrides": kept.overrides,
        "document": kept.document,
        "defaults": _DEFAULTS,
    }


def from_record(record: Mapping[str, Any]) -> Scenario:
    document = record["document"] if "defaults" in record else _with_first_defaults(record["document"])
    return Scenario(document, record["source"], None, record["overrides"])


def _with_first_defaults(document: Document) -> Document:
    stated = document | {"cost": document.get("cost", {})}
    if names_python_file(document["plant"]["model"]):
        usual = {"specific_impulse": ActuatorsTable().specific_impulse}
        stated["actuators"] = usual | document.get("actuators", {})
    return stated
