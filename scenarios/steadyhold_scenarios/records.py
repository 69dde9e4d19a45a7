"""A scenario as a stored run or campaign keeps it. Opening one runs no user's code, so all that was found is stated."""

from collections.abc import Mapping
from typing import Any

from steadyhold_scenarios.loader import SHIPPED, Document
from steadyhold_scenarios.scenario import Scenario
from steadyhold_scenarios.schema import ActuatorsTable
from steadyhold_scenarios.user_code import UserCode, names_python_file, split_reference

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


def from_record(record: Mapping[str, Any], plant_sha256: str | None = None) -> Scenario:
    document = record["document"] if "defaults" in record else _with_first_defaults(record["document"])
    return Scenario(
        document, record["source"], None, record["overrides"], _shipped_plant(document, plant_sha256)
    )


def _shipped_plant(document: Document, sha256: str | None) -> UserCode | None:
    """A plant that comes with Steadyhold is known by its contents, whatever the record calls it."""
    if sha256 is None or split_reference(document["plant"]["model"])[1] is not None:
        return None
    files = (UserCode.read(path.name, SHIPPED) for path in SHIPPED.glob("*.py"))
    return next((code for code in files if code.sha256 == sha256), None)


def _with_first_defaults(document: Document) -> Document:
    stated = document | {"cost": document.get("cost", {})}
    if names_python_file(document["plant"]["model"]):
        usual = {"specific_impulse": ActuatorsTable().specific_impulse}
        stated["actuators"] = usual | document.get("actuators", {})
    return stated
