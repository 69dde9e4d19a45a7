"""What is needed to get the same figures again."""

import json
import platform
import re
from importlib.metadata import version
from typing import Any

from steadyhold.design.cache import code_digest
from steadyhold.report.document import Cell, Listing, Section, Tabular
from steadyhold.report.study import LISTED_SCENARIO, Study
from steadyhold.runs.run import Run
from steadyhold.summaries import toml_value

_LISTED = "The scenario below. Save it under this name, beside any file that it names."


def section(study: Study) -> Section:
    scenario, source, run = study.scenario, study.source, study.run
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "numba"))
    plant = scenario.code.sha256 if scenario.code else getattr(source, "plant_sha256", None)
    start = source.start if isinstance(source, Run) else None
    is_listed = study.replayed is not scenario
    overrides = (
        key if is_listed else f"{key} = {toml_value(value)}" for key, value in scenario.overrides.items()
    )
    facts: dict[str, Any] = {
        "Scenario": scenario.source,
        "Overrides": ", ".join(overrides),
        LISTED_SCENARIO: _LISTED if is_listed else "",
        "Controller": study.controller.name,
        "Seed of the runs": str(study.seed),
        "Runs": f"0 to {study.campaign.runs - 1}" if study.campaign else None,
        "Seed of the synthesis": str(scenario.spec.synthesis.seed)
        if study.controller.name == "avo"
        else None,
        "Start, as given": None if start is None else toml_value(start.tolist()),
        "The run that is drawn": Cell(study.replay_command(run.index), tone="code")
        if run and start is None
        else None,
        "SHA-256 of the plant's file": plant,
        "SHA-256 of the controller's file": study.controller.sha256,
        "Steadyhold": f"{version('steadyhold')}, code {code_digest()[:12]}",
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}; {libraries}",
    }
    table = Tabular.of_facts(
        "settings", "Settings and versions", {name: fact for name, fact in facts.items() if fact}
    )
    listing = Listing(
        "scenario", "The scenario as simulated, with its base and overrides", as_toml(scenario.document)
    )
    return Section("To repeat it", [table, listing])


def as_toml(document: dict[str, Any]) -> str:
    """A scenario's document as the text of a file that loads to the same."""

    def pairs(table: dict[str, Any]) -> str:
        return "\n".join(f"{_key(key)} = {toml_value(value)}" for key, value in table.items())

    loose, tables = {}, []
    for key, value in document.items():
        if isinstance(value, dict):
            tables.append(f"[{_key(key)}]\n{pairs(value)}")
        elif isinstance(value, list) and value:
            tables += [f"[[{_key(key)}]]\n{pairs(item)}" for item in value]
        else:
            loose[key] = value
    return "\n\n".join([pairs(loose), *tables]) + "\n"


def _key(key: str) -> str:
    return key if re.fullmatch(r"[\w-]+", key, re.ASCII) else json.dumps(key, ensure_ascii=False)
