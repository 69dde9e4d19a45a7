"""The commands that lead to a controller: list, new and synth."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from recognizer.errors import InputError
from steadyhold.cli.app import AsJson, app
from steadyhold.cli.classifiers import show_fitted
from steadyhold.cli.console import FAILED, emit
from steadyhold.cli.options import ScenarioName, Settings, check_output, open_scenario


@app.command("list")
def list_shipped(as_json: AsJson = False) -> None:
    """List the shipped scenarios and controllers."""
    from scenarios.catalog import CONTROLLERS
    from scenarios.loader import locate, read_document, shipped_names

    documents = {name: read_document(locate(name)) for name in shipped_names()}
    scenarios = [
        {"name": name, "title": doc["title"], "expect": doc["expect"]} for name, doc in documents.items()
    ]
    controllers = [{"name": name, "title": entry.summary} for name, entry in CONTROLLERS.items()]
    width = max(len(item["name"]) for item in scenarios + controllers)
    lines = []
    for heading, items in (("Scenarios", scenarios), ("Controllers", controllers)):
        lines += [heading, *(f"  {item['name']:<{width}}  {item['title']}" for item in items)]
    emit({"scenarios": scenarios, "controllers": controllers}, "\n".join(lines), as_json)


@app.command()
def new(
    name: Annotated[
        Path, typer.Argument(help="The scenario file to write; its plant goes beside it.")
    ] = Path("pendulum"),
    as_json: AsJson = False,
) -> None:
    """Write a commented scenario and plant to edit."""
    import json
    import shlex
    from importlib.resources import files

    from recognizer.files import replacing, user_path, write_text

    if name.name in ("", ".."):
        raise InputError(f"{name} is a folder. Give the scenario a name, such as {name / 'mine'}.")
    scenario = user_path(name if name.suffix == ".toml" else f"{name}.toml")
    plant = scenario.with_name(f"{scenario.stem}_plant.py")
    for path in (scenario, plant):
        if path.exists():
            raise InputError(f"{path} exists, and would be lost. Give another name.")
    start = files("scenarios") / "start"
    quoted = json.dumps(plant.name, ensure_ascii=False)
    with replacing(scenario) as scratch:  # Both or neither, so that the command can be given again.
        scratch.write_text((start / "scenario.toml").read_text("utf-8").replace('"PLANT"', quoted), "utf-8")
        write_text(plant, (start / "plant.py.txt").read_text("utf-8"))
    text = f"Wrote {scenario} and {plant}. Fly them with:\n  steadyhold run {shlex.quote(str(scenario))}"
    emit({"scenario": str(scenario), "plant": str(plant)}, text, as_json)


@app.command()
def synth(
    name: ScenarioName,
    out: Annotated[Path | None, typer.Option(metavar="FILE.json", help="Save the recognizer here.")] = None,
    table: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Learn from this log, not the teacher.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="Seed of the synthesis; by default the scenario's.")
    ] = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="avo, partitions, potential or template.")
    ] = "avo",
    prove: Annotated[
        bool, typer.Option("--prove", help="Learn from where the proof fails too. Exits 1 if it still does.")
    ] = False,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Synthesize a scenario's recognizer."""
    from recognizer.settings import one_of
    from scenarios.companions import COMPANIONS, companion
    from scenarios.design import precedents, synthesize
    from steadyhold.proofs.proving import synthesize_proved

    scenario = open_scenario(name, settings)
    if table:
        scenario = scenario.with_overrides({"synthesis.table": table.absolute()})
    check_output(out, *scenario.files)
    if one_of("--method", method, ("avo", *COMPANIONS)) != "avo":
        if prove:
            raise InputError(
                f"--prove needs a rule list, and --method {method} makes none. Leave out one of them."
            )
        show_fitted(companion(scenario, method, seed), precedents(scenario, seed), None, out, as_json)
        return
    recognizer, proof = synthesize_proved(scenario, seed) if prove else (synthesize(scenario, seed), None)
    if out:
        recognizer.save(out)
    data: dict[str, Any] = {
        "rules": len(recognizer.rules),
        "faces": recognizer.face_count,
        "precedents": len(recognizer.precedents),
        "classes": len(recognizer.labels),
        "least_radius": recognizer.least_radius,
        "file": str(out) if out else None,
    }
    text = (
        "{rules} rules with {faces} faces, correct on {precedents} precedents in {classes} classes; "
        "least stability radius {least_radius:.3g} half-widths."
    ).format(**data)
    if proof is not None:
        data["proof"], text = proof.to_dict(), f"{text}\n{proof}"
    emit(data, text + (f"\nSaved to {out}." if out else ""), as_json)
    if proof is not None and not proof.holds:
        sys.exit(FAILED)
